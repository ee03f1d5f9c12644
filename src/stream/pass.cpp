#include "stream/pass.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <future>

#include <shardwise/error.hpp>
#include <unordered_set>

#include "array/primitive.hpp"
#include "backend/cpu/memory.hpp"
#include "backend/cpu/worker.hpp"
#include "comm/watch.hpp"
#include "core/text.hpp"
#include "stream/file_reader.hpp"
#include "stream/progress.hpp"
#include "stream/tiles.hpp"

namespace shardwise::stream {
namespace {

using Jobs = std::vector<JobPtr>;

thread_local int postponements = 0;
thread_local bool in_step = false;
thread_local Jobs postponed;

/// Each job once, in the order in which they came.
class JobList {
 public:
  /// Whether it is new.
  bool add(const JobPtr& job) {
    const bool is_new = known_.insert(job.get()).second;
    if (is_new) jobs_.push_back(job);
    return is_new;
  }
  bool has(const JobPtr& job) const { return known_.contains(job.get()); }
  const Jobs& jobs() const { return jobs_; }

 private:
  Jobs jobs_;
  std::unordered_set<const Job*> known_;
};

/// Visits the jobs that the sources read, and those under each for which `visit` gives true. An
/// iteration reaches one job by very many paths, so each is visited once.
void walk_jobs(const std::vector<const Source*>& sources,
               core::FunctionRef<bool(const JobPtr&)> visit) {
  JobList found;
  const auto add_those_of = [&](const Source& source) {
    for (const JobPtr& job : source.jobs) found.add(job);
  };
  for (const Source* source : sources) add_those_of(*source);
  for (std::size_t k = 0; k < found.jobs().size(); ++k) {
    const JobPtr job = found.jobs()[k];
    if (!visit(job)) continue;
    for (const Space::Member& member : job->space().members) add_those_of(*member.source);
  }
}

std::vector<const Source*> members_of(const Job& job) {
  std::vector<const Source*> sources;
  sources.reserve(job.space().members.size());
  for (const Space::Member& member : job.space().members) sources.push_back(member.source.get());
  return sources;
}

/// Those that must be done before the sources can be made.
Jobs blockers_of(const std::vector<const Source*>& sources) {
  Jobs blockers;
  walk_jobs(sources, [&](const JobPtr& job) {
    if (job->is_done()) return false;
    if (!job->is_skipped()) blockers.push_back(job);
    return job->is_skipped();
  });
  return blockers;
}

Jobs blockers_of(const Job& job) { return blockers_of(members_of(job)); }

/// An optional job spares no read where its results are spread over a larger array again, since the
/// tiles of that array have what they are made from. Elsewhere it can share a pass with others.
void choose_optional_jobs(const std::vector<const Source*>& sources, std::int64_t size) {
  walk_jobs(sources, [&](const JobPtr& job) {
    if (!job->is_skipped()) return false;
    job->is_optional = size > job->result_size;
    job->is_bypassed = true;
    return job->is_optional;
  });
}

bool is_wanted(const JobPtr& job) {
  return !job->is_done() && !(job->is_optional && job->is_bypassed);
}

std::vector<FileReader*> files_of(const Job& job) {
  return Plan(job.name(), job.space().sources()).files();
}

bool have_one_space(const Job& a, const Job& b) {
  return a.space().shape == b.space().shape && a.cuts().origin == b.cuts().origin &&
         a.group() == b.group();
}

/// Adds to `pass` those of `jobs` that fit the budget with it. A trial costs as much as there are
/// jobs in it, so they are tried all at once, then by halves, and not for ever.
void add_while_they_fit(Jobs& pass, std::span<const JobPtr> jobs) {
  std::vector<std::span<const JobPtr>> untried = {jobs};
  for (int trials = 64; trials > 0 && !jobs.empty() && !untried.empty(); --trials) {
    const std::span<const JobPtr> some = untried.back();
    untried.pop_back();
    pass.insert(pass.end(), some.begin(), some.end());
    if (Tiles(pass).fits_the_budget()) continue;
    pass.resize(pass.size() - some.size());
    const std::size_t half = some.size() / 2;
    if (half > 0) untried.insert(untried.end(), {some.subspan(half), some.first(half)});
  }
}

/// The first job, and those of the others that read its files in tiles that suit them all.
Jobs pass_led_by_first(const Jobs& jobs) {
  Jobs pass = {jobs[0]};
  const std::vector<FileReader*> first_files = files_of(*jobs[0]);
  std::unordered_set<FileReader*> read(first_files.begin(), first_files.end());
  // Only a job that changes the common grain has a say in it.
  Jobs shaping = pass;
  Jobs suited;
  for (const JobPtr& job : std::span(jobs).subspan(1)) {
    const std::vector<FileReader*> own = files_of(*job);
    if (std::ranges::none_of(own, [&](FileReader* file) { return read.contains(file); })) continue;
    const core::Dims before = common_grain(shaping);
    shaping.push_back(job);
    const core::Dims after = common_grain(shaping);
    const std::int64_t tile = std::min(jobs[0]->limits().tile, job->limits().tile);
    const bool suits = core::volume(after) <= std::max({4 * tile, core::volume(before),
                                                        core::volume(common_grain({&job, 1}))});
    if (!suits || after == before) shaping.pop_back();
    if (!suits) continue;
    suited.push_back(job);
    read.insert(own.begin(), own.end());
  }
  add_while_they_fit(pass, suited);
  return pass;
}

double bytes_read(const Tiles& tiles) {
  return tiles.cost().bytes_read * static_cast<double>(tiles.count());
}

void require_sensible_size(const Job& job, const Tiles& tiles) {
  constexpr double most_bytes = 0x1p48;  // For each rank. It would take days.
  const comm::Group* group = job.group();
  if (bytes_read(tiles) <= most_bytes * (group != nullptr ? group->size() : 1)) return;
  throw ArgumentError(fmt::format(
      "{}: it would read {}; that is too much to go through, so select a part of the array",
      job.name(),
      core::bytes_text(static_cast<std::uint64_t>(std::min(bytes_read(tiles), 0x1p63)))));
}

void require_room(const Tiles& tiles, std::int64_t in_arrays) {
  const Plan::Cost& cost = tiles.cost();
  if (cost.bytes + in_arrays <= tiles.limits().budget) return;
  refuse_for_memory(cost.heaviest,
                    fmt::format("its result and tiles of {} values take", cost.values), cost.bytes,
                    tiles.limits(), in_arrays);
}

/// The ranks take equal runs of the tiles, so that each reads on where it stopped.
class Pass {
 public:
  explicit Pass(const Jobs& jobs)
      : jobs_(jobs),
        tiles_(jobs),
        team_(jobs[0]->group(), comm::Call(jobs[0]->name())
                                    .with("streamed", jobs[0]->space().shape)
                                    .with("in tiles of", tiles_.step())
                                    .with("results", jobs.size())),
        share_(Partition::balanced(tiles_.count(), team_.size())) {}
  Pass(const Pass&) = delete;
  Pass& operator=(const Pass&) = delete;
  ~Pass() {
    for (FileReader* file : tiles_.plan().files()) file->end_pass();
  }

