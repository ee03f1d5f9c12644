"""Ranks in a grid, and how an array is split over them."""

from __future__ import annotations

import functools
import operator
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

import shardwise as sw

from . import _core
from ._arguments import ShapeLike, integers
from ._array import Array
from ._communicator import Communicator, _changeable
from ._convert import ArrayLike, value
from ._devices import DeviceLike, native_device
from ._dtypes import optional_number_of
from ._errors import _refusal
from ._mpi4py import fortran_handle
from ._runtime import world
from ._variable import Variable
from ._views import modify_together


class HaloOptions(NamedTuple):
    """`width` ghost cells at both ends of an axis. Beyond an open end, they keep their values."""

    axis: int = 0
    width: int = 1
    periodic: bool = False


def sides_of(given: Sequence[HaloOptions]) -> list[tuple[int, int, bool]]:
    return [(axis, width, bool(periodic)) for axis, width, periodic in given]


class HaloExchange:
    """A halo exchange that is under way. A `with` block finishes it."""

    __module__ = "shardwise"

    def __init__(
        self, native: _core.HaloExchange, fields: list[Array], pieces: list[Array]
    ) -> None:
        self._native, self._fields, self._pieces = native, fields, pieces

    def finish(self) -> None:
        """Matched. Waits for the neighbours' cells, and stores them in the ghost cells."""

        def store(now: list[Array]) -> None:
            # A view is read anew, and the library knows only the array that it was first given.
            others = [(a, b) for a, b in zip(self._pieces, now, strict=True) if a is not b]
            for known, current in others:
                _core.hold(known, current)
            self._native.finish(self._pieces)
            for known, current in others:
                _core.hold(current, known)

        modify_together(self._fields, store)

    def __enter__(self) -> HaloExchange:
        return self

    def __exit__(self, kind: object, *exception: object) -> None:
        if kind is None:
            self.finish()


class Grid:
    """The ranks of a communicator, in C order in one dimension or more. Making one is Collective.

    An extent of 0 is chosen so that the grid is as square as it can be. Without extents, `comm` is
    a Cartesian communicator of mpi4py.
    """

    __module__ = "shardwise"
    __slots__ = ("_native",)

    def __init__(self, comm: Any, extents: ShapeLike | None = None) -> None:
        if extents is not None:
            comm = _core.grid(Communicator(comm)._native, integers(extents))
        elif not isinstance(comm, _core.Grid):
            handle = fortran_handle(comm)
            world()
            comm = _core.cartesian_grid(handle)
        self._native: _core.Grid = comm

    @property
    def comm(self) -> Communicator:
        """Its ranks."""
        return Communicator(self._native.comm())

    @property
    def extents(self) -> tuple[int, ...]:
        """The number of ranks along each dimension."""
        return tuple(self._native.extents())

    @property
    def coordinates(self) -> tuple[int, ...]:
        """This rank's."""
        return tuple(self._native.coordinates())

    def line(self, along: int) -> Communicator:
        """Local. The ranks that differ from this one only in that coordinate."""
        return Communicator(self._native.line(along))

    def join(self, piece: ArrayLike, axes: ShapeLike) -> Array:
        """Collective. Makes the pieces the blocks of one array; dimension d cuts `axes[d]`."""
        return self._native.join(
            self.comm._checked(lambda: value(sw.asarray(piece))), integers(axes)
        )

    def _fields(self, given: Any) -> list[Array]:
        listed = given if isinstance(given, list | tuple) else [given]
        return self.comm._checked(lambda: [_changeable(each) for each in listed])

    def exchange_halo(self, fields: Any, sides: Sequence[HaloOptions]) -> None:
        """Collective. Fills the ghost cells of a piece, or of a list of them, corners included.

        `sides` has one entry for each dimension of the grid.
        """
        modify_together(
            self._fields(fields), lambda to: self._native.exchange_halo(to, sides_of(sides))
        )

    def start_halo(self, fields: Any, sides: Sequence[HaloOptions]) -> HaloExchange:
        """Collective. Starts that exchange. The fields may be read and changed until it ends."""
        own = self._fields(fields)
        pieces = [x if x._view is None else _core.alias(value(x)) for x in own]
        return HaloExchange(self._native.start_halo(pieces, sides_of(sides)), own, pieces)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Grid) and (self.comm, self.extents) == (other.comm, other.extents)

    def __hash__(self) -> int:
        return hash(self.extents)

    def __repr__(self) -> str:
        return f"Grid(extents={self.extents})"


