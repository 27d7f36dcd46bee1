"""Opening the files of one input, and working out which file holds each step."""

import glob
import tempfile
from collections.abc import Callable, Iterable
from operator import itemgetter
from pathlib import Path
from typing import Any, Self

import numpy as np

from altgrid.config.inputs import Cadence, Raster, Source
from altgrid.errors import AltgridError
from altgrid.sources import providers
from altgrid.sources.field import Field
from altgrid.sources.formats import open_fields
from altgrid.sources.formats.dates import Names, date_by_name
from altgrid.sources.listing import yearly_signatures
from altgrid.sources.steps import days_at, days_in, describe_date, positions
from altgrid.years import MOST_YEARS

Summary = dict[str, Any]


class Files:
    """The files of one input. Each is opened when first needed, and closed with the `with`."""

    def __init__(self, source: Source, names: Iterable[str]) -> None:
        self.source, self.names = source, list(names)
        self._scratch = tempfile.TemporaryDirectory(prefix="altgrid-")
        self._opened: dict[str, list[Field]] = {}
        self._dated_names = Names([name.rsplit("/", 1)[-1] for name in self.names])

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
        # Among measurements, codes stand for water, cloud and the like.
        if self.source.is_measured and (field.scale != 1 or field.units not in (None, "1")):
            field.fills += field.flags
        field.units = raster.units or field.units
        field.scale = raster.scale or field.scale
        # A year in the name of a lone map is that of its survey or publication.
        is_map = is_alone and field.count == 1 and not raster.cadence
        never_varies = self.source.quantity in ("height", "mask", "classes")
        is_pattern = glob.has_magic(raster.path) and raster.path not in self.names
        if raster.cadence == "static" or (is_map and never_varies):
            field.dates, field.cadence = None, "static"
        elif field.dates is None and (is_pattern or not is_map):
            date_by_name(field, raster.cadence, self._dated_names)
        providers.amend(field, self.source)
        field.fills += raster.nodata
        field.valid = raster.valid_range or field.valid
        _refuse_idle_keys(self.source, field)
        if field.dates is None:
            if field.count > 1:
                raise AltgridError(f"{field.file} has {field.count} {_undated(field, raster)}")
            if not is_alone or raster.cadence not in (None, "static"):
                raise AltgridError(
                    f"{field.file} has no time axis, and no one date in its name such as 2020, "
                    f"202001 or 20200131. Rename it, or narrow the path of {self.source.name}. "
                    'The 12 files of a normal need cadence = "normal" and a number from 1 to 12 '
                    "in each name. Join tiles first, as with gdalbuildvrt."
                )
            field.cadence = "static"
        if not (_is_axis(field.x) and _is_axis(field.y)):
            raise AltgridError(
                f"{field.file} is a single row or column, or has missing or repeated "
                "coordinates, so its cell size is unknown. Use a larger cut."
            )


def _refuse_idle_keys(source: Source, field: Field) -> None:
    """A key that would change nothing is a sign that the user expects something else."""
    raster, place = source.raster, f"Input {source.name}"
    if raster.units and not source.is_measured:
        raise AltgridError(
            f"{place}: class codes and masks are used as they are, and are not converted. "
            "Remove `units`."
        )
    if raster.accumulations_corrected and field.provider not in ("era5-land", "ecmwf"):
        raise AltgridError(
            f"{place}: {field.file} is not known as ERA5-Land's, so none of its months is "
            "withheld. Remove `accumulations_corrected`."
        )
    if field.dtype.kind in "iu" and any(mark % 1 > 0 for mark in raster.nodata):
        raise AltgridError(
            f"{place}: {field.file} stores whole numbers, so `nodata` would match none. Give the "
            f"mark as it is stored, before the scale of {field.scale:g}."
        )


def _undated(field: Field, raster: Raster) -> str:
    """What is wrong with several steps that have no dates, and the remedy."""
    one = "save one step alone" if "band" not in field.attributes else 'choose one: variable = "1"'
    if raster.cadence == "static":
        return f"bands or steps, and a static input is one map. Remove `cadence`, or {one}."
    normal = ' For 12 monthly means, add cadence = "normal".' if field.count == 12 else ""
    return (
        f"bands or steps and no dates for them.{normal} To date them, give the file a time axis, "
        f"or band descriptions such as 2000-01. For one map, {one}."
    )


def _is_axis(centres: np.ndarray) -> bool:
    return centres.size > 1 and bool(np.isfinite(centres).all() and np.diff(centres).all())


