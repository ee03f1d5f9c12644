// gather, all_gather and join: making one array of the ranks' parts.

#include <fmt/format.h>

#include <numeric>
#include <vector>

#include <fmt/ranges.h>
#include <shardwise/communicator.hpp>
#include <shardwise/error.hpp>

#include "array/handle.hpp"
#include "collective/collectives.hpp"
#include "collective/exchange.hpp"
#include "collective/pieces.hpp"
#include "collective/reshard.hpp"
#include "graph/perform.hpp"

namespace shardwise::collective {
namespace {

Piece with_new_axis(const comm::Call& call, const graph::NodePtr& node, int axis) {
  core::Dims axes(node->shape.size());
  std::iota(axes.begin(), axes.end(), 0);
  axis = core::resolve_axis(call.name(), axis, axes.size() + 1);
  axes.insert(axis, -1);
  core::check_extents(call.name(), core::Dims(axes.size(), 1));
  return {graph::permute(node, axes), {axis}};
}

void check_split(const comm::Call& call, const Communicator& comm, const arrays::Handle& x,
                 const JoinOptions& options) {
  if (x.distribution.communicator() != comm) {
    throw ArgumentError(fmt::format(
        "{}: the array is split over another communicator; call that one, or pass its local()",
        call.name()));
  }
  if (options.stack || (options.axis && !x.distribution.cuts(core::resolve_axis(
                                            call.name(), *options.axis, x.shape.size())))) {
    throw ArgumentError(fmt::format(
        "{}: the array is split along axis {}, and comes together only along it; pass its local() "
        "to stack the shards or to concatenate them otherwise",
        call.name(), fmt::join(core::axes_in(x.distribution.axes()), " and axis ")));
  }
}

/// Throws, on every rank, if the whole is too large to be counted.
arrays::Handle as_blocks(const comm::Call& call, const graph::NodePtr& node,
                         arrays::Distribution split) {
  const core::Dims shape = split.global_shape(node->shape);
  core::check_extents(call.name(), shape);
  return {node, std::move(split), shape};
}

/// The ranks' parts, seen as the blocks of one array. `check` runs under the agreement.
arrays::Handle join_parts(const Communicator& comm, comm::Call& call, const Array& x,
                          const JoinOptions& options, core::FunctionRef<void()> check) {
  const auto checked = [&]() -> const arrays::Handle& {
    check();
    const arrays::Handle& handle = arrays::handle_of(call.name(), x);
    if (!handle.distribution.is_split()) return handle;
    check_split(call, comm, handle, options);
    call.with("array number", handle.distribution.origin());
    return handle;
  };
  if (x.has_value() && arrays::peek(call.name(), x).distribution.is_on_grid()) {
    comm::group_of(comm).prepare(call, checked);
    return checked();
  }
  Piece own;
  const auto piece = [&] {
    const arrays::Handle& handle = checked();
    if (handle.distribution.is_split()) {
      own = {handle.node, {handle.distribution.first_axis()}};
    } else if (options.stack) {
      own = with_new_axis(call, handle.node, options.axis.value_or(0));
    } else if (handle.shape.empty()) {
      throw ArgumentError(fmt::format(
          "{}: 0-d pieces have no axis to be concatenated along; set stack = true", call.name()));
    } else {
      own = {handle.node,
             {core::resolve_axis(call.name(), options.axis.value_or(0), handle.shape.size())}};
    }
    call.with("axis", own.axes[0]).with("stack", options.stack);
    return own;
  };
  Partition partition = agree_on_extents(comm::group_of(comm), call, piece, options.stack);
  return as_blocks(
      call, own.node,
      arrays::Distribution::split(comm, static_cast<int>(own.axes[0]), std::move(partition)));
}

// Parts that lie one after another in the whole are passed on in runs, in log2(size) messages.
bool are_consecutive(const arrays::Handle& x) {
  return x.node->device.platform() == Platform::cpu && !x.distribution.is_on_grid() &&
         core::volume(x.shape) > 0 &&
         core::volume_before(x.shape, x.distribution.first_axis()) == 1;
}

graph::NodePtr all_gather_consecutive(const comm::Call& call, const arrays::Handle& x) {
  comm::Group& group = x.distribution.group();
  graph::NodePtr whole;
  group.prepare(call, [&] {
    whole = graph::allocate(x.node->device, x.node->dtype, x.shape);
    graph::write(graph::slice(whole, x.distribution.box(x.shape)), x.node);
  });
  const Partition& partition = x.distribution.partition(x.distribution.first_axis());
  const std::size_t row = whole->bytes() / partition.extent();
  std::vector<std::size_t> offsets(group.size() + 1);
  for (int rank = 0; rank < group.size(); ++rank) offsets[rank + 1] = row * partition.end(rank);
  const auto pass_on = [&group, offsets = std::move(offsets)](graph::Addresses at) {
    group.move_data([&] { group.all_gather_in_place(at[0], offsets); });
  };
  try {
    graph::perform({}, {whole}, pass_on, {.group = &group});
  } catch (...) {
    group.retain(whole);
    throw;
  }
  return whole;
}

}  // namespace

Array gather(const Communicator& comm, const Array& x, const GatherOptions& options) {
  comm::Call call = comm::Call("gather").with("root", options.root);
  const arrays::Handle parts = join_parts(comm, call, x, {options.axis, options.stack}, [&] {
    check_rank(call, comm::group_of(comm), "root", options.root);
  });
  graph::NodePtr whole =
      reshard(call, parts, arrays::Distribution::on_root(comm, options.root, parts.shape));
  return comm.rank() == options.root ? arrays::make_array(std::move(whole)) : Array();
}

Array all_gather(const Communicator& comm, const Array& x, const JoinOptions& options) {
  comm::Call call("all_gather");
  const arrays::Handle parts = join_parts(comm, call, x, options, [] {});
  return arrays::make_array(comm.size() > 2 && are_consecutive(parts)
                                ? all_gather_consecutive(call, parts)
                                : reshard(call, parts, {}));
}

Array join(const Communicator& comm, const Array& piece, const JoinOptions& options) {
  comm::Call call("join");
  return arrays::make_array(join_parts(comm, call, piece, options, [&] { piece_of(call, piece); }));
}

Array join(const Grid& grid, const Array& piece, const std::vector<int>& axes) {
  comm::Call call("join");
  const std::vector<std::optional<int>> named(axes.begin(), axes.end());
  graph::NodePtr node;
  std::vector<Partition> partitions =
      agree_on_extents(comm::group_of(grid.comm()), call, grid.extents(), [&] {
        node = piece_of(call, piece);
        return Piece{node, grid_axes(call, grid, axes, node->shape)};
      });
  core::Dims shape = node->shape;
  for (std::size_t d = 0; d < axes.size(); ++d) {
    shape[core::resolve_axis(call.name(), axes[d], shape.size())] = partitions[d].extent();
  }
  const Split split(grid, named, std::move(partitions));
  return arrays::make_array(
      as_blocks(call, node, arrays::Distribution::split(call.name(), split, shape)));
}

}  // namespace shardwise::collective
