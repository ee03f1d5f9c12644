#include "stream/fold.hpp"

#include <algorithm>
#include <cstring>
#include <map>

#include "array/handle.hpp"
#include "collective/exchange.hpp"
#include "stream/pass.hpp"

namespace shardwise::stream {
namespace {

/// The offset of a box of the results, and then its extents.
using Key = std::vector<std::int64_t>;

core::Box box_of(const Key& key) {
  const auto middle = key.begin() + std::ssize(key) / 2;
  return {{key.begin(), middle}, {middle, key.end()}};
}

Job::Cuts cuts_for(const Space& space, const Fold& fold) {
  Job::Cuts cuts{core::Dims(space.shape.size(), 1)};
  for (int axis = 0; axis < std::ssize(space.shape); ++axis) {
    if (core::has_axis(fold.whole, axis) ||
        (!fold.merge && std::ranges::count(fold.from, axis) == 0))
      cuts.strict[axis] = space.shape[axis];
  }
  return cuts;
}

class FoldJob final : public Job {
 public:
  FoldJob(const Space& space, Fold fold, const std::optional<Communicator>& comm)
      : Job(fold.name, space, cuts_for(space, fold), comm), fold_(std::move(fold)) {
    result_size = core::volume(fold_.shape);
    const State state =
        fold_.start(stand_ins(space), core::whole_box(core::Dims(space.shape.size(), 1)));
    device_ = state[0].device();
    for (const Array& member : state) state_types_.push_back(member.dtype());
    for (const Array& result : finished(state)) result_types_.push_back(result.dtype());
  }

  const std::vector<DType>& result_types() const { return result_types_; }
  const Device& device() const { return device_; }

  // Beside the states of all boxes there are another rank's, or the results. A merge has three.
  std::int64_t bytes(const core::Dims& tile) const override {
    const std::int64_t state = width_of(state_types_);
    return result_size * (state + std::max(fold_.merge ? state : 0, width_of(result_types_))) +
           2 * state * core::volume(box_of(key_of(core::whole_box(tile))).extent) +
           fold_.scratch_width * core::volume(tile);
  }

  double effort(const core::Dims& tile) const override {
    if (!fold_.merge || fold_.add) return 0;
    return static_cast<double>(std::ssize(state_types_) *
                               core::volume(box_of(key_of(core::whole_box(tile))).extent));
  }

  void add(const core::Box& tile, Parts parts) override {
    std::vector<Array> inputs;
    inputs.reserve(parts.size());
    for (const graph::NodePtr& part : parts) inputs.push_back(arrays::make_array(part));
    State& state = states_[key_of(tile)];
    if (!state.empty() && fold_.add) return fold_.add(state, inputs, tile);
    take(state, fold_.start(inputs, tile));
  }

  void finish(const Team& team) override {
    if (team.size() > 1) gather_states(team);
    std::vector<Array> results(result_types_.size());
    team.together([&] {
      if (team.rank() == 0) results = assembled();
    });
    for (Array& result : results) {
      if (team.size() > 1) result = comm::communicator_of(team.group()).bcast(result);
      results_.push_back(graph::evaluate(arrays::handle_of(name(), result).node));
    }
    fold_ = {};
  }

  void abandon() override {
    states_.clear();
    results_.clear();
  }

 private:
  static std::int64_t width_of(const std::vector<DType>& types) {
    std::int64_t width = 0;
    for (const DType type : types) width += core::width_of(type);
    return width;
  }

  State finished(const State& state) const { return fold_.finish ? fold_.finish(state) : state; }

  Key key_of(const core::Box& tile) const {
    Key key(2 * fold_.shape.size());
    for (std::size_t axis = 0; axis < fold_.shape.size(); ++axis) {
      const std::int64_t from = fold_.from[axis];
      key[axis] = from < 0 ? 0 : tile.offset[from];
      key[fold_.shape.size() + axis] = from < 0 ? fold_.shape[axis] : tile.extent[from];
    }
    return key;
  }

  // A state is stored, and is no view of a larger block.
  void take(State& state, State later) const {
    if (!state.empty()) {
      later = fold_.merge(state, later);
    } else if (!fold_.merge) {
      for (Array& member : later) member = member.copy();
    }
    evaluate(later);
    state = std::move(later);
  }

