"""Vector files as people draw and save them: routes, points, zones and masks."""

import re

import numpy as np
import pandas as pd
import pyogrio
import pytest
import shapely
from pyproj import Geod, Transformer
from shapely import LineString, Point, box

from altgrid import AltgridError
from altgrid.config.run import load_run
from altgrid.forcing.catalogue import Forcing
from altgrid.forcing.domain import Domain
from altgrid.grid import Grid
from altgrid.sources.ingest import ingest_sources
from altgrid.sources.route import read_places, read_route
from altgrid.sources.shapes import POLYGONS, centres_inside, named_shapes
from tests.worlds import save, static, write_run

GRID = Grid.covering((92, 34, 93, 35), 10)
ROAD = LineString([(92.1, 34.1), (92.1, 34.9)])
ROAD_KM = Geod(ellps="WGS84").geometry_length(ROAD) / 1000
WEST, EAST = box(90, 33, 91, 35), box(91, 33, 93, 35)  # A third and two thirds of the run's grid.


def vector(path, shapes, crs="EPSG:4326", options=None, **fields):
    columns = [np.array(v, object if isinstance(v[0], str) else None) for v in fields.values()]
    kinds = {shape.geom_type for shape in shapes if shape}
    pyogrio.raw.write(
        path, shapely.to_wkb(shapes), columns, list(fields), crs=crs,
        geometry_type=kinds.pop() if len(kinds) == 1 else "Unknown", **options or {},
    )  # fmt: skip
    return path


def mark(name, *shapes):
    def tag(shape):
        text = " ".join(f"{x},{y},0" for x, y in shapely.get_coordinates(shape))
        return f"<{shape.geom_type}><coordinates>{text}</coordinates></{shape.geom_type}>"

    body = "".join(map(tag, shapes))
    body = f"<MultiGeometry>{body}</MultiGeometry>" if len(shapes) > 1 else body
    return f"<Placemark><name>{name}</name>{body}</Placemark>"


def kml(folder, *groups):
    body = "".join(f"<Folder><name>f{n}</name>{marks}</Folder>" for n, marks in enumerate(groups))
    (folder / "drawn.kml").write_text(
        f'<kml xmlns="http://www.opengis.net/kml/2.2"><Document>{body}</Document></kml>'
    )
    return folder / "drawn.kml"


def north(*lats, lon=92.1):
    return LineString([(lon, lat) for lat in lats])


def cells(path, grid=GRID, **options):
    shapes, _ = named_shapes(path, POLYGONS, grid, **options)
    return centres_inside(shapely.union_all(shapes), grid).sum()


@pytest.mark.parametrize(
    "groups",
    [
        [mark("road", ROAD) + mark("camp", Point(92.2, 34.5)) + mark("note")],
        [mark("road", ROAD, Point(92.1, 34.1))],
        [mark("road", north(34.1, 34.5)), mark("road", north(34.9, 34.5))],
        [
            mark("b", north(34.4, 34.6)) + mark("c", north(34.9, 34.603)),
            mark("a", north(34.1, 34.399)),
        ],
        [mark("from", Point(92.1, 34.1)) + mark("to", Point(92.1, 34.9))],
    ],
    ids=["pins and notes", "a pin in the line", "folders", "gaps", "only pins"],
)
def test_a_drawn_route(tmp_path, groups):
    route = read_route(kml(tmp_path, *groups), GRID)
    assert route.chainage[-1] == pytest.approx(ROAD_KM) and route.lat[0] == 34.1


@pytest.mark.parametrize(
    "other",
    [north(34.1, 34.9, lon=92.1005), LineString([(92.1, 34.5), (92.5, 34.5)]), north(34.92, 35)],
    ids=["a second track", "a branch", "a wide gap"],
)
def test_lines_that_are_not_one_path_need_a_name(tmp_path, other):
    path = kml(tmp_path, mark("road", ROAD) + mark("other", other))
    with pytest.raises(AltgridError, match=r'ambiguous.*`name="road"`'):
        read_route(path, GRID)
    assert read_route(path, GRID, "road").chainage[-1] == pytest.approx(ROAD_KM)


def test_a_gps_track_with_waypoints(tmp_path):
    (tmp_path / "t.gpx").write_text(
        '<gpx version="1.1"><wpt lat="34.5" lon="92.2"><name>camp</name></wpt><trk><trkseg>'
        '<trkpt lat="34.1" lon="92.1"/><trkpt lat="34.9" lon="92.1"/></trkseg></trk></gpx>'
    )
    assert read_route(tmp_path / "t.gpx", GRID).chainage[-1] == pytest.approx(ROAD_KM)
    assert read_places(tmp_path / "t.gpx", GRID).to_numpy().tolist() == [["camp", 34.5, 92.2]]


