"""Discrete Fourier transforms, as in `numpy.fft` and the array API standard.

The result is split along the same axes as the input. A transform of a split axis is Collective.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Protocol

from numpy.typing import DTypeLike

from . import _core
from ._arguments import Axes, choice, optional_integers
from ._array import Array
from ._convert import ArrayLike, value
from ._devices import DeviceLike
from ._elementwise import _named
from ._grid import SplitLike, creation

__all__ = [
    "fft", "fft2", "fftfreq", "fftn", "fftshift", "hfft", "ifft", "ifft2", "ifftn", "ifftshift",
    "ihfft", "irfft", "irfft2", "irfftn", "rfft", "rfft2", "rfftfreq", "rfftn",
]  # fmt: skip


class _Along(Protocol):
    def __call__(
        self, x: ArrayLike, /, n: int | None = None, axis: int = -1, norm: str | None = "backward"
    ) -> Array: ...


class _Over(Protocol):
    def __call__(
        self,
        x: ArrayLike,
        /,
        s: Sequence[int] | None = None,
        axes: Axes = ...,
        norm: str | None = "backward",
        *,
        keep_split: bool = True,
    ) -> Array: ...


def _norm(name: str | None) -> int:
    return choice(
        "the norm", "backward" if name is None else name, ("backward", "ortho", "forward")
    )


def _along(name: str, text: str) -> _Along:
    native = getattr(_core, name)

    def function(
        x: ArrayLike, /, n: int | None = None, axis: int = -1, norm: str | None = "backward"
    ) -> Any:
        return native(value(x), n, axis, _norm(norm))

    _named(function, name, text + " The signal is cut, or padded with zeros, to the length `n`.")
    return function


def _over(name: str, text: str, default: Axes = None) -> _Over:
    native = getattr(_core, name[:-1] + "n")

    def function(
        x: ArrayLike,
        /,
        s: Sequence[int] | None = None,
        axes: Axes = default,
        norm: str | None = "backward",
        *,
        keep_split: bool = True,
    ) -> Any:
        lengths, listed = optional_integers(s), optional_integers(axes)
        return native(value(x), lengths, listed, _norm(norm), bool(keep_split))

    _named(function, name, text + " `keep_split=False` spares the last exchange between ranks.")
    return function


fft = _along("fft", "The transform along an axis.")
ifft = _along("ifft", "The inverse of `fft`.")
rfft = _along("rfft", "The frequencies of a real signal that are not negative.")
irfft = _along("irfft", "The inverse of `rfft`.")
hfft = _along("hfft", "The real spectrum of a Hermitian signal, of which `x` is the first half.")
ihfft = _along("ihfft", "The inverse of `hfft`.")
fftn = _over("fftn", "The transform over several axes, or all.")
ifftn = _over("ifftn", "The inverse of `fftn`.")
rfftn = _over("rfftn", "`fftn` of a real array, halved along the last of the axes.")
irfftn = _over("irfftn", "The inverse of `rfftn`.")
fft2 = _over("fft2", "`fftn` over the last two axes.", (-2, -1))
ifft2 = _over("ifft2", "The inverse of `fft2`.", (-2, -1))
rfft2 = _over("rfft2", "`rfftn` over the last two axes.", (-2, -1))
irfft2 = _over("irfft2", "The inverse of `rfft2`.", (-2, -1))


def fftfreq(
    n: int,
    /,
    d: float = 1.0,
    *,
    dtype: DTypeLike | None = None,
    device: DeviceLike | None = None,
    split: SplitLike | None = None,
) -> Array:
    """The frequencies that `fft` gives for `n` samples that lie `d` apart."""
    return _core.fftfreq(n, float(d), False, creation(dtype, device, split, n, d))


def rfftfreq(
    n: int,
    /,
    d: float = 1.0,
    *,
    dtype: DTypeLike | None = None,
    device: DeviceLike | None = None,
    split: SplitLike | None = None,
) -> Array:
    """The frequencies that `rfft` gives."""
    return _core.fftfreq(n, float(d), True, creation(dtype, device, split, n, d))


def fftshift(x: ArrayLike, /, axes: Axes = None) -> Array:
    """Rolls frequency 0 to the middle of these axes, or of all."""
    return _core.fftshift(value(x), optional_integers(axes), False)


def ifftshift(x: ArrayLike, /, axes: Axes = None) -> Array:
    """The inverse of `fftshift`."""
    return _core.fftshift(value(x), optional_integers(axes), True)
