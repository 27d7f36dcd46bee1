"""The one pass over a product and its trends that gives the report all that it shows of them."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from distributed import Client
from numpy.typing import ArrayLike, NDArray

from altgrid.compute.scan import Window, stride_for, sum_over, windows
from altgrid.grid import Grid
from altgrid.model.sphere import nearest, to_space
from altgrid.reporting import maps, slider
from altgrid.status import Status
from altgrid.store.product import Product

_SHOWN_ELSEWHERE = ("alt", "status", "extrapolation", "elevation")
_TRENDS = ("trend", "mean", "sen_slope", "change_year", "magt_slope")

Pieces = dict[Hashable, NDArray]


@dataclass(frozen=True)
class Views:
    """What the report needs of the grids, at a size that does not depend on theirs."""

    coarse: xr.Dataset  # the last year's status, on the slider's grid
    yearly: slider.Cells
    latest: xr.Dataset  # fine, of the last year
    trends: xr.Dataset  # fine, and empty if there are none
    distance_km: NDArray | None  # fine: from each mapped cell to the nearest observation
    area_km2: dict[Status, float]  # These three are exact, and of the last year.
    extrapolated_km2: float
    mean_alt: float

    @classmethod
    def read(cls, client: Client, product: Product, trends: xr.Dataset | None) -> "Views":
        dataset, size = product.dataset, product.grid.rows * product.grid.columns
        pixels = min(slider.MOST_PIXELS, slider.MOST_VALUES // len(product.years))
        fine, coarse = stride_for(size, maps.MOST_PIXELS), stride_for(size, pixels)
        last = dataset.isel(time=-1).drop_vars("elevation", errors="ignore")
        trends = xr.Dataset() if trends is None else trends[[n for n in _TRENDS if n in trends]]
        yearly = _thinned(dataset[slider.variables(dataset)], coarse)
        work = partial(_read_tile, last, trends, yearly, product.grid, fine)
        tiles, totals, latest, changes, status, cells = zip(
            *sum_over(client, windows(dataset.alt), work, "Maps"), strict=True
        )
        *areas, extrapolated, volume = np.sum(totals, axis=0)
        mapped = areas[Status.ESTIMATED]
        newest = _mosaic(last, fine, tiles, latest)
        return cls(
            _mosaic(last[["status"]], coarse, tiles, status),
            slider.Cells.joined(cells),
            newest,
            _mosaic(trends, fine, tiles, changes),
            None if product.training is None else _distances(newest.alt, product.training),
            dict(zip(Status, areas, strict=True)),
            extrapolated,
            volume / mapped if mapped else np.nan,
        )

    def share(self, cells: ArrayLike, among: ArrayLike) -> float:
        """Of the area `among`, on the fine maps."""
        area = np.cos(np.radians(self.latest.lat.values))[:, None] * np.asarray(among)
        return float(area[np.asarray(cells)].sum() / (area.sum() or 1))

    @property
    def other_variables(self) -> list[str]:
        """Whatever else the product holds, which gets a plain map of the last year."""
        names = [str(name) for name in self.latest.data_vars if name not in _SHOWN_ELSEWHERE]
        return [name for name in names if not name.endswith(("_lower", "_upper"))]


class _Tile(NamedTuple):
    window: Window
    totals: NDArray
    latest: Pieces
    trends: Pieces
    status: Pieces
    yearly: slider.Cells


def _read_tile(
    last: xr.Dataset, trends: xr.Dataset, yearly: xr.Dataset, grid: Grid, fine: int, window: Window
) -> list[_Tile]:
    def read(dataset: xr.Dataset) -> Pieces:
        return {name: dataset.variables[name][window].values for name in dataset}

    year = read(last)
    tile = _Tile(
        window,
        _totals(year, window.row_areas(grid)),
        _sampled(year, window, fine),
        _sampled(read(trends), window, fine),
        _sampled({"status": year["status"]}, window, yearly.stride),
        slider.Cells.read(yearly, _scaled(window, yearly.stride)),
    )
    return [tile]


def _totals(year: Pieces, row_areas: NDArray) -> NDArray:
    status = year["status"]
    layers = [status == kind for kind in Status]
    layers += [(status == Status.ESTIMATED) & (year.get("extrapolation", 0) == 1), year["alt"]]
    return np.array([row_areas @ np.nansum(layer, axis=1, dtype=float) for layer in layers])


def _thinned(dataset: xr.Dataset, stride: int) -> xr.Dataset:
    """Every nth row and column."""
    every = slice(None, None, stride)
    return dataset.isel(lat=every, lon=every, missing_dims="ignore").assign_attrs(stride=stride)


def _scaled(window: Window, stride: int) -> Window:
    """Where a tile lies among every nth row and column."""
    return Window(*(slice(-(-side.start // stride), -(-side.stop // stride)) for side in window))


def _sampled(tile: Pieces, window: Window, stride: int) -> Pieces:
    """A tile's part of every nth row and column. What is all NaN need not travel."""
    kept = tuple(slice(-side.start % stride, None, stride) for side in window)
    return {name: array[kept].copy() for name, array in tile.items() if not np.isnan(array).all()}


def _mosaic(
    dataset: xr.Dataset, stride: int, windows: Sequence[Window], tiles: Sequence[Pieces]
) -> xr.Dataset:
    """Every nth row and column of `dataset` in memory, from what `_sampled` gave of each tile."""
    thinned = _thinned(dataset, stride)
    arrays = {
        name: np.full(array.shape, np.nan if array.dtype.kind == "f" else 0, array.dtype)
        for name, array in thinned.data_vars.items()
    }
    for window, pieces in zip(windows, tiles, strict=True):
        for name, piece in pieces.items():
            arrays[name][_scaled(window, stride)] = piece
    return thinned.copy(data=arrays)


def _distances(alt: xr.DataArray, observations: pd.DataFrame) -> NDArray:
    sites = observations[["lat", "lon"]].drop_duplicates()
    rows, columns = np.nonzero(alt.notnull().values)
    cells = to_space(alt.lat.values[rows], alt.lon.values[columns])
    distances = np.full(alt.shape, np.nan, np.float32)
    distances[rows, columns] = nearest(cells, to_space(sites.lat, sites.lon))
    return distances
