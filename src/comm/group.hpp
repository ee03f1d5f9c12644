// The state behind a Communicator.
#pragma once

#include <mpi.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "comm/call.hpp"
#include "core/function_ref.hpp"
#include "shardwise/communicator.hpp"
#include "shardwise/dtype.hpp"

namespace shardwise::comm {

class DeviceTransport;

/// A few values that travel with the agreement and come back reduced over the ranks, for free.
/// Its count, dtype and operation must follow from the call.
struct Piggyback {
  static constexpr std::size_t max_bytes = 3072;  // Under the usual eager limits.

  const void* in = nullptr;
  void* out = nullptr;
  std::int64_t count = 0;
  DType dtype = DType::uint8;
  Op op = Op::max;
};

class Group;
struct Failure;

/// Hears of this thread's agreements while it lives.
class AgreementListener {
 public:
  AgreementListener();
  AgreementListener(const AgreementListener&) = delete;
  AgreementListener& operator=(const AgreementListener&) = delete;
  /// At the start of `prepare`.
  virtual void before_agreement(Group& group) = 0;

 protected:
  ~AgreementListener();
};

class Group : public std::enable_shared_from_this<Group> {
 public:
  struct State;
  explicit Group(std::unique_ptr<State> state);
  Group(const Group&) = delete;
  Group& operator=(const Group&) = delete;
  ~Group();

  // ---- Topology. All local.

  int rank() const { return rank_; }
  int size() const { return size_; }
  /// Nodes are numbered from 0, in the order of their lowest ranks.
  int node_of(int rank) const;
  int node_count() const;
  const std::string& host_of(int rank) const;
  /// The ranks on this node.
  Group& node();

  // ---- The agreement. All collective.

  /// Runs `work`, then agrees with the other ranks on `call`, which `work` may still add to.
  /// If `work` throws on any rank, all throw the lowest such rank's error, with rank() set; unless
  /// every rank failed or the error named a rank already, " (on rank N)" ends the message.
  /// Otherwise, if the calls differ, all throw a CollectiveError that says who called what.
  /// `work` may make collective calls. If `piggyback` is given, `work` fills it in.
  void prepare(const Call& call, core::FunctionRef<void()> work,
               const Piggyback* piggyback = nullptr);
  void agree(const Call& call);
  /// The halves of `prepare`, before and after its work. `failure` is null if that went well.
  void begin_work(const Call& call);
  void end_work(const Call& call, const Failure* failure, const Piggyback* piggyback = nullptr);
  /// How many this group has begun: the same on all its ranks.
  std::uint64_t agreements() const;

  /// Runs the part of a call that follows the agreement. The others cannot be told of a failure in
  /// time, so a throw makes the group unrecoverable and comes out with recoverable() false.
  void move_data(core::FunctionRef<void()> work);

  // ---- Host memory of any size, after an agreement. All collective, and watched.
  // More is in transfers.hpp and reduction.hpp.

  void broadcast(void* data, std::size_t bytes, int root);
  std::string broadcast(std::string_view text, int root);
  /// `out` has room for `bytes` from each rank.
  void all_gather(const void* in, void* out, std::size_t bytes);
  /// Rank r's bytes lie at offsets[r] up to offsets[r + 1], where that rank has put its own.
  void all_gather_in_place(void* data, std::span<const std::size_t> offsets);
  std::vector<std::string> all_gather(std::string_view text);

  // ---- Local.

  /// Polls `done`, and keeps MPI progressing. A late rank is named, the timeout ends the job, and
  /// if the group fails meanwhile it throws an unrecoverable CollectiveError.
  void wait_until(core::FunctionRef<bool()> done);

  /// Throws if no collective call can be made. `prepare` begins with it.
  void check_usable(const Call& call) const;

  /// For a library that duplicates it or makes only collective calls on it, after an agreement.
  MPI_Comm private_comm() const;

  /// Later collective calls throw at once, with `reason`; so do the other ranks' waits.
  void mark_unrecoverable(std::string_view reason);
  bool recoverable() const;
  /// Keeps memory until MPI ends, for a transfer that was abandoned and may still touch it.
  void retain(std::shared_ptr<const void> memory);

  /// Host memory that lasts from call to call, so that it stays in cache. It has one user at a
  /// time.
  std::byte* scratch(std::size_t bytes);

  /// Prints `message` with this rank's number and host, and ends the job with status 2.
  [[noreturn]] void abort(std::string_view message) const;

  DeviceTransport& device_transport();

  /// For the rest of src/comm.
  State& state() const { return *state_; }

 private:
  int rank_;
  int size_;
  std::unique_ptr<State> state_;
};

/// The way between the public handle and its state.
struct Access {
  static Group& group(const Communicator& comm);
  static Communicator communicator(Group& group);
  /// With more than one extent, the ranks must have made such a Grid before.
  static Grid grid(const Communicator& comm, std::vector<int> extents);
};

inline Group& group_of(const Communicator& comm) { return Access::group(comm); }
inline Communicator communicator_of(Group& group) { return Access::communicator(group); }

}  // namespace shardwise::comm
