"""The communicator and grids, with NumPy's arrays and mpi4py's communicators."""

import os
import signal

import numpy as np
import pytest
from mpi4py import MPI
from splitting import assert_close, assert_equal, uneven

import shardwise as sw

A = np.arange(28.0).reshape(4, 7)
several = pytest.mark.skipif(sw.world().size == 1, reason="one rank cannot disagree")


def test_scatter_join_and_gather_on_the_last_axis(comm):
    last = comm.size - 1
    part = comm.scatter(A if comm.rank == last else None, last, axis=-1)
    mine = np.asarray(part.local())
    np.testing.assert_array_equal(mine, np.array_split(A, comm.size, -1)[comm.rank])
    joined = comm.join(mine, axis=-1)
    mine += 1
    whole = comm.gather(joined)
    if comm.rank == 0:
        assert_equal(whole, A + 1)
    else:
        assert whole is None
    assert part.local_offset == (0, part.partition().begin(comm.rank))


def test_the_other_collectives(comm):
    rank, size = comm.rank, comm.size
    pieces = np.array([A + r for r in range(size)])
    mine = pieces[rank].copy()
    results = [
        (comm.bcast(mine), A),
        (comm.all_gather(mine, stack=True), pieces),
        (comm.all_reduce(mine, "max"), pieces[-1]),
        (comm.all_reduce(rank), sum(range(size))),
        (comm.reduce_scatter(mine, axis=1), pieces.sum(0)),
        (comm.scan(mine, exclusive=True), pieces[:rank].sum(0)),
        (comm.shift(mine, 1), pieces[rank - 1]),
        (
            comm.all_to_all(mine, split_axis=1),
            np.array_split(np.concatenate(pieces), size, 1)[rank],
        ),
        (comm.scatter(mine), A),
    ]
    if (total := comm.reduce(mine, "prod")) is not None:
        results.append((total, pieces.prod(0)))
    comm.send(mine, (rank + 1) % size, tag=4)
    results.append((comm.recv((rank - 1) % size, tag=4), pieces[rank - 1]))
    mine[...] = -1  # No result may share what was passed.
    for x, expected in results:
        assert_equal(x, expected)


def test_mpi4py_communicators_go_both_ways(comm):
    half = MPI.COMM_WORLD.Split(comm.rank % 2)
    ours = sw.Communicator(half)
    assert (ours.rank, ours.size) == (half.rank, half.size)
    assert ours.native().allreduce(1) == int(sw.ones(half.size, split=ours).sum()) == half.size
    assert comm.split(comm.rank % 2).size == half.size and comm.node().size == comm.size
    assert sw.Grid(MPI.COMM_WORLD.Create_cart([comm.size, 1])).extents == (comm.size, 1)
    ours.close()
    with pytest.raises(TypeError, match="mpi4py"):
        sw.Communicator(5)
    with pytest.raises(ValueError, match="NULL"):
        sw.Communicator(MPI.COMM_NULL)


def test_arrays_on_a_grid(comm):
    grid = sw.Grid(comm, (0, 0))
    cube = np.arange(120.0).reshape(4, 5, 6)
    u = sw.zeros(cube.shape, split=sw.Split(grid, (0, 1))) + cube
    assert u.split_axes == (0, 1) and sw.ones(u.shape, split=u.split).split == u.split
    assert_close(sw.fft.rfftn(u, keep_split=False), np.fft.rfftn(cube), 1e-10)
    assert_equal(grid.join(np.asarray(u.local()), (0, 1)), cube)
    assert_equal(sw.redistribute(u, sw.Split(grid, (None, 2))), cube)
    assert sw.redistribute(u, axis=2).split_axis == sw.asarray(u, split=-1).split_axis == 2
    assert grid.line(0).rank == grid.coordinates[0]


@pytest.mark.parametrize("how", ["line", "grid", "started"])
@pytest.mark.parametrize("kind", ["numpy", "ours", "view"])
def test_halos_are_filled_in_place(comm, how, kind):
    base = np.full((2, 4), float(comm.rank))
    base = base if kind == "numpy" else sw.array(base)
    padded = base[:] if kind == "view" else base
    grid, sides = sw.Grid(comm, 0), [sw.HaloOptions(axis=1, periodic=True)]
    if how == "line":
        comm.exchange_halo(padded, axis=1, periodic=True)
    elif how == "grid":
        grid.exchange_halo([padded], sides)
    else:
        with grid.start_halo(padded, sides):
            base[:, 1] = -5
    inner = -5 if how == "started" else comm.rank
    row = [(comm.rank - 1) % comm.size, inner, comm.rank, (comm.rank + 1) % comm.size]
    assert base.tolist() == [row, row]


