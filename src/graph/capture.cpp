#include "graph/capture.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <utility>

#include <shardwise/error.hpp>

#include "core/text.hpp"

namespace shardwise::graph {
namespace {

thread_local Capture* capture_in_use = nullptr;

constexpr const char* filled_unseen = "fills an array from the host";

NodePtr bytes_of(const std::shared_ptr<Buffer>& buffer) {
  return over(buffer, buffer->data(), buffer->device(), uint8,
              {static_cast<std::int64_t>(buffer->size())}, {1});
}

}  // namespace

Form::Reach Form::reach() const {
  if (core::volume(shape) == 0) return {};
  const std::int64_t width = core::width_of(dtype);
  Reach reach = {.bytes = static_cast<std::size_t>(width)};
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const std::int64_t length = (shape[axis] - 1) * std::abs(strides[axis]) * width;
    reach.bytes += static_cast<std::size_t>(length);
    if (strides[axis] < 0) reach.before += length;
  }
  return reach;
}

NodePtr Form::over(std::shared_ptr<Buffer> buffer, void* data) const {
  return graph::over(std::move(buffer), data, device, dtype, shape, strides);
}

NodePtr Form::at(void* data) const {
  const auto [bytes, before] = reach();
  const std::shared_ptr<void> unowned(std::shared_ptr<void>(),
                                      static_cast<std::byte*>(data) - before);
  return over(std::make_shared<Buffer>(device, unowned, bytes), data);
}

bool Surroundings::are_intact() const {
  return !wraps_memory &&
         std::ranges::none_of(live_memory, [](const LiveMemory& x) { return x.lender.expired(); });
}

Unrecorded::Unrecorded() : paused_(std::exchange(capture_in_use, nullptr)) {}

Unrecorded::~Unrecorded() { capture_in_use = paused_; }

Capture::Capture(const core::NumberTape& numbers) : numbers_(numbers) { capture_in_use = this; }

Capture::~Capture() { capture_in_use = nullptr; }

Capture* Capture::current() { return capture_in_use; }

int Capture::add_region(const std::shared_ptr<Buffer>& buffer, Region region) {
  known_.push_back(
      {buffer, region.kind != Region::Kind::computed || region.bytes == 0,
       region.kind == Region::Kind::argument || region.kind == Region::Kind::produced});
  regions_.push_back(std::move(region));
  return region_of_[buffer.get()] = static_cast<int>(regions_.size()) - 1;
}

NodePtr Capture::add_argument(const NodePtr& x) {
  const Form form(*x);
  const auto [bytes, before] = form.reach();
  std::shared_ptr<Buffer> stand_in;
  if (is_lent(*x)) {
    stand_in = std::make_shared<Buffer>(
        x->device, x->data - before, bytes,
        Loan{x->buffer, x->buffer->foreign_stream().value_or(x->backend().stream()), false, true});
  } else {
    stand_in = std::make_shared<Buffer>(x->device,
                                        std::shared_ptr<void>(x->buffer, x->data - before), bytes);
  }
  // Being shared, it is never changed in place.
  stand_ins_.push_back(stand_in);
  add_region(stand_in, {Region::Kind::argument, x->device, bytes});
  return form.over(std::move(stand_in), x->data);
}

int Capture::add_produced(const Node& x) {
  return add_region(x.buffer, {Region::Kind::produced, x.device, x.buffer->size()});
}

void Capture::add_computed(const std::shared_ptr<Buffer>& buffer) {
  add_region(buffer, {Region::Kind::computed, buffer->device(), buffer->size()});
}

int Capture::add_constant(const std::shared_ptr<Buffer>& buffer) {
  if (buffer->borrowed()) return add_live_memory(buffer);
  // Without an owner it may be freed, and on a GPU the caller's stream may still be filling it.
  const Loan* loan = buffer->loan();
  std::shared_ptr<Buffer> kept = buffer;
  if (loan != nullptr && (!loan->owner || buffer->device().platform() == Platform::gpu)) {
    const Unrecorded unrecorded;
    kept = evaluate(copy(bytes_of(buffer)))->buffer;
  }
  return add_region(buffer, {Region::Kind::constant, buffer->device(), buffer->size(), kept});
}

