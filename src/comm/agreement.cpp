// The agreement at the start of every collective call: one small all-reduce over the hypercube.

#include <fmt/format.h>

#include <algorithm>
#include <climits>
#include <cstddef>
#include <cstring>
#include <map>
#include <utility>

#include "comm/group_state.hpp"
#include "comm/hypercube.hpp"
#include "comm/mpi_check.hpp"
#include "comm/reduction.hpp"
#include "comm/report.hpp"
#include "comm/transfers.hpp"
#include "comm/watch.hpp"
#include "core/dtype.hpp"
#include "core/profile.hpp"

namespace shardwise::comm {
namespace {

thread_local AgreementListener* agreement_listener = nullptr;

class Vote {
 public:
  Vote(Group& group, const Piggyback* piggyback)
      : group_(group),
        state_(group.state()),
        piggyback_(state_.failure || piggyback == nullptr || piggyback->count == 0 ? nullptr
                                                                                   : piggyback),
        piggyback_bytes_(
            piggyback_ == nullptr ? 0 : piggyback_->count * core::width_of(piggyback_->dtype)) {}

  /// Leaves what all ranks found in `state.own`, and the reduced piggyback where it was asked for.
  void run(std::uint64_t claims_hash = 0) {
    Ballot& own = state_.own;
    own.hash = state_.call.hash() ^ claims_hash;
    own.differs = 0;
    own.failures = state_.failure ? 1 : 0;
    own.unblamed_failures = state_.failure && !state_.failure->rank ? 1 : 0;
    own.first_failure = INT_MAX;
    // A failure that follows from another one is unrecoverable, and must not hide its cause.
    if (state_.failure) {
      own.first_failure = group_.rank() + (state_.failure->recoverable ? 0 : group_.size());
    }
    own.least_depth = state_.depth;
    const std::uint64_t sent = state_.job->stuck_notices_sent;
    own.doubt = std::exchange(state_.stuck_notices_sent, sent) != sent ? 1 : 0;
    if (piggyback_ != nullptr) std::memcpy(own.piggyback.data(), piggyback_->in, piggyback_bytes_);
    pool();
    if (own.doubt != 0) confirm();
    if (piggyback_ != nullptr && unanimous())
      std::memcpy(piggyback_->out, own.piggyback.data(), piggyback_bytes_);
  }

  bool unanimous() const { return state_.own.differs == 0 && state_.own.failures == 0; }

 private:
  // A rank that has given up leaves its ballot behind, and whoever trusted that would go on to wait
  // for it where nothing watches, such as in MPI_Comm_split. It never casts a second one.
  void confirm() {
    const Ballot found = state_.own;
    Vote(group_, nullptr).pool();
    state_.own = found;
  }

  void pool() {
    const int rank = group_.rank();
    const Hypercube cube(rank, group_.size());
    if (cube.is_passenger()) {
      trade(rank - 1, true, true);
      std::memcpy(&state_.own, &state_.other, ballot_bytes());
      return;
    }
    if (cube.has_passenger()) {
      trade(rank + 1, false, true);
      merge(true);
    }
    for (int step = 1; step < cube.corners(); step *= 2) {
      const int partner = cube.rank_at(cube.corner() ^ step);
      trade(partner, true, true);
      merge(rank < partner);
    }
    if (cube.has_passenger()) trade(rank + 1, true, false);
  }

  std::size_t ballot_bytes() const { return offsetof(Ballot, piggyback) + piggyback_bytes_; }

  // The receive has room for any ballot, since the partner may be in another call.
  void trade(int partner, bool sending, bool receiving) {
    const int tag = state_.tag_of(Channel::agreement);
    const int peer = state_.job_ranks[partner];
    MPI_Comm comm = state_.job->messages;
    MPI_Request out = MPI_REQUEST_NULL;
    MPI_Request in = MPI_REQUEST_NULL;
    try {
      if (sending) {
        profile::count_message(ballot_bytes());
        check_mpi(MPI_Isend(&state_.own, static_cast<int>(ballot_bytes()), MPI_BYTE, peer, tag,
                            comm, &out),
                  "MPI_Isend");
      }
      if (receiving) {
        check_mpi(MPI_Irecv(&state_.other, sizeof(Ballot), MPI_BYTE, peer, tag, comm, &in),
                  "MPI_Irecv");
      }
      wait_for(group_, Awaited::arrival, partner, [&] { return finished(in) && finished(out); });
    } catch (...) {
      abandon(out, false);
      abandon(in, true);
      group_.mark_unrecoverable(Failure::current().message);
      throw;
    }
  }

  void merge(bool own_is_lower) {
    Ballot& own = state_.own;
    const Ballot& other = state_.other;
    own.differs |= other.differs | static_cast<int>(own.hash != other.hash);
    own.doubt |= other.doubt;
    own.failures += other.failures;
    own.unblamed_failures += other.unblamed_failures;
    own.first_failure = std::min(own.first_failure, other.first_failure);
    own.least_depth = std::min(own.least_depth, other.least_depth);
    if (piggyback_ == nullptr || !unanimous()) return;
    combine(piggyback_->dtype, piggyback_->op, (own_is_lower ? own : other).piggyback.data(),
            (own_is_lower ? other : own).piggyback.data(), own.piggyback.data(), piggyback_->count);
  }

