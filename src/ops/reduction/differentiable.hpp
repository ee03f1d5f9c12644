// Reductions as primitives, and what their derivative rules share.
#pragma once

#include <shardwise/elementwise.hpp>

#include "array/primitive.hpp"
#include "ops/reduction/merging.hpp"
#include "ops/reduction/reduction_plan.hpp"
#include "stream/streamed.hpp"

namespace shardwise::ops {

/// What the derivative rule of a reduction is given. Its methods are recorded like public ones.
class ReductionBackward {
 public:
  ReductionBackward(const ReductionCall& call, const arrays::Backward& backward)
      : x(backward.inputs[0]),
        result(backward.result),
        cotangent(backward.cotangent),
        call_(call) {}

  Axes axes() const { return listed_axes(call_.axes); }
  bool keepdims() const { return call_.keepdims; }
  double terms() const { return static_cast<double>(ReductionPlan(call_, x).terms()); }
  /// `reduced`, which is shaped and split like the result, repeated to be like `x`.
  Array spread(const Array& reduced) const;
  /// `reduced / count` in the dtype of `reduced`, which need not hold the count.
  static Array over(const Array& reduced, const Operand& count);
  /// The sum of an array like `x`, shaped like the result.
  Array total(const Array& like_x) const;

  const Array& x;
  const Array& result;
  const Array& cotangent;

 private:
  ReductionCall call_;
};

inline Merging whole_lines_only(const ReductionPlan& /*all*/) { return {}; }

/// `compute(plan)` as a primitive. Both functions capture by value; `rule` may be `no_derivative`.
/// `merging` is called for a streamed array, with its plan.
template <class Compute, class Rule, class GivesMerging>
auto reduction(const ReductionCall& call, const Array& x, Compute compute, Rule rule,
               GivesMerging merging) {
  using Result = std::invoke_result_t<Compute&, const ReductionPlan&>;
  if (stream::is_streamed(x)) [[unlikely]] {
    std::vector<Array> found = reduce_streamed(
        call, x, [=](const ReductionPlan& lines) { return std::vector<Array>{compute(lines)}; },
        merging(ReductionPlan(call, x)));
    if constexpr (std::is_same_v<Result, Array>) {
      if (!found.empty()) return Array(found[0]);
    } else {
      if (!found.empty()) return found;
    }
  }
  const auto planned = [=](arrays::Inputs in) {
    const Array terms = arrays::in_memory(call.name, in[0]);
    return compute(ReductionPlan(call, terms));
  };
  const arrays::Inputs inputs(&x, 1);
  if constexpr (std::is_null_pointer_v<Rule>) {
    return arrays::primitive(call.name, arrays::Replay::captured, inputs, planned, rule);
  } else {
    return arrays::primitive(
        call.name, arrays::Replay::captured, inputs, planned,
        [=](const arrays::Backward& backward) { return rule(ReductionBackward(call, backward)); });
  }
}

}  // namespace shardwise::ops
