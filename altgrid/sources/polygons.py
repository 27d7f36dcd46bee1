"""Polygons and lines from any vector file, in longitude and latitude."""

from io import BytesIO
from pathlib import Path

import pandas as pd
import pyogrio
import shapely
from numpy.typing import NDArray
from pyogrio.errors import DataLayerError, DataSourceError
from pyproj import CRS, Transformer

from altgrid.errors import AltgridError
from altgrid.files import PathLike, locate


def read_shapes(
    path: PathLike, layer: str | None = None, crs: str | None = None
) -> tuple[NDArray, pd.DataFrame]:
    """Shapely geometries and their attributes. `crs` is for a file that states none."""
    location = locate(path)
    if not location.exists():
        raise AltgridError(f"{location} does not exist. Check the path.")
    source = location if isinstance(location, Path) else BytesIO(location.read_bytes())
    try:
        layers = [name for name, geometry in pyogrio.list_layers(source) if geometry]
        if layer is None and len(layers) > 1:
            raise AltgridError(f"{location} has the layers {', '.join(layers)}. Set layer to one.")
        layer = layer or next(iter(layers), None)
        meta, _, geometry, fields = pyogrio.raw.read(source, layer=layer, force_2d=True)
    except (DataSourceError, DataLayerError) as error:
        raise AltgridError(
            f"Cannot read shapes from {location}: {error} Give a whole GeoPackage, shapefile or "
            "GeoJSON file."
        ) from error
    shapes = shapely.from_wkb(geometry)
    if geometry is None or not len(shapes) or shapely.is_missing(shapes).any():
        raise AltgridError(f"{location} is empty or has rows without a shape. Remove those rows.")
    if not (crs := crs or meta["crs"]):
        raise AltgridError(f"{location} has no coordinate system. Add its .prj file, or set crs.")
    if not CRS(crs).equals("EPSG:4326", ignore_axis_order=True):
        shapes = _to_degrees(shapes, CRS(crs))
    return shapes, pd.DataFrame(dict(zip(meta["fields"], fields, strict=True)), range(len(shapes)))


def _to_degrees(shapes: NDArray, crs: CRS) -> NDArray:
    if crs.is_projected:  # A long straight edge on a projection is a curve in degrees.
        shapes = shapely.segmentize(shapes, 5000 / crs.axis_info[0].unit_conversion_factor)
    transformer = Transformer.from_crs(crs, "EPSG:4326", always_xy=True)
    return shapely.transform(shapes, transformer.transform, interleaved=False)
