"""The library's errors. Each is also the class that Python or NumPy raises for the same mistake."""

import builtins
import functools
from typing import Any

import numpy as np

from . import _core

__all__ = [
    "ArgumentError", "CollectiveError", "DeviceError", "Error", "FileError", "LinAlgError",
    "MemoryError",
]  # fmt: skip


class Error(Exception):
    """The base of Shardwise's errors. The message names the operation and the cause."""

    rank: int | None = None
    """The rank at fault, when there is one."""
    recoverable: bool = True
    """If it is false, later collective calls raise at once."""

    def __str__(self) -> str:
        return Exception.__str__(self)


class ArgumentError(Error, ValueError):
    """A wrong shape, axis, dtype, index or setting.

    By its cause it is also an IndexError, an AxisError, a TypeError, an OverflowError or a
    BufferError.
    """


class LinAlgError(ArgumentError, np.linalg.LinAlgError):
    """A matrix is singular or not positive definite, or a method has not converged."""


class CollectiveError(Error, RuntimeError):
    """Ranks disagree on a call, or one of them has failed or left."""


class DeviceError(Error, RuntimeError):
    """A GPU, its driver or one of its libraries is missing or has failed."""


class FileError(Error, OSError):
    """A file cannot be read or written.

    By its cause it is also a FileNotFoundError or its kin, or for a missing name a KeyError.
    """


class MemoryError(Error, builtins.MemoryError):
    """An array does not fit in the memory of its device."""


@functools.cache
def _both(ours: type[Error], usual: type[Exception]) -> type[Error]:
    if issubclass(ours, usual):
        return ours

    def reduce(error: Error) -> tuple[Any, ...]:
        return _combined, (ours, usual, str(error)), error.__dict__

    return type(ours.__name__, (ours, usual), {"__module__": "shardwise", "__reduce__": reduce})


def _combined(ours: type[Error], usual: type[Exception], message: str) -> Error:
    return _both(ours, usual)(message)  # type: ignore[arg-type]


def _refusal(usual: type[Exception], message: str) -> Error:
    """An ArgumentError that is of the class `usual` too."""
    return _combined(ArgumentError, usual, message)


# In the order of `Cause::Kind`.
_USUAL = (Exception, IndexError, np.exceptions.AxisError, TypeError, OverflowError, KeyError)


def _from_library(
    name: str, message: str, rank: int | None, recoverable: bool, cause: int, number: int
) -> Error:
    usual = type(OSError(number, "")) if number else _USUAL[cause]
    error = _combined(globals()[name], usual, message)
    error.rank, error.recoverable = rank, recoverable
    if number and isinstance(error, OSError):
        error.errno = number
    return error


_core.set_error_factory(_from_library)
for _class in (Error, *Error.__subclasses__(), LinAlgError):
    _class.__module__ = "shardwise"
