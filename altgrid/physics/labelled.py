"""The physics on xarray objects. Dask-backed input stays lazy."""

from collections.abc import Callable
from typing import Literal

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from altgrid.errors import AltgridError
from altgrid.physics import thaw
from altgrid.physics.defaults import DAILY_SPREAD
from altgrid.physics.degree_days import season_sums
from altgrid.physics.seasons import sum_by_season

Value = xr.DataArray | float
Winter = Literal["before", "after"]

_CELSIUS = {"degc", "°c", "c", "celsius", "degreec", "degreesc", "degreecelsius", "degreescelsius"}
_KELVIN = {"k", "kelvin", "degk"}


def thawing_degree_days(
    temperature: xr.DataArray, daily_spread: float = DAILY_SPREAD
) -> xr.DataArray:
    """Degree days above 0 °C in each calendar year, from daily or monthly means along `time`.

    Daily means are summed exactly. Monthly means allow for days on the other side of 0 °C, which
    scatter by `daily_spread` kelvin; 0 gives the plain sum. An incomplete year is NaN.

    >>> time = xr.date_range("2021-01-01", "2021-12-31")
    >>> two_degrees = xr.DataArray(np.full(365, 2.0), {"time": time}, attrs={"units": "degC"})
    >>> thawing_degree_days(two_degrees).values
    array([730.])
    """
    result = _degree_days(temperature, 1, daily_spread, first_month=1, year_shift=0)
    return _named(result, "ddt", "thawing degree days", "K day")


def freezing_degree_days(
    temperature: xr.DataArray, daily_spread: float = DAILY_SPREAD, winter: Winter = "before"
) -> xr.DataArray:
    """Degree days below 0 °C from July to June, as a positive number.

    Each year gets the winter `"before"` its thaw, or the one `"after"`. Otherwise this works as
    `thawing_degree_days` does.
    """
    if winter not in ("before", "after"):
        raise AltgridError(f'winter is {winter!r}. Use "before" or "after".')
    result = _degree_days(temperature, -1, daily_spread, 7, year_shift=int(winter == "before"))
    return _named(result, "ddf", "freezing degree days", "K day")


def stefan(
    ddt: Value, conductivity: Value, density: Value, water: Value, unfrozen_water: Value = 0.0
) -> xr.DataArray:
    """Stefan's thaw depth in m: the simplest estimate, which ignores the heat that warms the soil.

    `conductivity` is of the thawed soil in W/m/K, `density` is dry, in kg/m³, and water is in kg
    per kg of dry soil.

    >>> round(float(stefan(752.6, 0.75, 779, 0.24, 0.06)), 3)
    1.443
    """
    depth = _elementwise(thaw.stefan, ddt, conductivity, density, water - unfrozen_water)
    return _named(depth, "stefan", "thaw depth by Stefan's equation", "m")


def ttop(
    ddt: Value,
    ddf: Value,
    thawed_conductivity: Value,
    frozen_conductivity: Value,
    days: Value = 365,
) -> xr.DataArray:
    """Temperature at the top of permafrost in °C. Above 0 °C the climate sustains none.

    >>> round(float(ttop(1048.6, 1778.6, 1.2, 1.6)), 3)
    -2.718
    """
    top = _elementwise(thaw.ttop, ddt, ddf, thawed_conductivity, frozen_conductivity, days)
    return _named(top, "ttop", "temperature at the top of permafrost", "degC")


def kudryavtsev(
    mean: Value,
    amplitude: Value,
    thawed_conductivity: Value,
    frozen_conductivity: Value,
    heat_capacity: Value,
    density: Value,
    water: Value,
    unfrozen_water: Value = 0.0,
) -> xr.DataArray:
    """Kudryavtsev's thaw depth in m, which allows for stored heat and for the cold below.

    `mean` (°C, unless its units say kelvin) and `amplitude` (K, half the range) describe the
    ground surface's yearly wave. `heat_capacity` is of the thawed soil, in J/m³/K. The depth is
    NaN where there is no permafrost.

    >>> round(float(kudryavtsev(-2, 12, 1.2, 1.6, 2.2e6, 1300, 0.2)), 3)
    1.252
    """
    if isinstance(mean, xr.DataArray) and "units" in mean.attrs:
        mean = mean - _freezing_point(mean)
    soil = (
        thawed_conductivity,
        frozen_conductivity,
        heat_capacity,
        density,
        water - unfrozen_water,
    )
    depth = _elementwise(thaw.kudryavtsev, mean, amplitude, *soil)
    return _named(depth, "kudryavtsev", "thaw depth by Kudryavtsev's equation", "m")


