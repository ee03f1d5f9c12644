#include "plot/png.hpp"

#include <fmt/format.h>
#include <png.h>
#include <shardwise/error.hpp>

#include <algorithm>
#include <cmath>
#include <string_view>

namespace shardwise::command {
namespace {

constexpr Colour paper = {255, 255, 255};
constexpr Colour ink = {32, 32, 32};
constexpr Colour line_colour = {32, 84, 148};
constexpr Colour band_colour = {168, 196, 228};

// The labels need only these characters. Each is seven rows of five pixels, the top row first.
constexpr std::string_view characters = "0123456789.-+emisng";
constexpr std::array<std::array<std::uint8_t, 7>, characters.size()> glyphs = {{
    {14, 17, 17, 17, 17, 17, 14}, {4, 12, 4, 4, 4, 4, 14},    {14, 17, 1, 2, 4, 8, 31},
    {30, 1, 1, 14, 1, 1, 30},     {2, 6, 10, 18, 31, 2, 2},   {31, 16, 30, 1, 1, 17, 14},
    {6, 8, 16, 30, 17, 17, 14},   {31, 1, 2, 4, 8, 8, 8},     {14, 17, 17, 14, 17, 17, 14},
    {14, 17, 17, 15, 1, 2, 12},   {0, 0, 0, 0, 0, 12, 12},    {0, 0, 0, 14, 0, 0, 0},
    {0, 4, 4, 31, 4, 4, 0},       {0, 0, 14, 17, 31, 16, 14}, {0, 0, 26, 21, 21, 21, 21},
    {4, 0, 12, 4, 4, 4, 14},      {0, 0, 15, 16, 14, 1, 30},  {0, 0, 30, 17, 17, 17, 17},
    {0, 15, 17, 17, 15, 1, 14},
}};
constexpr int dot = 2;
constexpr int letter_width = 6 * dot;
constexpr int letter_height = 7 * dot;
constexpr int gap = 10;

int width_of(std::string_view text) { return letter_width * static_cast<int>(text.size()); }

struct Rectangle {
  int left;
  int top;
  int width;
  int height;
};

class Canvas {
 public:
  Canvas(int width, int height)
      : width_(width), height_(height), pixels_(static_cast<std::size_t>(width) * height, paper) {}

  void fill(const Rectangle& area, const Colour& colour) {
    for (int y = std::max(area.top, 0); y < std::min(area.top + area.height, height_); ++y) {
      for (int x = std::max(area.left, 0); x < std::min(area.left + area.width, width_); ++x)
        pixels_[static_cast<std::size_t>(y) * width_ + x] = colour;
    }
  }

  /// Round the area, which it clears.
  void frame(const Rectangle& area) {
    fill({area.left - 1, area.top - 1, area.width + 2, area.height + 2}, ink);
    fill(area, paper);
  }

  void write(int left, int top, std::string_view text) {
    for (const char character : text) {
      const std::size_t glyph = characters.find(character);
      for (int bit = 0; glyph != std::string_view::npos && bit < 35; ++bit) {
        if ((glyphs[glyph][bit / 5] >> (4 - bit % 5) & 1) != 0)
          fill({left + bit % 5 * dot, top + bit / 5 * dot, dot, dot}, ink);
      }
      left += letter_width;
    }
  }

  std::string encoded() const {
    png_image image{};
    image.version = PNG_IMAGE_VERSION;
    image.width = width_;
    image.height = height_;
    image.format = PNG_FORMAT_RGB;
    png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(image);
    std::string bytes(size, '\0');
    if (png_image_write_to_memory(&image, bytes.data(), &size, 0, pixels_.data(), 0, nullptr) == 0)
      throw FileError(fmt::format("plot: cannot encode the picture: {}", +image.message));
    bytes.resize(size);
    return bytes;
  }

