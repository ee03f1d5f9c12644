// What may be assumed of the file system that holds a path.
// docs/contributing/stored-layouts.md gives the sources.
#pragma once

#include <filesystem>
#include <string>

#include "io/disk/descriptor.hpp"

namespace shardwise::io {

enum class LockKind { shared, exclusive };
enum class LockResult { busy, unsupported, on_this_node, on_all_nodes };

/// As this node has it mounted.
struct FileSystem {
  /// Of `path`, or of the nearest folder above it that exists.
  static FileSystem at(const std::filesystem::path& path);

  /// Never waits. It takes the `flock` that HDF5 takes, and an `fcntl` lock where that is another
  /// thing, since on GPFS only the second is seen by other nodes. Both end when `file` is closed.
  LockResult lock(const Descriptor& file, LockKind kind) const;

  /// Names, lengths and pages are cached without regard to other nodes, and written back as whole
  /// pages.
  bool is_nfs = false;
  /// A disk or memory of this node, whose cached pages are cheap to read.
  bool is_local = false;
  /// The server gets a `flock` as a lock on the whole range.
  bool has_one_kind_of_lock = false;
  bool locks_span_nodes = false;
};

/// A line of the mount table.
struct Mount {
  std::string type;
  std::string source;
  std::string folder;
  std::string options;

  bool has(std::string_view option) const;
};

/// The mount that holds `path`. All empty if the table cannot be read.
Mount mount_of(const std::filesystem::path& path);

}  // namespace shardwise::io
