// A set of ranks, and the ways to move arrays between them.
//
// Every call takes any dtype, any strides, 0-d and empty arrays, and more than 2^31 elements.
// Arrays stay on their platform, which must be the same on all ranks. `scan`, `send` and `recv`
// take GPU arrays through the host; Transport says how they travel in the other calls.
//
// ## Failures
//
// A collective call first evaluates its input and allocates its result. The ranks then agree on
// what is being called and on whether any of them has failed. Only then does data move.
//
// After these failures the communicator still works:
//
// - If the ranks differ in the call, root, operation, axis, dtype or shape, all throw the same
//   CollectiveError. So they do if a local array that differs by rank was used beside a split one
//   since the last call.
// - If a rank fails before data moves, or throws inside `collectively`, all throw its error, with
//   `rank()` set.
// - If a rank waits in `recv` for one that waits in a collective call, `recv` throws within about a
//   second.
//
// After these, `Error::recoverable()` is false:
//
// - If a rank returns early, leaves by an exception or calls `exit`, waits for it throw within
//   about a second, and standard error names it.
// - If a rank fails while data moves, the others throw, in that call or in their next.
//
// These end the job:
//
// - If an exception is not caught, standard error shows the rank and the message.
// - If a rank is killed, the launcher ends the job. If it does not, a waiting rank on the same host
//   does, within 5 s. A rank that is killed on another host than any waiting rank is left to the
//   launcher.
// - A rank that alone calls `exit` with an error status, or leaves by an exception and returns one,
//   gives the others 2 s to end. It then ends the job with that status, even if they are blocked in
//   the program's own MPI calls.
//
// Any other job that Shardwise ends has exit status 2. A rank that has finished its calls may leave
// at any time, and work on for as long as it likes.
//
// A late rank is named after `SHARDWISE_WARN_AFTER` seconds, and again each time that the wait has
// doubled. `SHARDWISE_TIMEOUT` ends the job. Ranks that wait for each other in `send` and `recv`
// are shown as late ranks are, each with its call, and so are ranks that wait in
// `Communicator(mpi_comm)` for one that is in another call. A rank that never makes its Runtime
// cannot be named; the others only say that they wait.
//
// ## What each rank sends
//
// With P ranks:
//
// - An agreement takes at most ceil(log2 P) messages of 32 bytes, always to the same partners. At
//   10,000 ranks that is at most 14 partners.
// - The hash of the local arrays that were used beside split ones travels with the agreement. If
//   the ranks took different branches, comparing them takes one more agreement and an all-gather of
//   16 bytes for each kind of use.
// - The values of a host `all_reduce` of up to 3 KiB, such as the end of `sum(x)`, travel with the
//   agreement too.
// - A call whose result's shape comes from other ranks (`scatter`, `bcast`, `gather`, `all_gather`,
//   `all_to_all` and `shift`) takes two agreements. The pieces' shapes travel with the first, or
//   past 3 KiB in log2 P more messages.
// - `exchange_halo` takes one agreement, and sends the ghost cells to two neighbours. If some rank
//   has fewer interior cells than the width, all first learn each other's extents.
// - In `bcast` and `all_gather` of host memory, each byte enters a node once, at one rank, which
//   passes it on to the others there.
// - A wait of over 0.25 s sends two messages to the rank that is waited for, once in the job. That
//   rank then sends one back in each long wait of its own, and its next agreement in each
//   communicator goes round twice.
// - To name a late rank, one rank asks all the others, and each waiting rank answers.
// - A rank that leaves sends one message to each partner in each open communicator, and to each
//   rank that has waited long for it. There is a barrier before MPI ends.
//
// A rank keeps a few dozen bytes for each other rank. There is no background thread. A rank that
// has waited 50 ms for another sleeps between polls.
#pragma once

#include <mpi.h>

#include <functional>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "shardwise/export.hpp"
#include "shardwise/grid.hpp"
#include "shardwise/partition.hpp"

