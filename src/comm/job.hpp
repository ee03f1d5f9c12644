// The ranks of one Runtime, and what this rank has heard about them.
#pragma once

#include <mpi.h>

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "comm/group.hpp"
#include "comm/notices.hpp"
#include "comm/profile_report.hpp"
#include "comm/tag_ranges.hpp"
#include "core/function_ref.hpp"

namespace shardwise::comm {

/// Starts the `how` of a rank that has left with an exception, and shows that itself.
inline constexpr std::string_view uncaught_prefix = "it did not catch ";

struct Member {
  std::string host;
  int node;  // The lowest rank that it shares memory with.
  int pid;   // 0 unless this rank can see its process.
};

/// Why a group's agreements beyond `calls` cannot happen.
struct Fate {
  Notice::Kind kind;
  std::uint64_t calls;
  int culprit;  // In the group.
  std::string reason;
};

/// It outlives its Runtime, until MPI ends, since ranks that still work may ask after this one.
struct Job : std::enable_shared_from_this<Job> {
  /// Collective over `comm`.
  static std::shared_ptr<Job> start(MPI_Comm comm);
  explicit Job(MPI_Comm duplicate) : notices(duplicate) {}

  /// Takes in what has come. Roll calls and their answers go to `on_roll_call`.
  void read_notices(core::FunctionRef<void(const Notice&)> on_roll_call);
  /// The open group of that id, or null.
  Group* find_group(std::uint64_t id) const;

  /// Tells the ranks that may wait for this one. `how` ends the sentence "rank 2 has left: ".
  void leave(const std::string& how);
  /// Frees what MPI holds, once `notices` has closed.
  void free_groups(bool free_gpu_state);

  Notices notices;
  /// Carries the messages of all its groups, which differ in their tags. MPICH has only about 2,000
  /// communicators for the whole program.
  MPI_Comm messages = MPI_COMM_NULL;
  TagRanges tag_ranges;
  /// Whether a group has ended that may have messages in flight.
  bool has_stray_messages = false;
  int rank = 0;
  std::vector<Member> members;
  MPI_Group mpi_group = MPI_GROUP_NULL;
  /// The caller's, for the communicators that the caller is given.
  MPI_Errhandler error_handler = MPI_ERRHANDLER_NULL;
  /// Whether this node has more ranks than processors, so that a waiting one must make way.
  bool crowded = false;
  /// Whether MPI's thread level lets only the thread that started it make calls.
  bool main_thread_only = false;

  std::vector<std::shared_ptr<Group>> groups;
  std::uint64_t groups_begun = 0;
  int roll_calls_begun = 0;
  /// How often each set of ranks, by its hash, has made a Communicator from an MPI_Comm.
  std::map<std::uint64_t, std::uint64_t> meetings;

  /// By group. A notice may come before this rank has finished making the group.
  std::map<std::uint64_t, Fate> fates;
  /// By rank: how it left, and the latest agreement in which it said that it was stuck.
  std::map<int, std::string> departures;
  std::map<int, Notice> stuck;
  /// The ranks that have waited long for this one.
  std::vector<int> followers;
  /// Each may have made a follower give up a call that this rank has yet to come to.
  std::uint64_t stuck_notices_sent = 0;

  std::optional<ProfileSetting> profile_setting;
  profile::Recording recorded;  ///< Once this rank has left.

  bool left = false;
  /// Whether this rank failed where the others could not be told in time.
  bool failed_alone = false;
  /// The error of the latest agreement, which the other ranks have too, and whether this rank is
  /// the one to print it.
  std::optional<std::string> shared_error;
  bool speaks_for_others = false;
  /// Whether this rank's stack is the one that tells where that error came from.
  bool shows_origin = false;

  std::shared_ptr<std::byte[]> scratch;
  std::size_t scratch_size = 0;
  std::vector<std::shared_ptr<const void>> retained;
};

}  // namespace shardwise::comm
