#include <dlfcn.h>
#include <fmt/format.h>

#include <atomic>
#include <climits>
#include <complex>

#include <shardwise/error.hpp>

#include "backend/backend.hpp"
#include "backend/blas/blas_threads.hpp"
#include "backend/blas/cblas_library.hpp"
#include "backend/cpu/scratch.hpp"
#include "backend/cpu/threads.hpp"
#include "backend/lapack/factorisation.hpp"
#include "backend/lapack/fortran.hpp"

namespace shardwise::backend::lapack {
namespace {

int as_count(std::int64_t count) {
  if (count >= 0 && count <= INT_MAX) return static_cast<int>(count);
  throw ArgumentError(
      "the matrix is too large for LAPACK's 32-bit integers; split it over more than one rank");
}

/// Some matrices of a job, on one thread, with one workspace for all of them.
template <class T>
class Worker {
 public:
  Worker(const Factorisation& job, std::int64_t first, std::int64_t end)
      : job_(job), first_(first), end_(end) {}

  bool run() {
    switch (job_.routine) {
      case Routine::cholesky:
        return for_each(
            [&, potrf = find("potrf")](auto i) { return potrf('L', n_, job_.a[i], n_); });
      case Routine::lu:
        return lu();
      case Routine::solve:
        return for_each([&, gesv = find("gesv"), pivots = take<int>(integers_, n_)](auto i) {
          return gesv(n_, columns_, job_.a[i], n_, pivots, job_.x[i], n_);
        });
      case Routine::qr:
        return k_ <= most_columns_at_once && columns_ <= k_ ? narrow_qr() : qr();
      case Routine::eigh:
        return eigh();
      case Routine::svd:
        return svd();
      case Routine::eig:
        break;
    }
    return eig();
  }

 private:
  using Real = decltype(std::abs(T()));
  static constexpr bool is_complex = !std::is_same_v<T, Real>;
  static constexpr int query = -1;
  static constexpr int most_columns_at_once = 128;

  FortranRoutine find(const char* real, const char* complex = nullptr) const {
    return find_routine(job_.dtype, real, complex);
  }
  template <class U>
  static U* take(cpu::Scratch& room, std::int64_t count) {
    return reinterpret_cast<U*>(room.take(count * std::int64_t{sizeof(U)}));
  }
  static T* elements(std::byte* data) { return reinterpret_cast<T*>(data); }
  static int length_of(const T* answer) { return as_count(queried_length(dtype_of<T>(), answer)); }

  template <class Call>
  bool for_each(Call call) const {
    for (std::int64_t i = first_; i < end_; ++i) {
      if (call(i) != 0) return false;
    }
    return true;
  }

  /// Asks `call` how much workspace it wants, and gives it that.
  template <class Call>
  bool with_workspace(Call call) {
    T answer = {};
    call(first_, &answer, query);
    const int length = length_of(&answer);
    // The spare column is for the complex gemv of OpenBLAS, which can read one step beyond a row.
    T* const work = take<T>(work_, length + std::max(job_.m, job_.n));
    return for_each([&](auto i) { return call(i, work, length); });
  }

  bool lu() {
    return for_each([&, getrf = find("getrf"), pivots = take<int>(integers_, n_)](auto i) {
      getrf(n_, n_, job_.a[i], n_, pivots);
      std::copy_n(pivots, n_, reinterpret_cast<std::int64_t*>(job_.x[i]));
      return 0;
    });
  }

  /// Leaves the reflectors alone in `a`, with their ones and zeros written out.
  void move_out_r(std::int64_t i) const {
    for (std::int64_t column = 0; column < n_; ++column) {
      T* const from = elements(job_.a[i]) + column * m_;
      T* const to = elements(job_.x[i]) + column * k_;
      const std::int64_t height = std::min<std::int64_t>(column + 1, k_);
      std::fill_n(std::copy_n(from, height, to), k_ - height, T(0));
      std::fill_n(from, height, T(0));
      if (column < k_) from[column] = 1;
    }
  }

