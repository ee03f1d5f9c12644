"""Every function of the array API standard, on uneven shards, beside array-api-strict and NumPy."""

import inspect
import math

import array_api_strict as strict
import numpy as np
import pytest
from hypothesis import given, strategies as st
from hypothesis.extra import numpy as hnp
from splitting import uneven

import shardwise as sw

strict.set_array_api_strict_flags(api_version="2025.12")
INTEGERS = ["int8", "int32", "int64", "uint8", "uint16"]
REALS = ["float32", "float64"]
INEXACT = [*REALS, "complex64", "complex128"]
NUMBERS = [*INTEGERS, *INEXACT]
ALL = ["bool", *NUMBERS]
ORDERED = [*INTEGERS, *REALS]
SPECIAL = [0.0, -0.0, math.nan, math.inf, -math.inf]


def public(module):
    return {name for name in module.__all__ if not name.startswith("_")}


@pytest.mark.parametrize("part", [None, "linalg", "fft"])
def test_every_name_and_parameter_of_the_standard_is_there(part):
    theirs, ours = (module if part is None else getattr(module, part) for module in (strict, sw))
    own_extras = {"ArrayAPIStrictFlags", "Device"}
    for name in public(theirs) - own_extras:
        if "array_api_strict" in name:
            continue
        reference, function = getattr(theirs, name), getattr(ours, name)
        if inspect.isfunction(reference):
            assert function.__doc__, name
            wanted = inspect.signature(reference).parameters.values()
            keywords = {
                p.name for p in wanted if p.kind in (p.KEYWORD_ONLY, p.POSITIONAL_OR_KEYWORD)
            }
            assert keywords <= set(inspect.signature(function).parameters), name


def values(dtypes, shape, special=True):
    """Multiples of a quarter, whose sums are exact."""

    def of(dtype):
        quarters = st.integers(-24, 24).map(lambda n: n / 4)
        elements = {
            "b": st.booleans(),
            "i": st.integers(-7, 7),
            "u": st.integers(0, 7),
            "f": quarters | st.sampled_from(SPECIAL) if special else quarters,
            "c": st.builds(complex, quarters, quarters),
        }[np.dtype(dtype).kind]
        return hnp.arrays(dtype, shape, elements=elements, fill=st.nothing())

    return st.sampled_from(dtypes).flatmap(of)


def shapes(least=0, most=3, side=0):
    return hnp.array_shapes(min_dims=least, max_dims=most, min_side=side, max_side=4)


def same(ours, theirs, tolerance):
    if isinstance(theirs, tuple | list):
        assert len(ours) == len(theirs)
        assert getattr(ours, "_fields", None) == getattr(theirs, "_fields", None)
        for a, b in zip(ours, theirs, strict=True):
            same(a, b, tolerance)
        return
    assert isinstance(ours, sw.Array)
    got, expected = (
        np.asarray(ours),
        np.from_dlpack(theirs) if hasattr(theirs, "__dlpack__") else theirs,
    )
    assert (got.dtype, got.shape) == (expected.dtype, expected.shape)
    if got.dtype.kind in "biu":
        np.testing.assert_array_equal(got, expected)
    else:
        bound = tolerance * np.finfo(got.dtype).eps
        np.testing.assert_allclose(got, expected, bound, bound)


def compare(data, work, *inputs, tolerance=16, references=(strict, np)):
    """`work(xp, *inputs)`, with each input whole or split along an axis of its own."""
    axes = [data.draw(st.sampled_from([*range(x.ndim), None])) for x in inputs]
    ours = work(sw, *map(uneven, inputs, axes))
    for xp in references:
        same(ours, work(xp, *(xp.asarray(x, copy=True) for x in inputs)), tolerance)


def table(rows):
    cases = [(name, dtypes) for names, dtypes in rows.items() for name in names.split()]
    return pytest.mark.parametrize(("name", "dtypes"), cases, ids=[name for name, _ in cases])


