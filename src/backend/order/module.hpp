// Runs the kernels of order/device and scan/device. In a build without CUDA nothing gets here.
//
// They are our own and not CUB's. CUB's device algorithms would need nvcc and a build for every
// kind of GPU, and the simulation could not run them.
#pragma once

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include <shardwise/device.hpp>

#include "backend/gpu_module.hpp"
#include "core/tiling.hpp"

namespace shardwise::backend::order {

class Module {
 public:
  static constexpr int threads = 256;

  /// `texts`, after words.hpp and grid.cuh, compiled on first use with each definition ("A=b").
  /// `name` stands for the texts.
  Module(const Device& device, std::string_view name, std::initializer_list<std::string_view> texts,
         std::vector<std::string> definitions);

  /// Enough blocks to fill any GPU, for a kernel that strides over its items.
  static std::int64_t blocks_for(std::int64_t items, std::int64_t in_block = threads) {
    return std::min<std::int64_t>(core::divide_up(items, in_block), 1 << 16);
  }

  /// Queues it on the back end's stream.
  template <class... Arguments>
  void launch(std::string_view kernel, std::int64_t blocks, int block_threads,
              Arguments... arguments) const {
    void* addresses[] = {static_cast<void*>(&arguments)...};
    queue(kernel, {{blocks, 1, 1}, {block_threads, 1, 1}, 0}, addresses);
  }

  /// Zeroes that many words of 64 bits.
  void clear(void* words, std::int64_t count) const {
    launch("clear_words", blocks_for(count), threads, words, count);
  }

 private:
  void queue(std::string_view kernel, const KernelShape& shape, void** arguments) const;

  int gpu_;
  GpuModule* module_;
};

}  // namespace shardwise::backend::order
