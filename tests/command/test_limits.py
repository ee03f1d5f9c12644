"""The file commands' memory is bounded and their work linear, whatever the chunks are."""

import contextlib
import itertools
import os
import re
from pathlib import Path

import h5py
import numpy as np
import pytest
from launch import (
    command_line,
    cost,
    folder_contents,
    read,
    refusal,
    report,
    run,
    started,
    wait_for,
)
from numpy.testing import assert_array_equal

RNG = np.random.default_rng
MIB = 2**20


def store(path, x, chunks, **options):
    with h5py.File(path, "w") as file:
        file.create_dataset("x", data=x, chunks=chunks, **({"compression": 1} | options))


def test_tiny_chunks_take_little_memory():
    x = RNG(1).random(100_000, "f4")
    store("in.h5", x, (1,), compression=None)
    layout = h5py.VirtualLayout((1, x.size), x.dtype)
    layout[0] = h5py.VirtualSource("in.h5", "x", x.shape)
    with h5py.File("virtual.h5", "w") as file:
        file.create_virtual_dataset("x", layout)
    usual = cost("eval", "y = 1")["peak"]
    for words in (
        ["stats", "in.h5:/x", "--bins", 0],
        ["eval", "y = x", "x=in.h5:/x", "-o", "y.npy"],
        ["copy", "in.h5:/x", "out.h5"],
        ["copy", "virtual.h5:/x", "z.npy"],
    ):
        assert cost(*words)["peak"] < usual + 100 * MIB, words
    assert_array_equal(np.load("y.npy"), x)
    assert_array_equal(np.load("z.npy"), x[None])
    assert report("diff", "out.h5:/x", "y.npy", ranks=2)["differing"] == 0


def in_huge_chunks():
    """176 MB, which compresses fast, and in which a value seldom equals those near it."""
    return (np.arange(4400)[:, None] % 61 * 1000.5 + np.arange(5000) % 53).astype("f8")


@pytest.mark.parametrize(
    "filters", [{"shuffle": True, "fletcher32": True}, {}, {"compression": None}], ids=str
)
def test_a_huge_chunk_takes_little_memory(filters):
    x = in_huge_chunks()
    store("in.h5", x, x.shape, **filters)
    usual = cost("eval", "y = 1")["peak"]
    for words in (
        ["stats", "in.h5:/x", "--bins", 0],
        ["copy", "in.h5:/x", "out.h5"],
        ["diff", "in.h5:/x[::-1]", "out.h5:/x[::-1]"],
    ):
        counts = cost(*words)
        assert counts["peak"] < usual + 100 * MIB, words
        assert counts["rchar"] < 3 * x.nbytes, words
    assert_array_equal(read("out.h5", "x"), x)


@pytest.mark.parametrize("shuffle", [False, True])
def test_parts_of_huge_chunks(shuffle):
    """Four chunks, which reach past the end. One is never written, and then one is damaged."""
    x = in_huge_chunks()
    x[3000:, 2900:] = -7
    with h5py.File("in.h5", "w") as file:
        options = {"chunks": (3000, 2900), "compression": 1, "shuffle": shuffle, "fillvalue": -7}
        stored = file.create_dataset("x", x.shape, "f8", **options)
        stored[:3000], stored[3000:, :2900] = x[:3000], x[3000:, :2900]
        first = stored.id.get_chunk_info(0)
    parts = ["2990:3010, 2890:2910", "::97, 5::31", "::-700, 2899", "4399", "2999, 2900", "::3001"]
    program = "; ".join(f"v{i} = v{i}" for i in range(len(parts)))
    inputs = [f"v{i}=in.h5:/x[{part}]" for i, part in enumerate(parts)]
    run("eval", program, *inputs, "-o", "out.h5", ranks=2)
    for i, part in enumerate(parts):
        assert_array_equal(read("out.h5", f"v{i}"), eval(f"x[{part}]"), part)
    assert report("stats", "in.h5:/x", "--bins", 0, ranks=3)["mean"] == pytest.approx(x.mean())

    with open("in.h5", "r+b") as file:
        file.seek(first.byte_offset + first.size - 2)
        last = file.read(1)[0]
        file.seek(-1, os.SEEK_CUR)
        file.write(bytes([last ^ 1]))
    assert "is damaged" in refusal("stats", "in.h5:/x[:2, :2]")


@pytest.mark.parametrize(
    "words",
    [
        ["diff", "rows.h5:/x", "columns.h5:/x"],
        ["diff", "columns.h5:/x", "rows.h5:/x"],
        ["copy", "rows.h5:/x", "out.h5", "--chunks", "1000,2"],
        ["copy", "columns.h5:/x", "out.h5", "--chunks", "2,1000"],
        ["copy", "columns.h5:/x", "out.h5", "--gzip", 0],
        ["merge", "rows.h5:/pieces", "out.h5:/x", "--chunks", "1000,2", "--gzip", 1],
    ],
    ids=lambda words: " ".join(map(str, words)),
)
def test_rows_against_columns_take_a_few_passes(words):
    """The array is 50 blocks, and region by region one side would be gone through as often."""
    x = RNG(1).integers(0, 2**63, (1000, 1000))
    store("rows.h5", x, (2, 1000))
    store("columns.h5", x, (1000, 2))
    with h5py.File("rows.h5", "a") as file:
        file.create_group("pieces").update({str(i): part for i, part in enumerate(np.split(x, 50))})
    idle = cost("ls", "rows.h5")
    counts = cost(*words, "--block", 20_000)
    assert counts["rchar"] - idle["rchar"] < 4 * x.nbytes
    assert counts["wchar"] - idle["wchar"] < 3 * x.nbytes
    assert counts["syscw"] - idle["syscw"] < 5000
    if "diff" not in words:
        assert_array_equal(read("out.h5", "x"), x)
        assert Path("out.h5").stat().st_size < 1.1 * x.nbytes
    assert {path.name for path in Path().iterdir()} <= {"rows.h5", "columns.h5", "out.h5"}


