"""The scripts of slurm/, unedited, under a real Slurm whose GPUs are pretend resources."""

import json
import re
import shutil
import sys
import time
from pathlib import Path

import h5py
import numpy as np
import pytest
from cluster import BIN, ROOT, Job, wait_until

# Few ranks, for the sake of a small machine.
FEW = ["--ntasks-per-node=2"]
SHOW_GPU = ["shardwise", "bind", "--", "sh", "-c", 'echo "$(hostname) $CUDA_VISIBLE_DEVICES"']
EACH_GPU_ONCE = [f"node{node} {gpu}" for node in (1, 2) for gpu in range(4)]


def lines(text):
    return sorted(text.splitlines())


def test_these_are_all_the_scripts():
    names = {"one-gpu", "one-node", "several-nodes", "cpu", "mpirun", "doctor", "bench", "long-job"}
    assert {path.stem for path in (ROOT / "slurm").glob("*.sbatch")} == names | {"python"}


@pytest.mark.parametrize(
    ("script", "options"),
    [("one-gpu", []), ("several-nodes", FEW), ("mpirun", FEW), ("python", FEW)],
)
def test_the_job_that_a_script_comes_with_writes_one_file(cluster, script, options):
    x = np.random.default_rng(8).normal(3, 2, (1001, 4))
    with h5py.File("in.h5", "w") as file:
        file["x"] = x
    python = {}
    if script == "python":
        package = BIN.parent / "python"
        if not package.exists():
            pytest.skip("the Python package has not been built")
        shutil.copy(ROOT / "apps/examples/python/standardise.py", ".")
        python = {
            "PYTHONPATH": str(package),
            "PATH": f"{Path(sys.executable).parent}:/usr/bin:/bin",
        }
    cluster.submit(script, options=options, **python).output()
    with h5py.File("out.h5") as file:
        np.testing.assert_allclose(file["z"], (x - x.mean(0)) / x.std(0), atol=1e-13)


def test_the_tutorials_job(cluster):
    package = BIN.parent / "python"
    if not package.exists():
        pytest.skip("the Python package has not been built")
    x = np.arange(40.0).reshape(10, 4)
    with h5py.File("in.h5", "w") as file:
        file["x"] = x
    shutil.copy(ROOT / "apps/examples/python/standardise.py", ".")
    shutil.copy(ROOT / "slurm/cpu.sbatch", ".")
    line = re.search(r"^sbatch .*", (ROOT / "docs/tutorial.md").read_text(), re.MULTILINE)[0]
    path = f"{Path(sys.executable).parent}:/usr/bin:/bin"
    number = cluster.call(*line.split(), PYTHONPATH=str(package), PATH=path).split()[-1]
    assert float(Job(cluster, number).output()) == pytest.approx(((x - x.mean(0)) / x.std(0)).max())


@pytest.mark.parametrize("script", ["cpu", "mpirun"])
def test_the_ranks_of_both_nodes_are_one_world(cluster, script):
    # The CPU script must not look for a GPU, whatever it inherits.
    device = "gpu" if script == "cpu" else "cpu"
    job = cluster.submit(script, "shardwise", "devices", options=FEW, SHARDWISE_DEVICE=device)
    rows = [line.split()[:3] for line in job.output().splitlines()[1:5]]
    assert rows == [[str(rank), f"node{rank // 2 + 1}", str(rank % 2)] for rank in range(4)]


def test_bind_gives_each_rank_a_gpu_of_its_own_under_gres(cluster):
    for script in ("several-nodes", "mpirun"):
        assert lines(cluster.submit(script, *SHOW_GPU).output()) == EACH_GPU_ONCE
    gpus = [line.split()[1] for line in lines(cluster.submit("one-node", *SHOW_GPU).output())]
    assert gpus == ["0", "1", "2", "3"]


