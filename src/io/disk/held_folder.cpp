#include "io/disk/held_folder.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>

#include <cerrno>
#include <cstdio>

#include "io/disk/leftover.hpp"
#include "io/disk/patience.hpp"
#include "io/disk/replacement.hpp"

namespace shardwise::io {
namespace {

std::filesystem::path refuge_of(const Place& place, const Descriptor& folder) {
  return fmt::format("{}.held-{:x}", place.temporary_stem().native(), folder.status().st_ino);
}

}  // namespace

HeldFolder::HeldFolder(const Place& place)
    : place_(place), folder_(place.path, O_RDONLY | O_DIRECTORY, place.label) {
  ::flock(folder_.native(), LOCK_SH | LOCK_NB);
}

HeldFolder::~HeldFolder() try {
  const std::filesystem::path path = refuge_of(place_, folder_);
  folder_ = {};
  remove_unless_held(place_, path);
} catch (const std::exception&) {
  return;  // Another node has removed it.
}

std::optional<std::filesystem::path> HeldFolder::refuge() const {
  if (!folder_.current_stamp() || folder_.status().st_nlink == 0) return std::nullopt;
  // The writer may be between its two renames.
  const std::filesystem::path path = refuge_of(place_, folder_);
  for (Patience patience(std::chrono::seconds(5)); !place_.names(path, folder_);) {
    if (!patience.wait()) return std::nullopt;
  }
  return path;
}

void remove_unless_held(const Place& place, const std::filesystem::path& path) noexcept try {
  std::filesystem::path doomed = path;
  if (const auto folder = Descriptor::try_open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW, "")) {
    const std::filesystem::path refuge = refuge_of(place, *folder);
    if (::flock(folder->native(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
      if (path == refuge || ::rename(path.c_str(), refuge.c_str()) != 0) return;
      // The last reader may have let go just before.
      if (::flock(folder->native(), LOCK_EX | LOCK_NB) != 0) return;
      doomed = refuge;
    }
    if (doomed == refuge) {
      doomed = unused_name(place);
      ::rename(refuge.c_str(), doomed.c_str());
    }
  }
  remove_tree(doomed.c_str());
} catch (const std::exception&) {
  return;  // The next writer tries again.
}

}  // namespace shardwise::io
