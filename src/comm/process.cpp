#include "comm/process.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <chrono>
#include <cstdlib>
#include <exception>
#include <optional>
#include <thread>
#include <vector>

#include <algorithm>
#include <shardwise/error.hpp>

#include "backend/gpu_counts.hpp"
#include "comm/failure.hpp"
#include "comm/mpi_check.hpp"
#include "comm/report.hpp"
#include "core/settings.hpp"
#include "core/text.hpp"

namespace shardwise::comm {
namespace {

// Seconds for the others to notice and to end by themselves, after a rank has exited with an error.
constexpr double exit_grace = 2;
// Seconds within which the same exception on several ranks counts as one.
constexpr double same_exception_window = 1;

struct Process {
  std::vector<std::shared_ptr<Job>> jobs;
  pid_t pid = getpid();
  bool owns_mpi = false;
  bool hooked = false;
  bool exiting = false;
  /// Whether the latest Runtime ended by an exception that the other ranks did not have.
  bool threw_alone = false;
  /// Set if this rank must not wait long for the others: they may be blocked in calls not ours.
  std::optional<int> error_status;
  std::terminate_handler earlier_terminate = nullptr;
};

// Never destroyed: its last use is in an exit handler.
Process& process() {
  static auto* const instance = new Process;
  return *instance;
}

void sleep_seconds(double seconds) {
  std::this_thread::sleep_for(std::chrono::duration<double>(seconds));
}

std::string own_rank_text() {
  const Job& job = *process().jobs.back();
  return fmt::format("rank {} (host {})", job.rank, job.members[job.rank].host);
}

void write_gpu_counts(const Job& job) {
  const auto path = core::environment("SHARDWISE_GPU_COUNTS");
  if (path && !backend::append_gpu_counts(*path, job.rank)) {
    report(fmt::format("cannot write to {}, which SHARDWISE_GPU_COUNTS names", core::quote(*path)));
  }
}

// Ranks that still work may ask after this one, so it stays until all have left.
void await_other_ranks() {
  Process& self = process();
  const double start = seconds_now();
  for (const auto& job : self.jobs) job->leave("it called MPI_Finalize");
  for (bool closed = false; !closed;) {
    closed = true;
    for (const auto& job : self.jobs) closed &= job->notices.close();
    const double waited = seconds_now() - start;
    if (!closed && self.error_status && waited > exit_grace) {
      end_job(fmt::format("{} exited with status {} while other ranks went on, so the job ends",
                          own_rank_text(), *self.error_status),
              *self.error_status);
    }
    if (waited > 0.002) sleep_seconds(waited < 0.1 ? 5e-5 : 1e-3);
  }
  for (const auto& job : self.jobs) {
    if (job->profile_setting) report_profile(job->recorded, *job->profile_setting, job->messages);
    job->free_groups(!self.exiting);
  }
}

// MPI_Finalize begins by deleting the attributes of MPI_COMM_SELF, whoever calls it.
int on_finalize(MPI_Comm, int, void*, void*) {
  try {
    await_other_ranks();
  } catch (const std::exception& error) {
    report(error.what());
  }
  return MPI_SUCCESS;
}

void on_process_exit(int status, void*) {
  Process& self = process();
  if (getpid() != self.pid || !mpi_is_running()) return;  // A forked child is no rank.
  self.exiting = true;
  try {
    if (!self.jobs.empty()) {
      Job& job = *self.jobs.back();
      const bool sudden = !job.left && !job.shared_error;
      if (status != 0 && (sudden || self.threw_alone || job.failed_alone)) {
        self.error_status = status;
      }
      job.leave(fmt::format("it called exit({})", status));
      // A caller that owns MPI may be about to exit without finalising it.
      const double limit = seconds_now() + (self.owns_mpi ? 0 : 0.2);
      while (!job.notices.delivered() && seconds_now() < limit) sleep_seconds(1e-3);
    }
  } catch (const std::exception& error) {
    report(error.what());
  }
  if (self.owns_mpi) MPI_Finalize();
}

// An exception that nothing catches does not unwind, so no destructor could report it.
[[noreturn]] void on_terminate() {
  Process& self = process();
  if (std::current_exception() && getpid() == self.pid && mpi_is_running()) {
    const Job& job = *self.jobs.back();
    const std::string message = Failure::current().message;
    // The rank at fault gets time to say why, and one voice is enough for an error that all have.
    if (message == job.shared_error) sleep_seconds(job.speaks_for_others ? 0.3 : 2.5);
    const std::string line = fmt::format("{}: uncaught exception: {}", own_rank_text(), message);
    if (self.owns_mpi) end_job(line);
    report(line);
  }
  if (self.earlier_terminate != nullptr) self.earlier_terminate();
  std::abort();
}

}  // namespace

void start_mpi(int* argc, char*** argv) {
  Process& self = process();
  int started = 0;
  MPI_Initialized(&started);
  if (started != 0 && !mpi_is_running()) {
    throw ArgumentError("Runtime: MPI has been finalised, and cannot be started again");
  }
  if (live_job() != nullptr) {
    throw ArgumentError(
        "Runtime: this process already has one; share it, or make a Communicator from an MPI_Comm");
  }
  if (started == 0) {
    int provided = 0;
    check_mpi(MPI_Init_thread(argc, argv, MPI_THREAD_SERIALIZED, &provided), "MPI_Init_thread");
    self.owns_mpi = true;
  }
  // The caller's MPI_Init gives a lower level, and a library may grant less than was asked.
  if (!any_thread_may_call_mpi()) require_main_thread("Runtime");
  if (self.hooked) return;
  self.hooked = true;
  int key = MPI_KEYVAL_INVALID;
  check_mpi(MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_finalize, &key, nullptr),
            "MPI_Comm_create_keyval");
  check_mpi(MPI_Comm_set_attr(MPI_COMM_SELF, key, nullptr), "MPI_Comm_set_attr");
  check_mpi(MPI_Comm_free_keyval(&key), "MPI_Comm_free_keyval");
  on_exit(on_process_exit, nullptr);
}

