"""The one vocabulary of units: how people spell them, and how to convert between them."""

import re
import unicodedata
from functools import cache
from typing import TYPE_CHECKING, Any

from altgrid.errors import AltgridError

if TYPE_CHECKING:
    from xarray import DataArray


def _degrees(names: str) -> list[str]:
    """A temperature scale's names, alone and with "degree" before or after."""
    words = ("", "o", "deg", "degree", "degrees")
    return [text for name in names.split() for word in words for text in (word + name, name + word)]


_CELSIUS = [*_degrees("c celsius centigrade"), "celsiusscale", "摄氏度"]
_KELVIN = _degrees("k kelvin kelvins")
_DEGREES = [*_CELSIUS, *_KELVIN, "deg", "degree", "degrees"]
SPELLINGS: dict[str, list[str]] = {
    "degC": _CELSIUS,
    "K": _KELVIN,
    "degF": _degrees("f fahrenheit"),
    "K day": [scale + day for scale in _DEGREES for day in ("d", "day", "days")],
    "m": ["m", "metre", "metres", "meter", "meters", "masl", "gpm", "米"],
    "cm": ["cm", "centimetre", "centimetres", "centimeter", "centimeters", "厘米"],
    "mm": ["mm", "millimetre", "millimetres", "millimeter", "millimeters", "毫米"],
    "km": ["km", "kilometre", "kilometres", "kilometer", "kilometers"],
    "ft": ["ft", "foot", "feet", "footus", "ussurveyfoot"],
    "percent": ["%", "percent", "pct"],
    "1": ["1", "fraction", "dimensionless", "unitless", "none", "-", "~", "(0-1)"],
    "W m-1 K-1": ["w/mk", "w/(mk)"],  # Which pint would read as watts per millikelvin.
}  # fmt: skip
"""For each unit, what else it is called: in lower case, without spaces, dots or underscores."""

_UNIT_OF = {spelling: unit for unit, spellings in SPELLINGS.items() for spelling in spellings}
_WORDS = (
    (r"\s*(of water( equivalent)?|w\.e\.)", ""),
    (r"^mm\b", "mm"),
    (r"\bdays?\b", "day"),
    (r"\b(months?|mon|mth|mo)\b", "month"),
    (r"\b(years?|yr)\b|(?<=[/ ])a\b", "year"),
    (r"\s+per\s+", "/"),
)
MULTIPLE = re.compile(
    r"\s*(0\.\d*[1-9]\d*|[1-9]\d*(?:\.\d+)?(?:e[-+]?\d\d?)?)\s*(?!e[-+]?\d)([^\W\d_].*|[°%].*)"
)
"""Units that start with a factor, such as "0.1 mm": the factor, and the rest."""
# These spare the half second that pint takes to load.
_COMMON = {
    ("K", "degC"): (1.0, -273.15), ("cm", "m"): (0.01, 0.0), ("mm", "m"): (0.001, 0.0),
    ("percent", "1"): (0.01, 0.0), ("1", "percent"): (100.0, 0.0),
}  # fmt: skip


def spelled(units: str) -> str:
    """Units with the usual variants of spelling made uniform.

    >>> spelled("Celsius degree"), spelled("mm per Month")
    ('degC', 'mm/month')
    """
    text = unicodedata.normalize("NFKC", units.replace("º", "°")).replace("−", "-").strip()
    for pattern, replacement in _WORDS:
        text = re.sub(pattern, replacement, text, flags=re.IGNORECASE)
    letters = re.sub(r"[\s_.*·]|-(?=[a-z])", "", text.lower().replace("°", "deg"))
    return _UNIT_OF.get(letters, text)


@cache
def conversion(units: str, wanted: str) -> tuple[float, float]:
    """The scale, and then the offset, that bring a value to the `wanted` units.

    A ValueError gives the reason why it cannot be done. A kilogram of water on a square metre is
    a millimetre where a rate in mm/day is wanted.

    >>> conversion("0.1 K", "degC")
    (0.1, -273.15)
    """
    if multiple := MULTIPLE.fullmatch(units):
        scale, offset = conversion(multiple[2], wanted)
        return float(multiple[1]) * scale, offset
    pair = spelled(units), spelled(wanted)
    if pair[0] == pair[1]:
        return 1.0, 0.0
    if pair in _COMMON:
        return _COMMON[pair]
    given, target = map(parsed, pair)
    try:
        if pair[1] == "mm/day" and given.check("[mass]/[area]/[time]"):
            given = given / parsed("kg/L")
        if is_angle(given) != is_angle(target):  # Pint takes an angle for a plain number.
            raise TypeError
        offset = registry().Quantity(0.0, given.units).m_as(target.units)
        return float(f"{given.m_as(target.units) - offset:.12g}"), float(f"{offset:.15g}")
    except TypeError as error:  # Pint's errors of dimension are of this kind too.
        raise ValueError(f"the units {units!r} cannot be converted to {wanted}") from error


def in_units(
    array: "DataArray", wanted: str, name: str, *, difference: bool = False, assume: bool = False
) -> "DataArray":
    """An array in the `wanted` units, by its `units` attribute. A lazy array stays lazy.

    `name` is what an error calls it. A `difference` of temperatures gets no offset. An array that
    states no units is refused, unless `assume` says that it is then in the wanted ones.

    >>> import xarray as xr
    >>> float(in_units(xr.DataArray(24.0, attrs={"units": "%"}), "1", "water"))
    0.24
    """
    stated = str(array.attrs.get("units") or "").strip()
    try:
        if not (stated or assume):
            raise ValueError("no units are stated")
        scale, offset = conversion(stated or wanted, wanted)
    except ValueError as error:
        raise AltgridError(
            f'{name}: {error}. Set its attrs["units"] to the units that its values are in: '
            f'"{wanted}", or others of that kind.'
        ) from error
    converted = array if scale == 1 else array * scale
    if offset and not difference:
        converted = converted + offset
    return converted.assign_attrs(array.attrs | {"units": wanted})


def is_angle(unit: Any) -> bool:
    return "radian" in str(unit.to_root_units().units)


@cache
def parsed(text: str) -> Any:
    """Pint's quantity for one of a unit written as in UDUNITS, such as "kg m-2 s-1"."""
    # Pint would take the e of "1e-3" for an electron's charge.
    expression = re.sub(r"(?<=[A-Za-z])(?<!\de)(-?\d)(?!\d)", r"**\1", text)
    expression = re.sub(r"\.(?=[A-Za-z])", " ", expression)
    try:
        return registry().Quantity(1.0, registry().parse_units(expression))
    except Exception as error:  # Pint passes on whatever its tokenizer raises.
        raise ValueError(f"the units {text!r} are not understood") from error


@cache
def registry() -> Any:
    import pint  # Takes half a second, which values in the wanted units never pay.

    return pint.UnitRegistry()
