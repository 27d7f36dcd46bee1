"""How the program ends when a command does not: its last words and its exit code."""

import errno
import os
import signal
import sys
import threading
from typing import Any, NamedTuple

from altgrid.errors import AltgridError, TemporaryError

_AGAIN = "run the same command again. Finished work is kept."
_STORAGE_LIBRARIES = ("botocore", "aiobotocore", "aiohttp")  # Their errors are not OSErrors.

_signals: list[int] = []


class Ending(NamedTuple):
    message: str
    code: int


def stop_on_signals() -> None:
    """The first Ctrl-C stops in good order, as does a job queue's SIGTERM. A second, at once."""

    def stop(number: int, _: Any) -> None:
        if number == signal.SIGINT and _signals:
            os._exit(128 + number)  # Whatever is stored is whole at every moment.
        if not _signals:
            _signals.append(number)
            raise KeyboardInterrupt

    def retry_if_swallowed(unraisable: Any) -> None:
        """Python drops an interrupt that lands in a destructor or a C library's callback."""
        if not _signals:
            sys.__unraisablehook__(unraisable)
        elif unraisable.exc_type is KeyboardInterrupt:
            threading.Timer(0.05, os.kill, (os.getpid(), _signals.pop())).start()

    sys.unraisablehook = retry_if_swallowed
    for number in (signal.SIGINT, signal.SIGTERM):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, stop)


def explain(error: BaseException) -> Ending | None:
    """None for a fault in altgrid itself, whose traceback is worth showing."""
    if _signals or isinstance(error, KeyboardInterrupt):  # Libraries turn it into other errors.
        code = 128 + (_signals[0] if _signals else signal.SIGINT)
        return Ending("Interrupted. Run the same command again to continue.", code)
    if isinstance(error, AltgridError):
        return Ending(f"error: {error}", error.exit_code)
    cause, code = str(error).rstrip("."), TemporaryError.exit_code
    if isinstance(error, MemoryError):
        remedy = "Out of memory. Use fewer workers or a smaller [grid] tile_size, and"
        return Ending(f"error: {remedy} {_AGAIN}", code)
    if type(error).__module__.partition(".")[0] in _STORAGE_LIBRARIES:
        remedy = "Check the network, the endpoint and the credentials, then"
        return Ending(f"error: The object store cannot be used: {cause}. {remedy} {_AGAIN}", code)
    if not isinstance(error, OSError):
        return None
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        where = f" at {error.filename}" if error.filename else ""
        return Ending(f"error: The disk is full{where}. Free some space, then {_AGAIN}", code)
    if isinstance(error, PermissionError | NotADirectoryError) or error.errno == errno.EROFS:
        code = AltgridError.exit_code  # Waiting will not help.
    return Ending(f"error: {cause}. Mend that, then {_AGAIN}", code)
