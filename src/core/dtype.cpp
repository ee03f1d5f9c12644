#include "core/dtype.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <ostream>
#include <string>
#include <utility>

#include <shardwise/error.hpp>

#include "core/text.hpp"

namespace shardwise {
namespace {

constexpr std::array<std::string_view, core::dtype_count> dtype_names = {
    "bool",   "int8",    "int16",    "int32",   "int64",   "uint8",     "uint16",    "uint32",
    "uint64", "float16", "bfloat16", "float32", "float64", "complex64", "complex128"};

DType promote_integers(DType a, DType b) {
  if (core::kind_of(a) == core::kind_of(b)) return std::max(a, b);
  const DType with_sign = std::min(a, b);
  const DType without = std::max(a, b);
  if (without == uint64) return float64;
  return std::max(with_sign, without == uint8 ? int16 : without == uint16 ? int32 : int64);
}

}  // namespace

std::string_view dtype_name(DType dtype) {
  return dtype_names[static_cast<std::size_t>(core::checked(dtype))];
}

DType parse_dtype(std::string_view name) {
  std::string known;
  for (std::size_t number = 0; number < dtype_names.size(); ++number) {
    if (dtype_names[number] == name) return static_cast<DType>(number);
    known += fmt::format("{}{}", number == 0 ? "" : ", ", dtype_names[number]);
  }
  throw ArgumentError(fmt::format("dtype: {} is not one of {}", core::quote(name), known));
}

std::size_t itemsize(DType dtype) {
  return static_cast<std::size_t>(core::width_of(core::checked(dtype)));
}

DType promote_types(DType a, DType b) {
  if (core::checked(a) > core::checked(b)) std::swap(a, b);
  if (a == b || a == bool_) return b;
  if (core::is_integer(b)) return promote_integers(a, b);
  // bfloat16 holds the 8-bit integers exactly, but neither 16-bit float holds the other.
  if (b == bfloat16 && core::width_of(a) == 1) return b;
  DType real = std::max(core::real_type(core::inexact_type(a)), core::real_type(b));
  if (real == bfloat16) real = float32;
  if (!core::is_complex(b)) return real;
  return real == float64 ? complex128 : complex64;
}

std::ostream& operator<<(std::ostream& out, DType dtype) { return out << dtype_name(dtype); }

namespace core {

void refuse_dtype(DType dtype) {
  throw ArgumentError(fmt::format("dtype: {} is not a DType", static_cast<int>(dtype)));
}

DType inexact_type(DType dtype) {
  if (is_inexact(dtype)) return dtype;
  return width_of(dtype) == 1 ? float16 : width_of(dtype) == 2 ? float32 : float64;
}

DType default_type(const Scalar& number) {
  constexpr std::array<DType, 5> types = {bool_, int64, uint64, float64, complex128};
  return types[detail::ScalarAccess::peek(number).index()];
}

DType promote_weak(DType strong, const Scalar& number) {
  const DType weak = default_type(number);
  if (weak == bool_) return strong;
  if (is_integer(weak)) return strong == bool_ ? int64 : strong;
  if (!is_inexact(strong)) return weak;
  return weak == float64 ? strong : promote_types(strong, complex64);
}

bool fits(const Scalar& number, DType dtype) {
  if (!is_integer(dtype) || !is_integer(default_type(number))) return true;
  if (std::holds_alternative<std::uint64_t>(number.value())) return dtype == uint64;
  const auto* value = std::get_if<std::int64_t>(&number.value());
  if (value == nullptr) return true;
  const auto bits = static_cast<int>(8 * width_of(dtype));
  if (kind_of(dtype) == Kind::unsigned_integer) {
    return *value >= 0 && (bits == 64 || *value >> bits == 0);
  }
  const std::int64_t sign = *value >> (bits - 1);
  return sign == 0 || sign == -1;
}

}  // namespace core
}  // namespace shardwise
