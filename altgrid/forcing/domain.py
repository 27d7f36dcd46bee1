"""Which cells are mapped: the region, less its exclusions, where there is permafrost."""

import logging
import threading
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import shapely
from affine import Affine
from numpy.typing import NDArray
from rasterio.features import rasterize

from altgrid.config.ground import Area
from altgrid.errors import AltgridError
from altgrid.files import digest
from altgrid.forcing.catalogue import WINTERS, Forcing
from altgrid.forcing.features import Patch
from altgrid.forcing.places import Places
from altgrid.grid import Grid
from altgrid.sources.polygons import read_shapes
from altgrid.status import Status
from altgrid.years import parse_years

log = logging.getLogger(__name__)

_rasterizing = threading.Lock()  # Neither prepared shapes nor `rasterize` are thread-safe.


@dataclass(frozen=True)
class Domain:
    forcing: Forcing
    outlines: dict[str, "_Outlines"]

    @classmethod
    def load(cls, forcing: Forcing) -> "Domain":
        """Read the mask's polygons, and check that every part of the mask can be used."""
        run = forcing.run
        areas = run.mask.areas
        polygons = {
            name: _Outlines(_polygons(area, run.grid))
            for name, area in areas.items()
            if area.is_vector
        }
        domain = cls(forcing, polygons)
        for name, area in areas.items():
            share = domain._share_covered(name)
            if share == 0 and not name.startswith("mask.exclude"):
                raise AltgridError(
                    f"{area.path} ({name}) lies wholly outside the grid {list(run.grid.bounds)}, "
                    "so nothing would be mapped. Check its coordinates and the grid's bounds."
                )
            if share < 1:
                log.warning(
                    "%s (%s) reaches only about %.0f %% of the grid. The rest is taken to be "
                    "outside what it marks.", area.path, name, 100 * share,
                )  # fmt: skip
        if domain.reference_years:
            forcing.require(
                ["ttop"], domain.reference_years, f"See [mask] reference_years. {WINTERS}"
            )
        return domain

    @property
    def reference_years(self) -> range | None:
        years = self.forcing.run.mask.reference_years
        return parse_years(years) if years else None

    def digest(self) -> str:
        marks = {
            name: digest(*shapely.to_wkb(self.outlines[name].polygons))
            if area.is_vector
            else [self.forcing.layers[name].digest([]), area.above, area.below, area.values]
            for name, area in self.forcing.run.mask.areas.items()
        }
        years = self.reference_years
        return digest(marks, years and [years, self.forcing.digest(["ttop"], years)])

    def status(self, rows: NDArray, columns: NDArray) -> NDArray[np.uint8]:
        """For a compact set of cells, `Status.ESTIMATED` or the reason to leave each out."""
        status = np.full(len(rows), Status.ESTIMATED, np.uint8)
        areas = self.forcing.run.mask.areas
        for name in sorted(areas, key=lambda name: (name != "mask.within", name)):
            left = np.flatnonzero(status == Status.ESTIMATED)
            if not left.size:
                break
            marked = self._marks(name, rows[left], columns[left])
            if name.startswith("mask.exclude"):
                status[left[marked]] = Status.EXCLUDED
            else:
                reason = Status.OUTSIDE_REGION if name == "mask.within" else Status.NO_PERMAFROST
                status[left[~marked]] = reason
        left = np.flatnonzero(status == Status.ESTIMATED)
        if self.reference_years and left.size:
            ttop = Patch(self.forcing, rows[left], columns[left]).mean_ttop(self.reference_years)
            status[left[ttop > 0]] = Status.NO_PERMAFROST
            status[left[np.isnan(ttop)]] = Status.MISSING_PREDICTOR
        return status

    def _marks(self, name: str, rows: NDArray, columns: NDArray) -> NDArray[np.bool_]:
        area = self.forcing.run.mask.areas[name]
        if area.is_vector:
            return self.outlines[name].hold(rows, columns)
        places = Places.of_cells(self.forcing.run.grid, rows, columns)
        values = places.static(self.forcing.layers[name], nearest=not area.has_threshold)
        if area.values is not None:
            return np.isin(values, area.values)
        if not area.has_threshold:
            return np.nan_to_num(values) != 0
        low = -np.inf if area.above is None else area.above
        return (values > low) & (values < (np.inf if area.below is None else area.below))

    def _share_covered(self, name: str) -> float:
        grid = self.forcing.run.grid
        if name in self.outlines:
            return float(len(self.outlines[name].polygons) > 0)
        axes = (np.linspace(0, size - 1, 50).astype(int) for size in grid.shape)
        rows, columns = (axis.ravel() for axis in np.meshgrid(*axes))
        at = Places.of_cells(grid, rows, columns).footprint(self.forcing.layers[name])
        return float(np.isfinite(at.y + at.x).mean())


def _polygons(area: Area, grid: Grid) -> NDArray:
    shapes = shapely.get_parts(read_shapes(area.path, area.layer, area.crs)[0])
    if (shapely.get_dimensions(shapes) < 2).any():
        raise AltgridError(f"{area.path} has points or lines. A mask needs polygons: buffer them.")
    scale = np.array([1, -1]) * grid.cells_per_degree
    found = []
    for turn in (-360, 0, 360):  # The file and the grid may count longitude differently.
        corner = np.array([grid.west + turn, grid.north])
        box = shapely.box(*np.add(grid.bounds, [turn, 0, turn, 0]))
        near = shapes[shapely.intersects(shapely.envelope(shapes), box)]
        found.append(shapely.transform(near, lambda xy, at=corner: np.round((xy - at) * scale, 6)))
    return np.concatenate(found)


class _Outlines:
    """Polygons in the grid's column and row numbers."""

    def __init__(self, polygons: NDArray) -> None:
        self.polygons = polygons

    @cached_property
    def _as_geojson(self) -> list[dict]:
        # Plain lists, made once: shapely's own view of a detailed outline is very slow.
        return [
            {"type": "Polygon", "coordinates": [shapely.get_coordinates(r).tolist() for r in rings]}
            for rings in map(shapely.get_rings, self.polygons)
        ]

    def hold(self, rows: NDArray, columns: NDArray) -> NDArray[np.bool_]:
        """Which of the cells have their centre inside."""
        top, left, bottom, right = rows.min(), columns.min(), rows.max() + 1, columns.max() + 1
        box = shapely.box(left, top, right, bottom)
        with _rasterizing:
            shapely.prepare(self.polygons)
            near = np.flatnonzero(shapely.intersects(self.polygons, box))
            if not near.size or shapely.contains(self.polygons[near], box).any():
                return np.full(len(rows), near.size > 0)
            outlines = [self._as_geojson[index] for index in near]
            place = Affine.translation(left, top)
            burnt = rasterize(outlines, (bottom - top, right - left), transform=place, dtype="u1")
        return burnt[rows - top, columns - left] > 0
