"""CPU time of the heat solver, beside a one-column loop and beside frozen-ground-fem.

    pip install frozen-ground-fem; python benchmarks/heat.py
    NUMBA_CPU_NAME=haswell NUMBA_CPU_FEATURES=+avx,+avx2,+fma,+bmi,+bmi2 python benchmarks/heat.py

The second line limits both Numba programs to AVX2. The columns are synthetic and differ widely,
which costs time: a batch iterates until its slowest column has converged.
"""

import time
from dataclasses import replace

import frozen_ground_fem as fem
import numpy as np
from numba import njit

from altgrid.physics import heat
from altgrid.physics.heat.solver import DAY
from altgrid.physics.heat.surface import surface_temperature
from altgrid.physics.heat.yearly import DEFAULT

CELLS, YEARS = 2048, 65
MONTHS = np.float32([31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31])
ZERO, HALF, ONE, FOUR = map(np.float32, (0, 0.5, 1, 4))


def cpu_seconds(function, repeats=3):
    """The least CPU time, and the result."""
    seconds = []
    for _ in range(repeats):
        start = time.process_time()
        result = function()
        seconds.append(time.process_time() - start)
    return min(seconds), result


@njit(error_model="numpy", inline="always")
def potential_and_slope(enthalpy, c):
    if enthalpy >= c.latent:
        diffusivity = c.thawed_conductivity / c.thawed_capacity
        return diffusivity * (enthalpy - c.latent), diffusivity
    if enthalpy >= 0:
        return ZERO, ZERO
    per_capacity = ONE / c.frozen_capacity
    linear = ONE + (c.bound_latent + enthalpy) * per_capacity
    root = np.sqrt(linear * linear - FOUR * enthalpy * per_capacity)
    frost, conductivity = HALF * (root - linear), c.frozen_conductivity
    return -conductivity * frost, conductivity * per_capacity * (frost + ONE) / root


@njit(error_model="numpy")
def one_column(enthalpy, surface, c, faces, tolerance):
    """The same layers, steps, float32 and stopping rule. It skips the yearly results."""
    n, (steps, years) = len(enthalpy), surface.shape
    g = np.zeros(n + 1, np.float32)
    for j in range(n):
        g[j] = 2 / (faces[j + 1] - faces[max(j - 1, 0)])
    previous, unforced, u, slope, change, response = np.zeros((6, n), np.float32)
    for j in range(n):
        u[j], slope[j] = potential_and_slope(enthalpy[j], c)
    for year in range(years):
        for step in range(steps):
            memory = np.float32(1 / 3 if step else 0)
            rate = np.float32((1.5 if step else 1) * steps / (365.25 * DAY))
            top = surface[step, year]
            top *= c.thawed_conductivity if top > 0 else c.frozen_conductivity
            for j in range(n):
                unforced[j] = enthalpy[j] + memory * (enthalpy[j] - previous[j])
                previous[j] = enthalpy[j]
            for _ in range(30):
                above, inflow = g[0], g[0] * top
                for j in range(n):
                    storage, both = rate * (faces[j + 1] - faces[j]), above + g[j + 1]
                    response[j] = ONE / (storage + both * slope[j])
                    stored = storage * (enthalpy[j] - unforced[j])
                    change[j] = (inflow - both * u[j] - stored) * response[j]
                    above = g[j + 1] - g[j + 1] * g[j + 1] * slope[j] * response[j]
                    inflow = g[j + 1] * (u[j] + slope[j] * change[j])
                inflow, error = c.geothermal_flux, ZERO
                for j in range(n - 1, -1, -1):
                    gain = change[j] + response[j] * inflow
                    expected = u[j] + slope[j] * gain
                    inflow = g[j] * expected
                    enthalpy[j] += gain
                    u[j], slope[j] = potential_and_slope(enthalpy[j], c)
                    error += abs(u[j] - expected)
                if error <= tolerance:
                    break


def column_by_column(state, surface, columns):
    enthalpy = state[:, :-1].copy()
    for cell in range(len(state)):
        one_column(enthalpy[cell], surface[cell], columns[cell], DEFAULT.faces, DEFAULT.tolerance)
    return enthalpy


def peer_year():
    """One year of its thermal analysis alone, on our layers and steps, with no step control."""
    faces = DEFAULT.faces.astype(float)
    soil = fem.Material(2.2, 2.65, 741, deg_sat_water_alpha=12e3, deg_sat_water_beta=0.35)
    mesh = fem.ThermalAnalysis1D(
        (0, faces[-1]), num_elements=len(faces) - 1, order=1, generate=True
    )
    for node, depth in zip(mesh.nodes, faces, strict=True):
        node.z = node.z_def = depth
        node.temp, node.void_ratio, node.void_ratio_0 = -2.0, 0.3, 0.3
    for element in mesh.elements:
        element.assign_material(soil)
    year = 365.25 * 86400
    mesh.add_boundary(
        fem.ThermalBoundary1D(
            (mesh.nodes[0],), bnd_function=lambda t: -2 + 12 * np.sin(2 * np.pi * t / year)
        )
    )
    mesh.time_step = year / DEFAULT.steps
    mesh.initialize_global_system(0.0)
    seconds, _ = cpu_seconds(lambda: mesh.solve_to(year, adapt_dt=False), repeats=1)
    assert all(-15 < node.temp < 11 for node in mesh.nodes)
    return seconds


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    season = -12 * np.cos(2 * np.pi * np.arange(12) / 12)[:, None] + 0.025 * np.arange(YEARS)
    weather = rng.normal(0, 1, season.shape)
    forcing = np.float32(rng.uniform(-6, -1.5, (CELLS, 1, 1)) + season + weather)
    days, ground = (
        np.repeat(MONTHS[:, None], YEARS, axis=1),
        heat.Ground(rng.uniform(0.05, 0.4, CELLS)),
    )
    state = heat.spin_up(forcing, days, ground)
    ours, (end, years) = cpu_seconds(lambda: heat.advance(state, forcing, days, ground))

    surface = surface_temperature(forcing, days, ground, DEFAULT.steps)
    plain, enthalpy = cpu_seconds(
        lambda: column_by_column(state, surface, ground.columns(CELLS)), 2
    )
    assert np.abs(enthalpy - end[:, :-1]).mean() < 0.01  # MJ/m³, or about 0.005 K.

    reference = np.arange(YEARS) >= YEARS - 20
    target = np.nan_to_num(years.alt[:, reference], nan=heat.DEEPEST_TABLE).mean(axis=1)

    def everything():
        water, _ = heat.invert_water(target, forcing, days, heat.Ground(), reference)
        fitted = replace(ground, water=water)
        return heat.advance(heat.spin_up(forcing, days, fitted), forcing, days, fitted)

    each = ours / CELLS / YEARS
    print("| Solver | µs for a column and year | Times ours |\n|---|---|---|")
    for name, seconds in {
        "altgrid": each,
        "One column at a time": plain / CELLS / YEARS,
        "frozen-ground-fem": peer_year(),
    }.items():
        print(f"| {name} | {seconds * 1e6:,.1f} | {seconds / each:,.1f} |")
    seconds, _ = cpu_seconds(everything)
    print(f"Inversion, spin-up and {YEARS} years: {seconds / CELLS * 1e6:.0f} µs a column")
