"""The two passes over a product that fill trends.zarr and add up the regional series."""

from dataclasses import dataclass, field
from functools import partial
from itertools import compress
from typing import Any

import numpy as np
import shapely
import xarray as xr
from distributed import Client
from numpy.typing import NDArray

from altgrid.compute.scan import Window, sum_over, windows
from altgrid.grid import Grid
from altgrid.kernels import kernel
from altgrid.mapping.tiles import series_at
from altgrid.sources.shapes import centres_inside
from altgrid.status import Status
from altgrid.studies.trends.cells import LEVEL, cell_statistics
from altgrid.studies.trends.store import Layers, Trend, Zones, follows_ground

BAND_METRES = 500
_EDGES = np.geomspace(1e-10, LEVEL, 2**15)  # of the histogram of p-values
REGION, STABLE = ("region", "all mapped cells"), ("stable", "permafrost throughout")


@dataclass
class Totals:
    """What tiles add up to."""

    # Yearly sums, by the kind and name of a group of cells and the name of one of `_terms`.
    groups: dict[tuple[str, Any, str], NDArray] = field(default_factory=dict)
    p_tally: Any = 0
    lowest_mean: float = np.inf
    highest_mean: float = -np.inf

    def __add__(self, other: "Totals") -> "Totals":
        added = {key: self.groups.get(key, 0) + sums for key, sums in other.groups.items()}
        return Totals(
            self.groups | added,
            self.p_tally + other.p_tally,
            min(self.lowest_mean, other.lowest_mean),
            max(self.highest_mean, other.highest_mean),
        )


def yearly_flags(product: xr.Dataset) -> list[str]:
    """The variables that say yes or no of each cell in each year."""
    return [
        str(name)
        for name, array in product.data_vars.items()
        if "time" in array.dims and len(array.attrs.get("flag_values", ())) == 2
    ]


def describe_cells(
    client: Client, product: xr.Dataset, grid: Grid, zones: Zones, store: Layers
) -> Totals:
    """Write every cell's statistics."""
    work = partial(_describe_tile, product, grid, zones, store)
    return sum_over(client, windows(product.alt), work, "Trends")


def mark_trends(
    client: Client, product: xr.Dataset, grid: Grid, p_tally: NDArray, store: Layers
) -> dict[str, Any]:
    """Write which trends are significant. Returns the cutoff and the area of each kind."""
    p_cutoff = cutoff(p_tally)
    work = partial(_mark_tile, grid, p_cutoff, store)
    areas = sum_over(client, windows(product.alt), work, "Significance").tolist()
    return {
        "tested": int(p_tally.sum()),
        "false_discovery_rate": LEVEL,
        "p_cutoff": p_cutoff,
        "area_km2": {kind.name.lower(): areas[kind] for kind in Trend if kind != Trend.NOT_TESTED},
    }


def tally(p: NDArray) -> NDArray[np.int64]:
    """A fine histogram of p-values. The tallies of separate tiles add up."""
    return np.bincount(np.searchsorted(_EDGES, p[np.isfinite(p)]), minlength=len(_EDGES) + 1)


def cutoff(counts: NDArray) -> float:
    """Benjamini and Hochberg's largest p-value of a discovery, at a false-discovery rate of 5 %.

    Binning can only lower it, by about a bin's width (0.06 %).
    """
    earned = LEVEL * np.cumsum(counts[:-1]) / max(counts.sum(), 1)
    return float(earned[earned >= _EDGES * (1 - 1e-12)].max(initial=0))


