#include "io/hdf5/netcdf.hpp"

#include "io/conventions/packing.hpp"
#include "io/hdf5/attributes.hpp"
#include "io/hdf5/names.hpp"
#include "io/hdf5/scales.hpp"
#include "io/hdf5/types.hpp"

namespace shardwise::io {
namespace {

constexpr std::string_view displaced_prefix = "_nc4_non_coord_";

}  // namespace

bool is_in_netcdf_file(hid_t object) {
  const Id root(H5Gopen2(object, "/", H5P_DEFAULT));
  return has_attribute(root, "_NCProperties") || has_attribute(root, "_nc3_strict");
}

bool is_made_by_netcdf(hid_t dataset) {
  const Id creation(H5Dget_create_plist(dataset));
  unsigned order = 0;
  checked(H5Pget_attr_creation_order(creation, &order));
  if (order == 0) return false;
  if (is_in_netcdf_file(dataset) || has_attribute(dataset, dimension_id_key) ||
      has_attribute(dataset, coordinate_ids_key)) {
    return true;
  }
  // Before 4.4.1 netCDF did not sign its files. Unlike others who use dimension scales, it always
  // sets a fill value or turns filling off.
  H5D_fill_time_t time{};
  H5D_fill_value_t fill{};
  checked(H5Pget_fill_time(creation, &time));
  checked(H5Pfill_value_defined(creation, &fill));
  if (fill != H5D_FILL_VALUE_USER_DEFINED && time != H5D_FILL_TIME_NEVER) return false;
  if (has_attribute(dataset, "DIMENSION_LIST") || is_scale(dataset)) return true;
  // A scalar has no dimensions to be known by.
  const std::optional<DType> dtype = classify(Id(H5Dget_type(dataset))).dtype;
  long double value = 0;
  return dtype && default_fill(*dtype) && shape_of_dataset(dataset).empty() &&
         H5Pget_fill_value(creation, H5T_NATIVE_LDOUBLE, &value) >= 0 &&
         value == default_fill(*dtype);
}

bool is_bare_dimension(hid_t object) {
  return H5Iget_type(object) == H5I_DATASET && is_scale(object) &&
         text_attribute(object, "NAME").starts_with(bare_dimension_name);
}

bool is_bookkeeping(hid_t object, std::string_view key) {
  if (key == "CLASS" || key == "NAME") return is_scale(object);
  return key == "DIMENSION_LIST" || key == "REFERENCE_LIST" || key == dimension_id_key ||
         key == coordinate_ids_key || key == "_NCProperties" || key == "_nc3_strict";
}

std::string displaced_name(const std::string& name) {
  return std::string(name).insert(name.rfind('/') + 1, displaced_prefix);
}

std::string stored_name(const Session& session, const std::string& name) {
  const std::string displaced = displaced_name(name);
  const bool is_taken = name_exists(session, displaced) && name_exists(session, name) &&
                        is_bare_dimension(open_object(session, name));
  return is_taken ? displaced : name;
}

bool is_hidden(const Session& session, const std::string& name) {
  if (const std::string base = base_name(name); base.starts_with(displaced_prefix)) {
    const std::string known_as =
        member_name(parent_name(name), base.substr(displaced_prefix.size()));
    if (stored_name(session, known_as) == name) return true;
  }
  const Id object = open_hard_link(session.id(), name);
  if (!object.is_open()) return false;
  if (H5Iget_type(object) == H5I_DATATYPE) return is_in_netcdf_file(object);
  return is_bare_dimension(object) && stored_name(session, name) == name;
}

}  // namespace shardwise::io
