// Keeping a folder's old files for a reader while a writer of ours replaces it.
//
// A reader holds a shared `flock` on the folder. A writer that finds the old folder locked gives it
// a name that the reader can work out, and the last reader or a later writer removes it. A folder
// always loses that name first, so one that has it is whole. On NFS and GPFS such a lock is seen
// only on its own node.
#pragma once

#include <filesystem>
#include <optional>

#include "io/disk/place.hpp"

namespace shardwise::io {

class HeldFolder {
 public:
  /// Holds the folder that is at `place` now. `place` outlives it.
  explicit HeldFolder(const Place& place);
  HeldFolder(const HeldFolder&) = delete;
  HeldFolder& operator=(const HeldFolder&) = delete;
  ~HeldFolder();

  /// For a folder that has left its place: where it is kept, if it is.
  std::optional<std::filesystem::path> refuge() const;

 private:
  const Place& place_;
  Descriptor folder_;
};

/// Removes a temporary file or folder beside `place`, or keeps it for the readers that hold it.
void remove_unless_held(const Place& place, const std::filesystem::path& path) noexcept;

}  // namespace shardwise::io
