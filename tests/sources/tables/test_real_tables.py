import numpy as np
import pandas as pd

from altgrid.config.tables import Table
from altgrid.sources.tables import read_observations, read_site_climate, read_station_table

BOUND = "a bound, not a measurement"
MISPLACED = "CALM's Fenghuo Shan, listed 5° east of the mountain"


def test_the_pangaea_export_has_its_published_counts(real_data):
    rows = read_observations(real_data / "formats" / "GTN-P_CALM_1990-2024.tab")
    assert len(rows.frame) == 3663 - 12
    reasons = rows.left_out["reason"].value_counts().to_dict()
    assert reasons == {"no alt": 122, BOUND: 24 + 10, MISPLACED: 12}


def test_the_calm_workbook_agrees_with_the_pangaea_export(real_data):
    calm = read_observations(real_data / "formats" / "CALM_Summary_table.xls")
    export = read_observations(real_data / "formats" / "GTN-P_CALM_1990-2024.tab").frame
    assert len({*calm.frame["site"], *calm.left_out["site"]} - {""}) == 268
    assert calm.frame["site"].str.startswith("CN").sum() == 40 - 12
    assert (calm.left_out.query("reason == @BOUND")["site"].str[:2] == "CN").sum() == 18
    both = calm.frame.merge(export, on=["site", "first_year"])
    hidden_years = both[both["first_year"].isin([1993, 1994, 1995, 1997])]
    assert len(both) > 3000 and len(hidden_years) > 100
    for part in (both, hidden_years):  # The two editions differ in a few revised values.
        assert np.isclose(part["alt_x"], part["alt_y"], atol=0.011).mean() > 0.95


def test_plain_tables_equal_what_pandas_reads(real_data):
    folder = real_data / "qtp"
    for name in ("boreholes.csv", "surveys.csv"):
        frame, plain = read_observations(folder / name).frame, pd.read_csv(folder / name)
        np.testing.assert_allclose(frame[["lat", "lon", "alt"]], plain[["lat", "lon", "alt_m"]])
    climate = read_site_climate(folder / "borehole_climate.csv").frame
    plain = pd.read_csv(folder / "borehole_climate.csv")
    np.testing.assert_allclose(climate.iloc[:, 1:], plain.iloc[:, 1:])


def test_a_daily_station_file_loses_its_missing_marks(real_data, tmp_path):
    path = real_data / "formats" / "station-50136-daily.csv"
    (tmp_path / "sites.csv").write_text("station,lat,lon\n50136,53,122.5\n")
    table = Table(path=str(path), units="degC", sites=str(tmp_path / "sites.csv"))
    rows = read_station_table(table, "surface_temperature")
    ground = pd.read_csv(path, na_values=["3276.6"])["GT"]
    np.testing.assert_allclose(rows.frame["value"], ground.dropna())
    assert len(rows.left_out) == ground.isna().sum()
