"""`altgrid check`: what each gridded input holds, and whether the run can use it."""

from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from altgrid.config.run import Run, RunLike, load_run
from altgrid.errors import AltgridError
from altgrid.files import Location, PathLike, locate, write_bytes
from altgrid.forcing.catalogue import Forcing
from altgrid.forcing.domain import Domain
from altgrid.ownership import own_folder
from altgrid.progress import progress
from altgrid.reporting.canvas import png
from altgrid.reporting.page import Page
from altgrid.reporting.quick_look import quick_look
from altgrid.sources.ingest import check_together, ingest_source
from altgrid.sources.layer import Layer
from altgrid.sources.overview import Overview, Region, overview
from altgrid.sources.steps import describe_months
from altgrid.store.lock import exclusive
from altgrid.years import describe_years

HEADINGS = {"missing_percent": "missing %", "unmapped_km2": "unmapped km²"}
Months = dict[str, set[tuple[int, int]]]


@dataclass(frozen=True)
class Checked:
    inputs: pd.DataFrame  # One row for each input that could be read.
    problems: list[str]  # What would stop a run.
    coverage: str  # In words, how much of the region lacks a value. Empty if there are problems.
    lacking_km2: float  # Of the region,
    unmapped_km2: float  # and of the part of it that would otherwise be mapped.
    page: Location
    synthetic: bool


def check(run_file: RunLike, out: PathLike) -> Checked:
    """Ingest and describe every gridded input, going on past those that are at fault.

    Parameters
    ----------
    run_file
        The path of a run file, or its contents as a dict.
    out
        The output folder. Its check/ gets index.html and a picture of each input.

    Returns
    -------
    Checked
        `inputs` is a table with a row for each input, and `problems` lists what would stop a run.
        `lacking_km2` is the area of the region where some input has no value, and `unmapped_km2`
        the part of that which would otherwise be mapped.

    Examples
    --------
    >>> altgrid.check("altgrid-demo/synthetic/altgrid.toml", "altgrid-demo").problems
    []
    """
    run, folder = load_run(run_file), locate(out)
    layers: dict[str, Layer] = {}
    problems = []
    with exclusive(folder):
        pictures = own_folder(folder / "check")
        for name, source in run.sources.items():
            try:
                layers[name] = ingest_source(source, run.grid, folder / "inputs")
            except AltgridError as error:
                problems.append(str(error))
        needed, region = _needs(run, layers, problems)
        synthetic = run.product.synthetic or any(
            layer.provenance["synthetic"] for layer in layers.values()
        )
        rows, drawn, lacking = [], {}, np.zeros_like(region.inside)
        with progress("Looking at the inputs", len(layers)) as advance:
            for name, layer in layers.items():
                seen = overview(layer, region, needed.get(name, set()))
                lacks = seen.lacking & (name in needed)
                if name == "soil.map":
                    lacks = region.inside & ~np.isin(seen.picture, list(run.soil.classes))
                lacking |= lacks
                gaps = layer.gaps(product(seen.years, range(1, 13)))
                unusable = [month for months in gaps.values() for month in months]
                rows.append(_row(layer, seen, unusable, region.area_km2(lacks & region.mapped)))
                drawn[name] = png(quick_look(layer, region, seen, unusable, synthetic), dpi=110)
                write_bytes(pictures / f"{name}.png", drawn[name])
                advance(1)
        checked = Checked(
            pd.DataFrame(rows),
            list(dict.fromkeys(problems)),
            "" if problems else _coverage(region, lacking, rows, run.years),
            region.area_km2(lacking),
            region.area_km2(lacking & region.mapped),
            pictures / "index.html",
            synthetic,
        )
        _write_page(run.path, checked, layers, drawn)
    return checked


