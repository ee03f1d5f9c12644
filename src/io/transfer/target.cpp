#include "io/transfer/target.hpp"

#include <fmt/format.h>

#include <algorithm>

#include <tuple>
#include "core/text.hpp"
#include "io/transfer/tiling.hpp"

namespace shardwise::io {
namespace {

// What HDF5's default chunk cache holds, so that other programs read ours well.
constexpr std::int64_t usual_chunk_bytes = 1 << 20;
// A short append rewrites, and in place journals, a whole chunk.
constexpr std::int64_t least_growing_chunk_bytes = 32 << 10;
// HDF5's bound is 4 GiB, after the filters. Values that do not compress grow a little.
constexpr std::int64_t largest_chunk_bytes = (std::int64_t{4} << 30) - (4 << 20);

// Each costs a file, and file servers are slow to make those.
constexpr std::int64_t usual_chunk_file_bytes = 4 << 20;

Codecs codecs_for(DType dtype, const WriteOptions& options) {
  for (const auto& [name, level, most] :
       {std::tuple("gzip", options.gzip, 9), std::tuple("zstd", options.zstd, 22)}) {
    if (level >= 0 && level <= most) continue;
    throw ArgumentError(
        fmt::format("{} is {}; it must be 0 (none) or a level up to {}", name, level, most));
  }
  if (options.gzip > 0 && options.zstd > 0) throw ArgumentError("give gzip or zstd, not both");
  Codecs codecs;
  if (const int level = options.gzip + options.zstd; level > 0) {
    const std::int64_t width = core::width_of(dtype);
    if (width > 1) codecs.push_back({.kind = CodecKind::shuffle, .width = width});
    codecs.push_back({options.gzip > 0 ? CodecKind::zlib : CodecKind::zstd, level});
  }
  if (options.checksum) codecs.push_back({CodecKind::fletcher32});
  if (const std::string why = why_undecodable(codecs); !why.empty()) {
    throw ArgumentError("the option zstd " + why);
  }
  return codecs;
}

core::Dims at_least_one(core::Dims shape) {
  for (std::int64_t& extent : shape) extent = std::max<std::int64_t>(extent, 1);
  return shape;
}

core::Dims chunks_of_size(DType dtype, const core::Dims& shape, std::int64_t bytes) {
  return Tiling(at_least_one(shape), bytes / core::width_of(dtype)).step();
}

core::Dims checked_chunks(DType dtype, const core::Dims& shape, const Shape& given,
                          std::optional<int> growing_axis) {
  core::Dims chunks = core::to_dims(given);
  if (chunks.size() != shape.size() || std::ranges::find(chunks, 0) != chunks.end()) {
    throw ArgumentError(fmt::format("chunks is {}, but the shape {} needs {} extents of at least 1",
                                    core::to_text(chunks), core::to_text(shape), shape.size()));
  }
  std::int64_t room = largest_chunk_bytes / core::width_of(dtype);
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    if (axis != growing_axis) chunks[axis] = std::min(chunks[axis], at_least_one(shape)[axis]);
    room /= chunks[axis];
  }
  if (room == 0) {
    throw ArgumentError(
        fmt::format("chunks of {} {} values are too large: they must stay under 4 GiB, and about "
                    "1 MiB is best",
                    core::to_text(core::to_dims(given)), dtype_name(dtype)));
  }
  return chunks;
}

// Later appends are likely to be of the first one's size, and are fastest as whole chunks.
core::Dims growing_chunks(DType dtype, const core::Dims& shape, int axis) {
  core::Dims chunks = usual_chunks(dtype, shape);
  const std::int64_t added = std::max<std::int64_t>(shape[axis], 1);
  if (chunks[axis] == added) {
    chunks[axis] *=
        divide_up(least_growing_chunk_bytes, core::volume(chunks) * core::width_of(dtype));
    return chunks;
  }
  for (std::int64_t extent = chunks[axis]; extent > chunks[axis] / 4; --extent) {
    if (added % extent != 0) continue;
    chunks[axis] = extent;
    break;
  }
  return chunks;
}

core::Dims checked_shards(const Target& target, const WriteOptions& options) {
  if (!options.chunks) throw ArgumentError("shards needs chunks, which say what a shard holds");
  core::Dims shards = core::to_dims(options.shards.value());
  const core::Dims given = core::to_dims(*options.chunks);
  for (std::size_t axis = 0; axis < given.size(); ++axis) {
    if (shards.size() != given.size() || shards[axis] < 1 || shards[axis] % given[axis] != 0) {
      throw ArgumentError(fmt::format("shards is {}, but must be a multiple of the chunks, {}",
                                      core::to_text(shards), core::to_text(given)));
    }
  }
  shards = checked_chunks(target.dtype, target.shape, *options.shards, target.growing_axis);
  for (std::size_t axis = 0; axis < shards.size(); ++axis) {
    shards[axis] = divide_up(shards[axis], target.chunks[axis]) * target.chunks[axis];
  }
  return shards;
}

}  // namespace

