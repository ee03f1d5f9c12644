#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <vector>

#include <shardwise/manipulation.hpp>

#include "array/handle.hpp"
#include "array/primitive.hpp"
#include "collective/reshard.hpp"
#include "core/text.hpp"
#include "ops/arguments.hpp"
#include "stream/streamed.hpp"
#include "stream/views.hpp"

namespace shardwise {
namespace {

using arrays::Distribution;
using core::volume_after;
using core::volume_before;

core::Dims resolve_extents(const core::Dims& old, const NewShape& asked) {
  const core::Dims given(asked.extents().begin(), asked.extents().end());
  core::Dims extents = given;
  if (std::ranges::count(given, -1) > 1 ||
      std::ranges::any_of(given, [](std::int64_t extent) { return extent < -1; })) {
    throw ArgumentError(fmt::format("reshape: the extents {} must be 0 or more, but for one -1",
                                    core::to_text(given)));
  }
  std::int64_t* const open = std::ranges::find(extents, -1);
  if (open != extents.end()) *open = 1;
  core::check_extents("reshape", extents);
  const std::int64_t known = core::volume(extents);
  const std::int64_t size = core::volume(old);
  if (open == extents.end() ? known != size : known == 0 || size % known != 0) {
    throw ArgumentError(fmt::format("reshape: the {} elements of shape {} do not fill shape {}",
                                    size, core::to_text(old), core::to_text(given)));
  }
  if (open != extents.end()) *open = size / known;
  return extents;
}

/// The last axis that has `volume` positions before it.
std::optional<int> axis_behind(const core::Dims& shape, std::int64_t volume) {
  for (auto axis = static_cast<int>(shape.size()); axis-- > 0;) {
    if (volume_before(shape, axis) == volume) return axis;
  }
  return std::nullopt;
}

/// How the result is split if every block is a box of it.
std::optional<Distribution> without_moving(const arrays::Handle& x, const core::Dims& shape) {
  Distribution result = x.distribution;
  core::Dims from(shape.size(), -1);
  for (const int old : core::axes_in(x.distribution.axes())) {
    const std::optional<int> axis = axis_behind(shape, volume_before(x.shape, old));
    if (!axis || from[*axis] >= 0) return std::nullopt;
    from[*axis] = old;
    const std::int64_t old_slab = volume_after(x.shape, old);
    const std::int64_t new_slab = volume_after(shape, *axis);
    if (old_slab == new_slab) continue;
    // A block is a run of the later axes only if none of those is cut.
    if (x.distribution.axes() >> old > 1) return std::nullopt;
    const Partition& cut = x.distribution.partition(old);
    std::vector<std::int64_t> counts(cut.parts());
    for (int part = 0; part < cut.parts(); ++part) {
      if (cut.count(part) * old_slab % new_slab != 0) return std::nullopt;
      counts[part] = cut.count(part) * old_slab / new_slab;
    }
    result = result.with(old, Partition::from_counts(std::move(counts)));
  }
  return result.permuted(from);
}

/// How the result is split otherwise, and how many elements its first axes have in common with x's.
std::pair<Distribution, std::int64_t> after_moving(const arrays::Handle& x,
                                                   const core::Dims& shape) {
  const Communicator& comm = x.distribution.communicator();
  int axis = 0;
  for (int old = 0; old <= x.distribution.first_axis(); ++old) {
    axis = axis_behind(shape, volume_before(x.shape, old)).value_or(axis);
  }
  const std::int64_t common = volume_before(shape, axis);
  // An axis with fewer entries than there are ranks would pile the array up on a few.
  const auto* const ample =
      std::find_if(shape.begin() + axis, shape.end(),
                   [&](std::int64_t extent) { return extent >= comm.size(); });
  if (ample != shape.end()) axis = static_cast<int>(ample - shape.begin());
  return {Distribution::split("reshape", comm, axis, {}, shape), common};
}

Array reshape_by_moving(const arrays::Handle& x, const core::Dims& shape) {
  const auto [result, common] = after_moving(x, shape);
  return arrays::make_array(collective::reshape_across_ranks(x, shape, result, common), result);
}

Array streamed_reshape(const Array& whole, const core::Dims& shape) {
  const arrays::Handle& x = arrays::peek("reshape", whole);
  std::optional<Distribution> cut = x.distribution;
  if (x.distribution.is_split()) cut = shape.empty() ? Distribution() : without_moving(x, shape);
  return stream::make_streamed(stream::reshaped(stream::own_source(whole), shape),
                               cut ? *cut : after_moving(x, shape).first);
}

// NOLINTNEXTLINE(misc-no-recursion): once, after leaving the grid
Array reshaped(const Array& whole, const core::Dims& shape) {
  const arrays::Handle& x = arrays::handle_of("reshape", whole);
  const auto in_place = [&](const Distribution& to) {
    return arrays::make_array(graph::reshape(graph::detach(x.node), to.box(shape).extent), to);
  };
  if (!x.distribution.is_split() || shape == x.shape) return in_place(x.distribution);
  if (shape.empty()) return squeeze(whole);
  if (core::volume(shape) == 0) {
    const int axis = std::min(x.distribution.first_axis(), static_cast<int>(shape.size()) - 1);
    return in_place(Distribution::split("reshape", x.distribution.communicator(), axis, {}, shape));
  }
  const std::optional<Distribution> same_owners = without_moving(x, shape);
  if (same_owners) return in_place(*same_owners);
  if (!x.distribution.is_on_grid()) return reshape_by_moving(x, shape);
  return reshaped(arrays::make_array(collective::on_one_axis("reshape", x)), shape);
}

}  // namespace

Array reshape(const Array& x, const NewShape& shape) {
  const arrays::Handle& handle = arrays::peek("reshape", x);
  core::Dims extents;
  ops::check_arguments("reshape", handle.distribution,
                       [&] { extents = resolve_extents(handle.shape, shape); });
  if (stream::is_streamed(x)) return extents == handle.shape ? x : streamed_reshape(x, extents);
  return arrays::primitive(
      "reshape", arrays::Replay::captured, {x},
      [extents](arrays::Inputs in) { return reshaped(in[0], extents); },
      [](const arrays::Backward& back) { return reshape(back.cotangent, back.inputs[0].shape()); });
}

Array ravel(const Array& x) { return reshape(x, {-1}); }

}  // namespace shardwise
