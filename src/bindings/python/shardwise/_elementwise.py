"""Elementwise functions, with NumPy 2's broadcasting, dtypes and special values.

They are deferred: a chain of them runs as one pass over memory when its values are needed. They are
Matched, or Collective where a split operand must move. The result is split like the first that is.
"""

from __future__ import annotations

from typing import Any, Protocol, overload

from . import _core
from ._array import Array
from ._convert import ArrayLike, device_among, operand, operands, value, values
from ._dtypes import kind_of
from ._numpy import store_into

__all__ = [
    "abs", "absolute", "acos", "acosh", "add", "allclose", "angle", "arccos", "arccosh", "arcsin",
    "arcsinh", "arctan", "arctan2", "arctanh", "around", "array_equal", "asin", "asinh", "atan",
    "atan2", "atanh", "bitwise_and", "bitwise_invert", "bitwise_left_shift", "bitwise_or",
    "bitwise_right_shift", "bitwise_xor", "ceil", "clip", "conj", "conjugate", "copysign", "cos",
    "cosh", "deg2rad", "degrees", "divide", "divmod", "equal", "erf", "exp", "exp2", "expm1",
    "fabs", "floor", "floor_divide", "fmax", "fmin", "greater", "greater_equal", "hypot", "imag",
    "invert", "isclose", "isfinite", "isinf", "isnan", "left_shift", "less", "less_equal", "log",
    "log1p", "log2", "log10", "logaddexp", "logical_and", "logical_not", "logical_or",
    "logical_xor", "maximum", "minimum", "mod", "multiply", "nan_to_num", "negative", "nextafter",
    "not_equal", "positive", "pow", "power", "rad2deg", "radians", "real", "reciprocal", "relu",
    "remainder", "right_shift", "rint", "round", "sigmoid", "sign", "signbit", "sin", "sinh",
    "sqrt", "square", "subtract", "tan", "tanh", "true_divide", "trunc", "where",
]  # fmt: skip


class _Unary(Protocol):
    def __call__(self, x: ArrayLike, /, out: Array | None = None) -> Array: ...


class _Binary(Protocol):
    def __call__(self, x1: ArrayLike, x2: ArrayLike, /, out: Array | None = None) -> Array: ...


def _named(function: Any, name: str, text: str) -> None:
    function.__name__ = function.__qualname__ = name
    function.__doc__ = text


def _unary(name: str, text: str) -> _Unary:
    native: _Unary = getattr(_core, name)

    def function(x: ArrayLike, /, out: Array | None = None) -> Any:
        return store_into(out, native(value(x)))

    _named(function, name, text)
    return function


def _binary(name: str, text: str) -> _Binary:
    native = getattr(_core, name)

    def function(x1: ArrayLike, x2: ArrayLike, /, out: Array | None = None) -> Any:
        return store_into(out, native(*operands(x1, x2)))

    _named(function, name, text)
    return function


