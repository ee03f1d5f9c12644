"""The array."""

from __future__ import annotations

import contextlib
import operator
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
from numpy.typing import DTypeLike, NDArray

import shardwise as sw

from . import _core, _exchange, _indexing, _numpy
from ._arguments import choice
from ._convert import ArrayLike, operand, operands, value, whole
from ._devices import Device, DeviceLike, native_device
from ._dtypes import DType, dtype_of
from ._errors import ArgumentError, _refusal
from ._variable import Variable
from ._views import Part, Shard, begin_write, described, make_room, modify, root_of, store_result

if TYPE_CHECKING:
    from ._communicator import Communicator
    from ._grid import Split

_LAYOUTS = ("local", "per_rank", "split")
_MOST_PRINTED = 1000
_VERSIONS = ("2021.12", "2022.12", "2023.12", "2024.12", "2025.12")
# Any other class gets its turn at an operator, as xarray's must.
_OPERANDS = (_core.Handle, int, float, complex, np.ndarray, np.generic, list, tuple, Variable)


def _operator(function: Callable[[Any, Any], Array]) -> Callable[[Array, ArrayLike], Array]:
    def method(self: Array, other: ArrayLike, /) -> Array:
        result = function(self, other)
        if result is NotImplemented and isinstance(other, _OPERANDS):
            return function(*operands(self, other))
        return result

    return method


def _reflected(function: Callable[[Any, Any], Array]) -> Callable[[Array, ArrayLike], Array]:
    def method(self: Array, other: ArrayLike, /) -> Array:
        result = function(other, self)
        if result is NotImplemented and isinstance(other, _OPERANDS):
            return function(*operands(other, self))
        return result

    return method


def _is_number(x: Array) -> bool:
    """Whether NumPy would have given a scalar, which `+=` replaces and does not change."""
    return (
        x.ndim == 0 and x._view is None and not hasattr(x, "_is_made") and not _core.is_borrowed(x)
    )


def _update(
    sign: str, compute: Callable[[Array, ArrayLike], Array]
) -> Callable[[Array, ArrayLike], Array]:
    def method(self: Array, other: ArrayLike, /) -> Array:
        if _is_number(self):
            return compute(self, other)
        if not isinstance(other, _OPERANDS):
            return NotImplemented  # type: ignore[no-any-return]
        given = operand(other, self)
        begin_write(self)
        modify(self, lambda to: _core.update(to, sign, make_room(to, given)))
        return self

    return method


def _stored(compute: Callable[[Array, ArrayLike], Array]) -> Callable[[Array, ArrayLike], Array]:
    def method(self: Array, other: ArrayLike, /) -> Array:
        result = compute(self, other)
        return (
            result if result is NotImplemented or _is_number(self) else store_result(self, result)
        )

    return method


class _Method(Protocol):
    def __call__(self, *arguments: Any, **options: Any) -> Array: ...


def _method(name: str) -> _Method:
    def method(self: Array, /, *arguments: Any, **options: Any) -> Any:
        return _numpy.call(getattr(sw, name), (self, *arguments), options)

    method.__name__, method.__doc__ = name, f"`shardwise.{name}` of this array."
    return method


