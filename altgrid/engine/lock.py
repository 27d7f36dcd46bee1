"""One writer at a time in an output folder."""

import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from altgrid.errors import AltgridError, TemporaryError
from altgrid.files import Location

LEASE_SECONDS = 20.0

_LOCK_NAME = ".altgrid.lock"
_held: set[tuple[int, str]] = set()


@contextmanager
def exclusive(folder: Location) -> Iterator[None]:
    """Hold the folder, or fail if another command does. A killed holder needs no clean-up."""
    holder = (threading.get_ident(), str(folder))
    if holder in _held:
        yield
        return
    with _file_lock(folder) if isinstance(folder, Path) else _lease(folder):
        _held.add(holder)
        try:
            yield
        finally:
            _held.remove(holder)


def _busy(folder: Location) -> TemporaryError:
    return TemporaryError(
        f"Another altgrid command is writing to {folder}. Wait for it, or choose another folder."
    )


@contextmanager
def _file_lock(folder: Path) -> Iterator[None]:
    if folder.is_file():
        raise AltgridError(f"{folder} is a file. Name a folder for the output.")
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / _LOCK_NAME, timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise _busy(folder) from None
    try:
        yield
    finally:
        lock.release()


@contextmanager
def _lease(folder: Location) -> Iterator[None]:
    """Object stores have no locks: the holder keeps rewriting a key, and a still key is free."""
    key = folder / _LOCK_NAME
    if not _create(key):
        _wait_until_abandoned(key)
        if not _create(key):
            raise _busy(folder)
    released = threading.Event()

    def renew() -> None:
        while not released.wait(LEASE_SECONDS / 10):
            with suppress(Exception):  # The command's own writes report an unreachable store.
                key.write_bytes(uuid.uuid4().bytes)

    renewer = threading.Thread(target=renew, daemon=True)
    renewer.start()
    try:
        yield
    finally:
        released.set()
        renewer.join()
        with suppress(Exception):  # Left behind, the lease runs out by itself.
            key.unlink()


def _create(key: Location) -> bool:
    try:
        with key.open("xb") as file:
            file.write(uuid.uuid4().bytes)
    except FileExistsError:
        return False
    return True


def _wait_until_abandoned(key: Location) -> None:
    # Watching for a change needs no agreement between the machines' clocks.
    with suppress(FileNotFoundError):
        first = key.read_bytes()
        for _ in range(10):
            time.sleep(LEASE_SECONDS / 10)
            if key.read_bytes() != first:
                raise _busy(key.parent)
        key.unlink()
