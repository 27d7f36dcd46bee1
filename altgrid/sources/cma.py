"""The China Meteorological Administration's daily station files, version 3.0."""

import io
import re

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from altgrid.errors import AltgridError
from altgrid.files import Location
from altgrid.grid import Grid
from altgrid.sources.limits import WETTEST_DAY
from altgrid.sources.tables import Rows
from altgrid.sources.tables.sheets import read_content

ELEMENTS = {"surface_temperature": "GST", "precipitation": "PRE"}

_NAME = re.compile(r"SURF_CLI_CHN_MUL_DAY-([A-Z]{3})-", re.IGNORECASE)
_COLUMNS = 13
_MISSING = (32766, 32744)
_TRACE = 32700
_ESTIMATED_ELEVATION = 100_000
_BAD_FLAGS = {1: "flagged suspect", 2: "flagged wrong", 7: "no value", 8: "no value"}


def element_of(path: Location) -> str | None:
    """GST, TEM, PRE and so on for a file named as the CMA names them, else None."""
    match = _NAME.match(path.name)
    return match[1].upper() if match else None


def read_cma(path: Location, grid: Grid | None = None) -> Rows:
    """One element's daily means in °C or totals in mm, of the stations on `grid`, if given."""
    table = _integers(path)
    line = np.arange(1, len(table) + 1)
    lat, lon = (table[:, column] // 100 + table[:, column] % 100 / 60 for column in (1, 2))
    dates = pd.DataFrame(table[:, 4:7], columns=["year", "month", "day"])
    is_rain = element_of(path) == "PRE"
    # Precipitation lists the night, the day and then their total; temperatures, the mean first.
    code, flag = table[:, [9, 12] if is_rain else [7, 10]].T
    value = _millimetres(code) if is_rain else code / 10

    reason = np.full(len(table), "", object)
    reason[np.abs(value) > (WETTEST_DAY if is_rain else 90)] = "beyond the instrument's scale"
    for number, meaning in _BAD_FLAGS.items():
        reason[flag == number] = meaning
    reason[np.isin(code, _MISSING)] = "no value"
    reason[pd.to_datetime(dates, errors="coerce").isna().to_numpy()] = "no such date"
    minutes = np.maximum(table[:, 1] % 100, table[:, 2] % 100)
    reason[(minutes > 60) | (lat > 90) | (lon > 180)] = "coordinates not degrees and minutes"

    height = table[:, 3] - _ESTIMATED_ELEVATION * (table[:, 3] > 0.9 * _ESTIMATED_ELEVATION)
    elevation = np.where(table[:, 3] == _MISSING[0], np.nan, height / 10)
    frame = dates.assign(site=table[:, 0], lat=lat, lon=lon, elevation=elevation, value=value)
    wanted = grid.contains(*grid.cell_of(lat, lon)) if grid else np.ones(len(table), bool)
    gone = wanted & (reason != "")
    left_out = {
        "place": [f"{path.name}, record {number}" for number in line[gone]],
        "site": table[gone, 0].astype(str),
        "reason": reason[gone],
    }
    kept = frame[wanted & ~gone].astype({"site": str}).reset_index(drop=True)
    return Rows(kept, pd.DataFrame(left_out))


def _integers(path: Location) -> NDArray[np.int64]:
    content = read_content(path)
    try:
        table = np.loadtxt(io.BytesIO(content.strip() or b"0"), np.int64, ndmin=2)
        if table.shape[1] != _COLUMNS:
            raise ValueError(f"it does not have the {_COLUMNS} columns of version 3.0")
    except ValueError as error:
        cause = str(error).split(";")[0].rstrip(".")
        raise AltgridError(
            f"{path} is not CMA daily text: {cause}. Download it again, unedited."
        ) from error
    return table


def _millimetres(code: NDArray) -> NDArray[np.float64]:
    """30xxx is snow, 31xxx rain and snow, and 32xxx dew or frost, which gauges also catch."""
    tenths = np.where((code >= 30_000) & (code < 33_000), code % 1000, code)
    return np.where(code == _TRACE, 0, np.where(code < 0, np.inf, tenths)) / 10