  // With all its reflectors in one block, Q = I - V T V', which takes two triangular products. The
  // usual routines would work through such a matrix a column at a time.
  bool narrow_qr() {
    const FortranRoutine geqrt = find("geqrt");
    const FortranRoutine trmm = find("trmm");
    T* const t = take<T>(reals_, std::int64_t{k_} * k_);
    T* const work = take<T>(work_, std::int64_t{k_} * n_);
    return for_each([&](auto i) {
      T* const v = elements(job_.a[i]);
      std::fill_n(t, k_ * k_, T(0));
      geqrt(m_, n_, k_, v, m_, t, k_, work);
      move_out_r(i);
      if (columns_ == 0) return 0;
      trmm.without_info('R', 'L', 'C', 'U', k_, k_, T(1), v, m_, t, k_);
      trmm.without_info('R', 'U', 'N', 'N', m_, k_, T(-1), t, k_, v, m_);
      for (std::int64_t j = 0; j < k_; ++j) v[j * m_ + j] += 1;
      if (job_.y[i] != job_.a[i]) std::copy_n(v, std::int64_t{m_} * k_, elements(job_.y[i]));
      return 0;
    });
  }

  bool qr() {
    const FortranRoutine geqrf = find("geqrf");
    const FortranRoutine orgqr = find("orgqr", "ungqr");
    T* const tau = take<T>(reals_, k_);
    return with_workspace([&](auto i, T* work, int length) {
      geqrf(m_, n_, job_.a[i], m_, tau, work, length);
      const T wanted = *work;
      if (length != query) move_out_r(i);
      if (columns_ == 0) return 0;
      if (length != query && job_.y[i] != job_.a[i]) {
        std::copy_n(elements(job_.a[i]), std::int64_t{m_} * k_, elements(job_.y[i]));
      }
      orgqr(m_, columns_, k_, job_.y[i], m_, tau, work, length);
      if (std::real(wanted) > std::real(*work)) *work = wanted;
      return 0;
    });
  }

  bool eigh() {
    const FortranRoutine heevd = find("syevd", "heevd");
    const char vectors = columns_ > 0 ? 'V' : 'N';
    const int integers = as_count(3 + 5 * job_.n);
    const int reals = as_count(1 + 6 * job_.n + 2 * job_.n * job_.columns);
    int* const iwork = take<int>(integers_, integers);
    Real* const rwork = take<Real>(reals_, is_complex ? reals : 0);
    return with_workspace([&](auto i, T* work, int length) {
      return is_complex
                 ? heevd(vectors, 'L', n_, job_.a[i], n_, job_.x[i], work, length, rwork, reals,
                         iwork, integers)
                 : heevd(vectors, 'L', n_, job_.a[i], n_, job_.x[i], work, length, iwork, integers);
    });
  }

  bool svd() {
    const FortranRoutine gesdd = find("gesdd");
    const char vectors = columns_ == 0 ? 'N' : columns_ == n_ ? 'S' : 'A';
    const std::int64_t reals = job_.n * (columns_ == 0 ? 7 : 5 * job_.n + 2 * job_.m + 7);
    if (columns_ > 0) as_count(job_.n * (4 * job_.n + 7) + job_.m);
    int* const iwork = take<int>(integers_, 8 * job_.n);
    Real* const rwork = take<Real>(reals_, is_complex ? reals : 0);
    return with_workspace([&](auto i, T* work, int length) {
      const auto call = [&](auto... rest) {
        return gesdd(vectors, m_, n_, job_.a[i], m_, job_.x[i], job_.y[i], m_, job_.z[i], n_, work,
                     length, rest...);
      };
      return is_complex ? call(rwork, iwork) : call(iwork);
    });
  }

