"""Whole netCDF and Zarr datasets, as xarray's.

Rank 0 leaves coordinates, text, times and attributes to xarray, so they mean what they do there.
All ranks read and write the numeric data variables.
"""

from __future__ import annotations

import os
import warnings
from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _core
from ._array import Array
from ._communicator import Communicator
from ._convert import value
from ._devices import DeviceLike
from ._dtypes import NAMES
from ._errors import ArgumentError
from ._files import File, _Path
from ._grid import Grid, Split
from ._runtime import world

if TYPE_CHECKING:
    import xarray

__all__ = ["open_dataset", "save_dataset"]

# How the numbers were stored, which says nothing of the values that they were read as.
_PACKING = ("dtype", "scale_factor", "add_offset", "_FillValue", "missing_value", "_Unsigned")
_MEANING = (*_PACKING, "units", "calendar", "coordinates")
# Readers would take the values outside these for missing.
_RANGES = ("valid_range", "valid_min", "valid_max")


def _outline(
    files: Sequence[str], format: str, group: str | None, along: Any, **options: Any
) -> Any:
    """The dataset without its numeric data variables; those variables' labels; the names' order."""
    import xarray as xr

    if format == "zarr":
        options = {"engine": "zarr", "consolidated": False} | options
    parts, large = [], {}
    order: list[Hashable] = []
    for path in files:
        with xr.open_dataset(path, group=group, **options) as whole:
            order = order or list(whole.data_vars)
            for name, each in whole.data_vars.items():
                if each.dtype.kind in "biufc" and each.ndim > 0 and name not in large:
                    large[name] = (each.dims, each.dtype, each.attrs, each.encoding)
            parts.append(whole.drop_vars(large, errors="ignore").load())
    if len(parts) > 1 and along in parts[0].dims:
        joined = xr.concat(
            parts, along, data_vars="minimal", coords="minimal", compat="equals", join="exact"
        )
        parts = [joined]
    parts[0].set_close(None)
    return parts[0], large, order


def _split_of(dimensions: Sequence[Hashable], names: Sequence[Hashable], grid: Grid | None) -> Any:
    axes = [dimensions.index(name) if name in dimensions else None for name in names]
    if all(axis is None for axis in axes):
        return None
    return axes[0] if grid is None else Split(grid, axes)


def open_dataset(
    path: _Path,
    *,
    split: Hashable | Sequence[Hashable] = 0,
    grid: Grid | None = None,
    group: str | None = None,
    comm: Communicator | None = None,
    device: DeviceLike | None = None,
    streamed: bool = False,
    **options: Any,
) -> xarray.Dataset:
    """Collective. A netCDF file, a Zarr store or the files of a pattern, as an xarray Dataset.

    Numeric data variables are read as Shardwise arrays, split along the dimension that `split`
    names; one without it is whole on every rank. A number counts among the dimensions of the
    largest variable, and None splits nothing. A tuple of names is split over `grid`, by default
    as square as it can be. With `streamed`, the values stay in the files. Other options, such
    as `drop_variables`, go to `xarray.open_dataset`.

    Rank 0 leaves coordinates, times, text and attributes to xarray, which needs netCDF4 or zarr
    for that. Data variables are read as `load` reads them, so `valid_range` and netCDF's default
    fill value mark missing values, which xarray alone does not do.

    xarray refuses indexing by several index arrays at once for any array API library. Its
    `polyfit` of data with NaNs fits each rank's columns with NumPy, and gathers the coefficients.
    """
    import xarray as xr

    ranks = comm or (world() if grid is None else grid.comm)
    prefix = "" if group is None else group.strip("/") + "/"
    unpack = False if False in (options.get("mask_and_scale"), options.get("decode_cf")) else None
    with File(path, comm=ranks) as file:
        files = _core.expand_pattern(ranks._native, os.fspath(path))
        entries = (
            [each for each in file.walk("/" + prefix) if each.kind == "dataset"]
            if files[1:]
            else []
        )
        along = next(
            (
                e.dimensions[e.join_axis]
                for e in entries
                if e.join_axis is not None and e.dimensions
            ),
            None,
        )
        format = file.format
        small, large, order = ranks._share(lambda: _outline(files, format, group, along, **options))
        infos = {name: file.info(prefix + name, unpack=unpack) for name in large}

        names = list(split) if isinstance(split, tuple | list) else [split]
        if infos:
            largest = large[max(infos, key=lambda name: np.prod(infos[name].shape, dtype=float))][0]
            names = [largest[name] if isinstance(name, int) else name for name in names]
            known = dict.fromkeys(
                [*small.dims, *(each for labels in large.values() for each in labels[0])]
            )
            if unknown := [name for name in names if name is not None and name not in known]:
                raise ArgumentError(
                    f"open_dataset: there is no dimension {unknown[0]!r}; there are {list(known)}"
                )
        if grid is None and len(names) > 1:
            grid = Grid(ranks, [0] * len(names))

        variables = {}
        for name, (dimensions, dtype, attributes, encoding) in large.items():
            data = file.read(
                prefix + name,
                split=_split_of(dimensions, names, grid),
                device=device,
                unpack=unpack,
                streamed=streamed,
            )
            applied = packing.attributes if (packing := infos[name].packing) else ()
            variables[name] = xr.Variable(
                dimensions,
                data != 0 if dtype.kind == "b" else data,
                {key: each for key, each in attributes.items() if key not in applied},
                {key: each for key, each in encoding.items() if key not in _PACKING},
            )
    held = {name: variables[name] if name in variables else small[name].variable for name in order}
    dataset = xr.Dataset(held, small.coords, small.attrs)
    dataset.encoding = small.encoding
    return dataset


