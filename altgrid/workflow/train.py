"""`altgrid train`: fit a recipe, and measure it at places that it has not seen."""

import logging
from dataclasses import replace
from typing import Any

import joblib

from altgrid.config.run import Recipe, RunLike
from altgrid.errors import AltgridError, suggestion
from altgrid.files import PathLike, digest
from altgrid.forcing.terrain import TERRAIN_UNITS
from altgrid.model.samples import stated_training
from altgrid.model.stored import Model, read_model
from altgrid.model.training import RECIPES, describe_samples, fit_model
from altgrid.ownership import own_folder
from altgrid.store.journal import versions
from altgrid.store.stamps import Stamp
from altgrid.workflow.workspace import Workspace, workspace

log = logging.getLogger(__name__)


def train(
    run_file: RunLike,
    out: PathLike,
    *,
    recipe: Recipe | None = None,
    regressor: Any = None,
    workers: int | None = None,
    scheduler: str | None = None,
) -> Model:
    """Fit a model to the run's observations, and write it to `out/model` unless it is up to date.

    A product that is already in `out` keeps its own model until the next build.

    Parameters
    ----------
    run_file
        The path of a run file, or its contents as a dict.
    out
        The output folder or URL.
    recipe
        Replaces the run file's recipe.
    regressor
        A scikit-learn regressor to use in place of the CatBoost and Extra Trees blend, with the
        same folds, interval and flags. Such a model is returned and not stored: pass it to
        `build` or `predict`.
    workers, scheduler
        How many local workers to start, or the address of a running cluster.

    Returns
    -------
    The model, whose `summary` holds its scores.

    Examples
    --------
    >>> model = altgrid.train("altgrid-demo/synthetic/altgrid.toml", "altgrid-demo")
    >>> model.summary["recipe"]
    'default'
    """
    if recipe and recipe not in RECIPES:
        raise AltgridError(f"There is no recipe {recipe!r}. {suggestion(recipe, RECIPES)}")
    if regressor is not None and not all(hasattr(regressor, m) for m in ("fit", "get_params")):
        raise AltgridError(
            f"`regressor=` is {regressor!r}. Give a scikit-learn regressor, such as Ridge()."
        )
    with workspace("train", run_file, out, workers, scheduler) as work:
        return train_model(work, recipe or work.stated.model.recipe, regressor)


def train_model(work: Workspace, name: Recipe, regressor: Any = None) -> Model:
    folder, forcing = own_folder(work.out / "model"), work.forcing
    options, samples = forcing.run.model, work.samples
    recipe = RECIPES[name].for_samples(samples, random_state=options.seed, regressor=regressor)
    unused = TERRAIN_UNITS.keys() - set(recipe.features)
    settings = dict(forcing.settings)
    if unused == TERRAIN_UNITS.keys():
        settings.pop("cells_per_degree", None)  # Only terrain depends on it.
    asked = describe_samples(samples) | {
        "recipe": name,
        "seed": options.seed,
        "folds": options.folds,
        "synthetic": forcing.is_synthetic,
        "features": {n: units for n, units in forcing.feature_units.items() if n not in unused},
        "settings": settings,
        "stated": stated_training(work.stated, work.observed),
    }
    asked["recipe_parameters"] = digest(recipe.get_params())
    stamp = Stamp(folder, "model", asked)
    if regressor is not None:
        asked |= {"regressor": type(regressor).__name__, "parameters": joblib.hash(regressor)}
    elif stamp.is_current():
        log.info("Up to date: %s", folder)
        return _with_warnings(read_model(folder))

    with work.journal.timed("train"):
        model = fit_model(recipe, samples, asked, work.computing("Training"))
    model = replace(model, summary=model.summary | {"versions": versions()})
    if regressor is None:
        model.save(folder)
        stamp.save(model.files())
    work.journal.facts["model"] = model.id
    _report(model)
    return _with_warnings(model)


def _report(model: Model) -> None:
    label = "SYNTHETIC DATA. " if model.summary["synthetic"] else ""
    errors: dict[str, list[float]] = {}
    for row in model.summary["scores"]:
        errors.setdefault(row["scheme"], []).append(row["site_rmse"])
    for scheme, values in errors.items():
        log.info(
            "%sSite-weighted RMSE with %ss held out: %.2f m (a constant %.2f, Stefan %.2f).",
            label, scheme, *values,
        )  # fmt: skip
    for row in model.summary.get("magt_scores", ()):
        log.info(
            "%sGround temperature with %ss held out: RMSE %.2f K.",
            label,
            row["scheme"],
            row["rmse"],
        )
    covered = model.summary["coverage"]
    log.info(
        "The 90 %% interval, %.2f m wide on average, holds %.0f %% of held-out observations.",
        covered["width"], 100 * covered["observations"],
    )  # fmt: skip


def _with_warnings(model: Model) -> Model:
    for warning in model.summary["warnings"]:
        log.warning("%s", warning)
    return model
