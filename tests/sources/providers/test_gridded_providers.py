"""Providers' traps, on files made to their descriptions."""

import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

from altgrid.config.ground import Area
from altgrid.config.inputs import Raster, Source
from altgrid.errors import AltgridError
from altgrid.sources.ingest import ingest_source, ingest_sources
from tests.sources.gridded import GRID, LAT, LON, dated, ingested, months, whole, write_tiff

TENTHS = {"lon": np.arange(890, 921) / 10, "lat": np.arange(350, 319, -1) / 10}


def era5(name, units, value, first=2022, last=2024, **cells):
    data = dated(first, last, name=name, units=units, **(cells or TENTHS))
    data[name][:] = value
    data[name].attrs["GRIB_paramId"] = 1
    return data.rename(time="valid_time", lat="latitude", lon="longitude")


def terraclimate(path, year, offset=-99.0, **attributes):
    packing = {"dtype": "i2", "scale_factor": 0.01, "add_offset": offset, "_FillValue": -32768}
    data = dated(year, year, name="tmax").assign_attrs(title="TerraClimate", **attributes)
    data.to_netcdf(path, encoding={"tmax": packing})


def test_terraclimate_files_are_unpacked_each_by_its_own_offset(tmp_path):
    terraclimate(tmp_path / "tmax_2000.nc", 2000, -73.0, version="V1.1")
    terraclimate(tmp_path / "tmax_2001.nc", 2001, -99.0, version="v1.1")
    layer = ingested(tmp_path, "tmax_*.nc")
    assert layer.provenance["version"] == "1.1"
    assert_allclose(np.diff(whole(layer), axis=0), 0.1, atol=1e-4)


def test_terraclimate_versions_never_mix(tmp_path):
    terraclimate(tmp_path / "tmax_2000.nc", 2000)
    assert ingested(tmp_path, "tmax_*.nc").provenance["version"] == "1.0"
    terraclimate(tmp_path / "tmax_2001.nc", 2001, version="V1.1")
    with pytest.raises(AltgridError, match="more than one version"):
        ingested(tmp_path, "tmax_*.nc")
    paths = {f"t{year}": str(tmp_path / f"tmax_{year}.nc") for year in (2000, 2001)}
    sources = [Source(name, Raster(path=path), "temperature") for name, path in paths.items()]
    with pytest.raises(AltgridError, match=r"t2000 is terraclimate 1\.0 and t2001 is 1\.1"):
        ingest_sources(sources, GRID, tmp_path / "inputs")


def test_faulty_era5_land_months_are_withheld_until_replaced(tmp_path):
    era5("tp", "m", 0.001).to_netcdf(tmp_path / "tp_all.nc")
    layer = ingested(tmp_path, "tp_*.nc", "precipitation")
    faulty = np.isnan(whole(layer, 2022, 2024)[:, :, 0, 0].ravel())
    assert_array_equal(np.flatnonzero(faulty), np.arange(8, 26))
    with pytest.raises(AltgridError, match=r"2022-09 to 2024-02: .*known to be wrong"):
        layer.require(months(2022, 2023, 2024))

    midnight = era5("tp", "m", 0.002).isel(valid_time=slice(8, 26))
    noon = (midnight * 0).assign_coords(valid_time=midnight.valid_time + np.timedelta64(12, "h"))
    xr.concat([midnight, noon], "valid_time").to_netcdf(tmp_path / "tp_by_hour.nc")
    layer = ingested(tmp_path, "tp_*.nc", "precipitation")
    layer.require(months(2022, 2023, 2024))
    assert_allclose(whole(layer, 2022, 2024)[:, :, 0, 0].ravel(), 1 + faulty)


def test_sound_data_for_those_months_is_kept(tmp_path):
    era5("tp", "m", 0.001).to_netcdf(tmp_path / "mended.nc")
    era5("tp", "m", 0.001, lat=np.arange(32, 35, 0.25)).to_netcdf(tmp_path / "plain_era5.nc")
    for name, keys in (("mended.nc", {"accumulations_corrected": True}), ("plain_era5.nc", {})):
        assert_allclose(whole(ingested(tmp_path, name, "precipitation", **keys), 2022, 2024), 1)


