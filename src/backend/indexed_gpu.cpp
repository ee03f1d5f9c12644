#include <algorithm>
#include <array>
#include <bit>
#include <map>
#include <mutex>
#include <string>

#include "backend/gpu_indexed/texts.hpp"
#include "backend/gpu_module.hpp"
#include "backend/indexed.hpp"
#include "core/tiling.hpp"

namespace shardwise::backend {
namespace gpu_indexed {
namespace {

constexpr std::int64_t block_threads = 256;
constexpr int span_bits = 6;

GpuModule& module_for(Combine how, DType dtype) {
  // Never freed: the driver may be gone when statics are destroyed.
  static auto& modules = *new std::map<std::pair<Combine, DType>, std::shared_ptr<GpuModule>>;
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  std::shared_ptr<GpuModule>& module = modules[{how, dtype}];
  if (module) return *module;
  // Sums wrap.
  const std::string number = dtype == float32                        ? "float"
                             : dtype == float64                      ? "double"
                             : dtype == uint8                        ? "unsigned char"
                             : dtype == uint32                       ? "unsigned"
                             : dtype == int64 && how != Combine::add ? "long long"
                                                                     : "unsigned long long";
  module = compile_gpu_module("indexed.cu",
                              "#define NUMBER " + number + "\n" + std::string(text::indexed_cuh),
                              {"--std=c++17", "-DSPAN_BITS=" + std::to_string(span_bits),
                               "-DCOMBINE=" + std::to_string(static_cast<int>(how))});
  return *module;
}

/// For the kernels that do not depend on the numbers.
GpuModule& any_module() { return module_for(Combine::add, float64); }

template <class... Arguments>
void launch(GpuModule& module, const Device& device, const std::string& name,
            const KernelShape& shape, Arguments... arguments) {
  const KernelSignature& kernel =
      *std::ranges::find(module.kernels(), name, &KernelSignature::name);
  std::array<void*, sizeof...(arguments)> addresses = {static_cast<void*>(&arguments)...};
  module.prepare(device.id(), kernel, shape);
  module.launch(device.id(), kernel, shape, addresses.data());
}

KernelShape shape_for_rows(const RowMove& move, std::int64_t words) {
  const auto threads = [](std::int64_t items, std::int64_t most) {
    return std::min(static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(items))),
                    most);
  };
  const auto blocks = [](std::int64_t items, std::int64_t each, std::int64_t most) {
    return std::min(core::divide_up(items, each), most);
  };
  const std::int64_t along = threads(words, block_threads);
  const std::int64_t steps = threads(move.count, block_threads / along);
  const std::int64_t outer =
      threads(move.outer, std::min<std::int64_t>(block_threads / along / steps, 64));
  return {{blocks(move.count, steps, INT32_MAX), blocks(words, along, 65535),
           blocks(move.outer, outer, 65535)},
          {along, steps, outer},
          0};
}

KernelShape shape_for_tiles(const Mask& mask) {
  return {{mask.tiles(), 1, 1}, {block_threads, 1, 1}, 0};
}

}  // namespace

void copy(const Device& device, const RowMove& move) {
  // The widest word that both sides are aligned to.
  const std::uintptr_t bits = reinterpret_cast<std::uintptr_t>(move.to.data) |
                              reinterpret_cast<std::uintptr_t>(move.from.data) |
                              static_cast<std::uintptr_t>(move.row_bytes) | 16U;
  const std::int64_t width = std::int64_t{1} << std::countr_zero(bits);
  const std::int64_t words = move.row_bytes / width;
  launch(any_module(), device, "copy_" + std::to_string(width), shape_for_rows(move, words),
         move.to, move.from, move.count, move.outer, words);
}

void count(const Device& device, const Mask& mask, std::int64_t* counts) {
  launch(any_module(), device, "count_true", shape_for_tiles(mask), mask.bools, mask.size, counts);
}

void compact(const Device& device, const Mask& mask, const Compaction& compaction) {
  launch(any_module(), device, "compact_" + std::to_string(compaction.width), shape_for_tiles(mask),
         mask.bools, mask.size, compaction.starts, compaction.to, compaction.from,
         compaction.origin);
}

}  // namespace gpu_indexed

std::int64_t scratch_rows(std::int64_t steps) {
  return steps / ((1 << gpu_indexed::span_bits) - 1);
}

void gpu_indexed::combine(const Device& device, Combine how, DType dtype, const RowMove& move,
                          void* scratch) {
  const auto width = static_cast<std::int64_t>(itemsize(dtype));
  const std::int64_t words = move.row_bytes / width;
  const Rows sums = {scratch, scratch_rows(move.count)};
  GpuModule& module = module_for(how, dtype);
  RowMove spans = move;
  for (int level = 1; (spans.count >>= span_bits) > 0; ++level) {
    launch(module, device, "combine_spans", shape_for_rows(spans, words), move.to, move.from, sums,
           move.count, move.outer, words, level);
  }
  launch(module, device, "combine_runs", shape_for_rows(move, words), move.to, move.from, sums,
         move.count, move.outer, words);
}

}  // namespace shardwise::backend