def _needs(run: Run, layers: dict[str, Layer], problems: list[str]) -> tuple[Months, Region]:
    """The months of each input that the run reads, and its region. Adds what it would refuse."""
    needed = {
        name: set(product(run.years, range(1, 13)))
        for name in layers
        if not name.startswith("mask.")
    }
    region = Region.of(run.grid, None)
    try:
        check_together(layers, run.grid)
        if layers.keys() == run.sources.keys():
            forcing = Forcing(run, layers)
            downscales = any(entry.lapse_rate for entry in run.inputs.values())
            fixed = [name for name in needed if "." in name or (downscales and name == "elevation")]
            needed = {name: needed[name] for name in fixed}
            needed |= forcing.months_read(forcing.feature_units, run.years)
            region = Region.of(run.grid, Domain.load(forcing).status)
            if not region.mapped.any():
                region = Region.of(run.grid, None)
                problems.append(f"{run.path}: [mask] leaves no cell to map. Check its areas.")
    except AltgridError as error:
        problems.append(str(error))
    for name, months in needed.items():
        try:
            layers[name].require(months)
        except AltgridError as error:
            problems.append(str(error))
    return needed, region


def _whole_km2(area: float) -> int:
    """Rounded up, so that a small gap does not read as none."""
    return int(np.ceil(area))


def _coverage(region: Region, lacking: NDArray, rows: list[dict], years: range) -> str:
    span = f"The inputs hold the years {describe_years(years)}"
    if not lacking.any():
        return f"{span}, and have values in all of the region."

    def part(cells: NDArray) -> str:
        area, whole = (_whole_km2(region.area_km2(each)) for each in (lacking & cells, cells))
        return f"{area:,.0f} of the {whole:,.0f} km²"

    text = f"{span}, but {part(region.inside)} of the region lack a value of at least one input."
    worst = sorted((row for row in rows if row["unmapped_km2"]), key=lambda r: -r["unmapped_km2"])
    if not worst:
        return f"{text} The mask leaves all of that out of the map anyway."
    causes = ", ".join(f"{row['input']} ({row['unmapped_km2']:,.0f} km²)" for row in worst)
    return (
        f"{text} Of the area that the mask leaves to be mapped, {part(region.mapped)} get no "
        f"estimate from a model that needs {causes}. Fill those gaps, or leave the input out."
    )


def _row(
    layer: Layer, seen: Overview, gaps: list[tuple[int, int]], unmapped_km2: float
) -> dict[str, Any]:
    about, cell = layer.provenance, np.ptp(layer.x[:2])
    return {
        "input": layer.name,
        "provider": f"{about['provider'] or ''} {about['version'] or ''}".strip(),
        "cadence": layer.cadence,
        "years": describe_years(layer.years),
        "cell": f"{cell:.6g} (projected)" if layer.crs else f"{cell:.4g}°",
        "units": layer.units,
        "least": seen.least,
        "greatest": seen.greatest,
        "missing_percent": 100 * seen.missing,
        "unmapped_km2": _whole_km2(unmapped_km2),
        "gaps": describe_months(gaps, most=3) if gaps else "",
    }


def _write_page(
    run_file: str, checked: Checked, layers: dict[str, Layer], pictures: dict[str, bytes]
) -> None:
    page = Page("Gridded inputs", run_file, synthetic=checked.synthetic)
    page.section("Summary")
    for problem in checked.problems:
        page.note(problem)
    if checked.coverage:
        (page.note if checked.unmapped_km2 else page.text)(checked.coverage)
    if layers:
        caption = (
            "Within the region, after conversion, over all years in the files. Unmapped is the "
            "area that would be mapped if this input had values there."
        )
        page.table(checked.inputs.rename(columns=HEADINGS), "", caption, 2)
        page.section("Pictures")
    for name, layer in layers.items():
        about = layer.provenance
        count = f" ({len(about['files'])} files)" if len(about["files"]) > 1 else ""
        units = f", read as {about['units']}" if about["units"] else ""
        page.figure(pictures[name], name, f"{about['path']}{count}{units}.")
    page.write(checked.page)
