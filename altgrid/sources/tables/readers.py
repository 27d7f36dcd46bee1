"""The kinds of table that altgrid reads. Each takes a path, or a `Table` that says more."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from altgrid.config.tables import Table
from altgrid.errors import AltgridError
from altgrid.files import PathLike
from altgrid.grid import Grid
from altgrid.sources.limits import WETTEST_DAY
from altgrid.sources.steps import days_in
from altgrid.sources.tables.layout import Kind
from altgrid.sources.tables.names import DAILY_RATES
from altgrid.sources.tables.opening import ATTRIBUTES, OpenTable
from altgrid.sources.tables.records import Records, Rows

THINNEST_USUAL_ALT = 0.1  # m. The thinnest in the CALM network is 0.23.
# CALM's Fenghuo Shan. Other surveys of the mountain are all near 92.9°E.
MISPLACED_SITE, MISPLACED_LON = "CN2", 97.867

_WHERE = ("site", "lat", "lon")
_PERIOD = ("date", "first_year", "last_year")
_DATE = ("date", "month", "day")


def read_observations(table: Table | PathLike, grid: Grid | None = None) -> Rows:
    """ALT in m with its place and years. A `grid` exposes more cases of swapped coordinates."""
    opened = OpenTable(table, Kind(("alt", "year"), _WHERE + _PERIOD + ATTRIBUTES, "alt"))
    records = opened.records
    alt = _thickness(records)
    first, last = records.periods()
    frame = opened.site_columns(needed=True, grid=grid)
    frame = frame.assign(first_year=first, last_year=last, alt=alt, place=records.places())
    frame["site"] = _or_coordinates(frame)
    if "site_name" in records:  # Beside a code. It gives away boreholes that are listed twice.
        frame["site_name"] = records.text["site_name"]
    key = ["site", "lat", "lon", "first_year", "last_year", "alt"]
    records.drop_repeats(frame, key, [])
    misplaced = (frame["site"] == MISPLACED_SITE) & ((frame["lon"] - MISPLACED_LON).abs() < 1e-3)
    records.leave_out(misplaced, "CALM's Fenghuo Shan, listed 5° east of the mountain")
    return records.rows(_leading(frame, key))


def read_points(table: Table | PathLike, grid: Grid | None = None) -> Rows:
    """Named places, in the file's order."""
    opened = OpenTable(table, Kind(("lat", "lon"), ("site",)))
    frame = opened.site_columns(needed=True, grid=grid)
    frame["site"] = opened.records.text.get("site", "")  # Names are only shown: as typed.
    frame = frame.assign(name=_or_coordinates(frame), place=opened.records.places())
    return opened.records.rows(frame[["name", "lat", "lon", "place"]])


def read_panel(table: Table | PathLike) -> Rows:
    """One ALT in m for each site and year, with whatever is known of the sites."""
    kind = Kind(("site", "alt", "year"), _WHERE + _PERIOD + ATTRIBUTES, "alt")
    opened = OpenTable(table, kind)
    records = opened.records
    records.sites()
    alt, year = _thickness(records), records.years()
    frame = opened.site_columns(needed=False).assign(year=year, alt=alt, place=records.places())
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
    if (frame["month"][records.kept] == 0).any():
        raise AltgridError(f"{records.label} has no months. Add a month column: one row a month.")
    frame["precipitation"] *= _days_in_rate(records, frame.assign(day=0))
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
    if _days_only_stamp_months(frame[records.kept]):
        frame["day"] = 0
        if "date" in records and frame["month"][records.kept].nunique() == 1:
            frame["month"] = 0
    if role == "precipitation":
        frame["value"] *= _days_in_rate(records, frame)
        flood = (frame["day"] > 0) & (frame["value"] > WETTEST_DAY)
        records.refuse(
            flood, role, "is more than a day can bring. Check its unit, and replace any codes"
        )
    frame = frame.assign(**{n: records.attribute(n) for n in ("ddt", "ddf") if n in records})
    records.drop_repeats(frame, ["site", "year", "month", "day"], ["value"])
    return records.rows(frame)


def _days_only_stamp_months(dates: pd.DataFrame) -> bool:
    """Monthly records are often dated by one fixed day, or by each month's middle or last."""
    day = dates["day"]
    return len(dates) > 1 and bool(
        day.nunique() == 1
        or day.between(14, 16).all()
        or (day == days_in(dates["year"], dates["month"])).all()
    )


def _days_in_rate(records: Records, frame: pd.DataFrame) -> NDArray | int:
    if records.unit("precipitation") not in DAILY_RATES:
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
    unnamed = frame[frame["site"] == ""]
    labels = [f"{lat:.5f} {lon:.5f}" for lat, lon in unnamed[["lat", "lon"]].to_numpy()]
    return frame["site"].mask(frame["site"] == "", pd.Series(labels, unnamed.index, object))


def _leading(frame: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
    return frame[columns + [column for column in frame if column not in columns]]