def _named(result: xr.DataArray, name: str, long_name: str, units: str) -> xr.DataArray:
    result.name, result.attrs = name, {"long_name": long_name, "units": units}
    return result


def _elementwise(kernel: Callable[..., NDArray], *values: Value) -> xr.DataArray:
    def flat(*blocks: NDArray) -> NDArray:  # One compiled signature serves every shape.
        spread = np.broadcast_arrays(*blocks)
        return kernel(*(np.array(block, float).reshape(-1, 1) for block in spread)).reshape(
            spread[0].shape
        )

    arrays = [xr.DataArray(value) for value in values]
    return xr.apply_ufunc(flat, *arrays, dask="parallelized", output_dtypes=[float])


def _freezing_point(temperature: xr.DataArray) -> float:
    units = temperature.attrs.get("units")
    spelling = str(units).lower().replace("_", "").replace(" ", "")
    if spelling not in _CELSIUS | _KELVIN:
        raise AltgridError(
            f'The temperature has units {units!r}. Set attrs["units"] to "degC" or "K".'
        )
    return 273.15 if spelling in _KELVIN else 0.0


def _step_lengths(temperature: xr.DataArray) -> tuple[NDArray, bool]:
    """The days that each time step stands for, and whether the steps are months."""
    if "time" not in temperature.indexes or temperature.time.dtype.kind not in "MO":
        raise AltgridError("The temperature needs a dimension named time, with dates.")
    dates = temperature.time.dt
    months = dates.year.values * 12 + dates.month.values
    if (np.diff(months * 31 + dates.day.values) <= 0).any():
        raise AltgridError(
            "The temperature's dates must rise, with at most one value a day. Sort them, and "
            'average hourly data first: temperature.resample(time="D").mean().'
        )
    if (np.diff(months) > 0).all():
        return dates.days_in_month.values.astype(float), True
    return np.ones(months.size), False


def _degree_days(
    temperature: xr.DataArray, sign: int, spread: float, first_month: int, year_shift: int
) -> xr.DataArray:
    zero = _freezing_point(temperature)
    days, monthly = _step_lengths(temperature)
    dates = temperature.time.dt
    year_of = dates.year.values
    years, season = np.unique(year_of), year_of - (dates.month.values < first_month) + year_shift
    # A season is whole when the steps of each of its twelve months add up to that month.
    months_seen = np.bincount(season, days / dates.days_in_month.values, minlength=years[-1] + 1)

    def block_sums(block: NDArray, steps: slice) -> NDArray:
        flat = np.ascontiguousarray(block, dtype).reshape(len(block), -1)
        local = np.unique(season[steps], return_inverse=True)[1]
        sums = season_sums(flat, days[steps], local, zero, sign, float(spread) if monthly else 0.0)
        return sums.reshape(-1, *block.shape[1:])

    series = temperature.transpose("time", ...)
    dtype = np.result_type(series.dtype, np.float32)
    whole = [int(year) if np.isclose(months_seen[year], 12) else None for year in years]
    sums = sum_by_season(block_sums, series.data, season, whole, dtype)
    stamps = xr.date_range(
        f"{years[0]:04d}", f"{years[-1]:04d}", freq="YS", calendar=dates.calendar
    )[years - years[0]]
    coords = {name: coord for name, coord in series.coords.items() if "time" not in coord.dims}
    result = xr.DataArray(sums, {"time": stamps, **coords}, series.dims)
    return result.transpose(*temperature.dims)
