"""The Fortran module, and the solver that uses it."""

import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import h5py
import numpy as np
import pytest
from formats import check_named, write_other_formats
from launch import BIN, command_line, read, run, write, write_conventions, write_external


def check_the_module(ranks):
    write_external()
    write_conventions()
    write_other_formats()
    done = run(program="test_fortran", ranks=ranks, SHARDWISE_PROFILE="1")
    assert "region 'reducing'" in done.stderr
    check_named(v=("y", "lon"), series=("time", "lon"), block=("row", "lon"))
    u = np.arange(1.0, 24 * ranks + 1).reshape(2 * ranks, 3, 4)
    np.testing.assert_array_equal(read("behind.h5", "u"), u)
    with h5py.File("out.h5") as file:
        np.testing.assert_array_equal(file["u"], u)
        assert (file["u"].chunks, file["u"].compression_opts) == ((2, 1, 4), 4)
        assert file["u"].fletcher32
        np.testing.assert_array_equal(file["wide"], np.concatenate(np.split(u, ranks), 2))
        np.testing.assert_array_equal(file["series"], u[:, [0, 1, 2, 0]])
        np.testing.assert_array_equal(file["last"], u[-2:])
        np.testing.assert_array_equal(file["lasts"], u[-2:])
        assert file["u"].attrs["units"] == b"m/s"
        assert list(file["u"].attrs["origin"]) == [1, 2, 3]
        assert dict(file.attrs) == {"dt": 0.25, "cells": 2**40}


@pytest.mark.parametrize("ranks", [1, 2])
def test_every_call_and_refusal_and_h5pys_view_of_the_files(ranks):
    write("in.h5", u=np.arange(1.0, 24 * ranks + 1).reshape(2 * ranks, 3, 4))
    check_the_module(ranks)


@pytest.mark.skipif(not shutil.which("h5pfc"), reason="HDF5's Fortran library is not installed")
def test_files_pass_to_and_from_hdf5s_own_fortran_library():
    source = Path(__file__).with_name("hdf5_peer.f90")
    subprocess.run(["h5pfc", "-shlib", source, "-o", "peer"], check=True)
    subprocess.run(["./peer"], check=True)
    check_the_module(3)
    subprocess.run(["./peer", "check"], check=True)


def test_without_stat_an_error_is_printed_once_and_ends_the_job():
    done = run("fail", program="test_fortran", ranks=2, status=2)
    assert done.stderr.count("0 is not an operation") == 1
    assert "(on rank 1)" in done.stderr


def test_a_solvers_own_grid_gives_halos_means_and_a_series():
    run(program="test_fortran_grid", ranks=6)
    u = np.add.outer(10.0 * np.arange(1, 7), np.arange(1, 7))
    np.testing.assert_array_equal(read("grid.h5", "u"), [u, u + 100])


def heat(steps):
    """As it is in the file, with x last."""
    u = np.pad(np.outer(np.arange(4, 54), np.arange(1, 65)) % 17.0, 1)
    for _ in range(steps):
        around = (u[1:-1, :-2] + u[1:-1, 2:]) + (u[:-2, 1:-1] + u[2:, 1:-1])
        u[1:-1, 1:-1] = around / 8 + u[1:-1, 1:-1] / 2
    return u[1:-1, 1:-1]


def checkpoint_step():
    with h5py.File("heat.h5") as file:
        return int(file["u"].attrs["step"])


def test_the_solver_restarts_on_another_grid_with_the_same_result():
    printed = run(2, 2, 100, "heat.h5", program="solver", ranks=4).stdout
    np.testing.assert_array_equal(read("heat.h5", "u"), heat(100))
    printed += run(3, 1, 200, "heat.h5", program="solver", ranks=3).stdout
    np.testing.assert_array_equal(read("heat.h5", "u"), heat(200))
    for step, line in zip((100, 200), printed.splitlines(), strict=True):
        u = heat(step)
        numbers = [float(word) for word in line.split()[1::2]]
        np.testing.assert_allclose(numbers, [step, u.min(), u.max(), u.mean(), u.std()], 1e-8)


def solver_processes():
    """Those that run in this test's folder."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        try:
            where = (process / "exe").readlink(), (process / "cwd").readlink()
        except OSError:
            continue
        if where == ((BIN / "solver").resolve(), Path.cwd()):
            found.append(int(process.name))
    return found


def test_the_solver_checkpoints_when_one_rank_gets_the_signal():
    words = command_line(1, 2, 10**6, "heat.h5", program="solver", ranks=2)
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as job:
        assert re.match("step 100 ", job.stdout.readline())
        os.kill(solver_processes()[-1], signal.SIGUSR1)
        job.communicate(timeout=100)
    assert job.returncode == 0
    assert 100 <= checkpoint_step() < 10**6
    np.testing.assert_array_equal(read("heat.h5", "u"), heat(checkpoint_step()))
