#include "stream/job.hpp"

#include <algorithm>
#include <numeric>

namespace shardwise::stream {

core::Slice Space::slice_of(std::size_t member, const core::Slice& slice) const {
  const auto& [source, axes] = members[member];
  core::Slice own = whole_slice(source->shape);
  for (std::size_t axis = 0; axis < axes.size(); ++axis) {
    if (axes[axis] >= 0 && source->shape[axis] > 1) own[axis] = slice[axes[axis]];
  }
  return own;
}

core::Dims Space::grain() const {
  core::Dims grain(shape.size(), 1);
  for (const auto& [source, axes] : members) {
    for (std::size_t axis = 0; axis < axes.size(); ++axis) {
      if (axes[axis] >= 0) grain[axes[axis]] = std::max(grain[axes[axis]], source->grain[axis]);
    }
  }
  return grain;
}

Limits Space::limits() const {
  Limits limits;
  for (const Member& member : members) limits.add(member.source->limits);
  return limits;
}

std::vector<SourcePtr> Space::sources() const {
  std::vector<SourcePtr> sources;
  sources.reserve(members.size());
  for (const Member& member : members) sources.push_back(member.source);
  return sources;
}

Space space_of(const SourcePtr& source) {
  core::Dims axes(source->shape.size());
  std::iota(axes.begin(), axes.end(), 0);
  return {source->shape, {{source, axes}}};
}

Job::Job(const char* name, Space space, Cuts cuts, std::optional<Communicator> comm)
    : name_(name),
      space_(std::move(space)),
      cuts_(std::move(cuts)),
      limits_(space_.limits()),
      comm_(std::move(comm)) {
  cuts_.strict.resize(space_.shape.size(), 1);
  cuts_.origin.resize(space_.shape.size(), 0);
  cuts_.grain.resize(space_.shape.size(), 1);
}

comm::Group* Job::group() const {
  const auto streams = [](const Space::Member& member) { return member.source->streams(); };
  const bool is_shared = needs_all_ranks() || std::ranges::any_of(space_.members, streams);
  return comm_ && is_shared ? &comm::group_of(*comm_) : nullptr;
}

void Job::set_done() {
  is_done_ = true;
  space_.members.clear();
}

}  // namespace shardwise::stream
