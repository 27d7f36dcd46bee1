import http.client
import io
import json
import shutil
import socket
from base64 import b64decode
from urllib.parse import urlencode

import numpy as np
import pandas as pd
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from selenium import webdriver
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.select import Select

import altgrid
from altgrid.cli import main
from altgrid.reporting.explorer import picture
from altgrid.reporting.explorer.place import typed_place
from tests.reporting.explorer_page import Page, start_chromium
from tests.store.made_up import GRID, arrays, publish
from tests.store.made_up_projections import project
from tests.store.shapes import write_shapes

YEARS = [*range(2001, 2011), *range(2014, 2021)]
VALUES = arrays(YEARS)
WHOLE = "90,34,93,36,1000"
ZONE = "<img src=x> 可可西里"
EVERY_TEXT = """
    const within = (root) => [...root.querySelectorAll("*")].flatMap(
        (part) => [part.textContent, ...(part.shadowRoot ? within(part.shadowRoot) : [])]);
    return within(document.body)"""


@pytest.fixture(scope="module")
def product(tmp_path_factory):
    out = publish(tmp_path_factory.mktemp("explored"), YEARS)
    zones = [(ZONE, shapely.box(91, 34.5, 91.5, 35)), ("East", shapely.box(92, 35, 92.5, 35.2))]
    altgrid.trends(out, "2001-2010", zones=write_shapes(out / "zones.geojson", zones), workers=1)
    project(out, scenarios=["low", "<b>high</b>"])
    return out


@pytest.fixture(scope="module")
def viewer(product):
    route = pd.DataFrame({"lat": [35.8, 35.8], "lon": [90.2, 91.2]})
    with altgrid.view(
        product / "projections.zarr", browser=False, wait=False, route=route
    ) as viewer:
        yield viewer


def get(viewer, path, headers=(), **query):
    connection = http.client.HTTPConnection("127.0.0.1", viewer.server_port)
    connection.request("GET", f"{path}?{urlencode(query)}", headers=dict(headers))
    with connection.getresponse() as response:
        return response.status, response.read().decode()


def ask(viewer, path, **query):
    status, text = get(viewer, path, **query)
    assert status == 200, text
    return pd.read_csv(io.StringIO(text)) if path.endswith(".csv") else json.loads(text)


def cells(viewer, view=WHOLE, **query):
    """The answer, with its values as an array and the name of each cell's class."""
    shown = ask(viewer, "/map", view=view, **query)
    values = np.frombuffer(b64decode(shown["values"]), "<f4").reshape(shown["shape"])
    classes = np.frombuffer(b64decode(shown["classes"]), "u1").reshape(shown["shape"])
    return shown, values, np.array([entry["label"] for entry in shown["legend"]])[classes]


@given(st.floats(89, 93), st.floats(33, 36), st.floats(0.01, 5), st.integers(1, 100))
def test_each_pixel_holds_the_cell_at_its_centre(viewer, west, south, size, width):
    view = f"{west},{south},{west + size},{south + size},{width}"
    shown, values, _ = cells(viewer, view, year=2015)
    down, across = (np.indices(values.shape) + 0.5) * shown["step"]
    rows, columns = GRID.cell_of(shown["north"] - down, shown["west"] + across)
    np.testing.assert_array_equal(values, VALUES["alt"][YEARS.index(2015), rows, columns])
    assert shown["spacing"].startswith("Thinned") == (shown["step"] > GRID.step)
    assert shown["west"] <= max(west, 90) + 1e-9 and values.size


def test_no_view_is_larger_than_the_limit(viewer, monkeypatch):
    monkeypatch.setattr(picture, "MOST_PIXELS", 100)
    shown, values, _ = cells(viewer)
    assert values.shape == (8, 12) and "one cell in 25, 27.8 km apart" in shown["spacing"]


def test_colours_hold_across_years_and_mark_what_lies_beyond_them(viewer):
    first, last = (cells(viewer, year=year)[0]["scale"] for year in (2001, 2020))
    upper, values, _ = cells(viewer, variable="alt_upper")
    assert first["high"] == last["high"] == upper["scale"]["high"] < np.nanmax(values)
    assert upper["scale"]["above"] and not upper["scale"]["below"] and not first["above"]
    assert cells(viewer, "90,35,90.5,36,99", fit="true")[0]["scale"]["high"] < 2