class Array(_core.Handle):
    """An n-dimensional array on one device, whole or split over ranks.

    Make one with `asarray`, `load`, `zeros` or their kin. It behaves as NumPy's array does, and its
    shape and indices are those of the whole. Basic indexing, transposes and `local` give views,
    as do `reshape`, `real` and `imag`. It differs from NumPy's array in these ways:

    - An integer index, a negative step or a `reshape` along the split axis is Collective, and so
      is the first read of that view after each write. The view keeps what it has received, so one
      rank alone may print it. It does not see later writes that NumPy makes to a shard's memory.
    - An unsplit array that is assigned a split value becomes split, so `out[:] = x` gathers
      nothing. An array over NumPy's memory cannot be split, so there the value is gathered.
    - One element, such as `x[0, 0]` or `x.sum()`, is a 0-d array. As with NumPy's scalars, `+=`
      on it makes a new one.
    - `diagonal`, `broadcast_to`, `sliding_window_view` and the functions `real` and `imag` give
      copies, which take no memory until they are changed or computed.
    - There are no strings, dates, objects or structured dtypes, and nothing warns of overflow or
      of division by zero. `bfloat16` is the dtype of the package `ml_dtypes`.

    A NumPy operand goes to the device of the array beside it. The common ufuncs take `out=` and
    `where=`, and have the methods `reduce`, `accumulate`, `outer` and `at`. `repr` never
    communicates, except for a result that waits in `shared_passes`.

    The buffer protocol serves only callers that read the buffer's format. Others, such as
    `torch.asarray`, would take the memory for plain bytes, and are refused; give them
    `memoryview(x)` if that is meant.
    """

    __module__ = "shardwise"
    __slots__ = ("__weakref__", "_is_made")
    _is_made: bool
    __hash__ = None  # type: ignore[assignment]

    def __init__(self, *arguments: object, **options: object) -> None:
        raise TypeError("make an Array with shardwise.asarray, zeros, load or their kin")

    @property
    def dtype(self) -> DType:
        """A NumPy dtype."""
        return dtype_of(self._dtype)

    @property
    def device(self) -> Device:
        """Where this rank's elements are."""
        return Device(self._device)

    @property
    def itemsize(self) -> int:
        """The bytes in one element."""
        return self.dtype.itemsize

    @property
    def nbytes(self) -> int:
        """The bytes in all elements, over all ranks."""
        return self.size * self.itemsize

    @property
    def layout(self) -> str:
        """It is "split", "local" (not tied to other ranks) or "per_rank" (known to differ)."""
        return _LAYOUTS[described(self)._layout]

    @property
    def split(self) -> Split | None:
        """How it is split, or None. `split=x.split` makes another array like it."""
        native = described(self)._split()
        return None if native is None else sw.Split(native)

    @property
    def split_axis(self) -> int | None:
        """The axis that is split, or None. It raises ArgumentError if several are."""
        return described(self)._split_axis()

    @property
    def split_axes(self) -> tuple[int, ...]:
        """The axes that are split, in the order of the grid's dimensions."""
        return tuple(described(self)._split_axes())

    @property
    def communicator(self) -> Communicator:
        """The ranks that hold it. A local array has none, and raises ArgumentError."""
        return sw.Communicator(described(self)._communicator())

    @property
    def local_shape(self) -> tuple[int, ...]:
        """The shape of this rank's shard."""
        return described(self)._local_shape()

    @property
    def local_offset(self) -> tuple[int, ...]:
        """The global index of this rank's first element."""
        return described(self)._local_offset()

    def partition(self, axis: int | None = None) -> _core.Partition:
        """How an axis, by default the split one, is cut."""
        return described(self)._partition(axis)

    def local(self) -> Array:
        """Local. This rank's shard, as a view. An unsplit array is returned as it is."""
        return Shard(self).show() if self.layout == "split" else self

    def to_device(self, device: DeviceLike, /, *, stream: None = None) -> Array:
        """The array on that device: itself if it is there already."""
        if stream is not None:
            raise ArgumentError("to_device: the copy runs on the device's own stream; give none")
        if Device(device) == self.device:
            return self
        return _core.to(value(self), native_device(device))

    to = to_device

    def block_until_ready(self) -> Array:
        """Local. Runs the deferred work, waits for it, and gives the array."""
        sw.evaluate(self)
        self.device.synchronize()
        return self

    # ---- Views

    @property
    def T(self) -> Array:
        """A view with the axes reversed."""
        return sw.transpose(self)

    @property
    def mT(self) -> Array:
        """A view with the last two axes swapped."""
        return sw.matrix_transpose(self)

    @property
    def real(self) -> Array:
        """A view of the real parts."""
        return Part(self, is_real=True).show() if self.dtype.kind == "c" else self

    @real.setter
    def real(self, given: ArrayLike) -> None:
        self.real[...] = given

    @property
    def imag(self) -> Array:
        """A view of the imaginary parts, or zeros for a real array."""
        return Part(self, is_real=False).show() if self.dtype.kind == "c" else sw.imag(self)

    @imag.setter
    def imag(self, given: ArrayLike) -> None:
        if self.dtype.kind != "c":
            raise _refusal(TypeError, f"an array of {self.dtype} has no imaginary part to set")
        self.imag[...] = given

    def reshape(self, *shape: Any, order: str = "C", copy: bool | None = None) -> Array:
        """`shardwise.reshape`. The extents may be given one by one."""
        return sw.reshape(self, shape[0] if len(shape) == 1 else shape, order, copy=copy)

    def transpose(self, *axes: Any) -> Array:
        """`shardwise.transpose`. The axes may be given one by one."""
        return sw.transpose(self, axes[0] if len(axes) == 1 else axes or None)

    def __getitem__(self, key: Any, /) -> Array:
        return _indexing.get_item(self, key)

    def __setitem__(self, key: Any, given: ArrayLike, /) -> None:
        _indexing.set_item(self, key, given)

    def __len__(self) -> int:
        if self.ndim == 0:
            raise TypeError("a 0-d array has no length")
        return self.shape[0]

    def __iter__(self) -> Iterator[Array]:
        return map(self.__getitem__, range(len(self)))

    def __contains__(self, given: ArrayLike) -> bool:
        return bool(sw.any(self == given))

    # ---- NumPy's methods

    all = _method("all")
    any = _method("any")
    argmax = _method("argmax")
    argmin = _method("argmin")
    argsort = _method("argsort")
    astype = _method("astype")
    clip = _method("clip")
    conj = conjugate = _method("conj")
    copy = _method("copy")
    cumprod = _method("cumprod")
    cumsum = _method("cumsum")
    diagonal = _method("diagonal")
    dot = _method("dot")
    max = _method("max")
    mean = _method("mean")
    min = _method("min")
    prod = _method("prod")
    ravel = _method("ravel")
    repeat = _method("repeat")
    round = _method("round")
    searchsorted = _method("searchsorted")
    squeeze = _method("squeeze")
    std = _method("std")
    sum = _method("sum")
    swapaxes = _method("swapaxes")
    take = _method("take")
    trace = _method("trace")
    var = _method("var")

    def nonzero(self) -> tuple[Array, ...]:
        """`shardwise.nonzero` of this array."""
        return sw.nonzero(self)

    def flatten(self, order: str = "C") -> Array:
        """A copy with one axis."""
        return sw.reshape(self, -1, order, copy=True)

    def fill(self, given: ArrayLike) -> None:
        """Sets every element."""
        self[...] = given

    def sort(self, axis: int = -1) -> None:
        """Sorts in place."""
        self[...] = sw.sort(self, axis)

    # ---- Python's numbers. Of a split array they are Collective.

    def item(self) -> Any:
        """The only element, as a Python number."""
        if self.size != 1:
            message = f"only an array of one element is a number, but this has shape {self.shape}"
            raise _refusal(TypeError, message + "; use any(), all() or an index")
        return _core.item(whole(self))

    def tolist(self) -> Any:
        """The elements as nested lists. A split array is gathered, as by `numpy.asarray`."""
        return self.__array__().tolist()

    def __bool__(self) -> bool:
        return bool(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __float__(self) -> float:
        _core.require_constant("float", value(self))
        return float(self.item())

    def __complex__(self) -> complex:
        _core.require_constant("complex", value(self))
        return complex(self.item())

    def __index__(self) -> int:
        if self.ndim != 0 or self.dtype.kind not in "iu":
            raise TypeError("only a 0-d array of integers is an index")
        return operator.index(self.item())

    def __round__(self, digits: int | None = None) -> Any:
        return round(self.item(), digits)

    def __format__(self, specification: str) -> str:
        return format(self.item(), specification) if specification else str(self)

    def _elements(self) -> str | None:
        """This rank's, unless they would have to travel or be read, or `jit` is tracing."""
        if self.size > _MOST_PRINTED and _core.is_streamed(root_of(self)):
            return None
        if self._view is None or self._view.is_ready():
            with contextlib.suppress(ArgumentError):
                return _core.printed(_core.local(value(self)))
        return None

    def __str__(self) -> str:
        return (self._layout != _LAYOUTS.index("split") and self._elements()) or repr(self)

    def __repr__(self) -> str:
        facts = [f"shape={self.shape}", f"dtype={self.dtype}"]
        facts += [f"device={self.device}"] * (self.device.platform != "cpu")
        elements = self._elements()
        facts += ["streamed=True"] * _core.is_streamed(root_of(self))
        if axes := self._split_axes():
            facts.append(f"split={axes[0] if len(axes) == 1 else tuple(axes)}")
            facts.append(f"local_shape={self._local_shape()}, local_offset={self._local_offset()}")
            facts += [f"local=\n{elements}"] * (elements is not None)
        elif elements is not None:
            facts.insert(0, elements.replace("\n", "\n      "))
        return f"Array({', '.join(facts)})"

    def _repr_inline_(self, width: int) -> str:
        """What xarray shows for a variable."""
        return f"shardwise.Array<split={self.split_axes}, {self.device}>"[:width]

    # ---- Operators

    __add__, __radd__ = _operator(_core.add), _reflected(_core.add)
    __sub__, __rsub__ = _operator(_core.subtract), _reflected(_core.subtract)
    __mul__, __rmul__ = _operator(_core.multiply), _reflected(_core.multiply)
    __truediv__, __rtruediv__ = _operator(_core.divide), _reflected(_core.divide)
    __iadd__, __isub__ = _update("+", __add__), _update("-", __sub__)
    __imul__, __itruediv__ = _update("*", __mul__), _update("/", __truediv__)
    __floordiv__, __rfloordiv__ = _operator(_core.floor_divide), _reflected(_core.floor_divide)
    __mod__, __rmod__ = _operator(_core.remainder), _reflected(_core.remainder)
    __pow__, __rpow__ = _operator(_core.pow), _reflected(_core.pow)
    __and__, __rand__ = _operator(_core.bitwise_and), _reflected(_core.bitwise_and)
    __or__, __ror__ = _operator(_core.bitwise_or), _reflected(_core.bitwise_or)
    __xor__, __rxor__ = _operator(_core.bitwise_xor), _reflected(_core.bitwise_xor)
    __lshift__ = _operator(_core.bitwise_left_shift)
    __rlshift__ = _reflected(_core.bitwise_left_shift)
    __rshift__ = _operator(_core.bitwise_right_shift)
    __rrshift__ = _reflected(_core.bitwise_right_shift)
    __ifloordiv__, __imod__, __ipow__ = _stored(__floordiv__), _stored(__mod__), _stored(__pow__)
    __iand__, __ior__, __ixor__ = _stored(__and__), _stored(__or__), _stored(__xor__)
    __ilshift__, __irshift__ = _stored(__lshift__), _stored(__rshift__)
    __lt__, __le__ = _operator(_core.less), _operator(_core.less_equal)
    __gt__, __ge__ = _operator(_core.greater), _operator(_core.greater_equal)
    __eq__ = _operator(_core.equal)  # type: ignore[assignment]
    __ne__ = _operator(_core.not_equal)  # type: ignore[assignment]

    def __matmul__(self, other: ArrayLike, /) -> Array:
        return sw.matmul(self, other) if isinstance(other, _OPERANDS) else NotImplemented

    def __rmatmul__(self, other: ArrayLike, /) -> Array:
        return sw.matmul(other, self) if isinstance(other, _OPERANDS) else NotImplemented

    __imatmul__ = _stored(__matmul__)

    def __divmod__(self, other: ArrayLike, /) -> tuple[Array, Array]:
        return sw.divmod(self, other)

    def __rdivmod__(self, other: ArrayLike, /) -> tuple[Array, Array]:
        return sw.divmod(other, self)

    def __neg__(self) -> Array:
        return _core.negative(value(self))

    def __pos__(self) -> Array:
        return _core.positive(value(self))

    def __abs__(self) -> Array:
        return _core.abs(value(self))

    def __invert__(self) -> Array:
        return _core.bitwise_invert(value(self))

    # ---- Protocols

    def __array_namespace__(self, /, *, api_version: str | None = None) -> ModuleType:
        choice("the version of the array API", api_version, (None, *_VERSIONS))
        return sw

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return _exchange.to_numpy(self, dtype, copy)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        return _numpy.call_ufunc(ufunc, method, inputs, options)

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: Any) -> Any:
        return _numpy.call_function(function, types, arguments, options)

    def __dlpack__(
        self,
        /,
        *,
        stream: Any = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        return _exchange.to_dlpack(self, stream, max_version, dl_device, copy)

    def __dlpack_device__(self, /) -> tuple[int, int]:
        return _exchange.dlpack_device(self)

    def _buffer(self, takes_dtype: bool) -> Any:
        return _exchange.buffer_of(self, takes_dtype)

    def __copy__(self) -> Array:
        return sw.copy(self)

    def __deepcopy__(self, memo: object) -> Array:
        return sw.copy(self)

    def __reduce__(self) -> tuple[Any, ...]:
        if self.layout == "split":
            message = "a split array cannot be pickled; save it to a file, or use comm.gather(x)"
            raise _refusal(TypeError, message)
        return sw.array, (self.__array__(),)


_core.set_array_class(Array)
