// Sums of floats and complex numbers. In reproducible mode, ranks merge their accumulators rather
// than their rounded sums.
#pragma once

#include <vector>

#include "ops/reduction/reduction_plan.hpp"

namespace shardwise::ops {

bool is_reproducible();

struct Summand {
  graph::NodePtr terms;  ///< With the shape of the plan's node.
  DType result;
  double divisor = 1;
  bool stores_terms = false;  ///< A hint that they are needed again.
};

/// The sums over the plan's axes, and over the ranks if it spans them, with those axes at extent 1.
/// They share one pass and their messages.
std::vector<graph::NodePtr> float_sums(const ReductionPlan& plan, std::vector<Summand> summands);

}  // namespace shardwise::ops
