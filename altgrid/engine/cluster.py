"""Starting or joining a Dask cluster, and waiting for work on it."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from dask.system import CPU_COUNT
from distributed import Client, Future, LocalCluster, as_completed

from altgrid.config.cluster import Cluster
from altgrid.progress import progress

log = logging.getLogger(__name__)


@contextmanager
def connect(
    settings: Cluster | None = None,
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    processes: bool = False,
) -> Iterator[Client]:
    """A client of the scheduler asked for, or of a local cluster that lasts as long as the block.

    Local workers are threads of this process, which start at once and suit compiled kernels.
    Ask for `processes` where the tasks hold Python's lock.
    """
    settings = settings or Cluster()
    if address := scheduler or settings.scheduler:
        with Client(address) as client:
            yield client
        return
    with (
        LocalCluster(
            n_workers=workers or settings.workers or CPU_COUNT,
            threads_per_worker=1,
            processes=processes,
            host="127.0.0.1",
            dashboard_address=None,
            memory_limit=None,
        ) as cluster,
        Client(cluster) as client,
    ):
        yield client


def gather(client: Client, futures: Sequence[Future], label: str) -> list[Any]:
    """The results in the order given, with a progress bar. The first failure stops the rest."""
    with progress(label, len(futures)) as advance:
        for future in as_completed(futures, loop=client.loop):
            if future.status != "finished":
                future.result()
            advance(1)
    return client.gather(list(futures))
