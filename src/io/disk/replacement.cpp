#include "io/disk/replacement.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <random>

#include <shardwise/error.hpp>

#include <vector>
#include "io/disk/held_folder.hpp"

namespace shardwise::io {
namespace {

constexpr const char* access_list_attribute = "system.posix_acl_access";
constexpr const char* striping_attribute = "lustre.lov";

/// Empty if there is none.
std::string extended_attribute(const Descriptor& file, const char* name) {
  std::string value(std::max<ssize_t>(::fgetxattr(file.native(), name, nullptr, 0), 0), '\0');
  if (value.empty()) return value;
  value.resize(std::max<ssize_t>(::fgetxattr(file.native(), name, value.data(), value.size()), 0));
  return value;
}

// Lustre fixes a file's striping when it is first opened for writing, which mknod does not do.
bool create_striped_like(const Descriptor& old, const std::filesystem::path& path) {
  const std::string striping = extended_attribute(old, striping_attribute);
  if (striping.empty() || ::mknod(path.c_str(), S_IFREG | 0600, 0) != 0) return false;
  ::setxattr(path.c_str(), striping_attribute, striping.data(), striping.size(), 0);
  return true;
}

bool is_missing(const Place& place) {
  place.refresh();
  return ::access(place.path.c_str(), F_OK) != 0 && errno == ENOENT;
}

}  // namespace

std::filesystem::path unused_name(const Place& place) {
  std::random_device random;
  return fmt::format("{}.{:08x}{:04x}", place.temporary_stem().native(), random(),
                     random() & 0xffffU);
}

void take_over_permissions(const Descriptor& from, const Descriptor& to) {
  const struct stat old = from.status();
  const int file = to.native();
  const bool same_group = ::fchown(file, old.st_uid, old.st_gid) == 0 ||
                          ::fchown(file, static_cast<uid_t>(-1), old.st_gid) == 0;
  // What the old group was allowed is not handed to another.
  const mode_t others = old.st_mode & S_IRWXO;
  ::fchmod(file, (same_group ? old.st_mode : (old.st_mode & ~S_IRWXG) | (others << 3)) & 07777);

  // What a folder hands down to the files that are made in it.
  for (const char* name : {"system.posix_acl_default", striping_attribute}) {
    const std::string value = S_ISDIR(old.st_mode) ? extended_attribute(from, name) : "";
    if (!value.empty()) ::fsetxattr(file, name, value.data(), value.size(), 0);
  }
  if (const std::string list = extended_attribute(from, access_list_attribute); !list.empty()) {
    ::fsetxattr(file, access_list_attribute, list.data(), list.size(), 0);
  } else {
    ::fremovexattr(file, access_list_attribute);  // One inherited from the folder.
  }
}

Replacement::Replacement(const Place& place, const Descriptor& old, const Creator& creator,
                         bool keeps_striping)
    : place_(place), path_(unused_name(place)), leftover_(path_) {
  const bool is_made = keeps_striping && old.is_open() && create_striped_like(old, path_);
  if (creator && !is_made) creator(path_);
  try {
    file_ =
        Descriptor(path_, O_RDWR | O_CREAT | O_NOFOLLOW, place.label, old.is_open() ? 0600 : 0666);
  } catch (const FileError&) {
    ::unlink(path_.c_str());
    throw;
  }
  if (creator && old.is_open()) ::fchmod(file_.native(), 0600);
}

Replacement::~Replacement() {
  file_ = {};  // NFS would keep an open file under another name.
  if (is_temporary_) ::unlink(path_.c_str());
}

void Replacement::put_in_place(Descriptor old) {
  if (old.is_open()) take_over_permissions(old, file_);
  file_.sync();
  const auto rename_to = [&](const std::filesystem::path& name) {
    if (::rename(path_.c_str(), name.c_str()) != 0) {
      const int code = errno;
      // A reader may have finished the job, or NFS have sent the call twice.
      if (!place_.names(name, file_)) {
        if (code != ENOENT) throw_system_error("replace", place_.label, code);
        throw FileError(fmt::format("the temporary file of '{}' was removed; write the file again",
                                    place_.label));
      }
    }
    path_ = name;
  };
  // If any process of this node has the old file open, the NFS client first renames it to .nfsXXXX,
  // and deletes that when it is closed. A kill between the two steps leaves no file by the name.
  // So the new one first gets a name which says that it is whole; see finish_replacement().
  const bool may_leave_a_gap = place_.system.is_nfs && old.is_open();
  old = {};
  if (may_leave_a_gap) rename_to(place_.ready());
  try {
    rename_to(place_.path);
  } catch (const FileError&) {
    is_temporary_ = !may_leave_a_gap || !is_missing(place_);
    throw;
  }
  is_temporary_ = false;
}

void sync_commit(const Place& place) {
  try {
    sync_folder_of(place.path, place.label);
  } catch (const FileError& error) {
    throw FileError(fmt::format("the change has been committed, but a power cut could undo it: {}",
                                error.what()));
  }
}

void finish_replacement(const Place& place) {
  if (is_missing(place) && ::access(place.ready().c_str(), F_OK) == 0) {
    ::rename(place.ready().c_str(), place.path.c_str());
  }
}

void remove_replacements(const Place& place) {
  finish_replacement(place);
  // MPI-IO makes files of its own whose names start with the temporary's.
  const std::string prefix = place.temporary_stem().filename().string();
  std::vector<std::filesystem::path> temporaries;
  bool has_old_folder = false;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(place.path.parent_path(), error);
       !error && entry != std::filesystem::directory_iterator(); entry.increment(error)) {
    const std::string name = entry->path().filename().string();
    if (name.starts_with(prefix) && name.find(".shardwise-", prefix.size()) == std::string::npos) {
      temporaries.push_back(entry->path());
      has_old_folder |= name.ends_with(old_folder_suffix);
    }
  }
  if (::access(place.ready().c_str(), F_OK) == 0) {
    if (has_old_folder) {
      throw FileError(
          fmt::format("a commit to '{0}' was cut short while it had no folder, and another program "
                      "has made one since; "
                      "the committed store is '{1}', so remove '{0}' or move that away",
                      place.label, place.ready().string()));
    }
    // By its own name, a folder that is half removed would still pass for whole.
    if (!is_missing(place))
      ::rename(place.ready().c_str(), temporaries.emplace_back(unused_name(place)).c_str());
  }
  for (const std::filesystem::path& temporary : temporaries) remove_unless_held(place, temporary);
}

std::int64_t block_bytes_of(const Descriptor& file) {
  // The start of Lustre's lov_user_md, in its versions 1 and 3. A progressive layout has several
  // stripe sizes, and st_blksize, 4 MiB there, is a multiple of the usual ones.
  struct Striping {
    std::uint32_t magic;
    std::array<std::uint32_t, 5> pattern_and_object;
    std::uint32_t stripe_bytes;
  } striping{};
  const std::string stored = extended_attribute(file, striping_attribute);
  std::memcpy(&striping, stored.data(), std::min(stored.size(), sizeof striping));
  const bool is_plain = striping.magic == 0x0bd10bd0 || striping.magic == 0x0bd30bd0;
  return is_plain ? std::int64_t{striping.stripe_bytes} : std::int64_t{file.status().st_blksize};
}

}  // namespace shardwise::io
