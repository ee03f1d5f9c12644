#include "graph/pass.hpp"

#include <algorithm>
#include <optional>
#include <utility>

#include <shardwise/error.hpp>
#include <stdexcept>

#include "core/profile.hpp"
#include "graph/recipe.hpp"
#include "graph/regions.hpp"

namespace shardwise::graph {
namespace {

using program::Opcode;

constexpr std::size_t most_kept_on_the_way = 6;

struct AddressRange {
  std::intptr_t begin;
  std::intptr_t end;
};

AddressRange addresses(const void* data, DType dtype, const core::Dims& extents,
                       const std::int64_t* strides) {
  const auto first = reinterpret_cast<std::intptr_t>(data);
  AddressRange range = {first, first + core::width_of(dtype)};
  for (std::size_t axis = 0; axis < extents.size(); ++axis) {
    (strides[axis] < 0 ? range.begin : range.end) +=
        (extents[axis] - 1) * strides[axis] * core::width_of(dtype);
  }
  return range;
}

/// Whether the memory of `input` is all its own, and laid out as `result` will be.
bool can_give_memory(const Node& input, const Node& result) {
  return input.buffer.use_count() == 1 && input.buffer->is_private() &&
         input.data == input.buffer->data() && input.buffer->size() == result.bytes() &&
         input.dtype == result.dtype && input.shape == result.shape &&
         input.strides == result.strides;
}

}  // namespace

Pass::Pass(const Node& model, core::AxisMask reduced)
    : model_(model), order_(memory_order(model.shape, model.strides)) {
  for (std::size_t i = 0; i < order_.size(); ++i) {
    launch_.extents.push_back(model.shape[order_[i]]);
    if (core::has_axis(reduced, order_[i])) launch_.reduced |= core::axis_bit(i);
  }
}

int Pass::emit(const program::Instruction& instruction) {
  auto& code = program_.code;
  // Its twin would come after its arguments, and a scalar or an index has none.
  const auto& [a, b, c] = instruction.args;
  if (program::computes(instruction)) {
    const auto* same = std::find(code.begin() + std::max({a, b, c}) + 1, code.end(), instruction);
    if (same != code.end()) return static_cast<int>(same - code.begin());
  }
  code.push_back(instruction);
  return static_cast<int>(code.size()) - 1;
}

core::Dims Pass::walked_strides(const core::Dims& shape, const core::Dims& strides) const {
  const auto missing = static_cast<std::int64_t>(model_.shape.size() - shape.size());
  core::Dims walked = order_;
  for (std::int64_t& each : walked) {
    const std::int64_t axis = each - missing;
    each = axis < 0 || shape[axis] == 1 ? 0 : strides[axis];
  }
  return walked;
}

int Pass::add_operand(const program::Operand& operand, const core::Dims& walked,
                      const std::shared_ptr<Buffer>& buffer, bool writes) {
  if (capture_ != nullptr) {
    accesses_.push_back(buffer ? capture_->access(buffer, operand.data, writes) : Access());
  }
  launch_.operands.push_back(operand);
  for (const std::int64_t stride : walked) launch_.strides.push_back(stride);
  return static_cast<int>(launch_.operands.size()) - 1;
}

bool Pass::has_strides(int operand, const core::Dims& walked) const {
  return std::equal(walked.begin(), walked.end(), launch_.strides_of(operand));
}

std::int64_t Pass::offset_in(const core::Dims& shape, const core::Dims& strides) const {
  if (origin_.empty()) return 0;
  const std::int64_t* origin = origin_.end() - shape.size();
  std::int64_t offset = 0;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] > 1) offset += origin[axis] * strides[axis];
  }
  return offset;
}

std::byte* Pass::first_element(const Node& x) const {
  return x.data + offset_in(x.shape, x.strides) * core::width_of(x.dtype);
}

// Two arguments of a traced function may have one address in this call alone.
bool Pass::is_at(int operand, const Node& x, const std::byte* data) const {
  return launch_.operands[operand].data == data &&
         (capture_ == nullptr || accesses_[operand] == capture_->access(x.buffer, data, false));
}

