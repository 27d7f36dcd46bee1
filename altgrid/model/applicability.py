"""Where a model's held-out scores can be expected to hold.

The main test is the area of applicability of Meyer and Pebesma (2021, Methods in Ecology and
Evolution 12). Features are standardised and weighted by importance. A place is applicable if a
training row lies as near to it as held-out rows lay to their training rows, outliers apart.
"""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from altgrid.kernels import kernel
from altgrid.model.compiled.blocks import Blocks
from altgrid.model.sphere import nearest
from altgrid.simd import EVERY_LANE, LANES, above, extremes, first_set, load, positive, repeat

FARTHEST_KM = 250.0  # From the nearest measurement.

_NORMAL_MARGIN, _YEARLY_MARGIN = 25.0, 150.0  # K day. The second is about 1 K for a whole summer.


class Climate(NamedTuple):
    """The least and the greatest degree days that training saw, with a margin."""

    normals: NDArray[np.float32]  # (2, kind): thawing and freezing
    anomalies: NDArray[np.float32]  # Of a year's thawing degree days from their normal.

    @classmethod
    def fit(cls, normals: NDArray, anomalies: NDArray) -> "Climate":
        def widened(values: NDArray, margin: float) -> NDArray:
            return np.array([values.min(axis=0) - margin, values.max(axis=0) + margin], "f4")

        return cls(widened(normals, _NORMAL_MARGIN), widened(anomalies, _YEARLY_MARGIN))

    def is_foreign(self, normals: Sequence[NDArray]) -> NDArray[np.bool_]:
        """From the thawing and the freezing normal."""
        kinds = zip(normals, *self.normals, strict=True)
        return np.logical_or(*((normal < low) | (normal > high) for normal, low, high in kinds))

    def is_beyond(self, ddt: NDArray, normal: NDArray) -> NDArray[np.bool_]:
        return (ddt < normal + self.anomalies[0]) | (ddt > normal + self.anomalies[1])


class Applicability(NamedTuple):
    scale: NDArray[np.float32]  # (feature,)
    points: NDArray[np.float32]  # (feature, training row), scaled
    threshold: NDArray[np.float32]

    @classmethod
    def fit(
        cls, values: NDArray, importance: NDArray, folds: Iterable[tuple[NDArray, NDArray]]
    ) -> "Applicability":
        """The published index divides every distance by one constant, which cancels here."""
        from scipy.spatial import KDTree  # Builds need only `outside`, and start sooner without.

        spread = values.std(axis=0, ddof=1, dtype=float)
        varies = np.ptp(values, axis=0) > 1e-5 * np.abs(values).max(axis=0)
        scale = np.divide(importance, spread, out=np.zeros(len(spread)), where=varies)
        scaled = values.astype(np.float32) * scale.astype(np.float32)
        held_out = np.concatenate([KDTree(scaled[a]).query(scaled[b])[0] for a, b in folds])
        low, high = np.quantile(held_out, [0.25, 0.75])
        threshold = min(high + 1.5 * (high - low), held_out.max())
        points = np.unique(scaled, axis=0).T.copy()
        return cls(scale.astype(np.float32), points, np.array(threshold, np.float32))

    def is_sound(self, _: int) -> bool:
        return self.scale.shape == self.points.shape[:-1] and self.points.size > 0

    def dissimilarity(self, values: NDArray) -> NDArray[np.float32]:
        """Of each row of (row, feature) `values`: above 1 outside the area."""
        self._require(values.shape[1])
        return nearest(values * self.scale, self.points.T) / max(float(self.threshold), 1e-6)

    def _require(self, features: int) -> None:
        if features != len(self.scale):  # The kernels check no index.
            raise ValueError(f"Expected {len(self.scale)} features, not {features}.")

    def outside(self, blocks: Blocks) -> NDArray[np.bool_]:
        """By row. One with a missing feature is not outside."""
        self._require(blocks.values.shape[1])
        reach = np.float32(self.threshold) ** 2
        far = np.full(len(blocks.values), EVERY_LANE)
        _reach(blocks, self.scale, self.points, reach, np.empty_like(self.points[0]), far)
        return np.unpackbits(far.view(np.uint8), bitorder="little").view(bool) & (blocks.gaps == 0)


@kernel
def _reach(
    blocks: Blocks, scale: NDArray, points: NDArray, reach: Any, to_group: NDArray, far: NDArray
) -> None:
    """Clear the bits in `far` of the rows within `reach`, a squared distance, of a training row.

    A training row is tried on a block only if it reaches the group's box and then the block's.
    """
    (values, low, high, _), (features, rows), zero = blocks, points.shape, np.float32(0)

    def scaled(array: NDArray, first: Any, feature: int) -> Any:
        return load(array, (first * features + feature) * LANES) * repeat(scale[feature])

    row = 0  # The one that finished the last group usually serves most of the next.
    for group in range(len(low)):
        for each in range(rows):
            to_group[each] = 0
        for feature in range(features):
            least, _ = extremes(scaled(low, group, feature))
            _, most = extremes(scaled(high, group, feature))
            for each in range(rows):
                gap = max(least - points[feature, each], points[feature, each] - most, zero)
                to_group[each] += gap * gap
        pending = EVERY_LANE
        for _ in range(rows):
            if not to_group[row] > reach:
                distance = repeat(zero)
                for feature in range(features):
                    centre = repeat(points[feature, row])
                    gaps = positive(scaled(low, group, feature) - centre)
                    gaps += positive(centre - scaled(high, group, feature))
                    distance += gaps * gaps
                near = pending & ~above(distance, reach)
                while near:
                    lane, near = first_set(near)
                    block, distance = group * LANES + np.intp(lane), repeat(zero)
                    for feature in range(features):
                        gaps = scaled(values, block, feature) - repeat(points[feature, row])
                        distance += gaps * gaps
                    far[block] &= above(distance, reach)
                    pending ^= np.uint64(far[block] == 0) << lane
                if not pending:
                    break
            row = row + 1 if row + 1 < rows else 0
