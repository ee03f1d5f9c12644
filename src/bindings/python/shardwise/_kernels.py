"""CUDA kernels of your own, compiled while the program runs. Every call here is Local."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from . import _core
from ._arguments import ShapeLike, integers
from ._array import Array
from ._convert import value
from ._dtypes import number_of
from ._errors import ArgumentError, _refusal
from ._runtime import world
from ._variable import Variable
from ._views import modify_together

__all__ = ["Function", "SourceModule", "out"]


class _Written(NamedTuple):
    array: Array


def out(x: Array, /) -> _Written:
    """Marks a kernel's argument as an array that it may write."""
    if not isinstance(x, Array):
        raise _refusal(
            TypeError, f"out: expected a Shardwise array on a GPU, but got {type(x).__name__}"
        )
    return _Written(x)


def _three(name: str, given: ShapeLike) -> list[int]:
    extents = integers(given)
    if not 1 <= len(extents) <= 3:
        raise ArgumentError(f"launch: the {name} has one to three extents, but got {given}")
    return extents + [1] * (3 - len(extents))


class Function:
    """A `__global__` function of a SourceModule."""

    __module__ = "shardwise"

    def __init__(self, native: _core.Function) -> None:
        self._native = native

    def launch(
        self, *arguments: Any, grid: ShapeLike = 1, block: ShapeLike = 1, shared_bytes: int = 0
    ) -> None:
        """Queues the kernel on the stream of the arrays' GPU, after the work that computes them.

        It gets a pointer to this rank's elements of an array, in C order, and may write only those
        marked with `out`. A number is not converted, so write `numpy.int32(n)` for an `int`.
        """
        written: list[Array] = []
        given: list[Any] = []
        for each in arguments:
            if isinstance(each, _Written):
                given.append(len(written))
                written.append(each.array)
            elif isinstance(each, int | float | complex | np.generic | Variable):
                number = np.asarray(each)
                given.append((number_of(number.dtype), number.tobytes()))
            else:
                given.append(value(each))
        extents = _three("grid", grid), _three("block", block)
        modify_together(written, lambda to: self._native.launch(*extents, shared_bytes, given, to))

    __call__ = launch


class SourceModule:
    """CUDA C++ source, as PyCUDA's class of this name. Compiling needs NVRTC, but no GPU.

    `options` are NVRTC's, and `file_name` is what its messages call the source.
    """

    __module__ = "shardwise"

    def __init__(
        self, source: str, *, options: Sequence[str] = (), file_name: str = "source.cu"
    ) -> None:
        world()
        self._native = _core.compile(source, options, file_name)

    @property
    def log(self) -> str:
        """The compiler's warnings."""
        return self._native.log()

    def function(self, name: str) -> Function:
        """The kernel of that name, `extern "C"` or not: "add", or "mine::scale<float>"."""
        return Function(self._native.function(name))

    get_function = function
