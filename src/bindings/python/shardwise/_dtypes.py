"""Dtypes are NumPy's. The library knows each by its number."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from ._errors import _refusal

DType: TypeAlias = np.dtype[Any]

NAMES = (
    *("bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"),
    *("float16", "bfloat16", "float32", "float64", "complex64", "complex128"),
)
BFLOAT16 = NAMES.index("bfloat16")
UINT16 = NAMES.index("uint16")
_DTYPES = {number: np.dtype(name) for number, name in enumerate(NAMES) if number != BFLOAT16}
_NUMBERS = {dtype: number for number, dtype in _DTYPES.items()}


def dtype_of(number: int) -> DType:
    if number not in _DTYPES:
        import ml_dtypes

        _DTYPES[number] = np.dtype(ml_dtypes.bfloat16)
    return _DTYPES[number]


def number_of(given: DTypeLike) -> int:
    if isinstance(given, str) and given == "bfloat16":
        return BFLOAT16
    dtype = np.dtype(given)
    if dtype in _NUMBERS:
        return _NUMBERS[dtype]
    if dtype.name not in NAMES:
        raise _refusal(
            TypeError,
            f"Shardwise has no dtype {dtype}; it has {', '.join(NAMES)}"
            + ". It takes numbers and arrays of them, not text or other objects"
            * (dtype.kind in "OSU"),
        )
    return NAMES.index(dtype.name)


def optional_number_of(given: DTypeLike | None) -> int | None:
    return None if given is None else number_of(given)


def kind_of(dtype: DType) -> str:
    """NumPy's letter, and "f" for bfloat16 too."""
    return "f" if dtype.kind == "V" and dtype.name == "bfloat16" else dtype.kind
