"""Reading a whole-plateau product, beside the xarray and rioxarray calls that do the same.

python benchmarks/access.py PRODUCT_DIR
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

import altgrid


def seconds(work, repeats):
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return float(np.median(times))


def main(product, scratch):
    def plain():
        return xr.open_zarr(Path(product, "alt.zarr"), decode_coords="all")

    last = altgrid.open(product).alt[-1].load()
    year = int(last.time.dt.year)
    mapped = np.argwhere(last.notnull().values)
    rows, columns = mapped[np.random.default_rng(0).choice(len(mapped), 1000)].T
    points = pd.DataFrame({"lat": last.lat.values[rows], "lon": last.lon.values[columns]})
    cell = dict(points.iloc[0])

    def select_points():
        at = {axis: points[axis].to_xarray() for axis in points}
        return plain().drop_vars("elevation").sel(at, method="nearest").to_dataframe()

    def plain_netcdf():
        part = plain().sel(time=slice(str(year - 4), None)).drop_encoding()
        for variable in part.data_vars.values():
            variable.attrs = {}
        encoding = {name: {"zlib": True, "complevel": 1} for name in part}
        part.to_netcdf(scratch / "plain.nc", encoding=encoding)

    def export(name, years):
        return altgrid.export(product, scratch / name, years=years, overwrite=True)

    jobs = {
        "Open, and load one year's map": (
            lambda: altgrid.open(product).alt[-1].values,
            lambda: plain().alt[-1].values,
            5,
        ),
        "Open, and load one cell's years": (
            lambda: altgrid.open(product).alt.sel(cell).values,
            lambda: plain().alt.sel(cell).values,
            5,
        ),
        "1,000 scattered points, all years and variables": (
            lambda: altgrid.sample(product, points),
            select_points,
            1,
        ),
        "One year as a Cloud-Optimised GeoTIFF": (
            lambda: export("alt.tif", year),
            lambda: plain().alt[-1].rio.to_raster(scratch / "plain.tif", driver="COG"),
            3,
        ),
        "Five years of all variables as NetCDF": (
            lambda: export("alt.nc", (year - 4, year)),
            plain_netcdf,
            1,
        ),
    }
    altgrid.sample(product, points[:1], years=year)  # Imports are not timed.
    print("| Task | altgrid, s | xarray, s |\n|---|---|---|")
    for name, (ours, theirs, repeats) in jobs.items():
        print(f"| {name} | {seconds(ours, repeats):.2f} | {seconds(theirs, repeats):.2f} |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(sys.argv[1], Path(folder))
