#pragma once

#include <cstdint>
#include <string_view>

#include <shardwise/selection.hpp>

#include "core/box.hpp"
#include "core/dims.hpp"
#include "core/small_vector.hpp"

namespace shardwise::core {

/// The indices `start + i * step` for `i` below `count`, all within their axis.
struct Stride {
  std::int64_t start = 0;
  std::int64_t step = 1;
  std::int64_t count = 0;
  bool dropped = false;  ///< One index, whose axis leaves the result.
};

/// One entry for every axis of the array.
using Slice = SmallVector<Stride, 4>;

/// Applies Python's rules. Throws ArgumentError for an index out of range or too many selectors.
/// `added` gets the axes of the result that `newaxis` makes; without it, that marker is refused.
Slice resolve(std::string_view operation, const Selection& selection, const Dims& extents,
              Dims* added = nullptr);

Slice slice_of(const Box& box);

/// The shape of the result, without the dropped axes.
Dims sliced_extents(const Slice& slice);

/// The part of `stride` whose indices lie in [begin, end), counted from `begin`.
Stride restrict_to(const Stride& stride, std::int64_t begin, std::int64_t end);

}  // namespace shardwise::core
