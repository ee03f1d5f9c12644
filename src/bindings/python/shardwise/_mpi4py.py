"""Keeps an mpi4py of another MPI out of the process, where it would crash.

Its communicators are wild pointers to our MPI. Once either MPI has started, the other's callers may
even be linked to it, so the check cannot wait until a communicator is passed.
"""

import sys
from importlib.machinery import ModuleSpec
from typing import Any

from . import _core
from ._errors import ArgumentError, _refusal

_MODULE = "mpi4py.MPI"


def _check(extension: str | None) -> None:
    theirs, ours = _core.mpi_file_of(extension or ""), _core.mpi_file_of(_core.__file__)
    if theirs.name and not theirs.samefile(ours):
        raise _refusal(
            ImportError,
            f"mpi4py uses the MPI library {theirs.resolve()}, but Shardwise was built with "
            f"{ours.resolve()}; build mpi4py with the same MPI: "
            "pip install --force-reinstall --no-binary mpi4py mpi4py",
        )


class _Finder:
    def find_spec(self, name: str, *where: Any) -> ModuleSpec | None:
        if name != _MODULE:
            return None
        found = (finder.find_spec(name, *where) for finder in sys.meta_path if finder is not self)
        spec = next(filter(None, found), None)
        if spec is not None:
            _check(spec.origin)
        return spec


def refuse_another_mpi() -> None:
    if _MODULE in sys.modules:
        _check(sys.modules[_MODULE].__file__)
    else:
        sys.meta_path.insert(0, _Finder())


def fortran_handle(comm: Any) -> int:
    """Of an mpi4py communicator."""
    module = sys.modules.get(_MODULE)
    if module is None or not isinstance(comm, module.Comm):
        raise _refusal(TypeError, f"expected an mpi4py communicator, but got {type(comm).__name__}")
    if not _core.mpi_is_running():
        raise ArgumentError("the mpi4py communicator is of no use, since MPI is not running")
    return int(comm.py2f())
