import numpy as np
import pandas as pd
import pytest

from altgrid.studies.panel.mapped import map_tables
from altgrid.studies.panel.records import PanelRecords

YEARS = np.array([2001, 2002, 2003])
SITES = pd.DataFrame({"lat": [35, 34, 33, 32, np.nan], "lon": 92.0}, list("ABCDE"))
RECORDS = PanelRecords(SITES, YEARS, 2 + np.tile([0, 0.1, 0.2], (5, 1)), None, None)
SERIES = pd.DataFrame(
    {
        "name": np.repeat(list("ABCD"), 3),
        "year": np.tile(YEARS, 4),
        "alt": [2, 2.1, 2.2, 2, 2.1, 2.2, 2.5, 2.5, 2.5, *[np.nan] * 3],
        "status": ["estimated"] * 9 + ["no_permafrost"] * 3,
    }
)


def test_scores_are_split_by_training_sites_found_by_name_or_distance():
    training = pd.DataFrame({"site": ["a", "x", "y"], "lat": [36, 34.005, 33.02], "lon": 92.0})
    training = training.assign(first_year=2002, last_year=[2002, 2002, 2005], held_out_site=2.8)
    series = SERIES.assign(alt_lower=SERIES.alt - 0.35, alt_upper=SERIES.alt + 0.35)
    tables = map_tables(RECORDS, series, training, 1)
    sites, scores = tables["map_sites"], tables["map_scores"].set_index("group")
    assert sites.in_training.tolist() == [True, True, False, False, False]
    assert sites.nearest_training_km[2] == pytest.approx(0.02 * 111.195, rel=1e-4)
    assert sites.status[3:].tolist() == ["no_permafrost", "no_coordinates"]
    assert scores.loc["In the training data"].tolist() == pytest.approx([2, 6, 0, 0, 0.1, 0.1, 1])
    assert scores.loc["Not in the training data"].tolist() == pytest.approx(
        [1, 3, 0.4, (0.5 / 3) ** 0.5, 0.1, 0, 1 / 3]
    )
    assert scores.loc["All sites"].mapped_trend == pytest.approx(0.2 / 3)
    assert scores.iloc[-1].dropna().tolist() == pytest.approx([1, 1, 0.7, 0.7])  # A in 2002


def test_a_map_without_a_model_has_no_training_sites_or_coverage():
    scores = map_tables(RECORDS, SERIES, None, 1)["map_scores"]
    assert scores.sites.tolist() == [3, 0, 3]
    assert scores.coverage.isna().all()


def test_a_map_of_other_years_is_not_scored():
    assert map_tables(RECORDS, SERIES.assign(year=SERIES.year + 10), None, 1) == {}
