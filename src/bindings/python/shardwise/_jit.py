"""`jit`: a function whose work is traced once, and from then on replayed."""

import enum
import functools
import itertools
import types
from collections.abc import Callable, Iterable, Sequence
from typing import Any, ParamSpec, TypeVar

import numpy as np

from . import _core
from ._arguments import integers
from ._array import Array
from ._communicator import Communicator
from ._convert import value
from ._devices import Device
from ._errors import _refusal
from ._grid import Grid, Split
from ._runtime import world
from ._trees import Structure, flatten, rebuild
from ._variable import Variable
from .random import Key

_P = ParamSpec("_P")
_R = TypeVar("_R")
_ARRAY, _FLOAT, _KEY = range(3)
# Their values are all there is to them. Any other object could hide an array from the trace.
_CONSTANTS = (
    *(int, complex, str, bytes, range, frozenset, enum.Enum, type, types.FunctionType),
    *(types.BuiltinFunctionType, np.ufunc, np.dtype, Communicator, Device, Grid, Split),
)


class _Static:
    """An argument that counts by its value, whatever its class is."""

    def __init__(self, held: Any) -> None:
        self.held = held


def _take_apart(tree: Any) -> tuple[list[Array], list[float], tuple[Structure, tuple[Any, ...]]]:
    """The arrays, the floats, and a description of all else."""
    leaves: list[Any] = []
    structure = flatten(tree, leaves)
    arrays, floats = [], []
    kinds: list[Any] = []
    for leaf in leaves:
        if isinstance(leaf, Array | np.ndarray | np.generic):
            arrays.append(value(leaf))
            kinds.append(_ARRAY)
        elif isinstance(leaf, float | Variable):
            floats.append(float(leaf))
            kinds.append(_FLOAT)
        elif isinstance(leaf, Key):
            arrays.append(leaf._native.to_array())
            kinds.append(_KEY)
        elif isinstance(leaf, _Static):
            kinds.append((leaf.held, type(leaf.held)))
        elif isinstance(leaf, _CONSTANTS):
            kinds.append((leaf, type(leaf)))
        else:
            raise _refusal(
                TypeError,
                f"jit: a {type(leaf).__name__} can be neither an argument nor a result; use "
                "arrays, numbers and keys in dicts, lists and tuples, or use static_argnums",
            )
    return arrays, floats, (structure, tuple(kinds))


def _put_together(arrays: Iterable[Array], floats: Iterable[Any], description: Any) -> Any:
    structure, kinds = description
    stored, numbers = iter(arrays), iter(floats)

    def leaf(kind: Any) -> Any:
        if kind == _ARRAY:
            return next(stored)
        if kind == _KEY:
            return Key(_core.key_from_array(next(stored)))
        return next(numbers) if kind == _FLOAT else kind[0]

    return rebuild(structure, map(leaf, kinds))


def jit(
    f: Callable[_P, _R],
    *,
    static_argnums: int | Sequence[int] = (),
    static_argnames: str | Sequence[str] = (),
) -> Callable[_P, _R]:
    """A function that gives what `f` gives, bit for bit, but replays its work after the first call.

    `f` is traced again for new shapes, dtypes, splits or structures of its arguments, and for new
    values of integers, text and static arguments. A new float or key needs no new trace, unless
    the float is handed to `math` or NumPy; inside `f` it is not an instance of `float`. Objects of
    other classes could hide arrays, and are refused unless they are static.

    `f` gets its arguments as values, so changing one does not change the caller's array. What it
    captures is frozen, a NumPy array too, and a write to a captured Shardwise array is refused. Its
    side effects happen only while it is traced, and it cannot read an array's values. A call is
    Collective if an argument is split or `f` communicates.
    """
    places = integers(static_argnums)
    names = [static_argnames] if isinstance(static_argnames, str) else list(static_argnames)
    traces, counter = _core.Traces(), itertools.count()

    # A number that has been forgotten is never used again, so its traces only wait to be dropped.
    @functools.lru_cache(256)
    def record_of(description: Any) -> tuple[int, dict[Any, int]]:
        """The number of these arguments, and those of the results that they have led to."""
        return next(counter), {}

    @functools.wraps(f)
    def jitted(*arguments: Any, **options: Any) -> Any:
        if _core.is_transforming():
            return f(*arguments, **options)
        world()
        if places or names:
            arguments = tuple(
                _Static(each) if {place, place - len(arguments)} & {*places} else each
                for place, each in enumerate(arguments)
            )
            options = {
                key: _Static(each) if key in names else each for key, each in options.items()
            }
        arrays, floats, description = _take_apart((arguments, options))
        number, results = record_of(description)

        def trace(leaves: list[Array], numbers: list[_core.Number]) -> tuple[Any, ...]:
            positional, named = _put_together(leaves, map(Variable, numbers), description)
            *made, described = _take_apart(f(*positional, **named))
            return *made, results.setdefault(described, len(results))

        arrays, floats, outcome = traces.call(trace, arrays, floats, number)
        return _put_together(arrays, floats, next(itertools.islice(results, outcome, None)))

    return jitted
