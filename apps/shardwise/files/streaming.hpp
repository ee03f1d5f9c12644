// Taking two arrays through side by side, however each is stored.
#pragma once

#include <shardwise/streaming.hpp>

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>

#include "files/input.hpp"
#include "files/regions.hpp"
#include "frame/command.hpp"

namespace shardwise::command {

/// A subcommand that only moves or scans files. It stays on the CPU: the trip to a GPU would cost
/// more than the work.
class FileCommand : public ParallelCommand {
  RuntimeOptions runtime_options() const final { return {.device = DeviceChoice::cpu}; }
};

/// The values that a rank holds at a time on their way into or out of a temporary copy.
inline std::int64_t block_of(const Input& input) { return input.options().block.value_or(1 << 20); }

/// How another array is stored, which is read or written beside a source.
struct Counterpart {
  Extents grain;
  /// Whether tiles must be made of its grains. Otherwise they may be made of the source's.
  bool leads;
  /// Where the source may be kept on its way, if the two have no tiles in common.
  std::filesystem::path scratch_folder;
};

/// A chunk may be decoded so often before a temporary copy of the array costs less.
inline constexpr double most_visits_per_chunk = 3;

using RegionVisitor = std::function<void(const Region&)>;

/// Collective. `for_each_region` for the ranks of `comm`, with its progress shown.
void sweep(const Communicator& comm, const std::string& doing, const Extents& extents,
           const Extents& grain, std::int64_t block, const RegionVisitor& visit);

/// Collective. Calls `visit` with the stored numbers of `source`, and with where they lie in it. As
/// a rule that is once, with a streamed array. Chunks that cross the other array's go through a
/// temporary copy and come a region at a time, so that the time stays linear.
void take_beside(const Input& source, const Counterpart& other,
                 const std::function<void(const Region&, const Array&)>& visit);

}  // namespace shardwise::command
