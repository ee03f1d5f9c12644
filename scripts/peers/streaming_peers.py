"""Work on files larger than memory as a user of Dask writes it, and a checkpoint of ours.

Usage: streaming_peers.py standardise|anomalies|flat-field|checkpoint FOLDER
Dask's output is synced, as Shardwise's is.
"""

import json
import os
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np


def store(result: Any, path: Path) -> None:
    result.to_hdf5(path, "/z", chunks=None)
    with path.open("rb") as written:
        os.fsync(written.fileno())


def from_hdf5(path: Path, name: str, chunks: Any = "auto") -> Any:
    import dask.array as da
    import h5py

    return da.from_array(h5py.File(path)[name], chunks=chunks)


def standardise(folder: Path) -> None:
    import dask

    x = from_hdf5(folder / "table.h5", "x", ("auto", -1))
    # In one graph, Dask would keep every chunk until the means are known.
    centre, spread = dask.compute(x.mean(0), x.std(0))
    store((x - centre) / spread, folder / "theirs.h5")


def anomalies(folder: Path) -> None:
    import xarray as xr

    tas = xr.open_mfdataset(sorted(folder.glob("tas_*.nc")), chunks={"time": 12}).tas
    tas = tas.assign_coords(month=("time", np.arange(tas.sizes["time"]) % 12))
    climate = tas.groupby("month").mean(skipna=False).compute()
    store((tas.groupby("month") - climate).data, folder / "theirs.h5")


def flat_field(folder: Path) -> None:
    from scipy.ndimage import median_filter

    stack = from_hdf5(folder / "stack.h5", "x", (4, -1, -1))
    dark, flat = (from_hdf5(folder / "stack.h5", name).compute() for name in ("dark", "flat"))
    corrected = (stack.astype("f4") - dark) / (flat - dark)
    store(corrected.map_blocks(median_filter, size=(1, 3, 3), mode="nearest"), folder / "theirs.h5")


def checkpoint(folder: Path) -> None:
    """A solver with 256 MiB of its own memory, which goes on for as long as a plain write takes."""
    import shardwise as sw

    comm = sw.world()
    own = np.full((2**25 // comm.size // 1024, 1024), comm.rank, float)
    block = (len(own) * comm.size, 1024), (len(own) * comm.rank, 0)
    waits: dict[str, list[float]] = {"plain": [], "background": []}
    for _ in range(5):
        for mode, times in waits.items():
            comm.barrier()
            start, solving = time.perf_counter(), 0.0
            with sw.File(folder / "state.h5", "w", background=mode == "background") as file:
                file.write_block("u", own, *block)
                written = time.perf_counter()
                while mode == "background" and solving < 1.5 * waits["plain"][-1]:
                    own[:4096] += 1
                    solving = time.perf_counter() - written
            times.append(float(comm.all_reduce(time.perf_counter() - start - solving, "max")))
            if comm.rank == 0:
                (folder / "state.h5").unlink()
    if comm.rank == 0:
        print(json.dumps({mode: float(np.median(times)) for mode, times in waits.items()}))


if __name__ == "__main__":
    globals()[sys.argv[1].replace("-", "_")](Path(sys.argv[2]))
