// Checks and bookkeeping that the collective calls share.
#pragma once

#include <array>
#include <cstdint>

#include <shardwise/array.hpp>
#include <shardwise/communicator.hpp>
#include <span>
#include <vector>

#include "array/handle.hpp"
#include "comm/call.hpp"
#include "comm/group.hpp"
#include "core/box.hpp"
#include "graph/graph.hpp"

namespace shardwise::collective {

/// Throws ArgumentError if `x` has no value or is split.
const graph::NodePtr& piece_of(const comm::Call& call, const Array& x);

/// Throws ArgumentError if the group has no such rank. `role` names the argument.
void check_rank(const comm::Call& call, const comm::Group& group, const char* role, int rank);

/// Adds the dtype and the platform, which every rank's array must share.
void add_type(comm::Call& call, const graph::Node& x);
/// Adds those, the global shape and the distribution.
void describe(comm::Call& call, const arrays::Handle& x);

/// `count` places of one axis from `begin`, and all of the other axes.
core::Box band(const core::Dims& shape, int axis, std::int64_t begin, std::int64_t count);
/// The part of `x` that `rank` holds or gets.
graph::NodePtr part_of(const graph::NodePtr& x, int axis, const Partition& partition, int rank);

/// What another rank must know to make room for an array.
class Description {
 public:
  /// All zeros, which a piggyback's maximum replaces by any other rank's description.
  Description() = default;
  explicit Description(const graph::Node& x);

  DType dtype() const { return static_cast<DType>(words_[0] & 0xff); }
  Platform platform() const { return static_cast<Platform>(words_[0] >> 8 & 0xff); }
  /// This rank's device of that platform.
  Device device() const { return platform() == Platform::gpu ? Device::gpu() : Device::cpu(); }
  core::Dims shape() const { return {words_.begin() + 1, words_.begin() + 1 + (words_[0] >> 16)}; }

  comm::Piggyback piggyback() {
    return {words_.data(), words_.data(), static_cast<std::int64_t>(words_.size()), int64, Op::max};
  }

 private:
  std::array<std::int64_t, 1 + core::max_axes> words_{};
};

struct RootArray {
  graph::NodePtr node;  ///< Stored on the root, and null elsewhere.
  Description description;
};

/// Collective. Only the root's `whole` is read.
RootArray describe_root(comm::Group& group, const comm::Call& call, const Array& whole, int root);

/// A piece, and for each dimension of a grid the axis in which the pieces along it may differ.
struct Piece {
  graph::NodePtr node;
  core::Dims axes;
};

/// Checks that there is an axis of `shape` for each dimension of the grid, and adds them to the
/// call.
core::Dims grid_axes(comm::Call& call, const Grid& grid, const std::vector<int>& axes,
                     const core::Dims& shape);

/// Collective. Calls `piece` under the agreement, and gives the pieces' extents along each of their
/// axes. Throws CollectiveError on every rank unless they fit together on a grid of these extents.
/// With `stacked`, the axis is one that the caller has just added, so messages leave it out.
std::vector<Partition> agree_on_extents(comm::Group& group, comm::Call& call,
                                        std::span<const int> grid, core::FunctionRef<Piece()> piece,
                                        bool stacked = false);
/// The same for ranks in one line.
Partition agree_on_extents(comm::Group& group, comm::Call& call, core::FunctionRef<Piece()> piece,
                           bool stacked = false);

}  // namespace shardwise::collective
