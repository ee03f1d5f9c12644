#include "io/zarr/chunks.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "core/dtype.hpp"
#include "core/text.hpp"
#include "io/format/attribute.hpp"
#include "io/transfer/chunk_encoder.hpp"
#include "io/transfer/raw_array.hpp"
#include "io/transfer/strided_copy.hpp"
#include "io/transfer/tiling.hpp"

namespace shardwise::io {
namespace {

/// The place and length in a shard's index of a chunk that is absent.
constexpr std::uint64_t no_chunk = ~std::uint64_t{0};

std::string zarr_fill_bytes(const ZarrLayout& layout) {
  const DType part_type = core::real_type(layout.dtype.value());
  std::string bytes;
  for (const auto& part : layout.fill) {
    const auto* bits = std::get_if<std::uint64_t>(&part);
    bytes += bits != nullptr ? std::string(reinterpret_cast<const char*>(bits), itemsize(part_type))
                             : bytes_of(std::get<long double>(part), part_type);
  }
  bytes.resize(itemsize(*layout.dtype));
  return bytes;
}

template <class Sequence>
Sequence in_order(const Sequence& sequence, const core::Dims& order) {
  Sequence result;
  for (const std::int64_t axis : order) result.push_back(sequence[axis]);
  return result;
}

/// Those of a box that is dense with its axes in that order.
core::Dims strides_in_order(const core::Dims& box, const core::Dims& order, std::int64_t width) {
  const core::Dims ordered = byte_strides(in_order(box, order), width);
  core::Dims strides(box.size());
  for (std::size_t i = 0; i < order.size(); ++i) strides[order[i]] = ordered[i];
  return strides;
}

}  // namespace

struct ZarrChunks::Shard {
  std::string key;
  std::optional<Descriptor> file;
  std::vector<std::array<std::uint64_t, 2>> index;
};

ZarrChunks::ZarrChunks(Folder& folder, std::string key, ZarrLayout layout, std::string mention)
    : folder_(&folder),
      key_(std::move(key)),
      layout_(std::move(layout)),
      mention_(std::move(mention)),
      width_(core::width_of(layout_.dtype.value())),
      fill_(zarr_fill_bytes(layout_)),
      decoder_(layout_.chunk, width_, strides_in_order(layout_.chunk, layout_.order, width_)) {
  if (!layout_.big_endian) return;
  swap_byte_order(reinterpret_cast<std::byte*>(fill_.data()), width_,
                  core::width_of(core::real_type(*layout_.dtype)));
}

core::Dims ZarrChunks::file_at(core::Dims index) const {
  for (std::size_t axis = 0; axis < index.size(); ++axis) index[axis] /= layout_.file_box[axis];
  return index;
}

void ZarrChunks::read(const core::Slice& slice, std::byte* values) {
  const ChunkParts parts(slice, layout_.chunk);
  const core::Dims counts = counts_of(slice);
  const StridedValues all{values, byte_strides(counts, width_)};
  // Opening a file takes as long as decoding so many bytes.
  const std::int64_t cost = std::clamp<std::int64_t>(decoder_.chunk_bytes(), 16 << 10, 1 << 20);
  for_each_chunk(parts.count(), parts.count() * cost,
                 [&](std::int64_t number, ChunkWorker& worker) {
                   const ChunkPart part = parts[number];
                   read_chunk(part, all.from(part.in_values), worker, parts.count() == 1);
                 });
  if (!layout_.big_endian) return;
  swap_byte_order(values, core::volume(counts) * width_,
                  core::width_of(core::real_type(layout_.dtype.value())));
}

void ZarrChunks::read_chunk(const ChunkPart& part, const StridedValues& values, ChunkWorker& worker,
                            bool is_alone) {
  if (decoder_.recall(part.index, part.slice, values)) return;
  const core::Dims in_file = layout_.chunks_in_file();
  const core::Dims corner = part.corner(layout_.chunk);
  std::int64_t position = 0;
  for (std::size_t axis = 0; axis < corner.size(); ++axis) {
    position = position * in_file[axis] + part.index[axis] % in_file[axis];
  }
  const std::string key = layout_.key_of(file_at(corner));
  try {
    const std::shared_ptr<const Shard> shard = open_shard(key);
    const auto [offset, bytes] =
        shard->file ? shard->index[position] : std::array{no_chunk, no_chunk};
    if (offset == no_chunk && bytes == no_chunk) {
      return fill_strided(counts_of(part.slice), width_, fill_.data(), values.data, values.strides);
    }
    if (layout_.codecs.empty() && !layout_.is_sharded &&
        std::cmp_equal(bytes, decoder_.chunk_bytes())) {
      return read_unencoded(*shard->file, part.slice, values, worker);
    }
    const std::uint64_t length = shard->file->size();
    if (offset > length || bytes > length - offset) throw DamagedChunk("it lies outside its file");
    if (std::cmp_greater(bytes, most_encoded_bytes(decoder_.chunk_bytes()))) {
      throw DamagedChunk("it is far longer than its declared size");
    }
    const ByteRoom stored = worker.stored.take(bytes);
    shard->file->read({static_cast<std::int64_t>(offset), std::ssize(stored)}, stored.data());
    decoder_.decode(worker, layout_.codecs, stored, part.slice, values,
                    is_alone ? &part.index : nullptr);
  } catch (const DamagedChunk& error) {
    throw_damaged_chunk(corner,
                        fmt::format("{} (its file is {})", mention_, core::quote(key.substr(1))),
                        error.what());
  }
}

// Only what is wanted is read, since such a chunk may be the whole array.
void ZarrChunks::read_unencoded(const Descriptor& file, const core::Slice& slice,
                                const StridedValues& values, ChunkWorker& worker) const {
  const core::Dims& order = layout_.order;
  RawArray raw(file,
               {0, layout_.dtype.value(), byte_strides(in_order(layout_.chunk, order), width_)});
  const core::Dims counts = counts_of(slice);
  const core::Dims strides = strides_in_order(counts, order, width_);
  if (strides == values.strides) return raw.read(in_order(slice, order), values.data);
  std::byte* dense = worker.stored.take(core::volume(counts) * width_).data();
  raw.read(in_order(slice, order), dense);
  copy_strided(counts, width_, dense, strides, values.data, values.strides);
}

// A file of one chunk is taken as a shard whose index has all of it.
std::shared_ptr<const ZarrChunks::Shard> ZarrChunks::open_shard(const std::string& key) {
  std::unique_lock guard(mutex_, std::defer_lock);
  if (layout_.is_sharded) {
    guard.lock();
    const auto known =
        std::ranges::find(shards_, key, [](const auto& shard) { return shard->key; });
    if (known != shards_.end()) return *known;
  }
  auto shard = std::make_shared<Shard>(Shard{key, folder_->open(key_ + key), {}});
  const std::int64_t length = shard->file ? shard->file->size() : 0;
  if (!layout_.is_sharded) {
    shard->index = {{0, static_cast<std::uint64_t>(length)}};
    return shard;
  }
  if (shard->file) {
    const std::int64_t bytes = layout_.stored_index_bytes();
    if (length < bytes) throw DamagedChunk("its shard is too short for an index");
    Bytes stored(bytes);
    shard->file->read({layout_.has_index_first ? 0 : length - bytes, bytes}, stored.data());
    shard->index.resize(core::volume(layout_.chunks_in_file()));
    try {
      Coder().decode(layout_.index_codecs, stored, layout_.index_bytes(),
                     reinterpret_cast<std::byte*>(shard->index.data()));
    } catch (const DamagedChunk&) {
      throw DamagedChunk("the index of its shard does not match its checksum");
    }
  }
  const auto most = std::clamp<std::int64_t>((64 << 20) / layout_.index_bytes(), 1, 32);
  if (std::ssize(shards_) >= most) shards_.pop_back();
  return shards_.emplace_front(std::move(shard));
}

void ZarrChunks::write(const core::Box& tile, const std::byte* values) {
  const core::Box whole = whole_grains_in(tile, layout_.file_box, layout_.shape);
  write_whole_files(tile, values, whole);
  for (const core::Box& side : surround(tile, whole)) {
    const Tiling parts(side, layout_.file_box, 1);
    for (std::int64_t number = 0; number < parts.count(); ++number) {
      const core::Box part = parts[number];
      core::Box outer{part.offset, layout_.file_box};
      for (std::size_t axis = 0; axis < outer.offset.size(); ++axis) {
        outer.offset[axis] -= outer.offset[axis] % outer.extent[axis];
      }
      outer = core::intersect(outer, core::whole_box(layout_.shape));
      Bytes merged(core::volume(outer.extent) * width_);
      read(slice_of(outer), merged.data());
      shards_.clear();  // NFS would keep an open file under another name.
      const core::Dims from = byte_strides(tile.extent, width_);
      const core::Dims to = byte_strides(outer.extent, width_);
      copy_strided(part.extent, width_,
                   values + offset_of(core::relative_to(part, tile).offset, from), from,
                   merged.data() + offset_of(core::relative_to(part, outer).offset, to), to);
      write_whole_files(outer, merged.data(), outer);
    }
  }
}

void ZarrChunks::write_whole_files(const core::Box& tile, const std::byte* values,
                                   const core::Box& region) {
  const Tiling files(region, layout_.file_box, 1);
  if (layout_.is_sharded) {
    for (std::int64_t number = 0; number < files.count(); ++number) {
      write_shard(tile, values, files[number]);
    }
    return;
  }
  for_each_chunk(files.count(), core::volume(region.extent) * width_,
                 [&](std::int64_t number, ChunkWorker& worker) {
                   const core::Box part = files[number];
                   const ByteView stored = encode_chunk(worker, layout_.codecs, layout_.chunk,
                                                        fill_, tile, values, part);
                   folder_->write(key_ + layout_.key_of(file_at(part.offset)), {&stored, 1});
                 });
}

void ZarrChunks::write_shard(const core::Box& tile, const std::byte* values,
                             const core::Box& part) {
  const Tiling chunks(part, layout_.chunk, 1);
  const std::vector<Bytes> encoded =
      encode_chunks(layout_.codecs, layout_.chunk, fill_, tile, values, chunks);
  const core::Dims in_file = layout_.chunks_in_file();
  std::vector<std::array<std::uint64_t, 2>> index(core::volume(in_file), {no_chunk, no_chunk});
  std::vector<ByteView> pieces;
  std::uint64_t offset = layout_.has_index_first ? layout_.stored_index_bytes() : 0;
  for (std::int64_t number = 0; number < chunks.count(); ++number) {
    const core::Dims corner = core::relative_to(chunks[number], part).offset;
    std::int64_t position = 0;
    for (std::size_t axis = 0; axis < corner.size(); ++axis) {
      position = position * in_file[axis] + corner[axis] / layout_.chunk[axis];
    }
    index[position] = {offset, encoded[number].size()};
    offset += pieces.emplace_back(encoded[number]).size();
  }
  Coder coder;
  pieces.insert(layout_.has_index_first ? pieces.begin() : pieces.end(),
                coder.encode(layout_.index_codecs, std::as_bytes(std::span(index))));
  folder_->write(key_ + layout_.key_of(file_at(part.offset)), pieces);
}

}  // namespace shardwise::io
