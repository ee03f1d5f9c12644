#pragma once

// Part of table.cpp: the loops that carry out a `Gather`.

#include <cstddef>
#include <cstdint>

#include "backend/cpu/reduce/table.hpp"
#include "backend/cpu/reduce/vectors.hpp"

namespace shardwise::backend::cpu::SHARDWISE_ISA::reduce {

/// With a length that is known, compilers load whole vectors and shuffle them.
template <class T, int Length>
void split_short_rows(const Gather& gather, std::int64_t count) {
  constexpr std::int64_t step = 256 / sizeof(T);
  // A complex64 is moved as a double, but aligned as a float.
  using Loose[[ gnu::aligned(sizeof(T) == 8 ? 4 : sizeof(T)), gnu::may_alias ]] = T;
  const auto* const from = reinterpret_cast<const Loose*>(gather.from);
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

}  // namespace shardwise::backend::cpu::SHARDWISE_ISA::reduce
