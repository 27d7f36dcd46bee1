"""Thawing and freezing degree days from daily or monthly mean temperatures.

A month whose mean is near 0 °C has days on both sides of it. Its days are taken to follow a
triangular distribution about the mean, with standard deviation `spread`, for which the expected
degree days have a closed form. A spread of 0 is the plain sum, which is exact for daily input.
"""

import numpy as np
from numba import njit
from numpy.typing import NDArray

DAILY_SPREAD = 3.0  # K

_ZERO = np.float32(0)


@njit(inline="always")
def _triangle(spread: float) -> tuple[np.float32, np.float32]:
    """Half its width, and the factor of the cubic in `_warmth`."""
    return np.float32(spread * np.sqrt(6)), np.float32(1 / (36 * spread**2) if spread else 0)


@njit(inline="always")
def _warmth(mean: np.float32, half_width: np.float32, factor: np.float32) -> np.float32:
    """The expected excess of one day over 0 °C. NaN stays NaN."""
    overlap = half_width - abs(mean)
    overlap = _ZERO if overlap < 0 else overlap
    return (_ZERO if mean < 0 else mean) + overlap * overlap * overlap * factor


@njit(nogil=True, cache=True)
def season_sums(
    temperature: NDArray, days: NDArray, season: NDArray, zero: float, sign: int, spread: float
) -> NDArray:
    """Degree days (season, cell) of a (time, cell) array: above `zero` if `sign` is 1, else below.

    `season` numbers each time step's season, rising from 0.
    """
    half_width, factor = _triangle(spread)
    as_input = temperature.dtype.type
    total = np.zeros((season[-1] + 1, temperature.shape[1]), temperature.dtype)
    for step in range(temperature.shape[0]):
        means, sums, length = temperature[step], total[season[step]], as_input(days[step])
        for cell in range(means.size):
            degrees = as_input(sign) * (means[cell] - as_input(zero))
            sums[cell] += length * _warmth(degrees, half_width, factor)
    return total


@njit(nogil=True, cache=True)
def half_year_sums(temperature: NDArray, days: NDArray, july: int, spread: float) -> NDArray:
    """Thawing and freezing degree days of each half year, the second starting at step `july`.

    Takes (cell, step, year) in °C with `days` as (step, year), and returns (2, cell, 2, year).
    A step of no days is left out, whatever it holds.
    """
    half_width, factor = _triangle(spread)
    cells, steps, years = temperature.shape
    total = np.zeros((2, cells, 2, years), np.float32)
    for cell in range(cells):
        for step in range(steps):
            half = int(step >= july)
            thawing, freezing = total[0, cell, half], total[1, cell, half]
            means, lengths = temperature[cell, step], days[step]
            for year in range(years):
                mean, length = means[year], lengths[year]
                mean = mean if length > 0 else _ZERO
                thawing[year] += length * _warmth(mean, half_width, factor)
                freezing[year] += length * _warmth(-mean, half_width, factor)
    return total
