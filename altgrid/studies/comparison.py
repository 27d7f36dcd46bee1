"""Scores of a product against measurements or another map. A difference is product minus other."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.spatial import KDTree

from altgrid.compute.scan import Window, windows
from altgrid.forcing.regrid import fractional_index
from altgrid.grid import KM_PER_DEGREE, Grid
from altgrid.model.sphere import to_space
from altgrid.sources.crop import project
from altgrid.sources.layer import Layer
from altgrid.status import Status
from altgrid.store.points import REASONS, values_at
from altgrid.store.product import Product

SAME_SITE_KM = 1.0
SCHEMES = ("site", "block")
# Where a product says neither that there is permafrost nor that there is none.
_SILENT = (Status.OUTSIDE_REGION, Status.EXCLUDED, Status.MISSING_PREDICTOR)
_WITHOUT_PERMAFROST = {"no_permafrost", "permafrost_lost"}

Summary = dict[str, Any]


@dataclass(frozen=True)
class OtherMap:
    """A raster or a product, read at the cell that holds each place."""

    years: list[int]  # Empty if it is undated.
    read: Callable[[int], NDArray]  # The map of a year.
    locate: Callable[[NDArray, NDArray], tuple[NDArray, NDArray]]  # Rows and columns; -1 beyond it.

    @classmethod
    def of_product(cls, product: Product, variable: str) -> "OtherMap":
        def locate(lat: NDArray, lon: NDArray) -> tuple[NDArray, NDArray]:
            rows, columns = product.grid.cell_of(lat, lon)
            reached = product.grid.contains(rows, columns)
            status = product.dataset.status[-1].values
            reached[reached] = ~np.isin(status[rows[reached], columns[reached]], _SILENT)
            return np.where(reached, rows, -1), np.where(reached, columns, -1)

        return cls(product.years.tolist(), lambda year: _map_of(product, variable, year), locate)

    @classmethod
    def of_layer(cls, layer: Layer, scale: float, offset: float) -> "OtherMap":
        def read(year: int) -> NDArray:
            rows, columns = slice(0, len(layer.y)), slice(0, len(layer.x))
            return layer.read(range(year, year + 1), rows, columns)[0, 0] * scale + offset

        def locate(lat: NDArray, lon: NDArray) -> tuple[NDArray, NDArray]:
            lon, lat = project(lon, lat, layer.crs)
            position = np.array([fractional_index(layer.y, lat), fractional_index(layer.x, lon)])
            nearest = np.clip(np.floor(position + 0.5), 0, [[len(layer.y) - 1], [len(layer.x) - 1]])
            rows, columns = np.where(np.isnan(nearest).any(axis=0), -1, nearest).astype(int)
            return rows, columns

        return cls(layer.years, read, locate)


def _map_of(product: Product, variable: str, year: int) -> NDArray:
    position = product.years.tolist().index(year)
    return product.dataset[variable].isel(time=position, missing_dims="ignore").values


def _mean_map(product: Product, variable: str) -> NDArray[np.float64]:
    """Over all the years. Decompressing is most of the work, so two threads share the tiles."""
    array, mean = product.dataset[variable], np.empty(product.grid.shape)

    def fill(window: Window) -> None:
        tile = array.variable.isel(window._asdict()).values
        mean[window] = tile.reshape(-1, *tile.shape[-2:]).mean(axis=0, dtype=float)

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(fill, windows(array)))
    return mean


def scores(pairs: pd.DataFrame) -> Summary:
    """Of the column `product` against `other`, by `area_km2` if there is one.

    `coverage` is the share of the other's values that lie from `lower` to `upper`.
    """
    pairs = pairs.dropna(subset=["product", "other"])
    result: Summary = {"n": len(pairs)} | dict.fromkeys(
        ("bias", "rmse", "mae", "correlation", "coverage")
    )
    if pairs.empty:
        return result
    ours, theirs = pairs["product"].to_numpy(float), pairs["other"].to_numpy(float)
    weights, error = pairs.get("area_km2"), ours - theirs
    result["bias"] = float(np.average(error, weights=weights))
    result["rmse"] = float(np.average(error**2, weights=weights) ** 0.5)
    result["mae"] = float(np.average(np.abs(error), weights=weights))
    if np.ptp(ours) and np.ptp(theirs):
        spread = np.cov(ours, theirs, aweights=weights)
        result["correlation"] = float(spread[0, 1] / np.sqrt(spread[0, 0] * spread[1, 1]))
    if "lower" in pairs and pairs.lower.notna().all():
        inside = pairs.other.between(pairs.lower, pairs.upper)
        result["coverage"] = float(np.average(inside, weights=weights))
    if "site" in pairs:
        by_site = pairs.assign(squared=error**2).groupby(["site", "lat", "lon"]).squared.mean()
        result |= {"sites": len(by_site), "site_rmse": float(by_site.mean() ** 0.5)}
    return result


def _columns(product: Product, variable: str) -> dict[str, str]:
    """The product's variables behind the columns of a table of pairs."""
    names = {"product": variable, "lower": f"{variable}_lower", "upper": f"{variable}_upper"}
    return {column: name for column, name in names.items() if name in product.dataset}


