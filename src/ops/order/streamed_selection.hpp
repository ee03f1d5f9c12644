// Exact quantiles of lines that no tile holds. Each pass over the file counts one more digit of the
// elements that are wanted.
#pragma once

#include <optional>

#include "ops/order/selection.hpp"

namespace shardwise::ops {

/// Each has an axis for the quantiles, and then those of the array, the reduced ones at extent 1.
struct Bracket {
  Array below;
  Array above;
  Array weight;
};

/// Whether the counts of all the lines of the streamed `x` fit its budget.
bool can_select_in_passes(const Array& x, core::AxisMask axes, const Wanted& wanted);
/// Collective. Nothing if they do not, or if `x` can be loaded, which is faster.
std::optional<Bracket> bracket_in_passes(const char* name, const Array& x, core::AxisMask axes,
                                         const Wanted& wanted);

}  // namespace shardwise::ops
