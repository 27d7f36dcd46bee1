import json
import shutil
import sys

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import cross_val_predict

import altgrid
from altgrid import load_model
from altgrid.cli import main
from altgrid.compute.cluster import connect
from altgrid.config.run import ModelSection
from altgrid.forcing.terrain import TERRAIN_UNITS
from altgrid.model.folds import BlockFolds, TooFewError
from altgrid.model.recipes import PaperRecipe
from altgrid.studies.validation import trials
from altgrid.studies.validation.learners import missing_learners
from altgrid.studies.validation.options import Options

SCHEMES = ["block", "random"]


@pytest.fixture(scope="module")
def out(trained, tmp_path_factory):
    folder = tmp_path_factory.mktemp("validated") / "out"
    return shutil.copytree(trained.parent / "out", folder, symlinks=True)


@pytest.fixture(scope="module")
def tables(trained, out):
    return altgrid.validate(trained, out, schemes=SCHEMES)


@pytest.fixture(scope="module")
def samples(out):
    return pd.read_csv(out / "model" / "training.csv")


@pytest.fixture
def no_fitting(monkeypatch):
    monkeypatch.setattr(trials, "predict_held_out", lambda *_: pytest.fail("fitted again"))


def test_the_index_is_about_the_stored_model_and_leads_with_blocks(tables, out, samples):
    index = json.loads((out / "validation" / "index.json").read_text())
    assert index["model"] == load_model(out / "model").id
    assert index["items"][0]["file"] == "scores.csv"
    assert all((out / "validation" / item["file"]).exists() for item in index["items"])
    assert all(table.synthetic.all() for table in tables.values())
    assert list(tables["scores"].iloc[0][:2]) == ["block", "default"]
    np.testing.assert_allclose(tables["predictions"].block, samples.held_out_block, rtol=1e-5)


def test_reused_fits_score_as_separate_cross_validations_do(tables, out, samples):
    features = [name for name in load_model(out).summary["features"] if name not in TERRAIN_UNITS]
    folds = list(BlockFolds(2, 0).split(samples))
    paper = cross_val_predict(PaperRecipe(features, 0, False), samples, samples.alt, cv=folds)
    scores = tables["scores"].set_index(["scheme", "predictor"]).loc["block"]
    assert scores.mae["paper"] == pytest.approx(abs(paper - samples.alt).mean(), rel=1e-4)

    values = samples[features].astype("f4").astype(float)
    linear = cross_val_predict(LinearRegression(), values, samples.alt, cv=folds)
    learners = tables["learners"].set_index(["scheme", "predictor"]).loc["block"]
    for name, predicted in {"linear": linear, "plain_stefan": samples.stefan}.items():
        errors = [abs(predicted - samples.alt)[test].mean() for _, test in folds]
        found = learners.loc[name, ["mae", "mae_sd"]]
        assert list(found) == pytest.approx([np.mean(errors), np.std(errors, ddof=1)], rel=1e-3)
    assert learners.index.str.contains("+", regex=False).sum() == 4
    assert tables["ablation"].rmse.nunique() == 4


def test_the_best_three_are_the_tree_learners_with_the_least_error():
    errors = {"linear": 0, "xgboost": 1, "catboost": -4, "lightgbm": -2, "extra_trees": 3}
    rows = {name: pd.DataFrame({"alt": [5], "predicted": 5 + by}) for name, by in errors.items()}
    held_out = {("random", name): table for name, table in rows.items()}
    assert trials.best_three(held_out, "random") == ["xgboost", "lightgbm", "extra_trees"]


def test_the_flagged_share_is_the_products_weighted_by_area(tables, out):
    product = xr.open_zarr(out / "alt.zarr").load()
    flags = product.extrapolation.where(product.alt.notnull())
    expected = flags.weighted(np.cos(np.radians(product.lat))).mean(["lat", "lon"])
    assert expected.max() > 0
    np.testing.assert_allclose(tables["applicability"].share, expected, atol=1e-6)


