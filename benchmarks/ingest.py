"""Ingest of 65 yearly files beside open_mfdataset and to_zarr.

    python benchmarks/ingest.py

The files are synthetic, in TerraClimate's and ERA5-Land's layouts and resolutions. Both sides crop
to the same cells, unpack to float32 and write Zarr v2 with Blosc; altgrid also checks the values
and takes their digests. Times are the best of the repeats, with libraries already imported.
"""

import shutil
import tempfile
import time
from pathlib import Path

import numpy as np
import xarray as xr

from altgrid.config.inputs import Raster, Source
from altgrid.grid import Grid
from altgrid.sources.ingest import ingest_source
from altgrid.synthetic.climate import write_era5_land, write_terraclimate
from altgrid.synthetic.world import World

YEARS = range(1958, 2023)
REGION, PLATEAU = (90, 33, 94, 36), (73.5, 26, 104.5, 40)
CASES = (
    ("TerraClimate, 4 x 3°", write_terraclimate, "tmax", REGION, 2),
    ("ERA5-Land, plateau", write_era5_land, "skt", PLATEAU, 2),
    ("TerraClimate, plateau", write_terraclimate, "tmax", PLATEAU, 1),
)


def timed(function, *arguments):
    start = time.perf_counter()
    result = function(*arguments)
    return time.perf_counter() - start, result


def with_xarray(pattern, layer, store):
    with xr.open_mfdataset(pattern) as data:
        (values,) = data.data_vars.values()
        _, lat, lon = values.dims
        window = {
            lat: slice(layer.y[-1] + 1e-6, layer.y[0] - 1e-6),
            lon: slice(layer.x[0] - 1e-6, layer.x[-1] + 1e-6),
        }
        values = values.sel(window)
        values = (values - 273.15 if values.units == "K" else values).astype("float32")
        values = values.chunk({values.dims[0]: 12, lat: -1, lon: -1}).drop_encoding()
        values.to_dataset(name="t").to_zarr(store, mode="w", zarr_format=2)


def measure(folder, write, variable, bounds, repeats):
    write(World(bounds), YEARS, folder, only=[variable])
    pattern, grid = str(folder / "*.nc"), Grid.covering(bounds, 120)
    arguments = Source("t", Raster(path=pattern), "temperature"), grid, folder / "inputs"
    ours, theirs = [], []
    for _ in range(repeats):
        shutil.rmtree(folder / "inputs", ignore_errors=True)
        seconds, layer = timed(ingest_source, *arguments)
        ours.append(seconds)
        theirs.append(timed(with_xarray, pattern, layer, folder / "peer.zarr")[0])
    last = layer.read(YEARS[-1:], slice(None), slice(None))[0, :, ::-1]
    np.testing.assert_allclose(last, xr.open_zarr(folder / "peer.zarr").t[-12:], atol=1e-4)

    write(World(bounds), range(2023, 2024), folder, only=[variable])
    added, unchanged = (timed(ingest_source, *arguments)[0] for _ in range(2))
    window = slice(10, 12 + int(256 * grid.step / (layer.x[1] - layer.x[0])))
    tile = min(timed(layer.read, YEARS, window, window)[0] for _ in range(5))
    return min(ours), min(theirs), added, unchanged, tile


def main():
    print("| 65 files | altgrid | xarray | Ratio | Add a year | Up to date | Read a tile |")
    print("|---|---|---|---|---|---|---|")
    for label, *case in CASES:
        with tempfile.TemporaryDirectory() as folder:
            ours, theirs, added, unchanged, tile = measure(Path(folder), *case)
        print(
            f"| {label} | {ours:.2f} s | {theirs:.2f} s | {theirs / ours:.1f} x | {added:.2f} s "
            f"| {1000 * unchanged:.0f} ms | {1000 * tile:.0f} ms |",
            flush=True,
        )


if __name__ == "__main__":
    main()