int Pass::load(const Node& x) {
  if (x.buffer->foreign_stream()) on_loan_.push_back(&x);
  const core::Dims walked = walked_strides(x.shape, x.strides);
  std::byte* const data = first_element(x);
  const auto& code = program_.code;
  // Two views may be the same elements.
  for (const program::Instruction& earlier : code) {
    if (earlier.opcode == Opcode::load && is_at(earlier.args[0], x, data) &&
        earlier.type == x.dtype && has_strides(earlier.args[0], walked)) {
      return static_cast<int>(&earlier - code.begin());
    }
  }
  return emit({.opcode = Opcode::load,
               .type = x.dtype,
               .args = {add_operand({.data = data}, walked, x.buffer), -1, -1}});
}

int Pass::cast(int value, DType dtype) {
  if (program_.code[value].type == dtype) return value;
  return emit({.opcode = Opcode::cast, .type = dtype, .args = {value, -1, -1}});
}

int Pass::apply(program::Operation operation, int value) {
  return emit({Opcode::apply,
               operation,
               program::result_type(operation, program_.code[value].type),
               {value, -1, -1}});
}

int Pass::lower_recipe(Node& x, bool under_kept) {
  const Recipe& recipe = *x.recipe;
  if (recipe.concatenation) return lower_tile(x);
  program::Instruction instruction = {recipe.opcode, recipe.operation, x.dtype};
  if (recipe.opcode == Opcode::cast) return cast(lower(recipe.inputs[0], under_kept), x.dtype);
  if (recipe.opcode == Opcode::scalar) {
    if (recipe.is_placeholder)
      throw std::logic_error("a streamed array was used without being read");
    instruction.args[0] = static_cast<int>(launch_.scalars.size());
    launch_.scalars.push_back(recipe.value);
    if (capture_ != nullptr) numbers_.push_back(capture_->number(recipe.number));
    return emit(instruction);
  }
  if (recipe.opcode == Opcode::index) {
    const std::int64_t origin = recipe.origin + offset_in(x.shape, recipe.index_strides);
    instruction.args[0] =
        add_operand({.origin = origin}, walked_strides(x.shape, recipe.index_strides));
    return emit(instruction);
  }
  // 16-bit floats compute in float32, and round after each operation.
  const auto computed = [](DType dtype) { return core::is_half(dtype) ? float32 : dtype; };
  for (std::size_t k = 0; k < recipe.inputs.size() && recipe.inputs[k]; ++k) {
    const NodePtr& input = recipe.inputs[k];
    instruction.args[k] = cast(lower(input, under_kept), computed(input->dtype));
  }
  instruction.type = computed(x.dtype);
  return cast(emit(instruction), x.dtype);
}

int Pass::value_of(Node& x) {
  // A reduction in segments would round differently.
  if (has_boundaries(x)) store_segments(x);
  return lower(x, false);
}

/// The tile in which the segment begins. The segment then ends within it.
int Pass::lower_tile(const Node& x) {
  const std::size_t missing = origin_.size() - x.shape.size();
  const auto has_origin = [&](const Tile& tile) {
    for (std::size_t axis = 0; axis < x.shape.size(); ++axis) {
      const std::int64_t within = origin_[missing + axis] - tile.offset[axis];
      if (x.shape[axis] > 1 && (within < 0 || within >= tile.node->shape[axis])) return false;
    }
    return true;
  };
  const Tile& tile = *std::ranges::find_if(x.recipe->concatenation->tiles, has_origin);
  const core::Dims outer_origin = origin_;
  for (std::size_t axis = 0; axis < x.shape.size(); ++axis) {
    if (x.shape[axis] == 1) continue;
    const std::int64_t within = origin_[missing + axis] -= tile.offset[axis];
    extents_[missing + axis] = std::min(extents_[missing + axis], tile.node->shape[axis] - within);
  }
  const int outer_tile = std::exchange(tile_, ++tiles_);
  const int value = lower_unseen(*tile.node, true);
  tile_ = outer_tile;
  origin_ = outer_origin;
  return value;
}

