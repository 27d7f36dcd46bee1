"""`altgrid sample`: series at points, and profiles along routes."""

import logging
import math
from collections import Counter
from contextlib import suppress
from dataclasses import replace

import pandas as pd

from altgrid.errors import AltgridError
from altgrid.files import Location, PathLike, locate
from altgrid.ownership import staged
from altgrid.sources.route import PlacesLike, read_places, read_route
from altgrid.sources.tables import write_csv
from altgrid.store.editions import published
from altgrid.store.points import REASONS, check_size, is_mapped, series_table, values_at
from altgrid.store.product import Product, ProductLike
from altgrid.studies.projections.outlook import NO_SETTLEMENT, Outlook, outlook, projected_at
from altgrid.studies.projections.store import STORE, Projections
from altgrid.studies.trends.profile import Profile, profile
from altgrid.workflow.arguments import refuse
from altgrid.years import Years, parse_years

log = logging.getLogger(__name__)

_DECIMALS = {"lat": 6, "lon": 6, "sen_slope": 6, "mann_kendall_p": 12}


def sample(
    product: ProductLike,
    points: PlacesLike | None = None,
    *,
    route: PlacesLike | None = None,
    years: Years | None = None,
    scenario: str | None = None,
    depth: float | None = None,
    buffer: float = 0.0,
    step: float | None = None,
    start_km: float = 0.0,
    name: str | None = None,
    layer: str | None = None,
    crs: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    out: PathLike | None = None,
    overwrite: bool = False,
) -> pd.DataFrame | Profile | Outlook:
    """Read a product or its projections at points, or along a route.

    Parameters
    ----------
    product
        The output folder of a run, its URL, or the Dataset that `altgrid.open` returned.
        For projections, the folder's projections.zarr.
    points
        A table or DataFrame with lat and lon, or a vector file of points.
    route
        Instead of `points`: a vector file of lines, or a table of points in order.
    years
        A year or a span, such as "1990-2020". By default, all.
    scenario
        One scenario of the projections. By default, all.
    depth
        Give the probability of thaw deeper than this, in m. For a route it is 3 by default.
    buffer
        How far to either side of the route to average, in km.
    step
        The length of each stretch of the route, in km. By default, 1.
    start_km
        The kilometre post at which the route starts.
    name
        Use only the lines of this name.
    layer
        The layer of a vector file that has several.
    crs
        The coordinate system of a vector file that states none, such as EPSG:32646.
    sheet
        The sheet of a workbook that has several.
    encoding
        The encoding of a text table or a shapefile, such as gb18030.
    out
        A CSV file to write. A route also gets its other tables and a figure beside it.
        Without it, the command prints the main table.
    overwrite
        Replace files that exist.

    Returns
    -------
    DataFrame, Profile or Outlook
        For points, a row for each point and year, with your own columns and every yearly variable.
        For a route, the three tables `table`, `series` and `lengths`. Projections have scenarios
        and periods in place of years, and their route has `lengths`, `series` and `ranked`.

    Examples
    --------
    >>> camp = pd.DataFrame({"name": ["camp"], "lat": [35.2], "lon": [92.1]})
    >>> table = altgrid.sample("altgrid-demo", camp, years="2018-2020", depth=2.5)
    >>> table.year.tolist(), "probability_deeper" in table
    ([2018, 2019, 2020], True)
    """
    places = route if points is None else points
    if places is None or (points is not None and route is not None):
        raise AltgridError("Give either a table of points or `route=`, and not both.")
    if route is None:
        reason = "applies only to a route. Leave it out, or give the file as `route=`."
        refuse(reason, buffer=buffer or None, step=step, start_km=start_km or None, name=name)
    if not all(value is None or 0 < value < math.inf for value in (step, depth)):
        raise AltgridError("`step=` (km) and `depth=` (m) must be above 0.")
    if not (0 <= buffer < math.inf and math.isfinite(start_km)):
        raise AltgridError("`buffer=` and `start_km=` must be in km, and the buffer 0 or more.")
    target = None if out is None else locate(out)
    if target and target.suffix.lower() != ".csv":
        raise AltgridError(f"{target} does not end in .csv. Name a CSV file with `out=`.")
    projections = Projections.named_by(product)
    source = (
        _chosen(projections, years, scenario) if projections else _opened(product, years, scenario)
    )
    options = {"layer": layer, "crs": crs, "sheet": sheet, "encoding": encoding}

    result: pd.DataFrame | Profile | Outlook
    if route is None:
        result = _at_points(source, read_places(places, source.grid, **options), depth)
    else:
        line = replace(read_route(route, source.grid, name, **options), start_km=start_km)
        along = line, step or 1.0, buffer, depth or 3.0
        if isinstance(source, Product):
            result = profile(source, *along)
        elif projections:
            result = outlook(projections.chosen(None, scenario), source.periods, *along)
    if source.synthetic:
        for table in tables_of(result).values():
            table["synthetic"] = True
    if target:
        _write(result, target, overwrite)
    return result


