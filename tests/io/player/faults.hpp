// Stands between this process and the system calls that change files, in libraries too.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

namespace faults {

enum class Fault {
  none,
  kill,   ///< SIGKILL, just before the call.
  tear,   ///< The same, but a write gets half of its bytes out first.
  fail,   ///< The call fails with ENOSPC.
  stuck,  ///< No call fails but MPI_File_close.
};

struct Call {
  std::string kind;  ///< "create", "write", "allocate", "truncate", "sync", "rename" or "remove".
  std::string path;
  std::int64_t offset = 0;
  std::int64_t bytes = 0;
  /// The first two words that a write stores. In a journal's record they say what it saves.
  std::array<std::int64_t, 2> head = {};
};

/// Records the calls on files under `folder` from now on; number `at` of them meets `fault`.
void watch(const std::string& folder, Fault fault, std::size_t at);
std::vector<Call> stop_watching();

enum class FileSystem {
  real,
  plain,    ///< It has neither fallocate nor flock.
  gpfs,     ///< Its flock does nothing, as if every other process were on another node.
  unknown,  ///< Nor does fcntl, and it is of no known type.
  lustre,   ///< It keeps `lustre.lov` as `user.lustre.lov`, but only until a file is first opened.
};

void pretend(FileSystem kind);

}  // namespace faults
