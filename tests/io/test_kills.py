"""A job is killed at each call that changes a file, in turn. The file is then old or new, whole."""

import dataclasses
import fcntl
import itertools
import shutil
import signal
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import h5py
import numpy as np
import pytest
import zarr
from playing import COMMIT, by_rank, call, launch, play, play_cases, refused
from scenes import OLD, contents, described, left_beside, scenes


def watched(scene, path, **fault):
    return [call("watch", path=path.parent, **fault), *scene.job(path)]


def rehearse(ranks, chosen, folder, template):
    """The calls that each scene makes when nothing goes wrong."""
    paths = [scene.prepare(folder / scene.name, template) for scene in chosen]
    outcomes = play(ranks, [watched(*pair) for pair in zip(chosen, paths, strict=True)])
    for scene, path, outcome in zip(chosen, paths, outcomes, strict=True):
        assert outcome.error is None
        assert scene.verdict(path) == "new"
    return outcomes


def check_aftermath(killed):
    """`killed` has (scene, path) pairs. Returns how often each scene's file was old and new."""
    for scene, path in killed:
        if not scene.needs_recovery:
            scene.verdict(path)  # Other programs need no help.
    for outcome in play(1, [[call("open", path=path)] for _, path in killed]):
        assert outcome.error is None
    verdicts = Counter((scene.name, scene.verdict(path)) for scene, path in killed)
    for outcome in play(1, [[call("update", path=path)] for _, path in killed]):
        assert outcome.error is None
    for _, path in killed:
        assert left_beside(path) == []
    return verdicts


def test_one_rank_killed_at_every_call(tmp_path, template):
    chosen = list(scenes(1))
    killed, jobs = [], []
    for scene, outcome in zip(chosen, rehearse(1, chosen, tmp_path, template), strict=True):
        for at, (kind, *_) in enumerate(outcome.calls()):
            for fault in ["kill", "tear"] if kind == "write" else ["kill"]:
                path = scene.prepare(tmp_path / f"{scene.name} {fault} {at}", template)
                killed.append((scene, path))
                jobs.append([call("in_child", job=watched(scene, path, fault=fault, at=at))])
    assert {outcome.result() for outcome in play(1, jobs)} == {-signal.SIGKILL}
    verdicts = check_aftermath(killed)
    assert set(verdicts) == set(itertools.product([s.name for s in chosen], ["old", "new"]))
    print(f"\n1 rank: {len(killed)} kill points in {len(chosen)} scenes")


def kill_under_mpirun(ranks, chosen, folder, template, choose):
    def kill(scene, victim, at):
        path = scene.prepare(folder / f"{scene.name} {victim} {at}", template)
        watch = by_rank(
            call("watch", path=path.parent, at=at, fault="kill" if rank == victim else "")
            for rank in range(ranks)
        )
        with tempfile.TemporaryDirectory() as name:
            promptly = {"OMPI_MCA_odls_base_sigkill_timeout": "0", "TMPDIR": name}
            finished = launch(ranks, [[watch, *scene.job(path)]], Path(name), environment=promptly)
        assert finished.returncode in (signal.SIGKILL, 128 + signal.SIGKILL), finished.stderr
        return scene, path

    points = []
    for scene, outcome in zip(chosen, rehearse(ranks, chosen, folder, template), strict=True):
        calls = [
            (scene, rank, at) for rank in range(ranks) for at in range(len(outcome.calls(rank)))
        ]
        points += choose(calls)
    with ThreadPoolExecutor(4) as pool:  # A launch is mostly waiting.
        killed = list(pool.map(lambda point: kill(*point), points))
    check_aftermath(killed)
    return len(killed)


