"""However the same numbers are saved, the layer is the same."""

import gc
import pickle
import zipfile

import numpy as np
import psutil
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

from altgrid.errors import AltgridError
from altgrid.sources.formats.dates import dates_in
from tests.sources.gridded import (
    ALL,
    GRID,
    LAT,
    LON,
    dated,
    expected,
    ingested,
    months,
    plane,
    whole,
    write_tiff,
)


def kelvin(data):
    return data.assign(t=(data.t + 273.15).assign_attrs(units="kelvin"))


def packed(data):
    data.t.encoding = {"dtype": "i2", "scale_factor": 0.001, "add_offset": 7, "_FillValue": -32768}
    return data


def stamped_at_end(data):
    edges = xr.date_range("2000-01-01", periods=25, freq="MS")
    data = data.assign_coords(time=edges[1:])
    data["time_bnds"] = ("time", "two"), np.stack([edges[:-1], edges[1:]], axis=1)
    data.time.attrs["bounds"], data.time.encoding["units"] = "time_bnds", "days since 1990-01-01"
    return data


def counted(units, numbers, name="time"):
    return lambda data: data.assign_coords(time=("time", numbers, units)).rename(time=name)


VARIANTS = {
    "plain": lambda data: data,
    "kelvin": kelvin,
    "fahrenheit": lambda data: data.assign(t=(data.t * 1.8 + 32).assign_attrs(units="deg F")),
    "packed": packed,
    "transposed": lambda data: data.transpose("lon", "time", "lat"),
    "reversed": lambda data: data.isel({dim: slice(None, None, -1) for dim in data.dims}),
    "renamed": lambda data: data.rename(lat="Latitude", lon="Longitude", time="valid_time"),
    "one level": lambda data: data.expand_dims(height=[2.0], axis=1),
    "west of Greenwich": lambda data: data.assign_coords(lon=LON - 360),
    "month end": lambda data: data.assign_coords(time=xr.date_range("2000", periods=24, freq="ME")),
    "stamped at end": stamped_at_end,
    "360 days": lambda _: dated(calendar="360_day", use_cftime=True),
    "months since": counted({"units": "months since 1999-12-01"}, np.arange(24) + 1.5),
    "integer dates": counted({}, [y * 10000 + m * 100 + 1 for y, m in months(2000, 2001)], "date"),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_netcdf_layouts(tmp_path, variant):
    VARIANTS[variant](dated()).to_netcdf(tmp_path / "t.nc")
    layer = ingested(tmp_path, "t.nc")
    assert (layer.cadence, layer.units, layer.years) == ("monthly", "degC", [2000, 2001])
    assert_array_equal(layer.x, np.arange(89.5, 91.6, 0.25))
    assert_array_equal(layer.y, np.arange(32.5, 34.6, 0.25))
    assert_allclose(whole(layer), expected(layer, [2000, 2001]), atol=1e-3)


@pytest.mark.filterwarnings("ignore:Consolidated metadata")
@pytest.mark.parametrize("version", [2, 3])
def test_zarr_is_read_in_place(tmp_path, version):
    packed(dated()).to_zarr(tmp_path / "t.zarr", zarr_format=version)
    layer = pickle.loads(pickle.dumps(ingested(tmp_path, "t.zarr")))
    assert layer.location == str(tmp_path / "t.zarr")
    assert not (tmp_path / "inputs/input.zarr").exists()
    part = layer.read(range(2001, 2003), slice(2, 5), slice(1, 3))
    assert_allclose(part[:1], expected(layer, [2001])[..., 2:5, 1:3], atol=1e-3)
    assert np.isnan(part[1]).all()


@pytest.mark.parametrize("suffix", ["zarr", "nc"])
def test_a_cube_on_the_grid_comes_through_bit_for_bit(tmp_path, suffix):
    random = np.random.default_rng(0)
    axes = {"time": 24, "year": 2, "month": 12, "static": 0}
    cube = xr.Dataset(coords={"lat": GRID.lat.astype("f4"), "lon": GRID.lon.astype("f4")})
    cube = cube.assign_coords(time=dated().time, year=dated(freq="YS").time.values)
    for dim, size in axes.items():
        values = random.normal(size=(size, *GRID.shape)[not size :]).astype(np.float32)
        values[..., 3, 4] = np.nan
        cube[f"by_{dim}"] = (dim, "lat", "lon")[not size :], values, {"units": "K day"}
    cube = cube.assign_coords(month=np.arange(1, 13))
    path = tmp_path / f"cube.{suffix}"
    cube.to_zarr(path, zarr_format=2) if suffix == "zarr" else cube.to_netcdf(path)
    for dim, cadence in zip(axes, ["monthly", "annual", "normal", "static"], strict=True):
        layer = ingested(tmp_path, path, "other", variable=f"by_{dim}")
        assert (layer.cadence, layer.units) == (cadence, "K day")
        assert_allclose(layer.x, GRID.lon, rtol=0, atol=1e-12)
        assert whole(layer)[:, :, ::-1].tobytes() == cube[f"by_{dim}"].values.tobytes()


def test_a_zip_is_known_by_its_bytes(tmp_path):
    with zipfile.ZipFile(tmp_path / "download.nc", "w") as archive:
        archive.writestr("data_0.nc", bytes(dated(name="other").to_netcdf()))
        archive.writestr("../data_1.nc", bytes(dated().to_netcdf()))
        archive.writestr("licence.txt", "words")
    layer = ingested(tmp_path, "download.nc", variable="t")
    assert_allclose(whole(layer), expected(layer, [2000, 2001]), atol=1e-5)


@pytest.mark.parametrize("layout", ["by month", "by year", "labelled bands"])
def test_geotiff_series(tmp_path, layout):
    values, corner = dated().t.values, {"west": 88.875, "north": 35.125}
    if layout == "by month":
        for (year, month), image in zip(months(2000, 2001), values, strict=True):
            write_tiff(tmp_path / f"t_v2021_{year}_{month}.tif", image, **corner)
    elif layout == "by year":
        write_tiff(tmp_path / "t_2000_2000m.tif", values[:12], **corner)
        write_tiff(tmp_path / "t_2001_2000m.tif", values[12:], **corner)
    else:
        labels = [f"{y}{m:02}_{name}" for name in ("tmmx", "pr") for y, m in months(2000, 2001)]
        write_tiff(tmp_path / "t.tif", np.vstack([values, values + 5]), labels=labels, **corner)
    band = "tmmx" if layout == "labelled bands" else None
    layer = ingested(tmp_path, "t*.tif", units="°C", variable=band)
    assert_allclose(whole(layer), expected(layer, [2000, 2001]), atol=1e-5)


def test_twelve_files_are_a_normal_only_when_said(tmp_path):
    for month in range(1, 13):
        write_tiff(tmp_path / f"wc2.1_30s_prec_{month}.tif", np.full((12, 12), 10.0 * month))
    with pytest.raises(AltgridError, match='cadence = "normal"'):
        ingested(tmp_path, "wc*.tif", "precipitation", units="mm")
    layer = ingested(tmp_path, "wc*.tif", "precipitation", units="mm", cadence="normal")
    assert_allclose(whole(layer)[0, [0, 1, 9], 0, 0], [10 / 31, 20 / 28.25, 100 / 31], rtol=1e-6)


@pytest.mark.parametrize("name", ["carbon_2017.tif", "carbon_2017 [copy].tif"])
def test_a_lone_map_is_static_whatever_its_name(tmp_path, name):
    write_tiff(tmp_path / name, [np.ones((12, 12)), np.full((12, 12), 2.0)])
    layer = ingested(tmp_path, name, "other", units="%", variable="2")
    assert (layer.cadence, layer.units, whole(layer).mean()) == ("static", "percent", 2)


@pytest.mark.parametrize("calendar", ["standard", "noleap"])
def test_days_keep_their_slots(tmp_path, calendar):
    data = dated(1999, 2001, "D", calendar=calendar, use_cftime=True)
    data.to_netcdf(tmp_path / "t.nc")
    layer = ingested(tmp_path, "t.nc")
    layer.require(months(1999, 2000))
    series = whole(layer, 1999, 2000)[:, :, 2, 2]
    assert_allclose(series[1, [58, 60, 181, 182]], [2, 3, 6, 7])
    assert_array_equal(np.isnan(series), layer.days(range(1999, 2001)) == 0)
    assert layer.days(range(1999, 2001)).sum() == 730 + (calendar == "standard")
    with pytest.raises(AltgridError, match="2001-12: some days are in no file"):
        layer.require(months(2001))


def test_the_copy_opens_in_xarray(tmp_path):
    dated(1995, 2012).to_netcdf(tmp_path / "t.nc")
    layer = ingested(tmp_path, "t.nc")
    copy = xr.open_zarr(layer.location)["input"]
    xr.testing.assert_equal(
        copy.drop_vars("crs"), dated(1995, 2012).t.sel(lat=layer.y, lon=layer.x)
    )
    assert_array_equal(layer.read(range(1990, 2020), ALL, ALL)[5:23].reshape(copy.shape), copy)
    assert np.isnan(whole(layer, 1980, 1994)).all() and np.isnan(whole(layer, 2013, 2016)).all()


def test_an_input_is_closed_though_it_was_read_in_several_passes(tmp_path):
    dated(1980, 2012).to_netcdf(tmp_path / "t.nc")
    gc.disable()  # Which would close it at some time or other.
    try:
        ingested(tmp_path, "t.nc")
        assert str(tmp_path / "t.nc") not in [file.path for file in psutil.Process().open_files()]
    finally:
        gc.enable()


def test_a_projected_netcdf_keeps_its_cells(tmp_path):
    from pyproj import CRS

    x, y = np.arange(100, 500, 20.0), np.arange(3500, 3900, 20.0)
    data = xr.Dataset(
        {"h": (("y", "x"), np.abs(plane(x, y)) / 10, {"grid_mapping": "utm"}),
         "utm": ((), 0, CRS("EPSG:32646").to_cf())},
        {"x": ("x", x, {"units": "km"}), "y": ("y", y, {"units": "km"})},
    )  # fmt: skip
    data.to_netcdf(tmp_path / "h.nc")
    layer = ingested(tmp_path, "h.nc", "height")
    assert CRS(layer.crs).to_epsg() == 32646
    assert_allclose(whole(layer)[0, 0], plane(layer.x / 1000, layer.y / 1000) / 10, rtol=1e-6)


def test_a_valid_range_and_unsigned_bytes_are_honoured(tmp_path):
    stored = np.full((LAT.size, LON.size), 200, np.uint8)
    stored[6, 6] = 254
    limits = np.array([0, 250], np.uint8).view(np.int8)
    attributes = {"_Unsigned": "true", "valid_range": limits, "units": "1"}
    data = xr.Dataset({"v": (("lat", "lon"), stored.view(np.int8), attributes)})
    data.assign_coords(lat=LAT, lon=LON).to_netcdf(tmp_path / "v.nc")
    values = whole(ingested(tmp_path, "v.nc", "other"))
    assert (np.isnan(values).sum(), np.nanmin(values), np.nanmax(values)) == (1, 200, 200)


@pytest.mark.parametrize(
    ("name", "dates"),
    [
        ("lst_2020.tif", [(20200101, "annual")]),
        ("lst_2020-07.tif", [(20200701, "monthly")]),
        ("lst.2020.07.31.tif", [(20200731, "daily")]),
        ("lst_2020_1km.tif", [(20200101, "annual")]),
        ("lst_2020_10km.tif", [(20200101, "annual")]),
        ("lst_2020_7_4.tif", [(20200704, "daily")]),
        ("MOD11A1.A2020060.tif", [(20200229, "daily")]),
        ("lst_20200231.tif", []),
        ("dem_2000m.tif", []),
    ],
)
def test_dates_in_names(name, dates):
    assert dates_in(name) == dates