def _write_outline(small: xarray.Dataset, path: str) -> None:
    with warnings.catch_warnings():
        # Zarr warns that its own way to store text is not yet in the standard.
        warnings.filterwarnings("ignore", ".*Zarr V3 specification")
        if path.endswith(".zarr"):
            # The codecs that a store of Zarr 2 was read with mean nothing in Zarr 3.
            for each in small.variables.values():
                each.encoding = {
                    key: each.encoding[key] for key in _MEANING if key in each.encoding
                }
            small.to_zarr(path, zarr_format=3, consolidated=False)
        else:
            small.to_netcdf(path, format="NETCDF4", auto_complex=True)


def _lies_outside(x: Array, key: str, bounds: Any) -> bool:
    ends = np.ravel(bounds).tolist()
    below = x < ends[0] if key != "valid_max" else False
    above = x > ends[-1] if key != "valid_min" else False
    return bool(np.any(below | above))


def save_dataset(
    path: _Path,
    dataset: xarray.Dataset | xarray.DataArray,
    *,
    comm: Communicator | None = None,
    gzip: int = 0,
    zstd: int = 0,
) -> None:
    """Collective. Writes an xarray Dataset as netCDF-4, or as Zarr 3 if the path ends in ".zarr".

    It replaces the file at one stroke. Shardwise's arrays are written by all ranks, as the values
    that they hold and without packing. Other numbers must be the same on all ranks. A
    `valid_range` that the values break is dropped with a warning, and a list of strings in an
    attribute is joined by new lines.
    """
    import tempfile

    import xarray as xr

    whole = dataset.to_dataset() if isinstance(dataset, xr.DataArray) else dataset
    variables, attributes = xr.conventions.encode_dataset_coordinates(whole)
    large = {str(name): each for name, each in variables.items() if isinstance(each.data, Array)}
    split = [each.data for each in large.values() if each.data.layout == "split"]
    ranks = comm or (split[0].communicator if split else world())
    others = {name: each for name, each in variables.items() if name not in large}
    for each in others.values():
        if each.dtype.kind in "biufc" and each.dtype.name in NAMES:
            _core.expect_common_array("save_dataset", value(each.values), ranks._native)
    small = xr.Dataset(others, attrs=attributes).copy()
    unlimited = [name for name in whole.encoding.get("unlimited_dims", ()) if name in small.dims]
    small.encoding = {"unlimited_dims": unlimited}

    target = os.fsdecode(path)
    is_store = target.rstrip("/").endswith(".zarr") or os.path.isdir(target)
    with tempfile.TemporaryDirectory(prefix="shardwise-") as folder:
        seed = os.path.join(folder, "outline.zarr" if is_store else "outline.nc")
        ranks.collectively(lambda: _write_outline(small, seed) if ranks.rank == 0 else None)
        native = _core.create_from(ranks._native, target, seed)
    with File(native, "w", comm=ranks) as file:
        for name, each in large.items():
            dimensions = [str(dimension) for dimension in each.dims]
            file.write(name, each.data, dimensions=dimensions, gzip=gzip, zstd=zstd)
            for key, attribute in each.attrs.items():
                if key in _RANGES and _lies_outside(each.data, key, attribute):
                    warnings.warn(
                        f"{name} has values outside its {key}, so that is left out", stacklevel=2
                    )
                    continue
                is_texts = isinstance(attribute, list | tuple) and all(
                    isinstance(a, str) for a in attribute
                )
                file.set_attribute(name, key, "\n".join(attribute) if is_texts else attribute)
