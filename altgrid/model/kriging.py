"""Simple kriging of a model's residuals, which draws the map smoothly toward measurements."""

from collections.abc import Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from altgrid.kernels import kernel

_RANGES_KM, _NUGGETS = (12.5, 25, 50, 100, 200, 400), (0.25, 0.5, 1, 2, 4)
# Solving takes the cube of the count, so many places are averaged, and fitted strip by strip.
_MOST_PLACES, _PLACES_IN_A_STRIP, _MOST_STRIPS = 2000, 300, 5
_PLACES_IN_CACHE = 512


class Residuals(NamedTuple):
    places: NDArray  # (place, 3), as from `to_space`
    values: NDArray
    noise: NDArray  # Each one's multiple of the nugget.

    def part(self, which: NDArray) -> "Residuals":
        return Residuals(*(array[which] for array in self))

    def thinned(self) -> "Residuals":
        box, km = np.arange(len(self.values)), 2.0
        while box.max() >= _MOST_PLACES:
            box, km = np.unique(self.places // km, axis=0, return_inverse=True)[1], 1.5 * km
        precision = np.bincount(box, 1 / self.noise)
        *axes, values = (
            np.bincount(box, each / self.noise) / precision
            for each in (*self.places.T, self.values)
        )
        return Residuals(np.stack(axes, axis=1), values, 1 / precision)


def _spherical(scaled: Any) -> Any:
    """The correlation at a distance that is given as a share of the range."""
    h = np.minimum(scaled, np.float32(1))
    return np.float32(1) - h * (np.float32(1.5) - np.float32(0.5) * h * h)


_compiled_spherical = njit(inline="always")(_spherical)


class Variogram(NamedTuple):
    """A spherical one. The nugget is a multiple of the sill, whose size kriging does not need."""

    range_km: float
    nugget: float

    @classmethod
    def fit(
        cls, residuals: Residuals, unseen: NDArray, weight: NDArray, groupings: Sequence[NDArray]
    ) -> "Variogram":
        """The candidate that best predicts each group of places from the others.

        What it must predict is `unseen`: the residuals of a model that had not seen those places.
        """
        order = np.argsort(residuals.places[:, np.ptp(residuals.places, axis=0).argmax()])
        strips = np.array_split(order, -(-len(order) // _PLACES_IN_A_STRIP))
        candidates = [cls(*pair) for pair in product(_RANGES_KM, _NUGGETS)]
        errors = np.zeros(len(candidates))
        for strip in strips[:: -(-len(strips) // _MOST_STRIPS)]:
            known = residuals.part(strip)
            km = _distances(known.places)
            precisions = np.linalg.inv([each.covariance(km, known.noise) for each in candidates])
            weighted = (precisions @ known.values)[..., None]
            for groups in groupings:
                # A precision matrix gives every left-out group's error in one step.
                within = precisions * (groups[strip, None] == groups[strip])
                missed = np.linalg.solve(within, weighted)[..., 0]
                errors += (unseen[strip] - known.values + missed) ** 2 @ weight[strip]
        return candidates[errors.argmin()]

    def covariance(self, km: NDArray, noise: NDArray) -> NDArray:
        return _spherical(km / self.range_km) + np.diag(self.nugget * noise)

    def unknown_share(self, km: NDArray) -> NDArray:
        """Of a new residual's variance, where the nearest known one is `km` away."""
        return 1 - (_spherical(km / self.range_km) / (1 + self.nugget)) ** 2


def _distances(places: NDArray) -> NDArray:
    return np.sqrt(sum((axis[:, None] - axis) ** 2 for axis in places.T))


class Kriging(NamedTuple):
    places: NDArray[np.float32]
    weights: NDArray[np.float32]
    parameters: NDArray[np.float64]  # Of the variogram.

    @classmethod
    def fit(cls, residuals: Residuals, variogram: Variogram) -> "Kriging":
        places, values, noise = residuals.thinned()
        weights = np.linalg.solve(variogram.covariance(_distances(places), noise), values)
        return cls(places.astype("f4"), weights.astype("f4"), np.array(variogram, float))

    @property
    def variogram(self) -> Variogram:
        return Variogram(*self.parameters.tolist())

    def is_sound(self, _: int) -> bool:
        return self.places.shape == (*self.weights.shape, 3) and self.parameters.shape == (2,)

    def at(self, places: NDArray) -> NDArray[np.float32]:
        """The expected residual, which is 0 far from every measurement."""
        by_axis = np.array(places.T, np.float32, order="C")
        per_km = np.float32(1 / self.variogram.range_km)
        totals = np.zeros(len(places), np.float32)
        _add_covariances(totals, by_axis, self.places, self.weights, per_km)
        return totals


@kernel
def _add_covariances(
    totals: NDArray, places: NDArray, known: NDArray, weights: NDArray, per_km: np.float32
) -> None:
    for first in range(0, len(totals), _PLACES_IN_CACHE):
        total = totals[first : first + _PLACES_IN_CACHE]
        x, y, z = places[0][first:], places[1][first:], places[2][first:]
        for place, weight in enumerate(weights):
            a, b, c = known[place, 0], known[place, 1], known[place, 2]
            for i in range(len(total)):
                dx, dy, dz = x[i] - a, y[i] - b, z[i] - c
                km = np.sqrt(dx * dx + dy * dy + dz * dz)
                total[i] += weight * _compiled_spherical(km * per_km)
