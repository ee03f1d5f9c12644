#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <span>

#include <shardwise/device.hpp>
#include <shardwise/dtype.hpp>
#include <shardwise/scalar.hpp>

#include "backend/backend.hpp"
#include "core/box.hpp"
#include "core/dims.hpp"
#include "core/selection.hpp"
#include "graph/buffer.hpp"
#include "program/program.hpp"

// Arrays on one device of one rank, and the deferred work between them. Nothing here communicates,
// and nothing checks users' arguments: the layers below do that.

namespace shardwise::graph {

struct Node;
using NodePtr = std::shared_ptr<Node>;
struct Recipe;

/// A strided array, stored or still to be computed.
struct Node {
  Node(DType type, const Device& place, const core::Dims& extents, const core::Dims& steps);
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;
  ~Node();

  std::int64_t size() const { return core::volume(shape); }
  /// Of its elements, whatever their strides.
  std::size_t bytes() const { return static_cast<std::size_t>(size() * core::width_of(dtype)); }
  backend::Backend& backend() const { return backend::of(device); }

  const DType dtype;
  const Device device;
  const core::Dims shape;
  /// In elements. A deferred node has the dense strides that it will have once stored, so the order
  /// in which a reduction walks it does not depend on when that happens.
  const core::Dims strides;

  /// These two are set once the node is stored; `data` is the element at position 0.
  std::shared_ptr<Buffer> buffer;
  std::byte* data = nullptr;
  /// How to compute it, until then.
  std::unique_ptr<Recipe> recipe;
};

// ---- Making nodes

/// Stored, uninitialised and in C order. Fill it through `data` or `write` before sharing it.
NodePtr allocate(const Device& device, DType dtype, const core::Dims& shape);
/// Over an existing buffer, with position 0 at `data`.
NodePtr over(std::shared_ptr<Buffer> buffer, void* data, const Device& device, DType dtype,
             const core::Dims& shape, const core::Dims& strides);
/// Over memory that the library's own code keeps alive, and unchanged, while the node is in use.
NodePtr scratch_view(void* data, const Device& device, DType dtype, const core::Dims& shape);
NodePtr constant(const Device& device, DType dtype, const core::Dims& shape, const Scalar& value);
/// It has no values, and only describes this rank's part of a streamed array.
NodePtr placeholder(const Device& device, DType dtype, const core::Dims& shape);
/// The int64 values `first`, `first + 1`, ...
NodePtr iota(const Device& device, std::int64_t first, std::int64_t count);
/// The int64 `origin + sum(position * strides)` at each position.
NodePtr indices(const Device& device, const core::Dims& shape, std::int64_t origin,
                const core::Dims& strides);

// ---- Deferred elementwise work

/// The operands have the type that the table asks for and shapes that broadcast.
NodePtr apply(program::Operation operation, std::initializer_list<NodePtr> operands);
/// `x` itself if it has that dtype.
NodePtr cast(const NodePtr& x, DType dtype);
/// The same values, in C order and in memory of their own once stored.
NodePtr copy(const NodePtr& x);
/// `x` itself, or a copy if its memory is the caller's.
NodePtr detach(const NodePtr& x);
/// Computes `x` now if it reads borrowed memory. Every result passes here before a user holds it.
const NodePtr& settle(const NodePtr& x);

// ---- Views. That of a stored node shares its memory; that of a deferred one may stay deferred.

NodePtr slice(const NodePtr& x, const core::Slice& slice);
NodePtr slice(const NodePtr& x, const core::Box& box);
/// Axis `i` of the result is axis `axes[i]` of `x`, or a new one of extent 1 where that is -1. Axes
/// left out must have extent 1.
NodePtr permute(const NodePtr& x, const core::Dims& axes);
NodePtr broadcast(const NodePtr& x, const core::Dims& shape);
/// In C order; copies unless `x` is contiguous.
NodePtr reshape(const NodePtr& x, const core::Dims& shape);

// ---- Computing

/// Stores `x`, and returns it. On a GPU the work is queued.
const NodePtr& evaluate(const NodePtr& x);
/// Stores all. One pass stores those that are computed from each other, or from one large array.
void evaluate(std::span<const NodePtr> nodes);
/// Whether its strides are dense and in C order.
bool is_contiguous(const Node& x);
/// Stored and in C order: `x` itself where it can be. Before handing `data` of a GPU node to
/// anything but its back end, call `acquire`, and `release` afterwards.
NodePtr contiguous(const NodePtr& x);
/// Computes `value`, broadcast and cast, into the memory of `target`, which is stored and on the
/// same device. They may overlap. Whoever shares that memory sees the change.
void write(const NodePtr& target, const NodePtr& value);
/// `x` itself if it is there already.
NodePtr transfer(const NodePtr& x, const Device& device);
/// Copies the elements, in C order, to host memory.
void read(const NodePtr& x, void* host);

/// Orders the back end's next work after the caller's stream, if `x` is wrapped GPU memory.
/// The functions above do this themselves.
void acquire(const Node& x);
/// Orders the caller's stream after the back end's work so far, likewise.
void release(const Node& x);

/// Whether its memory is the caller's, or lent to the caller just now.
bool is_lent(const Node& x);
/// Whether two positions may be one element, as in a broadcast or in sliding windows.
bool overlaps_itself(const Node& x);
/// Whether nothing but this pointer can reach the memory of `x`, which is stored and the library's.
bool is_unshared(const NodePtr& x);

}  // namespace shardwise::graph
