// Variances, and `stats`.

#include <algorithm>
#include <limits>

#include <shardwise/manipulation.hpp>
#include <shardwise/reduction.hpp>

#include "backend/kernels.hpp"
#include "collective/pieces.hpp"
#include "ops/range_along.hpp"
#include "ops/reduction/differentiable.hpp"
#include "ops/reduction/moments.hpp"
#include "ops/reduction/partials.hpp"
#include "ops/reduction/sums.hpp"
#include "stream/pass.hpp"

namespace shardwise {
namespace {

using graph::NodePtr;
using ops::as_local;
using ops::node_in;
using ops::ReductionPlan;
using program::Reducer;

/// Of all ranks' terms. Both are float64.
struct Deviations {
  Array squares;
  Operand count;
};

Array squares_over_ranks(const ReductionPlan& plan, const graph::Results& own,
                         const Operand& own_count, const Array& centre, const Operand& count) {
  return ops::merged_squares(
      [&] {
        return ops::Moments{own_count, as_local(own[1]), as_local(own[2]),
                            ops::parts_added(as_local(own[0]))};
      },
      centre, count, [&](auto find) { return ops::combined(plan, Op::sum, float64, find); });
}

Deviations from_moments(const ReductionPlan& plan, const NodePtr& x, DType result, double ddof) {
  const auto own_count = static_cast<double>(plan.local_terms());
  const double count = std::max(static_cast<double>(plan.terms()), 1.0);
  graph::Results own;
  const NodePtr centre = plan.over_ranks(
      Op::sum, result,
      [&] {
        graph::Request request = {x, Reducer::moments,
                                  ops::room_for(plan, promote_types(x->dtype, float64), 3)};
        graph::reduce_together(plan.axes(), {&request, 1});
        own = request.results;
        return node_in(as_local(own[1]) * (own_count / count));
      },
      ddof);
  return {squares_over_ranks(plan, own, own_count, as_local(centre), count), plan.terms()};
}

/// `own` holds the results of `Reducer::nan_moments`; the others are of all ranks.
Array squares_of_numbers(const ReductionPlan& plan, const graph::Results& own, const Array& total,
                         const Array& count) {
  if (!plan.spans_ranks()) return as_local(own[0]);
  const Array some = maximum(count, 1);
  return squares_over_ranks(plan, own, as_local(own[3]), total / some, some);
}

Deviations from_nan_moments(const ReductionPlan& plan, DType result, double ddof) {
  graph::Request request = {plan.node(), Reducer::nan_moments, {}};
  const std::vector<Array> sums = ops::combined(
      plan, Op::sum, result,
      [&] {
        request.results = ops::room_for(plan, float64, 4);
        graph::reduce_together(plan.axes(), {&request, 1});
        const Array count = as_local(request.results[3]);
        return std::vector{as_local(request.results[1]) * count, count};
      },
      ddof);
  return {squares_of_numbers(plan, request.results, sums[0], sums[1]), sums[1]};
}

/// Of sums and elementwise work alone, so it is as reproducible as they are.
Deviations from_two_passes(const ReductionPlan& plan, bool skips_nans, double ddof) {
  const DType wide = promote_types(plan.node()->dtype, float64);
  // Each pass gets deferred work of its own, since what two passes share is stored.
  const auto kept = [&](const Array& values) {
    return node_in(skips_nans ? where(isnan(as_local(plan.node())), 0, values) : values);
  };
  const auto widened = [&] { return as_local(plan.node()).astype(wide); };
  if (plan.spans_ranks()) plan.prepare([] {}, ddof);
  std::vector<ops::Summand> first = {{kept(widened()), wide}};
  if (skips_nans)
    first.push_back({node_in((~isnan(as_local(plan.node()))).astype(float64)), float64});
  const std::vector<NodePtr> totals = ops::float_sums(plan, first);
  const Operand count = skips_nans ? Operand(as_local(totals[1])) : Operand(plan.terms());
  const Operand some =
      skips_nans ? Operand(maximum(count, 1)) : Operand(std::max<std::int64_t>(plan.terms(), 1));

  const Array distance = as_local(kept(widened() - as_local(totals[0]) / some));
  const std::vector<NodePtr> sums = ops::float_sums(
      plan,
      {{node_in(ops::inner_product(distance, distance)), float64}, {node_in(distance), wide}});
  return {ops::corrected_squares(as_local(sums[0]), as_local(sums[1]), some), count};
}

/// Where NaNs were left out and too few numbers remain, it is NaN.
Array variance_from(const Deviations& found, double ddof, double all_terms) {
  if (found.count.array() == nullptr) return found.squares / std::max(all_terms - ddof, 0.0);
  const Array freedom = found.count - ddof;
  return where(freedom > 0, found.squares / freedom, std::numeric_limits<double>::quiet_NaN());
}

struct Measure {
  bool root;
  bool skips_nans;
};

Array dispersion(const ReductionPlan& plan, Measure measure, const VarOptions& options) {
  const DType own = plan.inexact_dtype();
  const DType dtype = core::dtype_or(options.dtype, core::real_type(own));
  const bool skips = measure.skips_nans && core::is_inexact(plan.node()->dtype);
  const auto terms = static_cast<double>(plan.terms());
  const NodePtr x = graph::cast(plan.node(), own);
  Array variance;
  if (ops::is_reproducible() || (skips && core::is_complex(own))) {
    variance = variance_from(from_two_passes(plan, skips, options.ddof), options.ddof, terms);
  } else if (skips) {
    variance = variance_from(from_nan_moments(plan, dtype, options.ddof), options.ddof, terms);
  } else if (plan.spans_ranks()) {
    variance = variance_from(from_moments(plan, x, dtype, options.ddof), options.ddof, terms);
  } else {
    // A variance can overflow a dtype that holds its root.
    const DType working = core::is_complex(own)                    ? complex128
                          : !measure.root && core::is_float(dtype) ? dtype
                                                                   : float64;
    variance = ops::parts_added(as_local(graph::reduce(x, plan.axes(), Reducer::moments, working,
                                                       std::max(terms - options.ddof, 0.0))));
  }
  return plan.finish(graph::cast(node_in(measure.root ? sqrt(variance) : variance), dtype));
}

/// Over ranks, each result has several partials on the way. A slab's stay in the cache, and take
/// little memory. A slab is cut along the longest axis that remains.
Array dispersion_in_slabs(const ops::ReductionCall& call, const ReductionPlan& plan,
                          Measure measure, const VarOptions& options) {
  constexpr std::int64_t slab_results = 1 << 15;
  const Array& x = plan.array();
  const bool is_common = plan.spans_ranks() && !plan.distribution().is_split();
  const core::Dims shape = is_common ? plan.result_shape() : core::Dims();
  const std::int64_t results = core::volume(shape);
  // Taking more than a sixteenth of a deferred node would store all of it.
  if (results < 8 * slab_results || std::ranges::max(shape) < 16 ||
      !backend::kernels_of(plan.node()->device).traits.gains_from_cache) {
    return dispersion(plan, measure, options);
  }
  const auto axis = static_cast<int>(std::ranges::max_element(shape) - shape.begin());
  const std::int64_t step =
      std::max<std::int64_t>(std::min(slab_results * shape[axis] / results, shape[axis] / 16), 1);
  ops::ReductionCall of_slab = call;
  of_slab.keepdims = true;
  const DType dtype = core::dtype_or(options.dtype, core::real_type(plan.inexact_dtype()));
  // A rank's few terms are less to send than its partials, but go to every other rank.
  const Communicator comm = x.communicator();
  const bool moves_terms = plan.terms() <= 6 * std::int64_t{comm.size()} && comm.size() <= 8;
  NodePtr whole;
  plan.prepare([&] { whole = graph::allocate(x.device(), dtype, shape); }, options.ddof);
  for (std::int64_t first = 0; first < shape[axis]; first += step) {
    const std::int64_t count = std::min(step, shape[axis] - first);
    Array slab;
    plan.prepare([&] { slab = x.slice(ops::range_along(axis, first, count)); }, options.ddof);
    if (moves_terms) slab = redistribute(slab, {axis});
    Array found = dispersion({of_slab, slab}, measure, options);
    if (moves_terms) found = comm.all_gather(found);
    graph::write(graph::slice(whole, collective::band(shape, axis, first, count)), node_in(found));
  }
  return plan.finish(whole);
}

/// `from_two_passes`, in operations that stream.
Array streamed_in_two_passes(const ReductionPlan& all, bool skips_nans, double ddof,
                             bool keepdims) {
  const Array& x = all.array();
  const Axes axes = ops::listed_axes(all.axes());
  const auto kept = [&](const Array& values) {
    return skips_nans ? where(isnan(x), 0, values) : values;
  };
  stream::Postponement passes;
  const Array wide = x.astype(promote_types(x.dtype(), float64));
  const Operand count =
      skips_nans ? Operand(count_nonzero(~isnan(x), axes, {true})) : Operand(all.terms());
  const Operand some = skips_nans ? Operand(maximum(count, 1)) : count;
  const Array distance = kept(wide - sum(kept(wide), axes, {true}) / some);
  const Array squares = ops::corrected_squares(
      sum(ops::inner_product(distance, distance), axes, {true}), sum(distance, axes, {true}), some);
  passes.finish();
  const Array variance = variance_from({squares, count}, ddof, static_cast<double>(all.terms()));
  return keepdims ? variance : squeeze(variance, axes);
}

Array measured(const char* name, Measure measure, const Array& x, const Axes& axes,
               const VarOptions& options) {
  const ops::ReductionCall call(name, x, axes, options.keepdims);
  const ReductionPlan all(call, x);
  const bool skips = measure.skips_nans && core::is_inexact(x.dtype());
  const auto finished = [root = measure.root, given = options.dtype,
                         own = core::real_type(all.inexact_dtype())](const Array& variance) {
    return (root ? sqrt(variance) : variance).astype(core::dtype_or(given, own));
  };
  if (stream::is_streamed(x) &&
      (ops::is_reproducible() || (skips && core::is_complex(x.dtype()))) &&
      !stream::lines_fit_a_tile(x, call.axes)) {
    return finished(streamed_in_two_passes(all, skips, options.ddof, options.keepdims));
  }
  return ops::reduction(
      call, x,
      [=](const ReductionPlan& plan) { return dispersion_in_slabs(call, plan, measure, options); },
      [=](const ops::ReductionBackward& b) {
        const Array slope = measure.root ? b.cotangent / b.result : b.cotangent * 2;
        if (!measure.skips_nans) {
          return b.spread(b.over(slope, std::max(b.terms() - options.ddof, 0.0))) *
                 ops::conjugated(b.x - mean(b.x, b.axes(), {.keepdims = true}));
        }
        const Array gaps = isnan(b.x);
        const Array distance = where(gaps, 0, b.x - nanmean(b.x, b.axes(), {.keepdims = true}));
        return where(
            gaps, 0,
            b.spread(b.over(slope, b.total(~gaps) - options.ddof)) * ops::conjugated(distance));
      },
      [&](const ReductionPlan&) {
        return ops::merging_moments(
            all, skips,
            [=, ddof = options.ddof, terms = all.terms()](const Array& squares,
                                                          const Array& count) {
              return finished(variance_from({squares, skips ? Operand(count) : Operand(terms)},
                                            ddof, static_cast<double>(terms)));
            });
      });
}

/// The members of `Stats`, in order.
std::vector<Array> stats_in_one_pass(const ReductionPlan& plan, double ddof) {
  const NodePtr& x = plan.node();
  const bool floats = core::is_float(x->dtype);
  std::vector<graph::Request> requests;
  const auto own = [&](std::size_t request, std::size_t result) {
    return as_local(requests[request].results[result]);
  };
  const std::vector<Array> sums = ops::combined(
      plan, Op::sum, x->dtype,
      [&] {
        requests = ops::own_stats(plan);
        return std::vector{own(2, 0), own(2, 1)};
      },
      ddof);
  const auto end = [&](bool largest) {
    const auto found = [&] { return own(largest ? 1 : 0, 0); };
    if (floats) return ops::nan_extreme_over_ranks(plan, largest, found);
    return ops::combined(plan, largest ? Op::max : Op::min, x->dtype,
                         [&] { return std::vector{found()}; })[0];
  };
  const Array count = sums[1].astype(int64);
  const Deviations deviations = {squares_of_numbers(plan, requests[3].results, sums[0], sums[1]),
                                 sums[1]};
  std::vector<Array> members = {
      count,     plan.terms() - count, end(false),
      end(true), sums[0] / sums[1],    variance_from(deviations, ddof, 0)};
  for (Array& member : members) member = plan.finish(node_in(member));
  return members;
}

}  // namespace

Array var(const Array& x, const Axes& axes, const VarOptions& options) {
  return measured("var", {.root = false, .skips_nans = false}, x, axes, options);
}

Array stddev(const Array& x, const Axes& axes, const VarOptions& options) {
  return measured("stddev", {.root = true, .skips_nans = false}, x, axes, options);
}

Array nanvar(const Array& x, const Axes& axes, const VarOptions& options) {
  return measured("nanvar", {.root = false, .skips_nans = true}, x, axes, options);
}

Array nanstd(const Array& x, const Axes& axes, const VarOptions& options) {
  return measured("nanstd", {.root = true, .skips_nans = true}, x, axes, options);
}

Stats stats(const Array& x, const Axes& axes, const StatsOptions& options) {
  const ops::ReductionCall call("stats", x, axes, options.keepdims);
  const ReductionPlan checked(call, x);
  checked.require_real();
  checked.require_terms();
  // Each of these has its own derivative, and its own way to be reproducible.
  if (ops::is_reproducible() || arrays::is_differentiating()) {
    stream::Postponement passes;
    const Array nans = count_nonzero(isnan(x), axes, {options.keepdims});
    Stats all = {checked.terms() - nans,
                 nans,
                 nanmin(x, axes, {options.keepdims}),
                 nanmax(x, axes, {options.keepdims}),
                 nanmean(x, axes, {options.keepdims, float64}),
                 nanvar(x, axes, {options.keepdims, float64, options.ddof})};
    passes.finish();
    return all;
  }
  const std::vector<Array> found = ops::reduction(
      call, x, [=](const ReductionPlan& plan) { return stats_in_one_pass(plan, options.ddof); },
      arrays::no_derivative,
      [&](const ReductionPlan& all) { return ops::merging_stats(all, options.ddof); });
  return {found[0], found[1], found[2], found[3], found[4], found[5]};
}

}  // namespace shardwise
