"""Distances between places."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from altgrid.grid import EARTH_RADIUS_KM
from altgrid.kernels import kernel
from altgrid.simd import LANES, load, pick_above, repeat, store

_MOST_COMPARED = 5000


def to_space(lat: ArrayLike, lon: ArrayLike) -> NDArray[np.float64]:
    """(place, 3) in km. Straight lines between these are within 0.1 % of true up to 1,000 km."""
    north, east = np.radians(np.asarray(lat, float)), np.radians(np.asarray(lon, float))
    across = np.cos(north)
    return EARTH_RADIUS_KM * np.stack(
        [across * np.cos(east), across * np.sin(east), np.sin(north)], -1
    )


def nearest(points: ArrayLike, others: ArrayLike) -> NDArray[np.float32]:
    """From each row of `points` to the nearest row of `others`, in any number of dimensions."""
    by_axis = np.asarray(points, np.float32).T
    if len(np.asarray(others)) > _MOST_COMPARED:
        from scipy.spatial import KDTree  # Slow to import, and slower than the kernel for few.

        km, known = np.full(by_axis.shape[1], np.inf, np.float32), np.isfinite(by_axis).all(axis=0)
        km[known] = KDTree(others).query(by_axis.T[known])[0]
        return km
    padded = np.zeros((len(by_axis), -(-by_axis.shape[1] // LANES) * LANES), np.float32)
    padded[:, : by_axis.shape[1]] = by_axis
    least = np.empty(padded.shape[1], np.float32)
    _least_squared(padded, np.array(others, np.float32, order="C"), least)
    return np.sqrt(least[: by_axis.shape[1]])


@kernel
def _least_squared(points: NDArray, others: NDArray, least: NDArray) -> None:
    """With explicit vectors, whose sums stay in registers. Plain loops are slower."""
    zero = np.float32(0)
    for first in range(0, len(least), LANES):
        best = repeat(np.float32(np.inf))
        for other in range(len(others)):
            squared = repeat(zero)
            for axis in range(len(points)):
                gap = load(points, axis * len(least) + first) - repeat(others[other, axis])
                squared += gap * gap
            best = pick_above(best - squared, zero, squared, best)
        store(least, first, best)