@several
@pytest.mark.parametrize(
    ("mistake", "told"),
    [
        (lambda x, rank: x + np.full(7, rank), "local int64 array"),
        (lambda x, rank: x * rank, "multiply: a number"),
        (lambda x, rank: sw.where(x > 0, x, rank), "a number"),
        (lambda x, rank: x.__iadd__(0.5 * rank), "a number"),
        (lambda x, rank: x.fill(rank), "a number"),
        (sw.full_like, "a number"),
        (lambda x, rank: x[rank : rank + 1], "indexing"),
        (lambda x, rank: sw.zeros(5 + rank, split=0), "making a split array"),
        (lambda x, rank: sw.random.normal(sw.random.key(rank), 5, split=0), "making a split array"),
        (lambda x, rank: sw.asarray(np.arange(10**5) == 77 + rank, split=0), "use scatter"),
        (lambda x, rank: sw.asarray(np.ones(5 + rank), split=0), "disagree"),
        (lambda x, rank: rank == 0 and x.__setitem__(-1, 5), "rank 0 has made 1 and rank 1"),
        (lambda x, rank: rank == 1 and x.T[1:].__imul__(2), "each write"),
        (lambda x, rank: rank == 1 and np.negative(x, out=x), "each write"),
        (lambda x, rank: rank == 1 and x.__ipow__(2), "each write"),
        (lambda x, rank: x.sum(axis=(0, 1) if rank else 0), "disagree"),
    ],
)
def test_ranks_that_pass_different_common_values_are_told(comm, mistake, told):
    with pytest.raises(sw.CollectiveError, match=told):
        mistake(uneven(A), comm.rank)
        comm.barrier()


@several
@pytest.mark.parametrize("given", [None, np.array(["text"])])
def test_an_argument_that_only_the_root_can_judge_is_an_error_on_all(comm, given):
    with pytest.raises(sw.ArgumentError, match=r"None|no dtype"):
        comm.scatter(given)


def test_collectively_gives_the_failing_rank_its_own_exception_and_the_others_its_cause(comm):
    last = comm.size - 1
    assert comm.collectively(lambda: comm.rank) == comm.rank
    with pytest.raises(ZeroDivisionError if comm.rank == last else sw.CollectiveError) as caught:
        comm.collectively(lambda: comm.all_reduce(1 / (last - comm.rank)))
    if comm.rank != last:
        assert "ZeroDivisionError" in str(caught.value) and caught.value.rank == last
    with pytest.raises(IndexError):
        comm.collectively(lambda: sw.ones(2).sum(axis=5 * (comm.rank == 0)))


def test_a_stop_signal_reaches_all_ranks(comm):
    with sw.StopSignal([signal.SIGUSR1]) as stop:
        assert not stop.requested()
        if comm.rank == 0:
            os.kill(os.getpid(), signal.SIGUSR1)
        assert stop.requested()


def test_rows_and_groups(comm):
    x, labels = uneven(A), np.array([1, 0, 1, 1])
    assert_close(sw.group_sum(x, labels, 2), [A[1], A[labels == 1].sum(0)])
    assert_close(sw.group_mean(x, labels, 2), [A[1], A[labels == 1].mean(0)])
    (moved,) = sw.send_rows(uneven(labels * 0), [x])
    assert moved.local_shape == (4 * (comm.rank == 0), 7)
    keys, (rows,) = sw.sort_by_key(uneven(labels), [x])
    assert_equal(rows, A[[1, 0, 2, 3]])
    assert keys.tolist() == [0, 1, 1, 1]
    assert_close(sw.merge(sw.stats(x, axis=1)).var, A.var())


def test_devices():
    cpu = sw.Device("cpu")
    assert sw.devices("cpu") == [cpu] and cpu.memory > 0 and str(cpu) == "cpu"
    with sw.default_device("cpu"):
        assert sw.ones(2).device == sw.default_device() == cpu
    with pytest.raises(ValueError, match="tpu"):
        sw.ones(2, device="tpu")
    with pytest.raises(ValueError, match="started already"):
        sw.init(threads=1)
    with pytest.raises(MemoryError) as caught:
        sw.evaluate(sw.ones(2**50))
    assert isinstance(caught.value, sw.Error)
