"""ERA5-Land monthly means, and ERA5's where the two are alike."""

import re

import numpy as np

from altgrid.config.inputs import Source
from altgrid.errors import AltgridError
from altgrid.sources.field import Field
from altgrid.sources.units import spelled

NAME = "era5-land"
FAULTY_MONTHS = (202209, 202402)
ACCUMULATED = frozenset(
    ["tp", "sf", "e", "es", "pev", "ro", "sro", "ssro", "smlt", "evabs", "evaow", "evatc", "evavt",
     "ssr", "ssrd", "str", "strd", "slhf", "sshf"]
)  # fmt: skip
# The model holds 10 m of water on glaciers. No seasonal snow comes near these depths, in m.
_DEEPEST_SNOW = {"sd": 5.0, "sde": 10.0}
_FAULT = (
    "ECMWF's monthly accumulations are known to be wrong. `altgrid fetch` gets the sound ones "
    "(product monthly_averaged_reanalysis_by_hour_of_day, time 00:00); by hand, save those beside "
    "the other files with by-hour in the name"
)


def recognises(field: Field) -> bool:
    is_bare_rain = field.variable == "tp" and field.units == "m"
    marks = ("era5", "ecmwf", "grib_to_netcdf", "european centre for medium")
    is_theirs = field.variable in {*ACCUMULATED, *_DEEPEST_SNOW, "t2m", "skt", "z"}
    has_grib_keys = "GRIB_paramId" in field.attributes
    return is_bare_rain or has_grib_keys or (is_theirs and any(map(field.mentions, marks)))


def amend(field: Field, source: Source) -> None:
    is_land = (
        source.raster.source == NAME
        or abs(abs(field.y[-1] - field.y[0]) / max(1, field.y.size - 1) - 0.1) < 1e-3
        or re.search(r"era5.?land", field.name.lower())
    )
    if not is_land:
        field.provider = "ecmwf"
    if field.variable in _DEEPEST_SNOW and spelled(field.units or "") == "m":
        deepest = (_DEEPEST_SNOW[field.variable] - field.offset) / field.scale
        field.valid = (-np.inf, deepest)
    if field.dates is None:
        return
    months = field.dates // 100
    is_by_hour = bool(re.search(r"by[-_]hour|(?<![a-z])mnth", _stream(field)))
    if is_by_hour:
        # At 00:00 an ERA5-Land accumulation spans the whole day. Nothing else in such a file does.
        is_whole_day = bool(is_land) and field.variable in ACCUMULATED
        hours = np.zeros(field.count) if field.hours is None else field.hours
        field.ignored, field.replaces = (hours != 0) | (not is_whole_day), True
    if field.variable in ACCUMULATED:
        _per_day(field, source)
        if is_land and not (is_by_hour or source.raster.accumulations_corrected):
            field.faulty = (months >= FAULTY_MONTHS[0]) & (months <= FAULTY_MONTHS[1])
            field.fault = _FAULT
    if is_by_hour or re.search(r"\bmoda\b", _stream(field)):
        field.cadence = "monthly"


def _stream(field: Field) -> str:
    """Text that may name the product: moda is monthly means, mnth those by hour of day."""
    texts = (field.name, field.attributes.get("GRIB_stream"), field.attributes.get("history"))
    return " ".join(map(str, texts)).lower()


def _per_day(field: Field, source: Source) -> None:
    """Accumulations are means of daily totals, though their units do not say so."""
    units = spelled(field.units or "")
    if units == "m" or re.fullmatch(r"J[ /]m\W*2", units):
        field.units = f"{units}/day"
    elif units == "mm":
        raise AltgridError(
            f"Input {source.name}: {field.file} is ECMWF data converted to mm, which could be "
            'for a day or for a month. Add units = "mm/day" or units = "mm/month".'
        )
