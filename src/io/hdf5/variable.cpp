#include "io/hdf5/variable.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/dtype.hpp"
#include "core/tiling.hpp"
#include "io/hdf5/attributes.hpp"
#include "io/hdf5/field.hpp"
#include "io/hdf5/matlab.hpp"
#include "io/hdf5/names.hpp"
#include "io/hdf5/netcdf.hpp"
#include "io/transfer/strided_copy.hpp"

namespace shardwise::io {
namespace {

Shape last_axis_first(const Shape& shape) {
  std::vector<std::int64_t> extents(shape.begin(), shape.end());
  std::ranges::reverse(extents);
  return extents;
}

Id open_array(const Session& session, const std::string& name, std::optional<bool> unpack) {
  Id object = open_variable(session, name);
  if (H5Iget_type(object) != H5I_GROUP || unpack == false) return object;
  const std::string type = unreadable_matlab_type(object);
  if (type.empty()) return object;
  throw FileError(
      fmt::format("cannot read {}: {}", session.mention(name), why_not_matlab_array(type, name)));
}

}  // namespace

Id open_variable(const Session& session, const std::string& name) {
  return open_object(session, stored_name(session, name));
}

Variable::Variable(const Session& session, const std::string& name, std::optional<bool> unpack,
                   FindDimensions find_dimensions)
    : dataset_(session, stored_name(session, name), open_array(session, name, unpack)) {
  info_ = dataset_.info();
  info_.name = name;
  if (const std::optional<std::int64_t> offset = dataset_.offset()) {
    const DType dtype = info_.dtype.value();
    raw_.emplace(
        session.file(),
        RawLayout{*offset, dtype, byte_strides(core::to_dims(info_.shape), core::width_of(dtype))});
  }
  if (!info_.dtype) info_.fields = fields_of(Id(H5Dget_type(dataset_.id())));
  if (!info_.fields.empty()) info_.unreadable = why_not_whole_table(name, info_.fields);
  if (is_bare_dimension(dataset_.id())) {
    info_ = {.name = name,
             .unreadable = "it is a netCDF dimension and not a variable, so it has no values"};
  } else if (is_matlab_variable(dataset_.id())) {
    if (unpack != false) examine_matlab();
  } else if (info_.dtype && info_.unreadable.empty()) {
    examine_netcdf(unpack, find_dimensions);
  }
}

void Variable::examine_matlab() {
  info_.shape = last_axis_first(info_.shape);
  if (info_.chunks) info_.chunks = last_axis_first(*info_.chunks);
  if (const std::string type = unreadable_matlab_type(dataset_.id()); !type.empty()) {
    info_.dtype.reset();
    info_.stored_type = type;
    info_.unreadable = why_not_matlab_array(type, info_.name);
    return;
  }
  info_.fortran_order = true;
  // A compressed chunk is read in parts only in the file's order.
  info_.divisible_chunks &= info_.filters.empty();
  for (int& axis : info_.unlimited_axes) axis = static_cast<int>(info_.shape.size()) - 1 - axis;
  std::ranges::reverse(info_.unlimited_axes);
}

void Variable::examine_netcdf(std::optional<bool> unpack, FindDimensions find_dimensions) {
  const hid_t id = dataset_.id();
  Origin origin = is_made_by_netcdf(id)   ? Origin::netcdf
                  : is_in_netcdf_file(id) ? Origin::cf
                                          : Origin::plain;
  // Attributes that are damaged may be those that say what the numbers mean.
  if (unpack != false && H5Aexists(id, "_FillValue") < 0) {
    try {
      throw_hdf5_error();
    } catch (const Hdf5Error& error) {
      if (origin == Origin::netcdf || means_damage(error)) {
        info_.unreadable = fmt::format("its attributes cannot be read: {}; {}",
                                       why_unopenable(error), read_as_stored);
        return;
      }
    }
  }
  const Attributes attributes = packing_attributes(id);

  const bool has_records =
      origin == Origin::netcdf && !info_.unlimited_axes.empty() && info_.chunks;
  if (const Dimensions* in_file = has_records ? find_dimensions(id) : nullptr) {
    const std::vector<const Dimension*> dimensions = in_file->of(id);
    core::Dims shape = core::to_dims(info_.shape);
    for (const int axis : info_.unlimited_axes) {
      if (dimensions.empty() || dimensions[axis] == nullptr ||
          dimensions[axis]->length <= shape[axis])
        continue;
      shape[axis] = dimensions[axis]->length;
      origin = Origin::short_netcdf;
      padding_ = fill_bytes(attributes, info_.dtype.value());
    }
    core::check_extents("a netCDF variable with all its records", shape);
    info_.shape = core::to_shape(shape);
  }
  apply_conventions(attributes, origin, unpack);
}

core::Dims Variable::grain() const {
  return info_.storage == Storage::virtual_ ? dataset_.source_chunks() : StoredArray::grain();
}

void Variable::read_ahead() {
  const core::Dims shape = core::to_dims(dataset_.info().shape);
  if (raw_) return raw_->read_ahead(shape);
  // Adding up the chunks' sizes walks the index. Of a larger one each rank needs its own part.
  constexpr std::int64_t most_chunks = 8192;
  if (info_.chunks &&
      core::volume(shape) / core::volume(core::to_dims(*info_.chunks)) <= most_chunks) {
    H5Dget_storage_size(dataset_.id());
  }
}

void Variable::read(const core::Slice& slice, std::byte* values) {
  if (raw_) return raw_->read(slice, values);
  if (padding_.empty()) return dataset_.read(slice, values);
  core::Slice held = slice;
  for (int axis = 0; axis < std::ssize(held); ++axis) {
    core::Stride& stride = held[axis];
    const std::int64_t left = std::max<std::int64_t>(dataset_.info().shape[axis] - stride.start, 0);
    stride.count = std::min(stride.count, core::divide_up(left, stride.step));
  }
  const core::Dims counts = counts_of(held);
  if (counts == counts_of(slice)) return dataset_.read(slice, values);
  const std::int64_t width = std::ssize(padding_);
  const core::Dims strides = byte_strides(counts_of(slice), width);
  fill_strided(counts_of(slice), width, padding_.data(), values, strides);
  if (core::volume(counts) == 0) return;
  Bytes part(core::volume(counts) * width);
  dataset_.read(held, part.data());
  copy_strided(counts, width, part.data(), byte_strides(counts, width), values, strides);
}

}  // namespace shardwise::io
