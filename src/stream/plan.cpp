#include "stream/plan.hpp"

#include <algorithm>
#include <optional>
#include <unordered_map>

#include "stream/file_reader.hpp"
#include "stream/job.hpp"

namespace shardwise::stream {
namespace {

std::int64_t count_of(const core::Slice& slice) {
  return core::volume(core::sliced_extents(slice));
}

/// The least slice that has both, unless it is larger than the two together.
std::optional<core::Slice> hull_of(const core::Slice& a, const core::Slice& b) {
  core::Slice both = a;
  for (std::size_t axis = 0; axis < a.size(); ++axis) {
    const core::Stride& x = a[axis];
    const core::Stride& y = b[axis];
    if (x.step != y.step || (x.start - y.start) % x.step != 0) return std::nullopt;
    const std::int64_t start = std::min(x.start, y.start);
    const std::int64_t end = std::max(x.start + span_of(x), y.start + span_of(y));
    both[axis] = {start, x.step, (end - 1 - start) / x.step + 1};
  }
  return count_of(both) <= count_of(a) + count_of(b) ? std::optional(both) : std::nullopt;
}

}  // namespace

Plan::Tile::Use Plan::Tile::demand(std::size_t step, core::Slice slice, const char* user) {
  for (core::Stride& along : slice) {
    if (along.count == 1) along.step = 1;
  }
  // A take may ask for thousands of rows, and the time must not grow with their square.
  constexpr std::size_t most_compared = 32;
  std::vector<Part>& parts = parts_[step];
  for (std::size_t k = parts.size(); k > 0 && parts.size() - k < most_compared; --k) {
    if (const std::optional<core::Slice> both = hull_of(parts[k - 1].slice, slice)) {
      parts[k - 1].slice = *both;
      return {step, k - 1, slice};
    }
  }
  parts.push_back({slice, user});
  return {step, parts.size() - 1, slice};
}

graph::NodePtr Plan::Tile::node_of(const Use& use) const {
  const Part& part = parts_[use.step][use.part];
  core::Slice within = use.slice;
  for (std::size_t axis = 0; axis < within.size(); ++axis) {
    const core::Stride& outer = part.slice[axis];
    within[axis] = {(within[axis].start - outer.start) / outer.step, 1, within[axis].count};
  }
  return part_of(part.node, within);
}

Plan::Plan(const char* name, std::vector<SourcePtr> roots) : name_(name), roots_(std::move(roots)) {
  std::unordered_map<const Source*, std::size_t> places;
  // NOLINTNEXTLINE(misc-no-recursion): the depth of a source is limited
  const auto add = [&](const auto& again, const Source& source) -> std::size_t {
    if (const auto known = places.find(&source); known != places.end()) return known->second;
    Step step{&source, source.job && !source.job->is_skipped()};
    for (const SourcePtr& input : source.inputs) {
      if (!step.is_held) step.inputs.push_back(again(again, *input));
    }
    if (source.file) files_.push_back(source.file.get());
    steps_.push_back(std::move(step));
    return places[&source] = steps_.size() - 1;
  };
  for (const SourcePtr& root : roots_) root_steps_.push_back(add(add, *root));

  std::vector<bool> is_needed_later(steps_.size());
  for (const std::size_t root : root_steps_) is_needed_later[root] = true;
  for (auto step = steps_.rbegin(); step != steps_.rend(); ++step) {
    for (const std::size_t input : step->inputs) {
      if (!is_needed_later[input]) step->last_user_of.push_back(input);
      is_needed_later[input] = true;
    }
  }
}

Plan::Tile Plan::demands(std::span<const core::Slice> slices) const {
  Tile tile;
  tile.parts_.resize(steps_.size());
  for (std::size_t k = 0; k < slices.size(); ++k)
    tile.roots_.push_back(tile.demand(root_steps_[k], slices[k], name_));
  for (std::size_t k = steps_.size(); k-- > 0;) {
    const Source& source = *steps_[k].source;
    if (steps_[k].inputs.empty()) continue;
    for (Tile::Part& part : tile.parts_[k]) {
      for (const Request& request : source.requests(part.slice)) {
        const bool asks_for_more = count_of(request.slice) > count_of(part.slice);
        const bool blames_self = asks_for_more || source.footprint == Footprint::triple;
        part.uses.push_back(tile.demand(steps_[k].inputs[request.input], request.slice,
                                        blames_self ? source.name : part.user));
      }
    }
  }
  return tile;
}

// The memory is what the steps would take if each stored its result. Fused work stores less, and
// keeps its inputs longer.
Plan::Cost Plan::cost(const Tile& tile) const {
  Cost cost;
  std::vector<std::int64_t> held(steps_.size());
  std::int64_t live = 0;
  std::int64_t reading = 0;
  for (std::size_t k = 0; k < steps_.size(); ++k) {
    const Source& source = *steps_[k].source;
    if (steps_[k].is_held || source.footprint == Footprint::none) continue;
    std::int64_t values = 0;
    std::int64_t of_inputs = 0;
    for (const Tile::Part& part : tile.parts_[k]) {
      values += count_of(part.slice);
      if (source.file) cost.effort += source.file->effort(part.slice);
    }
    for (const std::size_t input : steps_[k].inputs) of_inputs += held[input];
    const std::int64_t bytes = values * core::width_of(source.dtype);
    if (source.footprint != Footprint::view && values > cost.values) {
      cost.values = values;
      cost.heaviest = tile.parts_[k][0].user;
    }
    if (source.file) {
      reading += 3 * bytes + source.file->scratch_bytes();
      cost.bytes_read += static_cast<double>(bytes);
      continue;
    }
    if (source.footprint != Footprint::view) cost.effort += static_cast<double>(values) / 8;
    held[k] = source.footprint == Footprint::view ? std::min(bytes, of_inputs) : bytes;
    live += held[k];
    const std::int64_t scratch = source.footprint == Footprint::triple ? 2 * bytes : 0;
    cost.bytes = std::max(cost.bytes, live + scratch);
    for (const std::size_t input : steps_[k].last_user_of) live -= held[input];
  }
  for (const Tile::Use& root : tile.roots_) {
    const Step& step = steps_[root.step];
    if (step.source->footprint != Footprint::view || count_of(root.slice) <= cost.values) continue;
    cost.values = count_of(root.slice);
    cost.heaviest = name_;
  }
  cost.bytes += reading;
  return cost;
}

void Plan::read(Tile& tile) const {
  for (std::size_t k = 0; k < steps_.size(); ++k) {
    FileReader* file = steps_[k].source->file.get();
    if (file == nullptr) continue;
    for (Tile::Part& part : tile.parts_[k]) part.node = file->part(part.slice);
  }
}

std::vector<graph::NodePtr> Plan::compute(Tile tile) const {
  std::vector<graph::NodePtr> nodes;
  const auto gather = [&](const std::vector<Tile::Use>& uses) {
    nodes.clear();
    for (const Tile::Use& use : uses) nodes.push_back(tile.node_of(use));
  };
  for (std::size_t k = 0; k < steps_.size(); ++k) {
    const Source& source = *steps_[k].source;
    if (source.file) continue;
    for (Tile::Part& part : tile.parts_[k]) {
      gather(part.uses);
      part.node = steps_[k].is_held ? part_of(source.job->result(source.result), part.slice)
                                    : source.make(part.slice, nodes);
    }
    for (const std::size_t input : steps_[k].last_user_of) tile.parts_[input].clear();
  }
  gather(tile.roots_);
  return nodes;
}

graph::NodePtr make_part(const SourcePtr& source, const core::Slice& slice) {
  const Plan plan(source->name, {source});
  Plan::Tile tile = plan.demands({&slice, 1});
  plan.read(tile);
  return plan.compute(std::move(tile))[0];
}

}  // namespace shardwise::stream
