"""Joining a Dask cluster, checking its workers, and waiting for work on it."""

import logging
import queue
import time
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from typing import Any
from weakref import WeakKeyDictionary

from distributed import Client, Future, KilledWorker, default_client
from distributed.comm import CommClosedError

import altgrid
from altgrid.config.cluster import Cluster
from altgrid.engine.launch import launch, security
from altgrid.errors import AltgridError, TemporaryError
from altgrid.files import locate
from altgrid.progress import progress

log = logging.getLogger(__name__)

_PATIENCE_SECONDS = {"local": 120.0, "slurm": 86_400.0, "pbs": 86_400.0}
_CONNECT_SECONDS = 10
_RERUN = "Finished work is kept: run the same command again."

_patience: WeakKeyDictionary[Client, float] = WeakKeyDictionary()


@contextmanager
def connect(
    settings: Cluster | None = None,
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    processes: bool | None = None,
) -> Iterator[Client]:
    """A client of `scheduler`, else the active client, else what `settings` describe.

    A few local workers are threads of this process, which start at once and suit compiled
    kernels. Ask for `processes` where the tasks hold Python's lock.
    """
    options = {"workers": workers, "scheduler": scheduler, "processes": processes}
    settings = (settings or Cluster()).changed(**options)
    active = _active_client()
    if active and scheduler in (None, active.scheduler.address):
        yield active
        return
    with ExitStack() as stack:
        target = settings.scheduler or stack.enter_context(launch(settings))
        client = stack.enter_context(_client(target, settings))
        _patience[client] = settings.patience or _PATIENCE_SECONDS[settings.kind]
        try:
            if settings.scheduler:
                log.info("Dashboard: %s", client.dashboard_link)
                check_workers(client, [])
            yield client
        except (CancelledError, CommClosedError) as error:
            raise TemporaryError(f"The connection to the scheduler was lost. {_RERUN}") from error


def _active_client() -> Client | None:
    with suppress(ValueError):
        return default_client() if default_client().status == "running" else None
    return None


def _client(target: Any, settings: Cluster) -> Client:
    try:
        return Client(target, security=security(settings), timeout=_CONNECT_SECONDS)
    except (TypeError, ValueError, RuntimeError) as error:
        raise AltgridError(
            f"Cannot use the scheduler {target}: {error}. Write tcp://host:port, or "
            "tls://host:port with [cluster] tls."
        ) from error
    except OSError as error:
        raise TemporaryError(
            f"No scheduler answers at {target}. Check the address, that the cluster is running, "
            "and that both sides use the same TLS files or none."
        ) from error


def check_workers(client: Client, paths: Iterable[str]) -> None:
    """Fail unless every worker has this altgrid and can see `paths`."""
    _wait_for_a_worker(client)

    def version() -> str:  # Nested, so that it is sent whole to a worker without altgrid.
        from importlib.util import find_spec

        return __import__("altgrid").__version__ if find_spec("altgrid") else "none"

    for worker, found in client.run(version, on_error="ignore").items():
        if found != altgrid.__version__:
            raise AltgridError(
                f"Worker {worker} has altgrid version {found} and this machine has "
                f"{altgrid.__version__}. Install the same version everywhere."
            )
    for worker, unseen in client.run(_unseen, list(paths), on_error="ignore").items():
        if unseen:
            raise AltgridError(
                f"Worker {worker} cannot see {', '.join(unseen)}. Put inputs and output on storage "
                "that every worker has at the same path, or give the workers its credentials."
            )


def _unseen(paths: list[str]) -> list[str]:
    def is_seen(path: str) -> bool:
        try:
            return locate(path).exists()
        except Exception:  # Each storage library has errors of its own.
            return False

    return [path for path in paths if not is_seen(path)]


def _wait_for_a_worker(client: Client) -> None:
    patience = _patience.get(client, _PATIENCE_SECONDS["local"])
    for tick in range(int(patience * 5) + 1):
        if client.status != "running":
            raise CommClosedError
        if client.nthreads():
            return
        if tick == 5:
            log.info("Waiting for a worker to join %s", client.scheduler.address)
        time.sleep(0.2)
    raise TemporaryError(f"The cluster has had no worker for {patience:.0f} s. {_RERUN}")


def gather(client: Client, futures: Sequence[Future], label: str) -> list[Any]:
    """The results in the order given, with a progress bar. The first failure stops the rest."""
    ended: queue.SimpleQueue[Future] = queue.SimpleQueue()
    for future in futures:
        future.add_done_callback(ended.put)
    try:
        with progress(label, len(futures)) as advance:
            for _ in futures:
                future = _next_ended(client, ended)
                if future.status in ("error", "cancelled"):
                    future.result()
                advance(1)
        while not all(future.done() for future in futures):  # A worker died holding results.
            _wait_for_a_worker(client)
            time.sleep(0.1)
        return client.gather(list(futures))
    except KilledWorker as error:
        raise TemporaryError(
            f"Workers keep dying, most likely for lack of memory. Give each 1.5 GB. {_RERUN}"
        ) from error
    finally:
        if client.status == "running" and not all(future.done() for future in futures):
            client.cancel(list(futures))


def _next_ended(client: Client, ended: queue.SimpleQueue[Future]) -> Future:
    while True:
        try:
            return ended.get(timeout=1)
        except queue.Empty:
            _wait_for_a_worker(client)
