// MPI's lifetime in this process, and the ways in which a rank can end.
#pragma once

#include <memory>
#include <span>
#include <string>

#include "comm/job.hpp"

namespace shardwise::comm {

/// Starts MPI unless the caller has. Throws ArgumentError if a Runtime is alive or MPI has ended.
void start_mpi(int* argc, char*** argv);

/// Makes `job` the live one, and sees to its end however the process ends.
void adopt_job(std::shared_ptr<Job> job);
/// Null if no Runtime is alive.
Job* live_job();
/// This rank leaves `job`, unless it has already.
void leave_job(Job& job) noexcept;
/// As `detail::leave_with_exception`.
bool leave_with_exception(const std::string& what, std::span<const std::string> messages);

}  // namespace shardwise::comm
