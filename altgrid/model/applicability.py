"""The area of applicability of Meyer and Pebesma (2021, Methods in Ecology and Evolution 12).

Features are standardised and weighted by importance. A place is applicable if a training row
lies as near to it as held-out rows lay to their training rows, outliers apart.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

_VALUES_AT_A_TIME = 200_000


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

    def is_sound(self, features: int) -> bool:
        return self.scale.shape == self.points.shape[:-1] == (features,)

    def outside(self, columns: Sequence[NDArray]) -> NDArray[np.bool_]:
        """From one (cell, year) or (cell, 1) array for each feature."""
        cells, years = np.broadcast_shapes(*(column.shape for column in columns))
        result = np.empty((cells, years), bool)
        stride = max(1, _VALUES_AT_A_TIME // (years * len(columns)))
        for first in range(0, cells, stride):
            part = slice(first, first + stride)
            scaled = np.empty((len(result[part]), len(columns), years), np.float32)
            for index, column in enumerate(columns):
                np.multiply(column[part], self.scale[index], out=scaled[:, index])
            _beyond_reach(result[part], scaled, self.points, np.float32(self.threshold) ** 2)
        return result


@njit(inline="always")
def _mark_near(
    outside: NDArray, series: NDArray, point: NDArray, reach: np.floating, work: NDArray
) -> int:
    """Clear the years within reach of one training row, and count those still outside."""
    work[:] = 0
    for feature in range(len(point)):
        values, centre = series[feature], point[feature]
        for year in range(len(work)):
            work[year] += (values[year] - centre) * (values[year] - centre)
    left = 0
    for year in range(len(work)):
        outside[year] &= work[year] > reach
        left += outside[year]
    return left


@njit(nogil=True, cache=True)
def _beyond_reach(outside: NDArray, cells: NDArray, points: NDArray, reach: np.floating) -> None:
    """`cells` is (cell, feature, year), and `reach` a squared distance.

    The training row that served the last cell usually serves this one. Failing that, only rows
    within reach of the box around the cell's years are tried.
    """
    work, bound = np.empty(cells.shape[2], np.float32), np.empty(points.shape[1], np.float32)
    zero, last_near = np.float32(0), 0
    for cell in range(len(cells)):
        series, flags = cells[cell], outside[cell]
        flags[:] = True
        left = _mark_near(flags, series, points[:, last_near], reach, work)
        if not left:
            continue
        bound[:] = 0
        for feature in range(len(points)):
            low, high, centres = np.float32(np.inf), np.float32(-np.inf), points[feature]
            for value in series[feature]:
                low, high = value if value < low else low, value if value > high else high
            for row in range(len(bound)):
                gap = max(low - centres[row], centres[row] - high, zero)
                bound[row] += gap * gap
        for row in range(len(bound)):
            if bound[row] <= reach:
                left, last_near = _mark_near(flags, series, points[:, row], reach, work), row
                if not left:
                    break
