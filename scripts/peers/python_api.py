"""Cases of `shardwise bench`, written once for the libraries that split NumPy's arrays.

The peer "Python" is Shardwise's package, and "Heat" is Heat. scripts/compare-python runs it.
"""

import importlib
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import array_peers
import numpy as np
from timing import Case, Setting, Trial, main

Formula = Callable[..., Any]


def formulas(xp: Any) -> dict[str, Formula]:
    table = array_peers.formulas(xp, lambda a: xp.copy(a.T))
    del table["small-add"]
    return table | {
        "exp": xp.exp,
        "tanh": xp.tanh,
        "power": lambda a, b: a**b,
        "argmax": xp.argmax,
        "norm": xp.linalg.norm,
        "cumsum": lambda a: xp.cumsum(a, 0),
        "sort-large": xp.sort,
    }


def trial(xp: Any, finish: Formula, name: str, setting: Setting) -> Trial:
    shape = array_peers.shape_of(name, setting.elements)
    count = (array_peers.OPERANDS | {"power": 2}).get(name, 1)
    random = np.random.default_rng(0)
    operands = [xp.array(random.random(shape).astype(setting.dtype), split=0) for _ in range(count)]
    work = formulas(xp)[name]
    return Trial(lambda: finish(work(*operands)))


def cases(setting: Setting) -> Iterator[Case]:
    is_heat = setting.peers == "Heat"
    xp = importlib.import_module("heat" if is_heat else "shardwise")
    if is_heat:
        importlib.import_module("torch").set_num_threads(
            array_peers.cores_of_this_rank(setting.comm)
        )
    finish = (lambda result: result) if is_heat else xp.evaluate
    for name in formulas(xp):
        yield Case(name, setting.peers, partial(trial, xp, finish, name))


if __name__ == "__main__":
    main(cases)
