"""`altgrid build`: apply a model, or the physics alone, to every cell and year."""

import logging
from collections.abc import Callable
from typing import Any

import dask
import dask.array as da
import numpy as np
from distributed import futures_of

from altgrid.chunking import tile_counts
from altgrid.compute.cluster import gather
from altgrid.config.run import Run, RunLike
from altgrid.errors import AltgridError
from altgrid.files import Location, PathLike, make_folder
from altgrid.forcing.catalogue import Forcing
from altgrid.mapping.attributes import product_attributes
from altgrid.mapping.plan import plan_build
from altgrid.mapping.task import STATE_FOLDER, TOTALS, Job, update_tile
from altgrid.model.estimator import ClosedForm, Estimator
from altgrid.model.heat import HeatFlow, HeatPhysics
from altgrid.model.stored import Model, read_model
from altgrid.status import Status
from altgrid.store.editions import discard_abandoned, previous_edition, publish
from altgrid.store.layout import metadata
from altgrid.workflow.predict import ModelLike, find_model, load_model
from altgrid.workflow.workspace import Workspace, workspace
from altgrid.years import Years, describe_years, parse_years

log = logging.getLogger(__name__)

_OF_OBSERVATIONS = ("observations", "observed_values")


def build(
    run_file: RunLike,
    out: PathLike,
    *,
    years: Years | None = None,
    model: ModelLike | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
) -> Location:
    """Map every cell and year into `out/alt.zarr`, and return that store's path.

    Only what is missing, damaged or out of date is computed, so this also resumes and repairs.

    Parameters
    ----------
    run_file
        The path of a run file, or its contents as a dict.
    out
        The output folder or URL.
    years
        Add or refresh only these, such as 2023 or "1990-2000", and keep the rest.
    model
        A model, or a folder or product that has one. By default it is the one that `[model] path`
        names, or else the one that `train` left in `out`.
    workers, scheduler
        How many local workers to start, or the address of a running cluster.

    Examples
    --------
    >>> altgrid.build("altgrid-demo/synthetic/altgrid.toml", "altgrid-demo").name
    'alt.zarr'
    """
    span = None if years is None else parse_years(years)
    with workspace("build", run_file, out, workers, scheduler) as work:
        chosen = chosen_model(work, _trained_model) if model is None else find_model(model)
        return build_product(work, chosen, span)


def chosen_model(work: Workspace, trained: Callable[[Workspace], Model]) -> Model | None:
    """The model that the run file calls for, or None for physics alone."""
    run = work.stated
    if run.model.path:
        return load_model(run.model.path)
    if run.observations:
        return trained(work)
    if run.model.recipe == "heat" and run.model.physics != "heat":
        raise AltgridError(
            f'{run.path}: recipe = "heat" is fitted to observations, and there are none. Add some, '
            'or set physics = "heat" to run it with the stated soils.'
        )
    previous = previous_edition(work.out)
    if previous and previous.model and "physics" not in run.model.model_fields_set:
        raise AltgridError(
            f"{run.path} names no observations and no model, but the product in {work.out} was "
            f'made with a model. To keep that, add path = "{previous.store}" under [model]. For '
            'an uncalibrated map in its place, add physics = "stefan" there.'
        )
    return None


def physics_alone(forcing: Forcing) -> Estimator:
    run = forcing.run
    if run.model.physics == "heat":
        return HeatPhysics(HeatFlow.stated(forcing, run.years.start))
    return ClosedForm(run.model.physics)


def _trained_model(work: Workspace) -> Model:
    from altgrid.model.samples import stated_training

    folder = work.out / "model"
    model, stated = read_model(folder), stated_training(work.stated, work.observed)
    if changed := [key for key, value in model.summary["stated"].items() if stated[key] != value]:
        what = {
            "the observations" if key in _OF_OBSERVATIONS else f"the setting {key}"
            for key in changed
        }
        raise AltgridError(
            f"{work.stated.path}: {' and '.join(sorted(what))} changed after the model in {folder} "
            "was trained. Retrain it with altgrid train or altgrid run, or "
            f"apply it as it is with `model={folder}`."
        )
    return model


