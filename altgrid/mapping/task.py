"""The work of one Dask task: bring one tile of an edition up to date."""

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

import altgrid
from altgrid.errors import AltgridError, DamagedError
from altgrid.forcing.domain import Domain
from altgrid.forcing.features import Patch
from altgrid.forcing.places import Places
from altgrid.kernels import kernel
from altgrid.mapping.tiles import Tile, yearly_squares
from altgrid.model.estimator import STATE, Estimator, with_flags
from altgrid.model.intervals import FACTORS, with_bounds
from altgrid.status import Status
from altgrid.store.chunks import FIXED, Entry, TileChunks
from altgrid.store.editions import Edition
from altgrid.store.layout import COMPRESSOR, VARIABLES
from altgrid.years import describe_years, spans

TOTALS = ("flagged_km2", "stefan_km2")  # Over the estimated cells; the second in m x km².
STATE_FOLDER = "record/state"

_CELL_YEARS_AT_A_TIME = 5_000_000  # Bounds a task's memory, however many years there are.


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


class _Year(NamedTuple):
    year: int
    chunks: dict[str, bytes]  # By variable.
    sums: list[float]  # The area of each status, and then `TOTALS`.
    fixed: dict[str, bytes]  # The estimator's variables that have no year, given once.


def update_tile(job: Job, block_id: Sequence[int]) -> NDArray:
    """Keep what is intact, carry over what is unchanged and compute the rest.

    Returns one block, with a row for each year: whether it was computed, then its sums.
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
            "changed. Build those years again with `years=`."
        )
    run = job.domain.forcing.run
    tile = Tile(run.grid, run.grid_section.tile_size, row, column)
    if FIXED not in receipt:
        receipt[FIXED] = _write_fixed(job, tile, chunks)
        if not all(VARIABLES[name].yearly for name in job.estimator.variables):
            missing = missing or [job.years[-1]]  # These come with any year's estimate.

    def write(made: _Year) -> tuple[str, Entry]:
        key = str(made.year)
        if made.fixed:
            receipt[FIXED]["checksums"] |= chunks.write(FIXED, made.fixed)
        areas, totals = made.sums[: len(Status)], made.sums[len(Status) :]
        return key, Entry(checksums=chunks.write(key, made.chunks), area_km2=areas, totals=totals)

    if missing:
        status = unpacked_domain(receipt[FIXED])
        before = missing[0] - 1  # If its inputs were revised, its state no longer leads on.
        state = None if before in job.frozen else _stored_state(chunks, receipt, before)
        receipt.update(chunks.for_each(write, _yearly(job, tile, status, missing, state)))
    if missing or receipt != found:
        chunks.sign(receipt)
    entries = {year: receipt[str(year)] for year in job.years}
    return np.array([[[[y in missing, *e["area_km2"], *e["totals"]] for y, e in entries.items()]]])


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
    squares = {}
    if "elevation" in job.variables:
        places, layers = Places.of_cells(tile.grid, rows, columns), job.domain.forcing.layers
        squares["elevation"] = square = np.full(tile.size**2, np.nan, np.float32)
        square[tile.positions] = places.static(layers["elevation"])
    domain = zlib.compress(job.domain.status(rows, columns).tobytes(), 1).hex()
    return Entry(checksums=chunks.write(FIXED, _encoded(squares)), domain=domain)


def unpacked_domain(fixed: Entry) -> NDArray[np.uint8]:
    return np.frombuffer(zlib.decompress(bytes.fromhex(fixed["domain"])), np.uint8)


def _stored_state(chunks: TileChunks, receipt: dict[str, Entry], year: int) -> bytes | None:
    if str(year) not in receipt or STATE_FOLDER not in receipt[str(year)]["checksums"]:
        return None
    return (chunks.edition.store / chunks.key(STATE_FOLDER, str(year))).read_bytes()


def unpacked_state(content: bytes, cells: int) -> NDArray[np.float32]:
    return np.frombuffer(bytearray(COMPRESSOR.decode(content)), np.float32).reshape(cells, -1)


def _yearly(
    job: Job, tile: Tile, status: NDArray, years: list[int], stored_state: bytes | None
) -> Iterator[_Year]:
    """One year at a time, so that its chunks are written while they are in the cache."""
    area, mapped = tile.cell_areas(), status == Status.ESTIMATED
    unmapped = np.bincount(status[~mapped], area[~mapped], len(Status) + len(TOTALS))
    blanks = {
        name: np.full(tile.size**2, VARIABLES[name].blank, VARIABLES[name].dtype)
        for name in job.variables
        if name != "elevation"
    }
    blanks["status"][tile.positions] = status
    if not mapped.any():
        flags = _encoded({name: blank for name, blank in blanks.items() if blank.dtype.kind == "u"})
        fixed = _take_fixed(flags)
        for year in years:
            yield _Year(year, flags, unmapped.tolist(), fixed if year == years[0] else {})
        return

    blanks |= dict.fromkeys(FACTORS, blanks["alt"])
    patch = Patch(job.domain.forcing, *(index[mapped] for index in tile.cells()))
    positions = tile.positions[mapped]
    stride = max(1, _CELL_YEARS_AT_A_TIME // len(positions))
    state = unpacked_state(stored_state, len(positions)) if stored_state else None
    next_year = years[0]
    for span in (run[i : i + stride] for run in spans(years) for i in range(0, len(run), stride)):
        values = _estimate(job, patch, span, state if span.start == next_year else None)
        state, next_year = values.pop(STATE, None), span.stop
        flagged = values.get("extrapolation", np.zeros((len(positions), 1), np.uint8))
        stefan = np.ascontiguousarray(patch.annual("stefan", span))
        sums = np.zeros((len(span), len(unmapped)))
        _add_sums(sums, area[mapped], values["status"], flagged, stefan)
        changing = {name: yearly_squares(blanks[name], positions, v) for name, v in values.items()}
        constant = [name for name, v in values.items() if name != "alt" and v.shape[1] == 1]
        steady = {name: next(changing.pop(name)) for name in constant}
        factors = {name: steady.pop(name) for name in FACTORS if name in steady}
        same = _encoded(steady)
        fixed = _take_fixed(same)
        for year, of_year in zip(span, unmapped + sums, strict=True):
            squares = {name: next(each) for name, each in changing.items()}
            chunks = same | _encoded(with_bounds(squares | factors))
            if state is not None and year == span[-1] == job.years[-1]:
                chunks[STATE_FOLDER] = COMPRESSOR.encode(np.ascontiguousarray(state))
            yield _Year(year, chunks, of_year.tolist(), fixed if year == years[0] else {})


def _take_fixed(chunks: dict[str, bytes]) -> dict[str, bytes]:
    return {name: chunks.pop(name) for name in list(chunks) if not VARIABLES[name].yearly}


def _estimate(job: Job, patch: Patch, years: range, state: NDArray | None) -> dict[str, NDArray]:
    """Each variable but the bounds as (cell, year). One that never changes is (cell, 1)."""
    ttop = patch.annual("ttop", years)  # First, so that normals can reuse its degree days.
    values = with_flags(job.estimator.estimate(patch, years, state), ttop)
    values |= {name: patch.annual(name, years) for name in patch.forcing.run.product.variables}
    for name, flag in values.items():
        if flag.dtype == np.uint8 and (flag == flag[:, :1]).all():
            values[name] = flag[:, :1].copy()
    if values["alt"].shape[1] < len(years):
        values["alt"] = values["alt"].repeat(len(years), axis=1)
    return values


@kernel
def _add_sums(
    sums: NDArray, area: NDArray, status: NDArray, flagged: NDArray, stefan: NDArray
) -> None:
    """Add to (year, sum), from arrays that are (cell, year) or (cell, 1)."""
    for cell in range(len(area)):
        for year in range(len(sums)):
            reason = status[cell, min(year, status.shape[1] - 1)]
            sums[year, reason] += area[cell]
            if reason == 0:
                sums[year, -2] += area[cell] * flagged[cell, min(year, flagged.shape[1] - 1)]
                sums[year, -1] += area[cell] * stefan[cell, min(year, stefan.shape[1] - 1)]


def _encoded(squares: dict[str, NDArray]) -> dict[str, bytes]:
    return {name: VARIABLES[name].codec.encode(square) for name, square in squares.items()}
