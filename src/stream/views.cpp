#include "stream/views.hpp"

#include <algorithm>
#include <cstdlib>

#include "core/tiling.hpp"

namespace shardwise::stream {
namespace {

Source view_of(const char* name, const SourcePtr& source) {
  return {.name = name,
          .shape = {},
          .dtype = source->dtype,
          .device = source->device,
          .grain = {},
          .footprint = Footprint::view,
          .inputs = {source}};
}

/// The entries `inner` of those that `outer` picks, in ascending order.
core::Stride ascending(const core::Stride& outer, const core::Stride& inner) {
  if (outer.step == 0) return {outer.start, 1, 1};
  const std::int64_t first = inner.start + (outer.step < 0 ? span_of(inner) - 1 : 0);
  return {outer.start + first * outer.step, inner.step * std::abs(outer.step), inner.count};
}

core::Stride backwards(std::int64_t count) { return {count - 1, -1, count}; }

/// With an axis and the next as one.
SourcePtr merged_axes(const SourcePtr& source, int axis) {
  const std::int64_t row = source->shape[axis + 1];
  Source merged = view_of("reshape", source);
  merged.footprint = Footprint::single;
  merged.shape = source->shape;
  merged.grain = source->grain;
  merged.shape[axis] *= row;
  merged.grain[axis] =
      source->grain[axis] > 1 ? source->grain[axis] * row : source->grain[axis + 1];
  merged.shape.erase(axis + 1);
  merged.grain.erase(axis + 1);
  // The end of a row, whole rows, and the start of one.
  merged.requests = [=](const core::Slice& slice) {
    Requests requests;
    core::Slice part = slice;
    part.insert(axis, {});
    const std::int64_t end = slice[axis].start + span_of(slice[axis]);
    for (std::int64_t at = slice[axis].start; at < end;
         at += part[axis].count * part[axis + 1].count) {
      const std::int64_t rows = at % row == 0 ? (end - at) / row : 0;
      part[axis] = {at / row, 1, std::max<std::int64_t>(rows, 1)};
      part[axis + 1] = {at % row, 1, std::min(row - at % row, end - at)};
      requests.push_back({0, part});
    }
    return requests;
  };
  merged.make = [=](const core::Slice& slice, Parts parts) {
    std::vector<graph::NodePtr> runs;
    for (const graph::NodePtr& part : parts) {
      core::Dims shape = part->shape;
      shape[axis] *= shape[axis + 1];
      shape.erase(axis + 1);
      runs.push_back(graph::reshape(part, shape));
    }
    const graph::NodePtr all = side_by_side(runs, axis, runs[0]->dtype);
    core::Slice wanted = whole_slice(all->shape);
    wanted[axis] = {0, slice[axis].step, slice[axis].count};
    return part_of(all, wanted);
  };
  return share(std::move(merged));
}

/// With an axis cut into rows of that length.
SourcePtr split_axis(const SourcePtr& source, int axis, std::int64_t row) {
  Source split = view_of("reshape", source);
  split.shape = source->shape;
  split.grain = source->grain;
  split.shape[axis] /= row;
  split.grain[axis] = core::divide_up(source->grain[axis], row);
  split.shape.insert(axis + 1, row);
  split.grain.insert(axis + 1, source->grain[axis]);
  const std::int64_t grain = source->grain[axis];
  // Rows are asked for one by one where much of the file lies between them.
  split.requests = [=](const core::Slice& slice) {
    const core::Stride& rows = slice[axis];
    const core::Stride& columns = slice[axis + 1];
    core::Slice part = slice;
    part.erase(axis);
    if (rows.step * row <= std::max(2 * span_of(columns), grain)) {
      part[axis] = {rows.start * row + columns.start, 1,
                    (span_of(rows) - 1) * row + span_of(columns)};
      return Requests{{0, part}};
    }
    Requests requests;
    for (std::int64_t k = 0; k < rows.count; ++k) {
      part[axis] = {(rows.start + k * rows.step) * row + columns.start, 1, span_of(columns)};
      requests.push_back({0, part});
    }
    return requests;
  };
  split.make = [=](const core::Slice& slice, Parts parts) {
    const graph::NodePtr all = graph::evaluate(side_by_side(parts, axis, parts[0]->dtype));
    const std::int64_t pitch = parts.size() > 1 ? parts[0]->shape[axis] : slice[axis].step * row;
    core::Dims strides = all->strides;
    strides.insert(axis, pitch * all->strides[axis]);
    strides[axis + 1] *= slice[axis + 1].step;
    return graph::over(all->buffer, all->data, all->device, all->dtype, core::sliced_extents(slice),
                       strides);
  };
  return share(std::move(split));
}

struct PlacedRun {
  Run run;
  std::int64_t end;
};

/// Calls `visit` with each run that a stride meets, and with the entries of the run that it picks.
template <class Visit>
void for_each_met(const std::vector<PlacedRun>& runs, const core::Stride& along, Visit visit) {
  for (std::int64_t done = 0; done < along.count;) {
    const auto met =
        std::ranges::upper_bound(runs, along.start + done * along.step, {}, &PlacedRun::end);
    const core::Stride within = core::restrict_to(along, met->end - met->run.count, met->end);
    visit(met->run, within);
    done += within.count;
  }
}

}  // namespace

graph::NodePtr side_by_side(Parts parts, int axis, DType dtype) {
  if (parts.size() == 1) return graph::cast(parts[0], dtype);
  core::Dims shape = parts[0]->shape;
  shape[axis] = 0;
  for (const graph::NodePtr& part : parts) shape[axis] += part->shape[axis];
  graph::NodePtr all = graph::allocate(parts[0]->device, dtype, shape);
  core::Box place = core::whole_box(shape);
  for (const graph::NodePtr& part : parts) {
    place.extent = part->shape;
    graph::write(graph::slice(all, place), part);
    place.offset[axis] += part->shape[axis];
  }
  return all;
}

SourcePtr sliced(const SourcePtr& source, const core::Slice& slice) {
  Source part = view_of("slice", source);
  part.shape = core::sliced_extents(slice);
  if (part.shape == source->shape &&
      std::ranges::all_of(slice, [](const core::Stride& along) { return along.step > 0; })) {
    return source;
  }
  for (std::size_t axis = 0; axis < slice.size(); ++axis) {
    if (!slice[axis].dropped)
      part.grain.push_back(core::divide_up(source->grain[axis], std::abs(slice[axis].step)));
  }
  part.requests = [slice](const core::Slice& inner) {
    core::Slice both;
    const core::Stride* next = inner.begin();
    for (const core::Stride& along : slice)
      both.push_back(along.dropped ? core::Stride{along.start, 1, 1} : ascending(along, *next++));
    return Requests{{0, both}};
  };
  part.make = [slice](const core::Slice&, Parts parts) {
    core::Slice turned = whole_slice(parts[0]->shape);
    bool is_plain = true;
    for (std::size_t axis = 0; axis < slice.size(); ++axis) {
      if (slice[axis].step < 0) turned[axis] = backwards(turned[axis].count);
      turned[axis].dropped = slice[axis].dropped;
      is_plain = is_plain && slice[axis].step > 0 && !slice[axis].dropped;
    }
    return is_plain ? parts[0] : graph::slice(parts[0], turned);
  };
  return share(std::move(part));
}

SourcePtr permuted(const SourcePtr& source, const core::Dims& axes) {
  Source turned = view_of("transpose", source);
  for (const std::int64_t axis : axes) {
    turned.shape.push_back(axis < 0 ? 1 : source->shape[axis]);
    turned.grain.push_back(axis < 0 ? 1 : source->grain[axis]);
  }
  turned.requests = [axes, whole = whole_slice(source->shape)](const core::Slice& slice) {
    core::Slice own = whole;
    for (std::size_t axis = 0; axis < axes.size(); ++axis) {
      if (axes[axis] >= 0) own[axes[axis]] = slice[axis];
    }
    return Requests{{0, own}};
  };
  turned.make = [axes](const core::Slice&, Parts parts) { return graph::permute(parts[0], axes); };
  return share(std::move(turned));
}

// Without the axes of extent 1, each axis of the result is cut from the front of what is left,
// after as few merges as that takes.
SourcePtr reshaped(const SourcePtr& source, const core::Dims& shape) {
  core::Dims kept;
  for (int axis = 0; axis < std::ssize(source->shape); ++axis) {
    if (source->shape[axis] > 1) kept.push_back(axis);
  }
  SourcePtr result = permuted(source, kept);
  core::Dims places;
  int axis = 0;
  for (const std::int64_t extent : shape) {
    places.push_back(extent == 1 ? -1 : axis);
    if (extent == 1) continue;
    while (result->shape[axis] % extent != 0) result = merged_axes(result, axis);
    if (result->shape[axis] > extent)
      result = split_axis(result, axis, result->shape[axis] / extent);
    ++axis;
  }
  return permuted(result, places);
}

SourcePtr spliced(const char* name, std::vector<SourcePtr> sources, int axis,
                  std::span<const Run> runs, DType dtype) {
  Source joined = view_of(name, sources[0]);
  joined.dtype = dtype;
  joined.footprint = Footprint::single;
  joined.shape = sources[0]->shape;
  joined.grain = sources[0]->grain;
  for (const SourcePtr& source : sources) {
    std::ranges::transform(joined.grain, source->grain, joined.grain.begin(),
                           [](std::int64_t a, std::int64_t b) { return std::max(a, b); });
  }
  joined.inputs = std::move(sources);
  const auto placed = std::make_shared<std::vector<PlacedRun>>();
  joined.shape[axis] = 0;
  for (const Run& run : runs) {
    if (run.count > 0) placed->push_back({run, joined.shape[axis] += run.count});
  }
  joined.requests = [placed, axis](const core::Slice& slice) {
    Requests requests;
    for_each_met(*placed, slice[axis], [&](const Run& run, const core::Stride& within) {
      requests.push_back({run.source, slice});
      requests.back().slice[axis] = ascending({run.start, run.step, run.count}, within);
    });
    return requests;
  };
  joined.make = [placed, axis, dtype](const core::Slice& slice, Parts parts) {
    std::vector<graph::NodePtr> pieces;
    for_each_met(*placed, slice[axis], [&](const Run& run, const core::Stride& within) {
      const graph::NodePtr& part = parts[pieces.size()];
      core::Slice turned = whole_slice(part->shape);
      turned[axis] = run.step < 0 ? backwards(within.count) : core::Stride{0, 0, within.count};
      pieces.push_back(run.step > 0 ? part : graph::slice(part, turned));
    });
    return side_by_side(pieces, axis, dtype);
  };
  return share(std::move(joined));
}

}  // namespace shardwise::stream
