// The profile, which shows where a job's time goes, and named regions for it and for NVIDIA's
// profilers.
//
// With `SHARDWISE_PROFILE=1`, rank 0 prints one table on standard error when the job ends.
//
// - *Calls*, *Passes* and *Compiled* are the counts of the rank that has the most. A pass is one
//   kernel's run over memory. Compilations are traces of `jit`, loops that are generated for the
//   CPU, and runs of NVRTC.
// - *Mean* is the time as a mean over the ranks, and *%* is its share of the whole run. *Least* and
//   *Most* are the times of the quickest rank and of the slowest.
// - *Waiting* is the part of the mean in which a rank waited for other ranks or for their messages.
// - *Messages* and *Bytes* are what all ranks together sent, the agreement included. Each call of
//   NCCL counts as a message. What MPI-IO sends by itself is not seen.
//
// No time is counted for two operations. What one does inside another belongs to the outer one, so
// a replay is all in the row `jit`. A function that is made of other operations shows as those. An
// elementwise operation such as `add` has a row only where it moved an operand between ranks, since
// its pass counts in the call that needed the values. On a GPU the times are the host's, so a
// kernel counts in the call that waits for it.
//
// A job that is aborted or killed prints no profile. A program that starts MPI itself gets the
// table in `MPI_Finalize`. One that makes several Runtimes in turn gets a table for each, and the
// trace file of the last.
//
// ## The trace file
//
// `SHARDWISE_PROFILE=run.json` prints the table and also writes that file for Perfetto. The name
// must end in `.json`, and an earlier file is replaced.
//
// A rank keeps its first 100,000 calls and as many regions, which take 8 MiB of its memory and up
// to about 20 MB of the file. The table says how many were left out. Each rank's clock starts when
// its Runtime is ready, so the ranks' tracks can be apart by the time of a few messages.
#pragma once

#include <cstdint>
#include <shardwise/export.hpp>
#include <string>

namespace shardwise {

/// Local. What this thread does while it lives has a row of that name in the profile, which
/// includes all that happens inside it. Deferred work counts where it runs, so call `evaluate`
/// before the region ends. In a build with CUDA it is also an NVTX range for Nsight Systems,
/// whether the profile is on or not.
///
/// Regions nest, and must end on the thread that began them. One that is left open ends with the
/// region round it, or with the job. A rank keeps its first 1000 names, cut to 200 bytes, and adds
/// up the regions with any further name in one row.
class SHARDWISE_API ProfileRegion {
 public:
  /// Begins the region.
  explicit ProfileRegion(const std::string& name);
  ProfileRegion(const ProfileRegion&) = delete;
  ProfileRegion& operator=(const ProfileRegion&) = delete;
  /// Ends the region.
  ~ProfileRegion();

 private:
  std::int64_t number_;
};

}  // namespace shardwise
