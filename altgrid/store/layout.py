"""What `alt.zarr` holds: its variables, their CF attributes and their georeferencing."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any
from xml.sax.saxutils import quoteattr

import dask.array as da
import numpy as np
import xarray as xr
import zarr
from numcodecs import Blosc
from pyproj import CRS

from altgrid.grid import Grid
from altgrid.status import Status

FORMAT_VERSION = 2
_BLOCK_BYTES = 2**18  # A whole chunk. Blosc's own, smaller blocks are a quarter slower with zstd.
COMPRESSOR = Blosc("lz4", 1, Blosc.BITSHUFFLE, _BLOCK_BYTES)
GDAL_SIDECAR = "pam.aux.xml"

# rioxarray finds this name even after arithmetic has dropped a variable's `grid_mapping`.
_GRID_MAPPING = "spatial_ref"


@dataclass(frozen=True)
class Variable:
    dtype: str
    blank: float  # The value outside the region.
    attrs: dict[str, Any] = field(default_factory=dict)
    yearly: bool = True
    codec: Blosc = field(default_factory=lambda: COMPRESSOR)


def _quantity(
    long_name: str, units: str, content: str = "auxiliaryInformation", **more: str
) -> Variable:
    attrs = {"long_name": long_name, "units": units, "coverage_content_type": content}
    if units == "degC":
        attrs["units_metadata"] = "temperature: on_scale"
    return Variable("float32", np.nan, attrs | more)


def _depth(long_name: str, content: str = "qualityInformation") -> Variable:
    return _quantity(long_name, "m", content, standard_name="permafrost_active_layer_thickness")


def _bound(variable: Variable) -> Variable:
    """Bounds are read least, so they get the codec that is slower and packs a third smaller."""
    return replace(variable, codec=Blosc("zstd", 1, Blosc.BITSHUFFLE, _BLOCK_BYTES))


def _flag(long_name: str, meanings: Sequence[str], blank: int = 0) -> Variable:
    attrs = {
        "long_name": long_name,
        "standard_name": "status_flag",
        "flag_values": np.arange(len(meanings), dtype="uint8"),
        "flag_meanings": " ".join(meanings),
        "coverage_content_type": "qualityInformation",
    }
    return Variable("uint8", blank, attrs)


VARIABLES = {
    "alt": _depth("active-layer thickness", "modelResult"),
    "alt_lower": _bound(_depth("lower bound of the 90 % interval of active-layer thickness")),
    "alt_upper": _bound(_depth("upper bound of the 90 % interval of active-layer thickness")),
    "status": _flag(
        "why a cell has no estimate", [s.name.lower() for s in Status], Status.OUTSIDE_REGION
    ),
    "extrapolation": _flag(
        "whether an estimate lies outside the model's area of applicability",
        ["not_extrapolated", "extrapolated"],
    ),
    "degrading": _flag(
        "whether the year's TTOP is above 0 °C in a mapped cell",
        ["not_degrading", "permafrost_not_sustained"],
    ),
    "magt": _quantity("mean annual ground temperature at 10 m", "degC", "modelResult"),
    "magt_lower": _bound(
        _quantity("lower bound of the 90 % interval of ground temperature", "degC")
    ),
    "magt_upper": _bound(
        _quantity("upper bound of the 90 % interval of ground temperature", "degC")
    ),
    "talik": _flag(
        "whether ground above the permafrost stayed unfrozen all year", ["no_talik", "talik"]
    ),
    "temperature_class": _flag(
        "class of the permafrost's temperature in GB 50324",
        ["no_class", "stable", "basically_stable", "unstable", "extremely_unstable"],
    ),
    "water_content": replace(
        _quantity("volumetric water and ice content of the ground", "m3 m-3"), yearly=False
    ),
    "water_match": replace(
        _flag(
            "whether any water content gives the thickness that the observations suggest",
            ["matched", "thaws_too_deep", "thaws_too_shallow", "no_input"],
        ),
        yearly=False,
    ),
    "ddt": _quantity("thawing degree days at the ground's surface", "K day"),
    "ddf": _quantity("freezing degree days at the ground's surface", "K day"),
    "ttop": _quantity("equilibrium temperature at the top of permafrost", "degC"),
    "stefan": _quantity("thaw depth by Stefan's equation, uncalibrated", "m"),
    "elevation": replace(
        _quantity("surface elevation", "m", standard_name="surface_altitude"), yearly=False
    ),
}


def coordinates(grid: Grid) -> dict[str, Any]:
    return {
        "lat": ("lat", grid.lat, _axis("latitude", "Y") | {"units": "degrees_north"}),
        "lon": ("lon", grid.lon, _axis("longitude", "X") | {"units": "degrees_east"}),
    }


def _axis(name: str, letter: str) -> dict[str, str]:
    return {"standard_name": name, "long_name": name, "axis": letter}


def time_axis(dimension: str, dates: Sequence[Any]) -> xr.Variable:
    encoding = {"units": "days since 1900-01-01", "calendar": "standard", "dtype": "int32"}
    return xr.Variable(dimension, np.array(dates, "datetime64[s]"), _axis("time", "T"), encoding)


def grid_of(dataset: xr.Dataset | xr.DataArray) -> Grid:
    """The grid of a product, or of a contiguous part of one."""
    lat, lon = dataset["lat"].values, dataset["lon"].values
    longest = max(lat, lon, key=len)
    if len(longest) > 1:
        step = abs(longest[-1] - longest[0]) / (len(longest) - 1)
    else:
        step = float(dataset[_GRID_MAPPING].attrs["GeoTransform"].split()[1])
    west, north = (round(float(edge), 10) for edge in (lon[0] - step / 2, lat[0] + step / 2))
    return Grid(west, north, round(float(1 / step), 7), len(lat), len(lon))


def georeference(dataset: xr.Dataset, grid: Grid | None = None) -> xr.Dataset:
    """State the coordinate system as a CF grid mapping."""
    crs = CRS.from_epsg(4326)
    transform = " ".join(map(str, (grid or grid_of(dataset)).transform.to_gdal()))
    mapping = crs.to_cf() | {"spatial_ref": crs.to_wkt(), "GeoTransform": transform}
    dataset = dataset.assign_coords({_GRID_MAPPING: ((), np.int32(0), mapping)}).copy()
    for name, variable in dataset.variables.items():
        if {"lat", "lon"} <= set(variable.dims):
            variable.encoding.pop("grid_mapping", None)
            variable.attrs["grid_mapping"] = _GRID_MAPPING
        elif name in ("lat", "lon"):
            variable.encoding["_FillValue"] = None
    return dataset


def gdal_sidecar(consolidated: dict[str, Any]) -> bytes:
    """The coordinate system for a GDAL too old to read grid mappings, from a store's metadata.

    GDAL's own `_CRS` attribute would do, but it is a dictionary, which NetCDF cannot hold.
    """
    arrays = []
    for key, attrs in consolidated["metadata"].items():
        if "grid_mapping" in attrs:
            name, rank = key.removesuffix("/.zattrs"), len(attrs["_ARRAY_DIMENSIONS"])
            system = f'<SRS dataAxisToSRSAxisMapping="{rank - 1},{rank}">EPSG:4326</SRS>'
            arrays.append(f"<Array name={quoteattr('/' + name)}>{system}</Array>")
    return "\n".join(["<PAMDataset>", *arrays, "</PAMDataset>\n"]).encode()


def upgraded(dataset: xr.Dataset) -> xr.Dataset:
    """A product, trends or a cube of format 1 as it would be written today."""
    if "crs" not in dataset.coords:
        return dataset
    dataset = dataset.rename(crs=_GRID_MAPPING)
    for variable in dataset.variables.values():
        for key in ("_CRS", "proj:code", "zarr_conventions"):
            variable.attrs.pop(key, None)
    if "acknowledgment" in dataset.attrs:
        dataset.attrs["acknowledgement"] = dataset.attrs.pop("acknowledgment")
    grid = grid_of(dataset)
    return georeference(dataset.assign_coords(coordinates(grid)), grid)


def store_keys(dataset: xr.Dataset) -> dict[str, bytes]:
    """Every key of the Dataset's store but the chunks of its Dask arrays."""
    keys: dict[str, Any] = {}
    dataset.to_zarr(zarr.storage.MemoryStore(keys), zarr_format=2, compute=False, consolidated=True)
    files = {key: content.to_bytes() for key, content in keys.items()}
    return files | {GDAL_SIDECAR: gdal_sidecar(json.loads(files[".zmetadata"]))}


def metadata(
    grid: Grid, years: Sequence[int], names: Sequence[str], tile_size: int, attrs: dict[str, Any]
) -> dict[str, bytes]:
    """Every key of the store but the data's chunks."""
    dataset = xr.Dataset(coords=coordinates(grid), attrs=attrs)
    dataset["time"] = time_axis("time", [f"{year:04d}-01-01" for year in years])
    for name in names:
        variable = VARIABLES[name]
        skip = 0 if variable.yearly else 1
        empty = da.empty((len(years), *grid.shape)[skip:], dtype=variable.dtype, chunks=-1)
        encoding = {"chunks": (1, tile_size, tile_size)[skip:], "compressors": variable.codec}
        dataset[name] = xr.Variable(("time", "lat", "lon")[skip:], empty, variable.attrs, encoding)
    companions = [name for name in names if name != "alt" and VARIABLES[name].yearly]
    dataset["alt"].attrs["ancillary_variables"] = " ".join(companions)
    return store_keys(georeference(dataset, grid))
