"""Cloud-Optimised GeoTIFF."""

from pathlib import Path

import numpy as np
import rasterio
import rasterio.shutil
from rasterio.windows import Window

from altgrid.reporting.exports.selection import Band, Selection

CACHE_BYTES = 256 * 2**20  # GDAL would otherwise take a share of the machine's memory.


def write_geotiff(selection: Selection, bands: list[Band], path: Path) -> None:
    kinds = {selection.dataset[band.variable].dtype.kind for band in bands}
    dtype = "float32" if "f" in kinds else "uint8"
    grid, plain = selection.grid, path.with_suffix(".plain")
    with rasterio.Env(GDAL_CACHEMAX=CACHE_BYTES):
        # The COG driver can only copy, so blocks are gathered in an ordinary GeoTIFF first.
        with rasterio.open(
            plain, "w", driver="GTiff", height=grid.rows, width=grid.columns, count=len(bands),
            dtype=dtype, nodata=np.nan if "f" in kinds else None, crs="EPSG:4326",
            transform=grid.transform, tiled=True, interleave="band", sparse_ok=True,
            photometric="minisblack", bigtiff="if_safer",
        ) as image:  # fmt: skip
            image.update_tags(**selection.tags())
            for number, band in enumerate(bands, 1):
                tags = selection.band_tags(band)
                image.set_band_description(number, band.name)
                image.set_band_unit(number, tags.get("units", ""))
                image.update_tags(number, **tags)
                for window, values in selection.blocks(band):
                    image.write(values.astype(dtype), number, window=Window.from_slices(*window))
        rasterio.shutil.copy(
            plain, path, driver="COG", compress="deflate", level=1, predictor="yes",
            resampling="nearest", bigtiff="if_safer", num_threads="all_cpus",
        )  # fmt: skip
    plain.unlink()