def test_flags_and_empty_cells_show_by_name(viewer):
    _, _, names = cells(viewer, variable="extrapolation")
    assert names[[0, 0, 20, 39], [0, 55, 42, 59]].tolist() == [
        "Not extrapolated", "Extrapolated", "Excluded", "No permafrost",
    ]  # fmt: skip
    assert cells(viewer, variable="status", year=2004)[2][5, 7] == "Missing predictor"
    assert cells(viewer, store="trends", variable="trend")[2][20, 42] == "Excluded"
    shown, slopes, _ = cells(viewer, store="trends", variable="sen_slope")
    assert np.nanmean(slopes[:18]) == pytest.approx(0.02, abs=0.001)
    assert shown["scale"]["low"] == -shown["scale"]["high"]


def test_projections_show_by_scenario_and_period(viewer):
    choice = {"store": "projections", "scenario": "<b>high</b>", "year": 2035}
    shown, values, _ = cells(viewer, variable="magt", **choice)
    assert values[0, 0] == -1.5 and shown["scale"]["units"] == "°C"
    assert cells(viewer, variable="talik_year", **choice)[1][1, 1] == 2031
    assert cells(viewer, variable="alt", **choice)[2][0, 13] == "Permafrost lost"
    place = ask(viewer, "/place", at="35.6 90.52", variable="alt", **choice)
    assert place["projected"]["year"] == [2025, 2035, 2045]
    assert place["projected"]["value"] == [2, 3, None]
    assert place["projected"]["upper"] == pytest.approx([2.9, 3.9, 15])
    assert ["Median of the depth to permafrost", "3 m (2.10 to 3.90)"] in place["facts"]
    table = ask(viewer, "/projections.csv", at="35.6 90.3")
    assert table.period.tolist() == ["2021-2030", "2031-2040", "2041-2050"] * 2


def test_a_place_has_its_series_flags_and_nearby_measurements(viewer):
    place = ask(viewer, "/place", at="35.72, 90.37")
    series = pd.DataFrame(place["series"]).set_index("year")
    np.testing.assert_array_equal(series.value[YEARS], VALUES["alt"][:, 5, 7])
    np.testing.assert_array_equal(series.lower[YEARS], VALUES["alt_lower"][:, 5, 7])
    assert series.value[[2011, 2012, 2013]].isna().all()
    assert place["flags"] == ["Missing predictor: 2004"]
    assert "The nearest site, B0, is 27 km away" in place["nearby"]
    near = ask(viewer, "/place", at="35.55, 91")
    assert near["sites"] == [["B1", "5.5 km", "2005-2018", "2.19 m"]]
    assert (
        len(near["measured"]["alt"]) == len(ask(viewer, "/measurements.csv", at="35.55, 91")) == 14
    )
    assert (
        "Too warm to sustain permafrost: 2006-2010, 2014-2020"
        in ask(viewer, "/place", at="35 92.77")["flags"]
    )
    lake = ask(viewer, "/maps.csv", at="35.01, 92.11")
    assert set(lake.status) == {"excluded"} and lake.degrading.isna().all() and lake.synthetic.all()


@pytest.mark.parametrize(
    "text",
    [
        "35.5, 91.25", " 35.5  91.25 ", "35.5\t91.25", "35.5，91.25", "35.5N 91.25E",
        "35.5 N 91.25 E", "35°30′N 91°15′E", "35° 30' N, 91° 15' E", "35.5°N,91.25°E",
        "35.5, -268.75", "北纬35.5 东经91.25", "91.25E 35.5N", "N35.5 E91.25", "35,5; 91,25",
    ],
)  # fmt: skip
def test_places_are_read_as_people_type_them(text):
    assert typed_place(text, GRID) == (35.5, 91.25)


@pytest.mark.parametrize(
    "text",
    ["", "Lhasa", "35.5", "91.25, 35.5", "35,5,91,2", "nan, nan", "1e99, 91", "35.5S 91.25E"],
)
def test_other_text_is_no_place(text):
    with pytest.raises(altgrid.AltgridError, match=r"latitude (and|comes)"):
        typed_place(text, GRID)


