"""The examples and the manual's blocks of Python, at three ranks, beside NumPy and xarray."""

import re
import sys
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from launch import ROOT, read, run, write

X = np.random.default_rng(1).normal(3, 2, (40, 4))
EXAMPLES = ROOT / "apps/examples/python"


def example(name):
    return run(EXAMPLES / f"{name}.py", program=sys.executable, ranks=3).stdout


def test_standardise():
    write("in.h5", x=X)
    z = (X - X.mean(0)) / X.std(0)
    assert float(example("standardise")) == pytest.approx(abs(z).max())
    np.testing.assert_allclose(read("out.h5", "z"), z, atol=1e-13)


def test_scatter_gather():
    assert "(4, 16, 1023)" in example("scatter_gather")
    spectra = np.random.default_rng(0).normal(size=(4, 16, 1023))
    np.testing.assert_array_equal(
        read("spectra.h5", "cleaned"), spectra - np.median(spectra, 1)[:, None]
    )


def test_data_parallel():
    assert example("data_parallel").count("loss") == 5
    np.testing.assert_allclose(read("model.h5", "params/b"), 1, atol=1e-6)


def test_climate():
    values = np.random.default_rng(2).normal(290, 1, (36, 7, 5))
    values[:, 2, 3] = np.nan
    time = xr.date_range("2000", periods=36, freq="MS")
    sst = xr.DataArray(values, {"time": time, "lat": np.linspace(-75, 75, 7), "lon": range(5)})
    sst.to_dataset(name="sst").to_netcdf("in.nc")
    example("climate")
    anomaly = values - np.tile(values.reshape(3, 12, 7, 5).mean(0), (3, 1, 1))
    weights = np.cos(np.deg2rad(sst.lat.data))[:, None] * np.isfinite(values[0])
    got = xr.load_dataset("out.nc")
    np.testing.assert_allclose(
        got["index"], np.nansum(anomaly * weights, (1, 2)) / weights.sum(), atol=1e-12
    )
    np.testing.assert_allclose(got["smooth"][10], anomaly[4:16].mean(0), atol=1e-12)
    np.testing.assert_allclose(got["trend"][0], np.polyfit(np.arange(36) / 12, anomaly[:, 0], 1)[0])


def blocks():
    """Those that are not cut from an example."""
    sources = [path.read_text() for path in EXAMPLES.glob("*.py")]
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]:
        for block in re.findall(
            r"^```python\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL
        ):
            if not any("\n" + block in source for source in sources):
                yield block


def test_the_manuals_other_blocks_run_one_after_the_other():
    write("in.h5", x=X)
    program = "".join(blocks())
    assert program
    Path("manual.py").write_text("import numpy as np\nimport shardwise as sw\n" + program)
    run("manual.py", program=sys.executable, ranks=3)
