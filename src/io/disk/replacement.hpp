// A new file that takes an old one's place at one stroke.
#pragma once

#include <functional>

#include "io/disk/leftover.hpp"
#include "io/disk/place.hpp"

namespace shardwise::io {

/// Its maker holds the WriterLock.
class Replacement {
 public:
  /// May make the empty file in a way of its own.
  using Creator = std::function<void(const std::filesystem::path&)>;

  /// Makes an empty temporary file. `old` is not open if there is no file yet.
  Replacement(const Place& place, const Descriptor& old, const Creator& creator,
              bool keeps_striping);
  Replacement(const Replacement&) = delete;
  Replacement& operator=(const Replacement&) = delete;
  /// Removes the temporary, if it is still one.
  ~Replacement();

  const Descriptor& file() const { return file_; }
  const std::filesystem::path& path() const { return path_; }

  /// Syncs the file, gives it the permissions of `old`, and renames it.
  void put_in_place(Descriptor old);

 private:
  const Place& place_;
  std::filesystem::path path_;
  Leftover leftover_;
  Descriptor file_;
  bool is_temporary_ = true;
};

/// Ends the name of the temporary that a replaced folder is, once it has left its own name.
inline constexpr const char* old_folder_suffix = ".old";

/// For a temporary. No node can have a name cached that has never been used.
std::filesystem::path unused_name(const Place& place);
/// As far as this user and the file system allow: some have no owners, modes or access lists.
void take_over_permissions(const Descriptor& from, const Descriptor& to);

/// Makes durable the change of a name by which a commit has taken effect.
void sync_commit(const Place& place);
/// Puts in place a replacement that was cut short when the old file had gone already.
void finish_replacement(const Place& place);
/// Clears away those of a writer that has ended.
void remove_replacements(const Place& place);

/// The unit in which the file system stores and locks `file`: its stripe, or else its block.
std::int64_t block_bytes_of(const Descriptor& file);

}  // namespace shardwise::io
