"""The kinds of table that altgrid reads. Each takes a path, or a `Table` that says more."""

import logging
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from altgrid.config.tables import Stations, Table, keys_as_arguments
from altgrid.errors import AltgridError
from altgrid.files import PathLike, locate
from altgrid.grid import Grid
from altgrid.sources.limits import WETTEST_DAY
from altgrid.sources.steps import days_in
from altgrid.sources.tables.layout import Kind
from altgrid.sources.tables.names import UNITS
from altgrid.sources.tables.opening import ATTRIBUTES, OpenTable
from altgrid.sources.tables.records import Records, Rows

log = logging.getLogger(__name__)

# The months in which a thaw depth is near the year's greatest.
END_OF_THAW = {"north": range(8, 13), "south": range(1, 6)}
THINNEST_USUAL_ALT = 0.1  # m. The thinnest in the CALM network is 0.23.
# CALM's Fenghuo Shan. Other surveys of the mountain are all near 92.9°E.
MISPLACED_SITE, MISPLACED_LON = "CN2", 97.867

_WHERE, _DATE = ("site", "lat", "lon"), ("date", "month", "day")
_WITH_ALT = (*_WHERE, *_DATE, "first_year", "last_year", *ATTRIBUTES)


def read_argument(
    reader: Callable[[Table], Rows],
    table: PathLike | pd.DataFrame,
    keys: dict[str, Any],
    **renamed: str,
) -> Rows:
    """Read a table that a function was given, with those `keys` of a `Table` that are not None.

    Errors name the keys as the function's arguments, some of which may be `renamed`.
    """
    if isinstance(table, pd.DataFrame):
        with TemporaryDirectory() as folder:  # So that it is read and checked as a file would be.
            table.to_csv(path := Path(folder, "the table"), index=any(table.index.names))
            return read_argument(reader, path, keys | {"encoding": None}, **renamed)
    stated = {key: value for key, value in keys.items() if value is not None}
    with keys_as_arguments(*keys, **renamed):
        return reader(Table.checked(str(locate(table)), {"path": str(table), **stated}))


def read_observations(table: Table | PathLike, grid: Grid | None = None) -> Rows:
    """ALT in m with its place and years. A `grid` exposes more cases of swapped coordinates."""
    opened = OpenTable(table, Kind(("alt", "year"), (*_WITH_ALT, "node"), "alt"))
    records = opened.records
    alt = _thickness(records)
    first, last = records.periods()
    frame = opened.site_columns(needed=True, grid=grid)
    frame = frame.assign(first_year=first, last_year=last, alt=alt, place=records.places())
    frame["site"] = _or_coordinates(frame)
    if "site_name" in records:  # Beside a code. It gives away boreholes that are listed twice.
        frame["site_name"] = records.text["site_name"]
    key = ["site", "lat", "lon", "first_year", "last_year", "alt"]
    frame["alt"] = _at_end_of_thaw(records, frame, key[:-1], records.season(first, last))
    records.drop_repeats(frame, key, [])
    misplaced = (frame["site"] == MISPLACED_SITE) & ((frame["lon"] - MISPLACED_LON).abs() < 1e-3)
    records.leave_out(misplaced, "CALM's Fenghuo Shan, listed 5° east of the mountain")
    return records.rows(_leading(frame, key))


def read_ground_temperatures(table: Table | PathLike, grid: Grid | None = None) -> Rows:
    """Mean annual ground temperature in °C. Its years are 0 if the table gives none.

    A value that a table repeats in each of a site's rows is one measurement of all their years.
    """
    opened = OpenTable(table, Kind(("magt",), (*_WHERE, "year", "first_year", "last_year"), "magt"))
    records = opened.records
    records.cells.units["magt"] = records.unit("magt") or "degc"
    magt = records.measurements("magt")
    frame = opened.site_columns(needed=True, grid=grid)
    is_dated = any(role in records for role in ("year", "first_year", "date"))
    first, last = records.periods() if is_dated else (0, 0)
    frame = frame.assign(site=_or_coordinates(frame), magt=magt, first_year=first, last_year=last)
    rows = records.rows(frame)
    frame, sites = rows.frame, rows.frame.groupby(list(_WHERE), sort=False)
    is_repeated = sites["magt"].transform("nunique") == 1
    for column, end in (("first_year", "min"), ("last_year", "max")):
        frame[column] = sites[column].transform(end).where(is_repeated, frame[column])
    return Rows(frame.drop_duplicates([*_WHERE, "first_year", "last_year", "magt"]), rows.left_out)


