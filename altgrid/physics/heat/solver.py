"""Heat conduction with phase change, in many columns of ground at once.

The unknown of each layer is its enthalpy, in MJ/m³. It is 0 where the free water is all ice at
0 °C, and equals the latent heat where that ice has just melted. Heat flows down the gradient of
Kirchhoff's potential, the temperature times the thawed or frozen conductivity, so the conductances
between layers are pure geometry. Time steps are BDF2, each solved by Newton's method. Every
iterate conserves energy.

Columns are computed in batches, one in each lane of a few vector registers. Lanes never mix, and
one that has converged stands still, so no column depends on the others in its batch.
"""

import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from altgrid.kernels import helper, kernel
from altgrid.simd import (
    absolute,
    align_stack,
    aligned,
    extremes,
    floats_in_a_register,
    maximum,
    minimum,
    multiply_add,
    pick_above,
    span,
    sqrt,
)

# Elimination waits for a division in each layer, and four registers' worth of columns fill that
# time. More would not stay in the first-level cache.
LANES = 4 * floats_in_a_register()
_PART = LANES // 2  # Other loops take fewer at a time, so that their values stay in registers.

MAGT_DEPTH = 10.0  # m
DEEPEST_TABLE = 15.0  # m. Frozen ground that lies wholly below is relict, and counts as gone.
THINNEST_TALIK = 0.1  # m
# m. A cold year can leave a lens of frost in a talik that lasts for a summer or two. If it counted,
# the table would jump up by metres and back.
THINNEST_PERMAFROST = 1.0
DAY = 86400 / 1e6  # In millions of seconds, to go with MJ.

_HALF_FROZEN = np.float32(1.0)  # K below 0 °C at which half of the bound water is ice.
_THAWED = 0.98  # A talik shut in by frost cools to 0 °C, and then holds traces of ice.
_MOST_ITERATIONS = 30
# These place the front within a layer. They are fitted to runs with 300 layers, not to any data.
_SETTLING_TIME, _LEAD, _LAG, _BULGE = map(np.float32, (0.45, 1.75, 0.2, 0.37))
_ZERO, _THIRD, _HALF, _ONE, _TWO = map(np.float32, (0, 1 / 3, 0.5, 1, 2))

COLUMN = np.dtype(
    [
        (name, np.float32)
        for name in (
            "thawed_conductivity",
            "frozen_conductivity",
            "thawed_capacity",
            "frozen_capacity",
            "latent",  # Of the free water.
            "bound_latent",
            "excess_latent",  # What the ice-rich layer has besides.
            "excess_ice",
            "ice_top",
            "ice_bottom",
            "geothermal_flux",
            "known",
        )
    ]
)


def _by_lane(*names: str) -> np.dtype:
    """Records give LLVM fixed offsets and lengths, which separate arrays would not."""
    return np.dtype([(name, np.float32, LANES) for name in names])


_LAYER = _by_lane(
    "enthalpy",
    "previous",  # A step ago.
    "unforced",  # What BDF2 would make it if no heat flowed.
    "latent",
    "potential",
    "rise",  # The potential's slope against enthalpy is rise / run, until `_eliminate`.
    "run",
    "gain",
    "most",  # Enthalpy, in the year.
    "least",
)
_BATCH = _by_lane(
    "thawed_conductivity",
    "frozen_conductivity",
    "thawed_diffusivity",
    "latent",
    "scale",  # These four are explained in `_Soil`.
    "linear",
    "constant",
    "rise",
    "geothermal_flux",
    "surface",  # Its potential.
    "error",
    "summer",  # The surface's highest potential in the year.
    "magt",  # The year's mean potential at MAGT_DEPTH.
)
# A layer's enthalpy gains, in a step, `above` times the potential over it and `below` times that
# under it, less `own` times its own. `echo` is its `above` times the upper layer's `below`.
_COUPLING = np.dtype([(name, np.float32) for name in ("above", "below", "own", "echo")])

_LAYER_BYTES, _BATCH_BYTES = _LAYER.itemsize, _BATCH.itemsize

# These functions allocate nothing, so they are spared the atomic counting of references.
_inline = partial(helper, forceinline=True, _nrt=False)


