#pragma once

#include <csignal>
#include <cstddef>
#include <cstdint>

#include "core/function_ref.hpp"

namespace shardwise::backend::cpu {

/// Calls `work(begin, end)` on consecutive ranges that cover [0, count), each on its own thread.
/// `elements` is the size of the whole job, which decides how many threads are worth waking.
/// The ranges depend on nothing else, so a thread meets again the pages that it touched first.
/// Called from inside such work, it stays on the calling thread.
void share_out(std::int64_t count, std::int64_t elements,
               core::FunctionRef<void(std::int64_t begin, std::int64_t end)> work);

/// Threads that start while it lives inherit its mask, so the caller's signals stay with the
/// caller's threads.
class SignalsBlocked {
 public:
  SignalsBlocked();
  SignalsBlocked(const SignalsBlocked&) = delete;
  SignalsBlocked& operator=(const SignalsBlocked&) = delete;
  ~SignalsBlocked();

 private:
  sigset_t before_{};
};

/// What a new thread may map: its stack, and the heap that malloc starts for it.
std::size_t address_space_of_a_thread();

}  // namespace shardwise::backend::cpu
