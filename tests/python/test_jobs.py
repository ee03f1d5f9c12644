"""Whole jobs: how they end, their threads, and the other libraries in their processes."""

import ctypes.util
import importlib.util
import os
import signal
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from launch import command_line, run, wait_for

START = "import os, sys, time, threading\nimport numpy as np\nimport shardwise as sw\n"
WORLD = "comm = sw.world()\n"


def job(program, *, before="", ranks=3, **options):
    Path("job.py").write_text(before + START + textwrap.dedent(program))
    return run("job.py", program=sys.executable, ranks=ranks, **options)


@pytest.mark.parametrize(
    ("others", "before"),
    [
        ("comm.barrier()", ""),
        ("comm.barrier()", "from mpi4py import MPI\n"),
        ("comm.native().Barrier()", "from mpi4py import MPI\n"),
        ("time.sleep(100)", ""),
        ("pass", ""),
    ],
)
def test_an_exception_on_one_rank_ends_the_job_with_that_ranks_traceback(others, before):
    program = f"{WORLD}def mine(): 1 / 0\nif comm.rank == 2: mine()\n{others}"
    errors = job(program, before=before, status=1).stderr
    assert errors.count("Traceback") == errors.count("division by zero") == 1, errors
    assert "uncaught exception on rank 2" in errors and "in mine" in errors


@pytest.mark.parametrize(
    ("program", "rank", "message"),
    [
        ("{}[comm.rank]", 0, "KeyError: 0"),
        ("sw.load('absent.h5', 'x')", 0, "No such file"),
        ("comm.barrier() if comm.rank != 1 else comm.all_reduce(1)", 1, "the ranks disagree"),
        ("comm.collectively(lambda: 1 / (2 - comm.rank))", 2, "division by zero"),
    ],
)
def test_an_exception_that_all_ranks_have_is_shown_once(program, rank, message):
    errors = job(WORLD + program, status=1).stderr
    assert errors.count("Traceback") == errors.count(message) == 1, errors
    assert f"uncaught exception on rank {rank}" in errors


def test_an_exception_before_the_start_ends_the_ranks_that_wait_to_start():
    program = "assert MPI.COMM_WORLD.rank != 1\nsw.world()"
    assert job(program, before="from mpi4py import MPI\n", status=1).stderr.count("Traceback") == 1


def test_a_failure_inside_a_with_block_leaves_no_file():
    program = """
        with sw.File("out.h5", "w") as file:
            file.write("x", sw.ones(9, split=0))
            assert sw.world().rank != 1
    """
    assert job(program, status=1).stderr.count("Traceback") == 1
    assert os.listdir() == ["job.py"]


def test_a_rank_that_exits_is_named():
    errors = job(f"{WORLD}if comm.rank == 1: sys.exit()\ncomm.barrier()", ranks=2, status=1).stderr
    assert "rank 1" in errors and "exit(0)" in errors and errors.count("Traceback") == 1


def test_ctrl_c_interrupts_a_wait():
    program = """
        import signal
        signal.signal(signal.SIGINT, signal.default_int_handler)
        if sw.world().rank == 1:
            time.sleep(100)
        open("pid", "w").write(str(os.getpid()))
        sw.world().barrier()
    """
    Path("job.py").write_text(START + textwrap.dedent(program))
    words = command_line("job.py", program=sys.executable, ranks=2)
    late = os.environ | {"SHARDWISE_WARN_AFTER": "0.3"}
    with open("errors", "w") as errors, subprocess.Popen(words, stderr=errors, env=late) as started:
        try:
            wait_for(started, lambda: "late" in Path("errors").read_text() and Path("pid").exists())
            os.kill(int(Path("pid").read_text()), signal.SIGINT)
            assert started.wait(30) != 0
        finally:
            started.terminate()
    shown = Path("errors").read_text()
    assert (
        shown.count("Traceback") == 1 and "in barrier\n" in shown and "KeyboardInterrupt" in shown
    )


def test_other_threads_run_while_one_waits_for_a_rank():
    job(
        """
        comm = sw.world()
        def release():
            time.sleep(0.1)
            open("go", "w").write(str(sw.ones(5).sum()))
        if comm.rank == 0:
            threading.Thread(target=release).start()
        while comm.rank == 1 and not os.path.exists("go"):
            time.sleep(0.01)
        comm.barrier()
        """,
        ranks=2,
    )


