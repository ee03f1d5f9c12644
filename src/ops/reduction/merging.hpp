// How each reduction of a streamed array takes lines that lie in several tiles.
#pragma once

#include <functional>
#include <vector>

#include "ops/reduction/reduction_plan.hpp"
#include "stream/fold.hpp"

namespace shardwise::ops {

/// The members of a stream::Fold. Without them, the lines must be whole. In reproducible mode only
/// those are given that leave the bits as they are in memory.
struct Merging {
  std::function<stream::State(const ReductionPlan& tile, const core::Box&)> start = {};
  std::function<stream::State(const stream::State&, const stream::State&)> merge = {};
  std::function<stream::State(const stream::State&)> finish = {};
};

using OfTile = std::function<Array(const ReductionPlan&)>;
using OfPair = std::function<Array(const Array&, const Array&)>;

/// For a state of one array, which is cast to `dtype` in the end.
Merging merging_pairs(OfTile start, OfPair merge, DType dtype);

struct Summing {
  DType dtype;  ///< Of the terms and of the result, which are floats or complex.
  bool skips_nans;
  bool averages;
};
Merging merging_sums(const ReductionPlan& all, Summing how);

/// Gives the sum of squared deviations and the count, both in float64, to `finish`.
Merging merging_moments(const ReductionPlan& all, bool skips_nans, OfPair finish);
/// Gives the members of Stats.
Merging merging_stats(const ReductionPlan& all, double ddof);

/// `index_of` counts through the tile, and gives -1 where it finds nothing.
Merging merging_indices(const ReductionPlan& all, OfTile value_of, OfTile index_of, OfPair better);

/// The results, or none if the work is better done in memory.
std::vector<Array> reduce_streamed(const ReductionCall& call, const Array& x,
                                   std::function<stream::State(const ReductionPlan&)> of_lines,
                                   const Merging& merging);

}  // namespace shardwise::ops
