// Where the ranks run, and what is wrong with the machine. These are the calls behind `shardwise
// devices`, `shardwise doctor` and `shardwise bind`.
//
// ## How the driver reads CUDA_VISIBLE_DEVICES
//
// | Value | Result |
// |---|---|
// | `3,1` | Two GPUs, with ordinals in the list's order |
// | `0;1`, `0 1`, `0-1` | GPU 0 alone, since only an entry's leading digits count |
// | `0,5` with no GPU 5, `0,-1,1` | GPU 0, since the list ends at the first bad entry |
// | Empty, `-1`, `[0]`, `"0"` with its quotes, `all` | No GPU |
// | `0,0` | No GPU, since a repeat makes the driver refuse the list |
// | `GPU-` and a UUID or a unique start of one; `MIG-` and a UUID | That GPU or instance |
// | Indices and UUIDs mixed | The entries before the change |
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include <shardwise/communicator.hpp>
#include <shardwise/export.hpp>

namespace shardwise {

/// Where one rank runs: a row of `shardwise devices`. Its `--json` adds the GPU's model.
struct Placement {
  std::string host = {};        ///< The name of its host.
  int local_rank = 0;           ///< Its place among that host's ranks.
  std::vector<int> cores = {};  ///< The CPUs it may use, as the kernel numbers them.
  std::optional<int> gpu = {};  ///< Its GPU's ordinal; unset when it computes on the CPU.
  /// That GPU's index in the whole machine, in PCI order as in nvidia-smi, where this is known.
  std::optional<int> physical_gpu = {};
  std::string gpu_uuid = {};  ///< That GPU's UUID.
  std::string gpu_kind = {};  ///< That GPU's model.
  /// How its arrays travel: "mpi" on the CPU; else "nccl", "cuda-mpi" or "staged", or two of those
  /// joined by "+" for within and between nodes; "none" for a GPU with no other rank to reach.
  std::string transport = {};
};

/// Collective. One placement for each rank, in order. Probes the transports if nothing has yet.
SHARDWISE_API std::vector<Placement> placements(const Communicator& comm);

/// How much a finding matters. Having no GPU is not a problem, unless one is demanded.
enum class Severity : int {
  ok,       ///< A fact, with nothing to mend.
  warning,  ///< Works, but more slowly than it could, or perhaps not as intended.
  problem   ///< Will fail, in Shardwise or in other CUDA programs.
};

/// One line of `shardwise doctor`. The words are for people, and may change between releases.
struct Finding {
  Severity severity = Severity::ok;  ///< How much it matters.
  std::string topic = {};            ///< What was checked, such as "driver".
  std::string text = {};             ///< What was found.
  std::string remedy = {};           ///< How to mend it; empty when all is well.
  std::vector<int> ranks = {};  ///< The ranks it holds for; empty when it holds for the whole job.
};

/// Options of `examine`. `shardwise doctor --folder DIR` sets the folder.
struct ExamineOptions {
  /// Where the live test writes a file, which it removes. Unset: the current folder, or the
  /// temporary one if that is read-only. Rank 0's counts.
  std::optional<std::filesystem::path> folder = {};
};

/// Collective. Looks at every rank's driver, libraries, tools and limits, then runs a kernel, a
/// reduction and a parallel write. Every rank gets the same findings. Runs nvidia-smi, and each
/// nvcc and ptxas on PATH.
///
/// It checks:
///
/// - The driver: its release, the most CUDA that it supports, and why it does not start. CUDA 11
///   needs driver 450, CUDA 12 needs 525, and CUDA 13 needs 580.
/// - Each visible GPU, and whether this rank's can be opened. It may be full, or in exclusive mode
///   and taken.
/// - The toolkit that is installed. The "CUDA Version" of nvidia-smi is only the driver's limit.
/// - The versions of NVRTC, NCCL, cuBLAS, cuFFT, cuSOLVER and cuDNN, against the driver, the GPU
///   and each other. That of cuDNN is read from `cudnn_version.h`.
/// - Every nvcc and ptxas on PATH, which of them wins, and whether it supports the GPU. The remedy
///   gives the `export PATH=...` for a better one.
/// - Each entry of CUDA_VISIBLE_DEVICES, as the driver reads it.
/// - Whether MPI is CUDA-aware and HDF5 parallel, releases with known faults, and a launcher of
///   another MPI.
/// - Whether `ulimit -l` leaves enough locked memory for RDMA, and `/dev/shm` enough shared memory
///   for MPI and NCCL.
/// - Ranks that share a GPU, idle GPUs, and libraries that differ between ranks.
/// - The type, source and block size of the folder's file system, and whether the other nodes see
///   rank 0's locks.
/// - In a live test: the transport's probe, a kernel, a reduction, and parallel writes in the
///   folder. Those are made twice to one name, discarded, small, appended in place, and replaced
///   under a reader.
SHARDWISE_API std::vector<Finding> examine(const Communicator& comm,
                                           const ExamineOptions& options = {});

/// Local; needs neither MPI nor a Runtime. The value of CUDA_VISIBLE_DEVICES that leaves this
/// process the one GPU of its local rank, or nothing if it sees no GPU. Starts the driver only when
/// the variable is unset. Throws ArgumentError if the launcher's local rank is not a number.
///
/// The entry is passed on as it was written, and the list wraps round. The list ends at the first
/// entry that is neither an index nor a UUID, so `-1` still hides what follows it.
///
/// The local rank is the first of `OMPI_COMM_WORLD_LOCAL_RANK`, `MV2_COMM_WORLD_LOCAL_RANK`,
/// `MPI_LOCALRANKID`, `PALS_LOCAL_RANKID`, `FLUX_TASK_LOCAL_ID`, `JSM_NAMESPACE_LOCAL_RANK` and
/// `SLURM_LOCALID` that is set, or else 0.
///
/// `shardwise bind` sets this value and executes a program, without starting MPI. If no GPU is
/// visible, it runs the program unchanged, after one line that says so.
SHARDWISE_API std::optional<std::string> visible_device_for_local_rank();

}  // namespace shardwise
