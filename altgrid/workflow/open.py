"""`altgrid.open`: the product as a lazy Dataset."""

import rioxarray  # noqa: F401  (gives the Dataset its `.rio` accessor)
import xarray as xr

from altgrid.engine.editions import published
from altgrid.files import PathLike


def open(product: PathLike) -> xr.Dataset:
    """The product in an output folder or at an fsspec URL, lazy and georeferenced.

    The Dataset stays on the edition that is published now: a later build does not change it.

        altgrid.open("out").alt.sel(time="2020").plot()
    """
    store = published(product).store
    return xr.open_zarr(store, consolidated=True, zarr_format=2, decode_coords="all")
