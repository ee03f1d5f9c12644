"""Views that write through, over the library's arrays, which are values.

A view is its source and a selection. It reads with `slice` and writes with `set`, and keeps no
slice alive, so its source can still be changed in place.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import shardwise as sw

from . import _core
from ._convert import Operand, value, whole
from ._dtypes import kind_of
from ._errors import ArgumentError, _refusal

if TYPE_CHECKING:
    from ._array import Array

Change: TypeAlias = "Callable[[Array], object]"
LOCAL, PER_RANK, SPLIT = range(3)
NEW_AXIS = -1


def root_of(x: Array) -> Array:
    """The array that holds the values."""
    while (view := x._view) is not None:
        x = view.source
    return x


def begin_write(x: Array) -> None:
    """Comes once before each write that a user makes, and checks that it will take full effect."""
    is_of_own_shard = False
    while (view := x._view) is not None:
        is_of_own_shard |= type(view) is Shard
        x = view.source
    _core.begin_write(x, is_of_own_shard)


def modify(x: Array, change: Change) -> None:
    """`change` takes an array that holds its own values, and changes it in place."""
    if x._view is None:
        change(x)
    else:
        x._view.modify(x, change)


def modify_together(arrays: Sequence[Array], change: Callable[[list[Array]], object]) -> None:
    def enter(done: list[Array]) -> object:
        if len(done) == len(arrays):
            return change(done)
        return modify(arrays[len(done)], lambda plain: enter([*done, plain]))  # type: ignore[func-returns-value]

    for each in arrays:
        begin_write(each)
    enter([])


def described(x: Array) -> Array:
    """`x`, with a layout that is up to date. A write may have split its source."""
    view = x._view
    if view is not None and view.root_layout != root_of(x)._layout:
        view.show(x)
    return x


def make_room(target: Array, given: Operand, axes: Sequence[int] | None = None) -> Operand:
    """Splits a local `target` as the value that it is about to take, and gives that value.

    `axes` are the target's axes that the last axes of the value go to; by default, its last ones.
    """
    if not isinstance(given, sw.Array) or given._layout != SPLIT or target._layout != LOCAL:
        return given
    axes = range(target.ndim) if axes is None else axes
    split, shift = given.split, len(axes) - given.ndim
    assert split is not None
    cut = [axis for axis in split.axes if axis is not None]
    # Borrowed memory must stay where it is.
    if _core.is_borrowed(target) or any(a + shift < 0 or given.shape[a] == 1 for a in cut):
        return whole(given)
    fits = all(target.shape[axes[axis + shift]] == given.shape[axis] for axis in cut)
    own = [None if axis is None else axes[axis + shift] for axis in split.axes]
    to = sw.Split(split.grid, own, split.partitions if fits else None)
    _core.hold(target, _core.redistribute_to(target, to._native))
    return given


def assign(target: Array, given: Operand) -> None:
    _core.assign(target, make_room(target, given))


def store_result(out: Array, result: Array) -> Array:
    """As NumPy's `out=`: the result must have the shape, and be of no higher kind."""
    if result.shape != out.shape:
        raise ArgumentError(f"the result has shape {result.shape}, but the array has {out.shape}")
    kinds = "buifc"
    if kinds.index(kind_of(result.dtype)) > kinds.index(kind_of(out.dtype)):
        message = f"the result is {result.dtype}, which an array of {out.dtype} cannot take"
        raise _refusal(TypeError, message + " without loss; use astype")
    piece = value(result)
    begin_write(out)
    modify(out, lambda to: assign(to, piece))
    return out


class View:
    """How to read and write one view."""

    __slots__ = ("kept", "root_layout", "source")

    def __init__(self, source: Array) -> None:
        self.source = source
        self.kept: tuple[int, Array] | None = None
        self.root_layout = LOCAL

    def select(self, source: Array) -> Array:
        raise NotImplementedError

    def store(self, piece: Array) -> None:
        raise NotImplementedError

    def communicates(self, source: Array) -> bool:
        """Whether `select` may, for a split source."""
        return False

    def is_dense(self) -> bool:
        """Whether NumPy could reshape it without a copy, given that of its source."""
        return True

    def is_ready(self) -> bool:
        """Whether it can be read without communicating."""
        if self.kept is not None and self.kept[0] == root_of(self.source)._version:
            return True
        inner = self.source._view
        if self.source._layout == SPLIT and self.communicates(self.source):
            return False
        return inner is None or inner.is_ready()

    def read(self) -> Array:
        # What had to travel is kept until the next write, so that one rank alone may look at it.
        if self.kept is not None and self.kept[0] == root_of(self.source)._version:
            return self.kept[1]
        source = value(self.source)
        piece = self.select(source)
        if source._layout == SPLIT and self.communicates(source):
            self.kept = (root_of(self.source)._version, piece)
        return piece

    def modify(self, owner: Array, change: Change) -> None:
        self.kept = None  # NumPy may have written to a shard since.
        piece = _core.alias(self.read())
        change(piece)
        self.store(piece)

    def show(self, x: Array | None = None) -> Array:
        """Makes `x`, or a new array, stand for this view."""
        piece = self.read()
        x = _core.alias(piece) if x is None else x
        self.root_layout = root_of(self.source)._layout
        _core.stand_for(x, piece, self)
        return x


def _selector(pick: int | range) -> Any:
    if isinstance(pick, int):
        return pick
    if len(pick) < 2:
        return (pick.start, pick.start + 1, 1) if pick else (0, 0, 1)
    return pick.start, None if pick.stop < 0 else pick.stop, pick.step