@table(
    {
        "abs conj isfinite isinf isnan negative positive real round sign square": NUMBERS,
        "acos acosh asin asinh atan atanh cos cosh exp expm1 log log1p log2 log10": INEXACT,
        "reciprocal sin sinh sqrt tan tanh": INEXACT,
        "ceil floor trunc": ORDERED,
        "signbit": REALS,
        "imag": INEXACT[2:],
        "bitwise_invert": ["bool", *INTEGERS],
        "logical_not": ["bool"],
        "zeros_like ones_like": ALL,
    }
)
@given(data=st.data())
def test_functions_of_one_array(name, dtypes, data):
    compare(data, lambda xp, x: getattr(xp, name)(x), data.draw(values(dtypes, shapes())))


@table(
    {
        "add subtract multiply": NUMBERS,
        "equal not_equal": ALL,
        "divide pow atan2 copysign hypot logaddexp nextafter": REALS,
        "floor_divide remainder greater greater_equal less less_equal maximum minimum": ORDERED,
        "bitwise_and bitwise_or bitwise_xor": INTEGERS,
        "bitwise_left_shift bitwise_right_shift": INTEGERS[3:],
        "logical_and logical_or logical_xor": ["bool"],
    }
)
@given(data=st.data())
def test_functions_of_two_arrays_or_of_an_array_and_a_number(name, dtypes, data):
    first, second = data.draw(
        hnp.mutually_broadcastable_shapes(num_shapes=2, min_side=0)
    ).input_shapes
    a = data.draw(values(dtypes, first))
    kinds = {"b": "b", "i": "iu", "u": "iu"}.get(a.dtype.kind, "fc")
    b = data.draw(values([d for d in dtypes if np.dtype(d).kind in kinds], second))
    compare(data, lambda xp, x, y: getattr(xp, name)(x, y), a, b)
    number = data.draw(values([a.dtype], ())).item()
    compare(data, lambda xp, x: [getattr(xp, name)(x, number), getattr(xp, name)(number, x)], a)


@table(
    {
        "sum prod": NUMBERS,
        "mean": INEXACT,
        "std var": REALS,
        "min max argmin argmax": ORDERED,
        "all any count_nonzero": ALL,
    }
)
@given(data=st.data())
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_reductions(name, dtypes, data):
    is_extreme = name.endswith(("min", "max"))
    x = data.draw(values(dtypes, shapes(1, 2 if name == "prod" else 3, side=int(is_extreme))))
    axes = st.none() | st.integers(-x.ndim, x.ndim - 1)
    axis = data.draw(axes if name.startswith("arg") else axes | hnp.valid_tuple_axes(x.ndim))
    options = {"axis": axis, "keepdims": data.draw(st.booleans())}
    if name in ("std", "var"):
        options["correction"] = data.draw(st.sampled_from([0, 0.5]))
    compare(data, lambda xp, x: getattr(xp, name)(x, **options), x, tolerance=200)


