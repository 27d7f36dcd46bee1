import numpy as np
import pymannkendall
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.signal import detrend, lfilter
from statsmodels.tsa.stattools import acf

from altgrid.studies.trends.cells import cell_statistics
from altgrid.studies.trends.survey import cutoff, tally


def of(years, series):
    return {name: values[0] for name, values in cell_statistics(years, [series]).items()}


@given(
    seed=st.integers(0, 10**6),
    length=st.integers(3, 90),
    decimals=st.sampled_from([0, 1, 12]),
    slope=st.floats(-0.2, 0.2),
)
def test_statistics_equal_the_libraries_with_ties_and_gaps(seed, length, decimals, slope):
    random = np.random.default_rng(seed)
    years = np.sort(random.choice(np.arange(1900, 2020), length, replace=False))
    series = (slope * (years - 1900) + random.standard_t(2, length)).round(decimals)
    series = series.astype("f4").astype(float)
    series[3:][random.random(length - 3) < 0.1] = np.nan
    found, known = of(years, series), np.isfinite(series)
    years, series = years[known], series[known]
    assert found["mean"] == pytest.approx(series.mean())
    assert found["ols_slope"] == pytest.approx(np.polyfit(years, series, 1)[0], abs=1e-9)
    pairs = np.triu_indices(len(years), 1)
    slopes = np.subtract.outer(series, series)[pairs] / np.subtract.outer(years, years)[pairs]
    assert found["sen_slope"] == pytest.approx(
        np.median(slopes), abs=2e-7 * abs(np.median(abs(slopes)))
    )
    expected = pymannkendall.original_test(series).p
    assert found["mann_kendall_p_uncorrected"] == pytest.approx(expected, abs=1e-12)


def autoregressive(persistence, shape):
    shocks = np.random.default_rng(1).normal(size=(shape[0], 50 + shape[1]))
    return lfilter([np.sqrt(1 - persistence**2)], [1, -persistence], shocks)[:, 50:]


@pytest.mark.parametrize("length", [22, 65])
def test_the_corrected_p_is_the_weaker_of_the_plain_and_the_whitened_tests(length):
    years, outcomes = np.arange(length), set()
    values = autoregressive(0.3, (300, length)) + 0.01 * years
    for series, found in zip(values, cell_statistics(years, values)["mann_kendall_p"], strict=True):
        carried = np.clip((length * acf(detrend(series))[1] + 2) / (length - 5), 0, 0.95)
        plain = pymannkendall.original_test(series)
        whitened = pymannkendall.original_test(series[1:] - carried * series[:-1])
        agreed = max(plain.p, whitened.p) if plain.z * whitened.z > 0 else 1
        assert found == pytest.approx(agreed if carried else plain.p, abs=1e-12)
        outcomes.add((carried > 0, agreed == plain.p, agreed == 1))
    assert len(outcomes) >= 4


@pytest.mark.parametrize("persistence", [0, 0.3, 0.6])
def test_persistent_noise_is_seldom_a_trend_and_a_real_one_is_still_found(persistence):
    years, noise = np.arange(65), 0.04 * autoregressive(persistence, (4000, 65))

    def found(change):
        return np.mean(cell_statistics(years, noise + change)["mann_kendall_p"] < 0.05)

    assert 0.03 < found(0) < 0.075
    assert found(0.01 * np.abs(years - 32)) < 0.01
    assert found(0.0025 * years) > 0.9
    assert found(0.0025 * years + 0.01 * np.maximum(years - 40, 0)) > 0.9


def test_constant_straight_short_and_empty_series_are_defined():
    years = np.arange(2000, 2020)
    constant, straight = of(years, np.full(20, 1.5)), of(years, 0.25 * np.arange(20))
    assert (constant["sen_slope"], constant["mann_kendall_p"]) == (0, 1)
    assert np.isnan(constant["change_year"])
    assert straight["sen_slope"] == 0.25 and straight["mann_kendall_p"] < 1e-8
    short = of(years[:4], [1, np.nan, 3, np.nan])
    assert short.pop("mean") == 2 and np.isnan(list(short.values())).all()
    assert np.isnan(list(of(years, np.full(20, np.nan)).values())).all()


def test_change_year_follows_pettitts_definition():
    years = np.arange(1980, 2020)
    series = np.random.default_rng(0).normal(0, 0.1, 40) + (years >= 1998)
    largest = max(abs(np.sign(series[:k, None] - series[k:]).sum()) for k in range(1, 40))
    found = of(years, series)
    assert found["change_year"] == 1998
    assert found["change_p"] == pytest.approx(2 * np.exp(-6 * largest**2 / (40**3 + 40**2)))


def test_years_out_of_order_are_refused():
    with pytest.raises(ValueError, match="ascend"):
        cell_statistics([2002, 2001, 2003], [[1, 2, 3]])


@given(seed=st.integers(0, 10**6), share=st.sampled_from([0, 0.01, 0.3, 1]))
def test_discoveries_tallied_by_tile_are_benjamini_and_hochbergs(seed, share):
    random = np.random.default_rng(seed)
    p = 2 * stats.norm.sf(abs(random.normal(size=3000) + 3 * (random.random(3000) < share)))
    found = p <= cutoff(tally(np.append(p[:1000], np.nan)) + tally(p[1000:]))
    expected = stats.false_discovery_control(p) <= 0.05
    assert not (found & ~expected).any()
    assert expected.sum() - found.sum() <= 2
