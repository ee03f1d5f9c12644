#include "stream/tiles.hpp"
#include "stream/file_reader.hpp"

#include <algorithm>
#include <numeric>

namespace shardwise::stream {
namespace {

// How much larger than usual a tile may be, to keep chunks whole.
constexpr std::int64_t most_excess = 4;
// How much longer it may take, where a few values of many chunks are wanted.
constexpr double most_excess_effort = 16;
constexpr std::int64_t least_tile = 1 << 12;

/// Then a larger part of a chunk spares nothing.
bool is_read_in_parts(const FileReader* file) { return file->layout().has_divisible_chunks; }

std::vector<SourcePtr> sources_of(std::span<const JobPtr> jobs) {
  std::vector<SourcePtr> sources;
  for (const JobPtr& job : jobs) {
    for (const Space::Member& member : job->space().members) sources.push_back(member.source);
  }
  return sources;
}

core::Dims strict_grain(std::span<const JobPtr> jobs) {
  const core::Dims& shape = jobs[0]->space().shape;
  core::Dims strict = jobs[0]->cuts().strict;
  for (const JobPtr& job : jobs.subspan(1)) {
    for (std::size_t axis = 0; axis < shape.size(); ++axis)
      strict[axis] = std::min(std::lcm(strict[axis], job->cuts().strict[axis]), shape[axis]);
  }
  return strict;
}

Plan::Cost space_cost(const Space& space, const core::Dims& step) {
  const core::Slice slice = whole_slice(step);
  std::vector<core::Slice> slices;
  slices.reserve(space.members.size());
  for (std::size_t k = 0; k < space.members.size(); ++k) slices.push_back(space.slice_of(k, slice));
  const Plan plan("", space.sources());
  return plan.cost(plan.demands(slices));
}

}  // namespace

core::Dims common_grain(std::span<const JobPtr> jobs) {
  core::Dims grain = strict_grain(jobs);
  const core::Dims strict = grain;
  for (const JobPtr& job : jobs) {
    const core::Dims own = job->space().grain();
    for (std::size_t axis = 0; axis < grain.size(); ++axis) {
      const std::int64_t wanted = std::max({grain[axis], own[axis], job->cuts().grain[axis]});
      grain[axis] = core::divide_up(wanted, strict[axis]) * strict[axis];
    }
  }
  return grain;
}

bool fits_a_tile(const Space& space, core::AxisMask whole) {
  const core::Dims grain = space.grain();
  core::Dims step = grain;
  for (const int axis : core::axes_in(whole)) step[axis] = space.shape[axis];
  const Plan::Cost cost = space_cost(space, step);
  const std::int64_t tile = space.limits().tile;
  if (tile == Limits::none) return true;
  const Plan::Cost least = space_cost(space, grain);
  return cost.values <= std::clamp(least.values, 2 * tile, most_excess * tile) &&
         cost.effort <= std::max(most_excess_effort * static_cast<double>(tile), least.effort);
}

Tiles::Tiles(std::span<const JobPtr> jobs)
    : jobs_(jobs),
      shape_(jobs[0]->space().shape),
      strict_(strict_grain(jobs)),
      plan_(jobs[0]->name(), sources_of(jobs)) {
  for (const JobPtr& job : jobs) limits_.add(job->limits());
  for (std::int64_t tile = limits_.tile;; tile /= 2) {
    outer_ = step_ = common_grain(jobs);
    cost_ = cost_of(step_);
    shrink(most_excess * tile);
    if (step_ != outer_ && std::ranges::any_of(plan_.files(), is_read_in_parts)) shrink(tile);
    if (step_ == outer_) {
      grow(tile);
      outer_ = step_;
    }
    if (fits_the_budget() || tile <= least_tile) break;
  }
  for (std::size_t axis = 0; axis < shape_.size(); ++axis) {
    const std::int64_t steps = core::divide_up(outer_[axis], step_[axis]);
    outer_[axis] = steps * step_[axis];
    per_block_ *= steps;
  }
  blocks_ = core::Tiling({jobs[0]->cuts().origin, shape_}, outer_, 1);
}

// The rest is for the results of earlier passes, and for the readers' blocks.
bool Tiles::fits_the_budget() const { return cost_.bytes <= limits_.budget - limits_.budget / 4; }

core::Box Tiles::operator[](std::int64_t number) const {
  core::Box tile = blocks_[number / per_block_];
  if (per_block_ > 1) tile = core::Tiling(tile, step_, 1)[number % per_block_];
  return core::relative_to(tile, {jobs_[0]->cuts().origin, shape_});
}

Plan::Tile Tiles::demands(const core::Box& tile) const {
  const core::Slice slice = core::slice_of(tile);
  std::vector<core::Slice> slices;
  for (const JobPtr& job : jobs_) {
    const Space& space = job->space();
    for (std::size_t k = 0; k < space.members.size(); ++k)
      slices.push_back(space.slice_of(k, slice));
  }
  return plan_.demands(slices);
}

// The first tile, the last and one between stand for all.
Plan::Cost Tiles::cost_of(const core::Dims& step) const {
  Plan::Cost most;
  core::Box tile = core::whole_box(step);
  for (const int half : {0, 1, 2}) {
    for (std::size_t axis = 0; axis < step.size(); ++axis) {
      tile.extent[axis] = std::min(step[axis], shape_[axis]);
      tile.offset[axis] = (shape_[axis] / tile.extent[axis] - 1) * half / 2 * tile.extent[axis];
    }
    const Plan::Cost own = plan_.cost(demands(tile));
    most = {std::max(most.values, own.values), std::max(most.bytes, own.bytes),
            std::max(most.effort, own.effort), std::max(most.bytes_read, own.bytes_read),
            own.values > most.values ? own.heaviest : most.heaviest};
  }
  most.values = std::max(most.values, core::volume(tile.extent));
  for (const JobPtr& job : jobs_) {
    most.bytes += job->bytes(tile.extent);
    most.effort += job->effort(tile.extent);
  }
  return most;
}

double Tiles::rate(const Plan::Cost& cost, const core::Dims& step) const {
  const core::Box tile = core::intersect(core::whole_box(step), core::whole_box(shape_));
  return cost.effort / static_cast<double>(core::volume(tile.extent));
}

// Each turn halves the first axis that it can, so that runs stay long, unless another costs much
// less. An axis that the work needs whole is left alone.
void Tiles::shrink(std::int64_t most) {
  for (bool shrinks = true; shrinks && cost_.values > most;) {
    const core::Dims from = step_;
    const std::int64_t before = cost_.values;
    shrinks = false;
    for (std::size_t axis = 0; axis < from.size(); ++axis) {
      core::Dims halved = from;
      halved[axis] = core::divide_up(from[axis] / strict_[axis], 2) * strict_[axis];
      const Plan::Cost less = cost_of(halved);
      if (less.values >= before - before / 8 ||
          (shrinks && rate(less, halved) >= 0.7 * rate(cost_, step_))) {
        continue;
      }
      step_ = halved;
      cost_ = less;
      shrinks = true;
    }
  }
}

// Each turn doubles the last axis that can grow, unless another spares much work: one along which
// neighbours are needed, or an operand is broadcast, or a result is reduced.
void Tiles::grow(std::int64_t tile) {
  for (bool grows = true; grows;) {
    const core::Dims from = step_;
    const Plan::Cost before = cost_;
    grows = false;
    for (std::size_t axis = from.size(); axis-- > 0;) {
      if (from[axis] >= shape_[axis]) continue;
      core::Dims doubled = from;
      doubled[axis] =
          std::min(2 * from[axis], core::divide_up(shape_[axis], strict_[axis]) * strict_[axis]);
      const Plan::Cost more = cost_of(doubled);
      const bool is_usual =
          more.values <= tile && more.effort <= most_excess_effort * static_cast<double>(tile);
      const bool pays = more.values <= std::max(most_excess * tile, before.values) &&
                        rate(more, doubled) < 0.7 * rate(before, from);
      if ((!is_usual && !pays) || (grows && rate(more, doubled) >= 0.9 * rate(cost_, step_)))
        continue;
      step_ = doubled;
      cost_ = more;
      grows = true;
    }
  }
}

}  // namespace shardwise::stream
