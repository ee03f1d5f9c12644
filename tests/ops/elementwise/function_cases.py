"""Every elementwise function on every dtype, at special and ordinary values."""

import itertools
import math

import ml_dtypes
import numpy as np
from cases import Case
from generator import BFLOAT16, DTYPES, kind, random_values
from reference import same_values, widened, within

EXACT_UNARY = (
    *("negative", "positive", "bitwise_invert", "logical_not", "real", "imag", "conj", "signbit"),
    *("isnan", "isinf", "isfinite", "floor", "ceil", "trunc", "rint", "round"),
)
EXACT_IF_REAL = ("abs", "sign", "square", "reciprocal", "sqrt")
ROUNDED_UNARY = (
    *("exp", "expm1", "log", "log1p", "log2", "log10", "sin", "cos", "tan", "asin", "acos"),
    *("atan", "sinh", "cosh", "tanh", "asinh", "acosh", "atanh", "angle"),
)
EXACT_BINARY = (
    *("add", "subtract", "floor_divide", "remainder", "copysign", "nextafter", "maximum"),
    *("minimum", "less", "less_equal", "greater", "greater_equal", "equal", "not_equal"),
    *("bitwise_and", "bitwise_or", "bitwise_xor", "bitwise_left_shift", "bitwise_right_shift"),
    *("logical_and", "logical_or", "logical_xor"),
)
ROUNDED_BINARY = ("atan2", "hypot", "logaddexp")
ALIASES = (
    *("absolute", "arccos", "arccosh", "arcsin", "arcsinh", "arctan", "arctanh", "around", "fix"),
    *("conjugate", "invert", "bitwise_not"),
)
BINARY_ALIASES = ("arctan2", "left_shift", "right_shift", "mod", "pow", "power", "true_divide")
# Each takes a kernel of its own, so the simulated GPU gets one of each family.
SIMULATED = {("asin", "complex64"), ("nextafter", "float16"), ("bitwise_right_shift", "int8")}
ULPS = 4


def special_values(dtype):
    if kind(dtype) == "b":
        return np.array([False, True])
    if kind(dtype) in "iu":
        low, high, bits = np.iinfo(dtype).min, np.iinfo(dtype).max, np.iinfo(dtype).bits
        values = {low, low + 1, -7, -2, -1, 0, 1, 2, 3, 7, bits - 1, bits, bits + 1, high - 1, high}
        return np.array(sorted(value for value in values if value >= low), dtype)
    limits = ml_dtypes.finfo(dtype)
    sizes = [0, limits.smallest_subnormal, limits.smallest_normal, 1e-4, 0.5, 1, 1.5, 2.5, 30]
    sizes += [1 - float(limits.epsneg), np.log(float(limits.max)) + 0.5, limits.max, np.inf]
    sizes += [float(limits.max) ** 0.5 * 2]
    values = np.array([*sizes, *(-float(size) for size in sizes), np.nan], float)
    if kind(dtype) == "f":
        return values.astype(dtype)
    grid = np.empty((len(values), len(values)), dtype)
    grid.real, grid.imag = values[:, None], values
    return grid.ravel()


def operands(dtype):
    """One operand, and a pair that has the special values in every combination."""
    rng = np.random.default_rng(list(DTYPES.values()).index(dtype))
    special = special_values(dtype)
    some = special[::23] if kind(dtype) == "c" else special

    def then_ordinary(x):
        return np.concatenate([x.ravel(), random_values(rng, dtype, (301,))])

    return then_ordinary(special), *map(then_ordinary, np.meshgrid(some, some))


def by_numpy(function, *inputs):
    """None where NumPy refuses. bfloat16 is float32 that is rounded at the end."""
    try:
        if inputs[0].dtype != BFLOAT16 or function is np.nextafter:
            return np.asarray(function(*inputs))
        result = function(*(x.astype(np.float32) for x in inputs))
        return result.astype(BFLOAT16) if result.dtype == np.float32 else result
    except TypeError:
        return None


def near(exact, want, size=None):
    """Each part within a few ulp of extended precision, and zeros with NumPy's signs."""

    def part_is_right(got, exact, want, size):
        close = within(got, exact, ULPS * (np.abs(exact) if size is None else size))
        return same_values(got, want, True) | close & ~((got == 0) & (exact == 0) & (want == 0))

    def check(got):
        if kind(got.dtype) != "c":
            return part_is_right(got, exact, want, size)
        # C leaves open the sign of what stands beside a NaN.
        unsigned = np.isnan(want) & same_values(np.abs(got.real), np.abs(want.real), False)
        unsigned &= same_values(np.abs(got.imag), np.abs(want.imag), False)
        real = part_is_right(got.real, exact.real, want.real, size)
        return unsigned | real & part_is_right(got.imag, exact.imag, want.imag, size)

    return check


