// What follows from the singular values: ranks, pseudo-inverses, least squares and norms.

#include <fmt/format.h>

#include <algorithm>

#include <shardwise/creation.hpp>
#include <shardwise/dtype_info.hpp>
#include <shardwise/elementwise.hpp>
#include <shardwise/linalg.hpp>
#include <shardwise/manipulation.hpp>
#include <shardwise/reduction.hpp>

#include "core/text.hpp"
#include "ops/align.hpp"
#include "ops/arguments.hpp"
#include "ops/linalg/matrices.hpp"
#include "ops/linalg/tall_qr.hpp"
#include "ops/unsplit.hpp"

namespace shardwise::linalg {
namespace {

using ops::adjoint;

double tolerance_of(const char* name, const Array& a, const RankOptions& options,
                    std::int64_t epsilons) {
  ops::check_arguments(name, arrays::peek(name, a).distribution, [&] {
    if (options.rtol.value_or(0) >= 0) return;
    throw ArgumentError(fmt::format("{}: rtol is {}, not 0 or more", name, *options.rtol));
  });
  return options.rtol.value_or(finfo(a.dtype()).eps * static_cast<double>(epsilons));
}

std::int64_t longer_side(const Array& a) { return std::max(a.shape()[-2], a.shape()[-1]); }

Array is_significant(const Array& s, double rtol) {
  return s > (s.shape()[-1] > 0 ? rtol * s.slice({ellipsis, Range{0, 1}}) : s);
}

Array reciprocals(const Array& s, double rtol) { return where(is_significant(s, rtol), 1 / s, 0); }

/// For the gradient `left @ adjoint(right)` of `inverse`, the pseudo-inverse of `a`. No product has
/// the longer side twice.
Array pinv_rule(const Array& a, const Array& inverse, const Array& left, const Array& right) {
  const Array x = matmul(inverse, right);
  const Array y = matmul(adjoint(inverse), left);
  return matmul(right - matmul(a, x), adjoint(matmul(inverse, y))) - matmul(y, adjoint(x)) +
         matmul(matmul(adjoint(inverse), x), adjoint(left - matmul(adjoint(a), y)));
}

/// `x`, the residuals, the rank and the singular values.
std::vector<Array> compute_lstsq(Array a, Array b, double rtol) {
  const std::int64_t n = a.shape()[1];
  Array beyond = zeros({b.shape()[1]}, {.dtype = core::real_type(a.dtype()), .device = a.device()});
  if (a.shape()[0] >= 2 * n && a.size() > 0) {
    // The reflections that make `a` a triangle are applied to `b` on the way, and no Q is kept.
    const Array r = ops::unsplit(ops::TallQr("lstsq", concatenate({a, b}, 1), false).r());
    a = r.slice({Range{0, n}, Range{0, n}});
    b = r.slice({Range{0, n}, Range{n, {}}});
    beyond = sum(square(abs(r.slice({Range{n, {}}, Range{n, {}}}))), 0);
  }
  ops::require_finite("lstsq", a);
  const auto [u, s, vh] = svd(a, {.full_matrices = false});
  const Array x = matmul(adjoint(vh), expand_dims(reciprocals(s, rtol), 1) * matmul(adjoint(u), b));
  return {ops::unsplit(x), ops::unsplit(beyond + sum(square(abs(b - matmul(a, x))), 0)),
          sum(is_significant(s, rtol)), s};
}

}  // namespace

Array matrix_rank(const Array& a, const RankOptions& options) {
  constexpr const char* name = "matrix_rank";
  if (arrays::peek(name, a).shape.size() < 2) return any(a != 0).astype(int64);
  const Array matrices = ops::as_matrices(name, a, ops::Sides::any);
  const double rtol = tolerance_of(name, matrices, options, longer_side(a));
  return sum(is_significant(svdvals(matrices), rtol), -1);
}

Array pinv(const Array& a, const RankOptions& options) {
  constexpr const char* name = "pinv";
  const Array matrices = ops::as_matrices(name, a, ops::Sides::any);
  // NumPy's 1e-15, in the precision at hand.
  const double rtol = tolerance_of(name, matrices, options, 5);
  const auto compute = [rtol](arrays::Inputs in) {
    const auto [u, s, vh] = svd(in[0], {.full_matrices = false});
    return matmul(adjoint(vh) * expand_dims(reciprocals(s, rtol), -2), adjoint(u));
  };
  const auto rule = [](const arrays::Backward& back, const Array& gradient) {
    const Array& x = back.inputs[0];
    const Array identity =
        eye(std::min(x.shape()[-2], x.shape()[-1]), {}, {.dtype = x.dtype(), .device = x.device()});
    return x.shape()[-2] >= x.shape()[-1] ? pinv_rule(x, back.result, identity, adjoint(gradient))
                                          : pinv_rule(x, back.result, gradient, identity);
  };
  return arrays::primitive(name, arrays::Replay::repeated, {matrices}, compute,
                           ops::in_gradients(rule));
}

LstsqResult lstsq(const Array& a, const Array& b, const RankOptions& options) {
  constexpr const char* name = "lstsq";
  const core::Dims& shape = arrays::peek(name, a).shape;
  const core::Dims& sides = arrays::peek(name, b).shape;
  ops::check_arguments(name, ops::leading_distribution(name, a, b), [&] {
    ops::check_same_device(name, a.device(), b.device());
    if (shape.size() == 2 && (sides.size() == 1 || sides.size() == 2) && shape[0] == sides[0])
      return;
    throw ArgumentError(
        fmt::format("lstsq: the shapes are {} and {}, but must be those of a matrix, and of a "
                    "vector or a matrix with as many rows",
                    core::to_text(shape), core::to_text(sides)));
  });
  const Array left = ops::as_matrices(name, a, ops::Sides::any);
  const Array right =
      ops::as_matrices(name, b.ndim() == 1 ? expand_dims(b, 1) : b, ops::Sides::any);
  const DType dtype = promote_types(left.dtype(), right.dtype());
  const double rtol = tolerance_of(name, left.astype(dtype), options, longer_side(a));
  const auto rule = [rtol](const arrays::Backward& back, const Array& gradient) {
    const Array& matrix = back.inputs[0];
    const Array& given = back.inputs[1];
    if (back.output == 0) {
      const Array inverse = pinv(matrix, {rtol});
      return back.input == 0 ? pinv_rule(matrix, inverse, gradient, given)
                             : matmul(adjoint(inverse), gradient);
    }
    if (back.output == 1) {
      const Array of_b = 2 * gradient * (given - matmul(matrix, back.results[0]));
      return back.input == 1 ? of_b : -matmul(of_b, adjoint(back.results[0]));
    }
    if (back.input == 1) return Array();
    const auto [u, s, vh] = svd(matrix, {.full_matrices = false});
    return matmul(u * gradient, vh);
  };
  const std::vector<Array> results = arrays::primitive(
      name, arrays::Replay::repeated, {left.astype(dtype), right.astype(dtype)},
      [rtol](arrays::Inputs in) { return compute_lstsq(in[0], in[1], rtol); },
      ops::in_gradients(rule));
  return {b.ndim() == 1 ? squeeze(results[0], 1) : results[0], results[1], results[2], results[3]};
}

Array vector_norm(const Array& x, const Axes& axes, const VectorNormOptions& options) {
  const auto [keepdims, order] = options;
  if (order == 2) return norm(x, axes, {keepdims});
  const std::vector<int> listed = core::axes_in(
      core::resolve_axes("vector_norm", axes, arrays::peek("vector_norm", x).shape.size()));
  if (listed.empty()) return norm(expand_dims(x, 0), 0, {.ord = order});
  // The norm of a vector is that of the norms of its parts, except where entries are counted.
  Array result = x;
  for (const int axis : listed) {
    result = norm(result, axis, {true, order == 0 && axis != listed[0] ? 1 : order});
  }
  return keepdims ? result : squeeze(result, listed);
}

Array matrix_norm(const Array& x, const MatrixNormOptions& options) {
  constexpr const char* name = "matrix_norm";
  const Array matrices = ops::as_matrices(name, x, ops::Sides::any);
  if (!options.nuclear) return norm(x, {-2, -1}, {options.keepdims, options.ord});
  if (options.ord) throw ArgumentError("matrix_norm: give ord or nuclear, but not both");
  const Array total = sum(svdvals(matrices), -1);
  return options.keepdims ? expand_dims(total, {-2, -1}) : total;
}

}  // namespace shardwise::linalg
