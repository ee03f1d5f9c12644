#include "backend/cpu/reduce/unrolling.hpp"

#include <algorithm>

#include "backend/cpu/reduce/table.hpp"

namespace shardwise::backend::cpu {
namespace {

using program::Instruction;
using program::Opcode;
using program::Operation;
using program::Reducer;

/// Whether it is the same in every row.
bool is_common(const Job& job, const Instruction& instruction) {
  if (program::computes(instruction)) return false;
  if (instruction.opcode == Opcode::scalar) return true;
  for (std::size_t axis = 0; axis < job.launch.extents.size(); ++axis) {
    const bool moves = job.launch.strides_of(instruction.args[0])[axis] != 0;
    if (moves && core::has_axis(job.launch.reduced, axis)) return false;
  }
  return true;
}

bool can_unroll(const Job& job, const Scheme& scheme) {
  constexpr std::int64_t least_lanes = 256;
  constexpr std::int64_t least_positions = 1 << 15;
  constexpr std::size_t most_instructions = 24;
  const auto& [code, stores, reductions] = job.program;
  if (job.generator == nullptr || !stores.empty() || code.size() < 2 ||
      code.size() > most_instructions || scheme.strip * scheme.copies < least_lanes ||
      scheme.depth < row_group * scheme.copies ||
      core::volume(job.launch.extents) < least_positions) {
    return false;
  }
  for (int i = 0; i < std::ssize(code); ++i) {
    if (program::computes(code[i]) && !job.generator->takes(job.program, i)) return false;
  }
  return std::ranges::all_of(reductions, [&](const program::Reduction& reduction) {
    const Instruction& terms = job.program.code[reduction.value];
    return program::computes(terms) && core::is_float(terms.type) &&
           (reduction.reducer == Reducer::sum || reduction.reducer == Reducer::min ||
            reduction.reducer == Reducer::max);
  });
}

class Unroller {
 public:
  Unroller(const Job& job, Unrolling& unrolling)
      : job_(job), unrolling_(unrolling), values_(job.program.code.size(), -1) {}

  /// For each reduction, the value that combines rows [first, first + count) as a balanced tree.
  core::SmallVector<int, 2> combined(int first, int count) {
    if (count == 1) return one_row(first);
    core::SmallVector<int, 2> results = combined(first, count / 2);
    const core::SmallVector<int, 2> others = combined(first + count / 2, count / 2);
    for (std::size_t i = 0; i < results.size(); ++i) {
      const Reducer reducer = job_.program.reductions[i].reducer;
      const Operation operation = reducer == Reducer::sum   ? Operation::add
                                  : reducer == Reducer::min ? Operation::minimum
                                                            : Operation::maximum;
      const DType type = unrolling_.program.code[others[i]].type;
      results[i] = emit({Opcode::apply, operation, type, {results[i], others[i], -1}}, 0);
    }
    return results;
  }

 private:
  int emit(const Instruction& instruction, int row) {
    unrolling_.program.code.push_back(instruction);
    unrolling_.row_of.push_back(row);
    return static_cast<int>(unrolling_.row_of.size()) - 1;
  }

  core::SmallVector<int, 2> one_row(int row) {
    const auto& code = job_.program.code;
    for (std::size_t i = 0; i < code.size(); ++i) {
      if (row > 0 && is_common(job_, code[i])) continue;
      Instruction copy = code[i];
      for (int& arg : copy.args) {
        if (arg >= 0 && program::computes(copy)) arg = values_[arg];
      }
      values_[i] = emit(copy, row);
    }
    core::SmallVector<int, 2> terms;
    for (const program::Reduction& reduction : job_.program.reductions) {
      const int value = values_[reduction.value];
      const bool widens =
          reduction.reducer == Reducer::sum && code[reduction.value].type != float64;
      terms.push_back(
          widens ? emit({.opcode = Opcode::cast, .type = float64, .args = {value, -1, -1}}, row)
                 : value);
    }
    return terms;
  }

  const Job& job_;
  Unrolling& unrolling_;
  core::SmallVector<int, 16> values_;  ///< Of the original's instructions, in the last row.
};

}  // namespace

std::optional<Unrolling> unroll_rows(const Job& job, const Scheme& scheme) {
  if (!can_unroll(job, scheme)) return std::nullopt;
  const auto streams = std::ranges::count_if(job.program.code, [&](const Instruction& instruction) {
    return instruction.opcode == Opcode::load && !is_common(job, instruction);
  });
  // More than eight streams are slower than one.
  if (streams > 4) return std::nullopt;
  Unrolling unrolling = {streams <= 1 ? row_group : 2, {}, {}};
  const core::SmallVector<int, 2> values = Unroller(job, unrolling).combined(0, unrolling.rows);
  unrolling.program.reductions = job.program.reductions;
  for (std::size_t i = 0; i < values.size(); ++i) unrolling.program.reductions[i].value = values[i];
  return unrolling;
}

}  // namespace shardwise::backend::cpu