namespace shardwise {

class Array;
namespace comm {
class Group;
struct Access;
}  // namespace comm

/// How the ranks' values combine, as in NumPy: integers wrap, `min` and `max` keep a NaN, and the
/// logical operations give bool. The others keep the dtype.
enum class Op : int { sum, prod, min, max, logical_and, logical_or };

/// Names the rank that has the input of `bcast`, or that gets the result of `reduce`.
struct RootOptions {
  int root = 0;
};
/// Says which rank has the array for `scatter`, and how it is cut.
struct ScatterOptions {
  int root = 0;
  int axis = 0;
  std::optional<Partition> partition = {};  ///< Unset: as `numpy.array_split`.
  std::optional<Split> split = {};          ///< In place of those two, for a grid.
};
/// Says which rank gets the result of `gather`, and how pieces are put together.
struct GatherOptions {
  int root = 0;
  std::optional<int> axis = {};  ///< Unset: the split axis, or 0 for pieces.
  bool stack = false;            ///< Pieces of one shape, along a new axis.
};
/// Says how `join` and `all_gather` put pieces together.
struct JoinOptions {
  std::optional<int> axis = {};  ///< Unset: the split axis, or 0 for pieces.
  bool stack = false;            ///< Pieces of one shape, along a new axis.
};
/// Says how the result of `redistribute` or `reduce_scatter` is split.
struct RedistributeOptions {
  std::optional<int> axis = {};             ///< Unset: the split axis, or 0 for pieces.
  std::optional<Partition> partition = {};  ///< Unset: as `numpy.array_split`.
};
/// Names the axis along which `all_to_all` cuts a piece, and the one along which it joins parts.
struct AllToAllOptions {
  int split_axis = 0;
  int join_axis = 0;
};
/// With `exclusive`, a rank's result of `scan` leaves out its own piece.
struct ScanOptions {
  bool exclusive = false;
};
/// A `recv` takes only an array that was sent with the same `tag`.
struct MessageOptions {
  int tag = 0;
};
/// With `periodic`, `shift` treats the ranks as a ring.
struct ShiftOptions {
  bool periodic = true;
};

/// A set of ranks. It is a shared handle, so copies are the same communicator, and it may outlive
/// the Runtime and MPI.
///
/// A *piece* is this rank's own array: local or per-rank, never split. A split array gives its
/// shard as a piece by `local()`.
class SHARDWISE_API Communicator {
 public:
  /// Collective. Duplicates `comm`, whose ranks must all belong to a live Runtime. Each
  /// communicator holds two of MPI's, its `native()` and that of its `node()`, until `close()` or
  /// the end of MPI. MPICH has about 2,000 for a whole program.
  explicit Communicator(MPI_Comm comm);

  /// Local. This rank's number, from 0.
  int rank() const;
  /// Local. The number of ranks.
  int size() const;
  /// Local. This rank's number in `node()`.
  int local_rank() const;
  /// Local. The ranks of this communicator that are on this host.
  Communicator node() const;
  /// Local. The same ranks, for the caller's own messages; Shardwise's travel elsewhere.
  /// Do not free it.
  MPI_Comm native() const;
  /// Local. Whether both are copies of one handle.
  friend bool operator==(const Communicator& a, const Communicator& b) {
    return a.group_ == b.group_;
  }

  /// Collective. The ranks that gave the same `color` (0 or more), ordered by `key`.
  Communicator split(int color, int key) const;
  /// Collective. Frees it, and its `node()`, now. Otherwise they are freed when MPI ends.
  void close() const;
  /// Collective. Returns once every rank has called it.
  void barrier() const;

