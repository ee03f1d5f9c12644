"""Everyday numerics, with NumPy 2's meanings. A call is Collective along a split axis."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from . import _core
from ._arguments import Axes, choice, resolved_axes, resolved_axis
from ._array import Array
from ._convert import ArrayLike, operand, optional_value, value, values
from ._creation import asarray
from ._elementwise import clip, sqrt
from ._errors import ArgumentError
from ._grid import redistribute
from ._manipulation import atleast_2d, concat
from ._products import diagonal

__all__ = ["apply_along_axis", "convolve", "corrcoef", "cov", "diff", "gradient", "interp"]


def diff(
    x: ArrayLike,
    /,
    n: int = 1,
    axis: int = -1,
    prepend: ArrayLike | None = None,
    append: ArrayLike | None = None,
) -> Array:
    """Each element less the one before it, `n` times."""
    own = value(x)
    return _core.diff(own, n, axis, optional_value(prepend, own), optional_value(append, own))


def _spacing(step: Any, extent: int) -> Any:
    """As in NumPy, even coordinates are one distance, so that a NaN spoils only its neighbours."""
    if np.ndim(step) == 0:
        return float(step)
    if isinstance(step, _core.Handle) or np.shape(step) != (extent,) or extent < 2:
        return step
    distances = np.diff(np.asarray(step, float))
    return float(distances[0]) if (distances == distances[0]).all() else step


def gradient(x: ArrayLike, /, *spacing: Any, axis: Axes = None, edge_order: int = 1) -> Any:
    """The derivative along an axis, or a tuple of them along several.

    A spacing is the distance between neighbours, or a vector of their coordinates.
    """
    own = value(x)
    axes = resolved_axes("gradient", axis, own.ndim)
    spacings = (spacing or (1.0,)) * (len(axes) if len(spacing) < 2 else 1)
    if len(spacings) != len(axes):
        raise ArgumentError(f"gradient: {len(spacing)} spacings do not fit {len(axes)} axes")
    found = tuple(
        _core.gradient(own, along, operand(_spacing(step, own.shape[along]), own), edge_order)
        for along, step in zip(axes, spacings, strict=True)
    )
    return found[0] if len(found) == 1 else found


def interp(
    x: ArrayLike,
    xp: ArrayLike,
    fp: ArrayLike,
    left: complex | None = None,
    right: complex | None = None,
    period: float | None = None,
) -> Array:
    """At each `x`, the value of the polyline through the points `(xp, fp)`, where `xp` ascends."""
    ends = (None if end is None else np.asarray(end).item() for end in (left, right))
    return _core.interp(*values((x, xp, fp)), *ends, period)


def convolve(x: ArrayLike, kernel: ArrayLike, /, mode: str = "full", *, axis: int = -1) -> Array:
    """`numpy.convolve` of each line along an axis with a vector, by direct sums."""
    number = choice("convolve: the mode", mode, ("full", "same", "valid"))
    return _core.convolve(*values((x, kernel)), number, axis)


def cov(
    x: ArrayLike,
    /,
    y: ArrayLike | None = None,
    rowvar: bool = True,
    bias: bool = False,
    ddof: float | None = None,
    fweights: ArrayLike | None = None,
    aweights: ArrayLike | None = None,
) -> Array:
    """The covariance matrix. Give `rowvar=False` for a table whose rows are observations."""
    own = value(x)
    if y is not None:
        rows = [atleast_2d(each if rowvar else each.T) for each in values((x, y))]
        own, rowvar = concat(rows), True
    weights = (optional_value(each, own) for each in (fweights, aweights))
    return _core.cov(own, bool(rowvar), float(not bias) if ddof is None else ddof, *weights)


def corrcoef(x: ArrayLike, /, y: ArrayLike | None = None, rowvar: bool = True) -> Array:
    """The matrix of Pearson's correlations."""
    matrix = cov(x, y, rowvar)
    if matrix.ndim == 0:
        return matrix / matrix
    spread = sqrt(diagonal(matrix).real)
    scaled = matrix / spread[:, None] / spread
    return scaled if scaled.dtype.kind == "c" else clip(scaled, -1, 1)


def apply_along_axis(
    func1d: Callable[..., Any], axis: int, arr: ArrayLike, *arguments: Any, **options: Any
) -> Array:
    """`numpy.apply_along_axis` on each rank's lines, which `func1d` gets as NumPy arrays.

    It is Collective if the array is split, and the result is then split along another axis.
    """
    x = asarray(arr)
    along = resolved_axis("apply_along_axis", axis, x.ndim)

    def apply(lines: Array) -> Any:
        return np.apply_along_axis(func1d, along, np.asarray(lines), *arguments, **options)

    if x.layout != "split" or x.ndim == 1 or x.size == 0:
        return asarray(apply(x), device=x.device)
    others = [a for a in range(x.ndim) if a != along]
    cut = next((a for a in x.split_axes if a != along), max(others, key=x.shape.__getitem__))
    x, comm = redistribute(x, axis=cut), x.communicator
    # In balance, rank 0 has the first line, whose result gives the others the dtype and the shape.
    found: Any = comm.collectively(lambda: apply(x.local()) if x.local().size else None)
    dtype, extents = comm._share(lambda: (found.dtype, list(found.shape)))
    cut += len(extents) - x.ndim if cut > along else 0
    extents[cut] = 0
    piece = np.empty(extents, dtype) if found is None else found.astype(dtype)
    return comm.join(asarray(piece, device=x.device), axis=cut)
