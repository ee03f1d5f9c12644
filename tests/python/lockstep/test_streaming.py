"""Streamed arrays beside NumPy's, in tiles of a few values, and writes in the background."""

import contextlib
import os
import shutil

import h5py
import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from splitting import assert_close, assert_equal, uneven

import shardwise as sw

pytestmark = pytest.mark.usefixtures("folder")
RNG = np.random.default_rng
A = RNG(0).normal(size=(60, 14))


def streamed(values, path="in.h5", *, tile=20, split=0, **storage):
    name = "" if path.endswith(".npy") else "x"
    sw.save(path, name, values, overwrite=True, **storage)
    return sw.load(path, name, streamed=True, tile=tile, split=split)


def random_step(rng, shape):
    """A function of a namespace and an array of that shape, which stays streamed."""
    axis = int(rng.integers(len(shape)))
    extent, before = shape[axis], (slice(None),) * axis
    start, shift = (int(number) for number in rng.integers(extent, size=2))
    step = int(rng.choice([-3, -1, 2]))
    indices = rng.integers(-extent, extent, 5)
    order = tuple(rng.permutation(len(shape)).tolist())
    mode = str(rng.choice(["edge", "wrap", "symmetric", "constant"]))
    steps = [
        lambda xp, x: xp.sin(x) + x,
        lambda xp, x: x[(*before, slice(start, None, step))],
        lambda xp, x: xp.transpose(x, order),
        lambda xp, x: xp.roll(x, shift, axis) - x,
        lambda xp, x: xp.pad(x, [(2, 1) if k == axis else (0, 0) for k in range(x.ndim)], mode),
        lambda xp, x: xp.concatenate([x, xp.flip(x, axis)], axis),
        lambda xp, x: xp.take(x, xp.asarray(indices), axis=axis),
        lambda xp, x: xp.cumsum(x, axis),
        lambda xp, x: xp.reshape(x, shape[::-1]),
        lambda xp, x: x - xp.mean(x, axis, keepdims=True),
        lambda xp, x: x + xp.std(x) * xp.max(x, axis, keepdims=True),
        lambda xp, x: xp.where(x > 0, x, xp.ones_like(x)),
        lambda xp, x: xp.lib.stride_tricks.sliding_window_view(x, min(extent, 3), axis).sum(-1),
    ]
    return steps[rng.integers(len(steps))]


