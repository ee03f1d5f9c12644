#pragma once

// What compilers do not vectorise by themselves, for x86-64. SHARDWISE_VECTOR_BYTES is the width of
// the instruction set being compiled.

#include <immintrin.h>

#include <cstddef>
#include <cstdint>
#include <utility>

#include "backend/cpu/scalar_loops.hpp"
#include "backend/cpu/x86/libmvec.hpp"
#include "program/host_scalar.hpp"

namespace shardwise::backend::cpu::SHARDWISE_ISA {

template <class T, int Bytes = SHARDWISE_VECTOR_BYTES>
struct Vector {
  using Type [[gnu::vector_size(Bytes)]] = T;
};

/// `out = function(a, b)`, a vector at a time. The tail is padded and goes through the same
/// function, so that a result does not depend on where a block or a shard ends.
template <class Out, class In, int Lanes, int Operands>
[[gnu::always_inline]] inline void map_vectors(void* out, const void* a, const void* b,
                                               std::int64_t count, auto function) {
  using Values = typename Vector<In, Lanes * sizeof(In)>::Type;
  const auto step = [&](std::int64_t first, std::size_t lanes) __attribute__((always_inline)) {
    Values x = Values{} + 1;
    Values y = x;
    __builtin_memcpy(&x, static_cast<const In*>(a) + first, lanes * sizeof(In));
    if (Operands == 2) __builtin_memcpy(&y, static_cast<const In*>(b) + first, lanes * sizeof(In));
    const auto result = function(x, y);
    __builtin_memcpy(static_cast<Out*>(out) + first, &result, lanes * sizeof(Out));
  };
  std::int64_t first = 0;
  for (; first + Lanes <= count; first += Lanes) step(first, Lanes);
  if (first < count) step(first, count - first);
}

template <program::Operation operation, class T>
void libmvec_loop(void* out, const void* a, const void* b, const void* c, std::int64_t count) {
  using Values = typename Vector<T>::Type;
  constexpr int operands = program::info(operation).operands;
  constexpr const char* name = libmvec_name(operation).data();
  static void* const found = find_in_libmvec(name, operands, sizeof(Values), sizeof(T));
  if (found == nullptr) {
    return scalar_loop(operation, sizeof(T) == 4 ? float32 : float64)(out, a, b, c, count);
  }
  map_vectors<T, T, sizeof(Values) / sizeof(T), operands>(
      out, a, b, count, [function = found](Values x, [[maybe_unused]] Values y) {
        if constexpr (operands == 1) {
          return reinterpret_cast<Values (*)(Values)>(function)(x);
        } else {
          return reinterpret_cast<Values (*)(Values, Values)>(function)(x, y);
        }
      });
}

/// With AVX2, libmvec's tanh of doubles takes 1.4 times as long as this. Small arguments use nine
/// terms of Lambert's continued fraction, and others `1 - 2 / (exp(2x) + 1)`.
inline void tanh_loop(void* out, const void* a, std::int64_t count) {
  constexpr std::int64_t most = 128;
  double grown[most];
  for (std::int64_t first = 0; first < count; first += most) {
    const double* const given = static_cast<const double*>(a) + first;
    const std::int64_t length = count - first < most ? count - first : most;
    for (std::int64_t i = 0; i < length; ++i) {
      const double x = __builtin_fabs(given[i]);
      grown[i] = x > 20 ? 40 : 2 * x;  // Beyond 20 the result rounds to 1.
    }
    libmvec_loop<program::Operation::exponential, double>(grown, grown, nullptr, nullptr, length);
    for (std::int64_t i = 0; i < length; ++i) {
      const double x = __builtin_fabs(given[i]);
      const double z = x * x;
      const double above = x * z * (11486475 + z * (810810 + z * (12870 + z * 44)));
      const double below = 34459425 + z * (16216200 + z * (945945 + z * (13860 + z * 45)));
      const double large = grown[i] + 1;
      const bool small = x < 0.75;
      const double size = (small ? x : 1) - (small ? above : 2) / (small ? below : large);
      static_cast<double*>(out)[first + i] = __builtin_copysign(size, given[i]);
    }
  }
}

/// `low_product` of each lane.
template <class Words>
[[gnu::always_inline]] inline Words low_products(Words a, Words b) {
  if constexpr (sizeof(Words) == 16) {
    return Words(_mm_mul_epu32(__m128i(a), __m128i(b)));
  } else if constexpr (sizeof(Words) == 32) {
    return Words(_mm256_mul_epu32(__m256i(a), __m256i(b)));
  } else {
    return Words(_mm512_maskz_mul_epu32(0xff, __m512i(a), __m512i(b)));
  }
}

/// `scalar::random_bits`, for several vectors side by side, since a round waits for the one before.
/// Each word sits in the low half of a lane, whatever is in the high one.
template <int... K>
[[gnu::always_inline]] inline void philox_vectors(void* out, const void* counters,
                                                  scalar::t_uint64 key,
                                                  std::integer_sequence<int, K...> /*vectors*/) {
  using Words = Vector<scalar::t_uint64>::Type;
  using Unaligned [[gnu::aligned(8), gnu::may_alias]] = Words;
  Words round_key = Words{} + key;
  Words first[] = {static_cast<const Unaligned*>(counters)[K]...};
  Words second[] = {((first[K] ^ round_key) >> 32)...};
#pragma GCC unroll 10
  for (int round = 0; round < scalar::philox_rounds; ++round) {
    const Words product[] = {low_products(first[K], Words{} + scalar::philox_multiplier)...};
    ((first[K] = product[K] >> 32 ^ (round_key ^ second[K]), second[K] = product[K]), ...);
    round_key += scalar::philox_key_step;
  }
  ((static_cast<Unaligned*>(out)[K] = second[K] << 32 | (first[K] & 0xffffffffU)), ...);
}

inline void philox_loop(void* out, const void* counters, const void* keys, std::int64_t count) {
  constexpr int vectors = 4;
  constexpr std::int64_t lanes = vectors * SHARDWISE_VECTOR_BYTES / 8;
  const auto* counter = static_cast<const scalar::t_int64*>(counters);
  const auto* key = static_cast<const scalar::t_int64*>(keys);
  auto* bits = static_cast<scalar::t_int64*>(out);
  std::int64_t i = 0;
  // A draw has one key.
  if (count >= lanes && __builtin_memcmp(key, key + 1, (count - 1) * sizeof(*key)) == 0) {
    const scalar::t_uint64 common = *key;
    for (; i + lanes <= count; i += lanes) {
      philox_vectors(bits + i, counter + i, common, std::make_integer_sequence<int, vectors>());
    }
  }
  for (; i < count; ++i) bits[i] = scalar::random_bits(counter[i], key[i]);
}

template <program::Operation operation, class T>
inline constexpr bool has_tuned_loop = operation == program::Operation::random_bits ||
                                       (scalar::floating<T> && !libmvec_name(operation).empty());

template <program::Operation operation, class T>
void tuned_loop(void* out, const void* a, const void* b, const void* c, std::int64_t count) {
  if constexpr (operation == program::Operation::random_bits) {
    philox_loop(out, a, b, count);
  } else if constexpr (operation == program::Operation::hyperbolic_tangent && sizeof(T) == 8 &&
                       SHARDWISE_VECTOR_BYTES == 32) {
    tanh_loop(out, a, count);
  } else {
    libmvec_loop<operation, T>(out, a, b, c, count);
  }
}

/// Every processor with AVX2 converts float16.
template <class To, class From>
inline constexpr bool has_tuned_cast =
    SHARDWISE_VECTOR_BYTES > 16 &&
    ((scalar::same<To, float> && scalar::same<From, scalar::t_float16>) ||
     (scalar::same<From, float> && scalar::same<To, scalar::t_float16>));

template <class To, class From>
void tuned_cast(void* out, const void* a, const void* b, const void* /*c*/, std::int64_t count) {
  if constexpr (scalar::floating<To>) {
    map_vectors<To, short, 8, 1>(out, a, b, count,
                                 [](auto x, auto) { return _mm256_cvtph_ps(__m128i(x)); });
  } else {
    map_vectors<To, float, 8, 1>(out, a, b, count, [](auto x, auto) {
      return _mm256_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT);
    });
  }
}

