// Elementwise operations, with NumPy 2's broadcasting, dtypes and special values.
//
// They are deferred: a chain of them, and a reduction that ends it, run as one pass over memory.
// They take every dtype unless they say otherwise. Nothing warns or traps, and integers wrap when
// they overflow. A C++ integer that the array's dtype cannot hold is an ArgumentError, except in
// comparisons, in `/`, and as a bound of `clip` that cuts nothing.
//
// **Split arrays.** The result is split like the first split operand. A call is Matched, or
// Collective if another split operand must move. That operand sends the elements whose owner
// differs. If it is broadcast along the split axis, all of it goes to every rank.
//
// **Accuracy.** Results have the same bits at any rank count and partition, on processors of one
// kind. Exact operations, casts, `sqrt` and `hypot` give the same bits on every device, since
// nothing is contracted into fused multiply-adds. The other functions are within 4 units in the
// last place, and may differ that much between devices, instruction sets and versions of glibc. Of
// several different NaNs, `+`, `*`, `minimum` and `maximum` may keep any, so the sign of such a NaN
// is not fixed. Negation and `abs` change only the sign bit, of a NaN too.
//
// **Derivatives.** Ties and kinks follow JAX. `abs` has slope 1 at 0, and `relu` and `hypot` have
// slope 0 there. `maximum`, `minimum` and `clip` give half to each side of a tie. `floor`, `sign`,
// comparisons and casts to integers have slope 0. `nextafter` has no derivative.
#pragma once

#include <optional>
#include <variant>

#include <shardwise/array.hpp>
#include <shardwise/export.hpp>
#include <shardwise/scalar.hpp>

namespace shardwise {

/// An array or a weak C++ number.
class Operand {
 public:
  /// Arrays and numbers convert to an Operand implicitly.
  Operand(const Array& x) : value_(x) {}
  Operand(Scalar value) : value_(value) {}
  template <Number T>
  Operand(T value) : value_(Scalar(value)) {}

  /// The array, or null if this is a number.
  const Array* array() const { return std::get_if<Array>(&value_); }
  /// The number, or null if this is an array.
  const Scalar* scalar() const { return std::get_if<Scalar>(&value_); }

