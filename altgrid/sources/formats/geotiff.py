"""GeoTIFF, whose bands are either variables or steps in time."""

import warnings

import numpy as np
import rasterio
from numpy.typing import NDArray
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.errors import NotGeoreferencedWarning
from rasterio.windows import Window

from altgrid.config.inputs import Raster
from altgrid.errors import AltgridError, suggestion
from altgrid.sources.field import Field, VariableAbsent
from altgrid.sources.formats.dates import date_by_labels
from altgrid.sources.formats.reference import plane_of

_CACHE_BYTES = 2**27  # GDAL would otherwise keep up to a twentieth of the machine's memory.


def open_geotiff(path: str, file: str, raster: Raster) -> Field:
    with warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning):
        image = rasterio.open(path)
    with image:
        cell = image.transform
        if cell.is_identity or cell.b or cell.d:
            raise AltgridError(
                f"{file} is not georeferenced, or is rotated. Save it north-up, as with gdalwarp."
            )
        bands = _bands(image, file, raster)
        last_cell = Window(image.width - 1, image.height - 1, 1, 1)
        image.read(bands[-1], window=last_cell)  # Fails if the file is cut short.
        first = bands[0] - 1
        labels = [image.descriptions[band - 1] or "" for band in bands]
        tags = image.tags() | image.tags(bands[0])
        has_mask = MaskFlags.per_dataset in image.mask_flag_enums[first]
        if len({(image.scales[band - 1], image.offsets[band - 1]) for band in bands}) > 1:
            raise AltgridError(f"{file}: its bands differ in scale. Choose one with `variable`.")

        def stored(steps: slice, rows: slice, columns: slice) -> NDArray:
            with rasterio.Env(GDAL_CACHEMAX=_CACHE_BYTES), rasterio.open(path) as again:
                window = Window.from_slices(rows, columns)
                values = again.read(bands[steps], window=window, masked=has_mask)
            return values.astype(np.float64).filled(np.nan) if has_mask else values

        nodata = image.nodatavals[first]
        field = Field(
            file,
            variable=raster.variable or "",
            x=cell.c + cell.a * (np.arange(image.width) + 0.5),
            y=cell.f + cell.e * (np.arange(image.height) + 0.5),
            crs=plane_of(raster.crs or (image.crs and image.crs.to_wkt()), file),
            count=len(bands),
            stored=stored,
            close=lambda: None,
            attributes=tags | {"band": labels[0]},
            units=image.units[first] or tags.get("units") or None,
            is_striped=image.block_shapes[first][1] == image.width,
            scale=image.scales[first],
            offset=image.offsets[first],
            fills=[] if nodata is None or np.isnan(nodata) else [nodata],
        )
    if len(bands) > 1:
        date_by_labels(field, labels)
    return field


def _bands(image: rasterio.DatasetReader, file: str, raster: Raster) -> list[int]:
    """The bands that `variable` picks: by description, by its ending, or by number."""
    labels = {
        band: (image.descriptions[band - 1] or "").lower()
        for band in image.indexes
        if image.colorinterp[band - 1] != ColorInterp.alpha
    }
    # With a `source`, the variable says what to download, and the file's one band is that.
    if raster.variable is None or (raster.source and len(labels) == 1):
        return list(labels)
    wanted = raster.variable.lower()
    bands = (
        [band for band, label in labels.items() if label == wanted]
        or [band for band in labels if str(band) == wanted]
        or [band for band, label in labels.items() if label.endswith(f"_{wanted}")]
    )
    if not bands:
        known = [label or str(band) for band, label in labels.items()]
        raise VariableAbsent(f"{file} has no band {wanted!r}. {suggestion(wanted, known[:40])}")
    return bands