def rounded_check(name, function, inputs, want):
    wide = [widened(x.astype(want.dtype) if kind(x.dtype) in "biu" else x) for x in inputs]
    exact, size = function(*wide), None
    if name == "logaddexp":  # Near 0 it is the difference of two larger numbers.
        size = np.abs(exact) + 1
    elif kind(want.dtype) == "c" and name in ("log", "log2", "log10", "log1p", "expm1"):
        # One part cancels near a curve; for small numbers NumPy's log1p is the less accurate.
        size = np.abs(exact) + (name != "expm1") * (np.abs(wide[0]) > 0.01)
        if name == "log1p":
            z = wide[0]
            exact = np.where(np.abs(z) < 1e-3, z - z**2 / 2 + z**3 / 3 - z**4 / 4, exact)
            exact = exact + np.where(np.abs(z) < 1e-3, z**5 / 5 - z**6 / 6, 0)
        if name == "expm1":  # NumPy multiplies infinity by zero there.
            far = ~(wide[0].real < 1) | ~np.isfinite(wide[0].imag)
            exact = np.where(far, np.exp(wide[0]) - 1, exact)
            want = np.where(far, exact.astype(want.dtype), want)
            size = np.abs(exact)
    return near(exact, want, size)


def function_case(name, inputs, rounded):
    function = getattr(np, name)
    arrays = list(inputs.values())
    want = by_numpy(function, *arrays)
    if want is None:
        return
    if name == "reciprocal" and kind(want.dtype) == "c":  # Older NumPy has no infinity for 0.
        want = np.where(arrays[0] == 0, 1 / arrays[0], want)
    case = Case(f"{name}({', '.join(inputs)})", inputs, want=want)
    case.simulate = (name, arrays[0].dtype.name) in SIMULATED
    if rounded:
        case.check = rounded_check(name, function, arrays, want)
    if name == "reciprocal" and kind(want.dtype) in "iu":
        case.want = np.where(arrays[0] == 0, want.dtype.type(0), want)  # C leaves 1 / 0 open.
    if name in ("maximum", "minimum", "nextafter"):  # NumPy's choice between two zeros varies.
        case.check = lambda got: same_values(got, want, signed_zeros=False)
    if name == "square" and rounded:  # Its two products may overflow, or cancel.
        close = near(widened(arrays[0]) ** 2, want, np.abs(widened(arrays[0])) ** 2)
        case.check = lambda got: close(got) | ~np.isfinite(got) & ~np.isfinite(want)
    yield case


def beyond_numpy(x):
    if kind(x.dtype) == "c":
        return
    yield Case("relu(x)", {"x": x}, want=np.where(x <= 0, np.zeros_like(x), x).astype(x.dtype))
    dtype = by_numpy(np.exp, x).dtype
    for name, exact in (
        ("erf", np.vectorize(math.erf)(x.astype(float))),
        ("sigmoid", 1 / (1 + np.exp(-widened(x)))),
    ):
        want = exact.astype(float).astype(dtype)
        yield Case(f"{name}(x)", {"x": x}, want=want, check=near(exact, want))


def every_dtype():
    for dtype in DTYPES.values():
        x, a, b = operands(dtype)
        for name in (*EXACT_UNARY, *EXACT_IF_REAL, *ROUNDED_UNARY):
            rounded = name in ROUNDED_UNARY or (name in EXACT_IF_REAL and kind(dtype) == "c")
            yield from function_case(name, {"x": x}, rounded)
        for name in (*EXACT_BINARY, *ROUNDED_BINARY):
            yield from function_case(name, {"a": a, "b": b}, name in ROUNDED_BINARY)
        yield from beyond_numpy(x)
        if kind(dtype) != "c":
            yield from function_case("multiply", {"a": a, "b": b}, False)
            yield from function_case("divide", {"a": a, "b": b}, False)
        if kind(dtype) == "f":
            yield from function_case("pow", {"a": a, "b": b}, True)
        if kind(dtype) in "iu":
            yield Case("a ** (b & 63)", {"a": a, "b": b})
            yield Case("a ** 5", {"a": a})
        if kind(dtype) != "b" and dtype != BFLOAT16:
            ordinary = x[np.abs(x.astype(complex)) < 100]
            yield from (Case(f"round(x, {places})", {"x": ordinary}) for places in (2, -1))