def test_threads_share_arrays_and_a_jitted_function_while_finalisers_call_the_library():
    job(
        """
        import weakref
        from concurrent.futures import ThreadPoolExecutor
        sys.setswitchinterval(1e-5)
        table, split = sw.zeros((4, 300)), sw.ones(50_000, split=0)
        step = sw.jit(sw.grad(lambda x: (x * x).sum()))
        freed = []
        def work(row):
            for column in range(300):
                a = np.ones(20_000)
                weakref.finalize(a, lambda: (time.sleep(0), freed.append(float(sw.ones(2).sum()))))
                x = sw.asarray(a)
                del a
                table[row, column] = step(x).max() + split.min() + table.min()
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(work, range(4)))
        del step
        assert np.asarray(table).ravel().tolist() == [3] * 1200
        assert sw.ones(1).size and freed == [2] * 1200
        def forever():
            while True:
                sw.evaluate(table + 1)
        threading.Thread(target=forever, daemon=True).start()
        """,
        ranks=None,
    )


def test_only_some_ranks_may_use_it():
    job(
        """
        from mpi4py import MPI
        some = MPI.COMM_WORLD.Split(MPI.COMM_WORLD.rank > 0)
        if MPI.COMM_WORLD.rank > 0:
            assert sw.init(comm=some, device="cpu", threads=1, gather_limit=16).size == 2
            assert sw.arange(2, split=0).tolist() == [0, 1]
        MPI.COMM_WORLD.Barrier()
        """
    )


USES = {
    "shardwise": "import shardwise as sw; sw.save(name + '.h5', 'x', sw.ones((9, 9), split=0))",
    "mpi4py": "from mpi4py import MPI; assert MPI.COMM_WORLD.allreduce(1) == 2",
    "h5py": "import h5py; f = h5py.File(own + '.h5', 'w'); f['x'] = 1; f.close()",
    "netCDF4": "import netCDF4; netCDF4.Dataset(own + '.nc', 'w').close()",
}
if importlib.util.find_spec("torch"):
    USES["torch"] = (
        "import torch, shardwise as sw; t = torch.eye(3) @ torch.eye(3); x = sw.asarray(t); "
        "x += 1; torch.from_dlpack(x[0]).mul_(2); assert t.sum() == 16"
    )


@pytest.mark.parametrize("first", USES)
def test_it_shares_a_process_with_other_libraries_in_any_order(first):
    names = list(USES)
    names = names[names.index(first) :] + names[: names.index(first)]
    rounds = [
        f"name = '{n}'; own = f'{n}{{os.getpid()}}'\n" + "\n".join(map(USES.get, names))
        for n in "ab"
    ]
    checks = """
sw.world().barrier()
assert h5py.File('a.h5')['x'][()].sum() == 81
import ctypes
assert not hasattr(ctypes.CDLL(None), 'H5open')
"""
    Path("job.py").write_text("import os, numpy as np\n" + "\n".join(rounds) + checks)
    run("job.py", program=sys.executable, ranks=2)


@pytest.mark.skipif(not ctypes.util.find_library("mpich"), reason="there is no second MPI")
@pytest.mark.parametrize("before", ["", "from mpi4py import MPI\n"])
def test_an_mpi4py_of_another_mpi_is_refused_with_the_cause(before):
    ours = job(
        "print(sw._core.mpi_file_of(sw._core.__file__).resolve())", ranks=None
    ).stdout.strip()
    if "libmpi.so.40" not in ours:
        pytest.skip("Shardwise has been built with MPICH itself")
    (theirs,) = Path("/usr/lib").glob("*/libmpich.so.12")
    Path("libmpi.so.12").symlink_to(theirs)
    other = {"MPI4PY_MPIABI": "mpich", "MPI4PY_RC_INITIALIZE": "0", "LD_LIBRARY_PATH": os.getcwd()}
    program = "sw.world()\nfrom mpi4py import MPI\nsw.Communicator(MPI.COMM_WORLD)"
    errors = job(program, before=before, ranks=None, status=1, **other).stderr
    assert "libmpich" in errors and ours in errors and "--no-binary mpi4py" in errors


def test_the_import_starts_nothing_and_loads_no_large_package():
    job(
        "assert not sw._core.mpi_is_running()\n"
        "assert not {'xarray', 'ml_dtypes', 'mpi4py'} & {*sys.modules}",
        ranks=None,
    )


def test_the_profile_has_a_row_for_a_region():
    program = "with sw.ProfileRegion('my step'): sw.ones(99, split=0).sum()"
    assert "my step" in job(program, ranks=2, SHARDWISE_PROFILE="1").stderr
