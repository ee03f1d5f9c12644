"""Puts Python's many spellings of an argument into the one form that the library takes."""

import operator
from collections.abc import Iterable, Sequence
from typing import Any, SupportsIndex, TypeAlias

import numpy as np

from ._errors import ArgumentError, _refusal

ShapeLike: TypeAlias = SupportsIndex | Iterable[SupportsIndex]
Axes: TypeAlias = SupportsIndex | Sequence[SupportsIndex] | None


def integer(given: SupportsIndex) -> int:
    """One that fits in 64 bits."""
    number = operator.index(given)
    if not -(2**63) <= number < 2**63:
        raise _refusal(OverflowError, f"the integer {number} does not fit in 64 bits")
    return number


def integers(given: Any) -> list[int]:
    """Of one integer, or of several."""
    if isinstance(given, Iterable) and getattr(given, "ndim", 1) != 0:
        return [integer(each) for each in given]
    return [integer(given)]


def optional_integers(given: Any) -> list[int] | None:
    """The same, where None stays None."""
    return None if given is None else integers(given)


def resolved_axis(operation: str, axis: SupportsIndex, ndim: int) -> int:
    """The axis counted from the front."""
    number = operator.index(axis)
    if not -ndim <= number < ndim:
        message = f"{operation}: axis {number} is out of range for a {ndim}-d array"
        raise _refusal(np.exceptions.AxisError, message)
    return number % ndim


def resolved_axes(operation: str, axes: Axes, ndim: int) -> list[int]:
    """None stands for all."""
    if axes is None:
        return list(range(ndim))
    found = [resolved_axis(operation, axis, ndim) for axis in integers(axes)]
    if len(set(found)) < len(found):
        raise ArgumentError(f"{operation}: an axis is named twice in {axes}")
    return found


def choice(what: str, given: object, names: Sequence[object]) -> int:
    """The number of an enumeration's member, whose names are in the order of its header."""
    if given not in names:
        raise ArgumentError(
            f"{what} is {given!r}, but must be one of {', '.join(map(repr, names))}"
        )
    return names.index(given)