def integer_division():
    """Blocks of small 64-bit integers are divided as floats, up to a size where that is exact."""
    rng = np.random.default_rng(1)
    for dtype, bits in itertools.product((np.int64, np.uint64), (20, 48, 49, 50, 53)):
        low = -(2**bits) if dtype == np.int64 else 0
        b = rng.integers(low, 2**bits, 600, dtype) >> rng.integers(0, bits, 600, dtype)
        a = rng.integers(low, 2**bits, 600, dtype)
        a[::2] = (a // b * b - rng.integers(0, 2, 600, dtype) * (a >= b))[::2]
        yield from (Case(text, {"a": a, "b": b}) for text in ("a // b", "a % b", "a // 7"))


def float_division():
    """Without special values, and so in vectors. Most quotients are next to a whole number."""
    rng = np.random.default_rng(3)
    for dtype, largest in itertools.product((np.float32, np.float64), (9, 2**19, 2**48)):
        b = (rng.normal(size=2000) * 10.0 ** rng.integers(-9, 9, 2000)).astype(dtype)
        a = b * rng.integers(-largest, largest, 2000).astype(dtype)
        a[::4] = np.nextafter(a, rng.choice(np.array([-np.inf, np.inf], dtype), 2000))[::4]
        a[1::4] *= rng.random(500, dtype)
        yield from (Case(text, {"a": a, "b": b}) for text in ("a // b", "a % b"))


def magnitudes():
    """A block without extreme values takes a shorter way to the same bits."""
    rng = np.random.default_rng(4)
    for dtype, scale in itertools.product((np.complex64, np.complex128), (1, 1e-15, 1e14, 1e-30)):
        z = (rng.normal(size=1400).view(complex) * scale).astype(dtype)
        z[::9] = 0
        yield Case("abs(z) == hypot(z.real, z.imag)", {"z": z}, want=np.ones(700, bool))
        yield Case("abs(z)", {"z": z}, rtol=3 * np.finfo(dtype).eps)


def one_rounding():
    """Just past a tie of bfloat16, by less than float32 can tell."""
    want = np.array([2**30 + 2**23], np.float32).astype(BFLOAT16)
    for dtype in (np.int32, np.uint64, np.float64, np.complex128):
        yield Case("x.astype(bfloat16)", {"x": np.array([2**30 + 2**22 + 1], dtype)}, want=want)


def promotion():
    small = {name: np.array([1, 2, 0, 3, 1]).astype(dtype) for name, dtype in DTYPES.items()}
    del small["bfloat16"]
    reals = [x for x in small.values() if kind(x.dtype) != "c"]
    for a, b in itertools.combinations(reals, 2):
        yield Case("copysign(a, b)", {"a": a, "b": b})
        if np.result_type(a, b).kind in "iu":
            yield Case("a << b", {"a": a, "b": b})
    for x in reals:
        for text in ("copysign(x, -1)", "copysign(2.5, x)", "clip(x, 1, 2)", "clip(x, 0.5, None)"):
            yield Case(text, {"x": x})
    x, low = small["int8"], small["float32"][::-1]
    yield Case("clip(x, 0.5, low)", {"x": x, "low": low})
    yield Case("clip(x, -1000, 1000)", {"x": x})
    yield Case("clip(x, 2, 1)", {"x": x})
    yield Case("clip(x, max=2)", {"x": x})
    yield Case("x.clip(nan, 1)", {"x": low})
    yield Case("1 << x >> 1", {"x": x})
    for name in ALIASES:
        yield Case(f"np.{name}(x)", {"x": small["int32"]}, rtol=1e-15)
    for name in BINARY_ALIASES:
        yield Case(f"np.{name}(x, 3)", {"x": small["int32"]}, rtol=1e-15)


def layouts():
    rng = np.random.default_rng(2)
    a, b, row = rng.normal(size=(5, 3, 7)), rng.normal(size=(5, 3, 7)), rng.normal(size=7)
    for first, second in ((0, 2), (1, None), (None, 1), (2, 0)):
        inputs, splits = {"a": a, "b": b, "row": row}, {"a": first, "b": second, "row": None}
        split = second if first is None else first
        yield Case("clip(a, row, b)", inputs, splits, split=split)
        yield Case("atan2(a[::-1], b) * sin(row)", inputs, splits, rtol=1e-14, split=split)
    # Its formula changes with the size of the argument.
    sizes = 2 ** rng.uniform(-8, 6, 4001) * rng.choice([-1, 1], 4001)
    yield from function_case("tanh", {"x": sizes}, rounded=True)
    yield Case("tanh(x)", {"x": np.zeros((0, 3), np.float32)})
    yield Case("logaddexp(x, 1)", {"x": np.array(2, np.float32)}, rtol=1e-6)


def complex_products():
    """Each product is rounded before its sum, in a loop's remainder as in its body."""
    rng = np.random.default_rng(3)
    for dtype in "FD":
        a, b = (rng.normal(size=(2, 40, 1)) + 1j * rng.normal(size=(2, 40, 1))).astype(dtype)
        inputs = {"a": a.repeat(39, 1), "b": b.repeat(39, 1)}
        want = (a.real * b.real - a.imag * b.imag) + 1j * (a.real * b.imag + a.imag * b.real)
        for expression in ("(a[:, 1:] * b[:, :-1])", "(a[:, 1:] / b[:, :-1])"):
            yield Case(expression, inputs, check=lambda got: got == got[:, :1])
        yield Case("a[:, 1:] * b[:, :-1]", inputs, want=want.repeat(38, 1))


def cases():
    yield from complex_products()
    yield from every_dtype()
    yield from integer_division()
    yield from float_division()
    yield from magnitudes()
    yield from one_rounding()
    yield from promotion()
    yield from layouts()
    yield Case("floor(z)", {"z": np.ones(3, complex)}, error="floor: not defined for complex128")
