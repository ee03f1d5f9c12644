// Arrays made of runs of others along an axis: concatenate, stack, roll and pad; and diff.

#include <fmt/format.h>

#include <algorithm>
#include <vector>

#include <shardwise/creation.hpp>
#include <shardwise/manipulation.hpp>

#include "array/handle.hpp"
#include "core/text.hpp"
#include "ops/align.hpp"
#include "ops/arguments.hpp"
#include "ops/shape/splice.hpp"
#include "stream/streamed.hpp"

namespace shardwise {
namespace {

using arrays::Distribution;

/// Of an array like `model` whose `axis` has another extent.
Distribution resized(const Distribution& model, int axis, std::int64_t extent) {
  if (!model.cuts(axis)) return model;
  return model.with(axis, Partition::balanced(extent, model.partition(axis).parts()));
}

Distribution leading_distribution(const char* name, const std::vector<Array>& parts) {
  if (parts.empty()) throw ArgumentError(fmt::format("{}: expected at least one array", name));
  return ops::leading_distribution(name, parts[0], parts);
}

Array joined(const char* name, const std::vector<Array>& parts, int axis) {
  const Distribution model = leading_distribution(name, parts);
  core::Dims shape = arrays::peek(name, parts[0]).shape;
  DType dtype = parts[0].dtype();
  std::vector<ops::Run> runs;
  ops::check_arguments(name, model, [&] {
    axis = core::resolve_axis(name, axis, shape.size());
    shape[axis] = 0;
    for (const Array& x : parts) {
      const core::Dims& own = arrays::peek(name, x).shape;
      core::Dims expected = shape;
      if (own.size() == shape.size()) expected[axis] = own[axis];
      if (own != expected) {
        throw ArgumentError(
            fmt::format("{}: array {} has shape {} but array 0 has {}; only axis {} may differ",
                        name, runs.size(), core::to_text(own),
                        core::to_text(arrays::peek(name, parts[0]).shape), axis));
      }
      ops::check_same_device(name, parts[0].device(), x.device());
      runs.push_back({runs.size(), 0, 1, own[axis]});
      dtype = promote_types(dtype, x.dtype());
      shape[axis] += own[axis];
      core::check_extents(name, shape);
    }
  });
  return ops::spliced({name, axis, std::move(runs), dtype, resized(model, axis, shape[axis])},
                      parts);
}

std::int64_t modulo(std::int64_t value, std::int64_t period) {
  const std::int64_t rest = value % period;
  return rest < 0 ? rest + period : rest;
}

// The most copies of an axis that one step of padding puts side by side.
constexpr std::int64_t most_repeats = 16;

/// `count` entries from `first` on, of the endless sequence that a mode makes of an axis: the axis,
/// then as much of it backwards as the mode mirrors, and so on.
Array repeated_along(const Array& x, int axis, PadMode mode, std::int64_t first,
                     std::int64_t count) {
  const arrays::Handle& handle = arrays::peek("pad", x);
  const std::int64_t extent = handle.shape[axis];
  const std::int64_t turn = mode == PadMode::reflect ? extent - 2 : extent - 1;
  const std::int64_t period = extent + (mode == PadMode::wrap      ? 0
                                        : mode == PadMode::reflect ? extent - 2
                                                                   : extent);
  if (count / period > most_repeats) {
    // A few copies of a long block, so that the number of runs grows with the logarithm alone.
    const std::int64_t block = (count / period / most_repeats + 1) * period;
    return repeated_along(repeated_along(x, axis, mode, first, block), axis, PadMode::wrap, 0,
                          count);
  }
  std::vector<ops::Run> runs;
  for (std::int64_t at = 0; at < count; at += runs.back().count) {
    const std::int64_t phase = modulo(first + at, period);
    runs.push_back(phase < extent ? ops::Run{0, phase, 1, std::min(extent - phase, count - at)}
                                  : ops::Run{0, turn - (phase - extent), -1,
                                             std::min(period - phase, count - at)});
  }
  return ops::spliced(
      {"pad", axis, std::move(runs), x.dtype(), resized(handle.distribution, axis, count)},
      {&x, 1});
}

Array padded_along(const Array& x, int axis, PadWidth width, const PadOptions& options) {
  if (width.before == 0 && width.after == 0) return x;
  const arrays::Handle& handle = arrays::peek("pad", x);
  const std::int64_t extent = handle.shape[axis];
  const std::int64_t padded = width.before + extent + width.after;
  const ops::Run all = {0, 0, 1, extent};
  std::vector<ops::Run> runs;
  std::vector<Array> sources(options.mode == PadMode::constant ? 2 : 1, x);
  if (options.mode == PadMode::constant) {
    core::Dims border = handle.shape;
    border[axis] = std::max(width.before, width.after);
    sources[1] = full(core::to_shape(border), options.constant_values,
                      {.dtype = x.dtype(), .device = x.device()});
    runs = {{1, 0, 1, width.before}, all, {1, 0, 1, width.after}};
  } else if (options.mode == PadMode::edge || extent == 1) {
    runs = {{0, 0, 0, width.before}, all, {0, extent - 1, 0, width.after}};
  } else {
    return repeated_along(x, axis, options.mode, -width.before, padded);
  }
  return ops::spliced(
      {"pad", axis, std::move(runs), x.dtype(), resized(handle.distribution, axis, padded)},
      sources);
}

/// A result that dwarfs `x` is built in steps, or not until later, so its memory is tried first.
/// The pool keeps that for the result.
void try_memory(const arrays::Handle& x, const core::Dims& padded) {
  if (core::volume(padded) / most_repeats <= core::volume(x.shape)) return;
  const Distribution result = x.distribution.balanced(x.distribution.axes(), padded);
  graph::allocate(x.node->device, x.node->dtype, result.box(padded).extent);
}

/// Gives the padded shape.
core::Dims check_padding(core::Dims shape, const std::vector<PadWidth>& widths,
                         const PadOptions& options, DType dtype) {
  if (widths.size() != 1 && widths.size() != shape.size()) {
    throw ArgumentError(fmt::format("pad: shape {} takes one pair of widths or {}, but got {}",
                                    core::to_text(shape), shape.size(), widths.size()));
  }
  if (options.mode == PadMode::constant && !core::fits(options.constant_values, dtype)) {
    throw ArgumentError({Cause::overflow},
                        fmt::format("pad: the integer {} is out of range for {}",
                                    core::to_text(options.constant_values), dtype_name(dtype)));
  }
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const auto [before, after] = widths[axis % widths.size()];
    if (std::min(before, after) < 0 || std::max(before, after) >= std::int64_t{1} << 59) {
      throw ArgumentError(fmt::format("pad: the widths ({}, {}) of axis {} must be 0 to 2^59 - 1",
                                      before, after, axis));
    }
    if (shape[axis] == 0 && before + after > 0 && options.mode != PadMode::constant) {
      throw ArgumentError(
          fmt::format("pad: axis {} is empty, so only the mode constant can extend it", axis));
    }
    shape[axis] += before + after;
  }
  core::check_extents("pad", shape);
  return shape;
}

}  // namespace

