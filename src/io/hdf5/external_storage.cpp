#include "io/hdf5/external_storage.hpp"

#include <fmt/format.h>
#include <sys/types.h>

#include <algorithm>
#include <array>
#include <climits>

#include "core/text.hpp"

namespace shardwise::io {
namespace {

std::filesystem::path without_links(const std::filesystem::path& path) {
  std::error_code error;
  const std::filesystem::path absolute = std::filesystem::absolute(path, error);
  std::filesystem::path real = std::filesystem::weakly_canonical(absolute, error);
  if (!error) return real;
  throw FileError(fmt::format("cannot follow the path {} of external storage: {}",
                              core::quote(path.string()), error.message()));
}

std::string advice_on_folders(const ExternalFile& file) {
  if (!file.is_relative) return {};
  return " (HDF5 takes a relative name from the current folder, or with "
         "HDF5_EXTFILE_PREFIX='${ORIGIN}' from the file's own)";
}

}  // namespace

std::vector<ExternalFile> external_files_of(hid_t dataset) {
  const Id creation(H5Dget_create_plist(dataset));
  const int count = checked(H5Pget_external_count(creation));
  if (count == 0) return {};
  const std::filesystem::path folder = without_links(file_name_of(dataset)).parent_path();
  // HDF5 has worked this out from HDF5_EXTFILE_PREFIX.
  const Id access(H5Dget_access_plist(dataset));
  const std::filesystem::path prefix = fetch_text(
      [&](char* text, std::size_t size) { return H5Pget_efile_prefix(access, text, size); });

  std::vector<ExternalFile> files;
  hsize_t rest = core::volume(shape_of_dataset(dataset)) * H5Tget_size(Id(H5Dget_type(dataset)));
  for (int i = 0; i < count && rest > 0; ++i) {
    std::array<char, PATH_MAX + 1> name{};  // The system opens none that is longer.
    off_t offset = 0;
    hsize_t room = 0;
    checked(H5Pget_external(creation, i, name.size() - 1, name.data(), &offset, &room));
    const hsize_t bytes = std::min(room, rest);
    rest -= bytes;
    const std::filesystem::path path = prefix / name.data();
    if (bytes > 0) {
      files.push_back({without_links(path), offset + bytes, folder, path.is_relative()});
    }
  }
  return files;
}

std::string why_incomplete(const std::vector<ExternalFile>& files) {
  for (const ExternalFile& file : files) {
    std::error_code error;
    const std::uintmax_t bytes = std::filesystem::file_size(file.path, error);
    if (error) {
      return fmt::format("its external file {} is missing, or is not a regular file{}",
                         core::quote(file.path.string()), advice_on_folders(file));
    }
    if (bytes < file.needed_bytes) {
      return fmt::format("its external file {} is truncated: it has {} of its {} bytes",
                         core::quote(file.path.string()), bytes, file.needed_bytes);
    }
  }
  return {};
}

std::string why_outside(const std::vector<ExternalFile>& files) {
  for (const ExternalFile& file : files) {
    if (std::ranges::mismatch(file.folder, file.path).in1 == file.folder.end()) continue;
    return fmt::format(
        "its values are the bytes of {}, which is outside its folder {}{}; if you trust the file, "
        "set allow_external, or give the command --allow-external",
        core::quote(file.path.string()), core::quote(file.folder.string()),
        advice_on_folders(file));
  }
  return {};
}

}  // namespace shardwise::io
