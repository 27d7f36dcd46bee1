"""`altgrid panel`: what seasonal precipitation adds to estimates of ALT at monitored sites."""

import logging
from collections.abc import Iterable
from contextlib import ExitStack
from functools import partial
from textwrap import shorten
from typing import TYPE_CHECKING

from altgrid.errors import AltgridError
from altgrid.files import Location, PathLike, locate, read_json, write_bytes, write_json
from altgrid.ownership import own_folder
from altgrid.sources.tables import write_csv
from altgrid.studies.panel.core import Mapper, in_turn
from altgrid.studies.panel.design import PARTS, Settings
from altgrid.studies.panel.inputs import Tabular, name_of, read_records
from altgrid.studies.panel.study import FORMAT_VERSION, PanelStudy, run_study
from altgrid.workflow.arguments import listed

if TYPE_CHECKING:
    from altgrid.store.product import ProductLike

log = logging.getLogger(__name__)

REPORT, SUMMARY = "report.html", "summary.json"
_SHIFTS_WORTH_A_CLUSTER = 2_000_000  # Permutations times sites: about a second's work.


def panel(
    observations: Tabular,
    climate: Tabular | None = None,
    out: PathLike | None = None,
    *,
    temperature: PathLike | None = None,
    precipitation: PathLike | None = None,
    product: "ProductLike | None" = None,
    first_test_year: int | None = None,
    permutations: int = 999,
    bootstraps: int = 5000,
    only: str | Iterable[str] | None = None,
    leave_out: str | Iterable[str] | None = None,
    measurement_error: float = 0.05,
    seed: int = 0,
    synthetic: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
    units: str | None = None,
    sheet: str | None = None,
    sites: str | None = None,
    encoding: str | None = None,
    climate_units: str | None = None,
    climate_sheet: str | None = None,
    temperature_variable: str | None = None,
    temperature_units: str | None = None,
    precipitation_variable: str | None = None,
    precipitation_units: str | None = None,
) -> PanelStudy:
    """Test what seasonal precipitation adds to estimates of ALT at monitored boreholes.

    Parameters
    ----------
    observations
        A table or DataFrame of annual ALT by site: long, or a wide workbook with a SITE sheet.
    climate
        A table or DataFrame of site, year, month, air temperature and precipitation.
    out
        A folder of its own for the tables, figures and report. Without it, nothing is written.
    temperature, precipitation
        A grid to sample at the sites, in place of that column of `climate=`: a file or a pattern.
    product
        A built map to score against the panel.
    first_test_year
        By default, the year after ten training years.
    permutations
        The number of sitewise circular shifts.
    bootstraps
        The number of resamples of sites.
    only
        The parts to run besides the core: sensitivity, learners, thermal and transfer.
    leave_out
        Sites without which the core is run again. By default, those with MAGT above 0 °C.
    measurement_error
        The error of one measurement, in m, which gains are set beside.
    seed
        Seeds the shifts, the resamples and the forests.
    synthetic
        Label the results as coming from made-up data.
    workers, scheduler
        The number of local workers, or the address of a Dask scheduler.
    units
        The unit of ALT, if its heading has none.
    sheet, climate_sheet
        The sheet that holds that table, in a workbook that has several.
    sites
        A table of the sites' coordinates, if they are kept apart.
    encoding
        The encoding of text tables, if it is not UTF-8.
    climate_units
        The climate table's units, if its headings have none, such as "degC, mm".
    temperature_variable, precipitation_variable
        The variable in the grid's files, if there are several.
    temperature_units, precipitation_units
        The units of that variable, if the files state none.

    Returns
    -------
    PanelStudy
        Its `summary` is what summary.json holds, and its `tables` are DataFrames by name.

    Examples
    --------
    Random numbers, in which precipitation has nothing to find:

    >>> rng = np.random.default_rng(0)
    >>> axes = [list("ABCDEF"), range(1986, 2021), range(1, 13)]
    >>> months = pd.MultiIndex.from_product(axes, names=["site", "year", "month"])
    >>> weather = rng.uniform([-9, 0], [1, 80], (len(months), 2))
    >>> climate = pd.DataFrame(weather, months, ["temperature_c", "precipitation_mm"])
    >>> years = months.droplevel("month").unique()
    >>> alt = pd.DataFrame({"alt_m": rng.normal(2, 0.1, len(years))}, years).query("year > 2000")
    >>> study = altgrid.panel(alt, climate, only="core")
    >>> len(study.tables["candidates"]), round(study.summary["baseline_rmse"], 1)
    (16, 0.1)
    """
    settings = Settings(
        first_test_year=first_test_year,
        permutations=permutations,
        bootstraps=bootstraps,
        seed=seed,
        parts=tuple(part.lower() for part in listed(only)) or PARTS,
        leave_out=listed(leave_out),
        measurement_error=measurement_error,
    )
    opened = None
    if product is not None:
        from altgrid.store.product import Product  # xarray and Zarr are slow to load.

        opened = Product.at(product)
    records, left_out, is_synthetic = read_records(
        observations, climate, temperature, precipitation,
        units=units, sheet=sheet, sites=sites, encoding=encoding,
        climate_units=climate_units, climate_sheet=climate_sheet,
        temperature_variable=temperature_variable, temperature_units=temperature_units,
        precipitation_variable=precipitation_variable, precipitation_units=precipitation_units,
    )  # fmt: skip
    if out is not None:
        _earlier_files(locate(out))  # A folder that will be refused is refused before the work.
    given = {
        "observations": observations,
        "climate": climate,
        "temperature": temperature,
        "precipitation": precipitation,
    }
    inputs = {role: name_of(source) for role, source in given.items() if source is not None}
    has_learners = "learners" in settings.parts  # They hold Python's lock, so they need processes.
    is_long = has_learners or permutations * len(records.sites) > _SHIFTS_WORTH_A_CLUSTER
    with ExitStack() as stack:
        mapper: Mapper = in_turn
        if is_long or workers is not None or scheduler is not None:
            from altgrid.compute.cluster import connect, map_over

            cluster = connect(workers=workers, scheduler=scheduler, processes=has_learners or None)
            mapper = partial(map_over, stack.enter_context(cluster))
        try:
            study = run_study(records, settings, mapper, left_out)
        except AltgridError as error:
            if type(error) is not AltgridError:
                raise
            raise AltgridError(f"{', '.join(inputs.values())}: {error}") from error
    study.summary["inputs"] = inputs
    study.summary["synthetic"] = synthetic or is_synthetic or bool(opened and opened.synthetic)
    if opened:
        from altgrid.studies.panel.mapped import score_map

        study.summary["inputs"]["product"] = str(opened.location)
        score_map(study, opened)
    _log_cautions(study)
    if out is not None:
        _write_study(study, locate(out))
    return study


