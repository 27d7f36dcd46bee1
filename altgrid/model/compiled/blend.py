"""A weighted CatBoost and Extra Trees pair, ready for the map."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

from altgrid.model.compiled.forest import Forest, add_forest
from altgrid.lanes import LANES, aligned
from altgrid.model.compiled.oblivious import Oblivious, add_oblivious

_ROWS_AT_A_TIME = 32_768


@dataclass(frozen=True)
class CompiledBlend:
    boosted: Oblivious
    forest: Forest

    @classmethod
    def from_estimators(
        cls, catboost: Any, forest: Any, weights: Sequence[float]
    ) -> "CompiledBlend":
        return cls(
            Oblivious.from_estimator(catboost, weights[0]),
            Forest.from_estimator(forest, weights[1]),
        )

    def predict(self, features: Sequence[NDArray]) -> NDArray[np.float32]:
        """From one (cell, year) or (cell, 1) array for each feature; NaN where any is missing.

        Any order of cells gives the same values. Neighbours side by side give them fastest.
        """
        if len(features) != len(self.boosted.borders):
            raise ValueError(f"Expected {len(self.boosted.borders)} features, not {len(features)}.")
        cells, years = np.broadcast_shapes(*(values.shape for values in features))
        result = np.empty((cells, years), np.float32)
        stride = max(1, _ROWS_AT_A_TIME // years)
        room = _room(-(-stride * years // LANES), len(features))
        trees, unit = self.boosted.in_whole_units()
        for first in range(0, cells, stride):
            part = result[first : first + stride].reshape(-1)
            blocks = room[: -(-len(part) // LANES)]
            total = np.full(len(blocks) * LANES, self.boosted.start + self.forest.start, np.float32)
            for index, values in enumerate(features):
                rows = np.broadcast_to(values[first : first + stride], (len(part) // years, years))
                _pack(np.array(rows, np.float32, order="C").reshape(-1), blocks, index, total)
            add_oblivious(total, blocks, self.boosted.borders, trees, unit)
            add_forest(total, blocks, *self.forest[:-1])
            part[:] = total[: len(part)]
        return result


@njit(cache=True)
def _room(blocks: int, features: int) -> NDArray:
    return aligned(blocks * features * LANES, np.float32).reshape(blocks, features, LANES)


@njit(nogil=True, cache=True)
def _pack(values: NDArray, blocks: NDArray, feature: int, total: NDArray) -> None:
    """Deal one feature out to blocks of 64 rows, and make `total` NaN where it is missing.

    A block is one cell's years, or close neighbours' if there are few years. Spare lanes repeat
    the last row.
    """
    for block in range(len(blocks)):
        lanes, start = blocks[block, feature], block * LANES
        source, sums = values[start : start + LANES], total[start : start + LANES]
        for lane in range(len(source)):
            lanes[lane] = source[lane]
            sums[lane] += source[lane] - source[lane]
        lanes[len(source) :] = source[-1]
