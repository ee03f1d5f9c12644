"""A set of ranks, and the ways to move arrays between them."""

from __future__ import annotations

import pickle
import sys
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar

import numpy as np

import shardwise as sw

from . import _core
from ._arguments import choice
from ._array import Array
from ._convert import ArrayLike, host_array, value
from ._errors import ArgumentError
from ._mpi4py import fortran_handle
from ._runtime import world
from ._views import begin_write, modify

if TYPE_CHECKING:
    from ._grid import Split

__all__ = ["Communicator", "StopSignal"]

_T = TypeVar("_T")
_OPS = ("sum", "prod", "min", "max", "logical_and", "logical_or")


def _changeable(given: Any) -> Array:
    """One of our arrays, or one over the memory of another library's, for a call that writes."""
    if isinstance(given, np.ndarray) and host_array(given) is not np.asarray(given):
        raise ArgumentError("the array must be aligned, and in the machine's order of bytes")
    if not hasattr(given, "__dlpack__"):
        raise ArgumentError(f"expected an array to write into, but got {type(given).__name__}")
    return sw.asarray(given, device="cpu" if isinstance(given, np.ndarray) else None, copy=False)


class Communicator:
    """A set of ranks. `world()` has them all, and `Communicator(comm)` duplicates mpi4py's.

    Calls take Shardwise's arrays or NumPy's, and return their results. A *piece* is a rank's own
    array, which is not split. In a collective call the ranks first agree on what is being called:
    if they differ, or one of them fails, all raise, and the communicator still works.

    `op` is "sum", "prod", "min", "max", "logical_and" or "logical_or", with NumPy's meanings.
    """

    __module__ = "shardwise"
    __slots__ = ("_native",)

    def __init__(self, comm: Any) -> None:
        if isinstance(comm, Communicator):
            comm = comm._native
        elif not isinstance(comm, _core.Communicator):
            handle = fortran_handle(comm)
            world()
            comm = _core.communicator_of(handle)
        self._native: _core.Communicator = comm

    @property
    def rank(self) -> int:
        """This rank's number, from 0."""
        return self._native.rank()

    @property
    def size(self) -> int:
        """The number of ranks."""
        return self._native.size()

    @property
    def local_rank(self) -> int:
        """This rank's number among those on its host."""
        return self._native.local_rank()

    def node(self) -> Communicator:
        """Local. The ranks that are on this host."""
        return Communicator(self._native.node())

    def native(self) -> Any:
        """Local. The same ranks as an mpi4py communicator for your messages. Do not free it."""
        from mpi4py import MPI

        return MPI.Intracomm(MPI.Comm.f2py(self._native.fortran_handle()))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Communicator) and self._native.equals(other._native)

    def __hash__(self) -> int:
        return self.size

    def __repr__(self) -> str:
        return f"Communicator(rank={self.rank}, size={self.size})"

    def _checked(self, prepare: Callable[[], _T]) -> _T:
        """Local work before a collective call. Its error goes to the ranks that wait in that."""
        try:
            return prepare()
        except Exception as error:
            failure = error

        def fail() -> NoReturn:
            raise failure

        return self.collectively(fail)

    def _piece(self, given: Any, root: int | None = None) -> Any:
        """With a root, the other ranks' is not read."""
        if root is not None and root != self.rank:
            return value(given) if isinstance(given, Array) else None
        if given is None:
            return self._checked(lambda: _refuse_none(self.rank))
        return self._checked(lambda: value(given))

    def _share(self, make: Callable[[], _T], root: int = 0) -> _T:
        """Collective. What `make` gives on the root, which is pickled."""
        with sw.default_device("cpu"):
            data = self.collectively(lambda: pickle.dumps(make()) if self.rank == root else b"")
            shared = self.bcast(np.frombuffer(data, np.uint8), root)
        made: _T = pickle.loads(np.asarray(shared).data)
        return made

    def split(self, color: int, key: int = 0) -> Communicator:
        """Collective. The ranks that gave the same `color`, ordered by `key`."""
        return Communicator(self._native.split(color, key))

    def close(self) -> None:
        """Collective. Frees it now. Otherwise it is freed when MPI ends."""
        self._native.close()

    def barrier(self) -> None:
        """Collective. Returns once every rank has called it."""
        self._native.barrier()

    def scatter(
        self,
        whole: ArrayLike | None,
        root: int = 0,
        *,
        axis: int = 0,
        partition: _core.Partition | None = None,
        split: Split | None = None,
    ) -> Array:
        """Collective. Cuts the root's array along an axis, into a split array.

        The cut is that of `numpy.array_split`, unless `partition` or, for a grid, `split` is given.
        """
        cut = None if split is None else split._native
        return self._native.scatter(self._piece(whole, root), root, axis, partition, cut)

    def bcast(self, whole: ArrayLike | None, root: int = 0) -> Array:
        """Collective. The root's array, on every rank."""
        return self._native.bcast(self._piece(whole, root), root)

    def gather(
        self, x: ArrayLike, root: int = 0, *, axis: int | None = None, stack: bool = False
    ) -> Array | None:
        """Collective. The whole of a split array, or the pieces joined; None on the other ranks."""
        return self._native.gather(self._piece(x), root, axis, bool(stack))

    def all_gather(self, x: ArrayLike, *, axis: int | None = None, stack: bool = False) -> Array:
        """Collective. What `gather` gives the root, on every rank."""
        return self._native.all_gather(self._piece(x), axis, bool(stack))

    def join(self, piece: ArrayLike, *, axis: int | None = None, stack: bool = False) -> Array:
        """Collective. Makes the pieces the shards of one split array. No element moves.

        The result shares the memory of a NumPy array.
        """
        return self._native.join(self._checked(lambda: value(sw.asarray(piece))), axis, bool(stack))

    def _op(self, op: str) -> int:
        return self._checked(lambda: choice("the op", op, _OPS))

    def all_reduce(self, piece: ArrayLike, op: str = "sum") -> Array:
        """Collective. Combines pieces of one shape; every rank gets the same bits."""
        return self._native.reduce(self._piece(piece), self._op(op), None)

    def reduce(self, piece: ArrayLike, op: str = "sum", root: int = 0) -> Array | None:
        """Collective. What `all_reduce` gives, on the root; None on the other ranks."""
        return self._native.reduce(self._piece(piece), self._op(op), root)

    def reduce_scatter(
        self,
        piece: ArrayLike,
        op: str = "sum",
        *,
        axis: int | None = None,
        partition: _core.Partition | None = None,
    ) -> Array:
        """Collective. Combines pieces of one shape, into a split array."""
        return self._native.reduce_scatter(self._piece(piece), self._op(op), axis, partition)

    def all_to_all(self, piece: ArrayLike, *, split_axis: int = 0, join_axis: int = 0) -> Array:
        """Collective. Rank r gets part r of every piece, concatenated along `join_axis`."""
        return self._native.all_to_all(self._piece(piece), split_axis, join_axis)

    def scan(self, piece: ArrayLike, op: str = "sum", *, exclusive: bool = False) -> Array:
        """Collective. Rank r gets the pieces of ranks 0 to r combined, or to r - 1."""
        return self._native.scan(self._piece(piece), self._op(op), bool(exclusive))

    def shift(self, piece: ArrayLike, offset: int, *, periodic: bool = True) -> Array:
        """Collective. Rank r gets the piece of rank r - offset, or zeros if there is none."""
        return self._native.shift(self._piece(piece), offset, bool(periodic))

    def exchange_halo(
        self, padded: Any, *, axis: int = 0, width: int = 1, periodic: bool = False
    ) -> None:
        """Collective. Fills the ghost cells at both ends of an axis of a piece, in place."""
        own = self._checked(lambda: _changeable(padded))
        begin_write(own)
        modify(own, lambda to: self._native.exchange_halo(to, axis, width, bool(periodic)))

    def send(self, x: ArrayLike, to: int, *, tag: int = 0) -> None:
        """Between two ranks. Waits until `to` has taken the array."""
        self._native.send(value(x), to, tag)

    def recv(self, source: int, *, tag: int = 0) -> Array:
        """Between two ranks. The next array that `source` sends with this tag."""
        return self._native.recv(source, tag)

    def collectively(self, work: Callable[[], _T]) -> _T:
        """Collective. Gives `work()`. If that raises on any rank, it raises on every rank.

        That rank gets its own exception, and the others a CollectiveError with its text. One of
        Shardwise's own errors keeps its class.
        """
        results: list[_T] = []
        self._native.collectively(lambda: results.append(work()))
        return results[0]

    def abort(self, message: str) -> NoReturn:
        """Local. Prints the message with this rank's number, and ends the job with status 2."""
        sys.stdout.flush()
        self._native.abort(message)


def _refuse_none(rank: int) -> NoReturn:
    raise ArgumentError(f"expected an array from rank {rank}, but got None")


class StopSignal:
    """Catches signals inside a `with` block, so that all ranks can stop at the same step."""

    __module__ = "shardwise"

    def __init__(self, signals: Iterable[int], *, comm: Communicator | None = None) -> None:
        self._native: _core.StopSignal | None
        self._native = _core.StopSignal((comm or world())._native, [int(each) for each in signals])

    def requested(self) -> bool:
        """Collective. It is true once any rank has had one of the signals."""
        if self._native is None:
            raise ArgumentError("StopSignal: its `with` block has ended")
        return self._native.requested()

    def __enter__(self) -> StopSignal:
        return self

    def __exit__(self, *exception: object) -> None:
        self._native = None
