"""The variables, years and cells to export, read a block at a time."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby
from typing import NamedTuple

import numpy as np
import shapely
import xarray as xr
from numpy.typing import NDArray

from altgrid.compute.scan import Window
from altgrid.errors import AltgridError
from altgrid.grid import Bounds, Grid
from altgrid.probability import exceedance
from altgrid.sources.shapes import centres_inside, describe_bounds
from altgrid.status import Status
from altgrid.store.layout import VARIABLES
from altgrid.store.points import PROBABILITY
from altgrid.studies.projections.store import probability_deeper
from altgrid.years import describe_years

BLOCK_ROWS, BLOCK_COLUMNS = 1024, 4096


class Band(NamedTuple):
    """One map."""

    variable: str
    time: int  # The position of its year. A map without one goes with the last year's status.
    period: str  # "2020", "1958-2022", "mean_2001-2010", "ssp245_2091-2100" or ""
    scenario: int = 0  # Its position, in projections.

    @property
    def name(self) -> str:
        return re.sub(r"[^\w.+-]", "-", f"{self.variable}_{self.period}".rstrip("_"))


Files = dict[str, list[Band]]  # by name


def by_variable(files: Files) -> Iterator[tuple[str, list[str]]]:
    """The names of the files, by the variable of their first band."""
    for variable, names in groupby(files, lambda name: files[name][0].variable):
        yield variable, list(names)


def blank(variable: str) -> float:
    """A variable's value outside the region."""
    return VARIABLES[variable].blank if variable in VARIABLES else 0


@dataclass(frozen=True)
class Selection:
    dataset: xr.Dataset
    grid: Grid
    inside: NDArray[np.bool_] | None = None  # None where every cell is wanted

    def within(self, bounds: Bounds) -> "Selection":
        """The cells that the box touches."""
        west, south, east, north = bounds
        if not (west < east and -90 <= south < north <= 90 and east - west <= 360):
            raise AltgridError(f"The bounds {bounds} must be west, south, east, north, in degrees.")
        grid = self.grid
        middle = (west + east) / 2
        shift = round(middle - float(grid.own_longitude(middle)))
        offsets = [
            (grid.north - north, grid.north - south),
            (west - shift - grid.west, east - shift - grid.west),
        ]
        rows, columns = (
            range(max(int(np.floor(start)), 0), min(int(np.ceil(stop)), size))
            for (start, stop), size in zip(
                np.round(np.multiply(offsets, grid.cells_per_degree), 6), grid.shape, strict=True
            )
        )
        if not (rows and columns):
            raise AltgridError(
                f"The bounds {bounds} (west, south, east, north) miss the product, which covers "
                f"{describe_bounds(grid)}."
            )
        window = Window(slice(rows.start, rows.stop), slice(columns.start, columns.stop))
        return Selection(self.dataset.isel(window._asdict()), grid.window(rows, columns))

    def clipped(self, polygon: shapely.Geometry) -> "Selection":
        """The polygon's box, empty wherever a cell's centre is outside the polygon."""
        box = self.within(polygon.bounds)
        inside = centres_inside(polygon, box.grid)
        if not inside.any():
            raise AltgridError("The region holds the centre of no cell. Give a larger one.")
        return Selection(box.dataset, box.grid, inside)

    def averaged(self) -> "Selection":
        """Each yearly quantity as its mean, and each yearly flag as its highest value."""
        dataset, years = self.dataset.drop_dims("time"), self.dataset.time.dt.year.values
        for name, array in self._in_blocks().data_vars.items():
            if "time" in array.dims:
                method = "mean" if array.dtype.kind == "f" else "max"
                span = {"years": f"{method} of {describe_years(years)}"}
                reduced = getattr(array, method)("time", skipna=False)
                dataset[name] = reduced.assign_attrs(array.attrs | span).variable
        return replace(self, dataset=dataset)

    def with_probability(self, depth: float) -> "Selection":
        """Adds the probability that the ground thaws deeper than `depth` metres."""
        lazy = self._in_blocks()
        if "scenario" in lazy.dims:
            probability = lazy.map_blocks(_projected_probability, [depth], template=lazy.alt)
        else:
            probability = xr.apply_ufunc(
                exceedance, lazy.alt, lazy.alt_lower, lazy.alt_upper, depth, dask="parallelized"
            ).astype(np.float32)
            if "time" in lazy.alt.dims:  # Lost permafrost is deeper than any depth.
                probability = probability.where(lazy.status != Status.PERMAFROST_LOST, 1)
        probability.attrs = {
            "long_name": f"probability of thaw deeper than {depth:g} m",
            "units": "1",
            **({"years": lazy.alt.years} if "years" in lazy.alt.attrs else {}),
        }
        return replace(self, dataset=self.dataset.assign({PROBABILITY: probability.variable}))

    def _in_blocks(self) -> xr.Dataset:
        """As Dask arrays, so that what is derived from them is also read a block at a time."""
        sizes = {"scenario": 1, "time": 1, "lat": BLOCK_ROWS, "lon": BLOCK_COLUMNS}
        return self.dataset.chunk({name: sizes[str(name)] for name in self.dataset.dims})

    def bands(self, variable: str) -> list[Band]:
        array = self.dataset[variable]
        if "scenario" in array.dims:
            periods = list(enumerate(array.period.values)) if "time" in array.dims else [(-1, "")]
            return [
                Band(variable, at, f"{scenario}_{period}".rstrip("_"), number)
                for number, scenario in enumerate(array.scenario.values)
                for at, period in periods
            ]
        if "time" not in array.dims:
            return [Band(variable, -1, re.sub(",? (of )?", "_", array.attrs.get("years", "")))]
        return [Band(variable, at, str(year)) for at, year in enumerate(array.time.dt.year.values)]

    def blocks(self, band: Band) -> Iterator[tuple[Window, NDArray]]:
        rows, columns = self.grid.shape
        for top in range(0, rows, BLOCK_ROWS):
            for left in range(0, columns, BLOCK_COLUMNS):
                window = Window(
                    slice(top, min(top + BLOCK_ROWS, rows)),
                    slice(left, min(left + BLOCK_COLUMNS, columns)),
                )
                yield window, self.read(band, window)

    def read(self, band: Band, window: Window) -> NDArray:
        array = self.dataset[band.variable].isel(window._asdict())
        values = array.isel(time=band.time, scenario=band.scenario, missing_dims="ignore").values
        if self.inside is None:
            return values
        outside = np.nan if values.dtype.kind == "f" else int(blank(band.variable))
        return np.where(self.inside[window], values, outside)

    def tags(self) -> dict[str, str]:
        """What must travel with any image of the product."""
        keys = ("title", "synthetic", "calibration", "acknowledgement", "edition")
        return {key: str(self.dataset.attrs[key]) for key in keys if key in self.dataset.attrs}

    def band_tags(self, variable: str) -> dict[str, str]:
        attributes = self.dataset[variable].attrs
        keys = ("long_name", "units", "flag_values", "flag_meanings")
        return {key: str(attributes[key]) for key in keys if key in attributes}


def _projected_probability(block: xr.Dataset, depth: float) -> xr.DataArray:
    return block.alt.copy(data=probability_deeper(block, depth))
