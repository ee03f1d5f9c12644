#include "collective/pieces.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <vector>

#include <shardwise/error.hpp>

#include "array/handle.hpp"
#include "core/text.hpp"

namespace shardwise::collective {
namespace {

/// `shape` is that of `rank`, and differs from that of `model` in an axis that they must share.
void refuse_shapes(comm::Group& group, const comm::Call& call, int rank, core::Dims shape,
                   int model, core::Dims expected, const core::Dims& axes, bool stacked) {
  if (stacked) {
    shape.erase(axes[0]);
    expected.erase(axes[0]);
  }
  const std::string rule =
      stacked ? "stacked pieces must have one shape"
      : axes.size() == 1
          ? fmt::format("only axis {} may differ", axes[0])
          : fmt::format(
                "along each dimension of the grid, only its own one of the axes {} may differ",
                core::to_text(axes));
  group.prepare(call, [&] {
    throw CollectiveError(
        fmt::format("{}: rank {} has shape {} but rank {} has {}; {}", call.name(), rank,
                    core::to_text(shape), model, core::to_text(expected), rule),
        rank);
  });
}

}  // namespace

const graph::NodePtr& piece_of(const comm::Call& call, const Array& x) {
  const arrays::Handle& handle = arrays::handle_of(call.name(), x);
  if (!handle.distribution.is_split()) return handle.node;
  throw ArgumentError(fmt::format(
      "{}: expected this rank's own array, but got a split one; pass its local() for the shard, or "
      "gather it for the whole",
      call.name()));
}

void check_rank(const comm::Call& call, const comm::Group& group, const char* role, int rank) {
  if (rank >= 0 && rank < group.size()) return;
  throw ArgumentError(fmt::format("{}: the {} is {}, but the communicator has ranks 0 to {}",
                                  call.name(), role, rank, group.size() - 1));
}

void add_type(comm::Call& call, const graph::Node& x) {
  call.with("dtype", x.dtype);
  if (x.device.platform() == Platform::gpu) call.with("device", "gpu");
}

void describe(comm::Call& call, const arrays::Handle& x) {
  x.distribution.describe(call.with("of shape", x.shape));
  add_type(call, *x.node);
  if (x.distribution.is_split()) call.with("array number", x.distribution.origin());
}

core::Box band(const core::Dims& shape, int axis, std::int64_t begin, std::int64_t count) {
  core::Box box = core::whole_box(shape);
  box.offset[axis] = begin;
  box.extent[axis] = count;
  return box;
}

graph::NodePtr part_of(const graph::NodePtr& x, int axis, const Partition& partition, int rank) {
  return graph::slice(x, band(x->shape, axis, partition.begin(rank), partition.count(rank)));
}

Description::Description(const graph::Node& x) {
  words_[0] = static_cast<int>(x.dtype) | static_cast<int>(x.device.platform()) << 8 |
              static_cast<int>(x.shape.size()) << 16;
  std::copy(x.shape.begin(), x.shape.end(), words_.begin() + 1);
}

RootArray describe_root(comm::Group& group, const comm::Call& call, const Array& whole, int root) {
  RootArray array;
  const comm::Piggyback piggyback = array.description.piggyback();
  group.prepare(
      call,
      [&] {
        check_rank(call, group, "root", root);
        if (group.rank() != root) return;
        array.node = graph::evaluate(piece_of(call, whole));
        array.description = Description(*array.node);
      },
      &piggyback);
  return array;
}

core::Dims grid_axes(comm::Call& call, const Grid& grid, const std::vector<int>& axes,
                     const core::Dims& shape) {
  if (axes.size() != grid.extents().size()) {
    throw ArgumentError(
        fmt::format("{}: the grid has {} dimensions, but {} axes are given; give one for each",
                    call.name(), grid.extents().size(), axes.size()));
  }
  if (axes.size() > 1) {
    core::resolve_axes(call.name(), axes, shape.size());
    call.with("grid", core::Dims(grid.extents().begin(), grid.extents().end()));
  }
  core::Dims resolved;
  for (const int axis : axes)
    resolved.push_back(core::resolve_axis(call.name(), axis, shape.size()));
  call.with("axes", resolved);
  return resolved;
}

std::vector<Partition> agree_on_extents(comm::Group& group, comm::Call& call,
                                        std::span<const int> grid, core::FunctionRef<Piece()> piece,
                                        bool stacked) {
  const auto ranks = static_cast<std::size_t>(group.size());
  Piece own;
  std::vector<std::int64_t> shapes;
  comm::Piggyback piggyback;
  group.prepare(
      call,
      [&] {
        own = piece();
        const core::Dims& shape = own.node->shape;
        add_type(call.with("ndim", shape.size() - (stacked ? 1 : 0)), *own.node);
        shapes.resize(ranks * shape.size());
        std::copy(shape.begin(), shape.end(), &shapes[group.rank() * shape.size()]);
        if (shapes.size() * sizeof shapes[0] > comm::Piggyback::max_bytes) return;
        piggyback = {shapes.data(), shapes.data(), std::ssize(shapes), int64, Op::max};
      },
      &piggyback);
  const std::size_t ndim = own.node->shape.size();
  if (piggyback.count == 0) {
    group.move_data(
        [&] { group.all_gather(own.node->shape.data(), shapes.data(), ndim * sizeof shapes[0]); });
  }

  const auto shape_of = [&](int rank) {
    return core::Dims(&shapes[rank * ndim], &shapes[rank * ndim] + ndim);
  };
  std::vector<Partition> partitions;
  int stride = group.size();
  for (const int extent : grid) {
    const std::int64_t axis = own.axes[partitions.size()];
    stride /= extent;
    std::vector<std::int64_t> counts(extent);
    for (int rank = 0; rank < group.size(); ++rank) {
      const int coordinate = rank / stride % extent;
      const int first = rank - coordinate * stride;
      const std::int64_t* shape = &shapes[rank * ndim];
      const std::int64_t* model = &shapes[first * ndim];
      counts[coordinate] = shape[axis];
      if (!std::equal(shape, shape + axis, model) ||
          !std::equal(shape + axis + 1, shape + ndim, model + axis + 1)) {
        refuse_shapes(group, call, rank, shape_of(rank), first, shape_of(first), own.axes, stacked);
      }
    }
    partitions.push_back(Partition::from_counts(std::move(counts)));
  }
  return partitions;
}

Partition agree_on_extents(comm::Group& group, comm::Call& call, core::FunctionRef<Piece()> piece,
                           bool stacked) {
  const int ranks = group.size();
  return std::move(agree_on_extents(group, call, {&ranks, 1}, piece, stacked)[0]);
}

}  // namespace shardwise::collective
