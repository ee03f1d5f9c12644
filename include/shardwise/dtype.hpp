// The types of elements, and the C++ types that stand for them.
//
// Promotion follows NumPy 2. Work on 16-bit floats is done in float32, and rounded after each
// operation. bfloat16 with float16, or with an integer of 16 bits, gives float32.
#pragma once

#include <complex>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <string_view>

#include <shardwise/export.hpp>

namespace shardwise {

/// The type of an array's elements.
enum class DType : int {
  bool_,
  int8,
  int16,
  int32,
  int64,
  uint8,
  uint16,
  uint32,
  uint64,
  float16,
  bfloat16,
  float32,
  float64,
  complex64,
  complex128
};
/// Short names for the dtypes, as in `sw::float32`.
inline constexpr DType bool_ = DType::bool_, int8 = DType::int8, int16 = DType::int16,
                       int32 = DType::int32, int64 = DType::int64, uint8 = DType::uint8,
                       uint16 = DType::uint16, uint32 = DType::uint32, uint64 = DType::uint64,
                       float16 = DType::float16, bfloat16 = DType::bfloat16,
                       float32 = DType::float32, float64 = DType::float64,
                       complex64 = DType::complex64, complex128 = DType::complex128;

/// The bits of an IEEE 754 half-precision number.
struct Float16 {
  std::uint16_t bits;
};
/// The upper 16 bits of a `float`.
struct BFloat16 {
  std::uint16_t bits;
};

/// Any integer type but `bool`.
template <class T>
concept Integer = std::integral<T> && !std::same_as<T, bool>;
/// A C++ number that can be an operand.
template <class T>
concept Number = std::integral<T> || std::same_as<T, float> || std::same_as<T, double> ||
    std::same_as<T, std::complex<float>> || std::same_as<T, std::complex<double>>;
/// A C++ type that an array's elements can have.
template <class T>
concept Element = Number<T> || std::same_as<T, Float16> || std::same_as<T, BFloat16>;

/// The dtype that stores a `T`. Integers go by width and sign, so `long` and `long long` both work.
template <Element T>
constexpr DType dtype_of() {
  if constexpr (std::same_as<T, bool>) {
    return bool_;
  } else if constexpr (std::signed_integral<T>) {
    static_assert(sizeof(T) <= 8);
    return sizeof(T) == 1 ? int8 : sizeof(T) == 2 ? int16 : sizeof(T) == 4 ? int32 : int64;
  } else if constexpr (std::unsigned_integral<T>) {
    static_assert(sizeof(T) <= 8);
    return sizeof(T) == 1 ? uint8 : sizeof(T) == 2 ? uint16 : sizeof(T) == 4 ? uint32 : uint64;
  } else if constexpr (std::same_as<T, Float16>) {
    return float16;
  } else if constexpr (std::same_as<T, BFloat16>) {
    return bfloat16;
  } else if constexpr (std::floating_point<T>) {
    return sizeof(T) == 4 ? float32 : float64;
  } else {
    return sizeof(T) == 8 ? complex64 : complex128;
  }
}

/// NumPy's name: "bool", "int8", ... "complex128".
SHARDWISE_API std::string_view dtype_name(DType dtype);
/// The dtype of that name. Throws ArgumentError, which lists the names.
SHARDWISE_API DType parse_dtype(std::string_view name);
/// The bytes in one element.
SHARDWISE_API std::size_t itemsize(DType dtype);
/// The dtype of `a + b` for arrays of these dtypes, as `numpy.promote_types`.
SHARDWISE_API DType promote_types(DType a, DType b);
/// Prints the dtype's name.
SHARDWISE_API std::ostream& operator<<(std::ostream& out, DType dtype);

}  // namespace shardwise
