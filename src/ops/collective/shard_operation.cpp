// A user's function of shards as a primitive.

#include <fmt/format.h>

#include <mutex>
#include <set>
#include <shardwise/error.hpp>
#include <shardwise/manipulation.hpp>
#include <shardwise/shard_operation.hpp>

#include "array/handle.hpp"
#include "array/primitive.hpp"
#include "collective/halo.hpp"
#include "collective/pieces.hpp"
#include "comm/grid.hpp"
#include "core/text.hpp"
#include "ops/align.hpp"
#include "ops/arguments.hpp"

namespace shardwise {
namespace {

using arrays::Distribution;

/// Traces, tapes and the profile keep an operation's name as they would a literal.
const char* lasting_name(const std::string& name) {
  static std::mutex mutex;
  static auto& names = *new std::set<std::string>;
  const std::lock_guard lock(mutex);
  return names.insert(name).first->c_str();
}

/// With their axes counted from the front.
std::vector<HaloOptions> checked_ghosts(const char* name, std::vector<HaloOptions> ghosts,
                                        const core::Dims& shape) {
  core::AxisMask seen = 0;
  for (HaloOptions& side : ghosts) {
    side.axis = core::resolve_axis(name, side.axis, shape.size());
    if (side.width < 0 || core::has_axis(seen, side.axis)) {
      throw ArgumentError(fmt::format(
          "{}: the ghost cells of axis {} must be named once, with a width of 0 or more", name,
          side.axis));
    }
    seen |= core::axis_bit(side.axis);
  }
  return ghosts;
}

/// Local. The ghost cells are 0, unless they wrap round within this rank.
Array with_room_for_ghosts(Array block, const std::vector<HaloOptions>& ghosts,
                           const Distribution& distribution) {
  for (const HaloOptions& side : ghosts) {
    std::vector<PadWidth> widths(block.ndim(), {0, 0});
    widths[side.axis] = {side.width, side.width};
    const bool wraps = side.periodic && !distribution.cuts(side.axis) && block.size() > 0;
    block = pad(block, widths, {.mode = wraps ? PadMode::wrap : PadMode::constant});
  }
  const graph::NodePtr dense = graph::contiguous(graph::detach(arrays::peek("pad", block).node));
  // The function may keep what it is given.
  const bool is_transient = dense->buffer && dense->buffer->is_transient();
  return arrays::make_array(is_transient ? graph::evaluate(graph::copy(dense)) : dense);
}

/// Collective. One axis follows another, so that the corners are filled too.
void fill_ghosts(std::vector<Array>& blocks, const std::vector<HaloOptions>& ghosts,
                 const Distribution& distribution) {
  for (const HaloOptions& side : ghosts) {
    if (!distribution.cuts(side.axis)) continue;
    const Grid line = comm::grid_of(distribution.along(side.axis).communicator());
    collective::Halo(line, {blocks.begin(), blocks.end()}, {&side, 1}, collective::Halo::Mode::now)
        .finish();
  }
}

}  // namespace

struct ShardOperation::Impl {
  Array compute(arrays::Inputs inputs, std::size_t field_count) const {
    std::vector<const arrays::Handle*> fields;
    for (const Array& x : inputs.first(field_count)) fields.push_back(&arrays::handle_of(name, x));
    const core::Dims& shape = fields.front()->shape;
    const Device& device = fields.front()->node->device;
    std::vector<HaloOptions> ghosts;
    ops::check_arguments(name, fields.front()->distribution, [&] {
      for (const arrays::Handle* field : fields) check_shape("a field", field->shape, shape);
      for (const Array& x : inputs) {
        ops::check_same_device(name, device, arrays::handle_of(name, x).node->device);
      }
      ghosts = checked_ghosts(name, options.ghosts, shape);
    });

    Distribution distribution = ops::result_distribution(fields, shape);
    std::vector<graph::NodePtr> nodes;
    nodes.reserve(inputs.size());
    for (const arrays::Handle* field : fields) {
      nodes.push_back(ops::aligned(name, *field, distribution, shape));
    }
    for (const Array& parameter : inputs.subspan(field_count)) {
      const arrays::Handle& x = arrays::handle_of(name, parameter);
      const bool is_alone_split = x.distribution.is_split() && !distribution.is_split();
      nodes.push_back(ops::on_every_rank(name, x, is_alone_split ? x.distribution : distribution));
      if (x.distribution.layout() == Layout::per_rank && !distribution.is_split()) {
        distribution = x.distribution;
      }
    }

    comm::Call call(name);
    const auto on_all_ranks = [&](core::FunctionRef<void()> work) {
      distribution.is_split() ? distribution.group().prepare(call, work) : work();
    };
    const core::Box box = distribution.box(shape);
    Shards shards = {.fields = {},
                     .parameters = {},
                     .shape = core::to_shape(box.extent),
                     .offset = {box.offset.begin(), box.offset.end()},
                     .global_shape = core::to_shape(shape)};
    on_all_ranks([&] {
      for (const arrays::Handle* field : fields) collective::describe(call, *field);
      for (const HaloOptions& side : ghosts) {
        call.with("axis", side.axis).with("width", side.width).with("periodic", side.periodic);
      }
      for (std::size_t i = 0; i < nodes.size(); ++i) {
        const Array block = arrays::make_array(std::move(nodes[i]));
        i < field_count ? shards.fields.push_back(with_room_for_ghosts(block, ghosts, distribution))
                        : shards.parameters.push_back(with_room_for_ghosts(block, {}, {}));
      }
    });

    graph::NodePtr result;
    on_all_ranks([&] {
      fill_ghosts(shards.fields, ghosts, distribution);
      result = own_block(shards, box.extent, device);
      collective::add_type(call, *result);
    });
    return arrays::make_array(std::move(result), distribution);
  }

