#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <mutex>

#include "graph/graph.hpp"

// The inside of a deferred node. Only this folder sees it.

namespace shardwise::graph {

inline constexpr std::size_t large_buffer_bytes = 1 << 20;
/// One operation on two arrays: doing it again costs about what storing and loading it would.
inline constexpr int cheap_nodes = 3;

/// What it costs to compute a node, and what it keeps alive until then. Work that is reached twice
/// counts twice, so these are upper bounds.
struct FusionCost {
  int nodes = 1;
  int loads = 0;
  core::SmallVector<const Buffer*, 4> large_buffers;
  bool reads_borrowed = false;
  int boundaries = 0;  ///< Between the tiles of the lazy concatenations that it depends on.
};

void add_cost(FusionCost& cost, const Node& x);
/// Whether it is within the bounds of the pending graph.
bool is_fusable(const FusionCost& cost);

struct Concatenation;

struct Recipe {
  /// Never `load`. A `cast` to the same type is a copy.
  program::Opcode opcode = program::Opcode::scalar;
  program::Operation operation = program::Operation::add;
  /// They broadcast to the node's shape.
  std::array<NodePtr, 3> inputs;
  program::Bits value;       ///< Of a `scalar`.
  std::uint64_t number = 0;  ///< The origin of that value, if `jit` may give it another.
  std::int64_t origin = 0;   ///< These two are of an `index`.
  core::Dims index_strides;
  std::shared_ptr<const Concatenation> concatenation;  ///< If set, it stands for all of the above.
  FusionCost cost;
  bool is_placeholder = false;
  bool computed_before = false;  ///< Inside some pass, without being stored.
  bool requested = false;        ///< The next pass that computes it is to store it.
};

/// Whether it has neither inputs nor memory, so that any view of it is as cheap as itself.
inline bool is_generated(const Node& x) {
  return x.recipe && !x.recipe->inputs[0] && !x.recipe->concatenation;
}

/// Storing a node changes it, though not its value, and any number of arrays may share it. So every
/// function that looks inside a node holds this.
[[nodiscard]] std::unique_lock<std::recursive_mutex> lock_graph();

/// The axes of an extent other than 1, from the widest stride to the narrowest. A broadcast array
/// goes in C order.
core::Dims memory_order(const core::Dims& shape, const core::Dims& strides);
/// Dense strides with the same memory order.
core::Dims dense_like(const core::Dims& shape, const core::Dims& strides);

}  // namespace shardwise::graph
