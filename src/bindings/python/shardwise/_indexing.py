"""NumPy's indexing, in terms of windows, masks and arrays of indices."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

import shardwise as sw

from . import _core
from ._convert import Operand, operand, value
from ._errors import ArgumentError, _refusal
from ._variable import Variable
from ._views import NEW_AXIS, SPLIT, Window, begin_write, make_room, modify

if TYPE_CHECKING:
    from ._array import Array

ALL = slice(None)


def _array_index(item: Any, x: Array) -> Array:
    if not isinstance(item, sw.Array) and np.shape(item) == (0,) and not hasattr(item, "dtype"):
        item = np.zeros(0, np.int64)
    try:
        index = value(item, x._device)
    except TypeError:
        index = None
    if index is None or index.dtype.kind not in "biu":
        what = (
            type(item).__name__ if index is None or index.ndim == 0 else f"array of {index.dtype}"
        )
        raise _refusal(
            IndexError,
            f"an index is an integer, a slice, ..., None, or an array of integers or bools; "
            f"this is a {what}",
        )
    return index


def _items(x: Array, key: Any) -> tuple[list[Any], int, bool]:
    """The key's items, how many axes they leave, and whether an array is among them."""
    items = list(key) if isinstance(key, tuple) else [key]
    left, ellipses, is_advanced = x.ndim, 0, False
    for place, item in enumerate(items):
        if type(item) is slice or type(item) is int:
            left -= 1
        elif item is Ellipsis:
            ellipses += 1
        elif isinstance(item, int | np.integer) and not isinstance(item, bool):
            items[place] = operator.index(item)
            left -= 1
        elif item is not None:
            items[place] = index = _array_index(item, x)
            left -= index.ndim if index.dtype == bool else 1
            is_advanced = True
    if ellipses > 1:
        raise _refusal(IndexError, "an index may have only one ellipsis")
    if left < 0:
        message = f"too many indices: {x.ndim - left} for an array of shape {x.shape}"
        raise _refusal(IndexError, message)
    return items, left, is_advanced


def _window(x: Array, items: Sequence[Any], left: int) -> Window:
    source, picks, old = Window.parts_of(x)
    axes: list[int] = []
    place = 0
    for item in items:
        if item is None:
            axes.append(NEW_AXIS)
            continue
        if item is Ellipsis:
            axes += old[place : place + left]
            place += left
            continue
        axis = old[place]
        extent = range(1) if axis == NEW_AXIS else picks[axis]
        try:
            pick = extent[item]
        except IndexError:
            message = f"index {item} is out of range for axis {place} of shape {x.shape}"
            raise _refusal(IndexError, message) from None
        place += 1
        if type(item) is slice:
            axes.append(axis)
        if axis != NEW_AXIS:
            picks[axis] = pick
        elif pick == range(0):
            # Nothing can be written through it, so any source will do.
            return _window(_core.alias(value(x)), items, left)
    window = Window(source, picks, axes + old[place:])
    if source._layout == SPLIT:
        _core.expect_common_index(repr(window.selectors), source)
    return window


def permuted(x: Array, order: Sequence[int]) -> Array:
    """A view whose axis i is axis `order[i]` of `x`."""
    source, picks, axes = Window.parts_of(x)
    return Window(source, picks, [axes[axis] for axis in order]).show()