def _log_cautions(study: PanelStudy) -> None:
    for finding, rows in study.tables["screening"].groupby("finding", sort=False):
        first = rows.iloc[0]
        sites = shorten(first["sites"], 80, placeholder=" ...")
        where = ", ".join(filter(None, [sites, first["years"]]))
        more = f"; {len(rows) - 1} more in the screening table" if len(rows) > 1 else ""
        log.info("%s (%s%s). %s.", finding, where, more, first["action"])
    for part, notes in study.summary["notes"].items():
        for note in notes:
            log.info("%s: %s", part.capitalize(), note)


def _earlier_files(folder: Location) -> list[str]:
    """Claim the folder, and list what an earlier study wrote there."""
    own_folder(folder)
    if not (folder / SUMMARY).exists():
        if any(not name.startswith(".") for name in _names_in(folder)):
            raise AltgridError(
                f"{folder} holds other results, which the study's report would replace. "
                f"Give it a folder of its own, such as {folder / 'panel'}."
            )
        return []
    summary = read_json(folder / SUMMARY)
    if summary.get("format_version") != FORMAT_VERSION or "files" not in summary:
        raise AltgridError(
            f"{folder / SUMMARY} is not a panel summary of format {FORMAT_VERSION}. "
            "Choose another output folder."
        )
    return summary["files"]


def _names_in(folder: Location) -> set[str]:
    return {path.name for path in folder.glob("*")}


def _write_study(study: PanelStudy, folder: Location) -> None:
    """Replace an earlier study in the folder, so that none of its tables outlives its summary."""
    from altgrid.studies.panel.report import PanelReport  # Matplotlib is slow to load.

    report, earlier = PanelReport(study), _earlier_files(folder)
    tables = {f"{name}.csv": table for name, table in study.tables.items()}
    pictures = {f"{name}.png": picture for name, picture in report.pictures.items()}
    files = [REPORT, *tables, *pictures]
    for name in _names_in(folder).intersection(earlier):
        (folder / name).unlink()
    # Until the last line, the summary says only which files are ours to replace.
    write_json(folder / SUMMARY, {"format_version": FORMAT_VERSION, "files": files})
    label = {"synthetic": True} if study.summary["synthetic"] else {}
    for name, table in tables.items():
        write_csv(table.assign(**label), folder / name)
    for name, picture in pictures.items():
        write_bytes(folder / name, picture)
    report.page.write(folder / REPORT)
    study.summary["files"] = files
    write_json(folder / SUMMARY, study.summary)
