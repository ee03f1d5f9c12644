"""Reductions and running totals, with NumPy 2's meanings and dtypes.

Over a split axis a reduction is Collective, and gives every rank the same local array. Over other
axes it is Matched, and the result stays split.
"""

from __future__ import annotations

from typing import Any, NamedTuple, Protocol

from numpy.typing import DTypeLike

from . import _core
from ._arguments import Axes, optional_integers
from ._array import Array
from ._convert import ArrayLike, optional_value, value
from ._dtypes import optional_number_of
from ._elementwise import _named
from ._numpy import store_into

__all__ = [
    "Stats", "all", "amax", "amin", "any", "argmax", "argmin", "average", "count_nonzero",
    "cumprod", "cumsum", "cumulative_prod", "cumulative_sum", "log_softmax", "logsumexp", "max",
    "mean", "median", "merge", "min", "nanargmax", "nanargmin", "nancumprod", "nancumsum", "nanmax",
    "nanmean", "nanmedian", "nanmin", "nanprod", "nanstd", "nansum", "nanvar", "prod", "ptp",
    "softmax", "stats", "std", "sum", "var",
]  # fmt: skip


class _Total(Protocol):
    def __call__(
        self,
        x: ArrayLike,
        /,
        axis: Axes = None,
        dtype: DTypeLike | None = None,
        *,
        out: Array | None = None,
        keepdims: bool = False,
    ) -> Array: ...


class _Plain(Protocol):
    def __call__(
        self,
        x: ArrayLike,
        /,
        axis: Axes = None,
        *,
        out: Array | None = None,
        keepdims: bool = False,
    ) -> Array: ...


class _Place(Protocol):
    def __call__(
        self,
        x: ArrayLike,
        /,
        axis: int | None = None,
        *,
        out: Array | None = None,
        keepdims: bool = False,
    ) -> Array: ...


class _Spread(Protocol):
    def __call__(
        self,
        x: ArrayLike,
        /,
        axis: Axes = None,
        dtype: DTypeLike | None = None,
        *,
        ddof: float = 0,
        correction: float = 0.0,
        out: Array | None = None,
        keepdims: bool = False,
    ) -> Array: ...


class _Running(Protocol):
    def __call__(
        self, x: ArrayLike, /, axis: int | None = None, dtype: DTypeLike | None = None
    ) -> Array: ...


def _total(name: str, text: str) -> _Total:
    native = getattr(_core, name)

    def function(
        x: ArrayLike,
        /,
        axis: Axes = None,
        dtype: DTypeLike | None = None,
        *,
        out: Array | None = None,
        keepdims: bool = False,
    ) -> Any:
        return store_into(
            out,
            native(value(x), optional_integers(axis), bool(keepdims), optional_number_of(dtype)),
        )

    _named(function, name, text)
    return function


def _plain(name: str, text: str, *more: None) -> _Plain:
    native = getattr(_core, name)

    def function(
        x: ArrayLike, /, axis: Axes = None, *, out: Array | None = None, keepdims: bool = False
    ) -> Any:
        return store_into(out, native(value(x), optional_integers(axis), bool(keepdims), *more))

    _named(function, name, text)
    return function


def _place(name: str, text: str) -> _Place:
    native = getattr(_core, name)

    def function(
        x: ArrayLike,
        /,
        axis: int | None = None,
        *,
        out: Array | None = None,
        keepdims: bool = False,
    ) -> Any:
        return store_into(out, native(value(x), axis, bool(keepdims)))

    _named(function, name, text)
    return function


def _spread(name: str, text: str) -> _Spread:
    native = getattr(_core, name)

    def function(
        x: ArrayLike,
        /,
        axis: Axes = None,
        dtype: DTypeLike | None = None,
        *,
        ddof: float = 0,
        correction: float = 0.0,
        out: Array | None = None,
        keepdims: bool = False,
    ) -> Any:
        if ddof and correction:
            raise TypeError(f"{name}: ddof and correction are two names for one option")
        axes, number = optional_integers(axis), optional_number_of(dtype)
        return store_into(
            out, native(value(x), axes, bool(keepdims), number, float(ddof or correction))
        )

    _named(function, name, text + " The divisor is the count less `ddof`, or `correction`.")
    return function


def _running(name: str, text: str) -> _Running:
    native = getattr(_core, name)

    def function(x: ArrayLike, /, axis: int | None = None, dtype: DTypeLike | None = None) -> Any:
        return native(value(x), axis, optional_number_of(dtype))

    _named(function, name, text + " Without an axis it runs over the flattened array.")
    return function


