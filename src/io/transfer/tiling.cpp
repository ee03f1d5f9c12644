#include "io/transfer/tiling.hpp"

#include <algorithm>

#include "io/transfer/strided_copy.hpp"

namespace shardwise::io {
namespace {

/// The first axis that a run spans.
std::size_t run_axis(const core::Dims& shape, const core::Box& box) {
  std::size_t axis = shape.size();
  while (axis > 0) {
    --axis;
    if (box.extent[axis] != shape[axis]) break;
  }
  return axis;
}

}  // namespace

core::Box share_of(const core::Box& box, const core::Dims& grain, int part, int parts) {
  // The first axis with a grain for everybody, or else the one with the most.
  std::size_t axis = 0;
  for (std::size_t i = 1; i < grain.size() && grains_touched(box, grain, axis) < parts; ++i) {
    if (grains_touched(box, grain, i) > grains_touched(box, grain, axis)) axis = i;
  }
  const std::int64_t grains = grains_touched(box, grain, axis);
  const auto edge = [&](int index) {
    const std::int64_t before =
        grains / parts * index + std::min<std::int64_t>(grains % parts, index);
    return (box.offset[axis] / grain[axis] + before) * grain[axis];
  };
  core::Box share = box;
  share.offset[axis] = edge(part);
  share.extent[axis] = edge(part + 1) - edge(part);
  share = core::intersect(share, box);
  return is_empty(share) ? no_box(grain.size()) : share;
}

std::int64_t run_length(const core::Dims& shape, const core::Box& box) {
  std::int64_t length = 1;
  for (std::size_t i = run_axis(shape, box); i < shape.size(); ++i) length *= box.extent[i];
  return length;
}

void for_each_run(const core::Dims& shape, const core::Box& box,
                  core::FunctionRef<void(std::int64_t, std::int64_t)> visit) {
  if (is_empty(box)) return;
  const core::Dims strides = core::c_strides(shape);
  const std::int64_t length = run_length(shape, box);
  core::Dims index(run_axis(shape, box), 0);
  std::int64_t first = offset_of(box.offset, strides);
  for (std::int64_t runs = core::volume(box.extent) / length; runs > 0; --runs) {
    visit(first, length);
    for (std::size_t axis = index.size(); axis-- > 0;) {
      first += strides[axis];
      if (++index[axis] < box.extent[axis]) break;
      first -= box.extent[axis] * strides[axis];
      index[axis] = 0;
    }
  }
}

core::Box whole_grains_in(const core::Box& region, const core::Dims& grain,
                          const core::Dims& shape) {
  core::Box inner = region;
  for (std::size_t i = 0; i < grain.size(); ++i) {
    const std::int64_t end = region.offset[i] + region.extent[i];
    inner.offset[i] = divide_up(region.offset[i], grain[i]) * grain[i];
    const std::int64_t inner_end = end == shape[i] ? end : end / grain[i] * grain[i];
    inner.extent[i] = std::max<std::int64_t>(inner_end - inner.offset[i], 0);
  }
  return inner;
}

std::vector<core::Box> surround(core::Box outer, const core::Box& inner) {
  if (is_empty(inner)) return {outer};
  std::vector<core::Box> sides;
  for (std::size_t axis = 0; axis < outer.extent.size(); ++axis) {
    core::Box before = outer;
    before.extent[axis] = inner.offset[axis] - outer.offset[axis];
    core::Box after = outer;
    after.offset[axis] = inner.offset[axis] + inner.extent[axis];
    after.extent[axis] -= before.extent[axis] + inner.extent[axis];
    if (!is_empty(before)) sides.push_back(before);
    if (!is_empty(after)) sides.push_back(after);
    outer.offset[axis] = inner.offset[axis];
    outer.extent[axis] = inner.extent[axis];
  }
  return sides;
}

}  // namespace shardwise::io
