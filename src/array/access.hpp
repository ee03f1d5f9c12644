#pragma once

#include <memory>
#include <optional>

#include "array/handle.hpp"

// The inside of an Array. Only this folder sees it.

namespace shardwise {

struct Array::Impl : arrays::Handle {
  explicit Impl(arrays::Handle handle) : Handle(std::move(handle)) {}

  /// What `data` points to, where that is not the array's own memory.
  graph::NodePtr host_copy;
  /// It stays after a load, which one rank may have made alone.
  std::shared_ptr<const arrays::Streamed> streamed;
  /// What the node was last loaded for.
  std::optional<arrays::Purpose> loaded_for;
  /// How many tapes follow it just now.
  int followers = 0;
};

struct detail::ArrayAccess {
  using Impl = Array::Impl;
  static const std::shared_ptr<Impl>& impl(const Array& x) { return x.impl_; }
  static std::shared_ptr<Impl>& impl(Array& x) { return x.impl_; }
};

namespace arrays {
/// Whether this thread is inside a primitive, and past every recorder.
bool is_past_recorders();
}  // namespace arrays

}  // namespace shardwise
