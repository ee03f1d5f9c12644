#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <limits>

#include <bit>
#include <shardwise/elementwise.hpp>
#include <shardwise/manipulation.hpp>
#include <shardwise/order.hpp>
#include <shardwise/reduction.hpp>

#include "array/primitive.hpp"
#include "backend/kernels.hpp"
#include "collective/pieces.hpp"
#include "collective/reshard.hpp"
#include "core/text.hpp"
#include "graph/reduce.hpp"
#include "ops/arguments.hpp"
#include "ops/dtypes.hpp"
#include "ops/order/selection.hpp"
#include "ops/order/small_windows.hpp"
#include "ops/order/streamed_selection.hpp"
#include "stream/streamed.hpp"

namespace shardwise {
namespace {

using Rule = backend::order::QuantileRule;

struct NamedRule {
  std::string_view name;
  Rule rule;
};

// In the order of QuantileMethod.
constexpr std::array<NamedRule, 13> quantile_rules = {{
    {"linear", {Rule::linear}},
    {"lower", {Rule::lower}},
    {"higher", {Rule::higher}},
    {"nearest", {Rule::nearest}},
    {"midpoint", {Rule::midpoint}},
    {"inverted_cdf", {Rule::inverted_cdf}},
    {"averaged_inverted_cdf", {Rule::averaged_inverted_cdf}},
    {"closest_observation", {Rule::closest_observation}},
    {"interpolated_inverted_cdf", {Rule::plotting_position, 0, 1}},
    {"hazen", {Rule::plotting_position, 0.5, 0.5}},
    {"weibull", {Rule::plotting_position, 0, 0}},
    {"median_unbiased", {Rule::plotting_position, 1 / 3.0, 1 / 3.0}},
    {"normal_unbiased", {Rule::plotting_position, 3 / 8.0, 3 / 8.0}},
}};

bool interpolates(const Rule& rule) {
  return rule.kind != Rule::lower && rule.kind != Rule::higher && rule.kind != Rule::nearest &&
         rule.kind != Rule::inverted_cdf && rule.kind != Rule::closest_observation;
}

using core::axes_in;

/// How rows are cut, if the line cuts one of their axes and the others have that many elements.
Partition columns_of(const collective::Line& line, std::int64_t others) {
  std::vector<std::int64_t> counts(line.size());
  for (int rank = 0; rank < line.size(); ++rank)
    counts[rank] = line.partition().count(rank) * others;
  return Partition::from_counts(std::move(counts));
}

/// Rows that must be gathered first, as those of sliding windows must, are gathered slab by slab.
ops::Picks pick_in_slabs(const graph::NodePtr& x, core::AxisMask axes, const ops::Wanted& wanted) {
  const auto pick = [&](const graph::NodePtr& part) {
    if (ops::has_small_windows(*part, axes, wanted))
      return ops::pick_from_small_windows(part, axes, wanted);
    return ops::pick_from_whole_rows(ops::as_rows(part, axes), wanted);
  };
  const auto slabs =
      static_cast<std::int64_t>(x->bytes()) / backend::kernels_of(x->device).traits.slab_bytes;
  int axis = 0;
  while (axis < std::ssize(x->shape) && (core::has_axis(axes, axis) || x->shape[axis] == 1)) ++axis;
  if (slabs < 2 || axis == std::ssize(x->shape) || !graph::overlaps_itself(*x)) return pick(x);

  const std::int64_t extent = x->shape[axis];
  const std::int64_t rows = x->size() / graph::term_count(x->shape, axes);
  const std::int64_t step = std::max<std::int64_t>(extent / slabs, 1);
  ops::Picks all = ops::room_for_picks(*x, rows, wanted);
  for (std::int64_t begin = 0; begin < extent; begin += step) {
    const ops::Picks some = pick(
        graph::slice(x, collective::band(x->shape, axis, begin, std::min(step, extent - begin))));
    const auto store = [&](const graph::NodePtr& table, const graph::NodePtr& part) {
      graph::write(graph::slice(table, core::Box{{0, begin * (rows / extent)}, part->shape}), part);
    };
    store(all.elements, some.elements);
    store(all.weights, some.weights);
  }
  return all;
}

/// The picks, with an axis in front of those of `x`, and the reduced ones at extent 1.
std::vector<Array> compute_picks(const char* name, const arrays::Handle& given, core::AxisMask axes,
                                 const ops::Wanted& wanted) {
  const bool spans_lines = std::popcount(given.distribution.axes() & axes) > 1;
  const arrays::Handle x = spans_lines ? collective::on_one_axis(name, given, axes) : given;
  const core::AxisMask cut = x.distribution.axes() & axes;
  comm::Call call(name);
  if (cut != 0) {
    call.with("with",
              fmt::format("axes {}, q {}, method {} {} {}", axes_in(axes), wanted.q,
                          static_cast<int>(wanted.rule.kind), wanted.rule.alpha, wanted.rule.beta));
  }
  ops::Picks picks;
  const int along = cut != 0 ? std::countr_zero(cut) : core::max_axes;
  collective::along_axis(call, x, along, [&](const collective::Line& line) {
    if (wanted.q.empty() || graph::term_count(x.shape, axes) == 0) {
      const graph::Node& own = *x.node;
      const auto count = std::ssize(wanted.q);
      const std::int64_t rows =
          graph::term_count(own.shape, ~axes & (core::axis_bit(own.shape.size()) - 1));
      const Scalar nothing = core::is_inexact(own.dtype)
                                 ? Scalar(std::numeric_limits<double>::quiet_NaN())
                                 : Scalar(0);
      line.attempt([&] {
        picks = {graph::constant(own.device, own.dtype, {2 * count, rows}, nothing),
                 graph::constant(own.device, float64, {count, rows}, 0)};
      });
    } else if (line.is_alone()) {
      picks = pick_in_slabs(x.node, axes, wanted);
    } else {
      graph::NodePtr rows;
      line.attempt([&] { rows = ops::as_rows(x.node, axes); });
      picks = ops::pick_from_cut_rows(
          line, std::move(rows), columns_of(line, graph::term_count(x.shape, axes & ~cut)), wanted);
    }
  });

  const arrays::Distribution distribution =
      x.distribution.only(~axes).mapped([](int axis) { return axis + 1; });

  const auto as_array = [&](const graph::NodePtr& table) {
    core::Dims shape = {table->shape[0]};
    for (std::size_t axis = 0; axis < x.shape.size(); ++axis) {
      shape.push_back(core::has_axis(axes, axis) ? 1 : x.node->shape[axis]);
    }
    return arrays::make_array(graph::reshape(table, shape), distribution);
  };
  return {as_array(picks.elements), as_array(picks.weights)};
}

/// The cotangent of a picked element is shared evenly among the elements equal to it.
Array spread_over_picks(const arrays::Backward& at, core::AxisMask axes) {
  const Array& x = at.inputs[0];
  Array total;
  for (std::int64_t k = 0; k < at.result.shape()[0]; ++k) {
    const Array is_picked = x == at.result.slice({k});
    const Array ties = maximum(sum(is_picked, axes_in(axes), {.keepdims = true}), 1);
    const Array share = where(is_picked, (at.cotangent.slice({k}) / ties).astype(x.dtype()), 0);
    total = total.has_value() ? total + share : share;
  }
  return total;
}

using ops::Bracket;

Bracket bracket(const char* name, const Array& x, core::AxisMask axes, const ops::Wanted& wanted) {
  const arrays::Handle& handle = arrays::peek(name, x);
  if (stream::is_streamed(x)) {
    if (const auto found = ops::bracket_in_passes(name, x, axes, wanted)) return *found;
  }
  const bool gives_nan = graph::term_count(handle.shape, axes) == 0;
  const std::vector<Array> picks = arrays::primitive(
      name, arrays::Replay::repeated,
      {gives_nan && !core::is_inexact(x.dtype()) ? x.astype(float64) : x},
      [=](arrays::Inputs in) {
        return compute_picks(name, arrays::handle_of(name, in[0]), axes, wanted);
      },
      [=](const arrays::Backward& at) {
        // The weights follow from counts alone.
        return at.output == 0 ? spread_over_picks(at, axes) : Array();
      });
  const auto count = std::ssize(wanted.q);
  return {picks[0].slice({Range{0, count}}), picks[0].slice({Range{count, {}}}), picks[1]};
}

/// NumPy's formula, which is exact at both ends and never falls as the weight rises.
Array interpolate(const Bracket& at, DType dtype) {
  const DType own = core::is_float(at.below.dtype()) ? at.below.dtype() : float64;
  const Array gap = (at.above.astype(own) - at.below.astype(own)).astype(dtype);
  return where(at.weight >= 0.5, at.above.astype(dtype) - gap * (1 - at.weight).astype(dtype),
               at.below.astype(dtype) + gap * at.weight.astype(dtype));
}

Array without_spare_axes(const Array& result, core::AxisMask axes, bool keepdims, bool is_list) {
  std::vector<int> spare = axes_in(keepdims ? 0 : axes << 1U);
  if (!is_list) spare.push_back(0);
  return squeeze(result, spare);
}

core::AxisMask checked_axes(const char* name, const arrays::Handle& x, const Axes& axes) {
  if (x.shape.size() == core::max_axes) {
    throw ArgumentError(fmt::format("{}: the array has {} axes, but {} is the most it can take",
                                    name, core::max_axes, core::max_axes - 1));
  }
  return core::resolve_axes(name, axes, x.shape.size());
}

/// `finish` of the bracket, with the axis of the quantiles in front. A streamed array whose lines
/// fit a tile is taken in one pass.
Array picked(const char* name, const Array& x, core::AxisMask axes, const ops::Wanted& wanted,
             const std::function<Array(const Bracket&)>& finish) {
  if (stream::is_streamed(x) && !wanted.q.empty() &&
      (stream::lines_fit_a_tile(x, axes) ||
       !(stream::can_load(x) || ops::can_select_in_passes(x, axes, wanted)))) {
    const arrays::Handle& handle = arrays::peek(name, x);
    core::Dims shape = graph::reduced_shape(handle.shape, axes);
    shape.insert(0, std::ssize(wanted.q));
    stream::Operand lines = stream::broadcast(x, shape.size());
    for (const int axis : axes_in(axes)) lines.axes[axis] = -1;
    const stream::SourcePtr picks = stream::blockwise(
        {shape, {{stream::own_source(x), lines.axes}}},
        {.name = name,
         .compute = [=](arrays::Inputs in) { return finish(bracket(name, in[0], axes, wanted)); },
         .whole = 1,
         .footprint = stream::Footprint::triple});
    return stream::make_streamed(
        picks, handle.distribution.only(~axes).mapped([](int axis) { return axis + 1; }));
  }
  return finish(bracket(name, x, axes, wanted));
}

Array median_of(const char* name, const Array& x, const Axes& axes, bool keepdims, bool skips_nan) {
  const arrays::Handle& handle = arrays::peek(name, x);
  core::AxisMask mask = 0;
  ops::check_arguments(name, handle.distribution, [&] { mask = checked_axes(name, handle, axes); });
  const DType dtype = ops::mean_type(x.dtype());
  const auto middle_of = [dtype](const Bracket& at) {
    const DType wide = ops::summed_as(dtype);
    const Array middle = ((at.below.astype(wide) + at.above.astype(wide)) / 2).astype(dtype);
    // NumPy takes a mean, whose sum starts from 0.0 and so is never -0.0.
    return where(at.weight == 0, at.below.astype(dtype), middle) + 0;
  };
  return without_spare_axes(
      picked(name, x, mask, {{Rule::median, 0, 0, skips_nan}, {0.5}}, middle_of), mask, keepdims,
      false);
}

/// `whole` is the `q` of the greatest element.
Array quantile_of(const char* name, const Array& x, const Quantiles& q, double whole,
                  const Axes& axes, const QuantileOptions& options, bool skips_nan) {
  const arrays::Handle& handle = arrays::peek(name, x);
  core::AxisMask mask = 0;
  ops::Wanted wanted{};
  ops::check_arguments(name, handle.distribution, [&] {
    mask = checked_axes(name, handle, axes);
    if (core::is_complex(x.dtype())) {
      throw ArgumentError(fmt::format("{}: the array is {}; take real, imag or abs first", name,
                                      dtype_name(x.dtype())));
    }
    const auto method = static_cast<std::size_t>(options.method);
    if (method >= quantile_rules.size()) {
      throw ArgumentError(
          fmt::format("{}: {} is not a QuantileMethod", name, static_cast<int>(options.method)));
    }
    wanted.rule = quantile_rules[method].rule;
    wanted.rule.skips_nan = skips_nan;
    for (const double value : q.values()) {
      if (!(value >= 0 && value <= whole)) {
        throw ArgumentError(fmt::format("{}: q is {}, but must be 0 to {}", name, value, whole));
      }
      wanted.q.push_back(value / whole);
    }
    if (!skips_nan && graph::term_count(handle.shape, mask) == 0) {
      throw ArgumentError(
          fmt::format("{}: the reduced axes of shape {} have no elements to choose from", name,
                      core::to_text(handle.shape)));
    }
  });
  const DType dtype = core::is_float(x.dtype()) && !q.is_list() ? x.dtype() : float64;
  const auto finish = [dtype, rule = wanted.rule](const Bracket& at) {
    return interpolates(rule) ? interpolate(at, dtype) : at.below;
  };
  return without_spare_axes(picked(name, x, mask, wanted, finish), mask, options.keepdims,
                            q.is_list());
}

}  // namespace

QuantileMethod parse_quantile_method(std::string_view name) {
  std::vector<std::string_view> names;
  for (const NamedRule& each : quantile_rules) {
    if (each.name == name) return static_cast<QuantileMethod>(names.size());
    names.push_back(each.name);
  }
  throw ArgumentError(
      fmt::format("there is no quantile method '{}'; there are {}", name, fmt::join(names, ", ")));
}

Array median(const Array& x, const Axes& axes, const MedianOptions& options) {
  return median_of("median", x, axes, options.keepdims, false);
}

Array nanmedian(const Array& x, const Axes& axes, const MedianOptions& options) {
  return median_of("nanmedian", x, axes, options.keepdims, true);
}

Array quantile(const Array& x, const Quantiles& q, const Axes& axes,
               const QuantileOptions& options) {
  return quantile_of("quantile", x, q, 1, axes, options, false);
}

Array nanquantile(const Array& x, const Quantiles& q, const Axes& axes,
                  const QuantileOptions& options) {
  return quantile_of("nanquantile", x, q, 1, axes, options, true);
}

Array percentile(const Array& x, const Quantiles& q, const Axes& axes,
                 const QuantileOptions& options) {
  return quantile_of("percentile", x, q, 100, axes, options, false);
}

Array nanpercentile(const Array& x, const Quantiles& q, const Axes& axes,
                    const QuantileOptions& options) {
  return quantile_of("nanpercentile", x, q, 100, axes, options, true);
}

}  // namespace shardwise
