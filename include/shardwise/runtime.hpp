// Starting and ending Shardwise in a process. settings.hpp lists the environment variables.
//
// ## Inside another program
//
// `Runtime({.comm = ranks})` starts on some of a program's ranks, after its own `MPI_Init`.
//
// - Shardwise finalises only an MPI that it started, and does so at exit.
// - Its messages travel on duplicates of the communicators, so they never meet the caller's.
// - No destructor waits for another rank, except that an unfinished HaloExchange waits for the
//   cells that are already sent. Arrays and communicators may outlive the Runtime and MPI;
//   collective calls then throw.
// - One thread at a time may communicate. That may be any thread if MPI runs at
//   `MPI_THREAD_SERIALIZED` or above, which is what Shardwise asks for. At a lower level, as after
//   a plain `MPI_Init`, a call from any but MPI's main thread is an ArgumentError. Shardwise's own
//   threads never call MPI.
// - The Runtime sets a `std::terminate` handler, which prints the rank. Under the caller's MPI that
//   handler then calls the earlier one, and is removed with the Runtime.
// - Only StopSignal installs a signal handler.
//
// ## The wrong launcher
//
// Another MPI's `mpirun`, or `srun` without the right `--mpi`, starts several processes that are
// each a world of one rank. Each would do the whole job and write over the others' results, so the
// Runtime throws ArgumentError and names the launcher. It knows the launchers that set
// `OMPI_COMM_WORLD_SIZE`, `MV2_COMM_WORLD_SIZE`, `PMI_SIZE`, `FLUX_JOB_SIZE` or
// `SLURM_STEP_NUM_TASKS`. A program that a batch script starts with no launcher is rightly alone.
//
// ## Binding GPUs
//
// The ranks of a node compare the UUIDs of the GPUs that each can see. They get distinct GPUs
// wherever that is possible. Otherwise they share them as evenly as possible, and rank 0 says so.
// If every rank sees all n GPUs, local rank i gets the ordinal i mod n. The local rank comes from
// MPI's shared-memory communicator, never from the environment.
#pragma once

#include <mpi.h>

#include <cstddef>
#include <optional>

#include "shardwise/communicator.hpp"
#include "shardwise/export.hpp"
#include "shardwise/settings.hpp"

namespace shardwise {

/// Choices for a Runtime. A field that is set wins over its environment variable.
struct RuntimeOptions {
  std::optional<DeviceChoice> device = {};  ///< SHARDWISE_DEVICE
  std::optional<Transport> transport = {};  ///< SHARDWISE_TRANSPORT
  std::optional<bool> reproducible = {};    ///< SHARDWISE_REPRODUCIBLE
  std::optional<double> timeout = {};       ///< SHARDWISE_TIMEOUT, in seconds
  std::optional<int> threads = {};          ///< SHARDWISE_THREADS
  std::optional<MPI_Comm> comm = {};  ///< The ranks that use Shardwise; MPI_COMM_WORLD if unset.
  /// The ordinal of a GPU that the caller has already chosen. The other ranks are placed round it.
  std::optional<int> gpu = {};
  std::optional<std::size_t> pool_limit = {};  ///< SHARDWISE_POOL_LIMIT, in bytes
  /// SHARDWISE_SEPARATE_JOBS. The processes of a launcher that gives each a world of one are meant
  /// to work apart. Otherwise that is an ArgumentError, unless `comm` is MPI_COMM_SELF.
  std::optional<bool> separate_jobs = {};
};

/// Shardwise's lifetime on this rank. A process has one at a time, and may make another later.
class SHARDWISE_API Runtime {
 public:
  /// Collective over `options.comm`. Starts MPI unless the caller has, binds this rank's GPU and
  /// chooses its thread count. A bad setting on any rank is thrown on all.
  explicit Runtime(const RuntimeOptions& options = {});
  /// Collective. The same, and passes the program's arguments to MPI when it starts it.
  Runtime(int& argc, char**& argv, const RuntimeOptions& options = {});
  Runtime(const Runtime&) = delete;
  Runtime& operator=(const Runtime&) = delete;
  /// Local. Tells the others that this rank has left, without waiting for them.
  /// If Shardwise started MPI, MPI_Finalize runs at exit.
  ~Runtime();

  /// Local. All the ranks that use Shardwise.
  Communicator world() const;

 private:
  Communicator world_;
};

}  // namespace shardwise
