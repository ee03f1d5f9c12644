// Matrix products and linear algebra, with NumPy's names and meanings.
//
// The functions of the namespace `linalg` work on the last two axes. They take integers as float64,
// and 16-bit floats as float32. A call is Collective if an argument is split. A LinAlgError is then
// thrown on every rank, and the job can go on. Where no such error is named, a NaN gives NaN,
// though on a GPU `cholesky` may throw for it.
//
// **Where a matrix is factorised.** A local result has the same bits on every rank.
//
// - A matrix that is not split goes to LAPACK, or on a GPU to cuSOLVER, and the results are local.
//   `eig`, and stacks of many matrices of up to 64 x 64, are factorised on the host, since cuSOLVER
//   would start kernels for each.
// - Of a split stack, each rank factorises its own matrices in that way, and the results are split
//   on the stack's axes. A stack whose matrices are cut is first split on its longest other axis.
// - A tall or wide matrix, in `qr`, `svd` and what is made of them, goes through Householder TSQR
//   in blocks that fit a cache. Shards may have few rows or none. The long vectors are split, and
//   the other results are local. TSQR holds about twice the matrix, the argument included. It is as
//   accurate as LAPACK's QR, at condition 1e12 and with columns of zeros too.
// - A split matrix with 256 rows and columns or more goes to ScaLAPACK in `cholesky`, `solve`,
//   `inv`, `eigh` and `svd`. ScaLAPACK's `svd` is slow, so fewer than six ranks use it only if the
//   matrix does not fit one. Matrices come back split as the argument is, and values are local.
// - Any other split matrix goes to rank 0, and comes back in the same way. That is so in `det`,
//   `eig`, a complete `qr`, and a full `svd` that is not square.
//
// ScaLAPACK is optional. `SHARDWISE_SCALAPACK=FILE` names another library for one run, which must
// be built for the job's MPI. Without one the matrix goes to rank 0, and if it does not fit there,
// the error says what is missing. On a GPU it goes to rank 0's GPU, and to ScaLAPACK on the host
// only if it does not fit.
//
// In reproducible mode ScaLAPACK is not used, and TSQR cuts its blocks by the shape alone. The
// results then have the same bits at any rank count, on one kind of processor with one LAPACK.
//
// **Signs.** NumPy leaves signs to LAPACK. Here they are fixed, so that they do not change with the
// rank count or the device. In each vector of `eigh`, and each of the shorter side of `svd`, the
// first entry that has at least 0.7313 of the greatest magnitude is real and positive. Vectors of
// equal values are not unique, and may still differ.
//
// **Derivatives.** All functions have them except `eig`, `eigvals`, the iterative solvers, and the
// extra vectors of a complete `qr` or a full `svd`. As in JAX, the gradients of `cholesky` and
// `eigh` are Hermitian, though only one triangle is read. Where eigenvalues or singular values are
// equal, the gradient of their vectors is not finite. The derivatives of `det`, `slogdet` and `qr`
// throw LinAlgError for a matrix that exactly lacks rank.
//
// **The BLAS.** CMake looks for MKL, Cray LibSci, OpenBLAS, FlexiBLAS, BLIS, ArmPL and NVPL, in
// that order, and prefers each one's build with threads. `SHARDWISE_BLAS` names another file, as a
// CMake option or in the environment of one run. It must be a shared library with the CBLAS
// interface and 32-bit integers; larger extents are cut to fit.
//
// - The library is opened by the first product that needs it, and runs on `SHARDWISE_THREADS`
//   threads. If it has no threads, Shardwise's own each compute a block of the result.
// - An OpenBLAS that does not know the processor is told to use its AVX2 or AVX-512 kernels, unless
//   `OPENBLAS_CORETYPE` is set. With several threads it is loaded with
//   `OPENBLAS_THREAD_TIMEOUT=20`, unless that is set. These settings are visible only while the
//   library loads, and other threads may read the environment meanwhile.
// - OpenBLAS maps 128 MiB for each thread that works for it. Under a limit on address space, a
//   product runs on as many threads as there is room for. The first product needs about 210 MiB,
//   and is a MemoryError without that.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include <shardwise/array.hpp>
#include <shardwise/export.hpp>
#include <shardwise/random.hpp>

