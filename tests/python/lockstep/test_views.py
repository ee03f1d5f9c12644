"""Indexing and writing, beside NumPy."""

import gc
import operator
import weakref

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from hypothesis.extra import numpy as hnp
from splitting import assert_equal, uneven

import shardwise as sw

many = settings(max_examples=10 * settings().max_examples)


def start(data):
    shape = data.draw(hnp.array_shapes(max_dims=3, max_side=5))
    a = np.arange(np.prod(shape), dtype=float).reshape(shape)
    how = data.draw(st.sampled_from([*range(a.ndim), None, "borrowed", "grid"]))
    if how == "grid" and a.ndim > 1:
        return a, sw.asarray(a, split=sw.Split(sw.Grid(sw.world(), (1, 0)), (0, 1)))
    return a, sw.asarray(a.copy()) if isinstance(how, str) else uneven(a, how)


def basic_key(data, shape):
    key = data.draw(hnp.basic_indices(shape, allow_newaxis=True))
    key = key if isinstance(key, tuple) else (key,)
    return key if Ellipsis in key else (*key, ...)


def view_of(data, a):
    kind = data.draw(st.sampled_from(["index", "index", "transpose", "flip", "reshape"]))
    if kind == "transpose":
        order = data.draw(st.permutations(range(a.ndim)))
        return lambda x: x.transpose(order)
    if kind == "flip" and a.ndim:
        return np.flip
    if kind == "reshape" and a.flags.c_contiguous and a.size:
        shape = data.draw(st.sampled_from([(-1,), (1, -1), a.shape[::-1]]))
        return lambda x: x.reshape(shape)
    key = basic_key(data, a.shape)
    return lambda x: x[key]


def value_for(data, shape):
    """A value that broadcasts to the shape, as NumPy's and as ours."""
    if data.draw(st.booleans()):
        return (data.draw(st.integers(-9, -1)),) * 2
    own = [
        data.draw(st.sampled_from([n, 1])) for n in shape[data.draw(st.integers(0, len(shape))) :]
    ]
    a = -np.arange(np.prod(own), dtype=float).reshape(own)
    return a, uneven(a, data.draw(st.sampled_from([*range(a.ndim), None])))


@many
@given(data=st.data())
def test_a_write_through_any_view_shows_in_all_others_but_in_no_earlier_result(data):
    pairs, results = [start(data)], []
    for _ in range(data.draw(st.integers(1, 6))):
        a, x = pairs[data.draw(st.integers(0, len(pairs) - 1))]
        step = data.draw(st.sampled_from(["view", "view", "set", "add", "power", "mask"]))
        results.append((a + 1, x + 1))
        if step == "view":
            make = view_of(data, a)
            pairs.append((make(a), make(x)))
        elif step == "mask":
            a[a > 2] = 1.5
            x[x > 2] = 1.5
        else:
            key = basic_key(data, a.shape)
            for array, value in zip((a, x), value_for(data, a[key].shape), strict=True):
                if step == "set":
                    array[key] = value
                elif step == "add":
                    array[key] += value
                else:
                    array[key] //= 2
    for a, x in pairs + results:
        assert_equal(x, a)


def advanced_key(data, shape):
    common = data.draw(st.sampled_from([(), (3,), (2, 2), (0,)]))
    key, axis = [], 0
    while axis < len(shape):
        kind = data.draw(
            st.sampled_from(["slice", "integer", "array", "array", "new", "mask", "flag"])
        )
        n = shape[axis]
        if kind == "mask":
            key.append(
                data.draw(hnp.arrays(bool, shape[axis : axis + data.draw(st.integers(1, 2))]))
            )
        else:
            options = {
                "slice": st.slices(n),
                "integer": st.integers(-n, n - 1),
                "array": hnp.arrays(int, common, elements=st.integers(-n, n - 1)),
                "new": st.none(),
                "flag": st.booleans(),
            }
            key.append(data.draw(options[kind]))
        axis += key[-1].ndim if kind == "mask" else kind not in ("new", "flag")
    cut = data.draw(st.integers(1, len(key)))
    return tuple(data.draw(st.sampled_from([key, key[:cut], [*key[: cut - 1], ..., *key[cut:]]])))


@many
@given(data=st.data())
def test_keys_with_arrays_read_and_write_as_in_numpy(data):
    a, x = start(data)
    key = advanced_key(data, a.shape)
    axis = data.draw(st.sampled_from([0, None]))
    ours = tuple(uneven(item, axis) if isinstance(item, np.ndarray) else item for item in key)
    try:
        expected = a[key]
    except IndexError:
        with pytest.raises(IndexError):
            x[ours]
        return
    assert_equal(x[ours], expected)
    theirs, value = value_for(data, np.shape(expected))
    if data.draw(st.booleans()):
        a[key], x[ours] = theirs, value
    else:
        np.add.at(a, key, np.broadcast_to(theirs, np.shape(expected)).copy())
        np.add.at(x, ours, value)
    assert_equal(x, a)


