#include <shardwise/linalg.hpp>

#include <fmt/format.h>

#include <numeric>
#include <vector>

#include <shardwise/elementwise.hpp>
#include <shardwise/error.hpp>
#include <shardwise/manipulation.hpp>

#include "array/primitive.hpp"
#include "core/text.hpp"
#include "ops/align.hpp"
#include "ops/arguments.hpp"
#include "ops/linalg/contraction.hpp"
#include "ops/linalg/local_product.hpp"
#include "ops/linalg/streamed_linalg.hpp"
#include "stream/streamed.hpp"

namespace shardwise {
namespace {

using arrays::Distribution;
using arrays::Handle;

void check_contracted_axes(const char* name, const core::Dims& a, const core::Dims& b) {
  if (a.empty() || b.empty()) {
    throw ArgumentError(
        fmt::format("{}: the shapes are {} and {}, but each operand needs an axis; scale with *",
                    name, core::to_text(a), core::to_text(b)));
  }
  const std::size_t inner = b.size() - std::min<std::size_t>(b.size(), 2);
  if (a.back() != b[inner]) {
    throw ArgumentError(fmt::format(
        "{}: shapes {} and {} do not fit: axis {} of the first has {} elements, but axis {} of the "
        "second has {}",
        name, core::to_text(a), core::to_text(b), a.size() - 1, a.back(), inner, b[inner]));
  }
}

void check_operands(const char* name, const Handle& a, const Handle& b) {
  check_contracted_axes(name, a.shape, b.shape);
  for (std::size_t back = 3; back <= std::min(a.shape.size(), b.shape.size()); ++back) {
    const std::int64_t left = a.shape[a.shape.size() - back];
    const std::int64_t right = b.shape[b.shape.size() - back];
    if (left == right || left == 1 || right == 1) continue;
    throw ArgumentError(
        fmt::format("{}: shapes {} and {} do not fit: the axes before the last two must broadcast",
                    name, core::to_text(a.shape), core::to_text(b.shape)));
  }
  ops::check_same_device(name, a.node->device, b.node->device);
  const Distribution& left = a.distribution;
  const Distribution& right = b.distribution;
  if (!left.is_split() && !right.is_split()) return;
  if (left.layout() == Layout::per_rank || right.layout() == Layout::per_rank) {
    throw ArgumentError(fmt::format(
        "{}: one operand is split and the other differs from rank to rank; make that one a split "
        "array with join, or one common value with all_reduce",
        name));
  }
  if (left.is_split() && right.is_split() && left.communicator() != right.communicator()) {
    throw ArgumentError(fmt::format(
        "{}: the operands are split over different communicators; create them on the same one",
        name));
  }
}

/// Axis `i` of the result is axis `axes[i]` of `x`, or a new one where that is -1.
Handle rearranged(const Handle& x, const core::Dims& axes) {
  Handle result = {graph::permute(x.node, axes), x.distribution.permuted(axes), {}};
  for (const std::int64_t axis : axes) result.shape.push_back(axis < 0 ? 1 : x.shape[axis]);
  return result;
}

/// With `ndim` axes, of which the last two are a matrix's.
Handle as_matrices(const Handle& x, DType dtype, std::size_t ndim, bool is_column) {
  Handle typed = {graph::cast(x.node, dtype), x.distribution, x.shape};
  if (x.shape.size() == ndim) return typed;
  core::Dims axes(ndim, -1);
  std::iota(axes.end() - x.shape.size(), axes.end(), 0);
  if (is_column) std::swap(axes[ndim - 2], axes[ndim - 1]);
  return rearranged(typed, axes);
}

Array multiply_matrices(const char* name, const Handle& a, const Handle& b) {
  ops::check_arguments(name, (a.distribution.is_split() ? a : b).distribution,
                       [&] { check_operands(name, a, b); });
  const DType dtype = promote_types(a.node->dtype, b.node->dtype);
  const bool a_is_row = a.shape.size() == 1;
  const bool b_is_column = b.shape.size() == 1;
  const std::size_t ndim = std::max({a.shape.size(), b.shape.size(), std::size_t{2}});
  ops::Contraction product = {
      name, as_matrices(a, dtype, ndim, false), as_matrices(b, dtype, ndim, b_is_column), {}};
  product.shape = ops::product_shape(product.a.shape, product.b.shape);
  core::check_extents(name, product.shape);

  Handle c = ops::contract(product);
  if (a_is_row || b_is_column) {
    core::Dims kept(ndim - 2);
    std::iota(kept.begin(), kept.end(), 0);
    if (!a_is_row) kept.push_back(product.rows_axis());
    if (!b_is_column) kept.push_back(product.columns_axis());
    c = rearranged(c, kept);
  }
  return arrays::make_array(std::move(c.node), std::move(c.distribution));
}

Array product_derivative(const arrays::Backward& step) {
  const Array& wanted = step.inputs[step.input];
  // One local matrix meets every shard whole, so its cotangent is a sum over the shards.
  const bool by_shards =
      step.may_share && step.result.layout() == Layout::split &&
      !arrays::peek("matmul", step.inputs[1 - step.input]).distribution.is_on_grid() &&
      wanted.layout() == Layout::local && wanted.ndim() <= 2;
  const Array a = by_shards ? step.inputs[0].local() : step.inputs[0];
  const Array b = by_shards ? step.inputs[1].local() : step.inputs[1];
  Array cotangent = by_shards ? step.cotangent.local() : step.cotangent;
  if (b.ndim() == 1) cotangent = expand_dims(cotangent, -1);
  if (a.ndim() == 1) cotangent = expand_dims(cotangent, -2);
  // A vector's cotangent is left as a row, which is that vector broadcast.
  if (step.input == 0) {
    return matmul(cotangent, b.ndim() == 1 ? expand_dims(b, 0) : matrix_transpose(b));
  }
  const Array rows = a.ndim() == 1 ? expand_dims(a, 0) : a;
  return b.ndim() == 1 ? matmul(matrix_transpose(cotangent), rows)
                       : matmul(matrix_transpose(rows), cotangent);
}

Array recorded_product(const char* name, const Array& a, const Array& b) {
  if (stream::is_streamed(a) || stream::is_streamed(b)) {
    ops::check_arguments(name, ops::leading_distribution(name, a, b), [&] {
      check_operands(name, arrays::peek(name, a), arrays::peek(name, b));
    });
    for (const Array* x : {&a, &b})
      ops::check_operand(name, *x, ops::leading_distribution(name, a, b));
    if (Array product = ops::streamed_product(name, a, b); product.has_value()) return product;
  }
  return arrays::primitive(
      name, arrays::Replay::captured, {a, b},
      [name](arrays::Inputs x) {
        return multiply_matrices(name, arrays::handle_of(name, x[0]),
                                 arrays::handle_of(name, x[1]));
      },
      product_derivative);
}

}  // namespace

Array matmul(const Array& a, const Array& b) { return recorded_product("matmul", a, b); }

Array dot(const Array& a, const Array& b) {
  const core::Dims& left = arrays::peek("dot", a).shape;
  const core::Dims& right = arrays::peek("dot", b).shape;
  if (left.empty() || right.empty()) return a * b;
  if (left.size() == 1 || right.size() <= 2) return recorded_product("dot", a, b);

  // Each stack gets batch axes of its own, and then the rows move back to follow those of `a`.
  ops::check_arguments("dot", ops::leading_distribution("dot", a, b),
                       [&] { check_contracted_axes("dot", left, right); });
  Array spread = a;
  for (std::size_t axis = 2; axis < right.size(); ++axis) spread = expand_dims(spread, -3);
  std::vector<int> axes = core::axes_in(core::axis_bit(spread.ndim()) - 1);
  std::rotate(axes.begin() + a.ndim() - 2, axes.end() - 2, axes.end() - 1);
  return transpose(recorded_product("dot", spread, b), axes);
}

}  // namespace shardwise
