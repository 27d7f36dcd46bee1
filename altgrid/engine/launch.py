"""Starting a Dask cluster on this machine or on a job queue."""

import logging
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.machinery import ModuleSpec
from pathlib import Path
from typing import Any

import dask
from dask.system import CPU_COUNT
from distributed import LocalCluster, Security

from altgrid.config.cluster import Cluster
from altgrid.errors import AltgridError, import_extra

log = logging.getLogger(__name__)

_MOST_WORKERS_IN_ONE_PROCESS = 4  # Beyond this they queue for Python's lock.
_QUEUES = {"slurm": ("SLURMCluster", "sbatch"), "pbs": ("PBSCluster", "qsub")}
_JOB_DEFAULTS = {"cores": 1, "memory": "2GB"}


def security(settings: Cluster) -> Security | None:
    if not (tls := settings.tls):
        return None
    for path in (tls.ca, tls.certificate, tls.key):
        if not Path(path).is_file():
            raise AltgridError(f"The TLS file {path} does not exist. Check [cluster] tls.")
    pair = {"cert": tls.certificate, "key": tls.key}
    roles = ("client", "scheduler", "worker")
    files = {f"tls_{role}_{part}": path for role in roles for part, path in pair.items()}
    return Security(require_encryption=True, tls_ca_file=tls.ca, **files)


@contextmanager
def launch(settings: Cluster) -> Iterator[Any]:
    """A running cluster that lasts as long as the block."""
    start = _local if settings.kind == "local" else _queued
    # Sampling every task's stack a hundred times a second costs more than it tells.
    quiet = {"distributed.worker.profile.enabled": False, "distributed.admin.tick.limit": "1h"}
    with dask.config.set(quiet), _script_not_rerun(), start(settings) as cluster:
        if settings.dashboard:
            log.info("Dashboard: %s", cluster.dashboard_link)
        yield cluster


def _scheduler_options(settings: Cluster) -> dict[str, Any]:
    # Even without a dashboard the scheduler serves HTTP, by default on every interface.
    address = settings.dashboard or "127.0.0.1:0"
    return {"dashboard": bool(settings.dashboard), "dashboard_address": address}


def _local(settings: Cluster) -> LocalCluster:
    workers = settings.workers or CPU_COUNT
    processes = settings.processes
    if processes is None:
        processes = workers > _MOST_WORKERS_IN_ONE_PROCESS
    return LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        processes=processes,
        host=settings.host,
        scheduler_port=settings.port,
        protocol="tls://" if settings.tls else "tcp://",
        security=security(settings),
        scheduler_kwargs=_scheduler_options(settings),
        memory_limit=None,  # Tasks hold little, and there is nothing to spill.
        silence_logs=logging.CRITICAL,
    )


def _queued(settings: Cluster) -> Any:
    name, submit = _QUEUES[settings.kind]
    if not shutil.which(submit):
        raise AltgridError(
            f'[cluster] kind = "{settings.kind}" needs {submit}, which is not on the PATH. Run '
            "altgrid on a machine that can submit jobs."
        )
    if settings.host == Cluster().host:
        log.warning("The scheduler is on loopback, out of other nodes' reach. See [cluster] host.")
    try:
        return getattr(import_extra("dask_jobqueue", "cluster"), name)(
            n_workers=settings.workers or 1,
            protocol="tls://" if settings.tls else "tcp://",
            security=security(settings),
            scheduler_options=_scheduler_options(settings)
            | {"host": settings.host, "port": settings.port},
            **_JOB_DEFAULTS | {"processes": settings.job.get("cores", 1)} | settings.job,
        )
    except (TypeError, ValueError, RuntimeError) as error:
        raise AltgridError(
            f"The jobs could not be submitted. Check [cluster.job]. {error}"
        ) from error


@contextmanager
def _script_not_rerun() -> Iterator[None]:
    """A new worker process reruns the user's script, unless that looks like a package's main."""
    main = sys.modules["__main__"]
    own = main.__spec__
    main.__spec__ = ModuleSpec("__main__", None)
    try:
        yield
    finally:
        main.__spec__ = own
