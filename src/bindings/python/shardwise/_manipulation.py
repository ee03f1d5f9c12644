"""Rearranging and joining arrays, with NumPy 2's meanings.

The functions that only rename axes give views, which write through. The others are Collective if
elements change their rank, and otherwise Matched.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from . import _core
from ._arguments import (
    Axes,
    ShapeLike,
    choice,
    integer,
    integers,
    optional_integers,
    resolved_axes,
    resolved_axis,
)
from ._array import Array
from ._convert import ArrayLike, value, values
from ._creation import asarray
from ._errors import ArgumentError
from ._indexing import ALL, permuted
from ._views import Reshaped

__all__ = [
    "append", "array_split", "atleast_1d", "atleast_2d", "broadcast_arrays", "broadcast_shapes",
    "broadcast_to", "column_stack", "concat", "concatenate", "expand_dims", "flip", "hstack",
    "iscomplexobj", "matrix_transpose", "meshgrid", "moveaxis", "ndim", "pad", "permute_dims",
    "ravel", "repeat", "reshape", "roll", "shape", "size", "sliding_window_view", "split",
    "squeeze", "stack", "swapaxes", "tile", "transpose", "tril", "triu", "unstack", "vstack",
]  # fmt: skip


def _viewed(x: ArrayLike) -> Array:
    return x if isinstance(x, Array) else asarray(x)


def shape(x: ArrayLike, /) -> tuple[int, ...]:
    """The extents of the whole array."""
    return _viewed(x).shape


def ndim(x: ArrayLike, /) -> int:
    """The number of axes."""
    return _viewed(x).ndim


def size(x: ArrayLike, /, axis: int | None = None) -> int:
    """The number of elements, or the extent of an axis."""
    return _viewed(x).size if axis is None else shape(x)[axis]


def iscomplexobj(x: ArrayLike, /) -> bool:
    """Whether the dtype is complex."""
    return _viewed(x).dtype.kind == "c"


def transpose(x: ArrayLike, /, axes: Axes = None) -> Array:
    """A view whose axis i is axis `axes[i]` of `x`. By default the axes are reversed."""
    own = _viewed(x)
    order = resolved_axes("transpose", axes, own.ndim)
    if len(order) != own.ndim:
        raise ArgumentError(f"transpose: the axes {axes} are not all those of shape {own.shape}")
    return permuted(own, order[::-1] if axes is None else order)


permute_dims = transpose


def swapaxes(x: ArrayLike, axis1: int, axis2: int, /) -> Array:
    """A view with two axes swapped."""
    own = _viewed(x)
    order = list(range(own.ndim))
    a, b = (resolved_axis("swapaxes", axis, own.ndim) for axis in (axis1, axis2))
    order[a], order[b] = b, a
    return permuted(own, order)


def matrix_transpose(x: ArrayLike, /) -> Array:
    """A view with the last two axes swapped."""
    return swapaxes(x, -2, -1)


def moveaxis(x: ArrayLike, /, source: ShapeLike, destination: ShapeLike) -> Array:
    """A view in which the axes `source` take the places `destination`."""
    own = _viewed(x)
    old, new = (resolved_axes("moveaxis", integers(a), own.ndim) for a in (source, destination))
    if len(old) != len(new):
        raise ArgumentError(f"moveaxis: {source} and {destination} must name as many axes")
    placed, others = dict(zip(new, old, strict=True)), (a for a in range(own.ndim) if a not in old)
    return permuted(own, [placed[a] if a in placed else next(others) for a in range(own.ndim)])


def expand_dims(x: ArrayLike, /, axis: ShapeLike = 0) -> Array:
    """A view with new axes of extent 1, which are `axis` of the result."""
    own, added = _viewed(x), integers(axis)
    count = own.ndim + len(added)
    added = resolved_axes("expand_dims", added, count)
    return own[(*(None if a in added else ALL for a in range(count)), ...)]


def squeeze(x: ArrayLike, /, axis: Axes = None) -> Array:
    """A view without these axes of extent 1, or without all such."""
    own = _viewed(x)
    named = resolved_axes("squeeze", axis, own.ndim)
    dropped = [a for a in named if own.shape[a] == 1]
    if axis is not None and dropped != named:
        raise ArgumentError(f"squeeze: axis {axis} of shape {own.shape} does not have extent 1")
    return own[(*(0 if a in dropped else ALL for a in range(own.ndim)), ...)]


def flip(x: ArrayLike, /, axis: Axes = None) -> Array:
    """A view with these axes, or all, reversed."""
    own = _viewed(x)
    named = resolved_axes("flip", axis, own.ndim)
    return own[(*(slice(None, None, -1) if a in named else ALL for a in range(own.ndim)), ...)]


def _is_dense(x: Array) -> bool:
    return x._view is None or (x._view.is_dense() and _is_dense(x._view.source))


def reshape(
    x: ArrayLike, /, shape: ShapeLike, order: str = "C", *, copy: bool | None = None
) -> Array:
    """The same elements in another shape, of which one extent may be -1.

    As in NumPy, it is a view unless `x` is a transposed or scattered one.
    """
    own, extents = _viewed(x), integers(shape)
    if choice("reshape: the order", order, ("C", "F")):
        return reshape(own.T, extents[::-1], copy=copy).T
    known = -math.prod(extents)
    if extents.count(-1) == 1 and known > 0 and own.size % known == 0:
        extents[extents.index(-1)] = own.size // known
    if tuple(extents) == own.shape and not copy:
        return own[...]
    if copy or min(extents, default=0) < 0 or not _is_dense(own):
        result = _core.reshape(value(own), extents)
        if copy is False:
            raise ArgumentError("reshape: copy=False, but the elements of this view must be copied")
        return result
    return Reshaped(own._view.source if isinstance(own._view, Reshaped) else own, extents).show()


def ravel(x: ArrayLike, /, order: str = "C") -> Array:
    """`reshape(x, -1)`."""
    return reshape(x, size(x), order)


def atleast_1d(x: ArrayLike, /) -> Array:
    """`x`, with an axis if it has none."""
    own = _viewed(x)
    return own[None] if own.ndim == 0 else own


def atleast_2d(x: ArrayLike, /) -> Array:
    """`x`, with new first axes until it has two."""
    own = atleast_1d(x)
    return own[None] if own.ndim == 1 else own


def broadcast_to(x: ArrayLike, /, shape: ShapeLike) -> Array:
    """`x`, stretched to a shape."""
    return _core.broadcast_to(value(x), integers(shape))


def broadcast_arrays(*arrays: ArrayLike) -> tuple[Array, ...]:
    """Each array, stretched to the shape of them all."""
    return tuple(_core.broadcast_arrays(values(arrays)))


def broadcast_shapes(*shapes: Sequence[int]) -> tuple[int, ...]:
    """The shape that arrays of these shapes are stretched to."""
    return np.broadcast_shapes(*shapes)


def meshgrid(*arrays: ArrayLike, indexing: str = "xy") -> tuple[Array, ...]:
    """For each vector, an array that varies along its own axis. "xy" swaps the first two."""
    return tuple(_core.meshgrid(values(arrays), choice("indexing", indexing, ("xy", "ij"))))


def sliding_window_view(x: ArrayLike, /, window_shape: ShapeLike, axis: Axes = None) -> Array:
    """All windows along these axes, or all. The places in a window become the last axes."""
    return _core.sliding_window_view(value(x), integers(window_shape), optional_integers(axis))


def roll(x: ArrayLike, /, shift: ShapeLike, axis: Axes = None) -> Array:
    """Moves elements up an axis, or the flattened array, and those that fall off to its start."""
    own, shifts = value(x), integers(shift)
    if axis is None:
        return _core.roll(own, sum(shifts), None)
    for by, along in np.broadcast(np.array(shifts, int), np.array(integers(axis), int)):
        own = _core.roll(own, by, along)
    return own if integers(axis) else _core.copy(own)


def tril(x: ArrayLike, /, k: int = 0) -> Array:
    """Zeros above the diagonal of the last two axes that lies `k` above the main one."""
    return _core.tril(value(x), k)


def triu(x: ArrayLike, /, k: int = 0) -> Array:
    """Zeros below the diagonal of the last two axes that lies `k` above the main one."""
    return _core.triu(value(x), k)


def concat(arrays: Sequence[ArrayLike], /, axis: int | None = 0) -> Array:
    """Joins arrays along an axis, or flattened. It is split like the first split one."""
    return _core.concat(values(arrays), axis)


concatenate = concat


def stack(arrays: Sequence[ArrayLike], /, axis: int = 0) -> Array:
    """Joins arrays of one shape along a new axis."""
    return _core.stack(values(arrays), axis)


def vstack(arrays: Sequence[ArrayLike], /) -> Array:
    """Joins along the first axis. A vector is a row."""
    return concat([atleast_2d(each) for each in values(arrays)])


def hstack(arrays: Sequence[ArrayLike], /) -> Array:
    """Joins along the second axis, or vectors along their only one."""
    parts = [atleast_1d(each) for each in values(arrays)]
    return concat(parts, 1 if parts and parts[0].ndim > 1 else 0)


def column_stack(arrays: Sequence[ArrayLike], /) -> Array:
    """Joins along the second axis. A vector is a column."""
    return concat([atleast_2d(x).T if x.ndim < 2 else x for x in values(arrays)], 1)


def append(x: ArrayLike, values: ArrayLike, /, axis: int | None = None) -> Array:
    """`concat([x, values], axis)`."""
    return concat([x, values], axis)


def unstack(x: ArrayLike, /, *, axis: int = 0) -> tuple[Array, ...]:
    """A view of each entry of an axis. Those of a split axis are local."""
    front = moveaxis(x, axis, 0)
    return tuple(front[i, ...] for i in range(len(front)))


def array_split(x: ArrayLike, indices_or_sections: ShapeLike, /, axis: int = 0) -> list[Array]:
    """Views of that many nearly equal parts of an axis, or of those between the indices."""
    own, given = _viewed(x), integers(indices_or_sections)
    along = resolved_axis("array_split", axis, own.ndim)
    if np.ndim(indices_or_sections) == 0:  # type: ignore[arg-type]
        parts = _core.Partition.balanced(own.shape[along], given[0])
        given = [parts.begin(part) for part in range(1, parts.parts)]
    return [own[(ALL,) * along + (slice(*ends),)] for ends in itertools.pairwise([0, *given, None])]


def split(x: ArrayLike, indices_or_sections: ShapeLike, /, axis: int = 0) -> list[Array]:
    """NumPy's `array_split` into parts that must be equal. It has nothing to do with ranks."""
    if np.ndim(indices_or_sections) == 0:  # type: ignore[arg-type]
        _core.Partition.even(size(x, axis), integers(indices_or_sections)[0])
    return array_split(x, indices_or_sections, axis)


