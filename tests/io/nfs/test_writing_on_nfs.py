"""What two clients write and read is what the server has, with default mounts and settings."""

import functools
import json
import os
import shutil

import h5py
import numpy as np
import pytest
from machine import BUILD, on_both_mounts, scenes_on_nfs
from playing import COMMIT, alone, call, evenly, gives, random_values, refused, shell
from scenes import OLD_BY_SUFFIX, contents, described, left_beside
from test_writing import every_kind_of_write
from test_zarr import every_kind_of_zarr_write

SHARDWISE = BUILD / "bin/shardwise"
README_PROGRAM = "z = (x - mean(x, 0)) / std(x, 0); top = max(abs(z))"
on_one_mount = pytest.mark.parametrize("export", ["v42"], indirect=True)


def both_wrote(outcome):
    return all(any(kind == "write" for kind, *_ in outcome.calls(rank)) for rank in (0, 1))


@on_both_mounts
def test_checkpoints_that_follow_each_other(export):
    done = export.run(2, BUILD / "bin/nfs_checkpoints", export.path)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    large, small = np.arange(1, 100_001), np.arange(1, 201)
    assert {path.name: contents(path) for path in export.path.iterdir()} == {
        "twice.h5": described({"x": large}),
        "discarded.h5": described({"x": large}),
        "added.h5": described({"a": large, "b": large}),
        "small.h5": described({f"x{i}": small for i in range(8)}),
        "replaced.h5": described({"x": large}),
    }


def test_every_scene_and_a_discarded_one(export, template):
    cases = []
    for number, scene in enumerate(scenes_on_nfs(2)):
        path = scene.prepare(export.path / f"{number}", template)
        job = [call("watch", path=path.parent), *scene.job(path)]

        def holds(outcome, scene=scene, path=path, may_drop=False):
            assert outcome.error is None
            assert may_drop or both_wrote(outcome), scene.name
            assert (scene.verdict(path), left_beside(path)) == ("new", [])

        # `discard` drops the writes that a thread has not begun.
        discarded = functools.partial(holds, may_drop="background" in scene.name)
        cases += [([*job[:-1], call("discard")], discarded), (job, holds)]
    export.play_cases(2, cases)


@pytest.mark.parametrize(("name", "in_place"), [("u.h5", False), ("u.h5", True), ("u.zarr", False)])
def test_a_series_reads_right_on_both_clients_as_it_grows_and_restarts(export, name, in_place):
    rng = np.random.default_rng(0)
    path, series = export.path / name, np.empty((0, 300))
    job, expected = (
        [
            call("watch", path=export.path),
            call("update", path=path, in_place=in_place, slab_bytes=1200),
        ],
        {},
    )
    for step in range(8):
        if step == 5:
            job.append(call("truncate", name="u", extent=2))
            series = series[:2]
        x = random_values(rng, (3, 300))
        series = np.concatenate([series, x])
        job.append(call("append", name="u", x=evenly(x, 2, 1), chunks=[2, 70]))
        job += [COMMIT] * (step % 2)
        expected[len(job)] = series
        job.append(call("read", name="u", axis=step % 2))
    (outcome,) = export.play(2, [job])
    for index, values in expected.items():
        assert np.array_equal(outcome.result(index), values), index
    assert contents(path) == described({"u": series})
    assert both_wrote(outcome)


def test_a_name_that_the_other_client_has_just_made_or_changed(export):
    path, link = export.path / "run/x.h5", export.path / "latest.h5"
    first, second = np.arange(50_000.0), -np.arange(50_000.0)

    def store(where, x):
        return alone(1, call("create", path=where), call("write", name="x", x=x), COMMIT)

    def load(where):
        return [call("open", path=where), call("read", name="x", axis=0)]

    cases = [
        (load(path), refused("No such file")),
        ([shell("mkdir", path.parent, rank=1), store(path, first), *load(path)], gives(first)),
        ([store(path, second), *load(path)], gives(second)),
        ([shell("ln", "-s", path, link, rank=1), *load(link)], gives(second)),
        (
            [
                store(path.with_name("y.h5"), first),
                shell("ln", "-sf", path.with_name("y.h5"), link, rank=1),
                *load(link),
            ],
            gives(first),
        ),
    ]
    export.play_cases(2, cases)


