"""The heat solver against closed forms, finer runs and its own promises."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.special import erf, erfc

from altgrid.errors import AltgridError
from altgrid.physics.heat import (
    WATER_BOUNDS,
    Ground,
    Match,
    Resolution,
    advance,
    fit_offset,
    invert_water,
    spin_up,
    temperature_class,
)
from altgrid.physics.heat.ground import RANGES
from altgrid.physics.heat.solver import DAY, conduct, equilibrium
from altgrid.physics.heat.surface import surface_temperature

MONTHS = np.float32([31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31])
DAYS = np.float32(np.arange(366) != 59)
PLAIN = Ground(
    water=0.26,
    thawed_conductivity=1.2,
    frozen_conductivity=1.6,
    heat_capacity=2.2e6,
    bound_water=0,
    geothermal_flux=0,
)


def climate(mean, years, amplitude=12.0, warming=0.0, lengths=MONTHS):
    """Exact means of a sinusoid over each step, warming by so many kelvin a year."""
    edges = 2 * np.pi * np.cumsum([0, *lengths]) / 365
    wave = -np.diff(np.sin(edges - 0.3)) / np.maximum(np.diff(edges), 1e-9)
    mean, amplitude, warming = (np.reshape(v, (-1, 1, 1)) for v in (mean, amplitude, warming))
    forcing = mean + amplitude * wave[:, None] + warming * np.arange(years)
    return forcing.astype(np.float32), np.repeat(lengths[:, None], years, axis=1)


def run(forcing, days, ground, *resolution):
    state = spin_up(forcing, days, ground, *resolution)
    return advance(state, forcing, days, ground, *resolution)[1]


def daily_profiles(start, surface, ground, depths, faces):
    """One column from a uniform temperature: its states before and after, and its results."""
    columns = ground.columns(1)
    before = equilibrium(np.float32([[start]]), columns, faces)
    after, surface = before.copy(), np.float32(surface).reshape(1, -1, 1)
    found, profiles = conduct(after, surface, columns, faces, 0.001, DAY, np.array(depths, float))
    return before[0], after[0], found[:, 0, 0], profiles[0, :, 0]


def test_thaw_follows_neumanns_solution():
    warm, cold, seconds, latent = 8.0, -4.0, 200 * 86400, 0.26 * 3.34e8
    thawed, frozen = 1.2 / 2.2e6, 1.6 / (2.2e6 - 260 * 2086)
    ratio = np.sqrt(thawed / frozen)

    def imbalance(x):
        arriving = 1.2 * warm * np.exp(-(x**2)) / (erf(x) * np.sqrt(np.pi * thawed))
        leaving = -1.6 * cold * np.exp(-((x * ratio) ** 2)) / erfc(x * ratio)
        return arriving - leaving / np.sqrt(np.pi * frozen) - latent * x * np.sqrt(thawed)

    x = brentq(imbalance, 0.01, 2)
    depths = np.array([0.3, 0.8, 3.0, 6.0])
    above = warm * (1 - erf(depths / (2 * np.sqrt(thawed * seconds))) / erf(x))
    below = cold * (1 - erfc(depths / (2 * np.sqrt(frozen * seconds))) / erfc(x * ratio))
    *_, found, profiles = daily_profiles(cold, [warm] * 200, PLAIN, depths, Resolution(96).faces)
    assert found[0] == pytest.approx(2 * x * np.sqrt(thawed * seconds), rel=0.01)
    np.testing.assert_allclose(profiles[-1], [*above[:2], *below[2:]], atol=0.1)


def test_dry_ground_carries_a_damped_wave():
    depths, phase = np.array([0, 0.5, 2, 5]), 2 * np.pi * np.arange(1, 365 * 8 + 1) / 365
    ground = Ground(water=0, matrix_conductivity=2, heat_capacity=2e6, geothermal_flux=0)
    *_, profiles = daily_profiles(-1, 10 * np.cos(phase) - 1, ground, depths, Resolution(48).faces)
    damping = depths / np.sqrt(1e-6 * 365 * 86400 / np.pi)
    expected = 10 * np.exp(-damping) * np.cos(phase[-365:, None] - damping) - 1
    np.testing.assert_allclose(profiles[-365:], expected, atol=0.03)


def test_energy_is_conserved():
    faces, ground = Resolution().faces, replace(PLAIN, bound_water=0.3, geothermal_flux=0.08)
    surface = np.random.default_rng(0).normal(np.linspace(-10, 15, 300), 6)
    before, after, _, top = daily_profiles(-1, surface, ground, [faces[1] / 2], faces)
    surface, top = (t * np.where(t > 0, 1.2, 1.6) for t in (surface, top[:, 0]))
    inflow = (surface - top) / (faces[1] / 2) + 0.08
    # BDF2 hands on a third of each step's gain to the next, and starts with a whole step.
    weights = 1 - (1 / 3) ** np.arange(300, 0, -1)
    weights[0] *= 1.5
    gained = (after - before)[:-1] @ np.diff(faces)
    assert gained == pytest.approx(DAY * weights @ inflow, rel=1e-3)


def test_melting_ground_is_at_exactly_zero():
    ground, faces = replace(PLAIN, bound_water=0.3), Resolution().faces
    *_, top = daily_profiles(0, [0.1] * 5, ground, [faces[1] / 2], faces)
    assert (top == 0).all()


def test_geothermal_heat_sets_the_gradient():
    ground = replace(PLAIN, geothermal_flux=0.08)
    years = run(*climate(-5, 30, amplitude=0), ground)
    np.testing.assert_allclose(years.magt, -5 + 10 * 0.08 / 1.6, atol=1e-3)
    assert (years.alt == 0).all()


@pytest.mark.parametrize("lengths", [MONTHS, DAYS])
def test_the_reference_column(lengths):
    # By a separate solver, with daily steps on 2 cm layers.
    years = run(*climate(-2, 40, lengths=lengths), PLAIN)
    assert years.alt[0, -1] == pytest.approx(1.414, rel=0.02)
    assert years.magt[0, -1] == pytest.approx(-2.71, abs=0.06)


def test_defaults_are_within_two_percent_of_a_converged_run():
    mean, water = (v.ravel() for v in np.meshgrid(np.linspace(-6, -0.7, 8), [0.04, 0.07, 0.3, 0.5]))
    inputs = *climate(mean, 12, warming=0.03), Ground(water)
    errors = run(*inputs).alt / run(*inputs, Resolution(144, 292, 0.02)).alt - 1
    for group in (mean < -3, mean > -3, water < 0.1, water > 0.1):
        assert np.sqrt(np.mean(errors[group] ** 2)) < 0.02


@pytest.mark.parametrize("water", [0.05, 0.15, 0.4])
def test_thickness_has_no_terraces(water):
    mean = np.arange(-6, -0.5, 0.05)
    alt = run(*climate(mean, 1), Ground(water)).alt[:, 0]
    smooth = np.polynomial.Polynomial.fit(mean, alt, 4)(mean)
    np.testing.assert_allclose(alt, smooth, rtol=0.02)
    assert (alt[3:] - alt[:-3] > 0.3 * (smooth[3:] - smooth[:-3])).all()


def test_a_talik_opens_and_the_table_keeps_falling_until_permafrost_is_gone():
    years = run(*climate(np.linspace(-2, -1, 16), 150, warming=0.05), Ground(0.15))
    assert not years.talik[:, 0].any()
    assert years.talik.any(axis=1).all()
    assert years.gone[:, -1].all()
    assert (np.diff(np.where(years.gone, 15, years.alt)[:, 10:]) > -1e-3).all()
    assert (np.isnan(years.alt) == years.gone).all()


def test_a_cold_years_frost_above_a_talik_is_not_the_table():
    forcing, days = climate([-1.5] * 16, 60)
    forcing[..., 10:] += 2.4
    forcing[..., 10:35] += 1.5
    forcing[..., 50] -= np.linspace(0, 3, 16)[:, None]
    years = run(forcing, days, Ground(0.15))
    assert years.talik[:, 45:].all()
    assert np.diff(years.alt[:, 45:]).min() > -0.2


def test_seasonal_frost_is_not_permafrost():
    years = run(*climate([1.5, 4], 5), Ground())
    assert years.gone.all()
    assert not years.talik.any()


def test_more_warming_never_gives_more_permafrost():
    rng = np.random.default_rng(1)
    for water, ice in [(0.05, 0), (0.2, 0), (0.2, 0.4), (0.5, 0)]:
        forcing, days = climate(-2, 80, warming=np.linspace(0, 0.1, 32))
        forcing += rng.normal(0, 1, forcing.shape[1:]).astype(np.float32)
        years = run(forcing, days, Ground(water, excess_ice=ice, ice_depth=3))
        assert (np.diff(np.where(years.gone, 15, years.alt), axis=0) > -0.02).all()
        assert (np.diff(years.magt, axis=0) > -1e-3).all()


def test_excess_ice_slows_the_thaw_and_melts_only_once():
    forcing, days = climate([-2, -2], 170, warming=0.04)
    years = run(forcing, days, Ground(excess_ice=[0, 0.3], ice_depth=2.5, ice_thickness=2))
    assert years.alt[1, 0] == pytest.approx(years.alt[0, 0], abs=1e-3)
    assert years.alt[1, 90] < years.alt[0, 90] - 0.5
    np.testing.assert_allclose(years.melted_ice.sum(axis=1), [0, 0.3 * 2], atol=1e-5)
    passed = np.clip(np.nan_to_num(years.alt[1], nan=15) - 2.5, 0, 2)
    np.testing.assert_allclose(years.melted_ice[1].cumsum(), 0.3 * passed, atol=0.04)


def random_world(seed, cells, years):
    rng = np.random.default_rng(seed)
    properties = {}
    for name, (least, most, _) in RANGES.items():  # A fifth of the values lie on a limit.
        properties[name] = least + (most - least) * rng.uniform(-0.125, 1.125, cells).clip(0, 1)
    properties["ice_depth"] /= 10
    forcing, days = climate(rng.uniform(-30, 20, cells), years, rng.uniform(0, 40, cells))
    forcing += rng.normal(0, 1, forcing.shape) * rng.choice([0, 3, 60], (cells, 1, 1))
    return forcing.clip(-90, 60), days, Ground(**properties)


@pytest.mark.parametrize("seed", range(3))
def test_no_accepted_input_diverges(seed):
    forcing, days, ground = random_world(seed, 640, 12)
    years = run(forcing, days, ground)
    assert (np.isfinite(years.alt) | years.gone).all()
    assert not (years.alt < 0).any()
    assert (years.melted_ice >= 0).all()
    surface = surface_temperature(forcing, days, ground, 24)
    conductivity = np.minimum(ground.thawed_conductivity, ground.frozen_conductivity)
    rise = 10 * ground.geothermal_flux / conductivity
    assert (years.magt.min(axis=1) > surface.min(axis=(1, 2)) - 0.1).all()
    assert (years.magt.max(axis=1) < surface.max(axis=(1, 2)) + rise + 0.1).all()


def test_a_cell_depends_on_neither_its_neighbours_nor_the_years_run_with_it():
    forcing, days, ground = random_world(3, 150, 14)
    days[1, ::4] = 29
    forcing[7, 3, 11] = np.nan
    state, whole = advance(spin_up(forcing, days, ground), forcing, days, ground)
    some = np.random.default_rng(0).permutation(150)[:70]
    forcing, ground = forcing[some], ground.at(some)
    middle, first = advance(spin_up(forcing, days, ground), forcing[..., :5], days[:, :5], ground)
    end, second = advance(middle, forcing[..., 5:], days[:, 5:], ground)
    np.testing.assert_array_equal(end, state[some])
    for expected, *parts in zip(whole, first, second, strict=True):
        np.testing.assert_array_equal(np.hstack(parts), expected[some])


def test_a_gap_costs_only_its_own_year():
    forcing, days = climate([-3, -3, -3], 12)
    forcing[1, 6, 4] = np.nan
    years = run(forcing, days, Ground([0.2, 0.2, np.nan]))
    assert np.flatnonzero(np.isnan(years.magt[1])).tolist() == [4]
    np.testing.assert_array_equal(years.alt[1, 5:], years.alt[0, 4:-1])
    assert np.isnan(years.magt[2]).all()
    assert not years.gone.any()


def test_interpolation_keeps_each_months_mean():
    forcing = np.random.default_rng(0).normal(0, 10, (3, 12, 1)).astype(np.float32)
    daily = surface_temperature(forcing, MONTHS[:, None], Ground(offset=2), 365)
    starts = np.cumsum([0, *MONTHS[:-1]]).astype(int)
    means = np.add.reduceat(daily, starts, axis=1) / MONTHS[:, None]
    np.testing.assert_allclose(means, forcing + 2, atol=0.01)
    assert np.abs(np.diff(daily, 2, axis=1)).max() < 0.3


@pytest.mark.parametrize("lengths", [MONTHS, DAYS])
def test_n_factors_scale_the_degree_days(lengths):
    ground = Ground(thawing_n=0.8, freezing_n=0.5)
    surface = surface_temperature(*climate(0, 1, lengths=lengths), ground, 24)
    assert surface.mean() == pytest.approx((0.8 - 0.5) * 12 / np.pi, rel=0.01)


def test_inputs_out_of_range_are_refused():
    with pytest.raises(AltgridError, match=r"`water=` has the value 26\. .* 0 and 0\.9 m³/m³"):
        Ground([0.2, 26])
    with pytest.raises(AltgridError, match="Check the input's units"):
        run(*climate(271, 1), Ground())
    with pytest.raises(AltgridError, match="monthly or daily"):
        run(np.zeros((1, 1, 1)), np.full((1, 1), 365.0), Ground())


def test_temperature_classes():
    assert temperature_class([-2.1, -2, -1, -0.6, -0.5, np.nan]).tolist() == [1, 2, 3, 3, 4, 0]


@pytest.fixture(scope="module")
def sites():
    """Ground of known water and offset, and what would be observed in it."""
    rng = np.random.default_rng(2)
    forcing, days = climate(rng.uniform(-8, -3.5, 60), 30, warming=0.03)
    forcing += rng.normal(0, 0.7, forcing.shape).astype(np.float32)
    ground, reference = Ground(rng.uniform(0.04, 0.5, 60), offset=1.7), np.arange(30) >= 18
    years = run(forcing, days, ground)
    return forcing, days, ground, reference, years.alt[:, 18:].mean(1), years.magt[:, 18:].mean(1)


def test_inversion_recovers_the_water_whatever_the_other_cells(sites):
    forcing, days, truth, reference, alt, _ = sites
    water, match = invert_water(alt, forcing, days, Ground(offset=1.7), reference)
    assert (match == Match.MATCHED).all()
    np.testing.assert_allclose(water, truth.water, rtol=0.03)
    found = run(forcing, days, replace(truth, water=water)).alt[:, reference].mean(axis=1)
    np.testing.assert_allclose(found, alt, atol=0.02)
    alone = invert_water(alt[9:12], forcing[9:12], days, Ground(offset=1.7), reference)
    np.testing.assert_array_equal(alone.water, water[9:12])


def test_inversion_flags_what_no_water_can_match():
    forcing, days = climate([-2, -6, 5, -2, -2], 12)
    forcing[4] = np.nan
    water, match = invert_water([0.3, 8, 2, np.nan, 2], forcing, days, Ground(), np.ones(12, bool))
    assert match.tolist() == [Match.TOO_DEEP, Match.TOO_SHALLOW, Match.TOO_DEEP, 3, Match.MISSING]
    driest, wettest = WATER_BOUNDS
    np.testing.assert_allclose(water, [wettest, driest, wettest, np.nan, np.nan], rtol=1e-6)


def test_ground_temperatures_recover_the_offset(sites):
    forcing, days, _, reference, alt, magt = sites
    magt = np.where(np.arange(60) % 3, magt, np.nan)
    offset = fit_offset(magt, alt, forcing, days, Ground(), reference)
    assert offset == pytest.approx(1.7, abs=0.02)
    with pytest.raises(AltgridError, match="no surface offset within 10 K"):
        fit_offset(magt + 273, alt, forcing, days, Ground(), reference)
