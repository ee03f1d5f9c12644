#include "backend/cpu/cursor.hpp"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <type_traits>

#include "core/tiling.hpp"

namespace shardwise::backend::cpu {
namespace {

constexpr std::int64_t longest_short_row = 32;

template <class Visit>
void with_width(std::int64_t width, Visit visit) {
  switch (width) {
    case 1:
      return visit(std::integral_constant<std::int64_t, 1>());
    case 2:
      return visit(std::integral_constant<std::int64_t, 2>());
    case 4:
      return visit(std::integral_constant<std::int64_t, 4>());
    case 8:
      return visit(std::integral_constant<std::int64_t, 8>());
    default:
      return visit(std::integral_constant<std::int64_t, 16>());
  }
}

/// Strides are in elements.
template <std::int64_t Width>
void copy_run(std::byte* to, std::int64_t to_stride, const std::byte* from,
              std::int64_t from_stride, std::int64_t count) {
  if (to_stride == 1 && from_stride == 1 && count * Width >= 32) {
    std::memcpy(to, from, count * Width);
  } else if (to_stride == 1 && from_stride == -1) {
    constexpr std::int64_t line = 64 / Width;
    std::int64_t i = 0;
    for (; i + line <= count; i += line) {
      __builtin_prefetch(from - i * Width - 4096);
      for (std::int64_t k = i; k < i + line; ++k)
        std::memcpy(to + k * Width, from - k * Width, Width);
    }
    for (; i < count; ++i) std::memcpy(to + i * Width, from - i * Width, Width);
  } else if (to_stride == 1 && from_stride == 2) {
    // With a step that is known, compilers load whole vectors and shuffle them.
    for (std::int64_t i = 0; i < count; ++i)
      std::memcpy(to + i * Width, from + 2 * i * Width, Width);
  } else if (to_stride == 1 && from_stride == 0) {
    std::byte element[Width];
    std::memcpy(element, from, Width);
    for (std::int64_t i = 0; i < count; ++i) std::memcpy(to + i * Width, element, Width);
  } else {
#pragma GCC unroll 4
    for (std::int64_t i = 0; i < count; ++i) {
      std::memcpy(to + i * to_stride * Width, from + i * from_stride * Width, Width);
    }
  }
}

/// Element `(i, k)` of `lines` lines of `length` goes from `from[i * step + k * stride]` to
/// `to[k * pitch + i]`. Several lines go at once, so that neighbours are stored together.
template <std::int64_t Width>
void copy_transposed(std::byte* to, std::int64_t pitch, const std::byte* from, std::int64_t step,
                     std::int64_t stride, std::int64_t lines, std::int64_t length) {
  constexpr std::int64_t group = Width > 8 ? 2 : Width == 8 ? 4 : 8;
  constexpr std::int64_t lookahead = 16;
  std::int64_t i = 0;
  for (; i + group <= lines; i += group) {
    const std::byte* source = from + i * step * Width;
    if (i + lookahead + group <= lines) {
      for (std::int64_t line = lookahead; line < lookahead + group; ++line) {
        for (std::int64_t k = 0; k < length; k += 64 / Width) {
          __builtin_prefetch(source + (line * step + k * stride) * Width);
        }
      }
    }
    std::byte* target = to + i * Width;
    for (std::int64_t k = 0; k < length; ++k, source += stride * Width, target += pitch * Width) {
      std::byte together[group * Width];
#pragma GCC unroll 8
      for (std::int64_t line = 0; line < group; ++line) {
        std::memcpy(together + line * Width, source + line * step * Width, Width);
      }
      std::memcpy(target, together, sizeof together);
    }
  }
  for (; i < lines; ++i) {
    copy_run<Width>(to + i * Width, pitch, from + i * step * Width, stride, length);
  }
}

}  // namespace

void fill(std::byte* block, const std::byte* element, std::int64_t width, std::int64_t count) {
  with_width(width, [&](auto known) { copy_run<known>(block, 1, element, 0, count); });
}

Cursor::Cursor(const program::Launch& launch, int operand, const core::Dims& order, DType dtype)
    : data_(static_cast<std::byte*>(launch.operands[operand].data)),
      origin_(launch.operands[operand].origin),
      width_(core::width_of(dtype)) {
  std::int64_t positions = 1;
  for (std::size_t i = order.size(); i-- > 0;) {
    const Axis axis = {launch.extents[order[i]], launch.strides_of(operand)[order[i]]};
    if (!axes_.empty() && axis.stride == axes_.back().stride * axes_.back().extent) {
      axes_.back().extent *= axis.extent;
    } else {
      axes_.push_back(axis);
    }
    positions *= axis.extent;
    if (axis.stride != 0) period_ = positions;
  }
  if (axes_.empty()) axes_.push_back({1, 1});
  flat_ = axes_.size() == 1 && axes_[0].stride == 1;
}

std::int64_t Cursor::offset_of(std::int64_t position) const {
  std::int64_t offset = 0;
  for (std::size_t i = 0; i + 1 < axes_.size(); ++i) {
    offset += position % axes_[i].extent * axes_[i].stride;
    position /= axes_[i].extent;
  }
  return offset + position * axes_.back().stride;
}

/// Calls `visit(done, offset, length)` for each stretch along the fastest axis.
template <class Visit>
void Cursor::for_each_run(std::int64_t first, std::int64_t count, Visit visit) const {
  const Axis row = axes_[0];
  if (axes_.size() == 1) return visit(0, first * row.stride, count);
  const Axis column = axes_[1];
  for (std::int64_t done = 0; done < count;) {
    std::int64_t along = (first + done) % row.extent;
    std::int64_t rows = column.extent - (first + done) / row.extent % column.extent;
    std::int64_t start = offset_of(first + done - along);
    for (; rows > 0 && done < count; --rows, start += column.stride, along = 0) {
      const std::int64_t length = std::min(row.extent - along, count - done);
      visit(done, start + along * row.stride, length);
      done += length;
    }
  }
}

/// Where whole rows are no larger than an element can be, calls `copy(width, done, memory, pitch,
/// rows)` for each stretch of them, and returns true. `done` and `pitch` count in rows.
template <class Copy>
bool Cursor::as_wide_elements(std::int64_t first, std::int64_t count, Copy copy) const {
  const Axis row = axes_[0];
  const std::int64_t bytes = row.extent * width_;
  if (bytes > 16 || axes_.size() == 1 || row.stride != 1 || 16 % bytes != 0 ||
      (first | count | axes_[1].stride) % row.extent != 0) {
    return false;
  }
  const Axis column = axes_[1];
  for (std::int64_t done = 0; done < count / row.extent;) {
    const std::int64_t index = first / row.extent + done;
    const std::int64_t rows =
        std::min(column.extent - index % column.extent, count / row.extent - done);
    std::byte* memory = data_ + offset_of(index * row.extent) * width_;
    with_width(bytes,
               [&](auto width) { copy(width, done, memory, column.stride / row.extent, rows); });
    done += rows;
  }
  return true;
}

std::byte* Cursor::dense_in_a_run(std::int64_t first, std::int64_t count) const {
  const Axis row = axes_[0];
  if (row.stride != 1 || count > row.extent || first % row.extent + count > row.extent) {
    return nullptr;
  }
  return data_ + offset_of(first) * width_;
}

/// Short strided rows are read down their columns, in a few long runs instead of many short ones.
bool Cursor::gather_by_columns(std::int64_t first, std::int64_t count, std::byte* block) const {
  const Axis row = axes_[0];
  constexpr std::int64_t least_rows = 4;
  if (axes_.size() < 2 || row.stride == 1 || row.extent > longest_short_row ||
      count < least_rows * row.extent || axes_[1].extent < std::max(least_rows, row.extent)) {
    return false;
  }
  const Axis column = axes_[1];
  const std::int64_t plane = row.extent * column.extent;
  with_width(width_, [&](auto width) {
    for (std::int64_t done = 0; done < count;) {
      const std::int64_t end = std::min(count, done + plane - (first + done) % plane);
      for (std::int64_t k = done; k < std::min(done + row.extent, end); ++k) {
        const std::byte* from = data_ + offset_of(first + k) * width;
        const std::int64_t length = core::divide_up(end - k, row.extent);
        if (column.stride == 1 && row.stride != 0) {
          for (std::int64_t at = 0; at < length * width; at += 64) {
            __builtin_prefetch(from + (2 * length * width + at));
          }
        }
        copy_run<width>(block + k * width, row.extent, from, column.stride, length);
      }
      done = end;
    }
  });
  return true;
}

const std::byte* Cursor::gather(std::int64_t first, std::int64_t count, std::byte* block) {
  if (panel_ != nullptr) return from_panel(first, count);
  // A broadcast row or value is the same block again and again.
  const std::int64_t phase = first % period_;
  if (block == held_block_ && phase == held_first_ && count <= held_count_) return block;
  held_block_ = block;
  held_first_ = phase;
  held_count_ = count;
  const auto copy_rows = [&](auto width, auto done, auto* memory, auto pitch, auto rows) {
    copy_run<width>(block + done * width, 1, memory, pitch, rows);
  };
  if (as_wide_elements(first, count, copy_rows) || gather_by_columns(first, count, block)) {
    return block;
  }
  with_width(width_, [&](auto width) {
    for_each_run(first, count,
                 [=, data = data_, stride = axes_[0].stride](std::int64_t done, std::int64_t offset,
                                                             std::int64_t length) {
                   copy_run<width>(block + done * width, 1, data + offset * width, stride, length);
                 });
  });
  return block;
}

void Cursor::store(std::int64_t first, std::int64_t count, const std::byte* block) const {
  const auto copy_rows = [&](auto width, auto done, auto* memory, auto pitch, auto rows) {
    copy_run<width>(memory, pitch, block + done * width, 1, rows);
  };
  if (as_wide_elements(first, count, copy_rows)) return;
  with_width(width_, [&](auto width) {
    for_each_run(first, count,
                 [=, data = data_, stride = axes_[0].stride](std::int64_t done, std::int64_t offset,
                                                             std::int64_t length) {
                   copy_run<width>(data + offset * width, stride, block + done * width, 1, length);
                 });
  });
}

void Cursor::indices(std::int64_t first, std::int64_t count, std::int64_t* block) const {
  for_each_run(first, count,
               [=, origin = origin_, stride = axes_[0].stride](
                   std::int64_t done, std::int64_t offset, std::int64_t length) {
                 for (std::int64_t i = 0; i < length; ++i)
                   block[done + i] = origin + offset + i * stride;
               });
}

std::int64_t Cursor::transposed_row() const {
  // A short row keeps its few cache lines from one row to the next without help.
  const bool transposed = axes_.size() > 1 && axes_[0].extent > longest_short_row &&
                          axes_[1].stride != 0 &&
                          std::abs(axes_[1].stride) < std::abs(axes_[0].stride);
  return transposed ? axes_[0].extent : 0;
}

void Cursor::use_panel(std::byte* panel, std::int64_t rows, std::int64_t pitch_bytes) {
  panel_ = panel;
  panel_rows_ = rows;
  panel_pitch_ = pitch_bytes;
}

const std::byte* Cursor::from_panel(std::int64_t first, std::int64_t count) {
  const Axis row = axes_[0];
  const Axis column = axes_[1];
  const std::int64_t ahead = first - held_first_;
  if (ahead >= 0 && ahead % row.extent == 0 && ahead / row.extent < held_rows_ &&
      count <= held_count_) {
    return panel_ + ahead / row.extent * panel_pitch_;
  }
  held_first_ = first;
  held_count_ = count;
  held_rows_ = std::min(panel_rows_, column.extent - first / row.extent % column.extent);
  with_width(width_, [&, panel = panel_, rows = held_rows_](auto width) {
    copy_transposed<width>(panel, panel_pitch_ / width, data_ + offset_of(first) * width,
                           row.stride, column.stride, count, rows);
  });
  return panel_;
}

}  // namespace shardwise::backend::cpu
