"""ls, stats, diff, copy and merge, against h5py and NumPy."""

import os
import pty
import select
import subprocess
import warnings
from pathlib import Path

import h5py
import numpy as np
import pytest
from launch import command_line, read, refusal, report, run, write, write_external
from numpy.testing import assert_allclose, assert_array_equal

RNG = np.random.default_rng


def write_packed(path, stored, **attributes):
    with h5py.File(path, "w") as file:
        file["t"] = stored
        file["t"].attrs.update(attributes)


def test_ls():
    with h5py.File("in.h5", "w") as file:
        file.attrs["title"] = "two\nlines \x1b[2J"
        x = file.create_dataset(
            "run/x", data=np.ones((10, 4), ">f4"), chunks=(5, 2), compression=3, shuffle=True
        )
        x.attrs["range"] = [1, 2]
        stored = x.id.get_storage_size()
        file['run/say "hi"\x07'] = np.int8(1)
        file["soft"] = h5py.SoftLink("/run/x")
        file["broken"] = h5py.SoftLink("/absent")
        file["text"] = "words"
    entries = {entry["name"]: entry for entry in report("ls", "in.h5", ranks=2)["entries"]}
    assert list(entries) == [
        "/",
        "/broken",
        "/run",
        '/run/say "hi"\x07',
        "/run/x",
        "/soft",
        "/text",
    ]
    assert entries["/"]["attributes"] == {"title": "two\nlines \x1b[2J"}
    want = {"shape": [10, 4], "dtype": "float32", "chunks": [5, 2], "gzip": 3}
    want |= {
        "filters": ["shuffle", "gzip"],
        "attributes": {"range": [1, 2]},
        "stored_bytes": stored,
    }
    assert {key: entries["/run/x"][key] for key in want} == want
    assert (entries["/soft"]["link"], entries["/soft"]["target"]) == ("soft", "/run/x")
    assert entries["/broken"]["unreadable"]
    assert entries["/text"]["dtype"] is None

    assert run("ls", "in.h5:/run").stdout.splitlines() == [
        "/run/",
        '  say "hi"\\x07  int8 (), 1 B',
        f"  x  big-endian float32 (10, 4), chunks (5, 2), shuffle, gzip 3, {stored} B",
        "    @range = [1 2]",
    ]
    assert run("ls", "in.h5").stdout.startswith(
        "/  HDF5\n  @title = 'two\\x0alines \\x1b[2J'\n  broken"
    )
    np.save("f.npy", np.ones((2, 3), order="F"))
    assert run("ls", "f.npy").stdout == "f.npy  float64 (2, 3), Fortran order, 48 B\n"


def damage(path, offset):
    with open(path, "r+b") as file:
        file.seek(offset)
        file.write(b"\xff" * 16)


@pytest.mark.parametrize("libver", ["earliest", "latest"])
@pytest.mark.parametrize("name", ["/", "/g", "/g/x"])
def test_ls_of_a_damaged_object(name, libver):
    with h5py.File("in.h5", "w", libver=libver) as file:
        file["g/x"] = file["sound"] = [1, 2]
        address = h5py.h5o.get_info(file[name].id).addr
    damage("in.h5", address)
    assert "damaged" in refusal("ls", f"in.h5:{name}", ranks=2)
    done = run("ls", "in.h5", status=2)
    if name != "/":
        assert "sound  int64 (2,)" in done.stdout
        assert f"damaged, first at '{name}'" in done.stderr
        entries = report("ls", "in.h5", status=2)["entries"]
        assert [entry["name"] for entry in entries if entry["damaged"]] == [name]


@pytest.mark.parametrize(
    ("signature", "name"), [(b"HEAP", "/g"), (b"TREE\x00", "/g"), (b"TREE\x01", "/g/x")]
)
def test_ls_of_a_damaged_list_of_members_or_chunks(signature, name):
    with h5py.File("in.h5", "w") as file:
        file["type"] = np.dtype("f4")
        file.create_dataset("g/x", data=np.ones(9), chunks=(2,))
    run("ls", "in.h5")
    damage("in.h5", Path("in.h5").read_bytes().rindex(signature))
    done = run("ls", "in.h5", status=2)
    assert "named datatype" in done.stdout
    assert f"damaged, first at '{name}'" in done.stderr


