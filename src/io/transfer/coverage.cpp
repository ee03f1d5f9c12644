#include "io/transfer/coverage.hpp"

namespace shardwise::io {
namespace {

/// Grows `box` by `other` if the two make a box.
bool absorb(core::Box& box, const core::Box& other) {
  core::Box both = box;
  for (std::size_t i = 0; i < box.extent.size(); ++i) {
    both.offset[i] = std::min(box.offset[i], other.offset[i]);
    both.extent[i] =
        std::max(box.offset[i] + box.extent[i], other.offset[i] + other.extent[i]) - both.offset[i];
  }
  if (core::volume(both.extent) != core::volume(box.extent) + core::volume(other.extent)) {
    return false;
  }
  box = both;
  return true;
}

}  // namespace

std::optional<core::Dims> Coverage::overlap(const core::Box& box) const {
  for (const core::Box& covered : boxes_) {
    if (const core::Box both = core::intersect(covered, box); !is_empty(both)) return both.offset;
  }
  return std::nullopt;
}

void Coverage::add(core::Box box) {
  if (is_empty(box)) return;
  count_ += core::volume(box.extent);
  // Regions mostly come in order, and then the list stays as short as the shape.
  while (!boxes_.empty() && absorb(box, boxes_.back())) boxes_.pop_back();
  boxes_.push_back(box);
}

core::Dims Coverage::first_gap(const core::Dims& shape) const {
  const auto has_gap = [&](const core::Box& box) {
    std::int64_t covered = 0;
    for (const core::Box& other : boxes_)
      covered += core::volume(core::intersect(box, other).extent);
    return covered < core::volume(box.extent);
  };
  core::Box box = core::whole_box(shape);
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    while (box.extent[axis] > 1) {
      const std::int64_t extent = box.extent[axis];
      box.extent[axis] = extent / 2;
      if (has_gap(box)) continue;
      box.offset[axis] += extent / 2;
      box.extent[axis] = extent - extent / 2;
    }
  }
  return box.offset;
}

}  // namespace shardwise::io
