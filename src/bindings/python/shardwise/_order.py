"""Sorting, quantiles and counting, with NumPy 2's meanings and dtypes.

They are Collective along a split axis, and no rank holds much more than its share. NaN comes last.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from . import _core
from ._arguments import Axes, choice, optional_integers
from ._array import Array
from ._convert import ArrayLike, optional_value, value, values
from ._creation import arange, ones
from ._dtypes import kind_of
from ._elementwise import _named, isnan
from ._manipulation import concat, ravel, reshape

__all__ = [
    "argsort", "digitize", "histogram", "isin", "nanpercentile", "nanquantile", "percentile",
    "quantile", "searchsorted", "sort", "sort_by_key", "unique", "unique_all", "unique_counts",
    "unique_inverse", "unique_values",
]  # fmt: skip


def sort(
    x: ArrayLike,
    /,
    axis: int | None = -1,
    kind: str | None = None,
    *,
    descending: bool = False,
    stable: bool | None = True,
) -> Array:
    """A sorted copy, split as `x` is. It is always stable."""
    return _core.sort(value(x), axis, bool(descending))


def argsort(
    x: ArrayLike,
    /,
    axis: int | None = -1,
    kind: str | None = None,
    *,
    descending: bool = False,
    stable: bool | None = True,
) -> Array:
    """The global indices that sort `x`. Equal elements always keep their order."""
    return _core.argsort(value(x), axis, bool(descending))


def sort_by_key(
    keys: ArrayLike, payloads: Sequence[ArrayLike], /, *, descending: bool = False
) -> tuple[Array, list[Array]]:
    """Sorts a vector of keys, and puts the rows of each payload in the same order."""
    first, *others = values((keys, *payloads))
    first, *others = _core.sort_by_key(first, others, bool(descending))
    return first, others


def searchsorted(
    x1: ArrayLike, x2: ArrayLike, /, side: str = "left", sorter: ArrayLike | None = None
) -> Array:
    """Where each element of `x2` would go in the ascending vector `x1`."""
    ordered, sought = values((x1, x2))
    number = choice("searchsorted: the side", side, ("left", "right"))
    return _core.searchsorted(ordered, sought, number, optional_value(sorter, ordered))


def digitize(x: ArrayLike, /, bins: ArrayLike, right: bool = False) -> Array:
    """The bin of each element, between edges that never fall or never rise."""
    return _core.digitize(*values((x, bins)), bool(right))


def isin(
    x1: ArrayLike, x2: ArrayLike, /, assume_unique: bool = False, invert: bool = False
) -> Array:
    """Whether each element of `x1` equals some element of `x2`."""
    return _core.isin(*values((x1, x2)), bool(invert))


class _Quantile(Protocol):
    def __call__(
        self,
        x: ArrayLike,
        /,
        q: ArrayLike,
        axis: Axes = None,
        *,
        method: str = "linear",
        keepdims: bool = False,
    ) -> Array: ...


def _quantile(name: str, text: str) -> _Quantile:
    native = getattr(_core, name)

    def function(
        x: ArrayLike,
        /,
        q: ArrayLike,
        axis: Axes = None,
        *,
        method: str = "linear",
        keepdims: bool = False,
    ) -> Any:
        levels, axes = np.asarray(q, float), optional_integers(axis)
        found = native(
            value(x), levels.ravel().tolist(), levels.ndim > 0, axes, bool(keepdims), method
        )
        return reshape(found, levels.shape + found.shape[1:]) if levels.ndim > 1 else found

    _named(function, name, text + " It is exact, and has all 13 of NumPy's methods.")
    return function


quantile = _quantile("quantile", "The quantiles for `q` from 0 to 1.")
nanquantile = _quantile("nanquantile", "The quantiles without the NaNs.")
percentile = _quantile("percentile", "The quantiles for `q` from 0 to 100.")
nanpercentile = _quantile("nanpercentile", "The percentiles without the NaNs.")


def histogram(
    x: ArrayLike,
    /,
    bins: ArrayLike = 10,
    range: tuple[float, float] | None = None,
    density: bool | None = False,
    weights: ArrayLike | None = None,
) -> tuple[Array, Array]:
    """The counts and the edges, for a number of equal bins or for their edges. Neither is split."""
    own = value(x)
    count, edges = (
        (bins, None) if isinstance(bins, int | np.integer) else (0, value(bins, own._device))
    )
    ends = None if range is None else (float(range[0]), float(range[1]))
    counts, edges = _core.histogram(
        own, count, edges, ends, optional_value(weights, own), bool(density)
    )
    return counts, edges


def unique(
    x: ArrayLike,
    /,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    *,
    equal_nan: bool = True,
) -> Any:
    """The distinct elements, ascending, and what else is asked for. All NaNs count as one."""
    own = value(x)
    wanted = (return_index, return_inverse, return_counts)
    found: Sequence[Any]
    if not equal_nan and kind_of(own.dtype) in "fc" and isnan(own).any():
        found = _with_distinct_nans(own)
    elif return_index or (return_inverse and return_counts):
        found = _core.unique_all(own)
    elif return_inverse or return_counts:
        distinct, other = (_core.unique_inverse if return_inverse else _core.unique_counts)(own)
        found = (distinct, None, other, other)
    else:
        return _core.unique(own)
    others = [each for each, is_wanted in zip(found[1:], wanted, strict=True) if is_wanted]
    return (found[0], *others) if others else found[0]


def _with_distinct_nans(x: Array) -> tuple[Array, ...]:
    """The NaNs are the last of the library's values, and each gets an entry of its own."""
    distinct, indices, inverse, counts = _core.unique_all(x)
    missing = isnan(x)
    places = _core.flatnonzero(missing)
    inverse[missing] = arange(places.size, device=x.device) + (distinct.size - 1)
    once = ones(places.size, counts.dtype, device=x.device)
    return (
        concat([distinct[:-1], ravel(x)[places]]),
        concat([indices[:-1], places]),
        inverse,
        concat([counts[:-1], once]),
    )


class _UniqueAll(NamedTuple):
    values: Array
    indices: Array
    inverse_indices: Array
    counts: Array


class _UniqueCounts(NamedTuple):
    values: Array
    counts: Array


class _UniqueInverse(NamedTuple):
    values: Array
    inverse_indices: Array


def unique_values(x: ArrayLike, /) -> Array:
    """The distinct elements, ascending. In the standard's four forms, every NaN is distinct."""
    distinct: Array = unique(x, equal_nan=False)
    return distinct


def unique_counts(x: ArrayLike, /) -> _UniqueCounts:
    """The distinct elements, and how often each occurs."""
    return _UniqueCounts(*unique(x, return_counts=True, equal_nan=False))


def unique_inverse(x: ArrayLike, /) -> _UniqueInverse:
    """The distinct elements, and where each element of `x` is among them."""
    return _UniqueInverse(*unique(x, return_inverse=True, equal_nan=False))


def unique_all(x: ArrayLike, /) -> _UniqueAll:
    """The distinct elements, their first places, the inverse indices and the counts."""
    return _UniqueAll(*unique(x, True, True, True, equal_nan=False))
