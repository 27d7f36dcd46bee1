"""Fitting the heat model: a water content for each cell, and one surface offset for a region."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from enum import IntEnum
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from altgrid.errors import AltgridError
from altgrid.physics.heat.ground import Ground
from altgrid.physics.heat.solver import DEEPEST_TABLE, equilibrium
from altgrid.physics.heat.surface import surface_temperature
from altgrid.physics.heat.yearly import (
    DEFAULT,
    balanced_state,
    first_climate,
    mean_over,
    run_years,
    whole_years,
)

WATER_BOUNDS = (0.02, 0.6)  # m³/m³: from gravel or rock to peat.
MATCH = 0.05  # m. A thaw this near its target matches it.
LARGEST_OFFSET = 10.0  # K

# Warming the ground takes about as much heat as melting this much more ice. With it, the logarithm
# of thaw falls along a nearly straight line with that of water, at about this slope.
_SENSIBLE, _SLOPE = 0.04, -0.75
_SKETCH_YEARS = 4


class Match(IntEnum):
    MATCHED = 0
    TOO_DEEP = 1  # At its nearest, mostly its wettest, the ground thaws deeper than the target.
    TOO_SHALLOW = 2  # At its nearest, mostly its driest, it thaws less.
    MISSING = 3


class Inversion(NamedTuple):
    water: NDArray[np.float32]  # The nearest to a match, where there is none.
    match: NDArray[np.uint8]


def invert_water(
    target: ArrayLike, forcing: NDArray, days: NDArray, ground: Ground, reference: NDArray
) -> Inversion:
    """The water content at which each cell's mean `alt` over the reference years is `target`.

    `forcing` starts with the record's first year, as for `spin_up`, and `reference` marks years of
    it. A year without permafrost counts as a thaw of DEEPEST_TABLE. Cells drop out as they match,
    so give thousands at once to fill batches.
    """
    return _Trial(forcing, days, ground, reference).invert(np.full(len(forcing), target, float))


def fit_offset(
    magt: ArrayLike,
    target: ArrayLike,
    forcing: NDArray,
    days: NDArray,
    ground: Ground,
    reference: NDArray,
    weights: ArrayLike = 1.0,
) -> float:
    """The `Ground.offset` at which the sites' 10 m temperatures have the observed mean.

    The water is inverted anew at each trial, so the thaw still matches. Thaw alone cannot fix the
    offset, since wetter ground hides a warmer surface. Sites whose `magt` is NaN have no say.
    """
    from scipy.optimize import brentq  # Slow to import, and workers never need it.

    observed, targets, weight = (np.full(len(forcing), v, float) for v in (magt, target, weights))

    @cache
    def bias(offset: float) -> float:
        trial = _Trial(forcing, days, replace(ground, offset=offset), reference)
        errors = trial.means(trial.invert(targets).water, slice(None))[1] - observed
        known = ~np.isnan(errors) & (weight > 0)
        if not known.any():
            raise AltgridError("No site has a ground temperature, a thickness and its climate.")
        return float(np.average(errors[known], weights=weight[known]))

    near = far = 0.0
    while bias(near) * bias(far) > 0:
        if abs(far) == LARGEST_OFFSET:
            raise AltgridError(
                f"The modelled ground is {bias(0.0):+.1f} K from the observed temperatures, and no "
                f"surface offset within {LARGEST_OFFSET:g} K closes the gap. Check that they are "
                "in °C, and check the temperature input's elevation and correction."
            )
        step = np.copysign(1.5 * abs(bias(far)) + 0.1, bias(far))
        near, far = far, float(np.clip(far - step, -LARGEST_OFFSET, LARGEST_OFFSET))
    return brentq(bias, near, far, xtol=0.01) if near != far else near


class _Trial:
    """Some cells under their climate, ready to be run with any water content."""

    def __init__(self, forcing: NDArray, days: NDArray, ground: Ground, reference: NDArray) -> None:
        self.ground = ground
        self.surface = surface_temperature(forcing, days, ground, DEFAULT.steps)
        self.reference = reference & whole_years(self.surface)
        self.first = first_climate(self.surface)

    def invert(self, target: NDArray) -> Inversion:
        target = np.maximum(target, 0.01)
        usual = mean_over(self.surface, self.reference).astype(np.float32)
        middling = np.full(len(target), 0.2)
        guess, _ = _search(partial(self._sketch, usual), target, middling, [0, np.inf])
        water, thaw = _search(lambda *at: self.means(*at)[0], target, guess, [0.02] * 8)
        miss = thaw - target
        reasons = [np.isnan(miss), miss > MATCH, miss < -MATCH]
        match = np.select(reasons, [Match.MISSING, Match.TOO_DEEP, Match.TOO_SHALLOW])
        return Inversion(water.astype(np.float32), match.astype(np.uint8))

    def means(self, water: NDArray, cells: NDArray | slice) -> NDArray:
        """Thaw and 10 m temperature over the reference years, as `advance` would give them."""
        columns = self._columns(water, cells)
        state = balanced_state(self.first[cells], columns, DEFAULT)
        table, magt, *_ = run_years(state, self.surface[cells], columns, DEFAULT)
        found = np.stack([np.minimum(table, DEEPEST_TABLE), magt], axis=1)
        return mean_over(found, self.reference[cells]).T

    def _sketch(self, usual: NDArray, water: NDArray, cells: NDArray) -> NDArray:
        """A rough thaw for a twentieth of the cost: a few mean reference years, begun cold."""
        columns = self._columns(water, cells)
        state = equilibrium(self.first[cells], columns, DEFAULT.faces)
        years = np.repeat(usual[cells, :, None], _SKETCH_YEARS, axis=2)
        table = run_years(state, years, columns, DEFAULT)[0, :, -1]
        return np.minimum(table, DEEPEST_TABLE)

    def _columns(self, water: NDArray, cells: NDArray | slice) -> NDArray:
        return replace(self.ground.at(cells), water=water.astype(np.float32)).columns(len(water))


def _search(
    thaw_at: Callable[[NDArray, NDArray], NDArray],
    target: NDArray,
    water: NDArray,
    margins: Sequence[float],
) -> tuple[NDArray, NDArray]:
    """Each cell's water and its expected thaw, by secant steps kept within a shrinking bracket.

    There is at most one run for each margin, a share of the target. A cell within it takes a last
    step without a run to check it. That is free, and leaves no contour on a map where the number
    of runs changes. A cell that never comes so near keeps its best run.
    """
    driest, wettest = np.log(np.add(WATER_BOUNDS, _SENSIBLE))
    x = np.log(water + _SENSIBLE)
    last, last_miss, too_dry, too_wet, best, best_miss = np.full((6, len(x)), np.nan)
    cells = np.flatnonzero(~np.isnan(target + x))
    for margin in margins:
        if not cells.size:
            break
        here = x[cells]
        miss = np.log(np.maximum(thaw_at(np.exp(here) - _SENSIBLE, cells), 1e-3) / target[cells])
        too_dry[cells] = dry = np.where(miss > 0, here, too_dry[cells])
        too_wet[cells] = wet = np.where(miss < 0, here, too_wet[cells])
        with np.errstate(invalid="ignore", divide="ignore"):
            slope = (miss - last_miss[cells]) / (here - last[cells])
        slope = np.where(np.isfinite(slope), np.minimum(slope, -0.1), _SLOPE)
        there = np.clip(here - miss / slope, driest, wettest)
        there = np.where((there < dry) | (there > wet), (dry + wet) / 2, there)
        last[cells], last_miss[cells], x[cells] = here, miss, there

        # The steeper the slope, the nearer a talik is to opening and the less a step is trusted.
        done = ~(np.abs(miss) * np.maximum(-slope, 1) > margin) | (there == here)
        better = done | ~(np.abs(best_miss[cells]) < np.abs(miss))
        step = np.where(done, there - here, 0)
        best[cells[better]] = (here + step)[better]
        best_miss[cells[better]] = (miss + slope * step)[better]
        cells = cells[~done]
    return np.exp(best) - _SENSIBLE, target * np.exp(best_miss)