def with_gaps(x, *gaps):
    for gap in gaps:
        x.flat[RNG(len(gaps)).integers(0, x.size, 40)] = gap
        x = x[::-1].copy()
    return x


SAMPLES = {
    "far from zero": (1e6 + RNG(1).normal(size=(41, 13, 5)), 3),
    "nans": (with_gaps(RNG(2).normal(size=(3, 500)).astype("f4"), np.nan), 4),
    "infinities": (with_gaps(RNG(3).normal(size=700), np.inf, np.nan), 2),
    "large integers": (RNG(4).integers(2**62, 2**64 - 1, 900, dtype="u8"), 2),
    "bool": (RNG(5).random(300) < 0.2, None),
    "complex": (RNG(6).normal(size=(300, 2)).view("c16"), None),
    "float16": (RNG(7).normal(1000, 50, size=900).astype("f2"), None),
}


@pytest.mark.parametrize("sample", SAMPLES)
def test_stats(sample):
    x, ranks = SAMPLES[sample]
    write("in.h5", x=x)
    got = report("stats", "in.h5:/x", "--bins", 7, "--block", 100, ranks=ranks)
    x = np.abs(x) if np.iscomplexobj(x) else x
    wide = x.astype(np.float64)
    assert (got["count"], got["nans"]) == (x.size, np.isnan(x).sum())
    assert got["infinities"] == np.isinf(x).sum()
    with warnings.catch_warnings(action="ignore"):
        want = [np.nanmin(wide), np.nanmax(wide), np.nanmean(wide), np.nanstd(wide)]
    assert_allclose([float(got[key]) for key in ("min", "max", "mean", "std")], want, 1e-10)
    if x.dtype.kind == "u":
        assert (got["min"], got["max"]) == (int(x.min()), int(x.max()))
    counts, edges = np.histogram(wide[np.isfinite(wide)], 7)
    assert got["histogram"]["counts"] == counts.tolist()
    assert_allclose(got["histogram"]["edges"], edges, 1e-14)


def test_stats_at_the_extremes():
    write(
        "in.h5", none=np.zeros((0, 3)), nan=[np.nan] * 3, one=2.5, wide=[-1.7e308, 1.7e308, 1e308]
    )
    for name, count in (("none", 0), ("nan", 3)):
        got = report("stats", f"in.h5:/{name}", ranks=2)
        assert (got["count"], got["nans"], got["histogram"]) == (count, count, None)
        assert {got[key] for key in ("min", "max", "mean", "std")} == {"nan"}
    got = report("stats", "in.h5:/one", ranks=2)
    assert (got["mean"], got["std"], got["histogram"]["counts"]) == (2.5, 0, [1])
    np.save("narrow.npy", [0, 4e-323, 3e-323])
    for name in ("in.h5:/wide", "narrow.npy"):
        assert report("stats", name, "--bins", 2)["histogram"]["counts"] == [1, 2]


def test_stats_draws_its_histogram():
    np.save("x.npy", [0, 0, 0, 0, 4, 8, 99])
    assert run("stats", "x.npy[:-1]", "--bins", 2).stdout.splitlines() == [
        *("x.npy[:-1]  int64 (6,)", "count  6", "nans   0", "min    0", "max    8", "mean   2"),
        f"std    {np.std([0, 0, 0, 0, 4, 8]):.12g}",
        "",
        "from  to  count",
        "   0   4      4  " + "#" * 40,
        "   4   8      2  " + "#" * 20,
    ]


