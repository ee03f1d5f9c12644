#pragma once

#include <cstddef>
#include <initializer_list>

#include <shardwise/elementwise.hpp>

#include "array/handle.hpp"

namespace shardwise::ops {

/// A weak number as a 0-d node. Throws ArgumentError if it is an integer that `dtype` cannot hold.
graph::NodePtr number_node(const char* operation, const Scalar& number, DType dtype,
                           const Device& device);

/// The operands of one elementwise operation, checked against each other.
class Operands {
 public:
  /// They must outlive this. `operation` is a literal.
  Operands(const char* operation, std::initializer_list<const Operand*> operands);

  const char* operation() const { return operation_; }
  const core::Dims& shape() const { return shape_; }
  const Operand& operator[](std::size_t i) const { return *operands_[i]; }
  /// NumPy's `result_type` of the last two operands.
  DType common_type() const;
  /// This rank's part of operand `i`, cast to `dtype`. Collective if it must move.
  graph::NodePtr node(std::size_t i, DType dtype) const;
  graph::NodePtr number(const Scalar& value, DType dtype) const;
  Array result(graph::NodePtr node) const;

 private:
  const char* operation_;
  core::SmallVector<const Operand*, 3> operands_;
  Device device_ = Device::cpu();
  core::Dims shape_;
  arrays::Distribution distribution_;
};

}  // namespace shardwise::ops
