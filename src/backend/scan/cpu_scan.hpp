#pragma once

#include <algorithm>
#include <vector>

#include "backend/backend.hpp"
#include "backend/cpu/threads.hpp"
#include "backend/scan/device/running.hpp"
#include "core/tiling.hpp"

namespace shardwise::backend::scan {

/// The axis is cut into chunks of a fixed length. An element of the result is the total of the
/// earlier chunks combined with the running total of its own, so threads change no bit, and the
/// running sum of positive numbers never falls.
template <class Op>
class CpuScan {
 public:
  explicit CpuScan(const Job& job)
      : job_(job),
        panels_(core::divide_up(job.inner, panel_width)),
        chunks_(core::divide_up(job.length, chunk_length)) {}

  void run() const {
    const bool threads_idle = job_.outer * panels_ < cpu_threads() && chunks_ >= 8;
    job_.out == nullptr || threads_idle ? in_two_passes() : in_one_pass();
  }

 private:
  using Element = typename Op::Element;
  using Total = typename Op::Total;
  static constexpr i64 chunk_length = 16384;
  static constexpr i64 panel_width = 1024;

  /// Neighbouring lanes.
  struct Panel {
    i64 lane;
    i64 width;
    i64 offset;
  };

  Panel panel(i64 index) const {
    if (job_.inner == 1) return {index, 1, index * job_.length};
    const i64 outer = index / panels_;
    const i64 column = index % panels_ * panel_width;
    return {outer * job_.inner + column, std::min(panel_width, job_.inner - column),
            outer * job_.length * job_.inner + column};
  }

  Total start_of(i64 lane) const {
    return job_.starts != nullptr ? static_cast<const Total*>(job_.starts)[lane] : Op::neutral();
  }

  void share_out(i64 count, core::FunctionRef<void(i64, i64)> work) const {
    cpu::share_out(count, job_.outer * job_.length * job_.inner, work);
  }

  /// Leaves the chunk's own totals in `own`.
  template <bool stores>
  void sweep(const Panel& panel, i64 chunk, const Total* __restrict before,
             Total* __restrict own) const {
    const i64 pitch = job_.inner;
    const i64 rows = std::min(chunk_length, job_.length - chunk * chunk_length);
    const i64 offset = panel.offset + chunk * chunk_length * pitch;
    const Element* __restrict in = static_cast<const Element*>(job_.in) + offset;
    Element* __restrict out = stores ? static_cast<Element*>(job_.out) + offset : nullptr;
    if (pitch == 1) {
      const Total earlier = stores ? *before : Op::neutral();
      Total total = Op::neutral();
      for (i64 i = 0; i < rows; ++i) {
        total = Op::combine(total, Op::lift(in[i]));
        if (stores) out[i] = Op::finish(Op::combine(earlier, total));
      }
      *own = total;
      return;
    }
    const i64 width = panel.width;
    std::fill_n(own, width, Op::neutral());
    for (i64 at = 0; at < rows * pitch; at += pitch) {
      for (i64 j = 0; j < width; ++j) {
        own[j] = Op::combine(own[j], Op::lift(in[at + j]));
        if (stores) out[at + j] = Op::finish(Op::combine(before[j], own[j]));
      }
    }
  }

  void in_one_pass() const {
    share_out(job_.outer * panels_, [&](i64 begin, i64 end) {
      Total before[panel_width];
      Total own[panel_width];
      for (i64 index = begin; index < end; ++index) {
        const Panel lanes = panel(index);
        for (i64 j = 0; j < lanes.width; ++j) before[j] = start_of(lanes.lane + j);
        for (i64 chunk = 0; chunk < chunks_; ++chunk) {
          sweep<true>(lanes, chunk, before, own);
          for (i64 j = 0; j < lanes.width; ++j) before[j] = Op::combine(before[j], own[j]);
        }
      }
    });
  }

  /// Four whole chunks of a row at once, since each step waits for the one before.
  void total_four(const Panel& row, i64 chunk, Total* totals, i64 pitch) const {
    const auto* in = static_cast<const Element*>(job_.in) + row.offset + chunk * chunk_length;
    Total own[4] = {Op::neutral(), Op::neutral(), Op::neutral(), Op::neutral()};
    for (i64 i = 0; i < chunk_length; ++i) {
      for (i64 k = 0; k < 4; ++k) own[k] = Op::combine(own[k], Op::lift(in[k * chunk_length + i]));
    }
    for (i64 k = 0; k < 4; ++k) totals[k * pitch] = own[k];
  }

  void in_two_passes() const {
    const i64 lanes = job_.outer * job_.inner;
    std::vector<Total> totals(chunks_ * lanes);
    share_out(job_.outer * panels_ * chunks_, [&](i64 begin, i64 end) {
      for (i64 task = begin; task < end;) {
        const Panel part = panel(task / chunks_);
        const i64 chunk = task % chunks_;
        Total* const own = &totals[chunk * lanes + part.lane];
        const bool four = job_.inner == 1 && task + 4 <= end && chunk + 4 < chunks_;
        four ? total_four(part, chunk, own, lanes) : sweep<false>(part, chunk, nullptr, own);
        task += four ? 4 : 1;
      }
    });
    for (i64 lane = 0; lane < lanes; ++lane) {
      Total before = start_of(lane);
      for (i64 chunk = 0; chunk < chunks_; ++chunk) {
        const Total own = totals[chunk * lanes + lane];
        totals[chunk * lanes + lane] = before;
        before = Op::combine(before, own);
      }
      if (job_.totals != nullptr) static_cast<Total*>(job_.totals)[lane] = before;
    }
    if (job_.out == nullptr) return;
    share_out(job_.outer * panels_ * chunks_, [&](i64 begin, i64 end) {
      Total own[panel_width];
      for (i64 task = begin; task < end; ++task) {
        const Panel part = panel(task / chunks_);
        sweep<true>(part, task % chunks_, &totals[task % chunks_ * lanes + part.lane], own);
      }
    });
  }

  Job job_;
  i64 panels_;
  i64 chunks_;
};

}  // namespace shardwise::backend::scan
