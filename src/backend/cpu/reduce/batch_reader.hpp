#pragma once

// Part of reduction.cpp: the walk over many small matrices.

#include <algorithm>

#include "backend/cpu/reduce/accumulators.hpp"

namespace shardwise::backend::cpu {

/// Evaluates a run of small matrices in the order of memory, and adds up their columns side by
/// side.
class BatchReader {
 public:
  /// How many matrices it takes at once. Unlike the scheme, that has no bearing on the results.
  static std::int64_t batch_size(const Job& job, const Scheme& scheme) {
    constexpr std::int64_t whole_vectors = 16;
    if (scheme.copies > 1) {
      // Stored terms take no room, and the streams of a larger batch are longer.
      const std::int64_t terms = job.program.code.size() == 1 ? 1 << 15 : 1 << 12;
      return std::min(std::clamp<std::int64_t>(terms / scheme.depth / 4, 1, 32) * 4, scheme.outer);
    }
    const std::int64_t lanes =
        std::min<std::int64_t>(2 * block_capacity(job.program) / scheme.depth, 256);
    return std::min(std::max<std::int64_t>(lanes / scheme.inner / whole_vectors, 1) * whole_vectors,
                    scheme.outer);
  }

  BatchReader(const Job& job, const Scheme& scheme, std::int64_t batch)
      : job_(job),
        scheme_(scheme),
        size_(scheme.depth * scheme.inner),
        terms_(job, scheme, batch * size_, 1),
        asks_ahead_(terms_.stored() && comes_from_memory(job)),
        sums_(job, batch * scheme.inner * scheme.copies) {
    const std::int64_t lanes = batch * scheme.inner;
    std::int64_t widest = sizeof(std::int32_t);
    for (std::size_t i = 0; i < job.program.reductions.size(); ++i) {
      widest = std::max(widest, core::width_of(input_type(job, i)));
    }
    pitch_ = padded(lanes * widest);
    rows_ = scratch_.take((row_group + 1) * pitch_);
    starts_ = reinterpret_cast<std::int32_t*>(rows_ + row_group * pitch_);
    for (std::int64_t matrix = 0, lane = 0; matrix < batch; ++matrix) {
      for (std::int64_t column = 0; column < scheme.inner; ++column) {
        starts_[lane++] = static_cast<std::int32_t>(matrix * size_ + column);
      }
    }
  }

  const Accumulators& reduce(std::int64_t first_matrix, std::int64_t matrices) {
    const auto& reductions = job_.program.reductions;
    const std::int64_t lanes = matrices * scheme_.inner;
    terms_.compute(first_matrix * size_, matrices * size_, 0);
    Rows rows = {};
    rows.step = 1;
    if (scheme_.copies > 1) {
      rows.first = take_runs(matrices);
    } else {
      sums_.clear(0, lanes);
    }
    for (int k = 0; k < row_group; ++k) rows.at[k] = rows_ + k * pitch_;
    for (; rows.first < scheme_.depth; rows.first += row_group) {
      rows.count = static_cast<int>(std::min<std::int64_t>(row_group, scheme_.depth - rows.first));
      for (std::size_t i = 0; i < reductions.size(); ++i) {
        if (i == 0 || reductions[i].value != reductions[i - 1].value) {
          const DType type = input_type(job_, i);
          const std::int64_t width = core::width_of(type);
          const std::byte* block = terms_.block(i);
          const std::int64_t lead = asks_ahead_ && scheme_.copies == 1
                                        ? std::max(matrices * size_ * width, least_lead)
                                        : 0;
          job_.loops.reduce->gather[static_cast<int>(type)](
              {rows_, pitch_, block + rows.first * scheme_.inner * width, starts_, scheme_.inner,
               rows.count, rows.count == size_,
               reinterpret_cast<std::uintptr_t>(block + rows.first * lanes * width) + lead},
              lanes);
        }
        sums_.loops(i).add_rows(sums_.lanes(i, 0), rows, lanes);
      }
    }
    return sums_;
  }

 private:
  /// Returns how many terms of each it took in.
  std::int64_t take_runs(std::int64_t runs) {
    const std::int64_t rows = scheme_.depth / run_copies;
    for (std::size_t i = 0; i < job_.program.reductions.size(); ++i) {
      Runs taken = {terms_.block(i), runs, size_, rows, 0, 1};
      if (asks_ahead_) {
        // Memory serves several streams faster than one, if they are long.
        const bool is_long = size_ * core::width_of(input_type(job_, i)) >= 1024;
        taken.lead = is_long ? 512 : page_bytes;
        taken.streams = is_long ? most_run_streams : 1;
      }
      sums_.loops(i).take_runs(sums_.lanes(i, 0), taken);
    }
    for (std::int64_t half = run_copies / 2; half > 0; half /= 2) {
      sums_.merge(0, sums_, half * runs, half * runs, half);
    }
    return rows * run_copies;
  }

  const Job& job_;
  const Scheme& scheme_;
  std::int64_t size_;
  Terms terms_;
  bool asks_ahead_;
  Accumulators sums_;
  Scratch scratch_;
  std::int64_t pitch_;
  std::byte* rows_;
  std::int32_t* starts_;
};

}  // namespace shardwise::backend::cpu
