"""Values that cannot be real, and the likely reason for them."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from altgrid.config.inputs import Cadence, Source

# A little beyond the records, in canonical units.
_TEMPERATURE = (-100.0, 90.0)
_HEIGHT = (-11_000.0, 9_000.0)
WETTEST_DAY = 2000
_MOST_RAIN = {"daily": WETTEST_DAY, "monthly": 330, "normal": 330, "annual": 80, "static": 80}
_PACKING_NOISE = -0.01  # mm/day of rain, which is taken as none
_HUGE = 1e19
_USUAL_FILLS = np.array(
    [-99999, -32768, -32767, -9999.9, -9999, -999.9, -999, 9999, 32767, 65535, 99999], "f4"
)


def possible_range(source: Source, units: str, cadence: Cadence) -> tuple[float, float]:
    if source.quantity == "precipitation":
        return _PACKING_NOISE, _MOST_RAIN[cadence]
    if source.quantity == "height":
        return _HEIGHT
    if _is_yes_or_no(source):
        return 0, 1
    return _TEMPERATURE if units == "degC" else (-_HUGE, _HUGE)


def _is_yes_or_no(source: Source) -> bool:
    is_untested = source.quantity == "classes" and getattr(source.raster, "values", None) is None
    return source.name == "mask.permafrost" and is_untested


def looks_like_fill(source: Source, stored: ArrayLike) -> NDArray[np.bool_]:
    """Whether the least or greatest stored numbers of steps are marks for missing data."""
    if source.name == "soil.map" or getattr(source.raster, "values", None) is not None:
        return np.zeros(np.shape(stored), bool)  # Only the listed codes count.
    return (np.abs(stored) > _HUGE) | np.isin(stored, _USUAL_FILLS)


def remedy(source: Source, stored: float, value: float, units: str) -> str:
    """What to do about an impossible value."""
    nodata = f"it marks missing data, add nodata = {np.float32(stored)!s}"
    if looks_like_fill(source, stored):
        return f"If {nodata}."
    if _is_yes_or_no(source):
        return (
            "A permafrost map with codes other than 0 and 1 needs those that mean permafrost, as "
            'in values = [1], or source = "zou-2017" for that map.'
        )
    if units == "degC" and 170 < value < 360:
        return 'That looks like kelvin: if so, add units = "K".'
    if units == "degC" and -360 < value < -190:
        return 'That looks like Celsius labelled as kelvin: if so, add units = "degC".'
    return f"State the true `units` or `scale` in the run file or, if {nodata}."
