"""The places that users ask about: points, and routes cut into stretches."""

import logging
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TypeAlias

import numpy as np
import pandas as pd
import shapely
from numpy.typing import NDArray
from pyproj import Geod

from altgrid.config.tables import VECTOR_SUFFIXES, Table
from altgrid.errors import AltgridError, suggestion
from altgrid.files import PathLike, locate
from altgrid.grid import KM_PER_DEGREE, Grid
from altgrid.sources.shapes import LINES, POINTS, named_shapes, shapes_on
from altgrid.sources.tables import read_argument, read_points, with_own_columns
from altgrid.sources.tables.names import PACKED_MINUTES, PACKED_SECONDS, UNITS, heading

log = logging.getLogger(__name__)

PlacesLike: TypeAlias = PathLike | Table | pd.DataFrame
WIDEST_GAP = 1.0  # km between the ends of lines that are joined

_EARTH = Geod(ellps="WGS84")


def read_places(places: PlacesLike, grid: Grid, **options: str | None) -> pd.DataFrame:
    """Name, lat, lon and the user's own columns. The options are layer, crs, sheet and encoding."""
    if isinstance(places, pd.DataFrame):
        _applicable(options, [], "a DataFrame")
        return _from_frame(places)
    if path := _vector_file(places):
        shapes, names = shapes_on(path, POINTS, grid, **_for_shapes(places, options))
        points = shapes.pop("geometry").where(pd.notna, None).to_numpy(copy=True)
        found = {"name": names, "lat": shapely.get_y(points), "lon": shapely.get_x(points)}
        return with_own_columns(pd.DataFrame(found), shapes)
    stated = _applicable(options, ["sheet", "encoding"], "a table")
    if isinstance(places, Table):
        stated = places.model_dump(exclude={"path"}, exclude_defaults=True) | stated
        places = places.path
    keys = {"sheet": None, "encoding": None} | stated  # Errors may advise either.
    return read_argument(partial(read_points, grid=grid), places, keys).frame


def read_route(
    places: PlacesLike, grid: Grid, name: str | None = None, **options: str | None
) -> "Route":
    """From points in order, or from the lines of a vector file, which `name` may choose among."""
    if path := _vector_file(places):
        lines, names = named_shapes(path, LINES, grid, **_for_shapes(places, options))
        if name is not None:
            if name not in names:
                raise AltgridError(f"{path} has no line {name!r}. {suggestion(name, set(names))}")
            lines, names = lines[np.array(names) == name], [name] * names.count(name)
        route = Route.joining(lines, names, str(path))
    else:
        vertices = read_places(places, grid, name=name, **options)
        if (blank := vertices.lat.isna() | vertices.lon.isna()).any():
            log.warning(
                "%d point(s) of the route have no coordinates, and are skipped.", blank.sum()
            )
        route = Route(*(vertices[column][~blank].to_numpy() for column in ("lat", "lon", "name")))
    if len(route.lat) < 2 or not route.chainage[-1]:
        raise AltgridError("The route has no length. Give at least two different points, in order.")
    return route


def _vector_file(places: PlacesLike) -> PathLike | None:
    if isinstance(places, pd.DataFrame):
        return None
    path = locate(places.path if isinstance(places, Table) else places)
    return path if path.suffix.lower() in VECTOR_SUFFIXES else None


def _applicable(options: dict[str, str | None], known: list[str], kind: str) -> dict[str, str]:
    given = {key: value for key, value in options.items() if value is not None}
    if unused := [key for key in given if key not in known]:
        raise AltgridError(f"`{unused[0]}=` does not apply to {kind}. Leave it out.")
    return given


def _for_shapes(places: PlacesLike, options: dict[str, str | None]) -> dict[str, str]:
    if isinstance(places, Table):
        options = options | places.model_dump(exclude={"path"}, exclude_defaults=True)
    return _applicable(options, ["layer", "crs", "encoding"], "a vector file")


def _from_frame(frame: pd.DataFrame) -> pd.DataFrame:
    headings = {label: entry for label in frame if (entry := heading(str(label)))}
    likeliest_last = sorted(headings, key=lambda label: -headings[label].rank)
    labels = {headings[label].role: label for label in likeliest_last}
    for role in labels.keys() & {"lat", "lon"}:
        unit = headings[labels[role]].unit
        if unit in PACKED_MINUTES + PACKED_SECONDS or UNITS[role].get(unit) in ("south", "west"):
            raise AltgridError(
                f"The DataFrame's {labels[role]!r} is not in decimal degrees north and east. "
                "Convert it, or save the table and give its path."
            )
    found = pd.DataFrame({role: frame[label].array for role, label in labels.items()})
    typed = found.reindex(columns=["lat", "lon"])
    numbers = typed.apply(pd.to_numeric, errors="coerce").astype(float)
    wrong = typed.notna() & ~(numbers.abs() <= [90, 360])
    if wrong.any(axis=None) or not numbers.notna().all(axis=1).any():
        raise AltgridError("The DataFrame needs the columns lat and lon, in decimal degrees.")
    names = frame.get("name", found.get("site", frame.index))
    return with_own_columns(numbers.assign(name=np.asarray(names)), frame)