def test_bind_keeps_the_gpu_that_gpus_per_task_gave(cluster):
    words = ["srun", "--nodes=2", "--ntasks-per-node=4", "--ntasks=8", "--gpus-per-task=1"]
    assert lines(cluster.call(*words, *SHOW_GPU)) == EACH_GPU_ONCE


@pytest.mark.skipif(not (BIN / "simulate").exists(), reason="this build has no GPU back end")
def test_the_runtime_binds_what_slurm_grants_and_names_sharing(cluster):
    """With the pretend driver. The same UUIDs stand for each node's GPUs."""
    pretend = {"SIMULATED_GPUS": "4", "SHARDWISE_DEVICE": "gpu"}
    show = ["shardwise", "devices", "--json"]

    def gpus(text):
        return {(rank["host"], rank["gpu"], rank["uuid"]) for rank in json.loads(text)["ranks"]}

    job = cluster.submit("several-nodes", *show, options=FEW, before=["simulate"], **pretend)
    assert sorted(assignment[:2] for assignment in gpus(job.output())) == [
        (f"node{node}", gpu) for node in (1, 2) for gpu in (0, 1)
    ]

    each = ["--nodes=2", "--ntasks=4", *FEW, "--gpus-per-task=1"]
    assignments = gpus(cluster.call("simulate", "srun", "--mpi=pmix", *each, *show, **pretend))
    assert len(assignments) == 4
    assert {assignment[1] for assignment in assignments} == {0}

    logs = ["--output=%j.out", "--error=%j.err", "--wrap=mpirun shardwise devices"]
    job = Job(
        cluster, cluster.call("simulate", "sbatch", "--parsable", *each, *logs, **pretend).strip()
    )
    job.output()
    assert "--gres" in job.log("err")


def test_a_gpu_script_does_not_fall_back_to_the_cpu(cluster):
    hidden = ["env", "CUDA_VISIBLE_DEVICES=", "shardwise", "devices"]
    job = cluster.submit("one-gpu", *hidden, SHARDWISE_DEVICE="")
    assert job.status() == 2
    assert "the device is set to gpu" in job.log("err")


def test_scripts_raise_the_limits_keep_two_logs_and_pass_on_the_status(cluster):
    program = 'echo "$(ulimit -Ss) $(ulimit -Sl) = $(ulimit -Hs) $(ulimit -Hl)"; echo o >&2; exit 7'
    lowered = ["prlimit", "--stack=4194304:", "--memlock=4096:"]
    single = ["--nodes=1", "--ntasks-per-node=1", "--gres=gpu:1"]
    jobs = [
        cluster.submit(script, "bash", "-c", program, options=single, before=lowered)
        for script in ("one-gpu", "one-node", "several-nodes", "cpu", "mpirun", "long-job")
    ]
    for job in jobs:
        assert job.status() == 7, job.story()
        soft, hard = job.log("out").splitlines()[0].split(" = ")
        assert soft == hard
        assert "o" in job.log("err").splitlines()


def test_scripts_start_mpi_in_the_sites_way(cluster):
    show = ["sh", "-c", 'echo "${PMIX_RANK:+pmix}${PMI_FD:+pmi2}"']
    single = ["--nodes=1", "--ntasks-per-node=1"]
    usual = cluster.submit("cpu", *show, options=single)
    other = cluster.submit("cpu", *show, options=single, SLURM_MPI_TYPE="pmi2")
    assert (usual.output(), other.output()) == ("pmix\n", "pmi2\n")
    for script in (ROOT / "slurm").iterdir():
        assert not re.search(r"^[^#\n]*--mpi", script.read_text(), re.MULTILINE)


def test_doctor_writes_from_both_nodes(cluster):
    job = cluster.submit("doctor", "--json", options=["--ntasks-per-node=1"])
    status = job.status()
    findings = json.loads(job.log("out"))["findings"]
    assert status == any(finding["severity"] == "problem" for finding in findings)
    live = [finding for finding in findings if finding["topic"] == "live test"]
    assert {finding["severity"] for finding in live} == {"ok"}
    assert any("write" in finding["text"] for finding in live)


