// Sorts and selects in rows of any real dtype, by way of their keys.

#include <algorithm>
#include <bit>
#include <type_traits>
#include <vector>

#include "backend/backend.hpp"
#include "backend/cpu/scratch.hpp"
#include "backend/cpu/threads.hpp"
#include "backend/order/cpu/cpu.hpp"
#include "backend/order/cpu/words.hpp"
#include "core/tiling.hpp"

namespace shardwise::backend::order {
namespace {

template <class U>
using WordFor = std::conditional_t<sizeof(U) == 8, std::uint64_t, std::uint32_t>;

/// Rows that are dealt with together.
struct Batch {
  i64 first;
  i64 rows;
  i64 length;
  bool has_all_threads;  ///< Then it is one row.

  i64 start() const { return first * length; }
  i64 size() const { return rows * length; }

  void in_ranges(core::FunctionRef<void(i64, i64)> work) const {
    has_all_threads ? cpu::share_out(size(), size(), work) : work(0, size());
  }
};

/// Short rows come in batches that stay in the cache.
void for_batches(i64 rows, i64 length, bool may_share_a_row,
                 core::FunctionRef<void(const Batch&)> work) {
  if (may_share_a_row && length >= 1 << 17 && rows < cpu_threads()) {
    for (i64 row = 0; row < rows; ++row) work({row, 1, length, true});
    return;
  }
  const i64 together = length > longest_network ? 1 : 8 * std::max<i64>(128 / length, 1);
  cpu::share_out(core::divide_up(rows, together), 4 * rows * length, [&](i64 begin, i64 end) {
    for (i64 row = begin * together; row < std::min(end * together, rows); row += together) {
      work({row, std::min(together, rows - row), length, false});
    }
  });
}

template <class Word>
void sort_batch(Word* words, const Batch& batch) {
  const i64 runs = batch.has_all_threads ? std::min<i64>(cpu_threads(), batch.length >> 16) : 1;
  if (runs == 1) return sort_words(words, batch.rows, batch.length);

  const auto border = [&](i64 run) { return batch.length * std::min(run, runs) / runs; };
  cpu::share_out(runs, batch.length, [&](i64 begin, i64 end) {
    for (i64 run = begin; run < end; ++run) {
      sort_words(words + border(run), 1, border(run + 1) - border(run));
    }
  });
  constexpr DType dtype = dtype_of<Word>();
  cpu::Scratch scratch;
  Word* from = words;
  auto* to = reinterpret_cast<Word*>(scratch.take(batch.length * i64{sizeof(Word)}));
  for (i64 width = 1; width < runs; width *= 2, std::swap(from, to)) {
    for (i64 run = 0; run < runs; run += 2 * width) {
      merge_on_cpu(dtype, {coding_of(dtype, Ties::apart), border(run), border(run + width),
                           border(run + 2 * width), from, to});
    }
  }
  if (from == words) return;
  batch.in_ranges([&](i64 begin, i64 end) { std::copy(from + begin, from + end, words + begin); });
}

template <class U>
void encode_batch(const U* in, WordFor<U>* words, const Batch& batch, const Coding& coding) {
  batch.in_ranges([=](i64 begin, i64 end) {
    const Coding own = coding;
    const U* const from = in;
    WordFor<U>* const to = words;
    for (i64 i = begin; i < end; ++i) to[i] = encode(from[i], own);
  });
}

template <class U>
void sort_values(const U* in, U* out, const Batch& batch, const Coding& coding) {
  using Word = WordFor<U>;
  cpu::Scratch scratch;
  auto* const words = reinterpret_cast<Word*>(sizeof(U) == sizeof(Word)
                                                  ? static_cast<void*>(out)
                                                  : scratch.take(batch.size() * i64{sizeof(Word)}));
  encode_batch(in, words, batch, coding);
  sort_batch(words, batch);
  batch.in_ranges([=](i64 begin, i64 end) {
    const Coding own = coding;
    U* const to = out;
    const Word* const from = sizeof(U) == sizeof(Word) ? reinterpret_cast<Word*>(to) : words;
    for (i64 i = begin; i < end; ++i) to[i] = decode(static_cast<U>(from[i]), own);
  });
}

/// A stable sort of indices, as a sort of words that hold an index below the leading bits of its
/// element's key. Where those bits tie, the next ones are sorted in the same way.
template <class U>
class IndexSort {
 public:
  IndexSort(i64 length, const Coding& coding)
      : index_bits_(static_cast<int>(std::bit_width(static_cast<u64>(length - 1)))),
        index_mask_((u64{1} << index_bits_) - 1),
        coding_(coding) {}

