// An HDF5 file that one rank has open by itself.
#pragma once

#include <filesystem>
#include <string>

#include "io/hdf5/driver.hpp"

namespace shardwise::io {

/// netCDF changes a file only if its objects keep their links and attributes so.
inline constexpr unsigned creation_order = H5P_CRT_ORDER_TRACKED | H5P_CRT_ORDER_INDEXED;

class Session {
 public:
  /// For reading. Links to other files are followed from `path`, though `file` is what is read.
  Session(const Descriptor& file, const std::filesystem::path& path);
  /// For editing; an empty file becomes an HDF5 file. The disk is not touched until the overlay is
  /// flushed or allowed to spill, so until then destroying the Session drops the edit. Large
  /// arrays start at a multiple of `block_bytes`. A new file `tracks_order` as netCDF needs it.
  Session(Transaction& transaction, const std::filesystem::path& path, std::int64_t block_bytes,
          bool tracks_order);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session();

  hid_t id() const { return file_; }
  const std::string& label() const { return medium_.overlay.file().label(); }
  const Descriptor& file() const { return medium_.overlay.file(); }
  Overlay& overlay() { return medium_.overlay; }
  /// "'/run/x' in 'out.h5'"
  std::string mention(const std::string& name) const;

  /// Enters a chunk of `bytes` stored bytes in the dataset's index, and returns where in the file
  /// they belong, for whichever rank has them.
  std::int64_t place_chunk(hid_t dataset, const core::Dims& corner, std::int64_t bytes);

  /// Closes the file and writes it all. Nothing in it may still be open.
  void finish();

 private:
  void open(unsigned flags, hid_t access);

  std::filesystem::path path_;
  Medium medium_;
  std::vector<std::byte> placeholder_;
  Id file_;
};

}  // namespace shardwise::io