abs = _unary("abs", "The absolute value, or the modulus of a complex number.")
acos = _unary("acos", "The inverse cosine, in radians.")
acosh = _unary("acosh", "The inverse hyperbolic cosine.")
angle = _unary("angle", "The argument of a complex number, in radians.")
asin = _unary("asin", "The inverse sine, in radians.")
asinh = _unary("asinh", "The inverse hyperbolic sine.")
atan = _unary("atan", "The inverse tangent, in radians.")
atanh = _unary("atanh", "The inverse hyperbolic tangent.")
bitwise_invert = _unary("bitwise_invert", "`~x`, of integers or bools.")
ceil = _unary("ceil", "Rounds up. Integers stay as they are.")
conj = _unary("conj", "The complex conjugate.")
cos = _unary("cos", "The cosine of an angle in radians.")
cosh = _unary("cosh", "The hyperbolic cosine.")
deg2rad = _unary("deg2rad", "Degrees as radians.")
erf = _unary("erf", "The error function.")
exp = _unary("exp", "The exponential.")
expm1 = _unary("expm1", "`exp(x) - 1`, accurate near 0.")
floor = _unary("floor", "Rounds down. Integers stay as they are.")
imag = _unary("imag", "A copy of the imaginary parts.")
isfinite = _unary("isfinite", "Whether an element is neither infinite nor NaN.")
isinf = _unary("isinf", "Whether an element is infinite.")
isnan = _unary("isnan", "Whether an element is NaN.")
log = _unary("log", "The natural logarithm.")
log10 = _unary("log10", "The logarithm to base 10.")
log1p = _unary("log1p", "`log(1 + x)`, accurate near 0.")
log2 = _unary("log2", "The logarithm to base 2.")
logical_not = _unary("logical_not", "Whether an element is zero.")
negative = _unary("negative", "`-x`.")
positive = _unary("positive", "`+x`.")
rad2deg = _unary("rad2deg", "Radians as degrees.")
real = _unary("real", "A copy of the real parts.")
reciprocal = _unary("reciprocal", "`1 / x`. Of an integer it is rounded toward 0.")
relu = _unary("relu", "`maximum(x, 0)`, but its derivative at 0 is 0.")
rint = _unary("rint", "The nearest integer, as a float. A tie goes to the even one.")
sigmoid = _unary("sigmoid", "`1 / (1 + exp(-x))`, without overflow.")
sign = _unary("sign", "-1, 0 or 1; of a complex number, `x / abs(x)`.")
signbit = _unary("signbit", "Whether the sign bit is set, as it is for -0.0.")
sin = _unary("sin", "The sine of an angle in radians.")
sinh = _unary("sinh", "The hyperbolic sine.")
sqrt = _unary("sqrt", "The square root.")
square = _unary("square", "`x * x`.")
tan = _unary("tan", "The tangent of an angle in radians.")
tanh = _unary("tanh", "The hyperbolic tangent.")
trunc = _unary("trunc", "Rounds toward 0. Integers stay as they are.")

add = _binary("add", "`x1 + x2`.")
atan2 = _binary("atan2", "The angle of the point `(x2, x1)`, in radians.")
bitwise_and = _binary("bitwise_and", "`x1 & x2`, of integers or bools.")
bitwise_left_shift = _binary("bitwise_left_shift", "`x1 << x2`, of integers.")
bitwise_or = _binary("bitwise_or", "`x1 | x2`, of integers or bools.")
bitwise_right_shift = _binary("bitwise_right_shift", "`x1 >> x2`, of integers.")
bitwise_xor = _binary("bitwise_xor", "`x1 ^ x2`, of integers or bools.")
copysign = _binary("copysign", "The magnitude of `x1` with the sign of `x2`.")
divide = _binary("divide", "`x1 / x2`. Integers give float64.")
equal = _binary("equal", "`x1 == x2`.")
floor_divide = _binary("floor_divide", "`x1 // x2`. An integer divided by 0 gives 0.")
greater = _binary("greater", "`x1 > x2`.")
greater_equal = _binary("greater_equal", "`x1 >= x2`.")
hypot = _binary("hypot", "`sqrt(x1**2 + x2**2)`, without overflow.")
less = _binary("less", "`x1 < x2`.")
less_equal = _binary("less_equal", "`x1 <= x2`.")
logaddexp = _binary("logaddexp", "`log(exp(x1) + exp(x2))`, without overflow.")
logical_and = _binary("logical_and", "Whether neither element is zero.")
logical_or = _binary("logical_or", "Whether either element is not zero.")
logical_xor = _binary("logical_xor", "Whether exactly one of the elements is zero.")
maximum = _binary("maximum", "The greater element. NaN wins.")
minimum = _binary("minimum", "The lesser element. NaN wins.")
multiply = _binary("multiply", "`x1 * x2`.")
nextafter = _binary("nextafter", "The float next to `x1`, toward `x2`.")
not_equal = _binary("not_equal", "`x1 != x2`.")
pow = _binary("pow", "`x1 ** x2`.")
remainder = _binary("remainder", "`x1 % x2`, with the sign of `x2`.")
subtract = _binary("subtract", "`x1 - x2`.")


