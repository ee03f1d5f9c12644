#pragma once

#include <cstdint>

#include "array/handle.hpp"
#include "comm/call.hpp"
#include "core/function_ref.hpp"
#include "graph/reduce.hpp"
#include "ops/arguments.hpp"
#include "ops/dtypes.hpp"

namespace shardwise::ops {

/// The arguments that every reduction has, checked.
struct ReductionCall {
  /// `operation` is a literal.
  ReductionCall(const char* operation, const Array& x, const Axes& over, bool keep);

  const char* name;
  core::AxisMask axes = 0;
  bool keepdims;
};

inline Axes listed_axes(core::AxisMask axes) { return core::axes_in(axes); }

/// What every reduction works out from its arguments, and how its result becomes an array.
class ReductionPlan {
 public:
  /// `x` outlives this.
  ReductionPlan(const ReductionCall& call, const Array& x);

  /// The same reduction of an array that is shaped and split alike, and outlives the plan.
  ReductionPlan of(const Array& other) const { return {call_, other}; }

  const Array& array() const { return array_; }
  const graph::NodePtr& node() const { return x_.node; }
  core::AxisMask axes() const { return call_.axes; }
  /// The dtype of the elements, or float64 for integers and bools.
  DType inexact_dtype() const { return mean_type(node()->dtype); }
  /// Of this rank's result, with the reduced axes at extent 1.
  core::Dims result_shape() const;
  /// How many elements go into each result: in all, and on this rank.
  std::int64_t terms() const { return graph::term_count(x_.shape, axes()); }
  std::int64_t local_terms() const { return graph::term_count(x_.node->shape, axes()); }
  /// Whether a split axis is among the reduced ones.
  bool spans_ranks() const { return (x_.distribution.axes() & axes()) != 0; }
  /// These two are of the result, with the reduced axes at extent 1.
  arrays::Distribution distribution() const { return x_.distribution.only(~axes()); }
  core::Dims largest_result() const;

  /// Collective. Combines what `partial` gives on the ranks that share its terms. All agree on the
  /// other arguments.
  graph::NodePtr over_ranks(Op op, DType result, core::FunctionRef<graph::NodePtr()> partial,
                            double ddof = 0) const;
  /// Collective. Runs `work` under an agreement of its own.
  void prepare(core::FunctionRef<void()> work, double ddof = 0) const;
  /// `reduced` has the reduced axes at extent 1.
  Array finish(const graph::NodePtr& reduced) const;
  /// Throws ArgumentError if there is nothing to reduce.
  void require_terms() const;
  /// Throws ArgumentError for complex numbers.
  void require_real() const;

 private:
  comm::Call agreed_call(double ddof) const;

  ReductionCall call_;
  const Array& array_;
  const arrays::Handle& x_;
};

}  // namespace shardwise::ops
