"""`altgrid project`: run a heat model's ground forward under climate scenarios."""

import logging
import re
from collections.abc import Iterable
from functools import reduce
from itertools import product as pairs
from typing import Any

import numpy as np

from altgrid.chunking import tile_counts
from altgrid.compute.cluster import map_over
from altgrid.config.inputs import Raster, Source
from altgrid.config.run import Run, RunLike, load_run
from altgrid.errors import AltgridError
from altgrid.files import Location, PathLike, digest, locate, read_json, write_json
from altgrid.mapping.plan import plan_build
from altgrid.model.heat import SURFACE, HeatFlow, HeatPhysics, HeatPredictor
from altgrid.ownership import own_folder, remove
from altgrid.sources.ingest import ingest_sources
from altgrid.sources.scenarios import read_members
from altgrid.sources.tables import write_csv
from altgrid.store.product import Product
from altgrid.store.stamps import Stamp
from altgrid.studies.projections import ensemble, store
from altgrid.studies.projections.runs import Block, Gathering, Projecting, Task, added, save_member
from altgrid.studies.projections.start import BLOCK_CELLS, RECENT_YEARS, ExcessIce, Grounds
from altgrid.studies.projections.summary import series_table, summarise, zone_table
from altgrid.studies.trends.store import Zones, saved_request
from altgrid.workflow.arguments import require_file
from altgrid.workflow.predict import find_model
from altgrid.workflow.trends import read_zones
from altgrid.workflow.workspace import Workspace, workspace
from altgrid.years import describe_years, parse_years

log = logging.getLogger(__name__)

RUNS_FOLDER = "projection-runs"
FORMULAS = 2  # Raise it when the same inputs would give other runs, so that none are reused.

_SECONDS_A_YEAR = 0.8e-6  # For one column, on one core with AVX-512.
_RUNS_TO_INVERT = 2.7  # Through the observed years, for each varied ground.
_HOW_TO_GET_ONE = (
    'Set recipe = "heat" under [model], or physics = "heat" if there are no observations, and do '
    "altgrid run."
)


def project(
    run_file: RunLike,
    out: PathLike,
    *,
    until: int | None = None,
    zones: PathLike | None = None,
    zone_field: str | None = None,
    layer: str | None = None,
    crs: str | None = None,
    encoding: str | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
) -> dict[str, Any]:
    """Run the heat product in `out` forward under each of the run file's scenarios.

    Writes projections.zarr, projections.json, projections.csv and projections-zones.csv. Runs that
    are already done are kept, so this also resumes, and a new scenario costs only its own runs.

    Parameters
    ----------
    run_file
        The run file that made the product, with `[scenarios.NAME]` sections, or its dict.
    out
        The product's folder.
    until
        The last year. By default that of `[projection]`, which is 2100.
    zones
        A file of polygons, each of which gets its own areas. By default, those given to `trends`.
    zone_field
        The field that names the zones. By default, "name".
    layer, crs, encoding
        The layer of the zones' file, and its coordinate system and encoding if it states none.
    workers
        How many local workers to start. By default, one for each core.
    scheduler
        The address of a running Dask scheduler to use instead.

    Returns
    -------
    dict
        The contents of projections.json.

    Examples
    --------
    >>> run = {
    ...     "grid": {"bounds": [92, 35, 92.2, 35.2], "cells_per_degree": 20, "years": [2011, 2020]},
    ...     "inputs": {"surface_temperature": "altgrid-demo/synthetic/data/era5-land/skt_*.nc"},
    ...     "model": {"physics": "heat"},
    ...     "product": {"synthetic": True},
    ...     "scenarios": {"warm": {"warming": 3.0}},
    ... }
    >>> _ = altgrid.build(run, "future")
    >>> altgrid.project(run, "future", until=2040)["periods"]
    ['2021-2030', '2031-2040']
    """
    require_file("zones", zones, zone_field=zone_field, layer=layer, crs=crs, encoding=encoding)
    run = load_run(run_file)
    _require_heat_product(run, locate(out))
    if not run.scenarios:
        raise AltgridError(
            f"{run.path} has no scenario. Add one, such as [scenarios.warm] with warming = 2.0."
        )
    with workspace("project", run, out, workers, scheduler) as work:
        product = Product.at(work.out)
        if zones is None:
            outlines = saved_request(product, work.out).zones
        else:
            reading = {"layer": layer, "crs": crs, "encoding": encoding}
            outlines = read_zones(product, zones, zone_field, reading)
        last_year = run.projection.until if until is None else until
        return _project(work, product, last_year, outlines)