  bool eig() {
    const FortranRoutine geev = find("geev");
    const char vectors = columns_ > 0 ? 'V' : 'N';
    Real* const parts = take<Real>(reals_, job_.n * (2 + job_.columns));
    return with_workspace([&](auto i, T* work, int length) {
      if constexpr (is_complex) {
        return geev('N', vectors, n_, job_.a[i], n_, job_.x[i], work, 1, job_.y[i], n_, work,
                    length, parts);
      } else {
        const int info = geev('N', vectors, n_, job_.a[i], n_, parts, parts + n_, work, 1,
                              parts + 2 * job_.n, n_, work, length);
        if (length != query && info == 0) join_parts(i, parts);
        return info;
      }
    });
  }

  /// Two neighbouring columns hold the real and imaginary parts of a conjugate pair of vectors.
  void join_parts(std::int64_t i, const Real* parts) const {
    auto* const values = reinterpret_cast<std::complex<Real>*>(job_.x[i]);
    auto* vector = reinterpret_cast<std::complex<Real>*>(job_.y[i]);
    for (std::int64_t j = 0; j < n_; ++j) {
      values[j] = {parts[j], parts[n_ + j]};
      const Real imaginary = values[j].imag();
      for (std::int64_t row = 0; row < columns_; ++row) {
        const Real* const own = parts + (2 + j) * n_ + row;
        *vector++ = imaginary == 0  ? std::complex(*own)
                    : imaginary > 0 ? std::complex(*own, own[n_])
                                    : std::complex(own[-n_], -*own);
      }
    }
  }

  const Factorisation& job_;
  std::int64_t first_;
  std::int64_t end_;
  int m_ = as_count(job_.m);
  int n_ = as_count(job_.n);
  int k_ = std::min(m_, n_);
  int columns_ = as_count(job_.columns);
  cpu::Scratch work_;
  cpu::Scratch reals_;
  cpu::Scratch integers_;
};

bool run_some(const Factorisation& job, std::int64_t first, std::int64_t end) {
  if (job.dtype == float32) return Worker<float>(job, first, end).run();
  if (job.dtype == float64) return Worker<double>(job, first, end).run();
  if (job.dtype == complex64) return Worker<std::complex<float>>(job, first, end).run();
  return Worker<std::complex<double>>(job, first, end).run();
}

}  // namespace

FortranRoutine find_routine(DType dtype, const char* real, const char* complex) {
  const std::string name = fortran_name(dtype, real, complex);
  if (void* address = dlsym(blas::cblas().library, name.c_str())) return FortranRoutine(address);
  static void* const system = dlopen("liblapack.so.3", RTLD_NOW | RTLD_LOCAL);
  if (void* address = system != nullptr ? dlsym(system, name.c_str()) : nullptr) {
    return FortranRoutine(address);
  }
  throw DeviceError(fmt::format(
      "factorising a matrix needs LAPACK, but neither {} nor liblapack.so.3 has {}; install one "
      "(Debian and Ubuntu: libopenblas-dev), or set SHARDWISE_BLAS to a BLAS that includes it",
      blas::cblas().path, name));
}

bool run_on_host(const Factorisation& job) {
  using blas::BlasThreads;
  // Small matrices gain nothing from the library's threads, and a stack is better shared out whole.
  const bool by_library =
      !job.is_reproducible && job.count < cpu_threads() && job.k() * job.m * job.n > 1 << 24;
  const BlasThreads threads(
      static_cast<int>(by_library ? cpu_threads()
                                  : std::min<std::int64_t>(cpu_threads(), job.count)),
      by_library ? BlasThreads::Owner::library : BlasThreads::Owner::shardwise);
  if (by_library || threads.count() == 1) return run_some(job, 0, job.count);
  std::atomic<bool> succeeded = true;
  const std::int64_t shares = threads.count();
  cpu::share_out(shares, job.count * job.m * job.n * 16, [&](std::int64_t first, std::int64_t end) {
    BlasThreads::keep_to_this_thread();
    if (!run_some(job, job.count * first / shares, job.count * end / shares)) succeeded = false;
  });
  return succeeded;
}

}  // namespace shardwise::backend::lapack
