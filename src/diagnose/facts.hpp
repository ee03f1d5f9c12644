// What one rank finds out about its machine. Collecting is apart from judging, so that the
// judgments can be tested on facts recorded elsewhere.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/launcher.hpp"
#include "diagnose/text.hpp"
#include "diagnose/visible_devices.hpp"

namespace shardwise::diagnose {

using core::Environment;

// What cuInit returns.
inline constexpr int init_found_stub = 34;
inline constexpr int init_found_no_gpu = 100;
inline constexpr int init_found_repeat = 101;
inline constexpr int init_found_no_fabric = 802;
inline constexpr int init_found_other_module = 803;
inline constexpr int init_found_unusable_compat = 804;

struct DriverFacts {
  std::string release = {};             // "535.104.05"; empty if unknown.
  std::optional<Version> cuda = {};     // The most it supports; unset if libcuda does not load.
  std::optional<int> init_status = {};  // What cuInit returned.
  std::string nvidia_smi_error = {};    // What nvidia-smi said, if it ran and failed.
  bool has_device_files = false;        // Whether /dev/nvidia* shows this process a GPU.
};

struct VisibleGpu {
  std::string kind = {};
  std::string uuid = {};
  int capability = 0;  // 90 is 9.0.
};

/// An nvcc or a ptxas.
struct Tool {
  std::string path = {};
  std::optional<Version> release = {};  // Unset if it does not run.
  std::vector<int> capabilities = {};   // What it compiles for, ascending; empty if it did not say.
};

/// A library, a header or a toolkit.
struct Component {
  std::string path = {};
  Version version = {};
  std::optional<Version> built_for = {};  // The CUDA it was built with, where it says.
};

struct CudaInstallation {
  std::optional<Version> built_with = {};  // Unset in a build of Shardwise without CUDA.
  std::optional<Component> toolkit = {};
  std::optional<Component> nvrtc = {};
  std::vector<int> nvrtc_capabilities = {};
  std::optional<Component> nccl = {};
  std::optional<Component> cublas = {};
  std::optional<Component> cufft = {};
  std::optional<Component> cusolver = {};
  std::optional<Component> cudnn = {};
  std::vector<Tool> nvcc = {};  // In the order of PATH.
  std::vector<Tool> ptxas = {};
};

struct HostFacts {
  std::string mpi = {};  // "Open MPI 4.1.4"
  bool mpi_is_cuda_aware = false;
  int world_size = 1;
  Version hdf5 = {};
  bool hdf5_is_parallel = false;
  std::optional<std::uint64_t> locked_memory_limit = {};  // Bytes; unset if unlimited.
  bool has_rdma = false;
  std::optional<std::uint64_t> shared_memory_size = {};  // Bytes in /dev/shm; unset if missing.
  std::uint64_t shared_memory_free = 0;
  int ranks_on_node = 1;
};

struct Facts {
  Environment environment = {};
  DriverFacts driver = {};
  std::optional<std::vector<InstalledGpu>> installed = {};  // Unset if nvidia-smi gave no list.
  std::vector<VisibleGpu> visible = {};                     // By ordinal.
  std::string opening_failure = {};  // Why this rank's GPU gives no context; empty if it does.
  CudaInstallation cuda = {};
  HostFacts host = {};

  std::optional<std::string> variable(std::string_view name) const {
    const auto found = environment.find(name);
    return found != environment.end() ? std::optional(found->second) : std::nullopt;
  }
};

}  // namespace shardwise::diagnose
