#include "backend/gpu.hpp"

#include <fmt/format.h>

#include <array>
#include <atomic>
#include <cctype>
#include <mutex>
#include <shardwise/error.hpp>

#include "backend/cuda/driver.hpp"
#include "backend/cuda/gpu_backend.hpp"
#include "backend/cuda/nvrtc.hpp"

namespace shardwise::backend {
namespace cuda {
namespace {

// Guards the limit, the list, and the opening of a GPU.
std::mutex opening_mutex;
std::optional<std::size_t> chosen_pool_limit;
std::vector<GpuBackend*> open_gpus;

std::string uuid_text(const CUuuid& uuid) {
  std::string text = "GPU";
  for (int i = 0; i < 16; ++i) {
    if (i == 0 || i == 4 || i == 6 || i == 8 || i == 10) text += '-';
    text += fmt::format("{:02x}", static_cast<unsigned char>(uuid.bytes[i]));
  }
  return text;
}

}  // namespace

GpuBackend& gpu_backend(int ordinal) {
  static auto& by_ordinal = *new std::vector<std::atomic<GpuBackend*>>(gpu_count());
  if (static_cast<std::size_t>(ordinal) >= by_ordinal.size()) throw_no_such_gpu(ordinal);
  std::atomic<GpuBackend*>& slot = by_ordinal[ordinal];
  if (GpuBackend* open = slot.load()) return *open;
  const std::lock_guard lock(opening_mutex);
  if (slot.load() == nullptr) {
    GpuBackend* opened = open_gpus.emplace_back(new GpuBackend(ordinal));
    if (chosen_pool_limit) opened->set_pool_limit(*chosen_pool_limit);
    slot = opened;
  }
  return *slot.load();
}

}  // namespace cuda

int gpu_count() noexcept { return cuda::driver_state().gpus; }

std::string gpu_absence() {
  try {
    const cuda::DriverState& driver = cuda::driver_state();
    return driver.gpus == 0 ? driver.failure : cuda::why_unfit(cuda::nvrtc_facts());
  } catch (const Error& error) {
    return error.what();
  }
}

GpuInfo gpu_info(int ordinal) {
  const CUdevice device = cuda::device_handle(ordinal);
  const cuda::Driver& api = cuda::driver();
  constexpr std::string_view action = "asking about a GPU";
  constexpr int longest_text = 255;
  GpuInfo info;
  std::array<char, longest_text + 1> text = {};
  cuda::check(api.cuDeviceGetName(text.data(), longest_text, device), action);
  info.kind = text.data();
  cuda::check(api.cuDeviceGetPCIBusId(text.data(), longest_text, device), action);
  info.pci_address = text.data();
  for (char& letter : info.pci_address) letter = static_cast<char>(std::tolower(letter));
  CUuuid uuid = {};
  cuda::check(api.cuDeviceGetUuid_v2(&uuid, device), action);
  info.uuid = cuda::uuid_text(uuid);
  cuda::check(api.cuDeviceTotalMem(&info.memory, device), action);
  info.capability = cuda::capability_of(ordinal);
  return info;
}

Backend& gpu(int ordinal) { return cuda::gpu_backend(ordinal); }

void require_gpu_memory(std::string_view operation, int ordinal, const void* memory) {
  const cuda::ContextGuard guard(cuda::gpu_backend(ordinal).context());
  const cuda::MemoryFacts facts = cuda::memory_facts(memory);
  if (facts.gpu >= 0 && facts.gpu != ordinal) {
    throw ArgumentError(fmt::format("{}: the memory is on gpu:{}, but the device given is gpu:{}",
                                    operation, facts.gpu, ordinal));
  }
  if (!facts.known &&
      cuda::device_attribute(ordinal, CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS) == 0) {
    throw ArgumentError(fmt::format(
        "{}: the device given is gpu:{}, but CUDA does not know this memory; for host memory leave "
        "the device unset, and then call .to(Device::gpu())",
        operation, ordinal));
  }
}

void copy_between_gpus(int to_gpu, void* to, int from_gpu, const void* from, std::size_t bytes) {
  cuda::gpu_backend(to_gpu).copy_from(cuda::gpu_backend(from_gpu), to, from, bytes);
}

void set_gpu_pool_limit(std::size_t bytes) {
  const std::lock_guard lock(cuda::opening_mutex);
  cuda::chosen_pool_limit = bytes;
  for (cuda::GpuBackend* open : cuda::open_gpus) open->set_pool_limit(bytes);
}

void set_gpu_sharers(int ordinal, int ranks) { cuda::gpu_backend(ordinal).set_sharers(ranks); }

CudaFacts cuda_facts() {
  const cuda::DriverState& driver = cuda::driver_state();
  const cuda::NvrtcFacts& nvrtc = cuda::nvrtc_facts();
  return {.built_with = CUDA_VERSION,
          .driver = driver.version,
          .init_status = driver.init_status,
          .nvrtc = nvrtc.version,
          .nvrtc_path = nvrtc.path,
          .nvrtc_capabilities = nvrtc.capabilities};
}

}  // namespace shardwise::backend
