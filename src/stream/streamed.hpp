// What an operation does with streamed arrays. One that has no rule here gets their values from
// `arrays::handle_of`, which loads them.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "array/distribution.hpp"
#include "array/handle.hpp"
#include "array/primitive.hpp"
#include "stream/fold.hpp"

// A function that gives an Array gives one without a value where the work cannot stream, or is
// better done in memory. All are Collective if an operand is split.

namespace shardwise::stream {

/// Whether operations should apply their streaming rules to it. Never under `grad` or `jit`.
bool is_streamed(const Array& x);
bool any_is_streamed(arrays::Inputs arrays);
/// Null unless `x` is streamed, or is the result of a pass.
SourcePtr own_source(const Array& x);
/// For any array that is common to all ranks, or split and small enough to be gathered. Null for
/// others.
SourcePtr source_of(const char* name, const Array& x, const Limits& limits);
Limits limits_of(arrays::Inputs arrays);
Array make_streamed(SourcePtr source, const arrays::Distribution& distribution);
/// Whether work that streams slowly should load `x`: the budget has room for it, for a result like
/// it and for scratch memory.
bool can_load(const Array& x);
/// The ranks that share work on operands that are distributed so, if it is more than this one.
std::optional<Communicator> sharers(const arrays::Distribution& distribution, const Limits& limits);

struct Operand {
  Array x;
  core::Dims axes;  ///< As in Space::Member.
};
/// With its axes matched from the last, as in broadcasting.
Operand broadcast(const Array& x, std::size_t ndim);
/// Nothing if an operand has no source. Small operands that many tiles need get a pass first.
std::optional<Space> space_of(const char* name, const core::Dims& shape,
                              std::span<const Operand> operands);

using TileFunction = std::function<Array(arrays::Inputs)>;

/// An operation that makes each tile of its result by itself from the operands' tiles.
struct Blockwise {
  const char* name;
  /// These two are of the result, and are not needed where a Space is given.
  core::Dims shape = {};
  arrays::Distribution distribution = {};
  TileFunction compute = {};
  /// The axes of the result that `compute` gives whole.
  core::AxisMask whole = 0;
  Footprint footprint = Footprint::single;
  /// If it is not set, `compute` is tried on zeros.
  std::optional<DType> dtype = {};
  std::optional<Device> device = {};
};
SourcePtr blockwise(const Space& space, const Blockwise& operation);
Array blockwise(std::span<const Operand> operands, const Blockwise& operation);
/// The same with all operands broadcast to the result.
Array elementwise(arrays::Inputs operands, const Blockwise& operation);
/// For work such as a sort, which needs the axes `operation.whole` of `x` whole.
Array along_axes(const Array& x, const Blockwise& operation);

/// Submits the fold. Its results get that distribution.
std::vector<Array> fold(std::span<const Operand> operands, const core::Dims& shape, Fold rule,
                        const arrays::Distribution& distribution);

/// A reduction over some axes of `x`, with these kept at extent 1.
struct Reduction {
  const char* name;
  core::AxisMask axes;
  /// The results for whole lines.
  std::function<State(const Array&)> of_lines;
  /// The members of a Fold, for lines that lie in several tiles. They may be unset.
  std::function<State(const Array&, const core::Box&)> start = {};
  std::function<State(const State&, const State&)> merge = {};
  std::function<State(const State&)> finish = {};
};
/// Empty where the work is better done in memory.
std::vector<Array> reduce(const Array& x, const Reduction& reduction);
/// A result of `reduce` without those axes. It keeps its source.
Array without_axes(const Array& reduced, core::AxisMask axes);
/// Whether a tile can have these axes whole at no great cost.
bool lines_fit_a_tile(const Array& x, core::AxisMask axes);

}  // namespace shardwise::stream
