"""From a run file to the requests for whatever it still lacks."""

import datetime
import logging
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from altgrid.config.inputs import Raster
from altgrid.config.run import Run
from altgrid.config.tables import Table
from altgrid.errors import AltgridError
from altgrid.files import locate
from altgrid.grid import KM_PER_DEGREE, Bounds
from altgrid.sources.crop import HALO
from altgrid.sources.downloads import era5land, geotiff, ledger, published, terraclimate
from altgrid.sources.downloads.request import Request, region_around
from altgrid.sources.listing import matching
from altgrid.sources.tables import read_observations
from altgrid.years import describe_years

log = logging.getLogger(__name__)

FIRST_YEAR = 1950  # Of both TerraClimate and ERA5-Land
REACH_KM = 750  # From any of the plateau's named regions, this reaches all the open observations.
GRIDDED = ("terraclimate", "era5-land", "soilgrids", "etopo")


def whole_files(run: Run, local: ledger.Stock) -> Iterator[Request]:
    for _, entry in _entries(run):
        if entry.source in published.FILES:
            yield from published.requests_for(entry.source, _on_disk(entry.path), local)


def gridded(run: Run, local: ledger.Stock, years_per_request: int) -> Iterator[Request]:
    observations = _within_reach(run)
    region, run_years = _region(run, observations), _years(run, observations)
    for source in run.sources.values():
        provider = source.raster.source
        if provider not in GRIDDED:
            continue
        path, found = _on_disk(source.raster.path), _files(source.raster)
        bounds, years = ledger.with_earlier(found, region, run_years)
        if provider == "soilgrids":
            yield from geotiff.soil_requests(path, bounds, local)
        elif provider == "etopo":
            yield from geotiff.elevation_requests(path, bounds, local, _detail(run, source.name))
        elif own := [path for path in found if ledger.entry_of(path) is None]:
            # Fetched files could overlap these, or be of another version.
            log.info("%s has files of your own, such as %s: none is added.", source.name, own[0])
            local.present += own
        elif provider == "terraclimate":
            yield from terraclimate.requests_for(source, path, bounds, _published(years), local)
        else:
            yield from era5land.requests_for(
                source, path, bounds, _published(years), local, years_per_request
            )


def by_hand(run: Run) -> Iterator[str]:
    """What the user must get, and where it goes."""
    for name, entry in _entries(run):
        is_fetched = entry.source in (*GRIDDED, *published.FILES)
        if not (is_fetched or "://" in entry.path or _files(entry)):
            how = published.BY_HAND.get(entry.source or "", "get it yourself, as it has no source")
            yield f"{name}: {how}. Put it at {entry.path}"


def _entries(run: Run) -> Iterable[tuple[str, Raster | Table]]:
    yield from (("observations", table) for table in run.observations)
    yield from ({name: s.raster for name, s in run.sources.items()} | run.mask.areas).items()
    for section, correction in run.corrections.items():
        if correction.stations:
            yield f"{section}.stations", correction.stations


def _files(entry: Raster | Table) -> list[Path]:
    patterns = entry.patterns if isinstance(entry, Raster) else (entry.path,)
    return [Path(str(path)) for pattern in patterns for path in matching(Path(pattern))]


def _detail(run: Run, name: str) -> int:
    """How many cells a degree an elevation model needs: an orography has those of its input."""
    if not name.endswith(".orography"):
        return geotiff.ETOPO_CELLS_PER_DEGREE
    if run.inputs[name.removesuffix(".orography")].source != "terraclimate":
        raise AltgridError(
            f"inputs.{name}: fetch can make an orography from ETOPO only for TerraClimate. Supply "
            "the provider's own, and remove its source."
        )
    return terraclimate.CELLS_PER_DEGREE


def _within_reach(run: Run) -> pd.DataFrame:
    """The observations that are worth fetching inputs for, from the tables that are here."""
    frames = [
        read_observations(table, run.grid).frame
        for table in run.observations
        if locate(table.path).exists()
    ]
    if not frames:
        return pd.DataFrame(columns=["lat", "lon", "first_year", "last_year"])
    rows = pd.concat(frames, ignore_index=True)
    rows["lon"] = run.grid.own_longitude(rows["lon"])
    west, south, east, north = run.grid.bounds
    northward = rows["lat"] - rows["lat"].clip(south, north)
    eastward = (rows["lon"] - rows["lon"].clip(west, east)) * np.cos(np.radians(rows["lat"]))
    near = np.hypot(northward, eastward) * KM_PER_DEGREE <= REACH_KM
    dated = (rows["first_year"] >= FIRST_YEAR) & (rows["last_year"] <= datetime.date.today().year)
    for usable, cause in (
        (near, f"lie over {REACH_KM} km from the grid"),
        (dated | ~near, f"are from before {FIRST_YEAR}, or from the future"),
    ):
        if not usable.all():
            log.info("No inputs are fetched for %d observations that %s.", (~usable).sum(), cause)
    return rows[near & dated]


def _region(run: Run, observations: pd.DataFrame) -> Bounds:
    """The box around the grid and the observations, with the cells that terrain looks at."""
    grid = run.grid
    rows, columns = grid.cell_of(observations["lat"], observations["lon"])
    spans = (
        range(cells.min(initial=0), cells.max(initial=size - 1) + 1)
        for cells, size in ((rows, grid.rows), (columns, grid.columns))
    )
    return region_around(grid.window(*spans).padded(HALO).bounds)


def _years(run: Run, observations: pd.DataFrame) -> list[int]:
    """Those of the map and of the observations, with their winters."""
    ends = observations[["first_year", "last_year"]].drop_duplicates().to_numpy()
    observed = {year for first, last in ends for year in run.years_touched(range(first, last + 1))}
    offered = range(FIRST_YEAR, datetime.date.today().year + 1)
    return sorted({*run.needed_years, *observed.intersection(offered)})


def _published(years: list[int]) -> list[int]:
    if absent := [year for year in years if not FIRST_YEAR <= year <= datetime.date.today().year]:
        raise AltgridError(
            f"The run needs {describe_years(absent)}, counting its winters, but TerraClimate and "
            f"ERA5-Land run from {FIRST_YEAR} to the present. Change the years."
        )
    return years


def _on_disk(path: str) -> Path:
    if "://" in path:
        raise AltgridError(f"fetch writes to this file system only, not to {path}. Use a folder.")
    return Path(path)