def test_era5_radiation_is_per_day(tmp_path):
    era5("ssr", "J m**-2", 86400 * 150, 2000, 2001).to_netcdf(tmp_path / "ssr.nc")
    layer = ingested(tmp_path, "ssr.nc", "other")
    assert layer.units == "W m-2"
    assert_allclose(whole(layer), 150, rtol=1e-6)


@pytest.mark.parametrize(
    "rework",
    [
        lambda data: data.assign(tp=data.tp.assign_attrs(units="mm")),
        lambda data: data.assign(tp=data.tp.drop_attrs().assign_attrs(units="m")),
        lambda data: data.assign_attrs(history="cdo monsum daily.nc monthly.nc"),
        lambda data: data.assign_coords(valid_time=xr.date_range("2000", periods=36)),
    ],
)
def test_reworked_era5_rain_is_not_guessed(tmp_path, rework):
    rework(era5("tp", "m", 0.002)).to_netcdf(tmp_path / "tp.nc")
    with pytest.raises(AltgridError, match="an hour, a day or a month"):
        ingested(tmp_path, "tp.nc", "precipitation")
    stated = ingested(tmp_path, "tp.nc", "precipitation", units="m/day")
    assert np.nanmax(whole(stated, 2000, 2022)) == pytest.approx(2)


def test_hourly_accumulations_are_not_sent_to_be_summed(tmp_path):
    hours = xr.date_range("2000", periods=36, freq="h")
    era5("tp", "m", 0.002).assign_coords(valid_time=hours).to_netcdf(tmp_path / "tp.nc")
    with pytest.raises(AltgridError, match="Download the monthly means"):
        ingested(tmp_path, "tp.nc", "precipitation", units="m/hour")


def test_midnight_temperatures_are_not_monthly_means(tmp_path):
    era5("skt", "K", 260).to_netcdf(tmp_path / "data_stream-mnth.nc")
    with pytest.raises(AltgridError, match="no daily or monthly means"):
        ingested(tmp_path, "data_stream-mnth.nc")


def test_glacier_snow_is_missing(tmp_path):
    data = era5("sde", "m", 0.4, 2000, 2001)
    data.sde[:, 15, 15] = 33.3
    data.to_netcdf(tmp_path / "sde.nc")
    values = whole(ingested(tmp_path, "sde.nc", "other"))
    assert (np.isnan(values).sum(), np.nanmax(values)) == (24, np.float32(0.4))


def test_final_and_preliminary_era5_are_merged(tmp_path):
    data = era5("t2m", "K", 270, 2000, 2001)
    is_recent = data.valid_time.dt.year == 2001
    both = xr.concat([data.where(~is_recent), (data + 1).where(is_recent)], "expver")
    both.t2m.attrs["units"] = "K"
    packing = {"dtype": "i2", "scale_factor": 0.01, "add_offset": 270, "_FillValue": -32767}
    both.to_netcdf(tmp_path / "t2m.nc", encoding={"t2m": packing})
    assert_allclose(whole(ingested(tmp_path, "t2m.nc")).mean((1, 2, 3)), [-3.15, -2.15], atol=1e-4)


def test_monthly_grib(tmp_path):
    eccodes = pytest.importorskip("eccodes")
    with (tmp_path / "land.grib").open("wb") as file:
        for year, month in months(2022):
            for parameter, value in ((228, month / 1000), (235, 260.0 + month)):
                message = eccodes.codes_grib_new_from_samples("regular_ll_sfc_grib1")
                keys = {
                    "paramId": parameter, "dataDate": year * 10000 + month * 100 + 1, "dataTime": 0,
                    "Ni": 31, "Nj": 31,
                    "latitudeOfFirstGridPointInDegrees": 35, "latitudeOfLastGridPointInDegrees": 32,
                    "longitudeOfFirstGridPointInDegrees": 89,
                    "longitudeOfLastGridPointInDegrees": 92,
                    "iDirectionIncrementInDegrees": 0.1, "jDirectionIncrementInDegrees": 0.1,
                }  # fmt: skip
                eccodes.codes_set_key_vals(message, keys)
                eccodes.codes_set_values(message, np.full(31 * 31, value))
                eccodes.codes_write(message, file)
    rain = whole(ingested(tmp_path, "land.grib", "precipitation", variable="tp"), 2022, 2022)
    assert_allclose(rain[0, :, 0, 0], [*range(1, 9), *[np.nan] * 4], rtol=1e-4)
    skin = whole(ingested(tmp_path, "land.grib", variable="skt"), 2022, 2022)
    assert_allclose(skin[0, :, 0, 0], np.arange(1, 13) - 13.15, atol=1e-3)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["inputs", "land.grib"]

    (tmp_path / "cut.grib").write_bytes((tmp_path / "land.grib").read_bytes()[:-30])
    with pytest.raises(AltgridError, match="truncated"):
        ingested(tmp_path, "cut.grib", variable="skt")


