#pragma once

#include <shardwise/array.hpp>

namespace shardwise::ops {

/// `take` as a streamed array. It has no value unless an operand is streamed, or the result of a
/// pass is spread over a large array. The indices are int64 and in range.
Array streamed_take(const char* name, const Array& x, const Array& indices, int axis);

}  // namespace shardwise::ops
