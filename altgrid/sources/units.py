"""From the units of a file to the one unit in which altgrid keeps each quantity."""

import re
from functools import cache
from typing import Any, NamedTuple

from altgrid.config.inputs import Cadence, Quantity

PRECIPITATION = "mm/day"
_GRAVITY = 9.80665  # m/s², by which ECMWF defines geopotential height
_CANONICAL = (
    "degC", "m", "K day", "W m-2", "J m-2", "kg m-2", "kg m-3", "kg m-2 s-1", "Pa", "day", "1",
    "percent", "degree", PRECIPITATION, "m s-1",
)  # fmt: skip
_FIXED = {"temperature": "degC", "precipitation": PRECIPITATION, "height": "m"}
_SPELLINGS = (
    (r"^(deg(rees?)?[ _.]*c(elsius|entigrade)?|celsius(_scale)?|°\s*c|℃|c)$", "degC"),
    (r"^(deg(rees?)?[ _.]*k(elvin)?|°\s*k|kelvins?|k)$", "K"),
    (r"^(deg(rees?)?[ _.]*f(ahrenheit)?|fahrenheit|°\s*f|f)$", "degF"),
    (r"^(deg(rees?)?[ _]?c?|°c|℃|k)[ _.*·-]*d(ays?)?$", "K day"),
    (r"^(\(0 ?- ?1\)|fraction|dimensionless|unitless|none|-|~)$", "1"),
    (r"^(gpm|m a\.?s\.?l\.?|met(er|re)s?)$", "m"),
    (r"\s*(of water( equivalent)?|w\.e\.)", ""),
    (r"^%$", "percent"),
    (r"^mm\b", "mm"),
    (r"\bdays?\b", "day"),
    (r"\b(months?|mon|mo)\b", "month"),
    (r"\b(years?|yr)\b|(?<=[/ ])a\b", "year"),
    (r"\s+per\s+", "/"),
)


class Conversion(NamedTuple):
    """canonical = value x scale + offset, then divided by the step's days if it is a total."""

    units: str
    scale: float = 1.0
    offset: float = 0.0
    is_total: bool = False


def spelled(units: str) -> str:
    """Units with the usual variants of spelling made uniform."""
    units = units.strip()
    for pattern, replacement in _SPELLINGS:
        units = re.sub(pattern, replacement, units, flags=re.IGNORECASE)
    return units


@cache
def conversion(units: str | None, quantity: Quantity, cadence: Cadence) -> Conversion:
    """How to convert. A ValueError gives the reason why it cannot be done."""
    if quantity in ("classes", "mask"):
        return Conversion("")
    if units is None:
        if quantity == "height":  # Elevation models rarely say, and the range check finds feet.
            return Conversion("m")
        raise ValueError("no units are stated")
    text = spelled(units)
    if text == _FIXED.get(quantity) or (quantity == "other" and text in _CANONICAL):
        return Conversion(text)
    if quantity == "precipitation":
        return _precipitation(text, cadence)
    unit = _parse(text)
    if quantity == "height" and unit.is_compatible_with("m**2/s**2"):
        return Conversion("m", unit.m_as("m**2/s**2") / _GRAVITY)
    target = _FIXED.get(quantity) or _canonical(unit)
    if not unit.is_compatible_with(_parse(target)):
        raise ValueError(f"{units!r} is not a unit of {quantity}")
    offset = _registry().Quantity(0.0, unit.units).m_as(_parse(target).units)
    return Conversion(target, float(f"{unit.m_as(_parse(target).units) - offset:.12g}"), offset)


def _precipitation(text: str, cadence: Cadence) -> Conversion:
    # "Per month" means per calendar month, whatever its length.
    period = {"monthly": "month", "normal": "month", "annual": "year", "static": "year"}.get(
        cadence
    )
    total = re.sub(rf"\s*/\s*{period}$|[ .*]+{period}(\*\*|\^)?-1$", "", text)
    unit = _parse(total)
    for depth in (unit, unit / _parse("kg/L")) if not unit.check("[temperature]") else ():
        if depth.check("[length]/[time]"):
            return Conversion(PRECIPITATION, depth.m_as("mm/day"))
        if depth.check("[length]"):
            if cadence == "static" and total == text:
                raise ValueError(f"an undated total in {text!r} could be for any period")
            return Conversion(PRECIPITATION, depth.m_as("mm"), is_total=True)
    raise ValueError(f"{text!r} is not a unit of precipitation")


def _canonical(unit: Any) -> str:
    if unit.dimensionless:
        if "radian" in str(unit.to_root_units().units):
            return "degree"
        return "1" if abs(unit.m_as("") - 1) < 1e-9 else "percent"
    if unit.check("[length]/[time]"):  # Wind and water share a dimension, and nothing else.
        return "m s-1" if unit.m_as("m/s") > 0.1 else PRECIPITATION
    fitting = (name for name in _CANONICAL if unit.is_compatible_with(_parse(name)))
    powers = sorted(unit.to_base_units().unit_items(), key=lambda item: (-item[1], item[0]))
    symbols = (f"{_registry().get_symbol(name)}{f'{n:g}' * (n != 1)}" for name, n in powers)
    return next(fitting, " ".join(symbols))


@cache
def _parse(text: str) -> Any:
    """One of a unit written as in UDUNITS, such as "kg m-2 s-1" or "mm.hr-1"."""
    expression = re.sub(r"(?<=[A-Za-z])(-?\d)(?!\d)", r"**\1", text)
    expression = re.sub(r"\.(?=[A-Za-z])", " ", expression)
    try:
        return _registry().Quantity(1.0, _registry().parse_units(expression))
    except Exception as error:  # Pint passes on whatever its tokenizer raises.
        raise ValueError(f"the units {text!r} are not understood") from error


@cache
def _registry() -> Any:
    import pint  # Takes half a second, which inputs in canonical units never pay.

    return pint.UnitRegistry()
