"""Turns what users pass into arrays that hold their own values, which is what the library takes."""

from __future__ import annotations

import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike as HostArrayLike, DTypeLike, NDArray

import shardwise as sw

from . import _core
from ._devices import native_device
from ._dtypes import BFLOAT16, dtype_of, kind_of, number_of
from ._errors import ArgumentError, _refusal
from ._runtime import state, world
from ._variable import Variable

if TYPE_CHECKING:
    from ._array import Array

ArrayLike: TypeAlias = "Array | HostArrayLike"
Operand: TypeAlias = "Array | _core.Number | complex"

WEAK = (bool, int, float, complex)
# Up to here a copy costs less than reading borrowed memory, which cannot be deferred.
_MOST_COPIED_BYTES = 64 << 10


def holds_arrays(given: object) -> bool:
    """Whether it is a list or a tuple with one of our arrays somewhere in it."""
    if not isinstance(given, list | tuple):
        return False
    kinds = set(map(type, given))
    return sw.Array in kinds or (bool(kinds & {list, tuple}) and any(map(holds_arrays, given)))


def host_array(given: Any, dtype: DTypeLike | None = None) -> NDArray[Any]:
    """A NumPy array whose memory the library can read. It is a copy only where it must be."""
    if "numpy.ma" in sys.modules and np.ma.is_masked(given):
        if given.dtype.kind not in "fc":
            raise ArgumentError(
                f"a masked array of {given.dtype} has no NaN for its missing values; fill them, or "
                "cast it to a float"
            )
        given = given.filled(np.nan)
    host = np.asarray(given, None if dtype is None else dtype_of(number_of(dtype)))
    native = dtype_of(number_of(host.dtype))
    is_regular = host.flags.aligned and not any(step % host.itemsize for step in host.strides)
    return host if is_regular and host.dtype == native else host.astype(native, order="C")


def wrapped(host: NDArray[Any]) -> Array:
    """Over the memory of a result of `host_array`."""
    world()
    number = number_of(host.dtype)
    return _core.wrap(host.view(np.uint16) if number == BFLOAT16 else host, number)


def snapshot(host: NDArray[Any], device: _core.Device) -> Array:
    """A copy of a result of `host_array`."""
    if host.nbytes > _MOST_COPIED_BYTES and not _core.is_transforming():
        return _core.to(wrapped(host), device)
    data = np.ascontiguousarray(host).reshape(-1).view(np.uint8)
    return _core.snapshot(data, host.shape, number_of(host.dtype), device)


def moved(x: Array, device: _core.Device) -> Array:
    """`x` itself if it is there already."""
    own = x._device
    is_there = own.platform() == device.platform() and own.id() == device.id()
    return x if is_there else _core.to(x, device)


def from_other_library(given: Any) -> Array | None:
    """The array inside an xarray object, or one over the memory of a tensor. Otherwise None."""
    if isinstance(given, np.ndarray | np.generic):
        return None
    if hasattr(given, "__dlpack__"):
        return sw.from_dlpack(given)
    inner = getattr(given, "data", None) if hasattr(given, "dims") else None
    return inner if isinstance(inner, sw.Array) else None


def value(given: Any, device: _core.Device | None = None) -> Array:
    """For reading only, and only during the call. `device` is for what is not yet on one."""
    if isinstance(given, _core.Handle):
        view = given._view
        return given if view is None else view.read()  # type: ignore[return-value]
    if isinstance(given, Variable):
        return _core.full([], given.number, (None, device, None))
    if holds_arrays(given):
        return _core.stack(values(given), 0)
    if (foreign := from_other_library(given)) is not None:
        return value(foreign) if device is None else moved(value(foreign), device)
    host, device = host_array(given), device or native_device(None)
    if host.nbytes <= _MOST_COPIED_BYTES or _core.is_transforming():
        return snapshot(host, device)
    return moved(wrapped(host), device)


def device_among(given: Iterable[object]) -> _core.Device | None:
    return next((each._device for each in given if isinstance(each, _core.Handle)), None)


def values(given: Iterable[Any]) -> list[Array]:
    """Those that are not ours go to the device of the first that is."""
    listed = list(given)
    device = device_among(listed)
    return [value(each, device) for each in listed]


def optional_value(given: Any, beside: Array) -> Array | None:
    """The values of an array that may be None, on the device of `beside`."""
    return None if given is None else value(given, beside._device)


def operand(given: Any, beside: Array | None = None) -> Operand:
    """A Python number stays one, and so stays weak."""
    if type(given) is int and not -(2**63) <= given < 2**64:
        if beside is not None and kind_of(beside.dtype) in "fc":
            return float(given)
        raise _refusal(
            OverflowError, f"the integer {given} is out of range for every integer dtype"
        )
    if type(given) in WEAK:
        world()
        return given  # type: ignore[no-any-return]
    if isinstance(given, Variable):
        return given.number
    return value(given, None if beside is None else beside._device)


def operands(a: Any, b: Any) -> tuple[Operand, Operand]:
    if isinstance(a, sw.Array):
        return value(a), operand(b, a)
    if isinstance(b, sw.Array):
        return operand(a, b), value(b)
    return operand(a), operand(b)


def whole(x: Array) -> Array:
    """Collective if `x` is split: it is gathered on every rank, up to the limit."""
    if x.layout != "split":
        return value(x)
    if x.nbytes > state.gather_limit:
        raise ArgumentError(
            f"a split array of shape {x.shape} and {x.nbytes} bytes is too large to be gathered "
            "unasked; use comm.gather(x) or comm.all_gather(x) for the whole, or x.local() for "
            f"this rank's shard. The limit of {state.gather_limit} bytes is SHARDWISE_GATHER_LIMIT"
        )
    return x.communicator.all_gather(x)
