// Conjugate gradients and GMRES. Each runs in cycles that begin with the true residual, so the
// verdict never rests on a recurrence that has drifted.

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <complex>

#include <shardwise/creation.hpp>
#include <shardwise/elementwise.hpp>
#include <shardwise/linalg.hpp>
#include <shardwise/manipulation.hpp>
#include <shardwise/reduction.hpp>

#include "array/primitive.hpp"
#include "core/text.hpp"
#include "ops/arguments.hpp"

namespace shardwise::linalg {
namespace {

using Complex = std::complex<double>;

Array inner_product(const Array& a, const Array& b) { return sum(conj(a) * b); }

/// The iterations' own derivative is not that of the solution, so `grad` must not follow them.
/// A vector that stayed streamed would be computed again from all earlier ones in each iteration.
Array as_constant(const char* name, const Array& x) {
  if (!arrays::is_differentiating()) return arrays::in_memory(name, x);
  return arrays::primitive(
      name, arrays::Replay::captured, {x}, [](arrays::Inputs in) { return in[0]; },
      arrays::zero_derivative);
}

class Krylov {
 public:
  /// One cycle from that residual, of that norm. It gives why no further one can help, or null.
  using Cycle = const char* (Krylov::*)(Array residual, double size);

  Krylov(const char* name, const LinearOperator& a, const Array& b, const KrylovOptions& options)
      : name_(name), a_(a), options_(options) {
    ops::check_arguments(name, arrays::peek(name, b).distribution, [&] {
      if (!a || !(options.rtol >= 0) || !(options.atol >= 0) || options.restart < 1 ||
          options.max_iterations.value_or(0) < 0) {
        throw ArgumentError(fmt::format(
            "{}: it takes a function, tolerances and max_iterations from 0, and a restart from 1, "
            "but got rtol {}, atol {}, max_iterations {} and restart {}",
            name, options.rtol, options.atol, options.max_iterations.value_or(10 * b.size()),
            options.restart));
      }
    });
    b_ = as_constant(name, core::is_inexact(b.dtype()) ? b : b.astype(float64));
    x_ = options.x0.has_value()
             ? checked("x0", options.x0).astype(promote_types(options.x0.dtype(), b_.dtype()))
             : zeros_like(b_);
    most_ = options.max_iterations.value_or(10 * b.size());
    allowed_ = std::max(options.rtol * norm(b_).item<double>(), options.atol);
  }

  KrylovResult solve(Cycle cycle) {
    const char* obstacle = nullptr;
    for (double before = HUGE_VAL;;) {
      Array residual = b_ - checked("the function's result", a_(x_));
      const auto size = norm(residual).item<double>();
      if (size <= allowed_ && std::isfinite(size)) return {x_, true, iterations_, size};
      if (!std::isfinite(size)) obstacle = "a NaN or an infinity turned up";
      if (obstacle == nullptr && iterations_ >= most_) obstacle = "max_iterations is used up";
      if (obstacle == nullptr && size >= before) obstacle = "the residual has stopped falling";
      if (obstacle != nullptr) return give_up(obstacle, size);
      before = size;
      obstacle = (this->*cycle)(std::move(residual), size);
    }
  }

  const char* conjugate_gradients(Array r, double size) {
    // Squares of the residual itself could overflow or underflow. A power of 2 scales exactly.
    const double unit = std::ldexp(1.0, std::ilogb(size));
    r = r / unit;
    Array p;
    Array alignment;
    while (iterations_ < most_ && size > allowed_) {
      const Array z = preconditioned(r);
      const Array next = real(inner_product(r, z));
      p = p.has_value() ? z + (next / alignment) * p : z;
      alignment = next;
      evaluate({x_, p});
      const Array q = checked("the function's result", a_(p));
      const Array curvature = real(inner_product(p, q));
      if (alignment.item<double>() <= 0) return "the preconditioner is not positive definite";
      if (curvature.item<double>() <= 0) return "the operator is not positive definite";
      const Array step = alignment / curvature;
      x_ = x_ + (step * unit) * p;
      r = r - step * q;
      evaluate({r});
      size = norm(r).item<double>() * unit;
      ++iterations_;
    }
    return nullptr;
  }

