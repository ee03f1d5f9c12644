"""The C interface, and the examples in C and C++."""

import re

import h5py
import numpy as np
import pytest
from formats import check_named, write_other_formats
from launch import read, run, write, write_conventions, write_external


def samples():
    """With three ranks, the last has no row of these."""
    x = np.random.default_rng(3).normal(5, 2, (2, 3, 7))
    gaps = x.copy()
    gaps[0] = np.nan
    return {
        "far": x + 1e6,
        "single": x.astype("f4"),
        "small": (x * 10).astype("i1"),
        "flags": x > 5,
        "complex": (x + 1j * x[::-1]).astype("c8"),
        "gaps": gaps,
    }


@pytest.mark.parametrize("ranks", [1, 3])
def test_every_call_and_refusal_and_numpys_reductions(ranks):
    write("in.h5", **samples())
    write_external()
    write_conventions()
    write_other_formats()
    done = run("all", *samples(), program="test_c", ranks=ranks, SHARDWISE_PROFILE="1")
    assert "region 'moving'" in done.stderr
    check_named(v=("y", "x"), series=("time", "x"))
    with h5py.File("behind.h5") as file:
        for step, name in enumerate("ab"):
            np.testing.assert_array_equal(file[name], step * 1e6 + np.arange(200_000 * ranks))
    with h5py.File("pieces.h5") as file:
        for name in ("x", "series"):
            assert (file[name][()].tolist(), file[name].chunks) == (
                [[ranks - 1, 1], [2, 3]],
                (1, 2),
            )
    with h5py.File("out.h5") as file:
        found = dict(file.attrs)
    for name, x in samples().items():
        tolerance = 1e-5 if name in ("single", "complex") else 1e-9
        for form in (0, 1):
            for kind in ("sum", "mean", "min", "max", "var", "std"):
                some = {"axis": (-1, 0), "keepdims": True}
                some |= {"ddof": 1} if kind in ("var", "std") else {}
                for number, keywords in enumerate(({}, some)):
                    key = f"{name} {form} {kind} {number}"
                    got, wanted = found.pop(key), getattr(np, kind)(x, **keywords)
                    assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape), key
                    np.testing.assert_allclose(got + 0.0, wanted + 0.0, tolerance, err_msg=key)
            if name != "complex":
                kept = x[~np.isnan(x)].astype("f8")
                wanted = [kept.size, x.size - kept.size]
                wanted += [kept.min(), kept.max(), kept.mean(), kept.std()]
                np.testing.assert_allclose(found.pop(f"{name} {form} stats"), wanted, 1e-9)
    assert found == {}


def test_a_rank_that_cannot_reach_the_others_says_so_and_they_do_not_hang():
    done = run("lost", program="test_c", ranks=2)
    assert "rank 1: shardwise_agree: the handle `comm` is null; the other ranks" in done.stderr


def test_a_program_binds_itself_to_the_gpu_of_its_local_rank():
    done = run("bind", program="test_c", ranks=2, CUDA_VISIBLE_DEVICES="5,3")
    assert sorted(done.stdout.splitlines()) == ["rank 0 sees 5", "rank 1 sees 3"]


def test_a_launcher_that_gives_each_process_a_world_of_one_is_refused():
    assert "world of one" in run(program="smooth", status=2, PMI_SIZE="3").stderr
    run(program="smooth", PMI_SIZE="3", SHARDWISE_SEPARATE_JOBS="1")


def test_the_c_example():
    done = run(program="smooth", ranks=3)
    u = np.outer(np.arange(1, 25), np.arange(1, 6)) % 7
    v = (np.roll(u, 1, 0) + 2 * u + np.roll(u, -1, 0)) / 4
    np.testing.assert_array_equal(read("smooth.h5", "v"), v)
    printed = [float(number) for number in re.findall(r"[\d.]+", done.stdout)]
    np.testing.assert_allclose(printed, [v.min(), v.max(), v.mean(), v.std()], 1e-5)


def test_the_cpp_example():
    run(program="in_situ", ranks=3)
    u = np.vstack([np.arange(3, 15).reshape(4, 3) + 100 * rank for rank in (0, 1)])
    np.testing.assert_array_equal(read("in_situ.h5", "anomaly"), u - u.mean(0))


def test_a_cartesian_communicator_gives_the_right_answer_or_an_error():
    assert run("grid", program="test_c", ranks=4).stderr.count("never finished") == 1
    u = np.add.outer(10.0 * np.arange(4), np.arange(6))
    np.testing.assert_array_equal(read("grid.h5", "u"), u)
    np.testing.assert_array_equal(read("grid.h5", "series"), np.concatenate([u, u]))
