#include "array/distribution.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <shardwise/error.hpp>

#include "core/text.hpp"

namespace shardwise::arrays {
namespace {

Partition checked_partition(std::string_view operation, const Partition* given, int axis,
                            const core::Dims& shape, int ranks) {
  if (given == nullptr) return Partition::balanced(shape[axis], ranks);
  if (given->parts() == ranks && given->extent() == shape[axis]) return *given;
  throw ArgumentError(
      fmt::format("{}: the partition {} has {} parts that add up to {}, but axis {} of shape {} "
                  "over {} ranks needs {} that add up to {}",
                  operation, core::to_text(*given), given->parts(), given->extent(), axis,
                  core::to_text(shape), ranks, ranks, shape[axis]));
}

}  // namespace

Distribution::Distribution(const Communicator& comm, std::vector<Dimension> dimensions,
                           std::uint64_t origin) {
  core::AxisMask cut = 0;
  for (const Dimension& each : dimensions) cut |= each.axis < 0 ? 0 : core::axis_bit(each.axis);
  if (cut == 0 && !dimensions.empty()) return;
  data_ = std::make_shared<Data>(Data{comm, std::move(dimensions), cut, origin});
}

Distribution Distribution::per_rank(const Communicator& comm) { return {comm, {}, 0}; }

Distribution Distribution::split(const Communicator& comm, int axis, Partition partition) {
  return {comm, {{1, axis, std::move(partition)}}, comm::group_of(comm).agreements()};
}

Distribution Distribution::on_root(const Communicator& comm, int root, const core::Dims& shape) {
  std::vector<std::int64_t> counts(comm.size());
  counts[root] = shape[0];
  return split(comm, 0, Partition::from_counts(std::move(counts)));
}

Distribution Distribution::split(std::string_view operation, const Communicator& comm, int axis,
                                 const std::optional<Partition>& partition,
                                 const core::Dims& shape) {
  axis = core::resolve_axis(operation, axis, shape.size());
  return split(
      comm, axis,
      checked_partition(operation, partition ? &*partition : nullptr, axis, shape, comm.size()));
}

Distribution Distribution::split(std::string_view operation, const Split& split,
                                 const core::Dims& shape) {
  const std::vector<int>& extents = split.grid().extents();
  const std::vector<Partition>& given = split.partitions();
  const auto named =
      std::ssize(split.axes()) - std::ranges::count(split.axes(), std::optional<int>());
  if (split.axes().size() != extents.size() || (!given.empty() && std::ssize(given) != named)) {
    throw ArgumentError(fmt::format(
        "{}: the grid has {} dimensions, and the split has {} entries and {} partitions; give an "
        "axis or std::nullopt for each dimension, and a partition for each axis or for none",
        operation, extents.size(), split.axes().size(), given.size()));
  }
  std::vector<Dimension> dimensions;
  const Partition* next = given.data();
  int stride = split.comm().size();
  for (const std::optional<int> entry : split.axes()) {
    const int ranks = extents[dimensions.size()];
    const int axis = entry ? core::resolve_axis(operation, *entry, shape.size()) : -1;
    if (entry && std::ranges::count(dimensions, axis, &Dimension::axis) > 0) {
      throw ArgumentError(fmt::format(
          "{}: axis {} is split twice; each dimension of the grid needs an axis of its own",
          operation, axis));
    }
    dimensions.push_back(
        {stride /= ranks, axis,
         entry ? checked_partition(operation, given.empty() ? nullptr : next++, axis, shape, ranks)
               : Partition::balanced(0, ranks)});
  }
  return {split.comm(), std::move(dimensions), comm::group_of(split.comm()).agreements()};
}

const Distribution::Dimension& Distribution::dimension_of(int axis) const {
  return *std::ranges::find(data_->dimensions, axis, &Dimension::axis);
}

const Partition& Distribution::partition(int axis) const { return dimension_of(axis).partition; }

Grid Distribution::grid() const {
  std::vector<int> extents;
  for (const Dimension& each : data_->dimensions) extents.push_back(each.partition.parts());
  return comm::Access::grid(communicator(), std::move(extents));
}

Split Distribution::to_split() const {
  std::vector<std::optional<int>> named;
  std::vector<Partition> partitions;
  for (const Dimension& each : data_->dimensions) {
    named.push_back(each.axis < 0 ? std::nullopt : std::optional(each.axis));
    if (each.axis >= 0) partitions.push_back(each.partition);
  }
  return {grid(), std::move(named), std::move(partitions)};
}

void Distribution::describe(comm::Call& call, const char* axis_key,
                            const char* partition_key) const {
  if (!is_split()) return;
  for (const Dimension& each : data_->dimensions) {
    call.with(axis_key, each.axis).with(partition_key, each.partition);
  }
}

core::Box Distribution::box(const core::Dims& shape, int rank) const {
  core::Box held = core::whole_box(shape);
  if (!data_) return held;
  for (const Dimension& each : data_->dimensions) {
    if (each.axis < 0) continue;
    const int part = each.coordinate_of(rank);
    held.offset[each.axis] = each.partition.begin(part);
    held.extent[each.axis] = each.partition.count(part);
  }
  return held;
}

core::Box Distribution::box(const core::Dims& shape) const {
  return box(shape, data_ ? group().rank() : 0);
}

core::Dims Distribution::largest_block(core::Dims shape) const {
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    if (!cuts(axis)) continue;
    const Partition& cut = partition(axis);
    shape[axis] = cut.count(0);
    for (int part = 1; part < cut.parts() && !cut.is_balanced(); ++part) {
      shape[axis] = std::max(shape[axis], cut.count(part));
    }
  }
  return shape;
}

