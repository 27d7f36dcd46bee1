import json
from dataclasses import replace

import pandas as pd
import pytest
import xarray as xr

import altgrid
from altgrid.cli import main
from altgrid.ownership import own_folder
from tests.studies.panel.reference import user_tables
from tests.studies.panel.synthetic import synthetic_records

HOSTILE = "=<b>$x^$"


def arguments(folder, *more):
    files = ["--observations", folder / "alt.csv", "--climate", folder / "climate.csv"]
    return ["panel", *map(str, [*files, *more])]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A short panel, one of whose names is a formula, HTML and bad mathtext all at once."""
    folder = tmp_path_factory.mktemp("panel")
    tables = user_tables(synthetic_records(6, range(2001, 2010)))
    for name, table in zip(("alt.csv", "climate.csv"), tables, strict=True):
        table.replace({"site": {"synthetic-00000": HOSTILE}}).to_csv(folder / name, index=False)
    return folder


def test_the_whole_study_and_then_the_core_alone_in_one_folder(folder, capsys):
    out = folder / "out"
    options = ["--out", out, "--first-test-year", 2009, "--permutations", 19, "--synthetic"]
    main(arguments(folder, *options, "--leave-out", HOSTILE))
    summary = json.loads((out / "summary.json").read_text())
    assert {path.name for path in out.iterdir()} == {*summary["files"], "summary.json", ".altgrid"}
    assert f"{summary['baseline_rmse']:.3f} m" in capsys.readouterr().out
    candidates = pd.read_csv(out / "candidates.csv")
    assert candidates.season.unique().tolist() == ["annual", "warm", "monsoon", "cold"]
    assert candidates.lag.tolist() == [0, 4, 8, 12] * 4
    gain = summary["baseline_rmse"] - candidates.rmse
    assert candidates.delta_rmse.tolist() == pytest.approx(gain.tolist())
    assert candidates[["ci_low", "ci_high", "p_sitewise", "p_common", "synthetic"]].all(axis=None)
    assert pd.read_csv(out / "learners.csv").rmse.between(0.05, 1).tolist() == [True] * 4
    assert pd.read_csv(out / "estimates.csv").site[0] == "'" + HOSTILE
    page = (out / "report.html").read_text("utf-8")
    assert HOSTILE not in page
    for text in ("=&lt;b&gt;$x^$", "retrospective", "±50 mm", "SYNTHETIC DATA", "p, common"):
        assert text in page
    assert page.count("<img") == len([*out.glob("*.png")]) == 12

    (out / "notes.csv").write_text("mine")
    main(arguments(folder, *options, "--only", "core"))
    again = json.loads((out / "summary.json").read_text())
    assert again["p_max_sitewise"] == summary["p_max_sitewise"]
    assert not (out / "learners.csv").exists()
    assert (out / "notes.csv").read_text() == "mine"


@pytest.mark.parametrize("ours", [False, True])
def test_a_folder_with_other_results_is_left_alone(folder, tmp_path, ours):
    if ours:
        own_folder(tmp_path)
    (tmp_path / "report.html").write_text("another report")
    with pytest.raises(altgrid.AltgridError, match="folder"):
        altgrid.panel(folder / "alt.csv", folder / "climate.csv", tmp_path)
    assert (tmp_path / "report.html").read_text() == "another report"


@pytest.mark.parametrize(
    ("option", "message"),
    [
        (["--only", "lerners"], "Did you mean 'learners'"),
        (["--permutations", "0"], "from 1 to 1,000,000"),
        (["--first-test-year", "2003"], "climate.csv: 2003 cannot be"),
        (["--encoding", "klingon"], "unknown encoding"),
        (["--workers", "0"], "workers"),
    ],
)
def test_bad_options_get_a_message(folder, tmp_path, capsys, option, message):
    with pytest.raises(SystemExit, match="2"):
        main(arguments(folder, "--out", tmp_path, *option))
    assert message in capsys.readouterr().err


def test_a_built_map_is_scored_at_its_own_cells(trained):
    product = trained.parent / "out"
    places = pd.read_csv(trained.parent / "boreholes.csv").groupby("site")[["lat", "lon"]].first()
    sites = pd.DataFrame(
        [*places.loc[["B0", "B1"]].to_numpy(), places.mean().to_numpy() - 0.2, [10, 10]],
        index=["B0", "renamed", "new", "far"],
        columns=["lat", "lon"],
    )
    sites.loc["renamed", "lat"] += 0.02  # Over 1 km, but less than one of this grid's cells.
    made_up = synthetic_records(4, range(1995, 2007))
    observations, climate = user_tables(replace(made_up, sites=sites))
    study = altgrid.panel(observations, climate, product=product, only="core", permutations=9)

    rows = observations[observations.site != "far"]
    at = {name: xr.DataArray(rows[name].to_numpy()) for name in ("lat", "lon")}
    mapped = altgrid.open(product).alt.sel(at, method="nearest").to_pandas()
    same_year = mapped.index.year.to_numpy()[:, None] == rows.year.to_numpy()
    errors = (mapped.to_numpy() - rows.alt_m.to_numpy())[same_year]
    scores = study.summary["map"]
    assert scores["n"] == len(errors) > 0
    assert [scores["bias"], scores["rmse"] ** 2] == pytest.approx(
        [errors.mean(), (errors**2).mean()]
    )
    assert scores["training_sites"] == ["B0", "renamed"]
    assert study.summary["notes"]["map"][-1] == "Not scored (outside grid): far."


def test_the_corridors_boreholes_give_the_reference_figures(real_data):
    data = real_data / "qtp"
    study = altgrid.panel(
        data / "boreholes.csv", data / "borehole_climate.csv", only=["thermal", "transfer"]
    )
    summary, tables = study.summary, study.tables
    assert summary["test_years"] == [*range(2012, 2019)]
    assert summary["temperature_lags"] == [2, 2, 2, 11, 11, 0, 0]
    figures = [summary[f"{name}_rmse"] for name in ("baseline", "monsoon_delta", "selected_delta")]
    assert figures == pytest.approx([0.171683, 0.000635, -0.001868], abs=5e-7)
    assert tables["thermal_classes"].sites[:4].tolist() == [6, 15, 14, 18]  # As in the paper.
    assert summary["missing_attributes"] == ["moisture"]
    found = tables["screening"].set_index("finding")
    assert found.loc["Identical ALT series"].tolist()[:2] == ["QSH-2, QSH-3", "2003-2014"]
    assert found.sites["Same coordinates"] == "WD3, WD4"


def test_gridded_temperature_to_2020_comes_near_the_papers_baseline(real_data):
    data = real_data / "qtp"
    study = altgrid.panel(
        data / "boreholes.csv",
        data / "borehole_climate.csv",
        temperature=data / "air_temperature.nc",
        only="core",
    )
    longer = study.summary["without_precipitation"]
    assert longer["test_years"] == [*range(2012, 2021)]
    assert longer["baseline_rmse"] == pytest.approx(0.2040, abs=5e-5)  # The paper has 0.2035.
