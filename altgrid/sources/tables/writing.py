"""Tables for people to open in a spreadsheet."""

import re

import pandas as pd

from altgrid.files import Location, write_bytes

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?")


def csv_text(frame: pd.DataFrame) -> str:
    """CSV without the index, in which no text can be run as a formula."""
    safe = frame.rename(columns=_as_text)
    for position, dtype in enumerate(safe.dtypes):
        if dtype.kind in "OUT":
            safe.isetitem(position, safe.iloc[:, position].astype(object).map(_as_text))
    return safe.to_csv(index=False, lineterminator="\n")


def write_csv(frame: pd.DataFrame, path: Location) -> None:
    """Write `csv_text` whole or not at all."""
    text = csv_text(frame)
    # Excel takes a file without a byte-order mark for the local code page.
    write_bytes(path, text.encode("utf-8" if text.isascii() else "utf-8-sig"))


def _as_text(cell: object) -> object:
    is_formula = isinstance(cell, str) and _FORMULA.match(cell) and not _NUMBER.fullmatch(cell)
    return f"'{cell}" if is_formula else cell
