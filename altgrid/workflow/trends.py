"""`altgrid trends`: how the modelled active layer changed, by cell and by region."""

import logging
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import shapely

from altgrid.compute.cluster import connect
from altgrid.errors import AltgridError
from altgrid.files import Location, PathLike, locate, read_json, write_json
from altgrid.grid import Grid
from altgrid.sources.shapes import POLYGONS, named_shapes
from altgrid.sources.tables import read_argument, read_observations, write_csv
from altgrid.store.lock import exclusive
from altgrid.store.product import Product, ProductLike
from altgrid.store.stamps import Stamp
from altgrid.studies.projections.store import Projections
from altgrid.studies.trends import store
from altgrid.studies.trends.cells import FEWEST_YEARS
from altgrid.studies.trends.observed import FEWEST_SITE_YEARS, observed_trends
from altgrid.studies.trends.store import TrendOptions, Zones
from altgrid.studies.trends.summary import series_table, summarise
from altgrid.studies.trends.survey import REGION, describe_cells, mark_trends
from altgrid.workflow.arguments import require_file
from altgrid.years import Years, describe_years

log = logging.getLogger(__name__)

MOST_ZONES = 10_000


class NoTrendError(AltgridError):
    """The product has too few years, or no cell, to take a trend of."""


def trends(
    product: ProductLike,
    years: Years | None = None,
    *,
    zones: PathLike | None = None,
    zone_field: str | None = None,
    layer: str | None = None,
    crs: str | None = None,
    encoding: str | None = None,
    observed: PathLike | pd.DataFrame | None = None,
    units: str | None = None,
    sheet: str | None = None,
    out: PathLike | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
) -> dict[str, Any]:
    """Find how the mapped thickness changed, by cell and by region.

    Writes trends.zarr, trends.json and trends.csv, unless they are up to date. The years, zones
    and observations are kept with them, and `report` uses them again after an update.

    Parameters
    ----------
    product
        The output folder of a run, its URL, or the Dataset of `altgrid.open`.
    years
        A span such as "1990-2020". By default, all.
    zones
        A file of polygons, each of which gets its own series.
    zone_field
        The field that names the zones. By default, "name".
    layer
        The layer of the zones' file, if it has several.
    crs
        The coordinate system of that file, if it states none, such as "EPSG:4326".
    encoding
        The encoding of the zones' names or of the observed table, such as "gb18030".
    observed
        A table of yearly measurements, whose trend is set beside the product's at the same sites.
    units
        The units of that table, if it states none.
    sheet
        Its sheet, if it is a workbook with several.
    out
        The folder to write into. By default, the product's.
    workers
        How many local workers to start. By default, one for each core.
    scheduler
        The address of a running Dask scheduler to use instead.

    Returns
    -------
    dict
        The contents of trends.json. Thickness is in m, and rates are in m a year.

    Examples
    --------
    >>> summary = altgrid.trends("altgrid-demo", "2011-2020", out="last-decade")
    >>> trend = summary["region"]["trend"]
    >>> trend["first_year"], trend["ci_low"] < trend["rate"] < trend["ci_high"]
    (2011, True)
    """
    reading = {"layer": layer, "crs": crs, "encoding": encoding}
    require_file("zones", zones, zone_field=zone_field, layer=layer, crs=crs)
    require_file(
        "observed", observed, units=units, sheet=sheet, encoding=None if zones else encoding
    )
    if Projections.named_by(product):
        raise AltgridError(
            "Projections have no trends. For their zones, run altgrid project with `zones=`."
        )
    opened = Product.at(product).during(years)
    folder = opened.output_folder(out)
    request = TrendOptions(
        None if years is None else f"{opened.years[0]}-{opened.years[-1]}",
        {} if zones is None else read_zones(opened, zones, zone_field, reading),
        None
        if observed is None
        else _read_observed(opened, observed, units=units, sheet=sheet, encoding=encoding),
    )
    with exclusive(folder):
        summary = write_trends(opened, folder, request, workers, scheduler)
    log.info("The trends are in %s, %s and %s", folder / store.STORE, store.SUMMARY, store.SERIES)
    return summary


def trends_stamp(product: Product, folder: Location, request: TrendOptions) -> Stamp:
    return Stamp(folder, "trends", product.identity, product.years.tolist(), request.as_json())


