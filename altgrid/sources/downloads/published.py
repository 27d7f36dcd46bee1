"""Published tables of observations, and what to do about data that is behind a login."""

import hashlib
from functools import partial
from pathlib import Path

from python_calamine import CalamineError, CalamineWorkbook

from altgrid.errors import AltgridError
from altgrid.sources.downloads import ledger
from altgrid.sources.downloads.request import Request, Wanted, address
from altgrid.sources.downloads.transfer import Setback, Transfer

BOREHOLES_MD5 = "3c7218c5eb343450cd13ff91a151315e"

# What each is, its suffix and about how many bytes it has.
TABLES = {
    "boreholes": ("the borehole workbook of Fu (2025)", ".xlsx", 100_000),
    "calm": ("the CALM summary table", ".xls", 380_000),
}

_TPDC = "sign in to the National Tibetan Plateau Data Center (https://data.tpdc.ac.cn) and get"
BY_HAND = {
    "tpmfd": f"{_TPDC} the monthly or daily files of TPMFD, record "
    "44a449ce-e660-44c3-bbf2-31ef7d716ec7",
    "cmfd": f"{_TPDC} the monthly file of the China Meteorological Forcing Dataset",
    "zou-2017": f"{_TPDC} the permafrost map of Zou et al. (2017), doi:10.11888/Geocry.tpdc.270468",
    "cma": "sign in to https://data.cma.cn and get the daily data set V3.0: files named "
    "SURF_CLI_CHN_MUL_DAY-GST-... for ground temperature, or -PRE-... for precipitation",
}


def wanted_file(provider: str, path: Path) -> Wanted:
    content, suffix, _ = TABLES[provider]
    if path.suffix.lower() != suffix:
        raise AltgridError(f"{path}: {content} is a {suffix} file. End the path in {suffix}.")
    return Wanted(path, content)


def request_for(provider: str, wanted: Wanted, transfer: Transfer) -> Request:
    retrieve = partial(_retrieve, provider, wanted.path, transfer)
    return Request(provider, wanted.content, [wanted], TABLES[provider][2], retrieve)


def _retrieve(provider: str, path: Path, transfer: Transfer) -> dict[Path, tuple[Path, bool]]:
    scratch = ledger.scratch_for(path)
    check = _has_published_checksum if provider == "boreholes" else _is_workbook
    transfer.download(address(provider), scratch, check)
    return {path: (scratch, True)}


def _has_published_checksum(path: Path) -> None:
    if hashlib.md5(path.read_bytes(), usedforsecurity=False).hexdigest() != BOREHOLES_MD5:
        raise Setback("the file does not have its published checksum")


def _is_workbook(path: Path) -> None:
    """CALM's table grows each year, so it has no fixed checksum."""
    try:
        with path.open("rb") as file:
            CalamineWorkbook.from_filelike(file).get_sheet_by_index(0, load_merged_cells=False)
    except CalamineError as error:
        raise Setback("the answer is not an Excel workbook") from error