def test_external_storage_outside_its_folder_is_listed_and_is_read_only_if_allowed():
    write_external()
    raw, source = str(Path("x.raw").resolve()), "inner/external.h5:/x"
    assert f"external '{raw}'" in run("ls", "inner/external.h5").stdout
    assert report("ls", "inner/external.h5")["entries"][-1]["external_files"] == [raw]
    for words in (
        ("copy", source, "copy.h5"),
        ("merge", source, source, "merged.h5:/x"),
        ("eval", "y = x", f"x={source}", "-o", "evaluated.h5"),
        ("stats", source),
        ("diff", source, source),
    ):
        message = refusal(*words)
        assert raw in message and "--allow-external" in message
        run(*words, "--allow-external", ranks=2)
    assert_array_equal(read("copy.h5", "x"), [0, 1])


def test_unpacking():
    stored = np.array([[0, 100, -1], [-2, 32767, -32768]], "i2")
    write_packed(
        *("in.nc", stored),
        **{"_FillValue": np.array([-1], "i2"), "_Unsigned": np.bytes_("true"), "units": "K"},
        **{"scale_factor": np.float32(0.5), "add_offset": np.float32(10), "valid_min": 0},
    )
    want = np.where(stored == -1, np.nan, stored.view("u2") * np.float32(0.5) + 10)
    plain = run("copy", "in.nc:/t", "plain.h5", ranks=2)
    assert plain.stderr == ""
    assert_array_equal(read("plain.h5", "t"), stored, strict=True)
    assert "--unpack" not in run("copy", "in.nc:/t", "real.h5", "--unpack", ranks=2).stderr
    with h5py.File("real.h5") as file:
        assert_array_equal(file["t"][()], want, strict=True)
        assert list(file["t"].attrs) == ["units"]
    assert report("stats", "plain.h5:/t")["nans"] == 1
    assert report("diff", "in.nc:/t", "real.h5:/t", "--unpack")["differing"] == 0
    assert report("eval", "y = t[1, 0]", "t=in.nc:/t", "--unpack")["results"]["y"]["value"] == 32777


@pytest.mark.parametrize(("ranks", "rtol", "atol"), [(None, 0, 0), (3, 1e-3, 0), (4, 0, 0.5)])
def test_diff(ranks, rtol, atol):
    b = with_gaps(RNG(1).normal(size=(9, 31, 6)), np.nan, np.inf)
    a = b * np.where(RNG(2).random(b.shape) < 0.1, 1 + RNG(3).random(b.shape) ** 8, 1)
    with h5py.File("a.h5", "w") as file:
        file.create_dataset("a", data=a, chunks=(4, 5, 3), compression=1)
    np.save("b.npy", np.asfortranarray(b))
    words = ["a.h5:/a", "b.npy", "--rtol", rtol, "--atol", atol, "--block", 130]
    got = report("diff", *words, ranks=ranks, status=1)
    differ = ~np.isclose(a, b, rtol, atol, equal_nan=True)
    gap = np.abs(np.where(differ, a, 0) - np.where(differ, b, 0))
    at = np.unravel_index(gap.argmax(), gap.shape)
    assert (got["count"], got["differing"]) == (a.size, differ.sum())
    assert got["worst"] == {"index": list(at), "a": a[at], "b": b[at], "difference": gap[at]}


@pytest.mark.parametrize("dtypes", [("?", "?"), ("i1", "f2"), ("c8", "f4")])
def test_diff_of_other_dtypes(dtypes):
    a, b = np.array([1, 0, 0, 1], dtypes[0]), np.array([1, 0, 1, 0], dtypes[1])
    write("in.h5", a=a, b=b)
    got = report("diff", "in.h5:/a", "in.h5:/b", status=1)
    assert (got["differing"], got["worst"]["index"], got["worst"]["difference"]) == (2, [2], 1)


