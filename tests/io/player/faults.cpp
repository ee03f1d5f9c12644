#undef _FORTIFY_SOURCE    // It would make some of these functions inline.
#undef _FILE_OFFSET_BITS  // It would rename them.

#include "io/player/faults.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <mpi.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <sys/vfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdarg>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <mutex>
#include <set>
#include <utility>

namespace faults {
namespace {

// The threads that write in the background are watched too.
std::atomic<bool> is_watching = false;
std::recursive_mutex watch_mutex;
FileSystem pretended = FileSystem::real;
std::set<std::string> opened;
std::string watched_folder;
Fault planned_fault = Fault::none;
std::size_t planned_at = 0;
std::vector<Call> calls;

template <class Function>
Function* next(const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

std::string path_of(int fd) {
  if (!is_watching) return {};
  std::error_code error;
  return std::filesystem::read_symlink("/proc/self/fd/" + std::to_string(fd), error);
}

/// False if the call is to fail.
bool admit(const Call& call, const void* data = nullptr, int fd = -1) {
  if (!is_watching) return true;
  const std::lock_guard lock(watch_mutex);
  if (!call.path.starts_with(watched_folder)) return true;
  auto& head = calls.emplace_back(call).head;
  if (data != nullptr) std::memcpy(&head, data, std::min<std::size_t>(sizeof head, call.bytes));
  if (calls.size() != planned_at + 1 || planned_fault == Fault::none ||
      planned_fault == Fault::stuck)
    return true;
  if (planned_fault == Fault::fail) {
    errno = ENOSPC;
    return false;
  }
  if (planned_fault == Fault::tear && data != nullptr) {
    next<decltype(::pwrite)>("pwrite")(fd, data, call.bytes / 2, call.offset);
  }
  return std::raise(SIGKILL) != 0;
}

const char* stored_attribute(const char* name) {
  const bool is_striping =
      pretended == FileSystem::lustre && std::string_view(name) == "lustre.lov";
  return is_striping ? "user.lustre.lov" : name;
}

template <class Facts>
int with_pretended_type(int status, Facts* facts) {
  if (pretended == FileSystem::gpfs) facts->f_type = 0x47504653;
  if (pretended == FileSystem::unknown) facts->f_type = 1;
  return status;
}

}  // namespace

void watch(const std::string& folder, Fault fault, std::size_t at) {
  const std::lock_guard lock(watch_mutex);
  watched_folder = folder;
  planned_fault = fault;
  planned_at = at;
  calls.clear();
  is_watching = true;
}

std::vector<Call> stop_watching() {
  const std::lock_guard lock(watch_mutex);
  is_watching = false;
  return std::exchange(calls, {});
}

void pretend(FileSystem kind) { pretended = kind; }

}  // namespace faults

using faults::admit;
using faults::FileSystem;
using faults::next;
using faults::path_of;
using faults::pretended;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {

int MPI_File_close(MPI_File* file) {
  const int status = PMPI_File_close(file);
  return faults::is_watching && faults::planned_fault == faults::Fault::stuck ? MPI_ERR_IO : status;
}

int open(const char* path, int flags, ...) {
  mode_t mode = 0;
  if ((flags & O_CREAT) != 0 || (flags & O_TMPFILE) == O_TMPFILE) {
    std::va_list arguments;
    va_start(arguments, flags);
    mode = va_arg(arguments, mode_t);  // NOLINT(clang-analyzer-valist.Uninitialized)
    va_end(arguments);
    if (!admit({"create", path})) return -1;
  }
  if (pretended == FileSystem::lustre) faults::opened.insert(path);
  return next<decltype(open)>("open")(path, flags, mode);
}

ssize_t pwrite(int fd, const void* data, size_t bytes, off_t offset) {
  if (!admit({"write", path_of(fd), offset, static_cast<off_t>(bytes)}, data, fd)) return -1;
  return next<decltype(pwrite)>("pwrite")(fd, data, bytes, offset);
}

ssize_t pwritev(int fd, const iovec* pieces, int count, off_t offset) {
  off_t bytes = 0;
  for (int i = 0; i < count; ++i) bytes += static_cast<off_t>(pieces[i].iov_len);
  if (!admit({"write", path_of(fd), offset, bytes})) return -1;
  return next<decltype(pwritev)>("pwritev")(fd, pieces, count, offset);
}

ssize_t writev(int fd, const iovec* pieces, int count) {
  off_t bytes = 0;
  for (int i = 0; i < count; ++i) bytes += static_cast<off_t>(pieces[i].iov_len);
  const std::string path = path_of(fd);
  if (path.starts_with('/') && !admit({"write", path, lseek(fd, 0, SEEK_CUR), bytes})) return -1;
  return next<decltype(writev)>("writev")(fd, pieces, count);
}

ssize_t copy_file_range(int from, off64_t* from_offset, int to, off64_t* to_offset, size_t bytes,
                        unsigned flags) {
  if (!admit({"write", path_of(to), 0, static_cast<off_t>(bytes)})) return -1;
  return next<decltype(copy_file_range)>("copy_file_range")(from, from_offset, to, to_offset, bytes,
                                                            flags);
}

int fallocate(int fd, int mode, off_t offset, off_t bytes) {
  if (pretended == FileSystem::plain) {
    errno = EOPNOTSUPP;
    return -1;
  }
  if (!admit({"allocate", path_of(fd), offset, bytes})) return -1;
  return next<decltype(fallocate)>("fallocate")(fd, mode, offset, bytes);
}

// What code calls that is compiled with _FILE_OFFSET_BITS=64, as HDF5 2 asks.
[[gnu::alias("open")]] int open64(const char* path, int flags, ...);
ssize_t pwrite64(int fd, const void* data, size_t bytes, off64_t offset) {
  return pwrite(fd, data, bytes, offset);
}
ssize_t pwritev64(int fd, const iovec* pieces, int count, off64_t offset) {
  return pwritev(fd, pieces, count, offset);
}
int fallocate64(int fd, int mode, off64_t offset, off64_t bytes) {
  return fallocate(fd, mode, offset, bytes);
}
int ftruncate64(int fd, off64_t length) noexcept { return ftruncate(fd, length); }

int flock(int fd, int operation) noexcept {
  if (pretended == FileSystem::gpfs || pretended == FileSystem::unknown) return 0;
  if (pretended != FileSystem::plain) return next<int(int, int)>("flock")(fd, operation);
  errno = ENOSYS;
  return -1;
}

int fcntl(int fd, int command, ...) {
  std::va_list arguments;
  va_start(arguments, command);
  void* argument = va_arg(arguments, void*);  // NOLINT(clang-analyzer-valist.Uninitialized)
  va_end(arguments);
  if (pretended == FileSystem::unknown && command == F_OFD_SETLK) return 0;
  return next<decltype(fcntl)>("fcntl")(fd, command, argument);
}
[[gnu::alias("fcntl")]] int fcntl64(int fd, int command, ...);

int statfs(const char* path, struct statfs* facts) noexcept {
  return faults::with_pretended_type(next<int(const char*, void*)>("statfs")(path, facts), facts);
}
int statfs64(const char* path, struct statfs64* facts) noexcept {
  return faults::with_pretended_type(next<int(const char*, void*)>("statfs64")(path, facts), facts);
}

ssize_t fgetxattr(int fd, const char* name, void* value, size_t bytes) noexcept {
  return next<decltype(fgetxattr)>("fgetxattr")(fd, faults::stored_attribute(name), value, bytes);
}

int setxattr(const char* path, const char* name, const void* value, size_t bytes,
             int flags) noexcept {
  const char* stored = faults::stored_attribute(name);
  if (stored != name && faults::opened.contains(path)) return 0;  // Lustre reports no error.
  return next<decltype(setxattr)>("setxattr")(path, stored, value, bytes, flags);
}

int ftruncate(int fd, off_t length) noexcept {
  if (!admit({"truncate", path_of(fd), length})) return -1;
  return next<decltype(ftruncate)>("ftruncate")(fd, length);
}

int fsync(int fd) {
  if (!admit({"sync", path_of(fd)})) return -1;
  return next<decltype(fsync)>("fsync")(fd);
}

int rename(const char* from, const char* to) noexcept {
  if (!admit({"rename", to})) return -1;
  return next<decltype(rename)>("rename")(from, to);
}

// Only a local file system can exchange two names.
int renameat2(int from_folder, const char* from, int to_folder, const char* to,
              unsigned flags) noexcept {
  if (pretended != FileSystem::real) {
    errno = EINVAL;
    return -1;
  }
  if (!admit({"rename", to})) return -1;
  return next<decltype(renameat2)>("renameat2")(from_folder, from, to_folder, to, flags);
}

int mkdir(const char* path, mode_t mode) noexcept {
  if (!admit({"create", path})) return -1;
  return next<decltype(mkdir)>("mkdir")(path, mode);
}

int link(const char* from, const char* to) noexcept {
  if (pretended == FileSystem::plain) {
    errno = EPERM;
    return -1;
  }
  if (!admit({"create", to})) return -1;
  return next<decltype(link)>("link")(from, to);
}

int unlinkat(int folder, const char* name, int flags) noexcept {
  if (!admit({"remove", name[0] == '/' ? name : path_of(folder) + '/' + name})) return -1;
  return next<decltype(unlinkat)>("unlinkat")(folder, name, flags);
}

int unlink(const char* path) noexcept {
  if (!admit({"remove", path})) return -1;
  return next<decltype(unlink)>("unlink")(path);
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