class _Soil(NamedTuple):
    """Some lanes' constants, as `_load_soil` computes them.

    At t kelvin below 0 °C, a share t / (t + _HALF_FROZEN) of the bound water is ice. That makes
    the potential of frozen ground the root of a quadratic. At an enthalpy h it is b - r, where
    b = linear + scale h and r² = b² + constant h. Its slope is (rise - scale (b - r)) / r.
    """

    scale: Any
    linear: Any
    constant: Any
    rise: Any
    thawed_diffusivity: Any


@_inline
def _soil(batch: Any, at: Any) -> _Soil:
    frozen = batch.scale[at], batch.linear[at], batch.constant[at], batch.rise[at]
    return _Soil(*frozen, batch.thawed_diffusivity[at])


@_inline
def _quadratic(enthalpy: Any, soil: _Soil) -> tuple:
    """The b and r of `_Soil`. From an enthalpy of 0 upward they are exactly equal."""
    cold = pick_above(_ZERO, enthalpy, enthalpy, _ZERO)
    b = multiply_add(soil.scale, cold, soil.linear)
    return b, sqrt(multiply_add(b, b, soil.constant * cold))


@_inline
def _linearise(layer: Any, at: Any, enthalpy: Any, quadratic: tuple, soil: _Soil) -> Any:
    """Set and return the potential. Its slope is set as a rise and a run, to save a division."""
    b, run = quadratic
    frozen, warmth = b - run, enthalpy - layer.latent[at]
    frozen_rise = pick_above(_ZERO, enthalpy, multiply_add(-soil.scale, frozen, soil.rise), _ZERO)
    diffusivity = pick_above(_ZERO, warmth, _ZERO, soil.thawed_diffusivity)
    layer.rise[at], layer.run[at] = multiply_add(diffusivity, run, frozen_rise), run
    layer.potential[at] = potential = multiply_add(diffusivity, warmth, frozen)
    return potential


@_inline
def _linearise_all(layers: NDArray, batch: Any) -> None:
    for first in range(0, LANES, _PART):
        at = span(first, _PART)
        soil = _soil(batch, at)
        for layer in layers:
            enthalpy = layer.enthalpy[at]
            _linearise(layer, at, enthalpy, _quadratic(enthalpy, soil), soil)


@_inline
def _to_potential(temperature: float, column: Any) -> Any:
    thawed, frozen = column.thawed_conductivity, column.frozen_conductivity
    return temperature * (thawed if temperature > 0 else frozen)


@_inline
def _to_temperature(potential: float, column: Any) -> float:
    thawed, frozen = column.thawed_conductivity, column.frozen_conductivity
    return potential / (thawed if potential > 0 else frozen)


@kernel
def _workspace(count: int) -> tuple:
    """A batch's layers and its constants, aligned to cache lines."""
    size = count * _LAYER_BYTES
    room = aligned(size + _BATCH_BYTES, np.uint8)
    room[:] = 0
    return room[:size].view(_LAYER), room[size:].view(_BATCH)


@kernel
def _couplings(faces: NDArray, duration: float) -> NDArray:
    """Of each layer, for an implicit step. What lies under the last is a flux, not a potential."""
    couplings: NDArray = np.zeros(len(faces) - 1, _COUPLING)
    upper = 0.0
    for j, layer in enumerate(couplings):
        per_flux = duration / (faces[j + 1] - faces[j])
        above = 2 * per_flux / (faces[j + 1] - faces[max(j - 1, 0)])
        is_last = j + 1 == len(couplings)
        below = per_flux if is_last else 2 * per_flux / (faces[j + 2] - faces[j])
        layer.above, layer.below = above, below
        layer.own, layer.echo = above if is_last else above + below, above * upper
        upper = below
    return couplings


@_inline
def _close_step(layer: Any) -> None:
    """Take the enthalpy as a step's result, for the next step and for the year's extremes."""
    at = span(0, LANES)
    enthalpy = layer.enthalpy[at]
    layer.unforced[at] = multiply_add(_THIRD, enthalpy - layer.previous[at], enthalpy)
    layer.previous[at] = enthalpy
    layer.most[at] = maximum(layer.most[at], enthalpy)
    layer.least[at] = minimum(layer.least[at], enthalpy)


