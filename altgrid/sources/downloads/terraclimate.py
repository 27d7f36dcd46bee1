"""TerraClimate: one request for each variable and year, by the first route that answers."""

import logging
from collections.abc import Iterable
from functools import partial
from http import HTTPStatus
from pathlib import Path
from urllib.parse import urlencode

from altgrid.config.inputs import Source
from altgrid.errors import AltgridError
from altgrid.grid import Bounds
from altgrid.sources.downloads import ledger, netcdf
from altgrid.sources.downloads.request import (
    Request,
    Wanted,
    addresses,
    cells_in,
    variable_of,
    yearly_path,
)
from altgrid.sources.downloads.transfer import Refused, Transfer

log = logging.getLogger(__name__)

SERVERS = (
    "https://tds-proxy.nkn.uidaho.edu/thredds",
    "http://thredds.northwestknowledge.net:8080/thredds",
)
SUBSET_SERVICES = ("ncss/grid", "ncss")  # THREDDS 5, and 4
VARIABLES = (
    "aet", "def", "pet", "ppt", "q", "soil", "srad", "swe", "tmax", "tmin", "vap", "vpd", "ws",
)  # fmt: skip
CELLS_PER_DEGREE = 24


def requests_for(
    source: Source, pattern: Path, bounds: Bounds, years: Iterable[int], local: ledger.Stock
) -> Iterable[Request]:
    variable = variable_of(source, VARIABLES)
    size = cells_in(bounds, CELLS_PER_DEGREE) * 12 * (4 if variable == "ppt" else 2)
    for year in years:
        path = yearly_path(source.name, pattern, year)
        content = f"TerraClimate {variable} for {year}"
        wanted = Wanted(path, content, bounds, year, tuple(range(1, 13)))
        if local.lacks(wanted):
            retrieve = partial(_retrieve, wanted, variable, bounds)
            yield Request("terraclimate", content, [wanted], size, retrieve)


def _retrieve(wanted: Wanted, variable: str, bounds: Bounds, transfer: Transfer) -> None:
    query = dict(zip(("west", "south", "east", "north"), bounds, strict=True)) | {
        "var": variable,
        "horizStride": 1,
        "time_start": f"{wanted.year}-01-01T00:00:00Z",
        "time_end": f"{wanted.year}-12-01T00:00:00Z",
        "timeStride": 1,
        "accept": "netcdf",
    }
    subset = f"agg_terraclimate_{variable}_1950_CurrentYear_GLOBE.nc?{urlencode(query)}"
    whole = f"fileServer/TERRACLIMATE_ALL/data/TerraClimate_{variable}_{wanted.year}.nc"
    servers = addresses("terraclimate", *SERVERS)
    urls = [f"{server}/{service}/{subset}" for server in servers for service in SUBSET_SERVICES]
    urls += [f"{server}/{whole}" for server in servers]

    def keep(answer: Path) -> None:
        region = netcdf.read_region(answer, variable, bounds, "lat", "lon")
        netcdf.publish_year(region, variable, "time", wanted)

    def get(url: str) -> None:
        if url.endswith(whole):
            log.warning("%s: no subset can be had, so the global file is fetched.", wanted.content)
        try:
            transfer.download(url, ledger.answer_for(wanted.path), keep)
        except Refused as refusal:
            if refusal.status != HTTPStatus.BAD_REQUEST:
                raise
            raise AltgridError(
                f"The server refused the request for {wanted.content}. That year may not be "
                "published yet: end the run's years earlier."
            ) from refusal

    transfer.by_any_route("terraclimate", urls, get)
