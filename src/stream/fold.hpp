// Reductions of streamed arrays: one state that takes tiles, and merges with those of other ranks.
#pragma once

#include <functional>
#include <vector>

#include <shardwise/array.hpp>

#include "array/primitive.hpp"
#include "stream/job.hpp"

namespace shardwise::stream {

/// Local arrays, each with the shape of the part of the result that they are of.
using State = std::vector<Array>;

struct Fold {
  const char* name;  ///< A literal.
  core::Dims shape;  ///< Of the results.
  /// For each of their axes that of the space, or -1 for one that every state has whole.
  core::Dims from;
  /// The state of one tile, given the members' parts and where the tile lies.
  std::function<State(arrays::Inputs, const core::Box&)> start;
  /// Of tiles that come earlier in C order, and of later ones. If it is not set, tiles have whole
  /// those axes of the space that the results lack.
  std::function<State(const State&, const State&)> merge = {};
  /// Gives the results. If it is not set, they are the state.
  std::function<State(const State&)> finish = {};
  /// Takes a further tile into a state, where that is faster than `start` and `merge`.
  std::function<void(State&, arrays::Inputs, const core::Box&)> add = {};
  /// Further axes of the space that tiles have whole.
  core::AxisMask whole = 0;
  /// The bytes that `start` or `add` hold meanwhile, for each element of a tile.
  std::int64_t scratch_width = 0;
};

/// A fold whose results every rank gets. It is still to be submitted.
struct Folding {
  JobPtr job;
  std::vector<SourcePtr> results;
};

/// With `comm`, the ranks share the tiles. `fallbacks` is empty, or has for each result a source
/// that makes it a tile at a time; the job is then optional.
Folding make_fold(Space space, Fold fold, const std::optional<Communicator>& comm,
                  std::span<const SourcePtr> fallbacks = {});

/// The same values, which every rank will hold whole. It submits the job.
SourcePtr held(const SourcePtr& source, const std::optional<Communicator>& comm);

/// Zeros, in the dtypes of the members and with every extent 1.
std::vector<Array> stand_ins(const Space& space);

}  // namespace shardwise::stream
