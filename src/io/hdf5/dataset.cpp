#include "io/hdf5/dataset.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <set>

#include "core/dtype.hpp"
#include "core/text.hpp"
#include "io/hdf5/attributes.hpp"
#include "io/hdf5/filters.hpp"
#include "io/hdf5/names.hpp"
#include "io/hdf5/virtual_sources.hpp"
#include "io/transfer/strided_copy.hpp"
#include "io/transfer/tiling.hpp"

namespace shardwise::io {
namespace {

DType matlab_dtype(std::string_view matlab_class) {
  if (matlab_class == "single") return float32;
  if (matlab_class == "logical") return uint8;
  if (matlab_class == "char") return uint16;
  for (int i = static_cast<int>(int8); i <= static_cast<int>(uint64); ++i) {
    if (dtype_name(static_cast<DType>(i)) == matlab_class) return static_cast<DType>(i);
  }
  return float64;
}

struct Hyperslab {
  Hyperslab(hid_t dataset, const core::Slice& slice) : in_file(H5Dget_space(dataset)) {
    core::Dims starts;
    core::Dims steps;
    core::Dims counts;
    for (const core::Stride& stride : slice) {
      starts.push_back(stride.start);
      steps.push_back(stride.step);
      counts.push_back(stride.count);
    }
    // With the same shape on both sides HDF5 moves runs, not single elements.
    in_memory = make_space(counts);
    if (core::volume(counts) == 0) {
      checked(H5Sselect_none(in_file));
      checked(H5Sselect_none(in_memory));
    } else if (!slice.empty()) {
      checked(H5Sselect_hyperslab(in_file, H5S_SELECT_SET, to_sizes(starts).data(),
                                  to_sizes(steps).data(), to_sizes(counts).data(), nullptr));
    }
  }

