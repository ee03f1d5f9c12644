#include <algorithm>
#include <cstdlib>
#include <numeric>

#include "backend/cpu/cpu.hpp"
#include "backend/cpu/loop_nest.hpp"
#include "backend/cpu/threads.hpp"
#include "core/tiling.hpp"

namespace shardwise::backend::cpu {
namespace {

constexpr std::int64_t panel_rows = 64;
constexpr std::int64_t least_run_bytes = 768;
// Below this, finding a program's loop costs more than it saves.
constexpr std::int64_t least_nest_positions = 64;

/// How the positions are cut into blocks: rows of `row` positions, `band` rows at a time, and each
/// band from left to right in blocks of `block`. Dense operands make one row.
struct Tiling {
  core::Dims order;
  std::int64_t row;
  std::int64_t band = 1;
  std::int64_t block;
};

/// Moves the axis along which `operand` is densest to the second-fastest place.
core::Dims order_for_panels(const program::Launch& launch, int operand, core::Dims order) {
  const std::int64_t* strides = launch.strides_of(operand);
  std::size_t densest = order.size() - 1;
  for (std::size_t axis = 0; axis < order.size(); ++axis) {
    if (strides[axis] != 0 && std::abs(strides[axis]) < std::abs(strides[densest])) densest = axis;
  }
  if (densest + 2 < order.size()) {
    std::rotate(order.begin() + densest, order.begin() + densest + 1, order.end() - 1);
  }
  return order;
}

Tiling choose_tiling(const Job& job, std::int64_t positions) {
  const std::int64_t capacity = block_capacity(job.program);
  Tiling tiling = {.order = core::Dims(job.launch.extents.size()),
                   .row = positions,
                   .block = std::min(capacity, positions)};
  std::iota(tiling.order.begin(), tiling.order.end(), 0);
  if (positions <= capacity || tiling.order.size() < 2) return tiling;

  std::int64_t period = 1;
  std::int64_t run = positions;
  const auto note_run = [&](const Cursor& cursor, DType type) {
    if (cursor.dense_run() * core::width_of(type) >= least_run_bytes) {
      run = std::min(run, cursor.dense_run());
    }
  };
  for (const program::Store& store : job.program.stores) {
    const DType type = job.program.code[store.value].type;
    note_run(Cursor(job.launch, store.operand, tiling.order, type), type);
  }
  for (const program::Instruction& load : job.program.code) {
    if (load.opcode != program::Opcode::load) continue;
    const core::Dims order = order_for_panels(job.launch, load.args[0], tiling.order);
    if (const std::int64_t row =
            Cursor(job.launch, load.args[0], order, load.type).transposed_row()) {
      return {order, row, panel_rows, std::min(capacity, row)};
    }
    const Cursor cursor(job.launch, load.args[0], tiling.order, load.type);
    if (cursor.period() <= capacity) {
      period = std::max(period, cursor.period());
    } else {
      note_run(cursor, load.type);
    }
  }
  // Blocks that stay within the rows of a slice need no gathering.
  if (run < positions && period == 1) return {tiling.order, run, 1, std::min(2 * capacity, run)};
  // Blocks of whole periods let a broadcast row be gathered once.
  tiling.block = capacity / period * period;
  return tiling;
}

bool run_as_loop_nest(const Job& job, std::int64_t positions) {
  const auto is_computed = [&](const program::Store& store) {
    return program::computes(job.program.code[store.value]);
  };
  // Blocks are made for copies of every kind.
  if (positions < least_nest_positions || !std::ranges::all_of(job.program.stores, is_computed)) {
    return false;
  }
  const LoopNest nest(job, false);
  // They can also send their results round the caches.
  if (!nest.exists() || (nest.rows() == 1 && !nest.is_in_place() && comes_from_memory(job))) {
    return false;
  }
  nest.run();
  return true;
}

}  // namespace

void run_elementwise(const Job& job) {
  const std::int64_t positions = core::volume(job.launch.extents);
  if (run_as_one_loop(job, positions) || run_as_loop_nest(job, positions)) return;
  const Tiling tiling = choose_tiling(job, positions);
  const std::int64_t rows = positions / tiling.row;
  const std::int64_t across = core::divide_up(tiling.row, tiling.block);
  const std::int64_t bands = core::divide_up(rows, tiling.band);

  share_out(bands * across, positions, [&](std::int64_t tile, std::int64_t end) {
    Evaluator evaluator(job, tiling.order, tiling.block);
    if (tiling.band > 1) evaluator.use_panels(tiling.row, tiling.band);
    for (; tile < end; ++tile) {
      const std::int64_t top = tile / across * tiling.band;
      const std::int64_t left = tile % across * tiling.block;
      const std::int64_t count = std::min(tiling.block, tiling.row - left);
      for (std::int64_t row = top; row < std::min(top + tiling.band, rows); ++row) {
        evaluator.run(row * tiling.row + left, count);
      }
    }
  });
}

}  // namespace shardwise::backend::cpu
