#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include <shardwise/dtype.hpp>
#include <shardwise/scalar.hpp>

#include "core/dims.hpp"
#include "core/small_vector.hpp"
#include "program/operations.hpp"

// The flat form of a fused kernel. A Program says what is computed for each element, and nothing
// about sizes, addresses or the values of scalars; a Launch says those.

namespace shardwise::program {

/// The most operands that a back end must be able to run.
inline constexpr std::size_t max_operands = 64;

enum class Opcode : std::uint8_t {
  load,    ///< The element of operand `args[0]`.
  index,   ///< The int64 `origin + sum(position * strides)` of operand `args[0]`; it has no memory.
  scalar,  ///< `Launch::scalars[args[0]]`.
  cast,    ///< `convert` of value `args[0]`.
  apply    ///< `operation` of the values `args`. It never sees a 16-bit float.
};

/// Instruction `i` defines value `i`, from earlier values.
struct Instruction {
  Opcode opcode = Opcode::load;
  Operation operation = Operation::add;
  DType type = bool_;  ///< Of the value it defines.
  std::array<int, 3> args = {-1, -1, -1};

  friend bool operator==(const Instruction&, const Instruction&) = default;
};

/// Whether its `args` are values.
constexpr bool computes(const Instruction& instruction) {
  return instruction.opcode == Opcode::cast || instruction.opcode == Opcode::apply;
}

/// Writes a value to an operand of its type, at every position. That memory may also be loaded, but
/// then only at the same position.
struct Store {
  int value;
  int operand;
};

/// Each writes `convert<type>(result)` to output 0. Further results go to the other outputs, as far
/// as there are any. The outputs' strides are 0 along the reduced axes.
enum class Reducer : std::uint8_t {
  /// Of int64 or uint64, wrapping; or of float32 or float64, with a float64 result, at least as
  /// accurate as pairwise summation, that is then divided by `Operand::divisor`.
  sum,
  /// Of int64, uint64, float32, float64 or complex values, in that type.
  product,
  /// `minimum` and `maximum`, of any type but the 16-bit floats. Of no elements they give the
  /// type's greatest and least value.
  min,
  max,
  /// The number of the first such term in the walk, and then the term, of int64, float32 or
  /// float64.
  /// NaN wins. Of no elements they give 0 and what `min` and `max` do.
  argmin,
  argmax,

  // The rest take float32 or float64, and work in float64.

  /// In one pass: the sum of squared deviations from the mean, over its `Operand::divisor`; then
  /// two
  /// that add up to the mean with more digits than one double has. Of no elements, all are 0.
  moments,
  /// The root of the sum of squares; then its small, medium and large parts, as
  /// `scalar::root_of_squares` takes them.
  norm,
  /// These leave NaNs out, and the first two give the count of the others as one more result. Where
  /// there are none, an extreme is NaN and its number -1.
  nan_sum,
  nan_moments,
  nan_min,
  nan_max,
  nan_argmin,
  nan_argmax,
  /// `sum`, with the same bits in any order and on any device: see accumulation.hpp.
  binned_sum,
  /// The same sum's six words, unrounded.
  binned_words,
  /// Takes such words as its int64 terms, and gives what `binned_sum` does.
  binned_total
};
inline constexpr int reducer_count = static_cast<int>(Reducer::binned_total) + 1;

struct Reduction {
  Reducer reducer;
  int value;
  DType type;  ///< Of output 0.
  /// Operands, and then -1 where there are no more.
  std::array<int, 6> outputs = {-1, -1, -1, -1, -1, -1};

  int output_count() const {
    int count = 0;
    for (const int output : outputs) count += output >= 0 ? 1 : 0;
    return count;
  }
};

struct Program {
  core::SmallVector<Instruction, 16> code;
  core::SmallVector<Store, 2> stores;
  core::SmallVector<Reduction, 2> reductions;
};

/// The type that a cast or an operation works on, even if that is `where`.
inline DType last_operand_type(const Program& program, const Instruction& instruction) {
  const bool casts = instruction.opcode == Opcode::cast;
  return program.code[instruction.args[casts ? 0 : info(instruction.operation).operands - 1]].type;
}

inline DType output_type(const Program& program, const Reduction& reduction, int output) {
  if (output == 0) return reduction.type;
  const bool integral =
      reduction.reducer == Reducer::binned_words || program.code[reduction.value].type == int64;
  return integral ? int64 : float64;
}

/// The bytes of one element of any dtype.
struct alignas(16) Bits {
  std::array<std::byte, 16> bytes = {};

  friend bool operator==(const Bits&, const Bits&) = default;
};
/// `number` cast to `dtype`.
Bits to_bits(const Scalar& number, DType dtype);

struct Operand {
  void* data = nullptr;     ///< The element at position 0; aligned to its real type's width.
  std::int64_t origin = 0;  ///< For `Opcode::index`.
  double divisor = 1;       ///< For a reduction's output.
};

struct Launch {
  /// The positions, with the axes in the order that suits memory best, the fastest last. Axes of
  /// extent 1 are left out, so there may be none. An extent of 0 comes only on a reduced axis, in a
  /// program without stores. No axes are merged, so the extents do not depend on what was fused.
  core::Dims extents;
  core::AxisMask reduced = 0;
  core::SmallVector<Operand, 8> operands;
  /// In elements, of any sign: a row of `extents.size()` for each operand.
  core::SmallVector<std::int64_t, 24> strides;
  core::SmallVector<Bits, 5> scalars;

  const std::int64_t* strides_of(int operand) const {
    return strides.data() + static_cast<std::size_t>(operand) * extents.size();
  }
};

}  // namespace shardwise::program
