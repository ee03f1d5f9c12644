// Arrays as NumPy's `str` shows them.

#include <fmt/format.h>

#include <fmt/ranges.h>
#include <algorithm>
#include <cmath>
#include <complex>
#include <ostream>
#include <string>
#include <vector>

#include "array/handle.hpp"
#include "core/text.hpp"

namespace shardwise {
namespace {

constexpr std::int64_t shown_whole = 1000;
constexpr std::int64_t shown_at_an_edge = 3;
constexpr std::size_t line_width = 75;
constexpr int most_decimals = 8;

using Cells = std::vector<std::string>;

/// The elements to show, with the middle of each long axis left out.
graph::NodePtr edges_of(graph::NodePtr x) {
  for (std::size_t axis = 0; axis < x->shape.size(); ++axis) {
    if (x->shape[axis] <= 2 * shown_at_an_edge) continue;
    core::Box from = core::whole_box(x->shape);
    from.extent[axis] = 2 * shown_at_an_edge;
    const graph::NodePtr edges = graph::allocate(x->device, x->dtype, from.extent);
    from.extent[axis] = shown_at_an_edge;
    core::Box to = from;
    graph::write(graph::slice(edges, to), graph::slice(x, from));
    from.offset[axis] = x->shape[axis] - shown_at_an_edge;
    to.offset[axis] = shown_at_an_edge;
    graph::write(graph::slice(edges, to), graph::slice(x, from));
    x = edges;
  }
  return x;
}

template <class T>
std::vector<T> values_of(const graph::NodePtr& x) {
  std::vector<T> values(static_cast<std::size_t>(x->size()));
  graph::read(graph::cast(x, dtype_of<T>()), values.data());
  return values;
}

void align_right(Cells& cells, std::size_t width = 0) {
  for (const std::string& cell : cells) width = std::max(width, cell.size());
  for (std::string& cell : cells) cell.insert(0, width - cell.size(), ' ');
}

/// The fewest decimals, up to `most`, that tell `value` from the other numbers of its dtype.
int decimals_for(double value, DType dtype, bool scientific, int most) {
  for (int decimals = 0; decimals < most; ++decimals) {
    const std::string text = scientific ? fmt::format("{:.{}e}", value, decimals)
                                        : fmt::format("{:.{}f}", value, decimals);
    const double back = std::strtod(text.c_str(), nullptr);
    if (program::to_bits(back, dtype) == program::to_bits(value, dtype)) return decimals;
  }
  const std::string text =
      scientific ? fmt::format("{:.{}e}", value, most) : fmt::format("{:.{}f}", value, most);
  const std::size_t last = text.substr(0, text.find('e')).find_last_not_of('0');
  return static_cast<int>(last - text.find('.'));
}

std::string float_text(double value, int decimals, bool scientific, bool with_sign) {
  const char* plus = with_sign && (std::isnan(value) || !std::signbit(value)) ? "+" : "";
  if (std::isnan(value)) return fmt::format("{}nan", plus);
  if (std::isinf(value)) return fmt::format("{}{}", plus, value);
  return scientific ? fmt::format("{}{:#.{}e}", plus, value, decimals)
                    : fmt::format("{}{:#.{}f}", plus, value, decimals);
}

/// Lined up at the decimal point. `suffix` goes before the padding.
Cells float_cells(const std::vector<double>& values, DType dtype, std::string_view suffix) {
  double least = INFINITY;
  double most = 0;
  for (const double value : values) {
    if (!std::isfinite(value) || value == 0) continue;
    least = std::min(least, std::abs(value));
    most = std::max(most, std::abs(value));
  }
  const bool scientific = most >= 1e8 || least < 1e-4 || most / least > 1e3;
  std::vector<int> decimals;
  decimals.reserve(values.size());
  for (const double value : values) {
    decimals.push_back(std::isfinite(value) ? decimals_for(value, dtype, scientific, most_decimals)
                                            : 0);
  }
  const int widest = *std::max_element(decimals.begin(), decimals.end());
  Cells cells;
  for (std::size_t i = 0; i < values.size(); ++i) {
    const int shown = scientific || !std::isfinite(values[i]) ? widest : decimals[i];
    cells.push_back(float_text(values[i], shown, scientific, !suffix.empty()) +
                    std::string(suffix) + std::string(widest - shown, ' '));
  }
  align_right(cells);
  return cells;
}

/// A number alone has all its digits.
std::string lone_float(double value, DType dtype, bool with_sign, bool whole_part_only) {
  const double size = std::abs(value);
  const bool scientific = size >= 1e16 || (size < 1e-4 && size > 0);
  const int decimals = std::isfinite(value) ? decimals_for(value, dtype, scientific, 21) : 1;
  std::string text = float_text(value, decimals, scientific, with_sign);
  if (decimals > 0) return text;
  if (scientific || whole_part_only) return text.erase(text.find('.'), 1);
  return text + "0";
}

Cells inexact_cells(const graph::NodePtr& x) {
  const DType real = core::real_type(x->dtype);
  const bool complex = core::is_complex(x->dtype);
  std::vector<double> re;
  std::vector<double> im;
  for (const std::complex<double> z : values_of<std::complex<double>>(x)) {
    re.push_back(z.real());
    im.push_back(z.imag());
  }
  if (x->shape.empty()) {
    const std::string first = lone_float(re[0], real, false, complex);
    return {complex ? fmt::format("({}{}j)", first, lone_float(im[0], real, true, true)) : first};
  }
  Cells cells = float_cells(re, real, "");
  if (complex) {
    const Cells second = float_cells(im, real, "j");
    for (std::size_t i = 0; i < cells.size(); ++i) cells[i] += second[i];
  }
  return cells;
}

Cells cells_of(const graph::NodePtr& x) {
  if (core::is_inexact(x->dtype)) return inexact_cells(x);
  Cells cells;
  for (const std::int64_t value : values_of<std::int64_t>(x)) {
    if (x->dtype == bool_) {
      cells.emplace_back(value != 0 ? "True" : "False");
    } else {
      cells.push_back(x->dtype == uint64 ? std::to_string(static_cast<std::uint64_t>(value))
                                         : std::to_string(value));
    }
  }
  align_right(cells, x->dtype == bool_ && !x->shape.empty() ? 5 : 0);
  return cells;
}

class Page {
 public:
  Page(const core::Dims& whole, const graph::NodePtr& shown)
      : whole_(whole), shown_(shown->shape), cells_(cells_of(shown)) {
    if (whole.empty()) {
      text_ = cells_[0];
    } else {
      add_axis(0);
    }
  }
  const std::string& text() const { return text_; }

