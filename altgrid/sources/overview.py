"""What an ingested input holds within the grid, read in bounded memory."""

from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.typing import NDArray

from altgrid.grid import Grid
from altgrid.sources.crop import outline
from altgrid.sources.layer import Layer
from altgrid.sources.steps import STEPS_A_YEAR

_BLOCK_VALUES = 2**23
_PICTURE_CELLS = 900


@dataclass(frozen=True)
class Overview:
    least: float
    greatest: float
    missing: float  # The share of cells, in the steps that have any data.
    x: NDArray  # Of the thinned `picture`.
    y: NDArray
    picture: NDArray  # (y, x): the mean over time.
    years: range
    series: NDArray  # (year, step): the mean over the cells.


def overview(layer: Layer, grid: Grid) -> Overview:
    edge_x, edge_y = outline(grid, layer.crs)
    rows, columns = _within(layer.y, edge_y), _within(layer.x, edge_x)
    years = range(layer.years[0], layer.years[-1] + 1) if layer.years else range(1)
    steps = STEPS_A_YEAR[layer.cadence]
    thin = -(-max(len(rows), len(columns)) // _PICTURE_CELLS)
    side = thin * max(1, int(np.sqrt(_BLOCK_VALUES / steps)) // thin)
    depth = max(1, _BLOCK_VALUES // (steps * min(side, len(rows)) * min(side, len(columns))))

    # Sums, then counts of valid values.
    by_step = np.zeros((2, len(years), steps))
    by_cell = np.zeros((2, len(rows[::thin]), len(columns[::thin])))
    least, greatest = np.nan, np.nan
    starts = range(0, len(years), depth), range(0, len(rows), side), range(0, len(columns), side)
    for year, row, column in product(*starts):
        down, across = rows[row : row + side], columns[column : column + side]
        window = slice(down.start, down.stop), slice(across.start, across.stop)
        block = layer.read(years[year : year + depth], *window)
        least = np.fmin(least, np.fmin.reduce(block, None))
        greatest = np.fmax(greatest, np.fmax.reduce(block, None))
        valid = ~np.isnan(block)
        block[~valid] = 0
        for kind, values in enumerate((block, valid)):
            by_step[kind, year : year + depth] += values.sum(axis=(2, 3))
            part = values[:, :, ::thin, ::thin].sum(axis=(0, 1))
            by_cell[kind, row // thin :, column // thin :][: len(part), : part.shape[1]] += part

    counts = by_step[1][by_step[1] > 0]
    missing = 1 - counts.mean() / (len(rows) * len(columns)) if counts.size else 1.0
    with np.errstate(invalid="ignore"):
        picture, series = by_cell[0] / by_cell[1], by_step[0] / by_step[1]
    x, y = layer.x[columns[::thin]], layer.y[rows[::thin]]
    return Overview(float(least), float(greatest), float(missing), x, y, picture, years, series)


def _within(centres: NDArray, edges: NDArray) -> range:
    """The cells whose centres lie between the edges, or all if that leaves too few to draw."""
    start, stop = np.searchsorted(centres, [edges.min(), edges.max() + 1e-9])
    return range(start, stop) if stop - start > 1 else range(centres.size)