  std::vector<Array> assembled() {
    std::vector<Array> results;
    if (states_.size() == 1) {
      results = finished(states_.extract(states_.begin()).mapped());
      evaluate(results);
      return results;
    }
    for (const DType type : result_types_)
      results.push_back(arrays::make_array(graph::allocate(device_, type, fold_.shape)));
    while (!states_.empty()) {
      const auto entry = states_.extract(states_.begin());
      const State parts = finished(entry.mapped());
      for (std::size_t k = 0; k < parts.size(); ++k) {
        graph::write(graph::slice(arrays::peek(name(), results[k]).node, box_of(entry.key())),
                     arrays::peek(name(), parts[k]).node);
      }
    }
    return results;
  }

  /// Along a binary tree, in which the lower rank always has the earlier tiles.
  void gather_states(const Team& team) {
    Key own = {std::ssize(states_)};
    for (const auto& entry : states_) own.insert(own.end(), entry.first.begin(), entry.first.end());
    const std::vector<std::string> lists = team.group().all_gather(
        {reinterpret_cast<const char*>(own.data()), own.size() * sizeof own[0]});
    const int rank = team.rank();
    for (int distance = 1; distance < team.size(); distance *= 2) {
      std::map<Key, State> coming;
      collective::Exchange exchange(team.group(), device_);
      team.together([&] {
        if (rank % (2 * distance) == distance) {
          for (const auto& entry : states_) {
            for (const Array& member : entry.second)
              exchange.send(rank - distance, arrays::peek(name(), member).node);
          }
        } else if (rank % (2 * distance) == 0) {
          for (int other = rank + distance; other < std::min(rank + 2 * distance, team.size());
               ++other)
            add_keys(lists[other], coming);
          for (auto& [key, state] : coming) {
            for (const DType type : state_types_) {
              const graph::NodePtr room = graph::allocate(device_, type, box_of(key).extent);
              exchange.receive(rank + distance, room);
              state.push_back(arrays::make_array(room));
            }
          }
        }
        exchange.reserve();
      });
      exchange.run();
      team.together([&] {
        if (rank % (2 * distance) == distance) states_.clear();
        for (auto& [key, state] : coming) {
          State& kept = states_[key];
          kept.empty() ? void(kept = std::move(state)) : take(kept, std::move(state));
        }
      });
    }
  }

  void add_keys(const std::string& list, std::map<Key, State>& states) const {
    Key words(list.size() / sizeof(std::int64_t));
    std::memcpy(words.data(), list.data(), list.size());
    const std::int64_t length = 2 * std::ssize(fold_.shape);
    for (std::int64_t k = 0; k < words[0]; ++k) {
      const auto first = words.begin() + 1 + k * length;
      states.try_emplace({first, first + length});
    }
  }

  Fold fold_;
  Device device_ = Device::cpu();
  std::vector<DType> state_types_;
  std::vector<DType> result_types_;
  std::map<Key, State> states_;
};

}  // namespace

std::vector<Array> stand_ins(const Space& space) {
  std::vector<Array> arrays;
  arrays.reserve(space.members.size());
  for (const Space::Member& member : space.members) {
    const Source& source = *member.source;
    arrays.push_back(arrays::make_array(
        graph::constant(source.device, source.dtype, core::Dims(source.shape.size(), 1), 0)));
  }
  return arrays;
}

Folding make_fold(Space space, Fold fold, const std::optional<Communicator>& comm,
                  std::span<const SourcePtr> fallbacks) {
  const core::Dims shape = fold.shape;
  const auto job = std::make_shared<FoldJob>(space, std::move(fold), comm);
  job->is_optional = !fallbacks.empty();
  Folding folding{job, {}};
  for (std::size_t k = 0; k < job->result_types().size(); ++k) {
    Source result{.name = job->name(),
                  .shape = shape,
                  .dtype = job->result_types()[k],
                  .device = job->device(),
                  .grain = core::Dims(shape.size(), 1),
                  .footprint = Footprint::view,
                  .job = job,
                  .result = k,
                  .limits = job->limits()};
    if (!fallbacks.empty()) {
      result.grain = fallbacks[k]->grain;
      result.inputs = {fallbacks[k]};
      result.requests = [](const core::Slice& slice) { return Requests{{0, slice}}; };
      result.make = [](const core::Slice&, Parts parts) { return parts[0]; };
    }
    folding.results.push_back(share(std::move(result)));
  }
  return folding;
}

SourcePtr held(const SourcePtr& source, const std::optional<Communicator>& comm) {
  Space space = space_of(source);
  Fold copy{source->name, source->shape, space.members[0].axes,
            [](arrays::Inputs in, const core::Box&) { return State{in[0]}; }};
  const Folding folding = make_fold(std::move(space), std::move(copy), comm);
  submit(folding.job);
  return folding.results[0];
}

}  // namespace shardwise::stream
