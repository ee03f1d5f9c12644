#pragma once

// Part of table.cpp. Code that takes a type `V` works on a vector or on one number, with the same
// result in each lane.

#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "program/host_scalar.hpp"

#define SHARDWISE_INLINE [[gnu::always_inline]] inline

namespace shardwise::backend::cpu::SHARDWISE_ISA::reduce {

template <class T, int Count>
struct Several {
  using Type [[gnu::vector_size(Count * sizeof(T))]] = T;
};
template <class T>
struct Several<T, 1> {
  using Type = T;
};

template <class V>
inline constexpr bool is_single = std::is_arithmetic_v<V> || std::is_class_v<V>;

template <class V>
struct Parts {
  using Element = V;
};
template <class V>
requires(!is_single<V>) struct Parts<V> {
  using Element = std::remove_cvref_t<decltype(V{}[0])>;
};
template <class V>
using ElementOf = typename Parts<V>::Element;
template <class V>
inline constexpr int lane_count = sizeof(V) / sizeof(ElementOf<V>);

/// Integers of the size of the floats in `V`.
template <class V>
using Integers = typename Several<std::conditional_t<sizeof(ElementOf<V>) == 8, long long, int>,
                                  lane_count<V>>::Type;

template <class To, class From>
SHARDWISE_INLINE To recast(From from) {
  return __builtin_bit_cast(To, from);
}

/// Lane `i` is `value(i)`.
template <class V, std::size_t... Lane>
SHARDWISE_INLINE V built(auto value, std::index_sequence<Lane...> /*lanes*/) {
  return V{ElementOf<V>(value(int{Lane}))...};
}
template <class V>
SHARDWISE_INLINE V built(auto value) {
  if constexpr (is_single<V>) {
    return V(value(0));
  } else {
    return built<V>(value, std::make_index_sequence<lane_count<V>>());
  }
}

template <class V>
SHARDWISE_INLINE V everywhere(ElementOf<V> value) {
  if constexpr (is_single<V>) {
    return value;
  } else {
    return value - V{};
  }
}

template <class V>
SHARDWISE_INLINE ElementOf<V> lane_of(V values, [[maybe_unused]] int lane) {
  if constexpr (is_single<V>) {
    return values;
  } else {
    return values[lane];
  }
}

/// With `memcpy`, g++ moves floats through the stack on their way from integer registers.
template <class V>
struct [[gnu::packed, gnu::may_alias]] Unaligned {
  V values;
};

/// Converts from `T`.
template <class V, class T = ElementOf<V>>
SHARDWISE_INLINE V load(const std::byte* from) {
  if constexpr (std::is_same_v<T, ElementOf<V>>) {
    return reinterpret_cast<const Unaligned<V>*>(from)->values;
  } else {
    return built<V>([from](int lane) { return reinterpret_cast<const T*>(from)[lane]; });
  }
}

template <class V>
SHARDWISE_INLINE void store(std::byte* to, V values) {
  reinterpret_cast<Unaligned<V>*>(to)->values = values;
}

template <class V>
SHARDWISE_INLINE auto is_number(V x) {
  return x == x;  // NOLINT(misc-redundant-expression)
}

template <class V>
SHARDWISE_INLINE V not_a_number() {
  return everywhere<V>(ElementOf<V>(__builtin_nan("")));
}

/// Combines `term(First)` to `term(First + Count - 1)` as a balanced tree.
template <int Count, int First = 0>
SHARDWISE_INLINE auto tree(auto combine, auto term) {
  if constexpr (Count == 1) {
    return term(First);
  } else {
    return combine(tree<Count / 2, First>(combine, term),
                   tree<Count - Count / 2, First + Count / 2>(combine, term));
  }
}

inline constexpr std::int64_t line_bytes = 64;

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

inline constexpr auto plus = [](auto a, auto b) { return a + b; };
inline constexpr auto either = [](auto a, auto b) { return a | b; };
inline constexpr auto both = [](auto a, auto b) { return a & b; };

}  // namespace shardwise::backend::cpu::SHARDWISE_ISA::reduce
