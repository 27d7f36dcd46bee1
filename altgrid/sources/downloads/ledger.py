"""The record of which files in a folder were fetched, and of what they hold."""

import logging
from pathlib import Path
from typing import Any

from altgrid.errors import AltgridError
from altgrid.files import digest, read_json, write_json
from altgrid.grid import Bounds
from altgrid.ownership import own_folder
from altgrid.sources.downloads.request import Wanted

log = logging.getLogger(__name__)

FORMAT_VERSION = 1
FOLDER = ".altgrid-fetch"


def workspace(path: Path) -> Path:
    """The hidden folder beside a file, for its ledger entry and its unfinished downloads."""
    return Path(str(own_folder(path.parent / FOLDER)))


def answer_for(path: Path) -> Path:
    """Where a provider's answer arrives."""
    return workspace(path) / f"{path.name}-answer.partial"


def scratch_for(path: Path) -> Path:
    """Where a file waits for `publish`. No glob for data could match its suffix."""
    return workspace(path) / f"{path.name}.partial"


def _entry_path(path: Path) -> Path:
    return path.parent / FOLDER / f"{path.name}.json"


def entry_of(path: Path) -> dict[str, Any] | None:
    if not (path.exists() and _entry_path(path).exists()):
        return None
    return read_json(_entry_path(path), FORMAT_VERSION)


class Stock:
    """Tells which wanted files to fetch, and remembers the others."""

    def __init__(self) -> None:
        self.present: list[Path] = []
        self._claimed: dict[Path, str] = {}

    def lacks(self, wanted: Wanted) -> bool:
        if wanted.path in self._claimed:
            if self._claimed[wanted.path] != wanted.content:
                raise AltgridError(f"Two inputs want {wanted.path}. Give each its own path.")
            return False
        self._claimed[wanted.path] = wanted.content
        if _is_needed(wanted):
            return True
        self.present.append(wanted.path)
        return False


def _is_needed(wanted: Wanted) -> bool:
    """Absent, too small in region or short of months. The user's own files are never replaced."""
    entry = entry_of(wanted.path)
    if entry is None:
        return not wanted.path.exists()
    found = digest(wanted.path.read_bytes())
    if found != entry["digest"]:
        if found != entry["replaces"]:
            log.warning(
                "%s has changed since it was fetched, and is left alone. If that is damage, "
                "delete it and fetch again.",
                wanted.path,
            )
        return found == entry["replaces"]
    if entry["content"] != wanted.content:
        raise AltgridError(
            f"{wanted.path} holds {entry['content']}, and {wanted.content} is wanted there. Give "
            "each input a path of its own."
        )
    return not entry["complete"] or entry["bounds"] != (wanted.bounds and list(wanted.bounds))


def with_earlier(files: list[Path], bounds: Bounds, years: list[int]) -> tuple[Bounds, list[int]]:
    """The region and years together with those fetched before, so that a series stays one shape."""
    entries = [entry for entry in map(entry_of, files) if entry and entry["bounds"]]
    wests, souths, easts, norths = zip(bounds, *(e["bounds"] for e in entries), strict=True)
    years = sorted({*years, *(entry["year"] for entry in entries if entry["year"])})
    return (min(wests), min(souths), max(easts), max(norths)), years


def publish(wanted: Wanted, *, complete: bool = True) -> None:
    """Give a checked file its final name. The entry goes first, so a kill between is harmless."""
    scratch = scratch_for(wanted.path)
    entry = {
        "format_version": FORMAT_VERSION,
        "content": wanted.content,
        "bounds": wanted.bounds,
        "year": wanted.year,
        "complete": complete,
        "digest": digest(scratch.read_bytes()),
        "replaces": digest(wanted.path.read_bytes()) if wanted.path.exists() else None,
    }
    write_json(_entry_path(wanted.path), entry)
    scratch.replace(wanted.path)
    if not complete:
        log.warning("%s lacks months. The next fetch will ask for it again.", wanted.content)