@pytest.mark.parametrize(
    ("lat", "lon"), [("lat (dd.mm)", "lon (dd.mm)"), ("lat", "lon (W)"), ("lat_s", "lon")]
)
def test_a_dataframe_in_another_notation_is_not_taken_for_decimal_degrees(lat, lon):
    plain = pd.DataFrame({"Latitude (°N)": [34.45], "lon (dd)": [92.3]})
    assert read_places(plain, GRID)[["lat", "lon"]].to_numpy().tolist() == [[34.45, 92.3]]
    with pytest.raises(AltgridError, match="decimal degrees north and east"):
        read_places(plain.set_axis([lat, lon], axis=1), GRID)


def test_a_shapefile_without_its_prj(tmp_path):
    to_utm = Transformer.from_crs(4326, 32646, always_xy=True).transform
    for name, line in {"a": ROAD, "b": shapely.transform(ROAD, to_utm, interleaved=False)}.items():
        vector(tmp_path / f"{name}.shp", [line]).with_suffix(".prj").unlink()
    assert read_route(tmp_path / "a.shp", GRID).chainage[-1] == pytest.approx(ROAD_KM)
    with pytest.raises(AltgridError, match='`crs="EPSG:code"`'):
        read_route(tmp_path / "b.shp", GRID)
    with pytest.raises(AltgridError, match="not known"):
        read_route(tmp_path / "b.shp", GRID, crs="EPSG:code")
    route = read_route(tmp_path / "b.shp", GRID, crs="EPSG:32646")
    assert route.chainage[-1] == pytest.approx(ROAD_KM)


def test_a_shapefile_in_chinese_keeps_its_names_fields_and_empty_rows(tmp_path, caplog):
    fields = {"NAME": ["一号孔", "二号孔"], "depth": [10, 20]}
    path = vector(
        tmp_path / "p.shp", [Point(92.5, 34.5), None], options={"encoding": "GBK"}, **fields
    )
    path.with_suffix(".cpg").unlink()
    read_places(path, GRID)
    assert '`encoding="gb18030"`' in caplog.text
    places = read_places(path, GRID, encoding="gb18030")
    assert places.fillna(0).to_numpy().tolist() == [
        ["一号孔", 34.5, 92.5, 10],
        ["二号孔", 0, 0, 20],
    ]


def test_a_layer_needs_naming_only_among_several_of_its_kind(tmp_path):
    path = tmp_path / "all.gpkg"
    for layer, shape in {
        "road": ROAD,
        "a": box(92, 34, 92.5, 35),
        "b": box(92, 34, 93, 35),
    }.items():
        vector(path, [shape], options={"layer": layer})
    assert read_route(path, GRID).chainage[-1] == pytest.approx(ROAD_KM)
    with pytest.raises(AltgridError, match='`layer="a"`'):
        cells(path)
    assert cells(path, layer="a") == 50


SHORE = [(92, 34), (92.5, 34), (92.5, 35), (92, 35)]


@pytest.mark.parametrize(
    ("marks", "count"),
    [
        (mark("lake", LineString([*SHORE, SHORE[0]])) + mark("pin", Point(92.7, 34.5)), 50),
        (mark("nearly closed", LineString([*SHORE, (92, 34.03)])) + mark("road", ROAD), 50),
        (mark("overshot", LineString([*SHORE, (92.01, 33.98)])), 50),
        (mark("a", LineString(SHORE[:3])) + mark("b", LineString([*SHORE[2:], SHORE[0]])), 50),
        (
            mark(
                "island",
                *(
                    LineString(b.exterior)
                    for b in (shapely.Polygon(SHORE), box(92.1, 34.1, 92.3, 34.3))
                ),
            ),
            46,
        ),
    ],
    ids=["closed", "nearly closed", "overshot", "in two halves", "with an island"],
)
def test_a_path_that_closes_is_an_outline(tmp_path, marks, count):
    assert cells(kml(tmp_path, marks)) == count


def test_an_open_path_is_no_outline(tmp_path):
    with pytest.raises(AltgridError, match="Close each outline"):
        cells(kml(tmp_path, mark("shore", LineString(SHORE))))


@pytest.mark.parametrize("bounds", [(170, 60, 190, 70), (-190, 60, -170, 70), (-180, 60, 180, 70)])
def test_a_zone_across_180_degrees_is_whole(tmp_path, bounds):
    grid, whole = Grid.covering(bounds, 1), box(177, 62, 184, 66)
    split = shapely.MultiPolygon([box(177, 62, 180, 66), box(-180, 62, -176, 66)])
    to_polar = Transformer.from_crs(4326, 3413, always_xy=True).transform
    polar = shapely.transform(whole.segmentize(0.1), to_polar, interleaved=False)
    drawn = LineString([(177, 62), (-176, 62), (-176, 66), (177, 66), (177, 62)])
    for path in (
        vector(tmp_path / "split.geojson", [split]),
        vector(tmp_path / "whole.geojson", [whole]),
        vector(tmp_path / "polar.shp", [polar], "EPSG:3413"),
        kml(tmp_path, mark("zone", drawn)),
    ):
        assert cells(path, grid) == 7 * 4, path


