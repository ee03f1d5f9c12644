// Compiled once for each instruction set, like loops.cpp and under the same rule: nothing here may
// call an inline function from outside the namespace that SHARDWISE_ISA names.

#include "backend/cpu/reduce/table.hpp"

#include "backend/cpu/reduce/binned_rules.hpp"
#include "backend/cpu/reduce/rules.hpp"

namespace shardwise::backend::cpu::SHARDWISE_ISA {
namespace reduce {
namespace {

constexpr std::int64_t line_bytes = 64;

SHARDWISE_INLINE void ask_for(std::uintptr_t address) {
  __builtin_prefetch(reinterpret_cast<const void*>(address), 0, 2);
}

/// Calls `step(V{}, i)` for whole vectors of lanes, if there is to be any, and then for each lane
/// that is left.
template <class Field, bool Vectors>
SHARDWISE_INLINE void across(std::int64_t count, auto step) {
  std::int64_t i = 0;
  if constexpr (Vectors && !scalar::complex<Field>) {
    constexpr int lanes = SHARDWISE_VECTOR_BYTES / sizeof(Field);
    for (; i + lanes <= count; i += lanes) step(typename Several<Field, lanes>::Type{}, i);
  }
  for (; i < count; ++i) step(Field{}, i);
}

template <int Count>
struct Group {};

/// Calls `add(Group<Count>(), first)` for groups that make up `count` rows, fewer than a whole
/// group.
SHARDWISE_INLINE void in_small_groups(int count, auto add) {
  if (count >= 4) add(Group<4>(), 0);
  if (count % 4 == 3) {
    add(Group<3>(), count & 4);
  } else if (count % 4 == 2) {
    add(Group<2>(), count & 4);
  } else if (count % 4 == 1) {
    add(Group<1>(), count & 4);
  }
}

struct Tail {
  std::int64_t first;
  std::int64_t count;
  std::int64_t vector_lanes;
  std::size_t term_bytes;
  std::size_t field_bytes;
  int planes;
};

/// Runs the last few lanes as one vector, on padded copies of their terms. A second loop for single
/// lanes would double the time that this file takes to compile.
[[gnu::noinline]] void add_tail(void (*add_vectors)(Lanes, const Rows&, std::int64_t), Lanes lanes,
                                Rows rows, const Tail& tail) {
  constexpr int most_planes = 8;
  alignas(line_bytes) std::byte terms[row_group][SHARDWISE_VECTOR_BYTES];
  std::byte neighbours[most_planes][SHARDWISE_VECTOR_BYTES];
  for (int k = 0; k < rows.count; ++k) {
    __builtin_memset(terms[k], 0, sizeof(terms[k]));
    __builtin_memcpy(terms[k], rows.at[k] + tail.first * tail.term_bytes,
                     tail.count * tail.term_bytes);
    rows.at[k] = terms[k];
  }
  rows.wanted = 0;
  const auto past = [&](int plane) {
    return lanes.first + plane * lanes.plane_bytes + tail.count * tail.field_bytes;
  };
  for (int k = 0; k < tail.planes; ++k)
    __builtin_memcpy(neighbours[k], past(k), sizeof(neighbours[k]));
  add_vectors(lanes, rows, tail.vector_lanes);
  for (int k = 0; k < tail.planes; ++k)
    __builtin_memcpy(past(k), neighbours[k], sizeof(neighbours[k]));
}

/// The loops of a family of rules, whose vectors hold `Field`s.
template <class Field, class States>
struct LaneLoops {
  template <class V>
  using State = typename States::template For<V>;
  using Traits = State<Field>;
  using Widest = typename Several<Field, Traits::adds_vectors && !scalar::complex<Field>
                                             ? SHARDWISE_VECTOR_BYTES / sizeof(Field)
                                             : 1>::Type;

