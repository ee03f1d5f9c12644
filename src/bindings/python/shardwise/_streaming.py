"""Arrays that stay in their files. `load(..., streamed=True)` makes one."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from . import _core
from ._array import Array
from ._communicator import Communicator
from ._convert import value
from ._runtime import world

__all__ = ["is_streamed", "progress", "shared_passes"]


def is_streamed(x: Array) -> bool:
    """Local. Whether the values of `x` are still to be read from a file, a tile at a time."""
    return _core.is_streamed(value(x))


@contextlib.contextmanager
def shared_passes() -> Iterator[None]:
    """Collective. Reductions and writes of streamed arrays in this block share their passes.

    Their work is done once its values are needed, or at the end of the block. Until then, looking
    at such a result is Collective too.
    """
    passes, has_ended_well = _core.SharedPasses(), False
    try:
        yield
        has_ended_well = True
    finally:
        passes.end(has_ended_well)


@contextlib.contextmanager
def progress(comm: Communicator | None = None) -> Iterator[None]:
    """Local. On rank 0's terminal, each pass in this block shows its rate and the time left."""
    line = _core.Progress((comm or world())._native)
    try:
        yield
    finally:
        line.end()
