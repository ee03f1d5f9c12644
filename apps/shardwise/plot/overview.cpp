#include "plot/overview.hpp"

#include <fmt/format.h>
#include <shardwise/shardwise.hpp>

#include <algorithm>
#include <cmath>
#include <limits>

#include "frame/display.hpp"

namespace shardwise::command {
namespace {

constexpr double no_value = std::numeric_limits<double>::quiet_NaN();

std::int64_t cells_in(std::int64_t extent, std::int64_t cell) { return (extent - 1) / cell + 1; }

std::vector<std::int64_t> cell_for(const Shape& shape, std::int64_t rows, std::int64_t columns) {
  if (shape.size() == 1) return {cells_in(shape[0], columns)};
  const std::int64_t side = std::max(cells_in(shape[0], rows), cells_in(shape[1], columns));
  constexpr std::int64_t thinnest = 4;
  return {std::min(side, cells_in(shape[0], std::max<std::int64_t>(rows / thinnest, 1))),
          std::min(side, cells_in(shape[1], std::max<std::int64_t>(columns / thinnest, 1)))};
}

void average_again_where_it_overflowed(Overview& seen, const Array& blocks,
                                       const std::vector<int>& within) {
  constexpr double scale = 0x1p64;
  std::vector<double> scaled;
  for (std::size_t k = 0; k < seen.mean.size(); ++k) {
    if (std::isfinite(seen.mean[k]) || std::isnan(seen.least[k])) continue;
    if (scaled.empty()) scaled = whole_of(stats(blocks / scale, within).mean).to_vector<double>();
    seen.mean[k] = std::clamp(scaled[k] * scale, seen.least[k], seen.greatest[k]);
  }
}

}  // namespace

double Overview::fraction_of(double value) const {
  // By halves, since the width of the range may overflow.
  return high > low ? std::clamp((value / 2 - low / 2) / (high / 2 - low / 2), 0.0, 1.0) : 0.5;
}

Overview overview_of(const Array& x, std::int64_t most_rows, std::int64_t most_columns) {
  const Shape shape = x.shape();
  Overview seen{{shape.begin(), shape.end()}, cell_for(shape, most_rows, most_columns)};
  std::vector<PadWidth> margins;
  std::vector<std::int64_t> blocks;
  std::vector<int> within;
  for (int axis = 0; axis < x.ndim(); ++axis) {
    const std::int64_t cells = cells_in(shape[axis], seen.cell[axis]);
    (axis + 1 < x.ndim() ? seen.rows : seen.columns) = cells;
    margins.push_back({0, cells * seen.cell[axis] - shape[axis]});
    blocks.insert(blocks.end(), {cells, seen.cell[axis]});
    within.push_back(2 * axis + 1);
  }
  const Array real = x.astype(x.dtype() == float32 ? float32 : float64);
  const Array padded =
      pad(where(isinf(real), no_value, real), margins, {.constant_values = no_value});
  const Stats cells = stats(reshape(padded, blocks), within);

  seen.mean = whole_of(cells.mean).to_vector<double>();
  seen.least = whole_of(cells.min).to_vector<double>();
  seen.greatest = whole_of(cells.max).to_vector<double>();
  const std::vector<std::int64_t> counts = whole_of(cells.count).to_vector<std::int64_t>();
  average_again_where_it_overflowed(seen, reshape(padded, blocks), within);
  seen.low = seen.high = no_value;
  for (std::int64_t k = 0; k < std::ssize(counts); ++k) {
    const auto length = [&](int axis, std::int64_t place) {
      return std::min(seen.cell[axis], shape[axis] - place * seen.cell[axis]);
    };
    const std::int64_t values =
        length(x.ndim() - 1, k % seen.columns) * (seen.is_line() ? 1 : length(0, k / seen.columns));
    seen.has_gaps.push_back(counts[k] < values);
    seen.missing += values - counts[k];
    seen.low = std::fmin(seen.low, seen.least[k]);
    seen.high = std::fmax(seen.high, seen.greatest[k]);
  }
  return seen;
}

Colour colour_at(double fraction) {
  constexpr std::array<Colour, 5> stops = {
      {{36, 16, 88}, {48, 84, 148}, {32, 144, 140}, {104, 200, 96}, {252, 232, 48}}};
  const double place = fraction * (stops.size() - 1);
  const std::size_t below = std::min(static_cast<std::size_t>(place), stops.size() - 2);
  Colour colour{};
  for (std::size_t k = 0; k < colour.size(); ++k) {
    colour[k] = static_cast<std::uint8_t>(std::lround(
        std::lerp(stops[below][k], stops[below + 1][k], place - static_cast<double>(below))));
  }
  return colour;
}

std::string label_of(const Overview& overview, double value) {
  const double reach = std::max(std::abs(overview.low), std::abs(overview.high));
  const double width = overview.high - overview.low;
  const double digits = width > 0 ? std::log10(reach / width) + 4 : 6;
  // A moderate number needs no exponent.
  const double least = reach >= 1 && reach < 1e7 ? std::log10(reach) + 1 : 4;
  return fmt::format("{:.{}g}", value,
                     static_cast<int>(std::min(std::max({digits, least, 4.0}), 17.0)));
}

}  // namespace shardwise::command
