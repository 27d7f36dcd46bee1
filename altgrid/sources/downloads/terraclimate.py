"""TerraClimate through its THREDDS subset service: one request for each variable and year."""

from collections.abc import Iterable
from functools import partial
from http import HTTPStatus
from pathlib import Path
from urllib.parse import urlencode

from altgrid.config.inputs import Source
from altgrid.errors import AltgridError, suggestion
from altgrid.sources.downloads import ledger, netcdf
from altgrid.sources.downloads.request import (
    Bounds,
    Request,
    Wanted,
    address,
    cells_in,
    yearly_path,
)
from altgrid.sources.downloads.transfer import Refused, Transfer

VARIABLES = (
    "aet", "def", "pet", "ppt", "q", "soil", "srad", "swe", "tmax", "tmin", "vap", "vpd", "ws",
)  # fmt: skip
SERVICES = ("ncss/grid", "ncss")  # THREDDS 5, and 4


def wanted_files(source: Source, bounds: Bounds, years: Iterable[int]) -> list[Wanted]:
    variable = source.raster.variable or source.name
    if variable not in VARIABLES:
        raise AltgridError(
            f"inputs.{source.name}: set variable to one of TerraClimate's, which has no "
            f"{variable!r}. {suggestion(variable, VARIABLES)}"
        )
    return [
        Wanted(
            yearly_path(source.name, Path(source.raster.path), year),
            f"TerraClimate {variable} for {year}",
            bounds,
            year,
            tuple(range(1, 13)),
        )
        for year in years
    ]


def requests_for(source: Source, files: list[Wanted], transfer: Transfer) -> list[Request]:
    variable = source.raster.variable or source.name
    bytes_per_value = 4 if variable == "ppt" else 2
    return [
        Request(
            "terraclimate",
            wanted.content,
            [wanted],
            cells_in(wanted.bounds, 24) * 12 * bytes_per_value,
            partial(_retrieve, wanted, variable, transfer),
        )
        for wanted in files
        if wanted.bounds
    ]


def _retrieve(wanted: Wanted, variable: str, transfer: Transfer) -> dict[Path, tuple[Path, bool]]:
    query = dict(zip(("west", "south", "east", "north"), wanted.bounds or (), strict=True)) | {
        "var": variable,
        "horizStride": 1,
        "time_start": f"{wanted.year}-01-01T00:00:00Z",
        "time_end": f"{wanted.year}-12-01T00:00:00Z",
        "timeStride": 1,
        "accept": "netcdf",
    }
    scratch = ledger.scratch_for(wanted.path)

    def check(path: Path) -> bool:
        dataset = netcdf.opened(path, variable, unpack=False)
        netcdf.require_region(dataset, wanted, "lat", "lon")
        return netcdf.months_of(dataset, wanted, "time")[1]

    def through(service: str) -> dict[Path, tuple[Path, bool]]:
        dataset = f"agg_terraclimate_{variable}_1950_CurrentYear_GLOBE.nc"
        url = f"{address('terraclimate')}/{service}/{dataset}?{urlencode(query)}"
        return {wanted.path: (scratch, transfer.download(url, scratch, check))}

    try:
        return through(SERVICES[0])
    except Refused as refusal:
        if refusal.status == HTTPStatus.BAD_REQUEST:
            raise AltgridError(
                f"The server refused the request for {wanted.content}. That year may not be "
                "published yet: end the run's years earlier."
            ) from refusal
        return through(SERVICES[1])
