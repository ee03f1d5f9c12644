// Several arrays of indices become one, into their axes made one.

#include <shardwise/indexed.hpp>

#include <fmt/format.h>

#include <shardwise/creation.hpp>
#include <shardwise/manipulation.hpp>

#include "array/primitive.hpp"
#include "core/text.hpp"
#include "ops/align.hpp"
#include "ops/arguments.hpp"
#include "ops/indexed/combining.hpp"
#include "ops/operands.hpp"
#include "ops/shape/indexing.hpp"
#include "ops/shape/take.hpp"

namespace shardwise {
namespace {

using backend::Combine;

struct Places {
  Places(const char* name, const Array& x, const std::vector<Array>& indices, int given_axis)
      : shape(arrays::peek(name, x).shape), sharers(ops::leading_distribution(name, x, indices)) {
    ops::check_arguments(name, sharers, [&] {
      axis = core::resolve_axis(name, given_axis, shape.size());
      end = axis + static_cast<int>(indices.size());
      if (indices.empty() || end > x.ndim()) {
        throw ArgumentError(
            fmt::format("{}: from axis {}, shape {} takes 1 to {} arrays of indices, but got {}",
                        name, axis, core::to_text(shape), x.ndim() - axis, indices.size()));
      }
      core::Dims common;
      for (const Array& each : indices)
        common = core::broadcast_shapes(name, common, arrays::peek(name, each).shape);
    });
    for (int along = axis; along < end; ++along) {
      Array own = ops::checked_indices(name, x, indices[along - axis], along);
      if (indices.size() > 1) own = where(own < 0, own + shape[along], own);
      index = along == axis ? own : index * shape[along] + own;
    }
  }

  /// The shape of the array with these extents in the place of the indexed axes.
  std::vector<std::int64_t> with(const Shape& extents) const {
    std::vector<std::int64_t> changed(shape.begin(), shape.end());
    changed.insert(changed.erase(changed.begin() + axis, changed.begin() + end), extents.begin(),
                   extents.end());
    return changed;
  }
  Array merged(const Array& x) const {
    return end - axis == 1
               ? x
               : reshape(x, with({core::volume({shape.begin() + axis, shape.begin() + end})}));
  }

  core::Dims shape;
  arrays::Distribution sharers;
  int axis = 0;
  int end = 0;
  Array index;
};

/// With one axis for all those of the indices, which has extent 1 if the values do not vary there.
Array beside_flat_index(const Places& places, Array values) {
  const Shape picked = places.index.shape();
  while (values.ndim() < std::ssize(places.with(picked))) values = expand_dims(values, 0);
  if (picked.size() == 1) return values;
  const Shape own = values.shape();
  std::vector<std::int64_t> shape(own.begin(), own.end());
  const auto first = shape.begin() + places.axis;
  const auto last = first + std::ssize(picked);
  const bool varies = std::count(first, last, 1) != last - first;
  if (varies) {
    std::ranges::copy(picked, first);
    values = broadcast_to(values, Shape(shape));
  }
  shape.insert(shape.erase(first, last), varies ? places.index.size() : 1);
  return reshape(values, shape);
}

void change_at(const char* name, Combine how, Array& x, const std::vector<Array>& indices,
               const Operand& value, int axis) {
  const Places places(name, x, indices, axis);
  const bool in_place = !arrays::is_recording() && arrays::is_unshared(x);
  Array values;
  ops::check_arguments(name, places.sharers, [&] {
    const DType dtype = value.array() != nullptr ? arrays::peek(name, *value.array()).node->dtype
                                                 : core::promote_weak(x.dtype(), *value.scalar());
    if (how != Combine::replace && core::kind_of(dtype) > core::kind_of(x.dtype()) &&
        !(core::is_integer(dtype) && core::is_integer(x.dtype()))) {
      throw ArgumentError(
          {Cause::dtype},
          fmt::format(
              "{}: the values are {}, which an array of {} cannot take without loss; use astype",
              name, dtype_name(dtype), dtype_name(x.dtype())));
    }
    if (core::is_complex(x.dtype()) && how != Combine::add && how != Combine::replace) {
      throw ArgumentError(fmt::format("{}: the array is {}; take real, imag or abs first", name,
                                      dtype_name(x.dtype())));
    }
    values =
        value.array() != nullptr
            ? *value.array()
            : arrays::make_array(ops::number_node(name, *value.scalar(), x.dtype(), x.device()));
    values = ops::fitted(name, x, values, core::to_dims(Shape(places.with(places.index.shape()))));
  });
  Array changed = ops::combined_at(name, how, places.merged(x), ravel(places.index),
                                   beside_flat_index(places, values), places.axis, in_place);
  if (indices.size() > 1) changed = reshape(changed, x.shape());
  if (arrays::is_recording()) return x.assign(changed);

  const arrays::Distribution cut = x.layout() == Layout::split
                                       ? arrays::peek(name, x).distribution
                                       : arrays::peek(name, changed).distribution;
  const graph::NodePtr block = ops::moved(name, arrays::handle_of(name, changed), cut);
  changed = arrays::make_array(block, cut);
  if (graph::is_lent(*arrays::peek(name, x).node)) {
    const graph::NodePtr borrowed = arrays::writable_node(name, x);
    graph::write(borrowed, block);
    changed = arrays::make_array(borrowed, cut);
  }
  x = std::move(changed);
}

}  // namespace

Array indexed(const Array& x, const std::vector<Array>& indices, const IndexOptions& options) {
  const Places places("indexed", x, indices, options.axis);
  return ops::take_checked("indexed", places.merged(x), places.index, places.axis);
}

void set_indexed(Array& x, const std::vector<Array>& indices, const Operand& value,
                 const IndexOptions& options) {
  change_at("set_indexed", Combine::replace, x, indices, value, options.axis);
}

void add_at(Array& x, const std::vector<Array>& indices, const Operand& value,
            const IndexOptions& options) {
  change_at("add_at", Combine::add, x, indices, value, options.axis);
}

void minimum_at(Array& x, const std::vector<Array>& indices, const Operand& value,
                const IndexOptions& options) {
  change_at("minimum_at", Combine::minimum, x, indices, value, options.axis);
}

void maximum_at(Array& x, const std::vector<Array>& indices, const Operand& value,
                const IndexOptions& options) {
  change_at("maximum_at", Combine::maximum, x, indices, value, options.axis);
}

}  // namespace shardwise
