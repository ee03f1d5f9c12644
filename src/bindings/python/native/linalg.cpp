// Products, factorisations, iterative solvers and Fourier transforms.

#include "topics.hpp"

namespace shardwise::python {
namespace {

void bind_products(nb::module_& m) {
  define(m, "matmul", matmul);
  define(m, "dot", dot);
  define(m, "outer", outer);
  define(m, "einsum", einsum);
  define(m, "tensordot",
         [](const Array& a, const Array& b, const std::vector<int>& of_a,
            const std::vector<int>& of_b) { return tensordot(a, b, of_a, of_b); });
  define(m, "vecdot", vecdot);
  define(m, "cross", cross);
  define(m, "diagonal", [](const Array& x, std::int64_t offset, int first, int second) {
    return diagonal(x, {offset, first, second});
  });
}

void bind_factorisations(nb::module_& m) {
  define(m, "cholesky", [](const Array& a, bool upper) { return linalg::cholesky(a, {upper}); });
  define(m, "eigvalsh", [](const Array& a, bool upper) { return linalg::eigvalsh(a, {upper}); });
  define(m, "solve", linalg::solve);
  define(m, "inv", linalg::inv);
  define(m, "det", linalg::det);
  define(m, "eigvals", linalg::eigvals);
  define(m, "svdvals", linalg::svdvals);
  define(m, "matrix_power", linalg::matrix_power);
  define(m, "matrix_rank",
         [](const Array& a, Maybe<double> rtol) { return linalg::matrix_rank(a, {rtol}); });
  define(m, "pinv", [](const Array& a, Maybe<double> rtol) { return linalg::pinv(a, {rtol}); });
  define(m, "slogdet", [](const Array& a) {
    const auto [sign, logarithm] = linalg::slogdet(a);
    return Arrays{sign, logarithm};
  });
  define(m, "eig", [](const Array& a) {
    const auto [values, vectors] = linalg::eig(a);
    return Arrays{values, vectors};
  });
  define(m, "eigh", [](const Array& a, bool upper) {
    const auto [values, vectors] = linalg::eigh(a, {upper});
    return Arrays{values, vectors};
  });
  define(m, "svd", [](const Array& a, bool full_matrices) {
    const auto [u, s, vh] = linalg::svd(a, {full_matrices});
    return Arrays{u, s, vh};
  });
  define(m, "qr", [](const Array& a, linalg::QrMode mode) {
    const auto [q, r] = linalg::qr(a, mode);
    return Arrays{q, r};
  });
  define(m, "randomized_svd",
         [](const Array& a, std::int64_t count, std::int64_t oversamples, int iterations,
            const random::Key& key) {
           const auto [u, s, vh] = linalg::randomized_svd(a, count, {oversamples, iterations, key});
           return Arrays{u, s, vh};
         });
  define(m, "lstsq", [](const Array& a, const Array& b, Maybe<double> rtol) {
    const auto [x, residuals, rank, s] = linalg::lstsq(a, b, {rtol});
    return Arrays{x, residuals, rank, s};
  });
  define(m, "vector_norm", [](const Array& x, const AxisList& axes, bool keepdims, double ord) {
    return linalg::vector_norm(x, axes_of(axes), {keepdims, ord});
  });
  define(m, "matrix_norm", [](const Array& x, bool keepdims, Maybe<double> ord, bool nuclear) {
    return linalg::matrix_norm(x, {keepdims, ord, nuclear});
  });
}

linalg::LinearOperator operator_of(nb::handle function) {
  return [function](const Array& x) {
    Array result;
    call_python(Others::may_communicate, [&] { result = nb::cast<Array>(function(x)); });
    return result;
  };
}

std::tuple<Array, bool, std::int64_t, double> solve_iteratively(
    bool is_cg, nb::handle a, const Array& b, const Maybe<Array>& x0, double rtol, double atol,
    Maybe<std::int64_t> max_iterations, const Maybe<nb::handle>& preconditioner,
    std::int64_t restart, bool must_converge) {
  const linalg::KrylovOptions options{or_none(x0),
                                      rtol,
                                      atol,
                                      max_iterations,
                                      preconditioner ? operator_of(*preconditioner) : nullptr,
                                      restart,
                                      must_converge};
  const auto [x, converged, iterations, residual] =
      (is_cg ? linalg::cg : linalg::gmres)(operator_of(a), b, options);
  return {x, converged, iterations, residual};
}

void bind_fourier(nb::module_& m) {
  for (const auto& row : {std::pair{"fft", &fft::fft},
                          {"ifft", &fft::ifft},
                          {"rfft", &fft::rfft},
                          {"irfft", &fft::irfft},
                          {"hfft", &fft::hfft},
                          {"ihfft", &fft::ihfft}}) {
    m.def(
        row.first,
        [transform = row.second](const Array& x, Maybe<std::int64_t> n, int axis, fft::Norm norm) {
          return transform(x, {n, axis, norm});
        },
        nb::call_guard<Unlocked>());
  }
  for (const auto& row : {std::pair{"fftn", &fft::fftn},
                          {"ifftn", &fft::ifftn},
                          {"rfftn", &fft::rfftn},
                          {"irfftn", &fft::irfftn}}) {
    m.def(
        row.first,
        [transform = row.second](const Array& x, const Maybe<Extents>& s, const AxisList& axes,
                                 fft::Norm norm, bool keep_split) {
          return transform(x, {s, axes_of(axes), norm, keep_split});
        },
        nb::call_guard<Unlocked>());
  }
  define(m, "fftshift", [](const Array& x, const AxisList& axes, bool is_inverse) {
    return (is_inverse ? fft::ifftshift : fft::fftshift)(x, axes_of(axes));
  });
}

}  // namespace

void bind_linalg(nb::module_& m) {
  bind_products(m);
  bind_factorisations(m);
  define(m, "solve_iteratively", solve_iteratively);
  bind_fourier(m);
}

}  // namespace shardwise::python