class _Advanced:
    """A key with arrays: `indices` apply to the consecutive axes of `view` from `axis` on."""

    def __init__(self, x: Array, items: Sequence[Any], left: int) -> None:
        basic: list[Any] = []
        taken: list[int] = []
        self.indices: list[Array] = []
        place = 0
        for item in items:
            if not isinstance(item, sw.Array):
                basic.append(item)
                place += left if item is Ellipsis else type(item) is not int
                continue
            is_mask = item.dtype == bool
            count = max(item.ndim, 1) if is_mask else 1
            is_flag = is_mask and item.ndim == 0
            basic += [None] if is_flag else [ALL] * count
            self.indices.append(_core.expand_dims(item, [0]) if is_flag else item)
            taken += range(place, place + count)
            place += count
        is_whole = all(item is Ellipsis or item == ALL for item in basic)
        self.view = x if is_whole else _window(x, basic, left).show()
        self._check_masks(taken)

        # As in NumPy, integers count as arrays here, and what stands apart goes to the front.
        places = [p for p, item in enumerate(items) if isinstance(item, sw.Array | int)]
        self.axis = taken[0] if places[-1] - places[0] < len(places) else 0
        if taken != list(range(self.axis, self.axis + len(taken))):
            others = [axis for axis in range(self.view.ndim) if axis not in taken]
            self.view = permuted(self.view, taken + others)

    def _check_masks(self, taken: Sequence[int]) -> None:
        extents = tuple(self.view.shape[axis] for axis in taken)
        for index in self.indices:
            count = index.ndim if index.dtype == bool else 1
            # As in NumPy, an axis of no entries fits any extent.
            pairs = zip(index.shape, extents, strict=False)
            if index.dtype == bool and any(own not in (0, extent) for own, extent in pairs):
                message = f"a mask of shape {index.shape} does not match axes of {extents[:count]}"
                raise _refusal(IndexError, message)
            extents = extents[count:]

    def lone_mask(self) -> Array | None:
        first = self.indices[0]
        return first if len(self.indices) == 1 and first.dtype == bool and first.size else None

    def integers(self) -> list[Array]:
        found: list[Array] = []
        for index in self.indices:
            found += _core.nonzero(index) if index.dtype == bool else [index]
        try:
            np.broadcast_shapes(*(index.shape for index in found))
        except ValueError:
            shapes = ", ".join(str(index.shape) for index in found)
            raise _refusal(IndexError, f"indices of shapes {shapes} do not broadcast") from None
        return found


def get_item(x: Array, key: Any) -> Array:
    items, left, is_advanced = _items(x, key)
    if not is_advanced:
        window = _window(x, items, left)
        if window.axes or Ellipsis in items:
            return window.show()
        # One element is a copy, as NumPy's scalar is. Computing it lets go of the source.
        element = _core.copy(window.read())
        _core.evaluate([element])
        return element
    chosen = _Advanced(x, items, left)
    mask, source = chosen.lone_mask(), value(chosen.view)
    if mask is not None and chosen.axis == 0:
        return _core.masked(source, mask)
    if mask is not None and mask.ndim == 1:
        return _core.compress(mask, source, chosen.axis)
    return _core.indexed(source, chosen.integers(), chosen.axis)


def assigned(given: Any, target: Array) -> Operand:
    """What NumPy would store of `given`, or its refusal."""
    if isinstance(given, Variable) and target.dtype.kind in "iu":
        given = float(given)
    if type(given) is float and target.dtype.kind in "iu":
        given = int(given)
    if type(given) is complex and target.dtype.kind not in "cb":
        raise _refusal(TypeError, f"an array of {target.dtype} cannot take a complex number")
    return operand(given, target)


def set_item(x: Array, key: Any, given: Any) -> None:
    begin_write(x)
    items, left, is_advanced = _items(x, key)
    if not is_advanced:
        window = _window(x, items, left)
        # `x[key] += y` ends by storing the view that it has just changed.
        if not (isinstance(given, sw.Array) and window.shows_the_same(given._view)):
            window.store(assigned(given, x))
        return
    chosen = _Advanced(x, items, left)
    mask, piece = chosen.lone_mask(), assigned(given, x)
    if mask is None or chosen.axis != 0:
        indices = chosen.integers()
        modify(chosen.view, lambda to: _core.set_indexed(to, indices, piece, chosen.axis))
        return

    def store(to: Array) -> None:
        own: Any = make_room(to, mask, range(mask.ndim))
        places = [0, *range(mask.ndim, to.ndim)]
        _core.set_masked(to, own, make_room(to, piece, places))

    modify(chosen.view, store)


def combine_at(combine: Callable[..., object], x: Array, key: Any, given: Any, axis: int) -> None:
    """`numpy.add.at` and its kin."""
    if not isinstance(x, sw.Array):
        raise ArgumentError(f"only a Shardwise array is changed in place, not a {type(x).__name__}")
    begin_write(x)
    key = (ALL,) * axis + (key if isinstance(key, tuple) else (key,))
    items, left, is_advanced = _items(x, key)
    if is_advanced:
        chosen = _Advanced(x, items, left)
    else:
        chosen = _Advanced(_window(x, items, left).show(), [value(True, x._device)], 0)
    indices, piece = chosen.integers(), operand(given, x)
    modify(chosen.view, lambda to: combine(to, indices, piece, chosen.axis))
