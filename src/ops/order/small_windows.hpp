#pragma once

#include "ops/order/selection.hpp"

namespace shardwise::ops {

/// Whether `pick_from_small_windows` applies, and is faster than gathering the windows into rows.
bool has_small_windows(const graph::Node& x, core::AxisMask axes, const Wanted& wanted);

/// As `pick_from_whole_rows` of the rows along those axes. It is a sorting network of `minimum` and
/// `maximum` on shifted views, so it is fused, and only the comparisons that matter are computed.
Picks pick_from_small_windows(const graph::NodePtr& x, core::AxisMask axes, const Wanted& wanted);

}  // namespace shardwise::ops
