"""The numbers that a model sees, named alike for training rows and for map tiles.

A column is an annual feature, a feature's `normal_` (its mean over the reference years), or the
cell's own `cell_lat` or `cell_lon`. It is (cell, year), or (cell, 1) if it does not change.
"""

from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from altgrid.errors import AltgridError
from altgrid.forcing.features import Patch

NORMAL = "normal_"
COORDINATES = ("cell_lat", "cell_lon")

Columns = Mapping[str, NDArray]


def columns_at(
    patch: Patch, names: Iterable[str], years: range, reference: range
) -> dict[str, NDArray]:
    grid = patch.forcing.run.grid
    found = coordinate_columns(grid.lat_of(patch.rows), grid.lon_of(patch.columns))
    # Annual columns come first, as the normals can usually be taken from them.
    for name in sorted(set(names) - set(found), key=lambda name: (name.startswith(NORMAL), name)):
        if name.startswith(NORMAL):
            found[name] = patch.mean(name.removeprefix(NORMAL), reference)[:, None]
        else:
            found[name] = patch.annual(name, years)
    return found


def coordinate_columns(lat: ArrayLike, lon: ArrayLike) -> dict[str, NDArray]:
    """In one convention of longitude, whichever the grid has."""
    degrees = np.array([lat, (np.asarray(lon) + 180) % 360 - 180], np.float32)
    return dict(zip(COORDINATES, degrees[..., None], strict=True))


def table_columns(table: pd.DataFrame, names: Iterable[str]) -> dict[str, NDArray]:
    names = list(names)
    require_columns(table, names, "This recipe")
    return {name: np.array(table[name], np.float32)[:, None] for name in names}


def require_columns(table: object, names: Iterable[str], user: str) -> None:
    if absent := [name for name in names if name not in getattr(table, "columns", ())]:
        raise AltgridError(
            f"{user} needs a DataFrame with the columns {', '.join(absent)}, as a model's "
            "training.csv has them. Add them to the table."
        )
