// Changing an array: `set`, `assign` and the compound operators.

#include <fmt/format.h>

#include <algorithm>
#include <vector>

#include <shardwise/manipulation.hpp>

#include "array/primitive.hpp"
#include "core/text.hpp"
#include "graph/concatenation.hpp"
#include "ops/align.hpp"
#include "ops/arguments.hpp"
#include "ops/elementwise/arithmetic.hpp"
#include "ops/shape/indexing.hpp"
#include "stream/streamed.hpp"

namespace shardwise {
namespace {

using arrays::Distribution;
using arrays::handle_of;
using arrays::peek;
using program::Operation;

/// A local array that takes in per-rank values becomes per-rank.
Distribution after_taking(const Distribution& target, const Distribution& value) {
  return target.layout() == Layout::local && value.layout() == Layout::per_rank ? value : target;
}

void relabel(Array& x, const graph::NodePtr& node, const Distribution& distribution) {
  if (x.layout() != distribution.layout()) x = arrays::make_array(node, distribution);
}

Array number_for(const char* name, const Array& target, const Scalar& number) {
  const graph::Node& node = *peek(name, target).node;
  return arrays::make_array(ops::number_node(name, number, node.dtype, node.device));
}

/// A transform must see the old value and the new one, so there a change makes a new array.
template <class Change, class Rule>
void record_change(const char* name, Array& x, const Array& value, Change change, Rule rule) {
  if (graph::is_lent(*peek(name, x).node)) {
    throw ArgumentError(fmt::format(
        "{}: borrowed memory cannot be changed inside grad or jit; change a copy() of it", name));
  }
  const auto changed = [change](arrays::Inputs in) {
    Array result = in[0];
    change(result, in[1]);
    return result;
  };
  x = arrays::primitive(name, arrays::Replay::captured, {x, value}, changed, std::move(rule));
}

void check_update(const char* name, const arrays::Handle& x, const core::Dims& shape, DType dtype) {
  if (shape != x.shape) {
    throw ArgumentError(fmt::format("{}: the result has shape {}, but the array has shape {}", name,
                                    core::to_text(shape), core::to_text(x.shape)));
  }
  if (core::kind_of(dtype) > core::kind_of(x.node->dtype)) {
    throw ArgumentError(
        {Cause::dtype},
        fmt::format(
            "{}: the result is {}, which an array of {} cannot take without loss; use astype", name,
            dtype_name(dtype), dtype_name(x.node->dtype)));
  }
}

template <class Value>
void update(const char* name, Operation operation, Array (*combine)(Operand, Operand), Array& x,
            const Value& given) {
  if (stream::is_streamed(x)) {
    const Array result = combine(x, given);
    check_update(name, peek(name, x), peek(name, result).shape, result.dtype());
    x = result.astype(x.dtype());
    return;
  }
  if (arrays::is_recording()) {
    const Array result = combine(x, given);
    check_update(name, peek(name, x), peek(name, result).shape, result.dtype());
    if (x.layout() != Layout::split) ops::check_operand(name, peek(name, result), {});
    return x.assign(result);
  }
  const arrays::Handle& handle = handle_of(name, x);
  // Asked first, because the operands below are copies of `x`.
  const graph::NodePtr in_place =
      arrays::changes_in_place(x) ? arrays::writable_node(name, x) : nullptr;
  const Operand self = x;
  const Operand value = given;
  const ops::Operands both(name, {&self, &value});
  const DType own = handle.node->dtype;
  const DType dtype = ops::arithmetic_type(operation, both);
  check_update(name, handle, both.shape(), dtype);

  Distribution distribution = handle.distribution;
  graph::NodePtr other;
  if (const Array* array = value.array()) {
    const arrays::Handle& source = handle_of(name, *array);
    other = graph::cast(ops::aligned(name, source, distribution, handle.shape), dtype);
    distribution = after_taking(distribution, source.distribution);
  } else {
    other = both.node(1, dtype);
  }
  const graph::NodePtr result = graph::apply(operation, {graph::cast(handle.node, dtype), other});
  if (in_place) {
    graph::write(in_place, result);
    relabel(x, in_place, distribution);
  } else {
    x = arrays::make_array(graph::cast(result, own), distribution);
  }
}

}  // namespace

Array ops::fitted(const char* name, const Array& target, const Array& value,
                  const core::Dims& shape) {
  const core::Dims& own = peek(name, value).shape;
  ops::check_same_device(name, target.device(), value.device());
  for (std::size_t back = 1; back <= own.size(); ++back) {
    const std::int64_t extent = own[own.size() - back];
    if (extent != 1 && (back > shape.size() || extent != shape[shape.size() - back])) {
      throw ArgumentError(fmt::format("{}: a value of shape {} does not broadcast to shape {}",
                                      name, core::to_text(own), core::to_text(shape)));
    }
  }
  if (own.size() <= shape.size()) return value;
  return value.slice(std::vector<Selector>(own.size() - shape.size(), 0));
}

void Array::set(const Selection& selection, const Array& value) & {
  if (arrays::streamed_values(*this) != nullptr) *this = arrays::in_memory("set", *this);
  const arrays::Handle& x = peek("set", *this);
  core::Slice slice;
  core::Dims added;
  Array source;
  ops::check_arguments("set", x.distribution, [&] {
    slice = core::resolve("set", selection, x.shape, &added);
    core::Dims shape = core::sliced_extents(slice);
    for (const std::int64_t axis : added) shape.insert(axis, 1);
    source = ops::fitted("set", *this, value, shape);
  });
  if (arrays::is_recording()) {
    return record_change(
        "set", *this, source,
        [selection](Array& to, const Array& from) { to.set(selection, from); },
        [selection](const arrays::Backward& back) {
          if (back.input == 1) return back.cotangent.slice(selection);
          Array rest = back.cotangent.copy();
          rest.set(selection, 0);
          return rest;
        });
  }

  const std::int64_t selected_axes = std::ssize(core::sliced_extents(slice)) + std::ssize(added);
  for (const std::int64_t axis : added) {
    const auto from_end = static_cast<int>(axis - selected_axes);
    if (source.ndim() >= -from_end) source = squeeze(source, from_end);
  }
  // The value is turned to fit a slice that runs forward along the split axes and keeps them.
  for (int axis = ndim() - 1, after = 0; axis >= 0; after += slice[axis--].dropped ? 0 : 1) {
    if (!x.distribution.cuts(axis)) continue;
    core::Stride& along = slice[axis];
    const bool has_axis = source.ndim() > after;
    if (has_axis && along.dropped) source = expand_dims(source, -1 - after);
    if (has_axis && along.step < 0) source = flip(source, -1 - after);
    along = {along.start + (along.count - 1) * std::min<std::int64_t>(along.step, 0),
             std::abs(along.step), along.count};
  }

  const ops::SliceInPlace part = ops::slice_in_place(x, slice);
  const arrays::Handle& given = handle_of("set", source);
  const graph::NodePtr piece = ops::aligned("set", given, part.distribution, part.shape);
  const Distribution distribution = after_taking(x.distribution, given.distribution);
  if (!arrays::changes_in_place(*this)) {
    *this = arrays::make_array(graph::replaced(x.node, part.local, piece), distribution);
    return;
  }
  const graph::NodePtr node = arrays::writable_node("set", *this);
  graph::write(graph::slice(node, part.local), piece);
  relabel(*this, node, distribution);
}

void Array::set(const Selection& selection, Scalar value) & {
  set(selection, number_for("set", *this, value));
}

void Array::assign(const Array& value) & {
  const arrays::Handle& x = peek("assign", *this);
  const Array source = ops::fitted("assign", *this, value, x.shape);
  if (arrays::is_recording()) {
    return record_change(
        "assign", *this, source, [](Array& to, const Array& from) { to.assign(from); },
        [](const arrays::Backward& back) { return back.input == 1 ? back.cotangent : Array(); });
  }
  const arrays::Handle& given = handle_of("assign", source);
  const graph::NodePtr piece = ops::aligned("assign", given, x.distribution, x.shape);
  const Distribution distribution = after_taking(x.distribution, given.distribution);
  if (!arrays::changes_in_place(*this)) {
    const graph::NodePtr whole = graph::broadcast(piece, x.node->shape);
    *this = arrays::make_array(graph::detach(graph::cast(whole, x.node->dtype)), distribution);
    return;
  }
  const graph::NodePtr node = arrays::writable_node("assign", *this);
  graph::write(node, piece);
  relabel(*this, node, distribution);
}

void Array::assign(Scalar value) & { assign(number_for("assign", *this, value)); }

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are operators
#define SHARDWISE_COMPOUND(symbol, plain, operation)                     \
  Array& Array::operator symbol(const Array& value)& {                   \
    update(#symbol, Operation::operation, operator plain, *this, value); \
    return *this;                                                        \
  }                                                                      \
  Array& Array::operator symbol(Scalar value)& {                         \
    update(#symbol, Operation::operation, operator plain, *this, value); \
    return *this;                                                        \
  }
// NOLINTEND(bugprone-macro-parentheses)
SHARDWISE_COMPOUND(+=, +, add)
SHARDWISE_COMPOUND(-=, -, subtract)
SHARDWISE_COMPOUND(*=, *, multiply)
SHARDWISE_COMPOUND(/=, /, divide)
#undef SHARDWISE_COMPOUND

}  // namespace shardwise
