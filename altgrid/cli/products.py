"""Commands that read a product: trends, report, sample and export."""

from typing import Annotated

from cyclopts import Parameter

import altgrid
from altgrid.cli.options import Names, Switch, described


def trends(
    product: str,
    *,
    years: str | None = None,
    zones: str | None = None,
    zone_field: str | None = None,
    layer: str | None = None,
    out: str | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
) -> None:
    """Find how the mapped thickness changed, by cell and by region.

    Parameters
    ----------
    product
        The output folder of a run, or its URL.
    years
        A span such as 1990-2020. By default, all.
    zones
        A file of polygons, each of which gets its own series.
    zone_field
        The field that names the zones. By default, "name".
    layer
        The layer of the zones' file, if it has several.
    out
        Where to write trends.zarr, trends.json and trends.csv. By default, beside the product.
    workers
        How many local workers to start. By default, one for each core.
    scheduler
        The address of a running Dask scheduler.
    """
    from altgrid.reporting.findings import all_findings

    summary = altgrid.trends(
        product, years, zones=zones, zone_field=zone_field, layer=layer, out=out,
        workers=workers, scheduler=scheduler,
    )  # fmt: skip
    print(*all_findings(summary), sep="\n")


def report(
    product: str,
    *,
    out: str | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
) -> None:
    """Write report.html, one file that works offline, and its figures.

    Parameters
    ----------
    product
        The output folder of a run, or its URL.
    out
        The folder to write into. By default, the product's.
    workers
        How many local workers to start. By default, one for each core.
    scheduler
        The address of a running Dask scheduler.
    """
    print(altgrid.report(product, out=out, workers=workers, scheduler=scheduler))


def sample(
    product: str,
    points: str | None = None,
    *,
    route: str | None = None,
    years: str | None = None,
    buffer: float = 0.0,
    step: float = 1.0,
    depth: float = 3.0,
    name: str | None = None,
    layer: str | None = None,
    sheet: str | None = None,
    encoding: str = "utf-8-sig",
    out: str | None = None,
    overwrite: Switch = False,
) -> None:
    """Give the series at points, or a profile along a route.

    Parameters
    ----------
    product
        The output folder of a run, or its URL.
    points
        A table with lat, lon and optionally name, or a vector file of points.
    route
        A vector file of lines, or a table of the route's points in order.
    years
        A year or a span such as 1990-2020. By default, all.
    buffer
        How far to either side of the route to average, in km.
    step
        The length of each stretch of the route, in km.
    depth
        The thickness in m whose exceedance is added up along the route.
    name
        Use only the lines of this name.
    layer
        The layer of a vector file that has several.
    sheet
        The sheet of a workbook that has several.
    encoding
        The encoding of a text table, such as gb18030.
    out
        A CSV file to write; a route also gets series, lengths and a figure beside it.
        By default the table is printed.
    overwrite
        Replace files that exist.
    """
    from altgrid.config.tables import Table
    from altgrid.sources.tables import csv_text
    from altgrid.workflow.sample import for_export

    at, along = (described(Table, path, sheet=sheet, encoding=encoding) for path in (points, route))
    result = altgrid.sample(
        product, at, route=along, years=years, buffer=buffer, step=step, depth=depth, name=name,
        layer=layer, out=out, overwrite=overwrite,
    )  # fmt: skip
    if out is None:
        print(csv_text(for_export(result.table if route else result)), end="")
    elif route:
        print(result.lengths.iloc[-1].to_string(float_format="{:g}".format))


def export(
    product: str,
    *,
    out: str | None = None,
    format: str | None = None,
    years: str | None = None,
    variables: Names = None,
    bounds: Annotated[
        tuple[float, float, float, float] | None, Parameter(allow_leading_hyphen=True)
    ] = None,
    region: str | None = None,
    layer: str | None = None,
    overwrite: Switch = False,
) -> None:
    """Write maps as Cloud-Optimised GeoTIFF, NetCDF or PNG.

    Parameters
    ----------
    product
        The output folder of a run, or its URL.
    out
        A .tif, .nc or .png file, or a folder. By default, the folder exports beside the product.
    format
        For a folder: geotiff (the default), netcdf or png.
    years
        A year or a span such as 1990-2020. By default, all.
    variables
        Those of alt.zarr or trends.zarr. By default alt, and for NetCDF all of alt.zarr.
    bounds
        West, south, east and north, in degrees.
    region
        A file of polygons to cut the maps to.
    layer
        The layer of the region's file, if it has several.
    overwrite
        Replace files that exist.
    """
    altgrid.export(
        product, out, format=format, years=years, variables=variables, bounds=bounds,
        region=region, layer=layer, overwrite=overwrite,
    )  # fmt: skip


COMMANDS = (trends, report, sample, export)
