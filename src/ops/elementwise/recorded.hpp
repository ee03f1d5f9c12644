#pragma once

// An elementwise operation as a primitive. Its weak numbers are not inputs, but its rule sees them.

#include <functional>
#include <initializer_list>
#include <optional>
#include <span>
#include <vector>

#include "array/primitive.hpp"
#include "ops/operands.hpp"

namespace shardwise::ops {

/// Where a derivative is taken. Operands count from the one after the condition of `where`.
class Point {
 public:
  /// `numbers` has an entry for each operand, empty for those that are inputs.
  Point(const arrays::Backward& backward, std::span<const std::optional<Scalar>> numbers);

  /// The operand whose cotangent is wanted; -1 for the condition.
  int wanted() const { return wanted_; }
  /// In the dtype of the result unless that would drop an imaginary part, and an array even if it
  /// was given as a number.
  Array operand(int i) const;
  /// As it was given.
  const Operand& given(int i) const { return operands_[first_ + i]; }
  const Array& condition() const { return *operands_.front().array(); }
  const Array& result() const { return backward_.result; }
  const Array& cotangent() const { return backward_.cotangent; }

 private:
  const arrays::Backward& backward_;
  std::vector<Operand> operands_;
  int first_;
  int wanted_ = 0;
};

/// Gives the cotangent of `at.wanted()`, as an `arrays::Derivative` does. Null if there is none.
using Rule = Array (*)(const Point& at);
/// From the table of operations.
Rule rule_of(program::Operation operation);
Array zero_rule(const Point& at);

/// This rank's part of the result.
using Combination = graph::NodePtr (*)(program::Operation operation, const Operands& operands);

/// An operation on several operands. `name` is a literal.
Array combine(const char* name, program::Operation operation,
              std::initializer_list<const Operand*> operands, Combination node_of, Rule rule);

Array record_map(const char* name, const Array& x, Rule rule,
                 std::function<graph::NodePtr(const graph::NodePtr&)> node_of);

/// An operation on one array. `node_of` maps this rank's node to the result's, and captures by
/// value.
template <class NodeOf>
Array map(const char* name, const Array& x, Rule rule, NodeOf node_of) {
  if (arrays::is_recording() || arrays::streamed_values(x) != nullptr) [[unlikely]] {
    return record_map(name, x, rule, node_of);
  }
  const arrays::Handle& handle = arrays::handle_of(name, x);
  return arrays::make_array(node_of(handle.node), handle.distribution);
}

/// Throws as `handle_of` does.
inline void check_has_value(const char* name, const Array& x) {
  if (!x.has_value()) arrays::handle_of(name, x);
}

/// A 0-d constant with the dtype and device of `model`.
inline graph::NodePtr number_like(const graph::NodePtr& model, const Scalar& value) {
  return graph::constant(model->device, model->dtype, {}, value);
}

/// Empty for an array, a bool or a complex number.
std::optional<double> real_number(const Operand& operand);

}  // namespace shardwise::ops
