"""Annual features at cells of the grid. Training points and map tiles both come through here."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from altgrid.forcing.annual import annual_means, degree_days
from altgrid.forcing.catalogue import Forcing
from altgrid.forcing.places import COMMON_YEAR, Places
from altgrid.forcing.terrain import TERRAIN_UNITS, terrain_at
from altgrid.kernels import kernel
from altgrid.physics import thaw

Annual = NDArray[np.float32]
"""(cell, year), or (cell, 1) for what does not change."""


class Patch:
    """The features of a compact set of cells, each computed when first asked for."""

    def __init__(self, forcing: Forcing, rows: NDArray, columns: NDArray) -> None:
        self.forcing, self.rows, self.columns = forcing, rows, columns
        self.places = Places.of_cells(forcing.run.grid, rows, columns)
        self._known: dict[str, tuple[range, Annual]] = {}

    def annual(self, name: str, years: range) -> Annual:
        if not self.forcing.varies(name):
            years = COMMON_YEAR
        held = self._known.get(name, (range(0),))[0]
        if years[0] not in held or years[-1] not in held:
            held = years
            self._known |= {
                key: (years, found) for key, found in self._compute(name, years).items()
            }
        return self._known[name][1][:, years.start - held.start : years.stop - held.start]

    def mean(self, name: str, years: range) -> NDArray[np.float32]:
        return row_means(np.ascontiguousarray(self.annual(name, years)))

    def mean_ttop(self, years: range) -> NDArray[np.float32]:
        """TTOP of the mean degree days, which is how a permafrost boundary is drawn."""
        return self._ttop(self.mean("ddt", years)[:, None], self.mean("ddf", years)[:, None])[:, 0]

    def _compute(self, name: str, years: range) -> dict[str, Annual]:
        given = self.forcing.layers
        if name in given or name in self.forcing.run.corrections:
            return {name: self._annual_mean(name, years)}
        if name in ("ddt", "ddf"):
            together = self._degree_days(years)
        elif name in TERRAIN_UNITS:
            together = terrain_at(
                self.forcing.run.grid, given["elevation"], self.rows, self.columns
            )
        else:
            together = {name: self._physics(name, years)}
        return {key: values for key, values in together.items() if key not in given}

    def _annual_mean(self, name: str, years: range, wave: Callable | None = None) -> Annual:
        return annual_means(self.forcing.series(name), self.places, years, wave)

    def _degree_days(self, years: range) -> dict[str, Annual]:
        run, series = self.forcing.run, self.forcing.series("surface_temperature")
        spread = run.degree_days.daily_spread if series.steps == 12 else 0.0
        starts = [run.season_starts(name) for name in ("ddt", "ddf")]
        months = np.array([[start.get("north", 0), start.get("south", 0)] for start in starts])
        southern = run.grid.lat_of(self.rows) < 0
        ddt, ddf = degree_days(
            series, self.places, years, run.years_touched(years), months, southern, spread
        )
        return {"ddt": ddt, "ddf": ddf}

    def _physics(self, name: str, years: range) -> Annual:
        if name == "ttop":
            return self._ttop(self.annual("ddt", years), self.annual("ddf", years))
        if name == "amplitude":  # Of the first harmonic.
            waves = (self._annual_mean("surface_temperature", years, f) for f in (np.sin, np.cos))
            return 2 * np.hypot(*waves)
        thawed, density = self.soil("thawed_conductivity"), self.soil("density")
        ice = self.soil("water") - self.soil("unfrozen_water")
        if name == "stefan":
            return thaw.stefan(
                np.ascontiguousarray(self.annual("ddt", years)), thawed, density, ice
            )
        mean, amplitude = self.annual("surface_temperature", years), self.annual("amplitude", years)
        frozen, capacity = self.soil("frozen_conductivity"), self.soil("heat_capacity")
        depth = thaw.kudryavtsev(mean, amplitude, thawed, frozen, capacity, density, ice)
        return depth.astype(np.float32)

    def _ttop(self, ddt: Annual, ddf: Annual) -> Annual:
        thawed, frozen = self.soil("thawed_conductivity"), self.soil("frozen_conductivity")
        ddt, ddf = map(np.ascontiguousarray, np.broadcast_arrays(ddt, ddf))  # One may be static.
        return thaw.ttop(ddt, ddf, thawed, frozen, np.full_like(thawed, 365.25))

    def soil(self, quantity: str) -> Annual:
        """NaN where the soil map has no listed class."""
        soil = self.forcing.run.soil
        values = np.full((len(self.places), 1), np.nan, np.float32)
        if not soil.map:
            values[:] = getattr(soil.properties_of(soil.order), quantity)
        for code, order in soil.classes.items():
            codes = self.places.static(self.forcing.layers["soil.map"], nearest=True)
            values[codes == code] = getattr(soil.properties_of(order), quantity)
        return values


@kernel
def row_means(values: NDArray) -> NDArray:
    means = np.empty(len(values), np.float32)
    for cell in range(len(values)):
        total = 0.0
        for year in range(values.shape[1]):
            total += values[cell, year]
        means[cell] = total / values.shape[1]
    return means
