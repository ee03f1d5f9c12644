"""Sorting, quantiles, counting and running totals against NumPy. ORDER_SEED picks other values."""

import os
from fractions import Fraction
from itertools import accumulate
from operator import mul

import numpy as np
from cases import Case
from generator import BFLOAT16, DTYPES, kind, random_values

rng = np.random.default_rng(int(os.environ.get("ORDER_SEED", "1")))
METHODS = (
    *("linear", "lower", "higher", "nearest", "midpoint", "inverted_cdf", "averaged_inverted_cdf"),
    *("closest_observation", "interpolated_inverted_cdf", "hazen", "weibull", "median_unbiased"),
    "normal_unbiased",
)
# Fewer rows than ranks, more, and shards that are empty.
SHAPES = ((37,), (2,), (2, 19), (9, 3), (3, 2, 5), (0, 3), (5, 1))


def any_of(choices):
    return choices[rng.integers(len(choices))]


def numpy_on(expression, x, **others):
    """NumPy's result. It lacks bfloat16, for which float32 stands in."""
    given = x.astype(np.float32) if x.dtype == BFLOAT16 else x
    result = np.asarray(eval(expression, vars(np).copy(), {"x": given, **others}))
    return result.astype(BFLOAT16) if x.dtype == BFLOAT16 and result.dtype == "f4" else result


def compared(expression, x, axis=0, **options):
    return Case(expression, {"x": x}, {"x": axis}, want=numpy_on(expression, x), **options)


def sorted_as_numpy(operand, x, axis, split_axis=0, **options):
    """NumPy's stable sort, but with -0.0 ahead of 0.0 in real numbers."""
    stable = f"({operand}, {axis}, kind='stable')"
    yield compared("argsort" + stable, x, split_axis, **options)
    case = compared("sort" + stable, x, split_axis, **options)
    if kind(x.dtype) == "f":
        y = case.want.astype(float)
        along = -1 if axis is None else axis
        order = np.lexsort((~np.signbit(y), y), axis=along)
        case.want = np.take_along_axis(case.want, order, along)
    yield case


def awkward(dtype, shape):
    """Few distinct values, with every special one among them."""
    odd = np.array([np.nan, -np.nan, np.inf, -np.inf, 0.0, -0.0, 1, -1, 1e-7, -2.5])
    x = rng.choice(odd, shape).astype(dtype)
    if kind(dtype) == "c":
        x.imag = rng.choice(odd, shape)
    return x


def with_nans(dtype, shape, share=0.2):
    return np.where(rng.random(shape) < share, np.nan, rng.normal(size=shape)).astype(dtype)


def unique_cases(x, split_axis=0, **options):
    wide = x.astype(np.float32) if x.dtype == BFLOAT16 else x
    values, counts = np.unique(wide, return_counts=True)
    inputs, splits = {"x": x}, {"x": split_axis}

    def is_right(got):
        return (got == values) | np.isnan(got) & np.isnan(values)

    options |= {"split": None if split_axis is None else 0}
    yield Case("unique(x)", inputs, splits, want=values.astype(x.dtype), check=is_right, **options)
    yield Case("unique(x, return_counts=True)[1]", inputs, splits, want=counts, **options)


def small_sorts():
    for dtype in DTYPES.values():
        for shape in SHAPES:
            special = kind(dtype) in "fc" and rng.random() < 0.5
            x = awkward(dtype, shape) if special else random_values(rng, dtype, shape)
            split = int(rng.integers(len(shape)))
            axis = any_of([split, split, None, -1, 0])
            yield from sorted_as_numpy("x", x, axis, split, split=0 if axis is None else split)
        x = awkward(dtype, (6, 11)) if kind(dtype) in "fc" else random_values(rng, dtype, (6, 11))
        yield from unique_cases(x, any_of([0, 1, None]))
        yield from sorted_as_numpy("x[1:3, 7::-2].T", x, any_of([0, 1]), any_of([0, 1, None]))
    for x in (np.zeros((0, 3)), np.array([7]), np.full(9, 3), np.arange(9), np.full(5, np.nan)):
        yield from unique_cases(x)
    yield compared("argsort(x)", np.array(2.5))
    yield compared("sort(x)", rng.permutation(12).reshape(3, 4))


