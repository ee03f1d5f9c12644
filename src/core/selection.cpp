#include "core/selection.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <utility>

#include "core/text.hpp"

namespace shardwise {

Range::Range(std::optional<Index> start, std::optional<Index> stop, Index step)
    : start_(start),
      stop_(stop),
      step_(std::max<std::int64_t>(step, -std::numeric_limits<std::int64_t>::max())) {
  if (step_ == 0) throw ArgumentError("slice: the step cannot be 0");
}

namespace core {
namespace {

/// How many of `0, step, 2 * step, ...` lie below `distance`.
std::int64_t steps_below(std::int64_t distance, std::int64_t step) {
  return distance <= 0 ? 0 : (distance - 1) / step + 1;
}

Stride resolve_range(const Range& range, std::int64_t extent) {
  const bool forward = range.step() > 0;
  const std::int64_t lowest = forward ? 0 : -1;
  const std::int64_t highest = lowest + extent;
  const auto place = [&](std::optional<std::int64_t> given, std::int64_t otherwise) {
    if (!given) return otherwise;
    return std::clamp(*given < 0 ? *given + extent : *given, lowest, highest);
  };
  const std::int64_t start = place(range.start(), forward ? lowest : highest);
  const std::int64_t stop = place(range.stop(), forward ? highest : lowest);
  const std::int64_t count =
      forward ? steps_below(stop - start, range.step()) : steps_below(start - stop, -range.step());
  // The step of fewer than two indices means nothing, and a huge one would overflow a stride.
  return {.start = count == 0 ? 0 : start, .step = count < 2 ? 1 : range.step(), .count = count};
}

}  // namespace

Slice resolve(std::string_view operation, const Selection& selection, const Dims& extents,
              Dims* added) {
  const auto& selectors = selection.selectors();
  const auto named =
      static_cast<std::size_t>(std::ranges::count(selectors, nullptr, &Selector::marker));
  if (named > extents.size()) {
    throw ArgumentError({Cause::index},
                        fmt::format("{}: too many indices: {} for an array of shape {}", operation,
                                    named, to_text(extents)));
  }
  Slice slice;
  const auto take_whole = [&](std::size_t count) {
    for (; count > 0; --count) slice.push_back({.count = extents[slice.size()]});
  };
  bool has_ellipsis = false;
  for (const Selector& selector : selectors) {
    const std::size_t axis = slice.size();
    if (const Range* range = selector.range()) {
      slice.push_back(resolve_range(*range, extents[axis]));
    } else if (const std::int64_t* index = selector.index()) {
      if (*index < -extents[axis] || *index >= extents[axis]) {
        throw ArgumentError({Cause::index},
                            fmt::format("{}: index {} is out of range for axis {} of shape {}",
                                        operation, *index, axis, to_text(extents)));
      }
      slice.push_back(
          {.start = *index + (*index < 0 ? extents[axis] : 0), .count = 1, .dropped = true});
    } else if (*selector.marker() == ellipsis) {
      if (std::exchange(has_ellipsis, true)) {
        throw ArgumentError(fmt::format("{}: a selection can have only one ellipsis", operation));
      }
      take_whole(extents.size() - named);
    } else if (added != nullptr) {
      added->push_back(std::ssize(sliced_extents(slice)) + std::ssize(*added));
    } else {
      throw ArgumentError(
          fmt::format("{}: it takes no newaxis; use expand_dims on the result", operation));
    }
  }
  take_whole(extents.size() - slice.size());
  return slice;
}

Slice slice_of(const Box& box) {
  Slice slice;
  for (std::size_t i = 0; i < box.extent.size(); ++i) {
    slice.push_back({.start = box.offset[i], .count = box.extent[i]});
  }
  return slice;
}

Dims sliced_extents(const Slice& slice) {
  Dims extents;
  for (const Stride& stride : slice) {
    if (!stride.dropped) extents.push_back(stride.count);
  }
  return extents;
}

Stride restrict_to(const Stride& stride, std::int64_t begin, std::int64_t end) {
  const auto steps_before = [&](std::int64_t border) {
    const std::int64_t distance =
        stride.step > 0 ? border - stride.start : stride.start - border + 1;
    return std::min(steps_below(distance, std::abs(stride.step)), stride.count);
  };
  const std::int64_t first = steps_before(stride.step > 0 ? begin : end);
  Stride part = stride;
  part.count = steps_before(stride.step > 0 ? end : begin) - first;
  part.start = part.count == 0 ? 0 : stride.start + first * stride.step - begin;
  return part;
}

}  // namespace core
}  // namespace shardwise