class Window(View):
    """Basic indexing and transposes, however many in a row.

    `picks` has an index or a range for each axis of the source. `axes` has the source's axis, or
    NEW_AXIS, for each axis of the view.
    """

    __slots__ = ("added", "axes", "order", "picks", "ranged", "selectors")

    def __init__(self, source: Array, picks: Sequence[int | range], axes: Sequence[int]) -> None:
        super().__init__(source)
        self.picks, self.axes = picks, axes
        self.selectors = [_selector(pick) for pick in picks]
        shown = [axis for axis in axes if axis != NEW_AXIS]
        self.ranged = sorted(shown)
        self.order = None if shown == self.ranged else [self.ranged.index(a) for a in shown]
        self.added = [place for place, axis in enumerate(axes) if axis == NEW_AXIS]

    @staticmethod
    def parts_of(x: Array) -> tuple[Array, list[Any], list[int]]:
        """The source, the picks and the axes of a window on all of `x`."""
        view = x._view
        if isinstance(view, Window):
            return view.source, list(view.picks), list(view.axes)
        return x, [range(extent) for extent in x.shape], list(range(x.ndim))

    def select(self, source: Array) -> Array:
        piece = _core.slice(source, self.selectors)
        if self.order is not None:
            piece = _core.transpose(piece, self.order)
        return _core.expand_dims(piece, self.added) if self.added else piece

    def communicates(self, source: Array) -> bool:
        chosen = (self.selectors[axis] for axis in source._split_axes())
        return any(isinstance(selector, int) or selector[2] < 0 for selector in chosen)

    def is_dense(self) -> bool:
        """Also where its elements are evenly spaced."""
        spaced, stride = [], 1
        strides = [stride := stride * extent for extent in (1, *self.source.shape[:0:-1])][::-1]
        for axis in self.axes:
            pick = range(1) if axis == NEW_AXIS else self.picks[axis]
            assert isinstance(pick, range)
            spaced += [(pick.step * strides[axis], len(pick))] if len(pick) > 1 else []
        return all(a == b * count for (a, _), (b, count) in itertools.pairwise(spaced))

    def shows_the_same(self, other: object) -> bool:
        if not isinstance(other, Window) or other.source is not self.source:
            return False
        return (other.selectors, other.axes) == (self.selectors, self.axes)

    def _turned(self, piece: Array) -> Array:
        """With the axes that a slice of the source has."""
        surplus = piece.ndim - len(self.axes)
        extents = (1,) * -surplus + piece.shape[max(surplus, 0) :]
        if math.prod(extents) != piece.size or any(extents[place] != 1 for place in self.added):
            raise ArgumentError(f"set: a value of shape {piece.shape} does not fit the selection")
        selectors: list[Any] = [0] * max(surplus, 0)
        for place, axis in enumerate(self.axes):
            if place >= -surplus:
                selectors.append(0 if axis == NEW_AXIS else (None, None, 1))
            elif axis != NEW_AXIS:
                selectors.append(None)
        piece = _core.slice(piece, selectors)
        if self.order is None:
            return piece
        return _core.transpose(piece, [self.order.index(axis) for axis in range(piece.ndim)])

    def store(self, piece: Operand) -> None:
        if isinstance(piece, sw.Array) and (self.order is not None or self.added):
            piece = self._turned(piece)
        modify(
            self.source, lambda to: _core.set(to, self.selectors, make_room(to, piece, self.ranged))
        )


class Reshaped(View):
    """The same elements in another shape."""

    __slots__ = ("shape", "split")

    def __init__(
        self, source: Array, shape: Sequence[int], split: _core.Split | None = None
    ) -> None:
        super().__init__(source)
        self.shape, self.split = shape, split

    def select(self, source: Array) -> Array:
        piece = _core.reshape_view(source, self.shape)
        if self.split is None or piece.split == sw.Split(self.split):
            return piece
        return _core.redistribute_to(piece, self.split)

    def communicates(self, source: Array) -> bool:
        return True

    def store(self, piece: Array) -> None:
        modify(self.source, lambda to: assign(to, _core.reshape(piece, to.shape)))

    def modify(self, owner: Array, change: Change) -> None:
        source, self.kept = self.source, None
        piece = self.read()
        if source._view is not None or (_core.is_borrowed(source) and not _core.is_borrowed(piece)):
            piece = _core.alias(piece)
            change(piece)
            return self.store(piece)
        # The two change roles, so that further writes need not go through both shapes.
        former = Reshaped(owner, source.shape, source._split())
        former.root_layout = piece._layout
        _core.hold(owner, piece)
        _core.stand_for(source, source, former)
        self.kept = None
        del piece
        change(owner)
        return None


class Shard(View):
    """This rank's part of a split array."""

    __slots__ = ()

    def select(self, source: Array) -> Array:
        return _core.local(source)

    def store(self, piece: Array) -> None:
        modify(self.source, lambda to: _core.set_shard(to, piece))


class Part(View):
    """The real or the imaginary part of a complex array."""

    __slots__ = ("is_real",)

    def __init__(self, source: Array, is_real: bool) -> None:
        super().__init__(source)
        self.is_real = is_real

    def select(self, source: Array) -> Array:
        return (_core.real if self.is_real else _core.imag)(source)

    def store(self, piece: Array) -> None:
        real, imag = (
            (piece, sw.imag(self.source)) if self.is_real else (sw.real(self.source), piece)
        )
        # A product with 1j would make a NaN of the real part too.
        turned = sw.where(sw.isnan(imag), complex(0, math.nan), imag * 1j)
        for end in (math.inf, -math.inf):
            turned = sw.where(imag == end, complex(0, end), turned)
        modify(self.source, lambda to: assign(to, real + turned))
