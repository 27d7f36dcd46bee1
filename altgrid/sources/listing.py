"""Which files a path or glob names, and a cheap sign of whether each has changed."""

import glob
import json
import os
from contextlib import suppress
from pathlib import Path

from altgrid.config.inputs import Source
from altgrid.errors import AltgridError
from altgrid.files import Location, digest, locate

_SIDECARS = (".aux.xml", ".tfw", ".prj", ".ovr", ".idx", ".partial", ".part", ".md5")
_CHANGE_KEYS = ("size", "ETag", "etag", "LastModified", "mtime", "created")


def list_files(source: Source) -> list[Location]:
    """The files or Zarr stores of an input, in order."""
    pattern = locate(source.raster.path)
    found = matching(pattern)
    if not found:
        remedy = "Run `altgrid fetch`, or correct" if source.raster.source else "Correct"
        raise AltgridError(
            f"Input {source.name}: no file matches {pattern}. {remedy} the path in the run file."
        )
    return found


def matching(pattern: Location) -> list[Location]:
    """What a path or glob names, in order. A glob passes over sidecar files."""
    if not glob.has_magic(str(pattern)) or (isinstance(pattern, Path) and pattern.exists()):
        return [pattern] if _exists(pattern) else []
    return [path for path in _globbed(pattern) if not path.name.endswith(_SIDECARS)]


def _exists(path: Location) -> bool:
    if not isinstance(path, Path):
        path.fs.invalidate_cache()
    return path.exists()


def _globbed(pattern: Location) -> list[Location]:
    if isinstance(pattern, Path):
        root = next(parent for parent in pattern.parents if parent.is_dir())  # May hold a [.
        names = glob.glob(str(pattern.relative_to(root)), root_dir=root, recursive=True)
        return [root / name for name in sorted(names)]
    pattern.fs.invalidate_cache()
    names = sorted(pattern.fs.glob(pattern.path))
    return [locate(pattern.fs.unstrip_protocol(name)) for name in names]


def signature(path: Location, variable: str | None = None) -> str:
    """Changes when a file is written to, or when a Zarr store is in what `variable` needs."""
    if not path.is_dir():
        sidecar = path.with_name(f"{path.name}.aux.xml")
        return digest(stamps(path), isinstance(sidecar, Path) and stamps(sidecar))
    parts = sorted(map(str, path.iterdir()))
    parts = [part for part in parts if not _is_another_map(locate(part), variable)]
    return digest([stamps(locate(part)) for part in parts])


def _is_another_map(array: Location, variable: str | None) -> bool:
    """A cube's other variables can have millions of chunks. Coordinates and bounds have few."""
    if variable is None or array.name.lower() == variable.lower():
        return False
    for metadata in (array / ".zarray", array / "zarr.json"):
        with suppress(FileNotFoundError, NotADirectoryError, ValueError):
            return sum(size > 2 for size in json.loads(metadata.read_bytes()).get("shape", ())) > 1
    return False


def stamps(path: Location) -> dict[str, list]:
    """The size and times of a file, or of each file in a folder, by its name within `path`."""
    if not isinstance(path, Path):
        entries = path.fs.find(path.path, detail=True).items()
        start = len(path.path)
        return {name[start:]: list(map(entry.get, _CHANGE_KEYS)) for name, entry in entries}
    names = [f"{top}/{name}" for top, _, names in os.walk(path) for name in names]
    names += [str(path)] * path.is_file()
    # The change time catches a copy that keeps the size and modification time of the old file.
    stats, start = zip(names, map(os.stat, names), strict=True), len(str(path))
    return {name[start:]: [s.st_size, s.st_mtime_ns, s.st_ctime_ns] for name, s in stats}
