// Weighted sums of neighbours along an axis.

#include <fmt/format.h>

#include <algorithm>

#include <shardwise/creation.hpp>
#include <shardwise/manipulation.hpp>
#include <shardwise/numerics.hpp>
#include <shardwise/reduction.hpp>

#include "core/text.hpp"
#include "ops/align.hpp"
#include "ops/arguments.hpp"
#include "ops/dtypes.hpp"
#include "ops/range_along.hpp"
#include "ops/unsplit.hpp"
#include "stream/streamed.hpp"

namespace shardwise {
namespace {

/// The slopes of the parabolas through three neighbours each, at one of the three.
class Parabolas {
 public:
  Parabolas(Array f, int axis, const Operand& spacing) : f_(std::move(f)), axis_(axis) {
    const Array* given = spacing.array();
    const DType dtype = core::real_type(f_.dtype());
    if (given == nullptr || given->ndim() == 0) {
      even_ = given != nullptr ? Operand(given->astype(dtype)) : spacing;
      return;
    }
    gaps_ = diff(core::is_inexact(given->dtype()) ? *given : given->astype(float64)).astype(dtype);
    while (gaps_.ndim() < f_.ndim() - axis) gaps_ = expand_dims(gaps_, -1);
  }

  /// The slopes of `count` chords from entry `first` on.
  Array chords(std::int64_t first, std::int64_t count) const {
    return (values(first + 1, count) - values(first, count)) / gaps(first, count);
  }

  Array inside(std::int64_t count) const {
    if (!gaps_.has_value()) return (values(2, count) - values(0, count)) * 0.5 / even_;
    const Operand before = gaps(0, count);
    const Operand after = gaps(1, count);
    return (chords(0, count) * after + chords(1, count) * before) / (before + after);
  }

  /// At the outer end of chord `outer`, whose neighbour is `inner`.
  Array at_end(std::int64_t outer, std::int64_t inner) const {
    const Array near = chords(outer, 1);
    const Array bend = near - chords(inner, 1);
    if (!gaps_.has_value()) return near + 0.5 * bend;
    return near + bend * gaps(outer, 1) / (gaps(outer, 1) + gaps(inner, 1));
  }

 private:
  Array values(std::int64_t first, std::int64_t count) const {
    return f_.slice(ops::range_along(axis_, first, count));
  }
  Operand gaps(std::int64_t first, std::int64_t count) const {
    return gaps_.has_value() ? Operand(gaps_.slice({Range{first, first + count}})) : even_;
  }

