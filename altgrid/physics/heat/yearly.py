"""Running columns of ground year by year."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from altgrid.kernels import kernel
from altgrid.physics.heat.ground import Ground
from altgrid.physics.heat.solver import DAY, DEEPEST_TABLE, THINNEST_TALIK, conduct, equilibrium
from altgrid.physics.heat.surface import surface_temperature

SPIN_UP_YEARS = 10  # The first years of a record, whose mean climate the ground starts from.

# The classes of mean annual ground temperature in GB 50324, from cold to warm, and their limits.
TEMPERATURE_CLASSES = ("stable", "basically_stable", "unstable", "extremely_unstable")
CLASS_LIMITS = (-2.0, -1.0, -0.5)


@dataclass(frozen=True)
class Resolution:
    """How finely the equation is solved. A state belongs to the layers that it was made with."""

    layers: int = 24
    steps: int = 24  # In a year.
    tolerance: float = 0.1  # W/m: the error left in the potential, summed over the layers.
    spin_up_cycles: int = 5

    @cached_property
    def faces(self) -> NDArray[np.float32]:
        """The depths in m of the layers' tops, and of the column's bottom."""
        x = np.linspace(0, 1, self.layers + 1)
        return (2 * np.expm1(2 * x + 1.3 * x**6)).astype(np.float32)


DEFAULT = Resolution()


class Years(NamedTuple):
    """What the ground did, as (cell, year). Where an input is missing, the numbers are NaN."""

    alt: NDArray[np.float32]  # m to the permafrost table at its deepest. NaN where `gone`.
    magt: NDArray[np.float32]  # °C, the mean at 10 m.
    talik: NDArray[np.bool_]  # Ground above the permafrost stayed unfrozen all year.
    gone: NDArray[np.bool_]  # There is no permafrost within DEEPEST_TABLE of the surface.
    melted_ice: NDArray[np.float32]  # m of excess ice lost in that year: the thaw settlement.


def spin_up(
    forcing: NDArray, days: NDArray, ground: Ground, resolution: Resolution = DEFAULT
) -> NDArray[np.float32]:
    """The state, as (cell, n), of ground in balance with the first SPIN_UP_YEARS of `forcing`."""
    first = np.s_[..., :SPIN_UP_YEARS]
    surface = surface_temperature(forcing[first], days[first], ground, resolution.steps)
    return balanced_state(first_climate(surface), ground.columns(len(forcing)), resolution)


def advance(
    state: NDArray,
    forcing: NDArray,
    days: NDArray,
    ground: Ground,
    resolution: Resolution = DEFAULT,
) -> tuple[NDArray[np.float32], Years]:
    """The state after the years of `forcing`, and what happened in each.

    A cell's year with a gap in its forcing is NaN, and its ground waits for the next. The excess
    ice may differ from that which `state` was made with, but no other property of the soil may.
    """
    if state.shape != (len(forcing), resolution.layers + 1):
        raise ValueError(f"A state of shape {state.shape} does not fit these cells and layers.")
    state = np.array(state, np.float32, order="C")
    surface = surface_temperature(forcing, days, ground, resolution.steps)
    table, magt, talik, melted = run_years(state, surface, ground.columns(len(state)), resolution)
    gone = table >= DEEPEST_TABLE
    table[gone] = np.nan
    return state, Years(table, magt, (talik > THINNEST_TALIK) & ~gone, gone, melted)


def deepest_thaw(state: NDArray) -> NDArray[np.float32]:
    """The depth in m to which each cell has ever thawed. No excess ice is left above it."""
    return state[:, -1]


def temperature_class(magt: ArrayLike) -> NDArray[np.uint8]:
    """1 to 4 for the TEMPERATURE_CLASSES, and 0 for NaN. A limit belongs to the warmer class."""
    magt = np.asarray(magt)
    warmer = sum((magt >= limit).view(np.uint8) for limit in CLASS_LIMITS)
    return np.where(np.isnan(magt), 0, 1 + warmer).astype(np.uint8)


def whole_years(surface: NDArray) -> NDArray[np.bool_]:
    """Which years have no gap, as (cell, year)."""
    return ~np.isnan(surface.sum(axis=1))


def first_climate(surface: NDArray) -> NDArray[np.float32]:
    """The mean year that the ground starts from."""
    first = np.ascontiguousarray(surface[..., :SPIN_UP_YEARS])
    return mean_over(first, whole_years(first)).astype(np.float32)


@kernel
def mean_over(values: NDArray, years: NDArray) -> NDArray:
    """The means of (cell, n, year) values over the marked (cell, year), as (cell, n)."""
    means = np.zeros(values.shape[:2])
    for cell in range(len(values)):
        count = 0
        for year in range(values.shape[2]):
            if years[cell, year]:
                count += 1
                for n in range(values.shape[1]):
                    means[cell, n] += values[cell, n, year]
        for n in range(values.shape[1]):
            means[cell, n] /= count
    return means


def balanced_state(year: NDArray, columns: NDArray, resolution: Resolution) -> NDArray[np.float32]:
    """The state after a (cell, step) surface temperature has repeated for ever."""
    state = equilibrium(year, columns, resolution.faces)
    cycles = np.repeat(year[:, :, None], resolution.spin_up_cycles, axis=2)
    run_years(state, cycles, columns, resolution)
    return state


def run_years(
    state: NDArray, surface: NDArray, columns: NDArray, resolution: Resolution
) -> NDArray[np.float32]:
    """The solver's yearly results, under a surface whose steps divide each year equally."""
    settings = resolution.faces, resolution.tolerance, 365.25 * DAY / surface.shape[1]
    return conduct(state, surface, columns, *settings, np.empty(0))[0]
