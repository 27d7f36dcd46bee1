"""Features laid out in blocks of 64 like rows and groups of 64 blocks, as the kernels read them."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from altgrid.kernels import kernel
from altgrid.simd import LANES, empty_lanes, extremes, load, repeat, store

_GROUP = LANES * LANES  # Rows.
_ROWS_AT_A_TIME = 8 * _GROUP
_BAND = 8  # A block is this many like cells, in as many like years.
# Cells are sorted within runs of neighbours, which are alike in other ways too.
_RUN_CELLS, _RUN_ROWS = 64, 512


class Blocks(NamedTuple):
    """The smaller the box around a block's rows, the less work they are."""

    values: NDArray[np.float32]  # (block, feature, 64). The last row repeats to fill its group.
    low: NDArray[np.float32]  # (group, feature, 64): each block's box, leaving out NaN.
    high: NDArray[np.float32]
    gaps: NDArray[np.float32]  # By row: NaN if any feature is, else 0.


Kernel = Callable[[Blocks], NDArray]


def over_blocks(
    features: Sequence[NDArray], *kernels: Kernel, key: NDArray | None = None
) -> list[NDArray]:
    """Each kernel's value for every row, as (cell, year). Features are that or (cell, 1).

    Any order of cells gives the same values. Neighbours side by side give them fastest. Rows with
    a like `key`, by default the first feature that has several years, go into one block.
    """
    cells, years = np.broadcast_shapes(*(values.shape for values in features))
    features = [np.require(values, np.float32, ["C", "W"]) for values in features]
    if key is None or key.shape[1] < years:
        key = next((values for values in features if values.shape[1] > 1), None)
    stride = max(1, _ROWS_AT_A_TIME // years)
    most = -(-min(stride, cells) * years // _GROUP)
    room = empty_lanes(most * LANES, len(features), dtype=np.float32)
    low, high = empty_lanes(2, most, len(features), dtype=np.float32)
    results: list[NDArray] = []
    for first in range(0, max(cells, 1), stride):
        part, count = slice(first, first + stride), min(stride, cells - first)
        groups = -(-count * years // _GROUP)
        rows, of_cell = np.empty((2, groups * _GROUP), np.uint32)
        _interleave(*_sorted(count, None if key is None else key[part]), rows, of_cell)
        blocks = Blocks(
            room[: groups * LANES], low[:groups], high[:groups], np.zeros(len(rows), "f4")
        )
        repeats = np.zeros(len(blocks.values), bool)
        for index, values in enumerate(features):
            places = rows if values.shape[1] > 1 else of_cell
            _pack(values[part].ravel(), places, repeats, index, *blocks)
        found = [apply(blocks) for apply in kernels]
        results = results or [np.empty((cells, years), each.dtype) for each in found]
        for result, each in zip(results, found, strict=True):
            _unpack(each, rows, result[part].ravel())
    return results


def _sorted(cells: int, key: NDArray | None) -> tuple[NDArray, NDArray]:
    """An order of the cells and one of the years."""
    if key is None or not cells:
        return np.arange(cells), np.arange(1)
    years = np.argsort(key[cells // 2])
    runs = np.arange(cells) // max(_RUN_CELLS, _RUN_ROWS // len(years))
    return np.lexsort((key[:, years[len(years) // 2]], runs)), years


@kernel
def _interleave(cells: NDArray, years: NDArray, rows: NDArray, of_cell: NDArray) -> None:
    """Fill `rows` with positions in (cell, year): one band of cells after another, by year."""
    at, step, turn = 0, 1, 0
    for first in range(0, len(cells), _BAND):
        for _ in range(len(years)):
            for cell in cells[first : first + _BAND]:
                rows[at], of_cell[at] = cell * len(years) + years[turn], cell
                at += 1
            turn += step
        step = -step  # There and back, so that a block that spans two bands has like years too.
        turn += step
    for spare in range(at, len(rows)):
        rows[spare], of_cell[spare] = rows[at - 1], of_cell[at - 1]


@kernel
def _pack(
    column: NDArray,
    places: NDArray,
    repeats: NDArray,
    feature: int,
    values: NDArray,
    low: NDArray,
    high: NDArray,
    gaps: NDArray,
) -> None:
    """Deal one feature out to the blocks. One that has no years mostly `repeats` the last block."""
    for block in range(len(values)):
        own, before = places[block * LANES :], places[max(block - 1, 0) * LANES :]
        same = block > 0
        for lane in range(LANES):
            same &= own[lane] == before[lane]
        repeats[block] = same
        if not same:
            for lane in range(LANES):
                values[block, feature, lane] = column[own[lane]]
    lanes, least, most = repeat(np.float32(0)), np.float32(0), np.float32(0)
    for block in range(len(values)):
        at = (block * values.shape[1] + feature) * LANES
        if repeats[block]:
            store(values, at, lanes)
        else:
            lanes = load(values, at)
            least, most = extremes(lanes)
        group, lane = divmod(block, LANES)
        # If all are NaN, the box is a point at minus infinity, so that it still reaches a leaf.
        low[group, feature, lane], high[group, feature, lane] = min(least, most), most
        store(gaps, block * LANES, load(gaps, block * LANES) + (lanes - lanes))


@kernel
def _unpack(found: NDArray, rows: NDArray, result: NDArray) -> None:
    for at in range(len(rows)):
        result[rows[at]] = found[at]
