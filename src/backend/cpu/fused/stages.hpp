#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "program/program.hpp"

// Runs of simple instructions, compiled at run time into one loop that keeps their values in
// registers. It gives the bits that the loops of loops.hpp give one after another.

namespace shardwise::backend::cpu {

/// The room of each of a launch's scalars in the table that a fused loop is given. It is filled
/// with copies of the scalar.
inline constexpr std::int64_t scalar_room = 32;

/// The machine code of a stage.
class FusedLoop {
 public:
  /// `blocks` are those of the stage's outputs and then of its inputs, none of which overlap.
  /// `count` is a positive multiple of `lanes`.
  using Entry = void (*)(const std::byte* const* blocks, const std::byte* scalars,
                         std::int64_t count);
  virtual ~FusedLoop() = default;

  Entry entry = nullptr;
  std::int64_t lanes = 0;
};

inline constexpr std::size_t most_stage_values = 32;

/// The casts and operations among instructions [begin, end).
struct Stage {
  int begin;
  int end;
  /// The values that are needed after it, and then those that it reads, but for scalars.
  std::vector<int> values;
  int outputs = 0;
  std::unique_ptr<FusedLoop> loop;
};

/// In order. They are compiled at a program's first use, and kept for a few hundred programs.
std::shared_ptr<const std::vector<Stage>> stages_of(const program::Program& program);

/// Runs a stage on any number of positions.
void run_stage(const program::Program& program, const Stage& stage, const std::byte* const* blocks,
               const std::byte* scalars, std::int64_t count);

// These two come from the code generator.

/// Whether that instruction can be part of a stage.
bool is_fusible(const program::Program& program, int instruction);
/// Null if the stage needs too many registers, or the system lets no new code run.
std::unique_ptr<FusedLoop> compile(const program::Program& program, const Stage& stage);

}  // namespace shardwise::backend::cpu