@_inline
def _eliminate(layers: NDArray, batch: Any, couplings: NDArray, is_first: bool) -> None:
    """The way down of Thomas's algorithm, for the equations as linearised at the last iterate.

    A layer's `gain` is the heat that it lacks to balance, but for what comes from below. Its `rise`
    and `run` are rescaled to what a unit of that heat adds to its potential and to its enthalpy.
    """
    at = span(0, LANES)
    over = response = batch.surface[at]  # The top layer has no echo, so any response will do.
    for j, layer in enumerate(layers):
        if is_first:  # Here it fills the wait for the division.
            _close_step(layer)
        coupling, potential, rise = couplings[j], layer.potential[at], layer.rise[at]
        loss = multiply_add(-coupling.echo, response, coupling.own)
        response = rise / multiply_add(loss, rise, layer.run[at])
        gain = multiply_add(coupling.above, over, layer.unforced[at] - layer.enthalpy[at])
        gain = multiply_add(-loss, potential, gain)
        over = multiply_add(response, gain, potential)
        layer.gain[at], layer.rise[at] = gain, response
        layer.run[at] = multiply_add(-loss, response, _ONE)


@_inline
def _solve(layer: Any, at: Any, below: float, under: Any, unsettled: Any, soil: _Soil) -> tuple:
    """From the potential expected under a layer to its own, its next enthalpy and its quadratic."""
    gain = pick_above(unsettled, _ZERO, multiply_add(below, under, layer.gain[at]), _ZERO)
    layer.enthalpy[at] = enthalpy = multiply_add(layer.run[at], gain, layer.enthalpy[at])
    expected = multiply_add(layer.rise[at], gain, layer.potential[at])
    return expected, enthalpy, _quadratic(enthalpy, soil)


@_inline
def _substitute(layers: NDArray, batch: Any, couplings: NDArray, at: Any, unsettled: Any) -> Any:
    """The way up, where `unsettled` is positive. Returns how wrong the expected potentials were.

    A layer is linearised only after the one above is solved, when its square root is ready.
    """
    soil, flux = _soil(batch, at), batch.geothermal_flux[at]
    layer, error = layers[-1], _ZERO * flux
    expected, enthalpy, quadratic = _solve(layer, at, couplings[-1].below, flux, unsettled, soil)
    for k in range(2, len(layers) + 1):
        j = np.uintp(len(layers) - k)  # Unsigned, so that it is not checked for wrapping around.
        upper = _solve(layers[j], at, couplings[j].below, expected, unsettled, soil)
        error += absolute(_linearise(layer, at, enthalpy, quadratic, soil) - expected)
        layer, (expected, enthalpy, quadratic) = layers[j], upper
    return error + absolute(_linearise(layer, at, enthalpy, quadratic, soil) - expected)


@_inline
def _step(layers: NDArray, batch: Any, couplings: NDArray, tolerance: float) -> None:
    """Advance a batch by one step."""
    for iteration in range(_MOST_ITERATIONS):
        _eliminate(layers, batch, couplings, iteration == 0)
        worst = _ZERO
        for first in range(0, LANES, _PART):
            part = span(first, _PART)
            # Every lane takes the first iteration.
            unsettled = maximum(batch.error[part] - tolerance, _ZERO if iteration else _ONE)
            batch.error[part] = error = _substitute(layers, batch, couplings, part, unsettled)
            worst = max(worst, extremes(error)[1])
        if worst <= tolerance:
            break


@_inline
def _ice_within(column: Any, drained: float, top: float, bottom: float) -> tuple:
    """Where a layer's excess ice starts and how far it reaches, as shares of its thickness."""
    start, end = max(column.ice_top, drained, top), min(column.ice_bottom, bottom)
    if not start < end:
        return _ZERO, _ZERO
    return (start - top) / (bottom - top), (end - start) / (bottom - top)


