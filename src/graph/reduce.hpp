#pragma once

#include <array>
#include <span>

#include "graph/graph.hpp"

// Reductions of one rank's elements. They run at once, fused with the deferred work under them.
// Results are stored, in C order, and keep the reduced axes at extent 1.

namespace shardwise::graph {

core::Dims reduced_shape(core::Dims shape, core::AxisMask axes);
/// How many elements go into each result.
std::int64_t term_count(const core::Dims& shape, core::AxisMask axes);

/// A reducer's results in their order, as many as are wanted.
using Results = std::array<NodePtr, 6>;

/// A reducer that takes only real floats is applied to each part of complex terms. Its results are
/// then complex too, and hold the real parts' and the imaginary parts' side by side.
struct Request {
  NodePtr terms;
  program::Reducer reducer;
  /// Stored, and to be filled. All but the first have the dtype of `program::output_type`.
  Results results;
  double divisor = 1;
  bool stores_terms = false;  ///< If they are deferred, the same pass stores them.
};

/// One pass for all. Their terms have one shape, and are walked as the first lie in memory.
void reduce_together(core::AxisMask axes, std::span<const Request> requests);

/// The first result alone, cast to `result`.
NodePtr reduce(const NodePtr& x, core::AxisMask axes, program::Reducer reducer, DType result,
               double divisor = 1);

}  // namespace shardwise::graph
