"""Files that all ranks read and write together: HDF5, netCDF, Zarr and NumPy's."""

from __future__ import annotations

import operator
import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias, TypedDict

import numpy as np
from numpy.typing import DTypeLike

from . import _core
from ._arguments import ShapeLike, choice, integer, integers, optional_integers
from ._array import Array
from ._communicator import Communicator, _changeable
from ._convert import ArrayLike, host_array, snapshot, value
from ._devices import DeviceLike, native_device
from ._dtypes import number_of, optional_number_of
from ._entries import EntryInfo, entry_from
from ._errors import ArgumentError, _refusal
from ._grid import Split, SplitLike
from ._runtime import world
from ._trees import flatten, paths, rebuild, tree_leaves
from ._views import modify

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["File", "ReadOptions", "WriteOptions", "load", "load_tree", "save", "write_xdmf"]

_Path: TypeAlias = "str | bytes | os.PathLike[str] | os.PathLike[bytes]"
_FORMATS = ("hdf5", "npy", "netcdf3", "npz", "zarr")


class WriteOptions(TypedDict, total=False):
    """The keywords of the calls that make a dataset."""

    gzip: int
    """From 1 to 9: compress at this level."""
    zstd: int
    """From 1 to 22: the same with Zstandard."""
    chunks: ShapeLike | None
    """The box of values that is stored and compressed as a unit."""
    shards: ShapeLike | None
    """In Zarr, the box of chunks that share one file."""
    checksum: bool
    """Store a checksum with each chunk."""
    overwrite: bool
    """Replace the dataset of that name."""
    root: int | None
    """Store this rank's unsplit array. The other ranks may pass None."""
    dimensions: Sequence[str]
    """The names of the axes, as netCDF's dimensions."""


class ReadOptions(TypedDict, total=False):
    """The keywords of the calls that read a dataset."""

    split: SplitLike | None
    """The axis to split, which is 0 by default; a Split; or None for the whole on every rank."""
    partition: _core.Partition | None
    """The sizes of the ranks' parts of the split axis, which are balanced by default."""
    selection: Any
    """Integers and slices, such as `numpy.s_[2:, 0]`. Only that part is read."""
    dtype: DTypeLike | None
    """Convert the values to this dtype."""
    device: DeviceLike | None
    """Where the array is put, if not on the default device."""
    unpack: bool | None
    """Whether to apply netCDF's scale, offset and missing values. By default the file decides."""
    join_axis: int | None
    """The axis along which the files of a pattern are joined."""
    allow_external: bool
    """Read values that are stored outside the file's folder. Set it only for a file you trust."""
    streamed: bool
    """Leave the values in the file. Operations then take them a tile at a time."""
    tile: int | None
    """The usual number of values in such a tile."""


def _check_keywords(given: Mapping[str, Any], known: Mapping[str, Any], *refused: str) -> None:
    names = [name for name in known if name not in refused]
    for name in given:
        if name not in names:
            raise _refusal(TypeError, f"there is no option {name!r}; there are {', '.join(names)}")


def _writing(options: WriteOptions, *refused: str) -> tuple[Any, ...]:
    _check_keywords(options, WriteOptions.__annotations__, *refused)
    names = options.get("dimensions", ())
    return (
        integer(options.get("gzip", 0)),
        optional_integers(options.get("chunks")),
        bool(options.get("overwrite")),
        bool(options.get("checksum")),
        options.get("root"),
        [names] if isinstance(names, str) else list(names),
        integer(options.get("zstd", 0)),
        optional_integers(options.get("shards")),
    )


def _selector(item: Any) -> Any:
    if isinstance(item, slice):
        start, stop = (None if end is None else integer(end) for end in (item.start, item.stop))
        return start, stop, 1 if item.step is None else integer(item.step)
    if item is None or item is Ellipsis:
        return item
    if isinstance(item, bool) or np.ndim(item) > 0:
        raise _refusal(IndexError, "a selection from a file holds integers, slices and an ellipsis")
    return integer(item)


def _leaf_names(tree: Any) -> list[str]:
    names = ["/".join(map(str, path)) for path in paths(tree)]
    if len(set(names)) < len(names):
        raise ArgumentError("two leaves of the tree would have the same name in the file")
    return names


