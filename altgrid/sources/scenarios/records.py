"""Climate models' monthly temperatures, from gridded files or from a table of regional means."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from altgrid.config.inputs import Raster
from altgrid.config.tables import Table
from altgrid.errors import AltgridError
from altgrid.files import Location
from altgrid.grid import Bounds
from altgrid.sources.field import Field
from altgrid.sources.formats import open_fields
from altgrid.sources.listing import signature
from altgrid.sources.tables import values
from altgrid.sources.tables.sheets import ROWS_ABOVE_HEADER, TABLE_SUFFIXES, Sheet, read_sheets
from altgrid.units import conversion

_CMIP_NAME = re.compile(r"[^_]+_[A-Za-z]*mon_([^_]+)_([^_]+)_(r\d+i\d+p\d+(?:f\d+)?)[_.]")
_HEADINGS = {
    "model": "model|source_id|gcm",
    "run": "member|member_id|variant_label|run",
    "experiment": "scenario|experiment|experiment_id",
    "year": "year",
    "month": "month",
    "temperature": r"(tas|t2m|(air[ _])?temp(erature)?)([ _]*[(\[]?(°|deg)?[ck][)\]]?)?",
}
_WIDEST_CELL = 3.0  # Degrees, assumed for a file that has been cut to a single row or column.


@dataclass(frozen=True)
class Record:
    """What one file holds of one run of a model under one experiment. Unknown names are empty."""

    file: str
    model: str
    run: str
    experiment: str
    months: NDArray[np.int64]  # Counted from January of year 0.
    read: Callable[[], tuple[NDArray, NDArray, NDArray]]  # °C or K as (month, lat, lon), lat, lon.


def read_records(
    path: Location, variable: str | None, bounds: Bounds, scratch: Path
) -> list[Record]:
    if path.suffix.lower() in TABLE_SUFFIXES:
        return _table(path, variable, signature(path))
    fields = open_fields(str(path), Raster(path=str(path), variable=variable), scratch)
    for field in fields:
        field.close()
    return [_gridded(field, bounds) for field in fields]


def _gridded(field: Field, bounds: Bounds) -> Record:
    months = field.step_dates // 10_000 * 12 + field.step_dates // 100 % 100 - 1
    if field.dates is None or len(set(months)) < len(months) or field.crs:
        raise AltgridError(
            f"{field.file} does not hold dated monthly means on longitude and latitude. Download "
            "the monthly table (Amon), or convert it, as with `cdo monmean` and `cdo remapbil`."
        )
    try:
        scale, offset = conversion(field.units or "no units", "degC")
    except ValueError:
        raise AltgridError(
            f"{field.file}: {field.variable} is not a temperature, for its units are "
            f'{field.units!r}. Narrow the path to files of air temperature, as in "tas_*.nc".'
        ) from None

    def read() -> tuple[NDArray, NDArray, NDArray]:
        stored, lat, lon = _window(field, bounds)
        return (stored * field.scale + field.offset) * scale + offset, lat, lon

    named = _CMIP_NAME.match(re.split(r"[!/]", field.file)[-1])
    model, experiment, run = named.groups() if named else ("", "", "")
    about = field.attributes
    return Record(
        field.file,
        str(about.get("source_id") or about.get("model_id") or model),
        str(about.get("variant_label") or run),
        str(about.get("experiment_id") or experiment),
        months,
        read,
    )


def _window(field: Field, bounds: Bounds) -> tuple[NDArray, NDArray, NDArray]:
    """The cells around a region, with rising coordinates and the region's own longitudes."""
    west, south, east, north = bounds
    turns = (field.x[:, None] + 360 * np.arange(-2, 3)).ravel()
    rows, columns = _around(field.y, south, north), _around(turns, west, east)
    if not (rows.size and columns.size):
        raise AltgridError(
            f"{field.file} covers longitudes {field.x.min():g} to {field.x.max():g} and latitudes "
            f"{field.y.min():g} to {field.y.max():g}, which is not all of the grid's bounds "
            f"{list(bounds)}. Download a larger area."
        )
    band = slice(rows.min(), rows.max() + 1)
    parts = []
    for first in range(0, field.count, 120):  # Whole rows are read, so a few years at a time.
        steps = slice(first, min(first + 120, field.count))
        stored = np.empty((steps.stop - first, len(rows), len(field.x)), np.float32)
        field.read(steps, band, slice(0, len(field.x)), stored)
        parts.append(stored[:, rows - band.start][:, :, columns // 5])
    field.close()
    return np.concatenate(parts, dtype=float), field.y[rows], turns[columns]


def _around(centres: NDArray, low: float, high: float) -> NDArray[np.intp]:
    """The positions of the centres within a cell of a span, rising; none if they leave a gap."""
    rising, positions = np.unique(centres, return_index=True)
    steps = np.diff(rising)
    cell = 1.1 * np.median(steps[steps < 180]) if (steps < 180).any() else _WIDEST_CELL
    near = (rising > low - cell) & (rising < high + cell)
    gaps = np.diff([low, *rising[near], high])
    return positions[near] if near.any() and gaps.max() < 1.5 * cell else positions[:0]


@lru_cache(1)  # One table usually holds every scenario.
def _table(path: Location, variable: str | None, _signature: str) -> list[Record]:
    headings = _HEADINGS | ({"temperature": re.escape(variable)} if variable else {})

    def columns_in(cells: Sequence[str]) -> dict[str, list[int]]:
        found = {
            role: [i for i, cell in enumerate(cells) if re.fullmatch(pattern, cell.strip(), re.I)]
            for role, pattern in headings.items()
        }
        return {role: columns for role, columns in found.items() if columns}

    records = []
    for sheet in read_sheets(Table(path=str(path)), lambda cells: len(columns_in(cells))):
        for position, (_, cells) in enumerate(sheet.rows[:ROWS_ABOVE_HEADER]):
            columns = columns_in(cells)
            if columns.keys() >= {"year", "month", "temperature"}:
                if rivals := [cells[i] for same in columns.values() if same[1:] for i in same]:
                    raise AltgridError(f"{sheet.label} has the columns {rivals}. Keep one of them.")
                records += _rows(sheet, position + 1, {r: c[0] for r, c in columns.items()})
                break
    if not records:
        raise AltgridError(
            f"{path} needs rows under the columns year, month and {variable or 'tas_c'}, and may "
            'have model, member and scenario. Name another temperature column as variable = "...".'
        )
    return records


def _rows(sheet: Sheet, first: int, columns: dict[str, int]) -> list[Record]:
    width = max(columns.values()) + 1
    rows = [(line, [*cells, *[""] * (width - len(cells))]) for line, cells in sheet.rows[first:]]
    names = [columns.get(role) for role in ("model", "run", "experiment")]
    groups = defaultdict(list)
    for line, cells in rows:
        try:
            year, month = int(cells[columns["year"]]), int(cells[columns["month"]])
            if not 1 <= month <= 12:
                raise ValueError
            temperature = _temperature(cells[columns["temperature"]])
        except ValueError:
            year_month_value = [cells[columns[role]] for role in ("year", "month", "temperature")]
            raise AltgridError(
                f"{sheet.row_label}{line}: {year_month_value} is not a year, a month from 1 to 12 "
                "and a temperature. Correct or remove the row."
            ) from None
        key = tuple("" if column is None else cells[column].strip() for column in names)
        groups[key].append((12 * year + month - 1, temperature))
    records = []
    for (model, run, experiment), pairs in groups.items():
        months, temperatures = map(np.array, zip(*pairs, strict=True))
        read = partial(_everywhere, temperatures)
        records.append(Record(sheet.label, model, run, experiment, months, read))
    return records


def _temperature(cell: str) -> float:
    text = cell.replace(",", ".")  # No temperature has thousands to separate.
    with suppress(ValueError):
        return float(text)
    try:
        return float(values.require_value(text))
    except values.NoMeasurement:
        return np.nan


def _everywhere(temperatures: NDArray) -> tuple[NDArray, NDArray, NDArray]:
    return temperatures[:, None, None], np.zeros(1), np.zeros(1)
