#include "comm/group.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <numeric>

#include <shardwise/error.hpp>

#include "comm/group_state.hpp"
#include "comm/hypercube.hpp"
#include "comm/mpi_check.hpp"
#include "comm/report.hpp"
#include "comm/watch.hpp"
#include "core/profile.hpp"

namespace shardwise::comm {
namespace {

static_assert(static_cast<int>(Channel::message) < TagRanges::length);

std::shared_ptr<Group> register_group(Job& job, MPI_Comm comm) {
  auto state = std::make_unique<Group::State>();
  state->job = job.shared_from_this();
  state->native = comm;
  check_mpi(MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN), "MPI_Comm_set_errhandler");
  state->first_tag = job.tag_ranges.take(comm);
  check_mpi(MPI_Comm_rank(comm, &state->rank), "MPI_Comm_rank");
  state->job_ranks = job_ranks_of(job, comm);

  // The first rank's number and its count of groups make an id that no other group has.
  state->id = ++job.groups_begun << 32U | static_cast<std::uint64_t>(job.rank);
  check_mpi(MPI_Bcast(&state->id, 1, MPI_UINT64_T, 0, comm), "MPI_Bcast");
  check_mpi(MPI_Comm_set_errhandler(comm, job.error_handler), "MPI_Comm_set_errhandler");

  std::vector<int> nodes;
  nodes.reserve(state->job_ranks.size());
  for (const int rank : state->job_ranks) nodes.push_back(job.members[rank].node);
  state->place_on_nodes(nodes);
  return job.groups.emplace_back(std::make_shared<Group>(std::move(state)));
}

}  // namespace

std::vector<int> job_ranks_of(const Job& job, MPI_Comm comm) {
  int size = 0;
  check_mpi(MPI_Comm_size(comm, &size), "MPI_Comm_size");
  std::vector<int> ranks(size);
  std::iota(ranks.begin(), ranks.end(), 0);
  std::vector<int> in_job(size);
  MPI_Group group = MPI_GROUP_NULL;
  check_mpi(MPI_Comm_group(comm, &group), "MPI_Comm_group");
  check_mpi(MPI_Group_translate_ranks(group, size, ranks.data(), job.mpi_group, in_job.data()),
            "MPI_Group_translate_ranks");
  check_mpi(MPI_Group_free(&group), "MPI_Group_free");
  return in_job;
}

MPI_Comm split_ranks(const Group& group, int color, int key) {
  MPI_Comm whole = group.state().native;
  MPI_Comm part = MPI_COMM_NULL;
  MPI_Errhandler callers = MPI_ERRHANDLER_NULL;
  check_mpi(MPI_Comm_get_errhandler(whole, &callers), "MPI_Comm_get_errhandler");
  MPI_Comm_set_errhandler(whole, MPI_ERRORS_RETURN);
  const int status = MPI_Comm_split(whole, color, key, &part);
  MPI_Comm_set_errhandler(whole, callers);
  MPI_Errhandler_free(&callers);
  check_mpi(status, "MPI_Comm_split");
  return part;
}

std::shared_ptr<Group> make_group(Job& job, MPI_Comm comm) {
  std::shared_ptr<Group> group = register_group(job, comm);
  group->state().node =
      register_group(job, split_ranks(*group, group->node_of(group->rank()), group->rank()));
  return group;
}

void Group::State::free() {
  if (closed) return;
  closed = true;
  device_transport.reset();
  check_mpi(MPI_Comm_free(&native), "MPI_Comm_free");
  // A broken group may have messages in flight, which a later group with its tags would inherit.
  // So may one whose other ranks waited for this one in vain.
  int stray = broken ? 1 : 0;
  for (int tag = first_tag; tag < first_tag + TagRanges::length && stray == 0; ++tag) {
    MPI_Iprobe(MPI_ANY_SOURCE, tag, job->messages, &stray, MPI_STATUS_IGNORE);
  }
  if (stray != 0) {
    job->has_stray_messages = true;
  } else {
    job->tag_ranges.give_back(first_tag);
  }
}

