// Whether a reduction merges the states of tiles or takes whole lines, and when it runs.

#include "stream/pass.hpp"
#include "stream/streamed.hpp"
#include "stream/tiles.hpp"
#include "stream/views.hpp"

namespace shardwise::stream {
namespace {

/// For each result, a source that makes a tile of it from whole lines.
std::vector<SourcePtr> by_lines(const SourcePtr& terms, const Reduction& reduction,
                                const core::Dims& kept) {
  Space space{terms->shape, {{terms, kept}}};
  for (const int axis : core::axes_in(reduction.axes)) space.shape[axis] = 1;
  const State samples = reduction.of_lines(stand_ins(space)[0]);
  std::vector<SourcePtr> sources;
  for (std::size_t k = 0; k < samples.size(); ++k) {
    const Blockwise lines{
        .name = reduction.name,
        .compute = [k, all = reduction.of_lines](arrays::Inputs in) { return all(in[0])[k]; },
        .footprint = Footprint::triple,
        .dtype = samples[k].dtype()};
    sources.push_back(blockwise(space, lines));
  }
  return sources;
}

}  // namespace

std::vector<Array> reduce(const Array& x, const Reduction& reduction) {
  const SourcePtr terms = own_source(x);
  const arrays::Distribution& cut = arrays::peek(reduction.name, x).distribution;
  const Limits& limits = terms->limits;
  const Space space = space_of(terms);
  Fold rule{reduction.name, terms->shape, space.members[0].axes, {}};
  for (const int axis : core::axes_in(reduction.axes)) {
    rule.shape[axis] = 1;
    rule.from[axis] = -1;
  }
  const core::Dims kept = rule.from;
  const std::optional<Communicator> comm = sharers(cut, limits);
  const std::int64_t size = core::volume(rule.shape);
  std::vector<SourcePtr> results;

  if (!fits_a_tile(space, reduction.axes)) {
    if (reduction.start) {
      Fold merging = rule;
      merging.start = [start = reduction.start](arrays::Inputs in, const core::Box& tile) {
        return start(in[0], tile);
      };
      merging.merge = reduction.merge;
      merging.finish = reduction.finish;
      const Folding folding = make_fold(space, std::move(merging), comm);
      const core::Dims one(terms->shape.size(), 1);
      if (size == 1 || folding.job->bytes(one) <= limits.budget / 2) {
        submit(folding.job);
        results = folding.results;
      }
    }
    if (results.empty() && can_load(x)) return {};
  }
  if (results.empty()) {
    results = by_lines(terms, reduction, kept);
    std::int64_t bytes = 0;
    for (const SourcePtr& result : results) bytes += bytes_of(*result);
    // Every rank would otherwise read all of the array for a result that is not split.
    const bool spans_ranks = (cut.axes() & reduction.axes) != 0;
    if (limits.may_hold(bytes) && (spans_ranks || size <= limits.tile)) {
      rule.start = [all = reduction.of_lines](arrays::Inputs in, const core::Box&) {
        return all(in[0]);
      };
      if (!is_postponing()) results.clear();
      const Folding folding = make_fold(space, std::move(rule), comm, results);
      submit(folding.job);
      results = folding.results;
    }
  }
  std::vector<Array> arrays;
  arrays.reserve(results.size());
  for (const SourcePtr& result : results)
    arrays.push_back(make_streamed(result, cut.only(~reduction.axes)));
  return arrays;
}

Array without_axes(const Array& reduced, core::AxisMask axes) {
  core::Dims kept;
  for (int axis = 0; axis < reduced.ndim(); ++axis) {
    if (!core::has_axis(axes, axis)) kept.push_back(axis);
  }
  return make_streamed(permuted(own_source(reduced), kept),
                       arrays::peek("", reduced).distribution.permuted(kept));
}

}  // namespace shardwise::stream