def _period_means(series: NDArray, years: NDArray, rows: pd.DataFrame) -> NDArray:
    """Of (row, year) values, over those of each row's years that there are."""
    wanted = (years >= rows[["first_year"]].to_numpy()) & (years <= rows[["last_year"]].to_numpy())
    count = wanted.sum(axis=1)
    return np.sum(series, axis=1, where=wanted, dtype=float) / np.where(count, count, np.nan)


def against_table(
    product: Product, rows: pd.DataFrame, variable: str
) -> tuple[Summary, pd.DataFrame]:
    """Each measurement beside the mean of its cell over its years."""
    pairs = rows[["site", "lat", "lon", "first_year", "last_year"]].assign(other=rows[variable])
    pairs = pairs.dropna(subset="other").reset_index(drop=True)
    values, years = values_at(product, pairs.lat.to_numpy(), pairs.lon.to_numpy()), product.years
    for column, name in _columns(product, variable).items():
        pairs[column] = _period_means(values[name], years, pairs)
    first = np.searchsorted(years, pairs.first_year.to_numpy())
    pairs["years_compared"] = np.searchsorted(years, pairs.last_year.to_numpy(), "right") - first
    status = np.take(REASONS, values["status"].max(axis=1))
    pairs["status"] = np.where(pairs.years_compared == 0, "outside_years", status)
    has_permafrost = _period_means(values["status"], years, pairs) == Status.ESTIMATED
    pairs.loc[has_permafrost, "status"] = "estimated"
    pairs["trained_on"] = False
    if product.training is not None:
        pairs = _with_training(pairs, product, variable)

    sites = pairs.groupby(["site", "lat", "lon"]).status.agg(set)
    mapped = sum("estimated" in found for found in sites)
    denied = sum("estimated" not in found and bool(found & _WITHOUT_PERMAFROST) for found in sites)
    summary = scores(pairs) | {
        "left_out": pairs.status[pairs["product"].isna()].value_counts().to_dict(),
        "extent": {
            "sites_mapped": mapped,
            "sites_without_permafrost": denied,
            "agreement": mapped / (mapped + denied) if mapped + denied else None,
        },
        "independent": scores(pairs[~pairs.trained_on]),
        "trained_on": scores(pairs[pairs.trained_on]),
        "sites_trained_on": sorted(set(pairs.site[pairs.trained_on])),
        "held_out": _held_out_scores(pairs[pairs["product"].notna()], product),
    }
    return summary, pairs


def training_reach(grid: Grid) -> float:
    """A place within this many km of a training observation counts as trained on."""
    return max(SAME_SITE_KM, grid.step * KM_PER_DEGREE)


def km_to_training(places: pd.DataFrame, training: pd.DataFrame) -> pd.Series:
    """From each place that has coordinates to the nearest training observation."""
    located = places.dropna(subset=["lat", "lon"])
    tree = KDTree(to_space(training.lat, training.lon))
    return pd.Series(tree.query(to_space(located.lat, located.lon))[0], located.index)


def _with_training(pairs: pd.DataFrame, product: Product, variable: str) -> pd.DataFrame:
    """Adds whether the model saw each place and, if it saw those years too, what it held out."""
    training = product.training
    assert training is not None
    reach = training_reach(product.grid)

    def space_and_time(rows: pd.DataFrame) -> NDArray:
        years = rows[["first_year", "last_year"]].to_numpy(float)
        return np.hstack([to_space(rows.lat, rows.lon), 2 * reach * years])

    ours, theirs = space_and_time(training), space_and_time(pairs)
    distance = km_to_training(pairs, training)
    pairs = pairs.assign(km_to_training=distance, trained_on=distance <= reach)
    if variable == "alt":
        held_out = training.filter([f"held_out_{part}" for part in (*SCHEMES, "lower", "upper")])
    else:  # A site has one ground temperature, whatever the years.
        held_out = training.filter(like=f"held_out_{variable}_")
        held_out = held_out.rename(columns=lambda name: name.replace(f"_{variable}", ""))
        ours, theirs = ours[:, :3], theirs[:, :3]
    distance, nearest = KDTree(ours).query(theirs)
    return pairs.join(held_out.iloc[nearest].reset_index(drop=True)[distance <= reach])