@pytest.mark.parametrize("stated", [{}, {"nodata": 9999}])
def test_soilgrids_in_homolosine_without_units_or_nodata(tmp_path, stated):
    stored = np.full((200, 200), 250, np.int16)
    stored[:, ::9] = 0
    options = {"west": 8.6e6, "north": 4.2e6, "cell": 5000, "crs": None}
    write_tiff(tmp_path / "soc_5-15cm_mean_5000.tif", stored, **options)
    layer = ingested(tmp_path, "soc_*.tif", "other", crs="EPSG:152160", **stated)
    assert layer.units == "percent" and "Homolosine" in layer.crs
    assert_allclose(np.unique(whole(layer)), [2.5, np.nan])


@pytest.mark.parametrize("has_time_dimension", [False, True])
def test_monthly_tpmfd_is_dated_by_its_names(tmp_path, has_time_dimension):
    for year, month in months(2000, 2001):
        number = 12 * (year - 2000) + month
        for name, units, value in (("prcp", "mm/h", number / 100), ("temp", "K", 260 + number)):
            cells = xr.DataArray(float(value), [("latitude", LAT), ("longitude", LON)])
            cells = cells.expand_dims("time") if has_time_dimension else cells
            path = tmp_path / f"tpmfd_{name}_m_{year}{month:02}.nc"
            cells.assign_attrs(units=units).rename(name).to_netcdf(path)
    numbers = np.arange(1, 25)
    for name, quantity, expected in (
        ("prcp", "precipitation", 24 * numbers / 100),
        ("temp", "temperature", numbers - 13.15),
    ):
        layer = ingested(tmp_path, f"tpmfd_{name}_m_*.nc", quantity)
        assert (layer.cadence, layer.provenance["provider"]) == ("monthly", "tpmfd")
        layer.require(months(2000, 2001))
        assert_allclose(whole(layer)[:, :, 0, 0].ravel(), expected, atol=1e-4)


def test_cmfd_versions_never_mix(tmp_path):
    for version, year, units, value in (
        ("0200", 2001, "kg m-2 s-1", 1e-5),
        ("0106", 2000, "mm hr-1", 1),
    ):
        data = dated(year, year, name="prec", units=units)
        data.prec[:] = value
        data.to_netcdf(tmp_path / f"prec_CMFD_V{version}_B-01_01mo_010deg_{year}01-{year}12.nc")
    assert_allclose(whole(ingested(tmp_path, "*V0200*", "precipitation"))[1], 0.864, rtol=1e-6)
    with pytest.raises(AltgridError, match=r"is 1\.6"):
        ingested(tmp_path, "prec_*", "precipitation")


def test_unfrozen_ground_is_never_taken_for_permafrost(tmp_path):
    path = write_tiff(tmp_path / "map.tif", np.tile(np.uint8([0, 1, 2]), (12, 4)))

    def codes(**keys):
        source = Source("mask.permafrost", Area(path=str(path), **keys), "classes")
        return whole(ingest_source(source, GRID, tmp_path / "inputs"))[0, 0, 0, 2:5].tolist()

    with pytest.raises(AltgridError, match=r"values = \[1\]"):
        codes()
    assert codes(values=[1]) == [0, 1, 2]
    assert codes(source="zou-2017") == [0, 1, 0]
