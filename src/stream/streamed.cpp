#include "stream/streamed.hpp"

#include <algorithm>
#include <numeric>

#include <shardwise/streaming.hpp>

#include "backend/cpu/memory.hpp"
#include "collective/reshard.hpp"
#include "stream/pass.hpp"
#include "stream/tiles.hpp"
#include "stream/views.hpp"

namespace shardwise::stream {
namespace {

using arrays::Distribution;

// Plans and destructors recurse through a source, and every pass goes through all of it again.
constexpr int most_depth = 2000;
// An operation in memory has its operand, its result and its scratch memory.
constexpr std::int64_t copies_in_an_operation = 3;

class LoadJob final : public Job {
 public:
  LoadJob(const char* name, const SourcePtr& source) : Job(name, space_of(source), {}, {}) {
    results_ = {graph::allocate(source->device, source->dtype, source->shape)};
  }

  std::int64_t bytes(const core::Dims& /*tile*/) const override { return 0; }
  void add(const core::Box& tile, Parts parts) override {
    graph::write(graph::slice(results_[0], tile), parts[0]);
  }
  void finish(const Team& /*team*/) override {}
  void abandon() override {}
};

std::int64_t largest_block_bytes(const Source& source, const Distribution& distribution) {
  return core::volume(distribution.largest_block(source.shape)) * core::width_of(source.dtype);
}

class StreamedValues final : public arrays::Streamed {
 public:
  StreamedValues(SourcePtr source, Distribution distribution)
      : source_(std::move(source)), distribution_(std::move(distribution)) {}

  const SourcePtr& source() const { return source_; }
  bool streams() const override { return source_->streams(); }

  Array mapped(const char* name, const Array& x,
               std::function<graph::NodePtr(const graph::NodePtr&)> node_of) const override {
    return elementwise({&x, 1},
                       {name, source_->shape, distribution_, [=](arrays::Inputs in) {
                          return arrays::make_array(node_of(arrays::peek(name, in[0]).node));
                        }});
  }

  graph::NodePtr load(std::string_view operation, arrays::Purpose purpose,
                      graph::NodePtr loaded) const override {
    const arrays::Unobserved unobserved;
    const bool is_operand = purpose == arrays::Purpose::operation;
    SourcePtr source = source_;
    const Limits& limits = source->limits;
    const std::int64_t bytes = largest_block_bytes(*source, distribution_) *
                               (is_operand && limits.is_promised ? copies_in_an_operation : 1);
    const auto require_room = [&](std::int64_t in_arrays) {
      if (!source->is_lazy || bytes + in_arrays <= limits.budget) return;
      refuse_for_memory(operation,
                        is_operand ? "it cannot stream this array, and in memory it would need"
                                   : "the array would take",
                        bytes, limits, in_arrays);
    };
    require_room(0);
    const bool is_shared = !distribution_.is_split() && ranks_are_in_step() && source->is_lazy;
    if (is_shared && limits.may_hold(bytes_of(*source))) source = held(source, limits.comm);
    run_jobs_under(*source, core::volume(source->shape));

    const auto load_block = [&] {
      if (loaded) return;
      const core::Box box = distribution_.box(source->shape);
      if (core::is_empty(box)) {
        loaded = graph::allocate(source->device, source->dtype, box.extent);
      } else if (!source->streams()) {
        loaded = make_part(source, core::slice_of(box));
      } else {
        require_room(static_cast<std::int64_t>(backend::cpu::bytes_in_use()));
        const auto job = std::make_shared<LoadJob>("read", sliced(source, core::slice_of(box)));
        run_alone(job);
        loaded = job->result(0);
      }
    };
    const bool is_collective =
        source->streams() && (purpose != arrays::Purpose::values || ranks_are_in_step());
    const std::optional<Communicator> comm = sharers(distribution_, limits);
    Team(comm && is_collective ? &comm::group_of(*comm) : nullptr,
         comm::Call("read").with("streamed", source->shape))
        .together(load_block);
    return loaded;
  }

