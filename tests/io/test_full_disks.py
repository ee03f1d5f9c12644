"""Storage that fails: one FileError on every rank, the old file to the byte, and nothing left."""

import shutil
import subprocess

import h5py
import numpy as np
import pytest
from playing import (
    COMMIT,
    NAMESPACE,
    RANKS,
    by_rank,
    call,
    evenly,
    launch,
    play,
    play_cases,
    pretend,
    refused,
)
from scenes import left_beside, scenes, snapshot


def untouched(path, template, *words):
    def check(outcome):
        refused(path.name, *words)(outcome)
        assert snapshot(path) == snapshot(template / path.name), path
        assert left_beside(path) == []

    return check


@pytest.mark.parametrize("ranks", RANKS)
def test_a_full_disk(tmp_path, template, ranks):
    disk, before, after = tmp_path / "disk", tmp_path / "before", tmp_path / "after"
    disk.mkdir()
    before.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=2100k", "tmpfs", disk]
    if not shutil.which("unshare") or subprocess.run([*NAMESPACE, *mount], check=False).returncode:
        pytest.skip("this user cannot mount a small file system")
    cases = []
    for number, scene in enumerate(scenes(ranks, rows=4000)):
        for plain in [[], [pretend("plain")]][: 1 if "in place" in scene.name else 2]:
            name = f"{number} {len(plain)}"
            scene.prepare(before / name, template)
            job = [*plain, *scene.job(disk / name / scene.file_name)]
            cases.append((job, untouched(after / name / scene.file_name, template, "No space")))
    script = """disk=$1 before=$2 after=$3; shift 3
        mount -t tmpfs -o size=2100k tmpfs "$disk" && cp -r "$before/." "$disk" &&
        "$@" && cp -r "$disk" "$after" """
    play_cases(ranks, cases, wrapper=[*NAMESPACE, "sh", "-c", script, "sh", disk, before, after])


@pytest.mark.parametrize("ranks", RANKS)
def test_a_size_limit_and_a_read_only_folder(tmp_path, template, ranks):
    cases = []
    for number, scene in enumerate(scenes(ranks, rows=800)):
        for limit in 100, 100_000:
            path = scene.prepare(tmp_path / f"{number} {limit}", template)
            # The limit is a process's own, and here one rank alone may have it.
            limits = by_rank(
                call("limit_file_size", bytes=limit if rank == 1 % ranks or limit > 100 else None)
                for rank in range(ranks)
            )
            cases.append(([limits, *scene.job(path)], untouched(path, template, "ulimit -f")))
        for name, locked in ("folder", lambda path: path.parent), ("file", lambda path: path):
            path = scene.prepare(tmp_path / f"{number} {name}", template)
            locked(path).chmod(0o555)
            job = [call("give_up_privileges"), *scene.job(path)]
            cases.append((job, untouched(path, template, "Permission denied")))
    play_cases(ranks, cases)


@pytest.mark.parametrize("ranks", [1, 3])
def test_every_call_fails_in_turn(tmp_path, template, ranks):
    # MPI-IO is given only room that has been allocated, which no full disk can take away.
    chosen = [s for s in scenes(ranks) if not {"hints", "collective"} & s.opening.keys()]
    paths = [scene.prepare(tmp_path / scene.name, template) for scene in chosen]
    rehearsals = play(
        ranks,
        [[call("watch", path=p.parent), *s.job(p)] for s, p in zip(chosen, paths, strict=True)],
    )
    cases = []
    victim = ranks - 1
    for scene, rehearsal in zip(chosen, rehearsals, strict=True):
        for at, (kind, name, *_) in enumerate(rehearsal.calls(victim)):
            if kind == "remove" and not name.endswith("journal"):
                continue  # Tidying up.
            path = scene.prepare(tmp_path / f"{scene.name} {at}", template)
            watch = by_rank(
                call("watch", path=path.parent, at=at, fault="fail" if rank == victim else "")
                for rank in range(ranks)
            )

            def check(outcome, scene=scene, path=path):
                if scene.verdict(path) == "old":
                    untouched(path, template, "No space")(outcome)
                else:
                    # A copy may have found another way, or only the last sync has failed.
                    assert outcome.error is None or "has been committed" in outcome.error
                    assert left_beside(path) == []

            cases.append(([watch, *scene.job(path)], check))
    play_cases(ranks, cases)


def test_a_file_that_mpi_io_cannot_close_ends_the_job_cleanly(tmp_path, template):
    scene = next(scene for scene in scenes(2) if scene.name == "add collectively")
    path = scene.prepare(tmp_path / "stuck", template)
    watch = by_rank(call("watch", path=path.parent, fault=fault) for fault in ("", "stuck"))
    finished = launch(2, [[watch, *scene.job(path)]], tmp_path)
    assert finished.returncode == 2
    assert finished.stderr.count("MPI-IO cannot close") == 1
    assert scene.verdict(path) == "old"
    assert left_beside(path) == []


def test_a_file_system_without_locks_or_allocation(tmp_path, template):
    path = shutil.copy(template / "x.h5", tmp_path / "x.h5")
    x = np.arange(600.0).reshape(20, 30)
    plain = pretend("plain")
    write = call("write", name="x", x=evenly(x, 2))
    in_place, copied = play(
        2,
        [
            [plain, call("update", path=path, in_place=True)],
            [plain, call("update", path=path, collective=True), write, COMMIT],
        ],
    )
    refused("has no locks")(in_place)
    assert copied.error is None
    with h5py.File(path) as file:
        assert np.array_equal(file["x"], x)