def test_diff_at_the_extremes():
    write(
        "in.h5",
        signed=np.array([2**62, 2**62 + 3, -1]),
        unsigned=np.array([2**62 + 1, 2**62, 2**64 - 1], "u8"),
        a=[1e300, np.nan, 1, np.inf, np.nan],
        b=[-1e300, np.nan, np.nan, -np.inf, 1],
        one=1,
        two=2.0,
    )
    got = report("diff", "in.h5:/signed[:2]", "in.h5:/unsigned[:2]", "--atol", 2, status=1)
    assert (got["differing"], got["worst"]["index"], got["worst"]["difference"]) == (1, [1], 3)
    assert report("diff", "in.h5:/signed", "in.h5:/unsigned", status=1)["differing"] == 3
    got = report("diff", "in.h5:/a", "in.h5:/b", "--rtol", 3, ranks=4, status=1)
    assert (got["differing"], got["worst"]["index"], got["worst"]["b"]) == (3, [2], "nan")
    assert run("diff", "in.h5:/one", "in.h5:/two", ranks=2, status=1).stdout.startswith(
        "1 of 1 values differ\nworst at (): 1 and 2"
    )
    assert run("diff", "in.h5:/a", "in.h5:/a").stdout == "0 of 5 values differ\n"
    assert "(5,) and (3,)" in run("diff", "in.h5:/a", "in.h5:/signed", status=1).stdout
    assert "tolerance" in refusal("diff", "in.h5:/a", "in.h5:/b", "--atol", "nan")


def test_copy_keeps_storage_and_attributes_unless_told_otherwise():
    x = RNG(1).normal(size=(23, 17, 6))
    with h5py.File("in.h5", "w") as file:
        file.create_dataset("g/x", data=x, chunks=(4, 5, 6), compression=2, fletcher32=True)
        file["g/x"].attrs.update(units="m", steps=np.arange(3, dtype="u2"))
    run("copy", "in.h5:/g/x", "out.h5", "--block", 250, ranks=3)
    got = report(
        *("copy", "in.h5:/g/x[::-2, 3:, 1]", "out.h5:/y", "--update", "--block", 20),
        *("--gzip", 6, "--chunks", "5,3", "--dtype", "float32"),
        ranks=4,
    )
    assert got["output"] == {
        "file": "out.h5",
        "dataset": "/y",
        "dtype": "float32",
        "shape": [12, 14],
    }
    with h5py.File("out.h5") as file:
        same, other = file["g/x"], file["y"]
        assert_array_equal(same[()], x, strict=True)
        assert (same.chunks, same.compression_opts, same.fletcher32) == ((4, 5, 6), 2, True)
        assert_array_equal(other[()], x[::-2, 3:, 1].astype("f4"), strict=True)
        assert (other.chunks, other.compression_opts) == ((5, 3), 6)
        for dataset in (same, other):
            assert dataset.attrs["units"] == "m"
            assert_array_equal(dataset.attrs["steps"], np.arange(3, dtype="u2"), strict=True)
    assert "--force" in refusal("copy", "in.h5:/g/x", "out.h5", ranks=2)
    assert "--chunks takes 3" in refusal("copy", "in.h5:/g/x", "new.h5", "--chunks", "4,x,1")
    assert "no attributes" in run("copy", "in.h5:/g/x", "x.npy", "--block", 50, ranks=2).stderr
    assert_array_equal(np.load("x.npy"), x, strict=True)


@pytest.mark.parametrize(
    ("shape", "ranks"), [((), 2), ((0, 3), 2), ((2, 3001), 3), ((700, 2, 2), None)]
)
def test_copy_from_npy(shape, ranks):
    x = RNG(1).integers(0, 99, shape).astype("c8", order="F")
    np.save("x.npy", x)
    run("copy", "x.npy", "x.h5", "--block", 500, ranks=ranks)
    assert_array_equal(read("x.h5", "data"), x, strict=True)


@pytest.fixture
def pieces():
    made = [RNG(i).integers(0, 99, (5, i % 4, 3)) for i in range(12)]
    for i, piece in enumerate(made):
        write_packed(f"part{i}.h5", piece, units="m", rank=i)
    return made