def examine(export, **environment):
    done = export.run(2, SHARDWISE, "doctor", "--json", "--folder", export.path, **environment)
    return json.loads(done.stdout)["findings"]


def test_doctor_names_the_file_system_and_tries_its_locks(export):
    findings = examine(export)
    by_topic = {finding["topic"]: finding for finding in findings}
    version, locks = {"v3": ("3", "warning"), "v42": ("4.2", "ok")}[export.version]
    assert " on nfs" in by_topic["file system"]["text"]
    assert f"version {version}," in by_topic["file system"]["text"]
    assert "with blocks of 256.0 KiB" in by_topic["file system"]["text"]
    assert by_topic["file locks"]["severity"] == locks
    assert [f["severity"] for f in findings if f["topic"] == "live test"] == ["ok"] * 3
    assert list(export.path.iterdir()) == []


@pytest.mark.parametrize("export", ["v3"], indirect=True)
def test_doctor_finds_the_faults_when_nothing_prevents_them(export):
    findings = examine(export, NFS_PRELOAD=BUILD / "lib/libnfs_disguise.so")
    problems = {f["topic"]: f["text"] for f in findings if f["severity"] == "problem"}
    assert "does not see rank 0's" in problems["file locks"]
    assert "a parallel write failed" in problems["live test"]


def run_the_readme_job_twice(export, dataset):
    source, output = export.path / "in.h5", export.path / "out.h5"
    with h5py.File(source) as file:
        x = file[dataset][()]
    z = (x - x.mean(0)) / x.std(0)
    words = ["eval", README_PROGRAM, f"x={source}:{dataset}", "-o", output]
    for again in [], ["--force"]:
        done = export.run(2, SHARDWISE, *words, *again)
        assert done.returncode == 0, done.stderr
        with h5py.File(output) as file:
            tolerance = 1e4 * np.finfo(z.dtype).eps
            np.testing.assert_allclose(file["z"], z, rtol=0, atol=tolerance)
            np.testing.assert_allclose(file["top"], np.abs(z).max(), rtol=tolerance)
        assert left_beside(output) == ["in.h5"]


def write_table(export, rows):
    with h5py.File(export.path / "in.h5", "w") as file:
        file["x"] = random_values(np.random.default_rng(0), (rows, 50))


@on_one_mount
def test_the_readme_job(export):
    write_table(export, 3000)
    run_the_readme_job_twice(export, "/x")


@pytest.mark.exhaustive
def test_the_readme_job_on_100_mb(export):
    write_table(export, 250_000)
    run_the_readme_job_twice(export, "/x")


@pytest.mark.exhaustive
def test_the_readme_job_on_a_sample(export):
    if "SHARDWISE_NFS_SAMPLE" not in os.environ:
        pytest.skip("scripts/test-nfs was given no file")
    name, dataset = os.environ["SHARDWISE_NFS_SAMPLE"].split(":/", 1)
    shutil.copyfile(name, export.path / "in.h5")
    run_the_readme_job_twice(export, f"/{dataset}")


@pytest.mark.exhaustive
@pytest.mark.parametrize("ranks", [2, 3])
def test_every_kind_of_write(export, ranks):
    export.play_cases(ranks, every_kind_of_write(export.path, ranks))


@pytest.mark.exhaustive
def test_every_kind_of_write_to_zarr(export):
    export.play_cases(2, every_kind_of_zarr_write(export.path, 2, every=7))


@pytest.mark.exhaustive
def test_a_full_disk(export, template):
    chosen = scenes_on_nfs(2, rows=8000)
    paths = [scene.prepare(export.path / f"{i}", template) for i, scene in enumerate(chosen)]
    export.upload()
    export.on_server("dd if=/dev/zero of=../spare bs=1M count=2; fallocate -l 9G ../filler || true")
    export.on_server("cat /dev/zero >../rest || true; rm ../spare; sync")
    try:
        outcomes = export.play(2, [s.job(p) for s, p in zip(chosen, paths, strict=True)])
    finally:
        export.on_server("rm ../filler ../rest; sync")
    for path, outcome in zip(paths, outcomes, strict=True):
        refused("No space")(outcome)
        assert contents(path) == described(OLD_BY_SUFFIX[path.suffix])
        assert left_beside(path) == []
