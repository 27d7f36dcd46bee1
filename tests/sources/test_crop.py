"""Seams, halos, and sources that are finer than the grid."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from pyproj import Transformer

from altgrid.errors import AltgridError
from altgrid.grid import Grid
from altgrid.sources import series
from altgrid.sources.crop import HALO, crop
from tests.sources.gridded import GRID, dated, ingested, plane, whole, write_tiff


@given(
    west=st.floats(-360, 180),
    width=st.floats(0.5, 360),
    start=st.sampled_from([-180, -179.5, 0, 0.5, 20]),
    repeats_the_seam=st.booleans(),
    direction=st.sampled_from([1, -1]),
)
def test_a_global_source_surrounds_any_grid(west, width, start, repeats_the_seam, direction):
    lon = (start + np.arange(360.0 + repeats_the_seam))[::direction]
    grid = Grid.covering((west, 10, west + width, 12), 10)
    part = crop(lon, np.arange(-90.0, 91), None, grid)
    assert part.covers
    assert_allclose(np.diff(part.x.centres), 1)
    outer = grid.padded(HALO).lon
    assert outer[0] - 2 < part.x.centres[0] <= outer[0] and outer[-1] <= part.x.centres[-1]
    read = np.concatenate([lon[in_file][::way] for _, in_file, way in part.x.runs()])
    assert_allclose((read - part.x.centres + 180) % 360, 180)


@pytest.mark.parametrize(
    ("lon", "west"),
    [(np.arange(0.0, 360), -3), (np.arange(-180.0, 180), 177), (np.r_[170.0:180, -180:-170], 177)],
)
def test_seams_are_joined(tmp_path, lon, west):
    data = dated(lon=lon)
    data.t[:] = 10 * np.sin(np.radians(lon))
    data.to_netcdf(tmp_path / "t.nc")
    layer = ingested(tmp_path, "t.nc", grid=Grid.covering((west, 33, west + 6, 34), 40))
    assert_array_equal(layer.x, np.arange(west - 1, west + 8))
    assert_allclose(whole(layer)[0, 0, 0], 10 * np.sin(np.radians(layer.x)), atol=1e-6)


def test_a_grid_across_the_hole_in_a_source_is_not_covered(tmp_path):
    dated(lon=np.arange(-170.0, 171)).to_netcdf(tmp_path / "t.nc")
    with pytest.raises(AltgridError, match="does not cover"):
        ingested(tmp_path, "t.nc", grid=Grid.covering((165, 33, 195, 34), 4))


@pytest.mark.parametrize("budget", [2**23, 5000])
def test_fine_cells_are_averaged_by_area(tmp_path, monkeypatch, budget):
    monkeypatch.setattr(series, "_MOST_VALUES", budget)
    random = np.random.default_rng(0)
    values = random.uniform(0, 100, (300, 300))
    values[random.random(values.shape) < 0.4] = np.nan
    write_tiff(tmp_path / "v.tif", values, cell=0.01)
    layer = ingested(tmp_path, "v.tif", "other", units="m")
    # A grid cell is 2.5 source cells wide, or 5 half cells.
    halves = values.repeat(2, 0).repeat(2, 1)[120:480, 120:480].reshape(72, 5, 72, 5)
    count = np.isfinite(halves).sum((1, 3))
    means = np.where(count >= 12.5, np.nansum(halves, (1, 3)) / np.maximum(count, 1), np.nan)
    assert_array_equal(layer.x, GRID.padded(HALO).lon)
    assert_allclose(whole(layer)[0, 0, ::-1], means, rtol=1e-4)


def test_fine_projected_cells_land_in_the_right_place(tmp_path):
    centres = 500.0 * (np.arange(600) + 0.5)
    to_degrees = Transformer.from_crs("EPSG:32646", "EPSG:4326", always_xy=True)
    lon, lat = to_degrees.transform(*np.meshgrid(2e5 + centres, 3.9e6 - centres))
    options = {"west": 2e5, "north": 3.9e6, "cell": 500, "crs": "EPSG:32646"}
    write_tiff(tmp_path / "v.tif", lon - 90 + 3 * (lat - 33), **options)
    layer = ingested(tmp_path, "v.tif", "other", units="m")
    values, inner = whole(layer)[0, 0], (slice(HALO, -HALO),) * 2
    assert layer.crs is None
    assert_allclose(values[inner], plane(layer.x, layer.y)[inner], atol=0.004)
    assert np.isnan(values[:, 0]).all()  # West of the file.

    write_tiff(tmp_path / "c.tif", np.where(lon < 90.5, 1, 7).astype(np.uint8), **options)
    classes = whole(ingested(tmp_path, "c.tif", "classes"))[0, 0][inner]
    assert_array_equal(classes, np.tile(np.where(GRID.lon < 90.5, 1, 7), (40, 1)))
