// What the rest of the library may know of GPUs. `cuda/` implements it, or `no_cuda/` in a build
// without the toolkit. An ordinal is a position among the GPUs that this process can see.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace shardwise::backend {

class Backend;

struct GpuInfo {
  std::string kind;         ///< "NVIDIA H100 80GB HBM3"
  std::string uuid;         ///< "GPU-" and 8-4-4-4-12 hex digits; a MIG instance has its own.
  std::string pci_address;  ///< "0000:17:00.0", in lower case as under /sys/bus/pci/devices.
  std::size_t memory = 0;   ///< In bytes.
  int capability = 0;       ///< The compute capability: 90 is 9.0.
};

/// Versions are written as CUDA writes them: 12040 is 12.4.
struct CudaFacts {
  std::optional<int> built_with;   ///< The toolkit of this build; unset in a build without CUDA.
  std::optional<int> driver;       ///< The most the driver supports; unset if it does not load.
  std::optional<int> init_status;  ///< What cuInit returned; unset if the driver does not load.
  std::optional<int> nvrtc;        ///< Unset if NVRTC does not load.
  std::string nvrtc_path;
  std::vector<int> nvrtc_capabilities;  ///< What NVRTC can compile for, ascending.
};

/// How many GPUs the driver shows: 0 without a driver. Creates no context.
int gpu_count() noexcept;

/// Why no GPU can compute here, as a clause for a message; empty when one can. GPUs that the driver
/// shows are still of no use when NVRTC is missing or too new for the driver.
std::string gpu_absence();

/// Creates no context. Throws DeviceError, with the valid ordinals, if there is no such GPU.
GpuInfo gpu_info(int ordinal);

/// The GPU's back end, which lives until the process ends. The first call retains the GPU's primary
/// context, the one that the CUDA runtime uses. Throws as gpu_info does.
Backend& gpu(int ordinal);

/// Throws ArgumentError if `memory` is plain host memory that the GPU cannot read, or another
/// GPU's.
void require_gpu_memory(std::string_view operation, int ordinal, const void* memory);

/// Queues a copy from one GPU's memory to another's, in order with the work of both.
void copy_between_gpus(int to_gpu, void* to, int from_gpu, const void* from, std::size_t bytes);

/// The most bytes of free memory that each GPU keeps for reuse. With 0, a block also has exactly
/// the size that was asked for. Creates no context.
void set_gpu_pool_limit(std::size_t bytes);

/// How many ranks use that GPU, so that each one's pool leaves the others their part.
void set_gpu_sharers(int ordinal, int ranks);

/// NVTX ranges, which nest on each thread. They do nothing unless a profiler is attached.
void push_range(const char* name);
void pop_range() noexcept;

/// Never throws for a missing or broken installation: that is what it reports.
CudaFacts cuda_facts();

}  // namespace shardwise::backend
