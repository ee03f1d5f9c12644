// The array of a .npy file, or one field of it, wherever the file's bytes come from.
#pragma once

#include "io/format/reader.hpp"
#include "io/npy/header.hpp"
#include "io/transfer/raw_array.hpp"

namespace shardwise::io {

/// `bytes` is the length of what `read` reads from. Throws FileError, which starts with `mention`,
/// if the header is damaged or the values are cut short.
NpyHeader read_npy_header(const RawArray::Source& read, std::int64_t bytes,
                          const std::string& mention);

/// What the readers of .npy and .npz files have in common.
class NpyArray : public StoredArray {
 protected:
  NpyArray(const std::string& name, const NpyHeader& header,
           const std::vector<std::string>& fields);

  RawLayout layout_;
};

}  // namespace shardwise::io
