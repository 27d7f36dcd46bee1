"""One writer at a time in an output folder."""

import logging
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from errno import EINVAL
from pathlib import Path

from filelock import FileLock, Timeout
from upath import UPath

from altgrid.errors import AltgridError, TemporaryError
from altgrid.files import Location

log = logging.getLogger(__name__)

LEASE_SECONDS = 20.0

_SETTLE_SECONDS = 2.0  # Longer than any one request should take.
_LOCK_NAME = ".altgrid.lock"
_held: set[tuple[int, str]] = set()
_leases: dict["_Lease", int] = {}  # With the thread that holds each.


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
    try:
        held = FileLock(folder / _LOCK_NAME).acquire(timeout=0)
    except Timeout:
        raise _busy(folder) from None
    with held:
        yield


@contextmanager
def _lease(folder: UPath) -> Iterator[None]:
    lease = _Lease(folder / _LOCK_NAME)
    try:
        lease.acquire()
    except OSError as error:
        if not isinstance(error, FileNotFoundError | PermissionError) and error.errno != EINVAL:
            raise
        raise AltgridError(
            f"Cannot write to {folder} ({error}). Check the bucket's name, the endpoint and the "
            "credentials."
        ) from error
    released = threading.Event()

    def keep_renewing() -> None:
        while not released.wait(LEASE_SECONDS / 10) and not lease.is_lost:
            with suppress(Exception):  # The command's own writes report an unreachable store.
                lease.renew()

    renewer = threading.Thread(target=keep_renewing, daemon=True)
    renewer.start()
    _leases[lease] = threading.get_ident()
    try:
        yield
    finally:
        del _leases[lease]
        released.set()
        renewer.join()
        lease.release()


def confirm_leases() -> None:
    """Fail if this command was out of touch for so long that another took over its folder."""
    for lease, thread in list(_leases.items()):
        if thread == threading.get_ident() and not lease.is_mine():
            raise TemporaryError(
                f"This command lost touch with {lease.key.parent} for over {LEASE_SECONDS:g} s, "
                "and another took it over. Run it again when that one has ended."
            )


class _Lease:
    """Object stores have no locks: the holder keeps rewriting a key, and a still key is free."""

    def __init__(self, key: UPath) -> None:
        self.key = key
        self.holder = uuid.uuid4().hex.encode()
        self.is_lost = False

    def acquire(self) -> None:
        if self._create():
            return
        log.info("%s is locked. Waiting up to %g s for its holder.", self.key.parent, LEASE_SECONDS)
        first = self._read()
        # Watching for a change needs no agreement between the machines' clocks.
        for _ in range(10):
            time.sleep(LEASE_SECONDS / 10)
            current = self._read()
            if current is None and self._create():
                return
            if current != first:
                raise _busy(self.key.parent)
        self._take_over(first)

    def _take_over(self, abandoned: bytes | None) -> None:
        """Rivals take turns by a second lease, as a store may delay their writes by any time."""
        turn = _Lease(self.key.with_name(f"{self.key.name}-turn"))
        turn.acquire()
        try:
            if self._read() != abandoned:
                raise _busy(self.key.parent)
            self.key.write_bytes(self._stamp())
        finally:
            turn.release()
        time.sleep(_SETTLE_SECONDS)  # Where a store ignores conditions, the last to write wins.
        if not self.is_mine():
            raise _busy(self.key.parent)

    def release(self) -> None:
        with suppress(Exception):  # Left behind, the lease runs out by itself.
            if self.is_mine():
                self.key.unlink()

    def renew(self) -> None:
        if self.is_mine():
            self.key.write_bytes(self._stamp())

    def is_mine(self) -> bool:
        self.is_lost = self.is_lost or not (self._read() or b"").startswith(self.holder)
        return not self.is_lost

    def _stamp(self) -> bytes:
        return b"%s %d" % (self.holder, time.time_ns())

    def _read(self) -> bytes | None:
        try:  # In one request: opening a file that is being rewritten can fail halfway.
            return self.key.fs.cat_file(self.key.path)
        except FileNotFoundError:
            return None

    def _create(self) -> bool:
        if self._read() is not None:  # Some stores ignore the condition below.
            return False
        try:
            self.key.fs.pipe_file(self.key.path, self._stamp(), mode="create")
        except OSError:  # Stores word a lost race in several ways.
            if found := self._read():
                return found.startswith(self.holder)  # A retry may have met its own first try.
            raise
        return True