  template <class V>
  SHARDWISE_INLINE static State<V> get(Lanes lanes, std::int64_t i) {
    State<V> state;
    std::byte* at = lanes.first + i * sizeof(Field);
    state.each(
        [&]<class Plane>(Plane& plane) { plane = load<Plane>(at), at += lanes.plane_bytes; });
    return state;
  }
  SHARDWISE_INLINE static void put(Lanes lanes, std::int64_t i, auto state,
                                   int planes = Traits::planes) {
    std::byte* at = lanes.first + i * sizeof(Field);
    state.each([&](auto plane) {
      if (planes-- > 0) store(at, plane);
      at += lanes.plane_bytes;
    });
  }

  [[gnu::flatten]] static void clear(Lanes lanes, std::int64_t count) {
    across<Field, Traits::adds_vectors>(
        count, [&]<class V>(V, std::int64_t i) { put(lanes, i, State<V>()); });
  }

  /// `count` is a whole number of vectors.
  template <class T>
  [[gnu::flatten, gnu::noinline]] static void add_vectors(Lanes lanes, const Rows& given,
                                                          std::int64_t count) {
    const Rows rows = given;
    const auto sweep = [&](auto add_group) {
      for (std::int64_t i = 0; i < count; i += lane_count<Widest>) {
        const std::int64_t offset = i * std::int64_t{sizeof(T)};
        if (rows.wanted != 0) {
          constexpr std::int64_t group_bytes = row_group * lane_count<Widest> * sizeof(T);
          for (std::int64_t at = 0; at < group_bytes; at += line_bytes)
            ask_for(rows.wanted + row_group * offset + at);
        }
        State<Widest> state = get<Widest>(lanes, i);
        add_group([&]<int Count>(Group<Count>, const Rows& from, int first) {
          state.template add<Count>(
              [&](int k) { return load<Widest, T>(from.at[first + k] + offset); },
              {rows.first + first * rows.step, rows.step});
        });
        put(lanes, i, state, Traits::planes - Traits::idle_planes);
      }
    };
    if (rows.count == row_group) return sweep([&](auto add) { add(Group<row_group>(), rows, 0); });
    sweep([&](auto add) {
      in_small_groups(rows.count, [&](auto group, int first) { add(group, given, first); });
    });
  }
  template <class T>
  static void add_rows(Lanes lanes, const Rows& rows, std::int64_t count) {
    const std::int64_t whole = count - count % lane_count<Widest>;
    if (whole > 0) add_vectors<T>(lanes, rows, whole);
    if (whole == count) return;
    add_tail(add_vectors<T>, {lanes.first + whole * sizeof(Field), lanes.plane_bytes}, rows,
             {whole, count - whole, lane_count<Widest>, sizeof(T), sizeof(Field), Traits::planes});
  }

  template <class T>
  [[gnu::flatten]] static void take_runs(Lanes lanes, const Runs& given) {
    constexpr int width = lane_count<Widest> < run_copies ? lane_count<Widest> : run_copies;
    constexpr int vectors = run_copies / width;
    using V = typename Several<Field, width>::Type;
    const Runs runs = given;
    const std::int64_t apart = (runs.count + runs.streams - 1) / runs.streams;
    for (std::int64_t lead = 0; lead < apart; ++lead) {
      State<V> states[most_run_streams * vectors];
      const auto for_each_state = [&](auto visit) {
        State<V>* state = states;
#pragma GCC unroll 1
        for (std::int64_t run = lead; run < runs.count; run += apart) {
#pragma GCC unroll 1
          for (int copy = 0; copy < run_copies; copy += width) visit(*state++, run, copy);
        }
      };
      const auto add = [&]<int Count>(Group<Count>, std::int64_t row) {
        for_each_state([&](State<V>& state, std::int64_t run, int copy) {
          const std::byte* from =
              runs.first + (run * runs.pitch + row * run_copies + copy) * sizeof(T);
          if (runs.lead != 0 && copy == 0) {
            for (std::size_t at = 0; at < Count * run_copies * sizeof(T); at += line_bytes) {
              ask_for(reinterpret_cast<std::uintptr_t>(from) + runs.lead + at);
            }
          }
          state.template add<Count>(
              [&](int k) { return load<V, T>(from + k * run_copies * sizeof(T)); },
              {row * run_copies, run_copies});
        });
      };
      std::int64_t row = 0;
      for (; row + row_group <= runs.rows; row += row_group) add(Group<row_group>(), row);
      in_small_groups(static_cast<int>(runs.rows - row),
                      [&](auto group, int first) { add(group, row + first); });
      for_each_state([&](State<V>& state, std::int64_t run, int copy) {
        std::byte* at = lanes.first + (copy * runs.count + run) * sizeof(Field);
        state.each([&](auto plane) {
          for (int lane = 0; lane < width; ++lane) {
            store(at + lane * runs.count * sizeof(Field), lane_of(plane, lane));
          }
          at += lanes.plane_bytes;
        });
      });
    }
  }

