// Arrays that repeat the entries of others.

#include <fmt/format.h>

#include <algorithm>

#include <shardwise/creation.hpp>
#include <shardwise/cumulative.hpp>
#include <shardwise/indexed.hpp>
#include <shardwise/manipulation.hpp>
#include <shardwise/reduction.hpp>

#include "array/primitive.hpp"
#include "core/text.hpp"
#include "ops/arguments.hpp"
#include "ops/shape/take.hpp"

namespace shardwise {
namespace {

/// `count` copies along a new axis at `place`, which is then made one with `axis`.
Array multiplied(const char* name, const Array& x, int axis, int place, std::int64_t count) {
  core::Dims shape = arrays::peek(name, x).shape;
  core::Dims apart = shape;
  apart.insert(place, count);
  ops::check_arguments(name, arrays::peek(name, x).distribution, [&] {
    if (count < 0) throw ArgumentError(fmt::format("{}: the count {} is negative", name, count));
    core::check_extents(name, apart);
  });
  if (count == 1) return x.copy();
  shape[axis] *= count;
  return reshape(broadcast_to(expand_dims(x, place), core::to_shape(apart)), core::to_shape(shape));
}

/// For each entry of the result, the one that it repeats: how many runs have ended before it.
Array repeated_entries(const Array& counts, const std::optional<Split>& split) {
  if (counts.size() > 0 && min(counts).item<std::int64_t>() < 0) {
    throw ArgumentError("repeat: a count is negative");
  }
  constexpr double most = 0x1p62;
  if (sum(counts, {}, {.dtype = float64}).item<double>() > most) {
    throw ArgumentError("repeat: the counts add up to more than 2^62");
  }
  const auto total = sum(counts).item<std::int64_t>();
  Array ended = zeros({total}, {int64, counts.device(), split});
  if (total == 0) return ended;
  const Array ends = cumsum(counts);
  add_at(ended, {minimum(ends, total - 1)}, ends < total);
  return cumsum(ended);
}

}  // namespace

Shape broadcast_shapes(const std::vector<Shape>& shapes) {
  core::Dims common;
  for (const Shape& shape : shapes)
    common = core::broadcast_shapes("broadcast_shapes", common, core::to_dims(shape));
  return core::to_shape(common);
}

std::vector<Array> broadcast_arrays(const std::vector<Array>& arrays) {
  std::vector<Shape> shapes(arrays.size());
  std::ranges::transform(arrays, shapes.begin(), &Array::shape);
  const Shape common = broadcast_shapes(shapes);
  std::vector<Array> stretched = arrays;
  for (Array& x : stretched) x = broadcast_to(x, common);
  return stretched;
}

std::vector<Array> meshgrid(const std::vector<Array>& vectors, Indexing indexing) {
  std::vector<Array> lines = vectors;
  for (std::size_t i = 0; i < lines.size(); ++i) {
    const std::size_t axis = indexing == Indexing::xy && i < 2 && lines.size() > 1 ? 1 - i : i;
    lines[i] = ravel(lines[i]);
    while (lines[i].ndim() + axis < lines.size()) lines[i] = expand_dims(lines[i], -1);
  }
  return broadcast_arrays(lines);
}

Array repeat(const Array& x, std::int64_t count, std::optional<int> axis) {
  if (!axis) return repeat(ravel(x), count, 0);
  const int along = ops::checked_axis("repeat", x, *axis);
  return multiplied("repeat", x, along, along + 1, count);
}

Array repeat(const Array& x, const Array& counts, std::optional<int> axis) {
  constexpr const char* name = "repeat";
  if (!axis) return repeat(ravel(x), counts, 0);
  const int along = ops::checked_axis(name, x, *axis);
  const Shape one_each = {x.shape()[along]};
  const arrays::Distribution leading = ops::leading_distribution(name, x, counts);
  ops::check_arguments(name, leading, [&] {
    if (!core::is_inexact(counts.dtype()) && counts.ndim() <= 1 &&
        (counts.size() == 1 || counts.size() == one_each[0]))
      return;
    throw ArgumentError(fmt::format(
        "repeat: the counts are {} of shape {}, but must be 1 or {} integers",
        dtype_name(counts.dtype()), core::to_text(arrays::peek(name, counts).shape), one_each[0]));
  });
  const bool spreads = leading.cuts(x.layout() == Layout::split ? along : 0);
  const Array entries = arrays::primitive(
      name, arrays::Replay::never, {broadcast_to(counts.astype(int64), one_each)},
      [split = spreads ? std::optional(Split(leading.communicator())) : std::nullopt](
          arrays::Inputs in) { return repeated_entries(in[0], split); },
      arrays::zero_derivative);
  return ops::take_checked(name, x, entries, along);
}

Array tile(const Array& x, const Shape& counts) {
  Array tiled = x.copy();
  while (tiled.ndim() < std::ssize(counts)) tiled = expand_dims(tiled, 0);
  int axis = tiled.ndim() - static_cast<int>(counts.size());
  for (const std::int64_t count : counts) {
    if (count != 1) tiled = multiplied("tile", tiled, axis, axis, count);
    ++axis;
  }
  return tiled;
}

}  // namespace shardwise
