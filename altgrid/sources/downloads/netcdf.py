"""Checking that a provider's NetCDF answer is whole and is what was asked for, and keeping it."""

from pathlib import Path

import numpy as np
import xarray as xr

from altgrid.errors import AltgridError
from altgrid.grid import Bounds
from altgrid.sources.downloads import ledger
from altgrid.sources.downloads.request import Wanted
from altgrid.sources.downloads.transfer import Setback

EDGE_TOLERANCE = 0.11  # Degrees: one cell of the coarsest provider.


def read_region(path: Path, variable: str, bounds: Bounds, lat: str, lon: str) -> xr.Dataset:
    """The cells that overlap the bounds, still packed, and in memory so that damage shows."""
    west, south, east, north = bounds
    try:
        with path.open("rb") as file:
            # The NetCDF library reads a classic file's missing end as zeros; SciPy notices.
            source, engine = (file, "scipy") if file.peek(3)[:3] == b"CDF" else (path, "netcdf4")
            with xr.open_dataset(
                source, engine=engine, mask_and_scale=False, decode_timedelta=False
            ) as dataset:
                if variable not in dataset:
                    raise Setback(f"the answer holds {list(dataset.data_vars)}, not {variable}")
                rows = _overlapping(dataset, lat, south, north)
                return dataset.isel({lat: rows, lon: _overlapping(dataset, lon, west, east)}).load()
    except (OSError, RuntimeError, ValueError, TypeError, IndexError) as error:
        size = path.stat().st_size
        raise Setback(f"the answer of {size:,} bytes is cut short or not NetCDF") from error


def _overlapping(dataset: xr.Dataset, axis: str, low: float, high: float) -> slice:
    if axis not in dataset.coords or dataset[axis].size < 2:
        raise Setback(f"the answer has no {axis}")
    centres = dataset[axis].values
    centres = np.where(centres > 180.01, centres - 360, centres)
    if centres.min() > low + EDGE_TOLERANCE or centres.max() < high - EDGE_TOLERANCE:
        raise Setback(f"the answer does not span {axis} {low} to {high}")
    reach = 0.49 * abs(centres[1] - centres[0])
    inside = np.flatnonzero((centres > low - reach) & (centres < high + reach))
    return slice(inside[0], inside[-1] + 1)


def publish_year(dataset: xr.Dataset, variable: str, time: str, wanted: Wanted) -> None:
    """Keep the wanted months, noting whether all are there: the latest year may be growing."""
    if time not in dataset.coords or dataset[time].dtype.kind != "M":
        raise Setback(f"the answer has no dates in {time}")
    if time not in dataset.dims:
        dataset = dataset.expand_dims(time)
    dates = dataset[time].dt
    keep = ((dates.year == wanted.year) & dates.month.isin(wanted.months)).values
    if not keep.any():
        raise AltgridError(
            f"The provider has no {wanted.content}. End the run's years earlier, or supply "
            f"{wanted.path} yourself."
        )
    encoding = {variable: {"zlib": True, "complevel": 1}}
    year = dataset.isel({time: keep}).drop_encoding()
    year[time].attrs.pop("_FillValue", None)  # Dates are written as integers, which have no NaN.
    year.to_netcdf(ledger.scratch_for(wanted.path), engine="netcdf4", encoding=encoding)
    ledger.publish(wanted, complete=set(dates.month.values[keep]) == set(wanted.months))
