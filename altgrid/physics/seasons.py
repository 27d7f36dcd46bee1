"""Sums over seasons, of arrays whose chunks along time may fall anywhere."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from typing import Any

import dask.array as da
import numpy as np
from dask.base import tokenize
from dask.highlevelgraph import HighLevelGraph
from numpy.typing import NDArray

BlockSums = Callable[[NDArray, slice], NDArray]
"""From a block and its time steps, one row for each season that they touch."""


def sum_by_season(
    block_sums: BlockSums, data: Any, season: NDArray, wanted: Sequence[int | None], dtype: np.dtype
) -> Any:
    """One row for each season in `wanted`, and NaN for each None. Nothing is rechunked."""
    is_lazy = isinstance(data, da.Array)
    edges = np.cumsum([0, *data.chunks[0]]) if is_lazy else (0, len(data))
    steps = [slice(*pair) for pair in pairwise(edges)]
    touched = [np.unique(season[part]).tolist() for part in steps]
    # For each season, its row in each block that touches it.
    rows = [{b: own.index(one) for b, own in enumerate(touched) if one in own} for one in wanted]
    if not is_lazy:
        whole = block_sums(data, steps[0])
        return np.concatenate(
            [_total(at, data.shape[1:], dtype, *[whole] * len(at)) for at in rows]
        )

    meta = np.empty((0,) * data.ndim, dtype)
    shares = data.map_blocks(
        lambda block, block_id: block_sums(block, steps[block_id[0]]),
        chunks=(tuple(map(len, touched)), *data.chunks[1:]),
        meta=meta,
    )
    # Slicing, summing and stacking would be four tasks a chunk, which cost as much as the sums.
    name = f"seasons-{tokenize(shares, wanted)}"
    tasks: dict[Any, tuple] = {}
    for place in np.ndindex(data.numblocks[1:]):
        shape = [sizes[index] for sizes, index in zip(data.chunks[1:], place, strict=True)]
        for number, at in enumerate(rows):
            blocks = ((shares.name, block, *place) for block in at)
            tasks[name, number, *place] = (partial(_total, at, shape, dtype), *blocks)
    graph = HighLevelGraph.from_collections(name, tasks, [shares])
    return da.Array(graph, name, ((1,) * len(wanted), *data.chunks[1:]), meta=meta)


def _total(
    rows: dict[int, int], shape: Sequence[int], dtype: np.dtype, *blocks: NDArray
) -> NDArray:
    total = np.full((1, *shape), 0 if rows else np.nan, dtype)
    for block, row in zip(blocks, rows.values(), strict=True):
        total += block[row]
    return total
