// A file as it will be once some writes, held in memory so far, are made.
#pragma once

#include <cstddef>
#include <cstdint>
#include <exception>
#include <vector>

#include "io/disk/descriptor.hpp"
#include "io/disk/transaction.hpp"

namespace shardwise::io {

/// Holding writes back lets an edit be dropped without a trace, lets one sync of the journal cover
/// many of them, and keeps a full disk from HDF5, which cannot close a file after a failed write.
class Overlay {
 public:
  /// Without a transaction, writes are never made.
  Overlay(const Descriptor& file, Transaction* transaction);

  const Descriptor& file() const { return file_; }
  bool is_writable() const { return transaction_ != nullptr; }
  std::int64_t length() const { return length_; }
  void set_length(std::int64_t bytes) { length_ = bytes; }

  /// Zeros stand for what lies past the end.
  void read(Extent extent, void* out) const;
  /// A failure of the disk is kept for flush() to throw.
  void write(Extent extent, const void* data);
  /// Announces bytes that some rank will write itself, after flush().
  void set_aside(Extent extent);

  /// From now on, write() holds only a bounded amount.
  void allow_spilling() { may_spill_ = true; }
  /// Room need then not be reserved in memory-backed storage, where that is a pass over the pages.
  void allow_uncertain_room() { needs_certain_room_ = false; }
  /// Makes the writes and finds room for what was set aside.
  void flush();
  /// The same, and gives the file its length.
  void finish();
  /// Whether the file system has promised room for all that was set aside.
  bool room_is_certain() const { return room_is_certain_; }

 private:
  struct Write {
    Extent extent;
    std::vector<std::byte> bytes;
  };

  const Descriptor& file_;
  Transaction* transaction_;
  std::int64_t length_;
  std::vector<Write> writes_;
  std::int64_t held_bytes_ = 0;
  std::vector<Extent> set_aside_;
  std::exception_ptr failure_;
  bool may_spill_ = false;
  bool needs_certain_room_ = true;
  bool room_is_certain_ = true;
};

}  // namespace shardwise::io
