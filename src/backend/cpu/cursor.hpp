#pragma once

#include <cstddef>
#include <cstdint>

#include "core/dims.hpp"
#include "core/small_vector.hpp"
#include "program/program.hpp"

namespace shardwise::backend::cpu {

/// One operand seen as a flat sequence: position `p` is the `p`th that a walk over some of the
/// launch's axes meets. It turns a range of positions into a dense block and back, so that the
/// loops never see a stride.
class Cursor {
 public:
  /// `order` lists the axes to walk, the fastest last.
  Cursor(const program::Launch& launch, int operand, const core::Dims& order, DType dtype);

  /// The operand's own memory, if these positions are dense in it; otherwise null.
  std::byte* dense(std::int64_t first, std::int64_t count) const {
    return flat_ ? data_ + first * width_ : dense_in_a_run(first, count);
  }
  /// The elements as a dense block: in the operand's memory, or gathered into `block`, which must
  /// keep its contents until the next call.
  const std::byte* load(std::int64_t first, std::int64_t count, std::byte* block) {
    const std::byte* memory = dense(first, count);
    return memory != nullptr ? memory : gather(first, count, block);
  }
  void store(std::int64_t first, std::int64_t count, const std::byte* block) const;
  /// Writes the values of `Opcode::index`.
  void indices(std::int64_t first, std::int64_t count, std::int64_t* block) const;

  /// How many positions in a row lie side by side.
  std::int64_t dense_run() const { return axes_[0].stride == 1 ? axes_[0].extent : 1; }
  /// After how many positions the operand repeats itself.
  std::int64_t period() const { return period_; }
  /// The length of its rows if it is a transpose: far apart along a row, close down a column.
  /// Otherwise 0.
  std::int64_t transposed_row() const;
  /// Makes `load` fetch up to `rows` rows at once, into `panel`, so that each cache line of a
  /// transposed operand is read once. Loads must then go down the rows, and stay within one.
  void use_panel(std::byte* panel, std::int64_t rows, std::int64_t pitch_bytes);

 private:
  struct Axis {
    std::int64_t extent;
    std::int64_t stride;
  };

  std::int64_t offset_of(std::int64_t position) const;
  std::byte* dense_in_a_run(std::int64_t first, std::int64_t count) const;
  const std::byte* gather(std::int64_t first, std::int64_t count, std::byte* block);
  bool gather_by_columns(std::int64_t first, std::int64_t count, std::byte* block) const;
  const std::byte* from_panel(std::int64_t first, std::int64_t count);
  template <class Visit>
  void for_each_run(std::int64_t first, std::int64_t count, Visit visit) const;
  template <class Copy>
  bool as_wide_elements(std::int64_t first, std::int64_t count, Copy copy) const;

  /// The fastest first, and merged wherever this operand's strides allow. There is at least one.
  core::SmallVector<Axis, 3> axes_;
  std::byte* data_;
  std::int64_t origin_;
  std::int64_t width_;
  std::int64_t period_ = 1;
  bool flat_;

  // What was gathered last.
  std::byte* held_block_ = nullptr;
  std::int64_t held_first_ = 0;
  std::int64_t held_count_ = 0;
  std::int64_t held_rows_ = 0;

  std::byte* panel_ = nullptr;
  std::int64_t panel_rows_ = 0;
  std::int64_t panel_pitch_ = 0;
};

/// Fills `count` elements of that width with the one at `element`.
void fill(std::byte* block, const std::byte* element, std::int64_t width, std::int64_t count);

}  // namespace shardwise::backend::cpu
