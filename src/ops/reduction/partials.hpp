// What one rank has found of a reduction, and the steps that finish it.
//
// Inside a reduction, an Array that is called a partial is local, whatever it is of, and has the
// shape of this rank's result with the reduced axes at extent 1.
#pragma once

#include <vector>

#include <shardwise/elementwise.hpp>

#include "graph/reduce.hpp"
#include "ops/reduction/reduction_plan.hpp"

namespace shardwise::ops {

inline Array as_local(graph::NodePtr node) { return arrays::make_array(std::move(node)); }
inline graph::NodePtr node_in(const Array& x) { return arrays::handle_of("reduction", x).node; }

/// Dense elements of `dtype` in the stored node `whole`, from `offset` of its own elements on.
graph::NodePtr dense_part_of(const graph::NodePtr& whole, std::int64_t offset, DType dtype,
                             const core::Dims& shape);

/// Room for `count` results of a reducer.
graph::Results room_for(const ReductionPlan& plan, DType dtype, std::size_t count);

/// Combines each of the partials that `find` gives, which have one dtype, over the ranks, in one
/// step. If the plan does not span ranks, they are returned as they are.
std::vector<Array> combined(const ReductionPlan& plan, Op op, DType result,
                            core::FunctionRef<std::vector<Array>()> find, double ddof = 0);

/// The least, the greatest, `nan_sum` and `nan_moments` of this rank's real terms, in one pass.
std::vector<graph::Request> own_stats(const ReductionPlan& plan);

/// `z` itself if it is real.
Array conjugated(const Array& z);
/// The real part plus the imaginary one.
Array parts_added(const Array& z);
/// `a` times `b`, taken as vectors in the plane if they are complex.
Array inner_product(const Array& a, const Array& b);

/// The lesser or the greater of each pair, where NaN stands for none.
Array nan_extreme_of(const Array& a, const Array& b, bool largest);
/// The least or greatest over all ranks, given each rank's, where NaN stands for none.
Array nan_extreme_over_ranks(const ReductionPlan& plan, bool largest,
                             core::FunctionRef<Array()> own);

}  // namespace shardwise::ops
