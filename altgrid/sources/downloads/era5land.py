"""ERA5-Land monthly means: several years to a CDS job, kept as one file a year."""

import shutil
import zipfile
from collections import defaultdict
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

from altgrid.config.inputs import Source
from altgrid.errors import AltgridError, suggestion
from altgrid.sources.downloads import ledger, netcdf
from altgrid.sources.downloads.cds import DataStore
from altgrid.sources.downloads.request import Bounds, Request, Wanted, cells_in, yearly_path
from altgrid.sources.downloads.transfer import Refused, Setback, Transfer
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
BY_HOUR = "_by_hour"


def wanted_files(source: Source, bounds: Bounds, years: Iterable[int]) -> list[Wanted]:
    variable = source.raster.variable or source.name
    if variable not in VARIABLES:
        raise AltgridError(
            f"inputs.{source.name}: set variable to a short name of ERA5-Land's that fetch knows, "
            f"not {variable!r}. {suggestion(variable, VARIABLES)}"
        )
    files = []
    for year in years:
        faulty = tuple(m for m in range(1, 13) if is_faulty(variable, year * 100 + m))
        sound = tuple(month for month in range(1, 13) if month not in faulty)
        for label, months in ((f"{year}", sound), (f"{year}{BY_HOUR}", faulty)):
            if months:
                path = yearly_path(source.name, Path(source.raster.path), label)
                files.append(
                    Wanted(path, f"ERA5-Land {variable} for {label}", bounds, year, months)
                )
    return files


def requests_for(
    source: Source, files: list[Wanted], transfer: Transfer, store: DataStore, years_at_once: int
) -> list[Request]:
    variable = source.raster.variable or source.name
    alike = defaultdict(list)  # A job is every combination of its years and months.
    for wanted in files:
        alike[wanted.content.endswith(BY_HOUR), wanted.months, wanted.bounds].append(wanted)
    requests = []
    for (by_hour, months, bounds), group in alike.items():
        assert bounds
        west, south, east, north = bounds
        for start in range(0, len(group), years_at_once):
            part = group[start : start + years_at_once]
            job = {
                "product_type": ["monthly_averaged_reanalysis" + "_by_hour_of_day" * by_hour],
                "variable": [VARIABLES[variable]],
                "year": [str(wanted.year) for wanted in part],
                "month": [f"{month:02d}" for month in months],
                "time": ["00:00"],  # By hour of day, this holds the whole day's accumulation.
                "area": [north, west, south, east],
                "data_format": "netcdf",
                "download_format": "unarchived",
            }
            label = f"ERA5-Land {variable} for {describe_years(w.year for w in part)}"
            label += f", months {months[0]}-{months[-1]}" * (len(months) < 12)
            label += ", by hour of day" * by_hour
            size = cells_in(bounds, 10) * len(months) * len(part) * 4
            retrieve = partial(_retrieve, job, part, label, variable, transfer, store)
            submit = partial(_submit, job, part[0].path, store)
            requests.append(Request("era5-land", label, part, size, retrieve, submit))
    return requests


def _submit(job: dict[str, Any], path: Path, store: DataStore) -> None:
    store.submit(job, ledger.workspace(path))


def _retrieve(
    job: dict[str, Any],
    files: list[Wanted],
    label: str,
    variable: str,
    transfer: Transfer,
    store: DataStore,
) -> dict[Path, tuple[Path, bool]]:
    folder = ledger.workspace(files[0].path)
    url, size = store.result(job, folder, label)
    answer = folder / f"{files[0].path.stem}-job.partial"

    def split_by_year(path: Path) -> dict[Path, tuple[Path, bool]]:
        if path.stat().st_size != size:
            raise Setback(f"{path.stat().st_size:,} of {size:,} bytes arrived")
        _unzip_in_place(path)
        dataset = netcdf.opened(path, variable)
        netcdf.require_region(dataset, files[0], "latitude", "longitude")
        if "valid_time" in dataset.coords and "valid_time" not in dataset.dims:
            dataset = dataset.expand_dims("valid_time")
        written = {}
        for wanted in files:
            year, complete = netcdf.months_of(dataset, wanted, "valid_time")
            scratch = ledger.scratch_for(wanted.path)
            encoding = {variable: {"zlib": True, "complevel": 1}}
            year.drop_encoding().to_netcdf(scratch, engine="netcdf4", encoding=encoding)
            written[wanted.path] = scratch, complete
        return written

    try:
        written = transfer.download(url, answer, split_by_year)
    except Refused:
        store.forget(job, folder)
        raise AltgridError(f"{label}: the CDS no longer has the result. Fetch again.") from None
    answer.unlink()
    store.forget(job, folder)
    return written


def _unzip_in_place(path: Path) -> None:
    """The CDS may zip a result although it was asked not to."""
    if not zipfile.is_zipfile(path):
        return
    unpacked = path.with_suffix(".unzipped")
    try:
        with zipfile.ZipFile(path) as archive:
            (member,) = (name for name in archive.namelist() if name.endswith(".nc"))
            with archive.open(member) as source, unpacked.open("wb") as target:
                shutil.copyfileobj(source, target)
    except (zipfile.BadZipFile, ValueError) as error:
        raise Setback("the archive is damaged, or does not hold one NetCDF file") from error
    unpacked.replace(path)
