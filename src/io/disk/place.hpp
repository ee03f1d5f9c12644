// Where a file really is, and the names of what a writer keeps beside it.
#pragma once

#include <filesystem>
#include <string>

#include "io/disk/file_system.hpp"

namespace shardwise::io {

/// Makes an NFS client forget the names in the folder, if another node has changed any.
void revalidate(const std::filesystem::path& folder);

/// Whether this process may, by its effective user and group. If not, errno says why.
bool may_write(const std::filesystem::path& path);

struct Place {
  /// Follows symbolic links, also one that leads to no file yet.
  static Place resolve(const std::filesystem::path& given);

  /// Makes this node forget the names in the folder, if another node has changed any.
  void refresh() const;
  /// The same for every folder on the way to it.
  void refresh_path() const;
  /// Whether `name`, which is in the same folder, leads to `file` now.
  bool names(const std::filesystem::path& name, const Descriptor& file) const;

  /// False for a file that is missing or empty.
  bool holds_bytes() const;

  std::filesystem::path lock() const { return beside(".", ".shardwise-lock"); }
  /// What the name of every temporary starts with.
  std::filesystem::path temporary_stem() const { return beside(".", ".shardwise-new"); }
  std::filesystem::path ready() const { return beside(".", ".shardwise-ready"); }
  /// Not hidden: whoever moves the file must see that this belongs with it.
  std::filesystem::path journal() const { return beside("", ".shardwise-journal"); }

  std::filesystem::path path;  ///< Absolute.
  std::string label;           ///< As the user gave it.
  FileSystem system = {};

 private:
  std::filesystem::path beside(const char* prefix, const char* suffix) const;
};

}  // namespace shardwise::io
