// Reading a slice of a chunked array, chunk by chunk and on all of a rank's threads.
#pragma once

#include <cstddef>
#include <cstdint>

#include "core/function_ref.hpp"
#include "core/selection.hpp"
#include "io/codecs/codec.hpp"

namespace shardwise::io {

/// The elements of a slice that lie in one chunk.
struct ChunkPart {
  core::Dims index;      ///< Of the chunk, counted in chunks.
  core::Slice slice;     ///< Counted from the chunk's corner.
  core::Dims in_values;  ///< Where they start among the slice's elements.

  /// The index of the chunk's first element.
  core::Dims corner(const core::Dims& chunk) const;
};

/// Throws FileError that names the chunk. `array` is how messages mention the array.
[[noreturn]] void throw_damaged_chunk(const core::Dims& corner, const std::string& array,
                                      std::string_view reason);

/// The chunks that a slice with positive steps meets, in C order.
class ChunkParts {
 public:
  ChunkParts(const core::Slice& slice, const core::Dims& chunk);

  std::int64_t count() const { return count_; }
  ChunkPart operator[](std::int64_t number) const;

 private:
  core::Slice slice_;
  core::Dims chunk_;
  core::Dims counts_;
  std::int64_t count_ = 1;
};

/// The buffers of one thread.
struct ChunkWorker {
  Scratch stored;
  Coder coder;
};

/// Calls `work` for each number below `count`, on as many threads as `bytes` in all are worth.
void for_each_chunk(std::int64_t count, std::int64_t bytes,
                    core::FunctionRef<void(std::int64_t number, ChunkWorker&)> work);

/// Elements in host memory, with strides in bytes.
struct StridedValues {
  std::byte* data;
  core::Dims strides;

  StridedValues from(const core::Dims& index) const;
};

/// How the chunks of one array are decoded and taken apart.
class ChunkDecoder {
 public:
  /// `strides` are those of a decoded chunk, in bytes.
  ChunkDecoder(const core::Dims& chunk, std::int64_t width, const core::Dims& strides);

  std::int64_t chunk_bytes() const { return core::volume(chunk_) * width_; }

  /// Puts `slice` of the chunk into `values`. Any thread may call it, and it throws DamagedChunk.
  /// With a `key`, the call is the only one of its read, and a small chunk is kept under that key.
  void decode(ChunkWorker& worker, std::span<const Codec> codecs, ByteView stored,
              const core::Slice& slice, const StridedValues& values, const core::Dims* key);
  /// The same from the chunk that was kept, if it has that key. It serves a loop over rows.
  bool recall(const core::Dims& key, const core::Slice& slice, const StridedValues& values) const;

 private:
  void copy_out(const std::byte* chunk, const core::Slice& slice,
                const StridedValues& values) const;

  core::Dims chunk_;
  std::int64_t width_;
  core::Dims strides_;
  core::Dims kept_key_;
  Bytes kept_;
};

}  // namespace shardwise::io