def _nested(leaves: dict[str, Array]) -> dict[str, Any]:
    tree: dict[str, Any] = {}
    for name, leaf in leaves.items():
        *groups, last = name.split("/")
        branch = tree
        for group in groups:
            branch = branch.setdefault(group, {})
        branch[last] = leaf
    return tree


class File:
    """An HDF5, netCDF or MATLAB 7.3 file, a Zarr store, or a .npy or .npz file.

    The mode is "r", "w" for a new file that replaces the old one at `commit`, or "a" to keep what
    the file holds. A path that ends in ".npy", ".nc" or ".zarr" is written in that format, and any
    other as HDF5. A path with wildcards is read as its files joined.

    Every call is Collective unless it says otherwise. Nothing changes on disk until `commit`. A
    `with` block commits if it ends well, and otherwise drops the changes.

    `in_place` updates the file under a journal, and not a copy of it. `collective`, `hints` and
    `slab_bytes` tune the transfers. With `background`, a write returns once it holds the values,
    and `commit` waits until a thread has stored them.
    """

    __module__ = "shardwise"

    def __init__(
        self,
        path: _Path | _core.File,
        mode: str = "r",
        *,
        comm: Communicator | None = None,
        in_place: bool = False,
        collective: bool = False,
        hints: Mapping[str, object] | None = None,
        slab_bytes: int | None = None,
        background: bool = False,
    ) -> None:
        self._open: _core.File | None = None
        self.comm = world() if comm is None else Communicator(comm)
        self._writes = bool(choice("File: the mode", mode, ("r", "w", "a")))
        if not isinstance(path, _core.File):
            texts = {key: str(hint) for key, hint in (hints or {}).items()}
            tuning = (bool(in_place), bool(collective), texts, slab_bytes, bool(background))
            path = _core.open_file(self.comm._native, os.fspath(path), mode, *tuning)
        self._open = path

    @classmethod
    def open(cls, path: _Path, **options: Any) -> File:
        """`File(path, "r")`."""
        return cls(path, "r", **options)

    @classmethod
    def create(cls, path: _Path, **options: Any) -> File:
        """`File(path, "w")`."""
        return cls(path, "w", **options)

    @classmethod
    def update(cls, path: _Path, **options: Any) -> File:
        """`File(path, "a")`."""
        return cls(path, "a", **options)

    @property
    def _native(self) -> _core.File:
        if self._open is None:
            raise ArgumentError("File: it has been closed; open the file again")
        return self._open

    def commit(self) -> None:
        """Makes all changes so far durable, at one stroke. More changes may follow."""
        self._native.commit()

    def discard(self) -> None:
        """Local. Closes the file, and drops the changes that are not committed."""
        if self._open is not None:
            self._open.discard()
        self._open = None

    def close(self) -> None:
        """Commits the changes, if it was opened for writing, and closes the file."""
        try:
            if self._writes and self._open is not None:
                self.commit()
        finally:
            self.discard()

    def __enter__(self) -> File:
        return self

    def __exit__(self, kind: object, *exception: object) -> None:
        if kind is None:
            self.close()
        self.discard()

    def __del__(self) -> None:
        if getattr(self, "_open", None) is not None:
            self._native.drop()

    # ---- Looking

    @property
    def format(self) -> str:
        """Local. It is "hdf5", as netCDF-4 is too, "netcdf3", "zarr", "npy" or "npz"."""
        return _FORMATS[self._native.format()]

    def contains(self, name: str) -> bool:
        """Whether there is a group, a dataset or a link of that name, as `name in file` asks."""
        return self._native.contains(name)

    __contains__ = contains

    def list(self, group: str = "/") -> Sequence[str]:
        """The names of a group's members, sorted."""
        return [*self._native.list(group)]

    def info(
        self, name: str = "", *, unpack: bool | None = None, join_axis: int | None = None
    ) -> EntryInfo:
        """What a name stands for: its kind, shape, dtype, storage and attributes' keys."""
        return entry_from(self._native.entries(name, False, unpack, join_axis)[0])

    def walk(
        self, name: str = "/", *, unpack: bool | None = None, join_axis: int | None = None
    ) -> Sequence[EntryInfo]:
        """The `info` of `name` and of everything under it, depth first and sorted."""
        return [entry_from(each) for each in self._native.entries(name, True, unpack, join_axis)]

    def attribute(self, name: str, key: str) -> str | Array:
        """Text, or numbers as a local array on the host. Several strings come one a line."""
        return self._native.attribute(name, key)

    def dimensions(self, group: str = "/") -> dict[str, int]:
        """The lengths of the dimensions that an array in the group can name."""
        return self._native.dimensions(group)

    # ---- Reading

    def _read(self, name: str, rank: int | None, options: ReadOptions) -> Array:
        _check_keywords(options, ReadOptions.__annotations__)
        split, selection = options.get("split", 0), options.get("selection")
        split = Split(split) if isinstance(split, Communicator) else split
        axis = None if split is None else 0 if isinstance(split, Split) else operator.index(split)
        items = selection if isinstance(selection, tuple) else (selection,)
        how = optional_number_of(options.get("dtype")), native_device(options.get("device"))
        return self._native.read(
            *(name, rank, (*how, split._native if isinstance(split, Split) else None), axis),
            options.get("partition"),
            None if selection is None else [_selector(item) for item in items],
            *(bool(options.get("allow_external")), options.get("unpack"), options.get("join_axis")),
            *(bool(options.get("streamed")), options.get("tile")),
        )

    def read(self, name: str = "", **options: Unpack[ReadOptions]) -> Array:
        """The values as the format's own readers give them, split on axis 0 by default."""
        return self._read(name, None, options)

    def read_per_rank(self, name: str, rank: int, **options: Unpack[ReadOptions]) -> Array:
        """The piece that `rank` gave to `write_per_rank`. Each caller may name another rank."""
        return self._read(name, rank, options)

    def read_block(
        self,
        name: str,
        piece: Any,
        global_shape: ShapeLike,
        offset: ShapeLike,
        *,
        allow_external: bool = False,
        unpack: bool | None = None,
        join_axis: int | None = None,
    ) -> None:
        """Fills an unsplit array, ours or NumPy's, from `offset` on. Blocks may overlap."""
        block = (name, integers(global_shape), integers(offset), bool(allow_external))
        own = self.comm._checked(lambda: _changeable(piece))
        modify(own, lambda to: self._native.read_block(to, *block, unpack, join_axis))

    def read_tree(
        self,
        group: str,
        *,
        like: Any = None,
        device: DeviceLike | None = None,
        allow_external: bool = False,
        unpack: bool | None = None,
    ) -> Any:
        """Every dataset under a group, as nested dicts, or in the structure of the tree `like`."""
        leaves = self._native.read_tree(group, native_device(device), bool(allow_external), unpack)
        if like is None:
            return _nested(leaves)
        names = _leaf_names(like)
        if differing := sorted(set(names) ^ set(leaves)):
            raise ArgumentError(f"read_tree: only one of {group!r} and `like` has {differing[0]!r}")
        return rebuild(flatten(like, []), map(leaves.__getitem__, names))

    # ---- Writing

    def write(self, name: str, x: ArrayLike | None, **options: Unpack[WriteOptions]) -> None:
        """Stores a split array, or one that is the same on all ranks, as one dataset."""
        self._native.write(name, self.comm._piece(x, options.get("root")), _writing(options))

    def write_per_rank(self, name: str, x: ArrayLike, **options: Unpack[WriteOptions]) -> None:
        """Stores each rank's own elements, of any shape and dtype, as `name`/RANK."""
        self._native.write_per_rank(name, self.comm._piece(x), _writing(options))

    def write_block(
        self,
        name: str,
        piece: ArrayLike,
        global_shape: ShapeLike,
        offset: ShapeLike,
        **options: Unpack[WriteOptions],
    ) -> None:
        """Stores one dataset from each rank's block of it. They may not overlap or leave a gap."""
        block = integers(global_shape), integers(offset)
        self._native.write_block(name, self.comm._piece(piece), *block, _writing(options))

    def write_tree(self, group: str, tree: Any, **options: Unpack[WriteOptions]) -> None:
        """Stores each leaf of nested dicts, lists and tuples as the dataset `group`/KEY/KEY..."""
        leaves = self.comm._checked(
            lambda: dict(zip(_leaf_names(tree), map(value, tree_leaves(tree)), strict=True))
        )
        self._native.write_tree(group, leaves, _writing(options))

    def append(
        self,
        name: str,
        x: ArrayLike | None,
        *,
        axis: int = 0,
        packed: bool = False,
        **options: Unpack[WriteOptions],
    ) -> None:
        """Adds `x` at the end of an axis, and makes the dataset if there is none."""
        piece, how = (
            self.comm._piece(x, options.get("root")),
            _writing(options, "overwrite", "shards"),
        )
        self._native.append(name, piece, axis, bool(packed), how)

    def truncate(self, name: str, extent: int, *, axis: int = 0) -> None:
        """Shortens an axis of a dataset that `append` made to its first `extent` entries."""
        self._native.truncate(name, extent, axis)

    def declare(
        self, name: str, shape: ShapeLike, dtype: DTypeLike, **options: Unpack[WriteOptions]
    ) -> None:
        """Makes a dataset for `write_region` to fill. `commit` refuses it until it is full."""
        self._native.declare(name, integers(shape), number_of(dtype), _writing(options))

    def write_region(
        self, name: str, x: ArrayLike | None, offset: ShapeLike, *, root: int | None = None
    ) -> None:
        """Stores an array in a declared dataset, from `offset` on. Regions may not overlap."""
        self._native.write_region(name, self.comm._piece(x, root), integers(offset), root)

    def create_group(self, name: str) -> None:
        """Makes a group, unless it is there."""
        self._native.create_group(name)

    def remove(self, name: str) -> None:
        """Removes a dataset, a link, or a group with all that it holds."""
        self._native.remove(name)

    def set_attribute(self, name: str, key: str, value: str | ArrayLike) -> None:
        """Sets an attribute of a dataset or group to text or numbers. All ranks give the same."""
        if isinstance(value, str | bytes):
            text = value if isinstance(value, str) else value.decode()
            return self._native.set_attribute(name, key, None, text)
        numbers = self.comm._checked(lambda: snapshot(host_array(value), native_device("cpu")))
        return self._native.set_attribute(name, key, numbers, "")

    def copy_attributes(
        self,
        name: str,
        source: File,
        source_name: str,
        *,
        exclude: Sequence[str] = (),
        packed: bool | None = None,
    ) -> Sequence[str]:
        """Gives `name` the attributes of another file's entry, and returns the keys left out."""
        return self._native.copy_attributes(name, source._native, source_name, exclude, packed)


