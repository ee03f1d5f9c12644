#include "io/disk/descriptor.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/uio.h>
#include <sys/vfs.h>
#include <unistd.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <system_error>
#include <utility>
#include <vector>

#include <shardwise/error.hpp>

namespace shardwise::io {
namespace {

template <class SystemCall>
auto uninterrupted(SystemCall call) {
  for (;;) {
    const auto result = call();
    if (result >= 0 || errno != EINTR) return result;
  }
}

const char* way_out_of(int code) {
  switch (code) {
    case ENOSPC:
    case EDQUOT:
      return "; free some space or write elsewhere";
    case EFBIG:
      return "; raise the file-size limit (ulimit -f) or write less";
    case EMFILE:
      return "; raise the limit on open files (ulimit -n)";
    case EROFS:
      return "; write elsewhere";
    case EACCES:
      return "; check the permissions of the file and its folder";
    case ESTALE:
      return "; another node has replaced or removed it, so open it again";
    default:
      return "";
  }
}

std::optional<Stamp> stamp_of(int fd, int flags) {
  struct statx facts {};
  if (::statx(fd, "", AT_EMPTY_PATH | flags, STATX_INO | STATX_SIZE | STATX_MTIME, &facts) != 0) {
    return std::nullopt;
  }
  return Stamp{facts.stx_ino, static_cast<std::int64_t>(facts.stx_size), facts.stx_mtime.tv_sec,
               facts.stx_mtime.tv_nsec};
}

}  // namespace

void throw_system_error(std::string_view action, std::string_view label, int code) {
  throw FileError({Cause::system, code},
                  fmt::format("cannot {} '{}': {}{}", action, label,
                              std::generic_category().message(code), way_out_of(code)));
}

void require_regular(mode_t mode, const std::string& label) {
  if (S_ISREG(mode)) return;
  throw FileError(fmt::format("'{}' is {}; name a regular file", label,
                              S_ISDIR(mode) ? "a folder" : "a pipe, socket or device"));
}

Descriptor::Descriptor(const std::filesystem::path& path, int flags, std::string label, mode_t mode)
    : label_(std::move(label)) {
  fd_ = uninterrupted([&] { return ::open(path.c_str(), flags | O_CLOEXEC, mode); });
  if (fd_ < 0) throw_system_error((flags & O_CREAT) != 0 ? "create" : "open", label_, errno);
}

std::optional<Descriptor> Descriptor::try_open(const std::filesystem::path& path, int flags,
                                               std::string label, mode_t mode) {
  Descriptor file;
  file.label_ = std::move(label);
  file.fd_ = uninterrupted([&] { return ::open(path.c_str(), flags | O_CLOEXEC, mode); });
  if (file.fd_ < 0) return std::nullopt;
  return file;
}

Descriptor::Descriptor(Descriptor&& other) noexcept
    : fd_(std::exchange(other.fd_, -1)),
      label_(std::move(other.label_)),
      excerpts_(std::move(other.excerpts_)) {}

Descriptor& Descriptor::operator=(Descriptor&& other) noexcept {
  Descriptor old(std::move(other));
  std::swap(fd_, old.fd_);
  std::swap(label_, old.label_);
  std::swap(excerpts_, old.excerpts_);
  return *this;
}

Descriptor::~Descriptor() {
  if (fd_ >= 0) ::close(fd_);
}

struct stat Descriptor::status() const {
  struct stat result {};
  if (::fstat(fd_, &result) != 0) throw_system_error("examine", label_, errno);
  return result;
}

std::optional<Stamp> Descriptor::stamp() const { return stamp_of(fd_, 0); }

std::optional<Stamp> Descriptor::current_stamp() const {
  return stamp_of(fd_, AT_STATX_FORCE_SYNC);
}

bool Descriptor::is_at(const std::filesystem::path& path) const {
  struct stat here {};
  struct stat there {};
  return ::fstat(fd_, &here) == 0 && ::stat(path.c_str(), &there) == 0 &&
         here.st_dev == there.st_dev && here.st_ino == there.st_ino;
}

bool Descriptor::fits_in_memory(std::int64_t bytes) const {
  struct statfs system {};
  return ::fstatfs(fd_, &system) == 0 && system.f_type == TMPFS_MAGIC &&
         std::cmp_less(bytes / system.f_bsize, system.f_bavail);
}

void Descriptor::bypass_cache() const {
  sync();
  drop_cached_pages();
  if (::fcntl(fd_, F_SETFL, O_DIRECT) != 0) throw_system_error("write", label_, errno);
}

void Descriptor::drop_cached_pages() const { ::posix_fadvise(fd_, 0, 0, POSIX_FADV_DONTNEED); }

std::int64_t Descriptor::read_some(Extent extent, void* out) const {
  if (const auto held = excerpts_ ? excerpts_->read(extent, out) : std::nullopt) return *held;
  std::int64_t done = 0;
  while (done < extent.bytes) {
    const ssize_t got = uninterrupted([&] {
      return ::pread(fd_, static_cast<char*>(out) + done, extent.bytes - done,
                     extent.offset + done);
    });
    if (got < 0) throw_system_error("read", label_, errno);
    if (got == 0) break;
    done += got;
  }
  if (excerpts_) excerpts_->note({extent.offset, done}, out);
  return done;
}

void Descriptor::read(Extent extent, void* out) const {
  if (read_some(extent, out) < extent.bytes) {
    throw FileError(fmt::format("'{}' is truncated: it has {} bytes but needs at least {}", label_,
                                status().st_size, extent.end()));
  }
}

void Descriptor::read_runs(Extent first, std::int64_t pitch, std::int64_t count,
                           std::byte* out) const {
  constexpr std::int64_t at_once = UIO_MAXIOV / 2;
  // Every gap goes to the same place, which so stays in the first cache.
  std::vector<std::byte> gap(pitch - first.bytes);
  std::vector<iovec> parts;
  for (std::int64_t done = 0; done < count;) {
    const std::int64_t runs = std::min(at_once, count - done);
    parts.clear();
    for (std::int64_t i = done; i < done + runs; ++i) {
      if (i > done) parts.push_back({gap.data(), gap.size()});
      parts.push_back({out + i * first.bytes, static_cast<std::size_t>(first.bytes)});
    }
    const std::int64_t offset = first.offset + done * pitch;
    const ssize_t got = ::preadv(fd_, parts.data(), static_cast<int>(parts.size()), offset);
    if (got >= first.bytes) {
      done += 1 + (got - first.bytes) / pitch;
    } else {
      read({offset, first.bytes}, out + done * first.bytes);  // It retries, or names the cause.
      ++done;
    }
  }
}

void Descriptor::write(Extent extent, const void* data) const {
  check_size_limit(extent.end());
  for (std::int64_t done = 0; done < extent.bytes;) {
    const ssize_t put = uninterrupted([&] {
      return ::pwrite(fd_, static_cast<const char*>(data) + done, extent.bytes - done,
                      extent.offset + done);
    });
    if (put <= 0) throw_system_error("write", label_, put < 0 ? errno : ENOSPC);
    done += put;
  }
}

void Descriptor::write(std::int64_t offset,
                       std::span<const std::span<const std::byte>> pieces) const {
  std::vector<iovec> parts;
  std::int64_t end = offset;
  for (const std::span<const std::byte> piece : pieces) {
    if (!piece.empty()) parts.push_back({const_cast<std::byte*>(piece.data()), piece.size()});
    end += std::ssize(piece);
  }
  if (parts.size() == 1) return write({offset, end - offset}, parts[0].iov_base);
  if (!parts.empty()) check_size_limit(end);
  for (std::span<iovec> left = parts; !left.empty();) {
    const auto count = static_cast<int>(std::min<std::size_t>(left.size(), UIO_MAXIOV));
    const ssize_t put = uninterrupted([&] { return ::pwritev(fd_, left.data(), count, offset); });
    if (put <= 0) throw_system_error("write", label_, put < 0 ? errno : ENOSPC);
    offset += put;
    std::size_t done = put;
    for (; !left.empty() && done >= left[0].iov_len; left = left.subspan(1))
      done -= left[0].iov_len;
    if (done > 0) left[0] = {static_cast<char*>(left[0].iov_base) + done, left[0].iov_len - done};
  }
}

void Descriptor::resize(std::int64_t bytes) const {
  const std::int64_t now = size();
  if (bytes == now) return;
  if (bytes > now) check_size_limit(bytes);
  if (uninterrupted([&] { return ::ftruncate(fd_, bytes); }) != 0) {
    throw_system_error("write", label_, errno);
  }
}

bool Descriptor::reserve(Extent extent) const {
  if (extent.bytes == 0) return true;
  check_size_limit(extent.end());
  if (uninterrupted([&] { return ::fallocate(fd_, 0, extent.offset, extent.bytes); }) == 0) {
    return true;
  }
  if (errno == EOPNOTSUPP || errno == ENOSYS || errno == EINVAL) return false;
  throw_system_error("write", label_, errno);
}

void Descriptor::check_size_limit(std::int64_t end) const {
  rlimit limit{};
  if (::getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY &&
      static_cast<rlim_t>(end) > limit.rlim_cur) {
    throw_system_error("write", label_, EFBIG);
  }
}

void Descriptor::copy_from(const Descriptor& source) const {
  const std::int64_t total = source.size();
  check_size_limit(total);
  if (::ioctl(fd_, FICLONE, source.fd_) == 0) return;

  std::int64_t done = 0;
  while (done < total) {
    off64_t from = done;
    off64_t to = done;
    const ssize_t copied = ::copy_file_range(source.fd_, &from, fd_, &to, total - done, 0);
    if (copied <= 0) break;  // The plain copy below meets any real fault again, and names it.
    done += copied;
  }
  std::vector<char> buffer(std::min<std::int64_t>(total - done, 4 << 20));
  while (done < total) {
    const Extent piece{done, std::min<std::int64_t>(total - done, std::ssize(buffer))};
    source.read(piece, buffer.data());
    write(piece, buffer.data());
    done = piece.end();
  }
}

void Descriptor::start_sync(Extent extent) const {
  // Only advice: a fault is still reported by sync().
  ::sync_file_range(fd_, extent.offset, extent.bytes, SYNC_FILE_RANGE_WRITE);
}

void Descriptor::sync() const {
  if (uninterrupted([&] { return ::fsync(fd_); }) != 0 && errno != EINVAL) {
    throw_system_error("write", label_, errno);
  }
}

void Descriptor::close() {
  if (fd_ >= 0 && ::close(std::exchange(fd_, -1)) != 0 && errno != EINTR) {
    throw_system_error("write", label_, errno);
  }
}

std::uint64_t sample_sum(std::int64_t length, core::FunctionRef<void(Extent, char*)> read) {
  constexpr std::int64_t blocks = 8;
  std::array<char, 4096> bytes{};
  const std::int64_t size = std::min(length, std::ssize(bytes));
  std::uint64_t sum = 0;
  for (std::int64_t i = 0; i < blocks; ++i) {
    read({(length - size) / (blocks - 1) * i, size}, bytes.data());
    sum = crc32_z(sum, reinterpret_cast<const Bytef*>(bytes.data()), size);
  }
  return sum;
}

void sync_folder_of(const std::filesystem::path& path, const std::string& label) {
  // A folder may be writable but not readable, and then nobody can sync it.
  const auto folder = Descriptor::try_open(path.parent_path(), O_RDONLY | O_DIRECTORY, label);
  if (folder) folder->sync();
}

}  // namespace shardwise::io
