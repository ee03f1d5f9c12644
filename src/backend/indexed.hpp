// Moving rows that indices or a mask pick. Pointers are the device's.
#pragma once

#include <cstdint>

#include <shardwise/device.hpp>
#include <shardwise/dtype.hpp>

namespace shardwise::backend {

/// Dense memory of shape (outer, extent, row).
struct Rows {
  void* data;
  std::int64_t extent;
  /// The entry for each step, where a negative one counts from the end. Null: the step itself, or
  /// the only entry if the extent is 1.
  const std::int64_t* index = nullptr;
};

/// For each outer place and each of `count` steps, a row goes from one side to the other.
struct RowMove {
  Rows to;
  Rows from;
  std::int64_t count;
  std::int64_t outer;
  std::int64_t row_bytes;
};

/// What becomes of a row and its target. The first three take float32, float64, int64 and uint64,
/// and NaN wins. `replace` takes uint8 and uint32, as parts of any elements.
enum class Combine : std::uint8_t { add, minimum, maximum, replace };

std::int64_t scratch_rows(std::int64_t steps);

/// A mask is worked on in tiles of this many bools.
inline constexpr std::int64_t mask_tile = 2048;

struct Mask {
  const void* bools;
  std::int64_t size;

  std::int64_t tiles() const { return (size + mask_tile - 1) / mask_tile; }
};

/// What stands where a mask is true, packed. Tile `t` begins at element `starts[t]` of `to`.
struct Compaction {
  const std::int64_t* starts;
  void* to;
  /// Elements of 1, 2, 4 or 8 bytes. Null: their int64 places, counted from `origin`.
  const void* from = nullptr;
  std::int64_t width = sizeof(std::int64_t);
  std::int64_t origin = 0;
};
// Each platform's side of kernels.hpp.
namespace host_indexed {
void copy(const RowMove& move);
void combine(Combine how, DType dtype, const RowMove& move);
void count(const Mask& mask, std::int64_t* counts);
void compact(const Mask& mask, const Compaction& compaction);
}  // namespace host_indexed

namespace gpu_indexed {
void combine(const Device& device, Combine how, DType dtype, const RowMove& move, void* scratch);
void copy(const Device& device, const RowMove& move);
void count(const Device& device, const Mask& mask, std::int64_t* counts);
void compact(const Device& device, const Mask& mask, const Compaction& compaction);
}  // namespace gpu_indexed

}  // namespace shardwise::backend
