// Matrix products through cuBLAS. It counts in columns, so it is asked for c' = b' a'.

#include <cublas_v2.h>
#include <fmt/format.h>

#include <algorithm>
#include <complex>
#include <map>
#include <mutex>

#include <shardwise/error.hpp>

#include "backend/blas/product.hpp"
#include "backend/cuda/data_type.hpp"
#include "backend/cuda/driver.hpp"
#include "backend/cuda/gpu_backend.hpp"
#include "backend/cuda/shared_library.hpp"
#include "backend/gpu_counts.hpp"
#include "backend/gpu_module.hpp"
#include "core/dtype.hpp"

#define SHARDWISE_CUBLAS_FUNCTIONS(X) \
  X(cublasCreate_v2)                  \
  X(cublasGetStatusString)            \
  X(cublasSetStream_v2)               \
  X(cublasSetWorkspace_v2)            \
  X(cublasSetMathMode)                \
  X(cublasSsyrk_v2)                   \
  X(cublasDsyrk_v2)                   \
  X(cublasCsyrk_v2)                   \
  X(cublasZsyrk_v2)

namespace shardwise::backend::blas {
namespace {

// What NVIDIA recommends for Hopper and later. With a workspace of its own, cuBLAS allocates
// nothing while a CUDA graph is captured.
constexpr std::size_t workspace_bytes = std::size_t{32} << 20U;
// The triangle of a smaller result has too few tiles to fill a GPU, and only the general routine
// also shares out the terms of a sum.
constexpr std::int64_t smallest_syrk = 512;

// Each block turns one tile of the upper triangle round.
constexpr const char* mirror_source = R"cuda(
struct alignas(16) Wide { unsigned long long parts[2]; };

template <class T>
__device__ void mirror(T* c, long long order, long long step) {
  __shared__ T tile[32][33];
  if (blockIdx.x < blockIdx.y) return;
  const long long top = 32LL * blockIdx.y, left = 32LL * blockIdx.x;
  for (int i = threadIdx.y; i < 32; i += 8) {
    if (top + i < order && left + threadIdx.x < order) {
      tile[i][threadIdx.x] = c[(top + i) * step + left + threadIdx.x];
    }
  }
  __syncthreads();
  for (int i = threadIdx.y; i < 32; i += 8) {
    if (left + i < order && top + threadIdx.x < left + i) {
      c[(left + i) * step + top + threadIdx.x] = tile[threadIdx.x][i];
    }
  }
}

extern "C" __global__ void mirror4(unsigned* c, long long order, long long step) {
  mirror(c, order, step);
}
extern "C" __global__ void mirror8(unsigned long long* c, long long order, long long step) {
  mirror(c, order, step);
}
extern "C" __global__ void mirror16(Wide* c, long long order, long long step) {
  mirror(c, order, step);
}
)cuda";

struct Cublas {
// NOLINTNEXTLINE(bugprone-macro-parentheses): it is a name
#define SHARDWISE_DECLARE(function) decltype(&::function) function = nullptr;
  SHARDWISE_CUBLAS_FUNCTIONS(SHARDWISE_DECLARE)
#undef SHARDWISE_DECLARE
  // The header overloads these two.
  cublasStatus_t (*cublasGemmEx)(cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int,
                                 int, const void*, const void*, cudaDataType, int, const void*,
                                 cudaDataType, int, const void*, void*, cudaDataType, int,
                                 cublasComputeType_t, cublasGemmAlgo_t) = nullptr;
  cublasStatus_t (*cublasGemmStridedBatchedEx)(cublasHandle_t, cublasOperation_t, cublasOperation_t,
                                               int, int, int, const void*, const void*,
                                               cudaDataType, int, long long, const void*,
                                               cudaDataType, int, long long, const void*, void*,
                                               cudaDataType, int, long long, int,
                                               cublasComputeType_t, cublasGemmAlgo_t) = nullptr;
};
// These compile only if the header has overloads of those types.
[[maybe_unused]] constexpr auto gemm_size =
    sizeof(static_cast<decltype(Cublas::cublasGemmEx)>(&::cublasGemmEx));
[[maybe_unused]] constexpr auto batched_size = sizeof(
    static_cast<decltype(Cublas::cublasGemmStridedBatchedEx)>(&::cublasGemmStridedBatchedEx));

Cublas open_cublas() {
  cuda::SharedLibrary library(cuda::fitting_files("cublas", 0));
  Cublas functions;
#define SHARDWISE_BIND(function) library.bind(functions.function, #function);
  SHARDWISE_CUBLAS_FUNCTIONS(SHARDWISE_BIND)
  SHARDWISE_BIND(cublasGemmEx)
  SHARDWISE_BIND(cublasGemmStridedBatchedEx)
#undef SHARDWISE_BIND
  if (!library.usable()) {
    throw DeviceError(
        fmt::format("matmul on a GPU needs cuBLAS: {}; load the CUDA module, or set CUDA_HOME",
                    library.failure()));
  }
  return functions;
}

const Cublas& cublas() {
  static const Cublas functions = open_cublas();
  return functions;
}

void check_cublas(cublasStatus_t status) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  const std::string message =
      fmt::format("matmul: cuBLAS failed: {}", cublas().cublasGetStatusString(status));
  if (status == CUBLAS_STATUS_ALLOC_FAILED) throw MemoryError(message);
  throw DeviceError(message);
}

