// Factorisations through cuSOLVER. A stack's matrices are queued one after another, and the host
// waits once, for all their statuses.

#include <cusolverDn.h>
#include <fmt/format.h>

#include <algorithm>
#include <climits>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include <shardwise/error.hpp>

#include "backend/cuda/data_type.hpp"
#include "backend/cuda/driver.hpp"
#include "backend/cuda/gpu_backend.hpp"
#include "backend/cuda/shared_library.hpp"
#include "backend/gpu_counts.hpp"
#include "backend/lapack/factorisation.hpp"
#include "core/dtype.hpp"

#define SHARDWISE_WITH_QUERY(X, function) X(function) X(function##_bufferSize)
#define SHARDWISE_CUSOLVER_FUNCTIONS(X)     \
  X(cusolverDnCreate)                       \
  X(cusolverDnSetStream)                    \
  X(cusolverDnCreateParams)                 \
  X(cusolverDnXgetrs)                       \
  SHARDWISE_WITH_QUERY(X, cusolverDnXpotrf) \
  SHARDWISE_WITH_QUERY(X, cusolverDnXgetrf) \
  SHARDWISE_WITH_QUERY(X, cusolverDnXgeqrf) \
  SHARDWISE_WITH_QUERY(X, cusolverDnXsyevd) \
  SHARDWISE_WITH_QUERY(X, cusolverDnXgesvd) \
  SHARDWISE_WITH_QUERY(X, cusolverDnSorgqr) \
  SHARDWISE_WITH_QUERY(X, cusolverDnDorgqr) \
  SHARDWISE_WITH_QUERY(X, cusolverDnCungqr) \
  SHARDWISE_WITH_QUERY(X, cusolverDnZungqr)

namespace shardwise::backend::lapack {
namespace {

struct Cusolver {
// NOLINTNEXTLINE(bugprone-macro-parentheses): it is a name
#define SHARDWISE_DECLARE(function) decltype(&::function) function = nullptr;
  SHARDWISE_CUSOLVER_FUNCTIONS(SHARDWISE_DECLARE)
#undef SHARDWISE_DECLARE
};

Cusolver open_cusolver() {
  cuda::SharedLibrary library(cuda::fitting_files("cusolver", 1));
  Cusolver functions;
#define SHARDWISE_BIND(function) library.bind(functions.function, #function);
  SHARDWISE_CUSOLVER_FUNCTIONS(SHARDWISE_BIND)
#undef SHARDWISE_BIND
  if (!library.usable()) {
    throw DeviceError(fmt::format(
        "factorising a matrix on a GPU needs cuSOLVER: {}; load the CUDA module, or set CUDA_HOME",
        library.failure()));
  }
  return functions;
}

const Cusolver& cusolver() {
  static const Cusolver functions = open_cusolver();
  return functions;
}

void check_cusolver(cusolverStatus_t status) {
  if (status == CUSOLVER_STATUS_SUCCESS) return;
  const std::string message =
      fmt::format("cuSOLVER failed with status {}", static_cast<int>(status));
  if (status == CUSOLVER_STATUS_ALLOC_FAILED) throw MemoryError(message);
  throw DeviceError(message);
}

/// One GPU's handle. It lives until the process ends, like the back end.
struct Solver {
  explicit Solver(int gpu) : backend(cuda::gpu_backend(gpu)) {
    const cuda::ContextGuard guard(backend.context());
    if (cusolver().cusolverDnCreate(&handle) != CUSOLVER_STATUS_SUCCESS) {
      backend.release_unused();
      check_cusolver(cusolver().cusolverDnCreate(&handle));
    }
    check_cusolver(
        cusolver().cusolverDnSetStream(handle, static_cast<CUstream>(backend.stream().native)));
    check_cusolver(cusolver().cusolverDnCreateParams(&params));
  }

  cuda::GpuBackend& backend;
  cusolverDnHandle_t handle = nullptr;
  cusolverDnParams_t params = nullptr;
  std::mutex mutex;
};

class GpuJob {
 public:
  GpuJob(Solver& solver, const Factorisation& job) : solver_(solver), job_(job) {}

  bool run() {
    const std::lock_guard lock(solver_.mutex);
    const cuda::ContextGuard guard(solver_.backend.context());
    // Later calls for a matrix report only bad arguments, so their status goes to the spare one.
    std::vector<int> statuses(job_.count + 1);
    statuses_ = static_cast<int*>(take(statuses.size() * sizeof(int)));
    queue();
    solver_.backend.download(statuses.data(), statuses_, job_.count * sizeof(int));
    return job_.routine == Routine::lu || std::ranges::count(statuses, 0) == std::ssize(statuses);
  }

