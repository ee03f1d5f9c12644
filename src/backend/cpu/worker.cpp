#include "backend/cpu/worker.hpp"

#include <system_error>
#include <utility>

#include "backend/cpu/headroom.hpp"
#include "backend/cpu/threads.hpp"

namespace shardwise::backend::cpu {

Worker::~Worker() {
  if (!thread_.joinable()) return;
  {
    const std::lock_guard lock(mutex_);
    is_ending_ = true;
  }
  wake_.notify_one();
  thread_.join();
}

std::future<void> Worker::start(std::function<void()> task) {
  // A future keeps its task, which must let go of its memory once it has run.
  std::packaged_task<void()> packaged(
      [work = std::move(task)]() mutable { std::exchange(work, nullptr)(); });
  std::future<void> done = packaged.get_future();
  if (!thread_.joinable() &&
      (!is_address_space_limited() || can_map(4 * address_space_of_a_thread()))) {
    try {
      const SignalsBlocked blocked;
      thread_ = std::thread(&Worker::serve, this);
    } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): the caller does the work
    }
  }
  if (!thread_.joinable()) {
    packaged();
    return done;
  }
  {
    const std::lock_guard lock(mutex_);
    tasks_.push_back(std::move(packaged));
  }
  wake_.notify_one();
  return done;
}

void Worker::serve() {
  std::unique_lock lock(mutex_);
  for (;;) {
    wake_.wait(lock, [&] { return is_ending_ || !tasks_.empty(); });
    if (is_ending_) return;
    std::packaged_task<void()> task = std::move(tasks_.front());
    tasks_.pop_front();
    lock.unlock();
    task();
    lock.lock();
  }
}

}  // namespace shardwise::backend::cpu
