// An array of any size, reduced to the cells of a picture.
#pragma once

#include <shardwise/array.hpp>

#include <array>
#include <cstdint>
#include <string>
#include <vector>

namespace shardwise::command {

/// A line has one row. Values that are not finite count as missing.
struct Overview {
  bool is_line() const { return shape.size() == 1; }
  /// Where a value lies in the range, from 0 to 1.
  double fraction_of(double value) const;

  std::vector<std::int64_t> shape;  ///< The array's.
  std::vector<std::int64_t> cell;   ///< The extents of the block that a cell stands for.
  std::int64_t rows = 1;
  std::int64_t columns = 1;
  /// Of each cell, in C order. The first three are NaN where all its values are missing.
  std::vector<double> mean = {};
  std::vector<double> least = {};
  std::vector<double> greatest = {};
  std::vector<bool> has_gaps = {};
  /// Of the whole array. They are NaN likewise.
  double low = 0;
  double high = 0;
  std::int64_t missing = 0;
};

/// Collective. One pass over a real array of one axis or two, which is not empty. The cells
/// of an image are square, unless that would make it very thin.
Overview overview_of(const Array& x, std::int64_t most_rows, std::int64_t most_columns);

using Colour = std::array<std::uint8_t, 3>;
/// It is in no part of the scale, and does not look like any to the colour-blind either.
inline constexpr Colour missing_colour = {255, 128, 192};
/// From dark blue through green to yellow, and lighter all the way.
Colour colour_at(double fraction);

/// As few digits as tell the two ends of the range apart.
std::string label_of(const Overview& overview, double value);

}  // namespace shardwise::command