void Group::State::place_on_nodes(const std::vector<int>& numbers) {
  std::map<int, int> renumbered;
  nodes.clear();
  for (const int number : numbers) {
    const auto next = static_cast<int>(renumbered.size());
    nodes.push_back(renumbered.try_emplace(number, next).first->second);
  }
  by_node.resize(nodes.size());
  std::iota(by_node.begin(), by_node.end(), 0);
  std::ranges::stable_sort(by_node, {}, [&](int member) { return nodes[member]; });
  node_starts.assign(renumbered.size() + 1, 0);
  for (const int number : nodes) ++node_starts[number + 1];
  std::partial_sum(node_starts.begin(), node_starts.end(), node_starts.begin());
}

Group::Group(std::unique_ptr<State> state)
    : rank_(state->rank),
      size_(static_cast<int>(state->job_ranks.size())),
      state_(std::move(state)) {}

Group::~Group() = default;

int Group::node_of(int rank) const { return state_->nodes[rank]; }

int Group::node_count() const { return static_cast<int>(state_->node_starts.size()) - 1; }

const std::string& Group::host_of(int rank) const {
  return state_->job->members[state_->job_ranks[rank]].host;
}

Group& Group::node() { return state_->node ? *state_->node : *this; }

MPI_Comm Group::private_comm() const { return state_->native; }

void Group::check_usable(const Call& call) const {
  if (state_->broken) throw_broken(*this, call);
  if (state_->job->left) {
    throw CollectiveError(fmt::format("{}: the communicator's Runtime has ended; keep the Runtime "
                                      "alive, and MPI running, while its communicators are in use",
                                      call.name()),
                          std::nullopt, false);
  }
  if (state_->closed) {
    throw CollectiveError(fmt::format("{}: the communicator has been closed", call.name()),
                          std::nullopt, false);
  }
  if (state_->job->main_thread_only) require_main_thread(call.name());
  if (state_->unwinding) state_->unwinding->raise();
}

void Group::move_data(core::FunctionRef<void()> work) {
  const profile::Operation operation(state_->call.name(), 0);
  try {
    work();
  } catch (...) {
    Failure failure = Failure::current();
    mark_unrecoverable(failure.message);
    failure.recoverable = false;
    if (!failure.rank) failure.rank = rank_;
    failure.raise();
  }
}

void Group::wait_until(core::FunctionRef<bool()> done) {
  wait_for(*this, Awaited::data, no_peer, done);
}

void Group::mark_unrecoverable(std::string_view reason) {
  if (state_->broken || state_->closed || state_->job->left) return;
  state_->job->failed_alone = true;
  break_group(*this, {Notice::Kind::broken_now, state_->calls, rank_,
                      fmt::format("{} failed: {}", rank_text(*this, rank_), reason)});
}

bool Group::recoverable() const { return !state_->broken && !state_->closed && !state_->job->left; }

void Group::retain(std::shared_ptr<const void> memory) {
  state_->job->retained.push_back(std::move(memory));
}

std::byte* Group::scratch(std::size_t bytes) {
  Job& job = *state_->job;
  if (bytes > job.scratch_size) {
    constexpr std::align_val_t page{4096};
    job.scratch.reset();
    job.scratch_size = 0;
    job.scratch.reset(static_cast<std::byte*>(::operator new(bytes, page)),
                      [](std::byte* memory) { ::operator delete(memory, page); });
    job.scratch_size = bytes;
  }
  return job.scratch.get();
}

void Group::abort(std::string_view message) const {
  end_job(fmt::format("{} ends the job: {}", rank_text(*this, rank_), message));
}

DeviceTransport& Group::device_transport() {
  if (!state_->device_transport) state_->device_transport = std::make_unique<DeviceTransport>();
  return *state_->device_transport;
}

void break_group(Group& group, const Fate& fate) {
  Group::State& state = group.state();
  Job& job = *state.job;
  if (state.broken) return;
  state.broken = fate;
  // Abandoned transfers may still write there, and other groups go on working.
  group.retain(std::move(job.scratch));
  job.scratch_size = 0;
  for (const int partner : Hypercube(group.rank(), group.size()).partners()) {
    job.notices.send(state.job_ranks[partner],
                     {fate.kind, state.id, fate.calls, fate.culprit, fate.reason});
  }
  job.notices.delivered();
}

void throw_broken(const Group& group, const Call& call) {
  const Fate& fate = group.state().broken.value();
  throw CollectiveError(fmt::format("{}: {}", call.name(), fate.reason), fate.culprit, false);
}

}  // namespace shardwise::comm