core::Dims Distribution::global_shape(core::Dims block) const {
  if (!data_) return block;
  for (const Dimension& each : data_->dimensions) {
    if (each.axis >= 0) block[each.axis] = each.partition.extent();
  }
  return block;
}

int Distribution::blocks() const {
  int count = 1;
  if (!data_) return count;
  for (const Dimension& each : data_->dimensions)
    count *= each.axis < 0 ? 1 : each.partition.parts();
  return count;
}

// NOLINTNEXTLINE(misc-no-recursion): once for each dimension
void Distribution::visit_ranks(core::FunctionRef<Span(const Dimension&)> span_of,
                               core::FunctionRef<void(int)> visit, std::size_t first,
                               int rank) const {
  if (first == data_->dimensions.size()) return visit(rank);
  const Dimension& each = data_->dimensions[first];
  for (auto [at, last] = span_of(each); at <= last; ++at) {
    visit_ranks(span_of, visit, first + 1, rank + at * each.stride);
  }
}

void Distribution::visit_blocks(const core::Box& box, bool all_replicas,
                                core::FunctionRef<void(int)> visit) const {
  const auto span_of = [&](const Dimension& each) {
    if (each.axis >= 0) {
      const std::int64_t begin = box.offset[each.axis];
      return Span(each.partition.owner(begin),
                  each.partition.owner(begin + box.extent[each.axis] - 1));
    }
    const int own = each.coordinate_of(group().rank());
    return all_replicas ? Span(0, each.partition.parts() - 1) : Span(own, own);
  };
  visit_ranks(span_of, visit);
}

void Distribution::holders(const core::Box& box, core::FunctionRef<void(int)> visit) const {
  visit_blocks(box, true, visit);
}

void Distribution::owners(const core::Box& box, core::FunctionRef<void(int)> visit) const {
  visit_blocks(box, false, visit);
}

bool Distribution::serves(int rank) const {
  return std::ranges::all_of(data_->dimensions, [&](const Dimension& each) {
    return each.axis >= 0 || each.coordinate_of(rank) == each.coordinate_of(group().rank());
  });
}

bool Distribution::is_first_replica(int rank) const {
  return std::ranges::all_of(data_->dimensions, [&](const Dimension& each) {
    return each.axis >= 0 || each.coordinate_of(rank) == 0;
  });
}

std::vector<int> Distribution::ranks_varying(
    core::FunctionRef<bool(const Dimension&)> varies) const {
  std::vector<int> ranks;
  visit_ranks(
      [&](const Dimension& each) {
        const int own = each.coordinate_of(group().rank());
        return varies(each) ? Span(0, each.partition.parts() - 1) : Span(own, own);
      },
      [&](int rank) { ranks.push_back(rank); });
  return ranks;
}

