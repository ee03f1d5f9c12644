#pragma once

#include <functional>

#include <shardwise/array.hpp>

namespace shardwise::ops {

/// The running sums or products of a streamed array, in its dtype. `scan` gives those of an array
/// in memory. No value if the work is better done there.
Array streamed_scan(const char* name, const Array& x, int axis, bool multiplies,
                    const std::function<Array(const Array&)>& scan);

}  // namespace shardwise::ops
