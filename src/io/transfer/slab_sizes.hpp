// How much a rank moves at a time, unless the caller says.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>

#include <shardwise/device.hpp>

#include "backend/backend.hpp"
#include "comm/group.hpp"

namespace shardwise::io {

/// MPI-IO counts in int, and fails or hangs at 2 GiB.
inline constexpr std::size_t largest_slab_bytes = std::size_t{512} << 20;
inline constexpr std::int64_t usual_slab_bytes = 8 << 20;
/// The block of a local disk.
inline constexpr std::int64_t page_bytes = 4096;
/// From this length on, ranks do better to use the file each by itself than to exchange values.
inline constexpr std::int64_t long_run_bytes = 128 << 10;
/// Above this size, a chunk is read and written in parts where that can be done.
inline constexpr std::int64_t large_chunk_bytes = 64 << 20;

inline std::int64_t slab_or(const std::optional<std::size_t>& chosen, std::int64_t otherwise) {
  return chosen ? static_cast<std::int64_t>(*chosen) : otherwise;
}

/// The usual slab, or as far as is sensible one with a chunk for each thread.
inline std::int64_t slab_for_threads(std::int64_t threads, std::int64_t chunk_bytes) {
  return std::clamp<std::int64_t>(threads * chunk_bytes, usual_slab_bytes, 16 * usual_slab_bytes);
}

/// Collective. The same by rank 0's threads, for ranks that must cut the same tiles.
inline std::int64_t slab_for_all_threads(comm::Group& group, std::int64_t chunk_bytes) {
  std::int64_t threads = backend::cpu_threads();
  group.broadcast(&threads, sizeof threads, 0);
  return slab_for_threads(threads, chunk_bytes);
}

/// Between the cores of one node a slab should stay in their caches. Elsewhere latency counts more.
inline std::int64_t exchanged_slab_bytes(const comm::Group& group, const Device& device) {
  const bool stays_in_cache = group.node_count() == 1 && device.platform() == Platform::cpu;
  return stays_in_cache ? std::max<std::int64_t>(1 << 20, group.size() * (64 << 10))
                        : usual_slab_bytes;
}

}  // namespace shardwise::io
