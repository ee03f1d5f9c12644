// The part of reading a stored array in tiles that is the same for every format.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>

#include "stream/source.hpp"

namespace shardwise::stream {

/// It keeps the last blocks that it has read, so that tiles which overlap, or which cut chunks, do
/// not have them decoded again. Every call is Local, and any thread may make it.
class FileReader {
 public:
  struct Layout {
    core::Dims shape;
    DType dtype;
    core::Dims chunks;  ///< Empty for one run in C order.
    bool is_encoded;
    bool has_divisible_chunks;  ///< A chunk can be decoded in order, a part at a time.
  };
  /// What a pass lets it do.
  struct Allowance {
    std::int64_t bytes = 0;
    /// The tiles are smaller than the grain, so a read may go on to the end of that.
    bool reads_on = false;
    /// A later pass will want the same blocks.
    bool keeps_all = false;
  };

  explicit FileReader(Layout layout) : layout_(std::move(layout)) {}
  FileReader(const FileReader&) = delete;
  FileReader& operator=(const FileReader&) = delete;
  virtual ~FileReader() = default;

  const Layout& layout() const { return layout_; }
  /// The time that reading takes, counted in elements.
  double effort(const core::Slice& slice) const;
  /// What the codecs take.
  std::int64_t scratch_bytes() const;
  std::int64_t kept_bytes() const { return kept_bytes_; }

  void begin_pass(const Allowance& allowance);
  /// On the CPU, and stored.
  graph::NodePtr part(const core::Slice& slice);
  void end_pass();

  /// Throws FileError if what has been read cannot be trusted. One rank `has_read_the_end`.
  virtual void verify(bool has_read_the_end) = 0;

 private:
  friend SourcePtr file_source(std::shared_ptr<FileReader> file, const Limits& limits);

  struct Block {
    core::Box box;
    graph::NodePtr values;
  };

  /// Into dense memory. No two threads of the process are in it at once.
  virtual void read(const core::Slice& slice, std::byte* values) = 0;

  graph::NodePtr read_in_pieces(const core::Slice& slice);
  core::Box widened(const core::Box& box) const;
  void keep(Block block);

  Layout layout_;
  core::Dims grain_;
  std::int64_t tile_ = 0;
  Allowance allowance_;
  std::deque<Block> blocks_;  // The newest first.
  std::int64_t kept_bytes_ = 0;
};

SourcePtr file_source(std::shared_ptr<FileReader> file, const Limits& limits);

}  // namespace shardwise::stream
