#include <shardwise/manipulation.hpp>
#include <shardwise/order.hpp>

#include "array/primitive.hpp"
#include "ops/arguments.hpp"
#include "ops/order/split_sort.hpp"
#include "stream/streamed.hpp"

namespace shardwise {
namespace {

using ops::Yield;

Array compute_sort(const char* name, arrays::Inputs inputs, int axis, Yield yield,
                   bool descending) {
  const arrays::Handle& x = arrays::handle_of(name, inputs[0]);
  const core::AxisMask along = core::axis_bit(axis);
  graph::NodePtr keys;
  graph::NodePtr cargo;
  const auto make_rows = [&] {
    keys = ops::as_rows(x.node, along);
    if (yield == Yield::cargo) cargo = ops::as_rows(arrays::handle_of(name, inputs[1]).node, along);
  };
  graph::NodePtr sorted;
  collective::along_axis(
      comm::Call(name).with("descending", descending), x, axis, [&](const collective::Line& line) {
        line.attempt(make_rows);
        sorted = line.is_alone() ? ops::sort_whole_rows(keys, cargo, yield)
                                 : ops::sort_cut_rows(line, std::move(keys), std::move(cargo),
                                                      yield, line.partition(), line.partition());
      });

  return arrays::make_array(ops::from_rows(sorted, x.node->shape, axis), x.distribution);
}

/// Sorts by the first input. What it yields is the last input, or else indices.
Array sort_primitive(const char* name, std::initializer_list<Array> inputs, int axis, Yield yield,
                     bool descending = false) {
  if (const Array& x = *inputs.begin(); yield != Yield::cargo && stream::is_streamed(x)) {
    const arrays::Handle& handle = arrays::peek(name, x);
    Array sorted = stream::along_axes(
        x, {name, handle.shape, handle.distribution,
            [=](arrays::Inputs in) { return compute_sort(name, in, axis, yield, descending); },
            core::axis_bit(axis), stream::Footprint::triple});
    if (sorted.has_value()) return sorted;
  }
  const bool communicates = arrays::peek(name, *inputs.begin()).distribution.cuts(axis);
  return arrays::primitive(
      name, communicates ? arrays::Replay::repeated : arrays::Replay::captured, inputs,
      [=](arrays::Inputs given) { return compute_sort(name, given, axis, yield, descending); },
      [=](const arrays::Backward& at) {
        if (at.input + 1 < at.inputs.size()) return Array();
        // Sorting by where each element came from sends its cotangent back there.
        return sort_primitive(name, {argsort(at.inputs[0], axis), at.cotangent}, axis,
                              Yield::cargo);
      });
}

/// Its own inverse. It reverses the order of all values but NaN.
Array mirrored(const Array& x, const SortOptions& options) {
  if (!options.descending) return x;
  return core::is_inexact(x.dtype()) ? -x : ~x;
}

Array sort_along(const char* name, const Array& x, std::optional<int> axis, Yield yield,
                 const SortOptions& options) {
  return sort_primitive(name, {mirrored(axis ? x : ravel(x), options)},
                        axis ? ops::checked_axis(name, x, *axis) : 0, yield, options.descending);
}

}  // namespace

Array sort(const Array& x, std::optional<int> axis, const SortOptions& options) {
  return mirrored(sort_along("sort", x, axis, Yield::keys, options), options);
}

Array argsort(const Array& x, std::optional<int> axis, const SortOptions& options) {
  const bool is_number = arrays::peek("argsort", x).shape.empty();
  return sort_along("argsort", is_number ? ravel(x) : x, axis, Yield::indices, options);
}

}  // namespace shardwise
