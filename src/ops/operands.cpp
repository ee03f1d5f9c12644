#include "ops/operands.hpp"

#include <fmt/format.h>

#include <utility>

#include "core/text.hpp"
#include "ops/align.hpp"

namespace shardwise::ops {

graph::NodePtr number_node(const char* operation, const Scalar& number, DType dtype,
                           const Device& device) {
  if (!core::fits(number, dtype)) {
    throw ArgumentError({Cause::overflow},
                        fmt::format("{}: the integer {} is out of range for {}; use a wider dtype",
                                    operation, core::to_text(number), dtype_name(dtype)));
  }
  return graph::constant(device, dtype, {}, number);
}

Operands::Operands(const char* operation, std::initializer_list<const Operand*> operands)
    : operation_(operation), operands_(operands) {
  core::SmallVector<const arrays::Handle*, 3> handles;
  for (const Operand* operand : operands) {
    if (operand->array() == nullptr) continue;
    const arrays::Handle& handle = arrays::handle_of(operation, *operand->array());
    if (handles.empty()) device_ = handle.node->device;
    check_same_device(operation, device_, handle.node->device);
    shape_ = core::broadcast_shapes(operation, shape_, handle.shape);
    handles.push_back(&handle);
  }
  if (handles.empty()) device_ = default_device();
  distribution_ = result_distribution(handles, shape_);
}

DType Operands::common_type() const {
  const Operand* a = operands_[operands_.size() - 2];
  const Operand* b = operands_.back();
  if (a->array() == nullptr) std::swap(a, b);
  const DType first =
      a->array() != nullptr ? a->array()->dtype() : core::default_type(*a->scalar());
  if (b->array() != nullptr) return promote_types(first, b->array()->dtype());
  return core::promote_weak(first, *b->scalar());
}

graph::NodePtr Operands::node(std::size_t i, DType dtype) const {
  if (const Scalar* value = operands_[i]->scalar()) return number(*value, dtype);
  const arrays::Handle& handle = arrays::handle_of(operation_, *operands_[i]->array());
  return graph::cast(aligned(operation_, handle, distribution_, shape_), dtype);
}

graph::NodePtr Operands::number(const Scalar& value, DType dtype) const {
  return number_node(operation_, value, dtype, device_);
}

Array Operands::result(graph::NodePtr node) const {
  return arrays::make_array(std::move(node), distribution_);
}

}  // namespace shardwise::ops
