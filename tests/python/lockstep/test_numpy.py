"""NumPy's own functions on split arrays, and memory that is shared with other libraries."""

import copy
import pickle
import sys

import numpy as np
import pytest
import scipy.special
from splitting import assert_close, assert_equal, uneven

import shardwise as sw

A = np.random.default_rng(0).normal(size=(7, 4)).round(2)
# In these, `x` is a table, `v` a vector, `n` holds small integers, and `m` has NaNs.
CALLS = (
    """
np.sin(x) + np.arctan2(x, v); np.float32(2) * x; A - x; x / [1, 2, 3, 4]; 2**x; x % 0.3; -abs(x)
np.power(n, 2) << 1; ~n ^ 3; divmod(x, 0.4); np.exp2(n); np.fabs(n); np.fmax(m, x); np.fmin(m, 0)
np.add.reduce(x); np.maximum.reduce(x, axis=None); np.multiply.accumulate(x, axis=1)
np.subtract.outer(v, v); np.add(n, 1, dtype="float32"); scipy.special.expit(x); scipy.special.erf(x)
np.round(x, 1); np.clip(x, a_min=0, a_max=None); np.where(x > 0); np.where(A > 0, x, 0)
np.nan_to_num(m); np.isclose(m, x, equal_nan=True); np.degrees(x); np.angle(x * 1j); np.real(x * 1j)
(x * 1j).imag; np.sum(x, 0); np.mean(n, keepdims=True); x.std(1, ddof=1); x.var()
np.amax(x, (0, 1)); np.ptp(x, 0); np.nanmean(m, 0); np.nanstd(m); np.nanvar(m, 1)
np.nanargmax(m, 0); np.nanmin(m); np.nanprod(m, 1); np.nansum(m); np.nancumsum(m, 0)
np.nanmedian(m, 0); np.median(x); x.cumsum(); x.argmin(0); np.average(x, 0, A[:, 0] ** 2)
np.quantile(x, [[0.1, 0.5]], 0); np.nanpercentile(m, 30, method="lower")
np.histogram(x, 4, (-1, 1)); np.histogram(x, [0, 1, 2], weights=x); np.digitize(x, [0, 1])
np.unique(m); np.unique(n, return_counts=True); np.unique(n, True, True)
np.bincount(n.ravel(), x.ravel()); np.sort(x, None); np.argsort(n, 0, kind="stable")
np.searchsorted(np.sort(v), 0.1); np.isin(x, A[2], invert=True); np.concatenate([x, A], 1)
np.vstack([x, v]); np.hstack([v, v]); np.column_stack([v, v]); np.append(x, 1); np.array_split(x, 3)
np.split(x, [1, 3], 1); np.swapaxes(x, 0, 1); x.reshape(2, 14, order="F"); np.atleast_2d(v)
np.pad(x, 1, "edge"); np.pad(x, ((1, 0), (2, 1)), constant_values=((1, 2), (3, 4)))
np.pad(n, (1, 2)); np.lib.stride_tricks.sliding_window_view(x, 3, 0); np.compress(v > 0, x, 1)
np.argwhere(x > 1); np.flatnonzero(n); np.diff(x, axis=0, prepend=0); np.gradient(x, 0.5)
np.gradient(x, A[:, 0].cumsum(), axis=0, edge_order=2); np.interp(x, [-1, 1], [2, 4], left=0)
np.convolve(v, [1, 2], "same"); np.cov(x, rowvar=False); np.cov(v, v**2); np.corrcoef(x.T)
np.apply_along_axis(np.cumsum, 0, x); np.apply_along_axis(np.sum, 1, x); A.T @ x; np.dot(x, v)
np.vdot(x, x); np.einsum("ij,ik->jk", x, x); np.diag(v, -1); np.diag(x); np.trace(x, 1)
np.linalg.norm(x); np.linalg.norm(x, "nuc"); np.linalg.norm(x, 1, 0)
np.linalg.svd(x, compute_uv=False); np.linalg.lstsq(x, A[:, 0] ** 2)[:2]
np.linalg.lstsq(A[:, :2], x)[:2]; np.linalg.lstsq(x.T, v)[:2]; np.fft.fft2(x)
np.fft.irfft2(np.fft.rfft2(x)); np.zeros_like(n, float); np.full_like(x, v); np.copy(x)
np.ones((2, 3), like=x); np.ones_like(x, shape=3); x.astype(np.float32); x.T.copy()
x.squeeze().round()
""".replace("\n", ";")
    .strip(";")
    .split(";")
)


def same(ours, expected):
    if not isinstance(expected, tuple | list):
        return assert_close(ours, expected)
    for pair in zip(ours, expected, strict=True):
        same(*pair)
    return None


@pytest.mark.parametrize("axis", [0, 1, None])
@pytest.mark.parametrize("call", CALLS, ids=str.strip)
def test_numpys_spelling_gives_numpys_result_as_our_array(call, axis):
    given = {"x": A, "v": A[0], "n": (abs(A) * 3).astype(int), "m": np.where(A > 1, np.nan, A)}
    ours = {name: uneven(each, axis) for name, each in given.items()}
    names = {"np": np, "scipy": scipy, "A": A}
    same(eval(call, names | ours), eval(call, names | given))