def test_nothing_but_the_product_is_served_and_only_to_its_own_page(viewer):
    assert viewer.server_address[0] == "127.0.0.1"
    for path in ("/../trends.json", "/%2e%2e/server.py", "/server.py", "/alt.zarr/.zattrs"):
        assert get(viewer, path)[0] == 404
    own = f"localhost:{viewer.server_port}"
    assert get(viewer, "/contents", {"Host": own, "Origin": f"http://{own}"})[0] == 200
    for header in (
        {"Host": "localhost.invalid"},
        {"Origin": "http://a.invalid"},
        {"Origin": "null"},
    ):
        assert get(viewer, "/contents", header)[0] == 403
    for wrong in ({"year": 2012}, {"variable": "../lat"}, {"view": "0,0,nan,1,9"}, {"view": "1"}):
        assert get(viewer, "/map", **{"view": WHOLE} | wrong)[0] == 400


def test_replaced_trends_and_results_of_another_edition_are_not_shown(product, tmp_path):
    out = shutil.copytree(product, tmp_path / "out", symlinks=True)
    with altgrid.view(out, browser=False, wait=False) as viewer:
        publish(out, [2020], trained=False)
        (out / "trends.zarr" / ".zmetadata").write_text("{}")
        assert "has changed" in get(viewer, "/map", store="trends", view=WHOLE)[1]
        np.testing.assert_array_equal(cells(viewer)[1], VALUES["alt"][-1])
    with altgrid.view(out, browser=False, wait=False) as viewer:
        contents = ask(viewer, "/contents")
        assert list(contents["stores"]) == ["maps"] and "Uncalibrated" in contents["notes"][1]
        assert "without measurements" in ask(viewer, "/place", at="35 91")["nearby"]


def test_zones_are_drawn_from_a_file_and_advice_names_the_commands_options(product, tmp_path):
    ring = shapely.box(91, 34.5, 92, 35.5).difference(shapely.box(91.2, 35, 91.4, 35.2))
    zones = write_shapes(tmp_path / "zones.geojson", [("Ring", ring)], "county")
    with altgrid.view(
        product, browser=False, wait=False, zones=zones, zone_field="county"
    ) as shown:
        drawn = json.dumps(ask(shown, "/contents")["plots"]["map"])
        assert '["Ring", "Ring"]' in drawn and "East" not in drawn
    (tmp_path / "route.csv").write_bytes("名称,纬度,经度\n甲,35,91\n乙,35,92\n".encode("gb18030"))
    with pytest.raises(altgrid.AltgridError, match="`name=` describes the file given as `route=`"):
        altgrid.view(product, browser=False, wait=False, name="railway")
    with pytest.raises(altgrid.AltgridError, match="`route_encoding="):
        altgrid.view(product, browser=False, wait=False, route=tmp_path / "route.csv")
    options = {"route": tmp_path / "route.csv", "route_encoding": "gb18030"}
    with altgrid.view(product, browser=False, wait=False, **options) as shown:
        assert ask(shown, "/contents")["overlays"]["route"]


def test_every_variable_and_the_observations_of_a_built_product(trained):
    out = trained.parent / "out"
    dataset, site = altgrid.open(out), pd.read_csv(out / "model" / "training.csv").iloc[0]
    with altgrid.view(dataset, browser=False, wait=False) as viewer:
        for name in dataset.data_vars:
            _, values, _ = cells(viewer, "0,0,180,90,1e6", variable=name)
            if "flag_meanings" not in dataset[name].attrs:
                np.testing.assert_array_equal(values, dataset.isel(time=-1)[name])
        place = ask(viewer, "/place", at=f"{site.lat}, {site.lon}")
        assert place["sites"][0][1] == "0.0 km" and site.alt in place["measured"]["alt"]


def test_a_product_in_an_object_store(bucket):
    write_to = publish(bucket, [2019, 2020], tile=64)
    alt = arrays([2019, 2020])["alt"]
    with altgrid.view(str(write_to), browser=False, wait=False) as viewer:
        np.testing.assert_array_equal(cells(viewer, year=2019)[1], alt[0])
        np.testing.assert_allclose(
            ask(viewer, "/maps.csv", at="35.99 90.01").alt, alt[:, 0, 0], 1e-6
        )


def test_the_command_opens_the_page_and_ends_on_an_interrupt(product, monkeypatch, capsys):
    def interrupt(seconds):
        raise KeyboardInterrupt

    opened = []
    monkeypatch.setattr("webbrowser.open", opened.append)
    monkeypatch.setattr("altgrid.workflow.view.sleep", interrupt)
    main(["view", str(product)])
    main(["view", str(product), "--no-browser"])
    assert len(opened) == 1 and opened[0] in capsys.readouterr().err
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(SystemExit):
        main(["view", str(product), "--port", str(taken.getsockname()[1])])
    assert "Choose another with --port" in capsys.readouterr().err


