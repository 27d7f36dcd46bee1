"""Checks that a provider's NetCDF answer is whole, and is what was asked for."""

from pathlib import Path

import numpy as np
import xarray as xr

from altgrid.errors import AltgridError
from altgrid.sources.downloads.request import Wanted
from altgrid.sources.downloads.transfer import Setback

EDGE_TOLERANCE = 0.11  # Degrees: one cell of the coarsest provider.


def opened(path: Path, variable: str, *, unpack: bool = True) -> xr.Dataset:
    """The whole file in memory, so that damage anywhere shows."""
    try:
        with path.open("rb") as file:
            # The NetCDF library reads a classic file's missing end as zeros; SciPy notices.
            classic = file.peek(3).startswith(b"CDF")
            dataset = xr.load_dataset(
                file if classic else path,
                engine="scipy" if classic else "netcdf4",
                mask_and_scale=unpack,
                decode_timedelta=False,
            )
    except (OSError, RuntimeError, ValueError, TypeError, IndexError) as error:
        size = path.stat().st_size
        raise Setback(f"the answer of {size:,} bytes is cut short or not NetCDF") from error
    if variable not in dataset:
        raise Setback(f"the answer holds {list(dataset.data_vars)}, not {variable}")
    return dataset


def months_of(dataset: xr.Dataset, wanted: Wanted, time: str) -> tuple[xr.Dataset, bool]:
    """The wanted months, and whether all are there: the latest year may still be growing."""
    if time not in dataset.coords or dataset[time].dtype.kind != "M":
        raise Setback(f"the answer has no dates in {time}")
    dates = dataset[time].dt
    keep = ((dates.year == wanted.year) & dates.month.isin(wanted.months)).values
    if not keep.any():
        raise AltgridError(
            f"The provider has no {wanted.content}. End the run's years earlier, or supply "
            f"{wanted.path} yourself."
        )
    return dataset.isel({time: keep}), set(dates.month.values[keep]) == set(wanted.months)


def require_region(dataset: xr.Dataset, wanted: Wanted, lat: str, lon: str) -> None:
    assert wanted.bounds
    west, south, east, north = wanted.bounds
    for name, low, high in ((lat, south, north), (lon, west, east)):
        if name not in dataset.coords or not dataset[name].size:
            raise Setback(f"the answer has no {name}")
        centres = dataset[name].values
        centres = np.where(centres > 180, centres - 360, centres)
        if centres.min() > low + EDGE_TOLERANCE or centres.max() < high - EDGE_TOLERANCE:
            raise Setback(f"the answer does not span {name} {low} to {high}")
