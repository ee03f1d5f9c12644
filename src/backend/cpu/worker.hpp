#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <future>
#include <mutex>
#include <thread>

namespace shardwise::backend::cpu {

/// One thread that does tasks in order, beside the caller's work. It starts with the first task.
/// Where the system has no thread to give, each task is done at once instead.
class Worker {
 public:
  Worker() = default;
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  /// Waits for the task that has begun, and drops the others.
  ~Worker();

  /// The future has what the task throws.
  std::future<void> start(std::function<void()> task);

 private:
  void serve();

  std::mutex mutex_;
  std::condition_variable wake_;
  std::deque<std::packaged_task<void()>> tasks_;
  bool is_ending_ = false;
  std::thread thread_;
};

}  // namespace shardwise::backend::cpu
