// C++ numbers as operands.
#pragma once

#include <complex>
#include <concepts>
#include <cstdint>
#include <variant>

#include <shardwise/dtype.hpp>
#include <shardwise/export.hpp>

namespace shardwise {

class Scalar;
namespace detail {
struct ScalarAccess;
using NumberFunction = double (*)(double, double);
/// Tells `jit` that the function it traces has looked at a number that came from an argument.
SHARDWISE_API void pin_number(std::uint64_t origin);
/// `function(a, b)` of two doubles, which `jit` computes again in each call.
SHARDWISE_API Scalar derive_number(NumberFunction function, const Scalar& a, const Scalar& b);
}  // namespace detail

/// A C++ number. It is weak, as a Python number is in NumPy 2: `float32 * 2.0` is float32.
class Scalar {
 public:
  /// Only an integer above the range of `int64_t` is held as `uint64_t`.
  using Value = std::variant<bool, std::int64_t, std::uint64_t, double, std::complex<double>>;

  /// Any number converts to a Scalar implicitly.
  template <Number T>
  Scalar(T value) : value_(widen(value)) {}

  /// The number, in the widest type of its kind.
  const Value& value() const {
    if (origin_ != 0) detail::pin_number(origin_);
    return value_;
  }

 private:
  friend struct detail::ScalarAccess;

  template <Number T>
  static Value widen(T value) {
    if constexpr (std::same_as<T, bool>) {
      return value;
    } else if constexpr (std::unsigned_integral<T> && sizeof(T) == 8) {
      if (value > static_cast<T>(INT64_MAX)) return static_cast<std::uint64_t>(value);
      return static_cast<std::int64_t>(value);
    } else if constexpr (std::integral<T>) {
      return static_cast<std::int64_t>(value);
    } else if constexpr (std::floating_point<T>) {
      return static_cast<double>(value);
    } else {
      return std::complex<double>(value);
    }
  }

  Value value_;
  std::uint64_t origin_ = 0;  // Not 0 if it follows from an argument of a function under `jit`.
};

struct detail::ScalarAccess {
  /// For code whose course depends on the value's type alone.
  static const Scalar::Value& peek(const Scalar& number) { return number.value_; }
  static std::uint64_t origin(const Scalar& number) { return number.origin_; }
  static Scalar make(double value, std::uint64_t origin) {
    Scalar number = value;
    number.origin_ = origin;
    return number;
  }
};

}  // namespace shardwise