def _describe_tile(
    product: xr.Dataset, grid: Grid, zones: Zones, store: Layers, window: Window
) -> Totals:
    tile = product.isel(window._asdict())
    yearly = {"alt": tile.alt.values}
    if follows_ground(tile):  # Its temperature is known even where permafrost is lost.
        yearly["magt"] = tile.magt.values
    mapped = np.isfinite(yearly.get("magt", yearly["alt"])).any(axis=0)
    if not mapped.any():
        return Totals()
    positions = np.flatnonzero(mapped)

    def by_cell(name: str) -> NDArray:
        return series_at(yearly[name] if name in yearly else tile[name].values, positions)

    years, alt = tile.time.dt.year.values, by_cell("alt")
    estimated = np.isfinite(alt)
    flags = {name: estimated & (by_cell(name) == 1) for name in yearly_flags(tile)}
    statistics = cell_statistics(years, alt)
    statistics["degrading_years"] = flags.get("degrading", np.zeros_like(estimated)).sum(axis=1)
    quantities, unsettled = {"alt": alt}, statistics["degrading_years"] > 0
    if follows_ground(tile):
        quantities["magt"], classes = by_cell("magt"), by_cell("temperature_class")
        centred = years - years.mean()
        statistics["magt_slope"] = quantities["magt"] @ centred / (centred @ centred)
        for value, name in enumerate(tile.temperature_class.flag_meanings.split()[1:], 1):
            flags[name] = classes == value
        flags["lost"] = by_cell("status") == Status.PERMAFROST_LOST
        flags["ever_lost"] = np.logical_or.accumulate(flags["lost"], axis=1)
        unsettled = (flags["lost"] | flags["talik"]).any(axis=1)
    for name, values in statistics.items():
        layer = np.full(mapped.shape, np.nan, np.float32)
        layer[mapped] = values
        store.write(name, window, layer)

    tile_grid = grid.window(*(range(side.start, side.stop) for side in window))
    groups: dict[tuple[str, Any], NDArray] = {REGION: np.ones(len(alt), bool), STABLE: ~unsettled}
    if "elevation" in tile:
        floors = tile.elevation.values[mapped] // BAND_METRES * BAND_METRES
        for floor in np.unique(floors[np.isfinite(floors)]):
            groups["elevation", int(floor)] = floors == floor
    members = {key: np.flatnonzero(inside) for key, inside in groups.items()}
    touching = shapely.intersects(
        shapely.envelope(list(zones.values())), shapely.box(*tile_grid.bounds)
    )
    for name, polygon in compress(zones.items(), touching):
        members["zone", name] = np.flatnonzero(centres_inside(polygon, tile_grid)[mapped])

    terms = _terms(
        tile_grid.cell_area_km2(np.nonzero(mapped)[0]), quantities, {"mapped": estimated} | flags
    )
    return Totals(
        {
            (*key, name): _sum(cells, *term)
            for key, cells in members.items()
            for name, term in terms.items()
        },
        tally(statistics["mann_kendall_p"].astype(np.float32)),
        float(np.fmin.reduce(statistics["mean"], initial=np.inf)),
        float(np.fmax.reduce(statistics["mean"], initial=-np.inf)),
    )


def _terms(
    area: NDArray, quantities: dict[str, NDArray], flags: dict[str, NDArray]
) -> dict[str, tuple[NDArray, NDArray]]:
    """The weights and (cell, year) values of each sum that the regional series need."""
    terms = {f"{name}_area_km2": (area, flagged) for name, flagged in flags.items()}
    for name, values in quantities.items():
        known = np.isfinite(values)
        # Only cells with every year count toward a mean, so that gaps cannot pose as change.
        complete = area * known.all(axis=1)
        terms |= {f"{name}_weight": (complete, known), f"{name}_sum": (complete, values)}
    return terms


@kernel
def _sum(cells: NDArray, weights: NDArray, values: NDArray) -> NDArray:
    """The weighted sum of (cell, year) values. Cells of no weight may hold NaN."""
    total = np.zeros(values.shape[1])
    for cell in cells:
        weight, series = weights[cell], values[cell]
        if weight:
            for year in range(total.size):
                total[year] += weight * series[year]
    return total


def _mark_tile(grid: Grid, cutoff: float, store: Layers, window: Window) -> NDArray:
    p, sen, ols = (
        store.read(name, window).astype(np.float64)
        for name in ("mann_kendall_p", "sen_slope", "ols_slope")
    )
    rising = np.where(sen == 0, ols, sen) > 0  # Many ties can hold Sen's slope at zero.
    trend = np.select(
        [np.isnan(p), p > cutoff, rising],
        [Trend.NOT_TESTED, Trend.NOT_SIGNIFICANT, Trend.THICKENING],
        Trend.THINNING,
    )
    store.write("trend", window, trend.astype(np.uint8))
    area = window.row_areas(grid)
    return np.array([area @ (trend == kind).sum(axis=1) for kind in Trend])
