"""An exception that nothing catches ends the whole job, and is shown once."""

import os
import sys
import time
import traceback
from collections.abc import Callable
from types import TracebackType

from . import _core
from ._runtime import state


def _messages(error: BaseException | None) -> list[str]:
    """Its own, and those of the exceptions during which it was raised."""
    found: list[str] = []
    while error is not None and len(found) < 100:
        found += [_valid(each) for each in error.args[:1] if isinstance(each, str)]
        error = error.__context__
    return found


def _valid(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()


def _describe(error: BaseException) -> str:
    """The same on all ranks that fail alike. Ctrl-C finds each rank somewhere else."""
    places = list(traceback.walk_tb(error.__traceback__))
    if isinstance(error, KeyboardInterrupt) or not places:
        return type(error).__name__
    package = os.path.dirname(__file__)
    users = [place for place in places if not place[0].f_code.co_filename.startswith(package)]
    frame, line = (users or places)[-1]
    return _valid(f"{type(error).__name__} from {frame.f_code.co_filename}, line {line}")


def _abort() -> None:
    _core.abandon_files()
    sys.stdout.flush()
    sys.stderr.flush()
    time.sleep(0.05)  # A launcher may drop the output that it has not yet read.
    _core.abort_job(1)


def install_exception_hook() -> None:
    earlier: Callable[..., None] = sys.excepthook
    process = os.getpid()

    def hook(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
        comm = state.world
        goes_on = sys.flags.inspect or hasattr(sys, "ps1") or os.getpid() != process
        if goes_on or not _core.mpi_is_running():
            return earlier(kind, error, trace)
        if comm is None:
            # MPI_Finalize would wait for the other ranks, and they for this one to start.
            earlier(kind, error, trace)
            return _abort() if _core.mpi_world_size() > 1 else None
        if comm.size == 1 == _core.mpi_world_size():
            return earlier(kind, error, trace)
        is_shown_here = _core.leave_with_exception(_describe(error), _messages(error))
        if is_shown_here is not False:
            sys.stderr.write(f"shardwise: uncaught exception on rank {comm.rank}:\n")
            earlier(kind, error, trace)
        return _abort() if is_shown_here is None else None

    sys.excepthook = hook
