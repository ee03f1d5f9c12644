#include "comm/watch.hpp"

#include <fmt/format.h>
#include <sched.h>

#include <cerrno>
#include <chrono>
#include <csignal>
#include <thread>

#include <atomic>
#include <shardwise/error.hpp>

#include "comm/group_state.hpp"
#include "comm/report.hpp"
#include "comm/roll_call.hpp"
#include "core/profile.hpp"

namespace shardwise::comm {
namespace {

// All in seconds.
constexpr double check_interval = 0.001;
// Before that, the wait has cost no message.
constexpr double ask_after = 0.25;
// A launcher that notices a dead rank itself ends the job sooner, and knows more about the cause.
constexpr double launcher_grace = 3;

// News can overtake the data that a rank sent before it, so a wait goes on a little longer. It also
// goes on for some checks, so that a rank that was not scheduled does not give up unseen.
constexpr double short_message_grace = 0.3;
constexpr double bulk_data_grace = 2;
constexpr int least_hopeless_checks = 16;

constexpr double hook_interval = 0.05;
std::atomic<void (*)()> wait_hook = nullptr;

/// Adds to the profile the time from `start` to its own end.
class WaitingTime {
 public:
  explicit WaitingTime(double start) : start_(start) {}
  WaitingTime(const WaitingTime&) = delete;
  WaitingTime& operator=(const WaitingTime&) = delete;
  ~WaitingTime() {
    if (profile::is_on()) profile::counts().waiting += seconds_now() - start_;
  }

 private:
  double start_;
};

class Watch {
 public:
  Watch(Group& group, Awaited awaited, int peer, double start)
      : group_(group),
        state_(group.state()),
        job_(*state_.job),
        awaited_(awaited),
        peer_(peer),
        roll_call_(group, awaited, peer, start) {}

  void check(double waited) {
    job_.read_notices([&](const Notice& notice) { roll_call_.hear(notice); });
    if (state_.native != MPI_COMM_NULL) state_.mailbox.collect(group_, no_peer);
    if (awaited_ == Awaited::arrival) check_arrival();
    if (waited > ask_after) {
      follow_peer();
      if (awaited_ == Awaited::arrival) tell_followers();
      check_processes(waited);
    }
    check_hope(waited);
    roll_call_.advance();
    call_hook(waited);
  }

 private:
  void call_hook(double waited) {
    void (*const hook)() = wait_hook;
    if (hook == nullptr || waited < hooked_at_ + hook_interval) return;
    hooked_at_ = waited;
    try {
      hook();
    } catch (const std::exception& error) {
      group_.mark_unrecoverable(fmt::format("its wait was interrupted by {}", error.what()));
      throw_broken(group_, state_.call);
    }
  }

  const Fate* fate() const {
    const auto found = job_.fates.find(state_.id);
    return found == job_.fates.end() ? nullptr : &found->second;
  }

  void check_arrival() {
    const Fate* known = fate();
    if (known == nullptr || known->calls >= state_.calls) return;
    if (known->kind == Notice::Kind::left) give_up_on_departed(known->culprit, known->reason);
    give_up(*known, false);
  }

  void follow_peer() {
    if (peer_ == no_peer) return;
    const int peer = state_.job_ranks[peer_];
    if (job_.notices.ask_about_leaving(peer)) job_.notices.send(peer, {Notice::Kind::waiting});
  }

  // A rank that waits for this one elsewhere, and has yet to come to this agreement, never will.
  void tell_followers() {
    for (; followers_told_ < job_.followers.size(); ++followers_told_) {
      Failure error = state_.failure.value_or(Failure());
      if (!state_.failure) {
        error.message = fmt::format("{} waits in {}, which this rank has not called",
                                    rank_text(group_, group_.rank()), state_.call.text());
      } else if (!error.rank) {
        error.message += fmt::format(" (on rank {})", group_.rank());
        error.rank = group_.rank();
      }
      ++job_.stuck_notices_sent;
      job_.notices.send(job_.followers[followers_told_],
                        {Notice::Kind::stuck, state_.id, state_.calls, 0, error.encode()});
    }
  }

  void check_processes(double waited) {
    if (dead_rank_ && waited > dead_since_ + launcher_grace + 0.5 * group_.rank() / group_.size()) {
      end_job(fmt::format("{} was killed or has crashed while rank {} waited in {}",
                          rank_text(group_, *dead_rank_), group_.rank(), state_.call.text()));
    }
    if (dead_rank_ || waited < dead_since_ + ask_after) return;
    dead_since_ = waited;
    for (int rank = 0; rank < group_.size() && !dead_rank_; ++rank) {
      const int pid = job_.members[state_.job_ranks[rank]].pid;
      if (pid != 0 && kill(pid, 0) != 0 && errno == ESRCH) dead_rank_ = rank;
    }
  }

  const Notice* peer_stuck_elsewhere() const {
    if (peer_ == no_peer || awaited_ == Awaited::data) return nullptr;
    const auto found = job_.stuck.find(state_.job_ranks[peer_]);
    if (found == job_.stuck.end()) return nullptr;
    const Group* there = job_.find_group(found->second.group);
    if (there == nullptr || (there == &group_ && awaited_ == Awaited::arrival)) return nullptr;
    if (there->state().calls >= found->second.calls) return nullptr;
    // A wait in a group that has broken, or that a rank has left, ends by itself.
    if (!there->recoverable()) return nullptr;
    if (const auto end = job_.fates.find(found->second.group);
        end != job_.fates.end() && end->second.calls < found->second.calls) {
      return nullptr;
    }
    // Of two ranks that wait for each other, the one that brings a failure stays to deliver it.
    const bool stays =
        awaited_ == Awaited::arrival && state_.failure && !Failure::decode(found->second.text).rank;
    return stays ? nullptr : &found->second;
  }

