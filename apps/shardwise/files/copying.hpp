// What `copy` and `merge` do once they know their source.
#pragma once

#include <string>
#include <vector>

#include "files/coordinates.hpp"
#include "files/output.hpp"
#include "files/storage.hpp"
#include "files/streaming.hpp"

namespace shardwise::command {

struct CopyOptions {
  OutputOptions output;
  StorageOptions storage;
  InputOptions input;

  void declare(Arguments& arguments);
};

/// The array that was written, for the report.
struct Written {
  Json json;
  std::string text;
};

/// Collective. Writes an array with all that comes along to `destination`, and commits. A new
/// netCDF file or Zarr store gets the attributes of the source's file, but for `except_of_file`.
Written write_copy(const Session& session, const std::string& destination,
                   const CopyOptions& options, const Coordinates& source, const FilesRead& inputs,
                   std::vector<std::string> except_of_file = {});

}  // namespace shardwise::command
