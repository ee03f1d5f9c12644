// How one launch of a program runs on a GPU. Planning needs no GPU and allocates nothing for
// ordinary launches, since it happens on every one.
//
// One kernel does a whole chain of elementwise operations and the reductions that end it. Extents,
// strides and scalars are its arguments, and a few traits of the launch choose its text:
// - Under 4096 elements, a thread takes one element, whatever the alignment.
// - Dense operands get 16-byte loads and stores, several in flight, also beside broadcast rows of
//   any length.
// - Where most operands are unaligned or strided, neighbouring threads take neighbouring elements.
// - Transposed operands go through tiles in shared memory.
// - A reduction runs along rows or columns, with a second small kernel where blocks share a result.
//   It uses no atomics, so its order is the same on every run.
// - Index arithmetic has 64 bits only where positions or offsets come near 2^31.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "backend/cuda/device/geometry.hpp"
#include "core/small_vector.hpp"
#include "program/program.hpp"

namespace shardwise::backend::cuda {

/// Each is a file of device/.
enum class Walk : std::uint8_t { elementwise, tiles, rows, columns };

/// With the program, all that the kernel's text depends on.
struct Variant {
  Walk walk = Walk::elementwise;
  bool wide = false;        ///< 64-bit positions and offsets.
  bool whole_packs = true;  ///< No pack runs past the end of the last axis.
  bool indirect = false;    ///< The argument is very large, and lies in device memory.
  bool two_passes = false;
  int pack = 1;          ///< Neighbouring elements that a thread takes together.
  int depth = 1;         ///< Packs that it loads before using any.
  int rows_at_once = 1;  ///< Where rows are too short for that, how many it works on.
  int tile_rows = 0;
  int tile_columns = 0;
  int inner_rank = 0;
  int outer_rank = 0;
  int scalars = 0;
  core::SmallVector<Access, program::max_operands> access;

  // Positions among the words that follow the Geometry.
  int outer_word() const { return divisor_words(inner_rank); }
  int operand_word(int operand) const {
    return outer_word() + divisor_words(outer_rank) +
           operand * (words_before_strides + inner_rank + outer_rank);
  }
  int scalar_word(int scalar) const {
    return operand_word(static_cast<int>(access.size())) + scalar * words_per_scalar;
  }
  int word_count() const { return scalar_word(scalars); }

 private:
  static int divisor_words(int rank) { return rank > 1 ? (rank - 1) * words_per_divisor : 0; }
};

struct Plan {
  Variant variant;
  unsigned blocks = 0;
  unsigned chunks = 1;  ///< The grid's second dimension.
  unsigned finish_blocks = 0;
  std::size_t partial_bytes = 0;
  /// The Geometry and the words after it.
  core::SmallVector<std::int64_t, 96> argument;

  void set_partials(void* memory);
};

/// The elements by which a tile's rows are longer than the tile, against bank conflicts.
int tile_padding(int tile_rows, DType type);

/// The most bytes that the running state of one of its reductions takes.
int accumulator_bytes(const program::Program& program);

Plan make_plan(const program::Program& program, const program::Launch& launch);

/// Replaces `key` with bytes that are equal exactly when the kernels' texts are.
void kernel_key(const program::Program& program, const Variant& variant, std::string& key);

}  // namespace shardwise::backend::cuda
