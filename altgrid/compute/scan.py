"""One pass over every tile of a stored grid, on a Dask cluster."""

from collections.abc import Callable
from functools import partial, reduce
from operator import add
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from distributed import Client
from numpy.typing import NDArray

from altgrid.compute.cluster import map_over
from altgrid.grid import Grid

MOST_TASKS = 128
_FEWEST_TASKS, _TILES_A_TASK = 16, 4  # One tile can take less time than scheduling it.


class Window(NamedTuple):
    lat: slice
    lon: slice

    def row_areas(self, grid: Grid) -> NDArray[np.float64]:
        """The area of one cell in each of the window's rows, in km²."""
        return grid.cell_area_km2(np.arange(self.lat.start, self.lat.stop))


def windows(array: xr.DataArray) -> list[Window]:
    """The stored chunks, so that no two tasks read or write the same one."""
    rows, columns = (
        [slice(start, min(start + chunk, size)) for start in range(0, size, chunk)]
        for size, chunk in zip(array.shape[-2:], array.encoding["chunks"][-2:], strict=True)
    )
    return [Window(row, column) for row in rows for column in columns]


def sum_over(client: Client, tiles: list[Window], work: Callable[[Window], Any], label: str) -> Any:
    """The sum of `work` over the tiles. Tasks add up their own, which bounds what comes back."""
    count = min(len(tiles), max(_FEWEST_TASKS, len(tiles) // _TILES_A_TASK), MOST_TASKS)
    batches = [tiles[first::count] for first in range(count)]
    return reduce(add, map_over(client, partial(_sum, work), batches, label))


def _sum(work: Callable[[Window], Any], tiles: list[Window]) -> Any:
    return reduce(add, map(work, tiles))


def stride_for(cells: int, most_pixels: int) -> int:
    """Every which row and column to keep, to be left with about `most_pixels` at most."""
    return int(np.ceil(np.sqrt(cells / most_pixels)))