@pytest.fixture(scope="module")
def chromium():
    with start_chromium() as browser:
        yield browser


def test_the_mouse_reads_zooms_and_pins_the_right_cells(chromium, viewer, tmp_path):
    page = Page(chromium, viewer.url, 1200, 800)
    page.until(lambda: page.colour(35.02, 92.12) == "#9c9c9c")  # the lake
    assert page.colour(34.2, 92.8) == "#dcdcdc" and "SYNTHETIC" in page["notes"].text
    assert page.run("return part('map').renderers.find(r => r.name == 'route') !== undefined")
    page.point_at(34.75, 91).perform()
    page.until(lambda: ZONE in page.run(EVERY_TEXT))
    page.point_at(35.725, 92.725).click().perform()
    alt = VALUES["alt"][:, 5, 54]
    page.shows("reading", f"{alt[-1]:.3g} m at 35.7250°N, 92.7250°E")
    page.shows("facts", f"{alt[-1]:.2f} m ({alt[-1] - 0.5:.2f} to {alt[-1] + 0.75:.2f})")
    assert "Extrapolated: 2001-2010, 2014-2020" in page["flags"].text
    chromium.execute_cdp_cmd(
        "Browser.setDownloadBehavior", {"behavior": "allow", "downloadPath": str(tmp_path)}
    )
    chromium.find_element("link text", "Series").click()
    page.until(lambda: list(tmp_path.glob("series*.csv")))
    saved = pd.read_csv(next(tmp_path.glob("series*.csv")))
    assert saved.year.tolist() == YEARS and saved.alt.to_numpy() == pytest.approx(alt)

    origin = webdriver.common.actions.wheel_input.ScrollOrigin.from_element(page["map"])
    webdriver.ActionChains(chromium).scroll_from_origin(origin, 0, -200).perform()
    page.until(lambda: page.run("return shown.shape[1]") < 50)
    Select(page["variable"]).select_by_value("projections/magt")
    Select(page["scenario"]).select_by_visible_text("<b>high</b>")
    page.shows("ticks", "°C")
    page.shows("when", "<b>high</b>, 2021-2030")
    requested = page.run("return performance.getEntriesByType('resource').map(r => r.name)")
    assert all(address.startswith(viewer.url) for address in requested)
    assert chromium.get_log("browser") == []


def test_the_keyboard_does_it_all_on_a_phone_and_damage_is_told(chromium, product, tmp_path):
    out = shutil.copytree(product, tmp_path / "out", symlinks=True)
    with altgrid.view(out, browser=False, wait=False) as viewer:
        page = Page(chromium, viewer.url, 390, 844)
        page["at"].send_keys("91, 35", Keys.ENTER)
        page.shows("place-error", "The latitude comes first")
        page["at"].clear()
        page["at"].send_keys("35.01 92.11", Keys.ENTER)
        page.shows("flags", "Excluded: 2001")
        assert not page["chart"].is_displayed()
        page["at"].clear()
        page["at"].send_keys("35.51 91.01", Keys.ENTER)
        page.shows("site-rows", "B1")
        axes = "const c = part('chart'); return [c.inner_width, c.x_range.start, c.x_range.end]"
        page.until(lambda: page.run(axes)[0] > 250 and (page.run(axes)[2] or 0) > 2045)
        assert 1990 < page.run(axes)[1] < 2001
        page["year"].send_keys(Keys.TAB)
        chromium.switch_to.active_element.send_keys("0++", Keys.RIGHT, Keys.UP, "[" * 7, Keys.ENTER)
        page.shows("when", "2010")
        lat, lon = map(float, page["at"].get_property("value").split(","))
        assert lat > 35 and lon > 91.5 and page.run("return view().width") < 1
        page.shows("facts", f"{VALUES['alt'][9, *GRID.cell_of(lat, lon)]:.2f} m")
        assert page.run("return document.documentElement.scrollWidth") == 390

        for chunk in (out / "alt.zarr" / "alt").glob("8.*"):
            chunk.write_bytes(b"rubbish")
        page["map"].send_keys("[")
        page.shows("map-error", "damaged")
        assert page.run("return part('cells').data.values.length") == 0
        page["map"].send_keys("[")
        page.until(lambda: not page["map-error"].is_displayed())
