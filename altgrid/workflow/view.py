"""`altgrid view`: a product's maps in the browser."""

import logging
import re
import webbrowser
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from time import sleep

import numpy as np
import shapely

from altgrid.errors import AltgridError
from altgrid.files import PathLike
from altgrid.reporting.explorer.server import Viewer
from altgrid.sources.route import PlacesLike, read_route
from altgrid.sources.shapes import POLYGONS, named_shapes
from altgrid.store.product import Product, ProductLike
from altgrid.studies.projections.store import Projections
from altgrid.studies.trends.store import saved_request
from altgrid.workflow.arguments import require_file

log = logging.getLogger(__name__)


def view(
    product: ProductLike,
    *,
    port: int = 0,
    browser: bool = True,
    route: PlacesLike | None = None,
    name: str | None = None,
    zones: PathLike | None = None,
    zone_field: str | None = None,
    route_layer: str | None = None,
    route_crs: str | None = None,
    route_encoding: str | None = None,
    route_sheet: str | None = None,
    zone_layer: str | None = None,
    zone_crs: str | None = None,
    zone_encoding: str | None = None,
    wait: bool = True,
) -> Viewer:
    """Explore a product in the browser, from the whole region down to single cells.

    The page is served to this computer alone, and needs no internet.

    Parameters
    ----------
    product
        The output folder of a run, its URL, or the Dataset of `altgrid.open`.
    port
        The port to listen on. By default, any free one.
    browser
        Whether to open the page in the default browser.
    route
        A route to draw: a vector file of lines, or a table of its points in order.
    name
        Draw only the route's lines of this name.
    zones
        A file of polygons to draw. By default, the zones that `trends` was given.
    zone_field
        The field that names the zones. By default, "name".
    route_layer, zone_layer
        The layer of a vector file that has several.
    route_crs, zone_crs
        The coordinate system of a vector file that states none, such as "EPSG:4326".
    route_encoding, zone_encoding
        The encoding of the file's text, such as "gb18030".
    route_sheet
        The sheet of a workbook that has several.
    wait
        Serve until interrupted. If False, return at once and serve in the background.

    Returns
    -------
    Viewer
        Its `url` is the page's address. `close()`, or the end of a `with` block, stops it.

    Examples
    --------
    >>> with altgrid.view("altgrid-demo", browser=False, wait=False) as viewer:
    ...     viewer.url.startswith("http://127.0.0.1:")
    True
    """
    require_file(
        "zones", zones, zone_field=zone_field, zone_layer=zone_layer, zone_crs=zone_crs,
        zone_encoding=zone_encoding,
    )  # fmt: skip
    require_file(
        "route", route, name=name, route_layer=route_layer, route_crs=route_crs,
        route_encoding=route_encoding, route_sheet=route_sheet,
    )  # fmt: skip
    if projections := Projections.named_by(product):
        product = projections.store.parent
    opened, line, polygons = Product.at(product), None, None
    grid = opened.grid
    if route is not None:
        with _advising("route"):
            path = read_route(
                route, grid, name, layer=route_layer, crs=route_crs, encoding=route_encoding,
                sheet=route_sheet,
            )  # fmt: skip
        line = shapely.linestrings([np.c_[grid.own_longitude(path.lon), path.lat]]), ["Route"]
    if zones is not None:
        with _advising("zone"):
            polygons = named_shapes(
                zones, POLYGONS, grid, zone_layer, zone_field, crs=zone_crs, encoding=zone_encoding
            )
    elif saved := saved_request(opened, opened.location).zones:
        polygons = np.array(list(saved.values())), list(saved)
    viewer = Viewer(opened, port, line, polygons)
    log.info("The map is at %s", viewer.url)
    if browser:
        webbrowser.open(viewer.url)
    if wait:
        log.info("Press Ctrl-C to stop.")
        with viewer, suppress(KeyboardInterrupt):
            while True:
                sleep(1)
    return viewer


@contextmanager
def _advising(prefix: str) -> Iterator[None]:
    """The readers' errors advise `layer=`, which here is `route_layer=` or `zone_layer=`."""
    try:
        yield
    except AltgridError as error:
        error.args = (re.sub("`(layer|crs|encoding|sheet)=", rf"`{prefix}_\1=", str(error)),)
        raise