def long_sorts():
    uniform = rng.random(5000)
    close = 1 + rng.integers(0, 3000, 5000) * 2.0**-52
    close[:3] = -1e300, 1e300, np.nan
    wide = rng.integers(-(2**63), 2**63 - 1, 5000)
    for x in (uniform, np.sort(uniform), -np.sort(uniform), np.ones(5000), close, wide):
        yield from sorted_as_numpy("x", x, 0)
    for last in (1.0, np.nan):
        short_digits = np.append(np.round(rng.normal(size=4997) * 999), [last, np.inf, -np.inf])
        yield from sorted_as_numpy("x", short_digits, 0)
    yield from sorted_as_numpy("x[:1700]", uniform, 0)
    yield from unique_cases(rng.integers(0, 3000, 40000))
    for name in ("int8", "uint16", "float16", "float32", "uint32", "complex128"):
        yield from sorted_as_numpy("x", random_values(rng, DTYPES[name], (3000,)), 0)
    for length in (2, 3, 7, 16, 17, 65, 200, 1024, 1025):
        x = with_nans(any_of(["f4", "f8"]), (37, length))
        yield from sorted_as_numpy("x", x, 1)


def small_quantiles():
    for dtype in DTYPES.values():
        for shape in ((37,), (2, 19), (9, 4), (3, 2, 5)):
            inexact = kind(dtype) in "fc"
            x = with_nans(dtype, shape, any_of([0, 0.2])) if inexact else rng.integers(0, 99, shape)
            x = x.astype(dtype) if kind(dtype) != "b" else x < 50
            split = int(rng.integers(len(shape)))
            axis = any_of([split, None, -1, tuple({0, len(shape) - 1})])
            rest = f"axis={axis}, keepdims={any_of([False, True])}"
            rtol = {2: 2e-2, 4: 1e-6}.get(x.real.dtype.itemsize, 1e-15) if inexact else 1e-15
            close = {"rtol": rtol, "atol": rtol}
            yield compared(f"{any_of(['median', 'nanmedian'])}(x, {rest})", x, split, **close)
            if kind(dtype) not in "bc":
                name, q = any_of(["quantile", "nanquantile"]), any_of([0.3, 0.75])
                yield compared(f"{name}(x, {q}, {rest})", x, split, **close)
    x = with_nans("f8", (6, 21))
    x[1], x[2, 1:] = np.nan, np.nan
    q = [0, 0.01, 0.125, 0.25, 0.3, 0.5, 0.625, 0.9, 0.99, 1]
    for method in METHODS:
        yield compared(f"nanquantile(x, {q}, 1, method='{method}')", x, any_of([0, 1]))
        for length in (1, 20, 21):
            y = rng.integers(-50, 50, length)
            yield compared(f"quantile(x, {q}, method='{method}')", y, split=None)
    yield compared("quantile(x, [0.1, 0.6], 0)", with_nans("f4", (9, 4), 0), 1, split=1)
    yield compared("quantile(x, 0.1, 0)", with_nans("f4", (9, 4), 0), split=None)
    yield compared("percentile(x, linspace(0, 100, 41))", with_nans("f8", 300, 0))
    yield compared("nanpercentile(x, [25, 75], axis=1)", x, split=1)
    yield compared("quantile(x, [], axis=1)", x)
    yield compared("quantile(x, 0.5, method='lower')", rng.random(9) < 0.5)
    yield compared("median(x, axis=())", x)
    yield compared("median(x)", np.array(2.5))
    yield compared("median(x, 0)", np.zeros((0, 3), int))
    yield compared("median(x, 0)", np.zeros((3, 0)))
    yield compared("median(x, 1)", np.array([[np.inf, 1, np.inf], [1e308, 1e308, 0]]), 1)
    yield compared("nanmedian(x)", np.full(7, np.nan))
    yield compared("median(x)", rng.normal(size=11) + 1j * rng.normal(size=11))


