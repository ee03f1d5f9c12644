#pragma once

#include <cuda.h>

#include <atomic>
#include <memory>
#include <mutex>
#include <set>
#include <shared_mutex>
#include <string>
#include <unordered_map>
#include <vector>

#include "backend/backend.hpp"
#include "backend/cuda/nvrtc.hpp"
#include "backend/cuda/plan.hpp"
#include "backend/cuda/pool.hpp"
#include "backend/cuda/staging.hpp"
#include "backend/gpu.hpp"
#include "backend/gpu_module.hpp"

namespace shardwise::backend::cuda {

class GraphSequence;

/// One GPU: its primary context, one stream, its pools and the kernels loaded on it.
class GpuBackend final : public Backend {
 public:
  explicit GpuBackend(int ordinal);

  void* allocate(std::size_t bytes) override;
  void release(void* memory, std::size_t bytes) noexcept override;
  void release_unused() override;
  void* allocate_pinned(std::size_t bytes) override;
  void release_pinned(void* memory, std::size_t bytes) noexcept override;
  void run(const program::Program& program, const program::Launch& launch) override;
  void upload(void* device, const void* host, std::size_t bytes) override;
  void download(void* host, const void* device, std::size_t bytes) override;
  void queue_upload(void* device, const void* pinned, std::size_t bytes) override;
  void queue_download(void* pinned, const void* device, std::size_t bytes) override;
  bool idle() override;
  void synchronize() override;
  Stream stream() override { return {stream_}; }
  void wait_for(Stream other) override;
  void signal(Stream other) override;
  std::shared_ptr<Sequence> capture(core::FunctionRef<void()> work) override;
  bool capturing() const override;

  /// Waits while another thread captures the stream, and keeps one from starting to.
  [[nodiscard]] std::shared_lock<std::shared_mutex> use_stream();

  /// Queues a copy out of `source`'s memory, in order with the work of both.
  void copy_from(GpuBackend& source, void* to, const void* from, std::size_t bytes);
  /// For a driver call that takes memory by itself. If there is none, the pool is emptied and the
  /// call is made again.
  CUresult with_room(core::FunctionRef<CUresult()> call);
  /// For these three, this GPU's context must be current.
  CUmodule load_module(const Binary& binary);
  CUfunction load_kernel(CUmodule module, const char* symbol);
  CUresult launch(CUfunction kernel, const KernelShape& shape, void** arguments);
  void set_pool_limit(std::size_t bytes) { pool_.set_limit(bytes); }
  void set_sharers(int ranks) { sharers_ = ranks; }

  const GpuInfo& info() const { return info_; }
  CUcontext context() const { return context_; }

 private:
  struct Kernels {
    CUfunction fused = nullptr;
    CUfunction finish = nullptr;
  };

  Kernels kernels_for(const program::Program& program, const Variant& variant);
  /// Later work on `later` waits for what is queued on `earlier`, a stream of this context.
  void order(CUstream earlier, CUstream later);
  void enable_access_to(const GpuBackend& peer);
  std::size_t pool_ceiling(std::size_t held) const;
  void* obtain_device_memory(std::size_t bytes);
  void* obtain_pinned_memory(std::size_t bytes);
  void free_block(void* block, bool pinned) noexcept;
  CUgraph capture_graph(GraphSequence& sequence, core::FunctionRef<void()> work);

  const int ordinal_;
  const GpuInfo info_;
  CUcontext context_;
  CUstream stream_;
  std::atomic<int> sharers_ = 1;
  Pool pool_;
  Pool pinned_pool_;
  Staging staging_;

  std::shared_mutex capture_mutex_;
  /// Freeing waits for the GPU, which no call may during a capture. These are freed after it.
  std::mutex unfreed_mutex_;
  std::vector<std::pair<void*, bool>> unfreed_;

  std::mutex order_mutex_;
  CUevent order_event_ = nullptr;

  std::mutex peers_mutex_;
  std::set<int> peers_tried_;

  std::mutex kernels_mutex_;
  std::string key_;
  std::unordered_map<std::string, Kernels> kernels_;
};

GpuBackend& gpu_backend(int ordinal);

}  // namespace shardwise::backend::cuda