  Id in_file;
  Id in_memory;
};

}  // namespace

Dataset::Dataset(const Session& session, const std::string& name, Id object)
    : id_(std::move(object)), mention_(session.mention(name)) {
  if (H5Iget_type(id_) == H5I_GROUP) {
    throw FileError(fmt::format("{} is a group, not a dataset; it holds {}", session.mention(name),
                                some_of(members_of(id_))));
  }
  if (H5Iget_type(id_) != H5I_DATASET) {
    throw FileError(fmt::format("{} is a named datatype, not a dataset", session.mention(name)));
  }
  creation_ = Id(H5Dget_create_plist(id_));
  type_ = classify(Id(H5Dget_type(id_)));
  info_.name = name;
  info_.kind = EntryKind::dataset;
  info_.dtype = type_.dtype;
  info_.stored_type = type_.name;

  Id space;  // A virtual dataset's extents may depend on its sources.
  skipping_no_file([&] { space = Id(H5Dget_space(id_)); });
  info_.shape = core::to_shape(extents_of(space));
  const std::vector<hsize_t> limits = limits_of(space);
  for (int axis = 0; axis < std::ssize(limits); ++axis) {
    if (limits[axis] == H5S_UNLIMITED) info_.unlimited_axes.push_back(axis);
  }

  codecs_ = examine_filters(creation_, info_);
  examine_storage(session);
  if (H5Sget_simple_extent_type(space) == H5S_NULL) {
    info_.unreadable = "it has a null dataspace, with neither a shape nor values";
  }
  obstacle_ = info_.unreadable;
  if (!type_.dtype) {
    info_.unreadable = why_no_dtype(type_.name);
  } else if (external_.empty() && H5Aexists(id_, "MATLAB_empty") > 0) {
    examine_matlab_empty();
  }
}

void Dataset::examine_storage(const Session& session) {
  const H5D_layout_t layout = checked(H5Pget_layout(creation_));
  H5D_fill_time_t fill_time{};
  H5D_fill_value_t fill{};
  checked(H5Pget_fill_time(creation_, &fill_time));
  checked(H5Pfill_value_defined(creation_, &fill));
  may_skip_values_ =
      fill_time == H5D_FILL_TIME_NEVER || fill == H5D_FILL_VALUE_UNDEFINED || layout == H5D_VIRTUAL;
  const bool is_external = checked(H5Pget_external_count(creation_)) > 0;
  if (is_external) external_ = external_files_of(id_);
  if (layout == H5D_COMPACT) {
    info_.storage = Storage::compact;
  } else if (layout == H5D_CHUNKED) {
    info_.storage = Storage::chunked;
    std::vector<hsize_t> chunks(info_.shape.size());
    checked(H5Pget_chunk(creation_, static_cast<int>(chunks.size()), chunks.data()));
    info_.chunks = Shape(std::vector<std::int64_t>(chunks.begin(), chunks.end()));
    if (type_.dtype && type_.is_native && identity_of(id_).file == identity_of(session.id()).file) {
      large_chunks_ = LargeChunks::of(id_, info_, session.file());
    }
    info_.divisible_chunks = info_.filters.empty() || large_chunks_ != nullptr;
    // H5Tconvert works in place on numbers that keep their size.
    const Id stored(H5Dget_type(id_));
    const bool is_convertible = type_.dtype && H5Tget_size(stored) == itemsize(*type_.dtype) &&
                                (type_.is_native || H5Tget_class(stored) != H5T_COMPOUND);
    if (codecs_ && !codecs_->empty() && is_convertible && !has_unfiltered_edges(creation_)) {
      filtered_chunks_ = std::make_unique<FilteredChunks>(
          id_, *codecs_, core::to_dims(*info_.chunks), core::width_of(*type_.dtype), mention_);
    }
  } else if (layout == H5D_VIRTUAL) {
    info_.storage = Storage::virtual_;
    SourceStorage sources;
    info_.unreadable = why_sources_fail(id_, sources);
    most_source_bytes_ = sources.most_chunk_bytes;
    external_.insert(external_.end(), sources.external.begin(), sources.external.end());
    // The axes are matched from the last, as where frames are stacked.
    const core::Dims& chunk = sources.smallest_chunk;
    for (auto axis = std::ssize(chunk) - std::ssize(info_.shape);
         !chunk.empty() && axis < std::ssize(chunk); ++axis) {
      source_chunks_.push_back(axis < 0 ? 1 : chunk[axis]);
    }
  } else if (type_.dtype && type_.is_native && !is_external &&
             identity_of(id_).file == identity_of(session.id()).file) {
    const hsize_t bytes = core::volume(core::to_dims(info_.shape)) * core::width_of(*type_.dtype);
    const haddr_t address = H5Dget_offset(id_);
    const bool is_stored = bytes > 0 && H5Dget_storage_size(id_) == bytes;
    if (is_stored && address < (haddr_t{1} << 62)) offset_ = static_cast<std::int64_t>(address);
  }
  std::set<std::filesystem::path> listed;
  for (const ExternalFile& file : external_) {
    if (listed.insert(file.path).second) info_.external_files.push_back(file.path.string());
  }
  if (info_.unreadable.empty()) info_.unreadable = why_incomplete(external_);
}

// MATLAB stores an empty array's extents in place of its values. They are turned round here, as
// those of its other arrays are in the file.
void Dataset::examine_matlab_empty() {
  if (info_.dtype != uint64 || info_.shape.size() != 1 || info_.shape[0] < 1 ||
      info_.shape[0] > core::max_axes) {
    return;
  }
  std::vector<std::int64_t> extents(info_.shape[0]);
  checked(H5Dread(id_, H5T_NATIVE_INT64, H5S_ALL, H5S_ALL, H5P_DEFAULT, extents.data()));
  if (std::ranges::find(extents, 0) == extents.end()) return;
  std::ranges::reverse(extents);
  const bool has_class = H5Aexists(id_, "MATLAB_class") > 0;
  info_.dtype = matlab_dtype(has_class ? read_attribute(id_, "MATLAB_class", "").bytes : "");
  info_.stored_type = "empty MATLAB array";
  info_.shape = Shape(extents);
  info_.chunks.reset();
  offset_.reset();
}

void Dataset::read(const core::Slice& slice, std::byte* values) const {
  if (large_chunks_ && large_chunks_->read(slice, values)) return;
  if (!filtered_chunks_) return read_as(type_.in_memory, slice, values);
  const Id stored(H5Dget_type(id_));
  filtered_chunks_->read(slice, values, [&](const core::Slice& part, std::byte* dense) {
    read_as(stored, part, dense);
  });
  if (type_.is_native) return;
  checked(H5Tconvert(stored, type_.in_memory, core::volume(counts_of(slice)), values, nullptr,
                     H5P_DEFAULT));
}

// HDF5 does not say which chunk has failed, so each is read alone.
void Dataset::name_damaged_chunk(hid_t type, const core::Slice& slice, std::byte* values) const {
  if (!info_.chunks || info_.filters.empty()) return;
  const core::Dims chunk = core::to_dims(*info_.chunks);
  const ChunkParts parts(slice, chunk);
  for (std::int64_t number = 0; number < parts.count(); ++number) {
    try {
      read_hyperslab(id_, type, slice_in_dataset(parts[number], chunk), values);
    } catch (const Hdf5Error& error) {
      throw_damaged_chunk(parts[number].corner(chunk), mention_,
                          fmt::format("HDF5 reports \"{}\"", error.what()));
    } catch (const DamagedChunk& error) {
      throw_damaged_chunk(parts[number].corner(chunk), mention_, error.what());
    }
  }
}

void Dataset::read_as(hid_t type, const core::Slice& slice, std::byte* values) const {
  // Without a fill value, HDF5 leaves memory as it is for what was never written.
  if (may_skip_values_) std::memset(values, 0, core::volume(counts_of(slice)) * H5Tget_size(type));
  std::optional<LentFilters> filters;
  if (!info_.filters.empty() || most_source_bytes_ > 0) filters.emplace(id_, most_source_bytes_);
  try {
    skipping_no_file([&] { read_hyperslab(id_, type, slice, values); });
  } catch (const DamagedChunk& error) {
    name_damaged_chunk(type, slice, values);
    throw FileError(
        fmt::format("a chunk of a source of {} is damaged: {}", mention_, error.what()));
  } catch (const Hdf5Error&) {
    name_damaged_chunk(type, slice, values);
    throw;
  }
  // They may have been cut since this dataset was opened.
  if (const std::string why = why_incomplete(external_); !why.empty()) {
    throw FileError(fmt::format("cannot read {}: {}", core::quote(info_.name), why));
  }
}

void read_hyperslab(hid_t dataset, hid_t type, const core::Slice& slice, void* values,
                    hid_t transfer) {
  const Hyperslab slab(dataset, slice);
  std::byte nothing{};
  checked(H5Dread(dataset, type, slab.in_memory, slab.in_file, transfer,
                  values != nullptr ? values : &nothing));
}

void write_hyperslab(hid_t dataset, hid_t type, const core::Box& box, const void* values,
                     hid_t transfer) {
  const Hyperslab slab(dataset, slice_of(box));
  const std::byte nothing{};
  checked(H5Dwrite(dataset, type, slab.in_memory, slab.in_file, transfer,
                   values != nullptr ? values : &nothing));
}

}  // namespace shardwise::io
