#include "io/hdf5/datasets.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "io/conventions/packing.hpp"
#include "io/hdf5/attributes.hpp"
#include "io/hdf5/dataset.hpp"
#include "io/hdf5/filters.hpp"
#include "io/hdf5/names.hpp"
#include "io/hdf5/netcdf.hpp"
#include "io/transfer/slab_sizes.hpp"
#include "io/transfer/tiling.hpp"

namespace shardwise::io {
namespace {

Id dataset_creation(const Target& target, bool grows, bool is_netcdf) {
  Id creation(H5Pcreate(H5P_DATASET_CREATE));
  checked(H5Pset_obj_track_times(creation, false));
  if (is_netcdf) checked(H5Pset_attr_creation_order(creation, creation_order));
  if (target.chunks.empty()) {
    checked(H5Pset_alloc_time(creation, H5D_ALLOC_TIME_EARLY));
    checked(H5Pset_fill_time(creation, H5D_FILL_TIME_NEVER));
    return creation;
  }
  checked(H5Pset_chunk(creation, static_cast<int>(target.chunks.size()),
                       to_sizes(target.chunks).data()));
  // To fill a chunk HDF5 takes all of it into memory, and every value is going to be written. And
  // netCDF would take HDF5's zero for the variable's fill value.
  if (!grows && (is_netcdf || target.chunk_bytes() > large_chunk_bytes)) {
    checked(H5Pset_fill_time(creation, H5D_FILL_TIME_NEVER));
  } else if (is_netcdf) {
    checked(H5Pset_fill_value(creation, hdf5_type(target.dtype), target.fill.data()));
  }
  set_filters(creation, target.codecs);
  return creation;
}

/// Whether encode_chunks() gives what HDF5 would store.
bool is_plainly_stored(const Dataset& dataset) {
  return dataset.type().is_native && dataset.codecs() && !has_unfiltered_edges(dataset.creation());
}

std::string fill_value_of(const Dataset& dataset, DType dtype) {
  std::string fill(itemsize(dtype), '\0');
  H5D_fill_value_t kind{};
  checked(H5Pfill_value_defined(dataset.creation(), &kind));
  if (kind == H5D_FILL_VALUE_USER_DEFINED) {
    checked(H5Pget_fill_value(dataset.creation(), dataset.type().in_memory, fill.data()));
  }
  return fill;
}

}  // namespace

Id make_space(const core::Dims& extents, core::AxisMask unlimited_axes) {
  if (unlimited_axes == 0) return make_space(extents);
  std::vector<hsize_t> limits = to_sizes(extents);
  for (std::size_t axis = 0; axis < limits.size(); ++axis) {
    if (core::has_axis(unlimited_axes, axis)) limits[axis] = H5S_UNLIMITED;
  }
  return Id(
      H5Screate_simple(static_cast<int>(limits.size()), to_sizes(extents).data(), limits.data()));
}

Id create_dataset(Session& editor, Target& target, core::AxisMask unlimited_axes, bool is_netcdf) {
  const bool grows = unlimited_axes != 0;
  if (grows && target.chunks.empty()) target.chunks = usual_chunks(target.dtype, target.shape);
  // Records that another program skips must read as missing.
  if (grows && is_netcdf) target.fill = default_fill_bytes(target.dtype);
  Id dataset(H5Dcreate2(editor.id(), target.name.c_str(), hdf5_type(target.dtype),
                        make_space(target.shape, unlimited_axes), link_creation(target.name),
                        dataset_creation(target, grows, is_netcdf), H5P_DEFAULT));
  if (!target.chunks.empty() || target.bytes() == 0) return dataset;
  target.offset = checked(static_cast<std::int64_t>(H5Dget_offset(dataset)));
  editor.overlay().set_aside({target.offset, target.bytes()});
  return dataset;
}

bool needs_fill_value(const Session& editor, const std::string& name, hid_t dataset,
                      const std::string& fill) {
  const Dataset old(editor, name, Id(H5Oopen(dataset, ".", H5P_DEFAULT)));
  const EntryInfo& info = old.info();
  if (info.unlimited_axes.empty() || !info.dtype || !info.chunks ||
      fill_value_of(old, *info.dtype) == fill)
    return false;
  // The copy is held in memory until the edit is accepted.
  constexpr hsize_t most_bytes = 1 << 30;
  if (info.unreadable.empty() && H5Dget_storage_size(dataset) <= most_bytes) return true;
  throw FileError(
      fmt::format("{} has records, and netCDF fixes their _FillValue; set it before there are 1 "
                  "GiB of them, or use missing_value",
                  editor.mention(name)));
}

Id copy_with_fill_value(const Session& editor, const std::string& name, hid_t old,
                        const std::string& fill) {
  const Dataset source(editor, name, Id(H5Oopen(old, ".", H5P_DEFAULT)));
  const Id creation(H5Dget_create_plist(old));
  checked(H5Pset_fill_time(creation, H5D_FILL_TIME_IFSET));
  checked(H5Pset_fill_value(creation, source.type().in_memory, fill.data()));
  const LentFilters filters(old);
  Id copy(H5Dcreate2(editor.id(), name.c_str(), Id(H5Dget_type(old)), Id(H5Dget_space(old)),
                     link_creation(name), creation, H5P_DEFAULT));
  for (const std::string& key : attribute_keys(old)) {
    if (!is_bookkeeping(old, key) || key == coordinate_ids_key) copy_attribute(old, copy, key);
  }
  const EntryInfo& info = source.info();
  const Tiling chunks(core::whole_box(core::to_dims(info.shape)),
                      core::to_dims(info.chunks.value()), 1);
  Scratch values;
  const bool has_values = H5Dget_storage_size(old) > 0;
  for (std::int64_t number = 0; has_values && number < chunks.count(); ++number) {
    const core::Box chunk = chunks[number];

    // This comes first, since a chunk that a read has left in HDF5's cache has a size too.
    hsize_t bytes = 0;
    const bool has_size =
        H5Dget_chunk_storage_size(old, to_sizes(chunk.offset).data(), &bytes) >= 0 && bytes > 0;
    const ByteRoom dense = values.take(core::volume(chunk.extent) * fill.size());
    // Without a fill value, HDF5 leaves memory as it is for what was never written.
    std::ranges::fill(dense, std::byte{});
    read_hyperslab(old, source.type().in_memory, slice_of(chunk), dense.data());
    // The read has ruled out damage, so a chunk without a size is absent, and stays so.
    if (has_size) write_hyperslab(copy, source.type().in_memory, chunk, dense.data());
  }
  checked(H5Dflush(copy));
  throw_kept_cause();
  return copy;
}

Target resizable_target(const Session& editor, const std::string& name, int axis, bool grows) {
  const Dataset dataset(editor, name, open_for_editing(editor, name));
  const EntryInfo& info = dataset.info();
  if (!info.unreadable.empty() || !info.dtype) {
    throw FileError(fmt::format("cannot change {}: {}", editor.mention(name), info.unreadable));
  }
  Target target{.name = name, .dtype = *info.dtype, .shape = core::to_dims(info.shape)};
  // A chunked dataset that h5py gave a finite maxshape can change within it.
  const hsize_t limit = limits_of(Id(H5Dget_space(dataset.id())))[axis];
  const bool is_full = limit == static_cast<hsize_t>(target.shape[axis]);
  if (!info.chunks || (grows && is_full)) {
    throw FileError(
        fmt::format("axis {} of {} has a fixed length; {}", axis, editor.mention(name),
                    grows ? "only the axis along which append() made a dataset can grow"
                          : "only a chunked dataset, such as append() makes, can be cut"));
  }
  target.chunks = core::to_dims(*info.chunks);
  target.is_foreign = !is_plainly_stored(dataset);
  if (!target.is_foreign) target.codecs = dataset.codecs().value();
  target.fill = fill_value_of(dataset, target.dtype);
  return target;
}

void resize_dataset(const Session& editor, const std::string& name, const core::Dims& shape) {
  Id dataset = open_for_editing(editor, name);
  const std::vector<hsize_t> sizes = to_sizes(shape);
  const std::vector<hsize_t> limits = limits_of(Id(H5Dget_space(dataset)));
  for (std::size_t axis = 0; axis < sizes.size(); ++axis) {
    if (sizes[axis] <= limits[axis]) continue;
    throw FileError(fmt::format("axis {} of {} can grow to {}, not to {}", axis,
                                editor.mention(name), limits[axis], sizes[axis]));
  }
  const LentFilters filters(dataset);  // HDF5 refills what is cut off a chunk.
  checked(H5Dset_extent(dataset, sizes.data()));
  checked(H5Dclose(dataset.release()));
  throw_kept_cause();
}

}  // namespace shardwise::io
