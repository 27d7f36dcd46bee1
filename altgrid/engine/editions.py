"""Products as immutable editions, and the one pointer that says which is published.

An edition is a plain Zarr store in `DIR/editions/`. Its chunks are written first and its metadata
last, so nothing can open it unfinished. Publishing moves the pointer in one step: the link
`DIR/alt.zarr` on a file system, the file `DIR/alt.json` on object storage.
"""

import shutil
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from altgrid.engine.layout import FORMAT_VERSION
from altgrid.errors import AltgridError
from altgrid.files import (
    Location,
    PathLike,
    digest,
    locate,
    make_folder,
    own_folder,
    read_json,
    whole_file,
    write_bytes,
    write_json,
)

_OPENS_THE_STORE = (".zmetadata", ".zgroup")


@dataclass(frozen=True)
class Edition:
    store: Location

    @property
    def record(self) -> Location:
        """A Zarr group, so that readers pass over it, with the manifest, checksums and model."""
        return self.store / "record"

    @property
    def is_finished(self) -> bool:
        return (self.record / "edition.json").exists()

    @cached_property
    def manifest(self) -> dict[str, Any]:
        return read_json(self.record / "edition.json", FORMAT_VERSION)

    @property
    def name(self) -> str:
        return self.manifest["name"]

    @property
    def model(self) -> Location | None:
        return self.record / "model" if self.manifest["model"] else None

    def damaged_files(self) -> list[str]:
        """Among the metadata and the model's copy. Tiles check their own chunks."""
        files = self.manifest["files"].items()
        return [key for key, expected in files if checksum_of(self.store / key) != expected]

    def finish(self, manifest: dict[str, Any], files: dict[str, bytes]) -> None:
        """Write what makes the chunks a store."""
        files = {"record/.zgroup": files[".zgroup"]} | files
        for key in sorted(files, key=lambda key: key in _OPENS_THE_STORE):
            make_folder((self.store / key).parent)
            write_bytes(self.store / key, files[key])
        checksums = {key: digest(content) for key, content in files.items()}
        stamped = {"format_version": FORMAT_VERSION, **manifest, "files": checksums}
        write_json(self.record / "edition.json", stamped)


def checksum_of(path: Location) -> str | None:
    try:
        return digest(path.read_bytes())
    except FileNotFoundError:
        return None


def _pointed_at(folder: Location) -> Edition | None:
    link = folder / "alt.zarr"
    if isinstance(link, Path) and link.is_symlink():
        return Edition(link.resolve())
    if (folder / "alt.json").exists():
        pointer = read_json(folder / "alt.json", FORMAT_VERSION)
        return Edition(folder / pointer["store"])
    return Edition(link) if link.exists() else None


def published(folder: PathLike) -> Edition:
    """The edition that an output folder publishes now. A store's own path does as well."""
    location = locate(folder)
    edition = Edition(location.resolve() if isinstance(location, Path) else location)
    if not edition.is_finished:
        edition = (
            _pointed_at(location.parent if location.name == "alt.zarr" else location) or edition
        )
    if not edition.is_finished:
        raise AltgridError(
            f"{location} holds no finished altgrid product. Check the path, or make one with "
            "altgrid run or altgrid build."
        )
    return edition


def previous_edition(out: Location) -> Edition | None:
    """What a build into `out` would succeed. Refuses an `alt.zarr` that is somebody else's."""
    edition = _pointed_at(out)
    if edition is None or edition.is_finished:
        return edition
    if edition.store.parent.name == "editions":  # Ours, but deleted or without its manifest.
        return None
    raise AltgridError(
        f"{out / 'alt.zarr'} exists and altgrid did not make it, so it is left alone. Move it, "
        "or choose another output folder."
    )


def draft(out: Location, name: str) -> Edition:
    """Where to build or resume the edition of this name."""
    return Edition(own_folder(out / "editions") / f"{name}.zarr")


def publish(out: Location, edition: Edition) -> None:
    target = f"editions/{edition.store.name}"
    if not isinstance(out, Path):
        write_json(out / "alt.json", {"format_version": FORMAT_VERSION, "store": target})
        return
    link = out / "alt.zarr"
    if link.is_dir() and not link.is_symlink():  # Copying the folder turned the link into a store.
        number = len(list((out / "editions").iterdir()))
        link.rename(out / "editions" / f"{Edition(link).name}-copy{number}.zarr")
    with whole_file(link) as scratch:
        scratch.symlink_to(target, target_is_directory=True)


def discard_abandoned(out: Location) -> None:
    """Remove what interrupted builds of other settings or inputs left. Finished editions stay."""
    for store in (out / "editions").glob("?" * 16 + ".zarr"):
        if not (Edition(store).is_finished or (store / ".zmetadata").exists()):
            if isinstance(store, Path):
                shutil.rmtree(store, ignore_errors=True)
            else:
                store.fs.rm(store.path, recursive=True)
