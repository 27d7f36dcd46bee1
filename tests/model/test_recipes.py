import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.utils.estimator_checks import check_estimator

from altgrid.model.applicability import Applicability
from altgrid.model.blend import Blend
from altgrid.model.columns import _recent_excess
from altgrid.model.compiled.blocks import over_blocks
from altgrid.model.intervals import interval_factors
from altgrid.model.recipes import DefaultRecipe, PaperRecipe, fit_year_response
from altgrid.model.scores import borehole_trends, score

FEATURES = ["ddt", "stefan", "clay"]


@pytest.fixture(scope="module")
def samples(trained):
    return pd.read_csv(trained.parent / "out/model/training.csv")


@pytest.fixture(scope="module")
def default(samples):
    return clone(DefaultRecipe(FEATURES)).fit(samples, samples.alt)


def test_the_blend_follows_scikit_learns_protocol():
    small = Blend(
        boosting={"iterations": 20, "learning_rate": 0.3, "depth": 3}, forest={"n_estimators": 3}
    )
    failed = {
        r["check_name"]
        for r in check_estimator(small, on_fail=None, on_skip=None)
        if r["status"] == "failed"
    }
    # In randomised trees a weight of two is not the same as a repeated row.
    assert failed <= {"check_sample_weight_equivalence_on_dense_data"}


def test_the_papers_recipe_is_the_mean_of_the_two_libraries(samples):
    from catboost import CatBoostRegressor
    from sklearn.ensemble import ExtraTreesRegressor

    X = samples[FEATURES].to_numpy("f4")
    members = [
        CatBoostRegressor(verbose=False, allow_writing_files=False, thread_count=1),
        ExtraTreesRegressor(random_state=0),
    ]
    expected = np.mean([member.fit(X, samples.alt).predict(X * 1.01) for member in members], axis=0)
    recipe = PaperRecipe(FEATURES, calibrate=False).fit(samples, samples.alt)
    np.testing.assert_allclose(
        recipe.predict(pd.DataFrame(X * 1.01, columns=FEATURES)), expected, 0, 1e-4
    )


def test_far_from_data_the_default_is_scaled_stefan_and_is_flagged(samples):
    recipe = DefaultRecipe(FEATURES, reaches_km=[100]).fit(samples, samples.alt)
    far = recipe.estimate(samples.assign(cell_lon=20.0, stefan=samples.normal_stefan, memory=0.0))
    np.testing.assert_allclose(
        far.alt / samples.normal_stefan, samples.alt.sum() / samples.stefan.sum(), 0.03
    )
    assert far.extrapolation.all() and not recipe.estimate(samples).extrapolation.any()


def test_a_warmer_year_is_never_shallower_and_cannot_run_away(samples, default):
    warmer = samples.assign(stefan=samples.stefan * 1.5, memory=samples.memory + 15)
    growth = default.predict(warmer) / default.predict(samples)
    assert (
        (growth >= 1).all() and (growth < 2).all() and default.estimate(warmer).extrapolation.all()
    )


def test_the_year_response_finds_a_planted_one_whatever_the_sites_levels():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(
        {"site": np.repeat(range(50), 20), "lat": 35.0, "lon": 92.0, "normal_stefan": 1.6}
    )
    rows = rows.assign(
        stefan=rng.uniform(1.3, 1.9, 1000),
        memory=rng.normal(rows.site / 10),
        cell_lat=0,
        cell_lon=0,
    )
    alt = rng.uniform(1, 5, 50)[rows.site] * (rows.stefan / 1.6) ** 1.4 * np.exp(0.08 * rows.memory)
    found = fit_year_response(rows, alt.to_numpy())
    np.testing.assert_allclose([found.exponent, found.gain], [1.4, 0.08], rtol=0.01)
    alone = fit_year_response(rows[::20], alt.to_numpy()[::20])
    np.testing.assert_allclose([alone.exponent, alone.gain], [1, 0], atol=1e-6)


@given(st.integers(0, 99), st.integers(1, 30), st.integers(0, 9))
def test_memory_is_a_trailing_mean(seed, years, before):
    values = np.random.default_rng(seed).uniform(20, 40, (3, years + before)).astype("f4")
    values[1, 0] = np.nan
    expected = pd.DataFrame(values.T).rolling(10, 1).mean()[before:].T - 30
    np.testing.assert_allclose(
        _recent_excess(values, np.full(3, 30, "f4"), years), expected, atol=1e-4
    )


@given(st.integers(0, 99), st.integers(1, 20))
def test_applicability_is_the_published_index(seed, years):
    rng = np.random.default_rng(seed)
    known, importance = rng.normal(size=(60, 3)) * [1, 50, 3], rng.uniform(0.1, 1, 3)
    new = [
        rng.normal(size=(40, width)) * scale for width, scale in ((years, 2), (1, 80), (years, 3))
    ]
    fold = np.arange(60) % 4
    area = Applicability.fit(known, importance, [(fold != k, fold == k) for k in range(4)])

    def weighted(values):
        return (values - known.mean(axis=0)) / known.std(axis=0, ddof=1) * importance

    distances = cdist(weighted(known), weighted(known))
    typical = distances.sum() / (60 * 59)
    index = np.where(fold[:, None] == fold, np.inf, distances).min(axis=1) / typical
    low, high = np.percentile(index, [25, 75])
    rows = np.stack(np.broadcast_arrays(*new), axis=-1).reshape(-1, 3)
    expected = cdist(weighted(rows), weighted(known)).min(axis=1) / typical > min(
        high + 1.5 * (high - low), index.max()
    )
    np.testing.assert_array_equal(over_blocks(new, area.outside)[0].ravel(), expected)


def test_intervals_weight_sites_and_match_the_errors_distribution():
    ratios = np.concatenate([np.random.default_rng(0).lognormal(0, 0.3, 5000), np.ones(50_000)])
    groups = np.minimum(np.arange(len(ratios)), 5000)
    found = interval_factors(2 * ratios, np.full(len(ratios), 2.0), groups)
    np.testing.assert_allclose(found, np.exp([-0.3 * 1.645, 0.3 * 1.645]), rtol=0.03)


def test_scores_by_hand():
    found = score([1, 1, 1, 2], [2, 2, 2, 2], [0, 0, 0, 1])
    assert found == pytest.approx(
        {"site_rmse": 0.5**0.5, "rmse": 0.75**0.5, "mae": 0.75, "r2": -3, "mape": 0.75}
    )
    years = np.arange(2000, 2012)
    rows = pd.DataFrame({"site": "a", "lat": 0, "lon": 0, "first_year": years, "last_year": years})
    trends = borehole_trends(rows.assign(alt=0.06 * years, guess=0.02 * years), "guess")
    assert trends == pytest.approx({"observed": 0.06, "modelled": 0.02, "sites": 1})