  Array f_;
  int axis_;
  Operand even_ = 1.0;
  Array gaps_;
};

/// `set` of the entries from `first` on along an axis, which leaves a streamed array in its file.
void replace(Array& x, int axis, std::int64_t first, const Array& entries) {
  const std::int64_t end = first + entries.shape()[axis];
  if (!stream::is_streamed(x)) return x.set(ops::range_along(axis, first, end - first), entries);
  x = concatenate({x.slice(ops::range_along(axis, 0, first)), entries,
                   x.slice(ops::range_along(axis, end, x.shape()[axis] - end))},
                  axis);
}

/// The weighted sum of each run of as many entries as there are weights.
Array weighted_runs(const Array& x, const Array& weights, int axis) {
  // A few taps make a stencil, whose loop runs along the array and not along the window.
  constexpr std::int64_t few_taps = 32;
  const std::int64_t taps = weights.size();
  if (taps > few_taps)
    return sum(sliding_window_view(x, {taps}, axis) * weights, -1, {.dtype = x.dtype()});
  const auto term = [&](std::int64_t k) {
    return x.slice(ops::range_along(axis, k, x.shape()[axis] - taps + 1)) * weights.slice({k});
  };
  Array total = term(0);
  for (std::int64_t k = 1; k < taps; ++k) total = total + term(k);
  return total;
}

}  // namespace

Array gradient(const Array& x, int axis, const GradientOptions& options) {
  constexpr const char* name = "gradient";
  axis = ops::checked_axis(name, x, axis);
  const std::int64_t extent = x.shape()[axis];
  const Array* spacing = options.spacing.array();
  ops::check_arguments(name, arrays::peek(name, x).distribution, [&] {
    if (options.edge_order < 1 || options.edge_order > 2 || extent <= options.edge_order) {
      throw ArgumentError(fmt::format(
          "gradient: edge_order is {}, but must be 1 or 2, and less than the extent {} of axis {}",
          options.edge_order, extent, axis));
    }
    if (spacing != nullptr && spacing->ndim() > 0 && spacing->shape() != Shape{extent}) {
      throw ArgumentError(
          fmt::format("gradient: the coordinates have shape {}, but axis {} needs ({},)",
                      core::to_text(arrays::peek(name, *spacing).shape), axis, extent));
    }
  });
  const bool gathers = spacing != nullptr && !arrays::peek(name, x).distribution.cuts(axis);
  const DType dtype = ops::mean_type(x.dtype());
  const Parabolas fit(x.astype(dtype), axis,
                      gathers ? Operand(ops::unsplit(*spacing)) : options.spacing);
  const auto at_end = [&](std::int64_t outer, std::int64_t inner) {
    return options.edge_order == 1 ? fit.chords(outer, 1) : fit.at_end(outer, inner);
  };
  Array slopes = zeros_like(x, {dtype});
  replace(slopes, axis, 1, fit.inside(extent - 2));
  replace(slopes, axis, 0, at_end(0, 1));
  replace(slopes, axis, extent - 1, at_end(extent - 2, extent - 3));
  return slopes;
}

std::vector<Array> gradient(const Array& x, const GradientOptions& options) {
  std::vector<Array> slopes(x.ndim());
  for (int axis = 0; axis < x.ndim(); ++axis) slopes[axis] = gradient(x, axis, options);
  return slopes;
}

Array convolve(const Array& x, const Array& kernel, const ConvolveOptions& options) {
  constexpr const char* name = "convolve";
  const int axis = ops::checked_axis(name, x, options.axis);
  const std::int64_t extent = x.shape()[axis];
  ops::check_arguments(name, ops::leading_distribution(name, x, kernel), [&] {
    ops::check_same_device(name, x.device(), kernel.device());
    if (kernel.ndim() == 1 && kernel.size() > 0 && extent > 0) return;
    throw ArgumentError(
        fmt::format("convolve: the kernel has shape {} and the axis {} entries; it needs one axis, "
                    "and neither may be empty",
                    core::to_text(arrays::peek(name, kernel).shape), extent));
  });
  const std::int64_t taps = kernel.size();
  if (x.ndim() == 1 && taps > extent) return convolve(kernel, x, options);

  // The part of the full convolution that is kept.
  const std::int64_t shorter = std::min(taps, extent);
  const std::int64_t dropped = options.mode == ConvolveMode::full
                                   ? 0
                                   : (shorter - 1) * (options.mode == ConvolveMode::same ? 1 : 2);
  std::vector<PadWidth> widths(x.ndim());
  widths[axis] = {taps - 1 - dropped / 2, taps - 1 - (dropped - dropped / 2)};
  const DType dtype = promote_types(x.dtype(), kernel.dtype());
  const DType working = ops::summed_as(dtype);
  const Array padded = pad(x.astype(working), widths);
  const Array weights = flip(ops::unsplit(kernel)).astype(working);

  Array total = weighted_runs(padded, weights, axis);
  if (!stream::is_streamed(total)) evaluate({total});  // So that the ends are changed in place.
  // Near the ends the sums are formed again without the padding, since 0 times an infinity is NaN.
  const std::int64_t length = total.shape()[axis];
  const auto redo = [&](std::int64_t first, std::int64_t count) {
    if (count == 0) return;
    Array starts = arange(first, first + count, {.device = x.device()}) - widths[axis].before;
    while (starts.ndim() <= x.ndim() - axis) starts = expand_dims(starts, -1);
    const Array places = starts + arange(taps, {.device = x.device()});
    const Array windows = sliding_window_view(
        padded.slice(ops::range_along(axis, first, count + taps - 1)), {taps}, axis);
    replace(total, axis, first,
            sum(where((places >= 0) & (places < extent), windows * weights, false), -1,
                {.dtype = working}));
  };
  const std::int64_t last = std::min(widths[axis].after, length);
  redo(0, std::min(widths[axis].before, length));
  redo(length - last, last);
  return total.astype(dtype);
}

}  // namespace shardwise
