#include "io/hdf5/dimension_edit.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <climits>
#include <set>

#include "io/hdf5/attributes.hpp"
#include "io/hdf5/datasets.hpp"
#include "io/hdf5/names.hpp"
#include "io/hdf5/netcdf.hpp"

namespace shardwise::io {
namespace {

void set_dimension_id(hid_t scale, int id) {
  store_attribute(scale, dimension_id_key, H5T_NATIVE_INT, make_space({}), &id);
}

void mark_as_scale(hid_t scale, const std::string& name, bool is_variable) {
  write_c_string(scale, "CLASS", "DIMENSION_SCALE");
  write_c_string(scale, "NAME",
                 is_variable
                     ? base_name(name)
                     : fmt::format("{}.{:10}", bare_dimension_name, shape_of_dataset(scale)[0]));
}

}  // namespace

Id DimensionEdit::dataset(const std::string& name) const {
  Id object = open_hard_link(editor_.id(), name);
  return object.is_open() && H5Iget_type(object) == H5I_DATASET ? std::move(object) : Id();
}

std::optional<std::string> DimensionEdit::find(const std::string& group,
                                               const std::string& dimension) const {
  for (std::string outer = group;; outer = parent_name(outer)) {
    const Id scale = dataset(member_name(outer, dimension));
    if (scale.is_open() && is_scale(scale) && !shape_of_dataset(scale).empty())
      return member_name(outer, dimension);
    if (outer == "/") return std::nullopt;
  }
}

const Dimensions& DimensionEdit::known_scales() {
  return state_.known_scales ? *state_.known_scales : state_.known_scales.emplace(editor_.id());
}

Dimension DimensionEdit::current(const std::string& name) const {
  return Dimensions(editor_.id()).all().at(address_of(dataset(name)));
}

Id DimensionEdit::make_placeholder(const std::string& name, std::int64_t length,
                                   bool is_unlimited) const {
  const Id creation(H5Pcreate(H5P_DATASET_CREATE));
  checked(H5Pset_obj_track_times(creation, false));
  if (state_.is_netcdf) checked(H5Pset_attr_creation_order(creation, creation_order));
  const hsize_t chunk = 1;
  if (is_unlimited) checked(H5Pset_chunk(creation, 1, &chunk));
  return Id(H5Dcreate2(editor_.id(), name.c_str(), H5T_IEEE_F32BE,
                       make_space({is_unlimited ? 0 : length}, is_unlimited ? 1 : 0),
                       link_creation(name), creation, H5P_DEFAULT));
}

void DimensionEdit::add(hid_t scale, const std::string& name, bool is_variable) {
  if (state_.is_netcdf) {
    if (!state_.next_dimension_id) renumber();
    set_dimension_id(scale, state_.next_dimension_id.value()++);
  }
  mark_as_scale(scale, name, is_variable);
  state_.known_scales.reset();
}

void DimensionEdit::replace(const std::string& name, core::FunctionRef<Id()> make,
                            bool is_variable) {
  const Address old = address_of(dataset(name));
  const Dimension dimension = current(name);
  state_.known_scales.reset();
  remove_name(editor_, name);
  const Id scale = make();
  std::vector<ScaleUse> uses;
  for (const std::string& user : dimension.users) {
    const Id variable = dataset(user);
    ScaleLists lists = scales_of(variable);
    for (int axis = 0; axis < std::ssize(lists); ++axis) {
      if (std::ranges::count(lists[axis], old) == 0) continue;
      uses.push_back({address_of(variable), axis});
      if (scale.is_open()) {
        std::ranges::replace(lists[axis], old, address_of(scale));
      } else {
        std::erase(lists[axis], old);
      }
    }
    set_scales(variable, lists);
  }
  if (!scale.is_open()) return;
  mark_as_scale(scale, name, is_variable);
  if (dimension.id) set_dimension_id(scale, *dimension.id);
  set_uses(scale, uses);
}

void DimensionEdit::remove(const std::string& name) {
  remove_name(editor_, name);
  renumber();
}

// A dimension without a number gets one too. netCDF would number it as it met it, and could clash.
void DimensionEdit::renumber() {
  state_.known_scales.reset();
  if (!state_.is_netcdf) return;
  const Dimensions in_file(editor_.id());
  std::vector<const Dimension*> order;
  for (const auto& entry : in_file.all()) order.push_back(&entry.second);
  std::ranges::stable_sort(order, {},
                           [](const Dimension* one) { return one->id.value_or(INT_MAX); });
  std::map<int, int> changed;
  std::set<std::string> variables;
  for (int id = 0; id < std::ssize(order); ++id) {
    const Dimension& dimension = *order[id];
    if (dimension.id == id) continue;
    set_dimension_id(dataset(dimension.name), id);
    if (dimension.id) changed[*dimension.id] = id;
    variables.insert(dimension.name);
    variables.insert(dimension.users.begin(), dimension.users.end());
  }
  for (const std::string& name : variables) {
    const Id variable = dataset(name);
    std::vector<int> ids = integers_at(variable, coordinate_ids_key);
    if (ids.empty()) continue;
    for (int& id : ids) id = changed.contains(id) ? changed.at(id) : id;
    store_attribute(variable, coordinate_ids_key, H5T_NATIVE_INT, make_space({std::ssize(ids)}),
                    ids.data());
  }
  state_.next_dimension_id = static_cast<int>(order.size());
}

}  // namespace shardwise::io