namespace shardwise {

/// NumPy's `a @ b`: products over the last two axes, broadcast over the others. A 1-d `a` is a row,
/// and a 1-d `b` is a column. Transposed and sliced operands are read where they lie, if one of
/// their last two axes is dense.
///
/// The result is split like the first operand that is split along a batch axis, else like the rows
/// of `a`, else like the columns of `b`. On a grid that holds for each dimension.
///
/// - If one operand is local, and the other is split along an axis that the result keeps, the call
///   is Matched. All other calls on split arrays are Collective.
/// - If only the contracted axis is split, as in `x.T @ x`, the result is local, and takes one
///   all-reduce. On a grid, a rank holds its whole line's part of the result until the sum is
///   formed.
/// - Of any other two split operands, one moves. If it has the result's split axis, it sends the
///   elements whose owner differs. Otherwise each rank gets all of it, in panels of 16 MiB, or of a
///   quarter of a block if that is more. A rank holds one panel of each operand at a time.
/// - Two matrices on one 2-D grid are multiplied by SUMMA. The result is split over both
///   dimensions, and has no replicas if they have none.
///
/// Floats are summed in their own precision, and 16-bit floats in float32, so the last digits
/// depend on the BLAS, the threads and the split. Integers wrap as in NumPy. A GPU uses cuBLAS,
/// without TF32. In reproducible mode the product is instead a reproducible `sum` of its terms,
/// formed in double precision without the BLAS. The contracted axis is then never cut into panels,
/// so a rank may hold a whole strip.
///
/// Where one operand is a transposed view of the other, one triangle is computed and the other is
/// copied from it; a GPU does so from 512 rows. If `x` is split on its rows and has 256 columns or
/// more, the ranks share the triangle of `x @ x.T` too.
[[nodiscard]] SHARDWISE_API Array matmul(const Array& a, const Array& b);

/// NumPy's `dot`: sums over the last axis of `a` and the second last (or only) axis of `b`, and
/// keeps all the other axes of both. With a 0-d operand it is `a * b`. Split as `matmul` is.
[[nodiscard]] SHARDWISE_API Array dot(const Array& a, const Array& b);

/// NumPy's `einsum`, with `...` and with or without `->`. Pairs of operands are multiplied as
/// matrices, those with the smallest product first.
[[nodiscard]] SHARDWISE_API Array einsum(std::string_view subscripts,
                                         const std::vector<Array>& operands);
/// Sums over the last `count` axes of `a` and the first `count` of `b`.
[[nodiscard]] SHARDWISE_API Array tensordot(const Array& a, const Array& b, int count = 2);
/// Sums over these axes, in pairs.
[[nodiscard]] SHARDWISE_API Array tensordot(const Array& a, const Array& b,
                                            const std::vector<int>& of_a,
                                            const std::vector<int>& of_b);
/// `sum(conj(a) * b)` along an axis of each. The other axes broadcast.
[[nodiscard]] SHARDWISE_API Array vecdot(const Array& a, const Array& b, int axis = -1);
/// Every element of `a` times every element of `b`, as a matrix.
[[nodiscard]] SHARDWISE_API Array outer(const Array& a, const Array& b);
/// The cross product of vectors of three elements along an axis.
[[nodiscard]] SHARDWISE_API Array cross(const Array& a, const Array& b, int axis = -1);
/// Matched. Swaps the last two axes.
[[nodiscard]] SHARDWISE_API Array matrix_transpose(const Array& x);

/// Chooses a diagonal. By default it lies in the first two axes, as in NumPy.
struct DiagonalOptions {
  std::int64_t offset = 0;  ///< How far it lies above the main one.
  int axis1 = 0;            ///< The axis of the rows.
  int axis2 = 1;            ///< The axis of the columns.
};
/// The elements of a diagonal. Its two axes are dropped, and the diagonal becomes the last axis.
[[nodiscard]] SHARDWISE_API Array diagonal(const Array& x, const DiagonalOptions& options = {});
/// The sum of a diagonal.
[[nodiscard]] SHARDWISE_API Array trace(const Array& x, const DiagonalOptions& options = {});

/// The functions of `numpy.linalg`, and two iterative solvers.
namespace linalg {

using shardwise::cross;
using shardwise::matmul;
using shardwise::matrix_transpose;
using shardwise::outer;
using shardwise::tensordot;
using shardwise::vecdot;

/// A diagonal of the last two axes, and its sum.
[[nodiscard]] SHARDWISE_API Array diagonal(const Array& x, std::int64_t offset = 0);
[[nodiscard]] SHARDWISE_API Array trace(const Array& x, std::int64_t offset = 0);

// ---- Square matrices

/// Chooses a triangle of a Hermitian matrix.
struct TriangleOptions {
  bool upper = false;  ///< Whether the upper triangle is read, and is filled by a Cholesky factor.
};
/// The Cholesky factor. Throws LinAlgError unless `a` is positive definite.
[[nodiscard]] SHARDWISE_API Array cholesky(const Array& a, const TriangleOptions& options = {});
/// The `x` of `a @ x = b`, split as `b` is. A 1-d `b` is one vector. Throws LinAlgError if `a` is
/// exactly singular.
[[nodiscard]] SHARDWISE_API Array solve(const Array& a, const Array& b);
/// The inverse. Throws LinAlgError if `a` is exactly singular.
[[nodiscard]] SHARDWISE_API Array inv(const Array& a);
/// The matrix to the power `n`. A negative power is one of the inverse, and throws as `inv` does.
[[nodiscard]] SHARDWISE_API Array matrix_power(const Array& a, std::int64_t n);

/// A determinant, as `sign * exp(logabsdet)`.
struct SlogdetResult {
  Array sign;
  Array logabsdet;
};
/// The sign of the determinant, and the logarithm of its magnitude.
[[nodiscard]] SHARDWISE_API SlogdetResult slogdet(const Array& a);
/// The determinant.
[[nodiscard]] SHARDWISE_API Array det(const Array& a);

/// The eigenvalues of a matrix, and its eigenvectors.
struct EigResult {
  Array eigenvalues;
  Array eigenvectors;  ///< Each column is a vector of length 1.
};
/// The eigenvalues of a Hermitian matrix in ascending order, with and without their vectors. Both
/// throw LinAlgError for a NaN or an infinity.
[[nodiscard]] SHARDWISE_API EigResult eigh(const Array& a, const TriangleOptions& options = {});
[[nodiscard]] SHARDWISE_API Array eigvalsh(const Array& a, const TriangleOptions& options = {});
/// The eigenvalues of any square matrix, with and without their vectors. They are in no order, and
/// are always complex. Both throw LinAlgError for a NaN or an infinity.
[[nodiscard]] SHARDWISE_API EigResult eig(const Array& a);
[[nodiscard]] SHARDWISE_API Array eigvals(const Array& a);

// ---- Matrices of any shape

/// What `qr` gives: a `q` with as many columns as the shorter side, a square `q`, or `r` alone.
enum class QrMode : int { reduced, complete, r };
/// The factors of `a = q @ r`.
struct QrResult {
  Array q;  ///< It has no value in the mode `r`.
  Array r;
};
/// The QR factorisation. The diagonal of `r` is real and not negative. Of a tall split matrix, `q`
/// is split on its rows and `r` is local.
[[nodiscard]] SHARDWISE_API QrResult qr(const Array& a, QrMode mode = QrMode::reduced);

/// The options of `svd`.
struct SvdOptions {
  /// As in NumPy, true makes `u` and `vh` square. Give false for a tall or wide matrix.
  bool full_matrices = true;
};
/// The factors of `a = u @ diag(s) @ vh`.
struct SvdResult {
  Array u;
  Array s;  ///< The singular values, in descending order.
  Array vh;
};
/// The singular value decomposition. Of a tall or wide split matrix, the long vectors are split and
/// the rest is local. A NaN or an infinity in `a` is a LinAlgError, here and in `svdvals`,
/// `randomized_svd`, `matrix_rank`, `pinv` and `lstsq`.
[[nodiscard]] SHARDWISE_API SvdResult svd(const Array& a, const SvdOptions& options = {});
/// The singular values alone.
[[nodiscard]] SHARDWISE_API Array svdvals(const Array& a);

/// The options of `randomized_svd`.
struct RandomizedSvdOptions {
  std::int64_t oversamples = 10;  ///< How many more random vectors are drawn than `count`.
  int iterations = 4;             ///< Each takes two more passes over `a`, and sharpens the result.
  random::Key key = random::Key(0);  ///< The key that draws them.
};
/// An estimate of the `count` leading triplets of one matrix, by Halko, Martinsson and Tropp's
/// method.
[[nodiscard]] SHARDWISE_API SvdResult randomized_svd(const Array& a, std::int64_t count,
                                                     const RandomizedSvdOptions& options = {});

/// Decides which singular values count as 0.
struct RankOptions {
  /// Singular values up to this multiple of the largest count as 0. If unset, it is the dtype's
  /// epsilon times the longer side, but for `pinv` only five times epsilon, as in NumPy. So give
  /// `pinv` a value for a long matrix that lacks rank, or use `lstsq`.
  std::optional<double> rtol = {};
};
/// The number of singular values that do not count as 0.
[[nodiscard]] SHARDWISE_API Array matrix_rank(const Array& a, const RankOptions& options = {});
/// The Moore-Penrose pseudo-inverse.
[[nodiscard]] SHARDWISE_API Array pinv(const Array& a, const RankOptions& options = {});

/// A least-squares solution.
struct LstsqResult {
  Array x;  ///< The shortest of the best solutions.
  /// The sum of squares of `b - a @ x` for each column of `b`. Unlike NumPy's, it is given for
  /// every rank and shape.
  Array residuals;
  Array rank;  ///< The rank of `a`.
  Array s;     ///< The singular values of `a`.
};
/// Solves `a @ x = b` by least squares, for one matrix `a` and a vector or a matrix `b`. The
/// results are local.
[[nodiscard]] SHARDWISE_API LstsqResult lstsq(const Array& a, const Array& b,
                                              const RankOptions& options = {});

// ---- Norms

/// The options of `vector_norm`, with NumPy's meanings.
struct VectorNormOptions {
  bool keepdims = false;
  double ord = 2;
};
/// The norm of all these axes together, as of one vector.
[[nodiscard]] SHARDWISE_API Array vector_norm(const Array& x, const Axes& axes = {},
                                              const VectorNormOptions& options = {});

/// The options of `matrix_norm`.
struct MatrixNormOptions {
  bool keepdims = false;
  /// It is 1, 2, infinity or one of their negatives. If unset, the norm is Frobenius's.
  std::optional<double> ord = {};
  bool nuclear = false;  ///< True gives the sum of the singular values instead.
};
/// The norm of each matrix.
[[nodiscard]] SHARDWISE_API Array matrix_norm(const Array& x,
                                              const MatrixNormOptions& options = {});

// ---- Iterative solvers

/// A linear function of arrays, such as a stencil, that stands for a matrix. The solvers read
/// values, so they cannot run under `jit`; pass them a function that `jit` has made instead.
using LinearOperator = std::function<Array(const Array&)>;

/// The options of `cg` and `gmres`.
struct KrylovOptions {
  Array x0 = {};  ///< The first guess. Without a value it is zeros.
  /// The solver has converged once `norm(b - a(x)) <= max(rtol * norm(b), atol)` holds for the true
  /// residual.
  double rtol = 1e-5;
  double atol = 0;
  std::optional<std::int64_t> max_iterations = {};  ///< If unset, it is ten times the size of `b`.
  LinearOperator preconditioner = {};               ///< An approximate inverse of `a`.
  std::int64_t restart = 30;                        ///< How many vectors `gmres` keeps.
  /// A solver that has not converged throws LinAlgError. With false, it gives the last iterate back
  /// instead.
  bool must_converge = true;
};
/// A solution, and how the solver reached it.
struct KrylovResult {
  Array x;  ///< It has the shape and the split of `b`, which may be a field of any shape.
  bool converged;
  std::int64_t iterations;
  double residual;  ///< `norm(b - a(x))`, computed from `x`.
};
/// Solves `a(x) = b` by conjugate gradients. `a` and the preconditioner must be Hermitian and
/// positive definite.
[[nodiscard]] SHARDWISE_API KrylovResult cg(const LinearOperator& a, const Array& b,
                                            const KrylovOptions& options = {});
/// Solves `a(x) = b` by restarted GMRES, preconditioned on the right.
[[nodiscard]] SHARDWISE_API KrylovResult gmres(const LinearOperator& a, const Array& b,
                                               const KrylovOptions& options = {});

}  // namespace linalg
}  // namespace shardwise