  void run(const U* in, std::uint64_t* words, const Batch& batch) const {
    const bool has_room = 8 * static_cast<int>(sizeof(U)) + index_bits_ <= 64;
    const Fit fit = has_room ? Fit{} : fit_of(batch.size(), [&](i64 i) { return in[i]; });
    batch.in_ranges([&](i64 begin, i64 end) {
      const IndexSort own = *this;
      for (i64 i = begin, index = begin; i < end; ++i) {
        words[i] = own.packed(in[i], index, fit);
        index = index + 1 == batch.length ? 0 : index + 1;
      }
    });
    sort_batch(words, batch);
    for (i64 at = 0; fit.loses_order && at < batch.size(); at += batch.length) {
      break_ties(in + at, words + at, batch.length);
    }
    batch.in_ranges([words, mask = index_mask_](i64 begin, i64 end) {
      std::for_each(words + begin, words + end, [mask](std::uint64_t& word) { word &= mask; });
    });
  }

 private:
  /// How keys are cut down to leave room for an index.
  struct Fit {
    u64 low = 0;  ///< The least key, which is subtracted.
    int shift = 0;
    bool loses_order = false;
  };

  u64 packed(U x, u64 index, const Fit& fit) const {
    return (word_of(x, coding_) - fit.low) >> fit.shift << index_bits_ | index;
  }

  template <class At>
  Fit fit_of(i64 count, At element_at) const {
    u64 least = ~u64{0};
    u64 most = 0;
    u64 used_bits = 0;
    for (i64 i = 0; i < count; ++i) {
      const u64 key = word_of(element_at(i), coding_);
      least = std::min(least, key);
      most = std::max(most, key);
      used_bits |= element_at(i);
    }
    const int shift =
        std::max(static_cast<int>(std::bit_width(most - least)) + index_bits_ - 64, 0);
    // Whole numbers and widened floats end in zeros. NaN's key is next to that of infinity.
    return {least, shift,
            shift > 0 && (shift > std::countr_zero(used_bits) || most > coding_.last)};
  }

  void break_ties(const U* row, std::uint64_t* words, i64 count) const {
    for (i64 begin = 0, end = 1; begin < count; begin = end++) {
      while (end < count && (words[end] ^ words[begin]) <= index_mask_) ++end;
      if (end - begin == 1) continue;
      const Fit fit =
          fit_of(end - begin, [&](i64 i) { return row[words[begin + i] & index_mask_]; });
      for (i64 i = begin; i < end; ++i) {
        const u64 index = words[i] & index_mask_;
        words[i] = packed(row[index], index, fit);
      }
      sort_words(words + begin, 1, end - begin);
      if (fit.loses_order) break_ties(row, words + begin, end - begin);
    }
  }

  int index_bits_;
  u64 index_mask_;
  Coding coding_;
};

template <class U>
void select_in_batch(const Pick& job, const Batch& batch) {
  using Word = WordFor<U>;
  cpu::Scratch scratch;
  auto* const words = reinterpret_cast<Word*>(scratch.take(batch.size() * i64{sizeof(Word)}));
  encode_batch(static_cast<const U*>(job.values) + batch.start(), words, batch, job.coding);
  // Selecting wins where few places are wanted in a row too long for a small network.
  const bool sorts = batch.length <= 256 * job.q_count || job.q_count > 16;
  if (sorts) sort_batch(words, batch);
  const auto is_number = [last = job.coding.last](Word key) { return key <= last; };
  std::vector<i64> wanted;
  for (i64 row = 0; row < batch.rows; ++row) {
    Word* const keys = words + row * batch.length;
    const i64 numbers = std::count_if(keys, keys + batch.length, is_number);
    if (!sorts) {
      wanted.clear();
      for (i64 k = 0; k < job.q_count; ++k) {
        const Position position = position_of(job.rule, job.q[k], numbers, batch.length);
        wanted.insert(wanted.end(), {position.below, position.above});
      }
      std::ranges::sort(wanted);
      select_words(keys, batch.length, wanted);
    }
    job.store<U>(batch.first + row, numbers,
                 [&](i64 at) { return decode(static_cast<U>(keys[at]), job.coding); });
  }
}

}  // namespace

void sort_on_cpu(const Sorting& job, const void* in, void* out) {
  const Coding coding = coding_of(job.dtype, job.indices ? Ties::merged : Ties::apart);
  with_real_bits(job.dtype, [&]<class U>(U) {
    for_batches(job.rows, job.length, true, [&](const Batch& batch) {
      const U* const from = static_cast<const U*>(in) + batch.start();
      if (job.indices) {
        IndexSort<U>(job.length, coding)
            .run(from, static_cast<std::uint64_t*>(out) + batch.start(), batch);
      } else {
        sort_values(from, static_cast<U*>(out) + batch.start(), batch, coding);
      }
    });
  });
}

void select_on_cpu(DType dtype, const Pick& job) {
  with_real_bits(dtype, [&]<class U>(U) {
    for_batches(job.rows, job.length, false,
                [&](const Batch& batch) { select_in_batch<U>(job, batch); });
  });
}

}  // namespace shardwise::backend::order
