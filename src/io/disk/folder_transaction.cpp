#include "io/disk/folder_transaction.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>

#include <shardwise/error.hpp>

#include "io/disk/held_folder.hpp"
#include "io/disk/replacement.hpp"

namespace shardwise::io {

FolderTransaction::FolderTransaction(const Place& place, core::FunctionRef<void()> check)
    : place_(place), lock_(place, LockPurpose::write), path_(unused_name(place)), leftover_(path_) {
  // Even a writer that ends well leaves its old folder behind while NFS keeps an open file in it.
  remove_replacements(place);
  if (::access(place.path.c_str(), F_OK) == 0) {
    check();
    // A rename would get round the folder's own permissions.
    if (!may_write(place.path)) throw_system_error("write", place.label, errno);
    old_ = Descriptor(place.path, O_RDONLY | O_DIRECTORY, place.label);
  }
  if (::mkdir(path_.c_str(), old_.is_open() ? 0700 : 0777) != 0) {
    throw_system_error("create", place.label, errno);
  }
  try {
    folder_ = Descriptor(path_, O_RDONLY | O_DIRECTORY, place.label);
    if (old_.is_open()) take_over_permissions(old_, folder_);
  } catch (...) {
    remove_tree(path_.c_str());
    throw;
  }
}

FolderTransaction::~FolderTransaction() { remove_unless_held(place_, path_); }

void FolderTransaction::commit() {
  lock_.require_held();
  const char* name = place_.path.c_str();
  const int status = old_.is_open()
                         ? ::renameat2(AT_FDCWD, path_.c_str(), AT_FDCWD, name, RENAME_EXCHANGE)
                         : ::rename(path_.c_str(), name);
  const int code = errno;
  if (status != 0 && old_.is_open() && (code == EINVAL || code == ENOSYS || code == EOPNOTSUPP)) {
    swap_in_three_steps();
  } else if (status != 0 && !place_.names(place_.path, folder_)) {  // NFS may send a call twice.
    throw_system_error("replace", place_.label, code);
  }
  sync_commit(place_);
}

// Network file systems cannot exchange two names. Between the last two steps no folder has the
// name, so the new one first gets a name which says that it is whole; see finish_replacement().
void FolderTransaction::swap_in_three_steps() {
  int code = 0;
  const auto moves = [&](const Descriptor& folder, const std::filesystem::path& from,
                         const std::filesystem::path& to) {
    if (::rename(from.c_str(), to.c_str()) == 0) return true;
    if (code == 0) code = errno;
    // A reader may have finished the job, or NFS have sent the call twice.
    return place_.names(to, folder);
  };
  const std::filesystem::path aside = path_.native() + old_folder_suffix;
  if (moves(folder_, path_, place_.ready())) {
    if (moves(old_, place_.path, aside)) {
      if (moves(folder_, place_.ready(), place_.path)) {
        path_ = aside;
        return;
      }
      if (!moves(old_, aside, place_.path)) {
        throw FileError(fmt::format(
            "the change to '{}' has been committed, but is not in place until the next open",
            place_.label));
      }
    }
    moves(folder_, place_.ready(), path_);
  }
  throw_system_error("replace", place_.label, code);
}

}  // namespace shardwise::io
