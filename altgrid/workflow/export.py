"""`altgrid export`: any years and region as GeoTIFF, NetCDF or PNG."""

import logging
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import shapely
import xarray as xr

from altgrid.errors import AltgridError, suggestion
from altgrid.files import Location, PathLike, locate
from altgrid.grid import Bounds
from altgrid.ownership import staged
from altgrid.progress import progress
from altgrid.reporting.exports.selection import Band, Files, Selection
from altgrid.sources.shapes import POLYGONS, named_shapes
from altgrid.store.layout import grid_of
from altgrid.store.points import PROBABILITY
from altgrid.store.product import Product, ProductLike
from altgrid.studies.projections.store import STORE, Projections
from altgrid.studies.trends import store
from altgrid.workflow.arguments import listed, require_file
from altgrid.years import Years, describe_years

log = logging.getLogger(__name__)

SUFFIXES = {
    "geotiff": ".tif", "cog": ".tif", "tif": ".tif", "tiff": ".tif",
    "netcdf": ".nc", "nc": ".nc", "png": ".png",
}  # fmt: skip
_WRITERS = {".tif": "geotiff", ".nc": "netcdf", ".png": "png"}  # Each loads a large library.


class _Source(NamedTuple):
    """A product or its projections, cut to the years that are wanted."""

    location: Location
    home: Location  # The folder that exports go under by default.
    dataset: xr.Dataset
    years: range
    product: Product | None = None  # With all its years, for trends.
    trends: Sequence[str] = ()


def export(
    product: ProductLike,
    out: PathLike | None = None,
    *,
    format: str | None = None,
    years: Years | None = None,
    scenario: str | None = None,
    variables: str | Sequence[str] | None = None,
    mean: bool = False,
    depth: float | None = None,
    trend_years: Years | None = None,
    bounds: Bounds | None = None,
    region: PathLike | None = None,
    layer: str | None = None,
    crs: str | None = None,
    encoding: str | None = None,
    overwrite: bool = False,
) -> list[Location]:
    """Write maps as Cloud-Optimised GeoTIFF, NetCDF or PNG.

    Parameters
    ----------
    product
        The output folder of a run, its URL, or the Dataset of `altgrid.open`.
    out
        A .tif, .nc or .png file, or a folder. By default, the folder exports beside the product.
    format
        For a folder: "geotiff" (the default), "netcdf" or "png".
    years
        A year or a span such as "1990-2020". By default, all.
    scenario
        Export this scenario of the product's projections. For all, name projections.zarr itself.
    variables
        Those of the product or of its trends. By default alt, and for NetCDF the whole product.
    mean
        Write the mean of the years in place of each year.
    depth
        Write the probability of thaw deeper than this, in m, beside any variables that are named.
    trend_years
        The span of the trend variables, if it is not that of the yearly ones.
    bounds
        West, south, east and north, in degrees.
    region
        A file of polygons to cut the maps to.
    layer
        The layer of the region's file, if it has several.
    crs
        The coordinate system of that file, if it states none, such as "EPSG:4326".
    encoding
        The encoding of its names, if it states none, such as "gb18030".
    overwrite
        Replace files that exist.

    Returns
    -------
    list of paths
        The maps, without the styles and other small files that go with them.

    Examples
    --------
    >>> (path,) = altgrid.export("altgrid-demo", "maps", years="2011-2020", mean=True)
    >>> path.name
    'synthetic_alt_mean_2011-2020.tif'
    """
    require_file("region", region, layer=layer, crs=crs, encoding=encoding)
    projections = Projections.named_by(product)
    is_projected = projections is not None or scenario is not None
    if is_projected:
        if mean or trend_years is not None:
            option = "`mean=True`" if mean else "`trend_years=`"
            raise AltgridError(f"{option} does not apply to projections. Leave it out.")
        projections = projections or Projections.at(Product.at(product).location / STORE)
        source = _projections(projections.chosen(years, scenario))
    else:
        source = _product(product, years, out)
    target = source.home / "exports" if out is None else locate(out)
    own_suffix = SUFFIXES.get(target.suffix.lower().lstrip("."))
    suffix = _suffix(format, own_suffix, target)
    names = _variables(source, variables, depth, everything=suffix == ".nc")
    trends = [name for name in names if name in source.trends]
    if trend_years is not None and not trends:
        raise AltgridError("`trend_years=` is for trends. Name one, as in `variables=sen_slope`.")
    if trend_years is None and len(source.years) > 1:
        trend_years = years

    dataset = source.dataset.assign_attrs(
        time_coverage_start=f"{source.years[0]}-01-01T00:00:00Z",
        time_coverage_end=f"{source.years[-1]}-12-31T23:59:59Z",
    )
    with _trend_variables(source.product, trends, trend_years) as arrays:
        selection = Selection(dataset.assign(arrays), grid_of(dataset))
        if bounds is not None:
            selection = selection.within(bounds)
        if region is not None:
            shapes, _ = named_shapes(
                region, POLYGONS, selection.grid, layer, crs=crs, encoding=encoding
            )
            selection = selection.clipped(shapely.union_all(shapely.make_valid(shapes)))
        if mean:
            selection = selection.averaged()
        if depth is not None:
            selection = selection.with_probability(depth)

        bands = [band for name in names for band in selection.bands(name)]
        label = "synthetic_" if dataset.attrs.get("synthetic") == "true" else ""
        if own_suffix:
            folder, files = target.parent, {target.name: bands}
        elif suffix == ".nc":
            parts = [
                names[0],
                scenario or ("projected" if is_projected else ""),
                describe_years(source.years),
            ]
            stem = bands[0].name if mean else Band("_".join(filter(None, parts)), 0, "").name
            folder, files = target, {f"{label}{stem}.nc": bands}
        else:
            folder, files = target, {f"{label}{band.name}{suffix}": [band] for band in bands}
        if suffix == ".png" and len(bands) > len(files):
            choice = "one year and one `scenario=`" if is_projected else "one year or `mean=True`"
            raise AltgridError(
                f"{target} can hold one map and {len(bands)} were asked for. Choose one variable, "
                f"and {choice}. Or give a folder as `out=` with "
                "`format=png`."
            )
        _write(selection, files, suffix, folder, overwrite)
    paths = [folder / name for name in files]
    log.info("Wrote %s", paths[0] if len(paths) == 1 else f"{len(paths)} maps in {folder}")
    return paths


