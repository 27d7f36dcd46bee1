"""Ground temperature by depth on xarray objects. Dask-backed input stays lazy."""

from functools import partial

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike, NDArray

from altgrid.errors import AltgridError, suggestion
from altgrid.physics.heat.ground import RANGES, Ground
from altgrid.physics.heat.solver import DAY, conduct
from altgrid.physics.heat.surface import check_forcing, surface_temperature
from altgrid.physics.heat.yearly import SPIN_UP_YEARS, Resolution, balanced_state
from altgrid.physics.labelled import Value, step_lengths
from altgrid.units import in_units

DEEPEST = 40.0  # m
# Twice the layers of a map, since a temperature near the front feels a single layer's thickness.
_RESOLUTION = Resolution(layers=48, tolerance=0.05, spin_up_cycles=10)
_CELLS_AT_A_TIME = 256


def ground_temperature(
    temperature: xr.DataArray, depths: ArrayLike = (0.5, 1, 2, 5, 10), **ground: Value
) -> xr.DataArray:
    """Ground temperature in °C at some depths, by heat conduction with freezing and thawing.

    The ground starts in balance with the mean of the first ten years, or of as many as there are.

    Parameters
    ----------
    temperature
        Daily or monthly means at the surface along `time`, for at least a year and without gaps,
        with `units`. It may have other dimensions. A place with no data at all gives NaN.
    depths
        In m below the surface, down to 40.
    **ground
        Numbers, or arrays along the other dimensions. `water` is in m³/m³ (0.2 by default), and
        the conductivities and the heat capacity follow from it. For air temperature, give an
        `offset` in K, or the n-factors `thawing_n` and `freezing_n`. docs/heat-flow.md lists all.

    Returns
    -------
    xarray.DataArray
        Means over the same time steps, with `depth` as a last dimension.

    Examples
    --------
    The yearly wave of 12 K fades with depth, and summer thaws the ground at 1 m but not at 3 m.

    >>> time = xr.date_range("2021-01-01", "2021-12-31")
    >>> wave = -2 - 12 * np.cos(2 * np.pi * np.arange(365) / 365)
    >>> surface = xr.DataArray(wave, {"time": time}, attrs={"units": "degC"})
    >>> ground = altgrid.ground_temperature(surface, depths=[0, 1, 3, 10], water=0.3)
    >>> ground.max("time").round().values
    array([10.,  2., -1., -2.], dtype=float32)
    """
    celsius = in_units(temperature, "degC", "temperature")
    days, steps = _checked_steps(celsius)
    stated = depths if isinstance(depths, xr.DataArray) else xr.DataArray(np.asarray(depths))
    levels = np.atleast_1d(_in_units(stated, "m", "depths").values).astype(float)
    if levels.ndim > 1 or not levels.size or not ((levels >= 0) & (levels <= DEEPEST)).all():
        raise AltgridError(f"`depths=` must be a list of metres between 0 and {DEEPEST:g}.")
    properties = {name: _property(name, value) for name, value in ground.items()}
    if celsius.chunks and len(celsius.chunksizes["time"]) > 1:
        celsius = celsius.chunk({dim: -1 if dim == "time" else "auto" for dim in celsius.dims})
    try:
        xr.align(celsius, *properties.values(), join="exact", copy=False)
    except ValueError as error:
        raise AltgridError(
            "The ground's properties must have the temperature's coordinates. Put them on its "
            "grid first, as with water.interp_like(temperature)."
        ) from error
    result = xr.apply_ufunc(
        partial(_block, names=list(properties), days=days, steps=steps, depths=levels),
        celsius,
        *properties.values(),
        input_core_dims=[["time"], *[[]] * len(properties)],
        output_core_dims=[["time", "depth"]],
        dask="parallelized",
        output_dtypes=[np.float32],
        dask_gufunc_kwargs={"output_sizes": {"depth": len(levels)}},
    )
    result.name = "ground_temperature"
    result.attrs = {"long_name": "ground temperature", "units": "degC"}
    depth = "depth", levels, {"standard_name": "depth", "units": "m", "positive": "down"}
    return result.assign_coords(depth=depth).transpose(*temperature.dims, ...)


def _in_units(array: xr.DataArray, units: str, name: str) -> xr.DataArray:
    return in_units(array, units, name, difference=True, assume=True)


def _property(name: str, value: Value) -> xr.DataArray:
    if name not in RANGES:
        raise AltgridError(f"The ground has no property {name!r}. {suggestion(name, RANGES)}")
    if np.ndim(value) and not isinstance(value, xr.DataArray):
        raise AltgridError(f"`{name}=` must be one number, or a DataArray with named dimensions.")
    array = xr.DataArray(value)
    if "time" in array.dims or "depth" in array.dims:
        raise AltgridError(f"`{name}=` cannot vary with time or depth. Give its mean.")
    if "kg" in str(array.attrs.get("units")):  # To pint, kg/kg and m3/m3 are the same.
        raise AltgridError(
            f"`{name}=` is by mass, and must be by volume. Multiply water in kg/kg by the dry "
            'density over 1,000 kg/m³, and set its units to "m3 m-3".'
        )
    array = _in_units(array, RANGES[name][2] or "1", name)
    if not array.chunks:
        Ground(**{name: array.values})  # Refuses a value out of range before any computing.
    return array