def long_quantiles():
    size = 140000
    for x in (with_nans("f8", size), np.ones(size, "f4"), np.arange(size), rng.random(size) + 1e9):
        yield compared("nanquantile(x, [0, 0.001, 0.5, 0.77, 1])", x)
        yield compared("median(x[:-9])", x)
    for length in (257, 1500):
        for x in (with_nans("f8", (9, length)), rng.integers(0, 4, (9, length), np.uint8)):
            yield compared("nanmedian(x, 1)", x, any_of([0, 1]))
            yield compared("quantile(x, [0.9, 0.1], 1)", x)


def histograms():
    def both(arguments, x, axis=0, **options):
        yield compared(f"histogram(x{arguments})[0]", x, axis, split=None, **options)
        yield compared(f"histogram(x{arguments})[1]", x, axis, **options)

    for dtype in DTYPES.values():
        if kind(dtype) in "iuf" and dtype != BFLOAT16:
            x = (rng.random((7, 9)) * 100).astype(dtype)
            yield from both(", 7", x, any_of([0, 1, None]))
            yield from both(", 10, (10.1, 60.7)", x)
    on_edges = np.concatenate([np.linspace(0, 1, 11), np.arange(11) / 10, [np.nan, np.inf, -1]])
    for dtype in ("f4", "f8"):
        yield from both(", 10, (0, 1)", on_edges.astype(dtype))
        yield from both(", [0, 0.1, 0.1, 0.7, 1, inf]", on_edges.astype(dtype))
        yield from both(", linspace(0, 1, 11)", on_edges.astype(dtype))
    for x in (np.full(5, 2.5), np.zeros((0, 3)), np.array(3), rng.normal(size=200000)):
        yield from both("", x)
    yield from both(", 5000", rng.normal(size=900))
    x = rng.normal(size=(5, 8))
    yield from both(", [-2, 0, 1, 3], density=True", x, rtol=1e-15)
    for w in (rng.random(x.shape), rng.integers(-5, 5, x.shape), x + 1j * x[::-1], x.astype("f4")):
        for density in (False, True):
            expression = f"histogram(x, 6, weights=w, density={density})[0]"
            splits = {"x": any_of([0, None]), "w": any_of([0, 1, None])}
            tolerance = 1e-4 if w.dtype == "f4" else 1e-12
            yield Case(expression, {"x": x, "w": w}, splits, rtol=tolerance, atol=tolerance)


def histograms_of_wide_integers():
    """Such as times in nanoseconds, which float64 rounds to a multiple of 256 or more."""
    t = 1_700_000_000_000_000_000
    for first, dtype in ((t, "i8"), (-t, "i8"), (2**63 - 4, "u8"), (2**64 - 1010, "u8")):
        inputs = {
            "x": np.array([first + k for k in (-1, *range(10), 1000, 1001)], dtype),
            "e": np.array([first + k for k in (0, 5, 5, 1000)], dtype),
            "w": rng.integers(1, 9, 13) / 4,
        }
        yield Case("histogram(x, e)[0]", inputs, want=np.array([5, 0, 6]), simulate=first == t)
        yield Case("histogram(x, e, weights=w)[0]", inputs)
        yield Case("histogram(x, e[[0, 1, 3]], density=True)[0]", inputs, rtol=1e-15)
    for dtype in ("i8", "u8"):
        x = {"x": (t + np.arange(10)).astype(dtype)}
        yield Case(f"histogram(x, [{t}, {t + 5}, {t + 1000}])[0]", x, want=np.array([5, 5]))
    yield Case(f"histogram(x, [{t + 1}, {t}])", x, error=f"{t + 1} is followed by {t}")


