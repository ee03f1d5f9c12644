"""Sharing an array's memory with NumPy, by the buffer protocol and by DLPack."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _core
from ._convert import moved, value, whole
from ._devices import native_device
from ._dtypes import BFLOAT16, UINT16
from ._errors import ArgumentError, _refusal
from ._views import root_of

if TYPE_CHECKING:
    from ._array import Array

HOST, CUDA = 1, 2
# In DLPack, this is CUDA's legacy default stream, and -1 asks for no ordering.
_DEFAULT_STREAM, _NO_STREAM = 1, -1


def dlpack_device(x: Array) -> tuple[int, int]:
    return (HOST, 0) if x.device.platform == "cpu" else (CUDA, x.device.id)


def _sharer(x: Array, shown: int, stream: int | None = None) -> Any:
    """An object with both protocols, over the memory of an unsplit array. None if it has none."""
    view = x._view
    has_own_memory = view is None or (view.is_ready() and view.kept is None)
    if has_own_memory and not _core.comes_from_a_stream(root_of(x)):
        lease = _core.lend(root_of(x))
        piece = value(x)
        if _core.is_borrowed(piece):
            return _core.export(piece, lease, stream, shown)
    return None


def _copier(x: Array, shown: int) -> Any:
    """The same over a copy."""
    return _sharer(_core.copy(value(x)), shown)


def _no_own_memory() -> Exception:
    message = "this view or streamed array has no memory of its own that could be shared"
    return _refusal(BufferError, message + "; take its copy()")


def buffer_of(x: Array, takes_dtype: bool) -> Any:
    if not takes_dtype:
        # torch.asarray is such a caller, and would give other numbers in another shape.
        raise _refusal(
            BufferError,
            "the caller would take the array's memory for plain bytes; pass memoryview(x) if that "
            "is meant, and otherwise use its library's from_dlpack",
        )
    if x.layout == "split" or x.device.platform != "cpu" or x._dtype == BFLOAT16:
        raise _refusal(
            BufferError,
            "only an unsplit array on the host has a buffer, and none of bfloat16; use "
            "x.local(), comm.gather(x), x.to('cpu') or astype",
        )
    # A write into a copy that nobody asked for would be lost.
    shared = _sharer(x, x._dtype)
    return memoryview(_copier(x, x._dtype)).toreadonly() if shared is None else shared


def to_numpy(x: Array, dtype: DTypeLike | None, copy: bool | None) -> NDArray[Any]:
    is_copied = x.layout == "split" or x.device.platform != "cpu"
    is_asked_for = bool(copy)
    if is_copied:
        if copy is False:
            raise ArgumentError(
                "an array that is split or on a GPU must be copied to become NumPy's; x.local() "
                "is this rank's shard, and comm.gather(x) the whole"
            )
        x, copy = moved(whole(x), native_device("cpu")), None
    shown = UINT16 if x._dtype == BFLOAT16 else x._dtype
    shared = _sharer(x, shown)
    if shared is None and copy is False and x.size > 0:
        raise _no_own_memory()
    own = np.asarray(_copier(x, shown) if shared is None else shared).view(x.dtype)
    own.flags.writeable &= is_asked_for or not (is_copied or shared is None)
    return np.asarray(own, dtype, copy=copy)


def to_dlpack(
    x: Array,
    stream: Any,
    max_version: tuple[int, int] | None,
    dl_device: tuple[int, int] | None,
    copy: bool | None,
) -> Any:
    if x.layout == "split" and not copy:
        raise _refusal(
            BufferError,
            "a split array has no one memory to share; x.local() is this rank's shard, and "
            "comm.gather(x) the whole",
        )
    if dl_device is not None and tuple(dl_device) != dlpack_device(x):
        if copy is False or dl_device[0] not in (HOST, CUDA):
            raise _refusal(BufferError, f"the array is on {x.device}, not on DLPack's {dl_device}")
        x = _core.to(
            whole(x), native_device("cpu" if dl_device[0] == HOST else f"gpu:{dl_device[1]}")
        )
    elif copy or x.size == 0:
        x = _core.copy(whole(x))
    if x.device.platform == "cpu":
        if stream not in (None, _NO_STREAM):
            raise ArgumentError(f"an array on the host has no streams, but {stream} was asked for")
        stream = None
    elif stream == _NO_STREAM:
        stream = None
    elif stream in (None, _DEFAULT_STREAM):
        stream = 0
    shared = _sharer(x, x._dtype, stream)
    # A write into a copy would be lost, and PyTorch ignores the mark of read-only memory.
    if shared is None:
        raise _no_own_memory()
    return shared.__dlpack__(max_version=max_version)


def from_capsule_of(given: Any) -> Array:
    """Over the memory of an object with `__dlpack__`."""
    kind, number = given.__dlpack_device__()
    options = {}
    if kind in (CUDA, 13):  # The second is managed memory.
        options["stream"] = native_device(f"gpu:{number}").stream()
    try:
        capsule = given.__dlpack__(max_version=(1, 1), **options)
    except TypeError:  # The standard asks for this, since older producers lack the keyword.
        capsule = given.__dlpack__(**options)
    return _core.wrap(capsule, None)
