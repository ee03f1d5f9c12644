"""The dtypes' names, and what the array API standard tells about them. All of it is Local."""

import builtins
import functools
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from . import _core
from ._arguments import choice
from ._array import Array
from ._devices import Device, default_device, devices
from ._dtypes import BFLOAT16, NAMES, DType, dtype_of, kind_of, number_of
from ._errors import ArgumentError

__all__ = [
    "__array_namespace_info__", "bool", "bool_", "can_cast", "complex64", "complex128", "finfo",
    "float16", "float32", "float64", "iinfo", "int8", "int16", "int32", "int64", "isdtype",
    "promote_types", "result_type", "uint8", "uint16", "uint32", "uint64",
]  # fmt: skip

bool_ = np.dtype("bool")
bool = bool_
int8 = np.dtype("int8")
int16 = np.dtype("int16")
int32 = np.dtype("int32")
int64 = np.dtype("int64")
uint8 = np.dtype("uint8")
uint16 = np.dtype("uint16")
uint32 = np.dtype("uint32")
uint64 = np.dtype("uint64")
float16 = np.dtype("float16")
float32 = np.dtype("float32")
float64 = np.dtype("float64")
complex64 = np.dtype("complex64")
complex128 = np.dtype("complex128")

_KINDS = {"bool": "b", "signed integer": "i", "unsigned integer": "u", "integral": "iu"}
_KINDS |= {"real floating": "f", "complex floating": "c", "numeric": "iufc"}


class _FloatInfo(NamedTuple):
    bits: int
    eps: float
    max: float
    min: float
    smallest_normal: float
    dtype: DType

    @property
    def tiny(self) -> float:
        return self.smallest_normal


class _IntegerInfo(NamedTuple):
    bits: int
    max: int
    min: int
    dtype: DType


def _number(given: Array | DTypeLike) -> int:
    return number_of(given.dtype if isinstance(given, Array | np.ndarray) else given)


def finfo(type: Array | DTypeLike, /) -> _FloatInfo:
    """The limits of a float, or of the parts of a complex number."""
    dtype = dtype_of(_number(type))
    if number_of(dtype) == BFLOAT16:
        largest = (2 - 2.0**-7) * 2.0**127
        return _FloatInfo(16, 2.0**-7, largest, -largest, 2.0**-126, dtype)
    of = np.finfo(dtype)
    return _FloatInfo(
        of.bits, float(of.eps), float(of.max), float(of.min), float(of.tiny), of.dtype
    )


def iinfo(type: Array | DTypeLike, /) -> _IntegerInfo:
    """The limits of an integer dtype."""
    dtype = dtype_of(_number(type))
    of = np.iinfo(dtype)
    return _IntegerInfo(of.bits, of.max, of.min, dtype)


def promote_types(a: DTypeLike, b: DTypeLike, /) -> DType:
    """The dtype of the sum of arrays of these dtypes."""
    return dtype_of(_core.promote_types(number_of(a), number_of(b)))


def can_cast(from_: Array | DTypeLike, to: DTypeLike, /) -> builtins.bool:
    """Whether `to` holds every value, by NumPy's "safe" rule."""
    return _core.promote_types(_number(from_), number_of(to)) == number_of(to)


def isdtype(dtype: DTypeLike, kind: DTypeLike | tuple[DTypeLike, ...]) -> builtins.bool:
    """Whether `dtype` is of a kind such as "real floating", is that dtype, or is any of a tuple."""
    if isinstance(kind, tuple):
        return any(isdtype(dtype, each) for each in kind)
    if not isinstance(kind, str):
        return np.dtype(dtype) == np.dtype(kind)
    choice("isdtype: the kind", kind, list(_KINDS))
    return kind_of(np.dtype(dtype)) in _KINDS[kind]


def result_type(*arrays_and_dtypes: Array | DTypeLike | complex) -> DType:
    """The dtype of their sum. Python's numbers are weak, as in NumPy 2."""
    given: tuple[Any, ...] = arrays_and_dtypes
    weak = [each for each in given if type(each) in (builtins.bool, int, float, complex)]
    strong = [_number(each) for each in given if type(each) not in map(type, weak)]
    if not given:
        raise ArgumentError("result_type: expected at least one array or dtype")
    if not strong:
        return np.result_type(*weak)
    common = functools.reduce(_core.promote_types, strong)
    if common == BFLOAT16:
        return complex64 if complex in map(type, weak) else dtype_of(common)
    return np.result_type(dtype_of(common), *weak)


class _Info:
    """What the standard's inspection API asks of a namespace."""

    def capabilities(self) -> dict[str, int]:
        return {"boolean indexing": True, "data-dependent shapes": True, "max dimensions": 32}

    def default_device(self) -> Device:
        return default_device()

    def default_dtypes(self, *, device: Device | None = None) -> dict[str, DType]:
        inexact: dict[str, DType] = {"real floating": float64, "complex floating": complex128}
        return inexact | {"integral": int64, "indexing": int64}

    def devices(self) -> tuple[Device, ...]:
        return (*devices("cpu"), *devices("gpu"))

    def dtypes(
        self, *, device: Device | None = None, kind: str | tuple[str, ...] | None = None
    ) -> dict[str, DType]:
        standard = {name: np.dtype(name) for name in NAMES if not name.endswith("float16")}
        return {
            name: each for name, each in standard.items() if kind is None or isdtype(each, kind)
        }


def __array_namespace_info__() -> _Info:
    """The devices, the dtypes and the capabilities, as the array API standard gives them."""
    return _Info()