def build_product(work: Workspace, model: Model | None, years: range | None = None) -> Location:
    if model is None:
        log.warning("There are no observations: the product is physics alone, uncalibrated.")
    else:
        log.info("Applying the %s recipe's model %s", model.summary["recipe"], model.id)
    estimator = model or physics_alone(work.forcing)
    plan = plan_build(work.out, work.domain, estimator, years, model and model.summary["request"])
    job, edition = plan.job, plan.job.edition
    work.journal.facts |= {"edition": plan.manifest["name"], "model": estimator.id}
    for folder in (*job.variables, "record/tiles", STATE_FOLDER):
        make_folder(edition.store / folder)
    with work.journal.timed("build"):
        tiles = futures_of(work.client.persist(tile_graph(job)))
        by_year = np.sum(gather(work.client, tiles, "Building"), axis=(0, 1, 2))
    computed, *areas, flagged, stefan = by_year.T
    area_km2 = {status: areas[status].mean() for status in Status}
    work.journal.facts |= {
        "years": job.years,
        "tile_years_computed": int(computed.sum()),
        "mean_area_km2": {status.name.lower(): round(area) for status, area in area_km2.items()},
    }
    _report_areas(work.stated, area_km2, flagged.mean() if model else None)

    if not edition.is_finished or edition.damaged_files():
        mapped = areas[Status.ESTIMATED]
        series = {"mapped_km2": mapped, "flagged_km2": flagged}
        series["stefan_mean"] = stefan / np.maximum(mapped, 1e-9)
        names = list(map(str, job.years))
        regional = {
            k: dict(zip(names, v.round(6).tolist(), strict=True)) for k, v in series.items()
        }
        _finish(job, plan.manifest | regional, model)
    publish(work.out, edition)
    discard_abandoned(work.out)
    store = work.out / "alt.zarr" if (work.out / "alt.zarr").exists() else edition.store
    verb = "Built" if computed.any() else "Up to date:"
    log.info("%s %s, %s", verb, store, describe_years(job.years))
    return store


def tile_graph(job: Job) -> da.Array:
    """One task for each tile. The job is a single key of the graph, not a copy in each task."""
    run = job.domain.forcing.run
    down, across = tile_counts(run.grid.shape, run.grid_section.tile_size)
    shared = dask.delayed(job, traverse=False, pure=False)
    return da.map_blocks(
        update_tile,
        shared,
        chunks=((1,) * down, (1,) * across, (len(job.years),), (1 + len(Status) + len(TOTALS),)),
        meta=np.empty((0, 0, 0, 0)),
        name=f"tile-{shared.key}",
    )


def _report_areas(run: Run, area_km2: dict[Status, float], flagged_km2: float | None) -> None:
    areas = (Status.ESTIMATED, Status.MISSING_PREDICTOR, Status.NO_PERMAFROST)
    mapped, lost, thawed = (f"{area_km2[status]:,.0f} km²" for status in areas)
    account = f"{lost} lack a predictor and {thawed} have no permafrost"
    if not area_km2[Status.ESTIMATED]:
        raise AltgridError(
            f"{run.path}: no cell has an estimate, so nothing is published: {account}. Check "
            "[mask] and [soil] classes, and run altgrid check to see the inputs' gaps."
        )
    if thawed_km2 := round(area_km2[Status.PERMAFROST_LOST]):
        account += f". The ground has thawed under a further {thawed_km2:,.0f} km² in a mean year"
    log.info("Mapped %s a year. Of the rest of the region, %s.", mapped, account)
    if flagged_km2 is not None:
        share = 100 * flagged_km2 / area_km2[Status.ESTIMATED]
        log.info("%.0f %% of the mapped area is flagged as extrapolation.", share)


def _finish(job: Job, manifest: dict[str, Any], model: Model | None) -> None:
    forcing, summary = job.domain.forcing, model.summary if model else None
    attrs = product_attributes(forcing, job.years, manifest["name"], job.estimator.method, summary)
    run = forcing.run
    files = metadata(run.grid, job.years, job.variables, run.grid_section.tile_size, attrs)
    if model:
        files |= {f"record/model/{name}": content for name, content in model.files().items()}
    job.edition.finish(manifest | {"model": model is not None}, files)