  graph::NodePtr own_block(const Shards& shards, const core::Dims& extents,
                           const Device& device) const {
    const arrays::UsersCode users_code;
    Array block = function(shards);
    const arrays::Handle& given = arrays::handle_of(name, block);
    if (given.distribution.is_split()) {
      throw ArgumentError(
          fmt::format("{}: the function gave a split array; give this rank's block", name));
    }
    check_shape("the function's result", given.shape, extents);
    ops::check_same_device(name, device, given.node->device);
    // It gets memory of its own: the function may use its buffer again, and a trace would take a
    // result that is an input for one that always is.
    const graph::NodePtr node = graph::evaluate(graph::detach(given.node));
    block = Array();
    return graph::is_unshared(node) ? node : graph::evaluate(graph::copy(node));
  }

  void check_shape(const char* what, const core::Dims& shape, const core::Dims& wanted) const {
    if (shape == wanted) return;
    throw ArgumentError(fmt::format("{}: {} has shape {}, but must have shape {}", name, what,
                                    core::to_text(shape), core::to_text(wanted)));
  }

  const char* name;
  Function function;
  ShardOperationOptions options;
};

ShardOperation::ShardOperation(const std::string& name, Function function,
                               ShardOperationOptions options) {
  if (!function) throw ArgumentError(fmt::format("{}: the function is empty", name));
  if (arrays::is_recording()) {
    throw ArgumentError(fmt::format(
        "{}: a ShardOperation is made inside jit or grad, which cannot see what it captures; make "
        "it outside, and pass those values as parameters",
        name));
  }
  impl_ = std::make_shared<Impl>(Impl{lasting_name(name), std::move(function), std::move(options)});
}

Array ShardOperation::operator()(const std::vector<Array>& fields,
                                 const std::vector<Array>& parameters) const {
  if (fields.empty()) throw ArgumentError(fmt::format("{}: expected a field", impl_->name));
  std::vector<Array> inputs = fields;
  inputs.insert(inputs.end(), parameters.begin(), parameters.end());
  arrays::Derivative rule;
  if (impl_->options.derivative) {
    rule = [impl = impl_](const arrays::Backward& back) {
      Array answer = impl->options.derivative(
          {{back.inputs.begin(), back.inputs.end()}, back.result, back.cotangent, back.input});
      if (answer.has_value()) {
        impl->check_shape("the derivative's result", arrays::peek(impl->name, answer).shape,
                          arrays::peek(impl->name, back.inputs[back.input]).shape);
      }
      return answer;
    };
  }
  return arrays::primitive(
      impl_->name, arrays::Replay::repeated, inputs,
      [impl = impl_, count = fields.size()](arrays::Inputs in) { return impl->compute(in, count); },
      std::move(rule));
}

}  // namespace shardwise