void adopt_job(std::shared_ptr<Job> job) {
  Process& self = process();
  self.jobs.push_back(std::move(job));
  self.threw_alone = false;
  if (std::get_terminate() != on_terminate) {
    self.earlier_terminate = std::set_terminate(on_terminate);
  }
}

Job* live_job() {
  const auto& jobs = process().jobs;
  return jobs.empty() || jobs.back()->left ? nullptr : jobs.back().get();
}

void leave_job(Job& job) noexcept {
  Process& self = process();
  if (getpid() != self.pid) return;
  if (!self.owns_mpi && std::get_terminate() == on_terminate) {
    std::set_terminate(self.earlier_terminate);
  }
  if (job.left) return;
  write_gpu_counts(job);
  const bool throwing = std::uncaught_exceptions() > 0;
  self.threw_alone = throwing && !job.shared_error;
  try {
    job.leave(throwing ? "an exception ended its Runtime" : "its Runtime has ended");
  } catch (const std::exception& error) {
    report(error.what());
  }
}

// Every rank but the first has a lower partner, so of ranks that all fail alike only that one shows
// it.
bool leave_with_exception(const std::string& what, std::span<const std::string> messages) {
  Process& self = process();
  Job* const job = live_job();
  if (job == nullptr || getpid() != self.pid || !mpi_is_running()) return true;
  self.error_status = 1;
  const std::string how = std::string(uncaught_prefix) + what;
  write_gpu_counts(*job);
  job->leave(how);
  if (job->shared_error && std::ranges::count(messages, *job->shared_error) > 0) {
    return job->shows_origin;
  }
  const auto is_ahead = [&](const auto& other) {
    return other.first < job->rank && other.second == how;
  };
  const double limit = seconds_now() + (job->rank == 0 ? 0 : same_exception_window);
  while (std::ranges::none_of(job->departures, is_ahead)) {
    if (seconds_now() >= limit) return true;
    sleep_seconds(1e-3);
    job->read_notices([](const Notice&) {});
  }
  return false;
}

}  // namespace shardwise::comm
