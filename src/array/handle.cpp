#include "array/handle.hpp"

#include <fmt/format.h>

#include <utility>

#include <shardwise/error.hpp>

#include "array/access.hpp"

namespace shardwise::arrays {

using detail::ArrayAccess;

namespace {

void load(std::string_view operation, ArrayAccess::Impl& x, Purpose purpose) {
  if (x.loaded_for >= purpose) return;
  x.node = x.streamed->load(operation, purpose, x.loaded_for ? x.node : nullptr);
  x.loaded_for = purpose;
}

}  // namespace

const Handle& peek(std::string_view operation, const Array& x) {
  if (!x.has_value()) {
    throw ArgumentError(fmt::format(
        "{}: the Array has no value: it is default-constructed, moved from, or what gather or "
        "reduce gives a rank other than the root; check has_value()",
        operation));
  }
  return *ArrayAccess::impl(x);
}

const Handle& values_of(std::string_view operation, const Array& x) {
  const Handle& handle = peek(operation, x);
  if (ArrayAccess::impl(x)->streamed) load(operation, *ArrayAccess::impl(x), Purpose::values);
  return handle;
}

const Streamed* streamed_values(const Array& x) {
  return x.has_value() ? ArrayAccess::impl(x)->streamed.get() : nullptr;
}

Array in_memory(std::string_view operation, const Array& x) {
  return streamed_values(x) != nullptr ? make_array(handle_of(operation, x)) : x;
}

const Handle& handle_of(std::string_view operation, const Array& x) {
  const Handle& handle = peek(operation, x);
  if (ArrayAccess::impl(x)->streamed) [[unlikely]] {
    load(operation, *ArrayAccess::impl(x), Purpose::operation);
  }
  if (ArrayAccess::impl(x)->followers > 0 && !is_past_recorders()) [[unlikely]] {
    throw ArgumentError(fmt::format(
        "{}: the array depends on the parameters of grad, which cannot differentiate through this "
        "call or on another thread; pass stop_gradient(x) to treat it as a constant",
        operation));
  }
  return handle;
}

const void* identity_of(const Array& x) { return ArrayAccess::impl(x).get(); }

bool is_last_copy(const Array& x) { return ArrayAccess::impl(x).use_count() == 1; }

void follow(const Array& x) { ++ArrayAccess::impl(x)->followers; }

void unfollow(const Array& x) { --ArrayAccess::impl(x)->followers; }

Array make_array(graph::NodePtr node, Distribution distribution) {
  const core::Dims shape = distribution.global_shape(graph::settle(node)->shape);
  Array x;
  ArrayAccess::impl(x) =
      std::make_shared<ArrayAccess::Impl>(Handle{std::move(node), std::move(distribution), shape});
  return x;
}

Array make_array(graph::NodePtr placeholder, Distribution distribution,
                 std::shared_ptr<const Streamed> values) {
  Array x = make_array(std::move(placeholder), std::move(distribution));
  ArrayAccess::impl(x)->streamed = std::move(values);
  return x;
}

bool is_unshared(const Array& x) {
  const auto& impl = ArrayAccess::impl(x);
  return impl.use_count() == 1 && !impl->streamed && graph::is_unshared(impl->node);
}

bool changes_in_place(const Array& x) {
  return (graph::is_lent(*ArrayAccess::impl(x)->node) && streamed_values(x) == nullptr) ||
         is_unshared(x);
}

graph::NodePtr writable_node(std::string_view operation, Array& x) {
  const Handle& handle = handle_of(operation, x);
  if (!changes_in_place(x))
    x = make_array(graph::evaluate(graph::copy(handle.node)), handle.distribution);

  ArrayAccess::Impl& impl = *ArrayAccess::impl(x);
  graph::Buffer& buffer = *impl.node->buffer;
  if (const graph::Loan* loan = buffer.loan();
      loan != nullptr && (!loan->writable || loan->constant)) {
    throw ArgumentError(fmt::format(
        "{}: the array's memory was wrapped as {}, so it cannot be written; change a copy() of it",
        operation, loan->writable ? ".constant" : "const"));
  }
  if (!buffer.borrowed()) impl.host_copy.reset();
  return impl.node;
}

}  // namespace shardwise::arrays
