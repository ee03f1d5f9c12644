"""What a parallel file system is asked: how often, at which offsets, and with which stripes."""

import os
import shutil
import struct
import tempfile
from collections import Counter
from pathlib import Path

import h5py
import numpy as np
import pytest
from playing import (
    COMMIT,
    Split,
    call,
    evenly,
    launch,
    play,
    play_cases,
    pretend,
    random_counts,
    random_values,
    refused,
)

STRIPE = 1 << 16


def writes_of_values(outcome, path, name):
    """The writes that fall within a contiguous dataset, and its first and last offset."""
    with h5py.File(path) as file:
        begin = file[name].id.get_offset()
        end = begin + file[name].nbytes
    return [
        (offset, offset + size)
        for rank in range(len(outcome.ranks))
        for kind, where, offset, size, _ in outcome.calls(rank)
        if kind == "write" and "-new" in where and begin <= offset < end
    ], (begin, end)


def assert_cut_at_stripes(outcome, path, x):
    assert outcome.error is None
    with h5py.File(path) as file:
        assert np.array_equal(file["x"], x)
    writes, ends = writes_of_values(outcome, path, "x")
    assert sum(end - begin for begin, end in writes) == x.nbytes
    assert [cut for write in writes for cut in write if cut % STRIPE and cut not in ends] == []


@pytest.mark.parametrize("ranks", [1, 2, 4])
def test_no_two_writes_share_a_stripe(tmp_path, ranks):
    rng = np.random.default_rng(ranks)
    cases = []
    for number in range(24):
        shape = (int(rng.integers(1, 40)), int(rng.choice([3, 700, 40_001])))
        x = random_values(rng, shape, rng.choice(["int8", "float32", "complex64"]))
        axis = int(rng.integers(2))
        path = tmp_path / f"{number}.h5"
        slab = {"slab_bytes": int(rng.choice([5_000, 100_000, 1 << 23]))}
        job = [
            call("watch", path=tmp_path),
            call("create", path=path, hints={"striping_unit": str(STRIPE)}, **slab),
            call("write", name="x", x=Split(x, axis, random_counts(rng, shape[axis], ranks))),
            COMMIT,
        ]
        cases.append((job, lambda outcome, p=path, x=x: assert_cut_at_stripes(outcome, p, x)))
    play_cases(ranks, cases)


def writing(path, x, *before, **options):
    opening = call("create", path=path, **options)
    write = call("write", name="x", x=evenly(x, 2))
    return [*before, call("watch", path=path.parent), opening, write, COMMIT]


def test_hints_come_from_the_environment_too(tmp_path):
    path, x = tmp_path / "x.h5", np.arange(100_001.0)
    hints = {"SHARDWISE_IO_HINTS": f"striping_factor=4, striping_unit={STRIPE}"}
    assert_cut_at_stripes(play(2, [writing(path, x)], environment=hints)[0], path, x)
    for variable, value in [
        ("SHARDWISE_IO_HINTS", "striping_factor 4"),
        ("SHARDWISE_IO_HINTS", "striping_factor=4;striping_unit=65536"),
        ("SHARDWISE_IO_COLLECTIVE", "yes"),
    ]:
        refusal = refused(variable, kind="ArgumentError")
        play_cases(2, [(writing(path, x), refusal)], environment={variable: value})


def test_a_replacement_keeps_the_striping_unless_hints_choose_another(tmp_path):
    path, x = tmp_path / "x.h5", np.arange(100_001.0)
    striping = struct.pack("<II16xIHH", 0x0BD10BD0, 1, STRIPE, 8, 0xFFFF)
    path.touch()
    try:
        os.setxattr(path, "user.lustre.lov", striping)
    except OSError:
        pytest.skip("this file system has no extended attributes")
    for hints in {}, {"cb_nodes": "1"}:
        (outcome,) = play(2, [writing(path, x, pretend("lustre"), hints=hints)])
        assert_cut_at_stripes(outcome, path, x)
        assert os.getxattr(path, "user.lustre.lov") == striping
    play(2, [writing(path, x, pretend("lustre"), hints={"striping_factor": "2"})])
    assert "user.lustre.lov" not in os.listxattr(path)


def test_mpi_io_is_opened_only_on_request_and_never_dropped_in_silence(tmp_path):
    x = np.arange(100_000.0)

    def said(job, **environment):
        """Standard error, when MPI-IO cannot close a file and so shows that it had one open."""
        job[job.index(call("watch", path=tmp_path))] = call("watch", path=tmp_path, fault="stuck")
        with tempfile.TemporaryDirectory() as folder:
            return launch(2, [job], Path(folder), environment=environment).stderr

    path = tmp_path / "x.h5"
    assert said(writing(path, x, slab_bytes=4096)) == ""
    assert "MPI-IO cannot close" in said(writing(path, x), SHARDWISE_IO_COLLECTIVE="1")
    plain = said(writing(path, x, pretend("plain"), collective=True))
    assert plain.count("cannot reserve room") == 1


def count_calls(ranks, job, folder):
    """How often each rank asks the file system about anything in `folder`, the busiest first."""
    kinds = "%file,%fstat,%fstatfs,pread64,preadv,pwrite64,pwritev,fsync,flock,fallocate,ftruncate"
    with tempfile.TemporaryDirectory() as name:
        strace = ["strace", "--seccomp-bpf", "-ffqqys0", "-e", kinds, "-o", f"{name}/trace"]
        (outcome,) = play(ranks, [job], rank_wrapper=strace)
        assert outcome.error is None
        counts = Counter(
            trace.name
            for trace in Path(name).iterdir()
            for line in trace.read_text(errors="replace").splitlines()
            if str(folder) in line
        )
    return sorted(counts.values(), reverse=True)


def counted_jobs(folder, ranks):
    """Jobs on 200 small datasets, each with the most calls that a rank other than 0 may make."""
    source = folder / "source.h5"
    small = np.arange(200.0)
    with h5py.File(source, "w") as file:
        for i in range(200):
            file[f"g{i % 10}/x{i}"] = small
            file[f"g{i % 10}/x{i}"].attrs["units"] = "m/s"
        file.create_dataset("chunked", data=np.ones((1024, 1024)), chunks=(1, 1024))
    names = [f"g{i % 10}/x{i}" for i in range(200)]
    opening, creation = call("open", path=source), call("create", path=folder / "out.h5")
    yield "list", [opening, call("walk", name="/")], 2
    yield "read", [opening, *[call("read", name=name, axis=0) for name in names]], 2
    yield "read chunks", [opening, call("read", name="chunked", axis=0)], 2 + 1024 // ranks
    writes = [call("write", name=name, x=evenly(small, ranks)) for name in names]
    # Some of the datasets lie across the end of a page, where another rank takes over.
    yield "write", [creation, *writes, COMMIT], 1 + 200 * small.nbytes // 4096 + 1


@pytest.mark.parametrize(
    "ranks", [4, *[pytest.param(n, marks=pytest.mark.exhaustive) for n in (2, 8, 16, 32)]]
)
def test_more_ranks_do_not_ask_again_for_what_rank_0_has_read(tmp_path, ranks):
    if not shutil.which("strace"):
        pytest.skip("there is no strace")
    for name, job, most in counted_jobs(tmp_path, ranks):
        first, *others = count_calls(ranks, job, tmp_path)
        print(f"\n{name}, {ranks} ranks: {first} calls by rank 0, {sum(others)} by the others")
        assert len(others) == ranks - 1
        assert max(others) <= most, name
