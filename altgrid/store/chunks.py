"""One tile's chunks in one edition, and the receipt that vouches for them.

A task owns whole chunks and writes them itself, which is much faster than going through Zarr's
array interface and yields the checksums that resuming, updating and verifying rely on.
"""

import json
import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NotRequired, TypedDict, TypeVar

from altgrid.files import Location, digest, write_bytes
from altgrid.store.editions import Edition
from altgrid.store.stamps import altered, for_each

FIXED = "fixed"  # Stands in for the year of variables that have none.

T = TypeVar("T")
R = TypeVar("R")


class Entry(TypedDict):
    """What was written for one year."""

    checksums: dict[str, str]  # By variable. All-NaN chunks are not stored, nor listed.
    area_km2: NotRequired[list[float]]  # By status.
    totals: NotRequired[list[float]]  # The flagged area, and Stefan's depth times area.
    domain: NotRequired[str]  # With FIXED: the mask, packed, which spares an update redrawing it.


@dataclass(frozen=True)
class TileChunks:
    edition: Edition
    years: tuple[int, ...]  # The edition's time axis.
    row: int
    column: int
    _written: dict[tuple[str, str], str] = field(default_factory=dict, init=False)

    @cached_property
    def _suffixes(self) -> dict[str, str]:
        place = f"{self.row}.{self.column}"
        return {FIXED: place} | {str(y): f"{i}.{place}" for i, y in enumerate(self.years)}

    @property
    def receipt_path(self) -> Location:
        return self.edition.record / "tiles" / f"{self.row}.{self.column}.txt"

    def key(self, variable: str, year: str) -> str:
        return f"{variable}/{self._suffixes[year]}"

    def receipt(self) -> dict[str, Entry]:
        """By year. Empty if it is absent, or differs from the checksum on its first line."""
        try:
            stated, _, content = self.receipt_path.read_bytes().partition(b"\n")
        except FileNotFoundError:
            return {}
        return json.loads(content) if stated == digest(content).encode() else {}

    def sign(self, receipt: dict[str, Entry]) -> None:
        content = json.dumps(receipt).encode()
        write_bytes(self.receipt_path, digest(content).encode() + b"\n" + content)

    def for_each(self, action: Callable[[T], R], items: Iterable[T]) -> list[R]:
        return for_each(self.edition.store, action, items)

    def is_complete(self, receipt: dict[str, Entry]) -> bool:
        return receipt.keys() == self._suffixes.keys()

    def damaged(self, year: str, entry: Entry) -> list[str]:
        """The keys of the year's chunks that are absent or corrupt."""
        expected = {self.key(name, year): stated for name, stated in entry["checksums"].items()}
        return altered(self.edition.store, expected)

    def write(self, year: str, encoded: Mapping[str, bytes]) -> dict[str, str]:
        checksums = {variable: digest(content) for variable, content in encoded.items()}
        store = self.edition.store
        for variable, content in encoded.items():
            key = self.key(variable, year)
            # Flags seldom change from year to year, and a link costs far less than a file.
            if twin := self._written.get((variable, checksums[variable])):
                _share(store, twin, store, key)
            else:
                _create(store, key, content)
                self._written[variable, checksums[variable]] = key
        return checksums

    def carry(self, year: str, entry: Entry, source: "TileChunks") -> bool:
        """Take an unchanged year from another edition, if its chunks are intact."""
        if source.damaged(year, entry):
            return False
        old, new = source.edition.store, self.edition.store
        for variable in entry["checksums"]:
            _share(old, source.key(variable, year), new, self.key(variable, year))
        return True


def _create(store: Location, key: str, content: bytes) -> None:
    """A new chunk needs no scratch name: it counts for nothing until a receipt lists it."""
    if isinstance(store, Path):
        with suppress(FileExistsError), open(f"{store}/{key}", "xb", buffering=0) as file:
            if file.write(content) == len(content):
                return
    write_bytes(store / key, content)  # Never in place, as other editions may share the file.


def _share(source: Location, source_key: str, store: Location, key: str) -> None:
    if not isinstance(store, Path):
        store.fs.cp_file(f"{source.path}/{source_key}", f"{store.path}/{key}")  # type: ignore[union-attr]
        return
    try:
        os.link(f"{source}/{source_key}", f"{store}/{key}")  # Editions never change.
    except OSError:  # Left by an interrupted build, or a file system without links.
        write_bytes(store / key, (source / source_key).read_bytes())
