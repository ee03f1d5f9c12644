// Reordering, adding, dropping, stretching and reversing axes.

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <vector>

#include <shardwise/manipulation.hpp>

#include "array/handle.hpp"
#include "array/primitive.hpp"
#include "core/text.hpp"
#include "ops/align.hpp"
#include "stream/streamed.hpp"
#include "stream/views.hpp"

namespace shardwise {
namespace {

/// `axes` is as for `graph::permute`, and includes every split axis.
Array permuted(const char* name, const Array& x, const core::Dims& axes) {
  if (stream::is_streamed(x)) {
    return stream::make_streamed(stream::permuted(stream::own_source(x), axes),
                                 arrays::peek(name, x).distribution.permuted(axes));
  }
  return arrays::primitive(
      name, arrays::Replay::captured, {x},
      [name, axes](arrays::Inputs in) {
        const arrays::Handle& from = arrays::handle_of(name, in[0]);

        return arrays::make_array(graph::permute(from.node, axes),
                                  from.distribution.permuted(axes));
      },
      [name, axes](const arrays::Backward& back) {
        core::Dims inverse(back.inputs[0].ndim(), -1);
        for (std::size_t axis = 0; axis < axes.size(); ++axis) {
          if (axes[axis] >= 0) inverse[axes[axis]] = static_cast<std::int64_t>(axis);
        }
        return permuted(name, back.cotangent, inverse);
      });
}

core::Dims every_axis(const char* name, const Array& x) {
  core::Dims axes(arrays::peek(name, x).shape.size());
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

/// In the order given, counted from the front.
core::Dims listed_axes(const char* name, const Axes& axes, std::size_t ndim) {
  const auto& listed = axes.listed();
  if (!listed) throw ArgumentError(fmt::format("{}: name the axes; {{}} stands for all", name));
  core::resolve_axes(name, axes, ndim);
  core::Dims resolved;
  for (const std::int64_t axis : *listed) resolved.push_back(core::resolve_axis(name, axis, ndim));
  return resolved;
}

}  // namespace

Array transpose(const Array& x) {
  core::Dims axes = every_axis("transpose", x);
  std::reverse(axes.begin(), axes.end());
  return permuted("transpose", x, axes);
}

Array transpose(const Array& x, const std::vector<int>& axes) {
  const core::Dims& shape = arrays::peek("transpose", x).shape;
  const core::Dims order = listed_axes("transpose", axes, shape.size());
  if (order.size() != shape.size()) {
    throw ArgumentError(fmt::format("transpose: axes {} must name each axis of shape {} once",
                                    core::to_text(core::Dims(axes.begin(), axes.end())),
                                    core::to_text(shape)));
  }
  return permuted("transpose", x, order);
}

Array moveaxis(const Array& x, const Axes& source, const Axes& destination) {
  const core::Dims all = every_axis("moveaxis", x);
  const core::Dims from = listed_axes("moveaxis", source, all.size());
  const core::Dims to = listed_axes("moveaxis", destination, all.size());
  if (from.size() != to.size()) {
    throw ArgumentError(fmt::format("moveaxis: the axes {} need as many destinations, but got {}",
                                    core::to_text(from), core::to_text(to)));
  }
  core::Dims order(all.size(), -1);
  for (std::size_t i = 0; i < from.size(); ++i) order[to[i]] = from[i];
  for (const std::int64_t axis : all) {
    if (std::ranges::find(from, axis) == from.end()) *std::ranges::find(order, -1) = axis;
  }
  return permuted("moveaxis", x, order);
}

Array swapaxes(const Array& x, int a, int b) {
  core::Dims axes = every_axis("swapaxes", x);
  const int first = core::resolve_axis("swapaxes", a, axes.size());
  std::swap(axes[first], axes[core::resolve_axis("swapaxes", b, axes.size())]);
  return permuted("swapaxes", x, axes);
}

Array expand_dims(const Array& x, const Axes& axes) {
  core::Dims order = every_axis("expand_dims", x);
  const auto& listed = axes.listed();
  const std::size_t ndim = order.size() + (listed ? listed->size() : 0);
  core::check_extents("expand_dims", core::Dims(ndim, 1));
  core::Dims added = listed_axes("expand_dims", axes, ndim);
  std::ranges::sort(added);
  for (const std::int64_t axis : added) order.insert(axis, -1);
  return permuted("expand_dims", x, order);
}

Array squeeze(const Array& x, const Axes& axes) {
  const core::Dims& shape = arrays::peek("squeeze", x).shape;
  const core::AxisMask named = core::resolve_axes("squeeze", axes, shape.size());
  std::vector<Selector> selectors(shape.size(), Range{});
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (!core::has_axis(named, axis)) continue;
    if (shape[axis] == 1) {
      selectors[axis] = 0;
    } else if (axes.listed()) {
      throw ArgumentError(fmt::format("squeeze: axis {} of shape {} has extent {}, not 1", axis,
                                      core::to_text(shape), shape[axis]));
    }
  }
  return x.slice(std::move(selectors));
}

std::vector<Array> unstack(const Array& x, int axis) {
  const Array layers = moveaxis(x, axis, 0);
  std::vector<Array> entries(layers.shape()[0]);
  for (std::size_t i = 0; i < entries.size(); ++i) entries[i] = layers.slice({i});
  return entries;
}

Array flip(const Array& x, const Axes& axes) {
  const std::size_t ndim = arrays::peek("flip", x).shape.size();
  const core::AxisMask named = core::resolve_axes("flip", axes, ndim);
  std::vector<Selector> selectors;
  selectors.reserve(ndim);
  for (std::size_t axis = 0; axis < ndim; ++axis) {
    selectors.emplace_back(Range{{}, {}, core::has_axis(named, axis) ? -1 : 1});
  }
  return x.slice(std::move(selectors));
}

Array broadcast_to(const Array& x, const Shape& shape) {
  const core::Dims extents = core::to_dims(shape);
  const core::Dims& own = arrays::peek("broadcast_to", x).shape;
  if (core::broadcast_shapes("broadcast_to", own, extents) != extents) {
    throw ArgumentError(fmt::format("broadcast_to: shape {} does not broadcast to shape {}",
                                    core::to_text(own), core::to_text(extents)));
  }
  if (stream::is_streamed(x)) {
    const arrays::Handle* from = &arrays::peek("broadcast_to", x);
    Array spread = stream::elementwise(
        {&x, 1}, {"broadcast_to", extents, ops::result_distribution({&from, 1}, extents),
                  [](arrays::Inputs in) { return in[0]; }});
    if (spread.has_value()) return spread;
  }
  return arrays::primitive(
      "broadcast_to", arrays::Replay::captured, {x},
      [extents](arrays::Inputs in) {
        const arrays::Handle* from = &arrays::handle_of("broadcast_to", in[0]);
        const arrays::Distribution to = ops::result_distribution({&from, 1}, extents);
        const graph::NodePtr part = graph::detach(ops::aligned("broadcast_to", *from, to, extents));
        return arrays::make_array(graph::broadcast(part, to.box(extents).extent), to);
      },
      arrays::unit_derivative);
}

}  // namespace shardwise
