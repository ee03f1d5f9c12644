#include "array/primitive.hpp"

#include <algorithm>

#include "array/access.hpp"

namespace shardwise::arrays {
namespace {

thread_local Recording* innermost = nullptr;
thread_local int steps_out = 0;

std::vector<Array> with_own_identities(std::vector<Array> results) {
  for (Array& result : results) {
    auto& impl = detail::ArrayAccess::impl(result);
    if (impl.use_count() > 1) {
      impl = std::make_shared<detail::ArrayAccess::Impl>(static_cast<const Handle&>(*impl));
    }
  }
  return results;
}

}  // namespace

bool is_recording() { return innermost != nullptr; }

Recorder* differentiator() {
  for (const Recording* each = innermost; each != nullptr; each = each->outer_) {
    if (each->recorder_.differentiates()) return &each->recorder_;
  }
  return nullptr;
}

bool is_past_recorders() { return steps_out > 0 && innermost == nullptr; }

Recording::Recording(Recorder& recorder)
    : recorder_(recorder), outer_(std::exchange(innermost, this)) {}

Recording::~Recording() { innermost = outer_; }

Unobserved::Unobserved() : paused_(std::exchange(innermost, nullptr)) {}

Unobserved::~Unobserved() { innermost = paused_; }

UsersCode::UsersCode() : steps_before_(std::exchange(steps_out, 0)) {}

UsersCode::~UsersCode() { steps_out = steps_before_; }

std::vector<Array> run(const Primitive& primitive, Inputs inputs) {
  std::vector<Array> loaded;
  if (std::ranges::any_of(inputs, streamed_values)) [[unlikely]] {
    for (const Array& x : inputs) loaded.push_back(in_memory(primitive.name, x));
    inputs = loaded;
  }
  if (innermost == nullptr) return with_own_identities(primitive.compute(inputs));
  struct SteppedOut {
    Recording* from = std::exchange(innermost, innermost->outer_);
    int steps_before = steps_out++;
    ~SteppedOut() {
      innermost = from;
      steps_out = steps_before;
    }
  } const stepped_out;
  return stepped_out.from->recorder_.record(primitive, inputs);
}

}  // namespace shardwise::arrays
