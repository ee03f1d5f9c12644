#include "frame/signals.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <shardwise/file.hpp>

#include <array>
#include <atomic>
#include <csignal>
#include <string_view>
#include <utility>

namespace shardwise::command {
namespace {

constexpr std::array ending_signals = {SIGHUP,  SIGINT,  SIGQUIT, SIGPIPE,
                                       SIGTERM, SIGUSR1, SIGUSR2, SIGXCPU};

std::array<bool, NSIG> was_ignored_at_start{};
std::atomic<const char*> temporary_path = nullptr;
std::atomic<bool> waits_for_first_rank = false;

void note_ignored_signals() {
  for (const int signal : ending_signals) was_ignored_at_start[signal] = is_ignored(signal);
}

// UCX, on which most MPIs stand, takes SIGHUP as it is loaded. This runs before any library does.
[[gnu::used, gnu::section(".preinit_array")]] void (*const at_start)() = note_ignored_signals;

// With bare system calls, since readdir allocates and a handler must not.
void remove_file_or_folder(const char* path, int parent = AT_FDCWD) {
  const int folder = openat(parent, path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
  if (folder < 0) {
    unlinkat(parent, path, 0);
    return;
  }
  alignas(dirent64) std::array<char, 4096> entries{};
  for (long bytes = 0;
       (bytes = syscall(SYS_getdents64, folder, entries.data(), entries.size())) > 0;) {
    for (long at = 0; at < bytes;) {
      const auto* entry = reinterpret_cast<const dirent64*>(&entries[at]);
      const std::string_view name = entry->d_name;
      if (name != "." && name != "..") remove_file_or_folder(entry->d_name, folder);
      at += entry->d_reclen;
    }
  }
  close(folder);
  unlinkat(parent, path, AT_REMOVEDIR);
}

void end_cleanly(int signal) {
  File::abandon_all();
  if (const char* path = temporary_path) remove_file_or_folder(path);
  // A launcher kills the other ranks as soon as one has ended, and rank 0 does the tidying.
  constexpr int head_start_ms = 500;
  if (waits_for_first_rank) poll(nullptr, 0, head_start_ms);
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

}  // namespace

void clean_up_on_signals(const Communicator& comm) {
  waits_for_first_rank = comm.rank() != 0;
  struct sigaction action {};
  action.sa_handler = end_cleanly;
  sigfillset(&action.sa_mask);
  for (const int signal : ending_signals) {
    if (was_ignored_at_start[signal]) std::signal(signal, SIG_IGN);
    if (!is_ignored(signal)) sigaction(signal, &action, nullptr);
  }
}

bool is_ignored(int signal) {
  struct sigaction current {};
  return sigaction(signal, nullptr, &current) == 0 && current.sa_handler == SIG_IGN;
}

Temporary::Temporary(std::filesystem::path path) : path_(std::move(path)) {
  temporary_path = path_.c_str();
}

Temporary::~Temporary() {
  remove_file_or_folder(path_.c_str());
  temporary_path = nullptr;
}

}  // namespace shardwise::command