def read_points(table: Table | PathLike, grid: Grid | None = None) -> Rows:
    """Every row in the file's order: its name, lat and lon, then the file's other columns."""
    opened = OpenTable(table, Kind(("lat", "lon"), ("site",), as_typed=True))
    records, typed = opened.records, opened.records.cells.typed
    assert typed is not None
    frame = opened.site_columns(needed=False, grid=grid)
    # Names are only shown, so they stay as typed.
    named = typed.loc[:, typed.columns.str.lower() == "name"]
    frame["site"] = named.iloc[:, 0] if named.size else records.text.get("site", "")
    rows = records.rows(frame[["lat", "lon"]].assign(name=_or_coordinates(frame)))
    own = typed.loc[:, typed.columns != ""]
    if "," not in records.decimal_marks:  # Else 4.900 may well be thousands.
        own = own.apply(_as_numbers)
    return Rows(with_own_columns(rows.frame, own), rows.left_out)


def with_own_columns(places: pd.DataFrame, own: pd.DataFrame) -> pd.DataFrame:
    """Name, lat and lon, followed by those of the user's columns that are called otherwise."""
    ours = ["name", "lat", "lon"]
    own = own.loc[:, [str(heading).lower() not in ours for heading in own]]
    return pd.concat([part.reset_index(drop=True) for part in (places[ours], own)], axis=1)


def _as_numbers(cells: pd.Series) -> pd.Series:
    """A column of plain numbers as such. Codes such as 007, or 1.1 beside 1.10, stay text."""
    filled = cells[cells != ""]
    if filled.str.fullmatch(r"-?(0|[1-9]\d{0,14})(\.\d+)?").all():
        numbers = pd.to_numeric(filled, dtype_backend="numpy_nullable")
        if numbers.nunique() == filled.nunique():
            return numbers.reindex(cells.index)
    return cells


def read_panel(table: Table | PathLike) -> Rows:
    """One ALT in m for each site and year, with whatever is known of the sites."""
    opened = OpenTable(table, Kind(("site", "alt", "year"), _WITH_ALT, "alt"))
    records = opened.records
    records.sites()
    alt, year = _thickness(records), records.years()
    frame = opened.site_columns(needed=False).assign(year=year, alt=alt, place=records.places())
    frame["alt"] = _at_end_of_thaw(records, frame, ["site", "year"], records.season(year, year))
    records.drop_repeats(frame, ["site", "year"], ["alt"])
    return records.rows(_leading(frame, ["site", "year", "alt"]))


def read_site_climate(table: Table | PathLike) -> Rows:
    """Monthly air temperature in °C and precipitation in mm. One of the two may be NaN."""
    measured = ["temperature", "precipitation"]
    records = OpenTable(table, Kind(("site", "year", *measured), _DATE)).records
    frame = pd.DataFrame({"site": records.sites()})
    for role in measured:
        frame[role] = records.measurements(role, needed=False)
    records.leave_out(frame[measured].isna().all(axis=1), "no temperature or precipitation")
    frame = frame.assign(**records.dates())
    _apply_cadence(records, frame, "monthly")
    frame["precipitation"] *= _days_in_rate(records, frame)
    records.drop_repeats(frame, ["site", "year", "month"], measured)
    return records.rows(frame[["site", "year", "month", *measured]])


def read_station_table(table: Table | PathLike, role: str, grid: Grid | None = None) -> Rows:
    """Records of "surface_temperature" (°C) or "precipitation" (mm in the record's span).

    `day` is 0 in monthly records, and `month` too in annual ones. `ddt` and `ddf` are kept.
    """
    optional = (*_WHERE, *_DATE, "elevation", "ddt", "ddf")
    opened = OpenTable(table, Kind((role, "year"), optional, role))
    records = opened.records
    value, dates = records.measurements(role), records.dates()
    frame = opened.site_columns(needed=True, grid=grid).assign(value=value, **dates)
    frame["site"] = _or_coordinates(frame)
    _apply_cadence(records, frame, table.cadence if isinstance(table, Stations) else None)
    if role == "precipitation":
        frame["value"] *= _days_in_rate(records, frame)
        flood = (frame["day"] > 0) & (frame["value"] > WETTEST_DAY)
        cause = "is more than a day can bring. Check its unit, and replace any codes"
        records.refuse(flood, role, cause)
    frame = frame.assign(**{n: records.attribute(n) for n in ("ddt", "ddf") if n in records})
    records.drop_repeats(frame, ["site", "year", "month", "day"], ["value"])
    return records.rows(frame)


