#include "ops/shape/splice.hpp"

#include <utility>

#include <shardwise/creation.hpp>
#include <shardwise/manipulation.hpp>
#include <shardwise/reduction.hpp>

#include "array/handle.hpp"
#include "collective/reshard.hpp"
#include "ops/align.hpp"
#include "ops/range_along.hpp"
#include "stream/streamed.hpp"

namespace shardwise::ops {
namespace {

Array compute_splice(const Splice& splice, arrays::Inputs inputs) {
  const arrays::Distribution& to = splice.distribution;
  bool moves = to.cuts(splice.axis);
  for (const Array& input : inputs) {
    const arrays::Handle& x = arrays::handle_of(splice.name, input);
    check_operand(splice.name, x, to);
    moves = moves || !x.distribution.covers(to);
  }
  const auto plan = [&] {
    collective::Assembly assembly = {
        {}, arrays::peek(splice.name, inputs[0]).shape, to, splice.dtype};
    core::Dims offset(assembly.shape.size(), 0);
    core::Slice slice = core::resolve(splice.name, {}, assembly.shape);
    assembly.parts.reserve(splice.runs.size());
    for (const Run& run : splice.runs) {
      slice[splice.axis] = {run.start, run.step, run.count};
      assembly.parts.push_back({arrays::peek(splice.name, inputs[run.source]), slice, offset});
      offset[splice.axis] += run.count;
    }
    assembly.shape[splice.axis] = offset[splice.axis];
    return assembly;
  };
  const graph::NodePtr node =
      moves ? collective::assemble(to.group(), comm::Call(splice.name).with("along", splice.axis),
                                   plan)
            : collective::assemble_here(plan());
  return arrays::make_array(graph::detach(node), to);
}

/// No value if a source cannot take part.
Array streamed_splice(const Splice& splice, arrays::Inputs inputs) {
  const stream::Limits limits = stream::limits_of(inputs);
  std::vector<stream::SourcePtr> sources;
  for (const Array& x : inputs) {
    check_operand(splice.name, x, splice.distribution);
    if (!sources.emplace_back(stream::source_of(splice.name, x, limits))) return {};
  }
  return stream::make_streamed(
      stream::spliced(splice.name, std::move(sources), splice.axis, splice.runs, splice.dtype),
      splice.distribution);
}

/// For each source, its runs and where each starts in the result.
using RunsBySource = std::vector<std::vector<std::pair<Run, std::int64_t>>>;

RunsBySource runs_by_source(const Splice& splice, std::size_t sources) {
  RunsBySource runs(sources);
  std::int64_t at = 0;
  for (const Run& run : splice.runs) {
    if (run.count > 0) runs[run.source].emplace_back(run, at);
    at += run.count;
  }
  return runs;
}

Array splice_derivative(int axis, const RunsBySource& runs, const arrays::Backward& back) {
  const Array& source = back.inputs[back.input];
  Array total;
  for (const auto& [run, at] : runs[back.input]) {
    Array part = back.cotangent.slice(ops::range_along(axis, at, run.count));
    if (run.step == 0) part = sum(part, axis, {.keepdims = true});
    if (run.step < 0) part = flip(part, axis);
    if (const std::int64_t count = part.shape()[axis]; count < source.shape()[axis]) {
      Array spread = zeros_like(source);
      spread.set(ops::range_along(axis, run.step < 0 ? run.start - count + 1 : run.start, count),
                 part);
      part = spread;
    }
    total = total.has_value() ? total + part : part;
  }
  return total;
}

}  // namespace

Array spliced(const Splice& splice, arrays::Inputs sources) {
  if (stream::any_is_streamed(sources)) {
    if (Array joined = streamed_splice(splice, sources); joined.has_value()) return joined;
  }
  if (!arrays::is_recording()) return compute_splice(splice, sources);
  return arrays::primitive(
      splice.name, arrays::Replay::captured, sources,
      [splice](arrays::Inputs in) { return compute_splice(splice, in); },
      [axis = splice.axis, runs = runs_by_source(splice, sources.size())](
          const arrays::Backward& back) { return splice_derivative(axis, runs, back); });
}

}  // namespace shardwise::ops
