#include "io/hdf5/large_chunks.hpp"

#include <fmt/format.h>
#include <zlib.h>

#include <algorithm>
#include <cstring>
#include <deque>
#include <new>
#include <optional>

#include "core/dtype.hpp"
#include "core/tiling.hpp"
#include "io/hdf5/filters.hpp"
#include "io/transfer/slab_sizes.hpp"
#include "io/transfer/strided_copy.hpp"

namespace shardwise::io {

// zlib's state at one place of a stream, which takes 40 KiB.
class Inflater {
 public:
  Inflater() { require(inflateInit(&state_)); }
  Inflater(const Inflater& other) { require(inflateCopy(&state_, &other.state_)); }
  Inflater& operator=(const Inflater&) = delete;
  ~Inflater() { inflateEnd(&state_); }

  z_stream& state() { return state_; }
  std::int64_t position() const { return static_cast<std::int64_t>(state_.total_out); }

 private:
  static void require(int status) {
    if (status != Z_OK) throw std::bad_alloc();
  }

  mutable z_stream state_{};  // inflateCopy does not change its source, but is not declared so.
};

namespace {

// A slice's elements within one chunk: where they are there, and among the values that are read.
struct ElementWalk {
  core::Dims counts;
  core::Dims chunk_strides;
  core::Dims value_strides;
  std::int64_t in_chunk = 0;
  std::int64_t in_values = 0;

  template <class Visit>
  void for_each(Visit visit) const {
    walk(0, in_chunk, in_values, visit);
  }

  template <class Visit>
  void walk(std::size_t axis, std::int64_t from, std::int64_t to, Visit& visit) const {
    const std::int64_t count = counts[axis];
    const std::int64_t stride = chunk_strides[axis];
    if (axis + 1 == counts.size()) {
      for (std::int64_t i = 0; i < count; ++i) visit(from + i * stride, to + i);
      return;
    }
    for (std::int64_t i = 0; i < count; ++i) {
      walk(axis + 1, from + i * stride, to + i * value_strides[axis], visit);
    }
  }
};

}  // namespace

// One chunk's bytes before gzip. Under shuffle they are read as several planes, each in order.
class LargeChunks::Stream {
 public:
  Stream(const Descriptor& file, Extent stored, std::int64_t bytes, std::int64_t spacing,
         std::int64_t planes)
      : file_(file), stored_(stored), spacing_(spacing), cursors_(planes) {
    Inflater inflater;
    for (std::int64_t at = 0; at < bytes; at += spacing) {
      places_.push_back(inflater);
      skip(inflater, std::min(at + spacing, bytes));
    }
    // zlib compares its checksum at the end, which must come here.
    if (inflate_into_window(inflater, 1) != 0) refuse();
  }

  std::int64_t offset() const { return stored_.offset; }

  /// The calls of at() that follow are for this plane, ascending, and below `end`.
  void begin(std::int64_t plane, std::int64_t end) {
    cursor_ = &cursors_[plane];
    end_ = end;
    window_start_ = window_end_ = 0;
  }

  const std::byte* at(std::int64_t position) {
    if (position >= window_end_) move_window(position);
    return &window_[position - window_start_];
  }

 private:
  static constexpr std::int64_t buffer_bytes = 64 << 10;

  void move_window(std::int64_t position) {
    const Inflater& place = places_[position / spacing_];
    std::optional<Inflater>& cursor = *cursor_;
    if (!cursor || cursor->position() > position || cursor->position() < place.position()) {
      cursor.emplace(place);
    }
    skip(*cursor, position);
    skip(*cursor, std::min(position + buffer_bytes, end_));
    window_start_ = position;
    window_end_ = cursor->position();
  }

  void skip(Inflater& inflater, std::int64_t position) {
    while (inflater.position() < position) {
      const std::int64_t bytes = std::min(position - inflater.position(), buffer_bytes);
      if (inflate_into_window(inflater, bytes) != bytes) refuse();
    }
  }

  // Gives fewer only at the end of the stream.
  std::int64_t inflate_into_window(Inflater& inflater, std::int64_t bytes) {
    z_stream& state = inflater.state();
    state.next_out = reinterpret_cast<Bytef*>(window_.data());
    state.avail_out = static_cast<uInt>(bytes);
    for (int status = Z_OK; state.avail_out > 0 && status != Z_STREAM_END;) {
      const std::int64_t next = stored_.offset + static_cast<std::int64_t>(state.total_in);
      if (next < loaded_.offset || next >= loaded_.end()) {
        loaded_ = {next, std::min(buffer_bytes, stored_.end() - next)};
        file_.read(loaded_, input_.data());
      }
      state.next_in = input_.data() + (next - loaded_.offset);
      state.avail_in = static_cast<uInt>(loaded_.end() - next);
      status = inflate(&state, Z_NO_FLUSH);
      if (status == Z_MEM_ERROR) throw std::bad_alloc();
      if (status != Z_OK && status != Z_STREAM_END) refuse();
    }
    return bytes - state.avail_out;
  }

  [[noreturn]] void refuse() const {
    throw FileError(fmt::format("'{}' is damaged: the chunk at byte {} does not inflate",
                                file_.label(), stored_.offset));
  }

