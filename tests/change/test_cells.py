import numpy as np
import pymannkendall
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from altgrid.change.cells import cell_statistics
from altgrid.change.discoveries import cutoff, tally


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
    series[3:][random.random(length - 3) < 0.1] = np.nan
    found, known = of(years, series), np.isfinite(series)
    years, series = years[known], series[known]
    assert found["mean"] == pytest.approx(series.mean())
    assert found["ols_slope"] == pytest.approx(np.polyfit(years, series, 1)[0], abs=1e-9)
    pairs = np.triu_indices(len(years), 1)
    slopes = np.subtract.outer(series, series)[pairs] / np.subtract.outer(years, years)[pairs]
    assert found["sen_slope"] == np.median(slopes)
    expected = pymannkendall.original_test(series).p
    assert found["mann_kendall_p_uncorrected"] == pytest.approx(expected, abs=1e-12)


@pytest.mark.filterwarnings("ignore:invalid value")
@pytest.mark.parametrize("length", [22, 65])
def test_autocorrelation_is_corrected_as_by_hamed_and_rao_but_never_loosened(length):
    years = np.arange(length)
    noise = np.random.default_rng(1).normal(size=(60, length + 1))
    values = noise[:, 1:] + np.linspace(-0.9, 0.9, 60)[:, None] * noise[:, :-1] + 0.01 * years
    found = cell_statistics(years, values)
    plain = [pymannkendall.original_test(series).p for series in values]
    theirs = [pymannkendall.hamed_rao_modification_test(series, lag=3).p for series in values]
    assert np.less(theirs, plain).any() and np.greater(theirs, plain).any()
    np.testing.assert_allclose(found["mann_kendall_p"], np.fmax(plain, theirs), atol=1e-12)
    sen = [stats.theilslopes(series, years).slope for series in values]
    np.testing.assert_allclose(found["sen_slope"], sen, atol=1e-15)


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