ALONG_AN_AXIS = {
    "argsort": lambda xp, x, axis: xp.argsort(x, axis=axis, stable=True),
    "sort": lambda xp, x, axis: xp.sort(x, axis=axis),
    "cumulative_sum": lambda xp, x, axis: xp.cumulative_sum(x, axis=axis, include_initial=True),
    "cumulative_prod": lambda xp, x, axis: xp.cumulative_prod(x, axis=axis),
    "diff": lambda xp, x, axis: xp.diff(x, axis=axis, n=2, prepend=x),
    "concat": lambda xp, x, axis: [xp.concat([x, x + x], axis=a) for a in (axis, None)],
    "stack": lambda xp, x, axis: xp.stack([x, x + x], axis=axis),
    "unstack": lambda xp, x, axis: xp.unstack(x, axis=axis),
    "expand_dims": lambda xp, x, axis: xp.expand_dims(x, axis=(axis % x.ndim, -1)),
    "squeeze": lambda xp, x, axis: xp.squeeze(xp.max(x, axis=axis, keepdims=True), axis=axis),
    "flip": lambda xp, x, axis: [xp.flip(x, axis=axis), xp.flip(x)],
    "roll": lambda xp, x, axis: [xp.roll(x, 5), xp.roll(x, (1, -3), axis=(axis, 0))],
    "moveaxis": lambda xp, x, axis: xp.moveaxis(x, axis, -1),
    "permute_dims": lambda xp, x, axis: xp.permute_dims(x, (*range(1, x.ndim), 0)),
    "reshape": lambda xp, x, axis: xp.reshape(x, (-1, x.shape[axis])),
    "repeat": lambda xp, x, axis: [
        xp.repeat(x, 2),
        xp.repeat(x, xp.arange(x.shape[axis]), axis=axis),
    ],
    "tile": lambda xp, x, axis: xp.tile(x, (2, 1, 3)),
    "broadcast": lambda xp, x, axis: [
        xp.broadcast_to(x, (2, *x.shape)),
        *xp.broadcast_arrays(x, x[0, ...]),
    ],
    "take": lambda xp, x, axis: xp.take(x, xp.asarray([-1, 0, 0]), axis=axis),
    "take_along_axis": lambda xp, x, axis: xp.take_along_axis(
        x, xp.argsort(x, axis=axis, stable=True), axis=axis
    ),
    "nonzero": lambda xp, x, axis: xp.nonzero(x),
    "where": lambda xp, x, axis: xp.where(x > 1, x, 3),
    "clip": lambda xp, x, axis: [xp.clip(x, 1, 4), xp.clip(x, max=xp.flip(x))],
    "isin": lambda xp, x, axis: xp.isin(*[xp.astype(y > 0, xp.int8) for y in (x, x[0, ...])]),
    "searchsorted": lambda xp, x, axis: xp.searchsorted(
        xp.sort(xp.reshape(x, (-1,))), x, side="right"
    ),
    "unique_all": lambda xp, x, axis: xp.unique_all(x),
    "unique_counts": lambda xp, x, axis: xp.unique_counts(x),
    "unique_inverse": lambda xp, x, axis: xp.unique_inverse(x),
    "unique_values": lambda xp, x, axis: xp.sort(xp.unique_values(x)),
    "triangles": lambda xp, x, axis: [xp.tril(x[None, ...], k=axis), xp.triu(x[None, ...], k=axis)],
    "meshgrid": lambda xp, x, axis: tuple(
        xp.meshgrid(*[xp.reshape(x, (-1,))[:n][...] for n in (1, math.prod(x.shape))])
    ),
    "astype": lambda xp, x, axis: [xp.astype(x, dtype) for dtype in (xp.bool, xp.complex128)],
    "full_like": lambda xp, x, axis: xp.full_like(x, 3),
}


@pytest.mark.parametrize("name", ALONG_AN_AXIS)
@given(data=st.data())
def test_work_along_an_axis(name, data):
    x = data.draw(values(ORDERED, shapes(1, side=1)))
    axis = data.draw(st.integers(-x.ndim, x.ndim - 1))
    compare(data, lambda xp, x: ALONG_AN_AXIS[name](xp, x, axis), x)


def square(xp, a):
    """Hermitian, and far from singular."""
    return a @ xp.conj(a).mT + 50 * xp.eye(a.shape[-2], dtype=a.dtype)


def product(xp, factors):
    left, *middle, right = factors
    return (left * middle[0][..., None, :] if middle else left) @ right


def residual(xp, a, pair):
    return (
        xp.astype(a, pair.eigenvectors.dtype) @ pair.eigenvectors / pair.eigenvalues[..., None, :]
        - pair.eigenvectors
    )