@pytest.mark.parametrize("seed", range(int(os.environ.get("SHARDWISE_TEST_EXAMPLES", "15")) * 3))
def test_random_programs(seed):
    rng = RNG(seed)
    expected = rng.normal(size=rng.integers(2, 12, rng.integers(1, 4)))
    chunks = tuple(int(rng.integers(1, extent + 1)) for extent in expected.shape)
    storage = [{}, {"chunks": chunks, "gzip": 1}, {"chunks": chunks}][seed % 3]
    x = streamed(expected, tile=int(rng.integers(4, 60)), split=-(seed % 2), **storage)
    path = ["out.h5", "out.zarr"][seed // 3 % 2]
    with sw.shared_passes() if seed % 4 < 2 else contextlib.nullcontext():
        for _ in range(4):
            step = random_step(rng, expected.shape)
            x, expected = step(sw, x), step(np, expected)
        sw.save(path, "y", x, **({"chunks": [3] * x.ndim} if seed % 5 else {}))
    assert_close(sw.load(path, "y"), expected, 1e-9)
    assert_close(x, expected, 1e-9)


@pytest.mark.parametrize("path", ["in.h5", "in.nc", "in.zarr", "in.npy"])
def test_work_stays_in_the_file_until_it_is_wanted(path, comm):
    x = streamed(A, path, split=sw.Split(sw.Grid(comm, (0, 0)), (1, 0)))
    y = sw.exp(x[::2].T) + 1
    assert sw.is_streamed(y) and "streamed=True" in repr(y)
    assert not sw.is_streamed(y.sum()) and not sw.is_streamed(y.copy())
    assert_close(y.sum(0), (np.exp(A[::2].T) + 1).sum(0))
    assert_close(y.copy(), np.exp(A[::2].T) + 1)


def test_operands_in_memory_and_changes():
    x, weights = streamed(A), np.arange(14.0)
    y = x * weights + uneven(A, 1)
    weights[:] = 0
    assert sw.is_streamed(y)
    assert_close(y, A * np.arange(14) + A)
    x += 1
    assert sw.is_streamed(x)
    x[3] = 0
    assert_close(x, np.where(np.arange(60)[:, None] == 3, 0, A + 1))


def test_shared_memory_is_read_when_the_operation_is_called(comm):
    x, row, table = streamed(A), np.ones(14), np.ones((60, 14))
    shared = sw.asarray(row), comm.join(sw.asarray(table[: 60 * (comm.rank == 0)]), axis=0)
    results = [x * shared[0], x * shared[1], sw.concat([x, shared[0][None]])[:-1] * shared[0]]
    row[:] = table[:] = 5
    for result in results:
        assert_equal(result, A)


def test_numpy_gets_no_copy_that_would_lose_a_write():
    for x in (streamed(A).local(), streamed(A).sum(0), uneven(A, 0).sum(0) + 0j):
        assert not np.asarray(x.real).flags.writeable
        assert not x.real.__array__().flags.writeable
        assert np.array(x.real).flags.writeable


@pytest.mark.parametrize("axis", [0, 1])
def test_slopes_and_convolutions(axis):
    taps = np.array([1.0, -2, 0.5, 3])
    for edge_order in (1, 2):
        slopes = sw.gradient(streamed(A), axis=axis, edge_order=edge_order)
        assert sw.is_streamed(slopes)
        assert_close(slopes, np.gradient(A, axis=axis, edge_order=edge_order))
    assert_close(sw.gradient(streamed(A[:2, :2]), axis=axis), np.gradient(A[:2, :2], axis=axis))
    for mode in ("full", "same", "valid"):
        smooth = sw.convolve(streamed(A.ravel()), taps, mode)
        assert sw.is_streamed(smooth)
        assert_close(smooth, np.convolve(A.ravel(), taps, mode))


def test_one_rank_may_look_at_a_result_alone(comm):
    x = streamed(A)
    centre = x.mean(0)
    if comm.rank == 0:
        assert_close(centre, A.mean(0))
        assert_equal(x.local(), A[: x.local_shape[0]])
    assert_close((x - centre).std(), (A - A.mean(0)).std())


def test_tall_matrices_and_windows():
    x = streamed(RNG(1).normal(size=(700, 5)))
    a = np.asarray(x)
    q, r = sw.linalg.qr(x)
    assert sw.is_streamed(q)
    assert_close(q @ r, a)
    assert_close(q.T @ q, np.eye(5))
    assert_close(sw.linalg.svdvals(x), np.linalg.svdvals(a))
    assert_close(sw.linalg.lstsq(x[:, 1:], x[:, 0])[0], np.linalg.lstsq(a[:, 1:], a[:, 0])[0])
    windows = sw.lib.stride_tricks.sliding_window_view(x, (3, 3))
    assert_close(sw.median(windows, (-2, -1)), np.median(sliding_window_view(a, (3, 3)), (-2, -1)))


def test_a_variance_is_accurate_far_from_zero():
    values = 1e12 + RNG(2).normal(size=(400, 3))
    assert_close(streamed(values, tile=6).var(0), (values - 1e12).var(0))


def test_grad_and_jit_load_it():
    x = streamed(A)
    assert_close(sw.grad(lambda w: (x @ w).sum())(sw.ones(14)), A.sum(0))
    doubled = sw.jit(lambda y: y * 2 + x)
    for _ in range(2):
        assert_close(doubled(x), 3 * A)


def test_a_source_that_is_replaced_keeps_giving_the_old_contents():
    x = streamed(A, gzip=1, chunks=(7, 5))
    sw.save("in.h5", "x", x * 2, overwrite=True)
    with sw.File("in.h5", "a", in_place=True) as file:
        file.write("x", -A, overwrite=True)
    assert_equal(x, A)
    with sw.File("in.h5", "a") as file, pytest.raises(ValueError, match="open for writing"):
        file.read("x", streamed=True)


@pytest.mark.parametrize("storage", [{}, {"shards": (14, 10)}])
def test_a_store_that_is_replaced_is_kept_for_as_long_as_it_is_read(comm, storage):
    x = streamed(A, "in.zarr", chunks=(7, 5), **storage)
    sw.save("in.zarr", "x", x * 2, overwrite=True)
    doubled = sw.load("in.zarr", "x", streamed=True, tile=20)
    with sw.File("in.zarr", "w") as file:
        file.write("x", doubled - x + 1)
    assert_equal(x, A)
    assert_equal(doubled, 2 * A)
    assert_equal(sw.load("in.zarr", "x"), A + 1)
    del x, doubled
    comm.barrier()
    assert os.listdir() == ["in.zarr"]


def test_a_store_that_another_program_removes_gives_no_fill_values(on_root):
    x = streamed(A, "in.zarr", chunks=(7, 5))
    on_root(lambda: shutil.rmtree("in.zarr"))
    with pytest.raises(sw.FileError, match="replaced"):
        x.sum()


def test_the_files_of_a_pattern_that_are_replaced_keep_giving_the_old_contents():
    for row in range(40):
        sw.save(f"part{row}.h5", "x", A[row : row + 1])
    x = sw.load("part*.h5", "x", streamed=True, tile=20)
    for row in 1, 39:
        sw.save(f"part{row}.h5", "x", -A[:3], overwrite=True)
    assert_equal(x, A[:40])


@pytest.mark.parametrize("storage", [{}, {"gzip": 1}])
@pytest.mark.parametrize("path", ["out.h5", "out.zarr"])
def test_appends_and_regions_that_cut_chunks(path, storage):
    x = streamed(A)
    with sw.File(path, "w") as file, sw.shared_passes():
        file.declare("regions", A.shape, A.dtype, chunks=(8, 4), **storage)
        for first, last in (0, 13), (13, 14), (14, 60):
            file.append("series", x[first:last], chunks=(8, 4), **storage)
            file.write_region("regions", x[first:last], (first, 0))
    for name in "series", "regions":
        assert_equal(sw.load(path, name), A)


def test_shared_passes_that_end_in_an_error_leave_results_to_be_found():
    x = streamed(A)
    with pytest.raises(KeyError), sw.shared_passes():
        total = x.sum(0)
        raise KeyError
    assert_close(total, A.sum(0))


@pytest.mark.parametrize("storage", [{}, {"gzip": 1}, {"chunks": (500, 30)}])
@pytest.mark.parametrize("axis", [0, 1])
def test_a_file_in_the_background_holds_the_values_of_the_moment(axis, storage):
    values = RNG(3).normal(size=(4000, 60))
    ours, lent = uneven(values, axis), uneven(values, axis)
    shard = np.asarray(lent.local())
    with sw.File("out.h5", "w", background=True) as file:
        for step in range(3):
            file.write(f"ours{step}", ours, **storage)
            file.write(f"lent{step}", lent, **storage)
            file.append("series", ours[None])
            ours += 1
            shard += 1
    with h5py.File("out.h5") as file:
        for step in range(3):
            for stored in file[f"ours{step}"], file[f"lent{step}"], file["series"][step]:
                np.testing.assert_array_equal(stored, values)
            values = values + 1