def test_merge_takes_files_in_natural_order(pieces):
    got = report("merge", "part*.h5:/t", "all.h5", "--axis", 1, "--gzip", 1, "--block", 7, ranks=3)
    assert got["sources"] == [f"part{i}.h5:/t" for i in range(12)]
    with h5py.File("all.h5") as file:
        assert_array_equal(file["t"][()], np.concatenate(pieces, 1), strict=True)
        assert dict(file["t"].attrs) == {"units": "m"}
    names = ["part10.h5", "part2.h5", "part1.h5"]
    for options, order in (([], [1, 2, 10]), (["--keep-order"], [10, 2, 1])):
        run("merge", *names, "some.npy", "--dataset", "/t", "--axis", -2, "--force", *options)
        assert_array_equal(np.load("some.npy"), np.concatenate([pieces[i] for i in order], 1))


def test_merge_takes_a_group_of_pieces():
    write("in.h5", **{f"u/{rank}": [rank, rank] for rank in range(11)})
    run("merge", "in.h5:/u", "in.h5:/whole", "--update", ranks=2)
    assert_array_equal(read("in.h5", "whole"), np.repeat(np.arange(11), 2))


@pytest.mark.usefixtures("pieces")
def test_merge_refuses_what_does_not_fit():
    assert "only axis 0 may differ" in refusal("merge", "part*.h5:/t", "all.h5", ranks=2)
    assert "no axis 3" in refusal("merge", "part*.h5:/t", "all.h5", "--axis", 3)
    assert "one of the sources" in refusal("merge", "part*.h5:/t", "part3.h5", "--force")
    assert "none*.h5" in refusal("merge", "none*.h5:/t", "all.h5")
    write_packed("p1.h5", np.ones(2, "i2"), scale_factor=2.0)
    write_packed("p2.h5", np.ones(1, "i2"), scale_factor=3.0)
    # Alone in a plain HDF5 file it is only an attribute, unless --unpack insists.
    assert "left out: scale_factor" in run("merge", "p?.h5:/t", "all.h5").stderr
    np.save("p3.npy", np.full(1, 4, "f4"))
    assert "--dtype" in refusal("merge", "p?.h5:/t", "p3.npy", "all.npy", "--unpack")
    run("merge", "p?.h5:/t", "p3.npy", "all.npy", "--unpack", "--dtype", "int8")
    assert_array_equal(np.load("all.npy"), np.array([2, 2, 3, 4], "i1"), strict=True)


def write_sparse(path, shape, dtype):
    """Zeros that take no room on the disk, and a last value of 1."""
    x = np.lib.format.open_memmap(path, "w+", dtype, shape)
    x[(-1,) * len(shape)] = 1
    x.flush()


@pytest.mark.parametrize(
    "words",
    [
        ["stats", "wide.npy", "--bins", "0"],
        ["diff", "wide.npy", "wide.npy"],
        ["copy", "wide.npy", "out.h5", "--dtype", "bool"],
        ["merge", "wide.npy[:1]", "wide.npy[1:]", "out.h5", "--dtype", "bool"],
    ],
    ids=lambda words: words[0],
)
def test_memory_does_not_grow_with_the_file(words):
    write_sparse("wide.npy", (2, 2**26), "f8")  # 1 GiB, and each row is larger than the bound.
    process = subprocess.Popen(command_line(*words), stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = status
    assert status == 0
    assert usage.ru_maxrss < 256 * 1024
    if "out.h5" in words:
        assert np.flatnonzero(read("out.h5", "data")).tolist() == [2**27 - 1]
        os.remove("out.h5")


@pytest.mark.parametrize("ranks", [None, 2])
def test_long_work_shows_progress_on_a_terminal(ranks):
    write_sparse("long.npy", (2**36,), "u1")
    screen, terminal = pty.openpty()
    with subprocess.Popen(
        command_line("stats", "long.npy", "--block", 1000, ranks=ranks),
        stdin=subprocess.DEVNULL,
        stderr=terminal,
        env=os.environ | {"TERM": "xterm", "OMPI_MCA_odls_base_sigkill_timeout": "0"},
    ) as process:
        os.close(terminal)
        try:
            shown = b""
            while b"left" not in shown and select.select([screen], [], [], 30)[0]:
                shown += os.read(screen, 200)
        finally:
            process.terminate()
    os.close(screen)
    assert b"\r[                    ]   0%" in shown
