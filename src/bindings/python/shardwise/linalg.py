"""Linear algebra on the last two axes, as in `numpy.linalg` and the array API standard.

A call is Collective if an argument is split, and then raises LinAlgError on every rank.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from numpy.typing import DTypeLike

from . import _core, _products
from ._arguments import Axes, choice, optional_integers, resolved_axes
from ._array import Array
from ._convert import ArrayLike, optional_value, value, values
from ._creation import zeros
from ._dtype_info import finfo, result_type
from ._elementwise import abs, conj, where
from ._errors import LinAlgError
from ._manipulation import expand_dims, matrix_transpose, moveaxis
from ._products import cross, matmul, outer, tensordot, vecdot
from .random import Key

__all__ = [
    "EigResult", "KrylovResult", "LinAlgError", "QRResult", "SVDResult", "SlogdetResult", "cg",
    "cholesky", "cross", "det", "diagonal", "eig", "eigh", "eigvals", "eigvalsh", "gmres", "inv",
    "lstsq", "matmul", "matrix_norm", "matrix_power", "matrix_rank", "matrix_transpose", "norm",
    "outer", "pinv", "qr", "randomized_svd", "slogdet", "solve", "svd", "svdvals", "tensordot",
    "trace", "vecdot", "vector_norm",
]  # fmt: skip


class EigResult(NamedTuple):
    """The eigenvectors are the columns."""

    eigenvalues: Array
    eigenvectors: Array


class QRResult(NamedTuple):
    """`Q @ R` is the matrix."""

    Q: Array
    R: Array


class SVDResult(NamedTuple):
    """`(U * S) @ Vh` is the matrix, and `S` descends."""

    U: Array
    S: Array
    Vh: Array


class SlogdetResult(NamedTuple):
    """The determinant is `sign * exp(logabsdet)`."""

    sign: Array
    logabsdet: Array


class KrylovResult(NamedTuple):
    """`residual` is `norm(b - a(x))`, computed from `x`."""

    x: Array
    converged: bool
    iterations: int
    residual: float


def diagonal(x: ArrayLike, /, *, offset: int = 0) -> Array:
    """A copy of a diagonal of the last two axes."""
    return _products.diagonal(x, offset, -2, -1)


def trace(x: ArrayLike, /, *, offset: int = 0, dtype: DTypeLike | None = None) -> Array:
    """The sum of a diagonal of the last two axes."""
    return _products.trace(x, offset, -2, -1, dtype)


def cholesky(x: ArrayLike, /, *, upper: bool = False) -> Array:
    """The triangular factor of a positive definite matrix."""
    return _core.cholesky(value(x), bool(upper))


def solve(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """The `x` of `x1 @ x = x2`, split as `x2` is."""
    return _core.solve(*values((x1, x2)))


def inv(x: ArrayLike, /) -> Array:
    """The inverse."""
    return _core.inv(value(x))


def matrix_power(x: ArrayLike, n: int, /) -> Array:
    """The matrix to an integer power. A negative power is one of the inverse."""
    return _core.matrix_power(value(x), n)


def det(x: ArrayLike, /) -> Array:
    """The determinant."""
    return _core.det(value(x))


def slogdet(x: ArrayLike, /) -> SlogdetResult:
    """The sign of the determinant, and the logarithm of its magnitude."""
    return SlogdetResult(*_core.slogdet(value(x)))


def _is_upper(triangle: str) -> bool:
    return bool(choice("UPLO", triangle.upper(), ("L", "U")))


def eigh(x: ArrayLike, /, UPLO: str = "L") -> EigResult:
    """The ascending eigenvalues and the eigenvectors of a Hermitian matrix."""
    return EigResult(*_core.eigh(value(x), _is_upper(UPLO)))


def eigvalsh(x: ArrayLike, /, UPLO: str = "L") -> Array:
    """The ascending eigenvalues of a Hermitian matrix."""
    return _core.eigvalsh(value(x), _is_upper(UPLO))


def eig(x: ArrayLike, /) -> EigResult:
    """The eigenvalues and eigenvectors of any square matrix, in no order, and always complex."""
    return EigResult(*_core.eig(value(x)))


def eigvals(x: ArrayLike, /) -> Array:
    """The eigenvalues of any square matrix, in no order, and always complex."""
    return _core.eigvals(value(x))


def qr(x: ArrayLike, /, mode: str = "reduced") -> Any:
    """A QRResult, or in the mode "r" only R. Of a tall split matrix, Q is split and R is local."""
    q, r = _core.qr(value(x), choice("qr: the mode", mode, ("reduced", "complete", "r")))
    return r if mode == "r" else QRResult(q, r)


def svd(x: ArrayLike, /, full_matrices: bool = True, compute_uv: bool = True) -> Any:
    """An SVDResult, or without `compute_uv` only S. Give `full_matrices=False` if `x` is tall."""
    return SVDResult(*_core.svd(value(x), bool(full_matrices))) if compute_uv else svdvals(x)


def svdvals(x: ArrayLike, /) -> Array:
    """The singular values, descending."""
    return _core.svdvals(value(x))


def randomized_svd(
    x: ArrayLike,
    count: int,
    /,
    *,
    oversamples: int = 10,
    iterations: int = 4,
    key: Key | None = None,
) -> SVDResult:
    """An estimate of the `count` leading singular triplets of one matrix."""
    own = value(x)
    return SVDResult(
        *_core.randomized_svd(own, count, oversamples, iterations, (key or Key(0))._native)
    )


def _is_significant(s: Array, rtol: ArrayLike) -> Array:
    return s > s[..., :1] * expand_dims(value(rtol, s._device), -1)


def matrix_rank(x: ArrayLike, /, *, rtol: ArrayLike | None = None) -> Array:
    """How many singular values exceed `rtol` times the largest."""
    if rtol is None or isinstance(rtol, int | float):
        return _core.matrix_rank(value(x), rtol)
    return _is_significant(svdvals(x), rtol).sum(-1)


def pinv(
    x: ArrayLike, /, rcond: ArrayLike | None = None, *, rtol: ArrayLike | None = None
) -> Array:
    """The pseudo-inverse. Singular values up to `rtol` times the largest count as 0."""
    rtol = rcond if rtol is None else rtol
    if rtol is None or isinstance(rtol, int | float):
        return _core.pinv(value(x), rtol)
    u, s, vh = _core.svd(value(x), False)
    return conj(vh).mT * where(_is_significant(s, rtol), 1 / s, 0)[..., None, :] @ conj(u).mT


def lstsq(a: ArrayLike, b: ArrayLike, /, rcond: float | None = None) -> tuple[Array, ...]:
    """The shortest best solution of `a @ x = b`, the residuals, the rank and the singular values.

    The solution is local, unless `a` is local and the columns of `b` are split: it then stays so.
    """
    left, right = values((a, b))
    rtol = None if rcond is None else float(rcond)
    if rtol is not None and rtol < 0:
        rtol = finfo(result_type(left, right, 1.0)).eps
    if left.layout != "split" and left.ndim == right.ndim == 2 and 1 in right.split_axes:
        left = left.astype(result_type(left, right, 1.0))
        rtol = finfo(left).eps * max(left.shape) if rtol is None else rtol
        x, rank, s = pinv(left, rtol) @ right, matrix_rank(left, rtol=rtol), svdvals(left)
        residuals = (abs(right - left @ x) ** 2).sum(0)
    else:
        x, residuals, rank, s = _core.lstsq(left, right, rtol)
    # NumPy gives none unless the system is overdetermined and of full rank. A trace cannot tell.
    rows, columns = left.shape
    if rows <= columns or (not _core.is_transforming() and rank < columns):
        residuals = zeros(0, s.dtype, device=s.device)
    return x, residuals, rank, s


def vector_norm(
    x: ArrayLike, /, *, axis: Axes = None, keepdims: bool = False, ord: float = 2
) -> Array:
    """The norm of all these axes together, as of one vector."""
    return _core.vector_norm(value(x), optional_integers(axis), bool(keepdims), float(ord))


def matrix_norm(
    x: ArrayLike, /, *, keepdims: bool = False, ord: float | str | None = "fro"
) -> Array:
    """The norm of the last two axes: "fro", "nuc", 1, 2, infinity or their negatives."""
    choice("matrix_norm: the order", ord, (None, "fro", "nuc", 1, -1, 2, -2, math.inf, -math.inf))
    number = None if ord is None or isinstance(ord, str) else float(ord)
    return _core.matrix_norm(value(x), bool(keepdims), number, ord == "nuc")


def norm(
    x: ArrayLike, /, ord: float | str | None = None, axis: Axes = None, keepdims: bool = False
) -> Array:
    """A vector norm over one axis, or a matrix norm over two. By default, that of all elements."""
    own = value(x)
    if not isinstance(ord, str):
        return _core.norm(own, optional_integers(axis), bool(keepdims), ord)
    axes = resolved_axes("norm", axis, own.ndim)
    found = matrix_norm(moveaxis(own, axes, (-2, -1)), ord=ord)
    return expand_dims(found, axes) if keepdims else found


def _operator(given: Callable[[Array], ArrayLike] | ArrayLike) -> Callable[[Array], Array]:
    if callable(given):
        return lambda x: value(given(x), x._device)
    return lambda x: matmul(given, x)


def cg(
    a: Callable[[Array], ArrayLike] | ArrayLike,
    b: ArrayLike,
    /,
    *,
    x0: ArrayLike | None = None,
    rtol: float = 1e-5,
    atol: float = 0.0,
    max_iterations: int | None = None,
    preconditioner: Callable[[Array], ArrayLike] | ArrayLike | None = None,
    must_converge: bool = True,
) -> KrylovResult:
    """Conjugate gradients for a Hermitian, positive definite matrix or function `a`.

    It has converged once `norm(b - a(x)) <= max(rtol * norm(b), atol)`. Without `must_converge`, it
    gives the last iterate in place of a LinAlgError.
    """
    return _iterate(None, a, b, x0, rtol, atol, max_iterations, preconditioner, must_converge)


def gmres(
    a: Callable[[Array], ArrayLike] | ArrayLike,
    b: ArrayLike,
    /,
    *,
    x0: ArrayLike | None = None,
    rtol: float = 1e-5,
    atol: float = 0.0,
    max_iterations: int | None = None,
    preconditioner: Callable[[Array], ArrayLike] | ArrayLike | None = None,
    restart: int = 30,
    must_converge: bool = True,
) -> KrylovResult:
    """Restarted GMRES for any matrix or function `a`, with the options of `cg`."""
    return _iterate(restart, a, b, x0, rtol, atol, max_iterations, preconditioner, must_converge)


def _iterate(restart: int | None, a: Any, b: Any, x0: Any, *options: Any) -> KrylovResult:
    rtol, atol, most, preconditioner, must_converge = options
    right = value(b)
    inverse = None if preconditioner is None else _operator(preconditioner)
    problem = (_operator(a), right, optional_value(x0, right), rtol, atol, most, inverse)
    steps = 1 if restart is None else restart
    return KrylovResult(
        *_core.solve_iteratively(restart is None, *problem, steps, bool(must_converge))
    )
