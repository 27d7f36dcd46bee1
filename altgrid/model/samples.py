"""Observations joined to the features of their cells: the table that models learn from."""

import logging
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from altgrid.config.run import Run
from altgrid.errors import AltgridError
from altgrid.files import digest
from altgrid.forcing.catalogue import Forcing
from altgrid.forcing.domain import Domain
from altgrid.forcing.features import Patch
from altgrid.forcing.places import neighbourhoods
from altgrid.grid import Grid
from altgrid.model.columns import COORDINATES, NORMAL, columns_at
from altgrid.model.sites import merge_sites
from altgrid.sources.tables import Rows, csv_text, read_observations
from altgrid.status import Status
from altgrid.years import spans

log = logging.getLogger(__name__)

FEWEST_SITES = 10
MOST_OBSERVATIONS = 200_000
OBSERVED = ["site", "lat", "lon", "first_year", "last_year", "alt"]
DESCRIPTION = [*OBSERVED, "group", "cell"]

_MOST_REFERENCE_YEARS = 20
_SQUARE_DEGREES = 10  # Inputs are read apart for each such square with observations off the grid.
_WORKING_COLUMNS = ("area", "row", "column", "place", "site_name", "magt")
_NAMED_IN_MESSAGE = 5


@dataclass(frozen=True)
class Samples:
    frame: pd.DataFrame  # DESCRIPTION, then every column; a period's are means over its years.
    reference: range  # The years of the normals.
    left_out: pd.DataFrame  # place, site, reason
    areas: dict[str, Forcing] = field(default_factory=dict)  # By name; the map's own is "".
    cells: pd.DataFrame = field(default_factory=pd.DataFrame)  # Each row's area, row and column.

    @property
    def forcing(self) -> Forcing:
        return self.areas[""]

    def patches(self, rows: NDArray) -> Iterator[tuple[NDArray, Patch]]:
        return _patches(self.areas, self.cells.iloc[rows])


def read_rows(run: Run) -> Rows:
    """The run's observations, and the rows that their readers left out."""
    if not run.observations:
        raise AltgridError(f'{run.path} has no observations. Add observations = ["table.csv"].')
    tables = [read_observations(table, run.grid) for table in run.observations]
    rows = pd.concat([table.frame for table in tables], ignore_index=True)
    if len(rows) > MOST_OBSERVATIONS:
        raise AltgridError(
            f"{run.path}: there are {len(rows):,} observations and the limit is "
            f"{MOST_OBSERVATIONS:,}. Average dense surveys by cell and year first."
        )
    return Rows(rows, pd.concat([table.left_out for table in tables], ignore_index=True))


def stated_training(run: Run, observed: Rows) -> dict[str, Any]:
    """What the run file asks of training. A model that was asked something else is stale."""
    return (
        {
            "observations": len(observed.frame) + len(observed.left_out),
            "observed_values": digest(csv_text(observed.frame.filter([*OBSERVED, "magt"]))),
        }
        | run.model.model_dump(include={"recipe", "seed", "site_km", "terrain"})
        | {"heat": run.heat.model_dump()}
    )


def gather_samples(
    domain: Domain, observed: Rows, forcing_on: Callable[[Grid, str], Forcing]
) -> Samples:
    """Join observations to their features, and report each that is unusable or off the mask.

    `forcing_on` gives the inputs on another grid, with a name, for observations beyond the map's.
    """
    forcing = domain.forcing
    run, features = forcing.run, list(forcing.feature_units)
    for name in features:
        if name in (*DESCRIPTION, *COORDINATES, *_WORKING_COLUMNS) or name.startswith(NORMAL):
            raise AltgridError(f"{run.path}: altgrid uses the name {name}. Rename the input.")
    rows, left_out = observed.frame, [observed.left_out]

    def keep(usable: np.ndarray | pd.Series, reason: str) -> pd.DataFrame:
        left_out.append(rows.loc[~usable, ["place", "site"]].assign(reason=reason))
        _report(rows[~usable], f"are left out: {reason}")
        if not usable.any():
            raise AltgridError(
                f"{run.path}: no observation can be used: {reason}. Check their coordinates and "
                "years against the inputs."
            )
        return rows[usable].reset_index(drop=True)

    span = range(rows["first_year"].min(), rows["last_year"].max() + 1)
    gaps = [year for year in span if not forcing.covers(features, year)]
    before, through = (np.searchsorted(gaps, rows[end], side) for end, side in _ENDS)
    rows = keep(before == through, "the inputs do not cover their years")
    rows["lon"] = run.grid.own_longitude(rows["lon"])
    areas = _locate(rows, forcing, forcing_on)
    rows = keep(_is_covered(areas, rows), "the inputs do not cover their places")
    reference = _reference_years(rows, gaps)
    names = [*features, *(NORMAL + name for name in features), *COORDINATES]
    # A table's own columns, such as a surveyed elevation, give way to the map's.
    rows[names] = _columns(areas, rows, names, reference)
    for name in names:
        rows = keep(rows[name].notna(), f"their cell has no {name.removeprefix(NORMAL)}")
    _report_masked(domain, rows[rows["area"] == ""])
    rows["cell"] = rows.groupby([-rows["cell_lat"], "cell_lon"]).ngroup()
    rows["group"] = merge_sites(rows, run.model.site_km)
    if (sites := rows["group"].nunique()) < FEWEST_SITES:
        raise AltgridError(
            f"{run.path}: training needs at least {FEWEST_SITES} separate sites, and there are "
            f"{sites}. Add observations, give inputs that cover more of them, or remove them all "
            "for a physics-only map."
        )
    log.info("%d observations at %d separate sites.", len(rows), sites)
    has_temperatures = "magt" in rows and rows["magt"].notna().any()
    frame = rows[[*DESCRIPTION, *(["magt"] if has_temperatures else []), *names]]
    unused = pd.concat(left_out, ignore_index=True)
    return Samples(frame, reference, unused, areas, rows[["area", "row", "column"]])