def repeat(x: ArrayLike, /, repeats: ArrayLike, axis: int | None = None) -> Array:
    """Each entry of an axis, or of the flattened array, that many times."""
    own = value(x)
    if isinstance(repeats, int | np.integer):
        return _core.repeat(own, integer(repeats), axis)
    return _core.repeat_each(own, value(repeats, own._device), axis)


def tile(x: ArrayLike, repetitions: ShapeLike, /) -> Array:
    """The whole array that many times along each of the last axes."""
    return _core.tile(value(x), integers(repetitions))


def pad(
    x: ArrayLike, /, pad_width: Any, mode: str = "constant", *, constant_values: Any = 0
) -> Array:
    """Extends the axes by a width, a pair of widths, or a pair for each axis.

    The modes are "constant", "edge", "wrap", "reflect" and "symmetric".
    """
    own = value(x)
    number = choice("pad: the mode", mode, ("constant", "edge", "wrap", "reflect", "symmetric"))
    widths = [tuple(integers(pair)) for pair in np.broadcast_to(pad_width, (own.ndim, 2))]
    fills = np.broadcast_to(np.asarray(constant_values), (own.ndim, 2)).tolist()
    if len({repr(fill) for pair in fills for fill in pair}) < 2:
        return _core.pad(own, widths, number, fills[0][0] if fills else 0)
    for axis, side in itertools.product(range(own.ndim), range(2)):
        one = [(0, 0)] * own.ndim
        one[axis] = (0, widths[axis][1]) if side else (widths[axis][0], 0)
        own = _core.pad(own, one, number, fills[axis][side])
    return own
