#pragma once

// For processors other than x86-64: the compiler's own vectorisation and the C library's scalar
// functions.

#include <cstddef>
#include <cstdint>

#include "backend/cpu/loops.hpp"

namespace shardwise::backend::cpu::SHARDWISE_ISA {

template <program::Operation, class T>
inline constexpr bool has_tuned_loop = false;
template <program::Operation, class T>
void tuned_loop(void* out, const void* a, const void* b, const void* c, std::int64_t count);

template <class To, class From>
inline constexpr bool has_tuned_cast = false;
template <class To, class From>
void tuned_cast(void* out, const void* a, const void* b, const void* c, std::int64_t count);

template <int Width>
std::int64_t compact_vectors(std::byte*& /*next*/, const std::byte* /*words*/,
                             const std::uint8_t* /*bools*/, std::int64_t /*count*/) {
  return 0;
}

inline void stream(void* to, const void* from, std::int64_t bytes) {
  __builtin_memcpy(to, from, bytes);
}

inline void fence() {}

}  // namespace shardwise::backend::cpu::SHARDWISE_ISA
