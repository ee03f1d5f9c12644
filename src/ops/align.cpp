#include "ops/align.hpp"

#include <fmt/format.h>

#include <bit>
#include <shardwise/error.hpp>

#include "collective/common_value.hpp"
#include "collective/pieces.hpp"
#include "collective/reshard.hpp"
#include "core/text.hpp"

namespace shardwise::ops {

using arrays::Distribution;
using arrays::Handle;

namespace {

/// The axes of `x` that are not broadcast in a result of that shape.
core::AxisMask spanning_axes(const Handle& x, const core::Dims& shape) {
  core::AxisMask axes = 0;
  for (std::size_t axis = 0; axis < x.shape.size(); ++axis) {
    if (x.shape[axis] == shape[axis + shape.size() - x.shape.size()]) axes |= core::axis_bit(axis);
  }
  return axes;
}

std::pair<int, int> fineness(const Distribution& cut) {
  return {cut.blocks(), std::popcount(cut.axes())};
}

Distribution shifted(const Distribution& cut, std::ptrdiff_t by) {
  return by == 0 ? cut : cut.mapped([by](int axis) { return axis + static_cast<int>(by); });
}

}  // namespace

void check_same_device(const char* operation, const Device& a, const Device& b) {
  if (a != b) {
    throw ArgumentError(
        fmt::format("{}: one operand is on {} and another on {}; move one with to()", operation,
                    core::to_text(a), core::to_text(b)));
  }
}

Distribution result_distribution(std::span<const Handle* const> operands, const core::Dims& shape) {
  const auto spanning = [&](const Handle& x) {
    if (x.shape == shape) return x.distribution;
    return shifted(x.distribution.only(spanning_axes(x, shape)),
                   std::ssize(shape) - std::ssize(x.shape));
  };
  Distribution result;
  for (const Handle* x : operands) {
    Distribution own = spanning(*x);
    if (result.layout() == Layout::local || fineness(own) > fineness(result))
      result = std::move(own);
  }
  if (result.is_split() && result.replicas() == 1) return result;
  for (const Handle* x : operands) {
    if (result.is_split()) result = result.completed_by(spanning(*x));
  }
  for (const Handle* x : operands) {
    if (!x->distribution.is_split()) continue;
    const Distribution own = shifted(x->distribution, std::ssize(shape) - std::ssize(x->shape));
    result = result.completed_by(own.balanced(own.axes(), shape));
  }
  return result;
}

void check_operand(const char* operation, const Handle& x, const Distribution& result) {
  const Distribution& own = x.distribution;
  if (!result.is_split()) {
    if (!own.is_split()) return;
    throw ArgumentError(fmt::format(
        "{}: the value is split, but the array it goes into is not; all_gather it first",
        operation));
  }
  if (own.layout() == Layout::per_rank) {
    throw ArgumentError(fmt::format(
        "{}: one operand is split and another differs from rank to rank; make that one a split "
        "array with join, or one common value with all_reduce",
        operation));
  }
  if (!own.is_split()) {
    collective::expect_common_operand(operation, x.node, result.communicator());
  } else if (own.communicator() != result.communicator()) {
    throw ArgumentError(fmt::format(
        "{}: the operands are split over different communicators; create them on the same one",
        operation));
  }
}

void check_operand(const char* operation, const Array& x, const arrays::Distribution& result) {
  if (arrays::streamed_values(x) == nullptr || x.layout() != Layout::local)
    check_operand(operation, arrays::peek(operation, x), result);
}

graph::NodePtr moved(const char* operation, const Handle& x, const Distribution& to) {
  const Distribution& own = x.distribution;
  if (own == to) return x.node;
  if (own.covers(to))
    return graph::slice(x.node, core::relative_to(to.box(x.shape), own.box(x.shape)));
  return collective::reshard(comm::Call(operation), x, to, collective::Storage::deferred);
}

graph::NodePtr aligned(const char* operation, const Handle& x, const Distribution& result,
                       const core::Dims& shape) {
  check_operand(operation, x, result);
  if (!result.is_split()) return x.node;
  if (x.shape == shape) return moved(operation, x, result);
  const std::ptrdiff_t leading = std::ssize(shape) - std::ssize(x.shape);
  return moved(operation, x, shifted(result.only(spanning_axes(x, shape) << leading), -leading));
}

graph::NodePtr on_every_rank(const char* operation, const Handle& x, const Distribution& beside) {
  check_operand(operation, x, beside);
  return moved(operation, x, {});
}

}  // namespace shardwise::ops
