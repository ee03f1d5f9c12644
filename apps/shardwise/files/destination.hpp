// A dataset that is filled from others.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "files/casting.hpp"
#include "files/joined.hpp"
#include "files/output.hpp"
#include "files/rechunker.hpp"
#include "files/storage.hpp"
#include "files/streaming.hpp"

namespace shardwise::command {

/// Every call is Collective.
class Destination {
 public:
  /// Makes an empty dataset. The first piece of `source` gives what `options` leave open: its
  /// dtype, chunks, compression and checksums. Packed numbers are stored as they are where the
  /// options and the format allow it.
  Destination(const Session& session, Output& output, std::string name, const Joined& source,
              const StorageOptions& options, const std::vector<std::string>& dimensions);

  /// Gives it the attributes that the pieces share, but for `except`, and tells the user of any
  /// that it cannot.
  void take_attributes(std::vector<std::string> except);
  /// Stores all the values. Throws ArgumentError if the dtype cannot hold one.
  void fill();

  DType dtype() const { return dtype_; }

 private:
  void declare(WriteOptions write);
  /// Where many pieces meet in each chunk, the values wait in a temporary copy, so that a chunk is
  /// written once.
  void expect_pieces();
  void fill_from(const Input& piece, const Extents& offset);
  Cast to_stored(const Input& source, const Array& stored, const Extents& offset);
  void mark_missing_values();
  void check_room(bool is_compressed) const;
  /// The extents of the smallest box that is written at full speed.
  Extents grain() const;
  double bytes_in(const Extents& box) const;

  const Session& session_;
  Output& output_;
  std::string name_;
  const Joined& source_;
  Extents extents_;
  bool unpacks_ = false;
  DType dtype_ = float64;
  std::optional<FillingCast> filling_;
  bool may_have_gaps_ = false;
  std::optional<Extents> chunks_;  // In Zarr, the shards if it has any.
  bool whole_chunks_ = false;      // Whether each is written in one go.
  std::optional<Rechunker> gathered_;
};

}  // namespace shardwise::command
