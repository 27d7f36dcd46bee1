import numpy as np
import pytest

from benchmarks.degree_day_accuracy import SOIL_SITES, comparisons


@pytest.fixture(scope="module")
def seasons(real_data):
    return comparisons(real_data / "formats")


def rmse(part, spread):
    return np.sqrt(np.mean((part[spread] - part["exact"]).to_numpy() ** 2))


def test_daily_records_are_summed_exactly(seasons):
    assert len(seasons) > 250
    np.testing.assert_allclose(seasons["daily"], seasons["exact"], atol=1e-6)


def test_the_plain_monthly_sum_never_exceeds_the_daily_one(seasons):
    assert (seasons[0.0] <= seasons["exact"] + 1e-3).all()


def test_the_default_spread_helps_at_the_surface_and_not_within_the_soil(seasons):
    for (group, _), part in seasons.groupby(["group", "kind"]):
        better, worse = (0.0, 3.0) if group == SOIL_SITES else (3.0, 0.0)
        assert rmse(part, better) < 0.7 * rmse(part, worse)
        assert rmse(part, better) < 0.02 * part["exact"].mean()
