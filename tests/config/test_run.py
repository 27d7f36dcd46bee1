import pytest
from hypothesis import given
from hypothesis import strategies as st

from altgrid import AltgridError
from altgrid.config.run import load_run
from altgrid.grid import Grid
from altgrid.years import describe_years, parse_years

GOOD = """
[grid]
bounds = [73.5, 26.0, 104.5, 40.0]
years = [1958, 2022]
[inputs]
surface_temperature = "heat/*.nc"
"""


def test_paths_start_at_the_run_file(tmp_path):
    (tmp_path / "run.toml").write_text(GOOD, "utf-8-sig", newline="\r\n")
    run = load_run(tmp_path / "run.toml")
    assert run.inputs["surface_temperature"].path == str(tmp_path / "heat/*.nc")
    assert run.grid.shape == (1680, 3720) and len(run.years) == 65


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (GOOD.replace("bounds", "bonds"), "grid: unknown key 'bonds'. Did you mean 'bounds'"),
        (GOOD.replace("years = [1958, 2022]", ""), "grid.years is missing"),
        (GOOD.replace("1958, 2022", "2022, 1958"), "first to last"),
        (
            GOOD.replace("73.5, 26.0, 104.5, 40.0", "26, 73.5, 40, 104.5"),
            "west, south, east, north",
        ),
        (GOOD.replace("[inputs]", "cells_per_degree = 3600\n[inputs]"), "5,624,640,000 cells"),
        (GOOD.replace("surface_temperature", "air"), "no ground-surface temperature"),
        (GOOD + "[precipitation]\nterms = { rain = 1 }", "'rain', which is not in"),
        (
            GOOD + "elevation = 'dem.tif'\n"
            "precipitation = { path = 'rain.nc', orography = 'z.nc', lapse_rate = 6.5 }",
            "inputs.precipitation is precipitation, and a lapse rate is for temperatures",
        ),
        ("observations = [{ path = 'a.csv', encoding = 'hex' }]\n" + GOOD, "unknown encoding"),
        (GOOD + "[soil]\norder = 'Gelisol'", "Did you mean 'gelisols'"),
        (GOOD + "[soil.properties.Gelisols]\nwater = 5", "0.2 for 20 %"),
        (GOOD + "[mask]\npermafrost = 'ttop'", "reference_years"),
        (GOOD + "[model]\nrecipe = 'best'", "model.recipe: should be 'default', 'paper' or 'heat'"),
        ("format_version = 2" + GOOD, "Upgrade altgrid"),
        (GOOD + "[mask", "not valid"),
    ],
)
def test_mistakes_name_the_file_the_place_and_the_remedy(tmp_path, text, message):
    (tmp_path / "run.toml").write_text(text)
    with pytest.raises(AltgridError, match="run.toml") as error:  # noqa: RUF043
        load_run(tmp_path / "run.toml")
    assert message in str(error.value)


@given(st.sets(st.integers(1950, 1990), min_size=1))
def test_described_years_read_back(years):
    assert {y for part in describe_years(years).split(",") for y in parse_years(part)} == years


@given(st.integers(0, 119), st.integers(0, 2399), st.sampled_from([-360, 0, 360]))
def test_a_cell_holds_its_centre_in_any_longitude_convention(row, column, turn):
    grid = Grid.covering((170, 60, 190, 61), 120)
    assert grid.cell_of(grid.lat[row], grid.lon[column] + turn) == (row, column)


def test_the_cells_of_the_globe_add_up_to_its_area():
    globe = Grid.covering((-180, -90, 180, 90), 2)
    assert globe.cell_area_km2(range(globe.rows)).sum() * globe.columns == pytest.approx(
        510_065_622
    )
