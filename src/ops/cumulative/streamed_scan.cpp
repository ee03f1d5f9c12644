// A tile of a long scan starts from the total of all that lies before it. That total comes from the
// tile before, or else from the nearest of some marks, which a pass of their own has found.

#include "ops/cumulative/streamed_scan.hpp"

#include <algorithm>
#include <map>
#include <memory>

#include <shardwise/elementwise.hpp>
#include <shardwise/manipulation.hpp>
#include <shardwise/reduction.hpp>

#include "core/tiling.hpp"
#include "ops/dtypes.hpp"
#include "ops/range_along.hpp"
#include "stream/plan.hpp"
#include "stream/streamed.hpp"

namespace shardwise::ops {
namespace {

class LongScan {
 public:
  LongScan(stream::SourcePtr terms, int axis, bool multiplies, std::int64_t spacing,
           std::function<Array(const Array&)> scan)
      : terms_(std::move(terms)),
        axis_(axis),
        multiplies_(multiplies),
        spacing_(spacing),
        scan_(std::move(scan)) {}

  /// The terms, and the mark before them if there is one.
  stream::Requests requests(core::Slice slice) const {
    slice[axis_] = {slice[axis_].start, 1, stream::span_of(slice[axis_])};
    stream::Requests requests = {{0, slice}};
    if (const std::int64_t marks = slice[axis_].start / spacing_; marks > 0) {
      slice[axis_] = {marks - 1, 1, 1};
      requests.push_back({1, slice});
    }
    return requests;
  }

  graph::NodePtr make(const core::Slice& slice, stream::Parts parts) {
    const std::int64_t start = slice[axis_].start;
    const std::int64_t length = parts[0]->shape[axis_];
    Carry from = {start / spacing_ * spacing_,
                  parts.size() > 1 ? arrays::make_array(parts[1]) : Array()};
    std::vector<Carry>& known = carries_of(slice);
    for (const Carry& carry : known) {
      if (carry.position > from.position && carry.position <= start) from = carry;
    }
    for (core::Slice earlier = slice; from.position < start;) {
      const std::int64_t step = std::max(length, terms_->grain[axis_]);
      earlier[axis_] = {from.position, 1, (start - from.position - 1) % step + 1};
      from = after(from, scanned(from, stream::make_part(terms_, earlier)));
    }
    const Array totals = scanned(from, parts[0]);
    // The next tile may overlap this one, as it does under `diff`.
    known = {from, after(from, totals)};
    core::Slice wanted = stream::whole_slice(parts[0]->shape);
    wanted[axis_] = {0, slice[axis_].step, slice[axis_].count};
    return graph::cast(stream::part_of(arrays::handle_of("cumsum", totals).node, wanted),
                       terms_->dtype);
  }

 private:
  struct Carry {
    std::int64_t position;
    Array total;  ///< Of the entries before it. It has no value at 0.
  };

  Array scanned(const Carry& from, const graph::NodePtr& terms) const {
    Array own = scan_(arrays::make_array(graph::cast(terms, carried_type(terms->dtype))));
    if (!from.total.has_value()) return own;
    return multiplies_ ? from.total * own : from.total + own;
  }

  Carry after(const Carry& from, const Array& totals) const {
    const std::int64_t length = totals.shape()[axis_];
    Carry next = {from.position + length, totals.slice(range_along(axis_, length - 1, 1)).copy()};
    evaluate({next.total});
    return next;
  }

  std::vector<Carry>& carries_of(core::Slice lines) {
    lines.erase(axis_);
    std::vector<std::int64_t> key;
    for (const core::Stride& along : lines)
      key.insert(key.end(), {along.start, along.step, along.count});
    if (!carries_.contains(key)) {
      // Another pass may cut the lines differently.
      const std::int64_t count = core::volume(core::sliced_extents(lines));
      if ((held_ += count) > 2 * core::volume(terms_->shape) / terms_->shape[axis_]) {
        carries_.clear();
        held_ = count;
      }
    }
    return carries_[key];
  }

  stream::SourcePtr terms_;
  int axis_;
  bool multiplies_;
  std::int64_t spacing_;
  std::function<Array(const Array&)> scan_;
  std::map<std::vector<std::int64_t>, std::vector<Carry>> carries_;
  std::int64_t held_ = 0;
};

/// The totals up to each multiple of `spacing`.
stream::SourcePtr marks_of(const Array& x, int axis, bool multiplies, std::int64_t spacing,
                           const std::function<Array(const Array&)>& scan) {
  const std::int64_t count = (x.shape()[axis] - 1) / spacing;
  const Shape whole = x.shape();
  std::vector<std::int64_t> shape(whole.begin(), whole.end());
  shape[axis] = count;
  shape.insert(shape.begin() + axis + 1, spacing);
  const Array blocks = reshape(x.slice(range_along(axis, 0, count * spacing)), shape);
  const Array totals =
      (multiplies ? prod : sum)(blocks, axis + 1, {.dtype = carried_type(x.dtype())});
  const stream::Limits limits = stream::limits_of({&x, 1});
  const std::optional<Communicator> comm =
      stream::sharers(arrays::peek("cumsum", x).distribution, limits);
  // They are small, and are gathered whatever the budget is.
  stream::SourcePtr source = stream::source_of("cumsum", totals, {});
  if (source->is_lazy) source = stream::held(source, comm);
  const Array all = stream::make_streamed(source, {});
  return stream::source_of("cumsum", scan(arrays::make_array(arrays::values_of("cumsum", all))),
                           {});
}

}  // namespace

Array streamed_scan(const char* name, const Array& x, int axis, bool multiplies,
                    const std::function<Array(const Array&)>& scan) {
  const arrays::Handle& handle = arrays::peek(name, x);
  const stream::SourcePtr terms = stream::own_source(x);
  const std::int64_t extent = handle.shape[axis];
  const std::int64_t lines = x.size() / extent;
  if (stream::lines_fit_a_tile(x, core::axis_bit(axis)) ||
      !terms->limits.may_hold(lines * core::width_of(carried_type(x.dtype())))) {
    return stream::along_axes(x, {name, handle.shape, handle.distribution,
                                  [scan](arrays::Inputs in) { return scan(in[0]); },
                                  core::axis_bit(axis), stream::Footprint::triple});
  }
  // The marks together are no larger than a tile, and lie at least a tile apart.
  const std::int64_t grain = terms->grain[axis];
  const std::int64_t rows = std::max<std::int64_t>(terms->limits.tile / lines, 1);
  const std::int64_t spacing =
      core::divide_up(std::max(rows, core::divide_up(extent, rows)), grain) * grain;
  std::vector<stream::SourcePtr> inputs = {terms};
  if (spacing < extent) inputs.push_back(marks_of(x, axis, multiplies, spacing, scan));
  const auto running = std::make_shared<LongScan>(terms, axis, multiplies, spacing, scan);
  return stream::make_streamed(
      stream::share({name, handle.shape, x.dtype(), x.device(), terms->grain,
                     stream::Footprint::triple, inputs,
                     [running](const core::Slice& slice) { return running->requests(slice); },
                     [running](const core::Slice& slice, stream::Parts parts) {
                       return running->make(slice, parts);
                     }}),
      handle.distribution);
}

}  // namespace shardwise::ops
