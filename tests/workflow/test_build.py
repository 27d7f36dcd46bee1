"""The product's values and form."""

import json
import pickle
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
import rasterio
import rioxarray  # noqa: F401
import xarray as xr

import altgrid
from altgrid import load_model
from altgrid.mapping.plan import plan_build
from altgrid.model.intervals import with_bounds
from altgrid.status import Status
from altgrid.workflow.build import tile_graph
from altgrid.workflow.workspace import workspace
from tests.worlds import GRID, air, save, static, values_of, write_air, write_run, write_trainable

DAYS = xr.DataArray([31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31], dims="month")
MONTHS = xr.DataArray(np.arange(1, 13), dims="month")


def built(folder, **sections):
    altgrid.build(write_run(folder, **sections), folder / "out")
    return xr.open_zarr(folder / "out/alt.zarr", decode_coords="all")


def test_physics_alone_is_stefans_equation_and_says_so(tmp_path):
    product = built(tmp_path, degree_days={"daily_spread": 0})
    ddt = (air(product.lat, product.lon, 2002, MONTHS).clip(0) * DAYS).sum("month")
    expected = np.sqrt(2 * 1.22 * ddt * 86400 / (1280 * 0.22 * 3.34e5))
    np.testing.assert_allclose(product.alt.sel(time="2002-01-01"), expected, rtol=1e-5)
    assert product.attrs["calibration"] == "uncalibrated" and "alt_lower" not in product
    assert product.attrs["title"].startswith("SYNTHETIC")


def test_kudryavtsev_uses_the_yearly_wave(tmp_path):
    product = built(tmp_path, model={"physics": "kudryavtsev"})
    mean = air(product.lat, product.lon, 2002, MONTHS).weighted(DAYS).mean("month")
    expected = altgrid.kudryavtsev(mean, 12, 1.22, 1.62, 1280 * (840 + 4186 * 0.22), 1280, 0.22)
    np.testing.assert_allclose(product.alt.sel(time="2002-01-01"), expected, rtol=0.01)


def test_kudryavtsev_marks_warm_ground_as_without_permafrost(tmp_path):
    heat = {"terms": {"surface_temperature": 1}, "intercept": 2}
    product = built(tmp_path, model={"physics": "kudryavtsev"}, surface_temperature=heat)
    assert set(np.unique(product.status)) == {Status.ESTIMATED, Status.NO_PERMAFROST}
    np.testing.assert_array_equal(product.alt.isnull(), product.status != 0)


def test_a_map_with_no_estimate_is_not_published(tmp_path):
    codes = save(static(lambda y, x: 100 + 0 * x * y, "1"), tmp_path / "frozen.nc")
    with pytest.raises(altgrid.AltgridError, match="no cell has an estimate"):
        built(tmp_path, mask={"permafrost": {"path": codes, "values": [1]}})
    assert not (tmp_path / "out/alt.zarr").exists()


def test_a_soil_map_sets_each_cells_properties(tmp_path):
    codes = static(lambda y, x: np.where(x < 91.2, 1, np.where(x < 92.2, 2, 9)) + 0 * y, "1")
    soil = {
        "map": save(codes, tmp_path / "soil.nc"),
        "classes": {"1": "Gelisols", "2": "aridisols"},
    }
    plain = built(tmp_path).alt.load()
    product = built(tmp_path, soil=soil)
    ratio = product.alt / plain
    np.testing.assert_allclose(ratio.sel(lon=slice(90, 91.25)), 1)
    arid = np.sqrt((1.47 / 1600 / 0.08) / (1.22 / 1280 / 0.22))
    np.testing.assert_allclose(ratio.sel(lon=slice(91.25, 92.25)), arid, rtol=1e-5)
    assert (product.status.sel(lon=slice(92.25, None)) == Status.MISSING_PREDICTOR).all()


