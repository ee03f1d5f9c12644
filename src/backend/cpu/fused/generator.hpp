// What a writer of machine code is asked for. There is one for x86-64 and one for 64-bit Arm.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>

#include "core/small_vector.hpp"
#include "program/program.hpp"

namespace shardwise::backend::cpu {

/// The room of each of a launch's scalars in the table that a fused loop is given. It is filled
/// with copies of the scalar.
inline constexpr std::int64_t scalar_room = 64;

inline constexpr std::size_t most_stage_values = 40;

/// The pointers through which a loop finds its values. Each leads to `count` rows.
struct StageRows {
  std::array<const std::byte*, most_stage_values> first;
  std::array<std::int64_t, most_stage_values> pitch;  ///< The bytes from one row to the next.
  std::int64_t count;
  /// A row's first position, below `lanes`. All vectors but the first and the last begin at
  /// multiples of `lanes`, so that a caller can align them to cache lines.
  std::int64_t start;
};

/// Where a loop reads or writes one value of its program.
struct Place {
  int value;
  int pointer;
  int displacement = 0;       ///< In bytes. Neighbours in a row share a pointer.
  bool is_broadcast = false;  ///< It has one element for a whole row.
};

/// The casts and operations among instructions [begin, end), as one loop.
struct LoopPlan {
  int begin = 0;
  int end = 0;
  /// Its outputs, and then the values that it reads, but for scalars.
  core::SmallVector<Place, 12> places = {};
  int outputs = 0;
  int pointers = 0;
  /// With 1, a row is a single position, so rows can follow any stride.
  int most_lanes = 16;
  /// Whether an output is an input too, so that no store may come before a load.
  bool is_in_place = false;
};

constexpr bool is_real(DType type) { return type == float32 || type == float64; }

/// Only values of these types can be broadcast, stored unchanged, or used in rows of one position.
constexpr bool is_word(DType type) { return !core::is_complex(type) && core::width_of(type) >= 4; }

class FusedLoop {
 public:
  FusedLoop() = default;
  FusedLoop(const FusedLoop&) = delete;
  FusedLoop& operator=(const FusedLoop&) = delete;
  virtual ~FusedLoop() = default;

  /// A row has `lanes` or more positions before `end`. Its first and last vectors may overlap their
  /// neighbours, so in place it must begin and end at multiples of `lanes`. It uses up the pointers
  /// and the count of `rows`.
  virtual void run(StageRows& rows, const std::byte* scalars, std::int64_t end) const = 0;

  std::int64_t lanes = 1;
};

struct Generator {
  /// Whether that cast or operation can be part of a loop.
  bool (*takes)(const program::Program& program, int instruction);
  /// Null if the plan needs too many registers, its rows are shorter than any vector, or the system
  /// lets no new code run.
  std::unique_ptr<FusedLoop> (*compile)(const program::Program& program, const LoopPlan& plan);
};

/// For this processor's vectors of that size; null if the build has none.
const Generator* generator_for(int vector_bytes);

}  // namespace shardwise::backend::cpu