  const Descriptor& file_;
  Extent stored_;
  std::int64_t spacing_;
  std::deque<Inflater> places_;
  std::vector<std::optional<Inflater>> cursors_;
  std::optional<Inflater>* cursor_ = nullptr;
  std::int64_t end_ = 0;
  std::vector<Bytef> input_ = std::vector<Bytef>(buffer_bytes);
  Extent loaded_{0, 0};
  std::vector<std::byte> window_ = std::vector<std::byte>(buffer_bytes);
  std::int64_t window_start_ = 0;
  std::int64_t window_end_ = 0;
};

std::unique_ptr<LargeChunks> LargeChunks::of(hid_t dataset, const EntryInfo& info,
                                             const Descriptor& file) {
  if (core::volume(core::to_dims(*info.chunks)) * core::width_of(*info.dtype) <=
      large_chunk_bytes) {
    return nullptr;
  }
  std::vector<std::string> filters = info.filters;
  if (!filters.empty() && filters.back() == "fletcher32") filters.pop_back();
  if (!filters.empty() && filters.front() == "shuffle") filters.erase(filters.begin());
  const bool unfiltered_edges = has_unfiltered_edges(Id(H5Dget_create_plist(dataset)));
  // Releases of HDF5 disagree on a chunk's address after a user block, and some mix the chunks up
  // where one axis but the first is unlimited.
  const bool is_turned = info.unlimited_axes.size() == 1 && info.unlimited_axes[0] != 0;
  if (filters.size() != 1 || filters[0] != "gzip" || unfiltered_edges || has_user_block(dataset) ||
      is_turned) {
    return nullptr;
  }
  constexpr std::int64_t longest_row = 64;
  auto chunks = std::make_unique<LargeChunks>(dataset, info, file);
  return chunks->chunks_in_row_ <= longest_row ? std::move(chunks) : nullptr;
}

LargeChunks::LargeChunks(hid_t dataset, const EntryInfo& info, const Descriptor& file)
    : dataset_(dataset),
      file_(file),
      chunk_(core::to_dims(*info.chunks)),
      width_(core::width_of(*info.dtype)),
      is_shuffled_(info.filters.front() == "shuffle"),
      fill_(width_) {
  for (int axis = 1; axis < std::ssize(chunk_); ++axis) {
    chunks_in_row_ *= core::divide_up(info.shape[axis], chunk_[axis]);
  }
  const Id creation(H5Dget_create_plist(dataset));
  H5D_fill_time_t time{};
  H5D_fill_value_t fill{};
  checked(H5Pget_fill_time(creation, &time));
  checked(H5Pfill_value_defined(creation, &fill));
  if (time == H5D_FILL_TIME_NEVER || fill != H5D_FILL_VALUE_USER_DEFINED) return;
  checked(H5Pget_fill_value(creation, Id(H5Dget_type(dataset)), fill_.data()));
}

LargeChunks::~LargeChunks() = default;

bool LargeChunks::read(const core::Slice& slice, std::byte* values) {
  const std::int64_t count = core::volume(core::sliced_extents(slice));
  if (count == 0 || count >= core::volume(chunk_) / 2) return false;
  const ChunkParts parts(slice, chunk_);
  for (std::int64_t number = 0; number < parts.count(); ++number) {
    if (!read_from_chunk(parts[number], core::c_strides(counts_of(slice)), values)) return false;
  }
  return true;
}

bool LargeChunks::read_from_chunk(const ChunkPart& wanted, const core::Dims& value_strides,
                                  std::byte* values) {
  const core::Dims corner = wanted.corner(chunk_);
  ElementWalk part{counts_of(wanted.slice), core::c_strides(chunk_), value_strides};
  part.in_values = offset_of(wanted.in_values, value_strides);
  std::int64_t span = 1;
  for (std::size_t i = 0; i < corner.size(); ++i) {
    part.in_chunk += wanted.slice[i].start * part.chunk_strides[i];
    part.chunk_strides[i] *= wanted.slice[i].step;
    span += (part.counts[i] - 1) * part.chunk_strides[i];
  }

  unsigned skipped_filters = 0;
  haddr_t address = HADDR_UNDEF;
  hsize_t bytes = 0;
  checked(H5Dget_chunk_info_by_coord(dataset_, to_sizes(corner).data(), &skipped_filters, &address,
                                     &bytes));
  const std::int64_t width = width_;
  if (address == HADDR_UNDEF) {
    part.for_each([&](auto, auto to) { std::memcpy(values + to * width, fill_.data(), width); });
    return true;
  }
  if (skipped_filters != 0) return false;

  Stream& stream =
      stream_at({static_cast<std::int64_t>(address), static_cast<std::int64_t>(bytes)});
  if (!is_shuffled_) {
    stream.begin(0, (part.in_chunk + span) * width);
    part.for_each([&](auto from, auto to) {
      std::memcpy(values + to * width, stream.at(from * width), width);
    });
    return true;
  }
  for (std::int64_t plane = 0; plane < width; ++plane) {
    const std::int64_t start = plane * core::volume(chunk_);
    stream.begin(plane, start + part.in_chunk + span);
    part.for_each(
        [&](auto from, auto to) { values[to * width + plane] = *stream.at(start + from); });
  }
  return true;
}

LargeChunks::Stream& LargeChunks::stream_at(Extent stored) {
  const auto known = std::ranges::find(streams_, stored.offset, &Stream::offset);
  if (known != streams_.end()) {
    streams_.splice(streams_.begin(), streams_, known);
    return streams_.front();
  }
  // A region may reach into the next row.
  if (std::ssize(streams_) == 2 * chunks_in_row_) streams_.pop_back();
  constexpr std::int64_t places_in_row = 512;
  const std::int64_t bytes = core::volume(chunk_) * width_;
  const std::int64_t spacing =
      std::max<std::int64_t>(chunks_in_row_ * bytes / places_in_row, 1 << 20);
  return streams_.emplace_front(file_, stored, bytes, spacing, is_shuffled_ ? width_ : 1);
}

}  // namespace shardwise::io
