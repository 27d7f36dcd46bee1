"""What a provider is asked for, and where it is found."""

import math
import os
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from pathlib import Path

from altgrid.config.inputs import Source
from altgrid.errors import AltgridError, suggestion
from altgrid.grid import Bounds

MARGIN_DEGREES = 0.2  # Two cells of the coarsest provider, for bilinear weights.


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
    retrieve: Callable[..., None] = field(repr=False)  # Downloads, checks and publishes the files.
    job: dict | None = field(default=None, repr=False)  # What to queue at the CDS first


def addresses(provider: str, *usual: str) -> list[str]:
    """The addresses to try in turn, or the mirrors in a variable such as ALTGRID_ETOPO_URL."""
    mirrors = os.environ.get(f"ALTGRID_{provider.upper().replace('-', '_')}_URL", "").split()
    return [address.rstrip("/") for address in mirrors or usual]


def region_around(bounds: Bounds) -> Bounds:
    """The bounds and a margin in whole tenths of a degree, within -180 to 180."""
    west, south, east, north = bounds
    turns = 360 * round((west + east) / 720)
    west, south = (math.floor((e - MARGIN_DEGREES) * 10) / 10 for e in (west - turns, south))
    east, north = (math.ceil((e + MARGIN_DEGREES) * 10) / 10 for e in (east - turns, north))
    if west < -180 or east > 180:  # Across the date line, only the whole band is one box.
        west, east = -180, 180
    return west, max(south, -90), east, min(north, 90)


def cells_in(bounds: Bounds, per_degree: float) -> int:
    west, south, east, north = bounds
    return round(((east - west) * per_degree + 1) * ((north - south) * per_degree + 1))


def variable_of(source: Source, offered: Collection[str]) -> str:
    variable = source.raster.variable or source.name
    if variable not in offered:
        raise AltgridError(
            f"inputs.{source.name}: fetch cannot get {variable!r} from {source.raster.source}. "
            f"Set variable to one of its short names. {suggestion(variable, offered)}"
        )
    return variable


def yearly_path(name: str, pattern: Path, label: object) -> Path:
    if pattern.name.count("*") != 1 or "*" in str(pattern.parent) or pattern.suffix != ".nc":
        raise AltgridError(
            f"{name}: fetch writes one NetCDF file a year, so the path needs one * for the year, "
            f'as in "data/{name}_*.nc", not {pattern.name!r}.'
        )
    return pattern.with_name(pattern.name.replace("*", str(label)))
