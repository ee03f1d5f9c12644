"""Picking, changing and sending the entries that indices or masks name.

A call is Collective if an argument is split.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from . import _core
from ._arguments import resolved_axis
from ._array import Array
from ._convert import ArrayLike, optional_value, value, values
from ._indexing import combine_at

__all__ = [
    "add_at", "argwhere", "bincount", "compress", "copyto", "flatnonzero", "group_mean",
    "group_sum", "maximum_at", "minimum_at", "nonzero", "send_rows", "take", "take_along_axis",
]  # fmt: skip


def take(x: ArrayLike, /, indices: ArrayLike, axis: int | None = None) -> Array:
    """The entries `indices` of an axis, or of the flattened array."""
    return _core.take(*values((x, indices)), axis)


def take_along_axis(x: ArrayLike, /, indices: ArrayLike, axis: int | None = -1) -> Array:
    """For each line of `x` along the axis, the entries that the same line of `indices` names."""
    return take(x, indices) if axis is None else _core.take_along_axis(*values((x, indices)), axis)


def compress(condition: ArrayLike, x: ArrayLike, /, axis: int | None = None) -> Array:
    """The entries of an axis, or of the flattened array, where the condition holds."""
    return _core.compress(*values((condition, x)), axis)


def nonzero(x: ArrayLike, /) -> tuple[Array, ...]:
    """The places of the elements that are not zero, as one array of indices for each axis."""
    return tuple(_core.nonzero(value(x)))


def flatnonzero(x: ArrayLike, /) -> Array:
    """The places, in the flattened array, of the elements that are not zero."""
    return _core.flatnonzero(value(x))


def argwhere(x: ArrayLike, /) -> Array:
    """The places of the elements that are not zero, one in each row."""
    return _core.stack(list(nonzero(x)), 1)


def copyto(dst: Array, src: ArrayLike, *, where: ArrayLike = True) -> None:
    """`dst[...] = src`, where the mask holds."""
    dst[...] = src if where is True else _core.where(*values((where, src, dst)))


def _first(x: Array, axis: int) -> int:
    return resolved_axis("at", axis, x.ndim) if axis else 0


def add_at(x: Array, indices: Any, value: ArrayLike, /, *, axis: int = 0) -> None:
    """`numpy.add.at`: every value is added to its place, also where places repeat."""
    combine_at(_core.add_at, x, indices, value, _first(x, axis))


def minimum_at(x: Array, indices: Any, value: ArrayLike, /, *, axis: int = 0) -> None:
    """`numpy.minimum.at`, for real numbers. NaN wins."""
    combine_at(_core.minimum_at, x, indices, value, _first(x, axis))


def maximum_at(x: Array, indices: Any, value: ArrayLike, /, *, axis: int = 0) -> None:
    """`numpy.maximum.at`, for real numbers. NaN wins."""
    combine_at(_core.maximum_at, x, indices, value, _first(x, axis))


def bincount(x: ArrayLike, /, weights: ArrayLike | None = None, minlength: int = 0) -> Array:
    """How often 0, 1, ... occur in a vector, or the sums of their weights. It is not split."""
    own = value(x)
    return _core.bincount(own, optional_value(weights, own), minlength)


def group_sum(x: ArrayLike, labels: ArrayLike, groups: int, /, *, axis: int = 0) -> Array:
    """For each of `groups` groups, the sum of the entries of an axis that `labels` puts in it."""
    return _core.group_sum(*values((x, labels)), groups, axis)


def group_mean(x: ArrayLike, labels: ArrayLike, groups: int, /, *, axis: int = 0) -> Array:
    """As `group_sum`, for the mean, which is NaN for a group without entries."""
    return _core.group_mean(*values((x, labels)), groups, axis)


def send_rows(ranks: Array, arrays: Sequence[ArrayLike], /) -> list[Array]:
    """Sends row i of each array to rank `ranks[i]`. The results are split on axis 0."""
    destinations, *rows = values((ranks, *arrays))
    return _core.send_rows(destinations, rows)
