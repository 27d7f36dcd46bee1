"""Which observations are one site, and so must be held out and weighted together."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from altgrid.model.sphere import to_space

_LISTED_TWICE_KM = 15.0  # How far apart compilations put one borehole.
_SAME_SERIES_YEARS = 5
_MOST_PAIRED = 2000


def merge_sites(observations: pd.DataFrame, within_km: float) -> NDArray:
    """A site number for each row of a table with site, lat, lon, first_year, alt and cell.

    Rows are one site if a chain of steps links them, each step being no longer than `within_km`,
    inside one grid cell, or between near namesakes or near copies of a series.
    """
    from scipy.sparse import coo_array, csgraph  # Slow to import, and only training merges sites.

    rows = observations.reset_index(drop=True)
    rows["point"] = rows.groupby(["lat", "lon"]).ngroup()
    points = rows.groupby("point")[["lat", "lon"]].first()
    space = to_space(points["lat"], points["lon"])
    links = [
        _links(space, within_km),
        np.stack([rows["point"], rows.groupby("cell")["point"].transform("first")], axis=1),
    ]
    marks = pd.concat([_names(rows), _stretches_of_series(rows)]).drop_duplicates()
    for _, alike in marks[marks.duplicated("mark", keep=False)].groupby("mark")["point"]:
        members = alike.to_numpy()
        links.append(members[_links(space[members], _LISTED_TWICE_KM)])
    first, second = np.concatenate(links).T
    graph = coo_array((np.ones(len(first)), (first, second)), shape=(len(points),) * 2)
    return csgraph.connected_components(graph, directed=False)[1][rows["point"]]


def _links(space: NDArray, km: float) -> NDArray:
    """Pairs within `km`. Among very many points, one stands for each small box, or memory would
    grow as the square of their number."""
    from scipy.spatial import KDTree

    stand_in = np.arange(len(space))
    if len(space) > _MOST_PAIRED and km:
        _, first, box = np.unique(space // (km / 4), axis=0, return_index=True, return_inverse=True)
        stand_in = first[box]
    kept = np.unique(stand_in)
    pairs = kept[KDTree(space[kept]).query_pairs(km, output_type="ndarray")]
    return np.concatenate([pairs, np.stack([np.arange(len(space)), stand_in], axis=1)])


def _names(rows: pd.DataFrame) -> pd.DataFrame:
    names = rows.melt(
        "point", [column for column in ("site", "site_name") if column in rows]
    ).dropna()
    plain = names["value"].astype(str).str.casefold().str.replace(r"[\W_]", "", regex=True)
    return pd.DataFrame({"point": names["point"], "mark": plain})[plain != ""]


def _stretches_of_series(rows: pd.DataFrame) -> pd.DataFrame:
    """Every run of five varying years at a point, as text."""
    stretches = []
    for point, series in rows.sort_values("first_year").groupby("point"):
        pairs = list(zip(series["first_year"], series["alt"], strict=True))
        for start in range(len(pairs) - _SAME_SERIES_YEARS + 1):
            stretch = pairs[start : start + _SAME_SERIES_YEARS]
            if len({alt for _, alt in stretch}) > 3:
                stretches.append((point, str(stretch)))
    return pd.DataFrame(stretches, columns=["point", "mark"]).astype({"point": int})


def site_weights(groups: ArrayLike) -> NDArray[np.float64]:
    """Weights that sum to one within each site."""
    _, site, rows = np.unique(np.asarray(groups), return_inverse=True, return_counts=True)
    return 1 / rows[site]