def write_trends(
    product: Product,
    folder: Location,
    request: TrendOptions,
    workers: int | None = None,
    scheduler: str | None = None,
) -> dict[str, Any]:
    """The work of `trends`, for a caller that holds the folder and has chosen the years."""
    years, dataset, grid = describe_years(product.years), product.dataset, product.grid
    if len(product.years) < FEWEST_YEARS:
        raise NoTrendError(
            f"A trend needs at least {FEWEST_YEARS} years, and {years} of {product.location} has "
            f"{len(product.years)}. Build more years, or ask for more."
        )
    stamp = trends_stamp(product, folder, request)
    if stamp.is_current():
        log.info("%s is up to date", folder / store.STORE)
        return read_json(folder / store.SUMMARY)
    store.claim_trends(folder)

    with (
        connect(workers=workers, scheduler=scheduler) as client,
        store.new_store(product, folder) as arrays,
    ):
        totals = describe_cells(client, dataset, grid, request.zones, arrays)
        if not np.any(totals.groups.get((*REGION, "alt_weight"), 0)):
            raise NoTrendError(
                f"No cell of {product.location} has an estimate in all of {years}, so there is no "
                "trend. The variable `status` says why; try other years."
            )
        cells = mark_trends(client, dataset, grid, totals.p_tally, arrays)
        summary = summarise(product, request, totals, cells)
        if request.zones_without_outlines:
            _carry_zones(store.saved_summary(product, folder), summary)
    request.save(folder)
    write_csv(series_table(summary), folder / store.SERIES)
    write_json(folder / store.SUMMARY, summary)
    stamp.save(store.FILES)
    if empty := [zone["name"] for zone in summary["zones"] if not zone["area_km2"]]:
        log.warning("Zones without a mapped cell: %d, such as %r", len(empty), empty[0])
    return summary


def refresh_trends(product: Product, folder: Location) -> dict[str, Any] | None:
    """Bring the folder's trends up to date, as they were last asked for. None if it has none."""
    request = store.upgrade_request(product, folder)
    try:
        chosen = product.during(request.years)
    except AltgridError:
        log.warning("This edition lacks %s, so the trends are of all its years", request.years)
        chosen = product
    try:
        return write_trends(chosen, folder, request)
    except NoTrendError:
        store.discard_trends(folder)  # Any that are there belong to another edition.
        return None


def _carry_zones(earlier: dict | None, summary: dict) -> None:
    """Zones without outlines keep their series, if they were made from the very same values."""
    if not (earlier and earlier["zones"] and earlier["years"] == summary["years"]):
        return
    old, new = earlier["region"], summary["region"]
    keys = ("mean_alt", "mapped_area_km2", "degrading_area_km2")
    if all(np.allclose(old[key], new[key], rtol=1e-10, atol=1e-5) for key in keys):
        summary.update(zones=earlier["zones"], lost_zones=[])


def read_zones(product: Product, path: PathLike, field: str | None, reading: dict) -> Zones:
    """Polygons that share a name are one zone."""
    parts = defaultdict(list)
    shapes, names = named_shapes(path, POLYGONS, product.grid, field=field, **reading)
    for shape, name in zip(shapely.make_valid(shapes, method="structure"), names, strict=True):
        parts[name].append(shape)
    if len(parts) > MOST_ZONES:
        raise AltgridError(
            f"{path} has {len(parts):,} zones and the limit is {MOST_ZONES:,}. "
            "Group them with `zone_field=`, or split the file."
        )
    return {name: shapely.union_all(pieces) for name, pieces in parts.items()}


def _read_observed(
    product: Product, table: PathLike | pd.DataFrame, **options: Any
) -> dict[str, Any]:
    name, rows = named_observations(table, product.grid, **options)
    columns = ["site", "lat", "lon", "first_year", "last_year", "alt"]
    observed = {"name": name, "rows": rows[columns].to_dict("list")}
    if not observed_trends(product, observed)["sites"]:
        raise AltgridError(
            f"No site of {name} has {FEWEST_SITE_YEARS} single-year values in cells that "
            f"{product.location} maps in {describe_years(product.years)}. Check its coordinates "
            "and years, or leave out `observed=`."
        )
    return observed


def named_observations(
    table: PathLike | pd.DataFrame, grid: Grid, read: Callable = read_observations, **options: Any
) -> tuple[str, pd.DataFrame]:
    """What to call a table of measurements, and its usable rows. `options` are a `Table`'s."""
    name = "the table" if isinstance(table, pd.DataFrame) else locate(table).name
    keys = dict.fromkeys(("units", "sheet", "encoding")) | options
    return name, read_argument(partial(read, grid=grid), table, keys).frame