def _require_heat_product(run: Run, out: Location) -> None:
    is_built = any((out / name).exists() for name in ("alt.zarr", "alt.json"))
    if is_built and "talik" in Product.at(out).dataset:
        return
    if run.conducts_heat:
        raise AltgridError(f"There is no heat product in {out} yet. Make it with altgrid run.")
    raise AltgridError(
        f"{run.path} makes a statistical map, which knows nothing of the heat stored in the ground "
        f"and would understate its future. Only a heat model can be projected. {_HOW_TO_GET_ONE}"
    )


def _project(work: Workspace, product: Product, until: int, zones: Zones) -> dict[str, Any]:
    folder, run, last = work.out, work.stated, int(product.years[-1])
    if not last < until <= last + 300:
        raise AltgridError(
            f"The product ends in {last}, so `until=` must be from {last + 1} to {last + 300}."
        )
    store.claim_projections(folder)
    years, runs = range(last + 1, until + 1), own_folder(folder / RUNS_FOLDER)
    flow = _heat_flow(work, product)
    baseline = _baseline(run, range(flow.spin_up.start, last + 1))
    base = runs / digest(FORMULAS, BLOCK_CELLS, product.identity, baseline)
    grounds = Grounds(
        work.forcing, product.edition, product.dataset, flow, bool(product.model), baseline, base
    )
    ice, ice_key = _excess_ice(run, runs / "inputs")
    gain = sum(work.forcing.run.corrections[SURFACE].terms.values())
    job = Projecting(run.grid, years, base, gain, run.projection.ice_thickness, ice)
    scenarios = _tasks(run, baseline, years, runs, digest(base.name, ice_key, job.ice_thickness))

    named = {name: [(t.model, t.folder.name) for t in tasks] for name, tasks in scenarios.items()}
    stamp = Stamp(
        folder, "projections", [*named.items()], [(n, z.wkb_hex) for n, z in zones.items()]
    )
    if stamp.is_current():
        log.info("%s is up to date", folder / store.STORE)
        return read_json(folder / store.SUMMARY)

    tiles = list(pairs(*map(range, tile_counts(run.grid.shape, run.grid_section.tile_size))))
    cells = dict(zip(tiles, map_over(work.client, grounds.count, tiles, "Counting"), strict=True))
    sizes = {
        Block(row, column, number): min(BLOCK_CELLS, count - first)
        for (row, column), count in cells.items()
        for number, first in enumerate(range(0, count, BLOCK_CELLS))
    }
    if not sizes:
        raise AltgridError(f"{folder} maps no cell in {last}. Its variable `status` says why.")
    # Two scenarios may share a member.
    tasks = list({(t.folder, *t.grounds): t for each in scenarios.values() for t in each}.values())
    cores = max(sum(work.client.nthreads().values()), 1)
    _announce(job, tasks, sizes, len(scenarios), last + 1 - flow.spin_up.start, cores)
    with work.journal.timed("grounds"):
        made = map_over(work.client, grounds.make, sizes, "Varying the ground")
    with work.journal.timed("members"):
        ran = map_over(work.client, job.run, pairs(tasks, sizes), "Projecting")
    work.journal.facts |= {"ground_blocks_computed": sum(made), "member_blocks_computed": sum(ran)}

    has_ice, periods = run.projection.excess_ice is not None, ensemble.decades(years)
    with (
        work.journal.timed("gather"),
        store.new_store(product, folder, list(scenarios), periods, has_ice) as arrays,
    ):
        status = product.dataset.status[-1]
        gathering = Gathering(run.grid, years, list(scenarios.values()), status, zones, arrays)
        items = [(*tile, -(-count // BLOCK_CELLS)) for tile, count in cells.items()]
        count = min(len(items), 4 * cores)  # Few, since each hands back every member's series.
        batches = [items[first::count] for first in range(count)]
        sums = reduce(added, map_over(work.client, gathering.tiles, batches, "Gathering"))
    summary = store.HEADER | {
        "product": product.identity,
        "edition": product.edition.name,
        "synthetic": product.synthetic,
        "baseline": describe_years(baseline),
        "settlement": has_ice,
        **summarise(scenarios, years, sums),
    }
    label = {"synthetic": True} if product.synthetic else {}
    write_csv(series_table(summary).assign(**label), folder / store.SERIES)
    write_csv(zone_table(summary, list(zones), sums).assign(**label), folder / store.ZONES)
    write_json(folder / store.SUMMARY, summary, indent=None)
    stamp.save([store.STORE, store.SUMMARY, store.SERIES, store.ZONES])
    _discard_all_but(runs, [base, runs / "inputs", *(task.folder for task in tasks)])
    _report(summary, folder)
    return summary


def _heat_flow(work: Workspace, product: Product) -> HeatFlow:
    """The product's settings. The run file and its inputs must still be those that made it."""
    model = find_model(product)
    estimator = model or HeatPhysics(HeatFlow.stated(work.forcing, work.stated.years.start))
    now, then = (
        plan_build(work.out, work.domain, estimator, None).manifest,
        product.edition.manifest,
    )
    if any(now[key] != then[key] for key in ("basis", "years")):
        raise AltgridError(
            f"{work.stated.path} or its inputs have changed since the product in {work.out} was "
            "built. Bring the product up to date with altgrid run, and then project it."
        )
    if isinstance(estimator, HeatPhysics):
        return estimator.flow
    assert isinstance(estimator.predictor, HeatPredictor)
    return estimator.predictor.flow


def _baseline(run: Run, observed: range) -> range:
    if run.projection.baseline is None:
        return observed[-RECENT_YEARS:]
    baseline = parse_years(run.projection.baseline)
    if not set(baseline) <= set(observed):
        raise AltgridError(
            f"{run.path}: the baseline {describe_years(baseline)} in [projection] must lie within "
            f"the years that the heat model has run, {describe_years(observed)}."
        )
    return baseline


def _excess_ice(run: Run, folder: Location) -> tuple[ExcessIce, Any]:
    """With what tells it from any other."""
    stated = run.projection.excess_ice
    if not isinstance(stated, Raster):
        return ExcessIce(run.grid, np.nan if stated is None else stated), stated
    source = Source("excess_ice", stated, "other", partial=True)
    layer = ingest_sources([source], run.grid, folder)[source.name]
    if layer.cadence != "static":
        raise AltgridError(f"{stated.path} varies with time. Give one map as excess_ice.")
    return ExcessIce(run.grid, layer, stated.path), layer.digest(layer.years)


def _tasks(
    run: Run, baseline: range, years: range, folder: Location, shared: str
) -> dict[str, list[Task]]:
    """Read and check every scenario, and put each member's anomalies where workers find them."""
    scenarios, faults = {}, []
    for name, scenario in run.scenarios.items():
        places = {}
        try:
            for member in read_members(name, scenario, baseline, years, run.grid.bounds):
                places[member.model] = folder / digest(shared, member.id)
                save_member(member, places[member.model])
        except AltgridError as fault:
            faults.append(fault)
        scenarios[name] = [
            Task(model, ensemble.grounds_of(number, len(places)), place)
            for number, (model, place) in enumerate(places.items())
        ]
    if faults:
        raise type(faults[0])("\n".join(map(str, faults)))
    return scenarios


def _announce(
    job: Projecting,
    tasks: list[Task],
    sizes: dict[Block, int],
    scenarios: int,
    observed: int,
    cores: int,
) -> None:
    def left(file: Any) -> int:
        return sum(cells for block, cells in sizes.items() if not file(block).exists())

    varied, cells = len(ensemble.DEPARTURES) - 1, sum(sizes.values())
    column_years = (
        left(lambda block: job.grounds / block.file) * varied * observed * _RUNS_TO_INVERT
    )
    for task in tasks:
        column_years += left(task.file) * len(task.grounds) * len(job.years)
    seconds = column_years * _SECONDS_A_YEAR / cores
    periods, runs = len(ensemble.decades(job.years)), sum(len(task.grounds) for task in tasks)
    size = cells * (1100 + runs * 11 * periods + scenarios * periods * 55)
    log.info(
        "Projecting %s cells over %s: %d runs in %d scenarios. Expect about %s on %d cores, and "
        "%s MB in all.",
        f"{cells:,}", describe_years(job.years), runs, scenarios,
        f"{seconds / 60:,.0f} minutes" if seconds > 90 else f"{seconds + 2:.0f} seconds",
        cores, f"{size / 1e6 + 1:,.0f}",
    )  # fmt: skip


def _discard_all_but(folder: Location, kept: Iterable[Location]) -> None:
    names = {path.name for path in kept}
    for path in folder.iterdir():
        if path.name not in names and re.fullmatch("[0-9a-f]{16}", path.name):
            remove(path)


def _report(summary: dict[str, Any], folder: Location) -> None:
    for scenario in summary["scenarios"]:
        share = scenario["expected_permafrost_km2"][-1] / summary["mapped_km2"]
        log.info(
            "%s: permafrost is expected under %.0f %% of the mapped area in %d.",
            scenario["name"], 100 * share, summary["years"][-1],
        )  # fmt: skip
    if not summary["settlement"]:
        log.info("Thaw settlement cannot be estimated without excess_ice in [projection].")
    log.info("Wrote %s. No projection can be validated.", folder / store.STORE)