@_inline
def _load_soil(batch: Any, columns: NDArray) -> None:
    """Put up to LANES columns in a batch. Spare lanes get NaN, which no iteration waits for."""
    batch.geothermal_flux[:] = np.nan
    for lane, column in enumerate(columns):
        batch.thawed_conductivity[lane] = column.thawed_conductivity
        batch.frozen_conductivity[lane] = column.frozen_conductivity
        batch.thawed_diffusivity[lane] = column.thawed_conductivity / column.thawed_capacity
        scale = _HALF * column.frozen_conductivity / column.frozen_capacity
        batch.scale[lane] = scale
        batch.linear[lane] = scale * (_HALF_FROZEN * column.frozen_capacity + column.bound_latent)
        batch.rise[lane] = scale * _HALF_FROZEN * column.frozen_conductivity
        batch.constant[lane] = -_TWO * batch.rise[lane]
        batch.latent[lane], batch.geothermal_flux[lane] = column.latent, column.geothermal_flux


@_inline
def _start_year(
    layers: NDArray, batch: Any, faces: NDArray, columns: NDArray, state: NDArray
) -> None:
    """Fill the layers from the columns' states.

    A state is each layer's enthalpy as it would be without excess ice, for the same thawed share,
    and then the depth to which the ground has ever thawed.
    """
    at = span(0, LANES)
    for j, layer in enumerate(layers):
        layer.latent[at] = batch.latent[at]
        for lane in range(len(state)):
            layer.enthalpy[lane] = state[lane, j]
    for lane, column in enumerate(columns):
        if column.excess_ice > 0:
            for j, layer in enumerate(layers):
                start, reach = _ice_within(column, state[lane, -1], faces[j], faces[j + 1])
                if reach > 0:
                    melted = min(max(state[lane, j] / column.latent - start, _ZERO), reach)
                    layer.enthalpy[lane] += column.excess_latent * melted
                    layer.latent[lane] += column.excess_latent * reach
    _linearise_all(layers, batch)
    for layer in layers:
        layer.previous[at] = layer.most[at] = layer.least[at] = layer.enthalpy[at]


@_inline
def _take_out_excess_ice(
    layers: NDArray, lane: int, faces: NDArray, column: Any, drained: float
) -> None:
    """The reverse of what `_start_year` adds, for the last enthalpy and its extremes."""
    for j, layer in enumerate(layers):
        start, reach = _ice_within(column, drained, faces[j], faces[j + 1])
        if reach > 0:
            for values in (layer.previous, layer.most, layer.least):
                share = (values[lane] - start * column.latent) / (
                    column.latent + column.excess_latent
                )
                values[lane] -= column.excess_latent * min(max(share, _ZERO), reach)


@_inline
def _thawed_share(
    layers: NDArray, lane: int, faces: NDArray, j: int, latent: float, at_surface: float
) -> Any:
    """How much of layer j lay above the front at its deepest, from the year's highest potentials.

    The melted share alone would stand still while a layer warms to 0 °C, and so draw terraces on a
    map. Progress is therefore measured in potential, from where the front reaches the layer to
    where it leaves, and melting counts as the potential that would bring that heat.
    """
    half = _HALF * (faces[j + 1] - faces[j])
    above = layers[j - 1].potential[lane] if j else at_surface
    to_above = faces[j + 1] - _HALF * (faces[j] + faces[max(j - 1, 0)])
    to_below = _HALF * (faces[j + 1] + faces[j + 2]) - faces[j]
    melting = latent * half * half / _SETTLING_TIME
    reached = _LEAD * min(layers[j + 1].potential[lane], _ZERO) * half / to_below
    left = melting + _LAG * max(above, _ZERO) * half / to_above
    melted = min(max(layers[j].most[lane] / latent, _ZERO), _ONE)
    progress = layers[j].potential[lane] + melting * melted * (_ONE + _BULGE * (_ONE - melted))
    return min(max((progress - reached) / (left - reached), _ZERO), _ONE)


@_inline
def _starts_permafrost(layers: NDArray, lane: int, faces: NDArray, top: int, latent: float) -> bool:
    """Whether enough ground from a layer downward stayed frozen all year, without a break."""
    frozen = _ZERO
    for j in range(top, len(layers)):
        melted = max(layers[j].most[lane] / latent, _ZERO)
        if melted >= _THAWED:
            break
        frozen += (faces[j + 1] - faces[j]) * (_ONE - melted)
        if frozen >= THINNEST_PERMAFROST:
            return True
    return False