def tables_of(result: pd.DataFrame | Profile | Outlook) -> dict[str, pd.DataFrame]:
    """By what is added to the name of the file, which for the main table is nothing."""
    if isinstance(result, Profile):
        return {"": result.table, "-series": result.series, "-lengths": result.lengths}
    if isinstance(result, Outlook):
        return {"": result.lengths, "-series": result.series, "-ranked": result.ranked}
    return {"": result}


def for_export(table: pd.DataFrame) -> pd.DataFrame:
    """Without the digits that say nothing. The user's own columns stay as they are."""
    table = table.copy()
    # Those stand between lon and alt.
    own = range(3, list(table).index("alt")) if list(table)[1:3] == ["lat", "lon"] else ()
    for position, (name, column) in enumerate(table.items()):
        if position not in own and column.dtype.kind == "f":
            table.isetitem(position, column.round(_DECIMALS.get(str(name), 4)))
    return table


def _opened(product: ProductLike, years: Years | None, scenario: str | None) -> Product:
    opened = Product.at(product)
    store = opened.location / STORE
    if scenario is not None:
        raise AltgridError(
            f"`scenario=` applies only to projections. Sample {store}, which altgrid project "
            "makes, in place of the product."
        )
    if years is not None and parse_years(years)[-1] > opened.years[-1] and store.exists():
        raise AltgridError(
            f"The product ends in {opened.years[-1]}. For later years, sample {store}."
        )
    if opened.model is None:
        log.warning("The product is uncalibrated: physics alone, with no interval.")
    return opened.during(years)


def _chosen(projections: Projections, years: Years | None, scenario: str | None) -> Projections:
    chosen = projections.chosen(years, scenario)
    if projections.dataset.attrs.get("calibration") == "uncalibrated":
        log.warning("The projections are uncalibrated: physics alone.")
    if "settlement" not in projections.dataset:
        log.warning(NO_SETTLEMENT)
    with suppress(AltgridError):  # The store may have been copied away from its product.
        if published(projections.store.parent).name != projections.dataset.attrs["edition"]:
            log.warning(
                "%s was made from another edition of the product. Run altgrid project to renew it.",
                projections.store,
            )
    return chosen


def _at_points(
    source: Product | Projections, places: pd.DataFrame, depth: float | None
) -> pd.DataFrame:
    if depth and "alt_lower" not in source.dataset:
        raise AltgridError(
            "The product has no interval, so it gives no probabilities. Leave out `depth=`, or "
            "build one that is trained on observations."
        )
    check_size(len(places), source.dataset, "split the table")
    where = places.lat.to_numpy(), places.lon.to_numpy()
    if isinstance(source, Product):
        values = values_at(source, *where, depth)
    else:
        values = projected_at(source, *where, depth)
    status = values["status"]
    if empty := Counter(status[~is_mapped(status).any(axis=1), 0]):
        counts = ", ".join(f"{count} {REASONS[code]}" for code, count in empty.most_common())
        log.warning("%d of %d points have no estimate: %s", empty.total(), len(places), counts)
    return series_table(places, source.dataset, values)


def _write(result: pd.DataFrame | Profile | Outlook, target: Location, overwrite: bool) -> None:
    tables = {
        f"{target.stem}{part}.csv" if part else target.name: table
        for part, table in tables_of(result).items()
    }
    names = [*tables] if isinstance(result, pd.DataFrame) else [*tables, f"{target.stem}.png"]
    with staged(target.parent, names, overwrite) as scratch:
        for name, table in tables.items():
            write_csv(for_export(table), scratch / name)
        if not isinstance(result, pd.DataFrame):
            from altgrid.reporting.canvas import save_figure  # Matplotlib loads slowly.
            from altgrid.reporting.profile import route_figure

            save_figure(route_figure(result), scratch / names[-1], dpi=300)
    log.info("Wrote %s", ", ".join([str(target), *names[1:]]))