  void run() {
    team_.together([&] { allot_memory(); });
    try {
      for (const JobPtr& job : jobs_) job->begin();
      take_tiles();
      for (const JobPtr& job : jobs_) {
        job->finish(team_);
        job->set_done();
      }
    } catch (...) {
      for (const JobPtr& job : jobs_) {
        if (!job->is_done()) job->abandon();
      }
      throw;
    }
  }

 private:
  bool is_read_again(FileReader* file) const {
    return std::ranges::any_of(postponed, [&](const JobPtr& job) {
      return is_wanted(job) && std::ranges::find(jobs_, job) == jobs_.end() &&
             std::ranges::count(files_of(*job), file) > 0;
    });
  }

  void allot_memory() const {
    const std::vector<FileReader*>& files = tiles_.plan().files();
    std::int64_t in_arrays = static_cast<std::int64_t>(backend::cpu::bytes_in_use());
    for (const FileReader* file : files) in_arrays -= file->kept_bytes();
    require_room(tiles_, in_arrays);
    const std::int64_t spare = tiles_.limits().budget - tiles_.cost().bytes - in_arrays;
    for (FileReader* file : files) {
      const FileReader::Layout& layout = file->layout();
      const std::int64_t bytes = spare / 4 * 3 / std::ssize(files);
      const std::int64_t own =
          core::volume(layout.shape) / team_.size() * core::width_of(layout.dtype);
      // Reading again from the page cache is faster than touching fresh memory; decoding is not.
      file->begin_pass({bytes, tiles_.cuts_grains(),
                        layout.is_encoded && own <= bytes / 2 && is_read_again(file)});
    }
  }

  struct Ahead {
    core::Box box;
    std::shared_ptr<Plan::Tile> tile;
    std::future<void> is_read;
  };

  Ahead start_reading(backend::cpu::Worker& reader, std::int64_t round) const {
    if (round >= share_.count(team_.rank())) return {};
    Ahead ahead{tiles_[share_.begin(team_.rank()) + round], {}, {}};
    if (core::is_empty(ahead.box)) return {};
    ahead.tile = std::make_shared<Plan::Tile>(tiles_.demands(ahead.box));
    const auto read = [this, tile = ahead.tile] { tiles_.plan().read(*tile); };
    ahead.is_read = round == 0 ? std::async(std::launch::deferred, read) : reader.start(read);
    return ahead;
  }

  void take_tile(backend::cpu::Worker& reader, Ahead& ahead, std::int64_t round) const {
    comm::call_wait_hook();
    if (round == 0) ahead = start_reading(reader, 0);
    if (ahead.tile) ahead.is_read.get();
    const Ahead now = std::exchange(ahead, start_reading(reader, round + 1));
    if (!now.tile) return;
    const std::vector<graph::NodePtr> nodes = tiles_.plan().compute(std::move(*now.tile));
    Parts parts = nodes;
    for (const JobPtr& job : jobs_) {
      job->add(now.box, parts.first(job->space().members.size()));
      parts = parts.subspan(job->space().members.size());
    }
  }

