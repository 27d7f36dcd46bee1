"""TPMFD, the Third Pole forcing. Files have no time axis: their names hold the dates."""

import re

import numpy as np

from altgrid.config.inputs import Source
from altgrid.errors import AltgridError
from altgrid.sources.field import Field

NAME = "tpmfd"
_FILE = re.compile(r"tpmfd_[a-z]+_([hdmy])_(\d{4})(\d\d)?(\d\d)?")


def recognises(field: Field) -> bool:
    return _FILE.search(field.name.lower()) is not None


def amend(field: Field, source: Source) -> None:
    name = _FILE.search(field.name.lower())
    if name is None:
        return
    period, year, month, day = name.groups()
    if period == "h":
        raise AltgridError(
            f"{field.file} is hourly. Use TPMFD's daily (_d_) or monthly (_m_) files."
        )
    if field.count == 1:
        field.dates = np.array([int(f"{year}{month or '01'}{day or '01'}")])
        field.cadence = "daily" if period == "d" else "monthly" if period == "m" else "annual"