def _checked_steps(temperature: xr.DataArray) -> tuple[NDArray, int]:
    """The days that each time step stands for, and how many steps make a year."""
    days, monthly = step_lengths(temperature)
    dates = temperature.time.dt
    month, day, length = dates.year * 12 + dates.month, dates.day, dates.days_in_month
    month, day, length = month.values, day.values, length.values
    follows = np.diff(month) == 1
    if not monthly:
        new_month = follows & (day[:-1] == length[:-1]) & (day[1:] == 1)
        follows = new_month | ((np.diff(month) == 0) & (np.diff(day) == 1))
    if not follows.all():
        last = dates.strftime("%Y-%m-%d").values[follows.argmin()]
        raise AltgridError(
            f"The temperature skips the {'month' if monthly else 'day'} after {last}. The ground "
            "remembers every step, so fill the gap first, as with resample and interpolate_na."
        )
    steps = 12 if monthly else 360 if dates.calendar == "360_day" else 365
    if len(days) < steps:
        raise AltgridError("The temperature must cover at least a year, to start the ground from.")
    return days, steps


def _block(
    temperature: NDArray,
    *properties: NDArray,
    names: list[str],
    days: NDArray,
    steps: int,
    depths: NDArray,
) -> NDArray:
    """From (..., time) to (..., time, depth)."""
    shape = np.broadcast_shapes(temperature.shape[:-1], *(values.shape for values in properties))
    series = np.broadcast_to(temperature, (*shape, len(days))).reshape(-1, len(days))
    flat = (np.broadcast_to(values, shape).ravel() for values in properties)
    ground = Ground(**dict(zip(names, flat, strict=True)))
    gaps = np.isnan(series)
    if (gaps.any(axis=1) != gaps.all(axis=1)).any():
        raise AltgridError(
            "The temperature has gaps. The ground remembers every step, so fill them first, as "
            'with temperature.interpolate_na("time").'
        )
    check_forcing(series)
    result = np.full((*series.shape, len(depths)), np.nan, np.float32)
    known = np.flatnonzero(~gaps[:, 0])
    for start in range(0, len(known), _CELLS_AT_A_TIME):
        some = known[start : start + _CELLS_AT_A_TIME]
        result[some] = _profiles(series[some], days, steps, ground.at(some), depths)
    return result.reshape(*shape, *result.shape[1:])


def _profiles(
    series: NDArray, days: NDArray, steps: int, ground: Ground, depths: NDArray
) -> NDArray:
    """Temperatures as (cell, time, depth), solved in daily steps a year at a time."""
    years = [slice(start, start + steps) for start in range(0, len(days), steps)]
    whole = years[: min(SPIN_UP_YEARS, len(days) // steps)]
    surface = partial(_from_months if steps == 12 else _from_days, series, days, ground)
    usual = np.mean([surface(year)[:, :365] for year in whole], axis=0, dtype=float)
    columns = ground.columns(len(series))
    state = balanced_state(usual.astype(np.float32), columns, _RESOLUTION)
    parts = []
    for year in years:
        daily = np.ascontiguousarray(surface(year)[..., None], np.float32)
        settings = _RESOLUTION.faces, _RESOLUTION.tolerance, DAY
        profiles = conduct(state, daily, columns, *settings, depths)[1][0]
        starts = (np.cumsum(days[year]) - days[year]).astype(int)
        parts.append(np.add.reduceat(profiles, starts, dtype=float) / days[year, None, None])
    return np.concatenate(parts).transpose(1, 0, 2)


def _from_days(series: NDArray, days: NDArray, ground: Ground, year: slice) -> NDArray:
    offset, thawing, freezing = (
        np.reshape(values, (-1, 1))
        for values in (ground.offset, ground.thawing_n, ground.freezing_n)
    )
    shifted = series[:, year] + offset
    return shifted * np.where(shifted > 0, thawing, freezing)


def _from_months(series: NDArray, days: NDArray, ground: Ground, year: slice) -> NDArray:
    """A last year that is not whole is interpolated together with the months before it."""
    end = min(year.stop, len(days))
    twelve = slice(end - 12, end)
    forcing, lengths = series[:, twelve, None], days[twelve, None]
    daily = surface_temperature(forcing, lengths, ground, int(lengths.sum()))
    return daily[:, -int(days[year].sum()) :, 0]