int Pass::lower(Node& x, bool under_kept) {
  for (const Seen& seen : seen_) {
    if (seen.node == &x && seen.tile == tile_) return seen.value;
  }
  return lower_unseen(x, under_kept);
}

int Pass::lower(const NodePtr& input, bool under_kept) {
  return input.use_count() == 1 ? lower_unseen(*input, under_kept) : lower(*input, under_kept);
}

int Pass::lower_unseen(Node& x, bool under_kept) {
  // Work that a second pass asks for is likely to be asked for again: a loop's state, say.
  const bool reused =
      x.recipe && x.recipe->computed_before && !under_kept && x.recipe->cost.nodes > cheap_nodes;
  const bool worth_keeping = (reused || (x.recipe && x.recipe->requested)) && origin_.empty() &&
                             x.size() == model_.size() && x.size() > 0;
  const int value = x.recipe ? lower_recipe(x, under_kept || worth_keeping) : load(x);
  seen_.push_back({&x, value, tile_});
  if (worth_keeping && kept_.size() < most_kept_on_the_way) kept_.push_back({&x, value, false});
  return value;
}

void Pass::keep(Node& x, int value) {
  const auto known = std::ranges::find(kept_, &x, &Kept::node);
  if (known == kept_.end()) return kept_.push_back({&x, value, true});
  known->is_needed = true;
}

/// The stored nodes that only the kept ones lead to, so that this pass is the last to read them.
core::SmallVector<const Node*, 4> Pass::spent_inputs() const {
  core::SmallVector<const Node*, 4> spent;
  const auto is_computed = [&](int value) { return program::computes(program_.code[value]); };
  // A value that is only loaded could be read after a store has replaced it.
  if (model_.bytes() < large_buffer_bytes || capture_ != nullptr || !program_.reductions.empty() ||
      !std::ranges::all_of(kept_, is_computed, &Kept::value) ||
      !std::ranges::all_of(program_.stores, is_computed, &program::Store::value)) {
    return spent;
  }
  core::SmallVector<std::int64_t, 16> users_left(seen_.size(), -1);
  for (std::size_t i = seen_.size(); i-- > 0;) {
    const Node& x = *seen_[i].node;
    if (!x.recipe && users_left[i] == 0) spent.push_back(&x);
    if (!x.recipe || (users_left[i] != 0 && std::ranges::count(kept_, &x, &Kept::node) == 0)) {
      continue;
    }
    for (const NodePtr& input : x.recipe->inputs) {
      if (!input) break;
      std::int64_t& left =
          users_left[std::ranges::find(seen_, input.get(), &Seen::node) - seen_.begin()];
      left = (left < 0 ? input.use_count() : left) - 1;
    }
  }
  return spent;
}

void Pass::find_room_for_kept() {
  if (kept_.empty()) return;
  const auto spent = spent_inputs();
  for (auto kept = kept_.begin(); kept != kept_.end(); ++kept) {
    const Node& x = *kept->node;
    const auto* giver =
        std::ranges::find_if(spent, [&](const Node* input) { return can_give_memory(*input, x); });
    try {
      kept->buffer = giver != spent.end() ? (*giver)->buffer : make_buffer(x.device, x.bytes());
    } catch (const MemoryError&) {
      if (kept->is_needed && std::ranges::all_of(kept_, &Kept::is_needed)) throw;
      // What stays deferred keeps its inputs.
      std::erase_if(kept_, [](const Kept& each) { return !each.is_needed; });
      for (Kept& each : kept_) each.buffer.reset();
      return find_room_for_kept();
    }
  }
  for (const auto& [x, value, is_needed, buffer] : kept_) {
    program_.stores.push_back(
        {value, add_operand({.data = buffer->data()}, walked_strides(x->shape, x->strides), buffer,
                            true)});
  }
}

void Pass::store(int value, const Node& target) {
  if (target.buffer->foreign_stream()) on_loan_.push_back(&target);
  program_.stores.push_back(
      {value, add_operand({.data = first_element(target)},
                          walked_strides(target.shape, target.strides), target.buffer, true)});
}

