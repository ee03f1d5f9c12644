// When jobs run, and which of them share a pass over the files.
#pragma once

#include <span>

#include "stream/job.hpp"

namespace shardwise::stream {

/// While one lives, this thread's jobs wait until their results are needed.
class Postponement {
 public:
  /// With `is_collective`, all ranks make the same calls meanwhile.
  explicit Postponement(bool is_collective = false);
  Postponement(const Postponement&) = delete;
  Postponement& operator=(const Postponement&) = delete;
  ~Postponement();

  /// Runs the jobs that wait, unless an outer one is still to be finished.
  void finish();

 private:
  bool was_collective_;
  bool is_outermost_;
  bool is_finished_ = false;
};

bool is_postponing();
/// Whether work on an array that is not split may be shared among the ranks too.
bool ranks_are_in_step();

/// Throws MemoryError if the job cannot fit its budget. Otherwise it runs now, or is postponed.
void submit(const JobPtr& job);
/// Runs those that are not done, after all that they need. Postponed jobs join their passes.
void run_jobs(std::span<const JobPtr> wanted);
/// Runs the jobs that must be done before `size` elements of a source are made.
void run_jobs_under(const Source& source, std::int64_t size);
/// A pass of one job whose sources are ready.
void run_alone(const JobPtr& job);

/// Throws MemoryError for an operation that needs more than the budget.
[[noreturn]] void refuse_for_memory(std::string_view operation, std::string_view need,
                                    std::int64_t bytes, const Limits& limits,
                                    std::int64_t in_arrays = 0);

}  // namespace shardwise::stream