  void take_tiles() const {
    // Between agreements a rank may run ahead of a slower one; a failure waits for the next.
    const bool exchanges = std::ranges::any_of(jobs_, &Job::exchanges);
    const std::int64_t batch = exchanges ? Job::tiles_an_exchange : 64;
    const std::int64_t rounds = share_.count(0);
    const PassProgress progress(jobs_[0]->name(), rounds, bytes_read(tiles_));
    Ahead ahead;
    backend::cpu::Worker reader;
    for (std::int64_t first = 0; first < rounds; first += batch) {
      team_.together([&] {
        for (std::int64_t round = first; round < std::min(first + batch, rounds); ++round) {
          progress.update(round);
          take_tile(reader, ahead, round);
        }
        if (first + batch < rounds) return;
        for (FileReader* file : tiles_.plan().files())
          file->verify(team_.rank() == team_.size() - 1);
      });
      if (!exchanges) continue;
      if (ahead.tile) ahead.is_read.wait();
      for (const JobPtr& job : jobs_) job->exchange();
    }
  }

  const Jobs& jobs_;
  Tiles tiles_;
  Team team_;
  Partition share_;
};

/// Of `jobs` and all that they need, those that can run now. Blockers come first.
Jobs ready_among(std::span<const JobPtr> wanted) {
  JobList all;
  for (const JobPtr& job : wanted) all.add(job);
  JobList blocking;
  Jobs ready;
  for (std::size_t k = 0; k < all.jobs().size(); ++k) {
    const JobPtr job = all.jobs()[k];
    if (job->is_done()) continue;
    const Jobs blockers = blockers_of(*job);
    if (blockers.empty()) ready.push_back(job);
    for (const JobPtr& blocker : blockers) {
      all.add(blocker);
      blocking.add(blocker);
    }
  }
  std::stable_partition(ready.begin(), ready.end(),
                        [&](const JobPtr& job) { return blocking.has(job); });
  return ready;
}

}  // namespace

Postponement::Postponement(bool is_collective)
    : was_collective_(in_step), is_outermost_(postponements++ == 0) {
  in_step = in_step || is_collective;
}

Postponement::~Postponement() {
  if (is_finished_) return;
  --postponements;
  in_step = was_collective_;
  if (is_outermost_) postponed.clear();
}

void Postponement::finish() {
  if (is_finished_) return;
  if (is_outermost_) {
    Jobs wanted;
    std::ranges::copy_if(postponed, std::back_inserter(wanted), is_wanted);
    run_jobs(wanted);
    postponed.clear();
  }
  is_finished_ = true;
  --postponements;
  in_step = was_collective_;
}

bool is_postponing() { return postponements > 0; }

bool ranks_are_in_step() { return in_step; }

void submit(const JobPtr& job) {
  choose_optional_jobs(members_of(*job), core::volume(job->space().shape));
  const Tiles tiles({&job, 1});
  require_sensible_size(*job, tiles);
  require_room(tiles, 0);
  if (!is_postponing()) return run_jobs({&job, 1});
  postponed.push_back(job);
}

void run_jobs(std::span<const JobPtr> wanted) {
  const arrays::Unobserved unobserved;
  for (;;) {
    const Jobs ready = ready_among(wanted);
    if (ready.empty()) break;
    JobList alike;
    for (const JobPtr& job : ready) {
      if (have_one_space(*ready[0], *job)) alike.add(job);
    }
    for (const JobPtr& job : postponed) {
      if (is_wanted(job) && have_one_space(*ready[0], *job) && blockers_of(*job).empty())
        alike.add(job);
    }
    const Jobs pass = pass_led_by_first(alike.jobs());
    Pass(pass).run();
  }
  std::erase_if(postponed, [](const JobPtr& job) { return job->is_done(); });
}

void run_jobs_under(const Source& source, std::int64_t size) {
  if (in_step) choose_optional_jobs({&source}, size);
  const Jobs blockers = blockers_of({&source});
  if (!blockers.empty()) run_jobs(blockers);
}

void run_alone(const JobPtr& job) {
  const Jobs jobs = {job};
  Pass(jobs).run();
}

void refuse_for_memory(std::string_view operation, std::string_view need, std::int64_t bytes,
                       const Limits& limits, std::int64_t in_arrays) {
  const auto text = [](std::int64_t count) {
    return core::bytes_text(static_cast<std::uint64_t>(count));
  };
  throw MemoryError(fmt::format(
      "{}: {} {} on a rank, but the memory budget is {}{}; raise SHARDWISE_MEMORY, or select less",
      operation, need, text(bytes), text(limits.budget),
      bytes <= limits.budget ? fmt::format(", of which other arrays hold {}", text(in_arrays))
                             : ""));
}

}  // namespace shardwise::stream
