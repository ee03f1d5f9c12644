// Floating-point arguments of a function under `jit`.
#pragma once

#include <cmath>
#include <concepts>
#include <functional>
#include <type_traits>
#include <variant>

#include <shardwise/scalar.hpp>

namespace shardwise {

namespace detail {
template <class T>
concept Real = std::same_as<T, float> || std::same_as<T, double>;
template <class T>
concept PlainNumber = Real<T> || std::integral<T>;
}  // namespace detail

/// A `float` or `double` argument of a function under `jit` arrives as a Variable, so that a new
/// value needs no new trace. Beside an array it is a weak number, and its arithmetic is that of a
/// `T`. Outside `jit` it is just the number. It is never stale:
///
/// - If the function takes it as `auto`, Variable, Scalar or Operand, and uses it in array
///   operations, a new value is replayed.
/// - The function may also compute with it, by `+ - * /` and by `abs`, `sqrt`, `exp`, `log`, `sin`,
///   `cos`, `floor`, `pow`, `fmin` and `fmax` without a namespace. Each replay does that arithmetic
///   again on the host.
/// - If the function compares it, the trace is replayed while the outcome is the same.
/// - If the function takes it as a plain `double`, converts it to one, gets it inside a container,
///   or uses it as the exponent of `power`, each new value is traced again. Kernels are still
///   reused, since scalars are not part of their text.
template <detail::Real T>
class Variable : public Scalar {
 public:
  /// Makes a Variable from a number, or from a Variable of the other precision.
  Variable(T number) : Scalar(number) {}
  template <detail::Real U>
  Variable(const Variable<U>& other) : Variable(map([](T x) { return x; }, other)) {}
  /// `number` holds a double that a `T` can hold.
  explicit Variable(const Scalar& number) : Scalar(number) {}

  /// The number. The trace then serves this value alone.
  operator T() const { return static_cast<T>(std::get<double>(value())); }

// NOLINTBEGIN(bugprone-macro-parentheses): they are names and types
#define SHARDWISE_BINARY(name, how, ...)                      \
  template <detail::Real U>                                   \
  friend auto name(const Variable& a, const Variable<U>& b) { \
    return how<T, U>(__VA_ARGS__, a, b);                      \
  }                                                           \
  template <detail::PlainNumber U>                            \
  friend auto name(const Variable& a, U b) {                  \
    return how<T, U>(__VA_ARGS__, a, static_cast<double>(b)); \
  }                                                           \
  template <detail::PlainNumber U>                            \
  friend auto name(U a, const Variable& b) {                  \
    return how<T, U>(__VA_ARGS__, static_cast<double>(a), b); \
  }
#define SHARDWISE_UNARY(name)                        \
  friend Variable name(const Variable& a) {          \
    return map([](T x) { return std::name(x); }, a); \
  }
  // NOLINTEND(bugprone-macro-parentheses)

  SHARDWISE_BINARY(operator+, combine, std::plus<>())
  SHARDWISE_BINARY(operator-, combine, std::minus<>())
  SHARDWISE_BINARY(operator*, combine, std::multiplies<>())
  SHARDWISE_BINARY(operator/, combine, std::divides<>())
  SHARDWISE_BINARY(operator<, compare, std::less<>())
  SHARDWISE_BINARY(operator<=, compare, std::less_equal<>())
  SHARDWISE_BINARY(operator>, compare, std::greater<>())
  SHARDWISE_BINARY(operator>=, compare, std::greater_equal<>())
  SHARDWISE_BINARY(operator==, compare, std::equal_to<>())
  SHARDWISE_BINARY(operator!=, compare, std::not_equal_to<>())
  // Call these without a namespace: `using std::sqrt; sqrt(x)` serves plain numbers too.
  SHARDWISE_BINARY(pow, raise, Power())
  SHARDWISE_BINARY(fmin, raise, Least())
  SHARDWISE_BINARY(fmax, raise, Greatest())
  SHARDWISE_UNARY(abs)
  SHARDWISE_UNARY(sqrt)
  SHARDWISE_UNARY(exp)
  SHARDWISE_UNARY(log)
  SHARDWISE_UNARY(sin)
  SHARDWISE_UNARY(cos)
  SHARDWISE_UNARY(floor)
#undef SHARDWISE_UNARY
#undef SHARDWISE_BINARY

  /// Arithmetic that a replay does again.
  friend Variable operator-(const Variable& a) { return map(std::negate<>(), a); }
  template <class U>
  Variable& operator+=(const U& other) {
    return *this = *this + other;
  }
  template <class U>
  Variable& operator-=(const U& other) {
    return *this = *this - other;
  }
  template <class U>
  Variable& operator*=(const U& other) {
    return *this = *this * other;
  }
  template <class U>
  Variable& operator/=(const U& other) {
    return *this = *this / other;
  }

 private:
  struct Power {
    auto operator()(auto x, auto y) const { return std::pow(x, y); }
  };
  struct Least {
    auto operator()(auto x, auto y) const { return std::fmin(x, y); }
  };
  struct Greatest {
    auto operator()(auto x, auto y) const { return std::fmax(x, y); }
  };

  template <class In, class Operation>
  static Scalar derive(const Scalar& a, const Scalar& b) {
    return detail::derive_number(
        [](double x, double y) {
          return static_cast<double>(Operation()(static_cast<In>(x), static_cast<In>(y)));
        },
        a, b);
  }
  template <class Operation>
  static Variable map(Operation, const Scalar& a) {
    return Variable(detail::derive_number(
        [](double x, double) { return static_cast<double>(Operation()(static_cast<T>(x))); }, a,
        a));
  }
  template <class A, class B, class Operation>
  static auto combine(Operation, const Scalar& a, const Scalar& b) {
    using In = std::common_type_t<A, B>;
    return Variable<In>(derive<In, Operation>(a, b));
  }
  // The functions of <cmath> take an integer for a double.
  template <class A, class B, class Operation>
  static auto raise(Operation operation, const Scalar& a, const Scalar& b) {
    return combine<A, std::conditional_t<std::integral<B>, double, B>>(operation, a, b);
  }
  template <class A, class B, class Operation>
  static bool compare(Operation, const Scalar& a, const Scalar& b) {
    return std::get<double>(derive<std::common_type_t<A, B>, Operation>(a, b).value()) != 0;
  }
};

}  // namespace shardwise
