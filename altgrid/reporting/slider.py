"""The report's map with a year slider: its data, packed small, and its script."""

import json
import zlib
from base64 import b64encode
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import xarray as xr
from dask.system import CPU_COUNT
from markupsafe import Markup
from matplotlib.colors import to_rgb
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from altgrid.compute.scan import Window
from altgrid.grid import Grid
from altgrid.reporting import maps
from altgrid.reporting.page import Page, asset
from altgrid.store.product import Product
from altgrid.studies.trends.survey import yearly_flags

MOST_PIXELS, MOST_VALUES = 400_000, 17_000_000  # in a year, and in all


def variables(product: xr.Dataset) -> list[str]:
    """Those that the slider shows."""
    thicknesses = [name for name in ("alt", "alt_lower", "alt_upper") if name in product]
    return thicknesses + yearly_flags(product)


class Cells(NamedTuple):
    """The pixels that have an estimate in some year, and their values as the page holds them."""

    pixels: NDArray  # Their numbers, row by row.
    layers: dict[str, NDArray[np.int16]]  # (year, pixel), and -1 if missing

    @classmethod
    def read(cls, yearly: xr.Dataset, window: Window) -> "Cells":
        """From a window of `yearly`, which holds `variables` on the slider's grid."""
        tile = yearly.isel(window._asdict())
        alt = tile.alt.values
        rows, columns = np.nonzero(np.isfinite(alt).any(axis=0))
        pixels = (window.lat.start + rows) * yearly.sizes["lon"] + window.lon.start + columns

        def read(name: str) -> NDArray:
            values = tile[name].values if len(pixels) and name != "alt" else alt
            return values.reshape(len(alt), -1).take(rows * alt.shape[2] + columns, axis=1)

        layers = {"alt": np.rint(100 * read("alt"))}
        layers |= {name: read(name) for name in yearly_flags(yearly)}
        if "alt_lower" in yearly:  # Decimetres, rounded outward.
            layers["lower"] = np.floor(10 * read("alt_lower"))
            layers["upper"] = np.ceil(10 * read("alt_upper"))
        return cls(pixels, {name: _whole(values) for name, values in layers.items()})

    @classmethod
    def joined(cls, parts: Sequence["Cells"]) -> "Cells":
        pixels = np.concatenate([part.pixels for part in parts])
        order = pixels.argsort()
        layers = {
            name: np.hstack([part.layers[name] for part in parts]).take(order, axis=1)
            for name in parts[0].layers
        }
        return cls(pixels[order], layers)


def add_slider(page: Page, product: Product, cells: Cells, status: NDArray, grid: Grid) -> None:
    """`cells` and the last year's `status` are on `grid`."""
    dataset, alt = product.dataset, cells.layers["alt"]
    mapped = np.zeros((1, status.size), np.int16)
    mapped[0, cells.pixels] = 1
    ends = alt[[0, -1]]
    low, high = maps.colour_limits(ends[ends >= 0] / 100)
    least = alt.view(np.uint16).min(initial=2**16 - 1)  # Unsigned, the missing are greatest.
    with ThreadPoolExecutor(CPU_COUNT) as pool:
        layers = dict(zip(cells.layers, pool.map(_pack, cells.layers.values()), strict=True))
    west, south, east, north = grid.bounds
    data = {
        "years": product.years.tolist(),
        "shape": grid.shape,
        "bounds": grid.bounds,
        "meridians": [[lon, maps.longitude(lon)] for lon in _ticks(west, east)],
        "parallels": [[lat, maps.latitude(lat)] for lat in _ticks(south, north)],
        "limits": [low, high],
        "beyond": [bool(least / 100 < low), bool(alt.max(initial=0) / 100 > high)],
        "ticks": _ticks(low, high),
        "palette": [colour[:3] for colour in maps.Legend.of(dataset.alt).palette()],
        "empty": {
            value: [label, [round(255 * part) for part in to_rgb(colour)]]
            for value, (label, colour) in maps.EMPTY_CELLS.items()
        },
        "flags": {
            name: (maps.Legend.of(dataset[name]).classes or {})[1][0]
            for name in yearly_flags(dataset)
        },
        "status": _pack(_whole(status.reshape(1, -1))),
        "mapped": _pack(mapped),
        "layers": layers,
    }
    page.add(
        '<style>{}</style>{}<script id="map-data" type="application/json">{}</script>'
        "<script>{}</script>",
        asset("slider.css"),
        asset("slider.html"),
        Markup(json.dumps(data, separators=(",", ":")).replace("<", r"\u003c")),
        asset("slider.js"),
    )


def _ticks(low: float, high: float) -> list[float]:
    ticks = np.round(MaxNLocator(6, steps=[1, 2, 5, 10]).tick_values(low, high), 6)
    return ticks[(ticks >= low - 1e-6) & (ticks <= high + 1e-6)].tolist()


def _whole(values: NDArray) -> NDArray[np.int16]:
    return np.minimum(np.fmax(values, np.int16(-1)), np.int16(16_000)).astype(np.int16)


def _pack(whole: NDArray[np.int16]) -> str:
    """(year, cell) integers as changes from the year before, which deflate well."""
    change = np.diff(whole, axis=0, prepend=np.int16(0))
    unsigned = ((change << 1) ^ (change >> 15)).astype("<u2")
    planes = unsigned.reshape(-1, 1).view(np.uint8).T
    return b64encode(zlib.compress(planes.tobytes(), level=4)).decode()
