"""Providers' own files, against xarray's and rasterio's reading of them."""

import numpy as np
import pytest
import rasterio
import xarray as xr
from numpy.testing import assert_allclose

from altgrid.grid import Grid
from tests.sources.gridded import ingested, whole

PLATEAU, ALPS, AFRICA = (90, 30, 95, 35), (10.7, 46.7, 11, 47), (-12, 8, -11, 9)


@pytest.mark.parametrize(
    ("file", "variable", "bounds", "convert"),
    [
        ("formats/era5land-current-cds.nc", "t2m", AFRICA, lambda kelvin: kelvin - 273.15),
        ("formats/era5land-current-cds.nc", "tp", AFRICA, lambda metres: metres * 1000),
        ("formats/era5land-legacy-t2m.nc", "t2m", ALPS, lambda kelvin: kelvin - 273.15),
        ("formats/era5land-legacy-tp.nc", "tp", ALPS, lambda metres: metres * 1000),
        ("formats/cn051-precipitation.nc", "pre", PLATEAU, lambda rate: rate),
        ("qtp/air_temperature.nc", "tas", PLATEAU, lambda celsius: celsius),
    ],
)
def test_monthly_files(real_data, tmp_path, file, variable, bounds, convert):
    quantity = "precipitation" if variable in ("tp", "pre") else "temperature"
    grid = Grid.covering(bounds, 120)
    layer = ingested(tmp_path, real_data / file, quantity, grid, variable=variable)
    with xr.open_dataset(real_data / file) as dataset:
        time, lat, lon = dataset[variable].dims
        cells = dataset[variable].sel({lat: layer.y, lon: layer.x}, method="nearest")
        reference = convert(cells.sel({time: slice("2000", "2001")}).values)
    assert layer.cadence == "monthly"
    assert_allclose(whole(layer).reshape(reference.shape), reference, atol=1e-4)


def test_tpmfd_days_are_dated_by_name(real_data, tmp_path):
    grid = Grid.covering(PLATEAU, 120)
    layer = ingested(tmp_path, real_data / "formats/tpmfd_*.nc", "precipitation", grid)
    with xr.open_dataset(real_data / "formats/tpmfd_prcp_d_20200102.nc") as dataset:
        hourly = dataset.prcp.sel(latitude=layer.y, longitude=layer.x).values
    days = whole(layer, 2020, 2020)[0]
    assert_allclose(days[1], 24 * hourly, rtol=1e-6)
    assert np.isnan(days[2:]).all()


def test_soilgrids_clay_is_in_percent(real_data, tmp_path):
    path = real_data / "formats/soilgrids-clay-0-5cm.tif"
    layer = ingested(tmp_path, path, "other", Grid.covering((-71.8, 18.6, -71.4, 18.68), 120))
    with rasterio.open(path) as image:
        mean = image.read(masked=True).mean() / 10
    assert (layer.units, np.nanmean(whole(layer))) == ("percent", pytest.approx(mean, abs=0.2))


def test_grib(real_data, tmp_path):
    pytest.importorskip("cfgrib")
    path = real_data / "formats/era5-t2m.grib"
    layer = ingested(tmp_path, path, grid=Grid.covering((-1, 50, 1, 51), 120), cadence="static")
    with xr.open_dataset(path, engine="cfgrib", indexpath="") as dataset:
        kelvin = dataset.t2m.sel(latitude=layer.y, longitude=layer.x).values
    assert_allclose(whole(layer)[0, 0], kelvin - 273.15, atol=1e-4)
