"""Opening the files of one input, and working out which file holds each step."""

import glob
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Self

import numpy as np

from altgrid.config.inputs import Cadence, Source
from altgrid.errors import AltgridError
from altgrid.sources import providers
from altgrid.sources.field import NO_DATE, Field
from altgrid.sources.formats import open_fields
from altgrid.sources.formats.dates import date_by_name, dates_in
from altgrid.sources.formats.zarr_changes import yearly_signatures
from altgrid.sources.steps import days_at, describe_date, positions
from altgrid.years import MOST_YEARS

Summary = dict[str, Any]


class Files:
    """The files of one input. Each is opened when first needed, and closed with the `with`."""

    def __init__(self, source: Source, names: Iterable[str]) -> None:
        self.source, self.names = source, list(names)
        self._scratch = tempfile.TemporaryDirectory(prefix="altgrid-")
        self._opened: dict[str, list[Field]] = {}
        in_names = [set(dates_in(name.rsplit("/", 1)[-1])) for name in self.names]
        self._shared_dates = set.intersection(*in_names)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for fields in self._opened.values():
            for field in fields:
                field.close()
        self._scratch.cleanup()

    def fields(self, names: Iterable[str]) -> list[Field]:
        fields = []
        for name in names:
            if name not in self._opened:
                opened = open_fields(name, self.source.raster, Path(self._scratch.name))
                self._opened[name] = opened
                for field in opened:
                    self._complete(field, is_alone=len(self.names) == len(opened) == 1)
            fields += self._opened[name]
        return fields

    def summary(self, name: str) -> Summary:
        """What must be remembered of a file so that it need not be opened again."""
        fields = self.fields([name])
        return {
            "dates": [date for field in fields for date in field.step_dates[field.steps].tolist()],
            "yearly": yearly_signatures(fields[0]),
            "cadence": fields[0].cadence,
            "variable": fields[0].variable,
            "units": fields[0].units,
            "provider": fields[0].provider,
            "version": fields[0].version,
            "synthetic": any(field.is_synthetic for field in fields),
        }

    def _complete(self, field: Field, is_alone: bool) -> None:
        """Add what the run file, the file's name and its provider say about a field."""
        raster = self.source.raster
        field.units = raster.units or field.units
        field.scale = raster.scale or field.scale
        field.fills += [] if raster.nodata is None else [raster.nodata]
        # A year in the name of a lone map is that of its survey or publication.
        is_map = is_alone and field.count == 1 and not raster.cadence
        if raster.cadence == "static" or (is_map and _never_varies(self.source)):
            field.dates, field.cadence = None, "static"
        elif field.dates is None and not (is_map and not glob.has_magic(raster.path)):
            date_by_name(field, raster.cadence, self._shared_dates)
        providers.amend(field, self.source)
        if field.dates is None:
            if field.count > 1:
                raise AltgridError(
                    f"{field.file} has {field.count} bands or steps and no dates for them. Choose "
                    'a band with `variable`, or add cadence = "normal" for 12 monthly means.'
                )
            if not is_alone or raster.cadence not in (None, "static"):
                raise AltgridError(
                    f"{field.file} has no time axis, and no one date in its name such as 2020, "
                    f"202001 or 20200131. Rename it, or narrow the path of {self.source.name}. "
                    'The 12 files of a normal need cadence = "normal"; tiles must be merged first.'
                )
            field.cadence = "static"
        if not (_is_axis(field.x) and _is_axis(field.y)):
            raise AltgridError(
                f"{field.file} is a single row or column, or has missing or repeated "
                "coordinates, so its cell size is unknown. Use a larger cut."
            )


def _is_axis(centres: np.ndarray) -> bool:
    return centres.size > 1 and bool(np.isfinite(centres).all() and np.diff(centres).all())


def _never_varies(source: Source) -> bool:
    return source.quantity in ("height", "mask", "classes")