  /// Collective. Cuts the root's `whole` along an axis, into a split array.
  /// The other ranks' `whole` is not read, and may be `Array()`.
  Array scatter(const Array& whole, const ScatterOptions& options = {}) const;
  /// Collective. The root's `whole`, on every rank. The other ranks' is not read.
  Array bcast(const Array& whole, const RootOptions& options = {}) const;
  /// Collective. On the root, the whole of a split array, or the ranks' pieces concatenated or
  /// stacked. The other ranks get `Array()`.
  Array gather(const Array& x, const GatherOptions& options = {}) const;
  /// Collective. What `gather` gives the root, on every rank.
  Array all_gather(const Array& x, const JoinOptions& options = {}) const;
  /// Collective. Makes the pieces the shards of one split array. No element moves.
  Array join(const Array& piece, const JoinOptions& options = {}) const;
  /// Collective. Combines pieces of one shape element by element; every rank gets the same bits.
  Array all_reduce(const Array& piece, Op op = Op::sum) const;
  /// Collective. What `all_reduce` gives, on the root. The other ranks get `Array()`.
  Array reduce(const Array& piece, Op op = Op::sum, const RootOptions& options = {}) const;
  /// Collective. Combines pieces of one shape, into a split array.
  Array reduce_scatter(const Array& piece, Op op = Op::sum,
                       const RedistributeOptions& options = {}) const;
  /// Collective. Cuts each piece along `split_axis` as `numpy.array_split` does, and gives rank r
  /// the r-th part of every piece, concatenated along `join_axis`, the only axis in which the
  /// pieces may differ. The result is per-rank.
  Array all_to_all(const Array& piece, const AllToAllOptions& options = {}) const;
  /// Collective. Rank r gets the pieces of ranks 0 to r combined, as a per-rank array.
  /// An exclusive scan stops at r - 1, and gives rank 0 the operation's neutral value.
  Array scan(const Array& piece, Op op = Op::sum, const ScanOptions& options = {}) const;
  /// Collective. Rank r gets the piece of rank r - offset, as a per-rank array. The pieces have one
  /// dtype and number of axes, but any extents. Without `periodic`, a rank that has no such source
  /// gets zeros shaped like its own piece.
  Array shift(const Array& piece, int offset, const ShiftOptions& options = {}) const;

  /// Collective. `padded` is a piece with `width` ghost cells at each end of the axis. They are
  /// filled from the nearest interior cells of the other ranks, however thin those are. Without
  /// `periodic`, ghost cells beyond the ends of the whole keep their values. The ranks are taken to
  /// lie in one line, so a Cartesian communicator of more dimensions is refused: use its Grid.
  void exchange_halo(Array& padded, const HaloOptions& options = {}) const;
  /// Collective. Runs `work`, which may itself make collective calls. If it throws on any rank,
  /// every rank throws the lowest such rank's error. A Shardwise error keeps its class,
  /// `std::bad_alloc` becomes MemoryError, and anything else CollectiveError. Calls of it may nest.
  void collectively(const std::function<void()>& work) const;

  /// Local. Prints `message` with this rank's number and ends the job with status 2.
  [[noreturn]] void abort(std::string_view message) const;

  /// Between two ranks. Waits until `to` has taken `x`; a late rank is named as in a collective
  /// call. Arrays of one sender and tag arrive in order. A rank may send to itself.
  ///
  /// A rank takes arrays of up to 32 KiB whenever it waits in any call of this communicator, and
  /// keeps them for a later `recv`. So ranks may send each other small arrays at the same time, and
  /// ask for tags in any order. A larger array waits for its `recv`, and two large sends to each
  /// other are refused at once. Use `shift` to pass large arrays round a ring.
  void send(const Array& x, int to, const MessageOptions& options = {}) const;
  /// Between two ranks. The next array that `from` sends with this tag, as a per-rank array with
  /// the sender's shape and dtype.
  Array recv(int from, const MessageOptions& options = {}) const;

 private:
  friend struct comm::Access;
  Communicator() = default;
  std::shared_ptr<comm::Group> group_;
};

/// Collective. The same split array, cut along another axis or by another partition.
/// With no options it goes back into balance. With an axis, the result is split along that alone.
/// Only elements whose owner changes travel.
[[nodiscard]] SHARDWISE_API Array redistribute(const Array& x,
                                               const RedistributeOptions& options = {});

/// Collective. The same array, split as `to` says, on any grid of its communicator. Of a local
/// array each rank keeps its part.
[[nodiscard]] SHARDWISE_API Array redistribute(const Array& x, const Split& to);

/// Catches signals while it lives, so that a job can stop at a step that all ranks agree on.
class SHARDWISE_API StopSignal {
 public:
  /// Local. Throws ArgumentError for a signal that cannot be caught.
  StopSignal(const Communicator& comm, const std::vector<int>& signals);
  StopSignal(const StopSignal&) = delete;
  StopSignal& operator=(const StopSignal&) = delete;
  /// Local. Puts the earlier handlers back.
  ~StopSignal();

  /// Collective. True once any rank has had one of the signals.
  bool requested() const;

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace shardwise
