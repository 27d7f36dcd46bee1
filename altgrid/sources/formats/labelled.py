"""Finding the variable, its axes and its packing in an xarray Dataset."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from altgrid.config.inputs import Raster
from altgrid.errors import AltgridError, suggestion
from altgrid.sources.field import Field, VariableAbsent
from altgrid.sources.formats.dates import date_field, is_time
from altgrid.sources.formats.reference import plane_of

_LONGITUDE = {"lon", "long", "longitude", "degrees_east", "degree_east", "degrees_e"}
_LATITUDE = {"lat", "latitude", "degrees_north", "degree_north", "degrees_n"}
_X = _LONGITUDE | {"x", "rlon", "easting", "projection_x_coordinate", "grid_longitude"}
_Y = _LATITUDE | {"y", "rlat", "northing", "projection_y_coordinate", "grid_latitude"}
_ANCILLARY = {"station_influence"}


def fields_of(datasets: list[xr.Dataset], file: str, raster: Raster) -> list[Field]:
    """The wanted variable in each of the Datasets that one file opens as."""
    maps = [(dataset, name) for dataset in datasets for name in _maps(dataset)]
    names = sorted({name for _, name in maps})
    if not names:
        raise VariableAbsent(
            f"{file} has no variable on one-dimensional longitude and latitude, or x and y, "
            "coordinates. Regrid curvilinear or station data first, as with `cdo remapbil`."
        )
    if raster.variable is None:
        wanted = [name for name in names if name not in _ANCILLARY]
        if len(wanted) != 1:
            raise AltgridError(
                f'{file} holds {", ".join(names)}. Choose one, as in variable = "{names[0]}".'
            )
    else:
        wanted = [name for name in names if name == raster.variable] or [
            name for name in names if name.lower() == raster.variable.lower()
        ]
        if not wanted:
            raise VariableAbsent(
                f"{file} has no variable {raster.variable!r}. {suggestion(raster.variable, names)}"
            )
    return [_field(dataset, name, file, raster) for dataset, name in maps if name == wanted[0]]


def _labels(dataset: xr.Dataset, name: Hashable) -> set[str]:
    attributes = dataset.variables[name].attrs
    labels = [name, *(attributes.get(key) for key in ("standard_name", "units", "axis"))]
    return {str(label).lower().replace(" ", "_") for label in labels}


def _axis(dataset: xr.Dataset, variable: xr.Variable, labels: set[str]) -> Hashable | None:
    """The one-dimensional variable that places `variable` along an axis."""
    fitting = [
        name
        for name, axis in dataset.variables.items()
        if axis.ndim == 1 and axis.dims[0] in variable.dims and _labels(dataset, name) & labels
    ]
    return min(fitting, key=lambda name: name not in variable.dims, default=None)


def _maps(dataset: xr.Dataset) -> list[str]:
    names = []
    for name, variable in dataset.variables.items():
        if variable.ndim < 2 or _labels(dataset, name) & {"latitude", "longitude", "lat", "lon"}:
            continue
        x, y = (_axis(dataset, variable, labels) for labels in (_X, _Y))
        if x and y and dataset.variables[x].dims != dataset.variables[y].dims:
            names.append(str(name))
    return names


def _centres(axis: xr.Variable) -> NDArray[np.float64]:
    values = axis.to_numpy()
    # Through text, a float32 10.6 becomes 10.6 and not 10.600000381.
    centres = (values.astype(str) if values.dtype.itemsize == 4 else values).astype(np.float64)
    centres = centres * axis.attrs.get("scale_factor", 1) + axis.attrs.get("add_offset", 0)
    return centres * 1000 if axis.attrs.get("units") == "km" else centres


def _stated_crs(dataset: xr.Dataset, variable: xr.Variable) -> Any:
    for name in (variable.attrs.get("grid_mapping"), "spatial_ref", "crs"):
        if name in dataset.variables:
            mapping = dataset.variables[name].attrs
            if mapping.keys() & {"crs_wkt", "spatial_ref", "grid_mapping_name"}:
                return mapping
    return variable.attrs.get("_CRS", {}).get("wkt") or dataset.attrs.get("crs")


def _field(dataset: xr.Dataset, name: str, file: str, raster: Raster) -> Field:
    variable = dataset.variables[name]
    attributes = variable.attrs
    x_name, y_name = (_axis(dataset, variable, labels) for labels in (_X, _Y))
    x, y = dataset.variables[x_name], dataset.variables[y_name]
    in_degrees = _labels(dataset, x_name) & _LONGITUDE and not raster.crs
    crs = None if in_degrees else plane_of(raster.crs or _stated_crs(dataset, variable), file)

    others = [dim for dim in variable.dims if dim not in (*x.dims, *y.dims)]
    times = sorted((dim for dim in others if is_time(dataset, dim)), key=variable.sizes.__getitem__)
    long = [dim for dim in others if variable.sizes[dim] > 1 and dim != "expver"]
    time = times[-1] if times else long[0] if long and raster.cadence else None
    for dim in set(long) - {time}:
        raise AltgridError(
            f"{file}: {name} has {variable.sizes[dim]} values along {dim!r}, which is not a time "
            'axis. Save one level alone or, for 12 monthly means, add cadence = "normal".'
        )
    fills = [
        float(fill)
        for key in ("_FillValue", "missing_value")
        for fill in np.ravel(attributes.get(key, []))
        if not np.isnan(float(fill))
    ]
    unsigned = str(attributes.get("_Unsigned")).lower() == "true" and variable.dtype.kind == "i"

    def stored(steps: slice, rows: slice, columns: slice) -> NDArray:
        wanted = {time: steps, "expver": slice(None), y.dims[0]: rows, x.dims[0]: columns}
        part = variable.isel({dim: wanted.get(dim, 0) for dim in variable.dims}).load()
        values = part.set_dims([time or "step", "expver", *y.dims, *x.dims]).to_numpy()
        # Older ECMWF files keep final and preliminary data side by side, each with gaps.
        merged = values[:, 0]
        for release in range(1, values.shape[1]):
            merged = np.where(np.isin(merged, fills) | np.isnan(merged), values[:, release], merged)
        return merged.view(merged.dtype.str.replace("i", "u")) if unsigned else merged

    def as_stored(number: float) -> float:
        return number % 2 ** (8 * variable.dtype.itemsize) if unsigned else number

    field = Field(
        file, name, _centres(x), _centres(y), crs,
        count=variable.sizes[time] if time else 1,
        stored=stored,
        close=dataset.close,
        attributes=dataset.attrs | attributes | {"variables": list(dataset.variables)},
        units=str(attributes.get("units", attributes.get("unit", ""))).strip() or None,
        scale=float(str(np.ravel(attributes.get("scale_factor", 1))[0])),
        offset=float(str(np.ravel(attributes.get("add_offset", 0))[0])),
        fills=list(dict.fromkeys(map(as_stored, fills))),
    )  # fmt: skip
    # CF states a valid range in stored numbers. One of another type is ambiguous, so unused.
    valid = np.ravel(attributes.get("valid_range", []))
    if valid.size == 2 and valid.dtype.kind == variable.dtype.kind:
        field.valid = (as_stored(float(valid[0])), as_stored(float(valid[1])))
    if time and (chunks := variable.encoding.get("shards") or variable.encoding.get("chunks")):
        axis = variable.dims.index(time)
        field.time_chunks = (axis, chunks[axis])
    date_field(field, dataset, time)
    return field