def cadence_of(source: Source, summaries: dict[str, Summary]) -> Cadence:
    """The cadence of an input's files, which must agree in it and in their version."""

    def only(what: str, kind_of: Callable[[Summary], Any]) -> Any:
        """The one kind that the files are of, if any of them says."""
        examples = {kind: name for name, entry in summaries.items() if (kind := kind_of(entry))}
        if len(examples) > 1:
            files = " and ".join(f"{name} is {kind}" for kind, name in examples.items())
            raise AltgridError(
                f"Input {source.name} mixes files of more than one {what}: {files}. The join would "
                f"look like a change of climate. Keep one {what} for the whole series."
            )
        return next(iter(examples), None)

    only("version", itemgetter("version"))
    only("variable", lambda entry: entry["variable"].lower())
    stated = source.raster.cadence or only("cadence", itemgetter("cadence"))
    dates = np.unique([date for entry in summaries.values() for date in entry["dates"]])
    if not dates.size:
        raise AltgridError(
            f"Input {source.name}: {source.path} holds no daily or monthly means. Download those."
        )
    cadence = stated or _by_spacing(source, dates)
    only("cadence", lambda entry: _daily_or_monthly(entry["dates"]))
    if cadence != "static" and (source.quantity == "height" or "." in source.name):
        raise AltgridError(
            f"Input {source.name} must be one map, and {source.path} is {cadence}. "
            "Name one file or band, or save one step alone, as with `cdo seltimestep,1`."
        )
    if cadence != "normal" and dates[-1] // 10000 - dates[0] // 10000 >= MOST_YEARS:
        raise AltgridError(
            f"Input {source.name}: {source.path} runs from {dates[0] // 10000} to "
            f"{dates[-1] // 10000}, and the limit is {MOST_YEARS} years. Cut it down."
        )
    return cadence


def _daily_or_monthly(dates: list[int]) -> Cadence | None:
    if len(dates) < 3:
        return None
    gap = np.median(np.diff(np.sort(positions(np.array(dates), "daily"))))
    return "daily" if gap == 1 else "monthly" if 28 <= gap <= 31 else None


def _by_spacing(source: Source, dates: np.ndarray) -> Cadence:
    if dates.size == 1:
        raise AltgridError(
            f"Input {source.name}: {source.path} has the one date "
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
            f"Input {source.name}: {source.path} has a step about every "
            f"{np.median(gaps):.0f} days. {_reduce(source, 'months', 'mon')}"
        )
    return "daily"


def _reduce(source: Source, steps: str, operator: str) -> str:
    """How to make longer steps. Averaging amounts of rain would lose most of it."""
    remedy = f"Average it to {steps} first, as with `cdo {operator}mean`"
    if source.quantity == "precipitation":
        return f"{remedy}, if it holds rates. Sum amounts instead, as with `cdo {operator}sum`."
    return f"{remedy}."


def index_steps(
    source: Source, fields: list[Field], cadence: Cadence
) -> tuple[dict[int, tuple[Field, int]], dict[int, str]]:
    """By position: the field and step to read, and the fault of steps that are known to be bad."""
    index: dict[int, tuple[Field, int]] = {}
    faults = {}
    for field in sorted(fields, key=lambda field: field.replaces):
        steps, dates = field.steps, field.step_dates[field.steps]
        if not steps.size:
            continue
        if cadence == "daily" and field.calendar == "360_day":
            steps, dates = _on_real_days(steps, dates)
        places = positions(dates, cadence)
        is_real = days_at(places, cadence) > 0  # Not so for 29 February of a common year.
        for step, place in zip(steps[is_real].tolist(), places[is_real].tolist(), strict=True):
            if cadence != "daily" and field.faulty is not None and field.faulty[step]:
                faults[place] = field.fault
            elif place in index and index[place][0].replaces == field.replaces:
                raise _repeated(source, index[place], (field, step), cadence)
            else:
                index[place] = (field, step)
    return index, faults


def _on_real_days(steps: np.ndarray, dates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Stretch months of 30 days to their real lengths: each real day takes the nearest one."""
    days, lengths = np.arange(1, 32), days_in(dates // 10000, dates // 100 % 100)[:, None]
    nearest = np.floor((days - 0.5) * 30 / lengths) + 1
    taken, day = np.nonzero(nearest == dates[:, None] % 100)
    return steps[taken], dates[taken] // 100 * 100 + days[day]


def _repeated(
    source: Source, first: tuple[Field, int], second: tuple[Field, int], cadence: Cadence
) -> AltgridError:
    dates = [int(field.step_dates[step]) for field, step in (first, second)]
    when = describe_date(dates[1], cadence) or "the map"
    if first[0] is not second[0]:
        holders = f"{first[0].file} and {second[0].file} both hold {when}"
        remedy = (
            "Narrow the path to one file for each step. It may be a list of patterns, such as the "
            "historical run and one scenario."
        )
    else:
        holders = f"{first[0].file} has more than one step for {when}"
        remedy = f"Remove repeated times. Is it hourly? {_reduce(source, 'days', 'day')}"
    if source.raster.cadence and dates[0] != dates[1]:
        remedy = f'Their dates differ, so remove cadence = "{cadence}".'
    return AltgridError(f"{holders}. {remedy}")