 private:
  /// It is given back when the job ends.
  void* take(std::size_t bytes) {
    Backend& backend = solver_.backend;
    bytes = std::max<std::size_t>(bytes, 1);
    const auto release = [&backend, bytes](void* memory) { backend.release(memory, bytes); };
    return memory_.emplace_back(backend.allocate(bytes), release).get();
  }

  /// `with(i, function, rest...)` calls a routine or its query on matrix `i`.
  template <class Query, class Function, class With>
  void for_each(Query query, Function function, With with) {
    std::size_t on_device = 0;
    std::size_t on_host = 0;
    check_cusolver(with(0, query, &on_device, &on_host));
    void* const work = take(on_device);
    for (std::int64_t i = 0; i < job_.count; ++i) {
      // Queued work may still use the host's part, so only a routine without one runs ahead.
      if (on_host > 0 && i > 0) solver_.backend.synchronize();
      host_work_.resize(on_host);
      check_cusolver(with(i, function, work, on_device, host_work_.data(), on_host, statuses_ + i));
      ++gpu_counts().library_calls;
    }
  }

  void queue() {
    const Cusolver& library = cusolver();
    switch (job_.routine) {
      case Routine::cholesky:
        return for_each(library.cusolverDnXpotrf_bufferSize, library.cusolverDnXpotrf,
                        [&](std::int64_t i, auto function, auto... rest) {
                          return function(handle_, params_, CUBLAS_FILL_MODE_LOWER, n_, type_,
                                          job_.a[i], n_, type_, rest...);
                        });
      case Routine::lu:
        return lu(job_.x);
      case Routine::solve:
        return solve();
      case Routine::qr:
        return qr();
      case Routine::eigh:
        return for_each(library.cusolverDnXsyevd_bufferSize, library.cusolverDnXsyevd,
                        [&](std::int64_t i, auto function, auto... rest) {
                          return function(handle_, params_,
                                          job_.columns > 0 ? CUSOLVER_EIG_MODE_VECTOR
                                                           : CUSOLVER_EIG_MODE_NOVECTOR,
                                          CUBLAS_FILL_MODE_LOWER, n_, type_, job_.a[i], n_,
                                          real_type_, job_.x[i], type_, rest...);
                        });
      case Routine::svd:
        return svd();
      case Routine::eig:
        throw DeviceError("eig: a general matrix is factorised on the host");
    }
  }

  void lu(const Members& pivots) {
    const Cusolver& library = cusolver();
    for_each(library.cusolverDnXgetrf_bufferSize, library.cusolverDnXgetrf,
             [&](std::int64_t i, auto function, auto... rest) {
               const auto call = [&](auto... own_pivots) {
                 return function(handle_, params_, n_, n_, type_, job_.a[i], n_, own_pivots...,
                                 type_, rest...);
               };
               // The query takes no pivots.
               if constexpr (sizeof...(rest) == 2) {
                 return call();
               } else {
                 return call(reinterpret_cast<std::int64_t*>(pivots[i]));
               }
             });
  }

  Members room_for_each(std::int64_t bytes) {
    return {static_cast<std::byte*>(take(bytes * job_.count)), bytes};
  }

  void solve() {
    const Members pivots = room_for_each(n_ * core::width_of(int64));
    lu(pivots);
    for (std::int64_t i = 0; i < job_.count; ++i) {
      check_cusolver(cusolver().cusolverDnXgetrs(handle_, params_, CUBLAS_OP_N, n_, job_.columns,
                                                 type_, job_.a[i], n_,
                                                 reinterpret_cast<std::int64_t*>(pivots[i]), type_,
                                                 job_.x[i], n_, statuses_ + job_.count));
    }
  }

  /// Copies the first `rows` of the first `columns` of each matrix, with zeros below the diagonal
  /// if `upper`.
  void copy_corner(const Members& to, std::int64_t rows, std::int64_t columns, bool upper) const {
    using program::Opcode;
    using program::Operation;
    const DType dtype = job_.dtype;
    program::Program program;
    program.code = {{.type = dtype, .args = {0, -1, -1}}};
    if (upper) {
      program.code.push_back({.opcode = Opcode::index, .type = int64, .args = {2, -1, -1}});
      program.code.push_back({.opcode = Opcode::scalar, .type = int64, .args = {0, -1, -1}});
      program.code.push_back({Opcode::apply, Operation::less_equal, bool_, {1, 2, -1}});
      program.code.push_back({.opcode = Opcode::scalar, .type = dtype, .args = {1, -1, -1}});
      program.code.push_back({Opcode::apply, Operation::where, dtype, {3, 0, 4}});
    }
    program.stores = {{static_cast<int>(program.code.size()) - 1, 1}};
    const std::int64_t width = core::width_of(dtype);
    const core::Dims extents = {job_.count, columns, rows};
    program::Launch launch;
    launch.operands = {{job_.a.first}, {to.first}};
    if (upper) {
      launch.operands.push_back({});
      launch.scalars.resize(2);
    }
    const core::Dims strides[] = {
        {job_.a.pitch / width, m_, 1}, {to.pitch / width, rows, 1}, {0, -1, 1}};
    for (std::size_t operand = 0; operand < launch.operands.size(); ++operand) {
      for (std::size_t axis = 0; axis < extents.size(); ++axis) {
        if (extents[axis] == 1) continue;
        if (operand == 0) launch.extents.push_back(extents[axis]);
        launch.strides.push_back(strides[operand][axis]);
      }
    }
    solver_.backend.run(program, launch);
  }

