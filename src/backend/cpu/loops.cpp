// Compiled once for each instruction set, into the namespace that SHARDWISE_ISA names. Nothing here
// may call an inline function from outside that namespace, or the linker could give the whole
// library a copy that this processor cannot run.

#include "backend/cpu/loops.hpp"

#include "backend/cpu/element_loops.hpp"

namespace shardwise::backend::cpu::SHARDWISE_ISA {

extern const ReduceTable reduce_table;

namespace {

constexpr Loops collect_loops() {
  Loops loops = {};
  for (int type = 0; type < core::dtype_count; ++type) {
    const auto dtype = static_cast<DType>(type);
#define SHARDWISE_ROW(name, ...) \
  loops.apply[static_cast<int>(Operation::name)][type] = find_apply_loop<Operation::name>(dtype);
    SHARDWISE_OPERATIONS(SHARDWISE_ROW)
#undef SHARDWISE_ROW
    for (int from = 0; from < core::dtype_count; ++from) {
      loops.cast[type][from] = find_cast_loop(dtype, static_cast<DType>(from));
    }
  }
  loops.reduce = &reduce_table;
  loops.stream = stream;
  loops.fence = fence;
  loops.fuses = SHARDWISE_VECTOR_BYTES >= 32;
  return loops;
}

}  // namespace

extern const Loops loops;
constinit const Loops loops = collect_loops();

}  // namespace shardwise::backend::cpu::SHARDWISE_ISA