std::vector<int> Distribution::ranks_along(core::AxisMask along) const {
  const auto varies = [&](const Dimension& each) {
    return each.partition.parts() == 1 || (each.axis >= 0 && core::has_axis(along, each.axis));
  };
  return std::ranges::all_of(data_->dimensions, varies) ? std::vector<int>()
                                                        : ranks_varying(varies);
}

std::vector<int> Distribution::replica_ranks() const {
  return ranks_varying([](const Dimension& each) { return each.axis < 0; });
}

Distribution Distribution::along(int axis) const {
  if (!is_on_grid()) return *this;
  const Dimension& cutting = dimension_of(axis);
  return split(grid().line(static_cast<int>(&cutting - data_->dimensions.data())), axis,
               cutting.partition);
}

Distribution Distribution::changed(core::FunctionRef<void(Dimension&)> change) const {
  if (!is_split()) return *this;
  std::vector<Dimension> dimensions;  // Most calls change nothing, and then nothing is allocated.
  for (std::size_t d = 0; d < data_->dimensions.size(); ++d) {
    Dimension each = data_->dimensions[d];
    if (each.axis >= 0) change(each);
    if (each == data_->dimensions[d]) continue;
    if (each.axis < 0) each = {each.stride, -1, Partition::balanced(0, each.partition.parts())};
    if (dimensions.empty()) dimensions = data_->dimensions;
    dimensions[d] = std::move(each);
  }
  return dimensions.empty() ? *this : Distribution(communicator(), std::move(dimensions), origin());
}

Distribution Distribution::mapped(core::FunctionRef<int(int)> to) const {
  return changed([&](Dimension& each) { each.axis = to(each.axis); });
}

Distribution Distribution::permuted(const core::Dims& from) const {
  return mapped([&](int axis) {
    const std::int64_t* found = std::ranges::find(from, axis);
    return found == from.end() ? -1 : static_cast<int>(found - from.begin());
  });
}

Distribution Distribution::only(core::AxisMask kept) const {
  if (is_split() && (axes() & kept) == 0) return {};
  return mapped([&](int axis) { return core::has_axis(kept, axis) ? axis : -1; });
}

Distribution Distribution::with(int axis, const Partition& partition) const {
  return changed([&](Dimension& each) {
    if (each.axis == axis) each.partition = partition;
  });
}

Distribution Distribution::balanced(core::AxisMask which, const core::Dims& shape) const {
  return changed([&](Dimension& each) {
    if (!core::has_axis(which, each.axis)) return;
    each.partition = Partition::balanced(shape[each.axis], each.partition.parts());
  });
}

Distribution Distribution::sliced(const core::Slice& slice) const {
  return changed([&](Dimension& each) {
    const Partition& cut = each.partition;
    if (slice[each.axis].count == cut.extent()) return;
    std::vector<std::int64_t> counts(cut.parts());
    for (int part = 0; part < cut.parts(); ++part) {
      counts[part] = core::restrict_to(slice[each.axis], cut.begin(part), cut.end(part)).count;
    }
    each.partition = Partition::from_counts(std::move(counts));
  });
}

bool Distribution::shares_grid_with(const Distribution& other) const {
  const auto parts = [](const Dimension& each) { return each.partition.parts(); };
  return is_split() && other.is_split() && communicator() == other.communicator() &&
         std::ranges::equal(data_->dimensions, other.data_->dimensions, {}, parts, parts);
}

Distribution Distribution::completed_by(const Distribution& other) const {
  if (!is_split()) return other;
  if ((other.axes() & ~axes()) == 0 || !is_on_grid() || !shares_grid_with(other)) return *this;
  std::vector<Dimension> dimensions = data_->dimensions;
  for (std::size_t d = 0; d < dimensions.size(); ++d) {
    const Dimension& offered = other.data_->dimensions[d];
    if (dimensions[d].axis < 0 && offered.axis >= 0 && !cuts(offered.axis)) dimensions[d] = offered;
  }
  return {communicator(), std::move(dimensions), origin()};
}

}  // namespace shardwise::arrays
