"""Random numbers from keys, as in JAX.

A value depends on its key and its global index alone, so it has the same bits at any rank count and
on any device. The same key gives the same draw again: derive a new one for each use.
"""

from __future__ import annotations

import operator
from typing import Any

from numpy.typing import DTypeLike

from . import _core
from ._arguments import ShapeLike, integer, integers
from ._array import Array
from ._convert import ArrayLike, value
from ._devices import DeviceLike
from ._errors import _refusal
from ._grid import SplitLike, creation
from ._runtime import world

__all__ = ["Key", "fold_in", "key", "normal", "permutation", "randint", "split", "uniform"]


def _word(given: int) -> int:
    number = operator.index(given)
    return number if 0 <= number < 2**64 else integer(number) % 2**64


class Key:
    """The state from which random numbers are drawn. Under `jit`, a new key needs no new trace."""

    __slots__ = ("_native",)

    def __init__(self, seed: int | _core.Key) -> None:
        self._native = seed if isinstance(seed, _core.Key) else _core.Key(_word(seed))

    @staticmethod
    def from_bits(bits: int) -> Key:
        """The key whose `bits()` these are."""
        return Key(_core.Key.from_bits(_word(bits)))

    def bits(self) -> int:
        """The whole state, for a checkpoint. It is not the seed."""
        return self._native.bits()

    def fold_in(self, data: int) -> Key:
        """An independent key for each value of `data`: an epoch, say, or a rank."""
        return Key(self._native.fold_in(_word(data)))

    def split(self, count: int = 2) -> list[Key]:
        """`fold_in(0)` to `fold_in(count - 1)`."""
        return [Key(native) for native in self._native.split(count)]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Key) and self.bits() == other.bits()

    def __hash__(self) -> int:
        return hash(self.bits())

    def __reduce__(self) -> tuple[Any, ...]:
        return Key.from_bits, (self.bits(),)

    def __repr__(self) -> str:
        return "Key" if _core.is_transforming() else f"Key.from_bits({self.bits()})"


def _native(given: Key) -> _core.Key:
    if not isinstance(given, Key):
        message = f"expected a key, such as random.key(0), but got {type(given).__name__}"
        raise _refusal(TypeError, message)
    world()
    return given._native


def key(seed: int) -> Key:
    """The key of a seed."""
    return Key(seed)


def split(key: Key, num: int = 2) -> list[Key]:
    """That many independent keys."""
    return key.split(num)


def fold_in(key: Key, data: int) -> Key:
    """An independent key for each value of `data`."""
    return key.fold_in(data)


def uniform(
    key: Key,
    shape: ShapeLike = (),
    dtype: DTypeLike | None = None,
    minval: ArrayLike = 0.0,
    maxval: ArrayLike = 1.0,
    *,
    device: DeviceLike | None = None,
    split: SplitLike | None = None,
) -> Array:
    """Floats from `minval` up to `maxval`, of float64 by default."""
    extents = integers(shape)
    drawn = _core.uniform(_native(key), extents, creation(dtype, device, split, key, extents))
    if type(minval) is type(maxval) is float and (minval, maxval) == (0, 1):
        return drawn
    return (drawn * maxval + (1 - drawn) * minval).astype(drawn.dtype)


def normal(
    key: Key,
    shape: ShapeLike = (),
    dtype: DTypeLike | None = None,
    *,
    device: DeviceLike | None = None,
    split: SplitLike | None = None,
) -> Array:
    """Floats or complex numbers with mean 0 and variance 1, of float64 by default."""
    extents = integers(shape)
    return _core.normal(_native(key), extents, creation(dtype, device, split, key, extents))


def randint(
    key: Key,
    shape: ShapeLike,
    low: int,
    high: int,
    dtype: DTypeLike | None = None,
    *,
    device: DeviceLike | None = None,
    split: SplitLike | None = None,
) -> Array:
    """Integers from `low` to `high - 1`, of int64 by default."""
    draw = (integers(shape), integer(low), integer(high))
    return _core.randint(_native(key), *draw, creation(dtype, device, split, key, *draw))


def permutation(
    key: Key,
    x: ArrayLike,
    axis: int = 0,
    *,
    dtype: DTypeLike | None = None,
    device: DeviceLike | None = None,
    split: SplitLike | None = None,
) -> Array:
    """The integers below `x` in a random order, or the array `x` shuffled along an axis."""
    if not hasattr(x, "__index__") or getattr(x, "ndim", 0) > 0:
        own = value(x)
        if own.split is not None:
            creation(None, None, own.split, key)
        return _core.shuffled(_native(key), own, axis)
    count = integer(x)  # type: ignore[arg-type]
    return _core.permutation(_native(key), count, creation(dtype, device, split, key, count))
