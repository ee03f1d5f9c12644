#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include <shardwise/dtype.hpp>
#include <shardwise/scalar.hpp>

namespace shardwise::core {

inline constexpr int dtype_count = 15;

/// In the order in which NumPy's "same_kind" casts may go.
enum class Kind : std::uint8_t { boolean, unsigned_integer, signed_integer, floating, complex };

constexpr Kind kind_of(DType dtype) {
  if (dtype == bool_) return Kind::boolean;
  if (dtype <= int64) return Kind::signed_integer;
  if (dtype <= uint64) return Kind::unsigned_integer;
  return dtype <= float64 ? Kind::floating : Kind::complex;
}

/// `itemsize` for hot paths and constant expressions.
constexpr std::int64_t width_of(DType dtype) {
  constexpr std::int64_t widths[dtype_count] = {1, 1, 2, 4, 8, 1, 2, 4, 8, 2, 2, 4, 8, 8, 16};
  return widths[static_cast<int>(dtype)];
}

constexpr bool is_integer(DType dtype) { return dtype >= int8 && dtype <= uint64; }
constexpr bool is_half(DType dtype) { return dtype == float16 || dtype == bfloat16; }
constexpr bool is_float(DType dtype) { return kind_of(dtype) == Kind::floating; }
constexpr bool is_complex(DType dtype) { return kind_of(dtype) == Kind::complex; }
constexpr bool is_inexact(DType dtype) { return dtype >= float16; }

/// The type of a complex number's parts; any other type itself.
constexpr DType real_type(DType dtype) {
  return dtype == complex64 ? float32 : dtype == complex128 ? float64 : dtype;
}

[[noreturn]] void refuse_dtype(DType dtype);
/// Throws ArgumentError for a number that was cast to DType but is none.
inline DType checked(DType dtype) {
  if (static_cast<unsigned>(dtype) >= dtype_count) refuse_dtype(dtype);
  return dtype;
}

inline DType dtype_or(const std::optional<DType>& chosen, DType usual) {
  return checked(chosen.value_or(usual));
}

/// What NumPy computes `sqrt` or `exp` of this dtype in.
DType inexact_type(DType dtype);

/// The dtype of `numpy.asarray(number)`.
DType default_type(const Scalar& number);
/// The dtype of an array of `strong` combined with a weak number.
DType promote_weak(DType strong, const Scalar& number);
/// False only for an integer outside the range of an integer dtype.
bool fits(const Scalar& number, DType dtype);

}  // namespace shardwise::core
