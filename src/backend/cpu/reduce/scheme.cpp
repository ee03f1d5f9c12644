#include "backend/cpu/reduce/scheme.hpp"

#include <algorithm>
#include <bit>

#include "backend/backend.hpp"
#include "backend/cpu/reduce/table.hpp"
#include "core/tiling.hpp"

namespace shardwise::backend::cpu {

Scheme::Scheme(const program::Launch& launch, bool order_matters) {
  constexpr std::int64_t shallow = 63;
  constexpr std::int64_t small_matrix = 512;
  constexpr std::int64_t longest_run = 8192;
  constexpr std::int64_t few_lanes = 16;
  // Memory serves several streams faster than one. Rows of the first length lie on different pages,
  // and those of the second are long enough for the processor to run ahead in each.
  constexpr std::int64_t page_lanes = 512;
  constexpr std::int64_t stream_lanes = 2048;
  constexpr std::int64_t widest_strip = 4096;

  const core::Dims& extents = launch.extents;
  const auto reduced = [&](std::size_t axis) { return core::has_axis(launch.reduced, axis); };
  std::size_t first_inner = extents.size();
  for (; first_inner > 0 && !reduced(first_inner - 1); --first_inner) {
    inner *= extents[first_inner - 1];
  }
  for (std::size_t axis = 0; axis < extents.size(); ++axis) {
    if (axis < first_inner) (reduced(axis) ? depth : outer) *= extents[axis];
    if (!reduced(axis)) kept.push_back(static_cast<std::int64_t>(axis));
    if (!reduced(axis) && axis < first_inner) order.push_back(static_cast<std::int64_t>(axis));
  }
  for (std::size_t axis = 0; axis < extents.size(); ++axis) {
    if (reduced(axis) || axis >= first_inner) order.push_back(static_cast<std::int64_t>(axis));
  }

  if (order_matters && outer >= 4 && inner == 1 && depth > shallow && depth <= longest_run) {
    copies = run_copies;
  }
  side_by_side = outer >= 4 && depth > 0 && inner < few_lanes &&
                 (depth <= shallow || depth * inner <= small_matrix || copies > 1);
  if (side_by_side) return;

  if (depth > shallow) {
    // A lane should take many terms, for its share of the merging to be small.
    const std::int64_t size = depth * inner;
    const std::int64_t lanes =
        std::max(std::clamp(size / (order_matters ? 16 : 64), few_lanes, page_lanes),
                 std::min(size / 512, stream_lanes));
    const std::int64_t most = std::clamp<std::int64_t>(lanes / inner, 1, depth / row_group);
    copies = static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(most)));
  }
  strip = std::min(inner, widest_strip);
  strips_across = core::divide_up(inner, strip);
  // A chunk leaves a row of accumulators, which must stay small beside the rows that it read.
  const auto cuts = [&](std::int64_t tasks, std::int64_t least_chunk) {
    return std::min({tasks / strips(), depth * strip / least_chunk, depth / 512});
  };
  chunks = order_matters ? std::max(cuts(32, 1 << 16), cuts(256, 1 << 19))
                         : cuts(cpu_threads(), 1 << 16);
  chunks = std::max(chunks, 2 * depth / copies / most_lane_terms + 1);
  const std::int64_t group = copies * row_group;
  chunk_depth = core::divide_up(core::divide_up(depth, chunks), group) * group;
  if (chunks > 1) chunks = core::divide_up(depth, chunk_depth);
}

}  // namespace shardwise::backend::cpu
