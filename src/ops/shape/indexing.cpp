#include "ops/shape/indexing.hpp"

#include <utility>
#include <vector>

#include <shardwise/creation.hpp>
#include <shardwise/manipulation.hpp>

#include "array/primitive.hpp"
#include "collective/reshard.hpp"
#include "ops/arguments.hpp"
#include "stream/streamed.hpp"
#include "stream/views.hpp"

namespace shardwise {

namespace {

/// The axes that a slice does not drop.
core::Dims kept_axes(const core::Slice& slice) {
  core::Dims kept;
  for (std::int64_t axis = 0; axis < std::ssize(slice); ++axis) {
    if (!slice[axis].dropped) kept.push_back(axis);
  }
  return kept;
}

}  // namespace

ops::SliceInPlace ops::slice_in_place(const arrays::Handle& x, const core::Slice& slice) {
  SliceInPlace part = {slice, core::sliced_extents(slice), x.distribution};
  if (!x.distribution.is_split()) return part;
  const core::Box held = x.distribution.box(x.shape);
  for (std::size_t axis = 0; axis < slice.size(); ++axis) {
    if (!x.distribution.cuts(axis)) continue;
    part.local[axis] =
        core::restrict_to(slice[axis], held.offset[axis], held.offset[axis] + held.extent[axis]);
  }
  part.distribution = x.distribution.sliced(slice).permuted(kept_axes(slice));
  return part;
}

namespace {

Array sliced(const arrays::Handle& x, core::Slice slice) {
  core::AxisMask dropped = 0;
  core::AxisMask reversed = 0;
  for (std::size_t axis = 0; axis < slice.size(); ++axis) {
    if (slice[axis].dropped) dropped |= core::axis_bit(axis);
    if (slice[axis].step < 0) reversed |= core::axis_bit(axis);
  }
  if (((dropped | reversed) & x.distribution.axes()) == 0) {
    const ops::SliceInPlace part = ops::slice_in_place(x, slice);
    return arrays::make_array(graph::slice(x.node, part.local), part.distribution);
  }

  const core::Dims kept = kept_axes(slice);
  for (core::Stride& stride : slice) stride.dropped = false;
  const core::Dims shape = core::sliced_extents(slice);
  const arrays::Distribution cut = x.distribution.sliced(slice).only(~dropped);
  core::AxisMask mirrored = 0;
  for (const int axis : core::axes_in(reversed & cut.axes())) {
    constexpr std::int64_t long_row = 64;
    if (core::volume_after(shape, axis) >= long_row) mirrored |= core::axis_bit(axis);
  }
  const graph::NodePtr block = collective::assemble(
      x.distribution.group(), comm::Call("slice").with("kept axes", kept), [&] {
        return collective::Assembly{
            {{x, slice}}, shape, cut, x.node->dtype, collective::Storage::stored, mirrored};
      });
  return arrays::make_array(graph::permute(block, kept), cut.permuted(kept));
}

Array streamed_slice(const Array& whole, const core::Slice& slice) {
  core::Slice kept = slice;
  core::AxisMask dropped = 0;
  for (std::size_t axis = 0; axis < slice.size(); ++axis) {
    if (std::exchange(kept[axis].dropped, false)) dropped |= core::axis_bit(axis);
  }
  const arrays::Distribution& cut = arrays::peek("slice", whole).distribution;
  return stream::make_streamed(stream::sliced(stream::own_source(whole), slice),
                               cut.sliced(kept).only(~dropped).permuted(kept_axes(slice)));
}

Array sliced(const Array& whole, const Selection& selection) {
  const bool streams = stream::is_streamed(whole);
  const arrays::Handle& x = (streams ? arrays::peek : arrays::handle_of)("slice", whole);
  core::Slice slice;
  core::Dims added;
  ops::check_arguments("slice", x.distribution,
                       [&] { slice = core::resolve("slice", selection, x.shape, &added); });
  Array part = streams ? streamed_slice(whole, slice) : sliced(x, slice);
  if (added.empty()) return part;
  return expand_dims(part, std::vector<int>(added.begin(), added.end()));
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
