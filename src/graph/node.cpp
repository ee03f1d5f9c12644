// Making nodes, and deferring elementwise work on them.

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "graph/capture.hpp"
#include "graph/graph.hpp"
#include "graph/recipe.hpp"
#include "graph/regions.hpp"

namespace shardwise::graph {
namespace {

using program::Opcode;

// The bounds of the pending graph. They leave room, within a program's limits, for the casts round
// 16-bit floats and for the outputs.
constexpr int most_nodes = 96;
constexpr int most_loads = 32;
constexpr std::size_t most_large_buffers = 8;
constexpr int most_boundaries = 96;
// Up to here, computing a broadcast operand again for each use costs less than a pass of its own.
constexpr std::int64_t few_elements = 512;

bool is_broadcast(const core::Dims& shape, const core::Dims& strides) {
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] > 1 && strides[axis] == 0) return true;
  }
  return false;
}

/// Stores the heaviest inputs until the rest is within bounds.
FusionCost bounded_cost(const std::array<NodePtr, 3>& inputs) {
  for (;;) {
    FusionCost cost;
    const NodePtr* heaviest = nullptr;
    for (const NodePtr& input : inputs) {
      if (!input) break;
      add_cost(cost, *input);
      if (input->recipe &&
          (heaviest == nullptr || input->recipe->cost.nodes > (*heaviest)->recipe->cost.nodes)) {
        heaviest = &input;
      }
    }
    if (heaviest == nullptr || is_fusable(cost)) return cost;
    evaluate(*heaviest);
  }
}

NodePtr deferred(const Device& device, DType dtype, const core::Dims& shape,
                 const core::Dims& strides, Opcode opcode) {
  auto node = std::make_shared<Node>(dtype, device, shape, strides);
  node->recipe = std::make_unique<Recipe>();
  node->recipe->opcode = opcode;
  return node;
}

NodePtr converted(const NodePtr& x, DType dtype, const core::Dims& strides) {
  const auto lock = lock_graph();
  NodePtr node = deferred(x->device, dtype, x->shape, strides, Opcode::cast);
  node->recipe->inputs[0] = x;
  node->recipe->cost = bounded_cost(node->recipe->inputs);
  return node;
}

}  // namespace

void add_cost(FusionCost& cost, const Node& x) {
  const auto hold = [&](const Buffer* buffer) {
    auto& held = cost.large_buffers;
    if (std::find(held.begin(), held.end(), buffer) == held.end()) held.push_back(buffer);
  };
  if (x.recipe) {
    const FusionCost& more = x.recipe->cost;
    cost.nodes += more.nodes;
    cost.loads += more.loads;
    cost.boundaries += more.boundaries;
    cost.reads_borrowed |= more.reads_borrowed;
    for (const Buffer* buffer : more.large_buffers) hold(buffer);
  } else {
    ++cost.nodes;
    ++cost.loads;
    cost.reads_borrowed |= x.buffer->borrowed();
    if (x.buffer->size() >= large_buffer_bytes) hold(x.buffer.get());
  }
}

bool is_fusable(const FusionCost& cost) {
  return cost.nodes <= most_nodes && cost.loads <= most_loads &&
         cost.boundaries <= most_boundaries && cost.large_buffers.size() <= most_large_buffers;
}

Node::Node(DType type, const Device& place, const core::Dims& extents, const core::Dims& steps)
    : dtype(core::checked(type)), device(place), shape(extents), strides(steps) {}

Node::~Node() = default;

std::unique_lock<std::recursive_mutex> lock_graph() {
  static std::recursive_mutex mutex;
  return std::unique_lock(mutex);
}

core::Dims memory_order(const core::Dims& shape, const core::Dims& strides) {
  const bool by_stride = !is_broadcast(shape, strides);
  core::Dims order;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    std::size_t at = order.size();
    while (by_stride && at > 0 && std::abs(strides[order[at - 1]]) < std::abs(strides[axis])) --at;
    order.insert(at, static_cast<std::int64_t>(axis));
  }
  return order;
}

core::Dims dense_like(const core::Dims& shape, const core::Dims& strides) {
  const core::Dims order = memory_order(shape, strides);
  core::Dims dense(shape.size(), 1);
  std::int64_t stride = 1;
  for (std::size_t i = order.size(); i-- > 0;) {
    dense[order[i]] = stride;
    stride *= std::max<std::int64_t>(shape[order[i]], 1);
  }
  return dense;
}

NodePtr allocate(const Device& device, DType dtype, const core::Dims& shape) {
  auto node = std::make_shared<Node>(dtype, device, shape, core::c_strides(shape));
  node->buffer = make_buffer(device, node->bytes());
  node->data = node->buffer->data();
  return node;
}

