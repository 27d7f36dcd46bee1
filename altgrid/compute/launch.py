"""Starting a Dask cluster on this machine or on a job queue."""

import getpass
import logging
import re
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib.machinery import ModuleSpec
from multiprocessing import resource_tracker
from pathlib import Path
from typing import Any, NamedTuple

import dask
from dask.system import CPU_COUNT
from distributed import LocalCluster, Security
from threadpoolctl import threadpool_limits

from altgrid.config.cluster import Cluster
from altgrid.errors import AltgridError, import_extra

log = logging.getLogger(__name__)

SILENT = logging.CRITICAL + 1

_MOST_WORKERS_IN_ONE_PROCESS = 4  # Beyond this they queue for Python's lock.
_DASK_SETTINGS = {
    # Sampling every task's stack a hundred times a second costs more than it tells.
    "distributed.worker.profile.enabled": False,
    # Dask's value makes every large array a fresh request to the kernel.
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None,
}


class _Queue(NamedTuple):
    cluster: str
    submit: str
    list_jobs_of: tuple[str, ...]


_QUEUES = {
    "slurm": _Queue("SLURMCluster", "sbatch", ("squeue", "--noheader", "--format=%i", "--user")),
    "pbs": _Queue("PBSCluster", "qsub", ("qselect", "-u")),
}
_GB_A_CORE = 2


def security(settings: Cluster) -> Security | None:
    if not (tls := settings.tls):
        return None
    for path in (tls.ca, tls.certificate, tls.key):
        if not Path(path).is_file():
            raise AltgridError(f"The TLS file {path} does not exist. Check [cluster] tls.")
    pair = {"cert": tls.certificate, "key": tls.key}
    roles = ("client", "scheduler", "worker")
    files = {f"tls_{role}_{part}": path for role in roles for part, path in pair.items()}
    encrypted = Security(require_encryption=True, tls_ca_file=tls.ca, **files)
    try:
        encrypted.get_connection_args("client")
    except OSError as error:
        raise AltgridError(
            f"[cluster] tls: {tls.ca}, {tls.certificate} and {tls.key} must be PEM files of an "
            f"authority, a certificate and that certificate's key ({error})."
        ) from error
    return encrypted


@contextmanager
def launch(settings: Cluster) -> Iterator[Any]:
    """A running cluster that lasts as long as the block."""
    _warn_about_reach(settings)
    with dask.config.set(_DASK_SETTINGS), _script_not_rerun(), ExitStack() as stack:
        if not _has_processes(settings):  # Dask does the same for workers that are processes.
            stack.enter_context(threadpool_limits(1, "blas"))
        with _interrupts_held(_has_processes(settings)):
            cluster = stack.enter_context(_start(settings))
        if settings.kind != "local":
            cluster.sync(_submit_jobs, cluster, settings.workers or 1)
        if settings.dashboard:
            log.info("Dashboard: %s", cluster.dashboard_link)
        yield cluster


def _warn_about_reach(settings: Cluster) -> None:
    if settings.is_on_loopback and settings.kind != "local":
        log.warning("The scheduler is on loopback, out of other nodes' reach. See [cluster] host.")
    if not (settings.is_on_loopback or settings.tls):
        log.warning(
            "Anyone who can reach %s can run code as you. See [cluster] tls.", settings.host
        )


def _has_processes(settings: Cluster) -> bool:
    if settings.processes is not None:
        return settings.processes
    return (settings.workers or CPU_COUNT) > _MOST_WORKERS_IN_ONE_PROCESS