def load(
    path: _Path, name: str = "", *, comm: Communicator | None = None, **options: Unpack[ReadOptions]
) -> Array:
    """Collective. One dataset of a file, split on axis 0 by default.

    A .npy file takes no name. `ReadOptions` lists the other keywords.
    """
    with File(path, comm=comm) as file:
        return file.read(name, **options)


def save(
    path: _Path,
    name: str,
    x: Any,
    *,
    comm: Communicator | None = None,
    **options: Unpack[WriteOptions],
) -> None:
    """Collective. Adds an array, or a dict or list of them as a group, to a file that may be new.

    The file changes at one stroke. A .npy file takes the name "". `WriteOptions` lists the other
    keywords.
    """
    if comm is None and isinstance(x, Array) and x.layout == "split":
        comm = x.communicator
    with File(path, "a", comm=comm) as file:
        is_tree = isinstance(x, dict) or (
            isinstance(x, list | tuple)
            and any(isinstance(leaf, Array) and leaf.ndim > 0 for leaf in tree_leaves(x))
        )
        if (root := options.get("root")) is not None:
            is_tree = file.comm._share(lambda: is_tree, root)
        (file.write_tree if is_tree else file.write)(name, x, **options)


def load_tree(path: _Path, group: str, *, comm: Communicator | None = None, **options: Any) -> Any:
    """Collective. `File.read_tree` of a group."""
    with File(path, comm=comm) as file:
        return file.read_tree(group, **options)


def write_xdmf(
    data: _Path,
    description: _Path,
    *,
    comm: Communicator | None = None,
    fields: Sequence[str] = (),
    time: str | None = None,
    origin: Sequence[float] = (),
    spacing: Sequence[float] = (),
) -> None:
    """Collective. Describes the fields of an HDF5 file to ParaView and VisIt, as a time series."""
    _core.write_xdmf((comm or world())._native, data, description, fields, time, origin, spacing)