core::Dims Pass::store_segment(Node& value, const core::Dims& corner, const core::Box& box) {
  origin_ = box.offset;
  extents_ = box.extent;
  for (std::size_t axis = 0; axis < corner.size(); ++axis) origin_[axis] -= corner[axis];
  const int result = cast(lower(value, true), model_.dtype);
  origin_ = box.offset;
  store(result, model_);

  // A launch has no axes of extent 1.
  std::int64_t* next = launch_.strides.begin();
  for (const std::int64_t* stride = next; stride != launch_.strides.end();) {
    for (const std::int64_t axis : order_) {
      if (extents_[axis] > 1) *next++ = *stride;
      ++stride;
    }
  }
  launch_.strides.resize(next - launch_.strides.begin());
  launch_.extents.clear();
  for (const std::int64_t axis : order_) {
    if (extents_[axis] > 1) launch_.extents.push_back(extents_[axis]);
  }
  return extents_;
}

int Pass::output(const Node& out, int part, double divisor) {
  core::Dims walked = walked_strides(out.shape, out.strides);
  std::byte* data = out.data;
  if (part >= 0) {
    for (std::int64_t& stride : walked) stride *= 2;
    data += part * core::width_of(out.dtype) / 2;
  }
  return add_operand({.data = data, .divisor = divisor}, walked, out.buffer, true);
}

bool Pass::has_conflict() const {
  const int target = program_.stores.back().operand;
  const std::int64_t* strides = launch_.strides_of(target);
  const core::Dims walked(strides, strides + launch_.extents.size());
  const AddressRange written =
      addresses(model_.data, model_.dtype, model_.shape, model_.strides.data());
  return std::ranges::any_of(program_.code, [&](const program::Instruction& load) {
    if (load.opcode != Opcode::load) return false;
    const void* data = launch_.operands[load.args[0]].data;
    if (data == launch_.operands[target].data && load.type == model_.dtype &&
        has_strides(load.args[0], walked)) {
      return false;
    }
    const AddressRange read =
        addresses(data, load.type, launch_.extents, launch_.strides_of(load.args[0]));
    return read.begin < written.end && written.begin < read.end;
  });
}

void Pass::log(int batch) {
  Step step;
  step.device = model_.device;
  step.operands = std::move(accesses_);
  step.program = program_;
  step.launch = launch_;
  step.numbers = std::move(numbers_);
  step.numbers.resize(launch_.scalars.size(), -1);
  step.batch = batch;
  capture_->add(std::move(step));
}

void Pass::run() {
  find_room_for_kept();
  if (model_.size() > 0 || !program_.reductions.empty()) {
    std::optional<Unrecorded> unrecorded;
    if (capture_ != nullptr) {
      log(-1);
      unrecorded.emplace();
    }
    for (const Node* x : on_loan_) acquire(*x);
    profile::count_pass();
    model_.backend().run(program_, launch_);
  }
  finish();
}

void Pass::run_together(std::deque<Pass>& segments) {
  if (segments.size() == 1) return segments[0].run();
  std::optional<Unrecorded> unrecorded;
  if (Capture* capture = Capture::current()) {
    const auto batch = static_cast<int>(capture->steps().size());
    for (Pass& segment : segments) segment.log(batch);
    unrecorded.emplace();
  }
  core::SmallVector<backend::Segment, 32> launches;
  for (const Pass& segment : segments) {
    for (const Node* x : segment.on_loan_) acquire(*x);
    launches.push_back({&segment.program_, &segment.launch_});
  }
  profile::count_pass();
  segments[0].model_.backend().run_segments(launches, nullptr);
  for (Pass& segment : segments) segment.finish();
}

void Pass::finish() {
  for (const Node* x : on_loan_) release(*x);
  for (const Seen& seen : seen_) {
    if (seen.node->recipe) seen.node->recipe->computed_before = true;
  }
  // Inputs come first, so a recipe is dropped only after the nodes that it holds are done with.
  for (Kept& kept : kept_) {
    kept.node->data = kept.buffer->data();
    kept.node->buffer = std::move(kept.buffer);
    kept.node->recipe.reset();
  }
}

}  // namespace shardwise::graph