  Group& group_;
  Group::State& state_;
  const Piggyback* piggyback_;
  std::size_t piggyback_bytes_;
};

Failure share_failure(Group& group) {
  const Group::State& state = group.state();
  const int source = state.own.first_failure % group.size();
  Failure failure =
      Failure::decode(group.broadcast(state.failure ? state.failure->encode() : "", source));
  if (!failure.rank) {
    if (state.own.unblamed_failures < group.size()) {
      failure.message += fmt::format(" (on rank {})", source);
    }
    failure.rank = source;
  }
  return failure;
}

// Says who called what, and blames the first rank of the smallest party.
Failure describe_mismatch(Group& group) {
  constexpr std::size_t shown_parties = 4;
  const Call& call = group.state().call;
  const std::uint64_t hash = call.hash();
  std::vector<std::uint64_t> hashes(group.size());
  group.all_gather(&hash, hashes.data(), sizeof hash);
  std::map<std::uint64_t, std::size_t> numbers;
  std::vector<std::vector<int>> parties;
  for (int rank = 0; rank < group.size(); ++rank) {
    const auto [number, fresh] = numbers.try_emplace(hashes[rank], parties.size());
    if (fresh) parties.emplace_back();
    parties[number->second].push_back(rank);
  }

  std::string message = group.broadcast(call.name(), 0) + ": the ranks disagree: ";
  const std::vector<int>* smallest = parties.data();
  for (std::size_t i = 0; i < std::min(parties.size(), shown_parties); ++i) {
    message += fmt::format("{} called {}; ", ranks_text(parties[i]),
                           group.broadcast(call.text(), parties[i].front()));
    if (i == 1 ? parties[i].size() <= smallest->size() : parties[i].size() < smallest->size()) {
      smallest = &parties[i];
    }
  }
  if (parties.size() > shown_parties) {
    message += fmt::format("there are {} more variants; ", parties.size() - shown_parties);
  }
  message += "every rank must make the same call";
  return {Failure::Class::collective, message, smallest->front(), true};
}

[[noreturn]] void throw_on_all_ranks(Group& group, const Failure& error) {
  Group::State& state = group.state();
  state.job->shared_error = error.message;
  state.job->speaks_for_others = group.rank() == 0;
  state.job->shows_origin = group.rank() == error.rank.value_or(0);
  if (!error.recoverable) {
    state.broken = Fate{Notice::Kind::broken, state.calls, error.rank.value_or(0),
                        "an earlier call failed beyond repair: " + error.message};
  }
  if (state.own.least_depth < state.depth) {
    state.unwinding = error;
    state.unwinding_depth = state.own.least_depth;
  }
  error.raise();
}

}  // namespace

AgreementListener::AgreementListener() { agreement_listener = this; }

AgreementListener::~AgreementListener() { agreement_listener = nullptr; }

std::uint64_t Group::agreements() const { return state_->calls; }

void Group::prepare(const Call& call, core::FunctionRef<void()> work, const Piggyback* piggyback) {
  if (agreement_listener != nullptr) agreement_listener->before_agreement(*this);
  begin_work(call);
  std::optional<Failure> failure;
  try {
    work();
  } catch (...) {
    failure = Failure::current();
  }
  end_work(call, failure ? &*failure : nullptr, piggyback);
}

void Group::begin_work(const Call& call) {
  check_usable(call);
  ++state_->depth;
}

void Group::end_work(const Call& call, const Failure* own_failure, const Piggyback* piggyback) {
  const profile::Operation operation(call.name());
  State& state = *state_;
  --state.depth;
  std::optional<Failure> failure;
  if (own_failure != nullptr) failure = *own_failure;

  if (state.unwinding) {
    const Failure error = *state.unwinding;
    if (state.depth <= state.unwinding_depth) state.unwinding.reset();
    error.raise();
  }
  if (!recoverable()) {
    if (!failure) check_usable(call);
    failure.value().recoverable = false;
    failure.value().raise();
  }

  ++state.calls;
  state.call = call;
  state.failure = std::move(failure);
  state.job->shared_error.reset();
  Vote vote(*this, piggyback);
  vote.run(state.claims.begin_review());
  if (vote.unanimous()) return;
  if (state.own.failures > 0) throw_on_all_ranks(*this, share_failure(*this));
  // The calls differ, or only the claims.
  vote.run();
  if (!vote.unanimous()) throw_on_all_ranks(*this, describe_mismatch(*this));
  if (const auto conflict = state.claims.find_conflict(*this)) throw_on_all_ranks(*this, *conflict);
}

void Group::agree(const Call& call) {
  prepare(call, [] {});
}

}  // namespace shardwise::comm
