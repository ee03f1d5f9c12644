"""Starting Shardwise in this process."""

from __future__ import annotations

import os
import threading
from typing import TYPE_CHECKING, Any

import shardwise as sw

from . import _core
from ._arguments import choice
from ._errors import ArgumentError
from ._mpi4py import fortran_handle

if TYPE_CHECKING:
    from ._communicator import Communicator


class _State:
    world: Communicator | None = None
    gather_limit = 256 << 20


state = _State()
_starting = threading.RLock()


def _gather_limit(given: int | None) -> int:
    text = os.environ.get("SHARDWISE_GATHER_LIMIT") if given is None else str(given)
    if text and not text.isdecimal():
        raise ArgumentError(f"the gather limit is {text!r}, but must be a number of bytes")
    return int(text) if text else state.gather_limit


def init(
    *,
    comm: Any = None,
    device: str | None = None,
    transport: str | None = None,
    reproducible: bool | None = None,
    timeout: float | None = None,
    threads: int | None = None,
    gpu: int | None = None,
    pool_limit: int | None = None,
    separate_jobs: bool | None = None,
    gather_limit: int | None = None,
) -> Communicator:
    """Collective. Starts Shardwise, and MPI if nothing has, and gives `world()`.

    The first use does that with no options, so call this before it. `comm` is an mpi4py
    communicator of the ranks that use Shardwise. `device` is "auto", "cpu" or "gpu", and
    `transport` is "auto", "nccl", "cuda-mpi" or "staged". `gather_limit` is the most bytes that
    `numpy.asarray` gathers; its variable is SHARDWISE_GATHER_LIMIT, and its default 256 MiB. An
    option that is given wins over its environment variable.
    """
    with _starting:
        if state.world is not None:
            raise ArgumentError(
                "init: Shardwise has started already; call init before any other use"
            )
        state.gather_limit = _gather_limit(gather_limit)
        transports = ("auto", "nccl", "cuda-mpi", "staged")
        native = _core.start(
            None if comm is None else fortran_handle(comm),
            None
            if device is None
            else choice("init: the device", str(device), ("auto", "cpu", "gpu")),
            None if transport is None else choice("init: the transport", transport, transports),
            *(reproducible, timeout, threads, gpu, pool_limit, separate_jobs),
        )
        _core.watch_signals()
        state.world = sw.Communicator(native)
        return state.world


def world() -> Communicator:
    """All the ranks that use Shardwise. It is Collective if it is the first use."""
    if state.world is not None:
        return state.world
    with _starting:
        return state.world or init()
