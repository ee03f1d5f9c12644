"""Products of arrays, with NumPy 2's meanings. They are Collective if an operand must move."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from numpy.typing import DTypeLike

from . import _core
from ._arguments import integer, integers
from ._array import Array
from ._convert import ArrayLike, value, values
from ._creation import eye
from ._elementwise import conj, where
from ._errors import ArgumentError
from ._manipulation import pad, ravel
from ._reductions import sum

__all__ = [
    "cross", "diag", "diagonal", "dot", "einsum", "matmul", "outer", "tensordot", "trace", "vdot",
    "vecdot",
]  # fmt: skip


def matmul(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """`x1 @ x2`. If only the contracted axis is split, the result is local."""
    return _core.matmul(*values((x1, x2)))


def dot(a: ArrayLike, b: ArrayLike, /) -> Array:
    """Sums over the last axis of `a` and the second last, or only, axis of `b`."""
    return _core.dot(*values((a, b)))


def vdot(a: ArrayLike, b: ArrayLike, /) -> Array:
    """`sum(conj(a) * b)` of the flattened arrays."""
    first, second = values((a, b))
    return dot(conj(ravel(first)), ravel(second))


def outer(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Every element of `x1` times every element of `x2`, as a matrix."""
    return _core.outer(*values((x1, x2)))


def vecdot(x1: ArrayLike, x2: ArrayLike, /, *, axis: int = -1) -> Array:
    """`sum(conj(x1) * x2)` along an axis of each. The other axes broadcast."""
    return _core.vecdot(*values((x1, x2)), axis)


def cross(x1: ArrayLike, x2: ArrayLike, /, *, axis: int = -1) -> Array:
    """The cross product of vectors of three along an axis."""
    return _core.cross(*values((x1, x2)), axis)


def tensordot(x1: ArrayLike, x2: ArrayLike, /, axes: int | Sequence[Any] = 2) -> Array:
    """Sums over the last `axes` axes of `x1` and the first of `x2`, or over two lists of axes."""
    if isinstance(axes, Sequence):
        of_first, of_second = axes
    elif integer(axes) < 0:
        raise ArgumentError(f"tensordot: the count of axes is {axes}, but cannot be negative")
    else:
        of_first, of_second = range(-axes, 0), range(axes)
    return _core.tensordot(*values((x1, x2)), integers(of_first), integers(of_second))


def einsum(subscripts: str, /, *operands: ArrayLike, optimize: object = None) -> Array:
    """NumPy's `einsum`. It always multiplies pairs as matrices, the smallest product first."""
    return _core.einsum(subscripts, values(operands))


def diagonal(x: ArrayLike, /, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Array:
    """A copy of a diagonal of two axes, which becomes the last axis."""
    return _core.diagonal(value(x), offset, axis1, axis2)


def diag(x: ArrayLike, /, k: int = 0) -> Array:
    """A diagonal of a matrix, or the matrix with a vector on that diagonal."""
    own = value(x)
    if own.ndim not in (1, 2):
        raise ArgumentError(f"diag: expected a vector or a matrix, but got shape {own.shape}")
    if own.ndim == 2:
        return diagonal(own, k)
    rows = pad(own, (max(-k, 0), max(k, 0)))
    return where(eye(rows.size, k=k, dtype=bool, device=own.device), rows[:, None], False)


def trace(
    x: ArrayLike, /, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: DTypeLike | None = None
) -> Array:
    """The sum of a diagonal."""
    return sum(diagonal(x, offset, axis1, axis2), -1, dtype)
