"""Writing results without harming the user's files, on disk or in an object store."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from upath import UPath

from altgrid.errors import AltgridError
from altgrid.files import Location


def is_ours(path: Location, signature: bytes) -> bool:
    """Whether the file starts the way altgrid writes it."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return signature in file.read(4096)


def claim(path: Location, signature: bytes, *, within: str = "") -> None:
    """Refuse a name that is taken by something else. For a folder, a file `within` is signed."""
    if not is_ours(path / within if within else path, signature) and holds_data(path):
        raise AltgridError(
            f"{path} exists and altgrid did not create it, so it is left alone. "
            "Move it, or choose another folder with --out."
        )


def holds_data(path: Location) -> bool:
    """Some object stores go on listing a folder after its last key is deleted."""
    if isinstance(path, Path):
        return path.exists()
    return any(entry["type"] == "file" for entry in path.fs.find(path.path, detail=True).values())


def remove(path: Location) -> None:
    if isinstance(path, Path):
        path = UPath(path)
    if path.exists():
        path.fs.rm(path.path, recursive=True)


@contextmanager
def staged(folder: Location, names: Iterable[str], overwrite: bool) -> Iterator[Path]:
    """A scratch folder. The files `names` move from it to `folder` if the block finishes."""
    names = list(names)
    if folder.is_file():
        raise AltgridError(f"{folder} is a file, where a folder is needed. Choose another --out.")
    for name in names:
        if (folder / name).is_dir():
            raise AltgridError(f"{folder / name} is a folder. Name a file with --out.")
        if not overwrite and (folder / name).exists():
            raise AltgridError(f"{folder / name} exists. Choose another --out, or add --overwrite.")
    local = folder if isinstance(folder, Path) else None
    if local:
        local.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(".partial", ".", local) as scratch:
        yield Path(scratch)
        for name in names:
            if isinstance(folder, Path):
                Path(scratch, name).replace(folder / name)
            else:
                folder.fs.put_file(str(Path(scratch, name)), (folder / name).path)