def _apply_cadence(records: Records, frame: pd.DataFrame, cadence: str | None) -> None:
    """Set to 0 the days, and the months, that only label longer records."""
    dates = frame[records.kept]
    if cadence == "monthly" and not dates["month"].all():
        raise AltgridError(f"{records.label} has no months. Add a month column: one row a month.")
    if cadence is None and _days_only_stamp_months(dates):
        cadence = "monthly"
        if "date" in records and dates["month"].nunique() == 1 and dates["month"].all():
            if _only_label_years(dates["month"], dates["day"]).all():
                cadence = "annual"
            elif dates["day"].all():
                raise AltgridError(
                    f"{records.label}: every date is in month {dates['month'].iloc[0]:.0f}, so a "
                    'record could stand for that month or for its year. State cadence = "monthly" '
                    'or cadence = "annual".'
                )
    if cadence:
        frame["day"] = 0
    if cadence == "annual":
        frame["month"] = 0


def _only_label_years(month: pd.Series, day: pd.Series) -> pd.Series:
    """Programs date a whole year by its first day or its last."""
    return ((month == 1) & (day == 1)) | ((month == 12) & (day == 31))


def _at_end_of_thaw(
    records: Records, frame: pd.DataFrame, key: list[str], season: tuple[NDArray, NDArray]
) -> pd.Series:
    """ALT from dated thaw depths: only the deepest late visit of each `key` is kept."""
    month, day = map(pd.Series, season)
    is_south = pd.Series(frame.get("lat", 0), frame.index) < 0
    late = month.isin(END_OF_THAW["south"]).where(is_south, month.isin(END_OF_THAW["north"]))
    early = (month > 0) & ~late & ~_only_label_years(month, day)
    reason = (
        "a date before the end of thaw, which is August to December in the north (if the value "
        "is the year's greatest depth, give only its year)"
    )
    if count := (early & records.kept).sum():
        log.warning("%s: %d thaw depths are not used: they have %s.", records.label, count, reason)
    records.leave_out(early, reason)

    visits = frame.assign(month=month, day=day)[records.kept]
    by_visit = visits.groupby([*key, "month", "day"])
    mean = by_visit["alt"].transform("mean")
    shallower = mean < mean.groupby([visits[column] for column in key]).transform("max")
    shallower &= visits["month"] > 0
    records.leave_out(frame.index.isin(visits.index[shallower]), "a deeper thaw on another date")
    if "node" not in records:
        return frame["alt"]
    others = visits.index[by_visit.cumcount() > 0]
    records.leave_out(frame.index.isin(others), "a grid node, averaged with the first of its site")
    return mean.reindex(frame.index)


def _days_only_stamp_months(dates: pd.DataFrame) -> bool:
    """Monthly records are often dated by one fixed day, or by each month's middle or last."""
    day = dates["day"]
    return len(dates) > 1 and bool(
        day.nunique() == 1
        or day.between(14, 16).all()
        or (day == days_in(dates["year"], dates["month"])).all()
    )


def _days_in_rate(records: Records, frame: pd.DataFrame) -> NDArray | int:
    if UNITS["precipitation"].get(records.unit("precipitation")) != "mm/day":
        return 1
    return np.where(frame["day"] > 0, 1, days_in(frame["year"].fillna(0), frame["month"].fillna(0)))


def _thickness(records: Records) -> NDArray[np.float64]:
    alt = records.measurements("alt")
    records.leave_out(alt == 0, "a thickness of zero")
    if records.kept.any() and (usual := np.median(alt[records.kept])) < THINNEST_USUAL_ALT:
        raise AltgridError(
            f"{records.label}: the median ALT is {usual:g} m, too thin to be real. Are the values "
            f"in metres, not {records.unit('alt')}? Correct the unit."
        )
    return alt


def _or_coordinates(frame: pd.DataFrame) -> pd.Series:
    """The sites' names, with their coordinates standing in for those that are missing."""
    unnamed = frame.loc[frame["site"] == "", ["lat", "lon"]].dropna()
    labels = {row: f"{lat:.5f} {lon:.5f}" for row, lat, lon in unnamed.itertuples()}
    return frame["site"].mask(frame.index.isin(unnamed.index), pd.Series(labels, dtype=object))


def _leading(frame: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
    return frame[columns + [column for column in frame if column not in columns]]
