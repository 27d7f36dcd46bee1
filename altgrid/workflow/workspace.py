"""What the commands that read a run file start with: the lock, the inputs and the cluster."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

from distributed import Client

from altgrid.compute.cluster import check_workers, connect, gather
from altgrid.config.ground import Mask
from altgrid.config.run import Run, RunLike, load_run
from altgrid.files import Location, PathLike, locate
from altgrid.forcing.catalogue import Forcing
from altgrid.forcing.domain import Domain
from altgrid.grid import Grid
from altgrid.ownership import OWNER_MARK
from altgrid.sources.ingest import ingest_sources
from altgrid.store.journal import Journal, kept_journal
from altgrid.store.lock import exclusive

if TYPE_CHECKING:
    from altgrid.model.samples import Samples
    from altgrid.sources.tables import Rows


@dataclass
class Workspace:
    """Each part is made when a step first needs it, and serves the steps after."""

    stated: Run
    out: Location
    journal: Journal
    _workers: int | None
    _scheduler: str | None
    _stack: ExitStack

    @cached_property
    def forcing(self) -> Forcing:
        run = self.stated
        with self.journal.timed("ingest"):
            layers = ingest_sources(run.sources.values(), run.grid, self.out / "inputs")
        self.journal.facts["inputs"] = {
            name: layer.provenance | {"digest": layer.digest(layer.years)}
            for name, layer in layers.items()
        }
        if any(correction.stations for correction in run.corrections.values()):
            from altgrid.workflow.calibrate import calibrated  # Slow to import.

            run = calibrated(run, layers, self.out)
        return Forcing(run, layers)

    @cached_property
    def domain(self) -> Domain:
        return Domain.load(self.forcing)

    @cached_property
    def observed(self) -> "Rows":
        from altgrid.model.samples import read_rows

        return read_rows(self.stated)

    @cached_property
    def samples(self) -> "Samples":
        from altgrid.model.samples import gather_samples

        return gather_samples(self.domain, self.observed, self._forcing_on)

    def _forcing_on(self, grid: Grid, name: str) -> Forcing:
        """The inputs on a grid beyond the map's, as far as they reach."""
        run = self.forcing.run.on(grid).model_copy(update={"mask": Mask()})
        sources = [replace(source, partial=True) for source in run.sources.values()]
        return Forcing(run, ingest_sources(sources, run.grid, self.out / "inputs" / name))

    def computing(self, label: str) -> Callable[[list], list]:
        """A function that computes delayed tasks on the cluster, with a progress bar."""
        return lambda tasks: gather(self.client, self.client.compute(tasks), label)

    @cached_property
    def client(self) -> Client:
        cluster = connect(self.stated.cluster, workers=self._workers, scheduler=self._scheduler)
        inputs = [layer.location for layer in self.forcing.layers.values()]
        client = self._stack.enter_context(cluster)
        check_workers(client, [str(self.out / "runs" / OWNER_MARK), *inputs])
        return client


@contextmanager
def workspace(
    command: str,
    run_file: RunLike,
    out: PathLike,
    workers: int | None = None,
    scheduler: str | None = None,
) -> Iterator[Workspace]:
    run, folder = load_run(run_file), locate(out)
    with exclusive(folder), kept_journal(folder, command) as journal, ExitStack() as stack:
        journal.facts |= {"run_file": run.path, "seed": run.model.seed}
        yield Workspace(run, folder, journal, workers, scheduler, stack)
