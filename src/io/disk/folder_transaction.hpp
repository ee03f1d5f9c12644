// One all-or-nothing change to a folder. It lives on one rank and knows nothing of formats.
#pragma once

#include <filesystem>

#include "core/function_ref.hpp"
#include "io/disk/leftover.hpp"
#include "io/disk/writer_lock.hpp"

namespace shardwise::io {

/// The changes are made in a temporary folder, which then takes the old one's place.
class FolderTransaction {
 public:
  /// Makes the empty temporary. `check` runs first if anything has the name, and may refuse it.
  /// `place` outlives it.
  FolderTransaction(const Place& place, core::FunctionRef<void()> check);
  FolderTransaction(const FolderTransaction&) = delete;
  FolderTransaction& operator=(const FolderTransaction&) = delete;
  /// Removes whichever folder is not in place, unless a reader holds it.
  ~FolderTransaction();

  const std::filesystem::path& working_path() const { return path_; }
  const Descriptor& folder() const { return folder_; }
  /// Throws if another writer may have the folder by now.
  void require_lock() const { lock_.require_held(); }
  /// All that is in the temporary has been synced.
  void commit();

 private:
  void swap_in_three_steps();

  const Place& place_;
  WriterLock lock_;
  std::filesystem::path path_;
  Leftover leftover_;
  Descriptor old_;
  Descriptor folder_;
};

}  // namespace shardwise::io
