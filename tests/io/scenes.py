"""Changes to a file that already holds datasets, and ways to tell what became of it."""

import shutil
from dataclasses import dataclass

import h5py
import numpy as np
import zarr
from playing import COMMIT, by_rank, call, evenly, pretend, random_values

_rng = np.random.default_rng(0)
OLD = {f"d{i}": random_values(_rng, (10, 7)) for i in range(8)}
OLD |= {name: random_values(_rng, (13, 50)) for name in ("series", "packed")}
# A store costs calls for each of its files, so it has few.
OLD_BY_SUFFIX = {
    ".h5": OLD,
    ".npy": {"": OLD["d0"]},
    ".zarr": {name: OLD[name] for name in ("d2", "d7", "packed")},
}


def write_old(path):
    """In HDF5's oldest format, where a ninth name splits a node of the group's index."""
    if path.suffix == ".npy":
        np.save(path, OLD["d0"])
        return
    if path.suffix == ".zarr":
        for name, x in OLD_BY_SUFFIX[".zarr"].items():
            is_series = name == "packed"
            chunks = (300, 50) if is_series else x.shape
            zarr.create_array(
                path, name="g/" * is_series + name, data=x, chunks=chunks, compressors=None
            )
        return
    with h5py.File(path, "w") as file:
        for name, x in OLD.items():
            if name.startswith("d"):
                file[name] = x
            else:
                compression = "gzip" if name == "packed" else None
                file.create_dataset(
                    f"g/{name}",
                    data=x,
                    chunks=(8, 50),
                    maxshape=(None, 50),
                    compression=compression,
                )


def contents(path):
    """Every dataset's shape and bytes, and the root's attributes."""
    if path.suffix == ".npy":
        return described({"": np.load(path)})
    if path.suffix == ".zarr":
        root = zarr.open_group(path, mode="r")
        members = root.members(max_depth=None)
        found = {
            name.removeprefix("g/"): x[...] for name, x in members if isinstance(x, zarr.Array)
        }
        return described(found | {f"@{key}": value for key, value in root.attrs.items()})
    found = {}
    with h5py.File(path) as file:

        def visit(name, item):
            if isinstance(item, h5py.Dataset):
                found[name.removeprefix("g/")] = item[()]

        file.visititems(visit)
        found |= {f"@{key}": value for key, value in file.attrs.items()}
    return described(found)


def snapshot(path):
    """The bytes of a file, or of every file in a folder."""
    if path.is_file():
        return path.read_bytes()
    return {file.relative_to(path): file.read_bytes() for file in path.rglob("*") if file.is_file()}


def described(arrays):
    return {name: (np.shape(x), np.asarray(x).tobytes()) for name, x in arrays.items()}


@dataclass
class Scene:
    name: str
    opening: dict
    changes: list
    new: dict
    file_name: str = "x.h5"
    file_system: str = "real"

    @property
    def needs_recovery(self):
        """Whether other programs may find it broken after a kill, until Shardwise opens it."""
        return self.opening.get("in_place") or self.file_system != "real"

    def prepare(self, folder, template):
        folder.mkdir()
        copy = shutil.copytree if self.file_name.endswith(".zarr") else shutil.copy
        return copy(template / self.file_name, folder / self.file_name)

    def job(self, path):
        pretence = [pretend(self.file_system)] * (self.file_system != "real")
        return [*pretence, {**self.opening, "path": path}, *self.changes, COMMIT]

    def verdict(self, path):
        """Says "old" or "new", and fails for anything else."""
        found = contents(path)
        old = OLD_BY_SUFFIX[path.suffix]
        assert found in (described(old), described(self.new)), f"{path} is neither old nor new"
        return "new" if found == described(self.new) else "old"


def scenes(ranks, rows=20):
    x = random_values(np.random.default_rng(1), (rows, 50))
    plain = call("write", name="ninth", x=evenly(x, ranks))
    packed = call("write", name="ninth", x=evenly(x, ranks, 1), gzip=1, chunks=[rows // 2, 50])
    pieces = np.array_split(x, ranks)
    edits = {
        "add": ([plain], OLD | {"ninth": x}),
        "add compressed": ([packed], OLD | {"ninth": x}),
        "add per rank": (
            [by_rank(call("write_per_rank", name="p", x=piece) for piece in pieces)],
            OLD | {f"p/{rank}": piece for rank, piece in enumerate(pieces)},
        ),
        "append": (
            [call("append", name=f"g/{name}", x=evenly(x, ranks)) for name in ("series", "packed")],
            OLD | {name: np.concatenate([OLD[name], x]) for name in ("series", "packed")},
        ),
        "restart": (
            [
                call("truncate", name="g/packed", extent=3),
                call("append", name="g/packed", x=evenly(x, ranks)),
                call("write", name="d2", x=evenly(-OLD["d2"], ranks), overwrite=True),
                call("remove", name="d7"),
                call("set_attribute", key="step", x=np.array(3)),
            ],
            {name: old for name, old in OLD.items() if name != "d7"}
            | {"packed": np.concatenate([OLD["packed"][:3], x]), "d2": -OLD["d2"], "@step": 3},
        ),
    }
    yield Scene("create", call("create"), [plain], {"ninth": x})
    yield Scene("create npy", call("create"), [{**plain, "name": ""}], {"": x}, "x.npy")
    for name, (changes, new) in edits.items():
        yield Scene(f"{name} in a copy", call("update"), changes, new)
        yield Scene(f"{name} in place", call("update", in_place=True), changes, new)
    behind = {"background": True}
    yield Scene("add in the background", call("update", **behind), *edits["add"])
    yield Scene(
        "restart in place in the background",
        call("update", in_place=True, **behind),
        *edits["restart"],
    )
    yield Scene(
        "zarr in the background", call("create", **behind), [packed], {"ninth": x}, "x.zarr"
    )
    yield Scene("create zarr", call("create"), [packed], {"ninth": x}, "x.zarr")
    changes, new = edits["restart"]
    new = {name: new[name] for name in ("d2", "packed", "@step")}
    yield Scene("restart zarr", call("update"), changes, new, "x.zarr")
    yield Scene(
        "create zarr in three steps", call("create"), [packed], {"ninth": x}, "x.zarr", "gpfs"
    )
    if ranks > 1:
        hinted = call("update", hints={"access_style": "write_once"})
        yield Scene("add with hints", hinted, *edits["add"])
        yield Scene("add collectively", call("update", collective=True), *edits["add"])


def left_beside(path):
    return sorted(other.name for other in path.parent.iterdir() if other != path)