def _product(given: ProductLike, years: Years | None, out: PathLike | None) -> _Source:
    whole = Product.at(given)
    opened = whole.during(years)
    return _Source(
        opened.location,
        opened.output_folder(None) if out is None else opened.location,
        opened.dataset.assign_attrs(edition=opened.edition.name),
        range(opened.years[0], opened.years[-1] + 1),
        whole,
        [*store.variables_of(whole.dataset), "trend"],
    )


def _projections(chosen: Projections) -> _Source:
    span = range(int(chosen.periods[0][:4]), int(chosen.periods[-1][-4:]) + 1)
    return _Source(chosen.store, chosen.store.parent, chosen.dataset, span)


def _suffix(format: str | None, own_suffix: str | None, target: Location) -> str:
    if format is None:
        if target.suffix[1:].isalpha() and not own_suffix and not target.is_dir():
            raise AltgridError(
                f"Cannot write {target}. End it in .tif, .nc or .png, or name a folder."
            )
        return own_suffix or ".tif"
    if format.lower() not in SUFFIXES:
        hint = suggestion(format, ("geotiff", "netcdf", "png"))
        raise AltgridError(f"Unknown format {format!r}. {hint}")
    if own_suffix not in (None, SUFFIXES[format.lower()]):
        raise AltgridError(f"{target} is not the name of a {format} file. Leave out `format=`.")
    return SUFFIXES[format.lower()]


def _variables(
    source: _Source, asked: str | Sequence[str] | None, depth: float | None, everything: bool
) -> list[str]:
    held = [str(name) for name in source.dataset.data_vars]
    names = listed(asked)
    known = [*held, *source.trends, PROBABILITY]
    for name in names:
        if name not in known:
            hint = suggestion(name, known)
            raise AltgridError(f"{source.location} has no variable {name!r}. {hint}")
    if everything and not names:
        names = tuple(held)
    if depth is None:
        if PROBABILITY in names:
            raise AltgridError(f"{PROBABILITY} needs a depth in metres, such as `depth=3`.")
        return list(dict.fromkeys(names)) or ["alt"]
    if not (math.isfinite(depth) and depth > 0):
        raise AltgridError(f"`depth=` must be a number of metres above 0, not {depth}.")
    if "alt_lower" not in held:
        raise AltgridError(
            f"{source.location} has no interval, so it gives no probabilities. Leave out "
            "`depth=`, or add observations to its run file."
        )
    return list(dict.fromkeys([*names, PROBABILITY]))


@contextmanager
def _trend_variables(
    product: Product | None, names: list[str], years: Years | None
) -> Iterator[dict[str, xr.Variable]]:
    """From the saved trends if they are sound and of these years, and otherwise made for now."""
    if not (product and names):
        yield {}
        return
    from altgrid.workflow.trends import trends_stamp, write_trends  # Most exports do without it.

    folder = product.location
    if years is None and (saved := store.saved_summary(product, folder)):
        years = saved["years"][0], saved["years"][-1]
    request, product = store.saved_request(product, folder), product.during(years)
    with TemporaryDirectory() as scratch:
        if not trends_stamp(product, folder, request).is_current():
            write_trends(product, folder := Path(scratch), store.TrendOptions())
        cells = store.open_trends(folder)
        yield {name: cells[name].assign_attrs(years=cells.years).variable for name in names}


def _write(
    selection: Selection, files: Files, suffix: str, folder: Location, overwrite: bool
) -> None:
    writer = import_module(f"altgrid.reporting.exports.{_WRITERS[suffix]}")
    names = [name for file, bands in files.items() for name in writer.names(selection, file, bands)]
    with (
        staged(folder, names, overwrite) as scratch,
        progress("Exporting", sum(map(len, files.values()))) as advance,
    ):
        writer.write(selection, files, scratch, advance)