  void qr() {
    const Cusolver& library = cusolver();
    const Members tau = room_for_each(job_.k() * core::width_of(job_.dtype));
    for_each(library.cusolverDnXgeqrf_bufferSize, library.cusolverDnXgeqrf,
             [&](std::int64_t i, auto function, auto... rest) {
               return function(handle_, params_, m_, n_, type_, job_.a[i], m_, type_, tau[i], type_,
                               rest...);
             });
    copy_corner(job_.x, job_.k(), n_, true);
    if (job_.columns == 0) return;
    if (job_.y.first != job_.a.first) copy_corner(job_.y, m_, job_.k(), false);
    if (job_.dtype == float32)
      form_q(library.cusolverDnSorgqr_bufferSize, library.cusolverDnSorgqr, tau);
    if (job_.dtype == float64)
      form_q(library.cusolverDnDorgqr_bufferSize, library.cusolverDnDorgqr, tau);
    if (job_.dtype == complex64)
      form_q(library.cusolverDnCungqr_bufferSize, library.cusolverDnCungqr, tau);
    if (job_.dtype == complex128)
      form_q(library.cusolverDnZungqr_bufferSize, library.cusolverDnZungqr, tau);
  }

  template <class Query, class T>
  void form_q(Query query,
              cusolverStatus_t (*orgqr)(cusolverDnHandle_t, int, int, int, T*, int, const T*, T*,
                                        int, int*),
              const Members& tau) {
    if (m_ * job_.columns > INT_MAX) {
      throw ArgumentError("qr: cuSOLVER forms no Q of 2^31 elements or more; use the mode reduced");
    }
    const auto m = static_cast<int>(m_);
    const auto with = [&](std::int64_t i, auto function, auto... rest) {
      check_cusolver(function(handle_, m, static_cast<int>(job_.columns),
                              static_cast<int>(job_.k()), reinterpret_cast<T*>(job_.y[i]), m,
                              reinterpret_cast<T*>(tau[i]), rest...));
    };
    int length = 0;
    with(0, query, &length);
    auto* const work = static_cast<T*>(take(length * sizeof(T)));
    for (std::int64_t i = 0; i < job_.count; ++i)
      with(i, orgqr, work, length, statuses_ + job_.count);
  }

  void svd() {
    const signed char left = job_.columns == 0 ? 'N' : job_.columns == n_ ? 'S' : 'A';
    const signed char right = job_.columns == 0 ? 'N' : 'A';
    for_each(cusolver().cusolverDnXgesvd_bufferSize, cusolver().cusolverDnXgesvd,
             [&](std::int64_t i, auto function, auto... rest) {
               return function(handle_, params_, left, right, m_, n_, type_, job_.a[i], m_,
                               real_type_, job_.x[i], type_, job_.y[i], m_, type_, job_.z[i], n_,
                               type_, rest...);
             });
  }

  Solver& solver_;
  const Factorisation& job_;
  cusolverDnHandle_t handle_ = solver_.handle;
  cusolverDnParams_t params_ = solver_.params;
  std::int64_t m_ = job_.m;
  std::int64_t n_ = job_.n;
  cudaDataType type_ = cuda::data_type(job_.dtype);
  cudaDataType real_type_ = cuda::data_type(core::real_type(job_.dtype));
  int* statuses_ = nullptr;
  std::vector<std::shared_ptr<void>> memory_;
  std::vector<std::byte> host_work_;
};

Solver& solver_of(int gpu) {
  static std::mutex mutex;
  static auto& solvers = *new std::map<int, Solver>;
  const std::lock_guard lock(mutex);
  return solvers.try_emplace(gpu, gpu).first->second;
}

}  // namespace

bool run_on_gpu(int gpu, const Factorisation& job) { return GpuJob(solver_of(gpu), job).run(); }

}  // namespace shardwise::backend::lapack
