#pragma once

#include <cstddef>
#include <cstdint>

#include "core/dtype.hpp"
#include "program/program.hpp"

// The SIMD loops of reductions. Each keeps one accumulator a lane and takes in a group of rows at a
// time, so its vectors run across lanes and no sum is reordered.

namespace shardwise::backend::cpu {

/// Independent accumulators side by side. Each field of an accumulator has a plane of its own,
/// with room for a vector past its end.
struct Lanes {
  std::byte* first;
  std::int64_t plane_bytes;
};

inline constexpr int row_group = 8;
/// The most terms that a lane may take in before it is merged or finished.
inline constexpr std::int64_t most_lane_terms = 1 << 22;

struct Rows {
  const std::byte* at[row_group];
  int count;
  /// Row `k` holds term number `first + k * step` of the reduction.
  std::int64_t first;
  std::int64_t step;
  /// Memory that is needed soon, or 0. A loop asks for as much of it as it reads, a little at a
  /// time, so that its arithmetic hides the wait.
  std::uintptr_t wanted;
};

inline constexpr int run_copies = 8;
inline constexpr int most_run_streams = 4;

/// Runs of terms that lie one after another. Term `t` of run `i` goes to lane
/// `t % run_copies * count + i`.
struct Runs {
  const std::byte* first;
  std::int64_t count;
  std::int64_t pitch;  ///< In terms.
  std::int64_t rows;   ///< Each has so many times `run_copies` terms.
  std::int64_t lead;   ///< How many bytes ahead to ask for memory, or 0.
  int streams;         ///< How many runs from far apart are taken in turns.
};

struct ReduceLoops {
  int planes;
  DType accumulator;  ///< The type of plane 0 once it is finished. All planes have its width.
  void (*clear)(Lanes lanes, std::int64_t count);
  /// Lane `i` takes in element `i` of each row.
  void (*add_rows)(Lanes lanes, const Rows& rows, std::int64_t count);
  /// Sets the lanes, which need not be clear. Each numbers its terms as the run's first lane does.
  void (*take_runs)(Lanes lanes, const Runs& runs);
  /// The numbers of the terms in `from` are `shift` higher than they were said to be.
  void (*merge)(Lanes into, Lanes from, std::int64_t shift, std::int64_t count);
  /// Leaves result `k` of each lane in plane `k`.
  void (*finish)(Lanes lanes, double divisor, std::int64_t count);
};

/// Turns the short columns of small matrices into rows: element `i` of row `k` is element
/// `starts[i] + k * step` of `from`. As much memory as it copies is asked for at `wanted`.
struct Gather {
  std::byte* to;
  std::int64_t pitch_bytes;
  const std::byte* from;
  const std::int32_t* starts;
  std::int64_t step;
  int rows;
  bool whole;  ///< Whether `starts[i]` is `i * rows`, and `step` 1.
  std::uintptr_t wanted;
};

struct ReduceTable {
  /// The entries of a dtype that the reducer does not take are null.
  ReduceLoops loops[program::reducer_count][core::dtype_count];
  void (*gather[core::dtype_count])(const Gather& gather, std::int64_t count);
};

}  // namespace shardwise::backend::cpu