Array concatenate(const std::vector<Array>& arrays, int axis) {
  return joined("concatenate", arrays, axis);
}

Array stack(const std::vector<Array>& arrays, int axis) {
  ops::check_arguments("stack", leading_distribution("stack", arrays), [&] {
    const core::Dims& first = arrays::peek("stack", arrays[0]).shape;
    core::resolve_axis("stack", axis, first.size() + 1);
    for (std::size_t i = 1; i < arrays.size(); ++i) {
      const core::Dims& own = arrays::peek("stack", arrays[i]).shape;
      if (own == first) continue;
      throw ArgumentError(
          fmt::format("stack: array {} has shape {} but array 0 has {}; they must have one shape",
                      i, core::to_text(own), core::to_text(first)));
    }
  });
  std::vector<Array> layers;
  layers.reserve(arrays.size());
  for (const Array& x : arrays) layers.push_back(expand_dims(x, axis));
  return joined("stack", layers, axis);
}

Array roll(const Array& x, std::int64_t shift, std::optional<int> axis) {
  const arrays::Handle& handle = arrays::peek("roll", x);
  if (!axis && x.ndim() != 1) {
    Array rolled = reshape(roll(ravel(x), shift), x.shape());
    if (arrays::peek("roll", rolled).distribution == handle.distribution) return rolled;
    return redistribute(rolled, handle.distribution.to_split());
  }
  const int along = ops::checked_axis("roll", x, axis.value_or(0));
  const std::int64_t extent = handle.shape[along];
  const std::int64_t wrapped = extent == 0 ? 0 : modulo(shift, extent);
  return ops::spliced({"roll",
                       along,
                       {{0, extent - wrapped, 1, wrapped}, {0, 0, 1, extent - wrapped}},
                       x.dtype(),
                       handle.distribution},
                      {&x, 1});
}

