// CUDA kernels of your own, compiled while the program runs. Every call here is Local.
//
// **The compiler.** These kernels, and those that Shardwise generates, are compiled by NVRTC 12 or
// 13. Neither `nvcc` nor `ptxas` is used. NVRTC's major version must be no newer than the driver
// supports. It is looked for on the loader's path, and then under `CUDA_HOME`, `CUDA_PATH`, the
// toolkit of the build and `/usr/local/cuda`. If the first that is found is too new for the driver
// or the GPU, the other major version is looked for.
//
// **The cache.** A kernel is compiled once for each source, set of options, kind of GPU and NVRTC,
// and kept in the kernel cache. A damaged entry is compiled again, and a folder that cannot be
// written only costs the compilations. Beyond 512 MiB the oldest entries are removed. A source that
// includes headers of your own is never cached, since they may have changed.
//
// **Streams.** Shardwise uses each GPU's primary context, as the CUDA runtime does, and leaves a
// context of yours current if one was. Its work goes to one non-blocking stream for each GPU, which
// `Device::stream` gives. `jit` captures that stream into CUDA graphs, launches of your kernels
// included, so queue nothing on it from another thread during a call of such a function.
//
// **Memory on a GPU.**
//
// - Freed memory is kept for reuse, up to half the GPU, or up to `RuntimeOptions::pool_limit` or
//   `SHARDWISE_POOL_LIMIT`. The blocks that have been idle longest are freed first.
// - `Device::release_unused_memory` gives it all back, and so does an allocation, or the loading of
//   a kernel, that would otherwise fail.
// - Kept memory never takes the last sixteenth of the GPU, which NCCL, cuBLAS and your own code may
//   need, or the share of another rank on the same GPU.
// - `SHARDWISE_POOL_LIMIT=0` turns the pool off. Each array then has an allocation of its exact
//   size, so `compute-sanitizer` sees a kernel that reads past its end.
// - Large copies to and from ordinary host memory go through pinned buffers, on up to eight of the
//   rank's threads. A rank that its launcher binds to one core has only one.
#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <shardwise/array.hpp>
#include <shardwise/dtype.hpp>
#include <shardwise/export.hpp>
#include <shardwise/shape.hpp>

namespace shardwise {

/// Extents along x, y and z. Those not given are 1.
struct Dim3 {
  template <Integer T>
  Dim3(T along_x) : x(Index(along_x)) {}
  Dim3(Index along_x, Index along_y, Index along_z = 1) : x(along_x), y(along_y), z(along_z) {}

  std::int64_t x;
  std::int64_t y = 1;
  std::int64_t z = 1;
};

/// The geometry of a launch.
struct LaunchOptions {
  Dim3 grid = 1;   ///< It counts blocks. An extent of 0, as for an empty shard, launches nothing.
  Dim3 block = 1;  ///< It counts the threads of one block.
  std::size_t shared_bytes = 0;  ///< The size of an `extern __shared__` array.
};

/// A number or an array that is passed to a kernel. For an array, the kernel gets a pointer to this
/// rank's elements in C order.
///
/// The array's dtype must fit the pointer's type: `float*` takes float32 and complex64, and a
/// pointer to integers takes either sign. Pointers to `void`, to bytes and to other types, such as
/// your own structs, take any dtype. So does every pointer of an `extern "C"` kernel inside a
/// namespace.
class SHARDWISE_API KernelArgument {
 public:
  /// An array that the kernel must not write, since other arrays may share its memory.
  KernelArgument(const Array& read_only);
  /// A number. It is not converted: its size and kind are checked against the kernel's parameter.
  template <Element T>
  KernelArgument(T value) : dtype_(dtype_of<T>()) {
    std::memcpy(bytes_.data(), &value, sizeof value);
  }

 private:
  friend class Function;
  friend SHARDWISE_API KernelArgument out(Array& x);
  KernelArgument() = default;

  Array read_only_;
  Array* written_ = nullptr;
  DType dtype_ = bool_;
  std::array<std::byte, 16> bytes_ = {};
};

/// Lets the kernel read and write `x`, which must outlive the argument. Copies of `x` keep their
/// values. A local `x` becomes per-rank if another argument is split or per-rank.
SHARDWISE_API KernelArgument out(Array& x);

/// A `__global__` function. It keeps its module alive.
class SHARDWISE_API Function {
 public:
  /// Queues the kernel on the stream of the arrays' GPU, after the work that computes them. With no
  /// array it runs on the default device if that is a GPU, else on `Device::gpu()`.
  /// Throws ArgumentError, before anything changes, if the arguments do not fit the parameters, are
  /// not all on one GPU, or the options exceed its limits. A fault inside the kernel shows as a
  /// DeviceError from a later call.
  void launch(const LaunchOptions& options, const std::vector<KernelArgument>& arguments) const;
  template <std::convertible_to<KernelArgument>... Args>
  void launch(const LaunchOptions& options, const Args&... arguments) const {
    launch(options, std::vector<KernelArgument>{KernelArgument(arguments)...});
  }

 private:
  friend class SourceModule;
  struct Impl;
  explicit Function(std::shared_ptr<const Impl> impl);

  std::shared_ptr<const Impl> impl_;
};

/// How a source is compiled.
struct SourceOptions {
  /// Options for NVRTC, such as "-DTILE=16" or "--use_fast_math".
  std::vector<std::string> options = {};
  std::string file_name = "source.cu";  ///< What the compiler's messages call the source.
};

/// CUDA C++ source, like PyCUDA's class of this name. It may include the toolkit's headers, such as
/// `cuda_fp16.h`, but not the host's C++ library. Copies share the module and its variables.
class SHARDWISE_API SourceModule {
 public:
  /// Compiles the source, or loads it from the kernel cache. That needs NVRTC but no GPU, so a
  /// login node can check a source. Throws ArgumentError with the compiler's messages, which carry
  /// your line numbers, or DeviceError without NVRTC.
  explicit SourceModule(std::string source, const SourceOptions& options = {});

  /// The kernel of that C++ name, such as `add` or `mine::scale<float>`, so `extern "C"` is
  /// optional. A template needs an explicit instantiation. One of several overloads is named with
  /// its parameters, as in `add(float*, int)`. If there is no such kernel, it throws an
  /// ArgumentError that lists the kernels.
  Function function(std::string_view name) const;
  /// The compiler's warnings.
  const std::string& log() const;

 private:
  struct Impl;
  std::shared_ptr<const Impl> impl_;
};

}  // namespace shardwise