int Capture::add_live_memory(const std::shared_ptr<Buffer>& buffer) {
  // Holding the caller's own Buffer would hide that the caller has let go of it.
  const Loan* loan = buffer->loan();
  const std::shared_ptr<Buffer> kept =
      loan != nullptr && !loan->owner
          ? std::make_shared<Buffer>(buffer->device(), buffer->data(), buffer->size(), *loan)
          : buffer;
  surroundings_.live_memory.push_back({bytes_of(kept), buffer});
  const int region =
      add_region(buffer, {Region::Kind::constant, buffer->device(), buffer->size(), kept});
  known_[region].varies = true;
  return region;
}

void Capture::add_inspection(const Node& x, std::function<void(const NodePtr&)> inspect) {
  if (!x.buffer) return;
  const auto found = region_of_.find(x.buffer.get());
  const bool is_argument =
      found != region_of_.end() && regions_[found->second].kind == Region::Kind::argument;
  if (!is_argument && !x.buffer->borrowed()) return;
  surroundings_.inspections.push_back({read(x), Form(x).at(x.data), std::move(inspect)});
}

bool Capture::varies(const Node& x) const {
  const auto found = region_of_.find(x.buffer.get());
  if (found != region_of_.end()) return known_[found->second].varies;
  return x.buffer && x.buffer->borrowed();
}

Access Capture::access(const std::shared_ptr<Buffer>& buffer, const void* data, bool writes) {
  const auto found = region_of_.find(buffer.get());
  const int region = found != region_of_.end() ? found->second : add_constant(buffer);
  const Region::Kind kind = regions_[region].kind;
  if (writes && (kind == Region::Kind::argument || kind == Region::Kind::constant)) {
    spoil("changes a captured or borrowed array in place");
  }
  if (!writes && !known_[region].written) spoil(filled_unseen);
  known_[region].written |= writes;
  known_[region].was_rewritten |= writes && known_[region].was_read;
  known_[region].was_read |= !writes;
  return {region, static_cast<const std::byte*>(data) - buffer->data(), writes};
}

void Capture::add(Step step) {
  const auto is_varied = [&](const Access& x) { return x.region >= 0 && known_[x.region].varies; };
  const bool varies = !step.is_program() || std::ranges::any_of(step.operands, is_varied) ||
                      std::ranges::any_of(step.numbers, [](int entry) { return entry >= 0; });
  for (const Access& access : step.operands) {
    if (access.writes) known_[access.region].varies |= varies;
  }
  steps_.push_back(std::move(step));
}

void Capture::add_work(std::span<const NodePtr> inputs, std::span<const NodePtr> outputs,
                       std::function<void(Addresses)> work, WorkTraits traits) {
  Step step;
  for (const NodePtr& x : inputs) step.operands.push_back(read(*x));
  for (const NodePtr& x : outputs) step.operands.push_back(access(x->buffer, x->data, true));
  if (!step.operands.empty()) step.device = regions_[step.operands.back().region].device;
  step.work = std::move(work);
  step.traits = std::move(traits);
  for (const auto nodes : {inputs, outputs}) {
    for (const NodePtr& x : nodes) {
      if (step.traits.meaning.empty()) break;
      step.traits.meaning += fmt::format(" {}{}{}", dtype_name(x->dtype), core::to_text(x->shape),
                                         core::to_text(x->strides));
    }
  }
  add(std::move(step));
}

std::vector<Region> Capture::take_regions() {
  for (std::size_t i = 0; i < regions_.size(); ++i) {
    Region& region = regions_[i];
    if (region.kind != Region::Kind::computed || known_[i].varies || known_[i].was_rewritten)
      continue;
    region.constant = known_[i].buffer.lock();
    if (region.constant) region.kind = Region::Kind::constant;
  }
  return std::move(regions_);
}

void Capture::begin_operation() {
  in_operation_ = true;
  regions_before_operation_ = regions_.size();
}

void Capture::end_operation() {
  in_operation_ = false;
  for (std::size_t region = regions_before_operation_; region < known_.size(); ++region) {
    if (!known_[region].written && !known_[region].buffer.expired()) spoil(filled_unseen);
  }
}

void Capture::note_reading(std::string_view operation) {
  if (in_operation_) return spoil("reads values on the host");
  throw ArgumentError(fmt::format(
      "{}: a value cannot be read while jit traces a function, since later calls would not read it "
      "again; return the array and read it outside, or choose with where",
      operation));
}

}  // namespace shardwise::graph
