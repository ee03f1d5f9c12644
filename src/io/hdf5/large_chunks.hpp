// Reading a small part of a very large gzip chunk, which HDF5 would decode whole and in memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <list>
#include <memory>
#include <vector>

#include <shardwise/file.hpp>

#include "core/selection.hpp"
#include "io/disk/descriptor.hpp"
#include "io/hdf5/handle.hpp"
#include "io/transfer/chunk_parts.hpp"

namespace shardwise::io {

/// The first read of a chunk inflates it once, which checks it, and keeps the inflater's state at
/// places along the way. Each read then starts from the nearest place.
class LargeChunks {
 public:
  /// Null unless the chunks are large, and have only gzip with or without shuffle and checksum.
  /// The dataset lies in `file`, with the bytes of its dtype. Both outlive the result.
  static std::unique_ptr<LargeChunks> of(hid_t dataset, const EntryInfo& info,
                                         const Descriptor& file);
  LargeChunks(hid_t dataset, const EntryInfo& info, const Descriptor& file);
  LargeChunks(const LargeChunks&) = delete;
  LargeChunks& operator=(const LargeChunks&) = delete;
  ~LargeChunks();

  /// As Dataset::read. False if the slice is better left to HDF5, as half a chunk or more is.
  bool read(const core::Slice& slice, std::byte* values);

 private:
  class Stream;

  bool read_from_chunk(const ChunkPart& wanted, const core::Dims& value_strides, std::byte* values);
  Stream& stream_at(Extent stored);

  hid_t dataset_;
  const Descriptor& file_;
  core::Dims chunk_;
  std::int64_t width_;
  bool is_shuffled_;
  std::int64_t chunks_in_row_ = 1;  // Those that a pass in C order goes through side by side.
  std::list<Stream> streams_;       // The last one used comes first.
  std::vector<std::byte> fill_;
};

}  // namespace shardwise::io
