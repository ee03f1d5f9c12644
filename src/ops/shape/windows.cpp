#include <fmt/format.h>

#include <numeric>

#include <shardwise/manipulation.hpp>

#include "array/primitive.hpp"
#include "collective/reshard.hpp"
#include "core/text.hpp"
#include "ops/arguments.hpp"
#include "stream/streamed.hpp"

namespace shardwise {
namespace {

constexpr const char* windowing = "sliding_window_view";

struct Windows {
  Windows(const core::Dims& shape, const Shape& window, const Axes& given)
      : lengths(core::to_dims(window)), places(shape), extra(shape.size(), 0) {
    std::vector<std::int64_t> all(shape.size());
    std::iota(all.begin(), all.end(), 0);
    for (const std::int64_t axis : given.listed().value_or(all))
      axes.push_back(core::resolve_axis(windowing, axis, shape.size()));
    bool fits = axes.size() == lengths.size();
    for (std::size_t k = 0; fits && k < axes.size(); ++k) {
      fits = lengths[k] > 0 && lengths[k] <= places[axes[k]];
      places[axes[k]] -= lengths[k] - 1;
      extra[axes[k]] += lengths[k] - 1;
    }
    if (!fits) {
      throw ArgumentError(fmt::format(
          "{}: a window of shape {} does not fit the axes {} of shape {}; it needs a length for "
          "each, from 1 to the extent",
          windowing, core::to_text(lengths), core::to_text(axes), core::to_text(shape)));
    }
    core::check_extents(windowing, with_lengths(places));
  }

  core::Dims with_lengths(core::Dims shape) const {
    for (const std::int64_t length : lengths) shape.push_back(length);
    return shape;
  }

  Array of(const arrays::Handle& x) const {
    core::Slice first;
    bool crosses_ranks = false;
    for (std::size_t axis = 0; axis < places.size(); ++axis) {
      first.push_back({.count = places[axis]});
      crosses_ranks = crosses_ranks || (extra[axis] > 0 && x.distribution.cuts(axis));
    }
    const arrays::Distribution cut = x.distribution.sliced(first);
    const graph::NodePtr block =
        crosses_ranks ? collective::with_overlap(comm::Call(windowing), x, cut, places, extra)
                      : graph::evaluate(graph::detach(x.node));
    const core::Dims shape = with_lengths(cut.box(places).extent);
    if (core::volume(shape) == 0)
      return arrays::make_array(graph::allocate(block->device, block->dtype, shape), cut);
    core::Dims strides = block->strides;
    for (const std::int64_t axis : axes) strides.push_back(block->strides[axis]);
    return arrays::make_array(
        graph::over(block->buffer, block->data, block->device, block->dtype, shape, strides), cut);
  }

  Array streamed(const Array& x) const {
    const stream::SourcePtr whole = stream::own_source(x);
    const core::Dims grain = with_lengths(whole->grain);
    const auto requests = [*this](const core::Slice& slice) {
      core::Slice part(slice.begin(), slice.begin() + places.size());
      for (std::size_t axis = 0; axis < places.size(); ++axis) {
        if (extra[axis] > 0)
          part[axis] = {part[axis].start, 1, stream::span_of(part[axis]) + extra[axis]};
      }
      return stream::Requests{{0, part}};
    };
    const auto make = [*this](core::Slice slice, stream::Parts parts) {
      Windows own = *this;
      for (std::size_t axis = 0; axis < places.size(); ++axis) {
        own.places[axis] = parts[0]->shape[axis] - extra[axis];
        slice[axis] = {0, extra[axis] > 0 ? slice[axis].step : 1, slice[axis].count};
      }
      const Array all = own.of({parts[0], {}, parts[0]->shape});
      return stream::part_of(arrays::peek(windowing, all).node, slice);
    };
    return stream::make_streamed(
        stream::share({windowing,
                       with_lengths(places),
                       whole->dtype,
                       whole->device,
                       grain,
                       stream::Footprint::view,
                       {whole},
                       requests,
                       make}),
        arrays::peek(windowing, x).distribution.sliced(stream::whole_slice(places)));
  }

  /// The sum of the windows, each where it was taken.
  Array overlaid(Array windows) const {
    for (std::size_t k = axes.size(); k-- > 0;) {
      std::vector<PadWidth> widths(windows.ndim() - 1);
      Array total;
      for (std::int64_t i = 0; i < lengths[k]; ++i) {
        widths[axes[k]] = {i, lengths[k] - 1 - i};
        const Array layer = pad(windows.slice({ellipsis, i}), widths);
        total = i == 0 ? layer : total + layer;
      }
      windows = total;
    }
    return windows;
  }

  core::Dims lengths;
  core::Dims axes;
  core::Dims places;  ///< How many windows there are along each axis.
  core::Dims extra;
};

}  // namespace

Array sliding_window_view(const Array& x, const Shape& window, const Axes& axes) {
  const arrays::Handle& handle = arrays::peek(windowing, x);
  std::optional<Windows> checked;
  ops::check_arguments(windowing, handle.distribution,
                       [&] { checked.emplace(handle.shape, window, axes); });
  const Windows windows = checked.value();
  if (stream::is_streamed(x)) return windows.streamed(x);
  return arrays::primitive(
      windowing, arrays::Replay::repeated, {x},
      [windows](arrays::Inputs in) { return windows.of(arrays::handle_of(windowing, in[0])); },
      [windows](const arrays::Backward& back) { return windows.overlaid(back.cotangent); });
}

}  // namespace shardwise
