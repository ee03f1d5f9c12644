#include <algorithm>
#include <optional>

#include "backend/cpu/cpu.hpp"
#include "backend/cpu/reduce/batch_reader.hpp"
#include "backend/cpu/reduce/strip_reader.hpp"
#include "backend/cpu/threads.hpp"
#include "core/tiling.hpp"

namespace shardwise::backend::cpu {
namespace {

/// Turns up to `most` accumulators at a time into results, and stores them.
class ResultWriter {
 public:
  ResultWriter(const Job& job, const Scheme& scheme, std::int64_t most)
      : job_(job),
        cast_(scratch_.take(most * core::width_of(complex128))),
        cursors_(job.launch.operands.size()) {
    constexpr std::int64_t cached_results = 1 << 20;
    streams_ = scheme.outer * scheme.inner > cached_results && most >= 64;
    for (const program::Reduction& reduction : job.program.reductions) {
      for (int k = 0; k < reduction.output_count(); ++k) {
        cursors_.emplace_back(job.launch, reduction.outputs[k], scheme.kept,
                              program::output_type(job.program, reduction, k));
      }
    }
  }
  ResultWriter(const ResultWriter&) = delete;
  ResultWriter& operator=(const ResultWriter&) = delete;
  ~ResultWriter() {
    if (streams_) job_.loops.fence();
  }

  void write(std::int64_t first, std::int64_t count, const Accumulators& sums,
             std::int64_t first_lane = 0) const {
    const Cursor* cursor = cursors_.begin();
    for (std::size_t i = 0; i < job_.program.reductions.size(); ++i) {
      const program::Reduction& reduction = job_.program.reductions[i];
      const ReduceLoops& loops = sums.loops(i);
      const Lanes lanes = sums.lanes(i, first_lane);
      loops.finish(lanes, job_.launch.operands[reduction.outputs[0]].divisor, count);
      for (int k = 0, outputs = reduction.output_count(); k < outputs; ++k, ++cursor) {
        const std::byte* results = lanes.first + k * lanes.plane_bytes;
        const DType type = k == 0 ? reduction.type : loops.accumulator;
        if (type != loops.accumulator) {
          job_.loops.cast[static_cast<int>(type)][static_cast<int>(loops.accumulator)](
              cast_, results, nullptr, nullptr, count);
          results = cast_;
        }
        if (std::byte* memory = streams_ ? cursor->dense(first, count) : nullptr) {
          job_.loops.stream(memory, results, count * core::width_of(type));
        } else {
          cursor->store(first, count, results);
        }
      }
    }
  }

 private:
  const Job& job_;
  Scratch scratch_;
  std::byte* cast_;
  bool streams_;
  ScratchList<Cursor> cursors_;
};

void reduce_side_by_side(const Job& job, const Scheme& scheme, std::int64_t positions) {
  const std::int64_t batch = BatchReader::batch_size(job, scheme);
  share_out(core::divide_up(scheme.outer, batch), positions,
            [&](std::int64_t number, std::int64_t end) {
              BatchReader reader(job, scheme, batch);
              const ResultWriter writer(job, scheme, batch * scheme.inner);
              for (std::int64_t first = number * batch; first < end * batch; first += batch) {
                const std::int64_t matrices = std::min(batch, scheme.outer - first);
                writer.write(first * scheme.inner, matrices * scheme.inner,
                             reader.reduce(first, matrices));
              }
            });
}

void reduce_in_chunks(const Job& job, const Scheme& scheme, std::int64_t positions,
                      const Supply* supply) {
  const std::int64_t tasks = scheme.strips() * scheme.chunks;
  const Accumulators partial(job, tasks * scheme.strip);
  share_out(tasks, positions, [&](std::int64_t task, std::int64_t end) {
    StripReader reader(job, scheme, supply);
    for (; task < end; ++task) {
      const Strip strip(scheme, task / scheme.chunks);
      const std::int64_t top = task % scheme.chunks * scheme.chunk_depth;
      const std::int64_t bottom = std::min(top + scheme.chunk_depth, scheme.depth);
      partial.clear(task * scheme.strip, strip.width);
      partial.merge(task * scheme.strip, reader.reduce(strip, top, bottom), 0, strip.width);
    }
  });
  const ResultWriter writer(job, scheme, scheme.strip);
  for (std::int64_t task = 0; task < tasks; task += scheme.chunks) {
    const Strip strip(scheme, task / scheme.chunks);
    for (std::int64_t chunk = 1; chunk < scheme.chunks; ++chunk) {
      partial.merge(task * scheme.strip, partial, (task + chunk) * scheme.strip, strip.width);
    }
    writer.write(strip.first_result, strip.width, partial, task * scheme.strip);
  }
}

/// If the program ends by widening integers only to add them up, the same without that step.
std::optional<program::Program> without_widening(const program::Program& whole) {
  const auto last = static_cast<int>(whole.code.size()) - 1;
  const program::Instruction& cast = whole.code.back();
  if (cast.opcode != program::Opcode::cast || (cast.type != int64 && cast.type != uint64) ||
      core::is_inexact(whole.code[cast.args[0]].type) || !whole.stores.empty() ||
      whole.reductions.size() != 1 || whole.reductions[0].value != last ||
      whole.reductions[0].reducer != program::Reducer::sum ||
      whole.reductions[0].type != cast.type) {
    return std::nullopt;
  }
  program::Program shorter = whole;
  shorter.reductions[0].value = cast.args[0];
  shorter.code.pop_back();
  return shorter;
}

/// Whether to take the scheme of floats. The others are exact, and their lanes dear to merge or
/// many to a vector.
bool order_matters(const Job& job) {
  return std::ranges::any_of(job.program.reductions, [&](const program::Reduction& each) {
    const DType type = job.program.code[each.value].type;
    const bool adds_narrow = each.reducer == program::Reducer::sum && core::width_of(type) < 8;
    const bool is_narrow = !core::is_inexact(type) && (core::width_of(type) < 4 || adds_narrow);
    return each.reducer < program::Reducer::binned_sum && !is_narrow;
  });
}

}  // namespace

void run_reduction(const Job& job, const Supply* supply) {
  if (const std::optional<program::Program> shorter = without_widening(job.program)) {
    return run_reduction({job.loops, job.generator, *shorter, job.launch}, supply);
  }
  const Scheme scheme(job.launch, order_matters(job));
  // As far as the threads are concerned.
  const std::int64_t positions = supply != nullptr ? 0 : core::volume(job.launch.extents);
  if (scheme.side_by_side) return reduce_side_by_side(job, scheme, positions);
  if (scheme.chunks > 1) return reduce_in_chunks(job, scheme, positions, supply);
  share_out(scheme.strips(), positions, [&](std::int64_t number, std::int64_t end) {
    StripReader reader(job, scheme, supply);
    const ResultWriter writer(job, scheme, scheme.strip);
    for (; number < end; ++number) {
      const Strip strip(scheme, number);
      writer.write(strip.first_result, strip.width, reader.reduce(strip, 0, scheme.depth));
    }
  });
}

}  // namespace shardwise::backend::cpu
