"""A comparison in words, as a map of differences and as a scatter."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.figure import Figure

from altgrid.compute.scan import stride_for
from altgrid.labels import SYNTHETIC, in_words, units_in_words
from altgrid.reporting import maps
from altgrid.reporting.canvas import (
    BLUE,
    GREY,
    ORANGE,
    RED,
    new_figure,
    printable_names,
    save_figure,
)
from altgrid.reporting.exports import geotiff
from altgrid.reporting.exports.selection import Selection
from altgrid.reporting.findings import percent
from altgrid.sources.tables import write_csv
from altgrid.store.product import Product
from altgrid.studies.comparison import Summary
from altgrid.years import describe_years

TABLE_FILES = ("difference.png", "scatter.png", "pairs.csv")
MAP_FILES = ("difference.png", "scatter.png", "difference.tif", "difference.qml")


def comparison_findings(summary: Summary) -> list[str]:
    """The plain answer first, and then what it rests on."""

    def errors(found: Summary) -> str:
        units = units_in_words(summary["units"])
        text = f"bias {found['bias']:+z.2f} {units}, RMSE {found['rmse']:.2f} {units}"
        if found["correlation"] is not None:
            text += f", correlation {found['correlation']:z.2f}"
        if found["coverage"] is not None:
            text += f", {percent(found['coverage'])} inside the 90 % interval"
        return text

    is_table, extent = summary["kind"] == "table", summary["extent"]
    what = "measurements" if is_table else f"cells, as means of {describe_years(summary['years'])}"
    lines = [f"{SYNTHETIC}."] if summary["synthetic"] else []
    lines.append(
        f"The product minus {summary['other']}, at {summary['n']:,} {what}: {errors(summary)}."
    )
    if not is_table:
        lines.append(
            f"Both have values over {extent['both_km2']:,.0f} km², only the product over "
            f"{extent['product_only_km2']:,.0f} km² and only the other over "
            f"{extent['other_only_km2']:,.0f} km². They agree on {percent(extent['agreement'])} "
            "of the area."
        )
        if sites := summary.get("training_sites"):
            lines.append(f"Against the means at {sites['sites']} training sites in the map:")
            lines.append(f"  {summary['other']}: {errors(sites['other_map'])}.")
            for scheme in ("site", "block"):
                if (found := sites[f"held_out_{scheme}"])["n"]:
                    lines.append(f"  The model, with {scheme}s held out: {errors(found)}.")
        return lines

    if seen := summary["trained_on"]["n"]:
        lines.append(
            f"The model was trained at the places of {seen:,} of them, which flatters that score. "
            "summary.json names those sites."
        )
        for scheme, found in summary["held_out"].items():
            if found["n"]:
                lines.append(
                    f"  {found['n']:,} of these, with {scheme}s held out: {errors(found)}."
                )
        if others := summary["independent"]["n"]:
            lines.append(f"  The other {others:,}: {errors(summary['independent'])}.")
    else:
        lines.append("The product was trained at none of these places.")
    if left_out := summary["left_out"]:
        reasons = ", ".join(f"{count:,} {in_words(why)}" for why, count in left_out.items())
        lines.append(f"Measurements without an estimate: {reasons}.")
    return lines


def write_files(product: Product, summary: Summary, pairs: pd.DataFrame, folder: Path) -> None:
    """`TABLE_FILES` or `MAP_FILES`."""
    is_table, grid = summary["kind"] == "table", product.grid
    quantity = maps.Legend.of(product.dataset[summary["variable"]])
    (name,), style = printable_names({"the other": summary["other"]}, 45)
    legend = replace(
        quantity,
        title="",
        label=f"Difference ({units_in_words(summary['units']) or 'no unit'})",
        colours=maps.CHANGE_COLOURS,
    )
    stride = stride_for(grid.rows * grid.columns, maps.MOST_PIXELS)
    status = product.dataset.status[-1, ::stride, ::stride].values
    basemap = maps.Basemap(maps.sampled_grid(grid, stride), status, summary["synthetic"])
    found = pairs.assign(difference=pairs["product"] - pairs.other)
    both = found.dropna(subset="difference")

    if is_table:
        write_csv(
            found.assign(synthetic=True) if summary["synthetic"] else found, folder / "pairs.csv"
        )
        sites = both.groupby(["lon", "lat"], as_index=False).difference.mean()
        figure, axes = basemap.start("", {})
        low, high = legend.limits(sites.difference.to_numpy())
        dots = axes.scatter(
            grid.own_longitude(sites.lon), sites.lat, 22, sites.difference, cmap=legend.colours,
            vmin=low, vmax=high, edgecolors="k", linewidths=0.4,
        )  # fmt: skip
        maps.add_colour_bar(axes, dots, sites.difference.to_numpy(), legend.label)
    else:
        values = np.full(grid.shape, np.nan, np.float32)
        values[both.row, both.column] = both.difference
        _write_geotiff(product, summary, values, folder)
        figure = basemap.draw(values[::stride, ::stride], legend)
    years = "" if is_table else f", {describe_years(summary['years'])}"
    figure.axes[0].set_title(
        f"The product minus {name}{years}", style | {"fontsize": 10}, loc="left"
    )
    save_figure(figure, folder / "difference.png", maps.DPI)

    figure = _scatter(both, summary, quantity.label)
    figure.axes[0].set_xlabel(
        f"{name} ({units_in_words(summary['units']) or 'no unit'})", style | {"fontsize": 9}
    )
    save_figure(figure, folder / "scatter.png", maps.DPI)


def _write_geotiff(product: Product, summary: Summary, values: np.ndarray, folder: Path) -> None:
    attributes = {
        "long_name": f"{summary['variable']} minus {summary['other']}",
        "units": summary["units"],
    }
    tags = product.dataset.attrs | {"synthetic": str(summary["synthetic"]).lower()}
    selection = Selection(
        xr.Dataset({"difference": (("lat", "lon"), values, attributes)}, attrs=tags), product.grid
    )
    files = {"difference.tif": selection.bands("difference")}
    geotiff.write(selection, files, folder, advance=lambda _: None)


def _scatter(pairs: pd.DataFrame, summary: Summary, label: str) -> Figure:
    figure = new_figure(6.2, 5, synthetic=summary["synthetic"])
    axes = figure.subplots()
    values = pairs[["other", "product"]].to_numpy()
    low, high = values.min(), values.max()
    limits = low - 0.03 * (high - low) - 0.01, high + 0.03 * (high - low) + 0.01
    if summary["kind"] == "table":
        seen = pairs[pairs.trained_on]
        for rows, column, colour, marker, name in (
            (seen, "product", ORANGE, "o", "Trained on"),
            (seen, "held_out_site", GREY, "+", "The same, with sites held out"),
            (pairs[~pairs.trained_on], "product", BLUE, "o", "Not trained on"),
        ):
            if column in rows and rows[column].notna().any():
                axes.plot(
                    rows.other, rows[column], marker, color=colour, ms=3.5, alpha=0.6, label=name
                )
        axes.legend(fontsize=8)
    else:
        cells = axes.hexbin(*values.T, gridsize=70, bins="log", mincnt=1, extent=(*limits, *limits))
        figure.colorbar(cells, cax=axes.inset_axes((1.02, 0, 0.03, 1)), label="Cells")
    axes.axline((low, low), slope=1, color=RED, lw=0.8)
    axes.set(xlim=limits, ylim=limits, aspect=1)
    axes.set_ylabel(f"The product ({units_in_words(summary['units']) or 'no unit'})", fontsize=9)
    axes.set_title(label, loc="left", fontsize=10)
    axes.tick_params(labelsize=8)
    return figure
