"""Observations joined to the features of their cells: the table that models learn from."""

import logging
from dataclasses import dataclass

import numpy as np
import pandas as pd

from altgrid.errors import AltgridError
from altgrid.forcing.catalogue import Forcing
from altgrid.forcing.domain import Domain
from altgrid.forcing.features import Patch
from altgrid.forcing.places import neighbourhoods
from altgrid.model.columns import COORDINATES, NORMAL, columns_at
from altgrid.model.sites import merge_sites
from altgrid.sources.tables import read_observations
from altgrid.status import Status

log = logging.getLogger(__name__)

FEWEST_SITES = 10
MOST_OBSERVATIONS = 200_000
DESCRIPTION = ["site", "lat", "lon", "first_year", "last_year", "alt", "group", "cell"]

_MOST_REFERENCE_YEARS = 20
_WORKING_COLUMNS = ("memory", "status", "row", "column", "place", "site_name")
_NAMED_IN_MESSAGE = 5


@dataclass(frozen=True)
class Samples:
    frame: pd.DataFrame  # DESCRIPTION, then every column; a period's are means over its years.
    features: dict[str, str]  # Units by name.
    reference: range  # The years of the normals.
    left_out: pd.DataFrame  # place, site, reason


def gather_samples(domain: Domain) -> Samples:
    """Read the run's observations, and report each that cannot be used or lies off the mask."""
    forcing = domain.forcing
    run, features = forcing.run, forcing.feature_units
    if not run.observations:
        raise AltgridError(f'{run.path} has no observations. Add observations = ["table.csv"].')
    for name in features:
        if name in (*DESCRIPTION, *COORDINATES, *_WORKING_COLUMNS) or name.startswith(NORMAL):
            raise AltgridError(f"{run.path}: altgrid uses the name {name}. Rename the input.")
    tables = [read_observations(table, run.grid) for table in run.observations]
    rows = pd.concat([table.frame for table in tables], ignore_index=True)
    if len(rows) > MOST_OBSERVATIONS:
        raise AltgridError(
            f"{run.path}: there are {len(rows):,} observations and the limit is "
            f"{MOST_OBSERVATIONS:,}. Average dense surveys by cell and year first."
        )
    left_out = [table.left_out for table in tables]

    def keep(usable: np.ndarray | pd.Series, reason: str) -> pd.DataFrame:
        left_out.append(rows.loc[~usable, ["place", "site"]].assign(reason=reason))
        _report(rows[~usable], f"are left out: {reason}")
        if not usable.any():
            raise AltgridError(
                f"{run.path}: no observation can be used: {reason}. Check their coordinates and "
                "years against the grid and the inputs."
            )
        return rows[usable].reset_index(drop=True)

    rows["lon"] = run.grid.own_longitude(rows["lon"])
    rows["row"], rows["column"] = run.grid.cell_of(rows["lat"], rows["lon"])
    rows = keep(run.grid.contains(rows["row"], rows["column"]), "they lie outside the grid")
    span = range(rows["first_year"].min(), rows["last_year"].max() + 1)
    gaps = [year for year in span if not forcing.covers(features, year)]
    whole = np.searchsorted(gaps, rows["first_year"]) == np.searchsorted(
        gaps, rows["last_year"], "right"
    )
    rows = keep(whole, "the inputs do not cover their years")
    reference = _reference_years(rows, gaps)
    rows = _with_columns(domain, rows, reference)
    names = column_names(forcing)
    for name in names:
        rows = keep(rows[name].notna(), f"their cell has no {name.removeprefix(NORMAL)}")
    for status in (Status.OUTSIDE_REGION, Status.EXCLUDED, Status.NO_PERMAFROST):
        cause = status.name.lower().replace("_", " ")
        _report(rows[rows["status"] == status], f"lie where the mask maps nothing ({cause}); kept")

    rows["cell"] = rows["row"] * run.grid.columns + rows["column"]
    rows["group"] = merge_sites(rows, run.model.site_km)
    if (sites := rows["group"].nunique()) < FEWEST_SITES:
        raise AltgridError(
            f"{run.path}: training needs at least {FEWEST_SITES} separate sites, and there are "
            f"{sites}. Add observations, widen the grid, or remove them all for a physics-only map."
        )
    log.info("%d observations at %d separate sites.", len(rows), sites)
    return Samples(
        rows[DESCRIPTION + names], features, reference, pd.concat(left_out, ignore_index=True)
    )


def column_names(forcing: Forcing) -> list[str]:
    features = list(forcing.feature_units)
    return [*features, *(NORMAL + name for name in features), *COORDINATES, "memory"]


def _report(rows: pd.DataFrame, fate: str) -> None:
    if len(rows):
        sites = rows.drop_duplicates("site")
        named = [f"{row.site} ({row.place})" for row in sites[:_NAMED_IN_MESSAGE].itertuples()]
        more = f" and {len(sites) - len(named)} more sites" * (len(sites) > len(named))
        log.warning("%d observation(s) %s: %s%s.", len(rows), fate, ", ".join(named), more)


def _reference_years(rows: pd.DataFrame, gaps: list[int]) -> range:
    """The latest unbroken stretch of the observed years."""
    last = int(rows["last_year"].max())
    earliest = [rows["first_year"].min(), last - _MOST_REFERENCE_YEARS + 1]
    return range(int(max(earliest + [gap + 1 for gap in gaps if gap < last])), last + 1)


def _with_columns(domain: Domain, rows: pd.DataFrame, reference: range) -> pd.DataFrame:
    names = column_names(domain.forcing)
    values = np.empty((len(rows), len(names)), np.float32)
    status = np.empty(len(rows), np.uint8)
    for near in neighbourhoods(rows["row"].to_numpy(), rows["column"].to_numpy()):
        here = rows.iloc[near]
        cells, cell = np.unique(here[["row", "column"]].to_numpy().T, axis=1, return_inverse=True)
        first, last = (here[end].to_numpy()[:, None] for end in ("first_year", "last_year"))
        years = range(first.min(), last.max() + 1)
        observed = (first <= years) & (years <= last)
        found = columns_at(Patch(domain.forcing, *cells), names, years, reference)
        for index, name in enumerate(names):
            series = np.broadcast_to(found[name][cell], observed.shape)
            values[near, index] = series.mean(axis=1, dtype=float, where=observed)
        status[near] = domain.status(*cells)[cell]
    columns = pd.DataFrame(values, columns=names).assign(status=status)
    # A table's own columns, such as a surveyed elevation, give way to the map's.
    return rows.drop(columns=list(columns), errors="ignore").join(columns)
