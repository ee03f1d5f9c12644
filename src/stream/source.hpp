// The values of a streamed array, as a recipe for any part of it.
#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include <shardwise/communicator.hpp>

#include "core/selection.hpp"
#include "graph/graph.hpp"

// A source stands for a whole array, and any rank can make any part of it without a message. So the
// ranks share out the tiles of a pass as suits the file, however the array is said to be split.
// Every slice here has positive steps, drops no axis and is not empty.

namespace shardwise::stream {

class FileReader;
class Job;
struct Source;
using JobPtr = std::shared_ptr<Job>;
using SourcePtr = std::shared_ptr<const Source>;

/// What the ranks agreed on when they opened the files that a source comes from.
struct Limits {
  static constexpr std::int64_t none = std::numeric_limits<std::int64_t>::max();

  /// Where the two differ, it takes the stricter.
  void add(const Limits& other);
  /// Whether a result of that size may stay in every rank's memory without being asked to.
  bool may_hold(std::int64_t bytes) const { return bytes <= budget / 8; }

  std::int64_t tile = none;    ///< In elements.
  std::int64_t budget = none;  ///< In bytes.
  std::optional<Communicator> comm = {};
  /// The user has chosen the tile, so work streams even where loading would be faster.
  bool insists = false;
  /// The user has chosen the budget. Otherwise a load is tried even if the work on it may not fit.
  bool is_promised = false;
};

/// What a tile of a source costs in memory.
enum class Footprint {
  none,    ///< It is a part of something that is held anyway.
  view,    ///< It shares the memory of its input.
  single,  ///< At most its own bytes.
  triple   ///< As much again twice, for scratch memory or for reading ahead.
};

struct Request {
  std::size_t input;
  core::Slice slice;
};
using Requests = std::vector<Request>;
using Parts = std::span<const graph::NodePtr>;

struct Source {
  /// Whether a tile takes more than memory that is held already, or a pass is still to come.
  bool streams() const;

  const char* name;  ///< A literal.
  core::Dims shape;
  DType dtype;
  Device device;
  /// The extents of the smallest tile that is made at full speed.
  core::Dims grain;
  Footprint footprint;
  std::vector<SourcePtr> inputs = {};
  /// The parts of the inputs that a slice is made from.
  std::function<Requests(const core::Slice&)> requests = {};
  std::function<graph::NodePtr(const core::Slice&, Parts)> make = {};
  /// If set, it takes the place of those three.
  std::shared_ptr<FileReader> file = {};
  /// If set, it does too, unless the job is optional and nothing has come to need it.
  JobPtr job = {};
  std::size_t result = 0;  ///< Which of the job's.

  // `share` adds what the inputs have of these.

  Limits limits = {};
  /// Whether it stays a recipe even once its jobs are done.
  bool is_lazy = false;
  int depth = 0;
  /// Those that it reads without another job between.
  std::vector<JobPtr> jobs = {};
};

SourcePtr share(Source source);
/// For a node that every rank holds. Borrowed memory is copied now, since it may change.
SourcePtr in_memory(const graph::NodePtr& given);

inline std::int64_t bytes_of(const Source& source) {
  return core::volume(source.shape) * core::width_of(source.dtype);
}
inline core::Slice whole_slice(const core::Dims& shape) {
  return core::slice_of(core::whole_box(shape));
}
/// From the first index of a stride to its last.
inline std::int64_t span_of(const core::Stride& stride) {
  return (stride.count - 1) * stride.step + 1;
}
/// `graph::slice`, which gives `node` itself for all of it.
graph::NodePtr part_of(const graph::NodePtr& node, const core::Slice& slice);

}  // namespace shardwise::stream
