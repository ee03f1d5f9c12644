#include "io/hdf5/scales.hpp"

#include <algorithm>
#include <cstddef>
#include <set>

#include <cstring>
#include "core/function_ref.hpp"
#include "io/hdf5/attributes.hpp"
#include "io/hdf5/names.hpp"
#include "io/hdf5/netcdf.hpp"

namespace shardwise::io {
namespace {

constexpr const char* scales_key = "DIMENSION_LIST";
constexpr const char* uses_key = "REFERENCE_LIST";

Id scale_use_type() {
  Id type(H5Tcreate(H5T_COMPOUND, sizeof(ScaleUse)));
  checked(H5Tinsert(type, "dataset", offsetof(ScaleUse, dataset), H5T_STD_REF_OBJ));
  checked(H5Tinsert(type, "dimension", offsetof(ScaleUse, axis), H5T_NATIVE_INT));
  return type;
}

/// None unless the attribute is there with a type of that class.
template <class Element>
std::vector<Element> elements_of(hid_t object, const char* key, hid_t type) {
  if (!has_attribute(object, key)) return {};
  const Id attribute(H5Aopen(object, key, H5P_DEFAULT));
  if (H5Tget_class(Id(H5Aget_type(attribute))) != H5Tget_class(type)) return {};
  std::vector<Element> elements(checked(H5Sget_simple_extent_npoints(Id(H5Aget_space(attribute)))));
  if (!elements.empty() && H5Aread(attribute, type, elements.data()) < 0) return {};
  return elements;
}

void drop_attribute(hid_t object, const char* key) {
  if (has_attribute(object, key)) checked(H5Adelete(object, key));
}

void for_each_dataset(hid_t any_object, core::FunctionRef<void(const std::string&, hid_t)> visit) {
  std::set<Identity> entered;
  std::vector<std::pair<std::string, Id>> waiting;
  for (waiting.emplace_back("/", H5Gopen2(any_object, "/", H5P_DEFAULT)); !waiting.empty();) {
    const auto [name, group] = std::move(waiting.back());
    waiting.pop_back();
    if (!entered.insert(identity_of(group)).second) continue;
    for (const std::string& member : members_of(group)) {
      // A member that cannot be opened is reported when it is asked for.
      Id object = open_hard_link(group, member);
      if (!object.is_open()) continue;
      if (H5Iget_type(object) == H5I_DATASET) {
        visit(member_name(name, member), object);
      } else if (H5Iget_type(object) == H5I_GROUP) {
        waiting.emplace_back(member_name(name, member), std::move(object));
      }
    }
  }
}

}  // namespace

Address address_of(hid_t object) {
  Address address = 0;
  checked(H5Rcreate(&address, object, ".", H5R_OBJECT, -1));
  return address;
}

bool is_scale(hid_t dataset) { return text_attribute(dataset, "CLASS") == "DIMENSION_SCALE"; }

std::vector<int> integers_at(hid_t object, const char* key) {
  return elements_of<int>(object, key, H5T_NATIVE_INT);
}

ScaleLists scales_of(hid_t dataset) {
  const Id type(H5Tvlen_create(H5T_STD_REF_OBJ));
  std::vector<hvl_t> lists = elements_of<hvl_t>(dataset, scales_key, type);
  ScaleLists scales;
  for (const hvl_t& list : lists) {
    const auto* first = static_cast<const Address*>(list.p);
    scales.emplace_back(first, first + list.len);
  }
  if (!lists.empty()) free_variable_lengths(type, make_space({std::ssize(lists)}), lists.data());
  return scales;
}

void set_scales(hid_t dataset, const ScaleLists& scales) {
  if (std::ranges::all_of(scales, &std::vector<Address>::empty))
    return drop_attribute(dataset, scales_key);
  std::vector<hvl_t> lists(scales.size());
  for (std::size_t axis = 0; axis < scales.size(); ++axis) {
    lists[axis] = {scales[axis].size(), const_cast<Address*>(scales[axis].data())};
  }
  store_attribute(dataset, scales_key, Id(H5Tvlen_create(H5T_STD_REF_OBJ)),
                  make_space({std::ssize(lists)}), lists.data());
}

std::vector<ScaleUse> uses_of(hid_t scale) {
  return elements_of<ScaleUse>(scale, uses_key, scale_use_type());
}

void set_uses(hid_t scale, const std::vector<ScaleUse>& uses) {
  if (uses.empty()) return drop_attribute(scale, uses_key);
  // The padding would otherwise go into the file as it is in memory.
  std::vector<ScaleUse> cleared(uses.size());
  std::memset(cleared.data(), 0, cleared.size() * sizeof(ScaleUse));
  for (std::size_t i = 0; i < uses.size(); ++i) {
    cleared[i].dataset = uses[i].dataset;
    cleared[i].axis = uses[i].axis;
  }
  store_attribute(scale, uses_key, scale_use_type(), make_space({std::ssize(uses)}),
                  cleared.data());
}

Dimensions::Dimensions(hid_t any_object) {
  std::vector<std::string> users;
  for_each_dataset(any_object, [&](const std::string& name, hid_t dataset) {
    const bool scale = is_scale(dataset);
    if (scale || has_attribute(dataset, scales_key)) users.push_back(name);
    if (!scale) return;
    const Address address = address_of(dataset);
    Dimension& dimension = all_[address] = {name};
    const core::Dims shape = shape_of_dataset(dataset);
    if (!shape.empty() && !is_unlimited(dataset, 0)) dimension.length = shape[0];
    const std::vector<int> id = integers_at(dataset, dimension_id_key);
    if (!id.empty()) by_id_[dimension.id.emplace(id[0])] = address;
  });
  for (const std::string& name : users) {
    const Id dataset(H5Oopen(any_object, name.c_str(), H5P_DEFAULT));
    if (is_bare_dimension(dataset)) continue;
    const core::Dims shape = shape_of_dataset(dataset);
    const ScaleLists lists = addresses_of(dataset);
    for (int axis = 0; axis < std::ssize(lists); ++axis) {
      for (const Address address : lists[axis]) {
        if (!all_.contains(address)) continue;
        Dimension& dimension = all_.at(address);
        if (is_unlimited(dataset, axis)) dimension.length = std::max(dimension.length, shape[axis]);
        if (dimension.name != name && (dimension.users.empty() || dimension.users.back() != name)) {
          dimension.users.push_back(name);
        }
      }
    }
  }
}

// A scale cannot have scales, so netCDF gives the axes of one that has several by their numbers.
ScaleLists Dimensions::addresses_of(hid_t dataset) const {
  const std::size_t axes = shape_of_dataset(dataset).size();
  const bool scale = is_scale(dataset);
  ScaleLists lists = scale ? ScaleLists() : scales_of(dataset);
  if (scale && axes == 1) lists.emplace_back(1, address_of(dataset));
  if (scale && axes > 1) {
    for (const int id : integers_at(dataset, coordinate_ids_key)) {
      lists.emplace_back(1, by_id_.contains(id) ? by_id_.at(id) : 0);
    }
  }
  return lists.size() == axes ? lists : ScaleLists();
}

std::vector<const Dimension*> Dimensions::of(hid_t dataset) const {
  std::vector<const Dimension*> dimensions;
  for (const std::vector<Address>& list : addresses_of(dataset)) {
    const auto found = list.empty() ? all_.end() : all_.find(list.front());
    dimensions.push_back(found == all_.end() ? nullptr : &found->second);
  }
  if (std::ranges::count(dimensions, nullptr) == std::ssize(dimensions)) return {};
  return dimensions;
}

}  // namespace shardwise::io
