// The environment variables that Shardwise reads.
//
// They hold for the command and for programs in every language. An empty variable counts as unset,
// and an option that the program sets, such as a field of RuntimeOptions, wins over its variable.
//
// | Variable | Default | Meaning |
// |---|---|---|
// | `SHARDWISE_DEVICE` | `auto` | Where arrays live: `auto`, `cpu` or `gpu`. See DeviceChoice. |
// | `SHARDWISE_TRANSPORT` | `auto` | Or `nccl`, `cuda-mpi` or `staged`. See Transport. |
// | `SHARDWISE_CUDA_AWARE_MPI` | 0 | With 1, MPI may be given GPU pointers. |
// | `SHARDWISE_REPRODUCIBLE` | 0 | With 1, float sums have the same bits at any rank count. |
// | `SHARDWISE_THREADS` | The rank's share | The number of threads for each rank |
// | `SHARDWISE_WARN_AFTER` | 60 | The seconds until a late rank is first named |
// | `SHARDWISE_TIMEOUT` | None | The seconds that one wait may last before the job ends |
// | `SHARDWISE_SEPARATE_JOBS` | 0 | With 1, a launcher may start several worlds of one rank. |
// | `SHARDWISE_PROFILE` | 0 | 1 prints the profile. A name ending in `.json` adds a trace file. |
// | `SHARDWISE_GPU_COUNTS` | None | A file for counts of the GPU's work; see below |
// | `SHARDWISE_MEMORY` | 3/4 of the rank's share | The budget for streamed work, such as `512M` |
// | `SHARDWISE_POOL_LIMIT` | By device | The most bytes of freed memory to keep for reuse |
// | `SHARDWISE_SCRATCH` | 67108864 | The most bytes that a call uses besides its input and result |
// | `SHARDWISE_MAX_MESSAGE` | 268435456 | The most bytes in one MPI message; more go in pieces |
// | `SHARDWISE_GATHER_LIMIT` | 268435456 | In Python, the most bytes that `np.asarray` gathers |
// | `SHARDWISE_IO_HINTS` | None | MPI-IO hints for every file, as `key=value,key=value` |
// | `SHARDWISE_IO_COLLECTIVE` | 0 | With 1, contiguous datasets go through collective MPI-IO. |
// | `SHARDWISE_CACHE_DIR` | See below | The folder that keeps compiled GPU kernels |
// | `SHARDWISE_BLAS` | The build's | The file of a shared CBLAS |
// | `SHARDWISE_SCALAPACK` | The build's | The file of a shared ScaLAPACK for the job's MPI |
//
// The device, the transport, `SHARDWISE_CUDA_AWARE_MPI`, the reproducible mode, the profile,
// `SHARDWISE_SCRATCH` and `SHARDWISE_MAX_MESSAGE` must be the same on every rank. The Runtime
// checks that.
//
// A rank's share of threads divides each physical core among the Runtime's ranks that may run on
// it. It stays within the CPU quotas of the rank's control group and of those above it.
//
// The kernel cache is by default `$XDG_CACHE_HOME/shardwise`, or else `~/.cache/shardwise`.
//
// ## Counting the GPU's work
//
// With `SHARDWISE_GPU_COUNTS=FILE`, each rank adds a line of JSON to that file when its Runtime
// ends. The counts show whether a GPU computed the results, and in the intended way.
//
// | Field | What it counts |
// |---|---|
// | `kernels`, `graphs` | Kernels that were launched one by one, and launches of CUDA graphs |
// | `library_calls` | Calls to cuBLAS, cuFFT and cuSOLVER |
// | `nccl_calls` | Calls that moved arrays through NCCL, and graphs that held such calls |
// | `compilations`, `allocations` | Misses of the kernel cache, and of the memory pool |
// | `bytes_to_gpu`, `bytes_to_host` | Copies between the host and the GPU |
// | `fallbacks` | CUDA graphs and transports that failed. Standard error says why. |
#pragma once

namespace shardwise {

/// Where arrays live unless they are told otherwise. `SHARDWISE_DEVICE` sets it.
///
/// - `automatic` is the GPU if every rank has one that works, and otherwise the CPU on all ranks.
///   Rank 0 says which, and why, on standard error, unless no rank's machine has an NVIDIA GPU or
///   driver.
/// - `cpu` neither starts the driver nor binds a GPU.
/// - `gpu` is the GPU, or else one DeviceError on all ranks.
enum class DeviceChoice : int { automatic, cpu, gpu };

/// How GPU arrays travel between ranks. `SHARDWISE_TRANSPORT` sets it.
///
/// The ranks of a communicator choose together, at its first collective call on GPU arrays.
/// `automatic` takes the first of these that applies and passes its probe:
///
/// - `nccl` works within a node on which each rank has its own GPU. Its probe is a reduction and a
///   ring of messages, which must end within 120 s or `SHARDWISE_TIMEOUT`. If it is asked for by
///   name, it is tried even on a shared GPU, where it works only if `NCCL_HOSTID` differs from rank
///   to rank.
/// - `cuda_mpi` hands GPU pointers to MPI. It needs `SHARDWISE_CUDA_AWARE_MPI=1`, and a yes from
///   `MPIX_Query_cuda_support` on every rank. Its probe is a ring of messages.
/// - `staged` goes through pinned host memory, in pieces of 4 MiB whose copies and messages
///   overlap. It needs no probe.
///
/// If a transport fails its probe on any rank, all ranks fall back, and rank 0 says why in one
/// line.
///
/// Across nodes a reduction goes through NCCL within each node, through MPI between the nodes with
/// each local rank carrying a share, and through NCCL again. The nodes may have different numbers
/// of ranks.
///
/// Every dtype and operation gives the CPU's answer, with the same bits on every rank, except that
/// floating-point sums and products may differ from the CPU's by rounding. NCCL reduces only what
/// it gets right. The minimum and maximum of floats, where it would drop a NaN, 16-bit types and
/// complex products are exchanged as bytes and combined by a kernel.
///
/// A call returns when its data has arrived. While it waits it polls NCCL for errors, so a dead
/// peer ends the wait with an error that is not `recoverable()`. The rank that finds the error
/// tells the others and then aborts NCCL. An abort waits for the other ranks' aborts, so after two
/// seconds it goes on in the background.
enum class Transport : int { automatic, nccl, cuda_mpi, staged };

}  // namespace shardwise
