"""What every provider is asked for, and what it is asked with."""

import math
import os
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from altgrid.errors import AltgridError
from altgrid.grid import Grid
from altgrid.sources.crop import HALO

Bounds = tuple[float, float, float, float]

HALO_DEGREES = 0.2  # Two cells of the coarsest provider, for bilinear weights.

ADDRESSES = {
    "terraclimate": "https://tds-proxy.nkn.uidaho.edu/thredds",
    "soilgrids": "https://files.isric.org/soilgrids/latest",
    "calm": "https://www2.gwu.edu/~calm/data/CALM_Data/CALM_Summary_table.xls",
    "boreholes": "https://ndownloader.figshare.com/files/55143119",
}


@dataclass(frozen=True)
class Wanted:
    """One file that a run needs."""

    path: Path
    content: str  # What it holds, apart from the region
    bounds: Bounds | None = None
    year: int = 0
    months: tuple[int, ...] = ()


@dataclass(frozen=True)
class Request:
    """One request to a provider, which gives one or more files."""

    provider: str
    description: str
    files: list[Wanted]
    size: int  # An estimate of the bytes that travel
    # Leaves a checked scratch file for each wanted path, with whether it has all its months.
    retrieve: Callable[[], dict[Path, tuple[Path, bool]]] = field(repr=False)
    # Puts the request in the provider's queue, if it has one.
    submit: Callable[[], None] | None = field(default=None, repr=False)


def address(provider: str) -> str:
    """The provider's address, or the mirror in a variable such as ALTGRID_SOILGRIDS_URL."""
    return os.environ.get(f"ALTGRID_{provider.upper()}_URL", ADDRESSES[provider]).rstrip("/")


def region_of(grid: Grid) -> Bounds:
    """The grid and its halo in whole tenths of a degree, within -180 to 180."""
    west, south, east, north = grid.padded(HALO).bounds
    turns = 360 * round((west + east) / 720)
    west, south = (math.floor((e - HALO_DEGREES) * 10) / 10 for e in (west - turns, south))
    east, north = (math.ceil((e + HALO_DEGREES) * 10) / 10 for e in (east - turns, north))
    if west < -180 or east > 180:  # Across the date line, only the whole band is one box.
        west, east = -180, 180
    return west, max(south, -90), east, min(north, 90)


def cells_in(bounds: Bounds, per_degree: float) -> int:
    west, south, east, north = bounds
    return round(((east - west) * per_degree + 1) * ((north - south) * per_degree + 1))


def yearly_path(name: str, pattern: Path, label: object) -> Path:
    if pattern.name.count("*") != 1 or "*" in str(pattern.parent) or pattern.suffix != ".nc":
        raise AltgridError(
            f"{name}: fetch writes one NetCDF file a year, so the path needs one * for the year, "
            f'as in "data/{name}_*.nc", not {pattern.name!r}.'
        )
    return pattern.with_name(pattern.name.replace("*", str(label)))
