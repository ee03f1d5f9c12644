// What an array says of itself, and the ways to its elements.

#include <shardwise/array.hpp>

#include <fmt/format.h>

#include <mutex>

#include <fmt/ranges.h>
#include <bit>
#include <shardwise/error.hpp>

#include "array/access.hpp"
#include "array/primitive.hpp"
#include "core/text.hpp"
#include "graph/capture.hpp"

namespace shardwise {
namespace {

using arrays::handle_of;
using arrays::make_array;
using arrays::peek;
using arrays::Replay;

void check_element_type(std::string_view operation, DType held, DType asked) {
  if (held != asked) {
    throw ArgumentError(fmt::format(
        "{}: the array holds {}, but the element type asked for is {}; use that type, or astype",
        operation, dtype_name(held), dtype_name(asked)));
  }
}

const graph::NodePtr& node_to_read(std::string_view operation, const Array& x) {
  if (arrays::streamed_values(x) != nullptr) return arrays::values_of(operation, x).node;
  return handle_of(operation, x).node;
}

/// The same values in another form.
template <class Convert>
Array converted(const char* name, Replay replay, const Array& x, Convert convert) {
  if (const arrays::Streamed* values = arrays::streamed_values(x);
      values != nullptr && values->streams() && !arrays::is_recording()) {
    if (Array mapped = values->mapped(name, x, convert); mapped.has_value()) return mapped;
  }
  const auto compute = [name, convert](arrays::Inputs given) {
    const arrays::Handle& handle = handle_of(name, given[0]);
    return make_array(convert(handle.node), handle.distribution);
  };
  return arrays::primitive(name, replay, arrays::Inputs(&x, 1), compute, arrays::unit_derivative);
}

}  // namespace

Shape Array::shape() const { return core::to_shape(peek("shape", *this).shape); }

int Array::ndim() const { return static_cast<int>(peek("ndim", *this).shape.size()); }

DType Array::dtype() const { return peek("dtype", *this).node->dtype; }

Device Array::device() const { return peek("device", *this).node->device; }

std::int64_t Array::size() const { return core::volume(peek("size", *this).shape); }

Layout Array::layout() const { return peek("layout", *this).distribution.layout(); }

Communicator Array::communicator() const {
  if (layout() == Layout::local) {
    throw ArgumentError("communicator: a local array has none; check layout()");
  }
  return impl_->distribution.communicator();
}

std::optional<Split> Array::split() const {
  if (layout() != Layout::split) return std::nullopt;
  return impl_->distribution.to_split();
}

std::vector<int> Array::split_axes() const {
  std::vector<int> axes;
  if (const std::optional<Split> own = split()) {
    for (const std::optional<int> axis : own->axes()) {
      if (axis) axes.push_back(*axis);
    }
  }
  return axes;
}

std::optional<int> Array::split_axis() const {
  const core::AxisMask axes = peek("split_axis", *this).distribution.axes();
  if (std::popcount(axes) > 1) {
    throw ArgumentError(fmt::format(
        "the array is split along axes {}, so it has no single split_axis() or partition(); use "
        "split(), split_axes() or partition(axis)",
        fmt::join(split_axes(), " and ")));
  }
  return axes == 0 ? std::nullopt : std::optional(std::countr_zero(axes));
}

Partition Array::partition() const {
  if (const std::optional<int> axis = split_axis()) return partition(*axis);
  throw ArgumentError("partition: the array is not split; check layout()");
}

Partition Array::partition(int axis) const {
  axis = core::resolve_axis("partition", axis, ndim());
  const arrays::Distribution& own = impl_->distribution;
  return own.cuts(axis) ? own.partition(axis) : Partition::balanced(impl_->shape[axis], 1);
}

Shape Array::local_shape() const { return core::to_shape(peek("local_shape", *this).node->shape); }

std::vector<std::int64_t> Array::local_offset() const {
  const arrays::Handle& handle = peek("local_offset", *this);
  const core::Box held = handle.distribution.box(handle.shape);
  return {held.offset.begin(), held.offset.end()};
}

std::size_t Array::local_size() const {
  return static_cast<std::size_t>(peek("Array", *this).node->size());
}

Array Array::to(Device device) const {
  return converted("to", Replay::captured, *this, [device](const graph::NodePtr& node) {
    return graph::detach(graph::transfer(node, device));
  });
}

Array Array::astype(DType dtype) const {
  return converted("astype", Replay::captured, *this, [dtype](const graph::NodePtr& node) {
    return graph::detach(graph::cast(node, core::checked(dtype)));
  });
}

Array Array::copy() const {
  if (arrays::streamed_values(*this) == nullptr)
    return converted("copy", Replay::captured, *this, &graph::copy);
  // Loaded apart from this array, so that the memory goes when the copy does.
  const arrays::Handle& own = peek("copy", *this);
  const graph::NodePtr node =
      impl_->streamed->load("copy", arrays::Purpose::copy, impl_->loaded_for ? own.node : nullptr);
  return make_array(graph::is_contiguous(*node) ? node : graph::copy(node), own.distribution);
}

void Array::read_item(void* to, DType as) const {
  graph::note_reading("item");
  const arrays::Handle& handle = peek("item", *this);
  if (core::volume(handle.shape) != 1) {
    throw ArgumentError(fmt::format("item: expected one element, but the array has shape {}",
                                    core::to_text(handle.shape)));
  }
  if (handle.distribution.is_split()) {
    throw ArgumentError(
        "item: the array is split, so only one rank holds its element; index or "
        "all_gather it first");
  }
  graph::read(graph::cast(arrays::values_of("item", *this).node, as), to);
}

void Array::read_elements(void* to, DType as) const {
  graph::read(graph::cast(node_to_read("to_vector", *this), as), to);
}

const void* Array::host_elements(DType as) const {
  graph::note_reading("data");
  const graph::NodePtr& node = node_to_read("data", *this);
  check_element_type("data", node->dtype, as);
  if (node->device == Device::cpu() && graph::is_contiguous(*node)) {
    return graph::evaluate(node)->data;
  }
  static std::mutex copying;
  const std::lock_guard lock(copying);
  graph::NodePtr copy = impl_->host_copy;
  // Memory that was ever borrowed may have changed since, but earlier spans must stay valid.
  if (!copy) copy = graph::allocate(Device::cpu(), as, node->shape);
  if (!impl_->host_copy || (node->buffer && node->buffer->ever_borrowed()))
    graph::read(node, copy->data);
  impl_->host_copy = copy;
  return copy->data;
}

std::shared_ptr<void> Array::borrow(DType as) {
  graph::note_reading("mutable_data");
  if (arrays::streamed_values(*this) != nullptr)
    *this = make_array(arrays::values_of("mutable_data", *this));
  const arrays::Handle& handle = handle_of("mutable_data", *this);
  check_element_type("mutable_data", handle.node->dtype, as);
  if (!graph::is_contiguous(*handle.node)) {
    if (graph::is_lent(*handle.node)) {
      throw ArgumentError(
          "mutable_data: the array is a view of borrowed memory that is not dense "
          "and in C order; use set, or take a copy() first");
    }
    *this = copy();
  }
  const graph::NodePtr node = arrays::writable_node("mutable_data", *this);
  graph::acquire(*node);
  node->buffer->begin_borrow();
  return {node->data, [buffer = node->buffer](void*) { buffer->end_borrow(); }};
}

void evaluate(const std::vector<Array>& arrays) {
  if (arrays.size() == 1) {
    graph::evaluate(arrays::values_of("evaluate", arrays[0]).node);
    return;
  }
  std::vector<graph::NodePtr> nodes;
  nodes.reserve(arrays.size());
  for (const Array& x : arrays) nodes.push_back(arrays::values_of("evaluate", x).node);
  graph::evaluate(nodes);
}

}  // namespace shardwise
