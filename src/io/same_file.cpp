#include "io/same_file.hpp"

#include <fcntl.h>
#include <fmt/format.h>

#include <cerrno>

#include "io/disk/patience.hpp"
#include "io/disk/recovery.hpp"

namespace shardwise::io {
namespace {

bool on_every_rank(Steps& steps, bool is_so) {
  std::string answers(steps.size(), 0);
  const char own = is_so ? 1 : 0;
  steps.group().all_gather(&own, answers.data(), 1);
  return answers.find('\0') == std::string::npos;
}

/// Leaves `file` closed if there is none.
bool reopen_as(const Place& place, const std::filesystem::path& path, const Stamp& wanted,
               Descriptor& file) {
  // Without O_NONBLOCK, opening a pipe would wait for a writer. A regular file ignores it.
  file = {};
  file = Descriptor::try_open(path, O_RDONLY | O_NONBLOCK, place.label).value_or(Descriptor());
  const std::optional<Stamp> stamp = file.is_open() ? file.stamp() : std::nullopt;
  if (!stamp || stamp == wanted) return stamp.has_value();
  // Every NFS client gives a file the same number. Asking the server renews the rest, and the
  // pages.
  return place.system.is_nfs && stamp->inode == wanted.inode && file.current_stamp();
}

std::uint64_t sum_of(const Descriptor& file, std::int64_t length) {
  return sample_sum(length, [&](Extent block, char* bytes) { file.read(block, bytes); });
}

[[noreturn]] void throw_other_file(const Place& place) {
  throw FileError(fmt::format(
      "this node finds another file at '{}' than rank 0 does; use a file system that the nodes "
      "share, or give each the same copy",
      place.label));
}

}  // namespace

Stamp open_everywhere(Steps& steps, const Place& place, std::filesystem::path& path,
                      core::FunctionRef<Descriptor()> open, Descriptor& file) {
  for (Patience patience(longest_cached_lookup);;) {
    Stamp stamp;
    steps.on_root([&] {
      file = open();
      stamp = file.stamp().value_or(Stamp());
    });
    if (steps.size() == 1) return stamp;
    steps.group().broadcast(&stamp, sizeof stamp, 0);
    path = steps.group().broadcast(path.native(), 0);
    bool is_same = steps.rank() == 0;
    steps.attempt([&] {
      is_same = is_same || reopen_as(place, path, stamp, file);
      if (is_same || !place.system.is_nfs) return;
      place.refresh_path();
      if (path.parent_path() != place.path.parent_path()) revalidate(path.parent_path());
      is_same = reopen_as(place, path, stamp, file);
    });
    if (on_every_rank(steps, is_same)) return stamp;

    struct {
      std::uint64_t is_current = 0;
      std::uint64_t sum = 0;
    } root;
    steps.on_root([&] {
      if (place.names(path, file) && file.stamp() == stamp) root = {1, sum_of(file, stamp.bytes)};
    });
    steps.group().broadcast(&root, sizeof root, 0);
    steps.together([&] {
      if (is_same) return;
      const bool may_be_stale = place.system.is_nfs && file.is_open();
      if (root.is_current == 0 || may_be_stale) {
        if (!patience.wait()) throw_other_file(place);
        return;
      }
      if (!file.is_open()) file = open_regular(path, place.label);  // It names the cause.
      if (file.size() != stamp.bytes || sum_of(file, stamp.bytes) != root.sum) {
        throw_other_file(place);
      }
      is_same = !place.system.is_nfs;
    });
    // A file that was replaced while the others looked is not a copy of rank 0's.
    bool has_stayed = true;
    steps.on_root([&] { has_stayed = place.names(path, file); });
    if (on_every_rank(steps, is_same && has_stayed)) return stamp;
  }
}

Descriptor join_file(const Place& place, const std::filesystem::path& path, int flags,
                     std::uint64_t inode) {
  for (Patience patience(longest_cached_lookup);;) {
    std::optional<Descriptor> file = Descriptor::try_open(path, flags, place.label);
    if (!file && errno != ENOENT && errno != ESTALE)
      throw_system_error("write", place.label, errno);
    if (file && (!place.system.is_nfs || file->stamp().value_or(Stamp()).inode == inode)) {
      return std::move(*file);
    }
    if (!place.system.is_nfs || !patience.wait()) {
      throw FileError(fmt::format(
          "the ranks do not all see the folder of '{}'; write to a file system that they share",
          place.label));
    }
    place.refresh_path();
  }
}

}  // namespace shardwise::io