def _held_out_scores(pairs: pd.DataFrame, product: Product) -> Summary:
    """By each scheme, with the held-out predictions in place of the map's values."""
    results = {}
    for scheme in SCHEMES:
        if product.model and f"held_out_{scheme}" in pairs:
            has_interval = scheme == product.model["coverage"]["scheme"]
            lower, upper = (
                pairs.get(f"held_out_{end}", np.nan) if has_interval else np.nan
                for end in ("lower", "upper")
            )
            results[scheme] = scores(
                pairs.assign(product=pairs[f"held_out_{scheme}"], lower=lower, upper=upper)
            )
    return results


def against_map(
    product: Product, other: OtherMap, variable: str, years: list[int]
) -> tuple[Summary, pd.DataFrame]:
    """The means over `years` of the cells where both say whether there is permafrost."""
    grid = product.grid
    rows, columns = np.nonzero(~np.isin(_map_of(product, "status", years[-1]), _SILENT))
    there = other.locate(grid.lat[rows], grid.lon[columns])
    reached = there[0] >= 0
    rows, columns, there = rows[reached], columns[reached], (there[0][reached], there[1][reached])
    names, area = _columns(product, variable), grid.cell_area_km2(np.arange(grid.rows))[rows]

    cells, by_year = np.ravel_multi_index((rows, columns), grid.shape), []
    if other.years:
        sums = {column: np.zeros(len(rows)) for column in (*names, "other")}
        for year in years:
            values = {
                column: _map_of(product, name, year).take(cells) for column, name in names.items()
            }
            values["other"] = other.read(year)[there]
            for column, total in sums.items():
                total += values[column]
            by_year.append({"year": year, **scores(pd.DataFrame(values | {"area_km2": area}))})
        pairs = pd.DataFrame(sums) / len(years)
    else:  # An undated map shares all of the product's years.
        means = {column: _mean_map(product, name).take(cells) for column, name in names.items()}
        pairs = pd.DataFrame(means | {"other": other.read(0)[there].astype(float)})
    pairs = pairs.assign(row=rows, column=columns, area_km2=area)

    ours, theirs = pairs["product"].notna(), pairs.other.notna()
    both, either = area[ours & theirs].sum(), area[ours | theirs].sum()
    extent = {
        "both_km2": both,
        "product_only_km2": area[ours & ~theirs].sum(),
        "other_only_km2": area[~ours & theirs].sum(),
        "neither_km2": area[~ours & ~theirs].sum(),
        "agreement": area[ours == theirs].sum() / area.sum() if either else None,
        "overlap": both / either if either else None,
    }
    return scores(pairs) | {"extent": extent, "by_year": by_year}, pairs


def at_training_sites(product: Product, other: OtherMap, years: list[int]) -> Summary | None:
    """The other map and the held-out predictions, against the same sites' mean measurements."""
    if product.training is None:
        return None
    rows = product.training
    rows = rows[product.grid.contains(*product.grid.cell_of(rows.lat, rows.lon))]
    if rows.empty:
        return None
    there = other.locate(rows.lat.to_numpy(), product.grid.own_longitude(rows.lon))
    series = np.array([other.read(year)[there] for year in (years if other.years else [0])]).T
    theirs = _period_means(np.broadcast_to(series, (len(rows), len(years))), np.array(years), rows)
    rows = rows.assign(other_map=theirs)[np.isfinite(theirs) & (there[0] >= 0)]
    predictors = ["other_map", *(f"held_out_{scheme}" for scheme in SCHEMES)]
    sites = rows.groupby("group")[["alt", *predictors]].mean().rename(columns={"alt": "other"})
    if sites.empty:
        return None
    results = {name: scores(sites.assign(product=sites[name])) for name in predictors}
    return {"sites": len(sites), "observed_sd": float(sites.other.std(ddof=0)), **results}