def running_totals():
    for dtype in DTYPES.values():
        for shape in SHAPES:
            name = any_of(["cumsum", "cumprod", "nancumsum", "nancumprod"])
            x = random_values(rng, dtype, shape)
            if kind(dtype) in "fc":
                # Every sum and product of these is exact, so the order cannot matter.
                odd = [1, -1, 1, -1, 2, 0.5] + [np.nan, 0] * int(rng.random() < 0.4)
                x = rng.choice(odd, shape).astype(dtype)
                if kind(dtype) == "c":
                    x = x * rng.choice([1, 1j], shape).astype(dtype)
            split = int(rng.integers(len(shape)))
            axis = any_of([split, split, None, -1, 0])
            zeros = {"atol": 1e-300} if kind(dtype) == "c" else {}
            yield compared(
                f"{name}(x, {axis})", x, split, split=split * (axis is not None), **zeros
            )
    x = rng.integers(-100, 100, (9, 7))
    for name in ("int8", "uint16", "float32", "complex128", "bool"):
        yield compared(f"cumsum(x, 0, dtype='{name}')", x)
    yield compared("cumprod(x[2:, ::-1].T, 1, dtype='int16')", x)
    yield compared("cumsum(x)", np.array(4))
    yield compared("cumsum(x)", np.array([-0.0] * 5 + [np.inf, 1, -np.inf, 1]))
    yield compared("cumprod(x)", np.arange(1000.0))
    yield compared("cumprod(x)", np.arange(1.0, 1000), rtol=1e-13)
    swings = np.array([2.0**-900] * 2 + [2.0**900] * 6 + [2.0**-900] * 4)
    exact = [np.inf if p > 2**1024 else float(p) for p in accumulate(map(Fraction, swings), mul)]
    yield Case("cumprod(x)", {"x": swings}, want=exact)
    for shape in ((200000,), (40000, 3), (3, 2500)):
        yield compared("cumsum(x, 0)", rng.integers(-9, 10, shape, np.int8))
    tenths = np.full(100000, 0.1, "f4")
    yield Case(
        "cumsum(x)", {"x": tenths}, want=np.cumsum(tenths, dtype="f8").astype("f4"), rtol=2e-7
    )


def gpu_kernels():
    """Sizes that cross the kernels' tiles at three ranks, in few dtypes."""
    marked = {"simulate": True}
    long, rows = with_nans("f4", 20000), np.round(with_nans("f4", (7, 300)), 1)
    yield from sorted_as_numpy("x", long, 0, **marked)
    yield from sorted_as_numpy("x", rows, 1, **marked)
    yield from sorted_as_numpy("x", np.round(with_nans("f4", (4, 3200)), 1), 1, **marked)
    yield from unique_cases(rows, **marked)
    yield compared("nanmedian(x)", long, **marked)
    yield compared("nanmedian(x, 1)", rows, **marked)
    yield compared("histogram(x, 9, (-2, 2))[0]", long, **marked)
    yield compared("histogram(x, 9000, (-2, 2))[0]", long, **marked)
    yield compared("histogram(x, 9, (-2, 2), weights=(x > 0) * 0.5)[0]", long, **marked)
    whole = rng.integers(-9, 10, 330000).astype("f8")
    yield compared("cumsum(x)", whole[:150000], None, **marked)
    for shape, axis, split in (
        ((3, 9000), 1, 1),
        ((900, 7), 1, 0),
        ((900, 2), 0, 0),
        ((70, 5), 0, 0),
    ):
        x = whole[: np.prod(shape)].reshape(shape)
        yield compared(f"cumsum(x, {axis})", x, split, **marked)


def small_windows():
    own = np.random.default_rng(7)
    windows = [(1, 2), (3, 1), (2, 2), (1, 5), (2, 3), (7, 1), (2, 4), (3, 3)]
    for window, dtype in zip(windows * 2, ["f4", "u2", "f8", "i8", "f8"] * 4, strict=False):
        x = own.integers(0, 50, (70, 9)).astype(dtype)
        if x.dtype.kind == "f":
            x[own.random(x.shape) < 0.02] = np.nan
        views = np.lib.stride_tricks.sliding_window_view(x, window)
        for call in (
            "median({}, (-2, -1))",
            "quantile({}, [0, 0.3, 0.8, 1], (-2, -1), method='lower')",
        ):
            want = eval("np." + call.format("views"), {"np": np, "views": views})
            yield Case(call.format(f"sliding_window_view(x, {window})"), {"x": x}, want=want)


def cases():
    for group in (small_sorts, long_sorts, small_quantiles, long_quantiles, histograms):
        yield from group()
    yield from small_windows()
    for dtype in ("f8", "i4"):
        yield Case("nanquantile(x[x > 9], 0.5)", {"x": np.arange(5, dtype=dtype)}, want=np.nan)
    yield from histograms_of_wide_integers()
    yield from running_totals()
    yield from gpu_kernels()