core::Dims usual_chunks(DType dtype, const core::Dims& shape) {
  return chunks_of_size(dtype, shape, usual_chunk_bytes);
}

Target plan_target(const std::string& name, DType dtype, const core::Dims& shape,
                   const WriteOptions& options, Chunking chunking,
                   std::optional<int> growing_axis) {
  Target target{.name = name,
                .dtype = dtype,
                .shape = shape,
                .codecs = codecs_for(dtype, options),
                .fill = std::string(core::width_of(dtype), '\0'),
                .dimensions = options.dimensions,
                .growing_axis = growing_axis};
  if (!options.dimensions.empty() && options.dimensions.size() != shape.size()) {
    throw ArgumentError(fmt::format("dimensions has {} names, but the shape {} has {} axes",
                                    options.dimensions.size(), core::to_text(shape), shape.size()));
  }
  if (options.shards && chunking != Chunking::into_files) {
    throw ArgumentError("only a Zarr store has shards");
  }
  if (shape.empty()) {
    target.codecs.clear();  // HDF5 has no chunks, and so no filters, for a scalar.
    return target;
  }
  if (options.chunks) {
    target.chunks = checked_chunks(dtype, shape, *options.chunks, growing_axis);
  } else if (growing_axis) {
    target.chunks = growing_chunks(dtype, shape, *growing_axis);
  } else if (chunking == Chunking::into_files) {
    target.chunks = chunks_of_size(dtype, shape, usual_chunk_file_bytes);
  } else if (!target.codecs.empty()) {
    target.chunks = usual_chunks(dtype, shape);
  }
  if (options.shards) target.shards = checked_shards(target, options);
  if (core::volume(shape) == 0 && !growing_axis && chunking != Chunking::into_files) {
    target.chunks.clear();
  }
  if (target.chunks.empty()) target.codecs.clear();
  return target;
}

Words to_words(const Target& target) {
  Words words;
  words.put_text(target.name);
  words.put(static_cast<int>(target.dtype));
  words.put(target.shape);
  words.put(target.chunks);
  words.put(target.shards);
  words.put_text(target.fill);
  words.put(target.offset);
  words.put(target.is_foreign ? 1 : 0);
  words.put_text(target.metadata);
  for (const Codec& codec : target.codecs) {
    words.put({static_cast<int>(codec.kind), codec.level, codec.width, codec.block,
               codec.blosc_compressor, codec.blosc_shuffle});
  }
  return words;
}

Target to_target(Words words) {
  Target target{.name = words.take_text(),
                .dtype = static_cast<DType>(words.take()),
                .shape = words.take_dims(),
                .chunks = words.take_dims(),
                .shards = words.take_dims(),
                .fill = words.take_text(),
                .offset = words.take(),
                .is_foreign = words.take() != 0,
                .metadata = words.take_text()};
  while (!words.at_end()) {
    const core::Dims fields = words.take_dims();
    target.codecs.push_back({.kind = static_cast<CodecKind>(fields[0]),
                             .level = static_cast<int>(fields[1]),
                             .width = fields[2],
                             .block = fields[3],
                             .blosc_compressor = static_cast<int>(fields[4]),
                             .blosc_shuffle = static_cast<int>(fields[5])});
  }
  return target;
}

}  // namespace shardwise::io
