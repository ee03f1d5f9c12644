"""NumPy's ufunc and function protocols. What Shardwise lacks is refused, not left to NumPy."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

import shardwise as sw

from . import _core
from ._errors import _refusal
from ._variable import Variable
from ._views import store_result

_REDUCTIONS = {"add": "sum", "multiply": "prod", "maximum": "max", "minimum": "min"}
_REDUCTIONS |= {"logical_and": "all", "logical_or": "any", "fmax": "nanmax", "fmin": "nanmin"}
_METHODS = {
    "reduce": _REDUCTIONS | {"logaddexp": "logsumexp"},
    "accumulate": {"add": "cumsum", "multiply": "cumprod"},
    "at": {"add": "add_at", "maximum": "maximum_at", "minimum": "minimum_at"},
}
_UNSET = vars(np)["_NoValue"]


def _lacking(name: str) -> Exception:
    return _refusal(
        TypeError,
        f"Shardwise has no {name}; to have NumPy compute it, pass numpy.asarray(x), which gathers "
        "a split array, or numpy.asarray(x.local())",
    )


@functools.cache
def _functions() -> dict[str, dict[str, Any]]:
    """By NumPy's module. `save` and `load` are left out, since NumPy's mean something else."""

    def table(*modules: Any) -> dict[str, Any]:
        return {name: getattr(module, name) for module in modules for name in module.__all__}

    from . import (
        _creation,
        _dtype_info,
        _elementwise,
        _indexed,
        _manipulation,
        _numerics,
        _order,
        _products,
        _reductions,
    )

    main = table(_creation, _dtype_info, _elementwise, _indexed, _manipulation, _numerics)
    main |= table(_order, _products, _reductions)
    others = {"linalg": sw.linalg, "fft": sw.fft, "lib.stride_tricks": sw.lib.stride_tricks}
    return {"numpy": main} | {f"numpy.{name}": table(module) for name, module in others.items()}


def _is_foreign(kinds: Iterable[type]) -> bool:
    """Whether one of the classes has protocols of its own, which are to be tried."""
    ours = (_core.Handle, np.ndarray, Variable)
    return any(hasattr(kind, "__array_ufunc__") and not issubclass(kind, ours) for kind in kinds)


def store_into(out: Any, result: sw.Array, where: Any = True) -> Any:
    """NumPy's `out`, which may be None, and its `where`."""
    if out is None:
        return result
    if not isinstance(out, sw.Array):
        np.copyto(out, np.asarray(result), where=np.asarray(where))
        return out
    result = sw.broadcast_to(result, out.shape) if result.shape != out.shape else result
    return store_result(out, result if where is True else sw.where(where, result, out))


def call(function: Callable[..., Any], arguments: Iterable[Any], options: dict[str, Any]) -> Any:
    """With NumPy's `out`, and without its marks for an option that was not given."""
    if not options:
        return function(*arguments)
    given = {name: option for name, option in options.items() if option is not _UNSET}
    out = given.pop("out", None)
    # Elements have no order in memory that users could rely on, and arrays have no subclasses.
    given.pop("subok", None)
    if given.get("order") in ("C", "K"):
        del given["order"]
    return store_into(out, function(*arguments, **given))


def call_function(function: Any, types: Any, arguments: Any, options: dict[str, Any]) -> Any:
    if _is_foreign(types):
        return NotImplemented
    ours = _functions().get(function.__module__, {}).get(function.__name__)
    if ours is None:
        raise _lacking(f"{function.__module__}.{function.__name__}")
    return call(ours, arguments, options)


def _call_plain(function: Any, inputs: tuple[Any, ...], options: dict[str, Any]) -> Any:
    outs, where = options.pop("out", None), options.pop("where", True)
    if where is not True and outs is None:
        raise _refusal(TypeError, "a ufunc's `where` needs `out`, for the other elements")
    if (dtype := options.pop("dtype", None)) is not None:
        inputs = tuple(sw.asarray(each, dtype=dtype) for each in inputs)
    if options.get("casting") == "same_kind":
        del options["casting"]
    results = call(function, inputs, options)
    if outs is None:
        return results
    if len(outs) == 1:
        return store_into(outs[0], results, where)
    pairs = zip(outs, results, strict=True)
    return tuple(store_into(out, result, where) for out, result in pairs)


def call_ufunc(
    ufunc: np.ufunc, method: str, inputs: tuple[Any, ...], options: dict[str, Any]
) -> Any:
    if _is_foreign(map(type, (*inputs, *options.get("out", ())))):
        return NotImplemented
    name = ufunc.__name__
    if method in _METHODS:
        if name not in _METHODS[method]:
            raise _lacking(f"{name}.{method}")
        given = {key: each for key, each in options.items() if key == "axis" or each is not None}
        given |= {"out": given["out"][0]} if "out" in given else {}
        axis = {} if method == "at" else {"axis": 0}
        return call(getattr(sw, _METHODS[method][name]), inputs, axis | given)
    # SciPy's ufuncs come here too.
    function = _functions()["numpy"].get({"expit": "sigmoid"}.get(name, name))
    if function is None or method not in ("__call__", "outer"):
        raise _lacking(f"ufunc {name}" + ("" if method == "__call__" else f".{method}"))
    if method == "outer":
        a, b = map(sw.asarray, inputs)
        inputs = (a[(..., *[None] * b.ndim)], b)
    return _call_plain(function, inputs, options)
