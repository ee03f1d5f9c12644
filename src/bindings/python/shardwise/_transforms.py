"""`grad`, `vjp`, `checkpoint` and `pmap`, on nested dicts, lists and tuples."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from . import _core
from ._arguments import integers
from ._array import Array
from ._communicator import Communicator
from ._convert import value, values
from ._devices import DeviceLike, native_device
from ._errors import ArgumentError, _refusal
from ._grid import HaloOptions, sides_of
from ._runtime import world
from ._trees import flatten, paths, rebuild, tree_leaves, tree_map

__all__ = [
    "Cotangent", "ShardOperation", "Shards", "all_gather", "checkpoint", "grad", "pmap", "pmax",
    "pmean", "psum", "replicate", "stop_gradient", "value_and_grad", "vjp",
]  # fmt: skip


class _Parts:
    """A tree taken apart. With `converts`, numbers become arrays too; otherwise they stay."""

    def __init__(self, tree: Any, converts: bool = False) -> None:
        self.leaves: list[Any] = []
        self.structure = flatten(tree, self.leaves)
        self.places = [
            i
            for i, leaf in enumerate(self.leaves)
            if converts or isinstance(leaf, Array | np.ndarray)
        ]
        self.arrays = values(self.leaves[place] for place in self.places)

    def holding(self, arrays: Sequence[Array]) -> Any:
        leaves = list(self.leaves)
        for place, x in zip(self.places, arrays, strict=True):
            leaves[place] = x
        return rebuild(self.structure, iter(leaves))


def _with_aux(result: Any, has_aux: bool) -> tuple[Any, Any]:
    if not has_aux:
        return result, None
    if not isinstance(result, tuple | list) or len(result) != 2:
        raise _refusal(TypeError, "with has_aux, the function must return a pair")
    return result[0], result[1]


def value_and_grad(
    f: Callable[..., Any], argnums: int | Sequence[int] = 0, has_aux: bool = False
) -> Callable[..., tuple[Any, Any]]:
    """A function that gives the result of `f`, which is one unsplit float, and its gradient.

    The gradient is with respect to the argument `argnums`, or a tuple of them, and has its
    structure, shapes and splits. `f` runs once, and may branch on values. With `has_aux` it returns
    a pair, whose second part is passed on. A call is Collective if `f` communicates.
    """
    chosen = integers(argnums)

    @functools.wraps(f)
    def both(*arguments: Any, **options: Any) -> tuple[Any, Any]:
        if any(not -len(arguments) <= number < len(arguments) for number in chosen):
            raise _refusal(
                TypeError,
                f"grad: argnums is {argnums}, but {len(arguments)} arguments are positional",
            )
        parameters = _Parts(tuple(arguments[number] for number in chosen), converts=True)
        extras = []

        def run(leaves: list[Array]) -> list[Array]:
            given = list(arguments)
            for number, tree in zip(chosen, parameters.holding(leaves), strict=True):
                given[number] = tree
            result, aux = _with_aux(f(*given, **options), has_aux)
            extras.append(aux)
            if result is None or isinstance(result, tuple | list | dict):
                raise _refusal(
                    TypeError,
                    "grad: the function must return one number; for more, give has_aux=True",
                )
            return [value(result)]

        result, *slopes = _core.value_and_grad(run, parameters.arrays)
        gradients = parameters.holding(slopes)
        return (result, extras[0]) if has_aux else result, gradients if np.ndim(
            argnums
        ) else gradients[0]

    return both


def grad(
    f: Callable[..., Any], argnums: int | Sequence[int] = 0, has_aux: bool = False
) -> Callable[..., Any]:
    """As `value_and_grad`, for the gradient alone; with `has_aux`, for that and the second part.

    Inside `f`, `float(x)` is refused, since it would lose the derivative; `x.item()` is a constant.
    """
    both = value_and_grad(f, argnums, has_aux)

    @functools.wraps(f)
    def gradient(*arguments: Any, **options: Any) -> Any:
        result, slopes = both(*arguments, **options)
        return (slopes, result[1]) if has_aux else slopes

    return gradient


def vjp(f: Callable[..., Any], *primals: Any) -> tuple[Any, Callable[[Any], tuple[Any, ...]]]:
    """`f(*primals)`, and a function from a cotangent of that to a tuple of the primals' own."""
    parameters = _Parts(primals, converts=True)
    made: list[_Parts] = []

    def run(leaves: list[Array]) -> list[Array]:
        made.append(_Parts(f(*parameters.holding(leaves)), converts=True))
        return made[0].arrays

    results, native = _core.vjp(run, parameters.arrays)
    result = made.pop().holding(results)

    def pullback(cotangent: Any) -> tuple[Any, ...]:
        fitted = tree_map(lambda own, given: value(given, own._device), result, cotangent)
        return tuple(parameters.holding(native.run(tree_leaves(fitted))))

    return result, pullback


def checkpoint(f: Callable[..., Any]) -> Callable[..., Any]:
    """The same function, but `grad` keeps only what goes into it, and computes the rest again."""

    @functools.wraps(f)
    def checkpointed(*arguments: Any, **options: Any) -> Any:
        made: list[_Parts] = []

        def run(_: list[Array]) -> list[Array]:
            made.append(_Parts(f(*arguments, **options)))
            return made[0].arrays

        _core.checkpoint(run)
        return made[0].holding(made[0].arrays)

    return checkpointed


def stop_gradient(tree: Any, /) -> Any:
    """The same values, which `grad` takes for constants."""
    parts = _Parts(tree)
    return parts.holding([_core.stop_gradient(x) for x in parts.arrays])