@pytest.mark.parametrize("seed", range(16))
def test_any_chunks_become_any_others(seed):
    rng = RNG(seed)
    shape = rng.integers(9, 60 if seed % 2 else 24, 2 if seed % 2 else 3)
    dtype = ["f8", "?", "f2", "c16", "u1"][seed % 5]
    x = rng.integers(0, 2 if dtype == "?" else 200, shape).astype(dtype)

    def long_on(axis):
        chunks = rng.integers(1, 3, len(shape))
        chunks[axis] = shape[axis] - rng.integers(0, 3)
        return tuple(chunks.tolist())

    first, second = rng.permutation(len(shape))[:2]
    store("in.h5", x, long_on(first))
    chunks = long_on(second)
    ranks = [None, 2, 3, 4][seed // 2 % 4]
    options = ["--block", rng.integers(1, 90)]
    layout = ["--chunks", ",".join(map(str, chunks)), *options]
    run("copy", "in.h5:/x[::-1]", "out.h5", *layout, ranks=ranks)
    assert_array_equal(read("out.h5", "x"), x[::-1], strict=True)

    cuts = [0, *sorted(rng.integers(0, shape[second], 6)), shape[second]]
    ends = itertools.pairwise(cuts)
    parts = [f"in.h5:/x[{':, ' * second}{begin}:{end}]" for begin, end in ends]
    run("merge", *parts, "all.h5", "--keep-order", "--axis", second, *layout, ranks=ranks)
    assert_array_equal(read("all.h5", "x"), x, strict=True)

    at = tuple(rng.integers(0, shape).tolist())
    x[at] = not x[at]
    store("other.h5", x, chunks)
    got = report("diff", "in.h5:/x", "other.h5:/x", *options, ranks=ranks, status=1)
    assert (got["differing"], got["worst"]["index"]) == (1, list(at))


def test_not_even_a_kill_leaves_the_temporary_copy():
    with h5py.File("in.h5", "w") as file:
        file.create_dataset("rows", (2**14, 2**14), "u1", chunks=(1, 2**14), compression=1)
        file.create_dataset("columns", (2**14, 2**14), "u1", chunks=(2**14, 1), compression=1)
    Path("scratch").mkdir()
    before = folder_contents()
    words = ["diff", "in.h5:/rows", "in.h5:/columns"]

    def holds_a_copy():
        links = []
        for path in Path(f"/proc/{job.pid}/fd").iterdir():
            with contextlib.suppress(FileNotFoundError):  # It may have been closed since.
                links.append(os.readlink(path))
        return any(re.search(r"/scratch/(#|\.shardwise).* \(deleted\)", link) for link in links)

    # Open MPI keeps files of its own in TMPDIR, unless it is given another folder.
    elsewhere = {"OMPI_MCA_orte_tmpdir_base": os.environ.get("TMPDIR", "/tmp")}
    with started(*words, env=elsewhere | {"TMPDIR": str(Path("scratch").resolve())}) as job:
        wait_for(job, holds_a_copy)
        job.kill()
    assert folder_contents() == before
    # Open MPI 5 takes that folder only from its launcher.
    in_a_file = ["TMPDIR=in.h5", *command_line(*words)]
    assert "in 'in.h5': Not a directory" in refusal(*in_a_file, program="/usr/bin/env", ranks=1)


@pytest.mark.parametrize(
    ("words", "part"),
    [
        (["copy", "in.h5:/vast", "out.h5"], "7.1 PiB, though its file holds only"),
        (["copy", "in.h5:/vast", "out.h5", "--gzip", 9], "select a part"),
        (["copy", "in.h5:/flat", "out.npy"], "select a part"),
        (["stats", "in.h5:/vast"], "select a part"),
        (["stats", "in.h5:/virtual"], "select a part"),
        (["diff", "in.h5:/vast", "in.h5:/vast"], "select a part"),
        (["merge", "in.h5:/vast[:1, :1]", "in.h5:/vast[:, :1]", "in.h5:/vast", "out.h5"], "select"),
        (["merge", *["in.h5:/vast[:10000]"] * 4000, "out.h5"], "needs at least 2.8 PiB"),
        (["eval", "y = sum(x)", "x=in.h5:/vast", "-o", "out.h5"], "select a part"),
        (["eval", "y = x[x > 0]", "x=in.h5:/vast", "-o", "out.h5"], "memory"),
        (["train", "--x", "in.h5:/vast", "--y", "in.h5:/vast[:, 0]"], "memory"),
    ],
    ids=lambda value: value[0] if isinstance(value, list) else None,
)
def test_an_absurd_size_is_refused(words, part):
    shape = (10**8, 10**7)
    with h5py.File("in.h5", "w") as file:
        file.create_dataset("vast", shape, "f8", chunks=(100, 1000))[0, 0] = 1
        file.create_dataset("flat", shape, "f8")
        layout = h5py.VirtualLayout(shape, "f8")
        layout[:2, :2] = h5py.VirtualSource(".", "vast", shape)[:2, :2]
        file.create_virtual_dataset("virtual", layout)
    assert part in refusal(*words)
    assert report("stats", "in.h5:/vast[:2, :2]")["mean"] == 0.25