def test_out_and_where():
    x, out, host = uneven(A), sw.zeros(A.shape), np.ones(A.shape)
    assert np.multiply(x, 2, out=out, where=x > 0) is out
    assert_equal(out, np.where(A > 0, 2 * A, 0))
    host += x
    np.testing.assert_array_equal(host, A + 1)
    np.sum(x, axis=0, out=out[0])
    assert_close(out[0], A.sum(0))
    np.copyto(x, 0, where=A < 0)
    assert np.array_equal(x, np.maximum(A, 0)) is True and not np.allclose(x, A)


@pytest.mark.parametrize(
    "call", [np.cbrt, np.sinc, np.hypot.reduce, np.linalg.cond, lambda x: np.save("x", x)]
)
def test_nothing_falls_back_to_numpy(call):
    with pytest.raises(TypeError, match=r"Shardwise has no .*numpy\.asarray"):
        call(sw.ones((2, 2)))


def test_a_split_array_is_gathered_up_to_a_limit_and_is_never_the_shard(no_gathering):
    x = uneven(A)
    np.testing.assert_array_equal(np.asarray(x), A)
    with no_gathering(), pytest.raises(ValueError, match=r"gather\(x\).*x\.local\(\)"):
        np.asarray(x)
    for share in (memoryview, np.from_dlpack):
        with pytest.raises(BufferError, match="local"):
            share(x)
    with pytest.raises(ValueError, match="local"):
        np.asarray(x, copy=False)
    with pytest.raises(TypeError, match="gather"):
        pickle.dumps(x)
    assert copy.deepcopy(x).split == x.split


@pytest.mark.parametrize("share", [np.asarray, np.from_dlpack, lambda x: np.asarray(memoryview(x))])
@pytest.mark.parametrize("view", [lambda x: x, lambda x: x[::-2, 1:].T, lambda x: x.reshape(-1)])
def test_numpy_shares_our_memory_both_ways(share, view):
    a, x = A.copy(), sw.array(A)
    earlier = x * 2
    theirs = share(view(x))
    theirs += 1
    later = x * 2
    view(a)[...] += 1
    assert_equal(later, a * 2)
    x[-1] = a[-1] = 5
    np.testing.assert_array_equal(theirs, view(a))
    assert_equal(earlier, A * 2)
    del x
    np.testing.assert_array_equal(theirs, view(a))


def test_numpy_shares_the_memory_of_a_shard(comm):
    x = uneven(A)
    np.asarray(x.local())[...] = comm.rank
    assert_equal(x[:, 0], [float(x.partition().owner(row)) for row in range(7)])


@pytest.mark.parametrize("take", [sw.asarray, sw.from_dlpack])
def test_we_share_numpys_memory_and_keep_it_alive_no_longer_than_needed(take):
    a = A.copy()
    references = sys.getrefcount(a)
    x = take(a[:, ::-2])
    doubled = x * 2
    a += 1
    x[0] = 9
    assert a[0, 1] == a[0, 3] == 9 and np.shares_memory(np.asarray(x), a)
    assert_equal(doubled, A[:, ::-2] * 2)
    del x
    assert sys.getrefcount(a) == references
    assert not np.shares_memory(np.asarray(take(a, copy=True)), a)


def test_memory_that_is_read_only_stays_so():
    a = np.broadcast_to(np.arange(3.0), (2, 3))
    x = sw.asarray(a)
    assert_equal(x + 1, a + 1)
    assert not np.asarray(x).flags.writeable
    with pytest.raises(ValueError, match="cannot be written"):
        x += 1


@pytest.mark.parametrize(
    "given",
    [
        A.astype(">f4"),
        np.frombuffer(b"\0" + A.tobytes(), float, offset=1),
        np.array([(1, 2.0)] * 3, "i1,f8")["f1"],
        np.ma.masked_less(A, 0),
    ],
    ids=["swapped", "unaligned", "field", "masked"],
)
def test_arrays_as_readers_give_them_are_copied_where_they_must_be(given):
    expected = np.ma.filled(given, np.nan).astype(given.dtype.name)
    assert_equal(sw.asarray(given), expected)
    assert_equal(sw.asarray(given, split=0), expected)
    with pytest.raises(ValueError, match="copy=False"):
        sw.asarray(given, copy=False)


@pytest.mark.parametrize("name", sw._dtypes.NAMES)
def test_every_dtype_goes_there_and_back(name):
    a = np.arange(6).astype(getattr(sw, name))
    x = sw.asarray(a) * a[1]
    assert_equal(x, a)
    assert_equal(sw.from_dlpack(x[1:], copy=True), a[1:])
    assert_equal(pickle.loads(pickle.dumps(x)), a)
    assert x[1].item() == 1


def test_jax_takes_and_gives_arrays_by_dlpack():
    import jax.numpy as jnp

    x = sw.arange(64, dtype="bfloat16")
    assert_equal(sw.asarray(jnp.from_dlpack(x) * 2), np.asarray(x * 2))


def test_a_list_of_split_arrays_is_stacked_and_not_gathered(no_gathering):
    with no_gathering():
        x = sw.asarray([uneven(A), uneven(A)])
    assert x.split_axis == 1
    assert_equal(x, [A, A])


def test_errors_can_be_pickled():
    with pytest.raises(IndexError) as caught:
        sw.ones(3)[4]
    again = pickle.loads(pickle.dumps(caught.value))
    assert (type(again), str(again)) == (type(caught.value), str(caught.value))
