#pragma once

#include <functional>
#include <memory>
#include <string_view>

#include <shardwise/array.hpp>

#include "array/distribution.hpp"
#include "core/dims.hpp"
#include "graph/graph.hpp"

// The namespace is `arrays` because `shardwise::array` is a function.
namespace shardwise::arrays {

/// What an Array refers to.
struct Handle {
  graph::NodePtr node;  ///< This rank's elements.
  Distribution distribution;
  core::Dims shape;  ///< Global.
};

enum class Purpose {
  values,    ///< The caller wants to see them, which is Local.
  copy,      ///< All ranks want them in memory.
  operation  ///< All ranks compute with them, which takes more memory.
};

/// The values of an array that stays in its file. The layer `stream` makes them.
class Streamed {
 public:
  Streamed() = default;
  Streamed(const Streamed&) = delete;
  Streamed& operator=(const Streamed&) = delete;
  virtual ~Streamed() = default;

  /// False once all that they are made from is in memory.
  virtual bool streams() const = 0;
  /// `x`, whose values these are, with `node_of` applied to each tile. It may have no value.
  virtual Array mapped(const char* name, const Array& x,
                       std::function<graph::NodePtr(const graph::NodePtr&)> node_of) const = 0;
  /// This rank's block, which may be `loaded` already. Throws MemoryError if it is over the budget.
  virtual graph::NodePtr load(std::string_view operation, Purpose purpose,
                              graph::NodePtr loaded) const = 0;
};

/// For describing `x`: the node of a streamed array may have no values. Throws ArgumentError,
/// naming the operation, if `x` has no value.
const Handle& peek(std::string_view operation, const Array& x);
/// For showing its values to the caller. It loads a streamed array.
const Handle& values_of(std::string_view operation, const Array& x);
/// For computing with `x`. Loading a split array is Collective here. It also throws if `grad`
/// follows `x` and would lose sight of it here, outside any primitive.
const Handle& handle_of(std::string_view operation, const Array& x);

/// Null unless `x` came from a streamed array by operations that stream.
const Streamed* streamed_values(const Array& x);
/// `x` itself, or else its values in an array that is not streamed.
Array in_memory(std::string_view operation, const Array& x);

/// The same for all copies of an Array, until one of them is changed.
const void* identity_of(const Array& x);
/// Whether no other Array has that identity.
bool is_last_copy(const Array& x);
/// A tape says that it begins, or ceases, to follow `x`.
void follow(const Array& x);
void unfollow(const Array& x);

/// Settles the node. A split array takes its global shape from the node and the partitions.
Array make_array(graph::NodePtr node, Distribution distribution = {});
Array make_array(graph::NodePtr placeholder, Distribution distribution,
                 std::shared_ptr<const Streamed> values);
inline Array make_array(const Handle& x) { return make_array(x.node, x.distribution); }

/// Whether `x` may be changed in place: nothing else can see its memory.
bool is_unshared(const Array& x);

/// Whether a change to `x` goes to the memory it has now: that is unshared, or borrowed.
bool changes_in_place(const Array& x);

/// The stored node through which `x` alone, or the memory it borrows, is changed. Unshares first.
/// Throws ArgumentError if the memory was wrapped as read-only.
graph::NodePtr writable_node(std::string_view operation, Array& x);

}  // namespace shardwise::arrays
