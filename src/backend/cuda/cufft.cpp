// Fourier transforms through cuFFT. Plans keep no work area: each call takes one from the pool.

#include <cufft.h>
#include <fmt/format.h>

#include <mutex>

#include <shardwise/error.hpp>

#include "backend/cuda/driver.hpp"
#include "backend/cuda/gpu_backend.hpp"
#include "backend/cuda/shared_library.hpp"
#include "backend/fourier/recent_plans.hpp"
#include "backend/fourier/transform.hpp"
#include "backend/gpu_counts.hpp"

#define SHARDWISE_CUFFT_FUNCTIONS(X) \
  X(cufftCreate)                     \
  X(cufftDestroy)                    \
  X(cufftSetAutoAllocation)          \
  X(cufftMakePlanMany64)             \
  X(cufftSetStream)                  \
  X(cufftSetWorkArea)                \
  X(cufftExecC2C)                    \
  X(cufftExecR2C)                    \
  X(cufftExecC2R)                    \
  X(cufftExecZ2Z)                    \
  X(cufftExecD2Z)                    \
  X(cufftExecZ2D)

namespace shardwise::backend::fourier {
namespace {

struct Cufft {
// NOLINTNEXTLINE(bugprone-macro-parentheses): it is a name
#define SHARDWISE_DECLARE(function) decltype(&::function) function = nullptr;
  SHARDWISE_CUFFT_FUNCTIONS(SHARDWISE_DECLARE)
#undef SHARDWISE_DECLARE
  std::string failure;
};

Cufft open_cufft() {
  cuda::SharedLibrary library(cuda::fitting_files("cufft", 1));
  Cufft functions;
#define SHARDWISE_BIND(function) library.bind(functions.function, #function);
  SHARDWISE_CUFFT_FUNCTIONS(SHARDWISE_BIND)
#undef SHARDWISE_BIND
  functions.failure = library.failure();
  return functions;
}

const Cufft& cufft() {
  static const Cufft functions = open_cufft();
  return functions;
}

void check_cufft(cufftResult status, const char* action) {
  if (status == CUFFT_SUCCESS) return;
  if (status == CUFFT_ALLOC_FAILED) {
    throw MemoryError(fmt::format("fft: cuFFT ran out of memory while {}", action));
  }
  throw DeviceError(fmt::format("fft: cuFFT failed with cufftResult {} while {}",
                                static_cast<int>(status), action));
}

cufftType type_of(const Transform& transform) {
  if (transform.kind == Kind::real_to_complex) return transform.doubles ? CUFFT_D2Z : CUFFT_R2C;
  if (transform.kind == Kind::complex_to_real) return transform.doubles ? CUFFT_Z2D : CUFFT_C2R;
  return transform.doubles ? CUFFT_Z2Z : CUFFT_C2C;
}

struct GpuBatch {
  int gpu;
  cufftType type;
  long long n;
  long long lines;

  friend bool operator==(const GpuBatch&, const GpuBatch&) = default;
};

class GpuPlan {
 public:
  /// The GPU's context is current.
  explicit GpuPlan(GpuBatch batch) : backend_(cuda::gpu_backend(batch.gpu)), type_(batch.type) {
    const Cufft& library = cufft();
    check_cufft(library.cufftCreate(&plan_), "planning");
    cufftResult status = library.cufftSetAutoAllocation(plan_, 0);
    if (status == CUFFT_SUCCESS) {
      // Without embeddings the lines are dense, and the strides are ignored.
      status = library.cufftMakePlanMany64(plan_, 1, &batch.n, nullptr, 1, 0, nullptr, 1, 0, type_,
                                           batch.lines, &work_bytes_);
    }
    if (status == CUFFT_SUCCESS) {
      status = library.cufftSetStream(plan_, static_cast<CUstream>(backend_.stream().native));
    }
    if (status != CUFFT_SUCCESS) library.cufftDestroy(plan_);
    check_cufft(status, "planning");
  }
  GpuPlan(const GpuPlan&) = delete;
  GpuPlan& operator=(const GpuPlan&) = delete;
  ~GpuPlan() {
    try {
      const cuda::ContextGuard guard(backend_.context());
      backend_.synchronize();
      cufft().cufftDestroy(plan_);
    } catch (const Error&) {
      // The GPU has failed, and its next use says so.
    }
  }

  void run(void* in, void* out, int direction) {
    void* work = work_bytes_ > 0 ? backend_.allocate(work_bytes_) : nullptr;
    cufftResult status = work != nullptr ? cufft().cufftSetWorkArea(plan_, work) : CUFFT_SUCCESS;
    if (status == CUFFT_SUCCESS) status = execute(in, out, direction);
    if (work != nullptr) backend_.release(work, work_bytes_);
    check_cufft(status, "transforming");
    ++gpu_counts().library_calls;
  }

 private:
  template <class In, class Out, class... Direction>
  cufftResult call(cufftResult (*function)(cufftHandle, In*, Out*, Direction...), void* in,
                   void* out, Direction... direction) const {
    return function(plan_, static_cast<In*>(in), static_cast<Out*>(out), direction...);
  }

  cufftResult execute(void* in, void* out, int direction) const {
    const Cufft& library = cufft();
    if (type_ == CUFFT_R2C) return call(library.cufftExecR2C, in, out);
    if (type_ == CUFFT_D2Z) return call(library.cufftExecD2Z, in, out);
    if (type_ == CUFFT_C2R) return call(library.cufftExecC2R, in, out);
    if (type_ == CUFFT_Z2D) return call(library.cufftExecZ2D, in, out);
    if (type_ == CUFFT_C2C) return call(library.cufftExecC2C, in, out, direction);
    return call(library.cufftExecZ2Z, in, out, direction);
  }

  cuda::GpuBackend& backend_;
  cufftType type_;
  cufftHandle plan_ = 0;
  std::size_t work_bytes_ = 0;
};

}  // namespace

void require_on_gpu(const char* operation) {
  if (cufft().failure.empty()) return;
  throw DeviceError(
      fmt::format("{} on a GPU needs cuFFT: {}; load the CUDA module, or set CUDA_HOME", operation,
                  cufft().failure));
}

void transform_on_gpu(int gpu, const Transform& transform, void* in, void* out) {
  static std::mutex mutex;
  static auto& plans = *new RecentPlans<GpuBatch, GpuPlan>;
  require_on_gpu("fft");
  const std::lock_guard lock(mutex);
  const cuda::ContextGuard guard(gpu);
  const GpuBatch batch = {gpu, type_of(transform), transform.n, transform.outer};
  std::shared_ptr<GpuPlan> plan;
  try {
    plan = plans.find_or_make(batch);
  } catch (const MemoryError&) {
    plans.clear();
    cuda::gpu_backend(gpu).release_unused();
    plan = plans.find_or_make(batch);
  }
  plan->run(in, out, transform.kind == Kind::forward ? CUFFT_FORWARD : CUFFT_INVERSE);
}

}  // namespace shardwise::backend::fourier
