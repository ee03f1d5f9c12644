// NumPy's basic indexing: ranges, single indices, `...` and new axes.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <utility>
#include <variant>
#include <vector>

#include <shardwise/export.hpp>
#include <shardwise/shape.hpp>

namespace shardwise {

/// Python's `start:stop:step`. `Range{}` is the whole axis; `Range{2, {}}` is `2:`.
class SHARDWISE_API Range {
 public:
  Range() = default;
  /// Either end may be `{}`. Throws ArgumentError if `step` is 0.
  Range(std::optional<Index> start, std::optional<Index> stop, Index step = 1);

  /// The three parts, as they were given.
  std::optional<std::int64_t> start() const { return start_; }
  std::optional<std::int64_t> stop() const { return stop_; }
  std::int64_t step() const { return step_; }

 private:
  std::optional<std::int64_t> start_;
  std::optional<std::int64_t> stop_;
  std::int64_t step_ = 1;
};

/// The type of `ellipsis` and `newaxis`.
enum class Marker : int { ellipsis, newaxis };
/// Python's `...`: as many whole axes as the other selectors leave.
inline constexpr Marker ellipsis = Marker::ellipsis;
/// Python's `None`: a new axis of extent 1. A selection from a file cannot have one.
inline constexpr Marker newaxis = Marker::newaxis;

/// A range, a marker, or one index, which drops the axis.
class Selector {
 public:
  Selector(Range range) : choice_(range) {}
  Selector(Marker marker) : choice_(marker) {}
  template <Integer T>
  Selector(T index) : choice_(static_cast<std::int64_t>(Index(index))) {}

  /// Each gives what the selector holds, or null if that is something else.
  const Range* range() const { return std::get_if<Range>(&choice_); }
  const std::int64_t* index() const { return std::get_if<std::int64_t>(&choice_); }
  const Marker* marker() const { return std::get_if<Marker>(&choice_); }

 private:
  std::variant<Range, std::int64_t, Marker> choice_;
};

namespace detail {
/// `{{1, -1}}`, which looks like a range or a list of indices, but would be one index an axis.
using NestedNumbers = std::initializer_list<std::initializer_list<std::optional<Index>>>;
}  // namespace detail

/// One selector for each leading axis; the other axes are taken whole. A range is always spelled
/// `Range`, and `{{1, -1}}` does not compile.
class Selection {
 public:
  Selection(std::initializer_list<Selector> selectors) : selectors_(selectors) {}
  Selection(std::vector<Selector> selectors) : selectors_(std::move(selectors)) {}
  // A template, so that `{}` goes to the first constructor.
  template <class = void>
  Selection(detail::NestedNumbers) = delete;  // Write {Range{1, -1}} for 1:-1.

  /// The selectors, as they were given.
  const std::vector<Selector>& selectors() const { return selectors_; }

 private:
  std::vector<Selector> selectors_;
};

/// A `std::optional<Selection>` that refuses `{{1, -1}}`, as Selection does.
class OptionalSelection : public std::optional<Selection> {
 public:
  using optional::optional;
  OptionalSelection() = default;
  OptionalSelection(std::optional<Selection> selection) : optional(std::move(selection)) {}
  OptionalSelection(detail::NestedNumbers) = delete;  // Write Selection{Range{1, -1}} for 1:-1.
};

}  // namespace shardwise
