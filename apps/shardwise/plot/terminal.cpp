#include "plot/terminal.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <string_view>

namespace shardwise::command {
namespace {

constexpr std::string_view shades = ".:-=+*#%@";
constexpr const char* plain_again = "\x1b[0m";

/// `layer` is 38 for the character and 48 for what lies behind it.
std::string escape_for(int layer, const Colour& colour) {
  return fmt::format("\x1b[{};2;{};{};{}m", layer, colour[0], colour[1], colour[2]);
}

char shade_at(double fraction) {
  return shades[std::min(static_cast<std::size_t>(fraction * shades.size()), shades.size() - 1)];
}

/// The first index and the last, under a picture of that width.
std::string index_line(std::size_t margin, std::int64_t width, std::int64_t extent) {
  if (extent == 1) return fmt::format("{:>{}}0\n", "", margin);
  return fmt::format("{:>{}}0 {:>{}}\n", "", margin, extent - 1,
                     std::max<std::int64_t>(width - 2, 1));
}

std::string colour_bar(const Overview& seen, bool has_colours) {
  constexpr int length = 27;
  std::string text = label_of(seen, seen.low) + ' ';
  for (int k = 0; k < length; ++k) {
    const double fraction = k / (length - 1.0);
    text += has_colours ? escape_for(48, colour_at(fraction)) + ' '
                        : std::string(1, shade_at(fraction));
  }
  text += fmt::format("{} {}", has_colours ? plain_again : "", label_of(seen, seen.high));
  if (seen.missing == 0) return text + '\n';
  return text + fmt::format("   {} missing\n",
                            has_colours ? escape_for(48, missing_colour) + ' ' + plain_again : "?");
}

std::string image_text(const Overview& seen, int height, bool has_colours) {
  // A small array is drawn larger.
  const std::int64_t zoom =
      std::max<std::int64_t>(std::min(height / seen.rows, height / seen.columns), 1);
  const std::int64_t rows = seen.rows * zoom;
  const std::string last = std::to_string(seen.shape[0] - 1);
  const auto colour_of = [&](double value) {
    return std::isnan(value) ? missing_colour : colour_at(seen.fraction_of(value));
  };
  std::string text;
  for (std::int64_t row = 0; row < rows; row += 2) {
    text += fmt::format("{:>{}} ", row == 0 ? "0" : row + 2 >= rows ? last : "", last.size());
    for (std::int64_t column = 0; column < seen.columns * zoom; ++column) {
      const auto at = [&](std::int64_t own) {
        return seen.mean[std::min(own, rows - 1) / zoom * seen.columns + column / zoom];
      };
      if (has_colours) {
        text += escape_for(38, colour_of(at(row))) +
                (row + 1 < rows ? escape_for(48, colour_of(at(row + 1))) : "") + "▀";
      } else {
        const double both = at(row) / 2 + at(row + 1) / 2;
        text += std::isnan(both) ? '?' : shade_at(seen.fraction_of(both));
      }
    }
    text += has_colours ? std::string(plain_again) + '\n' : "\n";
  }
  text += index_line(last.size() + 1, seen.columns * zoom, seen.shape[1]);
  return std::isnan(seen.low) ? text : text + colour_bar(seen, has_colours);
}

// Each column spans the least and the greatest of its values, so that no spike is lost.
std::string line_text(const Overview& seen, int height) {
  const std::int64_t zoom = std::max<std::int64_t>(2 * height / seen.columns, 1);
  const std::string top = std::isnan(seen.high) ? "" : label_of(seen, seen.high);
  const std::string bottom = std::isnan(seen.low) ? "" : label_of(seen, seen.low);
  const std::size_t margin = std::max(top.size(), bottom.size());
  const auto covers = [&](std::int64_t column, int level) {
    const auto level_of = [&](double value) {
      return std::lround(seen.fraction_of(value) * (height - 1));
    };
    return !std::isnan(seen.mean[column]) && level_of(seen.least[column]) <= level &&
           level <= level_of(seen.greatest[column]);
  };
  std::string text;
  for (int level = height - 1; level > 0; level -= 2) {
    text += fmt::format("{:>{}} │", level == height - 1 ? top : level == 1 ? bottom : "", margin);
    for (std::int64_t column = 0; column < seen.columns * zoom; ++column) {
      const bool lower = covers(column / zoom, level - 1);
      text += covers(column / zoom, level) ? (lower ? "█" : "▀") : (lower ? "▄" : " ");
    }
    text.erase(text.find_last_not_of(' ') + 1);
    text += '\n';
  }
  text += fmt::format("{:>{}} └", "", margin);
  for (std::int64_t column = 0; column < seen.columns * zoom; ++column)
    text += seen.has_gaps[column / zoom] ? "?" : "─";
  text += '\n' + index_line(margin + 2, seen.columns * zoom, seen.shape[0]);
  return seen.missing > 0 ? text + "? missing\n" : text;
}

}  // namespace

std::string terminal_picture(const Overview& overview, int height, bool has_colours) {
  return overview.is_line() ? line_text(overview, height)
                            : image_text(overview, height, has_colours);
}

}  // namespace shardwise::command
