#pragma once

// Part of reduction.cpp: what its readers read, and what they add it to.

#include <cstdint>
#include <optional>

#include "backend/cpu/evaluator.hpp"
#include "backend/cpu/reduce/scheme.hpp"
#include "backend/cpu/reduce/table.hpp"

namespace shardwise::backend::cpu {

inline constexpr std::int64_t page_bytes = 4096;
/// How many bytes ahead memory is asked for.
inline constexpr std::int64_t least_lead = 8192;

inline DType input_type(const Job& job, std::size_t reduction) {
  return job.program.code[job.program.reductions[reduction].value].type;
}

inline const ReduceLoops& loops_of(const Job& job, std::size_t reduction) {
  const auto reducer = static_cast<int>(job.program.reductions[reduction].reducer);
  return job.loops.reduce->loops[reducer][static_cast<int>(input_type(job, reduction))];
}

/// `count` lanes for each of a program's reductions.
class Accumulators {
 public:
  Accumulators(const Job& job, std::int64_t count) {
    std::int64_t bytes = 0;
    for (std::size_t i = 0; i < job.program.reductions.size(); ++i) {
      const ReduceLoops& loops = loops_of(job, i);
      const std::int64_t width = core::width_of(loops.accumulator);
      parts_.push_back({&loops, bytes, padded(count * width), width});
      bytes += loops.planes * parts_.back().plane_bytes;
    }
    memory_ = scratch_.take(bytes);
  }

  const ReduceLoops& loops(std::size_t reduction) const { return *parts_[reduction].loops; }
  Lanes lanes(std::size_t reduction, std::int64_t first) const {
    const Part& part = parts_[reduction];
    return {memory_ + part.offset + first * part.width, part.plane_bytes};
  }
  void clear(std::int64_t first, std::int64_t count) const {
    for (std::size_t i = 0; i < parts_.size(); ++i) loops(i).clear(lanes(i, first), count);
  }
  void merge(std::int64_t first, const Accumulators& other, std::int64_t other_first,
             std::int64_t count, std::int64_t shift = 0) const {
    for (std::size_t i = 0; i < parts_.size(); ++i) {
      loops(i).merge(lanes(i, first), other.lanes(i, other_first), shift, count);
    }
  }

 private:
  struct Part {
    const ReduceLoops* loops;
    std::int64_t offset;
    std::int64_t plane_bytes;
    std::int64_t width;
  };
  core::SmallVector<Part, 4> parts_;
  Scratch scratch_;
  std::byte* memory_;
};

/// The values that the reductions read, a block of positions at a time.
class Terms {
 public:
  Terms(const Job& job, const Scheme& scheme, std::int64_t capacity, int slots) : job_(job) {
    const auto& code = job.program.code;
    if (scheme.depth > 0 && code.size() == 1 && code[0].opcode == program::Opcode::load &&
        job.program.stores.empty()) {
      const Cursor cursor(job.launch, code[0].args[0], scheme.order, code[0].type);
      stored_ = cursor.dense(0, scheme.outer * scheme.depth * scheme.inner);
      width_ = core::width_of(code[0].type);
    }
    if (stored_ == nullptr) evaluator_.emplace(job, scheme.order, capacity, slots);
  }

  /// Whether they lie in memory as they are walked. A block may then have any size, and asking for
  /// the next is left to the caller.
  bool stored() const { return stored_ != nullptr; }
  void compute(std::int64_t first, std::int64_t count, int slot) {
    first_ = first;
    if (evaluator_) evaluator_->run(first, count, slot);
  }
  const std::byte* block(std::size_t reduction) const {
    return evaluator_ ? evaluator_->value(job_.program.reductions[reduction].value)
                      : stored_ + first_ * width_;
  }

 private:
  const Job& job_;
  const std::byte* stored_ = nullptr;
  std::int64_t width_ = 0;
  std::int64_t first_ = 0;
  std::optional<Evaluator> evaluator_;
};

}  // namespace shardwise::backend::cpu