@_inline
def _table(layers: NDArray, lane: int, faces: NDArray, latent: float, at_surface: float) -> tuple:
    """The year's deepest permafrost table, the depth to which ice melted, and the talik's size."""
    talik = _ZERO
    for j, layer in enumerate(layers):
        if faces[j] >= DEEPEST_TABLE:
            break
        thickness = faces[j + 1] - faces[j]
        if layer.least[lane] > 0:
            talik += thickness * min(layer.least[lane] / latent, _ONE)
        if layer.most[lane] < latent and _starts_permafrost(layers, lane, faces, j, latent):
            first = max(j - 1, 0)
            last = j + 1 if layers[j + 1].most[lane] < 0 else j
            table = faces[first]
            for k in range(first, last + 1):
                share = _thawed_share(layers, lane, faces, k, latent, at_surface)
                table += share * (faces[k + 1] - faces[k])
            return table, faces[j] + thickness * max(layer.most[lane] / latent, _ZERO), talik
    return np.float32(np.inf), np.float32(DEEPEST_TABLE), talik


@kernel
def equilibrium(surface: NDArray, columns: NDArray, faces: NDArray) -> NDArray:
    """The state whose potential is everywhere its mean under a repeating (cell, step) surface.

    That mean is the surface's plus the geothermal rise, whatever freezes and thaws on the way.
    """
    state = np.zeros((len(columns), len(faces)), np.float32)
    for cell, column in enumerate(columns):
        mean = 0.0
        for temperature in surface[cell]:
            mean += _to_potential(temperature, column) / surface.shape[1]
        for j in range(len(faces) - 1):
            depth = (faces[j] + faces[j + 1]) / 2
            t = _to_temperature(mean + column.geothermal_flux * depth, column)
            if t > 0:
                state[cell, j] = column.latent + column.thawed_capacity * t
            else:
                bound_ice = t / (t - _HALF_FROZEN)
                state[cell, j] = column.frozen_capacity * t - column.bound_latent * bound_ice
    return state


@kernel
def _between_layers(faces: NDArray, depth: float) -> tuple:
    """The layer whose middle is next below a depth, and its weight against the one above."""
    middles = (faces[1:] + faces[:-1]) / 2
    lower = np.searchsorted(middles[:-1], depth)
    above = middles[lower - 1] if lower else 0.0
    return lower, (depth - above) / (middles[lower] - above)


@kernel
def _record(
    profile: NDArray,
    cells: NDArray,
    depths: NDArray,
    layers: NDArray,
    batch: Any,
    faces: NDArray,
    columns: NDArray,
) -> None:
    """Write the batch's temperatures to a (cell, depth) array."""
    for k, depth in enumerate(depths):
        j, weight = _between_layers(faces, depth)
        above, below = layers[j - 1].potential if j else batch.surface, layers[j].potential
        for lane, column in enumerate(columns):
            potential = (1 - weight) * above[lane] + weight * below[lane]
            profile[cells[lane], k] = _to_temperature(potential, column)


@_inline
def _end_year(
    found: NDArray,
    cells: NDArray,
    year: int,
    state: NDArray,
    layers: NDArray,
    batch: Any,
    faces: NDArray,
    columns: NDArray,
) -> None:
    """Write each column's results and its state."""
    at = span(0, LANES)
    for layer in layers:
        _close_step(layer)
        layer.enthalpy[at] = layer.most[at]  # The last enthalpy is now in `previous`.
    _linearise_all(layers, batch)
    for lane, column in enumerate(columns):
        if np.isnan(batch.magt[lane]):  # A gap at the surface spreads to every layer.
            continue
        cell, drained = cells[lane], state[lane, -1]
        if column.excess_ice > 0:
            _take_out_excess_ice(layers, lane, faces, column, drained)
        table, melted_to, talik = _table(layers, lane, faces, column.latent, batch.summer[lane])
        lost = min(melted_to, column.ice_bottom) - max(drained, column.ice_top)
        found[0, cell, year], found[1, cell, year] = (
            table,
            _to_temperature(batch.magt[lane], column),
        )
        found[2, cell, year], found[3, cell, year] = talik, column.excess_ice * max(lost, _ZERO)
        for j, layer in enumerate(layers):
            state[lane, j] = layer.previous[lane]
        state[lane, -1] = max(drained, melted_to)


