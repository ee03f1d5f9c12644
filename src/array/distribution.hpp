#pragma once

#include <bit>
#include <memory>
#include <optional>
#include <shardwise/array.hpp>
#include <shardwise/communicator.hpp>
#include <string_view>
#include <vector>

#include "comm/group.hpp"
#include "core/box.hpp"
#include "core/function_ref.hpp"
#include "core/selection.hpp"

namespace shardwise::arrays {

/// Which rank holds which elements. Each dimension of a grid cuts one axis, or else the ranks along
/// it hold replicas of one block. This class alone knows which dimension does what.
///
/// It is immutable, and copies are cheap. A result in which no axis is cut any more is local.
class Distribution {
 public:
  /// Local.
  Distribution() = default;
  static Distribution per_rank(const Communicator& comm);
  /// Along one axis, which counts from the front. `partition` has one part for each rank.
  static Distribution split(const Communicator& comm, int axis, Partition partition);
  /// One rank holds all of an array of that shape, which has an axis.
  static Distribution on_root(const Communicator& comm, int root, const core::Dims& shape);
  /// Checks a user's choice against the global shape.
  static Distribution split(std::string_view operation, const Split& split,
                            const core::Dims& shape);
  /// The same along one axis; balanced where no partition is given.
  static Distribution split(std::string_view operation, const Communicator& comm, int axis,
                            const std::optional<Partition>& partition, const core::Dims& shape);

  Layout layout() const {
    return !data_ ? Layout::local : data_->axes == 0 ? Layout::per_rank : Layout::split;
  }
  bool is_split() const { return axes() != 0; }
  /// These two are not for a local array.
  const Communicator& communicator() const { return data_->comm; }
  comm::Group& group() const { return comm::group_of(data_->comm); }

  // ---- The axes

  /// Those that are cut.
  core::AxisMask axes() const { return data_ ? data_->axes : 0; }
  bool cuts(std::size_t axis) const { return core::has_axis(axes(), axis); }
  /// The lowest of them, for an array that is split.
  int first_axis() const { return std::countr_zero(axes()); }
  /// Of an axis that is cut.
  const Partition& partition(int axis) const;
  /// Whether it is split over a grid of more than one dimension.
  bool is_on_grid() const { return data_ && data_->dimensions.size() > 1; }
  /// For a split array.
  Split to_split() const;
  /// Tells the ranks' calls on different arrays apart: the number of agreements before the array
  /// was made, which those that are computed from it inherit. Counting the arrays themselves would
  /// not do, since one rank alone may make one.
  std::uint64_t origin() const { return data_ ? data_->origin : 0; }
  /// Adds all that the ranks must agree on. The keys are literals.
  void describe(comm::Call& call, const char* axis_key = "split axis",
                const char* partition_key = "partition") const;

  // ---- The blocks

  /// What `rank` holds of an array of that global shape: all of it, unless it is split.
  core::Box box(const core::Dims& shape, int rank) const;
  /// What this rank holds.
  core::Box box(const core::Dims& shape) const;
  /// The least extents that have room for any rank's block.
  core::Dims largest_block(core::Dims shape) const;
  /// Given the shape of this rank's block.
  core::Dims global_shape(core::Dims block) const;
  /// How many different blocks there are, and how many ranks hold each.
  int blocks() const;
  int replicas() const { return is_split() ? communicator().size() / blocks() : 1; }

  // ---- The ranks of a split array

  /// Visits, in ascending order, each rank whose block may meet the box, which is not empty.
  void holders(const core::Box& box, core::FunctionRef<void(int rank)> visit) const;
  /// The same, but of a block's replicas only the one that serves this rank.
  void owners(const core::Box& box, core::FunctionRef<void(int rank)> visit) const;
  /// Whether this rank is the one of its block's replicas that sends to `rank`.
  bool serves(int rank) const;
  /// True for one of each block's replicas.
  bool is_first_replica(int rank) const;
  /// The ranks whose blocks differ from this rank's only along these axes, ascending. Empty stands
  /// for all ranks.
  std::vector<int> ranks_along(core::AxisMask along) const;
  /// The ranks that hold this rank's block, ascending.
  std::vector<int> replica_ranks() const;
  /// How an axis is cut over this rank's line of the grid, as a split along that axis alone.
  Distribution along(int axis) const;

  // ---- The distributions of other arrays. One that is not split comes back as it is.

  /// Each cut goes to axis `to(axis)`. Where that is negative, its ranks hold replicas.
  Distribution mapped(core::FunctionRef<int(int axis)> to) const;
  /// For an array whose axis i was axis `from[i]`, as in `graph::permute`.
  Distribution permuted(const core::Dims& from) const;
  /// With the cuts of these axes alone.
  Distribution only(core::AxisMask kept) const;
  /// With another partition for an axis, if that is cut.
  Distribution with(int axis, const Partition& partition) const;
  /// With these axes cut evenly, where they are cut, for an array of that shape.
  Distribution balanced(core::AxisMask which, const core::Dims& shape) const;
  /// For a slice that drops no axis, if each rank keeps as many elements as it has of the slice.
  Distribution sliced(const core::Slice& slice) const;
  /// With those cuts of `other` added that are of the same grid, and whose dimension and axis are
  /// both free. If this is not split, it is `other`.
  Distribution completed_by(const Distribution& other) const;

  /// Whether every rank holds all of its block of `other`, so that nothing has to move.
  bool covers(const Distribution& other) const {
    return !is_split() || other.only(axes()) == *this;
  }
  /// Whether both are split over one grid.
  bool shares_grid_with(const Distribution& other) const;

  friend bool operator==(const Distribution& a, const Distribution& b) {
    return a.data_ == b.data_ || (a.data_ && b.data_ && *a.data_ == *b.data_);
  }

 private:
  struct Dimension {
    int coordinate_of(int rank) const { return rank / stride % partition.parts(); }
    friend bool operator==(const Dimension&, const Dimension&) = default;

    int stride;  ///< From one rank along it to the next.
    int axis;    ///< Negative if it cuts none.
    /// Has a part for each rank along it, and an extent of 0 if it cuts no axis.
    Partition partition;
  };

  struct Data {
    friend bool operator==(const Data& a, const Data& b) {
      return a.comm == b.comm && a.dimensions == b.dimensions;
    }

    Communicator comm;
    std::vector<Dimension> dimensions;
    core::AxisMask axes;
    std::uint64_t origin;
  };

  using Span = std::pair<int, int>;  ///< The first and last of some coordinates.

  Distribution(const Communicator& comm, std::vector<Dimension> dimensions, std::uint64_t origin);

  const Dimension& dimension_of(int axis) const;
  Grid grid() const;
  Distribution changed(core::FunctionRef<void(Dimension&)> change) const;
  void visit_ranks(core::FunctionRef<Span(const Dimension&)> span_of,
                   core::FunctionRef<void(int)> visit, std::size_t first = 0, int rank = 0) const;
  void visit_blocks(const core::Box& box, bool all_replicas,
                    core::FunctionRef<void(int)> visit) const;
  std::vector<int> ranks_varying(core::FunctionRef<bool(const Dimension&)> varies) const;

  std::shared_ptr<const Data> data_;  // Null for a local array.
};

}  // namespace shardwise::arrays