 private:
  int width_;
  int height_;
  std::vector<Colour> pixels_;
};

/// The top of the range, its middle and its bottom; none if all values are missing.
std::vector<std::string> scale_labels(const Overview& seen) {
  if (std::isnan(seen.low)) return {};
  return {label_of(seen, seen.high), label_of(seen, seen.low / 2 + seen.high / 2),
          label_of(seen, seen.low)};
}

int widest(const std::vector<std::string>& labels) {
  int width = 0;
  for (const std::string& label : labels) width = std::max(width, width_of(label));
  return width;
}

/// Spread evenly down the side of an area.
void write_beside(Canvas& canvas, const Rectangle& area, const std::vector<std::string>& labels,
                  bool is_on_the_left) {
  const int steps = std::max(static_cast<int>(labels.size()) - 1, 1);
  for (int k = 0; k < std::ssize(labels); ++k) {
    canvas.write(
        is_on_the_left ? area.left - gap - width_of(labels[k]) : area.left + area.width + gap,
        area.top + (area.height - letter_height) * k / steps, labels[k]);
  }
}

void draw_line(Canvas& canvas, const Rectangle& area, const Overview& seen) {
  constexpr int inset = 8;
  const auto y_of = [&](double value) {
    return area.top + inset +
           static_cast<int>(std::lround((1 - seen.fraction_of(value)) * (area.height - 2 * inset)));
  };
  const auto between = [&](int x, double a, double b, int thickness, const Colour& colour) {
    canvas.fill(
        {x, std::min(y_of(a), y_of(b)) - thickness / 2, 1, std::abs(y_of(a) - y_of(b)) + thickness},
        colour);
  };
  // The mean at a pixel's edge, between the middles of the cells on either side.
  const auto mean_at = [&](int x, std::int64_t own) {
    const auto columns = static_cast<double>(seen.columns);
    const double place = std::clamp(x * columns / area.width - 0.5, 0.0, columns - 1);
    const double before = seen.mean[static_cast<std::size_t>(place)];
    const double after = seen.mean[static_cast<std::size_t>(std::ceil(place))];
    return std::isnan(before + after) ? seen.mean[own]
                                      : std::lerp(before, after, place - std::floor(place));
  };
  for (int x = 0; x < area.width; ++x) {
    const std::int64_t column = x * seen.columns / area.width;
    const bool is_absent = std::isnan(seen.mean[column]);
    if (seen.has_gaps[column]) {
      const int height = is_absent ? area.height : inset / 2;
      canvas.fill({area.left + x, area.top + area.height - height, 1, height}, missing_colour);
    }
    if (is_absent) continue;
    if (seen.cell[0] > 1)
      between(area.left + x, seen.least[column], seen.greatest[column], 1, band_colour);
    between(area.left + x, mean_at(x, column), mean_at(x + 1, column), 2, line_colour);
  }
}

void draw_image(Canvas& canvas, const Rectangle& area, const Overview& seen) {
  for (int y = 0; y < area.height; ++y) {
    for (int x = 0; x < area.width; ++x) {
      const double value =
          seen.mean[y * seen.rows / area.height * seen.columns + x * seen.columns / area.width];
      canvas.fill({area.left + x, area.top + y, 1, 1},
                  std::isnan(value) ? missing_colour : colour_at(seen.fraction_of(value)));
    }
  }
}

}  // namespace

std::string png_picture(const Overview& overview, int width, int height) {
  const std::vector<std::string> scale = scale_labels(overview);
  std::vector<std::string> side = scale;
  if (!overview.is_line()) {
    // Whole pixels for each cell, and room for the labels however thin the array is.
    constexpr std::int64_t least_side = 160;
    const std::int64_t zoom = std::min(width / overview.columns, height / overview.rows);
    const auto pixels = [&](std::int64_t cells) {
      return static_cast<int>(cells * std::max(zoom, (least_side - 1) / cells + 1));
    };
    width = pixels(overview.columns);
    height = pixels(overview.rows);
    side = {"0", std::to_string(overview.shape[0] - 1)};
  }
  const Rectangle area = {2 * gap + widest(side), 2 * gap, width, height};
  const Rectangle bar = {area.left + width + 2 * gap, area.top, 2 * gap, height};
  const int line_pitch = letter_height + gap;
  const int below = area.top + height + gap;
  Canvas canvas(bar.left + (overview.is_line() ? 0 : bar.width + 2 * gap + widest(scale)),
                below + line_pitch * (overview.missing > 0 ? 2 : 1));

  canvas.frame(area);
  (overview.is_line() ? draw_line : draw_image)(canvas, area, overview);
  write_beside(canvas, area, side, true);
  const std::string last = std::to_string(overview.shape.back() - 1);
  canvas.write(area.left, below, "0");
  canvas.write(area.left + width - width_of(last), below, last);
  if (!overview.is_line() && !scale.empty()) {
    canvas.frame(bar);
    for (int y = 0; y < height; ++y)
      canvas.fill({bar.left, bar.top + y, bar.width, 1}, colour_at(1 - y / (height - 1.0)));
    write_beside(canvas, bar, scale, false);
  }
  if (overview.missing > 0) {
    canvas.fill({area.left, below + line_pitch, letter_height, letter_height}, missing_colour);
    canvas.write(area.left + line_pitch, below + line_pitch,
                 fmt::format("{} missing", overview.missing));
  }
  return canvas.encoded();
}

}  // namespace shardwise::command