Array pad(const Array& x, const std::vector<PadWidth>& widths, const PadOptions& options) {
  const arrays::Handle& handle = arrays::peek("pad", x);
  ops::check_arguments("pad", handle.distribution, [&] {
    const core::Dims padded = check_padding(handle.shape, widths, options, x.dtype());
    if (!stream::is_streamed(x)) try_memory(handle, padded);
  });
  // A split axis goes first, while the rows that travel are shortest.
  const int first = handle.distribution.is_split() ? handle.distribution.first_axis() : 0;
  Array padded = x;
  for (int i = 0; i < x.ndim(); ++i) {
    const int axis = (first + i) % x.ndim();
    padded = padded_along(padded, axis, widths[axis % widths.size()], options);
  }
  return graph::is_lent(*arrays::peek("pad", padded).node) ? padded.copy() : padded;
}

Array pad(const Array& x, std::int64_t width, const PadOptions& options) {
  return pad(x, std::vector<PadWidth>{{width, width}}, options);
}

Array concat(const std::vector<Array>& arrays, std::optional<int> axis) {
  if (axis) return joined("concat", arrays, *axis);
  std::vector<Array> flat(arrays.size());
  std::ranges::transform(arrays, flat.begin(), ravel);
  return joined("concat", flat, 0);
}

Array diff(const Array& x, const DiffOptions& options) {
  const arrays::Handle& handle = arrays::peek("diff", x);
  int axis = 0;
  ops::check_arguments("diff", handle.distribution, [&] {
    if (options.n < 0) throw ArgumentError(fmt::format("diff: n is {}, not 0 or more", options.n));
    axis = core::resolve_axis("diff", options.axis, handle.shape.size());
  });
  std::vector<Selector> later(axis + 1, Range{});
  std::vector<Selector> earlier = later;
  later.back() = Range{1, {}};
  earlier.back() = Range{{}, -1};
  if (options.n == 0) return x;
  core::Dims layer = handle.shape;
  layer[axis] = 1;
  std::vector<Array> parts = {options.prepend, x, options.append};
  std::erase_if(parts, [](const Array& part) { return !part.has_value(); });
  for (Array& part : parts) {
    if (part.ndim() == 0) part = broadcast_to(part, core::to_shape(layer));
  }
  Array result = parts.size() == 1 ? x : joined("diff", parts, axis);
  for (int i = 0; i < options.n && result.shape()[axis] > 0; ++i) {
    result = result.dtype() == bool_ ? result.slice(later) != result.slice(earlier)
                                     : result.slice(later) - result.slice(earlier);
  }
  return result;
}

}  // namespace shardwise
