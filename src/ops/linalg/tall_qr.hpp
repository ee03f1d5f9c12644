#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "array/handle.hpp"
#include "ops/linalg/streamed_linalg.hpp"

namespace shardwise::ops {

/// Householder TSQR of one matrix. Its rows are cut into blocks that fit a cache, and each block is
/// factorised by itself. Their triangles, one under another, make a shorter matrix, and so on until
/// one block is left. So one tree serves both within a rank and between ranks. Collective if the
/// matrix is split.
class TallQr {
 public:
  /// The matrix is not empty. `name` is a literal.
  TallQr(const char* name, const Array& a, bool keeps_q);

  /// With no more rows than columns. If the matrix is split, one rank holds all of it.
  const Array& r() const { return r_; }
  /// For a `w` that is not split, and has as many rows as `r`. The result is split on its rows if
  /// the matrix is split, and takes the memory of Q if it can.
  Array q_times(const Array& w) &&;

 private:
  struct Level {
    arrays::Distribution rows;
    arrays::Distribution triangles;
    std::int64_t own_rows;
    graph::NodePtr q;  ///< Flat: the blocks' own, each in column order.
  };
  /// Some blocks of one height, and where their triangles begin.
  struct Slab {
    std::int64_t row;
    std::int64_t blocks;
    std::int64_t height;
    std::int64_t triangle_row;
  };

  std::int64_t triangle_rows(std::int64_t rows) const;
  std::vector<Slab> slabs_of(std::int64_t rows) const;
  arrays::Distribution in_whole_blocks(const arrays::Handle& x) const;
  graph::NodePtr factorise(const graph::NodePtr& x, Level& level, bool keeps_q) const;
  graph::NodePtr multiply(Level& level, const graph::NodePtr& w) const;
  void attempt(const Level& level, core::FunctionRef<void()> work) const;

  const char* name_;
  std::int64_t columns_;
  std::int64_t block_rows_;
  std::optional<RowBlocks> streamed_;  ///< The level before these, if the matrix is streamed.
  std::vector<Level> levels_;
  Array r_;
};

}  // namespace shardwise::ops