def test_a_ring_round_the_pole(tmp_path):
    to_polar = Transformer.from_crs(4326, 3413, always_xy=True).transform
    outer, inner = (Point(0, 0).buffer(np.hypot(*to_polar(0, lat)), 64) for lat in (63, 68))
    path = vector(tmp_path / "ring.shp", [outer - inner], "EPSG:3413")
    assert cells(path, Grid.covering((0, 60, 360, 70), 1)) == 360 * 5


def mapped_share(folder, **mask):
    run = load_run(write_run(folder, mask=mask))
    layers = ingest_sources(run.sources.values(), run.grid, folder / "inputs")
    rows, columns = np.indices(run.grid.shape).reshape(2, -1)
    return pytest.approx((Domain.load(Forcing(run, layers)).status(rows, columns) == 0).mean())


@pytest.mark.parametrize(
    ("fields", "choice"),
    [
        ({"kind": ["Permafrost", "Seasonally frozen"]}, {"values": ["permafrost"]}),
        ({"EXTENT": ["C", "O"], "id": [1, 2]}, {"field": "extent", "values": ["C"]}),
        ({"gridcode": [1, 2], "id": [2, 1]}, {"values": [1]}),
        ({"冻土类型": ["多年冻土", "季节冻土"]}, {"values": ["多年冻土"]}),
        ({"class": [90, 10], "area": [1.5, 2.5]}, {"field": "class", "above": 50}),
    ],
)
def test_permafrost_polygons_of_several_classes_need_a_choice(tmp_path, fields, choice):
    vector(tmp_path / "p.geojson", [WEST, EAST], **fields)
    with pytest.raises(AltgridError, match=f"several classes.*{next(iter(fields))}.*values = "):
        mapped_share(tmp_path, permafrost="p.geojson")
    assert mapped_share(tmp_path, permafrost={"path": "p.geojson"} | choice) == 1 / 3


def test_polygons_that_need_no_choice(tmp_path, caplog):
    vector(tmp_path / "a.geojson", [WEST, EAST], gridcode=[1, 0], zone=["frozen", "seasonal"])
    vector(tmp_path / "b.geojson", [WEST, EAST], name=["Kunlun", "Tanggula"], id=[0, 1])
    assert mapped_share(tmp_path, permafrost="a.geojson") == 1 / 3
    assert mapped_share(tmp_path, exclude="a.geojson") == 2 / 3
    assert mapped_share(tmp_path, permafrost="b.geojson") == 1
    assert "WARNING" not in caplog.text


@pytest.mark.parametrize(
    ("area", "message"),
    [
        ({"path": "p.geojson", "values": ["permafrots"]}, r"no field holds.*\['frozen', 'not'\]"),
        ({"path": "p.geojson", "field": "kind"}, "field needs values"),
        ({"path": "p.geojson", "nodata": 0}, "nodata does not apply to polygons"),
        ({"path": ["p.geojson", "q.geojson"]}, "polygons come from one file"),
        ({"path": "p.tif", "layer": "a"}, "layer does not apply to a raster"),
    ],
)
def test_keys_that_would_do_nothing_are_refused(tmp_path, area, message):
    vector(tmp_path / "p.geojson", [WEST, EAST], kind=["frozen", "not"])
    with pytest.raises(AltgridError, match=message):
        mapped_share(tmp_path, within=area)


def test_a_short_mask_is_reported_only_where_that_changes_the_map(tmp_path, caplog):
    lon = np.arange(89.25, 91.5, 0.5)  # To 91.5°, which is half of the grid.
    short = save(static(lambda y, x: 1 + 0 * x * y, "1", lon=lon), tmp_path / "frozen.nc")
    vector(tmp_path / "west.geojson", [WEST])
    vector(tmp_path / "far.geojson", [box(0, 0, 1, 1)])
    assert (
        mapped_share(tmp_path, permafrost=short, within="west.geojson", exclude="far.geojson")
        == 1 / 3
    )
    assert "WARNING" not in caplog.text
    assert mapped_share(tmp_path, permafrost=short) == 1 / 2
    assert re.search("does not reach about (48|50) %", caplog.text)


def test_fields_whose_names_differ_only_in_case(tmp_path):
    path, shape = tmp_path / "zones.geojson", shapely.to_geojson(box(*GRID.bounds))
    fields = '{"name": "Basin", "NAME": "BASIN"}'
    path.write_text(f'{{"type": "Feature", "properties": {fields}, "geometry": {shape}}}')
    assert named_shapes(path, POLYGONS, GRID)[1] == ["Basin"]
    assert named_shapes(path, POLYGONS, GRID, field="NAME")[1] == ["BASIN"]
