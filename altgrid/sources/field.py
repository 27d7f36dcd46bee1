"""One variable of one file, described in the same way whatever the format."""

import errno
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from altgrid.config.inputs import Cadence
from altgrid.errors import AltgridError

NO_DATE = 101  # 1 January of year 0


class VariableAbsent(AltgridError):
    """The file lacks the variable, which is no fault in one member of an archive."""


@dataclass(eq=False)
class Field:
    """A format's reader fills this in, and a provider's module then amends it."""

    file: str
    variable: str
    x: NDArray[np.float64]  # Cell centres, in the file's order.
    y: NDArray[np.float64]
    crs: str | None  # WKT, or None for longitude and latitude.
    count: int  # Of steps or bands.
    stored: Callable[[slice, slice, slice], NDArray]  # (steps, rows, columns), still packed.
    close: Callable[[], None]  # Frees the file until it is next read.
    attributes: dict[str, Any]  # The file's, then the variable's.
    units: str | None = None
    scale: float = 1.0
    offset: float = 0.0
    fills: list[float] = field(default_factory=list)  # Stored values that mean "missing".
    valid: tuple[float, float] = (-np.inf, np.inf)  # Stored values beyond these are missing too.
    dates: NDArray[np.int64] | None = None
    hours: NDArray[np.int64] | None = None
    calendar: str = "standard"
    cadence: Cadence | None = None  # Where the file says so.
    is_striped: bool = False  # Whole rows are compressed together.
    time_chunks: tuple[int, int] | None = None  # Zarr only: the time axis, and steps in a file.

    provider: str | None = None
    version: str | None = None
    recode: dict[int, int] = field(default_factory=dict)
    ignored: NDArray[np.bool_] | None = None  # Steps that are not part of the series.
    faulty: NDArray[np.bool_] | None = None  # Monthly means that the provider has declared wrong.
    fault: str = ""  # What is wrong with them, and the remedy.
    replaces: bool = False  # Its steps win over those of other files.

    @property
    def name(self) -> str:
        return self.file.rsplit("/", 1)[-1]

    @property
    def steps(self) -> NDArray[np.intp]:
        return np.arange(self.count) if self.ignored is None else np.flatnonzero(~self.ignored)

    @property
    def step_dates(self) -> NDArray[np.int64]:
        return np.full(self.count, NO_DATE) if self.dates is None else self.dates

    @property
    def is_synthetic(self) -> bool:
        return str(self.attributes.get("synthetic")).lower() == "true"

    def mentions(self, word: str) -> bool:
        """Whether the file's name or any attribute holds a lower-case word."""
        texts = [self.name, *(text for text in self.attributes.values() if isinstance(text, str))]
        return any(word in text.lower() for text in texts)

    def read(self, steps: slice, rows: slice, columns: slice, values: NDArray[np.float32]) -> None:
        """Fill `values` with the stored numbers, and NaN where they are missing."""
        try:
            stored = self.stored(steps, rows, columns)
        except Exception as error:  # Each library has errors of its own for a bad chunk.
            if is_outside_fault(error):
                raise
            raise unreadable(self.file, error) from error
        with np.errstate(over="ignore"):
            values[:] = stored
            for fill in self.fills:
                if (is_fill := stored == _like(fill, stored)).any():
                    values[is_fill] = np.nan
        if np.isfinite(self.valid).any():
            values[(stored < self.valid[0]) | (stored > self.valid[1])] = np.nan
        for code, meaning in self.recode.items():
            values[stored == code] = meaning


def _like(number: float, values: NDArray) -> float:
    """A number to compare with `values` in their own type, which is exact and quick."""
    if values.dtype.kind == "f":
        return values.dtype.type(number)
    return int(number) if float(number).is_integer() else number


def is_outside_fault(error: Exception) -> bool:
    """Whether the machine or network failed, which says nothing about the file."""
    is_network = type(error).__module__.startswith(("botocore", "aiobotocore", "aiohttp"))
    kinds = MemoryError | PermissionError | ConnectionError | TimeoutError
    return is_network or isinstance(error, kinds) or getattr(error, "errno", None) == errno.ENOSPC


def unreadable(file: str, error: object) -> AltgridError:
    return AltgridError(
        f"Cannot read {file}: it is truncated or damaged ({error}). Download or copy it again."
    )
