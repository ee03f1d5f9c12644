// Shapes, and lists of axes.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <iosfwd>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <shardwise/dtype.hpp>
#include <shardwise/error.hpp>
#include <shardwise/export.hpp>

namespace shardwise {

/// Any integer type, range-checked, so that `{v.size(), 3}` is not a narrowing error.
class Index {
 public:
  template <Integer T>
  Index(T value) : value_(static_cast<std::int64_t>(value)) {
    if constexpr (std::unsigned_integral<T>) {
      if (value_ < 0) {
        throw ArgumentError("index: " + std::to_string(value) + " is above 2^63 - 1");
      }
    }
  }
  operator std::int64_t() const { return value_; }

 private:
  std::int64_t value_;
};

/// The extents of an array: at most 32, none negative. No extents is a 0-d array of one element.
class SHARDWISE_API Shape {
 public:
  Shape() = default;
  Shape(std::initializer_list<Index> extents);
  Shape(std::vector<std::int64_t> extents);

  /// The number of axes.
  std::size_t size() const { return extents_.size(); }
  /// A negative axis counts from the end. Throws ArgumentError if there is no such axis.
  std::int64_t operator[](int axis) const;
  /// Iterates over the extents.
  const std::int64_t* begin() const { return extents_.data(); }
  const std::int64_t* end() const { return extents_.data() + extents_.size(); }
  friend bool operator==(const Shape&, const Shape&) = default;

 private:
  std::vector<std::int64_t> extents_;
};
/// Prints as Python does: `(3, 4)`, `(3,)`, `()`.
SHARDWISE_API std::ostream& operator<<(std::ostream& out, const Shape& shape);

/// The axes that a reduction runs over. Negative ones count from the end.
class Axes {
 public:
  /// Every axis. An empty vector is no axis, NumPy's `axis=()`.
  Axes() = default;
  /// One axis, or a list of them.
  template <Integer T>
  Axes(T axis) : listed_(std::vector<std::int64_t>(1, Index(axis))) {}
  Axes(std::initializer_list<int> axes) : listed_(std::in_place, axes.begin(), axes.end()) {}
  Axes(std::vector<int> axes) : listed_(std::in_place, axes.begin(), axes.end()) {}

  /// The axes as given; no value for "every axis".
  const std::optional<std::vector<std::int64_t>>& listed() const { return listed_; }

 private:
  std::optional<std::vector<std::int64_t>> listed_;
};

}  // namespace shardwise
