#include <algorithm>
#include <memory>
#include <optional>

#include "backend/cpu/cpu.hpp"
#include "backend/cpu/reduce/folding.hpp"
#include "backend/cpu/reduce/scheme.hpp"
#include "backend/cpu/reduce/table.hpp"
#include "backend/cpu/threads.hpp"

namespace shardwise::backend::cpu {
namespace {

constexpr std::int64_t page_bytes = 4096;
/// How many bytes ahead memory is asked for.
constexpr std::int64_t least_lead = 8192;

DType input_type(const Job& job, std::size_t reduction) {
  return job.program.code[job.program.reductions[reduction].value].type;
}

const ReduceLoops& loops_of(const Job& job, std::size_t reduction) {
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

/// Columns [left, left + width) of one matrix.
struct Strip {
  Strip(const Scheme& scheme, std::int64_t number)
      : matrix(number / scheme.strips_across),
        left(number % scheme.strips_across * scheme.strip),
        width(std::min(scheme.strip, scheme.inner - left)),
        first_result(matrix * scheme.inner + left) {}

  std::int64_t matrix;
  std::int64_t left;
  std::int64_t width;
  std::int64_t first_result;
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

/// Takes in whole groups of rows through the program of a `Folding`.
class FoldedRows {
 public:
  FoldedRows(const Job& job, const Scheme& scheme, Folding folding)
      : folding_(std::move(folding)),
        job_{job.loops, folding_.program, job.launch},
        pitch_(scheme.inner * scheme.copies),
        evaluator_(job_, scheme.order, scheme.strip * scheme.copies, row_group / folding_.rows) {
    for (int i = 0; i < std::ssize(folding_.row_of); ++i) {
      evaluator_.shift(i, folding_.row_of[i] * pitch_);
    }
  }

  void add_group(std::int64_t first, std::int64_t lanes, const Accumulators& sums) {
    const auto& reductions = folding_.program.reductions;
    core::SmallVector<Rows, 4> rows(reductions.size(), Rows{});
    for (int slot = 0; slot < row_group / folding_.rows; ++slot) {
      evaluator_.run(first + slot * pitch_ * folding_.rows, lanes, slot);
      for (std::size_t i = 0; i < rows.size(); ++i) {
        rows[i].at[rows[i].count++] = evaluator_.value(reductions[i].value);
      }
    }
    // A sum of float32 terms has the accumulators of one of float64 terms.
    for (std::size_t i = 0; i < rows.size(); ++i) {
      loops_of(job_, i).add_rows(sums.lanes(i, 0), rows[i], lanes);
    }
  }

 private:
  Folding folding_;
  Job job_;
  std::int64_t pitch_;
  Evaluator evaluator_;
};

/// The most lanes of a row that are evaluated at a time. From memory it is all of them, since
/// memory serves a walk straight on faster than one that goes to and fro.
std::int64_t lanes_at_a_time(const Job& job, const Scheme& scheme) {
  const bool straight = job.program.code.size() > 1 && comes_from_memory(job);
  return std::max(block_capacity(job.program), straight ? scheme.strip * scheme.copies : 0);
}

/// Evaluates rows of a strip and adds them up.
class StripReader {
 public:
  StripReader(const Job& job, const Scheme& scheme)
      : job_(job),
        scheme_(scheme),
        pitch_(scheme.inner * scheme.copies),
        capacity_(
            std::clamp<std::int64_t>(scheme.depth * scheme.inner, 1, lanes_at_a_time(job, scheme))),
        rows_a_block_(static_cast<int>(std::clamp<std::int64_t>(capacity_ / pitch_, 1, row_group))),
        terms_(job, scheme, capacity_, (row_group + rows_a_block_ - 1) / rows_a_block_),
        sums_(job, scheme.strip * scheme.copies),
        rows_(job.program.reductions.size()) {
    if (std::optional<Folding> folding = fold_rows(job, scheme)) {
      folded_ = std::make_unique<FoldedRows>(job, scheme, std::move(*folding));
    }
  }

  /// The result is in the first `strip.width` lanes, until the next call.
  const Accumulators& reduce(const Strip& strip, std::int64_t top, std::int64_t bottom) {
    const std::int64_t copies = scheme_.copies;
    const std::int64_t lanes = strip.width * copies;
    const std::int64_t corner = strip.matrix * scheme_.depth * scheme_.inner + strip.left;
    sums_.clear(0, lanes);
    std::int64_t term = top;
    while (term + copies <= bottom) {
      const auto group = term + row_group * copies <= bottom
                             ? row_group
                             : static_cast<int>((bottom - term) / copies);
      add_group(corner + term * scheme_.inner, term, group, lanes);
      term += group * copies;
    }
    add_group(corner + term * scheme_.inner, term, 1, (bottom - term) * strip.width);
    for (std::int64_t left = copies; left > 1;) {
      const std::int64_t merged = left / 2;
      left -= merged;
      sums_.merge(0, sums_, left * strip.width, merged * strip.width, left);
    }
    return sums_;
  }

 private:
  void add_group(std::int64_t first, std::int64_t term, int rows, std::int64_t lanes) {
    if (folded_ && rows == row_group) return folded_->add_group(first, lanes, sums_);
    for (std::int64_t lane = 0; lane < lanes; lane += capacity_) {
      const std::int64_t count = std::min(capacity_, lanes - lane);
      for (int row = 0, slot = 0; row < rows; row += rows_a_block_, ++slot) {
        const int taken = std::min(rows_a_block_, rows - row);
        terms_.compute(first + row * pitch_ + lane, (taken - 1) * pitch_ + count, slot);
        for (std::size_t i = 0; i < rows_.size(); ++i) {
          const std::byte* block = terms_.block(i);
          const std::int64_t pitch = pitch_ * core::width_of(input_type(job_, i));
          for (int k = 0; k < taken; ++k) rows_[i].at[row + k] = block + k * pitch;
        }
      }
      for (Rows& each : rows_) {
        each.count = rows;
        each.first = term;
        each.step = scheme_.copies;
        each.wanted = 0;
      }
      if (asks_ahead()) {
        rows_.back().wanted = reinterpret_cast<std::uintptr_t>(rows_[0].at[0]) + least_lead;
      }
      // The first to read waits for memory, so that should be the one with most to do: the last.
      for (std::size_t i = rows_.size(); i-- > 0;) {
        sums_.loops(i).add_rows(sums_.lanes(i, lane), rows_[i], count);
      }
    }
  }

  /// Whether a group's rows lie so close that the processor does not see them as several streams.
  bool asks_ahead() const {
    return terms_.stored() && pitch_ * core::width_of(input_type(job_, 0)) < page_bytes;
  }

  const Job& job_;
  const Scheme& scheme_;
  std::int64_t pitch_;
  std::int64_t capacity_;
  int rows_a_block_;
  Terms terms_;
  Accumulators sums_;
  core::SmallVector<Rows, 4> rows_;
  std::unique_ptr<FoldedRows> folded_;
};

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
  share_out((scheme.outer + batch - 1) / batch, positions,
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

void reduce_in_chunks(const Job& job, const Scheme& scheme, std::int64_t positions) {
  const std::int64_t tasks = scheme.strips() * scheme.chunks;
  const Accumulators partial(job, tasks * scheme.strip);
  share_out(tasks, positions, [&](std::int64_t task, std::int64_t end) {
    StripReader reader(job, scheme);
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

void run_reduction(const Job& job) {
  if (const std::optional<program::Program> shorter = without_widening(job.program)) {
    return run_reduction({job.loops, *shorter, job.launch});
  }
  const Scheme scheme(job.launch, order_matters(job));
  const std::int64_t positions = core::volume(job.launch.extents);
  if (scheme.side_by_side) return reduce_side_by_side(job, scheme, positions);
  if (scheme.chunks > 1) return reduce_in_chunks(job, scheme, positions);
  share_out(scheme.strips(), positions, [&](std::int64_t number, std::int64_t end) {
    StripReader reader(job, scheme);
    const ResultWriter writer(job, scheme, scheme.strip);
    for (; number < end; ++number) {
      const Strip strip(scheme, number);
      writer.write(strip.first_result, strip.width, reader.reduce(strip, 0, scheme.depth));
    }
  });
}

}  // namespace shardwise::backend::cpu
