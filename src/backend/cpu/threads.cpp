#include "backend/cpu/threads.hpp"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <csignal>
#include <exception>
#include <mutex>
#include <thread>
#include <utility>

#include "backend/backend.hpp"
#include "backend/cpu/headroom.hpp"

namespace shardwise::backend {
namespace {

// Waking a thread takes about as long as this many elements do.
constexpr std::int64_t elements_for_a_thread = 1 << 16;

std::atomic<int> thread_limit = 1;

/// Sleeping threads that live until the process ends. They never spin: the cores they would hold
/// may be needed by other ranks or by the caller's own threads.
class Team {
 public:
  using Task = core::FunctionRef<void(int member, int members)>;

  void run(int wanted, Task task) {
    const std::lock_guard one_job(job_mutex_);
    std::unique_lock lock(mutex_);
    hire(wanted - 1);
    task_ = &task;
    members_ = std::min(wanted, hired_ + 1);
    busy_ = members_;
    ++job_;
    started_.notify_all();
    take_part(0, lock);
    finished_.wait(lock, [&] { return busy_ == 0; });
    if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
  }

 private:
  /// Threads never take the last of a limited address space, since the work can do without them.
  static bool has_room(int threads) {
    return !cpu::is_address_space_limited() ||
           cpu::can_map((threads + 1) * cpu::address_space_of_a_thread());
  }

  void hire(int count) {
    if (hired_ >= count) return;
    const cpu::SignalsBlocked blocked;
    try {
      for (int started = 0; hired_ < count && has_room(started + 1); ++hired_, ++started) {
        std::thread(&Team::serve, this, hired_ + 1, job_).detach();
      }
    } catch (const std::exception&) {
      thread_limit = hired_ + 1;  // The system has no more to give.
    }
  }

  void serve(int member, std::uint64_t seen) {
    std::unique_lock lock(mutex_);
    for (;;) {
      started_.wait(lock, [&] { return job_ != seen; });
      seen = job_;
      if (member < members_) take_part(member, lock);
    }
  }

  void take_part(int member, std::unique_lock<std::mutex>& lock) {
    std::exception_ptr failure;
    lock.unlock();
    try {
      (*task_)(member, members_);
    } catch (...) {
      failure = std::current_exception();
    }
    lock.lock();
    if (failure) failure_ = failure;
    if (--busy_ == 0) finished_.notify_one();
  }

  std::mutex job_mutex_;
  std::mutex mutex_;
  std::condition_variable started_;
  std::condition_variable finished_;
  const Task* task_ = nullptr;
  std::uint64_t job_ = 0;
  int hired_ = 0;
  int members_ = 0;
  int busy_ = 0;
  std::exception_ptr failure_;
};

}  // namespace

cpu::SignalsBlocked::SignalsBlocked() {
  sigset_t all;
  sigfillset(&all);
  for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL}) sigdelset(&all, fault);
  pthread_sigmask(SIG_BLOCK, &all, &before_);
}

cpu::SignalsBlocked::~SignalsBlocked() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

void set_cpu_threads(int count) { thread_limit = std::max(count, 1); }

int cpu_threads() { return thread_limit; }

std::size_t cpu::address_space_of_a_thread() {
  constexpr std::size_t heap = 128 << 20;  // glibc maps twice the 64 MiB that it keeps.
  std::size_t stack = 0;
  pthread_attr_t defaults;
  if (pthread_getattr_default_np(&defaults) == 0) {
    pthread_attr_getstacksize(&defaults, &stack);
    pthread_attr_destroy(&defaults);
  }
  return stack + heap;
}

void cpu::share_out(std::int64_t count, std::int64_t elements,
                    core::FunctionRef<void(std::int64_t, std::int64_t)> work) {
  const std::int64_t threads =
      std::min({std::int64_t{thread_limit}, count, elements / elements_for_a_thread});
  thread_local bool is_sharing = false;
  if (threads <= 1 || is_sharing) return work(0, count);
  static Team& team = *new Team;
  team.run(static_cast<int>(threads), [&](int member, int members) {
    const auto border = [&](int i) {
      return count / members * i + std::min<std::int64_t>(i, count % members);
    };
    struct Sharing {
      Sharing() { is_sharing = true; }
      ~Sharing() { is_sharing = false; }
    } const sharing;
    work(border(member), border(member + 1));
  });
}

}  // namespace shardwise::backend