def test_every_empty_cell_says_why(tmp_path):
    def box(name, west, south, east, north):
        ring = [[west, south], [east, south], [east, north], [west, north], [west, south]]
        (tmp_path / name).write_text(json.dumps({"type": "Polygon", "coordinates": [ring]}))
        return name

    def warm_south_with_a_gap(lat, lon, year, month):
        gap = (lat == 34.5) & (lon == 91.5) & (year == 2005) & (month == 7)
        return (air(lat, lon, year, month) + 2).where(~gap)

    write_air(tmp_path, formula=warm_south_with_a_gap)
    water = save(static(lambda y, x: 100 * (x - 92) + 0 * y, "percent"), tmp_path / "water.nc")
    mask = {
        "within": box("region.geojson", 90.5, 30, 99, 40),
        "exclude": [box("ice.geojson", 91, 34.75, 91.25, 35), {"path": water, "above": 50}],
        "permafrost": "ttop",
        "reference_years": [1993, 1993],
    }
    product = built(tmp_path, mask=mask, degree_days={"daily_spread": 0}).load()
    lat, lon = product.lat, product.lon

    def ttop(year):
        winter = air(lat, lon, year - (MONTHS > 6), MONTHS) + 2
        thaw, frost = (air(lat, lon, year, MONTHS) + 2).clip(0), (-winter).clip(0)
        return ((1.22 * thaw - 1.62 * frost) * DAYS).sum("month")

    expected = xr.where(ttop(1993) > 0, Status.NO_PERMAFROST, 0)
    ice = (lon > 91) & (lon < 91.25) & (lat > 34.75)
    expected = expected.where(~(ice | (lon > 92.5)), Status.EXCLUDED).where(lon > 90.5, 1)
    np.testing.assert_array_equal(product.status[1], expected)
    gap = (abs(lat - 34.5) < 0.25) & (abs(lon - 91.5) < 0.25)
    np.testing.assert_array_equal(product.status[4], expected.where(~gap, 4))
    assert set(np.unique(product.status)) == set(Status) - {Status.PERMAFROST_LOST}
    np.testing.assert_array_equal(product.alt.notnull(), product.status == 0)
    degrading = (ttop(2003) > 0) & (expected == 0)
    assert degrading.any()
    np.testing.assert_array_equal(product.degrading[2], degrading)


def test_tiling_and_workers_change_nothing(trained, tmp_path):
    cluster = {"processes": True, "dashboard": False}
    run_file = write_trainable(tmp_path, grid=GRID | {"tile_size": 11}, cluster=cluster)
    altgrid.build(run_file, tmp_path / "out", model=trained.parent / "out/model", workers=1)
    xr.testing.assert_equal(values_of(tmp_path / "out"), values_of(trained.parent / "out"))


def test_the_map_at_a_site_is_the_model_on_its_training_row(trained):
    model = load_model(trained.parent / "out/model")
    rows = pd.read_csv(trained.parent / "out/model/training.csv")
    columns = {name: rows[[name]].to_numpy("f4") for name in model.predictor.columns}
    at = {"lat": rows.lat, "lon": rows.lon, "time": pd.to_datetime(rows.first_year.astype(str))}
    mapped = values_of(trained.parent / "out").sel(
        {name: xr.DataArray(values.to_numpy()) for name, values in at.items()}, method="nearest"
    )
    found = model.predictor.estimate(columns)
    for name, expected in with_bounds(found).items():
        np.testing.assert_array_equal(mapped[name], expected[:, 0])
    assert (
        (mapped.alt_lower >= 0) & (mapped.alt_lower < mapped.alt) & (mapped.alt < mapped.alt_upper)
    ).all()


