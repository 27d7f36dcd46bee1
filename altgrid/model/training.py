"""Fitting a recipe to samples, and measuring it at places that it has not seen."""

import logging
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import dask
import joblib
import numpy as np
import pandas as pd
from dask.delayed import Delayed
from numpy.typing import NDArray
from sklearn.base import clone

from altgrid.errors import AltgridError
from altgrid.files import digest
from altgrid.model.columns import COORDINATES
from altgrid.model.folds import BlockFolds, SiteFolds, Split, TooFewError, widest_folds
from altgrid.model.heat_recipe import HeatRecipe
from altgrid.model.intervals import LEVEL
from altgrid.model.recipes import (
    Constant,
    DefaultRecipe,
    PaperRecipe,
    Recipe,
    ScaledStefan,
    without_elevation,
)
from altgrid.model.samples import DESCRIPTION, Samples
from altgrid.model.scores import borehole_trends, coverage, coverage_by, magt_score, score
from altgrid.model.sphere import nearest, to_space
from altgrid.model.stored import Model
from altgrid.sources.tables import csv_text
from altgrid.years import parse_years

log = logging.getLogger(__name__)

RECIPE_CODE = 3  # Raise it when the same samples would give another model, so that none is kept.

RECIPES: dict[str, type[Recipe]] = {
    "default": DefaultRecipe,
    "paper": PaperRecipe,
    "heat": HeatRecipe,
}

Compute = Callable[[list[Delayed]], Sequence[Any]]
Trials = Mapping[Hashable, tuple[Any, Sequence[Split]]]

_COVERAGE_TOLERANCE = 0.08


def describe_samples(samples: Samples) -> dict[str, Any]:
    frame = samples.frame
    return {
        "training_years": [int(frame["first_year"].min()), int(frame["last_year"].max())],
        "reference_years": [samples.reference[0], samples.reference[-1]],
        "observations": len(frame),
        "sites": int(frame["group"].nunique()),
        "training_digest": digest(csv_text(frame)),
        "recipe_code": RECIPE_CODE,
    }


def fit_model(recipe: Recipe, samples: Samples, asked: dict[str, Any], compute: Compute) -> Model:
    """`asked` describes the request, and becomes the start of the model's summary."""
    frame, folds, seed = samples.frame, asked["folds"], asked["seed"]
    schemes: dict[str, SiteFolds] = {"site": SiteFolds(folds, seed)}
    if isinstance(blocks := widest_folds(frame, folds, seed), BlockFolds):
        schemes["block"] = blocks
    else:
        log.warning(
            "The sites span too few half-degree blocks to hold any out. Scores and intervals "
            "describe places near them only."
        )
    widest, trials = list(schemes)[-1], {}
    for scheme, splitter in schemes.items():
        own = recipe if scheme == widest else recipe.without_interval()
        splits = list(splitter.split(frame))
        for name, each in {"model": own, "constant": Constant(), "stefan": ScaledStefan()}.items():
            trials[scheme, name] = (each, splits)
    whole = dask.delayed(fit_predictor)(recipe, frame)
    try:
        found, predictor = predict_held_out(frame, trials, compute, whole)  # type: ignore[arg-type]
    except TooFewError:
        raise AltgridError(
            f"With {folds} folds, one leaves too few sites to train on. Raise [model] folds in "
            "the run file, or add sites elsewhere."
        ) from None

    tested = found[widest, "model"].rename(columns={"alt": "predicted"}).join(frame[DESCRIPTION])
    table = frame.assign(held_out_site=found["site", "model"]["alt"], held_out_block=np.nan)
    table[f"held_out_{widest}"] = tested["predicted"]
    table[["held_out_lower", "held_out_upper"]] = tested[["alt_lower", "alt_upper"]]
    summary = asked | predictor.fitted
    summary |= {
        "scores": [
            {"scheme": scheme, "predictor": name} | score(frame["alt"], rows["alt"], frame["group"])
            for (scheme, name), rows in found.items()
        ],
        "coverage": {"scheme": widest} | coverage(tested),
        "coverage_by": coverage_by(tested).to_dict("records"),
        "borehole_trend": borehole_trends(table, "held_out_site"),
        "request": digest(asked),
    }
    for scheme in schemes:
        if "magt" in frame and "magt" in (rows := found[scheme, "model"]):
            table[f"held_out_magt_{scheme}"] = rows["magt"]
            scored = {"scheme": scheme} | magt_score(frame, rows)
            summary.setdefault("magt_scores", []).append(scored)
    meaning = [summary[key] for key in ("features", "settings", "reference_years")]
    foreign = recipe.regressor is not None and joblib.hash(predictor.trees)
    summary["id"] = digest(meaning, foreign, *(a.tobytes() for a in predictor.arrays().values()))
    summary["warnings"] = _warnings(summary)
    tables = {"training.csv": table, "left_out.csv": samples.left_out}
    return Model(summary, predictor, {name: csv_text(t).encode() for name, t in tables.items()})


