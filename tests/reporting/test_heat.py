"""Trends, exports, comparisons and reports of heat products and of their projections."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
import rasterio
import xarray as xr

import altgrid
from altgrid.reporting import findings, maps
from altgrid.status import Status
from altgrid.store.product import Product
from altgrid.studies.projections import store
from tests.reporting.test_export import cf_complaints
from tests.store.made_up import GRID, arrays, publish

YEARS = range(2001, 2005)
AREA = np.broadcast_to(GRID.cell_area_km2(range(GRID.rows))[:, None], GRID.shape)
SCENARIOS, PERIODS = ["mild", "hot/5"], [range(2005, 2011), range(2011, 2021)]


def heat_values():
    """The ground warms by 0.1 °C a year. Four rows lose their permafrost, and two get a talik."""
    values = {name: array for name, array in arrays(YEARS).items() if name != "elevation"}
    values["alt"][3], values["status"][3] = values["alt"][2], values["status"][2]
    mapped = np.isfinite(values["alt"])
    age, column = np.arange(4)[:, None, None], np.arange(GRID.columns)
    values["magt"] = np.where(mapped, -3 + column / 30 + 0.1 * age, np.nan).astype(np.float32)
    values["talik"] = np.zeros(mapped.shape, np.uint8)
    values["talik"][3, 4:6], values["alt"][3, 4:6] = 1, 9
    values["alt"][2:, :4], values["status"][2:, :4] = np.nan, Status.PERMAFROST_LOST
    values["alt_lower"], values["alt_upper"] = values["alt"] - 0.5, values["alt"] + 0.5
    classes = np.digitize(values["magt"], [-2, -1, -0.5]) + 1
    values["temperature_class"] = (classes * np.isfinite(values["alt"])).astype(np.uint8)
    values["water_content"] = values["alt"][0] / 10
    values["water_match"] = (mapped[0] & (column < 6)).astype(np.uint8)
    return values


VALUES = heat_values()


@pytest.fixture(autouse=True)
def small_figures(monkeypatch):
    monkeypatch.setattr(maps, "DPI", 40)


@pytest.fixture(scope="module")
def product(tmp_path_factory):
    """With projections that are 1 m deeper in the second period and 2 m in the second scenario."""
    out = publish(tmp_path_factory.mktemp("heat"), YEARS, tile=64, values=VALUES)
    opened = Product.at(out)
    alt = VALUES["alt"][0] + np.array([[0, 1], [2, 3]])[..., None, None]
    with store.new_store(opened, out, SCENARIOS, PERIODS, with_settlement=False) as stored:
        for suffix, offset in zip(store.QUANTILES, (-1, -0.5, 0, 0.5, 1), strict=True):
            stored[f"alt{suffix}"][:] = alt + offset
        stored["magt"][:], stored["permafrost_probability"][:] = alt - 5, 1 + 0 * alt
        stored["status"][:] = np.broadcast_to(VALUES["status"][0], alt.shape)
        stored["talik_year"][:] = 2005 + alt[:, 0].round()
    spread = {"climate": [0.3, 0.3], "ground": [0.4, 0.4]}
    models = [
        {
            "permafrost_area_km2": [area] * 16,
            "median_alt": [2] * 15 + [None],
            "mean_magt": [-1] * 16,
        }
        for area in (400, 700)
    ]
    scenario = {"expected_permafrost_km2": [900, 520], "models": models}
    scenario["spread"] = {"alt": spread, "magt": spread}
    summary = store.HEADER | {"product": opened.identity, "baseline": "2001-2004"}
    summary |= {"years": list(range(2005, 2021)), "periods": ["2005-2010", "2011-2020"]}
    summary |= {"mapped_km2": 1000, "settlement": False}
    summary["scenarios"] = [scenario | {"name": name} for name in SCENARIOS]
    (out / store.SUMMARY).write_text(json.dumps(summary))
    return out


def test_lost_permafrost_counts_in_the_areas_and_cannot_bend_the_means(product):
    summary = altgrid.trends(product)
    region, kept = summary["region"], np.isfinite(VALUES["alt"]).all(axis=0)
    assert region["mean_alt"] == pytest.approx(np.average(VALUES["alt"][:, kept], 1, AREA[kept]))
    assert region["permafrost_area_km2"] == pytest.approx(
        (AREA * (VALUES["status"] == 0)).sum((1, 2))
    )
    assert region["lost_area_km2"] == pytest.approx([0, 0, AREA[:4].sum(), AREA[:4].sum()])
    assert region["stable_area_km2"][3] == pytest.approx(
        AREA[VALUES["temperature_class"][3] == 1].sum()
    )
    assert region["magt_trend"]["rate"] == pytest.approx(0.1, abs=1e-6)
    assert summary["stable"]["area_km2"] == pytest.approx(AREA[6:][kept[6:]].sum())
    assert altgrid.open(product / "trends.zarr").magt_slope[0, 0] == pytest.approx(0.1, abs=1e-6)
    text = " ".join(findings.all_findings(summary))
    assert f"The {AREA[:4].sum():,.0f} km² that lack it in any year are left out" in text
    assert "+1.00 °C a decade" in text and "ten-year" not in text


def test_the_report_shows_the_ground_and_the_projections(product):
    html = altgrid.report(product).read_text()
    for name in [
        "magt",
        "talik",
        "temperature_class",
        "water_content",
        "water_match",
        "ground-series",
    ]:
        assert f"figures/{name}.png" in html
    for name in ["series", "alt", "magt", "talik_year"]:
        assert f"figures/projected-{name}.png" in html
    assert "projected-permafrost_probability" not in html  # It is 1 everywhere.
    assert "This fails in 10 % of the area" in html
    assert ">52 %<" in html and ">40 % to 70 %<" in html and "cannot be estimated" in html
    assert '>0.50</td><td class="label">36 %<' in html


def test_lost_permafrost_is_surely_deeper(product, tmp_path):
    (path,) = altgrid.export(product, tmp_path, years=2004, depth=6)
    with rasterio.open(path) as image:
        assert image.read(1)[[0, 4, 8], 0] == pytest.approx([1, 1, 0], abs=1e-6)


@pytest.mark.filterwarnings("ignore:The ioos_sos checker")
def test_projections_are_exported_by_scenario_and_period(product, tmp_path):
    options = {"years": 2015, "variables": "alt,talik_year"}
    paths = altgrid.export(product, tmp_path, scenario="hot/5", format="png", **options)
    assert [path.name for path in paths] == [
        "synthetic_alt_hot-5_2011-2020.png",
        "synthetic_talik_year_hot-5.png",
    ]
    projections = product / store.STORE
    with rasterio.open(*altgrid.export(projections, tmp_path / "all.tif")) as image:
        assert image.descriptions[1:3] == ("alt_mild_2011-2020", "alt_hot-5_2005-2010")
        assert image.read()[:, 9, 9] == pytest.approx(VALUES["alt"][0, 9, 9] + np.arange(4))

    depth = float(VALUES["alt"][0, 9, 9]) + 1.5  # Half a metre from two of the medians.
    (path,) = altgrid.export(altgrid.open(projections), tmp_path, format="nc", depth=depth)
    assert cf_complaints(path) == []
    with xr.open_dataset(path) as exported:
        cell = exported.isel(lat=9, lon=9)
        assert cell.period.values.tolist() == ["2005-2010", "2011-2020"]
        assert cell.probability_deeper.values.ravel() == pytest.approx([0, 0.25, 0.75, 1], abs=1e-4)
        assert cell.set_xindex("scenario_name").alt.sel(scenario_name="hot/5")[0] == pytest.approx(
            VALUES["alt"][0, 9, 9] + 2
        )
    for message, call in {
        "does not apply to projections": lambda: altgrid.export(projections, mean=True),
        "Did you mean 'mild'": lambda: altgrid.export(product, scenario="mil"),
        "one `scenario=`": lambda: altgrid.export(projections, tmp_path / "a.png", years=2015),
        "altgrid project with `zones=`": lambda: altgrid.trends(projections),
    }.items():
        with pytest.raises(altgrid.AltgridError, match=message):
            call()


def test_projections_are_exported_under_any_name(product, tmp_path):
    renamed = shutil.copytree(product / store.STORE, tmp_path / "future.zarr")
    paths = altgrid.export(renamed, years=2015)
    assert [path.name.partition("alt_")[2] for path in paths] == [
        "mild_2011-2020.tif",
        "hot-5_2011-2020.tif",
    ]


def test_ground_temperatures_need_no_year_and_lost_permafrost_still_has_one(product):
    table = pd.DataFrame(
        {"lat": GRID.lat[[0, 10]], "lon": GRID.lon[[30, 15]], "magt_c": [-2, -2.5]}
    )
    summary = altgrid.compare(product, table, variable="magt")
    assert (summary["n"], summary["bias"]) == (2, pytest.approx(0.15, abs=1e-6))
    assert summary["extent"]["agreement"] == 0.5
    kelvin = (altgrid.open(product).magt + 274.15).assign_attrs(units="K")
    assert altgrid.compare(product, kelvin, variable="magt")["bias"] == pytest.approx(-1, abs=1e-3)


def test_a_built_heat_product_is_scored_by_its_held_out_temperatures(heated, tmp_path):
    out = heated.parent / "out"
    (own,) = (row for row in Product.at(out).model["magt_scores"] if row["scheme"] == "site")
    summary = altgrid.compare(out, heated.parent / "boreholes.csv", variable="magt")
    assert summary["n"] == summary["sites"] == summary["trained_on"]["n"]
    assert summary["held_out"]["site"]["rmse"] == pytest.approx(own["rmse"], rel=0.1)
    html = altgrid.report(out, out=tmp_path).read_text()
    assert f">{own['rmse']:.2f}<" in html and "figures/held-out-magt.png" in html