bool has_doubles(DType dtype) { return core::real_type(dtype) == float64; }

/// 0 or 1, which reads the same as a real and as a complex number.
const void* gpu_factor(DType dtype, bool is_one) {
  alignas(16) static constexpr std::complex<float> singles[] = {0, 1};
  alignas(16) static constexpr std::complex<double> doubles[] = {0, 1};
  if (has_doubles(dtype)) return &doubles[is_one ? 1 : 0];
  return &singles[is_one ? 1 : 0];
}

cublasOperation_t operation_for(bool transposed) { return transposed ? CUBLAS_OP_T : CUBLAS_OP_N; }

KernelShape mirror_shape(const Gemm& gemm) {
  const std::int64_t tiles = (gemm.m + 31) / 32;
  return {{tiles, tiles, 1}, {32, 8, 1}, 0};
}

bool suits_syrk(const Gemm& gemm) {
  return gemm.m >= smallest_syrk && !core::is_half(gemm.dtype) && is_symmetric(gemm);
}

/// One GPU's handle. Calls take turns, since they share its workspace.
class Multiplier {
 public:
  explicit Multiplier(int gpu) : gpu_(gpu), backend_(cuda::gpu_backend(gpu)) {
    const Cublas& library = cublas();
    const cuda::ContextGuard guard(backend_.context());
    if (library.cublasCreate_v2(&handle_) != CUBLAS_STATUS_SUCCESS) {
      backend_.release_unused();
      check_cublas(library.cublasCreate_v2(&handle_));
    }
    // Setting the stream resets the workspace, so it comes first.
    check_cublas(
        library.cublasSetStream_v2(handle_, static_cast<CUstream>(backend_.stream().native)));
    check_cublas(library.cublasSetWorkspace_v2(handle_, backend_.allocate(workspace_bytes),
                                               workspace_bytes));
    // The default mode has no TF32. The flag keeps partial sums of 16-bit floats in float32.
    check_cublas(
        library.cublasSetMathMode(handle_, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION));
  }

  void prepare(const Gemm& gemm) {
    if (!suits_syrk(gemm)) return;
    const std::lock_guard lock(mutex_);
    if (!mirrors_) mirrors_ = compile_gpu_module("mirror.cu", mirror_source, {});
    const std::int64_t width = core::width_of(gemm.dtype);
    const auto& kernels = mirrors_->kernels();
    const KernelSignature& kernel =
        *std::ranges::find(kernels, fmt::format("mirror{}", width), &KernelSignature::symbol);
    mirrors_->prepare(gpu_, kernel, mirror_shape(gemm));
    loaded_mirrors_[width] = &kernel;
  }

  void run(const Gemm& first, const Batch& batch) {
    const std::lock_guard lock(mutex_);
    const cuda::ContextGuard guard(backend_.context());
    const bool symmetric = suits_syrk(first) && batch.a == batch.b &&
                           loaded_mirrors_.contains(core::width_of(first.dtype));
    const bool together = !symmetric && batch.a >= 0 && batch.b >= 0;
    const std::int64_t most = together ? largest_int : 1;
    for (std::int64_t done = 0; done < batch.count; done += most) {
      Batch some = batch;
      some.count = std::min(most, batch.count - done);
      for_each_part(member_of(first, batch, done), largest_int, [&](const Gemm& gemm) {
        symmetric&& suits_syrk(gemm) ? multiply_symmetric(gemm) : multiply(gemm, some);
        ++gpu_counts().library_calls;
      });
    }
  }