class Split:
    """How an array is to be split. Without partitions, axes are cut as by `numpy.array_split`.

    `Split(comm, axis, partition)` cuts one axis. In `Split(grid, axes, partitions)`, dimension d of
    the grid cuts `axes[d]`; with None there, the ranks along d hold the same block.
    """

    __module__ = "shardwise"
    __slots__ = ("_native",)

    def __init__(self, ranks: Any, axes: Any = 0, partitions: Any = None) -> None:
        cuts = [] if partitions is None else [partitions]
        if isinstance(ranks, Grid):
            ranks = _core.Split(ranks._native, list(axes) if np.ndim(axes) else [axes], *cuts)
        elif not isinstance(ranks, _core.Split):
            ranks = _core.Split(Communicator(ranks)._native, operator.index(axes), *cuts)
        self._native: _core.Split = ranks

    @property
    def grid(self) -> Grid:
        """Over a plain communicator, it has one dimension."""
        return Grid(self._native.grid())

    @property
    def comm(self) -> Communicator:
        """Its ranks."""
        return self.grid.comm

    @property
    def axes(self) -> tuple[int | None, ...]:
        """The axis that each dimension of the grid cuts."""
        return tuple(self._native.axes())

    @property
    def partitions(self) -> tuple[_core.Partition, ...]:
        """One for each axis that is cut, or none if none were given."""
        return tuple(self._native.partitions())

    def _facts(self) -> tuple[object, ...]:
        return self.grid, self.axes, self.partitions

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Split) and self._facts() == other._facts()

    def __hash__(self) -> int:
        return hash(self._facts())

    def __repr__(self) -> str:
        return "Split({}, {}, {})".format(*self._facts())


SplitLike: TypeAlias = int | Communicator | Split


@functools.lru_cache(64)
def _along(comm: Communicator, axis: int) -> Split:
    return Split(comm, axis)


def as_split(given: SplitLike, comm: Communicator | None = None) -> Split:
    """An axis is split over `comm`, or over all ranks."""
    if isinstance(given, Split):
        return given
    if isinstance(given, Communicator):
        return _along(given, 0)
    if isinstance(given, bool) or not hasattr(given, "__index__"):
        raise _refusal(
            TypeError, f"split is {given!r}, but must be an axis, a Communicator or a Split"
        )
    return _along(comm or world(), operator.index(given))


def is_split_so(x: Array, split: SplitLike) -> bool:
    """Any partition will do, unless `split` names one."""
    own = x.split
    if own is None:
        return False
    wanted = as_split(split, own.comm)
    axes = tuple(axis + x.ndim if axis is not None and axis < 0 else axis for axis in wanted.axes)
    return (own.grid, own.axes) == (wanted.grid, axes) and wanted.partitions in ((), own.partitions)


def creation(
    dtype: DTypeLike | None, device: DeviceLike | None, split: SplitLike | None, *arguments: object
) -> tuple[int | None, _core.Device, _core.Split | None]:
    """The options of a new array. The ranks that share it must give the same `arguments`."""
    number, place = optional_number_of(dtype), native_device(device)
    if split is None:
        return number, place, None
    to = as_split(split)
    told = [None if isinstance(each, Variable) else each for each in arguments]
    _core.expect_common_creation(repr((number, to, told)), to._native.grid().comm())
    return number, place, to._native


def redistribute(
    x: ArrayLike,
    /,
    split: SplitLike | None = None,
    *,
    axis: int | None = None,
    partition: _core.Partition | None = None,
) -> Array:
    """Collective. A copy that is split in another way, or with no options in balance.

    Only the elements whose owner changes travel. Of an unsplit array, each rank keeps its part.
    """
    own = value(x)
    if own.layout != "split" and (split is not None or axis is not None):
        return sw.asarray(own, split=Split(world(), axis, partition) if split is None else split)
    if split is None:
        return _core.redistribute(own, axis, partition)
    return _core.redistribute_to(own, as_split(split, own.communicator)._native)