def round(x: ArrayLike, /, decimals: int = 0) -> Array:
    """Rounds to that many decimals. A tie goes to the even neighbour."""
    return _core.round(value(x), decimals)


@overload
def where(condition: ArrayLike, /) -> tuple[Array, ...]: ...
@overload
def where(condition: ArrayLike, x1: ArrayLike, x2: ArrayLike, /) -> Array: ...
def where(condition: ArrayLike, x1: Any = None, x2: Any = None, /) -> Array | tuple[Array, ...]:
    """`x1` where the condition holds, and `x2` elsewhere. Without them it is `nonzero`."""
    mask = value(condition, device_among((x1, x2)))
    if x1 is None and x2 is None:
        return tuple(_core.nonzero(mask))
    first = operand(x1, x2 if isinstance(x2, Array) else mask)
    return _core.where(mask, first, operand(x2, first if isinstance(first, Array) else mask))


def clip(
    x: ArrayLike,
    /,
    min: ArrayLike | None = None,
    max: ArrayLike | None = None,
    *,
    a_min: ArrayLike | None = None,
    a_max: ArrayLike | None = None,
) -> Array:
    """`minimum(maximum(x, min), max)`. Either bound may be None."""
    own = value(x, device_among((min, max)))
    bounds = (a_min if min is None else min, a_max if max is None else max)
    return _core.clip(own, *(None if each is None else operand(each, own) for each in bounds))


def nan_to_num(
    x: ArrayLike, /, *, nan: float = 0.0, posinf: float | None = None, neginf: float | None = None
) -> Array:
    """A copy with numbers for NaN and the infinities: by default 0 and the dtype's limits."""
    return _core.nan_to_num(value(x), nan, posinf, neginf)


def _inexact(x: ArrayLike) -> Array:
    own = value(x)
    return own if kind_of(own.dtype) in "fc" else own * 1.0


def exp2(x: ArrayLike, /) -> Array:
    """`2 ** x`, as floats."""
    return pow(2, _inexact(x))


def fabs(x: ArrayLike, /) -> Array:
    """The absolute value, as floats."""
    return copysign(x, 1)


def fmax(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """The greater element. NaN loses."""
    return where(not_equal(x1, x1), x2, where(not_equal(x2, x2), x1, maximum(x1, x2)))


def fmin(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """The lesser element. NaN loses."""
    return where(not_equal(x1, x1), x2, where(not_equal(x2, x2), x1, minimum(x1, x2)))


def divmod(x1: ArrayLike, x2: ArrayLike, /) -> tuple[Array, Array]:
    """`x1 // x2` and `x1 % x2`."""
    return floor_divide(x1, x2), remainder(x1, x2)


def isclose(
    a: ArrayLike, b: ArrayLike, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> Array:
    """Whether `abs(a - b) <= atol + rtol * abs(b)`, or the two are the same infinity."""
    x, y = values((a, b))
    y = _inexact(y)
    close = ((abs(x - y) <= atol + rtol * abs(y)) & isfinite(y)) | (x == y)
    return close | (isnan(x) & isnan(y)) if equal_nan else close


def allclose(
    a: ArrayLike, b: ArrayLike, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> bool:
    """Whether all elements are close. It is Collective if an array is split."""
    return bool(isclose(a, b, rtol, atol, equal_nan).all())


def array_equal(a1: ArrayLike, a2: ArrayLike, equal_nan: bool = False) -> bool:
    """Whether the shapes and all elements are equal. It is Collective if an array is split."""
    x, y = values((a1, a2))
    if x.shape != y.shape:
        return False
    return bool(((x == y) | (isnan(x) & isnan(y)) if equal_nan else x == y).all())


# NumPy's names.
absolute, conjugate, power, mod, true_divide, around = abs, conj, pow, remainder, divide, round
arccos, arccosh, arcsin, arcsinh = acos, acosh, asin, asinh
arctan, arctan2, arctanh, radians, degrees = atan, atan2, atanh, deg2rad, rad2deg
invert, left_shift, right_shift = bitwise_invert, bitwise_left_shift, bitwise_right_shift