def refitted(summary: dict[str, Any], training: pd.DataFrame, left_out: pd.DataFrame) -> Model:
    """Today's default recipe on the training table of a model in format 1."""
    frame = training.drop(columns=["memory", *training.filter(like="held_out_")])
    samples = Samples(frame, parse_years(summary["reference_years"]), left_out)
    kept = ("recipe", "seed", "folds", "synthetic", "features", "settings", "stated")
    asked = {key: summary[key] for key in kept} | describe_samples(samples)
    recipe = DefaultRecipe(
        without_elevation(summary["features"], summary["settings"]), summary["seed"]
    )
    asked["refitted_from"] = summary["id"]
    return fit_model(recipe, samples, asked, lambda tasks: dask.compute(*tasks, scheduler="sync"))


def fit_predictor(recipe: Recipe, frame: pd.DataFrame) -> Any:
    return clone(recipe).fit(frame.drop(columns="alt"), frame["alt"]).predictor_


def predict_held_out(
    samples: pd.DataFrame, trials: Trials, compute: Compute, also: Delayed | None = None
) -> tuple[dict[Any, pd.DataFrame], Any]:
    """For each (estimator, folds), the tested rows' `fold`, `km` to data, `alt` and any bounds.

    Each fold is one task. `also` is computed beside them, and its result comes second.
    """
    shared = dask.delayed(samples, pure=False)
    tasks = {
        (name, number): dask.delayed(_fit_and_predict)(estimator, shared, *split, number)
        for name, (estimator, folds) in trials.items()
        for number, split in enumerate(folds)
    }
    extra, *results = compute([dask.delayed(also), *tasks.values()])
    parts: dict[Hashable, list[pd.DataFrame]] = {name: [] for name in trials}
    for (name, _), result in zip(tasks, results, strict=True):
        parts[name].append(result)
    return {name: pd.concat(frames).sort_index() for name, frames in parts.items()}, extra


def _fit_and_predict(
    estimator: Any, samples: pd.DataFrame, train: NDArray, test: NDArray, number: int
) -> pd.DataFrame:
    known = samples.drop(columns="alt")
    fitted = clone(estimator).fit(known.iloc[train], samples["alt"].iloc[train])
    unseen = known.iloc[test].drop(columns="magt", errors="ignore")
    if not isinstance(fitted, Recipe):
        return pd.DataFrame({"alt": fitted.predict(unseen), "fold": number}, unseen.index)
    places = to_space(*unseen[list(COORDINATES)].to_numpy().T)
    return fitted.estimate(unseen).assign(
        fold=number, km=nearest(places, fitted.predictor_.measured)
    )


def _warnings(summary: dict[str, Any]) -> list[str]:
    covered, found = summary["coverage"], []
    held_out = f"With {covered['scheme']}s held out"
    error = {
        row["predictor"]: row["site_rmse"]
        for row in summary["scores"]
        if row["scheme"] == covered["scheme"]
    }
    if error["model"] > 0.98 * error["constant"]:
        found.append(
            f"{held_out}, this model is no better than a constant: its RMSE is "
            f"{error['model']:.2f} m, and a constant's is {error['constant']:.2f} m. Its spatial "
            "pattern is not supported by the observations."
        )
    if abs(covered["site_weighted"] - LEVEL) > _COVERAGE_TOLERANCE:
        fault = "wide" if covered["site_weighted"] > LEVEL else "narrow"
        found.append(
            f"{held_out}, the 90 % interval holds {100 * covered['site_weighted']:.0f} % of the "
            f"sites' observations, so it is too {fault}."
        )
    if "surface_offset" in summary and "magt_scores" not in summary:
        found.append(
            "No table has ground temperatures, so the surface offset was not fitted. Ground "
            "temperatures, taliks and projections then rest on the run file's correction alone."
        )
    return found