NodePtr over(std::shared_ptr<Buffer> buffer, void* data, const Device& device, DType dtype,
             const core::Dims& shape, const core::Dims& strides) {
  auto node = std::make_shared<Node>(dtype, device, shape, strides);
  node->buffer = std::move(buffer);
  node->data = static_cast<std::byte*>(data);
  return node;
}

NodePtr scratch_view(void* data, const Device& device, DType dtype, const core::Dims& shape) {
  const auto bytes = static_cast<std::size_t>(core::volume(shape) * core::width_of(dtype));
  if (Capture* capture = Capture::current()) capture->spoil("uses memory of its own");
  Loan loan = {.owner = {}, .stream = backend::of(device).stream(), .constant = true};
  return over(std::make_shared<Buffer>(device, data, bytes, std::move(loan)), data, device, dtype,
              shape, core::c_strides(shape));
}

NodePtr constant(const Device& device, DType dtype, const core::Dims& shape, const Scalar& value) {
  NodePtr node = deferred(device, dtype, shape, core::c_strides(shape), Opcode::scalar);
  const std::uint64_t origin = detail::ScalarAccess::origin(value);
  if (origin != 0 && Capture::current() != nullptr) {
    node->recipe->number = origin;
    node->recipe->value =
        program::to_bits(std::get<double>(detail::ScalarAccess::peek(value)), dtype);
  } else {
    node->recipe->value = program::to_bits(value, dtype);
  }
  return node;
}

NodePtr placeholder(const Device& device, DType dtype, const core::Dims& shape) {
  NodePtr node = deferred(device, dtype, shape, core::c_strides(shape), Opcode::scalar);
  node->recipe->is_placeholder = true;
  return node;
}

NodePtr iota(const Device& device, std::int64_t first, std::int64_t count) {
  return indices(device, {count}, first, {1});
}

NodePtr indices(const Device& device, const core::Dims& shape, std::int64_t origin,
                const core::Dims& strides) {
  NodePtr node = deferred(device, int64, shape, core::c_strides(shape), Opcode::index);
  node->recipe->origin = origin;
  node->recipe->index_strides = strides;
  node->recipe->cost.loads = 1;
  return node;
}

NodePtr apply(program::Operation operation, std::initializer_list<NodePtr> operands) {
  const auto lock = lock_graph();
  core::Dims shape;
  for (const NodePtr& x : operands) {
    shape = core::broadcast_shapes(program::info(operation).function, shape, x->shape);
  }
  // As in NumPy, the result lies in memory as its operands do.
  const auto* model = std::find_if(operands.begin(), operands.end(), [&](const NodePtr& x) {
    return x->shape == shape && !is_broadcast(shape, x->strides);
  });
  const Node& last = **std::prev(operands.end());
  NodePtr node = deferred(
      last.device, program::result_type(operation, last.dtype), shape,
      model == operands.end() ? core::c_strides(shape) : dense_like(shape, (*model)->strides),
      Opcode::apply);

  const std::int64_t size = node->size();
  for (const NodePtr& x : operands) {
    if (size > few_elements && x->size() < size && !is_generated(*x)) evaluate(x);
  }
  node->recipe->operation = operation;
  std::copy(operands.begin(), operands.end(), node->recipe->inputs.begin());
  node->recipe->cost = bounded_cost(node->recipe->inputs);
  return node;
}

NodePtr cast(const NodePtr& x, DType dtype) {
  return x->dtype == dtype ? x : converted(x, dtype, dense_like(x->shape, x->strides));
}

NodePtr copy(const NodePtr& x) { return converted(x, x->dtype, core::c_strides(x->shape)); }

bool is_lent(const Node& x) {
  const auto lock = lock_graph();
  return x.buffer && (x.buffer->loan() != nullptr || x.buffer->borrowed());
}

NodePtr detach(const NodePtr& x) { return is_lent(*x) ? copy(x) : x; }

const NodePtr& settle(const NodePtr& x) {
  const auto lock = lock_graph();
  return x->recipe && x->recipe->cost.reads_borrowed ? evaluate(x) : x;
}

bool overlaps_itself(const Node& x) {
  if (is_broadcast(x.shape, x.strides)) return true;
  const core::Dims order = memory_order(x.shape, x.strides);
  std::int64_t reach = 0;
  for (std::size_t i = order.size(); i-- > 0;) {
    const std::int64_t stride = std::abs(x.strides[order[i]]);
    if (stride <= reach) return true;
    reach += stride * (x.shape[order[i]] - 1);
  }
  return false;
}

bool is_unshared(const NodePtr& x) {
  const auto lock = lock_graph();
  if (is_patched(*x)) evaluate(x);
  return x.use_count() == 1 && x->buffer.use_count() == 1 && x->buffer->loan() == nullptr &&
         (x->size() == 0 || !overlaps_itself(*x));
}

}  // namespace shardwise::graph
