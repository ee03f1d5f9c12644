#include "stream/progress.hpp"

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <condition_variable>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <mutex>
#include <thread>
#include <utility>

#include <shardwise/streaming.hpp>

#include "core/text.hpp"

namespace shardwise {
namespace {

bool is_pseudo_terminal(const std::string& path) {
  std::string target(64, '\0');
  return readlink(path.c_str(), target.data(), target.size()) > 0 &&
         (target.starts_with("/dev/pts/") || target.starts_with("/dev/tty"));
}

/// 0 if it is not known.
pid_t parent_of(pid_t process) {
  std::ifstream status(fmt::format("/proc/{}/status", process));
  std::string word;
  while (status >> word && word != "PPid:") {
  }
  pid_t parent = 0;
  status >> parent;
  return parent;
}

// A launcher gives each rank a pipe, and copies it to its own standard error. On the node where
// the launcher runs, Open MPI's is the rank's parent, and MPICH's its grandparent.
bool user_has_terminal() {
  const char* kind = std::getenv("TERM");
  if (kind != nullptr && std::string_view(kind) == "dumb") return false;
  if (isatty(STDERR_FILENO) != 0) return true;
  struct stat stream {};
  if (fstat(STDERR_FILENO, &stream) != 0 || !S_ISFIFO(stream.st_mode)) return false;
  const pid_t launcher = std::getenv("OMPI_COMM_WORLD_RANK") != nullptr ? getppid()
                         : std::getenv("MPI_LOCALRANKID") != nullptr    ? parent_of(getppid())
                                                                        : 0;
  return is_pseudo_terminal(fmt::format("/proc/{}/fd/2", launcher));
}

std::string duration_text(double seconds) {
  const auto whole = static_cast<std::int64_t>(std::ceil(seconds));
  if (whole < 100) return fmt::format("{} s", whole);
  return whole < 6000 ? fmt::format("{} min", (whole + 30) / 60)
                      : fmt::format("{:.1f} h", seconds / 3600);
}

/// Draws from a thread of its own, so that the line appears during one long call too.
class Painter {
 public:
  using Clock = std::chrono::steady_clock;

  Painter() : thread_([this] { draw_until_finished(); }) {}
  Painter(const Painter&) = delete;
  Painter& operator=(const Painter&) = delete;
  ~Painter() {
    {
      const std::lock_guard lock(mutex_);
      is_finished_ = true;
    }
    wake_.notify_one();
    thread_.join();
  }

  void update(std::string_view doing, double fraction, double bytes) {
    const std::lock_guard lock(mutex_);
    updated_ = Clock::now();
    if (fraction < fraction_ || fraction == 0) started_ = updated_;
    doing_ = doing;
    fraction_ = fraction;
    bytes_ = bytes;
  }

 private:
  std::string line() const {
    constexpr std::size_t bar_width = 20;
    const std::string bar(static_cast<std::size_t>(fraction_ * bar_width), '#');
    std::string text = fmt::format("[{:<{}}] {:3.0f}%", bar, bar_width, 100 * fraction_);
    const double spent = std::chrono::duration<double>(updated_ - started_).count();
    if (fraction_ > 0 && spent > 0) {
      const auto rate = static_cast<std::uint64_t>(fraction_ * bytes_ / spent);
      if (rate > 0) text += fmt::format("  {}/s", core::bytes_text(rate));
      text += fmt::format("  {} left", duration_text(spent * (1 / fraction_ - 1)));
    }
    const std::string quoted = core::quote(doing_);
    return fmt::format("{}  {:.26}", text, quoted.substr(1, quoted.size() - 2));
  }

  void draw_until_finished() {
    using namespace std::chrono_literals;
    // Open MPI 5 passes on whole lines only, so under a launcher each ends and the cursor goes
    // back.
    const bool is_direct = isatty(STDERR_FILENO) != 0;
    bool drawn = false;
    std::unique_lock lock(mutex_);
    while (!wake_.wait_for(lock, drawn ? 200ms : 500ms, [this] { return is_finished_; })) {
      if (doing_.empty()) continue;
      std::fputs(fmt::format("\r{}\x1b[K{}", line(), is_direct ? "" : "\n\x1b[A").c_str(), stderr);
      drawn = true;
    }
    if (drawn) std::fputs(is_direct ? "\r\x1b[K" : "\r\x1b[K\n", stderr);
  }

  std::mutex mutex_;
  std::condition_variable wake_;
  std::string doing_;
  double fraction_ = 0;
  double bytes_ = 0;
  Clock::time_point started_ = Clock::now();
  Clock::time_point updated_ = started_;
  bool is_finished_ = false;
  std::thread thread_;
};

std::mutex painter_mutex;
std::weak_ptr<Painter> the_painter;

}  // namespace

Progress::Progress(const Communicator& comm) {
  if (comm.rank() != 0 || !user_has_terminal()) return;
  const std::lock_guard lock(painter_mutex);
  std::shared_ptr<Painter> painter = the_painter.lock();
  if (!painter) the_painter = painter = std::make_shared<Painter>();
  painter_ = std::move(painter);
}

void Progress::update(std::string_view doing, double done, double total) {
  if (!painter_) return;
  static_cast<Painter*>(painter_.get())
      ->update(doing, total > 0 ? std::clamp(done / total, 0.0, 1.0) : 0, 0);
}

void stream::PassProgress::update(std::int64_t round) const {
  const std::lock_guard lock(painter_mutex);
  if (const std::shared_ptr<Painter> painter = the_painter.lock(); painter && rounds_ > 1)
    painter->update(name_, static_cast<double>(round) / static_cast<double>(rounds_), bytes_);
}

}  // namespace shardwise
