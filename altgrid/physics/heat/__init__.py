"""Heat flow through columns of freezing and thawing ground, on plain arrays.

    ground = Ground(offset=fit_offset(...))
    water, match = invert_water(target, forcing, days, ground, reference)
    ground = replace(ground, water=water)
    state = spin_up(forcing, days, ground)
    state, years = advance(state, forcing, days, ground)

Forcing is in °C as (cell, step, year), with 12 or 366 steps whose lengths are `days`, as
(step, year). A step of no days is ignored. Cells are computed in batches, so give many at once.
"""

from altgrid.physics.heat.ground import Ground
from altgrid.physics.heat.inversion import WATER_BOUNDS, Match, fit_offset, invert_water
from altgrid.physics.heat.solver import DEEPEST_TABLE
from altgrid.physics.heat.yearly import (
    CLASS_LIMITS,
    SPIN_UP_YEARS,
    TEMPERATURE_CLASSES,
    Resolution,
    Years,
    advance,
    deepest_thaw,
    spin_up,
    temperature_class,
)

__all__ = [
    "CLASS_LIMITS",
    "DEEPEST_TABLE",
    "SPIN_UP_YEARS",
    "TEMPERATURE_CLASSES",
    "WATER_BOUNDS",
    "Ground",
    "Match",
    "Resolution",
    "Years",
    "advance",
    "deepest_thaw",
    "fit_offset",
    "invert_water",
    "spin_up",
    "temperature_class",
]
