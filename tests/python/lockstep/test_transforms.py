"""`grad`, `jit` and `pmap` on nested containers. Expected values are from calculus."""

import collections
import math

import numpy as np
import pytest
import scipy.special
from splitting import assert_close, assert_equal, uneven

import shardwise as sw

X = np.random.default_rng(1).normal(size=(7, 3))
Y = X @ [1.0, 2, 3]
Pair = collections.namedtuple("Pair", "first second")
PARAMS = {"w": np.ones(3), "rest": [Pair(0.5, None)]}
ERRORS = X.sum(1) + 0.5 - Y


def loss(params, x, y):
    return ((x @ params["w"] + params["rest"][0].first - y) ** 2).mean()


def check_slopes(slopes):
    assert list(slopes) == ["w", "rest"] and slopes["rest"][0].second is None
    assert_close(slopes["w"], 2 * X.T @ ERRORS / 7)
    assert_close(slopes["rest"][0].first, 2 * ERRORS.mean())


@pytest.mark.parametrize("wrap", [lambda f: f, sw.jit])
@pytest.mark.parametrize("inner", [lambda f: f, sw.jit, sw.checkpoint])
def test_the_gradient_has_the_parameters_structure(wrap, inner):
    both = wrap(sw.value_and_grad(inner(loss)))
    for _ in range(2):
        value, slopes = both(PARAMS, uneven(X), y=uneven(Y))
        assert_close(value, (ERRORS**2).mean())
        check_slopes(slopes)


def test_pmap_with_uneven_shards(comm):
    def step(params, x, y):
        slopes = sw.pmean(sw.grad(loss)(params, x, y), weight=len(x))
        return slopes, {
            "rows": x * 2,
            "count": sw.psum(len(x)),
            "top": sw.pmax(comm.rank),
            "all": sw.all_gather(x),
        }

    mapped = sw.jit(sw.pmap(step))
    for _ in range(2):
        slopes, more = mapped(PARAMS, uneven(X), uneven(Y))
        check_slopes(slopes)
        assert_equal(more["rows"], X * 2)
        assert_equal(more["all"], X)
        assert (more["rows"].split_axis, int(more["count"]), int(more["top"])) == (
            0,
            7,
            comm.size - 1,
        )
    with pytest.raises(ValueError, match="pmap"):
        sw.psum(1.0)


def test_argnums_aux_second_derivatives_and_vjp():
    (da, db), aux = sw.grad(lambda a, b: (a * b**2, {"sum": a + b}), (0, 1), has_aux=True)(2.0, 3.0)
    assert (float(da), float(db), float(aux["sum"])) == (9, 12, 5)
    assert_close(sw.grad(sw.grad(sw.sin))(0.5), -math.sin(0.5))
    result, pullback = sw.vjp(lambda x: {"a": x * x, "b": sw.stop_gradient(x)}, uneven(X))
    assert_equal(result["a"], X * X)
    assert_close(pullback({"b": X, "a": X})[0], 2 * X * X)


def test_writes_through_views_are_differentiated():
    def f(x):
        y = x.copy()
        row = y[0]
        row *= x[1]
        y.T[2, 1:] = 0
        y.reshape(-1)[3] = 0
        return y.sum()

    expected = np.ones_like(X)
    expected[1:, 2] = expected[1, 0] = 0
    expected[0], expected[1] = X[1], expected[1] + X[0]
    slopes = sw.jit(sw.grad(f))
    for _ in range(2):
        assert_close(slopes(uneven(X)), expected)


def test_a_value_that_leaves_for_numpy_is_refused_and_not_a_silent_zero():
    for f in (lambda x: np.asarray(x).sum(), lambda x: sw.asarray(np.asarray(x[1:])).sum()):
        with pytest.raises(sw.ArgumentError, match="stop_gradient"):
            sw.grad(f)(sw.ones(3))
        with pytest.raises(sw.ArgumentError, match="jit"):
            sw.jit(f)(sw.ones(3))


def counted(f, **options):
    calls = []
    return sw.jit(lambda *a, **k: calls.append(0) or f(*a, **k), **options), calls


def test_new_floats_keys_and_numpy_arrays_replay():
    def f(x, options, key):
        rate = abs(-options["rate"]) ** 2 / (1 + options["rate"])
        x = x.copy()
        x[0] = rate
        return x * np.arange(3) - rate * sw.random.normal(key.fold_in(1), x.shape), key.split()[0]

    jitted, calls = counted(f)
    for step in range(3):
        given = ({"rate": 0.1 + step}, sw.random.key(step))
        (got, key), (expected, other) = jitted(X + step, *given), f(sw.asarray(X + step), *given)
        assert_equal(got, expected)
        assert key == other
    assert len(calls) == 1


