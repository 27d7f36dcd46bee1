"""The inputs and the features on the map's grid, as a lazy xarray Dataset or as a Zarr store."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any

import dask
import dask.array as da
import numpy as np
import xarray as xr
from numcodecs import Blosc
from numpy.typing import NDArray

from altgrid.chunking import tile_counts
from altgrid.files import digest, locate, write_bytes
from altgrid.forcing.catalogue import COMPUTED_UNITS, Forcing
from altgrid.forcing.domain import Domain
from altgrid.forcing.features import Patch
from altgrid.forcing.places import COMMON_YEAR
from altgrid.mapping.attributes import describe
from altgrid.mapping.tiles import series_at
from altgrid.model.columns import NORMAL
from altgrid.store.layout import VARIABLES, coordinates, georeference, time_axis
from altgrid.years import describe_years

ANNUAL = "annual_"  # Marks the exact annual form of a variable that the monthly cube coarsens.

_CODEC = Blosc("lz4", 1, Blosc.SHUFFLE)  # 4 % larger than with BITSHUFFLE, and read twice as fast.
_YEARS_A_CHUNK = 10
_VALUES_AT_A_TIME = 6_500_000


@dataclass(frozen=True)
class _Variable:
    compute: Callable[[Patch, range], NDArray]  # Gives (time, cell), for cells row after row.
    attrs: dict[str, Any]
    dimension: str | None = None  # The one that it has besides lat and lon.
    years: range = COMMON_YEAR
    steps: int = 1  # In a year.
    dtype: str = "float32"

    @property
    def years_a_chunk(self) -> int:
        return min(_YEARS_A_CHUNK, len(self.years)) if self.steps == 1 else 1


class Cube:
    """Variables that are computed a tile at a time."""

    def __init__(self, forcing: Forcing, years: range, summary: str) -> None:
        self.forcing, self.years, self.summary = forcing, years, summary
        self.grid, self.tile_size = forcing.run.grid, forcing.run.grid_section.tile_size
        self.variables: dict[str, _Variable] = {}

    @property
    def tiles(self) -> list[tuple[int, ...]]:
        return list(product(*map(range, tile_counts(self.grid.shape, self.tile_size))))

    def add_annual(self, name: str, feature: str, units: str, dimension: str) -> None:
        axis = (dimension, self.years) if self.forcing.varies(feature) else ()
        self.variables[name] = _Variable(partial(_annual, feature), _attrs(name, units), *axis)

    def add_monthly(self, name: str, units: str) -> None:
        axis = ("time", self.years) if self.forcing.varies(name) else ("month", COMMON_YEAR)
        self.variables[name] = _Variable(partial(_monthly, name), _attrs(name, units), *axis, 12)

    def dataset(self) -> xr.Dataset:
        attrs = describe(self.forcing, self.years, self.summary)
        title = "Inputs on the map's grid"
        attrs["title"] = f"SYNTHETIC: {title}" if self.forcing.is_synthetic else title
        dataset = xr.Dataset(coords=coordinates(self.grid), attrs=attrs)
        shared = dask.delayed(self, traverse=False, pure=False)
        for name, variable in self.variables.items():
            shape = (len(variable.years) * variable.steps, *self.grid.shape)
            chunks = (variable.years_a_chunk * variable.steps, self.tile_size, self.tile_size)
            values = da.map_blocks(
                _block,
                shared,
                chunks=da.core.normalize_chunks(chunks, shape),
                meta=np.empty((0, 0, 0), variable.dtype),
                name=f"{name}-{shared.key}",
                variable=name,
            )
            dimensions = ["lat", "lon"]
            if variable.dimension:
                dimensions.insert(0, variable.dimension)
                dataset[variable.dimension] = _axis(variable.dimension, self.years, variable.steps)
            else:
                values = values[0]
            dataset[name] = xr.Variable(dimensions, values, variable.attrs, {"compressors": _CODEC})
        return georeference(dataset, self.grid)

    def patch(self, tile: tuple[int, ...]) -> tuple[Patch, tuple[int, ...]]:
        """A tile's cells, row after row, and how many lie down and across."""
        spans = [
            slice(number * self.tile_size, min((number + 1) * self.tile_size, size))
            for number, size in zip(tile, self.grid.shape, strict=True)
        ]
        rows, columns = np.mgrid[spans]
        return Patch(self.forcing, rows.ravel(), columns.ravel()), rows.shape

    def write_tile(self, store: str, tile: tuple[int, ...]) -> dict[str, str]:
        """Write a tile's chunks where `dataset` has put its metadata. Returns their checksums.

        Unlike the lazy Dataset, this shares work among years and variables.
        """
        (patch, shape), folder, checksums = self.patch(tile), locate(store), {}
        square = np.minimum(self.tile_size, self.grid.shape)
        for name, variable in self.variables.items():
            years, depth = variable.years, variable.years_a_chunk * variable.steps
            chunk = np.zeros((depth, *square), variable.dtype)
            stride = max(1, _VALUES_AT_A_TIME // chunk.size) * variable.years_a_chunk
            for first in range(0, len(years), stride):
                values = variable.compute(patch, years[first : first + stride]).reshape(-1, *shape)
                for start in range(0, len(values), depth):
                    part = values[start : start + depth]
                    if part.shape != chunk.shape or not part.flags.c_contiguous:
                        chunk[tuple(map(slice, part.shape))] = part
                        part = chunk
                    number = (
                        [(first * variable.steps + start) // depth] if variable.dimension else []
                    )
                    key = f"{name}/{'.'.join(map(str, [*number, *tile]))}"
                    content = _CODEC.encode(part)
                    write_bytes(folder / key, content)
                    checksums[key] = digest(content)
        return checksums


def annual_features(domain: Domain, years: range, reference: range | None) -> Cube:
    """Every feature, the mask, and means over any `reference` years of the features that change."""
    forcing = domain.forcing
    cube = Cube(forcing, years, "The annual features of an active-layer model.")
    for name, units in (_everything(forcing) | {"ttop": "degC"}).items():
        cube.add_annual(name, name, units, "time")
        if reference and name in forcing.feature_units and forcing.varies(name):
            attrs = _attrs(NORMAL + name, units) | {"years": describe_years(reference)}
            cube.variables[NORMAL + name] = _Variable(partial(_normal, name, reference), attrs)
    status = VARIABLES["status"]
    cube.variables["status"] = _Variable(partial(_mask, domain), status.attrs, dtype=status.dtype)
    return cube


def monthly_cube(forcing: Forcing, years: range) -> Cube:
    """The corrected inputs by `time` (months), `month` (of a normal) or `year`, or static."""
    cube = Cube(forcing, years, "Corrected inputs of an active-layer model, month by month.")
    daily_heat = forcing.series("surface_temperature").steps > 12
    for name, units in _everything(forcing).items():
        if name in forcing.layers or name in forcing.run.corrections:
            steps = forcing.series(name).steps
            if steps > 1:
                cube.add_monthly(name, units)
            if steps != 12:
                cube.add_annual(ANNUAL + name if steps > 12 else name, name, units, "year")
        elif name != "stefan" and (daily_heat or name not in ("ddt", "ddf")):
            cube.add_annual(name, name, units, "year")
    return cube


def _everything(forcing: Forcing) -> dict[str, str]:
    kept = forcing.layers.keys() & {"elevation", *COMPUTED_UNITS}
    return forcing.feature_units | {name: forcing.layers[name].units for name in sorted(kept)}


def _attrs(name: str, units: str) -> dict[str, str]:
    return {"long_name": name.replace("_", " ")} | ({"units": units} if units else {})


def _axis(dimension: str, years: range, steps: int) -> Any:
    if dimension == "month":
        return np.arange(1, 13)
    months = range(1, steps + 1)
    return time_axis(dimension, [f"{y:04d}-{month:02d}-01" for y in years for month in months])


def _block(cube: Cube, variable: str, block_id: tuple[int, ...]) -> NDArray:
    (patch, shape), wanted = cube.patch(block_id[1:]), cube.variables[variable]
    years = wanted.years[block_id[0] * wanted.years_a_chunk :][: wanted.years_a_chunk]
    return np.ascontiguousarray(wanted.compute(patch, years)).reshape(-1, *shape)


def _annual(name: str, patch: Patch, years: range) -> NDArray:
    return patch.annual(name, years).T


def _normal(name: str, reference: range, patch: Patch, _: range) -> NDArray:
    return patch.mean(name, reference)


def _mask(domain: Domain, patch: Patch, _: range) -> NDArray:
    return domain.status(patch.rows, patch.columns)


def _monthly(name: str, patch: Patch, years: range) -> NDArray:
    means = np.empty((len(years), 12, len(patch.places)), np.float32)
    for piece in patch.forcing.series(name).pieces(patch.places, years):
        monthly, part = (
            piece.by_month(),
            means[piece.years, :, piece.cells[0] : piece.cells[-1] + 1],
        )
        in_order = np.arange(monthly[0].size).reshape(monthly[0].shape).T.ravel()
        part[:] = series_at(monthly, in_order).reshape(len(part), -1, len(monthly))
    return means