def _start(settings: Cluster) -> Any:
    # Even without a dashboard the scheduler serves HTTP, by default on every interface.
    address = settings.dashboard or "127.0.0.1:0"
    scheduler = {"dashboard": bool(settings.dashboard), "dashboard_address": address}
    options: dict[str, Any] = {
        "protocol": "tls://" if settings.tls else "tcp://",
        "security": security(settings),
        "silence_logs": SILENT,
    }
    try:
        if settings.kind != "local":
            return _queue_cluster(settings, scheduler, **options)
        return LocalCluster(
            n_workers=settings.workers or CPU_COUNT,
            threads_per_worker=1,
            processes=_has_processes(settings),
            host=settings.host,
            scheduler_port=settings.port,
            scheduler_kwargs=scheduler,
            memory_limit=None,  # Tasks hold little, and there is nothing to spill.
            **options,
        )
    except RuntimeError as error:
        cause: BaseException = error
        while cause.__cause__:
            cause = cause.__cause__
        raise AltgridError(
            f"The cluster could not start on {settings.host}, port {settings.port or 'any'}: "
            f"{cause}. Check [cluster] host, port and dashboard."
        ) from error


@contextmanager
def _interrupts_held(has_processes: bool) -> Iterator[None]:
    """Threads and workers started in the block leave Ctrl-C to this thread, which stops them."""
    if sys.platform == "win32":
        yield
        return
    if has_processes:
        resource_tracker.ensure_running()  # Started later, it would unblock the signal.
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


@contextmanager
def _script_not_rerun() -> Iterator[None]:
    """Spare scripts a main guard: new workers rerun any script but a package's `__main__`."""
    main = sys.modules["__main__"]
    own = main.__spec__
    main.__spec__ = ModuleSpec("__main__", None)
    try:
        yield
    finally:
        main.__spec__ = own


def _queue_cluster(settings: Cluster, scheduler_options: dict[str, Any], **options: Any) -> Any:
    """A running scheduler, with no job submitted yet."""
    queue = _QUEUES[settings.kind]
    if not shutil.which(queue.submit):
        raise AltgridError(
            f'[cluster] kind = "{settings.kind}" needs {queue.submit}, which is not on the PATH. '
            "Run altgrid on a machine that can submit jobs."
        )
    start = getattr(import_extra("dask_jobqueue", "cluster"), queue.cluster)
    try:
        cores = settings.job.get("cores", 1)
        job = {"cores": cores, "processes": cores, "memory": f"{_GB_A_CORE * cores}GB"}
        job |= {"job_name": "altgrid-worker"} | settings.job
        job["worker_extra_args"] = _listening(settings) + job.get("worker_extra_args", [])
        address = {"host": settings.host, "port": settings.port}
        return start(scheduler_options=scheduler_options | address, **options, **job)
    except (TypeError, ValueError, ZeroDivisionError) as error:
        cause = str(error).partition(" Very likely")[0]  # What follows lists every option.
        raise AltgridError(
            f"[cluster.job] is not valid: {cause.rstrip('.')}. Its keys are the arguments of "
            f"dask-jobqueue's {queue.cluster}."
        ) from error


def _listening(settings: Cluster) -> list[str]:
    """Left alone, a worker takes tasks and serves HTTP on every interface."""
    options = ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    if settings.is_on_loopback and "interface" not in settings.job:
        options += ["--host", settings.host]
    return options


async def _submit_jobs(cluster: Any, workers: int) -> None:
    cluster.scale(workers)
    try:
        await cluster  # Otherwise a refusal is only logged, and the wait for workers has no end.
    except (RuntimeError, ValueError) as error:
        refusal = str(error).rpartition("stderr:")[2].strip()
        raise AltgridError(
            f"The queue refused the jobs. Check [cluster.job].\n{refusal}"
        ) from error


def has_jobs(cluster: Any, kind: str) -> bool:
    """Whether any of the cluster's jobs is waiting or running. True if the queue does not say."""
    command = [*_QUEUES[kind].list_jobs_of, getpass.getuser()]
    try:
        listed = subprocess.run(command, capture_output=True, text=True, check=True, timeout=30)
    except (OSError, subprocess.SubprocessError):
        return True
    numbers = set(re.findall(r"^\s*(\d+)", listed.stdout, re.MULTILINE))
    return any(job.job_id in numbers for job in list(cluster.workers.values()))
