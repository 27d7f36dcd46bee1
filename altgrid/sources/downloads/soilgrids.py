"""SoilGrids: the region's window of a global GeoTIFF, read by HTTP ranges and kept as it is."""

import re
from functools import partial
from pathlib import Path

import rasterio
from rasterio.errors import RasterioError
from rasterio.windows import Window

from altgrid.config.inputs import Source
from altgrid.errors import AltgridError
from altgrid.grid import Grid
from altgrid.sources.crop import outline
from altgrid.sources.downloads import ledger
from altgrid.sources.downloads.request import Bounds, Request, Wanted, address, cells_in
from altgrid.sources.downloads.transfer import TIMEOUT_SECONDS, Setback, Transfer, host_of, respond
from altgrid.sources.formats.reference import HOMOLOSINE

MARGIN_CELLS = 3

_NAME = re.compile(r"([a-z0-9]+)_\d+-\d+cm_mean_(1000|5000)\.tif")


def wanted_files(source: Source, bounds: Bounds) -> list[Wanted]:
    path = Path(source.raster.path)
    if not _NAME.fullmatch(path.name):
        raise AltgridError(
            f"inputs.{source.name}: the path must end in SoilGrids' own file name, such as "
            f"soc_0-5cm_mean_5000.tif, not {path.name!r}."
        )
    return [Wanted(path, f"SoilGrids {path.stem}", bounds)]


def requests_for(files: list[Wanted], transfer: Transfer) -> list[Request]:
    requests = []
    for wanted in files:
        assert wanted.bounds
        soil_property, *_, metres = wanted.path.stem.split("_")
        folder = f"{address('soilgrids')}/data_aggregated/{metres}m/{soil_property}"
        size = cells_in(wanted.bounds, 111_000 / int(metres)) * 2
        retrieve = partial(_retrieve, wanted, f"{folder}/{wanted.path.name}", transfer)
        requests.append(Request("soilgrids", wanted.content, [wanted], size, retrieve))
    return requests


def _retrieve(wanted: Wanted, url: str, transfer: Transfer) -> dict[Path, tuple[Path, bool]]:
    scratch = ledger.scratch_for(wanted.path)
    options = {
        "GDAL_DISABLE_READDIR_ON_OPEN": "EMPTY_DIR",
        "CPL_VSIL_CURL_NON_CACHED": f"/vsicurl/{url}",  # Or a failure would be remembered.
        "GDAL_HTTP_TIMEOUT": int(TIMEOUT_SECONDS),
    }

    def attempt() -> None:
        respond("HEAD", url).close()  # GDAL would not say why a file cannot be had.
        try:
            with rasterio.Env(**options), rasterio.open(f"/vsicurl/{url}", driver="GTiff") as world:
                window = _window(world, wanted)
                values = world.read(1, window=window)
                profile = {"dtype": values.dtype, "nodata": world.nodata, "compress": "deflate"}
                profile |= {"crs": HOMOLOSINE, "transform": world.window_transform(window)}
                tags = world.tags()
        except RasterioError as error:
            raise Setback("the GeoTIFF could not be read in parts") from error
        with rasterio.open(scratch, "w", "GTiff", *values.shape[::-1], 1, **profile) as region:
            region.write(values, 1)
            region.update_tags(**tags)

    transfer.patiently(f"{wanted.path.name} from {host_of(url)}", attempt)
    return {wanted.path: (scratch, True)}


def _window(world: rasterio.DatasetReader, wanted: Wanted) -> Window:
    assert wanted.bounds
    columns, rows = ~world.transform @ outline(Grid.covering(wanted.bounds, 10), HOMOLOSINE)
    spans = [
        (max(0, int(cells.min()) - MARGIN_CELLS), min(size, int(cells.max()) + 1 + MARGIN_CELLS))
        for cells, size in ((rows, world.height), (columns, world.width))
    ]
    if any(start >= stop for start, stop in spans):
        raise AltgridError(f"{wanted.content} does not reach the grid. Check the bounds.")
    return Window.from_slices(*spans)
