"""Inputs and their linear corrections at the map's cells, month by month (or day by day).

At 1 km these series are far too large to keep, so they come in pieces that fit the processor's
cache, for the caller to sum at once.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import cycle

import numpy as np
from numpy.typing import ArrayLike, NDArray

from altgrid.config.run import Correction, Run
from altgrid.forcing.places import Footprint, Places, neighbourhoods
from altgrid.forcing.regrid import add_picked, add_regridded, picked
from altgrid.kernels import kernel
from altgrid.simd import FEW, few, load_few, store_few
from altgrid.sources.layer import Layer
from altgrid.sources.steps import MONTH_LENGTHS, MONTH_STARTS, STEPS_A_YEAR, UNDATED, step_days

_WINDOW_VALUES = 16_000_000  # Read from the inputs at a time.
_MAP_VALUES = 4_000_000  # The same for `maps`, whose memory is then reused and not asked for anew.
_SERIES_VALUES = 6_000  # Of one cell, at a time.
_PIECE_VALUES = 150_000
_MONTH_OF_DAY = np.repeat(np.arange(12), MONTH_LENGTHS)
_MONTH_EDGES = np.append(MONTH_STARTS, 366)


@dataclass(frozen=True)
class Piece:
    cells: NDArray  # Their numbers among the places.
    years: slice
    values: NDArray[np.float32]  # (cell, step, year)
    days: NDArray[np.float32]  # (step, year)

    def by_month(self) -> NDArray[np.float32]:
        """`values`, with any days averaged to months."""
        if len(self.days) <= 12:
            return self.values
        weights = self.days / _month_lengths(self.days.T).T
        return weighted_sums(self.values, np.ascontiguousarray(weights), _MONTH_EDGES)


class Series:
    """A corrected variable or a single input. Precipitation is a rate in mm a day."""

    def __init__(
        self, run: Run, layers: Mapping[str, Layer], name: str, correction: Correction | None = None
    ) -> None:
        self._run, self._layers = run, layers
        self._correction = correction or run.corrections.get(name) or Correction(terms={name: 1})
        self._is_rain = name == "precipitation"
        self._nearest = name in run.inputs and run.inputs[name].classes
        self.terms = [layers[term] for term in self._correction.terms]
        self._finest = max(self.terms, key=lambda layer: STEPS_A_YEAR[layer.cadence])
        self.steps = STEPS_A_YEAR[self._finest.cadence]
        self.varies = any(layer.cadence not in UNDATED for layer in self.terms)
        self.units = self._finest.units

    def pieces(
        self, places: Places, years: range, elevation: NDArray | None = None
    ) -> Iterator[Piece]:
        """The series in parts. Each part's memory is reused for the next."""
        footprints = [places.footprint(layer, self._nearest) for layer in self.terms]
        offset = self._offset(places, elevation)
        for some_years in self._spans(years, footprints, _WINDOW_VALUES):
            lengths = self._finest.days(years[some_years])
            adders = [
                self._adder(layer, years[some_years], at, lengths)
                for layer, at in zip(self.terms, footprints, strict=True)
            ]
            days = np.ascontiguousarray(lengths.T)
            buffer = np.empty((max(1, _PIECE_VALUES // days.size), days.size), np.float32)
            for start in range(0, len(places), len(buffer)):
                cells = places.by_row[start : start + len(buffer)]
                total = buffer[: len(cells)]
                for number, add in enumerate(adders):
                    add(total, None if number else offset, cells)
                values = total.reshape(-1, *days.shape)
                if self._is_rain:
                    values = np.maximum(values + self._drizzle(lengths).T, 0, out=values)
                yield Piece(cells, some_years, values, days)

    def is_on_grid(self, places: Places) -> bool:
        """Whether the series is one input whose own cells the places are, so that `maps` serves."""
        return len(self.terms) == 1 and self.footprint(places).index is not None

    def footprint(self, places: Places) -> Footprint:
        return places.footprint(self._finest, self._nearest)

    def maps(self, places: Places, years: range) -> Iterator[tuple[NDArray, NDArray]]:
        """Each year as (step, cell of the footprint), and the days of its steps.

        These are the numbers of `pieces` in the order in which they are stored. At 1 km, turning
        them round would cost more than reading them.
        """
        at = self.footprint(places)
        offset = np.zeros(at.size, np.float32)
        offset[at.index] = self._offset(places, None)
        has_offset = offset.any()
        for span in self._spans(years, [at], _MAP_VALUES):
            days = self._finest.days(years[span])
            stored, factors = self._read(self._finest, years[span], at, days)
            for values, factor, lengths in zip(cycle(stored), factors, days):
                if has_offset or (factor != 1).any():
                    values = values * factor[:, None] + offset
                if self._is_rain:
                    values = np.maximum(values + self._drizzle(lengths[None]).T, 0)
                yield values, lengths

    def by_month(self, places: Places, years: range, elevation: NDArray | None = None) -> NDArray:
        """Monthly means as (cell, year, 12); as (cell, year, 1) if no input is that frequent."""
        means = np.empty((len(places), len(years), min(self.steps, 12)), np.float32)
        for piece in self.pieces(places, years, elevation):
            means[piece.cells, piece.years] = piece.by_month().transpose(0, 2, 1)
        return means

    def _offset(self, places: Places, elevation: NDArray | None) -> NDArray[np.float32]:
        """The intercept, plus each term's cooling from its own orography to the ground."""
        offset = np.full(
            len(places), 0 if self._is_rain else self._correction.intercept, np.float32
        )
        for name, coefficient in self._correction.terms.items():
            if lapse_rate := self._run.inputs[name].lapse_rate:
                if elevation is None:
                    elevation = places.static(self._layers["elevation"])
                rise = elevation - places.static(self._layers[f"{name}.orography"])
                offset -= np.float32(coefficient * lapse_rate / 1000) * rise
        return offset

    def _drizzle(self, days: NDArray) -> NDArray[np.float32]:
        """The intercept of precipitation, which is a monthly total, as a rate."""
        return np.float32(self._correction.intercept) / _month_lengths(days)

    def _spans(self, years: range, footprints: list[Footprint], values: int) -> list[slice]:
        """The parts of `years` that are read at a time."""
        per_year = self.steps * sum(footprint.size for footprint in footprints)
        stride = max(1, min(values // per_year, _SERIES_VALUES // self.steps))
        stride = stride - stride % FEW or stride  # The sums take so many years at once.
        return [slice(first, first + stride) for first in range(0, len(years), stride)]

    def _read(
        self, layer: Layer, years: range, at: Footprint, days: NDArray
    ) -> tuple[NDArray, NDArray]:
        """One term as (year or 1, step or 1, flattened map), and its factor as (year, step)."""
        values = np.require(layer.read(years, at.rows, at.columns), np.float32, ["C", "W"])
        if layer.cadence == "daily":
            values[days == 0] = 0  # 29 February has a place in every year.
        elif 1 < values.shape[1] < self.steps:
            values = values.take(_MONTH_OF_DAY, axis=1)
        factor = np.full(days.shape, self._correction.terms[layer.name], np.float32)
        if self._correction.term_units.get(layer.name) == "mm/day":
            factor /= _month_lengths(days)
        return values.reshape(*values.shape[:2], -1), factor

    def _adder(self, layer: Layer, years: range, at: Footprint, days: NDArray) -> Callable:
        """Read one term, and give a function that adds it to a piece."""
        maps, factor = self._read(layer, years, at, days)
        if at.index is not None:
            return lambda *where: add_picked(*where, maps, at.index, factor)
        time_last = picked(maps, np.arange(at.size), factor).reshape(*at.shape, -1)
        return lambda *where: add_regridded(*where, time_last, at.y, at.x)


@kernel
def weighted_sums(values: NDArray, weights: NDArray, edges: NDArray) -> NDArray:
    """Sum (cell, step, year) over the steps between `edges`, always in the same order."""
    (cells, steps, years), parts = values.shape, len(edges) - 1
    total = np.empty((cells, parts, years), np.float32)
    for cell in range(cells):
        for part in range(parts):
            for year in range(0, years, FEW):
                left, sums = years - year, few(np.float32(0))
                for step in range(edges[part], edges[part + 1]):
                    value = load_few(values, (cell * steps + step) * years + year, left)
                    sums += value * load_few(weights, step * years + year, left)
                store_few(total, (cell * parts + part) * years + year, left, sums)
    return total


def _month_lengths(days: NDArray) -> NDArray[np.float32]:
    """The length of the month that each (year, step) belongs to."""
    if days.shape[1] > 12:
        return np.add.reduceat(days, MONTH_STARTS, axis=1)[:, _MONTH_OF_DAY]
    return days * np.float32(days.shape[1] / 12)


def terms_at(
    run: Run,
    layers: Mapping[str, Layer],
    section: str,
    lat: ArrayLike,
    lon: ArrayLike,
    years: range,
    elevation: ArrayLike | None = None,
) -> dict[str, NDArray]:
    """Each term of a correction at points, as (point, year, 12), in its coefficient's units.

    A point without an `elevation` takes the elevation input's.
    """
    correction = run.corrections[section]
    lat, lon = np.asarray(lat, float), run.grid.own_longitude(lon)
    found = {name: np.full((len(lat), len(years), 12), np.nan) for name in correction.terms}
    month_lengths = step_days(years, "monthly")
    for near in neighbourhoods(*run.grid.cell_of(lat, lon)):
        places = Places(lat[near], lon[near], np.arange(len(near)), np.arange(len(near)))
        height = None
        if elevation is not None and "elevation" in layers:
            stated = np.asarray(elevation, np.float32)[near]
            height = np.where(np.isnan(stated), places.static(layers["elevation"]), stated)
        for name, values in found.items():
            term = Series(run, layers, section, Correction(terms={name: 1}))
            values[near] = term.by_month(places, years, height)
            if section == "precipitation" and correction.term_units.get(name) != "mm/day":
                values[near] *= month_lengths
    return found
