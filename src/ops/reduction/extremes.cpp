// The least and greatest elements, and where they are.

#include <fmt/format.h>

#include <complex>
#include <limits>

#include <shardwise/reduction.hpp>

#include "ops/reduction/differentiable.hpp"
#include "ops/reduction/partials.hpp"

namespace shardwise {
namespace {

using graph::NodePtr;
using ops::ReductionPlan;
using program::Reducer;

struct Wanted {
  bool largest;
  bool skips_nans;

  Op op() const { return largest ? Op::max : Op::min; }
  double hindmost() const { return (largest ? -1 : 1) * std::numeric_limits<double>::infinity(); }
  ops::OfPair better() const {
    return [*this](const Array& a, const Array& b) {
      if (skips_nans) return ops::nan_extreme_of(a, b, largest);
      return largest ? maximum(a, b) : minimum(a, b);
    };
  }
};

NodePtr plain_extreme(const ReductionPlan& plan, const NodePtr& x, Wanted wanted) {
  const auto local = [&] {
    return graph::reduce(x, plan.axes(), wanted.largest ? Reducer::max : Reducer::min, x->dtype);
  };
  return plan.spans_ranks() ? plan.over_ranks(wanted.op(), x->dtype, local) : local();
}

/// `x` is the plan's node, or a cast of it.
NodePtr extreme_of(const ReductionPlan& plan, const NodePtr& x, Wanted wanted) {
  if (!wanted.skips_nans || !core::is_inexact(x->dtype)) return plain_extreme(plan, x, wanted);
  if (core::is_float(x->dtype)) {
    return ops::node_in(ops::nan_extreme_over_ranks(plan, wanted.largest, [&] {
      return ops::as_local(graph::reduce(
          x, plan.axes(), wanted.largest ? Reducer::nan_max : Reducer::nan_min, x->dtype));
    }));
  }
  const Array z = ops::as_local(x);
  const Array filled = where(isnan(z), std::complex(wanted.hindmost(), wanted.hindmost()), z);
  const Array best = ops::as_local(plain_extreme(plan, ops::node_in(filled), wanted));
  const Array none = ops::as_local(plain_extreme(plan, ops::node_in(isnan(z)), {false, false}));
  return ops::node_in(where(none, std::numeric_limits<double>::quiet_NaN(), best));
}

Array extreme_value(const char* name, Wanted wanted, const Array& x, const Axes& axes,
                    const ReduceOptions& options) {
  const ops::ReductionCall call(name, x, axes, options.keepdims);
  const DType dtype = core::dtype_or(options.dtype, x.dtype());
  const auto uncast = [=](const ReductionPlan& plan) {
    plan.require_terms();
    // A cast to an integer would turn the NaNs into numbers.
    const bool casts_first = !wanted.skips_nans || core::is_inexact(dtype);
    return extreme_of(plan, casts_first ? graph::cast(plan.node(), dtype) : plan.node(), wanted);
  };
  return ops::reduction(
      call, x,
      [=](const ReductionPlan& plan) { return plan.finish(graph::cast(uncast(plan), dtype)); },
      // Ties share the cotangent equally.
      [=](const ops::ReductionBackward& b) {
        const Array winners = b.x.astype(b.result.dtype()) == b.spread(b.result);
        const Array share = b.spread(b.over(b.cotangent, b.total(winners)));
        return wanted.skips_nans ? where(winners, share, 0) : share * winners;
      },
      [&](const ReductionPlan&) {
        return ops::merging_pairs(
            [uncast](const ReductionPlan& tile) { return tile.finish(uncast(tile)); },
            wanted.better(), dtype);
      });
}

/// This rank's elements, in the same order, as a dtype that the reducers take.
NodePtr comparable(const NodePtr& x) {
  if (x->dtype == uint64) {
    return ops::node_in(ops::as_local(x).astype(int64) ^ std::numeric_limits<std::int64_t>::min());
  }
  return x->dtype == int64 ? x : graph::cast(x, promote_types(x->dtype, float32));
}

/// From a count through this rank's terms to one through all ranks'.
Array global_number(const ReductionPlan& plan, Array number) {
  const arrays::Handle& x = arrays::peek("argmax", plan.array());
  const core::Box block = x.distribution.box(x.shape);
  // From the last axis to the first, each is widened from the block's extent to the array's.
  std::int64_t slab = 1;
  for (std::size_t axis = x.shape.size(); axis-- > 0;) {
    if (!core::has_axis(plan.axes(), axis)) continue;
    const std::int64_t held = block.extent[axis] * slab;
    const bool leads = (plan.axes() & (core::axis_bit(axis) - 1)) == 0;
    if (x.distribution.cuts(axis)) {
      if (!leads && held > 0)
        number = number + floor_divide(number, held) * (x.shape[axis] * slab - held);
      number = number + block.offset[axis] * slab;
    }
    slab *= x.shape[axis];
  }
  return number;
}

NodePtr first_extreme(const ReductionPlan& plan, const NodePtr& given, Wanted wanted) {
  const bool skips = wanted.skips_nans && core::is_float(given->dtype);
  NodePtr x = comparable(given);
  // The terms are numbered as they are walked.
  if ((plan.axes() & (plan.axes() - 1)) != 0 && !graph::is_contiguous(*x)) x = graph::copy(x);
  const Reducer reducer = wanted.largest ? (skips ? Reducer::nan_argmax : Reducer::argmax)
                                         : (skips ? Reducer::nan_argmin : Reducer::argmin);
  if (!plan.spans_ranks()) return graph::reduce(x, plan.axes(), reducer, int64);

  Array number;
  Array value;
  const NodePtr best = plan.over_ranks(wanted.op(), given->dtype, [&] {
    graph::Request request = {x, reducer, ops::room_for(plan, int64, 1)};
    request.results[1] = ops::room_for(plan, x->dtype == int64 ? int64 : float64, 1)[0];
    graph::reduce_together(plan.axes(), {&request, 1});
    number = ops::as_local(request.results[0]);
    value = ops::as_local(request.results[1]);
    return ops::node_in(skips ? where(isnan(value), wanted.hindmost(), value) : value);
  });
  // As uint64, the -1 of a rank that has no such term is above every index.
  const NodePtr first = plan.over_ranks(Op::min, int64, [&] {
    const Array equal = value == ops::as_local(best);
    return ops::node_in(where(skips ? equal : equal | isnan(value), global_number(plan, number), -1)
                            .astype(uint64));
  });
  return graph::cast(first, int64);
}

/// Complex numbers take two passes: for the value, and for where it first is.
NodePtr first_complex_extreme(const ReductionPlan& plan, Wanted wanted) {
  const Array z = ops::as_local(plan.node());
  const Array best = ops::as_local(extreme_of(plan, plan.node(), wanted));
  const Array hits = wanted.skips_nans ? z == best : (z == best) | isnan(z);
  const NodePtr first = first_extreme(plan, ops::node_in(hits), {true, false});
  return wanted.skips_nans ? ops::node_in(where(isnan(best), -1, ops::as_local(first))) : first;
}

/// The reducers give -1 where they find no number, which as an index would name the last element.
Array checked_for_numbers(const char* name, const Array& indices) {
  const auto check = [name](arrays::Inputs in) {
    if (in[0].size() == 0 || min(in[0]).item<std::int64_t>() >= 0) return in[0];
    throw ArgumentError(
        fmt::format("{}: a slice holds nothing but NaN, so it has no such index; replace the NaNs "
                    "first, with where and isnan",
                    name));
  };
  return arrays::primitive(name, arrays::Replay::repeated, {indices}, check,
                           arrays::zero_derivative);
}

Array extreme_index(const char* name, Wanted wanted, const Array& x, std::optional<int> axis,
                    const KeepdimsOptions& options) {
  const auto index_of = [=](const ReductionPlan& plan) {
    plan.require_terms();
    return plan.finish(core::is_complex(plan.node()->dtype)
                           ? first_complex_extreme(plan, wanted)
                           : first_extreme(plan, plan.node(), wanted));
  };
  const Array indices =
      ops::reduction({name, x, axis ? Axes(*axis) : Axes(), options.keepdims}, x, index_of,
                     arrays::no_derivative, [&](const ReductionPlan& all) {
                       const auto value_of = [wanted](const ReductionPlan& tile) {
                         return tile.finish(extreme_of(tile, tile.node(), wanted));
                       };
                       return ops::merging_indices(all, value_of, index_of, wanted.better());
                     });
  const bool may_find_none = wanted.skips_nans && core::is_inexact(x.dtype());
  return may_find_none ? checked_for_numbers(name, indices) : indices;
}

}  // namespace

Array min(const Array& x, const Axes& axes, const ReduceOptions& options) {
  return extreme_value("min", {.largest = false, .skips_nans = false}, x, axes, options);
}

Array argmin(const Array& x, std::optional<int> axis, const KeepdimsOptions& options) {
  return extreme_index("argmin", {.largest = false, .skips_nans = false}, x, axis, options);
}

Array max(const Array& x, const Axes& axes, const ReduceOptions& options) {
  return extreme_value("max", {.largest = true, .skips_nans = false}, x, axes, options);
}

Array argmax(const Array& x, std::optional<int> axis, const KeepdimsOptions& options) {
  return extreme_index("argmax", {.largest = true, .skips_nans = false}, x, axis, options);
}

Array nanmin(const Array& x, const Axes& axes, const ReduceOptions& options) {
  return extreme_value("nanmin", {.largest = false, .skips_nans = true}, x, axes, options);
}

Array nanargmin(const Array& x, std::optional<int> axis, const KeepdimsOptions& options) {
  return extreme_index("nanargmin", {.largest = false, .skips_nans = true}, x, axis, options);
}

Array nanmax(const Array& x, const Axes& axes, const ReduceOptions& options) {
  return extreme_value("nanmax", {.largest = true, .skips_nans = true}, x, axes, options);
}

Array nanargmax(const Array& x, std::optional<int> axis, const KeepdimsOptions& options) {
  return extreme_index("nanargmax", {.largest = true, .skips_nans = true}, x, axis, options);
}

}  // namespace shardwise