  const char* minimal_residuals(Array r, double size) {
    std::vector<Array> basis = {r / size};
    r = Array();
    // The Hessenberg matrix by columns, kept triangular by these rotations, and its right side.
    std::vector<std::vector<Complex>> columns;
    std::vector<std::pair<Complex, Complex>> rotations;
    std::vector<Complex> side = {size};
    const auto rotate = [](const std::pair<Complex, Complex>& by, Complex& upper, Complex& lower) {
      const auto [c, s] = by;
      std::tie(upper, lower) =
          std::pair(std::conj(c) * upper + std::conj(s) * lower, c * lower - s * upper);
    };
    const char* obstacle = nullptr;
    while (iterations_ < most_ && std::ssize(columns) < options_.restart &&
           std::abs(side.back()) > allowed_) {
      std::vector<Complex> column = orthogonalise(basis);
      ++iterations_;
      const std::size_t j = columns.size();
      for (std::size_t i = 0; i < j; ++i) rotate(rotations[i], column[i], column[i + 1]);
      const double length = std::hypot(std::abs(column[j]), std::abs(column[j + 1]));
      if (!(length > 0)) {
        obstacle = length == 0 ? "the operator is singular" : "a NaN or an infinity turned up";
        break;
      }
      rotations.emplace_back(column[j] / length, column[j + 1] / length);
      column[j] = length;
      side.emplace_back();
      rotate(rotations[j], side[j], side[j + 1]);
      columns.push_back(std::move(column));
    }
    Array change = zeros_like(x_);
    for (std::size_t j = columns.size(); j-- > 0;) {
      const Complex weight = side[j] / columns[j][j];
      for (std::size_t i = 0; i < j; ++i) side[i] -= weight * columns[j][i];
      change = change + basis[j] * (core::is_complex(basis.back().dtype()) ? Scalar(weight)
                                                                           : Scalar(weight.real()));
    }
    x_ = x_ + preconditioned(change);
    return obstacle;
  }

 private:
  Array checked(const char* what, const Array& x) const {
    const core::Dims& shape = arrays::peek(name_, x).shape;
    const core::Dims& wanted = arrays::peek(name_, b_).shape;
    if (shape == wanted) return as_constant(name_, x);
    throw ArgumentError(fmt::format("{}: {} has shape {}, but b has shape {}", name_, what,
                                    core::to_text(shape), core::to_text(wanted)));
  }

  Array preconditioned(const Array& r) const {
    return options_.preconditioner
               ? checked("the preconditioner's result", options_.preconditioner(r))
               : r;
  }

  /// Adds a vector to the basis by modified Gram-Schmidt, and gives its column.
  std::vector<Complex> orthogonalise(std::vector<Array>& basis) const {
    Array w = checked("the function's result", a_(preconditioned(basis.back())));
    std::vector<Array> entries;
    entries.reserve(basis.size() + 1);
    for (const Array& v : basis) {
      evaluate({w});
      w = w - entries.emplace_back(inner_product(v, w)) * v;
    }
    evaluate({w});
    basis.push_back(w / entries.emplace_back(norm(w)));
    return stack(entries).to_vector<Complex>();
  }

  KrylovResult give_up(const char* obstacle, double size) const {
    if (!options_.must_converge) return {x_, false, iterations_, size};
    throw LinAlgError(
        fmt::format("{}: it has not converged, since {}: after {} iterations the residual is "
                    "{:.3g}, and {:.3g} is allowed",
                    name_, obstacle, iterations_, size, allowed_));
  }

  const char* name_;
  const LinearOperator& a_;
  const KrylovOptions& options_;
  Array b_;
  Array x_;
  std::int64_t most_ = 0;
  double allowed_ = 0;
  std::int64_t iterations_ = 0;
};

KrylovResult solved(const char* name, Krylov::Cycle cycle, const LinearOperator& a, const Array& b,
                    const KrylovOptions& options) {
  KrylovResult result = Krylov(name, a, b, options).solve(cycle);
  if (!arrays::is_differentiating()) return result;
  // The residual depends on all that the solution does, so `grad` refuses just when it must.
  result.x = arrays::primitive(
      name, arrays::Replay::captured, {result.x, b - a(result.x)},
      [](arrays::Inputs in) { return in[0]; }, arrays::no_derivative);
  return result;
}

}  // namespace

KrylovResult cg(const LinearOperator& a, const Array& b, const KrylovOptions& options) {
  return solved("cg", &Krylov::conjugate_gradients, a, b, options);
}

KrylovResult gmres(const LinearOperator& a, const Array& b, const KrylovOptions& options) {
  return solved("gmres", &Krylov::minimal_residuals, a, b, options);
}

}  // namespace shardwise::linalg