/// For each mask of a vector's words, the places of the 4-byte parts of the true ones, a byte each.
template <int Width>
struct Packings {
  std::uint64_t of[1 << (32 / Width)] = {};

  constexpr Packings() {
    for (unsigned mask = 0; mask < 1U << (32 / Width); ++mask) {
      for (unsigned part = 8; part-- > 0;) {
        if ((mask >> (part * 4 / Width) & 1U) != 0) of[mask] = of[mask] << 8 | part;
      }
    }
  }
};

/// Packs whole vectors of words at `next`, which it moves on. Returns how many it has gone through.
template <int Width>
std::int64_t compact_vectors(std::byte*& next, const std::byte* words, const std::uint8_t* bools,
                             std::int64_t count) {
  std::int64_t done = 0;
  if constexpr (SHARDWISE_VECTOR_BYTES >= 32 && Width >= 4) {
    static constexpr Packings<Width> packings;
    constexpr int lanes = 32 / Width;
    std::byte* to = next;
    for (; done + 32 <= count; done += 32) {
      const __m256i flags = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(bools + done));
      const unsigned all = ~_mm256_movemask_epi8(_mm256_cmpeq_epi8(flags, __m256i{}));
      if (all == 0) continue;
#pragma GCC unroll 8
      for (int lane = 0; lane < 32; lane += lanes) {
        const unsigned mask = all >> lane & ((1U << lanes) - 1);
        const auto* from = reinterpret_cast<const __m256i*>(words + (done + lane) * Width);
        const __m256i places = _mm256_cvtepu8_epi32(_mm_cvtsi64_si128(packings.of[mask]));
        _mm256_storeu_si256(reinterpret_cast<__m256i*>(to),
                            _mm256_permutevar8x32_epi32(_mm256_loadu_si256(from), places));
        to += __builtin_popcount(mask) * Width;
      }
    }
    next = to;
  }
  return done;
}

inline void stream(void* to, const void* from, std::int64_t bytes) {
  constexpr std::int64_t line = 64;
  auto* out = static_cast<char*>(to);
  const auto* in = static_cast<const char*>(from);
  // Only whole cache lines go round the caches; part of one would be read, merged and written.
  std::int64_t done = -reinterpret_cast<std::intptr_t>(to) & (line - 1);
  if (done > bytes) done = bytes;
  if (done > 0) __builtin_memcpy(out, in, done);
  for (; done + line <= bytes; done += line) {
    for (std::int64_t part = done; part < done + line; part += 16) {
      _mm_stream_si128(reinterpret_cast<__m128i*>(out + part),
                       _mm_loadu_si128(reinterpret_cast<const __m128i*>(in + part)));
    }
  }
  if (done < bytes) __builtin_memcpy(out + done, in + done, bytes - done);
}

inline void fence() { _mm_sfence(); }

}  // namespace shardwise::backend::cpu::SHARDWISE_ISA