def test_either_of_two_ranks_killed(tmp_path, template):
    chosen = [scene for scene in scenes(2) if scene.name in ("append in place", "add collectively")]
    assert kill_under_mpirun(2, chosen, tmp_path, template, lambda p: [p[len(p) // 2], p[-1]]) == 4


@pytest.mark.exhaustive
@pytest.mark.parametrize("scene", list(scenes(3)), ids=lambda scene: scene.name)
def test_each_of_three_ranks_killed_at_every_call(tmp_path, template, scene):
    count = kill_under_mpirun(3, [scene], tmp_path, template, list)
    print(f"\n3 ranks, {scene.name}: {count} kill points")


@pytest.fixture
def half_done(tmp_path, template):
    """An in-place update, killed just before it would have taken effect."""
    scene = next(scene for scene in scenes(1) if scene.name == "restart in place")
    (outcome,) = rehearse(1, [scene], tmp_path, template)
    at = next(i for i, (kind, *_) in enumerate(outcome.calls()) if kind == "remove")
    path = scene.prepare(tmp_path / "half", template)
    play(1, [[call("in_child", job=watched(scene, path, fault="kill", at=at))]])
    assert scene.verdict(path) == "new"
    assert "x.h5.shardwise-journal" in left_beside(path)
    return path


def test_a_rollback_can_be_killed_too_and_knows_its_own_file(tmp_path, template, half_done):
    def copied(name):
        return shutil.copytree(half_done.parent, tmp_path / name) / "x.h5"

    def opening(path, **fault):
        return [call("watch", path=path.parent, **fault), call("open", path=path)]

    (rehearsal,) = play(1, [opening(copied("rehearsal"))])
    paths = [copied(f"again {at}") for at in range(len(rehearsal.calls()))]
    jobs = [
        [call("in_child", job=opening(path, fault="tear", at=at)), call("open", path=path)]
        for at, path in enumerate(paths)
    ]
    for path, outcome in zip(paths, play(1, jobs), strict=True):
        assert outcome.result(0) == -signal.SIGKILL
        assert path.read_bytes() == (template / "x.h5").read_bytes()

    replaced, newer, locked = copied("replaced"), copied("newer"), copied("read-only")
    with h5py.File(replaced, "w") as file:
        file["other"] = np.arange(10_000)
    with newer.with_name("x.h5.shardwise-journal").open("r+b") as journal:
        journal.seek(8)
        journal.write(b"\x03")
    locked.chmod(0o444)
    play_cases(
        2,
        [
            ([call("open", path=replaced)], refused("no longer fits", "x.h5.shardwise-journal")),
            ([call("open", path=newer)], refused("layout version 3")),
            ([call("give_up_privileges"), call("open", path=locked)], refused("write access")),
        ],
    )
    assert contents(replaced) == described({"other": np.arange(10_000)})


def test_no_rollback_over_what_another_program_has_added_since(tmp_path):
    template = tmp_path / "template.h5"
    with h5py.File(template, "w") as file:
        for i in range(8):
            file[f"group{i}/x"] = np.ones(5000)
        file.create_dataset("u", data=np.ones((1, 100)), maxshape=(None, 100), chunks=(1, 100))

    def job(name, **fault):
        path = shutil.copy(template, tmp_path / name)
        step = [call("append", name="u", x=np.ones((1, 100))), COMMIT]
        watch = call("watch", path=tmp_path, **fault)
        return [watch, call("update", path=path, in_place=True), *step]

    (rehearsal,) = play(1, [job("rehearsal.h5")])
    at = next(i for i, (kind, *_) in enumerate(rehearsal.calls()) if kind == "remove")
    paths = [tmp_path / f"{i}.h5" for i in range(8)]
    play(1, [[call("in_child", job=job(path.name, fault="kill", at=at))] for path in paths])
    for i, path in enumerate(paths):
        with h5py.File(path, "r+") as file:
            file[f"group{i}/added"] = np.arange(10 * i + 1)
    before = [path.read_bytes() for path in paths]
    play_cases(1, [([call("open", path=path)], refused("no longer fits")) for path in paths])
    assert [path.read_bytes() for path in paths] == before


@pytest.mark.parametrize(("kept", "steps"), [(5, 1), (5, 25), (2, 3)])
def test_no_rollback_of_a_file_that_has_taken_the_killed_one_s_place(tmp_path, kept, steps):
    """A backup or a rerun has the same first steps, and then those that the killed job lacked."""

    def series(path, first, count, value):
        rows = [np.full((1, 5000), float(value)) for _ in range(count)]
        restart = [call("truncate", name="u", extent=first)] if first else []
        appends = [call("append", name="u", x=row) for row in rows]
        return [call("update", path=path, in_place=True), *restart, *appends]

    path, other = tmp_path / "x.h5", tmp_path / "other.h5"
    killed = [*series(path, kept, min(steps, 3), 2), call("run", command="kill -9 $PPID")]
    jobs = [[*series(name, 0, 5, 1), COMMIT] for name in (path, other)]
    play(1, [*jobs, [*series(other, kept, steps, 2), COMMIT], [call("in_child", job=killed)]])
    before = other.read_bytes()
    other.rename(path)
    play_cases(1, [([call("open", path=path)], refused("no longer fits"))])
    assert path.read_bytes() == before


def test_a_reader_without_write_access_tells_a_live_writer_from_a_killed_one(half_done):
    half_done.chmod(0o444)
    with half_done.open() as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        job = [call("give_up_privileges"), call("open", path=half_done)]
        play_cases(1, [(job, refused("being written"))])


def test_no_rollback_while_another_rank_of_the_killed_job_lives(half_done):
    with half_done.with_name("x.h5.shardwise-journal").open() as journal:
        fcntl.flock(journal, fcntl.LOCK_SH)
        play_cases(1, [([call("open", path=half_done)], refused("being written"))])


def test_a_store_is_synced_before_it_takes_its_name(tmp_path, template):
    chosen = [scene for scene in scenes(2) if scene.file_name == "x.zarr"]
    for scene, outcome in zip(chosen, rehearse(2, chosen, tmp_path, template), strict=True):
        for rank in range(2):
            unsynced, has_committed = set(), False
            for kind, path, *_ in outcome.calls(rank):
                if kind == "rename":
                    assert unsynced <= {str(tmp_path / scene.name)}, scene.name
                    unsynced, has_committed = {str(tmp_path / scene.name)}, True
                elif kind == "sync":
                    unsynced.discard(path)
                elif kind == "remove" and not has_committed:
                    unsynced = {other for other in unsynced if not Path(other).is_relative_to(path)}
                elif kind != "remove" and not path.endswith("-lock"):
                    unsynced.add(str(Path(path).parent) if kind == "create" else path)
            assert (has_committed, unsynced) == (rank == 0, set()), scene.name


def test_a_store_that_another_program_makes_in_the_gap_does_not_cost_the_old_one(
    tmp_path, template
):
    scene = next(scene for scene in scenes(1) if scene.file_system == "gpfs")
    (outcome,) = rehearse(1, [scene], tmp_path, template)
    at = max(i for i, (kind, *_) in enumerate(outcome.calls()) if kind == "rename")
    path = scene.prepare(tmp_path / "gap", template)
    play(1, [[call("in_child", job=watched(scene, path, fault="kill", at=at))]])
    zarr.open_group(path)
    play_cases(1, [([call("update", path=path)], refused("shardwise-ready", "remove"))])
    shutil.rmtree(path)
    assert check_aftermath([(scene, path)]) == {(scene.name, "new"): 1}


def test_a_store_is_updated_without_hard_links(tmp_path, template):
    scene = next(scene for scene in scenes(2) if scene.name == "restart zarr")
    rehearse(2, [dataclasses.replace(scene, file_system="plain")], tmp_path, template)


def test_calls_come_in_an_order_that_survives_a_power_cut(tmp_path, template):
    chosen = [scene for scene in scenes(1) if scene.file_name != "x.zarr"]
    old_length = (template / "x.h5").stat().st_size
    for scene, outcome in zip(chosen, rehearse(1, chosen, tmp_path, template), strict=True):
        folder = str(tmp_path / scene.name)
        target = f"{folder}/{scene.file_name}"
        journal = f"{target}.shardwise-journal"
        unsynced, has_committed, is_marked = set(), False, False
        # A write in the background may come while a later edit is adding to the journal.
        saved, durable = np.zeros((2, old_length), bool)
        for kind, path, offset, size, (first, count) in outcome.calls():
            if kind == "write" and path == target and offset < old_length:
                assert durable[offset : offset + size].all(), scene.name
                assert folder not in unsynced and is_marked, scene.name
            if kind == "write" and path == journal and offset > 0:
                saved[first : first + count] = True
            if (kind, path) == ("sync", journal):
                durable |= saved
            is_marked |= (kind, path) == ("sync", target) and target in unsynced
            if kind == "rename" or (kind, path) == ("remove", journal):
                assert unsynced <= {folder, journal}, scene.name
                unsynced, has_committed = {folder}, True
            elif kind == "truncate" and has_committed:
                continue  # The padding goes, and does no harm if it stays.
            elif kind == "sync":
                unsynced.discard(path)
            elif not path.endswith("-lock") and kind != "remove":
                unsynced.add(folder if kind == "create" else path)
        assert has_committed
        assert not unsynced, scene.name


def test_in_place_costs_what_is_added_whatever_the_file_holds(tmp_path):
    def bytes_written(name, rows):
        path = tmp_path / name
        with h5py.File(path, "w") as file:
            file.create_dataset("x", data=np.ones((rows, 50)), chunks=(8, 50), maxshape=(None, 50))
        step = [call("append", name="x", x=OLD["series"]), COMMIT]
        (outcome,) = play(
            1, [[call("watch", path=tmp_path), call("update", path=path, in_place=True), *step * 5]]
        )
        assert outcome.error is None
        return sum(size for kind, _, _, size, _ in outcome.calls() if kind == "write")

    assert bytes_written("large.h5", 40_000) < 2 * bytes_written("small.h5", 10)
