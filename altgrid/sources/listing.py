"""Which files a path or glob names, and a cheap sign of whether each has changed."""

import glob
import os
from pathlib import Path

from altgrid.config.inputs import Source
from altgrid.errors import AltgridError
from altgrid.files import Location, digest, locate

_SIDECARS = (".aux.xml", ".tfw", ".prj", ".ovr", ".idx", ".partial", ".part", ".md5")
_CHANGE_KEYS = ("size", "ETag", "etag", "LastModified", "mtime", "created")


def list_files(source: Source) -> list[Location]:
    """The files or Zarr stores of an input, in order."""
    pattern = locate(source.raster.path)
    if not glob.has_magic(str(pattern)) or (isinstance(pattern, Path) and pattern.exists()):
        found = [pattern] if _exists(pattern) else []
    else:
        found = [path for path in _matches(pattern) if not path.name.endswith(_SIDECARS)]
    if not found:
        remedy = "Run `altgrid fetch`, or correct" if source.raster.source else "Correct"
        raise AltgridError(
            f"Input {source.name}: no file matches {pattern}. {remedy} the path in the run file."
        )
    return found


def _exists(path: Location) -> bool:
    if not isinstance(path, Path):
        path.fs.invalidate_cache()
    return path.exists()


def _matches(pattern: Location) -> list[Location]:
    if isinstance(pattern, Path):
        return [Path(name) for name in sorted(glob.glob(str(pattern), recursive=True))]
    pattern.fs.invalidate_cache()
    names = sorted(pattern.fs.glob(pattern.path))
    return [locate(pattern.fs.unstrip_protocol(name)) for name in names]


def signature(path: Location) -> str:
    if not isinstance(path, Path):
        entries = sorted(path.fs.find(path.path, detail=True).items())
        return digest([[name, *map(entry.get, _CHANGE_KEYS)] for name, entry in entries])
    if path.is_dir():
        names = sorted(f"{top}/{name}" for top, _, names in os.walk(path) for name in names)
    else:
        names = [str(path), *filter(os.path.exists, [f"{path}.aux.xml"])]
    # The change time catches a copy that keeps the size and modification time of the old file.
    stats = zip(names, map(os.stat, names), strict=True)
    return digest([(name, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for name, s in stats])
