"""New arrays. Making one is Local, or Matched with `split`: each rank then makes its own shard.

`split` is an axis, over all ranks; a Communicator, for axis 0 over its ranks; or a Split.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, ParamSpec

import numpy as np
from numpy.typing import DTypeLike

from . import _core, _exchange
from ._arguments import ShapeLike, integer, integers
from ._array import Array
from ._convert import (
    WEAK,
    ArrayLike,
    from_other_library,
    holds_arrays,
    host_array,
    operand,
    snapshot,
    value,
    wrapped,
)
from ._devices import Device, DeviceLike, native_device
from ._dtypes import kind_of, number_of
from ._errors import ArgumentError
from ._grid import SplitLike, as_split, creation, is_split_so
from ._indexing import assigned
from ._runtime import world
from ._trees import tree_leaves
from ._variable import Variable
from ._views import assign

__all__ = [
    "arange", "array", "asarray", "astype", "copy", "empty", "empty_like", "evaluate", "eye",
    "from_dlpack", "full", "full_like", "identity", "linspace", "ones", "ones_like", "zeros",
    "zeros_like",
]  # fmt: skip

_Given = ParamSpec("_Given")


def _makes_an_array(make: Callable[_Given, Array]) -> Callable[_Given, Array]:
    """Its result can be changed in place even without axes, unlike that of an operation."""

    @functools.wraps(make)
    def marking(*arguments: _Given.args, **options: _Given.kwargs) -> Array:
        x = make(*arguments, **options)
        x._is_made = True
        return x

    return marking


def _converted(
    x: Array, dtype: DTypeLike | None, device: DeviceLike | None, split: SplitLike | None
) -> Array:
    """`x` itself if nothing differs."""
    result = x
    if split is not None and not is_split_so(x, split):
        to = as_split(split, x.communicator if x.layout == "split" else None)
        if x.layout != "split":
            _core.expect_common_array("asarray", value(x), to.comm._native)
        result = _core.redistribute_to(value(x), to._native)
    if dtype is not None and number_of(dtype) != x._dtype:
        result = _core.astype(value(result), number_of(dtype))
    if device is not None and Device(device) != x.device:
        result = _core.to(value(result), native_device(device))
    return result


@_makes_an_array
def asarray(
    obj: ArrayLike,
    /,
    dtype: DTypeLike | None = None,
    *,
    device: DeviceLike | None = None,
    copy: bool | None = None,
    split: SplitLike | None = None,
) -> Array:
    """An array of those values, over the same memory where that can be.

    With `split` it is Collective: every rank passes the whole, and keeps a copy of its part. A
    NumPy array goes to the default device, and a tensor of another library stays on its own.
    `copy=True` always copies, and `copy=False` raises where a copy is needed. A NumPy array
    that is unaligned or byte-swapped is copied, and so is a masked one, with NaN for its gaps.
    """
    x = obj if isinstance(obj, Array) else from_other_library(obj)
    if x is None and (isinstance(obj, Variable) or holds_arrays(obj)):
        x, shares = value(obj), False
    elif x is None:
        is_typed = isinstance(obj, np.ndarray) and (split is not None or copy is False)
        host, device = host_array(obj, None if is_typed else dtype), Device(native_device(device))
        shares = not isinstance(obj, (*WEAK, np.generic, list, tuple, range))
        shares = shares and (host.size == 0 or np.may_share_memory(host, np.asarray(obj)))
        is_wrapped = (shares and not copy) or (split is not None and not _core.is_transforming())
        x = wrapped(host) if is_wrapped else snapshot(host, device._native)
        shares = shares and is_wrapped
    else:
        shares = True
    result = _converted(x, dtype, device, split)
    if copy is False and not (shares and result is x):
        raise ArgumentError("asarray: copy=False, but the values must be copied")
    return _core.copy(value(x)) if copy and shares and result is x else result


@_makes_an_array
def array(
    obj: ArrayLike,
    /,
    dtype: DTypeLike | None = None,
    *,
    device: DeviceLike | None = None,
    copy: bool | None = True,
    split: SplitLike | None = None,
) -> Array:
    """`asarray`, but it copies by default."""
    return asarray(obj, dtype, device=device, copy=copy, split=split)


def from_dlpack(x: Any, /, *, device: DeviceLike | None = None, copy: bool | None = None) -> Array:
    """Local. An array over the memory of another library's, on the host or on a GPU.

    On a GPU the two libraries' streams are put in order at the exchange, in either direction.
    While memory is shared, Shardwise's work on it also stays in order with CUDA's default stream.
    If you go on to use it on another stream, synchronise that stream before Shardwise uses or
    frees the memory.
    """
    world()
    own = x if isinstance(x, Array) else _exchange.from_capsule_of(x)
    return asarray(own, device=device, copy=copy)


@_makes_an_array
def copy(x: ArrayLike, /) -> Array:
    """The same values in memory of their own."""
    return _core.copy(value(x))


@_makes_an_array
def astype(
    x: ArrayLike,
    dtype: DTypeLike,
    /,
    *,
    copy: bool = True,
    device: DeviceLike | None = None,
    casting: Any = "unsafe",
) -> Array:
    """Casts as NumPy does. A float that an integer cannot hold gives the nearest, and NaN 0."""
    own = asarray(x)
    if casting != "unsafe" and not np.can_cast(own.dtype, dtype, casting):
        raise TypeError(f"astype: {own.dtype} cannot become {dtype} by the rule {casting!r}")
    return asarray(own, dtype, device=device, copy=copy or None)


def evaluate(*arrays: Any) -> None:
    """Local. Runs the deferred work of arrays, or of nested containers of them, now."""
    if len(arrays) != 1 or _core.evaluate_one(arrays[0]) is NotImplemented:
        _core.evaluate([value(x) for x in tree_leaves(arrays) if isinstance(x, Array)])


def _filled(x: Array, fill_value: ArrayLike) -> Array:
    assign(x, assigned(fill_value, x))
    return x


@_makes_an_array
def full(
    shape: ShapeLike,
    fill_value: ArrayLike,
    dtype: DTypeLike | None = None,
    *,
    device: DeviceLike | None = None,
    split: SplitLike | None = None,
) -> Array:
    """An array of one value. It takes no memory until its elements are needed."""
    extents = integers(shape)
    if isinstance(fill_value, np.generic):
        dtype, fill_value = fill_value.dtype if dtype is None else dtype, fill_value.item()
    if type(fill_value) is int and dtype is not None and kind_of(np.dtype(dtype)) in "fc":
        fill_value = float(fill_value)
    number = operand(fill_value)
    if isinstance(number, Array):
        dtype, device = number.dtype if dtype is None else dtype, device or number.device
        return _filled(zeros(extents, dtype, device=device, split=split), number.to(device))
    told = number if type(number) in WEAK else None
    return _core.full(extents, number, creation(dtype, device, split, extents, told))


@_makes_an_array
def zeros(
    shape: ShapeLike,
    dtype: DTypeLike | None = None,
    *,
    device: DeviceLike | None = None,
    split: SplitLike | None = None,
) -> Array:
    """An array of zeros, of float64 by default."""
    return full(shape, 0.0, dtype, device=device, split=split)


@_makes_an_array
def ones(
    shape: ShapeLike,
    dtype: DTypeLike | None = None,
    *,
    device: DeviceLike | None = None,
    split: SplitLike | None = None,
) -> Array:
    """An array of ones, of float64 by default."""
    return full(shape, 1.0, dtype, device=device, split=split)


@_makes_an_array
def full_like(
    x: ArrayLike,
    /,
    fill_value: ArrayLike,
    dtype: DTypeLike | None = None,
    *,
    shape: ShapeLike | None = None,
    device: DeviceLike | None = None,
    split: SplitLike | None = None,
) -> Array:
    """An array of one value with the shape, the dtype, the device and the split of `x`."""
    model = value(x)
    dtype, device = model.dtype if dtype is None else dtype, device or model.device
    if shape is not None and tuple(integers(shape)) != model.shape:
        return full(shape, fill_value, dtype, device=device, split=split)
    how = creation(dtype, device, split)
    if type(fill_value) in (bool, float):
        return _core.full_like(model, fill_value, how)
    return _filled(_core.full_like(model, 0, how), fill_value)


@_makes_an_array
def zeros_like(
    x: ArrayLike,
    /,
    dtype: DTypeLike | None = None,
    *,
    shape: ShapeLike | None = None,
    device: DeviceLike | None = None,
    split: SplitLike | None = None,
) -> Array:
    """Zeros with the shape, the dtype, the device and the split of `x`."""
    return full_like(x, False, dtype, shape=shape, device=device, split=split)


@_makes_an_array
def ones_like(
    x: ArrayLike,
    /,
    dtype: DTypeLike | None = None,
    *,
    shape: ShapeLike | None = None,
    device: DeviceLike | None = None,
    split: SplitLike | None = None,
) -> Array:
    """Ones with the shape, the dtype, the device and the split of `x`."""
    return full_like(x, True, dtype, shape=shape, device=device, split=split)


empty = zeros
empty_like = zeros_like


def _item(given: Any) -> Any:
    if isinstance(given, Array):
        _core.require_constant("making a range", value(given))
    return given.item()


def _number(given: Any) -> Any:
    return _item(given) if isinstance(given, np.generic | np.ndarray | Array) else operand(given)


def arange(
    start: float,
    /,
    stop: float | None = None,
    step: float = 1,
    dtype: DTypeLike | None = None,
    *,
    device: DeviceLike | None = None,
    split: SplitLike | None = None,
) -> Array:
    """The numbers from `start` up to `stop`, or from 0 up to a lone first argument."""
    bounds = [_number(each) for each in ((0, start, step) if stop is None else (start, stop, step))]
    return _core.arange(*bounds, creation(dtype, device, split, start, stop, step))


def linspace(
    start: complex,
    stop: complex,
    /,
    num: int = 50,
    endpoint: bool = True,
    *,
    dtype: DTypeLike | None = None,
    device: DeviceLike | None = None,
    split: SplitLike | None = None,
) -> Array:
    """`num` evenly spaced values. Without `endpoint`, `stop` is one step beyond the last."""
    first, last = (_item(each) if hasattr(each, "item") else each for each in (start, stop))
    if isinstance(first, complex) or isinstance(last, complex):
        real = linspace(first.real, last.real, num, endpoint, device=device, split=split)
        imag = linspace(first.imag, last.imag, num, endpoint, device=device, split=split)
        return asarray(real + imag * 1j, dtype)
    how = creation(dtype, device, split, first, last, num, endpoint)
    return _core.linspace(float(first), float(last), integer(num), bool(endpoint), how)


def eye(
    n_rows: int,
    n_cols: int | None = None,
    /,
    k: int = 0,
    dtype: DTypeLike | None = None,
    *,
    device: DeviceLike | None = None,
    split: SplitLike | None = None,
) -> Array:
    """Ones on the diagonal that lies `k` above the main one, and zeros elsewhere."""
    k = max(-(2**62), min(k, 2**62))
    return _core.eye(n_rows, n_cols, k, creation(dtype, device, split, n_rows, n_cols, k))


def identity(n: int, dtype: DTypeLike | None = None) -> Array:
    """`eye(n)`."""
    return eye(n, dtype=dtype)