  [[gnu::flatten]] static void merge(Lanes into, Lanes from, std::int64_t shift,
                                     std::int64_t count) {
    across<Field, Traits::ends_with_vectors>(count, [&]<class V>(V, std::int64_t i) {
      State<V> state = get<V>(into, i);
      state.merge(get<V>(from, i), shift);
      put(into, i, state);
    });
  }

  [[gnu::flatten]] static void finish(Lanes lanes, double divisor, std::int64_t count) {
    across<Field, Traits::ends_with_vectors>(count, [&]<class V>(V, std::int64_t i) {
      State<V> state = get<V>(lanes, i);
      state.finish(divisor);
      put(lanes, i, state);
    });
  }
};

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

/// With a length that is known, compilers load whole vectors and shuffle them.
template <class T, int Length>
void split_short_rows(const Gather& gather, std::int64_t count) {
  constexpr std::int64_t step = 256 / sizeof(T);
  const auto* const from = reinterpret_cast<const T*>(gather.from);
  T* to[Length];
  for (int k = 0; k < Length; ++k) to[k] = reinterpret_cast<T*>(gather.to + k * gather.pitch_bytes);
  const auto split = [&](std::int64_t first, std::int64_t lanes) {
    SHARDWISE_INDEPENDENT
    for (std::int64_t i = first; i < first + lanes; ++i) {
#pragma GCC unroll 4
      for (int k = 0; k < Length; ++k) to[k][i] = from[i * Length + k];
    }
  };
  std::int64_t first = 0;
  for (; first + step <= count; first += step) {
    for (std::size_t at = 0; at < step * Length * sizeof(T); at += line_bytes) {
      ask_for(gather.wanted + first * Length * sizeof(T) + at);
    }
    split(first, step);
  }
  split(first, count - first);
}

/// `T` is any type of the elements' width.
template <class T>
[[gnu::flatten]] void gather_rows(const Gather& given, std::int64_t count) {
  const Gather gather = given;
  if constexpr (!scalar::complex<T>) {
    if (gather.whole && gather.rows == 2) return split_short_rows<T, 2>(gather, count);
    if (gather.whole && gather.rows == 3) return split_short_rows<T, 3>(gather, count);
    if (gather.whole && gather.rows == 4) return split_short_rows<T, 4>(gather, count);
  }
  const std::int64_t step = gather.step * std::int64_t{sizeof(T)};
  std::uintptr_t wanted = gather.wanted;
  across<T, (sizeof(T) >= 4)>(count, [&]<class V>(V, std::int64_t i) {
    const std::byte* from[lane_count<V>];
    for (int lane = 0; lane < lane_count<V>; ++lane) {
      from[lane] = gather.from + gather.starts[i + lane] * std::int64_t{sizeof(T)};
    }
    std::byte* to = gather.to + i * sizeof(T);
    const auto copy_row = [&](std::int64_t at) {
      store(to, built<V>([&](int lane) { return load<T>(from[lane] + at); }));
      to += gather.pitch_bytes;
    };
    if constexpr (!is_single<V>) {
      const std::uintptr_t end = gather.wanted + (i + lane_count<V>)*gather.rows * sizeof(T);
      for (; wanted < end; wanted += line_bytes) ask_for(wanted);
      if (gather.rows == row_group && gather.step == 1) {
        for (int k = 0; k < row_group; ++k) copy_row(k * sizeof(T));
        return;
      }
    }
#pragma GCC unroll 1
    for (std::int64_t at = 0; at < gather.rows * step; at += step) copy_row(at);
  });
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
