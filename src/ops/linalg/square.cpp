// Square matrices: cholesky, solve, inv, determinants and eigenvalues.

#include <fmt/format.h>

#include <shardwise/creation.hpp>
#include <shardwise/elementwise.hpp>
#include <shardwise/linalg.hpp>
#include <shardwise/manipulation.hpp>
#include <shardwise/reduction.hpp>

#include "ops/align.hpp"
#include "ops/arguments.hpp"
#include "ops/linalg/large_square.hpp"
#include "ops/linalg/matrices.hpp"
#include "ops/unsplit.hpp"

namespace shardwise::linalg {
namespace {

using arrays::Backward;
using arrays::Inputs;
using arrays::Replay;
using ops::adjoint;
using ops::Arrays;
using ops::Nodes;
using ops::Vectors;
using Matrices = std::span<const graph::NodePtr>;

Array square_matrices(const char* name, const Array& a) {
  return ops::as_matrices(name, a, ops::Sides::equal);
}

/// A result of the shape of `model`, where that is.
Array placed_like(const Array& model, const Array& x) {
  const std::optional<Split> split = model.split();
  if (split) return ops::placed(x, *split).to(model.device());
  return ops::unsplit(x).to(model.device());
}

/// One matrix from `a`, which is split as that is.
Array matrix_of(const char* name, const Array& a, Array (*over_ranks)(const char*, const Array&),
                ops::MatrixWork work) {
  const Arrays results = ops::choose_solver(
      name, a, [&] { return Arrays{over_ranks(name, a)}; },
      [&] { return ops::on_whole_matrices(name, {a}, {a.split()}, work); });
  return a.layout() == Layout::split ? placed_like(a, results[0]) : results[0];
}

// As in JAX, the answer is the Hermitian one, though only one triangle is read.
Array cholesky_rule(const Backward& back, const Array& gradient) {
  const Array inverse = inv(back.result);
  const Array lower = tril(matmul(adjoint(back.result), gradient));
  const Array hermitian = 0.5 * (lower + adjoint(tril(lower, -1)));
  return matmul(adjoint(inverse), matmul(hermitian, inverse));
}

Array compute_solve(const Array& a, const Array& b) {
  static constexpr const char* name = "solve";
  if (a.layout() == Layout::local && ops::is_split_matrix(b) && b.split_axes() == std::vector{1}) {
    // Each rank has whole columns.
    const arrays::Handle& sides = arrays::handle_of(name, b);
    const graph::NodePtr matrix =
        ops::on_every_rank(name, arrays::handle_of(name, a), sides.distribution);
    graph::NodePtr x;
    sides.distribution.group().prepare(comm::Call(name),
                                       [&] { x = ops::local_solve(name, matrix, sides.node); });
    return arrays::make_array(x, sides.distribution);
  }
  const auto on_one_rank = [&] {
    return ops::on_whole_matrices(name, {a, b}, {b.split()}, [](Matrices own) {
      return Nodes{ops::local_solve(name, own[0], own[1])};
    });
  };
  if (b.size() == 0) return on_one_rank()[0];
  return ops::choose_solver(
      name, a, [&] { return Arrays{placed_like(b, ops::large_solve(name, a, b))}; },
      on_one_rank)[0];
}

Array solve_rule(const Backward& back, const Array& gradient) {
  const Array of_b = solve(adjoint(back.inputs[0]), gradient);
  return back.input == 1 ? of_b : -matmul(of_b, adjoint(back.result));
}

/// With these leading axes.
Array stacked(const Array& x, core::Dims batch) {
  batch.push_back(x.shape()[-2]);
  batch.push_back(x.shape()[-1]);
  return core::to_dims(x.shape()) == batch ? x : broadcast_to(x, core::to_shape(batch));
}

Arrays compute_slogdet(const Array& a) {
  return ops::on_whole_matrices("slogdet", {a}, {{}, {}}, [](Matrices own) {
    const Nodes factors = ops::local_lu(own[0]);
    const Array pivots = arrays::make_array(factors[1]);
    const Array entries = linalg::diagonal(arrays::make_array(factors[0]));
    const Array is_swapped =
        pivots != arange(1, pivots.shape()[-1] + 1, {.device = pivots.device()});
    const Array signs = sign(entries);
    // A singular matrix has the sign 0, and never -0.
    const Array phase = prod(where(is_swapped, -signs, signs), -1) + 0;
    return Nodes{arrays::handle_of("slogdet", phase).node,
                 arrays::handle_of("slogdet", sum(log(abs(entries)), -1)).node};
  });
}

Array slogdet_rule(const Backward& back, const Array& gradient) {
  Array factor = gradient;
  if (back.output == 0) {
    if (!core::is_complex(back.result.dtype())) return {};
    factor = imag(conj(back.result) * gradient) * Scalar(std::complex<double>(0, 1));
  }
  return expand_dims(factor, {-2, -1}) * adjoint(inv(back.inputs[0]));
}

Arrays compute_eigh(const char* name, const Array& a, Vectors vectors) {
  ops::require_finite(name, tril(a));
  std::vector<std::optional<Split>> places(1);
  if (vectors != Vectors::none) places.push_back(a.split());
  Arrays results = ops::choose_solver(
      name, a, [&] { return ops::large_eigh(name, a, vectors); },
      [&] {
        return ops::on_whole_matrices(name, {a}, places, [&](Matrices own) {
          return ops::local_eigh(name, own[0], vectors);
        });
      });
  results[0] = results[0].to(a.device());
  if (vectors == Vectors::none) return results;
  results[1] = results[1] * conj(ops::leading_phases(results[1], -2));
  if (a.layout() == Layout::split) results[1] = placed_like(a, results[1]);
  return results;
}

Array eigh_rule(const Backward& back, const Array& gradient) {
  const Array v = back.results.size() > 1 ? back.results[1] : eigh(back.inputs[0]).eigenvectors;
  if (back.output == 0) return matmul(v * expand_dims(gradient, -2), adjoint(v));
  const Array& w = back.results[0];
  const Array inner = matmul(adjoint(v), gradient);
  const Array is_own = ops::diagonal_mask(w, w.shape()[-1]);
  const Array gaps = where(is_own, 1, expand_dims(w, -2) - expand_dims(w, -1));
  return matmul(v, matmul(where(is_own, 0, 0.5 * (inner - adjoint(inner)) / gaps), adjoint(v)));
}

Arrays hermitian_spectrum(const char* name, const Array& given, const TriangleOptions& options,
                          Vectors vectors) {
  const Array a = square_matrices(name, given);
  Arrays results = arrays::primitive(
      name, Replay::repeated, {options.upper ? adjoint(a) : a},
      [=](Inputs in) { return compute_eigh(name, in[0], vectors); }, ops::in_gradients(eigh_rule));
  if (options.upper && vectors != Vectors::none && a.layout() == Layout::split) {
    results[1] = placed_like(a, results[1]);
  }
  return results;
}

Arrays general_spectrum(const char* name, const Array& a, Vectors vectors) {
  const auto compute = [=](Inputs in) {
    ops::require_finite(name, in[0]);
    std::vector<std::optional<Split>> places(1);
    if (vectors != Vectors::none) places.push_back(in[0].split());
    return ops::on_whole_matrices(
        name, {in[0]}, places, [&](Matrices own) { return ops::local_eig(name, own[0], vectors); });
  };
  return arrays::primitive(name, Replay::repeated, {square_matrices(name, a)}, compute,
                           arrays::no_derivative);
}

}  // namespace

Array cholesky(const Array& a, const TriangleOptions& options) {
  static constexpr const char* name = "cholesky";
  const Array matrices = square_matrices(name, a);
  if (options.upper) return adjoint(cholesky(adjoint(matrices)));
  const auto compute = [](Inputs in) {
    return tril(matrix_of(name, in[0], ops::large_cholesky,
                          [](Matrices own) { return Nodes{ops::local_cholesky(name, own[0])}; }));
  };
  return arrays::primitive(name, Replay::repeated, {matrices}, compute,
                           ops::in_gradients(cholesky_rule));
}

Array solve(const Array& a, const Array& b) {
  constexpr const char* name = "solve";
  const core::Dims& sides = arrays::peek(name, b).shape;
  if (sides.size() == 1) return squeeze(solve(a, expand_dims(b, -1)), -1);
  const Array left = square_matrices(name, a);
  const Array right = ops::as_matrices(name, b, ops::Sides::any);
  const core::Dims& shape = arrays::peek(name, a).shape;
  core::Dims batch;
  ops::check_arguments(name, ops::leading_distribution(name, a, b), [&] {
    ops::check_same_device(name, a.device(), b.device());
    if (sides[sides.size() - 2] != shape.back()) {
      throw ArgumentError(
          fmt::format("solve: the matrix has {} rows, but the right-hand side has {}", shape.back(),
                      sides[sides.size() - 2]));
    }
    batch = core::broadcast_shapes(name, {shape.begin(), shape.end() - 2},
                                   {sides.begin(), sides.end() - 2});
  });
  const DType dtype = promote_types(left.dtype(), right.dtype());
  return arrays::primitive(
      name, Replay::repeated,
      {stacked(left.astype(dtype), batch), stacked(right.astype(dtype), batch)},
      [](Inputs in) { return compute_solve(in[0], in[1]); }, ops::in_gradients(solve_rule));
}

Array inv(const Array& a) {
  static constexpr const char* name = "inv";
  const auto compute = [](Inputs in) {
    return matrix_of(name, in[0], ops::large_inv, [](Matrices own) {
      const graph::Node& x = *own[0];
      const Array identity = eye(x.shape.back(), {}, {.dtype = x.dtype, .device = x.device});
      return Nodes{ops::local_solve(
          name, own[0], graph::broadcast(arrays::handle_of(name, identity).node, x.shape))};
    });
  };
  const auto rule = [](const Backward& back, const Array& gradient) {
    return -matmul(adjoint(back.result), matmul(gradient, adjoint(back.result)));
  };
  return arrays::primitive(name, Replay::repeated, {square_matrices(name, a)}, compute,
                           ops::in_gradients(rule));
}

Array matrix_power(const Array& a, std::int64_t n) {
  square_matrices("matrix_power", a);
  if (n == 0) return where(ops::diagonal_mask(a, a.shape()[-1]), ones_like(a), zeros_like(a));
  Array power = n < 0 ? inv(a) : a;
  Array result;
  for (auto left = n < 0 ? -static_cast<std::uint64_t>(n) : static_cast<std::uint64_t>(n);;
       left /= 2) {
    if (left % 2 == 1) result = result.has_value() ? matmul(result, power) : power.copy();
    if (left == 1) return result;
    power = matmul(power, power);
  }
}

SlogdetResult slogdet(const Array& a) {
  const Arrays results = arrays::primitive(
      "slogdet", Replay::repeated, {square_matrices("slogdet", a)},
      [](Inputs in) { return compute_slogdet(in[0]); }, ops::in_gradients(slogdet_rule));
  return {results[0], results[1]};
}

Array det(const Array& a) {
  const auto [phase, logarithm] = slogdet(square_matrices("det", a));
  return phase * exp(logarithm);
}

EigResult eigh(const Array& a, const TriangleOptions& options) {
  const Arrays results = hermitian_spectrum("eigh", a, options, Vectors::full);
  return {results[0], results[1]};
}

Array eigvalsh(const Array& a, const TriangleOptions& options) {
  return hermitian_spectrum("eigvalsh", a, options, Vectors::none)[0];
}

EigResult eig(const Array& a) {
  const Arrays results = general_spectrum("eig", a, Vectors::full);
  return {results[0], results[1]};
}

Array eigvals(const Array& a) { return general_spectrum("eigvals", a, Vectors::none)[0]; }

}  // namespace shardwise::linalg
