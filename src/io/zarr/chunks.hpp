// The files that hold one Zarr array's values.
#pragma once

#include <list>
#include <memory>
#include <mutex>
#include <string>

#include "core/box.hpp"
#include "io/disk/folder.hpp"
#include "io/transfer/chunk_parts.hpp"
#include "io/zarr/layout.hpp"

namespace shardwise::io {

/// Calls are local, and use the rank's threads.
class ZarrChunks {
 public:
  /// `layout` is readable. `key` is the array's folder, and `mention` names it in messages.
  ZarrChunks(Folder& folder, std::string key, ZarrLayout layout, std::string mention);

  /// As StoredArray::read. A chunk that is absent has the fill value.
  void read(const core::Slice& slice, std::byte* values);
  /// Stores `values`, which are those of `tile` in C order. A file that the tile covers in part
  /// keeps its other values. Nobody else writes the same files meanwhile.
  void write(const core::Box& tile, const std::byte* values);
  /// The store has been renamed. What was opened under its old name may be another's.
  void move_to(Folder& folder) {
    folder_ = &folder;
    shards_.clear();
  }

 private:
  struct Shard;

  void read_chunk(const ChunkPart& part, const StridedValues& values, ChunkWorker& worker,
                  bool is_alone);
  void read_unencoded(const Descriptor& file, const core::Slice& slice, const StridedValues& values,
                      ChunkWorker& worker) const;
  std::shared_ptr<const Shard> open_shard(const std::string& key);
  void write_whole_files(const core::Box& tile, const std::byte* values, const core::Box& region);
  void write_shard(const core::Box& tile, const std::byte* values, const core::Box& part);
  core::Dims file_at(core::Dims index) const;

  Folder* folder_;
  std::string key_;
  ZarrLayout layout_;
  std::string mention_;
  std::int64_t width_;
  std::string fill_;
  ChunkDecoder decoder_;
  std::mutex mutex_;
  std::list<std::shared_ptr<const Shard>> shards_;  // The last few that were opened.
};

}  // namespace shardwise::io
