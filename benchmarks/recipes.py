"""The default recipe beside the paper's, and beside itself with one idea changed at a time.

Usage: python benchmarks/recipes.py [DATA_DIR]      (about ten CPU-minutes)

In each fold a variant keeps the blend weights, reach and interval factors that the default chose
from that fold's training rows. Choosing them again would take eleven times as long.
"""

import sys
import tempfile
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.base import clone

from altgrid.config.run import load_run
from altgrid.forcing.terrain import TERRAIN_UNITS
from altgrid.model.baselines import Constant, ScaledStefan
from altgrid.model.columns import NORMAL
from altgrid.model.folds import BlockFolds, SiteFolds
from altgrid.model.recipes import DefaultRecipe, PaperRecipe
from altgrid.model.samples import Samples, gather_samples
from altgrid.model.scores import borehole_trends, coverage, score
from altgrid.physics import thaw
from altgrid.workflow.workspace import workspace

SEEDS = (10, 11, 12)  # The recipe was designed while looking at seeds 0 to 2.
FOLDS = 10
SCHEMES = {"sites": SiteFolds, "blocks": BlockFolds}
SITES = {"merged": "group", "1 km cell": "cell"}
DEFAULT = "Default"


def with_soil_from_texture(table: pd.DataFrame) -> pd.DataFrame:
    """Stefan's depth for a mineral soil at field capacity, by the Community Land Model's rules."""
    sand, clay = table["sand"].to_numpy(float), table["clay"].to_numpy(float)
    porosity = 0.489 - 0.00126 * sand
    suction_mm = 10 * 10 ** (1.88 - 0.0131 * sand)
    saturation = (suction_mm / 3365) ** (1 / (2.91 + 0.159 * clay))
    density = 2700 * (1 - porosity)
    dry = (0.135 * density + 64.7) / (2700 - 0.947 * density)
    wet = ((8.8 * sand + 2.92 * clay) / (sand + clay)) ** (1 - porosity) * 0.57**porosity
    conductivity = dry + (np.log10(saturation) + 1) * (wet - dry)
    water = 1000 * porosity * saturation / density
    columns = (table["ddt"], conductivity, density, water)
    stefan = thaw.stefan(*(np.array(column, np.float32)[:, None] for column in columns))[:, 0]
    factor = stefan / table["stefan"]
    return table.assign(stefan=stefan, normal_stefan=factor * table["normal_stefan"])


def variants(table: pd.DataFrame, features: list[str]) -> dict[str, tuple[pd.DataFrame, dict]]:
    """Each one's sample table and parameters."""
    each_row = np.arange(len(table))
    annual = {NORMAL + name: table[name] for name in features}
    relative = table["stefan"] / table["normal_stefan"]
    return {
        "No site weights": (table.assign(group=each_row), {}),
        "Leaves of 1 place, not 3": (table, {"leaf_size": 1}),
        "Leaves of 8 places": (table, {"leaf_size": 8}),
        "With terrain features": (table, {"features": [*features, *TERRAIN_UNITS]}),
        "Soil properties from texture": (with_soil_from_texture(table), {}),
        "Trees learn depth, not the ratio": (table.assign(stefan=relative, normal_stefan=1.0), {}),
        "Place and year together": (table.assign(**annual, cell=each_row, memory=0.0), {}),
        "No memory of past summers": (table.assign(memory=0.0), {}),
        "No monotone constraint": (table, {"monotone": False}),
        "No coordinates": (table, {"coordinates": False}),
    }


