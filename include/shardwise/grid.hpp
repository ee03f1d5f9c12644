// Process grids, the ways to split an array over them, and halo exchanges.
//
// Every operation, `grad`, `jit`, reproducible mode and every file call takes arrays on a grid.
// Blocks may be uneven or empty. What an operation says of the split axis holds for each split
// axis, among the ranks of one line of the grid. In addition:
//
// - An elementwise result is split like the first of the operands that have the most blocks. The
//   others are moved to fit, from any grid of the same communicator. Operands of different
//   communicators are an error.
// - After a reduction, or an index on a split axis, the dimensions that cut the vanished axes hold
//   replicas of the result. It is local once no cut is left.
// - Slices, `set`, `roll`, `pad`, `concatenate` and random numbers keep the grid.
// - In `sort`, `cumsum`, `take`, `compress` and quantiles along one split axis, each line of ranks
//   works by itself.
// - `reshape`, `ravel` and masks keep the grid if every block is a box of the result. Otherwise the
//   result is split along one axis.
// - `unique`, `take_along_axis` along a split axis, and quantiles over several split axes first
//   split the array along one axis. Such a quantile is local.
#pragma once

#include <mpi.h>

#include <functional>
#include <memory>
#include <optional>
#include <shardwise/export.hpp>
#include <shardwise/partition.hpp>
#include <vector>

namespace shardwise {

class Array;
class Communicator;

namespace comm {
struct Access;
}

/// The ghost cells along one axis.
struct HaloOptions {
  int axis = 0;           ///< The axis that has ghost cells at both ends.
  int width = 1;          ///< The number of ghost cells at each end.
  bool periodic = false;  ///< Whether the last cell and the first are neighbours.
};

/// Arrays whose ghost cells are filled together: `{u, v, w}`.
using HaloFields = std::vector<std::reference_wrapper<Array>>;

/// A halo exchange that is under way.
class SHARDWISE_API HaloExchange {
 public:
  HaloExchange(HaloExchange&&) noexcept;
  HaloExchange& operator=(HaloExchange&&) noexcept;
  /// If `finish` was not called, this waits for the messages and leaves the ghost cells as they
  /// are, and rank 0 prints a warning.
  ~HaloExchange();

  /// Matched. Waits for the neighbours' cells, and stores them in the ghost cells. The fields must
  /// still be there, with the shapes and dtypes that they had. A second call does nothing.
  void finish();

 private:
  friend class Grid;
  struct Impl;
  explicit HaloExchange(std::unique_ptr<Impl> impl);

  std::unique_ptr<Impl> impl_;
};

/// The ranks of a communicator, arranged in C order in one dimension or more. It is a shared
/// handle. Each new set of extents takes an MPI communicator for each dimension, until the grid's
/// own communicator is closed.
class SHARDWISE_API Grid {
 public:
  /// Collective. An extent of 0 is chosen so that the grid is as square as it can be. Throws
  /// ArgumentError on every rank if the extents do not fit the number of ranks.
  Grid(const Communicator& comm, std::vector<int> extents);
  /// Collective. The grid of a communicator from `MPI_Cart_create`. It is duplicated, so open files
  /// with `comm()`. Only its extents are used, and HaloOptions says which sides are periodic.
  explicit Grid(MPI_Comm cartesian);

  /// Local. All the ranks of the grid.
  const Communicator& comm() const;
  /// Local. The number of ranks along each dimension.
  const std::vector<int>& extents() const;
  /// Local. This rank's place in the grid.
  std::vector<int> coordinates() const;
  /// Local. This rank's row or column: the ranks that differ from it only in coordinate `along`,
  /// numbered by that coordinate. It is closed with `comm()`.
  Communicator line(int along) const;

  /// Collective. Makes the pieces the blocks of one split array, whose axis `axes[d]` is cut by
  /// dimension d of the grid. No element moves.
  Array join(const Array& piece, const std::vector<int>& axes) const;

  /// Collective. Fills the ghost cells of `padded`, which is this rank's block with ghost cells at
  /// both ends of the axes of `sides`. `sides` has one entry for each dimension of the grid. Faces,
  /// edges and corners are filled in one round, from the nearest interior cells of the other ranks.
  /// A block may be thinner than the halo, or empty; the ranks then learn each other's extents
  /// first. A ghost cell beyond an end that is not periodic keeps its value. `grad` and `jit`
  /// accept this call.
  void exchange_halo(Array& padded, const std::vector<HaloOptions>& sides) const;
  /// Collective. The same for several fields on one device, in one message to each neighbour. Their
  /// shapes and dtypes may differ.
  void exchange_halo(const HaloFields& fields, const std::vector<HaloOptions>& sides) const;
  /// Collective. Starts that exchange. It copies the cells that it sends, so the fields may be read
  /// and changed until `finish`, and other calls may be made. It waits for every rank to make the
  /// call, but not for the cells. Whether a large message advances outside MPI's calls depends on
  /// the MPI. On a GPU the cells travel inside this call, so nothing overlaps. `grad` and `jit`
  /// refuse it.
  [[nodiscard]] HaloExchange start_halo(const HaloFields& fields,
                                        const std::vector<HaloOptions>& sides) const;

  /// Two grids are equal if their communicators and extents are.
  friend SHARDWISE_API bool operator==(const Grid& a, const Grid& b);

 private:
  friend struct comm::Access;
  struct State;
  Grid() = default;

  std::shared_ptr<const State> state_;
};

/// How an array is to be split. A dimension of the grid cuts at most one axis, and an axis is cut
/// by at most one dimension. Without partitions, each axis is cut as by `numpy.array_split`. The
/// creation and random functions, `scatter`, `File::read` and `load` take a Split as their option
/// `split`, and `redistribute` moves a split or local array to any grid of its communicator.
class SHARDWISE_API Split {
 public:
  /// Splits one axis over all the ranks, which is a grid of one dimension.
  Split(const Communicator& comm, int axis = 0);  // NOLINT(*-explicit-*): {.split = comm}
  Split(const Communicator& comm, int axis, Partition partition);
  /// `axes[d]` is the axis that dimension d of the grid cuts. With `std::nullopt` there, the ranks
  /// along d hold replicas of the same block. If you change replicas through `mutable_data` or
  /// wrapped memory, change them all alike; nothing checks that.
  Split(Grid grid, std::vector<std::optional<int>> axes);
  /// `partitions` has one entry for each axis in `axes`, in their order.
  Split(Grid grid, std::vector<std::optional<int>> axes, std::vector<Partition> partitions);

  /// The grid, its communicator, and the axis that each of its dimensions cuts.
  const Grid& grid() const { return grid_; }
  const Communicator& comm() const { return grid_.comm(); }
  const std::vector<std::optional<int>>& axes() const { return axes_; }
  /// The partitions that were given, if any.
  const std::vector<Partition>& partitions() const { return partitions_; }

  /// The one split axis, and its partition if one was given. Both throw ArgumentError unless
  /// exactly one axis is split.
  int axis() const;
  std::optional<Partition> partition() const;

  /// Compares the grids, the axes and the partitions.
  friend bool operator==(const Split&, const Split&) = default;

 private:
  Grid grid_;
  std::vector<std::optional<int>> axes_;
  std::vector<Partition> partitions_;
};

}  // namespace shardwise
