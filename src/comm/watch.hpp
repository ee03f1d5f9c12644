// Waiting for other ranks without ever hanging silently.
#pragma once

#include "comm/group.hpp"
#include "core/function_ref.hpp"

namespace shardwise::comm {

enum class Awaited {
  arrival,  ///< Of every rank, at the agreement.
  sender,   ///< The other side of a recv. Giving up leaves nothing in flight.
  message,  ///< The other side of a send.
  data      ///< From or to ranks that are known to be in the call.
};

inline constexpr int no_peer = -1;

/// Long waits call `hook` twenty times a second. If it throws, the group is broken.
void set_wait_hook(void (*hook)());
/// For long work between waits. It calls that hook if its time has come.
void call_wait_hook();

/// The part of `wait_for` that a punctual job never reaches.
void watch(Group& group, Awaited awaited, int peer, core::FunctionRef<bool()> done);

/// Polls `done`, which depends on the rank `peer` if that is known. Throws CollectiveError once it
/// can never come true, names late ranks, and ends the job at the timeout.
template <class Done>
void wait_for(Group& group, Awaited awaited, int peer, Done&& done) {
  constexpr int eager_polls = 32;
  for (int poll = 0; poll < eager_polls; ++poll) {
    if (done()) return;
  }
  watch(group, awaited, peer, done);
}

}  // namespace shardwise::comm
