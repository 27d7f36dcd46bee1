"""The one unit in which altgrid keeps each quantity of a gridded input."""

import re
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from altgrid.config.inputs import Cadence, Quantity, Source
from altgrid.errors import AltgridError
from altgrid.sources.field import Field
from altgrid.units import MULTIPLE, conversion, is_angle, parsed, registry, spelled

PRECIPITATION = "mm/day"
_GRAVITY = 9.80665  # m/s², by which ECMWF defines geopotential height
_CANONICAL = (
    "degC", "m", "K day", "W m-2", "J m-2", "kg m-2", "kg m-3", "kg m-2 s-1", "Pa", "day", "1",
    "percent", "degree", PRECIPITATION, "m s-1",
)  # fmt: skip
_PERIODS = {"monthly": "month", "normal": "month", "annual": "year", "static": "year"}


class Conversion(NamedTuple):
    """canonical = value x scale + offset, then divided by the step's days if it is a total."""

    units: str
    scale: float = 1.0
    offset: float = 0.0
    is_total: bool = False


def conversion_of(source: Source, field: Field, cadence: Cadence) -> Conversion:
    """How to convert one file's values, unless their units are unknown or in doubt."""
    try:
        rule = to_canonical(field.units, source.quantity, cadence)
        if source.quantity == "precipitation":
            _check_period(field, rule, cadence, is_stated=bool(source.raster.units))
    except ValueError as error:
        period = _PERIODS.get(cadence, "day")
        examples = {
            "temperature": '"degC" or "K"',
            "height": '"m" or "ft"',
            "precipitation": f'"mm/{period}" for totals of a {period}, or units = "mm/day" for '
            "daily means (or m/, cm/ or 0.1 mm/ in place of mm/)",
        }.get(source.quantity, '"m", "percent" or "1"')
        raise AltgridError(
            f"Input {source.name}: in {field.file}, {error}. State in the run file what the "
            f"values are, as in units = {examples}."
        ) from error
    return rule


def _check_period(field: Field, rule: Conversion, cadence: Cadence, is_stated: bool) -> None:
    """Tools that sum or average over time leave the units as they were, but leave other signs."""
    about = {key: str(value).lower() for key, value in field.attributes.items()}
    label = " ".join(about.get(key, "") for key in ("long_name", "longname", "description"))
    if not is_stated and rule.scale * field.scale == 1 and re.search(r"0\.1 ?mm|tenths", label):
        raise ValueError(f"the units are {field.units!r}, but the description is {label.strip()!r}")
    if cadence in ("daily", "static"):
        return
    step, adjective = ("year", "annual|yearly") if cadence == "annual" else ("mon", "monthly")
    methods = re.findall(r"time: (?:\w+: )*(\w+)\b(?! over years)", about.get("cell_methods", ""))
    history, method = about.get("history", ""), "".join(methods[-1:])
    is_summed = re.search(rf"\b{step}sum", history) or re.search(
        rf"({adjective}) (total|sum|accum)", label
    )
    if not rule.is_total:
        if not is_stated and (is_summed or method == "sum"):
            total = f"{rule.scale:g} mm/{_PERIODS[cadence]}".removeprefix("1 ")
            raise ValueError(
                f"the units {field.units!r} are a rate, but the values are said to be sums "
                + (f"(if of daily means, they are in {total!r})" if step == "mon" else "of a year")
            )
    elif not is_summed and _PERIODS[cadence] not in spelled(field.units or ""):
        is_mean = method == "mean" or re.search(rf"\b{step}(mean|avg)", history)
        is_daily = re.search(r"\bdaily\b|per day|/ ?day|\brate\b", label)
        is_metres = rule.scale == 1000 and method != "sum"  # As ECMWF's are, for a day.
        if is_mean or is_daily or is_metres:
            raise ValueError(
                f"the amounts in {field.units!r} could be for a day or for a {_PERIODS[cadence]}"
            )


@cache
def to_canonical(units: str | None, quantity: Quantity, cadence: Cadence) -> Conversion:
    """How to convert. A ValueError gives the reason why it cannot be done."""
    if quantity in ("classes", "mask"):
        return Conversion("")
    if units is None:
        if quantity == "height":  # Elevation models rarely say. Other checks find feet.
            return Conversion("m")
        raise ValueError("no units are stated")
    if multiple := MULTIPLE.fullmatch(units):
        rule = to_canonical(multiple[2], quantity, cadence)
        return rule._replace(scale=float(multiple[1]) * rule.scale)
    text = spelled(units)
    if quantity == "precipitation" and text != PRECIPITATION:
        return _precipitation(text, cadence)
    target = {"temperature": "degC", "height": "m"}.get(quantity) or _canonical(text)
    try:
        return Conversion(target, *conversion(text, target))
    except ValueError:
        if quantity == "height" and parsed(text).is_compatible_with("m**2/s**2"):
            return Conversion("m", parsed(text).m_as("m**2/s**2") / _GRAVITY)
        raise


def _precipitation(text: str, cadence: Cadence) -> Conversion:
    # "Per month" means per calendar month, whatever its length.
    period = _PERIODS.get(cadence)
    total = re.sub(rf"\s*/\s*{period}$|[ .*]+{period}(\*\*|\^)?-1$", "", text)
    try:
        scale, _ = conversion(f"{total}/day", PRECIPITATION)
    except ValueError:
        return Conversion(PRECIPITATION, *conversion(text, PRECIPITATION))
    if cadence == "static" and total == text:
        raise ValueError(f"an undated total in {text!r} could be for any period")
    return Conversion(PRECIPITATION, scale, is_total=True)


def _canonical(text: str) -> str:
    if text in _CANONICAL:
        return text
    unit = parsed(text)
    if unit.dimensionless and not is_angle(unit):
        return "1" if abs(unit.m_as("") - 1) < 1e-9 else "percent"
    if unit.check("[length]/[time]"):  # Wind and water share a dimension, and nothing else.
        return "m s-1" if unit.m_as("m/s") > 0.1 else PRECIPITATION
    for name in _CANONICAL:
        with suppress(ValueError):
            conversion(text, name)
            return name
    powers = sorted(unit.to_base_units().unit_items(), key=lambda item: (-item[1], item[0]))
    symbols = [(registry().get_symbol(name), power) for name, power in powers]
    return " ".join(symbol if power == 1 else f"{symbol}{power:g}" for symbol, power in symbols)
