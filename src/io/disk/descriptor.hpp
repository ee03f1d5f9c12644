// An open file whose every system call is checked.
#pragma once

#include <sys/stat.h>

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace shardwise::io {

/// A run of bytes in a file.
struct Extent {
  std::int64_t offset = 0;
  std::int64_t bytes = 0;
  std::int64_t end() const { return offset + bytes; }
};

/// Throws FileError: "cannot ACTION 'LABEL': REASON", with a way out where there is a usual one.
[[noreturn]] void throw_system_error(std::string_view action, std::string_view label, int code);

enum class LockKind { shared, exclusive };
enum class LockResult { taken, busy, unsupported };

class Descriptor {
 public:
  Descriptor() = default;
  /// `label` is what messages call the file: the user's path, also for a temporary that stands in.
  Descriptor(const std::filesystem::path& path, int flags, std::string label, mode_t mode = 0666);
  /// Nothing, with errno set, where the constructor would throw.
  static std::optional<Descriptor> try_open(const std::filesystem::path& path, int flags,
                                            std::string label, mode_t mode = 0666);
  Descriptor(Descriptor&& other) noexcept;
  Descriptor& operator=(Descriptor&& other) noexcept;
  ~Descriptor();

  bool is_open() const { return fd_ >= 0; }
  int native() const { return fd_; }
  const std::string& label() const { return label_; }
  struct stat status() const;
  std::int64_t size() const { return status().st_size; }
  bool is_at(const std::filesystem::path& path) const;
  bool is_on_nfs() const;
  /// Whether it is on a local disk, whose cached pages cost less to map than to copy.
  bool maps_cheaply() const;
  /// Whether it is on tmpfs, whose pages cost more to map than to copy.
  bool is_in_memory() const;
  /// Whether it is in memory, and there is room just now for so many bytes more.
  bool fits_in_memory(std::int64_t bytes) const;

  /// Returns how many bytes came before the end of the file.
  std::int64_t read_some(Extent extent, void* out) const;
  void read(Extent extent, void* out) const;
  /// `count` runs like `first`, `pitch` bytes apart, into adjacent memory. The gaps are read too.
  void read_runs(Extent first, std::int64_t pitch, std::int64_t count, std::byte* out) const;
  void write(Extent extent, const void* data) const;
  void resize(std::int64_t bytes) const;
  /// Makes sure that writing `extent` will find room. False if the file system cannot promise it.
  bool reserve(Extent extent) const;
  /// Throws if this process may not write up to `end`. The kernel would send SIGXFSZ instead.
  void check_size_limit(std::int64_t end) const;
  /// Becomes a copy of `source`, sharing its blocks where the file system can.
  void copy_from(const Descriptor& source) const;

  /// Sets the disk to work on `extent` now, so that sync() has less to wait for.
  void start_sync(Extent extent) const;
  void sync() const;
  /// Never waits. The lock is the kind that HDF5 takes, and ends with the process.
  LockResult lock(LockKind kind) const;
  /// Network file systems report a full disk as late as this.
  void close();

 private:
  int fd_ = -1;
  std::string label_;
};

/// Part of a file in memory, for reading.
class Mapping {
 public:
  Mapping(const Descriptor& file, Extent extent);
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;
  ~Mapping();

  /// Null unless all of it could be read in; Descriptor::read may then succeed, or say why not.
  const std::byte* data() const { return data_; }

 private:
  void* pages_ = nullptr;
  std::size_t bytes_ = 0;
  const std::byte* data_ = nullptr;
};

/// Makes the creation, removal or renaming of `path` durable.
void sync_folder_of(const std::filesystem::path& path, const std::string& label);

}  // namespace shardwise::io
