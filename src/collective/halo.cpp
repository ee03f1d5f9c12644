#include "collective/halo.hpp"

#include <fmt/format.h>

#include <array>

#include <shardwise/error.hpp>

#include "array/handle.hpp"
#include "collective/pieces.hpp"
#include "core/dtype.hpp"
#include "core/hash.hpp"
#include "core/text.hpp"
#include "core/tiling.hpp"

namespace shardwise::collective {
namespace {

constexpr const char* halo_name = "exchange_halo";

/// Checks a field, adds it to the call, and gives its axes.
core::Dims add_field(comm::Call& call, const Grid& grid, std::span<const HaloOptions> sides,
                     const graph::Node& field) {
  std::vector<int> named;
  for (const HaloOptions& side : sides) named.push_back(side.axis);
  core::Dims axes = grid_axes(call, grid, named, field.shape);
  for (std::size_t d = 0; d < sides.size(); ++d) {
    if (sides[d].width >= 0 && field.shape[axes[d]] >= 2 * std::int64_t{sides[d].width}) continue;
    throw ArgumentError(fmt::format(
        "exchange_halo: the width is {} and axis {} has {} cells; the width must be 0 or more, "
        "and the array must include that many ghost cells at each end",
        sides[d].width, axes[d], field.shape[axes[d]]));
  }
  add_type(call.with("ndim", field.shape.size()), field);
  return axes;
}

/// Summed over the ranks, the first word is 0 if neighbours' pieces fit together, and the second if
/// no interior is thinner than its halo. Each rank adds a hash of its face, and takes away the hash
/// that its upper neighbour should have added.
void add_checks(std::array<std::uint64_t, 2>& sums, const Grid& grid,
                std::span<const HaloOptions> sides, const core::Dims& axes, const core::Dims& shape,
                std::size_t field) {
  const int rank = grid.comm().rank();
  int stride = grid.comm().size();
  for (std::size_t d = 0; d < sides.size(); ++d) {
    const int ranks = grid.extents()[d];
    stride /= ranks;
    core::Dims face = shape;
    face[axes[d]] = -1 - static_cast<std::int64_t>(field);
    const auto hash_for = [&](int of) {
      return core::hash_bytes(face.data(), face.size() * sizeof face[0], of);
    };
    const int step = rank / stride % ranks + 1 < ranks ? 1 : 1 - ranks;
    sums[0] += hash_for(rank) - hash_for(rank + step * stride);
    sums[1] += shape[axes[d]] < 3 * std::int64_t{sides[d].width} ? 1 : 0;
  }
}

}  // namespace

Halo::Halo(const Grid& grid, HaloFields fields, std::span<const HaloOptions> sides, Mode mode)
    : group_(comm::group_of(grid.comm())),
      fields_(std::move(fields)),
      mode_(mode),
      transfers_(group_) {
  comm::Call call(mode == Mode::transposed ? "grad of exchange_halo" : halo_name);
  std::vector<core::Dims> axes;
  std::vector<HaloPlan> plans;
  std::array<std::uint64_t, 2> sums = {};
  const comm::Piggyback piggyback = {sums.data(), sums.data(), 2, uint64, Op::sum};
  group_.prepare(
      call,
      [&] {
        if (fields_.empty()) throw ArgumentError("exchange_halo: expected at least one field");
        for (const HaloOptions& side : sides)
          call.with("width", side.width).with("periodic", side.periodic);
        if (mode == Mode::later) call.with("finished later", true);
        for (const Array& x : fields_) {
          const graph::Node& field = *piece_of(call, x);
          if (field.device != fields_[0].get().device()) {
            throw ArgumentError(
                "exchange_halo: the fields are on different devices; move them to one, or make a "
                "call for each");
          }
          forms_.emplace_back(field);
          axes.push_back(add_field(call, grid, sides, field));
          add_checks(sums, grid, sides, axes.back(), field.shape, plans.size());
          plans.push_back(plan_halo(grid, sides, axes.back(), field.shape, {}));
        }
        if (sums[1] == 0) set_up(plans);
      },
      &piggyback);
  if (sums[0] != 0 || sums[1] != 0) {
    // Only now does a rank need to know every other's extents.
    std::vector<std::vector<Partition>> extents;
    for (const Array& x : fields_) {
      extents.push_back(agree_on_extents(group_, call, grid.extents(), [&] {
        return Piece{piece_of(call, x), axes[extents.size()]};
      }));
    }
    group_.prepare(call, [&] {
      for (std::size_t i = 0; i < plans.size(); ++i) {
        plans[i] = plan_halo(grid, sides, axes[i], forms_[i].shape, extents[i]);
      }
      set_up(plans);
    });
  }
  if (exchange_) {
    exchange_->run();
    exchange_.reset();
  } else {
    is_under_way_ = true;
    group_.move_data([&] {
      for (const auto& [peer, bytes] : incoming_)
        transfers_.receive(peer, bytes->data, bytes->bytes());
      for (const auto& [peer, bytes] : outgoing_)
        transfers_.send(peer, bytes->data, bytes->bytes());
    });
  }
  if (mode != Mode::transposed) return;
  const std::vector<graph::NodePtr> targets = nodes();
  for (std::size_t i = 0; i < plans.size(); ++i) {
    for (const HaloPlan::Cells& ghosts : plans[i].ghosts) {
      graph::write(graph::slice(targets[i], ghosts.box),
                   graph::constant(forms_[i].device, forms_[i].dtype, {}, 0));
    }
  }
}

std::vector<graph::NodePtr> Halo::nodes() const {
  std::vector<graph::NodePtr> nodes;
  nodes.reserve(fields_.size());
  for (Array& x : fields_) nodes.push_back(arrays::writable_node(halo_name, x));
  return nodes;
}

void Halo::set_up(const std::vector<HaloPlan>& plans) {
  // The views of an earlier plan would make the fields look shared.
  exchange_.reset();
  arrivals_.clear();
  const graph::NodePtr first = nodes()[0];
  Exchange& exchange = exchange_.emplace(group_, first->device);
  if (mode_ == Mode::now && fields_.size() == 1) {
    for (const auto& [peer, box] : plans[0].sent) exchange.send(peer, graph::slice(first, box));
    for (const auto& [peer, box] : plans[0].ghosts)
      exchange.receive(peer, graph::slice(first, box));
    return exchange.reserve();
  }
  outgoing_ = packed(plans, true);
  incoming_ = packed(plans, false);
  // The transports between GPUs have no second half, so there the cells travel at the start.
  if (mode_ == Mode::later && first->device.platform() == Platform::cpu) return exchange_.reset();
  for (const auto& [peer, bytes] : outgoing_) exchange.send(peer, bytes);
  for (const auto& [peer, bytes] : incoming_) exchange.receive(peer, bytes);
  exchange.reserve();
}

Halo::Buffers Halo::packed(const std::vector<HaloPlan>& plans, bool outgoing) {
  constexpr std::int64_t alignment = 16;
  const auto for_each_box = [&](auto visit) {
    std::map<int, std::int64_t> ends;
    for (std::size_t i = 0; i < plans.size(); ++i) {
      for (const auto& [peer, box] :
           outgoing == (mode_ == Mode::transposed) ? plans[i].ghosts : plans[i].sent) {
        const std::int64_t bytes = core::volume(box.extent) * core::width_of(forms_[i].dtype);
        if (bytes == 0) continue;
        visit(i, peer, box, ends[peer]);
        ends[peer] += core::divide_up(bytes, alignment) * alignment;
      }
    }
    return ends;
  };
  Buffers buffers;
  for (const auto& [peer, bytes] : for_each_box([](auto&&...) {})) {
    buffers[peer] = graph::allocate(forms_[0].device, uint8, {bytes});
  }
  for_each_box([&](std::size_t i, int peer, const core::Box& box, std::int64_t at) {
    const graph::Node& room = *buffers[peer];
    graph::NodePtr values = graph::over(room.buffer, room.data + at, room.device, forms_[i].dtype,
                                        box.extent, core::c_strides(box.extent));
    if (!outgoing) return arrivals_.push_back({i, box, std::move(values)});
    graph::write(values, graph::slice(arrays::peek(halo_name, fields_[i]).node, box));
  });
  return buffers;
}

void Halo::wait() {
  if (!std::exchange(is_under_way_, false)) return;
  try {
    group_.check_usable(comm::Call("finish"));
    group_.move_data([&] { transfers_.wait(); });
  } catch (...) {
    for (const Buffers* buffers : {&outgoing_, &incoming_}) {
      for (const auto& [peer, bytes] : *buffers) group_.retain(bytes);
    }
    throw;
  }
}

Halo::~Halo() {
  try {
    wait();
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the group's next call reports it
  }
}

void Halo::finish() {
  wait();
  if (arrivals_.empty()) return;
  for (std::size_t i = 0; i < fields_.size(); ++i) {
    const arrays::Handle& now = arrays::peek("finish", fields_[i]);
    const graph::Form& then = forms_[i];
    const bool is_whole = now.shape == then.shape && now.node->shape == then.shape;
    if (is_whole && now.node->dtype == then.dtype && now.node->device == then.device) continue;
    throw ArgumentError(fmt::format(
        "finish: field {} was {} of shape {} on {} when the halo exchange started, and must still "
        "be",
        i, dtype_name(then.dtype), core::to_text(then.shape), core::to_text(then.device)));
  }
  const std::vector<graph::NodePtr> targets = nodes();
  for (const auto& [field, box, values] : std::exchange(arrivals_, {})) {
    const graph::NodePtr cells = graph::slice(targets[field], box);
    graph::write(cells, mode_ == Mode::transposed
                            ? graph::apply(program::Operation::add, {cells, values})
                            : values);
  }
}

}  // namespace shardwise::collective