  bool group_has_failed() const {
    const Fate* known = fate();
    if (known == nullptr || known->kind == Notice::Kind::left) return false;
    if (awaited_ == Awaited::sender || awaited_ == Awaited::message) return true;
    return known->kind == Notice::Kind::broken_now && known->calls <= state_.calls;
  }

  bool peer_has_left() const {
    if (peer_ == no_peer) return false;
    const int peer = state_.job_ranks[peer_];
    return job_.departures.contains(peer) || job_.notices.has_left(peer);
  }

  void check_hope(double waited) {
    const bool failed = group_has_failed();
    const Notice* stuck = peer_stuck_elsewhere();
    if (!failed && stuck == nullptr && !peer_has_left()) {
      hopeless_checks_ = 0;
      return;
    }
    if (hopeless_checks_++ == 0) hopeless_since_ = waited;
    const double grace =
        awaited_ == Awaited::data && !failed ? bulk_data_grace : short_message_grace;
    if (hopeless_checks_ < least_hopeless_checks || waited < hopeless_since_ + grace) return;
    if (failed) give_up(*fate(), false);
    if (stuck != nullptr) give_up_on_stuck(Failure::decode(stuck->text));
    const auto how = job_.departures.find(state_.job_ranks[peer_]);
    give_up_on_departed(peer_,
                        how == job_.departures.end() ? "its Runtime has ended" : how->second);
  }

  Fate own_finding(int culprit, std::string reason) const {
    if (awaited_ == Awaited::data) {
      return {Notice::Kind::broken_now, state_.calls, culprit, std::move(reason)};
    }
    const std::uint64_t completed = state_.calls - (awaited_ == Awaited::arrival ? 1 : 0);
    return {Notice::Kind::broken, completed, culprit, std::move(reason)};
  }

  [[noreturn]] void give_up_on_departed(int rank, const std::string& how) {
    give_up(own_finding(rank, fmt::format("{} has left: {}", rank_text(group_, rank), how)), true);
  }

  [[noreturn]] void give_up_on_stuck(Failure error) {
    const bool peer_failed = error.rank.has_value();
    if (awaited_ != Awaited::sender) {
      if (peer_failed) {
        error.message = fmt::format("{} failed: {}", rank_text(group_, peer_), error.message);
      }
      give_up(own_finding(peer_, error.message), !peer_failed);
    }
    if (!peer_failed) {
      error.message = fmt::format("{}: {}", state_.call.name(), error.message);
      error.rank = peer_;
    }
    error.raise();
  }

  // Those who find out for themselves say so at once, in case the program swallows the error.
  [[noreturn]] void give_up(const Fate& fate, bool first_hand) {
    if (first_hand) {
      report(fmt::format("{}; rank {} waited for it in {}", fate.reason, group_.rank(),
                         state_.call.text()));
    }
    break_group(group_, fate);
    job_.shared_error = fmt::format("{}: {}", state_.call.name(), fate.reason);
    job_.speaks_for_others = first_hand;
    job_.shows_origin = first_hand && fate.reason.find(uncaught_prefix) == std::string::npos;
    throw_broken(group_, state_.call);
  }

  Group& group_;
  Group::State& state_;
  Job& job_;
  Awaited awaited_;
  int peer_;
  RollCall roll_call_;
  std::size_t followers_told_ = 0;
  int hopeless_checks_ = 0;
  double hopeless_since_ = 0;
  std::optional<int> dead_rank_;
  double dead_since_ = 0;
  double hooked_at_ = 0;
};

}  // namespace

void set_wait_hook(void (*hook)()) { wait_hook = hook; }

void call_wait_hook() {
  thread_local double called_at = 0;
  void (*const hook)() = wait_hook;
  if (hook == nullptr || seconds_now() < called_at + hook_interval) return;
  called_at = seconds_now();
  hook();
}

void watch(Group& group, Awaited awaited, int peer, core::FunctionRef<bool()> done) {
  const bool crowded = group.state().job->crowded;
  // Sleeping frees the core, but slows a transfer that needs this rank to keep MPI going.
  const double sleep_after = awaited == Awaited::data ? 2 : 0.05;
  const double start = seconds_now();
  const WaitingTime waiting(start);
  std::optional<Watch> watcher;
  double next_check = check_interval;
  while (!done()) {
    const double waited = seconds_now() - start;
    if (waited >= next_check) {
      if (!watcher) watcher.emplace(group, awaited, peer, start);
      watcher->check(waited);
      next_check = waited + check_interval;
    }
    if (waited > sleep_after) {
      std::this_thread::sleep_for(std::chrono::microseconds(waited < 1 ? 50 : 250));
    } else if (crowded) {
      sched_yield();
    } else {
      // Reading the clock takes as long as a poll.
      for (int poll = 0; poll < 8; ++poll) {
        if (done()) return;
      }
    }
  }
}

}  // namespace shardwise::comm
