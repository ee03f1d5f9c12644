#include <shardwise/elementwise.hpp>
#include <shardwise/manipulation.hpp>
#include <shardwise/reduction.hpp>

#include "ops/arguments.hpp"
#include "ops/reduction/differentiable.hpp"
#include "ops/reduction/partials.hpp"
#include "ops/reduction/sums.hpp"

namespace shardwise {
namespace {

/// The elements in the dtype that the work is done in.
Array exponents(const ops::ReductionPlan& plan) {
  plan.require_real();
  return plan.array().astype(promote_types(core::inexact_type(plan.array().dtype()), float32));
}

Array below_the_top(const ops::ReductionPlan& plan) {
  Array x = exponents(plan);
  if (plan.terms() == 0) return x;
  return x - max(x, ops::listed_axes(plan.axes()), {.keepdims = true});
}

}  // namespace

Array logsumexp(const Array& x, const Axes& axes, const KeepdimsOptions& options) {
  return ops::reduction(
      {"logsumexp", x, axes, options.keepdims}, x,
      [](const ops::ReductionPlan& plan) {
        const Array wide = exponents(plan);
        const Axes over = ops::listed_axes(plan.axes());
        Array shift = (plan.terms() > 0 ? max : sum)(wide, over, {.keepdims = true});
        shift = where(isfinite(shift), shift, 0);
        const Array found = log(sum(exp(wide - shift), over, {.keepdims = true})) + shift;
        return plan.finish(
            graph::cast(ops::node_in(found), core::inexact_type(plan.array().dtype())));
      },
      [](const ops::ReductionBackward& b) {
        return b.spread(b.cotangent) * exp(b.x - b.spread(b.result));
      },
      [](const ops::ReductionPlan& all) {
        if (ops::is_reproducible()) return ops::Merging();
        return ops::merging_pairs(
            [](const ops::ReductionPlan& tile) {
              return logsumexp(exponents(tile), ops::listed_axes(tile.axes()), {true})
                  .astype(float64);
            },
            [](const Array& a, const Array& b) {
              return logsumexp(stack({a, b}), 0);
            },
            core::inexact_type(all.array().dtype()));
      });
}

Array softmax(const Array& x, const Axes& axes) {
  const ops::ReductionCall call("softmax", x, axes, true);
  if (stream::is_streamed(x)) {
    const Array weights = exp(below_the_top({call, x}));
    return (weights / sum(weights, axes, {true})).astype(core::inexact_type(x.dtype()));
  }
  return ops::reduction(
      call, x,
      [](const ops::ReductionPlan& plan) {
        ops::try_memory_first("softmax", arrays::peek("softmax", plan.array()),
                              exponents(plan).dtype());
        const Array weights = exp(below_the_top(plan));
        const graph::NodePtr total = ops::float_sums(
            plan,
            {{.terms = ops::node_in(weights), .result = weights.dtype(), .stores_terms = true}})[0];
        return (weights / plan.finish(total)).astype(core::inexact_type(plan.array().dtype()));
      },
      [](const ops::ReductionBackward& b) {
        return b.result * (b.cotangent - b.total(b.cotangent * b.result));
      },
      ops::whole_lines_only);
}

Array log_softmax(const Array& x, const Axes& axes) {
  const ops::ReductionCall call("log_softmax", x, axes, true);
  const auto compute = [](const ops::ReductionPlan& plan) {
    const Array shifted = below_the_top(plan);
    return (shifted - log(sum(exp(shifted), ops::listed_axes(plan.axes()), {.keepdims = true})))
        .astype(core::inexact_type(plan.array().dtype()));
  };
  if (stream::is_streamed(x)) return compute({call, x});
  return ops::reduction(
      call, x, compute,
      [](const ops::ReductionBackward& b) {
        return b.cotangent - exp(b.result) * b.total(b.cotangent);
      },
      ops::whole_lines_only);
}

}  // namespace shardwise