@pytest.mark.parametrize(
    ("f", "traces"),
    [
        (lambda x, a: x * math.sqrt(a), 3),
        (lambda x, a: x * np.sqrt(a) + np.ones(3, "float32") * a, 3),
        (lambda x, a: x + a // 2 + int(a), 3),
        (lambda x, a: x**a, 3),
        (lambda x, a: x * a if a > 2.5 else x - a, 2),
        (lambda x, a: sw.full_like(x, a) + sw.full(3, a) + sw.asarray(a) + sw.clip(x, a), 1),
    ],
)
def test_a_float_is_never_stale(f, traces):
    jitted, calls = counted(f)
    x = uneven(abs(X).astype("float32"))
    for a in (1.5, 2.5, 3.5, 1.5):
        assert_equal(jitted(x, a), f(x, a))
    assert len(calls) == traces


def test_static_arguments_count_by_value_and_objects_that_could_hide_arrays_are_refused():
    jitted = sw.jit(lambda x, n: (x * n, n))
    for n in (1, True, 2, 1):
        got, back = jitted(sw.ones(2, bool), n)
        assert_equal(got, np.ones(2, bool) * n)
        assert type(back) is type(n)
    with pytest.raises(TypeError, match="static_argnums"):
        jitted(sw.ones(2), collections.UserDict())
    static, calls = counted(lambda x, a: x * a, static_argnums=1)
    assert [float(static(1.0, a)) for a in (2.0, 3.0, 2.0)] == [2, 3, 2] and len(calls) == 2


@pytest.mark.parametrize("transform", [sw.grad, sw.jit, sw.pmap, sw.checkpoint])
def test_the_functions_own_exception_comes_back_with_its_traceback(transform):
    def fails(x):
        raise KeyError("mine")

    with pytest.raises(KeyError, match="mine") as caught:
        transform(fails)(uneven(X))
    assert caught.traceback[-1].name == "fails"


def test_trees(comm):
    tree = sw.replicate(PARAMS if comm.rank == 0 else None)
    summed = sw.tree_map(sw.add, tree, {"rest": [Pair(1, None)], "w": 2})
    assert [x.tolist() for x in sw.tree_leaves(summed)] == [[3, 3, 3], 1.5]
    with pytest.raises(ValueError, match="keys"):
        sw.tree_map(sw.add, tree, {"w": 1})


def test_a_numpy_loop_over_shards_as_an_operation():
    def loop(shards):
        u = np.asarray(shards.fields[0])
        return u[2:] - u[:-2]

    ghosts = [sw.HaloOptions(periodic=True)]
    slope = sw.ShardOperation(
        "slope", loop, ghosts=ghosts, derivative=lambda c: -slope([c.of_result])
    )
    energy = sw.jit(sw.grad(lambda u: (slope([u]) * Y).sum()))
    assert_close(slope([uneven(Y)]), np.roll(Y, -1) - np.roll(Y, 1))
    for _ in range(2):
        assert_close(energy(uneven(Y)), np.roll(Y, 1) - np.roll(Y, -1))


@pytest.mark.parametrize("solve", [sw.linalg.cg, sw.linalg.gmres])
def test_iterative_solvers_take_functions_and_matrices(solve):
    matrix = X @ X.T + np.eye(7)
    for a in (matrix, lambda v: matrix @ v):
        found = solve(a, uneven(Y), rtol=1e-12, preconditioner=lambda v: v / matrix.diagonal())
        assert_close(found.x, np.linalg.solve(matrix, Y), 1e-9)
    with pytest.raises(np.linalg.LinAlgError):
        solve(matrix, uneven(Y), max_iterations=1)


def test_functions_of_networks_and_a_randomized_svd():
    x = uneven(X)
    for name in ("softmax", "log_softmax", "logsumexp"):
        assert_close(getattr(sw, name)(x, axis=0), getattr(scipy.special, name)(X, axis=0))
    assert_equal(sw.relu(x), np.maximum(X, 0))
    assert_close(sw.linalg.randomized_svd(x, 2).S, np.linalg.svdvals(X)[:2], 1e-9)


def test_draws_do_not_depend_on_the_split_and_have_their_distributions():
    key, n = sw.random.key(3), 20000
    for draw, mean, variance in [
        (lambda **k: sw.random.normal(key, n, **k), 0, 1),
        (lambda **k: sw.random.uniform(key, n, "float32", 1, 4, **k), 2.5, 0.75),
        (lambda **k: sw.random.randint(key, n, -1, 2, **k), 0, 2 / 3),
    ]:
        assert_equal(draw(split=0), draw())
        assert abs(draw().mean() - mean) < 0.03 and abs(draw().var() - variance) < 0.04
    order = np.asarray(sw.random.permutation(key, 7, split=0))
    assert sorted(order) == list(range(7))
    assert_equal(sw.random.permutation(key, uneven(X)), X[order])
    assert sw.random.Key.from_bits(key.bits()) == key != sw.random.split(key)[0]