def test_the_store_is_georeferenced_for_rioxarray_and_gdal(trained):
    store = trained.parent / "out/alt.zarr"
    product = xr.open_zarr(store, decode_coords="all")
    assert product.alt.rio.crs.to_epsg() == 4326 and product.status.dtype == "uint8"
    np.testing.assert_allclose(product.rio.bounds(), GRID["bounds"])
    assert json.loads((store / ".zgroup").read_text()) == {"zarr_format": 2}
    with rasterio.open(f'ZARR:"{store}":/alt:3') as raster:
        assert raster.crs.to_epsg() == 4326
        np.testing.assert_allclose(raster.bounds, GRID["bounds"])
        np.testing.assert_array_equal(raster.read(1), product.alt[3])
    provenance = json.loads(product.attrs["provenance"])
    assert provenance["model"]["id"] == load_model(store / "record/model").id
    assert provenance["settings"]["surface_temperature"]["intercept"] == 0.5


@pytest.mark.skipif(not shutil.which("gdallocationinfo"), reason="GDAL's programs are absent")
def test_gdals_own_programs_find_the_right_cell(trained):
    store = trained.parent / "out/alt.zarr"
    command = ["gdallocationinfo", "-valonly", "-geoloc", f'ZARR:"{store}":/alt:2', "91.3", "34.7"]
    expected = xr.open_zarr(store).alt[2].sel(lon=91.3, lat=34.7, method="nearest")
    assert float(subprocess.check_output(command)) == pytest.approx(float(expected.compute()))


def test_the_model_is_in_the_graph_once(trained, tmp_path):
    model = load_model(trained.parent / "out/model")
    run_file = write_trainable(tmp_path, grid=GRID | {"tile_size": 8})
    with workspace("test", run_file, tmp_path / "out") as work:
        job = plan_build(work.out, work.domain, model, None).job
    graph = dict(tile_graph(job).dask)
    sizes = sorted(len(pickle.dumps(task)) for task in graph.values())
    assert len(sizes) >= 16 and sizes[-1] > len(model.files()["predictor.npz"]) / 2 > 10 * sizes[-2]


@pytest.mark.parametrize(
    ("sections", "message"),
    [
        ({"grid": GRID | {"years": [2001, 2009]}}, "2008-01 to 2009-12"),
        ({"grid": GRID | {"years": [1990, 1995]}}, "1989-07 to 1989-12"),
        ({"grid": GRID | {"years": [2007, 2007]}, "degree_days": {"winter": "after"}}, "2008-06"),
        ({"grid": GRID | {"bounds": [90, 33, 99, 35]}}, "cover"),
        ({"inputs": {"surface_temperature": "absent.nc"}}, "absent.nc"),
        ({"observations": ["boreholes.csv"]}, "altgrid train"),
    ],
)
def test_what_is_lacking_is_named_before_any_work(tmp_path, sections, message):
    with pytest.raises(altgrid.AltgridError, match=message):
        built(tmp_path, **sections)
    assert not (tmp_path / "out/editions").exists()


def test_the_real_plateau_has_the_expected_permafrost_area(real_data, tmp_path):
    from altgrid.config.run import load_run

    run = load_run(real_data / "qtp/altgrid.toml").model_copy(update={"observations": []})
    altgrid.build(run, tmp_path, years=2000)
    status = values_of(tmp_path).status[0]
    cell_km2 = (111.195 / 120) ** 2 * np.cos(np.radians(status.lat))
    assert status.shape == (1680, 3720)
    assert float(((status != Status.OUTSIDE_REGION) * cell_km2).sum()) == pytest.approx(
        2.61e6, rel=0.01
    )
    assert float(((status == 0) * cell_km2).sum()) == pytest.approx(1.07e6, rel=0.03)


def test_a_synthetic_model_labels_a_map_of_unlabelled_inputs(trained, tmp_path):
    run_file = write_trainable(tmp_path, product={"synthetic": False})
    altgrid.build(run_file, tmp_path / "out", model=trained.parent / "out/model", years=2002)
    attrs = altgrid.open(tmp_path / "out").attrs
    assert attrs["title"].startswith("SYNTHETIC") and "synthetic" in attrs["summary"]
