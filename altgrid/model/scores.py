"""Measures of error. Depths are in metres, and MAPE is a fraction."""

from itertools import pairwise

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from altgrid.model.sites import site_weights

FEWEST_BOREHOLE_YEARS = 10
_CLASSES = {
    "distance": ("km", (10, 25, 50, 100), "km"),
    "depth": ("alt", (1.5, 3, 5), "m"),
    "estimate": ("predicted", (2, 3), "m"),
}


def score(observed: ArrayLike, predicted: ArrayLike, groups: ArrayLike) -> dict[str, float | None]:
    """`site_rmse` weights every site equally. The rest weight every observation equally."""
    from sklearn import metrics  # It loads slowly, and `trends` needs only the slopes.

    observed, predicted = np.asarray(observed), np.asarray(predicted)
    thawed = observed > 0
    return {
        "site_rmse": float(
            np.average((predicted - observed) ** 2, weights=site_weights(groups)) ** 0.5
        ),
        "rmse": metrics.root_mean_squared_error(observed, predicted),
        "mae": metrics.mean_absolute_error(observed, predicted),
        "r2": metrics.r2_score(observed, predicted) if len(observed) > 1 else None,
        "mape": float(np.abs(predicted[thawed] / observed[thawed] - 1).mean())
        if thawed.any()
        else None,
    }


def coverage(rows: pd.DataFrame) -> dict[str, float]:
    """The share of rows whose `alt` is within its bounds, the shares missed, and the mean width.

    All but `observations` weight every site equally.
    """
    above, below = rows["alt"] > rows["alt_upper"], rows["alt"] < rows["alt_lower"]
    inside, width = ~(above | below), rows["alt_upper"] - rows["alt_lower"]
    parts = {"site_weighted": inside, "above": above, "below": below, "width": width}
    weights = site_weights(rows["group"])
    means = {name: float(np.average(part, weights=weights)) for name, part in parts.items()}
    return {"observations": float(inside.mean())} | means


def coverage_by(rows: pd.DataFrame) -> pd.DataFrame:
    """Of observations, by `km` from the training data, by depth observed and by depth estimated.

    No interval holds 90 % of the deepest observations, since they are chosen by their outcome.
    """
    table = []
    for by, (column, edges, unit) in _CLASSES.items():
        names = [f"{a} to {b} {unit}" for a, b in pairwise([0, *edges])]
        names.append(f"over {edges[-1]} {unit}")
        for number, part in rows.groupby(np.searchsorted(edges, rows[column])):
            found = coverage(part)
            counts = {"sites": part["group"].nunique(), "observations": len(part)}
            held = {"coverage": found["observations"], "width": found["width"]}
            table.append({"by": by, "class": names[number], **counts, **held})
    return pd.DataFrame(table)


def site_slopes(rows: pd.DataFrame, columns: list[str], fewest_years: int) -> pd.DataFrame:
    """Least-squares slopes of single-year values, for each site that has enough of them."""
    yearly = rows[rows.first_year == rows.last_year].dropna(subset=columns)
    return pd.DataFrame(
        {"site": site, "lat": lat, "lon": lon, "years": series.first_year.nunique()}
        | dict(zip(columns, np.polyfit(series.first_year, series[columns], 1)[0], strict=True))
        for (site, lat, lon), series in yearly.groupby(["site", "lat", "lon"])
        if series.first_year.nunique() >= fewest_years
    )


def borehole_trends(samples: pd.DataFrame, predicted: str) -> dict[str, float | int | None]:
    """Mean slopes in m a year, over sites with ten or more single-year values."""
    slopes = site_slopes(samples, ["alt", predicted], FEWEST_BOREHOLE_YEARS)
    observed, modelled = slopes[["alt", predicted]].mean() if len(slopes) else (None, None)
    return {"observed": observed, "modelled": modelled, "sites": len(slopes)}


def magt_score(samples: pd.DataFrame, held_out: pd.DataFrame) -> dict[str, float | None]:
    """Of sites' mean ground temperatures, in K. The constant is the other folds' mean."""
    rows = held_out.assign(group=samples["group"], magt_observed=samples["magt"])
    sites = rows.dropna(subset="magt_observed").groupby(["fold", "group"]).mean(numeric_only=True)
    observed, folds = sites["magt_observed"], sites.index.get_level_values("fold")
    error, by_fold = sites["magt"] - observed, observed.groupby(folds)
    others = (observed.sum() - by_fold.transform("sum")) / (len(sites) - by_fold.transform("size"))
    bounded = sites.filter(["magt_lower", "magt_upper"]).dropna()
    inside = observed[bounded.index].between(*bounded.to_numpy().T) if bounded.size else None
    return {
        "sites": sites.index.get_level_values("group").nunique(),
        "rmse": float(np.sqrt((error**2).mean())),
        "bias": float(error.mean()),
        "constant_rmse": float(np.sqrt(((others - observed) ** 2).mean()))
        if others.notna().any()
        else None,
        "coverage": None if inside is None else float(inside.mean()),
    }