 private:
  void new_line(std::size_t count, std::size_t indent) {
    text_.erase(text_.find_last_not_of(' ') + 1);
    text_.append(count, '\n');
    line_start_ = text_.size();
    text_.append(indent, ' ');
  }

  void add_word(const std::string& word, bool first) {
    if (!first) {
      const bool fits = text_.size() - line_start_ + 1 + word.size() + whole_.size() <= line_width;
      if (fits)
        text_ += ' ';
      else
        new_line(1, whole_.size());
    }
    text_ += word;
  }

  void add_axis(std::size_t axis) {
    const std::size_t below = whole_.size() - axis - 1;
    text_ += '[';
    for (std::int64_t i = 0; i < shown_[axis]; ++i) {
      const bool gap = i == shown_at_an_edge && shown_[axis] < whole_[axis];
      if (below == 0) {
        if (gap) add_word("...", false);
        add_word(cells_[next_++], i == 0);
        continue;
      }
      if (i > 0) new_line(below, axis + 1);
      if (gap) {
        text_ += "...";
        new_line(below, axis + 1);
      }
      add_axis(axis + 1);
    }
    text_ += ']';
  }

  core::Dims whole_;
  core::Dims shown_;
  Cells cells_;
  std::size_t next_ = 0;
  std::string text_;
  std::size_t line_start_ = 0;
};

}  // namespace

std::ostream& operator<<(std::ostream& out, const Array& x) {
  if (const arrays::Streamed* values = arrays::streamed_values(x);
      values != nullptr && values->streams() && x.size() > shown_whole) {
    return out << fmt::format("streamed {} {}", dtype_name(x.dtype()),
                              core::to_text(core::to_dims(x.shape())));
  }
  const auto& [node, distribution, shape] = arrays::values_of("operator<<", x);
  std::string text;
  if (distribution.is_split()) {
    const core::Box held = distribution.box(shape);
    std::vector<std::string> ranges;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      if (!distribution.cuts(axis)) continue;
      ranges.push_back(fmt::format("{}:{} of axis {}", held.offset[axis],
                                   held.offset[axis] + held.extent[axis], axis));
    }
    text = fmt::format("rank {} holds {} of {} {}\n", distribution.communicator().rank(),
                       fmt::join(ranges, " and "), dtype_name(node->dtype), core::to_text(shape));
  }
  if (node->size() == 0) return out << text + "[]";
  return out << text + Page(node->shape, node->size() > shown_whole ? edges_of(node) : node).text();
}

}  // namespace shardwise