ON_MATRICES = {
    "matmul": lambda xp, a: xp.matmul(a, xp.matrix_transpose(a)),
    "tensordot": lambda xp, a: [
        xp.tensordot(a, a.mT, axes=([-1], [-2])),
        xp.tensordot(a, a, axes=a.ndim),
    ],
    "vecdot": lambda xp, a: xp.vecdot(a, a + 1, axis=-2),
    "outer": lambda xp, a: xp.linalg.outer(*[xp.reshape(a, (-1,))] * 2),
    "cross": lambda xp, a: xp.linalg.cross(*[xp.stack([a, a + n, a * a], axis=-1) for n in (1, 2)]),
    "diagonal": lambda xp, a: [xp.linalg.diagonal(a, offset=1), xp.linalg.trace(a)],
    "cholesky": lambda xp, a: xp.linalg.cholesky(square(xp, a), upper=True),
    "det": lambda xp, a: [xp.linalg.det(square(xp, a)), xp.linalg.slogdet(square(xp, a))],
    "inv": lambda xp, a: [xp.linalg.inv(square(xp, a)), xp.linalg.matrix_power(square(xp, a), -2)],
    "solve": lambda xp, a: xp.linalg.solve(square(xp, a), a),
    "eigvalsh": lambda xp, a: xp.linalg.eigvalsh(square(xp, a)),
    "eigh": lambda xp, a: residual(xp, square(xp, a), xp.linalg.eigh(square(xp, a))),
    "eig": lambda xp, a: xp.abs(residual(xp, square(xp, a), xp.linalg.eig(square(xp, a)))),
    "eigvals": lambda xp, a: xp.sort(xp.abs(xp.linalg.eigvals(square(xp, a)))),
    "qr": lambda xp, a: [product(xp, xp.linalg.qr(a, mode=m)) for m in ("reduced", "complete")],
    "svd": lambda xp, a: [product(xp, xp.linalg.svd(a, full_matrices=False)), xp.linalg.svdvals(a)],
    "pinv": lambda xp, a: [
        xp.linalg.pinv(a, rtol=r) for r in (1e-3, xp.asarray(1e-3, dtype=xp.float32))
    ],
    "matrix_rank": lambda xp, a: xp.linalg.matrix_rank(square(xp, a), rtol=xp.asarray(1e-4)),
    "matrix_norm": lambda xp, a: [
        xp.linalg.matrix_norm(a, ord=o) for o in ("fro", "nuc", -1, 2, math.inf)
    ],
    "vector_norm": lambda xp, a: [
        xp.linalg.vector_norm(a, axis=(0, -1), ord=o) for o in (1, 3, math.inf)
    ],
}


@pytest.mark.parametrize("name", ON_MATRICES)
@given(data=st.data())
def test_linear_algebra(name, data):
    a = data.draw(values(INEXACT, shapes(2, side=1), special=False))
    compare(data, ON_MATRICES[name], a, tolerance=5000)


@table(
    {
        "fft ifft irfft hfft fftn ifftn irfftn": INEXACT[2:],
        "rfft ihfft rfftn fftshift ifftshift": REALS,
    }
)
@given(data=st.data())
def test_fourier_transforms(name, dtypes, data):
    x = data.draw(values(dtypes, shapes(1, side=2), special=False))
    axis, n = data.draw(st.integers(-x.ndim, x.ndim - 1)), data.draw(st.integers(2, 7))
    options = {"norm": data.draw(st.sampled_from(["backward", "ortho", "forward"]))}
    options |= {"axes": (axis,), "s": (n,)} if name.endswith("n") else {"axis": axis, "n": n}
    options = {"axes": axis} if name.endswith("shift") else options
    compare(data, lambda xp, x: getattr(xp.fft, name)(x, **options), x, tolerance=500)


@pytest.mark.parametrize("split", [None, 0])
def test_creation(split):
    def made(xp, **more):
        return [
            *(xp.arange(7, **more), xp.arange(1, 3, 0.25, dtype=xp.float32, **more)),
            *(xp.linspace(0, 1, 5, endpoint=False, **more), xp.linspace(1j, 2, 4, **more)),
            *(xp.eye(3, 5, k=1, **more), xp.full((2, 3), True, **more), xp.full(4, 2, **more)),
            *(xp.zeros((3, 0), **more), xp.ones(4, dtype=xp.int8, **more)),
            *(
                xp.asarray([[1, 2.5]], **more),
                xp.fft.fftfreq(5, d=2, **more),
                xp.fft.rfftfreq(6, **more),
            ),
        ]

    ours = made(sw, split=split)
    same(ours, made(strict), 4)
    assert {x.split_axis for x in ours} == {split}


@pytest.mark.parametrize("name", ALL)
def test_what_is_told_of_dtypes(name):
    ours, theirs = getattr(sw, name), getattr(strict, name)
    for kind in (
        "bool",
        "integral",
        "signed integer",
        ("real floating", "complex floating"),
        "numeric",
    ):
        assert sw.isdtype(ours, kind) == strict.isdtype(theirs, kind)
    for other in ALL:
        assert sw.can_cast(ours, other) == np.can_cast(name, other)
        assert sw.result_type(sw.ones(1, other), ours, 1.0) == np.result_type(other, name, 1.0)
    if name != "bool":
        info = "iinfo" if name in INTEGERS else "finfo"
        limits, expected = getattr(sw, info)(ours), getattr(strict, info)(theirs)
        assert (limits.bits, limits.min, limits.max) == (expected.bits, expected.min, expected.max)
