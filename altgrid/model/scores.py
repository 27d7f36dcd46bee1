"""Measures of error. Depths are in metres, and MAPE is a fraction."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn import metrics

from altgrid.model.sites import site_weights

_FEWEST_TREND_YEARS = 10


def score(observed: ArrayLike, predicted: ArrayLike, groups: ArrayLike) -> dict[str, float | None]:
    """`site_rmse` weights every site equally. The rest weight every observation equally."""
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


def coverage(
    observed: ArrayLike, lower: ArrayLike, upper: ArrayLike, groups: ArrayLike
) -> dict[str, float]:
    """The share of observations inside their intervals, and the intervals' mean width."""
    observed, lower, upper = np.asarray(observed), np.asarray(lower), np.asarray(upper)
    inside, weights = (lower <= observed) & (observed <= upper), site_weights(groups)
    return {
        "observations": float(inside.mean()),
        "site_weighted": float(np.average(inside, weights=weights)),
        "width": float(np.average(upper - lower, weights=weights)),
    }


def borehole_trends(samples: pd.DataFrame, predicted: str) -> dict[str, float | int | None]:
    """Mean least-squares slopes in m a year, over sites with ten or more single-year values."""
    yearly = samples[samples["first_year"] == samples["last_year"]].dropna(subset=predicted)
    slopes = [
        np.polyfit(series["first_year"], series[["alt", predicted]], 1)[0]
        for _, series in yearly.groupby(["site", "lat", "lon"])
        if series["first_year"].nunique() >= _FEWEST_TREND_YEARS
    ]
    observed, modelled = np.mean(slopes, axis=0).tolist() if slopes else (None, None)
    return {"observed": observed, "modelled": modelled, "sites": len(slopes)}
