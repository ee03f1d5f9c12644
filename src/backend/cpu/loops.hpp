#pragma once

#include <cstdint>
#include <iterator>

#include "core/dtype.hpp"
#include "program/operations.hpp"

// The SIMD loops. loops.cpp is compiled once for each instruction set.

namespace shardwise::backend::cpu {

/// `out[i] = f(a[i], b[i], c[i])` for `i` below `count`. `out` overlaps no input.
using ElementLoop = void (*)(void* out, const void* a, const void* b, const void* c,
                             std::int64_t count);

struct ReduceTable;

/// An entry is null where the operation does not take the dtype.
struct Loops {
  ElementLoop apply[std::size(program::operation_table)][core::dtype_count];
  ElementLoop cast[core::dtype_count][core::dtype_count];  ///< [to][from]
  const ReduceTable* reduce;
  /// A copy that goes round the caches. Call `fence` before another thread reads the result.
  void (*stream)(void* to, const void* from, std::int64_t bytes);
  void (*fence)();
  /// Each packs the words of 1, 2, 4 or 8 bytes whose bools are true, and returns how many. `to`
  /// has room for `count` words, and may be overwritten to its end.
  std::int64_t (*compact[4])(void* to, const void* from, const void* bools, std::int64_t count);
};

}  // namespace shardwise::backend::cpu
