"""What the map shows of one variable: the cells in view, and the meaning of their colours."""

import math
from base64 import b64encode
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
import xarray as xr
from matplotlib import colormaps
from matplotlib.colors import to_hex
from numpy.typing import NDArray

from altgrid.grid import KM_PER_DEGREE, Bounds, Grid
from altgrid.reporting.explorer.stores import Store, flag_meanings, units_of
from altgrid.reporting.maps import Legend
from altgrid.status import Status

MOST_PIXELS = 2_000_000  # However large the screen or the grid.

_CLEAR, _NO_VALUE = "#ffffff00", "#f3ecd9"


def picture(
    store: Store, name: str, when: dict[str, Any], bounds: Bounds, width: float, fit: bool = False
) -> dict[str, Any]:
    """The cells within `bounds`, thinned to about `width` across. `when` has time and scenario.

    `values` holds a quantity. Where it has none, `classes` holds a position in `legend`.
    """
    grid, variable = store.grid, store.dataset[name]
    west, _, east, _ = bounds
    stride = max(1, math.ceil((east - west) / grid.step / width))
    rows, columns, stride = _window(grid, bounds, stride)

    def read(array: xr.DataArray) -> NDArray:
        chosen = {key: value for key, value in when.items() if key in array.dims}
        if "time" in array.dims and "time" not in variable.dims:
            chosen["time"] = array.time.values[-1]
        return array.sel(chosen).isel(lat=rows, lon=columns).values

    values = read(variable).astype("<f4")
    classes, legend = np.zeros(values.shape, np.uint8), [{"label": "No value", "colour": _CLEAR}]

    def add_class(cells: NDArray, label: str, colour: str) -> None:
        classes[cells] = len(legend)
        legend.append({"label": label, "colour": colour})

    is_flag, scale = bool(flag_meanings(variable)), None
    if name != "status":
        status = read(store.status)
        if is_flag:  # A flag that is not set says nothing of a cell without an estimate.
            values[(status != Status.ESTIMATED) & (values == 0)] = np.nan
        for value, label, colour in _classes(store.status):
            cells = (status == value) & np.isnan(values)
            if value == Status.PERMAFROST_LOST and not cells.any():  # Most products have none.
                continue
            if value != Status.ESTIMATED:
                add_class(cells, label, colour)
            elif cells.any():
                add_class(cells, "No value", _NO_VALUE)
    if is_flag:
        for value, label, colour in _classes(variable):
            add_class(values == value, label, colour)
        values[:] = np.nan
    else:
        if fit:
            limits = replace(Legend.of(variable), span=None).limits(values)
        else:
            limits = _usual_limits(store, store.bounded(name))
        scale = _scale(variable, values, *limits)
    return {
        "shape": values.shape,
        "west": grid.west + columns.start // stride * stride * grid.step,
        "north": grid.north - rows.start // stride * stride * grid.step,
        "step": stride * grid.step,
        "spacing": _describe_spacing(grid, stride),
        "values": b64encode(values.tobytes()).decode(),
        "classes": b64encode(classes.tobytes()).decode(),
        "legend": legend,
        "scale": scale,
    }


def _classes(flag: xr.DataArray) -> list[tuple[int, str, str]]:
    """Each value with its label and colour, which are those of the report."""
    styles = (Legend.of(flag).classes or {}).values()
    return [
        (value, label, _CLEAR if meaning == "outside_region" else colour)
        for (value, meaning), (label, colour) in zip(
            flag_meanings(flag).items(), styles, strict=True
        )
        if meaning != "no_class"  # The status of such cells is shown instead.
    ]


def _window(grid: Grid, bounds: Bounds, stride: int) -> tuple[slice, slice, int]:
    """The middle cell of each block in view. Blocks are fixed, so that panning keeps them."""
    west, south, east, north = bounds
    rows = np.clip((grid.north - np.array([north, south])) / grid.step, 0, grid.rows - 1)
    columns = np.clip((np.array([west, east]) - grid.west) / grid.step, 0, grid.columns - 1)
    cells = (np.ptp(rows) + 1) * (np.ptp(columns) + 1)
    stride = max(min(stride, *grid.shape), math.ceil(math.sqrt(cells / MOST_PIXELS)))

    def middles(ends: NDArray, size: int) -> slice:
        first, last = int(min(ends[0], size - stride) // stride), int(ends[1] // stride)
        return slice(first * stride + stride // 2, (last + 1) * stride, stride)

    return middles(rows, grid.rows), middles(columns, grid.columns), stride


def _describe_spacing(grid: Grid, stride: int) -> str:
    km = round(stride * grid.step * KM_PER_DEGREE, 1)
    if stride == 1:
        return f"Every cell is shown. Each is {km:g} km from north to south."
    return f"Thinned to one cell in {stride**2}, {km:g} km apart. Zoom in to see every cell."


@lru_cache(maxsize=256)
def _usual_limits(store: Store, name: str) -> tuple[float, float]:
    """From the first and last years, so that a colour means the same in every year and view."""
    variable = store.dataset[name]
    rows, columns, _ = _window(store.grid, store.grid.bounds, max(store.grid.shape) // 300 + 1)
    sample = variable.isel(lat=rows, lon=columns)
    ends = [sample.isel(time=end, missing_dims="ignore").values for end in (0, -1)]
    return Legend.of(variable).limits(np.array(ends, float))


def _scale(variable: xr.DataArray, values: NDArray, low: float, high: float) -> dict[str, Any]:
    colours = colormaps[Legend.of(variable).colours]
    return {
        "palette": [to_hex(colour) for colour in colours(np.linspace(0, 1, 128))],
        "low": low,
        "high": high,
        "below": bool((values < low).any()),
        "above": bool((values > high).any()),
        "units": units_of(variable),
    }
