// Sending and receiving strided parts of arrays, in bounded scratch memory.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <vector>

#include "comm/group.hpp"
#include "comm/transfers.hpp"
#include "core/function_ref.hpp"
#include "core/tiling.hpp"
#include "graph/graph.hpp"

namespace shardwise::graph {
class Capture;
}

namespace shardwise::collective {

/// A stored view that goes to, or comes from, another rank.
struct Message {
  int peer;
  graph::NodePtr view;
  /// What it travels as.
  DType dtype;
  /// If set, what comes is combined with this before it is stored.
  graph::NodePtr operand = nullptr;
};

/// The messages of one call. Between two ranks, and from a rank to itself, they match in the order
/// in which they were added, and both sides have one shape and dtype. Set it up under the
/// agreement.
class Exchange {
 public:
  /// On Channel::message only two ranks take part, so GPU arrays go through the host.
  Exchange(comm::Group& group, const Device& device,
           comm::Channel channel = comm::Channel::collective);

  void send(int to, const graph::NodePtr& view);
  void receive(int from, const graph::NodePtr& view);
  /// The other side of `combine`: `view`, cast to `dtype`, goes to another rank.
  void contribute(int to, const graph::NodePtr& view, DType dtype);
  /// `view = op(operand, what comes)`, for the ranks in the order rank - 1, rank - 2 ...
  void combine(int from, const graph::NodePtr& view, Op op, graph::NodePtr operand);

  /// Allocates the scratch memory. The last step under the agreement.
  void reserve();
  /// Moves everything. A throw makes the group unrecoverable.
  void run();

 private:
  /// Logs it for `jit`; in replay.cpp.
  void record(graph::Capture& capture);
  /// Whether a replay can start all of it at once, and go on with other work.
  bool can_post_at_once() const;
  void reserve_on_host();
  void run_on_host();
  void run_on_gpu();
  /// How many ranks up the ring `to` is from `from`.
  int distance(int from, int to) const;

  comm::Group& group_;
  Device device_;
  comm::Channel channel_;
  bool between_gpus_;
  Op op_ = Op::sum;
  std::vector<Message> outgoing_;
  std::vector<Message> incoming_;
  std::vector<graph::NodePtr> own_sources_;
  std::vector<graph::NodePtr> own_targets_;
  graph::NodePtr gpu_scratch_;
  std::byte* host_scratch_ = nullptr;
};

/// Slabs that travel as at most `bytes` each.
core::Tiling slabs_of(const Message& message, std::size_t bytes);

/// The size of those that go through host memory.
std::size_t host_slab_bytes();

/// Whether a message cannot travel straight from or into its memory.
bool needs_staging(const Message& message);

/// Stores what has come for a box of the message.
void unpack(const Message& message, const core::Box& box, Op op, const graph::NodePtr& arrived);

/// Group::move_data, for work on the memory of these stored nodes, which may be null. It orders
/// wrapped GPU memory with its owner's stream, and keeps the memory if the work is given up.
void move_nodes(comm::Group& group, std::initializer_list<graph::NodePtr> nodes,
                core::FunctionRef<void()> work);

}  // namespace shardwise::collective
