"""What a file says of a name in it."""

from typing import Any, NamedTuple

from ._dtypes import DType, dtype_of


class Packing(NamedTuple):
    """How a dataset's stored numbers stand for its values, by netCDF's conventions."""

    stored: DType
    numbers: DType
    unpacked: DType
    missing: tuple[float, ...]
    valid_min: float | None
    valid_max: float | None
    scale_factor: float
    add_offset: float
    attributes: tuple[str, ...]


class EntryInfo(NamedTuple):
    """A group or a dataset. Shapes, axes and `dtype` are those that a read gives.

    `kind` is "group", "dataset" or "other". `unreadable` says why a read would be refused, and
    `attributes` says the same for each key; both are empty where all is well.
    """

    name: str
    kind: str
    link: str
    link_target: str
    unreadable: str
    damaged: bool
    attributes: dict[str, str]
    shape: tuple[int, ...]
    dtype: DType | None
    stored_type: str
    storage: str
    fortran_order: bool
    chunks: tuple[int, ...] | None
    filters: tuple[str, ...]
    gzip: int
    zstd: int
    checksum: bool
    unlimited_axes: tuple[int, ...]
    stored_bytes: int
    external_files: tuple[str, ...]
    packing: Packing | None
    dimensions: tuple[str, ...]
    shards: tuple[int, ...] | None
    fields: tuple[str, ...]
    join_axis: int | None


def entry_from(fields: dict[str, Any]) -> EntryInfo:
    fields["kind"] = ("group", "dataset", "other")[fields["kind"]]
    fields["link"] = ("hard", "soft", "external")[fields["link"]]
    fields["storage"] = ("contiguous", "compact", "chunked", "virtual")[fields["storage"]]
    if fields["dtype"] is not None:
        fields["dtype"] = dtype_of(fields["dtype"])
    if (packing := fields["packing"]) is not None:
        fields["packing"] = Packing._make((*map(dtype_of, packing[:3]), *packing[3:]))
    return EntryInfo(**fields)
