"""`altgrid validate`: how wrong a recipe is, under every scheme and beside other learners."""

import logging
from collections.abc import Sequence

import dask
import numpy as np
import pandas as pd

from altgrid.config.run import Recipe, RunLike, load_run
from altgrid.errors import AltgridError
from altgrid.files import PathLike, locate, read_json
from altgrid.model.stored import Model
from altgrid.model.training import describe_samples, fit_predictor
from altgrid.ownership import own_folder
from altgrid.store.editions import previous_edition
from altgrid.store.journal import versions
from altgrid.store.stamps import Stamp
from altgrid.studies.validation import propagation
from altgrid.studies.validation.learners import missing_learners
from altgrid.studies.validation.options import Options
from altgrid.studies.validation.propagation import PRECIPITATION, TEMPERATURE, Error
from altgrid.studies.validation.study import Results, Tables, stored_tables
from altgrid.studies.validation.trials import estimators, hold_out, make_splits, with_derived
from altgrid.studies.validation.validation import Validation
from altgrid.workflow.predict import load_model
from altgrid.workflow.workspace import Workspace, workspace

log = logging.getLogger(__name__)


def validate(
    run_file: RunLike,
    out: PathLike,
    *,
    recipe: Recipe | None = None,
    schemes: str | Sequence[str] | None = None,
    block_degrees: float | None = None,
    buffer_km: float | None = None,
    repeats: int | None = None,
    quick: bool = False,
    temperature_error: tuple[float, float] | None = None,
    precipitation_error: tuple[float, float] | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
) -> Tables:
    """Score a recipe on held-out data beside other learners, and write `out/validation`.

    No model is needed, and none is changed. Work that is up to date is skipped.

    Parameters
    ----------
    run_file
        The path of a run file, or its contents as a dict.
    out
        The output folder or URL.
    recipe
        The one to study closely. By default that of the model in `out`, or else the run file's.
    schemes
        Any of "block", "site", "forward" and "random". By default, all that the data allow.
    block_degrees
        The side of a held-out block. By default 0.5.
    buffer_km
        Drop training sites this near to a held-out block's sites. By default none.
    repeats
        How many shuffles of the folds to pool. By default 1.
    quick
        Leave out the other recipes, the learners and the error propagation.
    temperature_error
        Two standard deviations to propagate, in K: lasting and yearly. By default 1.5 and 0.5.
    precipitation_error
        The same in per cent. By default 30 and 15.
    workers, scheduler
        How many local workers to start, or the address of a running cluster.

    Returns
    -------
    The tables by name.

    Examples
    --------
    >>> run_file = "altgrid-demo/synthetic/altgrid.toml"
    >>> tables = altgrid.validate(run_file, "altgrid-demo", schemes="site", quick=True)
    >>> tables["scores"].predictor.tolist()
    ['default', 'constant', 'scaled_stefan']
    """
    options = Options.given(
        recipe=recipe, schemes=schemes, block_degrees=block_degrees, buffer_km=buffer_km,
        repeats=repeats, quick=quick, temperature_error=temperature_error,
        precipitation_error=precipitation_error,
    )  # fmt: skip
    if "block" not in (options.schemes or ["block"]) and (block_degrees or buffer_km):
        raise AltgridError("A block size or buffer needs the block scheme. Add it to the schemes.")
    run = load_run(run_file)
    if run.cluster.processes is None:  # Forests fitted in two threads upset the warning filters.
        run = run.model_copy(update={"cluster": run.cluster.changed(processes=True)})
    with workspace("validate", run, out, workers, scheduler) as work:
        return _validate(work, options)


def _validate(work: Workspace, options: Options) -> Tables:
    folder, settings = own_folder(work.out / "validation"), work.stated.model
    samples, forcing = work.samples, work.forcing
    frame, seed, about = samples.frame, settings.seed, describe_samples(samples)
    splits = make_splits(frame, options, settings)
    recipe, model = _subject(work, options.recipe, about)
    flagged = _flagged_area(work, model) if model else None
    missing = [] if options.quick else missing_learners()
    predictors = estimators(samples, recipe, seed, options.quick, missing)
    stamp = Stamp(
        folder, "validation", versions(), options.model_dump(exclude={"recipe", "schemes"}),
        list(splits), recipe, predictors[recipe].get_params(), settings.folds, about, missing,
        forcing.is_synthetic, model and model.id, None if flagged is None else flagged.to_csv(),
    )  # fmt: skip
    if stamp.is_current():
        log.info("Up to date: %s", folder)
        return stored_tables(folder)

    held_out = hold_out(work.computing("Validating"), frame, predictors, splits, folder / "fits")
    study = Results(model.id if model else None, forcing.is_synthetic)
    if model is None:
        task = dask.delayed(fit_predictor)(predictors[recipe].without_interval(), frame)
        model = Model(about, work.computing("Training")([task])[0], {})
    found = Validation(study, options, recipe, seed, frame, with_derived(held_out, frame))
    found.add_scores()
    found.add_intervals(flagged)
    found.add_residuals(frame.filter(["lat", "lon", "elevation"]))
    found.add_temperatures()
    fitted = predictors[recipe]
    fitted.predictor_ = model.predictor
    found.add_bootstrap(fitted.predict(frame))
    if not options.quick:
        found.add_learners(missing)
        errors = {
            TEMPERATURE: Error(*options.temperature_error),
            PRECIPITATION: Error(*options.precipitation_error),
        }
        sites = np.random.default_rng(seed).permutation(frame.drop_duplicates("group").index)
        patches = (patch for _, patch in samples.patches(sites[: propagation.MOST_SITES]))
        trials, compute = propagation.experiments(forcing, errors), work.computing("Propagating")
        effects = propagation.propagate(compute, model, patches, samples.reference, trials, seed)
        found.add_propagation(effects, samples.reference)
    found.add_predictions()
    tables = study.save(folder, stamp)
    log.info("Wrote %s", folder)
    return tables


def _subject(work: Workspace, asked: Recipe | None, about: dict) -> tuple[Recipe, Model | None]:
    """The recipe to validate, and the stored model if it is that recipe on these samples."""
    folder, settings = work.out / "model", work.stated.model
    named = None
    if settings.path:
        folder = locate(settings.path)
        named = load_model(folder)
        summary = named.summary
    elif not (folder / "model.json").exists():
        return asked or settings.recipe, None
    else:
        summary = read_json(folder / "model.json")
    recipe = asked or summary["recipe"]
    same_ground = summary.get("stated", {}).get("heat") == work.stated.heat.model_dump()
    if (
        same_ground
        and (about | {"recipe": recipe, "seed": settings.seed}).items() <= summary.items()
    ):
        return recipe, named or load_model(folder)
    log.warning(
        "The model in %s has other settings or training data, so this validation is not "
        "about it, and reports will leave it out.", folder,
    )  # fmt: skip
    return recipe, None


def _flagged_area(work: Workspace, model: Model) -> pd.DataFrame | None:
    """For each year of this model's product, the mapped area and the share that is flagged."""
    edition = previous_edition(work.out)
    if not edition or edition.manifest["estimator"] != model.id:
        log.info("To see the share of the map that is flagged, build with this model and rerun.")
        return None
    table = pd.DataFrame({name: edition.manifest[name] for name in ("mapped_km2", "flagged_km2")})
    share = table["flagged_km2"] / table["mapped_km2"]
    return table.round().astype(int).assign(share=share).rename(int).reset_index(names="year")
