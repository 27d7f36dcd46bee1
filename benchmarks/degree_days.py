"""Thawing degree days from a daily Zarr store, beside xclim and beside just reading it.

    pip install xclim; python benchmarks/degree_days.py

The store is synthetic, in kelvin, with Zarr's default compression. All use two Dask threads.
"""

from tempfile import TemporaryDirectory

import dask
import dask.array as da
import numpy as np
import xarray as xr
import xclim
from measure import best_of

import altgrid

CASES = ((10, 40, 365), (20, 300, 365), (20, 300, 100))  # Years, cells a side, days a chunk.


def compare(folder, years, side, depth):
    time = xr.date_range("2001-01-01", f"{2000 + years}-12-31")
    chunks = (depth, 150, 150)
    noise = da.random.default_rng(0).standard_normal((len(time), side, side), chunks=chunks)
    season = 271 - 12 * np.cos(2 * np.pi * time.day_of_year.values / 365)
    values = (3 * noise + season[:, None, None]).round(2).astype("f4")
    attrs = {"units": "K", "standard_name": "air_temperature"}
    cube = xr.Dataset({"tas": (("time", "y", "x"), values, attrs)}, {"time": time})
    cube.to_zarr(folder, mode="w", zarr_format=2)
    daily = xr.open_zarr(folder).tas
    corners = daily.data.map_blocks(lambda block: block[:1, :1, :1].copy(), chunks=(1, 1, 1))
    ways = (
        corners.compute,
        lambda: altgrid.thawing_degree_days(daily).compute(),
        lambda: xclim.atmos.thawing_degree_days(daily, freq="YS").compute(),
    )
    # In turns, so that a slow minute of the machine falls on all three.
    rounds = [[best_of(1, way) for way in ways] for _ in range(7)]
    reading, ours, theirs = np.median([[seconds for seconds, _ in r] for r in rounds], axis=0)
    _, found, expected = (result for _, result in rounds[-1])
    np.testing.assert_allclose(found, expected.to_dataarray()[0], rtol=1e-4)
    print(
        f"| {years} years, {side} x {side}, {depth} days a chunk | {ours:.2f} | {reading:.2f} "
        f"| {theirs:.2f} | {theirs / ours:.1f} | {100 * (ours / reading - 1):.0f} |"
    )


if __name__ == "__main__":
    print(
        "| Store | altgrid, s | Reading alone, s | xclim, s | Ratio | Over, % |\n"
        + "|---" * 6
        + "|"
    )
    with TemporaryDirectory() as scratch, dask.config.set(num_workers=2):
        for case in CASES:
            compare(scratch, *case)