@_inline
def _load_surface(by_lane: NDArray, surface: NDArray, cells: NDArray) -> None:
    """From (cell, step, year) to (step, year, lane)."""
    for step in range(surface.shape[1]):
        for lane, cell in enumerate(cells):
            for year in range(surface.shape[2]):
                by_lane[step, year, lane] = surface[cell, step, year]


@_inline
def _set_surface(batch: Any, temperatures: NDArray) -> None:
    at = span(0, LANES)
    thawed, frozen = batch.thawed_conductivity[at], batch.frozen_conductivity[at]
    potential = temperatures[at] * pick_above(temperatures[at], _ZERO, thawed, frozen)
    batch.surface[at], batch.summer[at] = potential, maximum(batch.summer[at], potential)


@kernel
def _conduct(
    found: NDArray,
    profiles: NDArray,
    state: NDArray,
    columns: NDArray,
    cells: NDArray,
    surface: NDArray,
    faces: NDArray,
    tolerance: float,
    duration: float,
    depths: NDArray,
) -> None:
    """Run some `cells`. The `state` and the `columns` are theirs alone, in that order."""
    align_stack()
    _, steps, years = surface.shape
    layers, batches = _workspace(len(faces) - 1)
    batch, at = batches[0], span(0, LANES)
    # A year's first step has no history, so it is backward Euler.
    euler, bdf2 = _couplings(faces, duration), _couplings(faces, duration * 2 / 3)
    lower, weight = _between_layers(faces, MAGT_DEPTH)
    over, under = layers[lower - 1].potential, layers[lower].potential
    of_over, of_under = np.float32((1 - weight) / steps), np.float32(weight / steps)
    temperatures = np.zeros((steps, years, LANES), np.float32)
    for start in range(0, len(cells), LANES):
        some = slice(start, start + LANES)
        own_cells, own_columns, own_state = cells[some], columns[some], state[some]
        _load_soil(batch, own_columns)
        _load_surface(temperatures, surface, own_cells)
        for year in range(years):
            _start_year(layers, batch, faces, own_columns, own_state)
            batch.magt[:] = batch.summer[:] = 0
            for step in range(steps):
                _set_surface(batch, temperatures[step, year])
                _step(layers, batch, bdf2 if step else euler, np.float32(tolerance))
                batch.magt[at] += of_over * over[at] + of_under * under[at]
                if len(depths):
                    _record(
                        profiles[year, step], own_cells, depths, layers, batch, faces, own_columns
                    )
            _end_year(found, own_cells, year, own_state, layers, batch, faces, own_columns)


def _alike_together(surface: NDArray, columns: NDArray) -> NDArray:
    """The known cells, in bands of temperature and by water within each.

    A batch iterates until its slowest column has converged, and like columns converge together.
    """
    known = np.flatnonzero(columns["known"])
    by_warmth = known[np.argsort(surface[known, :, 0].sum(axis=1))]
    band = np.arange(len(known)) // (LANES * max(math.isqrt(len(known) // LANES), 1))
    return by_warmth[np.lexsort((columns["latent"][by_warmth], band))]


def conduct(
    state: NDArray,
    surface: NDArray,
    columns: NDArray,
    faces: NDArray,
    tolerance: float,
    duration: float,
    depths: NDArray,
) -> tuple[NDArray, NDArray]:
    """Advance `state` in place under a (cell, step, year) surface, in steps of `duration`.

    Returns first the table's depth (infinite if there is none), the temperature at MAGT_DEPTH, the
    talik's thickness and the excess ice melted, as (4, cell, year). A year with a gap gives NaN
    there and leaves the state as it was. Then come the temperatures at `depths`, as
    (year, step, cell, depth).
    """
    count, steps, years = surface.shape
    found = np.full((4, count, years), np.nan, np.float32)
    profiles = np.full((years, steps, count, len(depths)), np.nan, np.float32)
    cells = _alike_together(surface, columns)
    running, settings = state[cells], (faces, float(tolerance), duration, depths)
    _conduct(found, profiles, running, columns[cells], cells, surface, *settings)
    state[cells] = running
    return found, profiles