def test_one_element_is_a_copy_and_a_row_is_a_view():
    x = uneven(np.arange(6).reshape(3, 2))
    element, row = x[0, 0], x[2]
    x[0, 0], x[2, 1] = x[2, 1], x[0, 0]
    assert (int(element), row.tolist(), x.tolist()) == (0, [4, 0], [[5, 1], [2, 3], [4, 0]])


def test_a_row_of_a_split_array_may_be_read_by_one_rank_and_repr_never_communicates(comm):
    x = uneven(np.arange(6).reshape(3, 2))
    row = x[2]
    if comm.rank == 0:
        assert row.tolist() == [4, 5]
    x += 1
    if comm.rank == comm.size - 1:
        assert repr(row) == "Array(shape=(2,), dtype=int64)"
        assert "split=0" in repr(x) and "[5 6]" in str(x)
    assert row.tolist() == [5, 6]


def test_a_shard_is_a_view(comm):
    x = sw.zeros((comm.size, 2), split=0)
    mine = x.local()
    mine[:, 0] = comm.rank
    x += 1
    mine *= 2
    assert_equal(x, [[2.0 * rank + 2, 2] for rank in range(comm.size)])


def test_a_local_array_that_takes_a_split_value_becomes_split_and_so_do_its_views(no_gathering):
    a = np.arange(30.0)
    table = sw.empty((30, 2))
    column = table[:, 1]
    with no_gathering():
        table[:, 0] = uneven(a)
        column += 2 * uneven(a)
    assert table.split_axis == column.split_axis == 0
    assert_equal(table, a[:, None] * [1, 2])


def test_borrowed_memory_stays_the_target_of_a_split_value():
    a = np.zeros((3, 4))
    x = sw.asarray(a)
    x[:] = uneven(np.ones((3, 4)))
    x[[0, 2]] = uneven(np.full((2, 4), 3.0), 1)
    x.reshape(-1)[5] = 7
    assert a.tolist() == [[3] * 4, [1, 7, 1, 1], [3] * 4]


def test_the_parts_of_a_complex_array_are_views():
    z = uneven(np.array([1 + 2j, 3 + 4j, 5j]))
    z.real[1:] = 7
    z.imag = [np.inf, 1, 0]
    assert z.tolist() == [complex(1, np.inf), 7 + 1j, 7]


def test_a_reshape_that_numpy_copies_is_a_copy():
    x = sw.zeros((2, 3))
    for scattered in (x.T, x[:, :2], x[::-1]):
        scattered.reshape(-1)[:] = 1
        with pytest.raises(ValueError, match="copy=False"):
            scattered.reshape(-1, copy=False)
    x.flatten()[:] = 1
    assert not x.any()


def test_views_and_their_sources_are_freed_without_the_collector():
    gc.disable()
    try:
        x = sw.zeros(6)
        flat = x.reshape(2, 3)
        flat[0] = 1
        alive = [weakref.ref(each) for each in (x, flat, flat.T)]
        del x, flat
        assert [each() for each in alive] == [None] * 3
    finally:
        gc.enable()


@pytest.mark.parametrize(
    ("mistake", "usual"),
    [
        (lambda x: x[3], IndexError),
        (lambda x: x[0, 0, 0], IndexError),
        (lambda x: x[..., ...], IndexError),
        (lambda x: x[0.5], IndexError),
        (lambda x: x["a"], IndexError),
        (lambda x: x[[7]], IndexError),
        (lambda x: x[[True, False]], IndexError),
        (lambda x: x.sum(axis=2), np.exceptions.AxisError),
        (lambda x: x.reshape(4), ValueError),
        (lambda x: x + np.ones(5), ValueError),
        (lambda x: x.astype("int8") + 1000, OverflowError),
        (lambda x: x.astype(int) * 10**30, OverflowError),
        (lambda x: x & x, TypeError),
        (lambda x: x.astype(str), TypeError),
        (lambda x: operator.iadd(x.astype(int), 0.5), TypeError),
        (lambda x: operator.ipow(x.astype(int), 0.5), TypeError),
        (lambda x: operator.setitem(x, 0, 1j), TypeError),
        (lambda x: operator.setitem(x.T, 0, np.ones(2)), ValueError),
        (float, TypeError),
        (bool, ValueError),
        (lambda x: np.linalg.inv(x[:2]), np.linalg.LinAlgError),
    ],
)
def test_a_mistake_raises_numpys_class_which_is_ours_too(mistake, usual):
    with pytest.raises(usual) as caught:
        mistake(uneven(np.ones((3, 2))))
    assert isinstance(caught.value, sw.ArgumentError)
