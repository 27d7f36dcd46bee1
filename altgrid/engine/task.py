"""The work of one Dask task: bring one tile of an edition up to date."""

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np
from numpy.typing import NDArray

import altgrid
from altgrid.engine.chunks import FIXED, Entry, TileChunks
from altgrid.engine.editions import Edition
from altgrid.engine.layout import COMPRESSOR, VARIABLES
from altgrid.engine.tiles import Tile, scatter
from altgrid.errors import AltgridError, DamagedError
from altgrid.forcing.domain import Domain
from altgrid.forcing.features import Patch
from altgrid.forcing.places import Places
from altgrid.model.estimator import Estimator
from altgrid.status import Status
from altgrid.years import describe_years, spans

_CELL_YEARS_AT_A_TIME = 5_000_000  # Bounds a task's memory, however many years there are.
_YEARS_IN_CACHE = 8


@dataclass(frozen=True)
class Job:
    """All that tiles share. It travels to each worker once."""

    domain: Domain
    estimator: Estimator
    variables: tuple[str, ...]
    edition: Edition
    years: tuple[int, ...]
    previous: Edition | None
    previous_years: tuple[int, ...]
    unchanged: frozenset[str]  # Years that `previous` already holds as they should be.
    frozen: frozenset[int]  # Years to keep although their inputs are revised or gone.
    version: str = altgrid.__version__


def update_tile(job: Job, block_id: Sequence[int]) -> NDArray:
    """Keep what is intact, carry over what is unchanged and compute the rest.

    Returns the years computed, then each status's area summed over all years, as one block.
    """
    if job.version != altgrid.__version__:  # A worker that joined after the check at the start.
        raise AltgridError(
            f"A worker has altgrid version {altgrid.__version__} and the client has {job.version}. "
            "Install the same version everywhere."
        )
    row, column = block_id[:2]
    chunks = TileChunks(job.edition, job.years, row, column)
    found = chunks.receipt()
    receipt = _reusable(job, chunks, found)
    missing = [year for year in job.years if str(year) not in receipt]
    if lost := job.frozen.intersection(missing):
        raise DamagedError(
            f"Chunks of {describe_years(lost)} are damaged, and the inputs that made them have "
            "changed. Build those years again with --years."
        )
    run = job.domain.forcing.run
    tile = Tile(run.grid, run.grid_section.tile_size, row, column)
    if FIXED not in receipt:
        receipt[FIXED] = _write_fixed(job, tile, chunks)
    fresh = list(_yearly(job, tile, _unpacked_domain(receipt[FIXED]), missing)) if missing else []
    written = chunks.for_each(lambda part: chunks.write(*part[:2]), fresh)
    for (key, _, area), checksums in zip(fresh, written, strict=True):
        receipt[key] = Entry(checksums=checksums, area_km2=area)
    if receipt != found:
        chunks.sign(receipt)
    areas = np.sum([receipt[str(year)]["area_km2"] for year in job.years], axis=0)
    return np.array([[[len(missing), *areas]]])


def _reusable(job: Job, chunks: TileChunks, found: dict[str, Entry]) -> dict[str, Entry]:
    """The years that need no computing: intact in this edition, or carried from the last."""
    earlier = TileChunks(job.previous or job.edition, job.previous_years, chunks.row, chunks.column)
    offered = earlier.receipt() if job.previous and job.unchanged - found.keys() else {}
    entries = {key: entry for key, entry in offered.items() if key in job.unchanged} | found

    def is_usable(key: str) -> bool:
        if key in found:
            return not chunks.damaged(key, found[key])
        return chunks.carry(key, entries[key], earlier)

    return dict(compress(entries.items(), chunks.for_each(is_usable, entries)))


def _write_fixed(job: Job, tile: Tile, chunks: TileChunks) -> Entry:
    rows, columns = tile.cells()
    encoded = {}
    if "elevation" in job.variables:
        square = np.full(tile.size**2, np.nan, np.float32)
        layer = job.domain.forcing.layers["elevation"]
        square[tile.positions(rows, columns)] = Places.of_cells(tile.grid, rows, columns).static(
            layer
        )
        encoded["elevation"] = COMPRESSOR.encode(square)
    domain = zlib.compress(job.domain.status(rows, columns).tobytes(), 1).hex()
    return Entry(checksums=chunks.write(FIXED, encoded), domain=domain)


def _unpacked_domain(fixed: Entry) -> NDArray[np.uint8]:
    return np.frombuffer(zlib.decompress(bytes.fromhex(fixed["domain"])), np.uint8)


def _yearly(
    job: Job, tile: Tile, status: NDArray, years: list[int]
) -> Iterator[tuple[str, dict[str, bytes], list[float]]]:
    """Each year's encoded chunks, and its area by status."""
    rows, columns = tile.cells()
    area = tile.grid.cell_area_km2(rows)
    domain_area = np.bincount(status, area, len(Status))
    blanks = {
        name: np.full(tile.size**2, VARIABLES[name].blank, VARIABLES[name].dtype)
        for name in job.variables
        if VARIABLES[name].yearly
    }
    blanks["status"][tile.positions(rows, columns)] = status
    mapped = status == Status.ESTIMATED
    if not mapped.any():
        flags = {name: COMPRESSOR.encode(b) for name, b in blanks.items() if b.dtype.kind == "u"}
        yield from ((str(year), flags, domain_area.tolist()) for year in years)
        return
    patch = Patch(job.domain.forcing, rows[mapped], columns[mapped])
    positions = tile.positions(patch.rows, patch.columns)
    stride = max(1, _CELL_YEARS_AT_A_TIME // len(positions))
    for span in (run[i : i + stride] for run in spans(years) for i in range(0, len(run), stride)):
        values = _estimate(job.estimator, patch, span)
        encoded = {name: _encode(blanks[name], positions, values[name]) for name in blanks}
        # Few cells ever differ from the domain's status, so only they are counted again.
        gappy = np.unique(np.flatnonzero(values["status"]) // len(span))
        gappy_area = area[mapped][gappy]
        for index, year in enumerate(span):
            by_status = domain_area + np.bincount(
                values["status"][gappy, index], gappy_area, len(Status)
            )
            by_status[Status.ESTIMATED] -= gappy_area.sum()
            yield (
                str(year),
                {name: parts[index] for name, parts in encoded.items()},
                by_status.tolist(),
            )


def _estimate(estimator: Estimator, patch: Patch, years: range) -> dict[str, NDArray]:
    values = estimator.estimate(patch, years)
    empty = np.isnan(values["alt"])
    values.setdefault("status", empty.view(np.uint8) * np.uint8(Status.MISSING_PREDICTOR))
    values["degrading"] = (patch.annual("ttop", years) > 0).view(np.uint8)
    shape = (len(patch.rows), len(years))
    return {name: np.broadcast_to(array, shape) for name, array in values.items()}


def _encode(blank: NDArray, positions: NDArray, values: NDArray) -> list[bytes]:
    """One chunk for each year of (cell, year) values."""
    years = values.shape[1]
    if values.dtype.kind == "u" and (values == values[:, :1]).all():  # Flags seldom change.
        values = values[:, :1]
    squares = np.tile(blank, (min(_YEARS_IN_CACHE, values.shape[1]), 1))
    values = np.ascontiguousarray(values)
    chunks: list[bytes] = []
    for first in range(0, values.shape[1], len(squares)):
        some = squares[: values.shape[1] - first]
        scatter(some, positions, values, first)
        chunks += map(COMPRESSOR.encode, some)
    return chunks * (years // len(chunks))
