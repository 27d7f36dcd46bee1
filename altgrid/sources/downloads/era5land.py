"""ERA5-Land monthly means: several years to a CDS job, kept as one file a year."""

import shutil
import zipfile
from collections import defaultdict
from collections.abc import Iterable
from functools import partial
from pathlib import Path

from altgrid.config.inputs import Source
from altgrid.grid import Bounds
from altgrid.sources.downloads import ledger, netcdf
from altgrid.sources.downloads.request import Request, Wanted, cells_in, variable_of, yearly_path
from altgrid.sources.downloads.transfer import Setback, Transfer
from altgrid.sources.providers.era5_land import is_faulty
from altgrid.years import describe_years

DATASET = "reanalysis-era5-land-monthly-means"
VARIABLES = {
    "skt": "skin_temperature",
    "t2m": "2m_temperature",
    "tp": "total_precipitation",
    "lai_lv": "leaf_area_index_low_vegetation",
    "lai_hv": "leaf_area_index_high_vegetation",
    "sde": "snow_depth",
    "sd": "snow_depth_water_equivalent",
    "ssr": "surface_net_solar_radiation",
    **{f"swvl{layer}": f"volumetric_soil_water_layer_{layer}" for layer in range(1, 5)},
}
CELLS_PER_DEGREE = 10


def requests_for(
    source: Source,
    pattern: Path,
    bounds: Bounds,
    years: Iterable[int],
    local: ledger.Stock,
    years_at_once: int,
) -> Iterable[Request]:
    variable = variable_of(source, VARIABLES)
    alike = defaultdict(list)  # A job is every combination of its years and months.
    for year in years:
        for by_hour, label in ((False, f"{year}"), (True, f"{year}_by_hour")):
            months = tuple(
                m for m in range(1, 13) if is_faulty(variable, year * 100 + m) == by_hour
            )
            path = yearly_path(source.name, pattern, label)
            wanted = Wanted(path, f"ERA5-Land {variable} for {label}", bounds, year, months)
            if months and local.lacks(wanted):
                alike[by_hour, months].append(wanted)
    for (by_hour, _), files in alike.items():
        for start in range(0, len(files), years_at_once):
            yield _request(variable, files[start : start + years_at_once], bounds, by_hour)


def _request(variable: str, files: list[Wanted], bounds: Bounds, by_hour: bool) -> Request:
    west, south, east, north = bounds
    months, product = files[0].months, "monthly_averaged_reanalysis"
    label = f"ERA5-Land {variable} for {describe_years(wanted.year for wanted in files)}"
    if len(months) < 12:
        label += f", months {months[0]}-{months[-1]}"
    if by_hour:
        label, product = f"{label}, by hour of day", f"{product}_by_hour_of_day"
    job = {
        "product_type": [product],
        "variable": [VARIABLES[variable]],
        "year": [str(wanted.year) for wanted in files],
        "month": [f"{month:02d}" for month in months],
        "time": ["00:00"],  # By hour of day, this holds the whole day's accumulation.
        "area": [north, west, south, east],
        "data_format": "netcdf",
        "download_format": "unarchived",
    }
    size = cells_in(bounds, CELLS_PER_DEGREE) * len(months) * len(files) * 4
    return Request(
        "era5-land", label, files, size, partial(_retrieve, variable, files, bounds), job
    )


def _retrieve(
    variable: str, files: list[Wanted], bounds: Bounds, transfer: Transfer, url: str, size: int
) -> None:
    """`url` and `size` are those of the finished job's result."""

    def split_by_year(answer: Path) -> None:
        if answer.stat().st_size != size:
            raise Setback(f"{answer.stat().st_size:,} of {size:,} bytes arrived")
        if zipfile.is_zipfile(answer):  # The CDS may zip a result although it was asked not to.
            _unzip_in_place(answer)
        region = netcdf.read_region(answer, variable, bounds, "latitude", "longitude")
        for wanted in files:
            netcdf.publish_year(region, variable, "valid_time", wanted)

    transfer.download(url, ledger.answer_for(files[0].path), split_by_year)


def _unzip_in_place(path: Path) -> None:
    unpacked = path.with_suffix(".unzipped")
    try:
        with zipfile.ZipFile(path) as archive:
            (member,) = (name for name in archive.namelist() if name.endswith(".nc"))
            with archive.open(member) as source, unpacked.open("wb") as target:
                shutil.copyfileobj(source, target)
    except (zipfile.BadZipFile, ValueError) as error:
        raise Setback("the archive is damaged, or does not hold one NetCDF file") from error
    unpacked.replace(path)