 private:
  std::variant<Array, Scalar> value_;
};

/// The sum, the difference and the product. Bools cannot be subtracted.
[[nodiscard]] SHARDWISE_API Array operator+(Operand a, Operand b);
[[nodiscard]] SHARDWISE_API Array operator-(Operand a, Operand b);
[[nodiscard]] SHARDWISE_API Array operator*(Operand a, Operand b);
/// True division, in which integers give float64.
[[nodiscard]] SHARDWISE_API Array operator/(Operand a, Operand b);
/// The remainder of `floor_divide`, which has the sign of `b`. An integer modulo 0 gives 0. It
/// takes no complex numbers.
[[nodiscard]] SHARDWISE_API Array operator%(Operand a, Operand b);
/// Divides, and rounds toward minus infinity. An integer divided by 0 gives 0, and the least
/// integer divided by -1 wraps. It takes no complex numbers.
[[nodiscard]] SHARDWISE_API Array floor_divide(Operand a, Operand b);
/// Raises `a` to the power `b`. An integer to a negative integer is an ArgumentError if `b` is a
/// number. Where `b` is an array, such an element is the true power rounded toward 0.
[[nodiscard]] SHARDWISE_API Array power(Operand a, Operand b);
[[nodiscard]] SHARDWISE_API Array pow(Operand a, Operand b);
/// The negative of `x`, which must not hold bools.
[[nodiscard]] SHARDWISE_API Array operator-(const Array& x);
/// The values of `x`.
[[nodiscard]] SHARDWISE_API Array operator+(const Array& x);

/// Comparisons, which give arrays of bools.
[[nodiscard]] SHARDWISE_API Array operator<(Operand a, Operand b);
[[nodiscard]] SHARDWISE_API Array operator<=(Operand a, Operand b);
[[nodiscard]] SHARDWISE_API Array operator>(Operand a, Operand b);
[[nodiscard]] SHARDWISE_API Array operator>=(Operand a, Operand b);
[[nodiscard]] SHARDWISE_API Array operator==(Operand a, Operand b);
[[nodiscard]] SHARDWISE_API Array operator!=(Operand a, Operand b);

/// Bitwise operations, on integers and bools.
[[nodiscard]] SHARDWISE_API Array operator&(Operand a, Operand b);
[[nodiscard]] SHARDWISE_API Array operator|(Operand a, Operand b);
[[nodiscard]] SHARDWISE_API Array operator^(Operand a, Operand b);
[[nodiscard]] SHARDWISE_API Array operator~(const Array& x);
/// Shifts of integers and bools. A shift by a negative count, or by the width or more, moves every
/// bit out. That gives 0, or -1 for a negative number that is shifted right.
[[nodiscard]] SHARDWISE_API Array operator<<(Operand a, Operand b);
[[nodiscard]] SHARDWISE_API Array operator>>(Operand a, Operand b);
/// Logical operations, in which every value but zero is true.
[[nodiscard]] SHARDWISE_API Array logical_and(Operand a, Operand b);
[[nodiscard]] SHARDWISE_API Array logical_or(Operand a, Operand b);
[[nodiscard]] SHARDWISE_API Array logical_xor(Operand a, Operand b);
[[nodiscard]] SHARDWISE_API Array logical_not(const Array& x);

/// The greater and the lesser of two values. NaN wins, and 0.0 counts as above -0.0.
[[nodiscard]] SHARDWISE_API Array maximum(Operand a, Operand b);
[[nodiscard]] SHARDWISE_API Array minimum(Operand a, Operand b);
/// Takes `a` where the condition is true, and `b` elsewhere.
[[nodiscard]] SHARDWISE_API Array where(const Array& condition, Operand a, Operand b);
/// `minimum(maximum(x, min), max)`. Either bound may be `{}`.
[[nodiscard]] SHARDWISE_API Array clip(const Array& x, std::optional<Operand> min,
                                       std::optional<Operand> max);

/// The absolute value.
[[nodiscard]] SHARDWISE_API Array abs(const Array& x);
/// `x * x`.
[[nodiscard]] SHARDWISE_API Array square(const Array& x);
/// `1 / x`. For an integer it is rounded toward 0, and the reciprocal of the integer 0 is 0.
[[nodiscard]] SHARDWISE_API Array reciprocal(const Array& x);
/// The sign, as -1, 0 or 1. For a complex number it is `x / abs(x)`. It takes no bools.
[[nodiscard]] SHARDWISE_API Array sign(const Array& x);
/// Whether the sign bit of a real number is set.
[[nodiscard]] SHARDWISE_API Array signbit(const Array& x);
/// The magnitude of `a` with the sign of `b`, for real numbers.
[[nodiscard]] SHARDWISE_API Array copysign(Operand a, Operand b);
/// The next float after `a` in the direction of `b`, for real numbers.
[[nodiscard]] SHARDWISE_API Array nextafter(Operand a, Operand b);
/// Whether each element is NaN, is infinite, or is neither.
[[nodiscard]] SHARDWISE_API Array isnan(const Array& x);
[[nodiscard]] SHARDWISE_API Array isinf(const Array& x);
[[nodiscard]] SHARDWISE_API Array isfinite(const Array& x);

/// These round real numbers down, up and toward zero. They return integers and bools as they are.
[[nodiscard]] SHARDWISE_API Array floor(const Array& x);
[[nodiscard]] SHARDWISE_API Array ceil(const Array& x);
[[nodiscard]] SHARDWISE_API Array trunc(const Array& x);
/// These round to the nearest value, and a tie goes to the even neighbour. `rint` always gives
/// floats, and `round` keeps integers.
[[nodiscard]] SHARDWISE_API Array rint(const Array& x);
[[nodiscard]] SHARDWISE_API Array round(const Array& x, int decimals = 0);

/// Roots, exponentials, logarithms and trigonometry. Integers become the narrowest float that holds
/// them. Complex numbers have C's branch cuts, where the sign of a zero chooses the side.
[[nodiscard]] SHARDWISE_API Array sqrt(const Array& x);
[[nodiscard]] SHARDWISE_API Array exp(const Array& x);
[[nodiscard]] SHARDWISE_API Array expm1(const Array& x);
[[nodiscard]] SHARDWISE_API Array log(const Array& x);
[[nodiscard]] SHARDWISE_API Array log1p(const Array& x);
[[nodiscard]] SHARDWISE_API Array log2(const Array& x);
[[nodiscard]] SHARDWISE_API Array log10(const Array& x);
[[nodiscard]] SHARDWISE_API Array sin(const Array& x);
[[nodiscard]] SHARDWISE_API Array cos(const Array& x);
[[nodiscard]] SHARDWISE_API Array tan(const Array& x);
[[nodiscard]] SHARDWISE_API Array asin(const Array& x);
[[nodiscard]] SHARDWISE_API Array acos(const Array& x);
[[nodiscard]] SHARDWISE_API Array atan(const Array& x);
[[nodiscard]] SHARDWISE_API Array sinh(const Array& x);
[[nodiscard]] SHARDWISE_API Array cosh(const Array& x);
[[nodiscard]] SHARDWISE_API Array tanh(const Array& x);
[[nodiscard]] SHARDWISE_API Array asinh(const Array& x);
[[nodiscard]] SHARDWISE_API Array acosh(const Array& x);
[[nodiscard]] SHARDWISE_API Array atanh(const Array& x);
/// Functions of real numbers only, in which integers become floats as in `sqrt`. `atan2` is the
/// angle of the point `(x, y)`.
[[nodiscard]] SHARDWISE_API Array atan2(Operand y, Operand x);
[[nodiscard]] SHARDWISE_API Array hypot(Operand a, Operand b);
[[nodiscard]] SHARDWISE_API Array logaddexp(Operand a, Operand b);
[[nodiscard]] SHARDWISE_API Array erf(const Array& x);
/// `1 / (1 + exp(-x))` of real numbers, without overflow.
[[nodiscard]] SHARDWISE_API Array sigmoid(const Array& x);
/// `maximum(x, 0)` of real numbers, but with a derivative of 0 at 0.
[[nodiscard]] SHARDWISE_API Array relu(const Array& x);

/// The real part, the imaginary part and the complex conjugate.
[[nodiscard]] SHARDWISE_API Array real(const Array& x);
[[nodiscard]] SHARDWISE_API Array imag(const Array& x);
[[nodiscard]] SHARDWISE_API Array conj(const Array& x);
/// The argument of a complex number, in radians.
[[nodiscard]] SHARDWISE_API Array angle(const Array& x);

/// The operators under the names of the array API standard.
[[nodiscard]] SHARDWISE_API Array add(Operand a, Operand b);
[[nodiscard]] SHARDWISE_API Array subtract(Operand a, Operand b);
[[nodiscard]] SHARDWISE_API Array multiply(Operand a, Operand b);
[[nodiscard]] SHARDWISE_API Array divide(Operand a, Operand b);
[[nodiscard]] SHARDWISE_API Array remainder(Operand a, Operand b);
[[nodiscard]] SHARDWISE_API Array negative(const Array& x);
[[nodiscard]] SHARDWISE_API Array positive(const Array& x);
[[nodiscard]] SHARDWISE_API Array less(Operand a, Operand b);
[[nodiscard]] SHARDWISE_API Array less_equal(Operand a, Operand b);
[[nodiscard]] SHARDWISE_API Array greater(Operand a, Operand b);
[[nodiscard]] SHARDWISE_API Array greater_equal(Operand a, Operand b);
[[nodiscard]] SHARDWISE_API Array equal(Operand a, Operand b);
[[nodiscard]] SHARDWISE_API Array not_equal(Operand a, Operand b);
[[nodiscard]] SHARDWISE_API Array bitwise_and(Operand a, Operand b);
[[nodiscard]] SHARDWISE_API Array bitwise_or(Operand a, Operand b);
[[nodiscard]] SHARDWISE_API Array bitwise_xor(Operand a, Operand b);
[[nodiscard]] SHARDWISE_API Array bitwise_left_shift(Operand a, Operand b);
[[nodiscard]] SHARDWISE_API Array bitwise_right_shift(Operand a, Operand b);
[[nodiscard]] SHARDWISE_API Array bitwise_invert(const Array& x);

}  // namespace shardwise
