"""A weighted CatBoost and Extra Trees pair, ready for the map."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

from altgrid.model.compiled.forest import Forest, add_forest
from altgrid.model.compiled.lanes import LANES
from altgrid.model.compiled.oblivious import Oblivious, add_oblivious

_ROWS_AT_A_TIME = 16_384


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
        result: NDArray = np.empty(
            np.broadcast_shapes(*(values.shape for values in features)), np.float32
        )
        years = result.shape[1]
        stride = LANES * max(1, _ROWS_AT_A_TIME // (LANES * years))
        for first in range(0, len(result), stride):
            part = result[first : first + stride]
            blocks = np.empty((-(-len(part) // LANES), years, len(features), LANES), np.float32)
            missing = np.zeros(part.shape, bool)
            for index, values in enumerate(features):
                _pack(
                    values[first : first + stride].astype(np.float32, order="C"),
                    blocks,
                    index,
                    missing,
                )
            blocks = blocks.reshape(-1, len(features), LANES)
            total = np.full(
                (len(blocks), LANES), self.boosted.start + self.forest.start, np.float32
            )
            add_oblivious(total, blocks, *self.boosted[:-1])
            add_forest(total, blocks, *self.forest[:-1])
            part[:] = total.reshape(-1, years, LANES).swapaxes(1, 2).reshape(-1, years)[: len(part)]
            part[missing] = np.nan
        return result


@njit(nogil=True, cache=True)
def _pack(values: NDArray, blocks: NDArray, feature: int, missing: NDArray) -> None:
    """Lay one feature out as 64 cells of one year. Spare lanes repeat the last cell."""
    for group in range(blocks.shape[0]):
        for lane in range(LANES):
            cell = min(group * LANES + lane, len(values) - 1)
            for year in range(blocks.shape[1]):
                value = values[cell, min(year, values.shape[1] - 1)]
                blocks[group, year, feature, lane] = value
                missing[cell, year] |= np.isnan(value)
