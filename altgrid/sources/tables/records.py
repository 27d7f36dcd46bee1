"""Turns a table's cells into checked values, keeping account of every row that is left out."""

import logging
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from altgrid.config.tables import Table
from altgrid.errors import AltgridError
from altgrid.grid import Grid
from altgrid.sources.tables import values
from altgrid.sources.tables.layout import Cells
from altgrid.sources.tables.names import NOTATIONS, QUANTITIES, TEXT_ROLES, UNITS, plain, squashed
from altgrid.units import conversion

log = logging.getLogger(__name__)

NORTHERNMOST_LAND = 83.7
# So many different decimal fractions all fall below .60 once in 2,000 tables.
FEWEST_FRACTIONS = 15


@dataclass(frozen=True)
class Rows:
    """The usable records of a table, and the `place`, `site` and `reason` of all the others."""

    frame: pd.DataFrame
    left_out: pd.DataFrame


class Records:
    """A table being read. Each method parses columns of the rows that are still kept."""

    def __init__(self, cells: Cells, table: Table) -> None:
        self.cells, self.table, self.text = cells, table, cells.text
        self.label = cells.sheet.label
        self.kept = np.ones(len(self.text), bool)
        self._reasons = np.full(len(self.text), "", object)

    def __contains__(self, role: str) -> bool:
        return role in self.text

    def places(self, rows: Any = slice(None)) -> list[str]:
        text, start = self.text.iloc[rows], self.cells.sheet.row_label
        if "across" in text:
            pairs = zip(text["line"], text["across"], strict=True)
            return [f"{start}{line}, column {column}" for line, column in pairs]
        return [f"{start}{line}" for line in text["line"]]

    def leave_out(self, rows: ArrayLike, reason: Any) -> None:
        rows = np.asarray(rows) & self.kept
        self._reasons = np.where(rows, reason, self._reasons)
        self.kept &= ~rows

    def refuse(self, rows: ArrayLike, role: str, cause: str) -> None:
        """Stop at the first of these rows that is still kept, if there is one."""
        if (refused := np.asarray(rows) & self.kept).any():
            row = refused.argmax()
            cell = self.text[role].iloc[row][:60]
            raise AltgridError(f"{self.places([row])[0]}: {role} {cell!r} {cause}.")

    def parse(
        self, role: str, parser: Callable[[str], Any], width: int = 1, *, needed: bool = True
    ) -> NDArray[np.float64]:
        """A column through `parser`, once per distinct cell. Rows without a needed value go."""
        codes, distinct = pd.factorize(self.text[role])
        parsed = np.full((len(distinct), width), np.nan)
        reasons = np.full(len(distinct), "", object)
        stated = set() if role in ("month", "day") else set(map(_mark, self.table.missing))
        for code in pd.unique(codes[self.kept]):
            cell = distinct[code]
            try:
                parsed[code] = parser("" if stated and _mark(cell) in stated else cell)
            except values.NoMeasurement as reason:
                reasons[code] = f"no {role}" if str(reason) == values.NO_VALUE else str(reason)
            except ValueError as cause:
                self.refuse(codes == code, role, str(cause))
        absent = (reasons != "")[codes] & self.kept
        if needed:
            self.leave_out(absent, reasons[codes])
        elif absent.any():
            first = self.places([absent.argmax()])[0]
            log.info("%s: %d rows have no %s (first: %s)", self.label, absent.sum(), role, first)
        return parsed[codes] if width > 1 else parsed[codes, 0]

    @cached_property
    def decimal_marks(self) -> set[str]:
        if self.table.decimal:
            return {self.table.decimal}
        numeric = [role for role in UNITS if role in self]
        return values.decimal_marks(cell for role in numeric for cell in self.text[role].unique())

    def unit(self, role: str) -> str:
        """The unit in the header, which a stated one must not contradict."""
        headed, known = self.cells.units.get(role, ""), UNITS[role]
        offered = [squashed(unit) for unit in (self.table.units or "").split(",")]
        stated = next((unit for unit in offered if unit in known), "")
        if headed in known and stated and known[headed] != known[stated]:
            raise AltgridError(
                f"{self.label}: the header gives {role} in {headed}, but units says {stated}. "
                "Correct the one that is wrong."
            )
        return headed if headed in known else stated or headed or offered[-1]

    def measurements(self, role: str, *, needed: bool = True) -> NDArray[np.float64]:
        """A measured column in its standard unit, which the table or the user must give."""
        return self._numbers(role, self.unit(role), needed=needed)

    def attribute(self, role: str) -> NDArray:
        """A property of sites. With no unit in the header, it is in m, °C or % by definition."""
        if role in TEXT_ROLES:
            return self.text[role].map(lambda cell: plain(cell) or None).to_numpy()
        try:
            unit = self.cells.units[role] or squashed(QUANTITIES[role].unit)
            return self._numbers(role, unit, needed=False)
        except AltgridError as error:
            log.warning("The %s column is not used. %s", role, error)
            return np.full(len(self.text), np.nan)

    def _numbers(self, role: str, unit: str, *, needed: bool) -> NDArray[np.float64]:
        standard, low, high, _ = QUANTITIES[role]

        def converted(cell: str) -> float:
            value, typed = values.measurement(cell, self.decimal_marks)
            if typed and typed not in UNITS[role]:
                raise ValueError(f"has the unknown unit {typed!r}. Write it in {standard}")
            if not typed and unit not in UNITS[role]:
                cause = f"has the unknown unit {unit!r}" if unit else "has no unit"
                place = "a line above the headings" if "across" in self.text else "the heading"
                raise ValueError(
                    f"{cause}. Put the unit that the values are in into {place}, in the form "
                    f'"{role} ({standard})", or state it, in the form units = "{standard}"'
                )
            if role == "precipitation" and 30_000 <= value < 33_000:
                raise ValueError("is a CMA code for snow, dew or a trace. Give the amount instead")
            # A daily rate stays as it is until the length of its record is known.
            scale, offset = conversion(UNITS[role][typed or unit].removesuffix("/day"), standard)
            value = round(value * scale + offset, 10)
            if not low <= value <= high:
                raise ValueError(
                    f"is {value:g} {standard}, outside {low} to {high}. Check the unit, "
                    + values.IF_A_GAP
                )
            return value

        return self.parse(role, converted, needed=needed)

    def coordinates(self, grid: Grid | None, *, needed: bool) -> dict[str, NDArray[np.float64]]:
        lat, lon = (self._degrees(role, needed) for role in ("lat", "lon"))
        cause = "and its longitude are not degrees. Give decimal degrees, or the form 35°13′"
        self.refuse((np.abs(lat) > 180) | (np.abs(lon) > 360), "lat", cause)
        cause = "is not on land. Latitude and longitude look swapped"
        self.refuse((lat > NORTHERNMOST_LAND) | (lat < -90), "lat", cause)
        # A few rows off the grid may be real. A table that is on it only when swapped is not.
        pair = np.nan_to_num([lat, lon])
        if grid and not grid.contains(*grid.cell_of(*pair)).any():
            swapped = grid.contains(*grid.cell_of(*pair[::-1])) & self.kept
            if 2 * swapped.sum() >= self.kept.sum():
                cause = "is off the grid, and its longitude would be on it. The two look swapped"
                self.refuse(swapped, "lat", cause)
        if not (np.abs(pair) % 1 > 0.6).any():
            self._doubt_decimal_degrees()
        return {"lat": lat, "lon": lon}

    def _doubt_decimal_degrees(self) -> None:
        """Degrees.minutes pass for decimal degrees, except that no fraction reaches .60."""
        if self.cells.units["lat"] in NOTATIONS:
            return
        cells = pd.Series(pd.unique(self.text.loc[self.kept, ["lat", "lon"]].to_numpy().ravel()))
        numbers = cells.str.extract(r"(?i)^[NSEW+-]?(\d+)[.,](\d+?)0*\s*°?\s*[NSEW]?$").dropna()
        wholes, digits = numbers[0], numbers[1].str.ljust(4, "0")
        if digits.nunique() < FEWEST_FRACTIONS or (digits >= "6").any():
            return
        message = (
            f"{self.label}: no coordinate has a fraction of .60 or more, so they look like "
            "degrees.minutes (34.45 for 34°45′). If so, head them lat (dd.mm) and lon (dd.mm), or "
            "(dd.mmss) if seconds follow. If they are decimal, head them lat (dd) and lon (dd)."
        )
        # A small survey may well lie within 0.6° of a corner, but not within that of several.
        if wholes.nunique() >= 8 and digits.str[:2].nunique() >= FEWEST_FRACTIONS:
            raise AltgridError(message)
        if digits.str.fullmatch(r"\d\d[0-5]\d").all():
            log.warning(message)

    def _degrees(self, role: str, needed: bool) -> NDArray[np.float64]:
        unit = self.cells.units[role] or "deg"
        if unit not in UNITS[role]:
            raise AltgridError(
                f"{self.label}: the heading gives {role} in {unit!r}. Give degrees, and check that "
                "latitude and longitude are not swapped."
            )
        return self.parse(role, lambda cell: values.coordinate(cell, role, unit), needed=needed)

    def periods(self) -> tuple[NDArray, NDArray]:
        """First and last years."""
        if "year" in self:
            first, last = self.parse("year", values.period, 2).T
        elif "first_year" in self and "last_year" in self:
            first = self.parse("first_year", values.period, 2)[:, 0]
            last = self.parse("last_year", values.period, 2)[:, 1]
            self.refuse(last < first, "last_year", "is before the first year. Correct it")
        elif "date" in self:
            first, last = self.parse("date", values.years_of_date, 2).T
        else:
            raise AltgridError(f"{self.label} has a first year but no last_year column. Add it.")
        return first, last

    def years(self) -> NDArray:
        first, last = self.periods()
        role = next(role for role in ("year", "last_year", "date") if role in self)
        self.refuse(first != last, role, "spans several years. Give one row for each year")
        return first

    def dates(self) -> dict[str, NDArray]:
        """Year, month and day; 0 where the table is coarser than that."""
        if "date" in self and not ("year" in self and "month" in self and "day" in self):
            return dict(zip(("year", "month", "day"), self._dates(values.date), strict=True))
        parts = {"year": self.years()}
        for role, most in (("month", 12), ("day", 31)):
            parts[role] = np.zeros(len(self.text))
            if role in self:
                parts[role] = self.parse(role, values.whole_number)
                self.refuse((parts[role] < 1) | (parts[role] > most), role, f"is not 1 to {most}")
        if "day" in self:
            unreal = pd.to_datetime(pd.DataFrame(parts), errors="coerce").isna()
            self.refuse(unreal, "day", "is not a day of that month. Correct the date")
        return parts

    def season(self, first: NDArray, last: NDArray) -> tuple[NDArray, NDArray]:
        """Month and day, or 0. A date outside a record's one year is of something else."""
        month = day = np.zeros(len(self.text))
        if "date" in self:
            dates = self._dates(values.date_if_any, needed=False)
            month, day = dates[1:] * ((dates[0] == first) & (first == last))
        elif "month" in self:
            month = self.parse("month", values.whole_number, needed=False)
            if "day" in self:
                day = self.parse("day", values.whole_number, needed=False)
        return np.nan_to_num(month), np.nan_to_num(day)

    def _dates(self, parser: Callable[[str, bool | None], Any], needed: bool = True) -> NDArray:
        day_first = values.day_comes_first(self.text["date"].unique())
        return self.parse("date", lambda cell: parser(cell, day_first), 3, needed=needed).T

    def sites(self, *, needed: bool = True) -> NDArray[np.object_]:
        """Names, with differences of case, spaces and hyphens resolved to the first spelling."""
        cells = self.text["site"] if "site" in self else pd.Series("", self.text.index)
        codes, distinct = pd.factorize(cells)
        first: dict[str, str] = {}
        tidy = [" ".join(plain(cell).split()) for cell in distinct]
        spelled = [first.setdefault(site_key(name), name) for name in tidy]
        sites = np.array(spelled, object)[codes]
        if needed:
            self.leave_out(sites == "", "no site")
        return sites

    def drop_repeats(self, frame: pd.DataFrame, key: list[str], measured: list[str]) -> None:
        """Leave out exact repeats, and refuse two different values for one `key`."""
        kept = frame[self.kept]
        repeated = kept.duplicated(key + measured).reindex(frame.index, fill_value=False)
        self.leave_out(repeated, "a repeat of an earlier row")
        kept = frame[self.kept]
        if (rival := kept.duplicated(key)).any():
            row = rival.idxmax()
            earlier = kept.index[(kept[key] == kept.loc[row, key]).all(axis=1)][0]
            first, second = self.places([earlier, row])
            raise AltgridError(
                f"{second} has the same {', '.join(key)} as {first}, with another value. Keep one."
            )

    def rows(self, frame: pd.DataFrame) -> Rows:
        """The kept rows of `frame`, and the account of the rest."""
        gone, others = np.flatnonzero(~self.kept), self.cells.not_records
        left_out = pd.DataFrame(
            {
                "place": self.places(gone) + [f"{self.cells.sheet.row_label}{n}" for n in others],
                "site": [*self.sites(needed=False)[gone], *[""] * len(others)],
                "reason": [*self._reasons[gone], *others.values()],
            }
        )
        by_reason = left_out.groupby("reason", sort=False)["place"].agg(list).items()
        if not self.kept.any():
            reasons = "; ".join(f"{len(places)} with {reason}" for reason, places in by_reason)
            raise AltgridError(
                f"{self.label} has no usable rows ({reasons or 'only a header'}). Check the file."
            )
        for reason, places in by_reason:
            log.info("%s: left out %d: %s (first: %s)", self.label, len(places), reason, places[0])
        frame = frame[self.kept].reset_index(drop=True)
        whole = frame.columns.intersection(["year", "month", "day", "first_year", "last_year"])
        return Rows(frame.astype(dict.fromkeys(whole, int)), left_out)


def _mark(cell: str | float) -> str | float:
    """The same for -1, "-1.00" and "-1,0"."""
    try:
        return float(str(cell).replace(",", "."))
    except ValueError:
        return str(cell).casefold()


def site_key(name: str) -> str:
    """The same for "XDT-1", "xdt 1" and "XDT1."."""
    name = " ".join(plain(name).casefold().split()).rstrip(".")
    return re.sub(r"(?<=[^\W\d])[ _-]", "", name)
