#include "ops/shape/indexing.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include <shardwise/creation.hpp>

#include "array/primitive.hpp"
#include "collective/boxes.hpp"
#include "ops/shape/arguments.hpp"

namespace shardwise {

ops::SliceInPlace ops::slice_in_place(const arrays::Handle& x, core::Slice slice) {
  if (!x.distribution.is_split()) return {slice, core::sliced_extents(slice), x.distribution};

  const Communicator& comm = x.distribution.communicator();
  const Partition& partition = x.distribution.partition();
  core::Stride& along = slice[x.distribution.axis()];
  along.dropped = false;
  const auto axis = static_cast<int>(std::count_if(
      slice.begin(), &along, [](const core::Stride& stride) { return !stride.dropped; }));
  SliceInPlace part = {slice, core::sliced_extents(slice), x.distribution.on_axis(axis)};

  const auto held_by = [&](int rank) {
    return core::restrict_to(along, partition.begin(rank), partition.end(rank));
  };
  part.local[x.distribution.axis()] = held_by(comm.rank());
  if (along.count != partition.extent()) {
    std::vector<std::int64_t> counts(comm.size());
    for (int rank = 0; rank < comm.size(); ++rank) counts[rank] = held_by(rank).count;
    part.distribution =
        arrays::Distribution::split(comm, axis, Partition::from_counts(std::move(counts)));
  }
  return part;
}

namespace {

graph::NodePtr reversed(const graph::NodePtr& x, int axis) {
  if (x->shape[axis] < 2) return x;
  core::Slice turned;
  for (const std::int64_t extent : x->shape) turned.push_back({.count = extent});
  turned[axis] = {x->shape[axis] - 1, -1, x->shape[axis]};
  return graph::slice(x, turned);
}

Array sliced(const Array& whole, const Selection& selection) {
  const arrays::Handle& x = arrays::handle_of("slice", whole);
  core::Slice slice;
  ops::check_arguments("slice", x.distribution,
                       [&] { slice = core::resolve("slice", selection, x.shape); });
  const ops::SliceInPlace part = ops::slice_in_place(x, slice);
  const arrays::Distribution& cut = part.distribution;
  const auto piece = [&] { return graph::slice(x.node, part.local); };
  const core::Stride along = cut.is_split() ? slice[x.distribution.axis()] : core::Stride{};
  if (!along.dropped && along.step > 0) return arrays::make_array(piece(), cut);

  core::Dims indices;
  for (const core::Stride& stride : slice) {
    for (const std::int64_t number : {stride.start, stride.step, stride.count})
      indices.push_back(number);
  }
  comm::Call call("slice");
  call.with("shape", x.shape).with("starts, steps and counts", indices);
  call.with("axis", cut.axis()).with("partition", cut.partition()).with("index", along.dropped);
  // Long rows that only change their order travel as they lie, which needs no packing, and the
  // result looks at them backwards.
  const int axis = cut.axis();
  const bool mirrors =
      !along.dropped && core::volume({part.shape.begin() + axis + 1, part.shape.end()}) >= 64;
  const auto box_of = [&](int rank, bool turned) {
    core::Box box = cut.box(part.shape, rank);
    if (turned) box.offset[axis] = along.count - cut.partition().end(rank);
    return box;
  };
  const auto held = [&](int rank) { return box_of(rank, along.step < 0 && !mirrors); };
  const auto wanted = [&](int rank) {
    return along.dropped ? core::whole_box(part.shape) : box_of(rank, mirrors);
  };
  const auto given = [&] { return mirrors ? reversed(piece(), axis) : piece(); };
  graph::NodePtr moved =
      collective::move_boxes(comm::group_of(cut.communicator()), call, given, held, wanted);
  if (mirrors) moved = reversed(moved, axis);
  if (along.dropped) return arrays::make_array(graph::reshape(moved, core::sliced_extents(slice)));
  return arrays::make_array(std::move(moved), cut);
}

}  // namespace

Array Array::slice(const Selection& selection) const {
  if (!arrays::is_recording()) return sliced(*this, selection);
  return arrays::primitive(
      "slice", arrays::Replay::captured, {*this},
      [selection](arrays::Inputs in) { return sliced(in[0], selection); },
      [selection](const arrays::Backward& back) {
        Array spread = zeros_like(back.inputs[0]);
        spread.set(selection, back.cotangent);
        return spread;
      });
}

}  // namespace shardwise
