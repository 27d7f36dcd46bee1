"""`altgrid init`: a first run file, whose inputs need no account."""

import json
import logging
import os
import tomllib
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from string import Template

from upath import UPath

from altgrid.config.run import Run
from altgrid.errors import AltgridError, suggestion
from altgrid.files import PathLike, locate, make_folder, write_bytes
from altgrid.grid import Bounds
from altgrid.sources.downloads.plan import FIRST_YEAR
from altgrid.sources.tables import read_observations
from altgrid.years import Years, parse_years

log = logging.getLogger(__name__)


REGIONS: dict[str, tuple[str, Bounds]] = {
    "plateau": ("on the Qinghai-Tibet Plateau", (73.5, 26.0, 104.5, 40.0)),
    "corridor": ("along the Qinghai-Tibet corridor", (91.0, 31.5, 95.0, 36.5)),
    "yellow-river-source": ("in the source region of the Yellow River", (95.5, 32.0, 103.5, 36.5)),
    "qilian": ("in the Qilian Mountains", (93.5, 35.5, 104.0, 40.0)),
}
YEARS = (1958, 2025)

_ON_THE_PLATEAU = {
    "tables": [
        '{ source = "boreholes", path = "data/Permafrost_Profile_QTP_2001-2020.xlsx" }',
        '{ source = "surveys", path = "data/Active_layer_thickness_observations.xlsx" }',
    ],
    "offset": "4.0  # Ground surface minus air, at the plateau's stations above 4,000 m",
    "observers": "Fu 2025, doi:10.6084/m9.figshare.29206613.v1, and \\\n"
    "Liu et al. 2022, doi:10.6084/m9.figshare.21444879.v1, both CC BY 4.0",
}
_ELSEWHERE = {
    "tables": ['{ source = "calm", path = "data/CALM_Summary_table.xls" }'],
    "offset": "0.0  # Set this to the ground surface's temperature minus the air's in your region.",
    "observers": "CALM / GTN-P and the site investigators",
}


def init(
    folder: PathLike,
    *,
    region: str | None = None,
    bounds: Bounds | None = None,
    years: Years | None = None,
    observations: PathLike | Sequence[PathLike] = (),
    overwrite: bool = False,
) -> Path:
    """Write a commented run file whose inputs `fetch` can get without an account.

    Parameters
    ----------
    folder
        Where `altgrid.toml` goes. Downloads will go to `data/` beside it.
    region
        "plateau" (the default), "corridor", "yellow-river-source" or "qilian".
    bounds
        West, south, east and north in degrees, in place of a region.
    years
        The years to map, such as "2000-2020". By default, 1958 to 2025.
    observations
        Tables of your own measurements, to use beside the published ones.
    overwrite
        Replace a run file that is already there.

    Returns
    -------
    Path
        The run file.

    Examples
    --------
    >>> altgrid.init("qilian", region="qilian", years="2000-2020").name
    'altgrid.toml'
    """
    path = locate(folder) / "altgrid.toml"
    if not isinstance(path, Path) or path.parent.is_file():
        raise AltgridError(
            f"{path.parent} must be a folder on this file system, for the downloads."
        )
    if path.exists() and not overwrite:
        raise AltgridError(f"{path} exists. Choose another folder, or add `overwrite=True`.")
    place, bounds = _place(region, bounds)
    span = parse_years(YEARS if years is None else years)
    if span[0] <= FIRST_YEAR:
        raise AltgridError(
            f"TerraClimate starts in {FIRST_YEAR}, and a map needs the winter before its first "
            f"year. Start `years=` in {FIRST_YEAR + 1} or later."
        )
    own = [observations] if isinstance(observations, str | os.PathLike | UPath) else observations
    west, south, east, north = REGIONS["plateau"][1]
    is_on_plateau = (
        bounds[0] < east and bounds[2] > west and bounds[1] < north and bounds[3] > south
    )
    local = _ON_THE_PLATEAU if is_on_plateau else _ELSEWHERE
    tables = [*local["tables"], *(_from_folder(table, path.parent) for table in own)]
    text = Template(files("altgrid.config").joinpath("starter.toml").read_text("utf-8")).substitute(
        local,
        observations="".join(f"    {table},\n" for table in tables),
        bounds=list(bounds),
        years=[span[0], span[-1]],
        reference_years=[span[-20:][0], span[-1]],
        place=place,
    )
    run = Run.checked("The run file would be wrong", tomllib.loads(text), path.parent)
    for table in own:  # A fault in a table should show now, not after the downloads.
        log.info(
            "%s has %d observations.", locate(table), len(read_observations(table, run.grid).frame)
        )
    if not is_on_plateau:
        log.warning(
            "These bounds are off the plateau, so the run file takes the ground surface to be as "
            "cold as the air, which maps too much permafrost. Set its intercept for your region."
        )
    make_folder(path.parent)
    write_bytes(path, text.encode())
    return path


def _place(region: str | None, bounds: Bounds | None) -> tuple[str, Bounds]:
    if bounds is None:
        name = (region or "plateau").strip().lower().replace(" ", "-").replace("_", "-")
        if name not in REGIONS:
            raise AltgridError(f"There is no region {region!r}. {suggestion(name, REGIONS)}")
        return REGIONS[name]
    if region is not None or len(bounds) != 4:
        raise AltgridError("Give either `region=`, or `bounds=` as west, south, east and north.")
    west, south, east, north = map(float, bounds)
    return f"from {west:g}, {south:g} to {east:g}, {north:g}", (west, south, east, north)


def _from_folder(table: PathLike, folder: Path) -> str:
    """A TOML string, relative if the table is in the folder, so that the folder can be moved."""
    location = locate(table)
    if isinstance(location, Path):
        location = Path(os.path.abspath(location))
        if location.is_relative_to(folder):
            location = location.relative_to(folder)
    return json.dumps(str(location), ensure_ascii=False)
