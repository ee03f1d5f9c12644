"""What Python programs do by habit, and must not silently get wrong."""

import math

import numpy as np
import pytest
import xarray as xr
from splitting import assert_close, assert_equal, uneven

import shardwise as sw

several_ranks = pytest.mark.skipif(sw.world().size == 1, reason="it needs ranks that differ")


@several_ranks
def test_ranks_that_reduce_different_arrays_are_told(comm):
    fields = [comm.scatter(np.full(6, value) if comm.rank == 0 else None) for value in (1.0, 2.0)]
    for collective in sw.mean, comm.all_gather:
        with pytest.raises(sw.CollectiveError, match="array number"):
            collective(fields[comm.rank % 2][1:] * 3)  # As in a loop over a set of names.
    assert float(fields[1].mean()) == 2


def test_one_rank_alone_may_make_a_split_array(comm):
    if comm.rank == 0:
        sw.zeros(6, split=0)
    assert float(sw.ones(6, split=0).sum()) == 6


def test_a_write_through_a_view_keeps_what_numpy_has_written_to_the_shards():
    x = sw.zeros((6, 2), split=0)
    shard, flat, row = np.asarray(x.local()), x.reshape(2, 6), x[5]
    shard += 10
    flat[0, 0] = 1
    row += 1
    assert_equal(x.ravel(), [1.0, *[10] * 9, 11, 11])


def test_a_gathered_copy_refuses_the_write_that_would_be_lost():
    x = uneven(np.arange(6.0))
    with pytest.raises(ValueError, match="read-only"):
        np.asarray(x)[0] = -1
    np.array(x)[0] = -1
    assert_equal(x, np.arange(6.0))


def test_one_rank_alone_may_write_to_its_own_shard(comm):
    x = sw.zeros((2 * comm.size, 2), split=0)
    shard = x[:, 1].local()
    if comm.rank == 0:
        shard[0] = 3
        shard += 1
    assert_equal(x[:, 1], [4.0, 1] + [0] * (len(x) - 2))


def test_dlpack_refuses_the_copy_that_would_lose_a_write():
    row = uneven(np.arange(12.0).reshape(6, 2))[4]
    with pytest.raises(BufferError, match="copy"):
        np.from_dlpack(row)
    np.testing.assert_array_equal(np.from_dlpack(row, copy=True), [8, 9])
    assert np.from_dlpack(row[:0]).shape == (0,)


def test_the_buffer_is_refused_to_a_caller_that_ignores_its_dtype():
    x = sw.arange(4.0)
    with pytest.raises(BufferError, match="memoryview"):
        np.frombuffer(x, "f4")  # torch.asarray asks in the same way.
    np.testing.assert_array_equal(np.frombuffer(memoryview(x)), [0, 1, 2, 3])


def test_jit_refuses_a_write_that_a_replay_would_not_make():
    total = sw.zeros((2, 3))

    def accumulate(x):
        total.reshape(-1)[:3] += x
        return x

    def double(x):
        own = x.copy()
        own[:] += x
        return own

    with pytest.raises(sw.ArgumentError, match="from outside"):
        sw.jit(accumulate)(sw.ones(3))
    assert_equal(total, np.zeros((2, 3)))
    assert_equal(sw.jit(double)(sw.ones(3)), [2.0, 2, 2])


def test_numbers_are_replaced_and_arrays_without_axes_changed():
    total, totals = uneven(np.arange(6)).sum(), []
    for _ in range(3):
        total += 0.5
        totals.append(total)
    assert [float(each) for each in totals] == [15.5, 16, 16.5]
    counter = alias = sw.zeros(())
    alias += 1
    assert float(counter) == 1


@pytest.mark.parametrize("f", [lambda d: math.exp(d) * d, lambda d: sw.linspace(0, d, 3).sum()])
def test_a_parameter_that_becomes_a_float_is_refused_by_grad(f):
    with pytest.raises(ValueError, match="stop_gradient"):
        sw.grad(f)(0.5)


def test_pmap_joins_what_numpy_has_computed(comm):
    values = np.arange(7.0)
    roots, sums = sw.pmap(lambda s: (np.sqrt(np.asarray(s)), np.asarray(s).sum()))(uneven(values))
    assert_equal(roots, np.sqrt(values))
    assert (sums.shape, float(sums.sum())) == ((comm.size,), 21)


def test_even_coordinates_are_one_spacing():
    values, places = np.array([0, 1, np.nan, 3, 4]), np.arange(5.0)
    assert_equal(np.gradient(uneven(values), places), np.gradient(values, places))


def test_a_list_of_parameters_is_saved_as_a_tree(folder):
    params = [sw.ones((2, 3)), sw.zeros((2, 3), sw.float32)]
    sw.save("p.h5", "p", params)
    for found, given in zip(sw.load_tree("p.h5", "p", like=params), params, strict=True):
        assert_equal(found, given)


def test_a_saved_dataset_reads_back_as_its_values(on_root):
    values = np.arange(6.0)
    data = xr.Dataset({"t": ("x", values, {"valid_range": [0, 9]})}, {"x": values})
    on_root(lambda: data.to_zarr("old.zarr", zarr_format=2, consolidated=False))
    opened = sw.open_dataset("old.zarr", streamed=True)
    opened["t"] = (opened.t + 273).assign_attrs(valid_range=[0, 9])
    with pytest.warns(UserWarning, match="outside its valid_range"):
        sw.save_dataset("new.zarr", opened)
    assert_close(sw.open_dataset("new.zarr").t.data, values + 273)
