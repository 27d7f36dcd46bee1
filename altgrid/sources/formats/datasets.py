"""NetCDF, Zarr and GRIB as lazy xarray Datasets whose values and times are not yet decoded."""

import mmap
import uuid
from pathlib import Path
from typing import Any

import netCDF4
import xarray as xr

from altgrid.errors import AltgridError, import_extra
from altgrid.files import Location

_RAW: dict[str, Any] = {"decode_cf": False, "cache": False, "create_default_indexes": False}


def open_datasets(path: Location, kind: str, scratch: Path) -> list[xr.Dataset]:
    if kind == "grib":
        return _open_grib(path, scratch)
    return [_open_zarr(path) if kind == "zarr" else _open_netcdf(path)]


def _open_netcdf(path: Location) -> xr.Dataset:
    with path.open("rb") as stream:
        magic = stream.read(4)
    if magic.startswith(b"CDF"):
        _require_whole(path)
    return xr.open_dataset(str(path), engine="netcdf4", **_RAW)


def _require_whole(path: Location) -> None:
    """The library reads the lost end of a classic file as zeros, unless the file is in memory."""
    size = path.stat().st_size
    with path.open("rb") as stream:
        content = mmap.mmap(stream.fileno(), size, access=mmap.ACCESS_READ)
    try:
        with netCDF4.Dataset("classic", memory=content) as file:
            for variable in file.variables.values():
                if variable.size:
                    variable[(-1,) * variable.ndim]
    except (RuntimeError, PermissionError) as error:
        raise EOFError("it is shorter than its header says") from error


def _open_zarr(path: Location) -> xr.Dataset:
    if not any((path / name).exists() for name in (".zgroup", "zarr.json")):
        raise AltgridError(
            f"{path} is a folder and not a Zarr store. To read the files in it, use a pattern "
            f"such as {path.name}/*.nc."
        )
    return xr.open_dataset(str(path), engine="zarr", consolidated=False, **_RAW)


def _open_grib(path: Location, scratch: Path) -> list[xr.Dataset]:
    options = {
        "indexpath": str(scratch / f"{uuid.uuid4().hex}.{{short_hash}}.idx"),
        "errors": "raise",
        "time_dims": ("valid_time",),
        "read_keys": ["stream"],
    }
    cfgrib = import_extra("cfgrib", "grib")
    return cfgrib.open_datasets(str(path), backend_kwargs=options, decode_cf=False, cache=False)
