"""The float that a function under `jit` is given."""

from __future__ import annotations

import numbers
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from . import _core


def _number(given: object) -> _core.Number | float | None:
    if isinstance(given, Variable):
        return given.number
    return float(given) if type(given) is int or type(given) is float else None


def _followed(sign: str, plain: Callable[[Any, Any], Any], *, swapped: bool = False) -> Any:
    """An operator that each replay computes again. A comparison's outcome is kept."""

    def method(self: Variable, other: object) -> Any:
        number = _number(other)
        if number is None:
            return _pinned(plain, swapped=swapped)(self, other)
        made = _core.derive(sign, *((number, self.number) if swapped else (self.number, number)))
        return made.pin() != 0 if sign in "<[=" else Variable(made)

    return method


def _pinned(plain: Callable[[Any, Any], Any], *, swapped: bool = False) -> Any:
    def method(self: Variable, other: object) -> Any:
        if isinstance(other, _core.Handle):
            return NotImplemented
        return plain(other, float(self)) if swapped else plain(float(self), other)

    return method


class Variable:
    """A float that may be new in each call without a new trace.

    It is never stale: once the function turns it into a plain float, the trace serves that value
    alone.
    """

    __slots__ = ("number",)

    def __init__(self, number: _core.Number) -> None:
        self.number = number

    __add__ = __radd__ = _followed("+", operator.add)
    __mul__ = __rmul__ = _followed("*", operator.mul)
    __sub__ = _followed("-", operator.sub)
    __rsub__ = _followed("-", operator.sub, swapped=True)
    __truediv__ = _followed("/", operator.truediv)
    __rtruediv__ = _followed("/", operator.truediv, swapped=True)
    __pow__ = _followed("^", operator.pow)
    __rpow__ = _followed("^", operator.pow, swapped=True)
    __lt__ = _followed("<", operator.lt)
    __gt__ = _followed("<", operator.lt, swapped=True)
    __le__ = _followed("[", operator.le)
    __ge__ = _followed("[", operator.le, swapped=True)
    __eq__ = _followed("=", operator.eq)
    __floordiv__ = _pinned(operator.floordiv)
    __rfloordiv__ = _pinned(operator.floordiv, swapped=True)
    __mod__ = _pinned(operator.mod)
    __rmod__ = _pinned(operator.mod, swapped=True)
    __format__ = _pinned(format)

    def __neg__(self) -> Any:
        return self * -1.0

    def __pos__(self) -> Variable:
        return self

    def __abs__(self) -> Variable:
        return Variable(_core.derive("|", self.number, self.number))

    def __bool__(self) -> bool:
        return bool(self != 0)

    def __float__(self) -> float:
        return self.number.pin()

    def __int__(self) -> int:
        return int(float(self))

    def __round__(self, digits: int | None = None) -> float:
        return round(float(self), digits)

    def __hash__(self) -> int:
        return hash(float(self))

    def __repr__(self) -> str:
        return repr(float(self))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return np.array(float(self), dtype)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        plain = (float(each) if isinstance(each, Variable) else each for each in inputs)
        return getattr(ufunc, method)(*plain, **options)


numbers.Real.register(Variable)