sum = _total("sum", "The sum. Floats are summed in float64, with compensation.")
prod = _total("prod", "The product.")
mean = _total("mean", "The arithmetic mean.")
nansum = _total("nansum", "The sum without the NaNs, which is 0 of nothing else.")
nanprod = _total("nanprod", "The product without the NaNs, which is 1 of nothing else.")
nanmean = _total("nanmean", "The mean without the NaNs, which is NaN of nothing else.")
min = amin = _plain("min", "The least element. NaN wins.", None)
max = amax = _plain("max", "The greatest element. NaN wins.", None)
nanmin = _plain("nanmin", "The least element that is not NaN.", None)
nanmax = _plain("nanmax", "The greatest element that is not NaN.", None)
all = _plain("all", "Whether no element is zero.", None)
any = _plain("any", "Whether some element is not zero.", None)
count_nonzero = _plain("count_nonzero", "How many elements are not zero.")
logsumexp = _plain("logsumexp", "`log(sum(exp(x)))`, without overflow.")
median = _plain("median", "The exact median, which is NaN where there is a NaN.")
nanmedian = _plain("nanmedian", "The exact median without the NaNs.")
argmin = _place("argmin", "The first global index of the least element. NaN wins.")
argmax = _place("argmax", "The first global index of the greatest element. NaN wins.")
nanargmin = _place("nanargmin", "The first global index of the least element that is not NaN.")
nanargmax = _place("nanargmax", "The first global index of the greatest element that is not NaN.")
var = _spread("var", "The variance.")
std = _spread("std", "The standard deviation.")
nanvar = _spread("nanvar", "The variance without the NaNs.")
nanstd = _spread("nanstd", "The standard deviation without the NaNs.")
cumsum = _running("cumsum", "The running sum.")
cumprod = _running("cumprod", "The running product.")
nancumsum = _running("nancumsum", "The running sum, in which NaN counts as 0.")
nancumprod = _running("nancumprod", "The running product, in which NaN counts as 1.")


def cumulative_sum(
    x: ArrayLike,
    /,
    *,
    axis: int | None = None,
    dtype: DTypeLike | None = None,
    include_initial: bool = False,
) -> Array:
    """The running sum along an axis. `include_initial` puts 0 first."""
    return _core.cumulative_sum(value(x), axis, optional_number_of(dtype), bool(include_initial))


def cumulative_prod(
    x: ArrayLike,
    /,
    *,
    axis: int | None = None,
    dtype: DTypeLike | None = None,
    include_initial: bool = False,
) -> Array:
    """The running product along an axis. `include_initial` puts 1 first."""
    return _core.cumulative_prod(value(x), axis, optional_number_of(dtype), bool(include_initial))


def ptp(x: ArrayLike, /, axis: Axes = None, *, keepdims: bool = False) -> Array:
    """The greatest element less the least."""
    return max(x, axis, keepdims=keepdims) - min(x, axis, keepdims=keepdims)


def average(
    x: ArrayLike, /, axis: Axes = None, weights: ArrayLike | None = None, *, keepdims: bool = False
) -> Array:
    """The weighted mean. The weights have the shape of `x`, or that of the reduced axes."""
    own = value(x)
    return _core.average(own, optional_integers(axis), bool(keepdims), optional_value(weights, own))


def softmax(x: ArrayLike, /, axis: Axes = -1) -> Array:
    """`exp(x) / sum(exp(x))`, without overflow."""
    return _core.softmax(value(x), optional_integers(axis), False)


def log_softmax(x: ArrayLike, /, axis: Axes = -1) -> Array:
    """`x - logsumexp(x)`."""
    return _core.softmax(value(x), optional_integers(axis), True)


class Stats(NamedTuple):
    """The counts of numbers and of NaNs, and the statistics of the numbers."""

    count: Array  # type: ignore[assignment]
    nans: Array
    min: Array
    max: Array
    mean: Array
    var: Array


def stats(x: ArrayLike, /, axis: Axes = None, *, ddof: float = 0, keepdims: bool = False) -> Stats:
    """`nanmin`, `nanmax`, `nanmean`, `nanvar` and the counts, in one pass over memory."""
    return Stats(*_core.stats(value(x), optional_integers(axis), bool(keepdims), float(ddof)))


def merge(parts: Stats, /) -> Stats:
    """The statistics of several parts together. Each member has the parts along its first axis."""
    return Stats(*_core.merge([value(each) for each in Stats(*parts)]))
