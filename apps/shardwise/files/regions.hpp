// The regions in which an array goes into a temporary copy, and comes out of it.
#pragma once

#include <shardwise/partition.hpp>

#include <algorithm>
#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

namespace shardwise::command {

using Extents = std::vector<std::int64_t>;

/// The number of elements, or the largest int64 if there are more.
std::int64_t volume(const Extents& extents);

/// The position of element `flat`, in C order, of a box of those extents that starts at `offset`.
Extents place_in(const Extents& extents, std::int64_t flat, Extents offset);

/// A box of an array, and how the ranks share it.
struct Region {
  Extents offset = {};
  Extents extents = {};
  std::optional<int> axis = {};
  std::optional<Partition> partition = {};
};

/// Calls `visit` for disjoint regions that cover `extents`, with as long rows as can be. A rank's
/// share is made of whole grains: `per_rank` elements at most, or one grain if that is more.
void for_each_region(const Extents& extents, const Extents& grain, int ranks, std::int64_t per_rank,
                     const std::function<void(const Region&)>& visit);

/// How many ranks' shares of those regions meet one box of a grid of `boxes`, on average. That is
/// how often a chunk of that size would be decoded.
double visits_per_box(const Extents& extents, const Extents& grain, std::int64_t per_rank,
                      const Extents& boxes);

/// The largest box of at most `most` elements that is one run in C order.
Extents run_within(const Extents& extents, std::int64_t most);

/// The elements of a run that is read or written at full speed, where a rank holds `block`.
inline std::int64_t long_run(std::int64_t block) {
  return std::min<std::int64_t>(block / 16, 2048);
}

/// A multiple of `strict` that also covers `loose`, or as much of it as `most` elements allow.
Extents common_grain(Extents strict, const Extents& loose, std::int64_t most);

}  // namespace shardwise::command
