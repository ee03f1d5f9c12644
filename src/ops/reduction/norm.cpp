#include <fmt/format.h>

#include <cmath>

#include <shardwise/linalg.hpp>
#include <shardwise/manipulation.hpp>
#include <shardwise/reduction.hpp>

#include "ops/reduction/differentiable.hpp"
#include "ops/reduction/partials.hpp"
#include "ops/reduction/sums.hpp"
#include "program/host_accumulation.hpp"

namespace shardwise {
namespace {

using ops::ReductionPlan;
using scalar::square_rescaling;

/// One pass, with the squares summed in three ranges.
graph::NodePtr length_from_ranges(const ReductionPlan& plan, DType dtype) {
  const graph::NodePtr x = graph::cast(plan.node(), plan.inexact_dtype());
  if (!plan.spans_ranks() && core::is_float(x->dtype)) {
    return graph::reduce(x, plan.axes(), program::Reducer::norm, dtype);
  }
  const DType wide = promote_types(x->dtype, float64);
  const core::Dims shape = plan.result_shape();
  const std::int64_t size = core::volume(shape);
  const auto own_ranges = [&] {
    const graph::NodePtr ranges = graph::allocate(x->device, wide, {3, size});
    graph::Request request = {x, program::Reducer::norm, ops::room_for(plan, wide, 1)};
    for (int k = 0; k < 3; ++k)
      request.results[k + 1] = ops::dense_part_of(ranges, k * size, wide, shape);
    graph::reduce_together(plan.axes(), {&request, 1});
    return graph::evaluate(ops::node_in(ops::parts_added(ops::as_local(ranges))));
  };
  const graph::NodePtr all =
      plan.spans_ranks() ? plan.over_ranks(Op::sum, dtype, own_ranges) : own_ranges();
  const auto range = [&](int k) { return ops::dense_part_of(all, k * size, float64, shape); };
  return graph::apply(program::Operation::root_of_squares, {range(0), range(1), range(2)});
}

/// Two passes, where the first finds a power of two that keeps the squares in range.
graph::NodePtr reproducible_length(const ReductionPlan& plan) {
  const Array& x = plan.array();
  const bool complex = core::is_complex(x.dtype());
  const auto part = [&](bool second) {
    return (!complex ? x : second ? imag(x) : real(x)).astype(float64);
  };
  Operand factor = 1;
  if (core::real_type(x.dtype()) == float64 && plan.terms() > 0) {
    const Array top = max(complex ? maximum(abs(part(false)), abs(part(true))) : abs(x),
                          ops::listed_axes(plan.axes()), {.keepdims = true});
    const double limit = std::sqrt(scalar::square_limit);
    factor =
        where(top > limit, 1 / square_rescaling, where(top < 1 / limit, square_rescaling, 1.0));
  }
  Array squares = square(part(false) * factor);
  if (complex) squares = squares + square(part(true) * factor);
  return ops::node_in(sqrt(sum(squares, ops::listed_axes(plan.axes()), {.keepdims = true})) /
                      factor);
}

graph::NodePtr power_norm(const ReductionPlan& plan, double order) {
  const Axes axes = ops::listed_axes(plan.axes());
  const auto sizes = [&] {
    return abs(plan.array().astype(promote_types(plan.node()->dtype, float64)));
  };
  Operand unit = 1;
  if (plan.terms() > 0) {
    const Array leading = (order > 0 ? max : min)(sizes(), axes, {.keepdims = true});
    unit = where(isfinite(leading) & (leading > 0), leading, 1);
  }
  return ops::node_in(
      power(sum(power(sizes() / unit, order), axes, {.keepdims = true}), 1 / order) * unit);
}

Array smooth_norm(const ops::ReductionCall& call, const Array& x, double order) {
  return ops::reduction(
      call, x,
      [=](const ReductionPlan& plan) {
        const DType dtype = core::real_type(plan.inexact_dtype());
        if (order != 2) return plan.finish(graph::cast(power_norm(plan, order), dtype));
        return plan.finish(graph::cast(
            ops::is_reproducible() ? reproducible_length(plan) : length_from_ranges(plan, dtype),
            dtype));
      },
      [=](const ops::ReductionBackward& b) {
        const Array ratio = ops::conjugated(b.x) / b.spread(b.result);
        if (order == 2) return b.spread(b.cotangent) * ratio;
        const Array slope = power(abs(ratio), order - 1);
        if (core::is_complex(ratio.dtype())) return b.spread(b.cotangent) * slope * sign(ratio);
        return b.spread(b.cotangent) * where(ratio < 0, -slope, slope);
      },
      // The norm of a vector is that of the norms of its parts.
      [order](const ReductionPlan& all) {
        if (ops::is_reproducible()) return ops::Merging();
        return ops::merging_pairs(
            [order](const ReductionPlan& tile) {
              return tile.finish(order == 2 ? length_from_ranges(tile, float64)
                                            : power_norm(tile, order));
            },
            [order](const Array& a, const Array& b) {
              return norm(stack({a, b}), 0, {.ord = order});
            },
            core::real_type(all.inexact_dtype()));
      });
}

void check_order(const Array& x, double order, std::size_t axes) {
  ops::check_arguments("norm", arrays::peek("norm", x).distribution, [&] {
    if (std::isnan(order))
      throw ArgumentError("norm: ord is NaN, but must be a number or an infinity");
    if (axes != 1 && axes != 2) {
      throw ArgumentError(
          fmt::format("norm: ord = {} is for one axis or two, but {} are reduced; name the axis, "
                      "or leave ord out",
                      order, axes));
    }
    if (axes == 2 && std::abs(order) != 1 && std::abs(order) != 2 && !std::isinf(order)) {
      throw ArgumentError(
          fmt::format("norm: over two axes ord must be 1, 2, inf or their negatives, but is {}; "
                      "leave it out for the Frobenius norm",
                      order));
    }
  });
}

}  // namespace

Array norm(const Array& x, const Axes& axes, const NormOptions& options) {
  const ops::ReductionCall call("norm", x, axes, options.keepdims);
  if (!options.ord) return smooth_norm(call, x, 2);
  const double order = *options.ord;
  const std::vector<std::int64_t> listed = axes.listed().value_or(
      ops::listed_axes(call.axes).listed().value_or(std::vector<std::int64_t>()));
  check_order(x, order, listed.size());

  if (listed.size() == 2 && std::abs(order) == 2) {
    const std::vector<int> pair(listed.begin(), listed.end());
    const Array values = linalg::svdvals(moveaxis(x, pair, {-2, -1}));
    const Array found = norm(values, -1, {.ord = order * HUGE_VAL});
    return options.keepdims ? expand_dims(found, pair) : found;
  }

  const ReductionPlan plan(call, x);
  const DType dtype = core::real_type(plan.inexact_dtype());
  if (order == 0) return count_nonzero(x, axes, {options.keepdims}).astype(dtype);
  const bool matrix = listed.size() == 2;
  if (!matrix && order != 1 && !std::isinf(order)) return smooth_norm(call, x, order);

  Array sizes = abs(x.astype(plan.inexact_dtype()));
  if (matrix) sizes = sum(sizes, listed[std::isinf(order) ? 1 : 0], {.keepdims = true});
  // The greatest of no sizes is 0.
  const bool adds = (!matrix && order == 1) || (order > 0 && plan.terms() == 0);
  if (!adds) ReductionPlan(call, sizes).require_terms();
  return (adds ? sum : order > 0 ? max : min)(sizes, axes, {options.keepdims});
}

}  // namespace shardwise
