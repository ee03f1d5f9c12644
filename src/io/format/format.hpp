// The formats. Each is one folder of src/io with a Reader and perhaps a Writer, and one row of the
// table in format.cpp.
#pragma once

#include <memory>
#include <string_view>

#include "io/format/writer.hpp"

namespace shardwise::io {

struct Format {
  FileFormat id;
  const char* description;  ///< "a .npy file"
  /// Whether a file with those first bytes is of this format. Null for a folder's format.
  bool (*recognises)(const Descriptor& file, std::string_view start);
  std::unique_ptr<Reader> (*read)(Source& source);
  /// What the name of a new file ends in. Null for the format that any other name gets.
  const char* suffix;
  /// Null if it is only read.
  std::unique_ptr<Writer> (*write)(Access& access);
  Chunking chunking;
  /// Without names it holds one array, and no groups or attributes.
  bool has_names;
};

const Format& format_of(FileFormat id);
/// Throws FileError for any other format, and calls it what it is.
const Format& identify(const Source& source);
const Format& identify(const Descriptor& file);
/// Throws ArgumentError if the name promises a format that is not written. A file that is there may
/// have any name, as long as the writer `keeps_contents`.
const Format& format_to_write(const Place& place, bool keeps_contents);

/// Sets `source.entry` from `source.path`, and opens it as its last commit left it.
Descriptor open_entry(Source& source, bool is_committed);

// Those of the formats' folders.
std::unique_ptr<Reader> read_hdf5(Source& source);
std::unique_ptr<Writer> write_hdf5(Access& access);
std::unique_ptr<Reader> read_npy(Source& source);
std::unique_ptr<Writer> write_npy(Access& access);
std::unique_ptr<Reader> read_npz(Source& source);
std::unique_ptr<Reader> read_netcdf3(Source& source);
std::unique_ptr<Reader> read_zarr(Source& source);
std::unique_ptr<Writer> write_zarr(Access& access);

}  // namespace shardwise::io