 private:
  void multiply(const Gemm& gemm, const Batch& batch) {
    const Storage a = storage_of_a(gemm);
    const Storage b = storage_of_b(gemm);
    const auto m = static_cast<int>(gemm.m);
    const auto n = static_cast<int>(gemm.n);
    const auto k = static_cast<int>(gemm.k);
    const auto lda = static_cast<int>(a.leading);
    const auto ldb = static_cast<int>(b.leading);
    const auto ldc = static_cast<int>(storage_of_c(gemm).leading);
    const cudaDataType in = cuda::data_type(gemm.dtype);
    const cudaDataType out = cuda::data_type(gemm.result);
    const cublasComputeType_t compute =
        has_doubles(gemm.dtype) ? CUBLAS_COMPUTE_64F : CUBLAS_COMPUTE_32F;
    const void* alpha = gpu_factor(gemm.dtype, true);
    const void* beta = gpu_factor(gemm.dtype, gemm.accumulate);
    if (batch.count == 1) {
      check_cublas(cublas().cublasGemmEx(
          handle_, operation_for(b.transposed), operation_for(a.transposed), n, m, k, alpha, gemm.b,
          in, ldb, gemm.a, in, lda, beta, gemm.c, out, ldc, compute, CUBLAS_GEMM_DEFAULT));
    } else {
      check_cublas(cublas().cublasGemmStridedBatchedEx(
          handle_, operation_for(b.transposed), operation_for(a.transposed), n, m, k, alpha, gemm.b,
          in, ldb, batch.b, gemm.a, in, lda, batch.a, beta, gemm.c, out, ldc, batch.c,
          static_cast<int>(batch.count), compute, CUBLAS_GEMM_DEFAULT));
    }
  }

  template <class T>
  void syrk(cublasStatus_t (*routine)(cublasHandle_t, cublasFillMode_t, cublasOperation_t, int, int,
                                      const T*, const T*, int, const T*, T*, int),
            const Gemm& gemm) {
    // Its lower triangle is our upper one, and it sees the rows of `a` as columns.
    const Storage a = storage_of_a(gemm);
    check_cublas(routine(handle_, CUBLAS_FILL_MODE_LOWER, operation_for(!a.transposed),
                         static_cast<int>(gemm.m), static_cast<int>(gemm.k),
                         static_cast<const T*>(gpu_factor(gemm.dtype, true)),
                         reinterpret_cast<const T*>(gemm.a), static_cast<int>(a.leading),
                         static_cast<const T*>(gpu_factor(gemm.dtype, false)),
                         reinterpret_cast<T*>(gemm.c), static_cast<int>(gemm.c_steps.row)));
  }

  void multiply_symmetric(Gemm gemm) {
    if (gemm.dtype == float32) syrk(cublas().cublasSsyrk_v2, gemm);
    if (gemm.dtype == float64) syrk(cublas().cublasDsyrk_v2, gemm);
    if (gemm.dtype == complex64) syrk(cublas().cublasCsyrk_v2, gemm);
    if (gemm.dtype == complex128) syrk(cublas().cublasZsyrk_v2, gemm);
    void* arguments[] = {static_cast<void*>(&gemm.c), &gemm.m, &gemm.c_steps.row};
    mirrors_->launch(gpu_, *loaded_mirrors_.at(core::width_of(gemm.dtype)), mirror_shape(gemm),
                     arguments);
  }

  const int gpu_;
  cuda::GpuBackend& backend_;
  std::mutex mutex_;
  cublasHandle_t handle_ = nullptr;
  std::shared_ptr<GpuModule> mirrors_;
  std::map<std::int64_t, const KernelSignature*> loaded_mirrors_;
};

/// Lives until the process ends, like the back end.
Multiplier& multiplier_of(int gpu) {
  static std::mutex mutex;
  static auto& multipliers = *new std::map<int, Multiplier>;
  const std::lock_guard lock(mutex);
  return multipliers.try_emplace(gpu, gpu).first->second;
}

}  // namespace

void prepare_on_gpu(int gpu, const Gemm& first) { multiplier_of(gpu).prepare(first); }

void run_on_gpu(int gpu, const Gemm& first, const Batch& batch) {
  multiplier_of(gpu).run(first, batch);
}

}  // namespace shardwise::backend::blas
