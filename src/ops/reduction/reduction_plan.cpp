#include "ops/reduction/reduction_plan.hpp"

#include <fmt/format.h>

#include "collective/reduce.hpp"
#include "core/text.hpp"
#include "graph/reduce.hpp"

namespace shardwise::ops {

ReductionCall::ReductionCall(const char* operation, const Array& x, const Axes& over, bool keep)
    : name(operation), keepdims(keep) {
  const arrays::Handle& handle = arrays::peek(name, x);
  check_arguments(name, handle.distribution,
                  [&] { axes = core::resolve_axes(name, over, handle.shape.size()); });
}

ReductionPlan::ReductionPlan(const ReductionCall& call, const Array& x)
    : call_(call), array_(x), x_(arrays::peek(call.name, x)) {}

core::Dims ReductionPlan::result_shape() const {
  return graph::reduced_shape(node()->shape, axes());
}

core::Dims ReductionPlan::largest_result() const {
  return graph::reduced_shape(x_.distribution.largest_block(x_.shape), axes());
}

void ReductionPlan::require_terms() const {
  check_arguments(call_.name, x_.distribution, [&] {
    if (terms() > 0) return;
    throw ArgumentError(
        fmt::format("{}: the reduced axes of shape {} have no elements to choose from", call_.name,
                    core::to_text(x_.shape)));
  });
}

void ReductionPlan::require_real() const {
  check_arguments(call_.name, x_.distribution, [&] {
    if (!core::is_complex(x_.node->dtype)) return;
    throw ArgumentError(
        fmt::format("{}: expected real numbers, but got {}; take abs, real or imag first",
                    call_.name, dtype_name(x_.node->dtype)));
  });
}

comm::Call ReductionPlan::agreed_call(double ddof) const {
  core::Dims listed;
  for (std::size_t axis = 0; axis < x_.shape.size(); ++axis) {
    if (core::has_axis(axes(), axis)) listed.push_back(static_cast<std::int64_t>(axis));
  }
  comm::Call call(call_.name);
  call.with("of shape", x_.shape).with("axes", listed);
  x_.distribution.describe(call);
  call.with("array number", x_.distribution.origin());
  if (ddof != 0) call.with("ddof", ddof);
  return call;
}

graph::NodePtr ReductionPlan::over_ranks(Op op, DType result,
                                         core::FunctionRef<graph::NodePtr()> partial,
                                         double ddof) const {
  return collective::reduce_over_ranks(x_.distribution.group(),
                                       agreed_call(ddof).with("result", result), op, partial,
                                       x_.distribution.ranks_along(axes()));
}

void ReductionPlan::prepare(core::FunctionRef<void()> work, double ddof) const {
  x_.distribution.group().prepare(agreed_call(ddof), work);
}

Array ReductionPlan::finish(const graph::NodePtr& reduced) const {
  if (call_.keepdims) return arrays::make_array(reduced, distribution());
  core::Dims kept;
  for (int axis = 0; axis < std::ssize(x_.shape); ++axis) {
    if (!core::has_axis(axes(), axis)) kept.push_back(axis);
  }
  return arrays::make_array(graph::permute(reduced, kept), distribution().permuted(kept));
}

}  // namespace shardwise::ops
