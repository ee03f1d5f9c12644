#include "io/hdf5/variable_edit.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/text.hpp"
#include "io/conventions/dimensions.hpp"
#include "io/hdf5/datasets.hpp"
#include "io/hdf5/names.hpp"
#include "io/hdf5/netcdf.hpp"
#include "io/hdf5/netcdf_rules.hpp"

namespace shardwise::io {
namespace {

[[noreturn]] void throw_bookkeeping(const Session& editor, const std::string& name) {
  throw FileError(fmt::format(
      "{} is part of netCDF's bookkeeping, such as a dimension or a type, which its variables need",
      editor.mention(name)));
}

}  // namespace

void VariableEdit::create(Target& target) && {
  const std::string name = target.name;
  const std::string group = parent_name(name);
  const std::string stored = stored_name(editor_, name);
  Id old = dimensions_.dataset(stored);
  const bool is_bare = old.is_open() && is_bare_dimension(old);
  if (!is_bare && is_hidden(editor_, name)) throw_bookkeeping(editor_, name);
  if (old.is_open() && target.dimensions.empty()) inherit_dimensions(target, old);
  old = {};
  if (name_exists(editor_, stored) && !is_bare) unlink(stored, !target.dimensions.empty());
  if (is_netcdf_) {
    target.dimensions.resize(target.shape.size());
    prepare_for_netcdf(editor_, target);
  }

  std::vector<std::string> scales;
  core::AxisMask unlimited = target.growing_axis ? core::axis_bit(*target.growing_axis) : 0;
  for (int axis = 0; axis < std::ssize(target.dimensions); ++axis) {
    std::string& dimension = target.dimensions[axis];
    if (dimension.empty()) {
      dimension = new_dimension_name(name, axis, [&](const std::string& other) {
        const std::optional<std::string> scale = dimensions_.find(group, other);
        return std::ranges::count(target.dimensions, other) > 0 ||
               (scale ? !is_left_unused(*scale) : name_exists(editor_, member_name(group, other)));
      });
    }
    scales.push_back(*placed_.insert(place_axis(target, axis, dimension)).first);
    if (is_unlimited(dimensions_.dataset(scales.back()), 0)) unlimited |= core::axis_bit(axis);
  }

  const auto make = [&] { return create_dataset(editor_, target, unlimited, is_netcdf_); };
  if (scales == std::vector{name}) {
    dimensions_.replace(name, make, true);
    left_.erase(name);
  } else {
    drop_if_left_unused(name);
    if (name_exists(editor_, name)) target.name = displaced_name(name);
    attach(make(), scales);
  }
  finish();
}

void VariableEdit::remove(const std::string& name) && {
  if (is_hidden(editor_, name)) throw_bookkeeping(editor_, name);
  open_for_editing(editor_, parent_name(name));
  unlink(stored_name(editor_, name), false);
  finish();
}

// HDF5 fixes the value when a dataset is made, so it is made again.
void VariableEdit::set_fill_value(const std::string& stored, const std::string& fill) && {
  const Id old = dimensions_.dataset(stored);
  if (!old.is_open() || !needs_fill_value(editor_, stored, old, fill)) return;
  const auto make = [&] { return copy_with_fill_value(editor_, stored, old, fill); };
  if (is_scale(old)) return dimensions_.replace(stored, make, true);
  std::vector<std::string> scales;
  for (const Dimension* dimension : dimensions_.known_scales().of(old)) {
    if (dimension == nullptr) return;  // Then netCDF cannot read it anyway.
    scales.push_back(dimension->name);
  }
  unlink(stored, true);
  attach(make(), scales);
}

void VariableEdit::inherit_dimensions(Target& target, hid_t old) {
  const core::Dims old_shape = shape_of_dataset(old);
  if (is_scale(old) && old_shape.size() == 1) {
    // In a netCDF file the name says that it is the coordinate, so a wrong length is an error.
    if (target.shape == old_shape || (is_netcdf_ && target.shape.size() == 1)) {
      target.dimensions = {base_name(target.name)};
    }
  } else if (has_dimensions(old) && keeps_dimensions(old_shape, target.shape)) {
    for (const Dimension* dimension : dimensions_.known_scales().of(old)) {
      // netCDF's rule finds a dimension by its name, which is not so for every scale.
      const std::string name = dimension != nullptr ? base_name(dimension->name) : "";
      if (dimension == nullptr ||
          dimensions_.find(parent_name(target.name), name) != dimension->name) {
        target.dimensions.clear();
        return;
      }
      target.dimensions.push_back(name);
    }
  }
}

void VariableEdit::unlink(const std::string& stored, bool keeps_dimension) {
  Id dataset = dimensions_.dataset(stored);
  if (!dataset.is_open()) return unlink_group(stored);
  if (!has_dimensions(dataset)) return remove_name(editor_, stored);
  const Dimensions& known = dimensions_.known_scales();
  for (const std::vector<Address>& list : known.addresses_of(dataset)) {
    for (const Address scale : list) {
      if (known.all().contains(scale))
        left_[known.all().at(scale).name].insert(address_of(dataset));
    }
  }
  if (!is_scale(dataset)) return remove_name(editor_, stored);

  // The dimension outlives its coordinate, except in a file that is not netCDF's.
  const core::Dims shape = shape_of_dataset(dataset);
  const bool stays = (is_netcdf_ || keeps_dimension) && !shape.empty();
  const bool grows = stays && is_unlimited(dataset, 0);
  dataset = {};
  dimensions_.replace(
      stored, [&] { return stays ? dimensions_.make_placeholder(stored, shape[0], grows) : Id(); },
      false);
  left_.erase(stored);
  if (stays) left_.try_emplace(stored);
}

// It may be a link or a named type too.
void VariableEdit::unlink_group(const std::string& group) {
  const Id object = open_hard_link(editor_.id(), group);
  if (is_netcdf_ && object.is_open()) {
    const Dimensions in_file(editor_.id());
    for (const auto& [address, dimension] : in_file.all()) {
      for (const std::string& user : dimension.users) {
        if (!is_within(user, group) || is_within(dimension.name, group)) continue;
        left_[dimension.name].insert(address_of(dimensions_.dataset(user)));
      }
    }
  }
  dimensions_.remove(group);
}

/// Returns the full name of the axis's scale.
std::string VariableEdit::place_axis(const Target& target, int axis, const std::string& dimension) {
  check_netcdf_name(dimension);
  const std::string group = parent_name(target.name);
  const std::int64_t extent = target.shape[axis];
  const bool grows = axis == target.growing_axis;
  // Only append() may give a variable other records than its neighbours have.
  const auto length_of = [&](const std::string& scale) -> std::optional<std::int64_t> {
    const Id dataset = dimensions_.dataset(scale);
    const std::int64_t own = shape_of_dataset(dataset)[0];
    if (!is_unlimited(dataset, 0)) return grows ? std::nullopt : std::optional(own);
    const std::int64_t records = grows || own == extent ? 0 : dimensions_.current(scale).length;
    return records == 0 ? extent : records;
  };
  std::optional<std::string> scale = dimensions_.find(group, dimension);
  if (scale && length_of(*scale) == extent) return *scale;
  if (scale) drop_if_left_unused(*scale);
  if (!scale || !name_exists(editor_, *scale)) {
    // To netCDF, a dimension of length 0 is an unlimited one.
    make_dimension(scale.emplace(member_name(group, dimension)), extent,
                   grows || (is_netcdf_ && extent == 0));
  }
  const std::optional<std::int64_t> length = length_of(*scale);
  if (length == extent) return *scale;
  if (length)
    throw ArgumentError(
        why_not_on_dimension(editor_.mention(target.name), extent, dimension, *length));
  throw ArgumentError(fmt::format("the dimension {} has a fixed length, so {} cannot grow along it",
                                  core::quote(dimension), editor_.mention(target.name)));
}

void VariableEdit::make_dimension(const std::string& name, std::int64_t length, bool is_unlimited) {
  if (!name_exists(editor_, name)) {
    return dimensions_.add(dimensions_.make_placeholder(name, length, is_unlimited), name, false);
  }
  // An array of that name becomes the coordinate, if its axis had no name but one made for it.
  const Id dataset = dimensions_.dataset(name);
  if (dataset.is_open() && shape_of_dataset(dataset).size() == 1) {
    const std::vector<const Dimension*> old = dimensions_.known_scales().of(dataset);
    if (old.empty() || old[0]->name.starts_with(name + "_dim0")) {
      if (!old.empty()) left_[old[0]->name].insert(address_of(dataset));
      set_scales(dataset, {});
      return dimensions_.add(dataset, name, true);
    }
  }
  throw ArgumentError(fmt::format(
      "{} cannot be the coordinate of a dimension of that name; give the dimension another",
      editor_.mention(name)));
}

void VariableEdit::attach(hid_t dataset, const std::vector<std::string>& scales) {
  ScaleLists lists;
  for (int axis = 0; axis < std::ssize(scales); ++axis) {
    const Id scale = dimensions_.dataset(scales[axis]);
    lists.emplace_back(1, address_of(scale));
    std::vector<ScaleUse> uses = uses_of(scale);
    // One write of the list, which so keeps its length when a variable is replaced.
    if (const auto stale = left_.extract(scales[axis])) {
      std::erase_if(uses,
                    [&](const ScaleUse& use) { return stale.mapped().contains(use.dataset); });
    }
    uses.push_back({address_of(dataset), axis});
    set_uses(scale, uses);
  }
  set_scales(dataset, lists);
}

bool VariableEdit::is_left_unused(const std::string& scale) const {
  return left_.contains(scale) && !placed_.contains(scale) &&
         is_bare_dimension(dimensions_.dataset(scale)) && dimensions_.current(scale).users.empty();
}

void VariableEdit::drop_if_left_unused(const std::string& scale) {
  if (!is_left_unused(scale)) return;
  dimensions_.remove(scale);
  left_.erase(scale);
}

void VariableEdit::finish() {
  for (const auto& [name, stale] : left_) {
    if (is_left_unused(name)) {
      dimensions_.remove(name);
      continue;
    }
    const Id scale = dimensions_.dataset(name);
    std::vector<ScaleUse> uses = uses_of(scale);
    std::erase_if(uses,
                  [&gone = stale](const ScaleUse& use) { return gone.contains(use.dataset); });
    set_uses(scale, uses);
  }
}

}  // namespace shardwise::io
