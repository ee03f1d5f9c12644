"""xarray on split arrays, beside xarray on NumPy's."""

import os

import numpy as np
import pytest
import xarray as xr
from splitting import uneven

import shardwise as sw

pytestmark = pytest.mark.filterwarnings("ignore:.*Zarr V3", "ignore:.*[Cc]onsolidated")


def sample(gaps=False):
    values = np.random.default_rng(2).normal(280, 5, (26, 5, 4))
    if gaps:
        values[:, 1, 1] = values[3, 2] = np.nan
    time = xr.date_range("2001-01-01", periods=26, freq="MS")
    coordinates = {"time": time, "lat": np.linspace(-60, 60, 5), "lon": np.arange(4.0)}
    return xr.DataArray(values, coordinates, name="sst", attrs={"units": "K"})


def gathered(given):
    if isinstance(given, xr.DataArray):
        return given.copy(data=np.asarray(given.data))
    return given.copy(data={name: np.asarray(each.data) for name, each in given.items()})


WORK = {
    "mean": lambda t: t.mean("time"),
    "std": lambda t: t.std(("time", "lon"), ddof=1),
    "extremes": lambda t: (
        t.max("time") - t.min("lon", skipna=False) + t.count("time") + t.sum("time")
    ),
    "quantile": lambda t: t.quantile([0.1, 0.5], "time") - t.median("time"),
    "rolling": lambda t: t.rolling(time=5, center=True, min_periods=2).mean(),
    "rolling over the split": lambda t: t.rolling(lat=3).max() + t.rolling(lat=2).std(),
    "groupby": lambda t: t.groupby("time.season").mean(),
    "anomalies": lambda t: t.groupby("time.month") - t.groupby("time.month").mean(),
    "resample": lambda t: t.resample(time="YS").mean(),
    "coarsen": lambda t: t.coarsen(time=2).mean(),
    "weighted": lambda t: t.weighted(np.cos(np.deg2rad(t.lon))).mean(("time", "lon")),
    "selecting": lambda t: (
        t.sel(time="2001", lat=slice(-40, 70)).isel(lon=[3, 0]).transpose("lon", ...)
    ),
    "where": lambda t: np.sqrt(t.where(t > 278).fillna(1).clip(2, 285)).astype("float32"),
    "along time": lambda t: t.diff("time") + t.shift(time=1) + t.cumsum("time") + t.roll(time=2),
    "concat": lambda t: xr.concat([t, t * 2], "run"),
    "correlation": lambda t: xr.corr(t, t**2, "time"),
}


@pytest.mark.parametrize("gaps", [False, True])
@pytest.mark.parametrize("name", WORK)
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_work_stays_split(name, gaps, no_gathering):
    t = sample(gaps)
    ours = t.copy(data=uneven(t.data, 1))
    with no_gathering():
        result = WORK[name](ours)
        assert "split" in repr(result.to_dataset(name="x")) + repr(result)
    assert [result.dims[axis] for axis in result.data.split_axes] == ["lat"]
    xr.testing.assert_allclose(gathered(result), WORK[name](t), rtol=1e-9)


@pytest.mark.parametrize("axis", [0, 1, 2])
@pytest.mark.parametrize("gaps", [False, True])
def test_polyfit_does_not_gather_the_data(axis, gaps, no_gathering):
    t = sample(gaps).assign_coords(time=np.arange(26.0))
    ours = t.copy(data=uneven(t.data, axis))
    # Where there are NaNs, xarray itself collects the coefficients in a NumPy array.
    with no_gathering(t.nbytes // 6 if gaps else 0):
        result = ours.polyfit("time", 2, full=True)
    for name in ("polyfit_coefficients", "polyfit_residuals"):
        assert axis == 0 or gaps or result[name].data.layout == "split"
    xr.testing.assert_allclose(gathered(result), t.polyfit("time", 2, full=True), atol=1e-8)


def whole_dataset():
    t = sample(gaps=True)
    data = xr.Dataset({"sst": t, "land": t[0].drop_vars("time") > 280}, attrs={"title": "Ünïcode"})
    data["count"] = (
        "member",
        np.arange(3, dtype="int16"),
        {"flag_values": np.array([1, 2], "int16")},
    )
    data["crs"] = ((), 0, {"name": "latlon"})
    data["seen"] = ("time", data.time.data)
    return data.assign_coords(name=("lon", ["a", "bb", "ç", ""]), area=t[0].drop_vars("time") * 0)


def store(data, path):
    return (
        data.to_zarr(path) if path.endswith("zarr") else data.to_netcdf(path, unlimited_dims="time")
    )


@pytest.mark.parametrize("source", ["in.nc", "in.zarr"])
@pytest.mark.parametrize("target", ["out.nc", "out.zarr"])
def test_a_whole_dataset_is_read_and_written(source, target, on_root, no_gathering):
    data = whole_dataset()
    data.sst.encoding.update(dtype="int16", scale_factor=0.01, add_offset=280.0, _FillValue=-32768)
    on_root(lambda: store(data, source))
    expected = xr.load_dataset(source)
    with no_gathering():
        ours = sw.open_dataset(source, split="lat")
        for _ in range(2):
            sw.save_dataset(target, ours, gzip=1)
    assert [ours[name].data.split_axis for name in ("sst", "land", "count")] == [1, 0, None]
    xr.testing.assert_identical(gathered(ours), expected)
    xr.testing.assert_identical(xr.load_dataset(target), expected)
    assert sorted(os.listdir()) == [source, target]


def test_the_files_of_a_pattern_are_joined_and_a_grid_splits_two_dimensions(on_root):
    data = sample().to_dataset()
    on_root(lambda: [store(part, f"t{year}.nc") for year, part in data.groupby("time.year")])
    ours = sw.open_dataset("t*.nc", split=("lat", "lon"))
    assert ours.sst.data.split_axes == (1, 2)
    xr.testing.assert_identical(gathered(ours), data)
    assert sw.open_dataset("t2001.nc").sst.data.split_axis == 0
    with pytest.raises(ValueError, match="'latitude'"):
        sw.open_dataset("t2001.nc", split="latitude")


def test_a_save_that_fails_leaves_the_old_file(on_root):
    t = sample()
    on_root(lambda: t.to_netcdf("out.nc"))
    for wrong in (t.copy(data=uneven(t.data)).assign_attrs(bad={}), t.assign_attrs(bad={})):
        with pytest.raises((TypeError, sw.Error)):
            sw.save_dataset("out.nc", wrong * 2)
    sw.world().barrier()
    xr.testing.assert_identical(xr.load_dataarray("out.nc"), t)
    assert os.listdir() == ["out.nc"]
