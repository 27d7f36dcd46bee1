"""A compact set of places, and where they fall in each input."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from altgrid.forcing.regrid import add_regridded, fractional_index
from altgrid.grid import Grid
from altgrid.sources.crop import project
from altgrid.sources.layer import Layer

COMMON_YEAR = range(2001, 2002)  # Stands in where nothing varies by year.


@dataclass(frozen=True)
class Footprint:
    """The window of a layer that some places need, and their fractional indices in it."""

    rows: slice
    columns: slice
    y: NDArray
    x: NDArray
    index: NDArray | None = None  # In the flattened window, if each place is a cell's centre.

    @property
    def shape(self) -> tuple[int, int]:
        return self.rows.stop - self.rows.start, self.columns.stop - self.columns.start

    @property
    def size(self) -> int:
        return math.prod(self.shape)


class Places:
    """Places at `lat[rows]`, `lon[columns]`. Cells of a grid share their few coordinates."""

    def __init__(self, lat: NDArray, lon: NDArray, rows: NDArray, columns: NDArray) -> None:
        self._lat, self._lon, self._rows, self._columns = lat, lon, rows, columns
        self._footprints: dict[tuple, Footprint] = {}
        self._statics: dict[tuple[str, bool], NDArray[np.float32]] = {}

    @classmethod
    def of_cells(cls, grid: Grid, rows: NDArray, columns: NDArray) -> "Places":
        top, left = rows.min(), columns.min()
        lat = grid.lat_of(np.arange(top, rows.max() + 1))
        lon = grid.lon_of(np.arange(left, columns.max() + 1))
        return cls(lat, lon, rows - top, columns - left)

    def __len__(self) -> int:
        return len(self._rows)

    @cached_property
    def by_row(self) -> NDArray:
        """The places' numbers, row after row."""
        narrow = self._rows.astype(np.min_scalar_type(len(self._lat)))  # Sorts in linear time.
        return np.argsort(narrow, kind="stable")

    def footprint(self, layer: Layer, nearest: bool = False) -> Footprint:
        geometry = (layer.crs, layer.x.tobytes(), layer.y.tobytes(), nearest)
        if geometry not in self._footprints:
            self._footprints[geometry] = self._locate(layer, nearest)
        return self._footprints[geometry]

    def static(self, layer: Layer, nearest: bool = False) -> NDArray[np.float32]:
        """The values of a layer that has no time axis."""
        if (layer.name, nearest) not in self._statics:
            self._statics[layer.name, nearest] = self._regridded(layer, nearest)
        return self._statics[layer.name, nearest]

    def _regridded(self, layer: Layer, nearest: bool) -> NDArray[np.float32]:
        footprint = self.footprint(layer, nearest)
        window = layer.read(COMMON_YEAR, footprint.rows, footprint.columns)[0, 0]
        if footprint.index is not None:
            return window.ravel()[footprint.index]
        values, start = np.empty((len(self), 1), np.float32), np.zeros(len(self), np.float32)
        source = np.array(window[..., None], np.float32, order="C")
        add_regridded(values, start, np.arange(len(self)), source, footprint.y, footprint.x)
        return values[:, 0]

    def _locate(self, layer: Layer, nearest: bool) -> Footprint:
        if layer.crs is None:
            rows, y = _window(layer.y, self._lat, nearest)
            columns, x = _window(layer.x, self._lon, nearest)
            are_centres = (y % 1 == 0).all() and (x % 1 == 0).all()
            y, x = y.take(self._rows), x.take(self._columns)
            index = (y * (columns.stop - columns.start) + x).astype(int) if are_centres else None
            return Footprint(rows, columns, y, x, index)
        east, north = project(self._lon[self._columns], self._lat[self._rows], layer.crs)
        (rows, y), (columns, x) = _window(layer.y, north, nearest), _window(layer.x, east, nearest)
        return Footprint(rows, columns, y, x)


def _window(centres: NDArray, targets: NDArray, nearest: bool) -> tuple[slice, NDArray]:
    position = fractional_index(centres, targets)
    if nearest:
        position = np.floor(position + 0.5)
    inside = position[~np.isnan(position)]
    first, last = (int(inside.min()), int(np.ceil(inside.max()))) if inside.size else (0, 0)
    return slice(first, last + 1), position - first


def neighbourhoods(rows: NDArray, columns: NDArray, size: int = 256) -> Iterator[NDArray]:
    """Indices of scattered cells, in groups compact enough to read a window for."""
    _, square = np.unique(np.stack([rows // size, columns // size]), axis=1, return_inverse=True)
    for number in np.unique(square):
        yield np.flatnonzero(square == number)