_ENDS: Any = (("first_year", "left"), ("last_year", "right"))


def _locate(
    rows: pd.DataFrame, forcing: Forcing, forcing_on: Callable[[Grid, str], Forcing]
) -> dict[str, Forcing]:
    """Give each row its `area`, and its `row` and `column` there. Returns the areas' inputs."""
    grid, areas = forcing.run.grid, {"": forcing}
    rows["row"], rows["column"] = grid.cell_of(rows["lat"], rows["lon"])
    rows["area"] = ""
    outside = rows[~grid.contains(rows["row"], rows["column"])]
    corners = (outside[["lat", "lon"]] // _SQUARE_DEGREES * _SQUARE_DEGREES).astype(int)
    for (lat, lon), part in outside.groupby([corners["lat"], corners["lon"]]):
        name, cells = f"around_{lat}_{lon}", part[["row", "column"]]
        areas[name] = forcing_on(grid.window(*map(range, cells.min(), cells.max() + 1)), name)
        rows.loc[part.index, ["row", "column"]] = cells - cells.min()
        rows.loc[part.index, "area"] = name
    return areas


def _patches(areas: dict[str, Forcing], cells: pd.DataFrame) -> Iterator[tuple[NDArray, Patch]]:
    """Compact groups of `cells`: their positions, and a patch with a cell for each."""
    for name, members in cells.groupby("area").indices.items():
        rows, columns = cells[["row", "column"]].to_numpy()[members].T
        for near in neighbourhoods(rows, columns):
            yield members[near], Patch(areas[name], rows[near], columns[near])


def _is_covered(areas: dict[str, Forcing], rows: pd.DataFrame) -> NDArray[np.bool_]:
    covered = (rows["area"] == "").to_numpy(copy=True)
    outside = np.flatnonzero(~covered)
    for near, patch in _patches(areas, rows.iloc[outside]):
        at = [patch.places.footprint(layer) for layer in patch.forcing.layers.values()]
        covered[outside[near]] = np.isfinite(sum(each.y + each.x for each in at))
    return covered


def _reference_years(rows: pd.DataFrame, gaps: list[int]) -> range:
    """The longest unbroken stretch of the observed years, cut to its last 20. The later of two."""
    observed = set(range(rows["first_year"].min(), rows["last_year"].max() + 1))
    stretches = [span[-_MOST_REFERENCE_YEARS:] for span in spans(observed - set(gaps))]
    return max(reversed(stretches), key=len)


def _columns(
    areas: dict[str, Forcing], rows: pd.DataFrame, names: list[str], reference: range
) -> NDArray[np.float32]:
    values = np.empty((len(rows), len(names)), np.float32)
    for near, patch in _patches(areas, rows):
        first, last = (rows[end].to_numpy()[near] for end, _ in _ENDS)
        years = range(first.min(), last.max() + 1)
        found = columns_at(patch, names, years, reference)
        values[near] = np.transpose(period_means([found[n] for n in names], years, first, last))
    return values


def period_means(
    arrays: Iterable[NDArray], years: range, first: NDArray, last: NDArray
) -> list[NDArray]:
    """Each row's mean from its `first` to its `last` year, of (row, year) or (row, 1) arrays."""
    within = (first[:, None] <= years) & (years <= last[:, None])
    return [np.broadcast_to(a, within.shape).mean(1, dtype=float, where=within) for a in arrays]


def _report_masked(domain: Domain, rows: pd.DataFrame) -> None:
    found = np.empty(len(rows), np.uint8)
    for near, patch in _patches({"": domain.forcing}, rows):
        found[near] = domain.status(patch.rows, patch.columns)
    for status in (Status.OUTSIDE_REGION, Status.EXCLUDED, Status.NO_PERMAFROST):
        cause = status.name.lower().replace("_", " ")
        _report(rows[found == status], f"lie where the mask maps nothing ({cause}); kept")


def _report(rows: pd.DataFrame, fate: str) -> None:
    if len(rows):
        sites = rows.drop_duplicates("site")
        named = [f"{row.site} ({row.place})" for row in sites[:_NAMED_IN_MESSAGE].itertuples()]
        more = f" and {len(sites) - len(named)} more sites" if len(sites) > len(named) else ""
        log.warning("%d observation(s) %s: %s%s.", len(rows), fate, ", ".join(named), more)