def _as_numpy_array(leaf: Any) -> Any:
    return np.asarray(leaf) if isinstance(leaf, np.number) else leaf


def pmap(
    f: Callable[..., Any], *, comm: Communicator | None = None, out_axis: int = 0
) -> Callable[..., Any]:
    """A function, Collective to call, that runs `f` on this rank's shard of each split argument.

    A shard keeps its axis, and all else is passed whole. Results that differ by rank are joined
    along `out_axis`, and 0-d ones into a vector. Those of NumPy count as such. The others come back
    as they are, and must be the same on all ranks.
    """

    @functools.wraps(f)
    def mapped(*arguments: Any, **options: Any) -> Any:
        given = _Parts((arguments, options))
        made: list[_Parts] = []

        def run(shards: list[Array]) -> list[Array]:
            positional, named = given.holding(shards)
            made.append(_Parts(tree_map(_as_numpy_array, f(*positional, **named))))
            return made[0].arrays

        ranks = comm or next((x.communicator for x in given.arrays if x.layout == "split"), world())
        results = _core.pmap(ranks._native, run, given.arrays, out_axis)
        for k, (place, x) in enumerate(zip(made[0].places, results, strict=True)):
            if isinstance(made[0].leaves[place], np.ndarray):
                results[k] = ranks.join(x, axis=out_axis) if x.ndim else ranks.join(x[None], axis=0)
            elif x.layout == "local":
                _core.expect_common_array("pmap", x, ranks._native)
        if numbers := [leaf for leaf in made[0].leaves if type(leaf) in (int, float, complex)]:
            _core.expect_common_array("pmap", value(np.array(numbers, complex)), ranks._native)
        return made[0].holding(results)

    return mapped


def _over_leaves(combine: Callable[..., dict[str, Array]], tree: Any, *options: Any) -> Any:
    parts, names = _Parts(tree, converts=True), [repr(list(path)) for path in paths(tree)]
    combined = combine(dict(zip(names, parts.arrays, strict=True)), *options)
    return parts.holding([combined[name] for name in names])


def psum(tree: Any, /) -> Any:
    """Collective inside `pmap`. The sum over the ranks. A tree travels in a few large messages."""
    return _over_leaves(_core.psum, tree)


def pmax(tree: Any, /) -> Any:
    """Collective inside `pmap`. The maximum over the ranks."""
    return _over_leaves(_core.pmax, tree)


def pmean(tree: Any, /, weight: float | None = None) -> Any:
    """Collective inside `pmap`. The mean over the ranks. Weigh uneven shards by their rows."""
    return _over_leaves(_core.pmean, tree, None if weight is None else float(weight))


def all_gather(tree: Any, /, *, axis: int | None = None, stack: bool = False) -> Any:
    """Collective inside `pmap`. The ranks' arrays, concatenated or stacked."""
    return _over_leaves(_core.all_gather, tree, axis, bool(stack))


def replicate(
    tree: Any,
    /,
    *,
    comm: Communicator | None = None,
    root: int = 0,
    device: DeviceLike | None = None,
) -> Any:
    """Collective. The root's tree of arrays, on every rank's device. The others' is not read."""
    ranks = comm or world()
    parts = ranks._checked(lambda: _Parts(tree if ranks.rank == root else None, converts=True))
    structure = ranks._share(lambda: parts.structure, root)
    leaves = {str(place): x for place, x in enumerate(parts.arrays)}
    leaves = _core.replicate(ranks._native, leaves, root, native_device(device))
    return rebuild(structure, (leaves[str(place)] for place in range(len(leaves))))


class Shards(NamedTuple):
    """What one rank gives a ShardOperation's function. `shape` is without ghost cells."""

    fields: list[Array]
    parameters: list[Array]
    shape: tuple[int, ...]
    offset: tuple[int, ...]
    global_shape: tuple[int, ...]


class Cotangent(NamedTuple):
    """What a ShardOperation's derivative is given, for the cotangent of `inputs[wanted]`."""

    inputs: list[Array]
    result: Array
    of_result: Array
    wanted: int


class ShardOperation:
    """A function of shards, such as a loop in NumPy or Numba, that `jit` and `grad` accept.

    `function` runs on every rank at each call. It is given Shards, whose fields have the ghost
    cells of `ghosts`, and gives this rank's block of the result. `derivative` is given a Cotangent.
    """

    __module__ = "shardwise"

    def __init__(
        self,
        name: str,
        function: Callable[[Shards], Any],
        *,
        ghosts: Sequence[HaloOptions] = (),
        derivative: Callable[[Cotangent], Any] | None = None,
    ) -> None:
        def forward(*parts: Any) -> Array:
            shards = Shards(*parts)
            block = function(shards)
            if block is None:
                raise ArgumentError(f"{name}: the function must return this rank's block")
            return value(block, shards.fields[0]._device)

        def backward(*parts: Any) -> Array | None:
            assert derivative is not None
            found = derivative(Cotangent(*parts))
            return None if found is None else value(found)

        self._native = _core.shard_operation(
            name, forward, sides_of(ghosts), backward if derivative else None
        )

    def __call__(self, fields: Sequence[Any], parameters: Sequence[Any] = ()) -> Array:
        """Collective if an input is split. The result is split as the fields' sum would be."""
        listed = [fields] if isinstance(fields, Array | np.ndarray) else list(fields)
        inputs = values((*listed, *parameters))
        return self._native.run(inputs[: len(listed)], inputs[len(listed) :])
