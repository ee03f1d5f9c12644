#pragma once

// Part of table.cpp: the loops that drive a rule over lanes.

#include <cstddef>
#include <cstdint>

#include "backend/cpu/reduce/rules.hpp"

namespace shardwise::backend::cpu::SHARDWISE_ISA::reduce {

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
[[gnu::noinline]] inline void add_tail(void (*add_vectors)(Lanes, const Rows&, std::int64_t),
                                       Lanes lanes, Rows rows, const Tail& tail) {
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

}  // namespace shardwise::backend::cpu::SHARDWISE_ISA::reduce