def cadence_of(source: Source, summaries: dict[str, Summary]) -> Cadence:
    """The cadence of an input's files, which must agree in it and in their version."""
    _only(source, "version", {name: entry["version"] for name, entry in summaries.items()})
    _only(
        source, "variable", {name: entry["variable"].lower() for name, entry in summaries.items()}
    )
    stated = source.raster.cadence or _only(
        source, "cadence", {name: entry["cadence"] for name, entry in summaries.items()}
    )
    dates = np.unique([date for entry in summaries.values() for date in entry["dates"]])
    if not dates.size:
        raise AltgridError(
            f"Input {source.name}: {source.raster.path} holds no daily or monthly means. "
            "Download those."
        )
    cadence = stated or _by_spacing(source, dates)
    spaced = {name: _daily_or_monthly(entry["dates"]) for name, entry in summaries.items()}
    _only(source, "cadence", spaced)
    if cadence != "static" and (source.quantity == "height" or "." in source.name):
        raise AltgridError(
            f"Input {source.name} must be one map, and {source.raster.path} is {cadence}. "
            "Choose one file, band or date."
        )
    if cadence != "normal" and dates[-1] // 10000 - dates[0] // 10000 >= MOST_YEARS:
        raise AltgridError(
            f"Input {source.name}: {source.raster.path} runs from {dates[0] // 10000} to "
            f"{dates[-1] // 10000}, and the limit is {MOST_YEARS} years. Cut it down."
        )
    return cadence


def _only(source: Source, what: str, kinds: dict[str, Any]) -> Any:
    """The one kind that the files are of, if any of them says."""
    examples = {kind: name for name, kind in kinds.items() if kind}
    if len(examples) > 1:
        files = " and ".join(f"{name} is {kind}" for kind, name in examples.items())
        raise AltgridError(
            f"Input {source.name} mixes files of more than one {what}: {files}. The join would "
            f"look like a change of climate. Keep one {what} for the whole series."
        )
    return next(iter(examples), None)


def _daily_or_monthly(dates: list[int]) -> Cadence | None:
    if len(dates) < 3:
        return None
    gap = np.median(np.diff(np.sort(positions(np.array(dates), "daily"))))
    return "daily" if gap == 1 else "monthly" if 28 <= gap <= 31 else None


def _by_spacing(source: Source, dates: np.ndarray) -> Cadence:
    if dates.size == 1:
        raise AltgridError(
            f"Input {source.name}: {source.raster.path} has the one date "
            f"{describe_date(dates[0], 'daily')}, which could stand for a day, a month or a year. "
            'Add the other dates, or cadence = "annual", or "static" to use it for all years.'
        )
    if np.unique(dates // 10000).size == dates.size:
        return "annual"
    if dates[-1] < 20000 and dates.size == 12:  # Normals are often dated in year 0 or 1.
        return "normal"
    gaps = np.diff(positions(dates, "daily"))
    if np.median(gaps) >= 27:
        return "monthly"
    if gaps.min() > 2:
        raise AltgridError(
            f"Input {source.name}: {source.raster.path} has a step about every "
            f"{np.median(gaps):.0f} days. Average it to months first, as with `cdo monmean`."
        )
    return "daily"


def index_steps(
    fields: list[Field], cadence: Cadence
) -> tuple[dict[int, tuple[Field, int]], dict[int, str]]:
    """By position: the field and step to read, and the fault of steps that are known to be bad."""
    index: dict[int, tuple[Field, int]] = {}
    faults = {}
    for field in sorted(fields, key=lambda field: field.replaces):
        if cadence == "daily" and field.calendar == "360_day":
            raise AltgridError(
                f"{field.file} is daily in a 360-day calendar, which has no real dates. Average "
                "it to months, or convert it with xarray's convert_calendar."
            )
        if not field.steps.size:
            continue
        dates = field.step_dates
        places = positions(dates, cadence)
        is_real = days_at(places, cadence) > 0  # Not so for 29 February of a common year.
        for step in field.steps[is_real[field.steps]].tolist():
            place = int(places[step])
            if cadence != "daily" and field.faulty is not None and field.faulty[step]:
                faults[place] = field.fault
            elif place in index and index[place][0].replaces == field.replaces:
                raise _repeated(index[place][0], field, int(dates[step]), cadence)
            else:
                index[place] = (field, step)
    return index, faults


def _repeated(first: Field, second: Field, date: int, cadence: Cadence) -> AltgridError:
    when = describe_date(date, cadence) if date != NO_DATE or cadence != "static" else "the map"
    if first is second:
        return AltgridError(
            f"{first.file} has more than one step for {when}. Remove repeated times, or average "
            "hourly data to days first, as with `cdo daymean`."
        )
    return AltgridError(
        f"{first.file} and {second.file} both hold {when}. Remove one, or narrow the path."
    )
