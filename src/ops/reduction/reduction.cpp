// Sums, products, means and truth.

#include <shardwise/reduction.hpp>

#include <fmt/format.h>

#include <shardwise/manipulation.hpp>

#include "core/text.hpp"
#include "ops/dtypes.hpp"
#include "ops/reduction/differentiable.hpp"
#include "ops/reduction/partials.hpp"
#include "ops/reduction/sums.hpp"
#include "stream/pass.hpp"

namespace shardwise {
namespace {

using graph::NodePtr;
using ops::accumulated_type;
using ops::ReductionBackward;
using ops::ReductionPlan;
using program::Reducer;

/// Reduces in `working`, and over the ranks too.
Array reduced_in(const ReductionPlan& plan, Reducer reducer, Op op, DType dtype, DType working) {
  const auto local = [&](DType result) {
    return graph::reduce(graph::cast(graph::cast(plan.node(), dtype), working), plan.axes(),
                         reducer, result);
  };
  if (!plan.spans_ranks()) return plan.finish(local(dtype));
  return plan.finish(graph::cast(
      plan.over_ranks(op, dtype, [&] { return local(core::is_inexact(dtype) ? working : dtype); }),
      dtype));
}

Array all_true(const ReductionPlan& plan) {
  return reduced_in(plan, Reducer::min, Op::min, bool_, bool_);
}
Array any_true(const ReductionPlan& plan) {
  return reduced_in(plan, Reducer::max, Op::max, bool_, bool_);
}

// Cutting a 64-bit sum or product short gives what a narrower one would have wrapped to.
Array exact_sum(const ReductionPlan& plan, DType dtype) {
  if (dtype == bool_) return any_true(plan);
  return reduced_in(plan, Reducer::sum, Op::sum, dtype, dtype == uint64 ? uint64 : int64);
}

Array product(const ReductionPlan& plan, DType dtype) {
  if (dtype == bool_) return all_true(plan);
  return reduced_in(
      plan, Reducer::product, Op::prod, dtype,
      core::is_inexact(dtype) ? promote_types(dtype, float64) : accumulated_type(dtype));
}

Array inexact_sum(const ReductionPlan& plan, DType dtype, bool averaged) {
  const double divisor = averaged ? static_cast<double>(plan.terms()) : 1;
  const NodePtr terms = graph::cast(plan.node(), dtype);
  if (ops::is_reproducible() || core::is_complex(dtype)) {
    return plan.finish(ops::float_sums(plan, {{terms, dtype, divisor}})[0]);
  }
  const auto local = [&](DType result, double by) {
    return graph::reduce(terms, plan.axes(), Reducer::sum, result, by);
  };
  if (!plan.spans_ranks()) return plan.finish(local(dtype, divisor));
  NodePtr total = plan.over_ranks(Op::sum, dtype, [&] { return local(float64, 1); });
  if (averaged) total = ops::node_in(ops::as_local(total) / divisor);
  return plan.finish(graph::cast(total, dtype));
}

Array sum_in(const ReductionPlan& plan, DType dtype) {
  return core::is_inexact(dtype) ? inexact_sum(plan, dtype, false) : exact_sum(plan, dtype);
}

Array mean_in(const ReductionPlan& plan, DType dtype) {
  if (core::is_inexact(dtype)) return inexact_sum(plan, dtype, true);
  return (exact_sum(plan, dtype) / plan.terms()).astype(dtype);
}

/// The sum of the elements that are not NaN, cast to `dtype` first; or their mean.
Array sum_of_numbers(const ReductionPlan& plan, DType dtype, bool averaged) {
  const Array& x = plan.array();
  if (!core::is_inexact(x.dtype())) return averaged ? mean_in(plan, dtype) : sum_in(plan, dtype);
  std::vector<Array> found;
  if (core::is_float(x.dtype()) && core::is_float(dtype) && !ops::is_reproducible()) {
    found = ops::combined(plan, Op::sum, dtype, [&] {
      const graph::Request request = {graph::cast(plan.node(), dtype), Reducer::nan_sum,
                                      ops::room_for(plan, float64, averaged ? 2 : 1)};
      graph::reduce_together(plan.axes(), {&request, 1});
      std::vector own = {ops::as_local(request.results[0])};
      if (averaged) own.push_back(ops::as_local(request.results[1]));
      return own;
    });
  } else {
    const Array gaps = isnan(x);
    const Array filled = where(gaps, 0, x);
    if (!averaged) return sum_in(plan.of(filled), dtype);
    const DType wide = promote_types(dtype, float64);
    const Array terms = filled.astype(dtype).astype(core::is_inexact(dtype) ? dtype : wide);
    for (const NodePtr& total : ops::float_sums(
             plan,
             {{ops::node_in(terms), wide}, {ops::node_in((~gaps).astype(float64)), float64}})) {
      found.push_back(ops::as_local(total));
    }
  }
  return plan.finish(ops::node_in((averaged ? found[0] / found[1] : found[0]).astype(dtype)));
}

ops::Merging merging_for_sum(const ReductionPlan& all, ops::Summing how) {
  if (core::is_inexact(how.dtype)) return ops::merging_sums(all, how);
  if (how.averages) return {};
  return ops::merging_pairs(
      [how](const ReductionPlan& tile) {
        return how.skips_nans ? sum_of_numbers(tile, how.dtype, false) : sum_in(tile, how.dtype);
      },
      [](const Array& a, const Array& b) { return a + b; }, how.dtype);
}

/// Sums and means, with or without NaNs.
template <class Rule>
Array summed(const ops::ReductionCall& call, const Array& x, std::optional<DType> given,
             bool skips_nans, bool averages, Rule rule) {
  const auto type_of = [=](const ReductionPlan& plan) {
    return core::dtype_or(given,
                          averages ? plan.inexact_dtype() : accumulated_type(plan.node()->dtype));
  };
  return ops::reduction(
      call, x,
      [=](const ReductionPlan& plan) {
        if (skips_nans) return sum_of_numbers(plan, type_of(plan), averages);
        return averages ? mean_in(plan, type_of(plan)) : sum_in(plan, type_of(plan));
      },
      rule,
      [&](const ReductionPlan& all) {
        return merging_for_sum(all, {type_of(all), skips_nans, averages});
      });
}

Array count_of_true(const ReductionPlan& plan) {
  const Array flags = plan.array().astype(bool_);
  return exact_sum(plan.of(flags), int64);
}

/// The product of the other elements, with no division by zero.
Array product_derivative(const ReductionBackward& b) {
  const Array zero = b.x == 0;
  const Array factors = where(zero, 1, b.x);
  const Array others = b.spread(prod(factors, b.axes(), {b.keepdims()})) / factors;
  return b.spread(b.cotangent) * where(b.spread(b.total(zero)) == zero, others, 0);
}

Array named_product(const ops::ReductionCall& call, const Array& x, std::optional<DType> dtype) {
  return ops::reduction(
      call, x,
      [=](const ReductionPlan& plan) {
        return product(plan, dtype.value_or(accumulated_type(plan.node()->dtype)));
      },
      product_derivative,
      [&](const ReductionPlan& all) {
        const DType result = dtype.value_or(accumulated_type(all.node()->dtype));
        const DType working = ops::carried_type(result);
        return ops::merging_pairs(
            [=](const ReductionPlan& tile) {
              const Array factors = tile.array().astype(result);
              return product(tile.of(factors), working);
            },
            [](const Array& a, const Array& b) { return a * b; }, result);
      });
}

/// Weights that have the shape of the reduced axes, made to broadcast against `x`.
Array weights_along(const Array& x, const Axes& axes, const Array& weights) {
  const arrays::Handle& handle = arrays::peek("average", x);
  const core::Dims& given = arrays::peek("average", weights).shape;
  std::vector<int> place(handle.shape.size(), -1);
  core::Dims wanted;
  for (const std::int64_t listed : axes.listed().value_or(std::vector<std::int64_t>())) {
    const int axis = core::resolve_axis("average", listed, handle.shape.size());
    place[axis] = static_cast<int>(wanted.size());
    wanted.push_back(handle.shape[axis]);
  }
  ops::check_arguments("average", handle.distribution, [&] {
    if (axes.listed() && given == wanted) return;
    throw ArgumentError(
        fmt::format("average: the weights have shape {}, but must have the array's, {}, or {}",
                    core::to_text(given), core::to_text(handle.shape),
                    axes.listed() ? "that of the reduced axes, " + core::to_text(wanted)
                                  : "come with the axes that they are for"));
  });
  Array full = weights;
  for (int& source : place) {
    if (source >= 0) continue;
    source = full.ndim();
    full = expand_dims(full, -1);
  }
  return transpose(full, place);
}

/// `sum(weighted) / sum(weights)` in one pass, for arrays that are distributed alike.
Array ratio_of_sums(const ops::ReductionCall& call, const Array& weighted, const Array& weights) {
  const auto compute = [call](arrays::Inputs in) {
    const Array terms = arrays::in_memory(call.name, in[0]);
    const ReductionPlan plan(call, terms);
    const DType wide = promote_types(in[0].dtype(), float64);
    const std::vector<NodePtr> sums =
        ops::float_sums(plan, {{plan.node(), wide}, {ops::node_in(in[1]), wide}});
    return plan.finish(
        ops::node_in((ops::as_local(sums[0]) / ops::as_local(sums[1])).astype(in[0].dtype())));
  };
  return arrays::primitive(call.name, arrays::Replay::captured, {weighted, weights}, compute,
                           [call](const arrays::Backward& backward) {
                             const ReductionBackward b(call, backward);
                             const Array share = b.cotangent / b.total(backward.inputs[1]);
                             return b.spread(backward.input == 0 ? share : -share * b.result);
                           });
}

}  // namespace

Array sum(const Array& x, const Axes& axes, const ReduceOptions& options) {
  return summed({"sum", x, axes, options.keepdims}, x, options.dtype, false, false,
                [](const ReductionBackward& b) { return b.spread(b.cotangent); });
}

Array nansum(const Array& x, const Axes& axes, const ReduceOptions& options) {
  return summed(
      {"nansum", x, axes, options.keepdims}, x, options.dtype, true, false,
      [](const ReductionBackward& b) { return where(isnan(b.x), 0, b.spread(b.cotangent)); });
}

Array mean(const Array& x, const Axes& axes, const ReduceOptions& options) {
  return summed(
      {"mean", x, axes, options.keepdims}, x, options.dtype, false, true,
      [](const ReductionBackward& b) { return b.spread(b.over(b.cotangent, b.terms())); });
}

Array nanmean(const Array& x, const Axes& axes, const ReduceOptions& options) {
  return summed({"nanmean", x, axes, options.keepdims}, x, options.dtype, true, true,
                [](const ReductionBackward& b) {
                  const Array gaps = isnan(b.x);
                  return where(gaps, 0, b.spread(b.over(b.cotangent, b.total(~gaps))));
                });
}

Array average(const Array& x, const Axes& axes, const AverageOptions& options) {
  const ops::ReductionCall call("average", x, axes, options.keepdims);
  if (!options.weights.has_value()) return mean(x, axes, {options.keepdims});
  DType dtype = promote_types(x.dtype(), options.weights.dtype());
  if (!core::is_inexact(x.dtype())) dtype = promote_types(dtype, float64);
  // The sum of 16-bit weights would soon overflow.
  const DType working = promote_types(dtype, float32);
  const Array weights = options.weights.astype(working);
  const bool whole = weights.shape() == x.shape();
  const Array weighted = x.astype(working) * (whole ? weights : weights_along(x, axes, weights));
  if (whole && !stream::is_streamed(weighted) &&
      arrays::peek("average", weights).distribution ==
          arrays::peek("average", weighted).distribution) {
    return ratio_of_sums(call, weighted, weights).astype(dtype);
  }
  stream::Postponement one_pass;
  const Array total = sum(weighted, axes, {options.keepdims});
  const Array weight = whole ? sum(weights, axes, {options.keepdims}) : sum(weights);
  one_pass.finish();
  return (total / weight).astype(dtype);
}

Array prod(const Array& x, const Axes& axes, const ReduceOptions& options) {
  return named_product({"prod", x, axes, options.keepdims}, x, options.dtype);
}

Array nanprod(const Array& x, const Axes& axes, const ReduceOptions& options) {
  const ops::ReductionCall call("nanprod", x, axes, options.keepdims);
  return named_product(call, core::is_inexact(x.dtype()) ? where(isnan(x), 1, x) : x,
                       options.dtype);
}

Array all(const Array& x, const Axes& axes, const ReduceOptions& options) {
  return ops::reduction({"all", x, axes, options.keepdims}, x, &all_true, arrays::no_derivative,
                        [](const ReductionPlan&) {
                          return ops::merging_pairs(
                              all_true, [](const Array& a, const Array& b) { return a & b; },
                              bool_);
                        })
      .astype(core::dtype_or(options.dtype, bool_));
}

Array any(const Array& x, const Axes& axes, const ReduceOptions& options) {
  return ops::reduction({"any", x, axes, options.keepdims}, x, &any_true, arrays::no_derivative,
                        [](const ReductionPlan&) {
                          return ops::merging_pairs(
                              any_true, [](const Array& a, const Array& b) { return a | b; },
                              bool_);
                        })
      .astype(core::dtype_or(options.dtype, bool_));
}

Array count_nonzero(const Array& x, const Axes& axes, const KeepdimsOptions& options) {
  return ops::reduction({"count_nonzero", x, axes, options.keepdims}, x, &count_of_true,
                        arrays::no_derivative, [](const ReductionPlan&) {
                          return ops::merging_pairs(
                              count_of_true, [](const Array& a, const Array& b) { return a + b; },
                              int64);
                        });
}

}  // namespace shardwise
