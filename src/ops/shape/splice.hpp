#pragma once

#include <vector>

#include "array/distribution.hpp"
#include "array/primitive.hpp"
#include "stream/views.hpp"

namespace shardwise::ops {

/// Its step is 1, -1 or 0.
using Run = stream::Run;

struct Splice {
  const char* name;
  int axis;
  std::vector<Run> runs;
  DType dtype;
  arrays::Distribution distribution;
};

/// The runs one after another along the axis. The sources have one device, and the same extents on
/// the other axes. Collective if the result is split along the axis, or a source must move.
Array spliced(const Splice& splice, arrays::Inputs sources);

}  // namespace shardwise::ops
