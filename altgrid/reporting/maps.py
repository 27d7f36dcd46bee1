"""Maps with coordinates, units and perceptual colours."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import xarray as xr
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, to_hex
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike, NDArray

from altgrid.grid import Grid
from altgrid.labels import capitalised, in_words, units_in_words
from altgrid.reporting.canvas import BLUE, GREEN, ORANGE, PURPLE, RED, new_figure
from altgrid.status import Status

THICKNESS_COLOURS, CHANGE_COLOURS = "viridis", "RdBu_r"
TEMPERATURE_COLOURS = "RdYlBu_r"
THICKNESS_LABEL = "Active-layer thickness (m)"
MOST_PIXELS = 2_000_000  # A map is about 1,800 pixels wide at 300 dots an inch.
DPI = 300

Classes = dict[int, tuple[str, str]]  # label and colour, by value
CLASS_COLOURS = {
    "no_permafrost": "#dcdcdc", "excluded": "#9c9c9c", "missing_predictor": "#3c3c3c",
    "estimated": GREEN, "thickening": RED, "thinning": BLUE, "not_significant": "#f0d878",
    "stable": "#4575b4", "basically_stable": "#abd9e9", "unstable": "#fee090",
    "extremely_unstable": "#f46d43", "matched": GREEN, "thaws_too_deep": RED,
    "thaws_too_shallow": BLUE,
}  # fmt: skip


def _classes(meanings: list[str], colours: Iterable[Any]) -> Classes:
    return {
        value: (capitalised(in_words(meaning)), CLASS_COLOURS.get(meaning, to_hex(colour)))
        for value, (meaning, colour) in enumerate(zip(meanings, colours, strict=True))
    }


_STATUSES = _classes([status.name.lower() for status in Status], [PURPLE] * len(Status))
EMPTY_CELLS = {value: entry for value, entry in _STATUSES.items() if value > Status.OUTSIDE_REGION}


@dataclass(frozen=True)
class Legend:
    """How a map is named and coloured."""

    title: str
    label: str = THICKNESS_LABEL
    colours: str = THICKNESS_COLOURS
    classes: Classes | None = None
    span: tuple[float, float] | None = None  # By default, that of the values.

    @classmethod
    def of(cls, array: xr.DataArray) -> "Legend":
        """For any variable of a product or its trends, from its attributes."""
        name, attributes = str(array.name), array.attrs
        title, label = capitalised(attributes.get("long_name", name)), capitalised(in_words(name))
        if meanings := attributes.get("flag_meanings", "").split():
            shades = colormaps["plasma"](np.linspace(0, 0.9, len(meanings)))
            classes = _classes(meanings, (BLUE, ORANGE) if len(meanings) == 2 else shades)
            if name == "status":
                classes = {value: _STATUSES[value] for value in classes}
            return cls(title, label, classes=classes)
        if units := units_in_words(attributes.get("units", "1")):
            label += f" ({units})"
        if attributes.get("standard_name") == "permafrost_active_layer_thickness" or name == "mean":
            label = THICKNESS_LABEL
        if title.endswith("depth to permafrost"):
            label = "Depth to permafrost (m)"
        if "probability" in name:
            return cls(title, "Probability", span=(0, 1))
        is_change = name.endswith(("slope", "difference"))
        if attributes.get("units") == "degC" and not is_change:
            return cls(title, label, TEMPERATURE_COLOURS)
        return cls(title, label, CHANGE_COLOURS if is_change else THICKNESS_COLOURS)

    def palette(self, shades: int = 256) -> list[tuple[int, ...]]:
        """Red, green, blue and opacity from 0 to 255, of each class or of so many shades."""
        scale = colormaps[self.colours]
        if self.classes:
            scale, shades = (
                ListedColormap([colour for _, colour in self.classes.values()]),
                len(self.classes),
            )
        return list(map(tuple, scale(np.linspace(0, 1, shades), bytes=True).tolist()))

    @property
    def is_centred(self) -> bool:
        """Whether the middle of the colours stands for zero."""
        return self.colours in (CHANGE_COLOURS, TEMPERATURE_COLOURS)

    def limits(self, values: NDArray) -> tuple[float, float]:
        return self.span or colour_limits(values, symmetric=self.is_centred)


def colour_limits(values: NDArray, *, symmetric: bool = False) -> tuple[float, float]:
    """Round numbers that hold all but the most extreme values."""
    finite = values[np.isfinite(values)]
    low, high = np.percentile(finite, [0.5, 99.5]) if finite.size else (0, 1)
    if symmetric:
        high = max(-low, high)
        low = -high
    high = max(high, low + 0.01)  # Or a uniform map would show its rounding errors.
    ticks = MaxNLocator(10, steps=[1, 2, 5], symmetric=symmetric).tick_values(low, high)
    return float(ticks[0]), float(ticks[-1])


def is_one_value(values: NDArray) -> bool:
    """Whether a map would be one colour, but for rounding and a few cells too small to see."""
    values = values[np.isfinite(values)]
    return not values.size or bool(np.ptp(np.percentile(values, [0.05, 99.95])) < 1e-5)


def sampled_grid(grid: Grid, stride: int) -> Grid:
    """The grid of an overview: each pixel is centred on the cell that it shows."""
    margin = (stride - 1) * grid.step / 2
    rows, columns = (-(-size // stride) for size in grid.shape)
    return Grid(
        grid.west - margin, grid.north + margin, grid.cells_per_degree / stride, rows, columns
    )


@dataclass(frozen=True)
class Basemap:
    """What a product's maps share: the grid, and the reason why each empty cell is empty."""

    grid: Grid
    status: NDArray
    synthetic: bool

    def draw(self, values: ArrayLike, legend: Legend) -> Figure:
        """A map. An arrow on its colour bar means that values go beyond the bar."""
        values = np.asarray(values)
        if legend.classes:  # Flags say nothing where there is no estimate.
            values = np.where(self.status == Status.ESTIMATED, values, -1)
            classes = {n: entry for n, entry in legend.classes.items() if (values == n).any()}
            figure, axes = self.start(legend.title, classes)
            self._draw_classes(axes, values, legend.classes)
            return figure
        showing = np.where(np.isnan(values), self.status, Status.ESTIMATED)
        figure, axes = replace(self, status=showing).start(legend.title, {})
        low, high = legend.limits(values)
        image = self._draw(axes, values, cmap=legend.colours, vmin=low, vmax=high)
        add_colour_bar(axes, image, values, legend.label)
        return figure

    def start(self, title: str, classes: Classes) -> tuple[Figure, Axes]:
        """A map that shows only its empty cells so far."""
        height = np.clip(5.9 * _height_to_width(self.grid), 1.5, 5)
        figure = new_figure(7.2, height + 0.95, synthetic=self.synthetic)
        axes = figure.subplots()
        self._frame(axes)
        axes.set_title(title, fontsize=10, loc="left")
        _add_key(figure, classes, self.status)
        return figure, axes

    def panels(self, values: NDArray, legend: Legend, blank: str = "") -> Figure:
        """Several maps on one scale. Here `status` has one layer for each of them.

        `blank` says what it means that a mapped cell has no value.
        """
        classes = {int(Status.ESTIMATED): (blank, GREEN)} if blank else {}
        count, shape = len(values), _height_to_width(self.grid)
        columns = min(count, 1 if shape < 0.4 else 2 if shape < 0.9 else 3)
        rows = -(-count // columns)
        height = rows * (np.clip(5.6 * shape / columns, 1, 4.2) + 0.45) + 0.4
        figure = new_figure(7.2, height, synthetic=self.synthetic)
        low, high = legend.limits(values)
        for number, (layer, status) in enumerate(zip(values, self.status, strict=True), 1):
            axes = figure.add_subplot(rows, columns, number)
            replace(self, status=status)._frame(axes, ticks=7 // columns)
            if classes:
                self._draw_classes(axes, status, classes)
            image = self._draw(axes, layer, cmap=legend.colours, vmin=low, vmax=high)
            if number == columns:
                add_colour_bar(axes, image, values, legend.label)
        _add_key(figure, classes, self.status[np.isnan(values)])
        return figure

    def _frame(self, axes: Axes, ticks: int = 7) -> None:
        west, south, east, north = self.grid.bounds
        self._draw_classes(axes, self.status, EMPTY_CELLS)
        aspect = 1 / np.cos(np.radians((south + north) / 2))
        axes.set(aspect=aspect, xlim=(west, east), ylim=(south, north))
        axes.tick_params(labelsize=8)
        axes.locator_params(nbins=ticks, steps=[1, 2, 5, 10])
        axes.xaxis.set_major_formatter(lambda x, _: longitude(x))
        axes.yaxis.set_major_formatter(lambda y, _: latitude(y))
        axes.grid(color="0.4", alpha=0.25, linewidth=0.4)

    def _draw_classes(self, axes: Axes, values: NDArray, classes: Classes) -> None:
        top = max(classes)
        colours = [classes[value][1] if value in classes else "none" for value in range(top + 1)]
        shown = np.ma.masked_where(~np.isin(values, list(classes)), values)
        self._draw(axes, shown, cmap=ListedColormap(colours), vmin=-0.5, vmax=top + 0.5)

    def _draw(self, axes: Axes, values: NDArray, **style: Any) -> AxesImage:
        west, south, east, north = self.grid.bounds
        return axes.imshow(
            values,
            extent=(west, east, south, north),
            aspect=axes.get_aspect(),
            interpolation="nearest",
            interpolation_stage="data",
            **style,
        )


def _height_to_width(grid: Grid) -> float:
    west, south, east, north = grid.bounds
    return (north - south) / (east - west) / np.cos(np.radians((south + north) / 2))


def _add_key(figure: Figure, classes: Classes, status: NDArray) -> None:
    present = [entry for value, entry in EMPTY_CELLS.items() if (status == value).any()]
    if entries := [*classes.values(), *present]:
        figure.legend(
            handles=[Patch(color=colour, label=label) for label, colour in entries],
            loc="outside lower center", ncols=min(len(entries), 5), frameon=False, fontsize=7.5,
            handlelength=1.2, columnspacing=1.2,
        )  # fmt: skip


def add_colour_bar(axes: Axes, shades: ScalarMappable, values: NDArray, label: str) -> None:
    low, high = shades.get_clim()
    below, above = (values < low).any(), (values > high).any()
    extend = "both" if below and above else "min" if below else "max" if above else "neither"
    bar = axes.figure.colorbar(shades, cax=axes.inset_axes((1.02, 0, 0.025, 1)), extend=extend)
    bar.set_label(label, fontsize=9)
    bar.ax.tick_params(labelsize=8)
    bar.locator = MaxNLocator(6, steps=[1, 2, 5], integer=high - low > 5)


def latitude(degrees: float, digits: int = 6) -> str:
    return f"{abs(round(degrees, digits)):g}°{'S' if degrees < 0 else 'N'}"


def longitude(degrees: float, digits: int = 6) -> str:
    east = (degrees + 180) % 360 - 180
    return f"{abs(round(east, digits)):g}°{'W' if east < 0 else 'E'}"