def test_residuals_are_correlated_with_the_cells_elevation(tables, samples):
    residual = samples.alt - samples.held_out_block
    found = tables["residuals"].set_index(["scheme", "against"]).r["block"]
    for name in ("lat", "lon", "elevation"):
        assert found[name] == pytest.approx(residual.corr(samples[name]), abs=1e-4)


def test_a_second_run_writes_nothing(trained, tables, out, no_fitting, capsys):
    before = (out / "validation" / "index.json").stat().st_mtime_ns
    main(["validate", str(trained), "--out", str(out), "--schemes", "Random,block"])
    assert (out / "validation" / "index.json").stat().st_mtime_ns == before
    printed = capsys.readouterr().out
    assert "SYNTHETIC" in printed
    assert f"{tables['scores'].site_rmse[0]:.3f}" in printed


def test_it_needs_no_model_and_reuses_earlier_fits(trained, tables, out, tmp_path, no_fitting):
    for name in ("validation", "inputs"):
        shutil.copytree(out / name, tmp_path / name)
    with connect(workers=1):
        quick = altgrid.validate(trained, tmp_path, schemes="block", quick=True)
    assert quick["scores"].site_rmse[0] == tables["scores"].site_rmse[0]
    assert json.loads((tmp_path / "validation" / "index.json").read_text())["model"] is None
    assert not (tmp_path / "model").exists()
    assert not (tmp_path / "validation" / "learners.csv").exists()


def test_repeats_shuffle_the_folds_and_forward_folds_precede_their_tests(samples):
    splits = trials.make_splits(samples, Options(repeats=2), ModelSection())
    assert {scheme: len(repeats) for scheme, repeats in splits.items()} == {
        "block": 2, "site": 2, "forward": 1, "random": 2,
    }  # fmt: skip
    assert set(splits["site"][0][0][1]) != set(splits["site"][1][0][1])
    for train, test in splits["forward"][0]:
        assert samples.last_year[train].max() < samples.first_year[test].min()


def test_an_impossible_scheme_is_an_error_only_if_asked_for(samples, caplog):
    one_year = samples[samples.first_year == 2001]
    assert "forward" not in trials.make_splits(one_year, Options(), ModelSection())
    assert "no forward validation" in caplog.text
    for options, cause in [
        (Options(schemes="forward"), "3 separate years"),
        (Options(block_degrees=10), "spatial blocks needs at least 3"),
        (Options(buffer_km=500), "buffer of 500 km"),
    ]:
        with pytest.raises(TooFewError, match=cause):
            trials.make_splits(one_year, options, ModelSection())
    with pytest.raises(TooFewError, match="leaves 4 site"):
        trials.make_splits(one_year[:5], Options(schemes="site"), ModelSection())


def test_a_missing_learner_is_named_with_its_install_command(monkeypatch, caplog):
    monkeypatch.setitem(sys.modules, "xgboost", None)
    assert "xgboost" in missing_learners()
    assert 'pip install ".[learners]"' in caplog.text


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"schemes": "blocks"}, "Did you mean 'block'"),
        ({"schemes": []}, "Choose from"),
        ({"repeats": 0}, "repeats"),
        ({"recipe": "best"}, "'default', 'paper' or 'heat'"),
        ({"buffer_km": -1}, "buffer_km"),
        ({"schemes": "site", "buffer_km": 5}, "needs the block scheme"),
        ({"temperature_error": (float("nan"), 1)}, "temperature_error"),
    ],
)
def test_bad_options_are_refused_before_any_work(trained, tmp_path, options, message):
    with pytest.raises(altgrid.AltgridError, match=message):
        altgrid.validate(trained, tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


def test_sizes_of_errors_that_a_quick_validation_ignores_are_warned_of(caplog):
    Options.given(quick=True, temperature_error=None)
    assert not caplog.text
    Options.given(quick=True, temperature_error=(1, 1))
    assert "propagates no errors" in caplog.text
