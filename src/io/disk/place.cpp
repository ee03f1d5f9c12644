#include "io/disk/place.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>
#include <zlib.h>

#include <cerrno>

#include <shardwise/error.hpp>
#include "io/disk/descriptor.hpp"

namespace shardwise::io {

// An NFS client drops a folder's cached names when it sees that the folder has changed.
void revalidate(const std::filesystem::path& folder) {
  struct statx facts {};
  ::statx(AT_FDCWD, folder.c_str(), AT_STATX_FORCE_SYNC, STATX_MTIME | STATX_CTIME, &facts);
}

bool may_write(const std::filesystem::path& path) {
  return ::faccessat(AT_FDCWD, path.c_str(), W_OK, AT_EACCESS) == 0;
}

Place Place::resolve(const std::filesystem::path& given) {
  if (given.empty()) throw ArgumentError("the path is empty");
  if (given.native().find('\0') != std::string::npos) {
    throw ArgumentError("the path holds a NUL character");
  }
  constexpr int most_links = 40;  // Linux's own bound.
  std::error_code error;
  std::filesystem::path path = std::filesystem::absolute(given, error);
  for (int links = 0; !error && links < most_links; ++links) {
    std::error_code absent;
    // A shell completes the name of a folder with a slash.
    while ((!path.has_filename() || path.filename() == ".") && path.has_relative_path() &&
           (path.parent_path().extension() == ".zarr" ||
            std::filesystem::is_directory(path, absent))) {
      path = path.parent_path();
    }
    Place place{path, given.string(), FileSystem::at(path.parent_path())};
    place.refresh_path();
    if (!std::filesystem::is_symlink(path, absent)) return place;
    path = path.parent_path() / std::filesystem::read_symlink(path, error);
  }
  throw_system_error("open", given.string(), error ? error.value() : ELOOP);
}

void Place::refresh() const {
  if (system.is_nfs) revalidate(path.parent_path());
}

void Place::refresh_path() const {
  if (!system.is_nfs) return;
  std::filesystem::path folder;
  for (const std::filesystem::path& part : path.parent_path()) revalidate(folder /= part);
}

bool Place::names(const std::filesystem::path& name, const Descriptor& file) const {
  refresh();
  return file.is_at(name);
}

bool Place::holds_bytes() const {
  std::error_code error;
  return std::filesystem::file_size(path, error) > 0 && !error;
}

std::filesystem::path Place::beside(const char* prefix, const char* suffix) const {
  constexpr std::size_t longest = 220;  // Leaves room for the suffix within NAME_MAX.
  std::string name = path.filename().string();
  if (name.size() > longest) {
    const uLong sum = crc32_z(0, reinterpret_cast<const Bytef*>(name.data()), name.size());
    std::size_t kept = longest - 9;
    while (kept > 0 && (name[kept] & 0xc0) == 0x80) --kept;  // Not inside a UTF-8 character.
    name = fmt::format("{}-{:08x}", name.substr(0, kept), sum);
  }
  return path.parent_path() / (prefix + name + suffix);
}

}  // namespace shardwise::io
