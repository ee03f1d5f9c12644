#include "stream/source.hpp"

#include <algorithm>

#include "stream/job.hpp"

namespace shardwise::stream {

void Limits::add(const Limits& other) {
  tile = std::min(tile, other.tile);
  budget = std::min(budget, other.budget);
  if (!comm) comm = other.comm;
  insists |= other.insists;
  is_promised |= other.is_promised;
}

bool Source::streams() const {
  return is_lazy || !std::ranges::all_of(jobs, [](const JobPtr& own) { return own->is_done(); });
}

SourcePtr share(Source source) {
  if (source.job) source.jobs.push_back(source.job);
  for (const SourcePtr& input : source.inputs) {
    source.limits.add(input->limits);
    source.depth = std::max(source.depth, input->depth + 1);
    if (source.job) continue;
    source.is_lazy |= input->is_lazy;
    for (const JobPtr& job : input->jobs) {
      if (!job->is_done() && std::ranges::find(source.jobs, job) == source.jobs.end())
        source.jobs.push_back(job);
    }
  }
  for (std::size_t axis = 0; axis < source.shape.size(); ++axis) {
    source.grain[axis] =
        std::max<std::int64_t>(std::min(source.grain[axis], source.shape[axis]), 1);
  }
  return std::make_shared<const Source>(std::move(source));
}

SourcePtr in_memory(const graph::NodePtr& given) {
  const graph::NodePtr node = graph::settle(graph::detach(given));
  return share({.name = "array",
                .shape = node->shape,
                .dtype = node->dtype,
                .device = node->device,
                .grain = core::Dims(node->shape.size(), 1),
                .footprint = Footprint::none,
                .make = [node](const core::Slice& slice, Parts) { return part_of(node, slice); }});
}

graph::NodePtr part_of(const graph::NodePtr& node, const core::Slice& slice) {
  return core::sliced_extents(slice) == node->shape ? node : graph::slice(node, slice);
}

}  // namespace shardwise::stream