def test_the_benchmark(cluster):
    words = ["sum", "write", "--elements", 4096, "--repeat", 1, "--json"]
    report = json.loads(cluster.submit("bench", *words, options=["--ntasks-per-node=1"]).output())
    assert report["ranks"] == 2


def heat(path):
    with h5py.File(path) as file:
        return file["u"][()], int(file["u"].attrs["step"])


def warn_and_requeue(job):
    # Slurm's own timed signal is 30 s coarse; this sends the same one to the same process.
    job.cluster.call("scancel", "--batch", "--signal=USR1", job.number)
    job.wait_for("PENDING")
    assert "goes back into the queue" in job.log("out")


def release(job):
    """A requeued job otherwise waits two minutes. Its new credential must be the younger one."""
    # While a node still has a step of the last run, it takes the new run for a second copy.
    wait_until(lambda: not job.step_sockets(), job.story)
    time.sleep(2)
    job.cluster.call("scontrol", "update", f"JobId={job.number}", "StartTime=now")


@pytest.mark.skipif(not (BIN / "solver").exists(), reason="the Fortran module was not built")
def test_the_long_job_is_warned_requeued_and_ends_as_an_uninterrupted_one(cluster):
    # The first run has no end, so the warning cannot come too late.
    Path("steps").write_text(str(10**9))
    program = ["sh", "-c", 'exec solver 1 2 "$(cat steps)" long.h5']
    job = cluster.submit("long-job", *program, options=["--ntasks-per-node=1"])
    wait_until(lambda: "step 100 " in job.log("out"), job.story)
    warn_and_requeue(job)
    steps = heat("long.h5")[1] + 100
    Path("steps").write_text(str(steps))
    plain = cluster.submit("one-gpu", "solver", 1, 1, steps, "plain.h5")
    release(job)
    assert job.output().count("step 100 ") == 1
    assert job.field("Restarts") == "1"
    plain.output()
    np.testing.assert_array_equal(heat("long.h5")[0], heat("plain.h5")[0])
    assert heat("long.h5")[1] == steps


def test_a_job_that_is_warned_before_it_is_ready_is_requeued(cluster):
    # The first start is slow, and does not catch the warning.
    program = "if [ -e second ]; then echo finished; else echo starting; exec sleep 100; fi"
    job = cluster.submit("long-job", "sh", "-c", program, options=["--ntasks-per-node=1"])
    wait_until(lambda: job.log("out").count("starting") == 2, job.story)
    warn_and_requeue(job)
    Path("second").touch()
    release(job)
    assert job.output().count("finished") == 2
    assert {path.suffix for path in Path().glob(f"{job.number}.*")} == {".out", ".err"}


def test_a_program_that_never_catches_the_warning_is_not_requeued_for_good(cluster):
    single = ["--nodes=1", "--ntasks-per-node=1"]
    job = cluster.submit("long-job", "sh", "-c", "echo starting; exec sleep 100", options=single)
    for start in (1, 2, 3):
        wait_until(lambda start=start: job.log("out").count("starting") == start, job.story)
        if start < 3:
            warn_and_requeue(job)
            release(job)
    cluster.call("scancel", "--batch", "--signal=USR1", job.number)
    job.wait_for("FAILED")
    assert "it must catch SIGUSR1" in job.log("err")


def test_an_early_warning_that_is_lost_is_repeated(cluster):
    program = """trap 'trap "exit 0" USR1' USR1; echo starting; while :; do sleep 0.1; done"""
    job = cluster.submit("long-job", "sh", "-c", program, options=["--ntasks-per-node=1"])
    wait_until(lambda: job.log("out").count("starting") == 2, job.story)
    warn_and_requeue(job)
    assert "Stopped before the time limit" in job.log("out")
