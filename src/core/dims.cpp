#include "core/dims.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <ostream>
#include <vector>

#include "core/text.hpp"

namespace shardwise {

Shape::Shape(std::initializer_list<Index> extents)
    : Shape(std::vector<std::int64_t>(extents.begin(), extents.end())) {}

Shape::Shape(std::vector<std::int64_t> extents) : extents_(std::move(extents)) {
  core::check_extents("Shape", core::to_dims(*this));
}

std::int64_t Shape::operator[](int axis) const {
  return extents_[core::resolve_axis("Shape", axis, extents_.size())];
}

std::ostream& operator<<(std::ostream& out, const Shape& shape) {
  return out << core::to_text(core::to_dims(shape));
}

namespace core {

Shape to_shape(const Dims& extents) {
  return {std::vector<std::int64_t>(extents.begin(), extents.end())};
}

void check_extents(std::string_view operation, const Dims& extents) {
  if (extents.size() > max_axes) {
    throw ArgumentError(fmt::format("{}: an array has at most {} axes, but this has {}", operation,
                                    max_axes, extents.size()));
  }
  std::int64_t bytes = sizeof(std::complex<double>);
  for (const std::int64_t extent : extents) {
    if (extent < 0) {
      throw ArgumentError(
          fmt::format("{}: shape {} has a negative extent", operation, to_text(extents)));
    }
    // An empty array's strides must be countable too.
    if (__builtin_mul_overflow(bytes, std::max<std::int64_t>(extent, 1), &bytes)) {
      throw ArgumentError(
          fmt::format("{}: shape {} is too large for any memory: the most is 2^59 "
                      "elements",
                      operation, to_text(extents)));
    }
  }
}

std::vector<int> axes_in(AxisMask mask) {
  std::vector<int> axes;
  for (; mask != 0; mask &= mask - 1) axes.push_back(std::countr_zero(mask));
  return axes;
}

Dims c_strides(const Dims& extents) {
  Dims strides(extents.size());
  std::int64_t stride = 1;
  for (std::size_t axis = extents.size(); axis-- > 0;) {
    strides[axis] = stride;
    stride *= std::max<std::int64_t>(extents[axis], 1);
  }
  return strides;
}

int resolve_axis(std::string_view operation, std::int64_t axis, std::size_t ndim) {
  const auto count = static_cast<std::int64_t>(ndim);
  if (axis >= -count && axis < count) return static_cast<int>(axis < 0 ? axis + count : axis);
  if (ndim == 0) {
    throw ArgumentError(
        {Cause::axis},
        fmt::format("{}: axis {} is out of range: a 0-d array has no axes", operation, axis));
  }
  throw ArgumentError({Cause::axis},
                      fmt::format("{}: axis {} is out of range for a {}-d array; use {} to {}",
                                  operation, axis, ndim, -count, count - 1));
}

AxisMask resolve_axes(std::string_view operation, const Axes& axes, std::size_t ndim) {
  const auto& listed = axes.listed();
  if (!listed) return axis_bit(ndim) - 1;
  AxisMask mask = 0;
  for (const std::int64_t given : *listed) {
    const int axis = resolve_axis(operation, given, ndim);
    if (has_axis(mask, axis)) {
      throw ArgumentError(fmt::format("{}: axis {} is given twice", operation, axis));
    }
    mask |= axis_bit(axis);
  }
  return mask;
}

Dims broadcast_shapes(std::string_view operation, const Dims& a, const Dims& b) {
  if (b.empty() || a == b) return a;
  if (a.empty()) return b;
  const Dims& shorter = a.size() < b.size() ? a : b;
  Dims shape = a.size() < b.size() ? b : a;
  const std::size_t skip = shape.size() - shorter.size();
  for (std::size_t axis = 0; axis < shorter.size(); ++axis) {
    std::int64_t& extent = shape[skip + axis];
    if (extent == 1) {
      extent = shorter[axis];
    } else if (shorter[axis] != 1 && shorter[axis] != extent) {
      throw ArgumentError(fmt::format(
          "{}: shapes {} and {} do not broadcast; counted from the last axis, extents must be "
          "equal or 1",
          operation, to_text(a), to_text(b)));
    }
  }
  check_extents(operation, shape);
  return shape;
}

}  // namespace core
}  // namespace shardwise
