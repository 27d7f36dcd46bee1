"""Opening a file of any gridded format, which is told by its first bytes and not by its name."""

import tempfile
import zipfile
from contextlib import ExitStack
from pathlib import Path

from altgrid.config.inputs import Raster
from altgrid.errors import AltgridError
from altgrid.files import Location, locate
from altgrid.sources.field import Field, VariableAbsent, is_outside_fault, unreadable

_MAGIC = {
    b"CDF": "netcdf", b"\x89HDF": "netcdf", b"GRIB": "grib", b"PK\x03\x04": "zip",
    b"II*\0": "tiff", b"MM\0*": "tiff", b"II+\0": "tiff", b"MM\0+": "tiff",
}  # fmt: skip
_MOST_UNZIP_RATIO = 2000  # Above what one round of deflate can reach.


def open_fields(file: str, raster: Raster, scratch: Path) -> list[Field]:
    """The wanted variable in a file. Remote files and archive members are copied to `scratch`."""
    path = locate(file)
    if path.is_dir():
        return _open(path, file, "zarr", raster, scratch)
    if not isinstance(path, Path):
        copy = Path(tempfile.mkdtemp(dir=scratch)) / "download"
        path.fs.get_file(path.path, str(copy))
        path = copy
    kind = _kind(path)
    if kind is None:
        raise AltgridError(
            f"{file} is empty or is not NetCDF, GeoTIFF, GRIB or a zip of those. If it is a "
            "failed download, get it again; otherwise narrow the path to leave it out."
        )
    return _open(path, file, kind, raster, scratch)


def _kind(path: Path) -> str | None:
    with path.open("rb") as stream:
        start = stream.read(4)
    return next((kind for magic, kind in _MAGIC.items() if start.startswith(magic)), None)


def _open(path: Location, file: str, kind: str, raster: Raster, scratch: Path) -> list[Field]:
    # Readers are imported on use: each brings a library that is slow to load.
    try:
        if kind == "zip":
            return _open_zip(Path(str(path)), file, raster, scratch)
        if kind == "tiff":
            from altgrid.sources.formats.geotiff import open_geotiff

            return [open_geotiff(str(path), file, raster)]
        from altgrid.sources.formats.datasets import open_datasets
        from altgrid.sources.formats.labelled import fields_of

        with ExitStack() as on_error:
            datasets = list(map(on_error.enter_context, open_datasets(path, kind, scratch)))
            fields = fields_of(datasets, file, raster)
            on_error.pop_all()
        return fields
    except Exception as error:  # Each library has errors of its own for a bad file.
        if isinstance(error, AltgridError) or is_outside_fault(error):
            raise
        raise unreadable(file, error) from error


def _open_zip(path: Path, file: str, raster: Raster, scratch: Path) -> list[Field]:
    fields: list[Field] = []
    absent = VariableAbsent(f"{file} holds no NetCDF, GeoTIFF or GRIB file. Correct the path.")
    with zipfile.ZipFile(path) as archive:
        members = [member for member in archive.infolist() if not member.is_dir()]
        if sum(member.file_size for member in members) > _MOST_UNZIP_RATIO * path.stat().st_size:
            raise unreadable(file, "it unpacks to an impossible size")
        folder = tempfile.mkdtemp(dir=scratch)
        copies = {member.filename: Path(archive.extract(member, folder)) for member in members}
    for name, copy in sorted(copies.items()):
        kind = _kind(copy)
        try:
            if kind not in (None, "zip") and not name.endswith(".ovr"):
                fields += _open(copy, f"{file}!{name}", str(kind), raster, scratch)
        except VariableAbsent as error:
            absent = error
    if not fields:
        raise absent
    return fields
