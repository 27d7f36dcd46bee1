"""From monthly or daily forcing to the ground's surface temperature at the solver's steps."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from altgrid.errors import AltgridError
from altgrid.kernels import kernel
from altgrid.physics.heat.ground import Ground
from altgrid.simd import FEW, few, load_few, pick_above, span, store_few

COLDEST, WARMEST = -90.0, 60.0  # °C, of the forcing.


def check_forcing(forcing: NDArray) -> None:
    outside = (forcing < COLDEST) | (forcing > WARMEST)
    if outside.any():
        raise AltgridError(
            f"A temperature of {forcing[outside][0]:g} °C cannot drive the heat model, which "
            f"takes {COLDEST:g} to {WARMEST:g} °C. Check the input's units and its fill value."
        )


def surface_temperature(forcing: NDArray, days: NDArray, ground: Ground, steps: int) -> NDArray:
    """Means over equal parts of each year, as (cell, step, year), with offset and n-factors."""
    if len(days) < 12:
        raise AltgridError(
            "The heat model needs the yearly wave of temperature. Give monthly or daily inputs."
        )
    if forcing.shape[1:] != days.shape:
        raise ValueError(f"The forcing is {forcing.shape} and its days are {days.shape}.")
    check_forcing(forcing)
    weights = np.stack([_weights(tuple(year), steps) for year in days.T.tolist()], axis=-1)
    weights = np.pad(weights, [(0, 0), (0, 0), (0, -days.shape[1] % FEW)])
    used, parts = np.nonzero(weights.any(axis=2))
    terms = np.searchsorted(used, np.arange(steps + 1)), parts.copy(), weights[used, parts]
    factors = np.empty((len(forcing), 3), np.float32)
    factors[:, 0], factors[:, 1], factors[:, 2] = ground.offset, ground.thawing_n, ground.freezing_n
    surface = np.empty((len(forcing), steps, days.shape[1]), np.float32)
    forcing, lengths = (
        np.ascontiguousarray(forcing, np.float32),
        np.ascontiguousarray(days, np.float32),
    )
    _resample(surface, forcing, lengths, factors, *terms)
    return surface


@lru_cache(maxsize=32)
def _weights(days: tuple[float, ...], steps: int) -> NDArray[np.float32]:
    """Each step's mean as a weighted sum of one year's months or days, as (step, month or day)."""
    edges = np.cumsum([0, *days]) / sum(days)
    bounds = np.linspace(0, 1, steps + 1)
    if len(days) == 12:
        integrals = _smooth_integrals(edges, bounds)
    else:
        integrals = np.clip(bounds[:, None] - edges[:-1], 0, np.diff(edges))
    means = np.diff(integrals, axis=0) * steps
    # A mean flattens the wave. This restores the value at mid-step, and keeps the year's mean.
    curvature = np.roll(means, 1, axis=0) - 2 * means + np.roll(means, -1, axis=0)
    return (means - curvature / 24).astype(np.float32)


def _smooth_integrals(edges: NDArray, times: NDArray) -> NDArray:
    """Integrals up to `times` of the smoothest curve with given monthly means, as (time, month).

    The curve is a parabola in each month, and joins the next without a kink. December joins the
    same year's January, so that a year needs no other.
    """
    lengths, unit = np.diff(edges), np.eye(12)
    earlier, later = np.roll(unit, 1, axis=0), np.roll(unit, -1, axis=0)
    own = unit / lengths[:, None]
    joins = 2 * (own + earlier @ own @ later) + own @ later + earlier @ own
    at_start = np.linalg.solve(joins, 3 * (own + earlier @ own))
    x = np.clip((times[:, None] - edges[:-1]) / lengths, 0, 1)
    return (
        lengths * x**2 * (3 - 2 * x)
        + (lengths * x * (1 - x) ** 2) @ at_start
        - (lengths * x**2 * (1 - x)) @ later @ at_start
    )


@kernel
def _resample(
    surface: NDArray,
    forcing: NDArray,
    days: NDArray,
    factors: NDArray,
    starts: NDArray,
    parts: NDArray,
    weights: NDArray,
) -> None:
    """A step sums the terms from its start to the next, each a month or day and its yearly weights.

    The n-factors apply at the finer of the two resolutions: to days, but not to whole months.
    """
    cells, steps, years = surface.shape
    zero, daily = np.float32(0), len(days) > 12
    shifted = np.empty(len(days) * FEW, np.float32)
    for cell in range(cells):
        offset, thawing, freezing = factors[cell, 0], few(factors[cell, 1]), factors[cell, 2]
        for year in range(0, years, FEW):
            count = years - year
            for part in range(len(days)):
                values = load_few(forcing, (cell * len(days) + part) * years + year, count) + offset
                if daily:
                    values = values * pick_above(values, zero, thawing, freezing)
                length = load_few(days, part * years + year, count)
                shifted[span(part * FEW, FEW)] = pick_above(length, zero, values, zero)
            for step in range(steps):
                mean = few(zero)
                for term in range(starts[step], starts[step + 1]):
                    weight = weights[span(term * weights.shape[1] + year, FEW)]
                    mean += weight * shifted[span(parts[term] * FEW, FEW)]
                if not daily:
                    mean = mean * pick_above(mean, zero, thawing, freezing)
                store_few(surface, (cell * steps + step) * years + year, count, mean)
