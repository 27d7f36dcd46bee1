"""The record of which files in a folder were fetched, and of what they hold."""

from pathlib import Path
from typing import Any, Literal

from altgrid.errors import AltgridError
from altgrid.files import digest, read_json, write_json
from altgrid.ownership import own_folder
from altgrid.sources.downloads.request import Bounds, Wanted

FORMAT_VERSION = 1
FOLDER = ".altgrid-fetch"

State = Literal["needed", "fetched", "supplied", "changed"]


def workspace(path: Path) -> Path:
    """The hidden folder beside a file, for its ledger entry and its unfinished downloads."""
    return Path(str(own_folder(path.parent / FOLDER)))


def scratch_for(path: Path) -> Path:
    # No suffix that a glob for data could match.
    return workspace(path) / f"{path.name}.partial"


def _entry_path(path: Path) -> Path:
    return path.parent / FOLDER / f"{path.name}.json"


def entry_of(path: Path) -> dict[str, Any] | None:
    if not (path.exists() and _entry_path(path).exists()):
        return None
    return read_json(_entry_path(path), FORMAT_VERSION)


def state_of(wanted: Wanted) -> State:
    """A file that the user supplied or has changed is never replaced."""
    entry = entry_of(wanted.path)
    if entry is None:
        return "supplied" if wanted.path.exists() else "needed"
    found = digest(wanted.path.read_bytes())
    if found != entry["digest"]:
        return "needed" if found == entry["replaces"] else "changed"
    if entry["content"] != wanted.content:
        raise AltgridError(
            f"{wanted.path} holds {entry['content']}, and {wanted.content} is wanted there. Give "
            "each input a path of its own."
        )
    same_region = entry["bounds"] == (list(wanted.bounds) if wanted.bounds else None)
    return "fetched" if entry["complete"] and same_region else "needed"


def with_earlier(files: list[Path], bounds: Bounds, years: list[int]) -> tuple[Bounds, list[int]]:
    """The region and years together with those fetched before, so that a series stays one shape."""
    entries = [entry for entry in map(entry_of, files) if entry and entry["bounds"]]
    wests, souths, easts, norths = zip(bounds, *(e["bounds"] for e in entries), strict=True)
    years = sorted({*years, *(entry["year"] for entry in entries if entry["year"])})
    return (min(wests), min(souths), max(easts), max(norths)), years


def publish(wanted: Wanted, scratch: Path, *, complete: bool) -> None:
    """Give a checked file its final name. The entry goes first, so a kill between is harmless."""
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
