// For a build without a code generator: each instruction runs its own loop.

#include "backend/cpu/fused/stages.hpp"

namespace shardwise::backend::cpu {

bool is_fusible(const program::Program& /*program*/, int /*instruction*/) { return false; }

std::unique_ptr<FusedLoop> compile(const program::Program& /*program*/, const Stage& /*stage*/) {
  return nullptr;
}

}  // namespace shardwise::backend::cpu