def one_fold(
    table: pd.DataFrame, features: list[str], seed: int, train: np.ndarray, test: np.ndarray
) -> pd.DataFrame:
    known, alt = table.drop(columns="alt"), table["alt"].to_numpy()
    default = DefaultRecipe(features, seed)
    found = {
        name: estimator.fit(known.iloc[train], alt[train]).predict(known.iloc[test])
        for name, estimator in {
            "A constant": Constant(),
            "Scaled Stefan": ScaledStefan(),
            "The paper's recipe": PaperRecipe(features, seed, calibrate=False),
            DEFAULT: default,
        }.items()
    }
    weight, reach = default.blend_.weights[0], float(default.predictor_.shrinkage.reach_km)
    for name, (altered, parameters) in variants(known, features).items():
        recipe = clone(default).set_params(**parameters)
        found[name] = recipe._held_out(altered, alt, [(train, test)], [(weight, reach)])[0, test]
    untuned = {"Equal blend weights": (0.5, reach), "No shrinkage": (weight, np.inf)}
    depths = default._held_out(known, alt, [(train, test)], list(untuned.values()))
    found |= dict(zip(untuned, depths[:, test], strict=True))
    lower, upper = default.predictor_.interval
    rows = table.iloc[test][["site", "lat", "lon", "first_year", "last_year", "alt", "group"]]
    return pd.concat(
        rows.assign(name=name, predicted=depth, lower=depth * lower, upper=depth * upper)
        for name, depth in found.items()
    )


def held_out(samples: Samples) -> pd.DataFrame:
    features = [name for name in samples.features if name not in TERRAIN_UNITS]
    labels, tasks = [], []
    for (sites, column), (scheme, folds), seed in product(SITES.items(), SCHEMES.items(), SEEDS):
        table = samples.frame.assign(group=samples.frame[column])
        for split in folds(FOLDS, seed).split(table):
            labels.append({"sites": sites, "scheme": scheme, "seed": seed})
            tasks.append(delayed(one_fold)(table, features, seed, *split))
    results = Parallel(n_jobs=-1, verbose=5)(tasks)
    parts = (rows.assign(**label) for rows, label in zip(results, labels, strict=True))
    return pd.concat(parts, ignore_index=True)


def error_by_seed(rows: pd.DataFrame) -> list[float]:
    return [
        score(part["alt"], part["predicted"], part["group"])["site_rmse"]
        for _, part in rows.groupby("seed")
    ]


def is_clear(rows: pd.DataFrame, default: pd.DataFrame) -> bool:
    """Whether the sites' squared errors differ from the default's by two standard errors."""
    ours, theirs = (
        ((part["predicted"] - part["alt"]) ** 2).groupby(part["group"]).mean()
        for part in (rows, default)
    )
    return abs((ours - theirs).mean()) > 2 * (ours - theirs).sem()


def show(found: pd.DataFrame) -> None:
    tests = list(product(SITES, SCHEMES))
    parts = dict(iter(found.groupby(["name", "sites", "scheme"])))
    headings = [f"{sites}: {scheme} held out" for sites, scheme in tests]
    print("| |", " | ".join(headings), "| Trend (cm a year) | Coverage |\n" + "|---" * 7 + "|")
    names = list(found["name"].unique())
    for name in names:
        cells = [
            f"{np.mean(error_by_seed(parts[name, *test])):.3f}"
            + "*" * bool(is_clear(parts[name, *test], parts[DEFAULT, *test]))
            for test in tests
        ]
        trend = borehole_trends(parts[name, "merged", "sites"], "predicted")
        far = parts[name, "merged", "blocks"]
        covered = coverage(far["alt"], far["lower"], far["upper"], far["group"])["observations"]
        has_interval = names.index(name) >= names.index(DEFAULT)
        cells += [f"{100 * trend['modelled']:.1f}", f"{100 * covered:.0f} %" * has_interval]
        print(f"| {name} |", " | ".join(cells), "|")
    print("\nSite-weighted RMSE in m. * differs from the default by over two standard errors.")
    print(f"Observed trend: {100 * trend['observed']:.1f} cm a year at {trend['sites']} boreholes.")
    for test, heading in zip(tests, headings, strict=True):
        rows = parts[DEFAULT, *test]
        errors = ", ".join(f"{error:.3f}" for error in error_by_seed(rows))
        print(f"The default by seed, {heading} ({rows['group'].nunique()} sites): {errors}")


def real_samples(data: Path) -> Samples:
    run = load_run(data / "qtp" / "altgrid.toml")
    run = run.model_copy(update={"model": run.model.model_copy(update={"terrain": True})})
    with tempfile.TemporaryDirectory() as scratch, workspace("benchmark", run, scratch) as work:
        return gather_samples(work.domain)


if __name__ == "__main__":
    default_data = Path(__file__).parents[2] / "shared" / "data"
    show(held_out(real_samples(Path(sys.argv[1]) if sys.argv[1:] else default_data)))
