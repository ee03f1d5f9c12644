"""Anomalies of the monthly variable `sst` of in.nc, their smoothed form, mean and trend."""

import numpy as np
import xarray as xr

import shardwise as sw

sst = sw.open_dataset("in.nc", split="lat")["sst"]  # Each rank reads a band of latitudes.
months = sst.groupby("time.month")
anomaly = months - months.mean()
smooth = anomaly.rolling(time=12, center=True).mean()
index = anomaly.weighted(np.cos(np.deg2rad(sst["lat"]))).mean(("lat", "lon"))

years = anomaly.assign_coords(time=np.arange(sst.sizes["time"]) / 12)
trend = years.polyfit("time", 1)["polyfit_coefficients"].sel(degree=1, drop=True)
sw.save_dataset("out.nc", xr.Dataset({"smooth": smooth, "index": index, "trend": trend}))
