"""Files, with h5py and NumPy as the other side."""

import errno
import os
from pathlib import Path

import h5py
import numpy as np
import pytest
from splitting import assert_equal, uneven

import shardwise as sw

A = np.arange(35.0).reshape(7, 5)
pytestmark = pytest.mark.usefixtures("folder")


def stored(name, path="out.h5"):
    with h5py.File(path) as file:
        return file[name][()].tolist()


@pytest.mark.parametrize(
    ("path", "name"), [("a.h5", "g/x"), ("a.nc", "x"), ("a.zarr", "x"), ("a.npy", "")]
)
def test_there_and_back(path, name, comm):
    sw.save(Path(path), name, uneven(A, 1))
    for split in (0, -1, None, sw.Split(sw.Grid(comm, (0, 0)), (1, 0))):
        x = sw.load(path, name, split=split)
        assert_equal(x, A)
        assert (x.split is None) == (split is None)
    part = sw.load(path, name, selection=np.s_[1::2, ..., 3], dtype="int8")
    assert_equal(part, A[1::2, 3].astype("int8"))


def test_a_with_block_commits_only_if_it_ends_well(comm):
    with sw.File.create("out.h5") as file:
        file.write("x", A, gzip=4, chunks=(2, 5), checksum=True)
        file.set_attribute("x", "units", "°C")
        file.set_attribute("x", "range", [0, 34])
    with pytest.raises(ZeroDivisionError), sw.File("out.h5", "a") as file:
        file.write("x", -A, overwrite=True)
        raise ZeroDivisionError
    comm.barrier()
    assert stored("x") == A.tolist() and os.listdir() == ["out.h5"]
    with pytest.raises(ValueError, match="closed"):
        file.read("x")
    with sw.File("out.h5") as file:
        info = file.info("x")
        assert (info.kind, info.shape, info.dtype, info.gzip, info.chunks) == (
            "dataset",
            (7, 5),
            float,
            4,
            (2, 5),
        )
        assert (file.attribute("x", "units"), file.attribute("x", "range").tolist()) == (
            "°C",
            [0, 34],
        )
        assert ("x" in file, "y" in file, file.list(), file.format) == (True, False, ["x"], "hdf5")
        assert [entry.name for entry in file.walk()] == ["/", "/x"]


def test_the_ways_to_write_in_parts(comm):
    rank, size = comm.rank, comm.size
    with sw.File("out.h5", "w") as file:
        for step in range(3):
            file.append("series", uneven(A[None] + step, 1), dimensions=["t", "y", "x"])
        file.truncate("series", 2)
        file.write_block("blocks", np.full((1, 2), rank), (size, 2), (rank, 0))
        file.write_per_rank("own", np.arange(rank + 1))
        file.write("root", A if rank == 0 else None, root=0)
        file.declare("regions", (2, 5), float)
        for row in (1, 0):
            file.write_region("regions", A[row : row + 1], (row, 0))
        file.create_group("gone")
        file.remove("gone")
        piece = np.zeros((2, 2))
        file.read_block("root", piece, A.shape, (rank, 1))
        np.testing.assert_array_equal(piece, A[rank : rank + 2, 1:3])
        assert_equal(file.read_per_rank("own", size - 1), np.arange(size))
        assert file.dimensions() == {"t": 2, "y": 7, "x": 5}
    assert stored("series") == [A.tolist(), (A + 1).tolist()]
    assert (stored("blocks"), stored("regions")) == ([[r, r] for r in range(size)], A[:2].tolist())
    sw.write_xdmf("out.h5", "out.xdmf", fields=["series"])
    assert "out.h5:/series" in Path("out.xdmf").read_text()


def test_a_packed_variable_and_its_attributes(on_root):
    def make():
        with h5py.File("in.h5", "w") as file:
            file["x"] = np.array([2, -1], "int16")
            file["x"].attrs.update(_FillValue=-1, scale_factor=0.5, add_offset=10.0, units="K")

    on_root(make)
    with sw.File("in.h5") as source, sw.File("out.h5", "w") as file:
        assert source.info("x").packing.missing == (-1,)
        assert source.read("x", unpack=False).tolist() == [2, -1]
        file.write("x", source.read("x"))
        assert "scale_factor" in file.copy_attributes("x", source, "x")
        assert list(file.info("x").attributes) == ["units"]
    np.testing.assert_array_equal(stored("x"), [11, np.nan])


def test_trees():
    tree = {"layers": [{"w": uneven(A, 1)}, {"w": A}], "step": 3}
    sw.save("out.h5", "model", tree)
    assert stored("model/layers/1/w") == A.tolist()
    assert list(sw.load_tree("out.h5", "model")["layers"]) == ["0", "1"]
    again = sw.load_tree("out.h5", "model", like=tree)
    assert (again["layers"][0]["w"].split_axis, int(again["step"])) == (1, 3)
    with pytest.raises(ValueError, match="layers"):
        sw.load_tree("out.h5", "model", like={"step": 0})


def test_errors_are_pythons_own_too():
    with pytest.raises(FileNotFoundError, match=r"absent\.h5") as caught:
        sw.load("absent.h5", "x")
    assert isinstance(caught.value, sw.FileError) and caught.value.errno == errno.ENOENT
    sw.save("out.h5", "x", A)
    with pytest.raises(KeyError, match="holds 'x'"):
        sw.load("out.h5", "y")
    with pytest.raises(sw.Error, match="overwrite"):
        sw.save("out.h5", "x", -A)
    with pytest.raises(TypeError, match="gzip"):
        sw.save("out.h5", "y", A, compression="gzip")
    assert stored("x") == A.tolist()
