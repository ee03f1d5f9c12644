#include <algorithm>
#include <optional>
#include <vector>

#include "backend/gpu.hpp"
#include "core/profile.hpp"
#include "graph/capture.hpp"
#include "graph/graph.hpp"
#include "graph/pass.hpp"
#include "graph/recipe.hpp"
#include "graph/regions.hpp"

namespace shardwise::graph {
namespace {

std::optional<Stream> foreign_stream_of(const Node& x) {
  const std::optional<Stream> stream = x.buffer ? x.buffer->foreign_stream() : std::nullopt;
  return stream && stream->native != x.backend().stream().native ? stream : std::nullopt;
}

bool is_large_and_plain(Node& x) {
  return x.recipe && x.bytes() >= large_buffer_bytes && !has_boundaries(x);
}

/// Stores the first node in one pass with those that read some of the same memory.
void evaluate_with_relatives(std::span<const NodePtr> nodes) {
  constexpr int most_results = 4;
  const profile::Operation operation("evaluate");
  const Node& first = *nodes[0];
  Pass pass(first);
  FusionCost cost;
  for (int results = 0; const NodePtr& x : nodes) {
    if (!is_large_and_plain(*x) || x->device != first.device || x->shape != first.shape ||
        x->strides != first.strides) {
      continue;
    }
    FusionCost more = cost;
    add_cost(more, *x);
    const bool shares = more.large_buffers.size() <
                        cost.large_buffers.size() + x->recipe->cost.large_buffers.size();
    if (results > 0 && (!shares || !is_fusable(more))) continue;
    cost = more;
    pass.keep(*x, pass.value_of(*x));
    if (++results == most_results) break;
  }
  pass.run();
}

}  // namespace

void acquire(const Node& x) {
  if (Capture* capture = Capture::current())
    capture->spoil("hands an array's memory to other code");
  if (const auto stream = foreign_stream_of(x)) x.backend().wait_for(*stream);
}

void release(const Node& x) {
  if (const auto stream = foreign_stream_of(x)) x.backend().signal(*stream);
}

const NodePtr& evaluate(const NodePtr& x) {
  const auto lock = lock_graph();
  if (!x->recipe) return x;
  const profile::Operation operation("evaluate");
  if (has_boundaries(*x)) store_segments(*x);
  if (x->recipe) {
    x->recipe->requested = true;
    Pass pass(*x);
    pass.keep(*x, pass.value_of(*x));
    pass.run();
  }
  return x;
}

void evaluate(std::span<const NodePtr> nodes) {
  const auto lock = lock_graph();
  for (const NodePtr& x : nodes) {
    if (x->recipe) x->recipe->requested = true;
  }
  // A node is heavier than those it is computed from.
  const auto weight = [](const NodePtr& x) { return x->recipe ? x->recipe->cost.nodes : 0; };
  std::vector<NodePtr> pending(nodes.begin(), nodes.end());
  std::stable_sort(pending.begin(), pending.end(),
                   [&](const NodePtr& a, const NodePtr& b) { return weight(a) > weight(b); });
  for (auto x = pending.begin(); x != pending.end(); ++x) {
    if (is_large_and_plain(**x)) evaluate_with_relatives({x, pending.end()});
    evaluate(*x);
  }
}

void write(const NodePtr& target, const NodePtr& value) {
  const auto lock = lock_graph();
  if (target->size() == 0) return;
  const profile::Operation operation("evaluate");
  if (has_boundaries(*value)) return write_segments(target, value);
  Pass pass(*target);
  pass.store(pass.cast(pass.value_of(*value), target->dtype), *target);
  if (pass.has_conflict()) return write(target, evaluate(copy(value)));
  pass.run();
}

NodePtr transfer(const NodePtr& x, const Device& device) {
  if (x->device == device) return x;
  if (x->size() == 0) return allocate(device, x->dtype, x->shape);
  const profile::Operation operation("to");
  const NodePtr dense = contiguous(x);
  // A constant moves once, and is a constant there too.
  std::optional<Unrecorded> unrecorded;
  if (const Capture* capture = Capture::current(); capture != nullptr && !capture->varies(*dense)) {
    unrecorded.emplace();
  }
  NodePtr moved = allocate(device, x->dtype, x->shape);
  const auto move = [from = x->device, to = device, bytes = x->bytes()](Addresses at) {
    if (to.platform() == Platform::cpu) {
      backend::of(from).download(at[1], at[0], bytes);
    } else if (from.platform() == Platform::cpu) {
      backend::of(to).upload(at[1], at[0], bytes);
    } else {
      backend::copy_between_gpus(to.id(), at[1], from.id(), at[0], bytes);
    }
  };
  perform({dense}, {moved}, move, {.only_queues = false});
  return moved;
}

void read(const NodePtr& x, void* host) {
  note_reading("reading an array");
  const auto lock = lock_graph();
  if (x->size() == 0) return;
  if (x->device.platform() == Platform::cpu && (x->recipe || !is_contiguous(*x))) {
    return write(scratch_view(host, x->device, x->dtype, x->shape), x);
  }
  const NodePtr dense = contiguous(x);
  acquire(*dense);
  dense->backend().download(host, dense->data, dense->bytes());
}

}  // namespace shardwise::graph
