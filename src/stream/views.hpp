// Sources that only rearrange the elements of others.
#pragma once

#include <span>

#include "stream/source.hpp"

namespace shardwise::stream {

/// As `graph::slice`: this slice may run backwards, drop axes or be empty.
SourcePtr sliced(const SourcePtr& source, const core::Slice& slice);
/// As `graph::permute`.
SourcePtr permuted(const SourcePtr& source, const core::Dims& axes);
/// In C order.
SourcePtr reshaped(const SourcePtr& source, const core::Dims& shape);

/// `count` entries of an axis of one source, from `start` on. A step of 0 repeats one.
struct Run {
  std::size_t source;
  std::int64_t start;
  std::int64_t step;
  std::int64_t count;
};
/// The runs one after another along the axis.
SourcePtr spliced(const char* name, std::vector<SourcePtr> sources, int axis,
                  std::span<const Run> runs, DType dtype);

/// The parts side by side along an axis, cast to `dtype`.
graph::NodePtr side_by_side(Parts parts, int axis, DType dtype);

}  // namespace shardwise::stream
