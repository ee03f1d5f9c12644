"""`eval` on arrays larger than its budget: the answers, the memory, and how often it reads."""

from pathlib import Path

import h5py
import numpy as np
import pytest
from launch import cost, read, refusal, run, write
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal

MIB = 2**20
BUDGET = {"SHARDWISE_MEMORY": "16M", "SHARDWISE_THREADS": "1"}
STANDARDISE = "z = (x - mean(x, 0)) / std(x, 0); top = max(abs(z))"


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """128 MB, which is eight times the budget, and where it is."""
    x = np.random.default_rng(0).normal(3, 2, (50_000, 320))
    path = tmp_path_factory.mktemp("large") / "in.h5"
    write(path, x=x)
    return x, f"x={path}:/x"


def months(x):
    return np.stack([x[month::12].mean(0) for month in range(12)])[np.arange(len(x)) % 12]


PROGRAMS = [
    (STANDARDISE, 2, lambda x: (x - x.mean(0)) / x.std(0)),
    ("z = x[0].max()", 0, lambda x: x[0].max()),
    ("z = x - mean(x, 1, keepdims=True); m = x.min()", 1, lambda x: x - x.mean(1, keepdims=True)),
    ("z = x + 1; w = x * 2; s = x.sum(0); v = x.var()", 1, lambda x: x + 1),
    ("z = x[2:] - 2 * x[1:-1] + x[:-2]", 1, lambda x: np.diff(x, 2, axis=0)),
    ("z = gradient(x, axis=0)", 1, lambda x: np.gradient(x, axis=0)),
    ("z = x.T", 1, np.transpose),
    ("z = concatenate([x[25000:], x[:25000]])", 1, lambda x: np.roll(x, 25000, 0)),
    ("z = cumsum(x, 0)", 2, lambda x: x.cumsum(0)),
    ("z = sort(x, 1)", 1, lambda x: np.sort(x, 1)),
    ("z = abs(fft.rfft(x))", 1, lambda x: abs(np.fft.rfft(x))),
    ("z = x.T @ x[:, :3]", 1, lambda x: x.T @ x[:, :3]),
    ("z = histogram(x, 50)[0]", 2, lambda x: np.histogram(x, 50)[0]),
    ("z = quantile(x, [0.1, 0.5])", 5, lambda x: np.quantile(x, [0.1, 0.5])),
    (
        "_k = arange(50000) % 12; z = x - take(group_mean(x, _k, 12), _k, 0)",
        2,
        lambda x: x - months(x),
    ),
    (
        "z = median(sliding_window_view(x[:9000], (3, 3)), (-2, -1))",
        0.2,
        lambda x: np.median(sliding_window_view(x[:9000], (3, 3)), (-2, -1)),
    ),
]


@pytest.mark.parametrize(("program", "reads", "expected"), PROGRAMS, ids=[p[0] for p in PROGRAMS])
def test_the_budget_holds_and_the_file_is_read_as_seldom_as_can_be(large, program, reads, expected):
    x, given = large
    usual = cost("eval", "y = ones((9, 9)) @ ones((9, 9))", **BUDGET)
    counts = cost("eval", program, given, "-o", "out.h5", **BUDGET)
    assert_allclose(read("out.h5", "z"), expected(x), 1e-10, 1e-10)
    assert counts["peak"] < usual["peak"] + 24 * MIB
    assert counts["rchar"] < usual["rchar"] + 1.05 * reads * x.nbytes + 2 * MIB


def test_the_codecs_need_no_more_than_a_small_budget_has():
    x = np.random.default_rng(0).normal(size=(90, 5000))
    with h5py.File("in.h5", "w") as file:
        file.create_dataset("x", data=x, chunks=(5, 1000), compression="gzip")
    run(
        "eval",
        "z = sum(x, 0)",
        "x=in.h5:/x",
        "--block",
        "400000",
        "-o",
        "z.h5",
        SHARDWISE_MEMORY="4M",
    )
    assert_allclose(read("z.h5", "z"), x.sum(0), 1e-10, 1e-10)


def test_the_budget_changes_no_bit(large):
    for name, budget in {"less.h5": "48M", "more.h5": "4G"}.items():
        run("eval", STANDARDISE, large[1], "-o", name, ranks=3, SHARDWISE_MEMORY=budget)
    assert read("less.h5", "z").tobytes() == read("more.h5", "z").tobytes()


def test_a_copy_is_loaded_and_gives_the_bits_of_an_array_in_memory():
    made = "x = random.uniform(random.key(0), (2**19, 4), split=0); z = var(x, 0)"
    run("eval", made, "-o", "made.h5", ranks=2)
    loading = ["eval", "_x = copy(x); z = var(_x, 0)", "x=made.h5:/x"]
    run(*loading, "-o", "out.h5", ranks=2)
    assert read("out.h5", "z").tobytes() == read("made.h5", "z").tobytes()
    assert "memory budget" in run(*loading, status=2, SHARDWISE_MEMORY="8M").stderr


def test_compressed_chunks_that_a_second_pass_wants_are_decoded_once_if_they_fit():
    x = np.random.default_rng(1).random((4000, 1000), "f4")
    with h5py.File("in.h5", "w") as file:
        file.create_dataset("x", data=x, chunks=(100, 1000), compression=1)
    stored, usual = Path("in.h5").stat().st_size, cost("eval", "y = 1")["rchar"]
    for budget, reads in {"1G": 1, "16M": 2}.items():
        words = ["eval", STANDARDISE, "x=in.h5:/x", "-o", f"{budget}.h5"]
        assert round((cost(*words, SHARDWISE_MEMORY=budget)["rchar"] - usual) / stored) == reads
    assert_array_equal(read("1G.h5", "z"), read("16M.h5", "z"))


@pytest.mark.parametrize(
    ("program", "named"),
    [("m = mean(x); z = sort(x.ravel()) - m", "sort"), ("z = x[x > 3]", "compress")],
)
def test_work_that_cannot_fit_is_refused_with_what_it_would_need(large, program, named):
    message = refusal("eval", program, large[1], "-o", "out.h5", ranks=2, **BUDGET)
    assert f"{named}: it cannot stream this array, and in memory it would need 183.1 MiB" in message
    assert "the memory budget is 16.0 MiB" in message


@pytest.mark.parametrize("budget", ["0", "12", "lots", "4X", "-1G", "nan"])
def test_a_budget_that_is_no_size_is_refused(large, budget):
    assert "as in 512M or 4G" in refusal("eval", "m = x.sum()", large[1], SHARDWISE_MEMORY=budget)


@pytest.mark.parametrize("output", ["out.h5", "out.zarr"])
def test_a_damaged_chunk_on_one_rank_reaches_all_and_changes_no_output(output):
    with h5py.File("in.h5", "w") as file:
        x = file.create_dataset("x", data=np.ones((3000, 1000)), chunks=(50, 1000), compression=1)
        x.id.write_direct_chunk((2900, 0), b"not gzip")
    run("eval", "z = ones(3)", "-o", output)
    words = ["eval", "z = x + 1; m = x.max()", "x=in.h5:/x", "-o", output, "--force", "--gzip", 1]
    assert "(2900, 0)" in refusal(*words, ranks=3)