@dataclass(frozen=True)
class Route:
    """Vertices joined by geodesics. Each name holds from its vertex to the next."""

    lat: NDArray
    lon: NDArray
    names: NDArray
    start_km: float = 0.0  # The kilometre post of the first vertex.

    @classmethod
    def joining(cls, lines: NDArray, names: list[str], label: str) -> "Route":
        """Lines in any order and direction. The route runs the way the first one does."""
        # A line that is listed twice merges into a ring, which would count every km twice.
        if len(set(shapely.normalize(lines))) < len(lines):
            raise AltgridError(f"{label} holds the same line twice. Delete one of the two.")
        line = lines[0]
        if len(lines) > 1:
            pieces = shapely.get_parts(shapely.line_merge(shapely.multilinestrings(lines)))
            if (line := _bridged(pieces, label)) is None:
                choice = f', or pick one by name, as in `name="{names[0]}"`'
                raise AltgridError(
                    f"The lines of {label} make {len(pieces)} separate or branching pieces, so "
                    "distance along them is ambiguous. Keep only one path, with gaps of at most "
                    f"{WIDEST_GAP:g} km{choice if len(set(names)) > 1 else ''}."
                )
            early, late = line.project(lines[0].interpolate([0.4, 0.6], normalized=True))
            line = line if early < late else line.reverse()
        vertices = shapely.get_coordinates(line)
        middles = shapely.points((vertices[:-1] + vertices[1:]) / 2)
        owner = shapely.STRtree(lines).nearest(middles)
        return cls(vertices[:, 1], vertices[:, 0], np.array(names)[np.append(owner, owner[-1])])

    @cached_property
    def chainage(self) -> NDArray[np.float64]:
        """Of each vertex, in km from the first."""
        return np.append(0, np.cumsum(_EARTH.line_lengths(self.lon, self.lat))) / 1000

    def landmarks(self) -> list[tuple[float, str]]:
        """Where each name begins."""
        begins = np.flatnonzero(np.append(True, self.names[1:] != self.names[:-1]))
        return [(self.start_km + self.chainage[at], str(self.names[at])) for at in begins]

    def stretches(self, step: float, offsets: NDArray) -> tuple[pd.DataFrame, NDArray, NDArray]:
        """A table of stretches, then the lat and lon of points `offsets` km across each middle."""
        length = self.chainage[-1]
        edges = np.append(np.arange(0, length * (1 - 1e-9), step), length)
        middle = (edges[:-1] + edges[1:]) / 2
        vertex = np.searchsorted(self.chainage, middle, side="right") - 1
        start = self.lon[vertex], self.lat[vertex]
        heading = _EARTH.inv(*start, self.lon[vertex + 1], self.lat[vertex + 1])[0]
        lon, lat, backward = _EARTH.fwd(*start, heading, 1000 * (middle - self.chainage[vertex]))
        table = pd.DataFrame({"name": self.names[vertex]}).assign(
            chainage_km=self.start_km + middle, length_km=np.diff(edges), lat=lat, lon=lon
        )
        start_lon, start_lat, sideways = (
            np.repeat(v, len(offsets)) for v in (lon, lat, backward + 90)
        )
        metres = np.tile(1000 * offsets, len(table))
        across_lon, across_lat, _ = _EARTH.fwd(start_lon, start_lat, sideways, metres)
        return table, across_lat, across_lon


def _bridged(pieces: NDArray, label: str) -> shapely.LineString | None:
    """One line through all the pieces, if small gaps are all that keeps them apart."""
    if not len(pieces):
        return None
    km = KM_PER_DEGREE * np.array([np.cos(np.radians(pieces[0].centroid.y)), 1])
    flat = shapely.transform(pieces, lambda xy: xy * km)
    # A second track or carriageway also ends near the first, but runs beside it.
    long = flat[shapely.length(flat) > 4 * WIDEST_GAP]
    middles = shapely.line_interpolate_point(long, 0.5, normalized=True)
    own, near = shapely.STRtree(long).query(middles, "dwithin", WIDEST_GAP / 4)
    if (own != near).any():
        return None
    paths = [shapely.get_coordinates(piece) for piece in pieces]
    ends = np.array([path[[0, -1]] for path in paths]) * km  # (piece, end, axis)
    chain, gaps = paths[0], []
    ends[0] = np.inf
    for _ in paths[1:]:
        distance = np.linalg.norm(ends[:, :, None] - chain[[0, -1]] * km, axis=-1)
        piece, its_end, our_end = np.unravel_index(distance.argmin(), distance.shape)
        gaps.append(distance.min())
        if gaps[-1] > WIDEST_GAP:
            return None
        onward = paths[piece][::-1] if its_end else paths[piece]
        chain, ends[piece] = np.vstack([chain if our_end else chain[::-1], onward]), np.inf
    if gaps:
        log.info("%s: bridged %d gap(s) of up to %.0f m.", label, len(gaps), 1000 * max(gaps))
    return shapely.LineString(chain)
