"""A weighted CatBoost and Extra Trees pair, ready for the map."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from altgrid.kernels import kernel
from altgrid.model.compiled.blocks import Blocks, over_blocks
from altgrid.model.compiled.forest import CodedForest, Forest
from altgrid.model.compiled.oblivious import Oblivious, WholeOblivious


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
        """From one (cell, year) or (cell, 1) array for each feature; NaN where any is missing."""
        return over_blocks(features, self.of_blocks)[0]

    def of_blocks(self, blocks: Blocks) -> NDArray[np.float32]:
        boosted, forest = self.boosted, self.forest
        if (features := blocks.values.shape[1]) != len(boosted.borders):
            raise ValueError(f"Expected {len(boosted.borders)} features, not {features}.")
        whole, coded = self._for_kernels
        total, units = blocks.gaps.copy(), (whole.unit, float(forest.unit))
        start = float(boosted.start + forest.start)
        _add_members(total, whole.sums(blocks), coded.sums(blocks), *units, start)
        return total

    @cached_property
    def _for_kernels(self) -> tuple[WholeOblivious, CodedForest]:
        return WholeOblivious.of(self.boosted), CodedForest.of(self.forest)


@kernel
def _add_members(
    total: NDArray, first: NDArray, second: NDArray, unit: float, second_unit: float, start: float
) -> None:
    for row in range(len(total)):
        total[row] += np.float32(first[row] * unit + second[row] * second_unit + start)