 private:
  SourcePtr source_;
  Distribution distribution_;
};

const Distribution& leading_distribution(std::span<const Operand> operands) {
  const auto split = std::ranges::find_if(
      operands, [](const Operand& operand) { return operand.x.layout() == Layout::split; });
  return arrays::peek("", (split == operands.end() ? operands[0] : *split).x).distribution;
}

/// The axes of the space along which every tile needs the same part of a member.
core::AxisMask repeated_axes(const Space& space, const Space::Member& member) {
  core::AxisMask repeated = 0;
  for (std::size_t axis = 0; axis < space.shape.size(); ++axis) {
    if (space.shape[axis] > 1) repeated |= core::axis_bit(axis);
  }
  for (std::size_t axis = 0; axis < member.axes.size(); ++axis) {
    if (member.axes[axis] >= 0 && member.source->shape[axis] > 1)
      repeated &= ~core::axis_bit(member.axes[axis]);
  }
  return repeated;
}

void hold_repeated_members(Space& space, const std::optional<Communicator>& comm) {
  const Limits limits = space.limits();
  std::int64_t largest = core::volume(space.shape);
  for (const Space::Member& member : space.members)
    largest = std::max(largest, core::volume(member.source->shape));
  if (largest <= limits.tile) return;
  for (Space::Member& member : space.members) {
    const Source& source = *member.source;
    const core::AxisMask repeated = repeated_axes(space, member);
    const bool is_held = !source.streams() || (source.job && !source.job->is_skipped());
    if (repeated == 0 || is_held || 2 * core::volume(source.shape) > largest ||
        !limits.may_hold(bytes_of(source) / 2)) {
      continue;
    }
    // Nothing is made twice if tiles span those axes, as whole rows do in `x - mean(x, 1)`.
    if (fits_a_tile(space, repeated)) continue;
    member.source = held(member.source, comm);
  }
}

}  // namespace

bool is_streamed(const Array& x) {
  const arrays::Streamed* values = arrays::streamed_values(x);
  return values != nullptr && !arrays::is_recording() && values->streams();
}

bool any_is_streamed(arrays::Inputs arrays) {
  return std::ranges::any_of(arrays, [](const Array& x) { return stream::is_streamed(x); });
}

SourcePtr own_source(const Array& x) {
  const arrays::Streamed* values = arrays::streamed_values(x);
  return values != nullptr ? static_cast<const StreamedValues*>(values)->source() : nullptr;
}

SourcePtr source_of(const char* name, const Array& x, const Limits& limits) {
  if (SourcePtr own = own_source(x)) return own->depth < most_depth ? own : nullptr;
  const arrays::Handle& handle = arrays::handle_of(name, x);
  if (x.layout() == Layout::local) return in_memory(handle.node);
  if (x.layout() == Layout::per_rank || !limits.may_hold(x.size() * core::width_of(x.dtype())))
    return nullptr;
  return in_memory(collective::reshard(comm::Call(name), handle, {}));
}

Limits limits_of(arrays::Inputs arrays) {
  Limits limits;
  for (const Array& x : arrays) {
    if (const SourcePtr source = own_source(x)) limits.add(source->limits);
  }
  return limits;
}

Array make_streamed(SourcePtr source, const Distribution& distribution) {
  const core::Dims block = distribution.box(source->shape).extent;
  if (core::volume(source->shape) == 0)
    return arrays::make_array(graph::allocate(source->device, source->dtype, block), distribution);
  graph::NodePtr node = graph::placeholder(source->device, source->dtype, block);
  return arrays::make_array(std::move(node), distribution,
                            std::make_shared<StreamedValues>(std::move(source), distribution));
}

bool can_load(const Array& x) {
  const SourcePtr source = own_source(x);
  if (!source) return true;
  return !source->limits.insists &&
         largest_block_bytes(*source, arrays::peek("", x).distribution) <=
             source->limits.budget / (copies_in_an_operation + 1);
}

std::optional<Communicator> sharers(const Distribution& distribution, const Limits& limits) {
  if (distribution.is_split()) return distribution.communicator();
  return ranks_are_in_step() ? limits.comm : std::nullopt;
}

Operand broadcast(const Array& x, std::size_t ndim) {
  core::Dims axes(x.ndim());
  std::iota(axes.begin(), axes.end(), ndim - axes.size());
  return {x, axes};
}

std::optional<Space> space_of(const char* name, const core::Dims& shape,
                              std::span<const Operand> operands) {
  Limits limits;
  for (const Operand& operand : operands) limits.add(limits_of({&operand.x, 1}));
  Space space{shape, {}};
  for (const auto& [x, axes] : operands) {
    SourcePtr source = x.size() > 0 ? source_of(name, x, limits) : nullptr;
    if (!source) return std::nullopt;
    space.members.push_back({std::move(source), axes});
  }
  hold_repeated_members(space, sharers(leading_distribution(operands), limits));
  return space;
}

SourcePtr blockwise(const Space& space, const Blockwise& operation) {
  const Array sample = operation.dtype ? Array() : operation.compute(stand_ins(space));
  Source source{.name = operation.name,
                .shape = space.shape,
                .dtype = operation.dtype ? *operation.dtype : sample.dtype(),
                .device = operation.device.value_or(
                    operation.dtype ? space.members[0].source->device : sample.device()),
                .grain = space.grain(),
                .footprint = operation.footprint,
                .inputs = space.sources()};
  for (const int axis : core::axes_in(operation.whole)) source.grain[axis] = space.shape[axis];
  source.requests = [space](const core::Slice& slice) {
    Requests requests;
    for (std::size_t k = 0; k < space.members.size(); ++k)
      requests.push_back({k, space.slice_of(k, slice)});
    return requests;
  };
  source.make = [name = operation.name, compute = operation.compute, whole = operation.whole](
                    const core::Slice& slice, Parts parts) {
    std::vector<Array> inputs;
    inputs.reserve(parts.size());
    for (const graph::NodePtr& part : parts) inputs.push_back(arrays::make_array(part));
    const Array result = compute(inputs);
    const graph::NodePtr& node = arrays::handle_of(name, result).node;
    if (whole == 0) return graph::broadcast(node, core::sliced_extents(slice));
    core::Slice wanted = whole_slice(node->shape);
    for (const int axis : core::axes_in(whole)) wanted[axis] = slice[axis];
    return part_of(node, wanted);
  };
  return share(std::move(source));
}

Array blockwise(std::span<const Operand> operands, const Blockwise& operation) {
  const std::optional<Space> space = space_of(operation.name, operation.shape, operands);
  return space ? make_streamed(blockwise(*space, operation), operation.distribution) : Array();
}

Array elementwise(arrays::Inputs operands, const Blockwise& operation) {
  std::vector<Operand> all;
  all.reserve(operands.size());
  for (const Array& x : operands) all.push_back(broadcast(x, operation.shape.size()));
  return blockwise(all, operation);
}

bool lines_fit_a_tile(const Array& x, core::AxisMask axes) {
  return fits_a_tile(space_of(own_source(x)), axes);
}

Array along_axes(const Array& x, const Blockwise& operation) {
  // Lines that cross the chunks have each chunk read many times.
  if (!lines_fit_a_tile(x, operation.whole)) {
    std::int64_t line = 1;
    for (const int axis : core::axes_in(operation.whole)) line *= x.shape()[axis];
    // A tile is there several times over, so a rank's block may be less than a few such lines.
    const std::int64_t block = core::volume(
        arrays::peek(operation.name, x).distribution.largest_block(core::to_dims(x.shape())));
    if (can_load(x) || block <= copies_in_an_operation * line) return {};
  }
  Operand lines = broadcast(x, x.ndim());
  for (const int axis : core::axes_in(operation.whole)) lines.axes[axis] = -1;
  const Space space{operation.shape, {{own_source(x), lines.axes}}};
  return make_streamed(blockwise(space, operation), operation.distribution);
}

std::vector<Array> fold(std::span<const Operand> operands, const core::Dims& shape, Fold rule,
                        const Distribution& distribution) {
  std::optional<Space> space = space_of(rule.name, shape, operands);
  if (!space) return {};
  const std::optional<Communicator> comm = sharers(leading_distribution(operands), space->limits());
  const Folding folding = make_fold(std::move(*space), std::move(rule), comm);
  submit(folding.job);
  std::vector<Array> results;
  results.reserve(folding.results.size());
  for (const SourcePtr& result : folding.results)
    results.push_back(make_streamed(result, distribution));
  return results;
}

}  // namespace shardwise::stream

namespace shardwise {

bool is_streamed(const Array& x) {
  const arrays::Streamed* values = arrays::streamed_values(x);
  return values != nullptr && values->streams();
}

struct SharedPasses::Impl : stream::Postponement {
  Impl() : Postponement(true) {}
};

SharedPasses::SharedPasses() : impl_(std::make_unique<Impl>()) {}
SharedPasses::~SharedPasses() = default;
void SharedPasses::finish() { impl_->finish(); }

}  // namespace shardwise
