// Compiled once for each instruction set, like loops.cpp and under the same rule: nothing here may
// call an inline function from outside the namespace that SHARDWISE_ISA names.

#include "backend/cpu/reduce/table.hpp"

#include "backend/cpu/reduce/binned_rules.hpp"
#include "backend/cpu/reduce/gathering.hpp"
#include "backend/cpu/reduce/lane_loops.hpp"
#include "backend/cpu/reduce/rules.hpp"

namespace shardwise::backend::cpu::SHARDWISE_ISA {
namespace reduce {
namespace {

// Each of these names a rule with its options, as a template of the vector alone.
#define SHARDWISE_FAMILY(name, ...) \
  struct name {                     \
    template <class V>              \
    using For = __VA_ARGS__;        \
  }
template <template <class> class State>
SHARDWISE_FAMILY(Plain, State<V>);
template <Step How>
SHARDWISE_FAMILY(FoldOf, Fold<V, How>);
template <Step How>
SHARDWISE_FAMILY(TruthOf, Truth<V, How>);
template <bool Skips>
SHARDWISE_FAMILY(SumOf, CompensatedSum<V, Skips>);
template <bool Skips>
SHARDWISE_FAMILY(MomentsOf, Moments<V, Skips>);
template <bool Largest, bool Skips>
SHARDWISE_FAMILY(ExtremeOf, Extreme<V, Largest, Skips>);
template <bool Largest, bool Skips>
SHARDWISE_FAMILY(ArgumentOf, Argument<V, Largest, Skips>);
#undef SHARDWISE_FAMILY

/// The loops over input of type `T`, whose first result is a `result`.
template <class T, class Field, class States>
constexpr ReduceLoops loops_of(DType result) {
  using Loops = LaneLoops<Field, States>;
  return {Loops::Traits::planes,        result,       Loops::clear, Loops::template add_rows<T>,
          Loops::template take_runs<T>, Loops::merge, Loops::finish};
}

using program::Reducer;

template <class T>
constexpr ReduceLoops float_loops(Reducer reducer, DType dtype) {
  switch (reducer) {
    case Reducer::sum:
      return loops_of<T, double, SumOf<false>>(float64);
    case Reducer::nan_sum:
      return loops_of<T, double, SumOf<true>>(float64);
    case Reducer::moments:
      return loops_of<T, double, MomentsOf<false>>(float64);
    case Reducer::nan_moments:
      return loops_of<T, double, MomentsOf<true>>(float64);
    case Reducer::product:
      return loops_of<T, T, FoldOf<Step::multiply>>(dtype);
    case Reducer::min:
      return loops_of<T, T, ExtremeOf<false, false>>(dtype);
    case Reducer::max:
      return loops_of<T, T, ExtremeOf<true, false>>(dtype);
    case Reducer::nan_min:
      return loops_of<T, T, ExtremeOf<false, true>>(dtype);
    case Reducer::nan_max:
      return loops_of<T, T, ExtremeOf<true, true>>(dtype);
    case Reducer::argmin:
      return loops_of<T, double, ArgumentOf<false, false>>(int64);
    case Reducer::argmax:
      return loops_of<T, double, ArgumentOf<true, false>>(int64);
    case Reducer::nan_argmin:
      return loops_of<T, double, ArgumentOf<false, true>>(int64);
    case Reducer::nan_argmax:
      return loops_of<T, double, ArgumentOf<true, true>>(int64);
    case Reducer::norm:
      return loops_of<T, double, Plain<Squares>>(float64);
    case Reducer::binned_sum:
      return loops_of<T, double, Plain<BinnedSum>>(float64);
    case Reducer::binned_words: {
      ReduceLoops loops = loops_of<T, double, Plain<BinnedSum>>(int64);
      loops.finish = LaneLoops<double, Plain<BinnedWords>>::finish;
      return loops;
    }
    case Reducer::binned_total:
      break;
  }
  return {};
}

/// Adds a group of narrow integers in a type that just holds their sum, and widens only that.
template <class T>
void add_narrow_rows(Lanes lanes, const Rows& rows, std::int64_t count) {
  using Term = std::conditional_t<std::is_same_v<T, bool>, scalar::t_uint8, T>;
  using Partial = std::conditional_t<sizeof(T) == 1, short,
                                     std::conditional_t<sizeof(T) == 2, int, scalar::t_int64>>;
  auto* const sums = reinterpret_cast<scalar::t_uint64*>(lanes.first);
  const auto add = [&]<int Count>(Group<Count>, int first) {
    const Term* from[Count];
    for (int k = 0; k < Count; ++k) from[k] = reinterpret_cast<const Term*>(rows.at[first + k]);
    SHARDWISE_INDEPENDENT
    for (std::int64_t i = 0; i < count; ++i) {
      Partial sum = 0;
#pragma GCC unroll 8
      for (int k = 0; k < Count; ++k) {
        sum = Partial(sum + (std::is_same_v<T, bool> ? Term(from[k][i] != 0) : from[k][i]));
      }
      sums[i] += scalar::t_uint64(scalar::t_int64(sum));
    }
  };
  if (rows.count == row_group) return add(Group<row_group>(), 0);
  for (int k = 0; k < rows.count; ++k) add(Group<1>(), k);
}

/// The best so far seldom changes, so vectors of parts pass over the lanes where it cannot.
template <class T, Step How>
void add_complex_rows(Lanes lanes, const Rows& rows, std::int64_t count) {
  using Part = decltype(T::re);
  using V = typename Several<Part, SHARDWISE_VECTOR_BYTES / sizeof(Part)>::Type;
  constexpr bool largest = How == Step::maximum;
  constexpr int step = lane_count<V> / 2;
  const auto add_each = [&](std::int64_t first, std::int64_t end) {
    for (std::int64_t at = first * sizeof(T); at < end * std::int64_t{sizeof(T)}; at += sizeof(T)) {
      Fold<T, How> state = {{}, load<T>(lanes.first + at)};
      for (int k = 0; k < rows.count; ++k) {
        state.template add<1>([&](int) { return load<T>(rows.at[k] + at); }, {});
      }
      store(lanes.first + at, state.value);
    }
  };
  const auto is_real = built<Integers<V>>([](int lane) { return lane % 2 - 1; });
  std::int64_t i = 0;
  for (; i + step <= count; i += step) {
    using I = Integers<V>;
    const V best = load<V>(lanes.first + i * sizeof(T));
    const auto both_parts = [](I holds) {
      return holds & built<I>([&](int lane) { return holds[lane ^ 1]; });
    };
    I behind = I{} - 1;
    for (int k = 0; k < rows.count; ++k) {
      const V x = load<V>(rows.at[k] + i * sizeof(T));
      const I beaten = largest ? x < best : x > best;
      const I same = recast<I>(x) == recast<I>(best);
      behind &= both_parts((beaten & is_real) | (I(is_number(x)) & ~is_real)) |
                both_parts(same | (beaten & ~is_real));
    }
    using Words = typename Several<long long, SHARDWISE_VECTOR_BYTES / 8>::Type;
    const auto word = [&](int k) { return recast<Words>(behind)[k]; };
    if (tree<lane_count<Words>>(both, word) != -1) add_each(i, i + step);
  }
  add_each(i, count);
}

template <class T, Step How>
constexpr ReduceLoops extreme_loops(DType dtype) {
  ReduceLoops loops = loops_of<T, T, FoldOf<How>>(dtype);
  if constexpr (scalar::complex<T>) loops.add_rows = add_complex_rows<T, How>;
  return loops;
}

template <class T>
constexpr ReduceLoops other_loops(Reducer reducer, DType dtype) {
  using Word = scalar::t_uint64;
  using Byte = scalar::t_uint8;
  if constexpr (std::is_same_v<T, bool>) {
    if (reducer == Reducer::min) return loops_of<Byte, Byte, TruthOf<Step::minimum>>(dtype);
    if (reducer == Reducer::max) return loops_of<Byte, Byte, TruthOf<Step::maximum>>(dtype);
  } else if constexpr (!scalar::half<T>) {
    if (reducer == Reducer::min) return extreme_loops<T, Step::minimum>(dtype);
    if (reducer == Reducer::max) return extreme_loops<T, Step::maximum>(dtype);
  }
  if constexpr (scalar::complex<T>) {
    if (reducer == Reducer::product) return loops_of<T, T, FoldOf<Step::multiply>>(dtype);
  } else if constexpr (sizeof(T) == sizeof(Word)) {
    if (reducer == Reducer::sum) return loops_of<Word, Word, FoldOf<Step::add>>(dtype);
    if (reducer == Reducer::product) return loops_of<Word, Word, FoldOf<Step::multiply>>(dtype);
  }
  if constexpr (std::is_integral_v<T> && sizeof(T) < sizeof(Word)) {
    // These stand in for a cast to 64 bits and its sum; see `without_widening`.
    if (reducer == Reducer::sum) {
      ReduceLoops loops = loops_of<Word, Word, FoldOf<Step::add>>(int64);
      loops.add_rows = add_narrow_rows<T>;
      loops.take_runs = nullptr;
      return loops;
    }
  }
  if constexpr (std::is_same_v<T, scalar::t_int64>) {
    if (reducer == Reducer::argmin) return loops_of<T, T, ArgumentOf<false, false>>(int64);
    if (reducer == Reducer::argmax) return loops_of<T, T, ArgumentOf<true, false>>(int64);
    if (reducer == Reducer::binned_total) return loops_of<T, T, Plain<BinnedTotal>>(float64);
  }
  return {};
}

constexpr ReduceTable collect_table() {
  ReduceTable table = {};
  for (int type = 0; type < core::dtype_count; ++type) {
    program::with_type(static_cast<DType>(type), [&]<class Tag>(Tag) {
      using T = typename Tag::Type;
      for (int reducer = 0; reducer < program::reducer_count; ++reducer) {
        if constexpr (scalar::floating<T>) {
          table.loops[reducer][type] = float_loops<T>(static_cast<Reducer>(reducer), Tag::dtype);
        } else {
          table.loops[reducer][type] = other_loops<T>(static_cast<Reducer>(reducer), Tag::dtype);
        }
      }
      table.gather[type] = sizeof(T) == 1   ? gather_rows<scalar::t_uint8>
                           : sizeof(T) == 2 ? gather_rows<scalar::t_uint16>
                           : sizeof(T) == 4 ? gather_rows<float>
                           : sizeof(T) == 8 ? gather_rows<double>
                                            : gather_rows<scalar::t_complex128>;
    });
  }
  return table;
}

}  // namespace
}  // namespace reduce

extern const ReduceTable reduce_table;
constinit const ReduceTable reduce_table = reduce::collect_table();

}  // namespace shardwise::backend::cpu::SHARDWISE_ISA
