"""Tiles of the grid, and moving values between a tile's cells and its square."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from numpy.typing import NDArray

from altgrid.grid import Grid
from altgrid.kernels import kernel

_YEARS_IN_CACHE = 8


@dataclass(frozen=True)
class Tile:
    grid: Grid
    size: int
    row: int
    column: int

    @cached_property
    def positions(self) -> NDArray:
        """Where its cells lie in its flattened square.

        They are in Z order, so that any 64 in a run are close neighbours.
        """
        down, across = _in_z_order(self.size)
        inside = self.grid.contains(down + self.row * self.size, across + self.column * self.size)
        return (down * self.size + across)[inside]

    def cells(self) -> tuple[NDArray, NDArray]:
        """The grid's rows and columns at `positions`."""
        down = self.positions // self.size
        across = self.positions - down * self.size
        return down + self.row * self.size, across + self.column * self.size

    def cell_areas(self) -> NDArray:
        rows = np.arange(self.size) + self.row * self.size
        return self.grid.cell_area_km2(rows)[self.positions // self.size]


def z_order(down: NDArray, across: NDArray) -> NDArray:
    """The order along a Z-shaped curve of cells whose 16-bit rows and columns these are."""
    return np.argsort(2 * _spread_bits()[down] + _spread_bits()[across])


@cache
def _spread_bits() -> NDArray:
    numbers = np.arange(2**16, dtype=np.uint32)
    return np.bitwise_or.reduce([(numbers >> bit & 1) << 2 * bit for bit in range(16)])


@cache
def _in_z_order(size: int) -> tuple[NDArray, NDArray]:
    return np.divmod(z_order(*np.divmod(np.arange(size * size), size)), size)


def yearly_squares(blank: NDArray, positions: NDArray, values: NDArray) -> Iterator[NDArray]:
    """`blank` with each year of (cell, year) `values` at `positions`. Its memory is reused."""
    values = np.ascontiguousarray(values)
    squares = np.tile(blank, (min(_YEARS_IN_CACHE, values.shape[1]), 1))
    for first in range(0, values.shape[1], len(squares)):
        some = squares[: values.shape[1] - first]
        _scatter(some, positions, values, first)
        yield from some


def series_at(squares: NDArray, positions: NDArray) -> NDArray:
    """(position, year) from (year, ...), several times faster than NumPy turns an array round."""
    values = np.empty((len(positions), len(squares)), squares.dtype)
    _gather(np.require(squares, None, ["C", "W"]).reshape(len(squares), -1), positions, values)
    return values


@kernel
def _gather(squares: NDArray, positions: NDArray, values: NDArray) -> None:
    for first in range(0, len(positions), 256):
        places, rows = positions[first : first + 256], values[first : first + 256]
        for year in range(len(squares)):
            for cell in range(len(places)):
                rows[cell, year] = squares[year, np.uintp(places[cell])]


@kernel
def _scatter(squares: NDArray, positions: NDArray, values: NDArray, first_year: int) -> None:
    """`squares[year, positions] = values[:, first_year + year]`, a cacheful of cells at a time."""
    for first in range(0, len(positions), 64):
        places, rows = positions[first : first + 64], values[first : first + 64]
        for year in range(len(squares)):
            square, column = squares[year], np.uintp(first_year + year)
            for cell in range(len(places)):
                square[np.uintp(places[cell])] = rows[cell, column]
