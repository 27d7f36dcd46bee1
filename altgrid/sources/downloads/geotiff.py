"""SoilGrids and ETOPO: the region's window of a global GeoTIFF, read by HTTP ranges."""

import re
from collections.abc import Iterable
from functools import partial
from pathlib import Path

import numpy as np
import rasterio
from affine import Affine
from rasterio.errors import RasterioError
from rasterio.windows import Window

from altgrid.errors import AltgridError
from altgrid.grid import Bounds, Grid
from altgrid.sources.crop import outline
from altgrid.sources.downloads import ledger
from altgrid.sources.downloads.request import Request, Wanted, addresses, cells_in
from altgrid.sources.downloads.transfer import TIMEOUT_SECONDS, Setback, Transfer, host_of, respond
from altgrid.sources.formats.reference import HOMOLOSINE

SOILGRIDS = "https://files.isric.org/soilgrids/latest"
ETOPO = (
    "https://www.ngdc.noaa.gov/mgg/global/relief/ETOPO2022/data/30s/30s_surface_elev_gtif/"
    "ETOPO_2022_v1_30s_N90W180_surface.tif"
)
ETOPO_CELLS_PER_DEGREE = 120
MARGIN_CELLS = 3


def soil_requests(path: Path, bounds: Bounds, local: ledger.Stock) -> Iterable[Request]:
    name = re.fullmatch(r"([a-z0-9]+)_\d+-\d+cm_mean_(1000|5000)\.tif", path.name)
    if not name:
        raise AltgridError(
            f"{path}: end the path in SoilGrids' own file name, such as soc_0-5cm_mean_5000.tif."
        )
    soil_property, metres = name.groups()
    file = f"data_aggregated/{metres}m/{soil_property}/{path.name}"
    urls = [f"{address}/{file}" for address in addresses("soilgrids", SOILGRIDS)]
    wanted = Wanted(path, f"SoilGrids {path.stem}", bounds)
    if local.lacks(wanted):
        size = cells_in(bounds, 111_000 / int(metres)) * 2
        retrieve = partial(_retrieve, "soilgrids", urls, partial(_copy_soil, wanted, bounds))
        yield Request("soilgrids", wanted.content, [wanted], size, retrieve)


def elevation_requests(
    path: Path, bounds: Bounds, local: ledger.Stock, cells_per_degree: int
) -> Iterable[Request]:
    """Fewer `cells_per_degree` than ETOPO's give the mean height of a climate grid's cells."""
    if path.suffix != ".tif":
        raise AltgridError(f"{path}: ETOPO is kept as a GeoTIFF. End the path in .tif.")
    wanted = Wanted(path, f"ETOPO 2022 at {cells_per_degree} cells a degree", bounds)
    if local.lacks(wanted):
        copy = partial(_copy_elevation, wanted, bounds, ETOPO_CELLS_PER_DEGREE // cells_per_degree)
        retrieve = partial(_retrieve, "etopo", addresses("etopo", ETOPO), copy)
        size = cells_in(bounds, ETOPO_CELLS_PER_DEGREE) * 2
        yield Request("etopo", wanted.content, [wanted], size, retrieve)


def _retrieve(provider: str, urls: list[str], copy: partial, transfer: Transfer) -> None:
    def attempt(url: str) -> None:
        respond("HEAD", url).close()  # GDAL would not say why a file cannot be had.
        options = {
            "GDAL_DISABLE_READDIR_ON_OPEN": "EMPTY_DIR",
            "CPL_VSIL_CURL_NON_CACHED": f"/vsicurl/{url}",  # Or a failure would be remembered.
            "GDAL_HTTP_TIMEOUT": int(TIMEOUT_SECONDS),
        }
        try:
            with rasterio.Env(**options), rasterio.open(f"/vsicurl/{url}", driver="GTiff") as world:
                copy(world)
        except RasterioError:  # Its text repeats the address, which may be signed.
            raise Setback("the GeoTIFF could not be read in parts") from None

    def get(url: str) -> None:
        transfer.patiently(f"{provider} at {host_of(url)}", partial(attempt, url))

    transfer.by_any_route(provider, urls, get)


def _copy_soil(wanted: Wanted, bounds: Bounds, world: rasterio.DatasetReader) -> None:
    window = _window(world, *outline(Grid.covering(bounds, 10), HOMOLOSINE), wanted)
    values, place = world.read(1, window=window), world.window_transform(window)
    _publish(wanted, values, place, HOMOLOSINE, world.nodata, world.tags())


def _copy_elevation(
    wanted: Wanted, bounds: Bounds, block: int, world: rasterio.DatasetReader
) -> None:
    window = _window(world, np.array(bounds[::2]), np.array(bounds[1::2]), wanted, block)
    # ETOPO gives the depth of the sea floor, and the air above it is at sea level.
    heights = np.maximum(world.read(1, window=window, masked=True).filled(np.nan), 0)
    means = heights.reshape(window.height // block, block, -1, block).mean(axis=(1, 3))
    place = world.window_transform(window) @ Affine.scale(block)
    _publish(wanted, means, place, "EPSG:4326", np.nan, world.tags(), units="m")


def _window(
    world: rasterio.DatasetReader, x: np.ndarray, y: np.ndarray, wanted: Wanted, block: int = 1
) -> Window:
    """The cells around these points, in whole blocks counted from the file's corner."""
    columns, rows = ~world.transform @ (x, y)
    spans = []
    for cells, size in ((rows, world.height), (columns, world.width)):
        start = max(0, int(cells.min()) // block - MARGIN_CELLS)
        stop = min(size // block, int(cells.max()) // block + 1 + MARGIN_CELLS)
        if start >= stop:
            raise AltgridError(f"{wanted.content} does not reach the grid. Check the bounds.")
        spans.append((start * block, stop * block))
    return Window.from_slices(*spans)


def _publish(
    wanted: Wanted,
    values: np.ndarray,
    place: Affine,
    crs: str,
    nodata: float,
    tags: dict,
    units: str = "",
) -> None:
    height, width = values.shape
    with rasterio.open(
        ledger.scratch_for(wanted.path), "w", "GTiff", width, height, 1, crs, place, values.dtype,
        nodata, compress="deflate",
    ) as region:  # fmt: skip
        region.write(values, 1)
        region.update_tags(**tags)
        region.units = [units]
    ledger.publish(wanted)
