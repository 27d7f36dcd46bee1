"""NetCDF-4 that follows the CF conventions."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import netCDF4
import numpy as np
import xarray as xr

from altgrid import __version__
from altgrid.credentials import redacted
from altgrid.labels import in_words
from altgrid.reporting.exports.selection import Band, Files, Selection
from altgrid.store.journal import now

CHUNK = 256


def names(selection: Selection, name: str, bands: list[Band]) -> list[str]:
    return [name]


def write(selection: Selection, files: Files, folder: Path, advance: Callable) -> None:
    ((file_name, bands),) = files.items()
    source = selection.dataset[list(dict.fromkeys(band.variable for band in bands))]
    if "scenario" in source.dims:  # CF allows text only in a label beside the axis.
        source = source.assign_coords(scenario_name=("scenario", source.scenario.values))
    with netCDF4.Dataset(folder / file_name, "w") as file:
        file.setncatts(_global_attributes(selection, source))
        _add_coordinates(file, source)
        for name, array in source.data_vars.items():
            _add_variable(file, str(name), array, set(source.data_vars))
        for band in bands:
            when = [getattr(band, str(axis)) for axis in source[band.variable].dims[:-2]]
            for window, values in selection.blocks(band):
                file[band.variable][(*when, *window)] = values
            advance(1)


def _labels(values: xr.Dataset | xr.DataArray) -> list[str]:
    return [name for name in ("scenario_name", "period") if name in values.coords]


def _add_coordinates(file: netCDF4.Dataset, source: xr.Dataset) -> None:
    for name, size in source.sizes.items():
        axis, name = source[name], str(name)
        file.createDimension(name, size)
        if name == "scenario":
            continue
        variable = file.createVariable(name, "f8", (name,))
        variable.setncatts(axis.attrs)
        if name == "time":
            variable.setncatts({"units": "days since 1950-01-01", "calendar": "standard"})
            variable.units_metadata = "leap_seconds: none"
            variable[:] = (axis.values - np.datetime64("1950-01-01")) / np.timedelta64(1, "D")
        else:
            variable[:] = axis.values
    for label in _labels(source):
        variable = file.createVariable(label, str, tuple(map(str, source[label].dims)))
        variable.long_name = in_words(label)
        variable[:] = source[label].values.astype(object)
    mapping = dict(source.spatial_ref.attrs)
    mapping.pop("GeoTransform", None)  # It is the whole grid's.
    file.createVariable("crs", "i4").setncatts(mapping)


def _add_variable(file: netCDF4.Dataset, name: str, array: xr.DataArray, names: set) -> None:
    is_flag = array.dtype.kind != "f"
    variable = file.createVariable(
        name,
        "i1" if is_flag else "f4",
        tuple(map(str, array.dims)),
        compression="zlib",
        complevel=1,
        chunksizes=[*[1] * (array.ndim - 2), *(min(CHUNK, n) for n in array.shape[-2:])],
        fill_value=None if is_flag else np.nan,
    )
    attributes = array.attrs | {"grid_mapping": "crs"}
    if labels := _labels(array):
        attributes["coordinates"] = " ".join(labels)
    if "flag_values" in attributes:
        attributes["flag_values"] = np.array(attributes["flag_values"], np.int8)
    listed = attributes.pop("ancillary_variables", "").split()
    if ancillary := [other for other in listed if other in names]:
        attributes["ancillary_variables"] = " ".join(ancillary)
    variable.setncatts(attributes)


def _global_attributes(selection: Selection, source: xr.Dataset) -> dict[str, Any]:
    west, south, east, north = selection.grid.bounds
    attributes = {
        key: redacted(value) if isinstance(value, str) else value
        for key, value in source.attrs.items()
        if key != "id"
    }
    exported = f"{now()} exported by altgrid {__version__}"
    return attributes | {
        "history": f"{attributes.get('history', '')}\n{exported}".strip(),
        "geospatial_lon_min": west,
        "geospatial_lon_max": east,
        "geospatial_lat_min": south,
        "geospatial_lat_max": north,
    }
