"""The two ways to train, as scikit-learn regressors of a table of samples.

Everything that is fitted, tuned or calibrated is so inside `fit`, from the rows given to it.
`predict` goes through the same compiled code as the map.
"""

from collections.abc import Sequence
from itertools import product
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy.optimize import lsq_linear
from sklearn.base import BaseEstimator, RegressorMixin

from altgrid.config.run import Recipe
from altgrid.model import scaling
from altgrid.model.applicability import Applicability
from altgrid.model.blend import Blend
from altgrid.model.columns import COORDINATES, NORMAL
from altgrid.model.folds import SiteFolds, widest_folds
from altgrid.model.intervals import interval_factors
from altgrid.model.predictor import OUTPUTS, Predictor
from altgrid.model.scaling import Shrinkage, YearResponse
from altgrid.model.sites import site_weights
from altgrid.model.sphere import to_space

_INNER_FOLDS = 5
_DEEPER_WITH = {
    "normal_ddt": 1,
    "normal_stefan": 1,
    "normal_surface_temperature": 1,
    "normal_ddf": -1,
}


def as_columns(samples: pd.DataFrame, names: Sequence[str]) -> dict[str, NDArray]:
    return {name: samples[[name]].to_numpy(np.float32) for name in names}


class _Recipe(RegressorMixin, BaseEstimator):
    predictor_: Predictor
    blend_: Blend

    def estimate(self, X: pd.DataFrame) -> pd.DataFrame:
        """alt, alt_lower, alt_upper and extrapolation for each row."""
        found = self.predictor_.estimate(as_columns(X, self.predictor_.columns))
        found |= self.predictor_.bounds(found["alt"])
        return pd.DataFrame({name: found[name][:, 0] for name in OUTPUTS}, X.index)

    def predict(self, X: pd.DataFrame) -> NDArray:
        return self.estimate(X)["alt"].to_numpy(float)


class PaperRecipe(_Recipe):
    """The published method: each observation a row, annual features, library defaults.

    Without `calibrate` it fits six times faster, and its bounds are NaN.
    """

    def __init__(
        self, features: Sequence[str], random_state: int = 0, calibrate: bool = True
    ) -> None:
        self.features, self.random_state, self.calibrate = features, random_state, calibrate

    def fit(self, X: pd.DataFrame, y: ArrayLike) -> Self:
        values, y = X[list(self.features)].to_numpy(np.float32), np.asarray(y, float)
        folds = list(widest_folds(X, _INNER_FOLDS, self.random_state).split(X))
        held_out = np.full(len(y), np.nan)
        for train, test in folds if self.calibrate else ():
            inner = Blend(random_state=self.random_state).fit(values[train], y[train])
            held_out[test] = inner.predict(values[test])
        self.blend_ = Blend(random_state=self.random_state).fit(values, y)
        self.predictor_ = Predictor(
            tuple(self.features),
            self.blend_.compile(),
            interval_factors(y, held_out, X["group"].to_numpy()),
            Applicability.fit(values, self.blend_.feature_importances_, folds),
        )
        return self


class _Parts(NamedTuple):
    response: YearResponse
    blend: Blend
    shrinkage: Shrinkage


class DefaultRecipe(_Recipe):
    """Place and year apart: trees learn each place's ratio to Stefan, boreholes the year's effect.

    The blend's weights and the reach of the trees are those among the candidates that do best at
    held-out sites and blocks.
    """

    def __init__(
        self,
        features: Sequence[str],
        random_state: int = 0,
        coordinates: bool = True,
        monotone: bool = True,
        leaf_size: int = 3,
        boosting_weights: Sequence[float] = (0.2, 0.35, 0.5, 0.65, 0.8),
        reaches_km: Sequence[float] = (50, 100, 200, 400, 800, np.inf),
    ) -> None:
        self.features, self.random_state = features, random_state
        self.coordinates, self.monotone, self.leaf_size = coordinates, monotone, leaf_size
        self.boosting_weights, self.reaches_km = boosting_weights, reaches_km

    @property
    def tree_columns(self) -> list[str]:
        return [NORMAL + name for name in self.features] + list(COORDINATES) * self.coordinates

    def fit(self, X: pd.DataFrame, y: ArrayLike) -> Self:
        y, groups = np.asarray(y, float), X["group"].to_numpy()
        far = list(widest_folds(X, _INNER_FOLDS, self.random_state).split(X))
        near = SiteFolds(_INNER_FOLDS, self.random_state).split(X)
        candidates = list(product(self.boosting_weights, self.reaches_km))
        held_out = np.stack([self._held_out(X, y, folds, candidates) for folds in (near, far)])
        best = int(((held_out - y) ** 2 @ site_weights(groups)).sum(axis=0).argmin())
        weight, reach_km = candidates[best]

        response, self.blend_, shrinkage = self._fit_parts(X, y)
        self.blend_.set_params(weights=(weight, 1 - weight))
        # The trees see places, so each cell counts once however many years it has.
        first = ~X.duplicated("cell").to_numpy()
        place = np.cumsum(first) - 1
        place_folds = [(place[a[first[a]]], place[b[first[b]]]) for a, b in far]
        places = X.loc[first, self.tree_columns].to_numpy(np.float32)
        self.predictor_ = Predictor(
            tuple(self.tree_columns),
            self.blend_.compile(),
            interval_factors(y, held_out[1, best], groups),
            Applicability.fit(places, self.blend_.feature_importances_, place_folds),
            response,
            shrinkage._replace(reach_km=np.array(reach_km, float)),
        )
        return self

    def _held_out(self, X: pd.DataFrame, y: NDArray, folds: Any, candidates: list) -> NDArray:
        """(candidate, row): depths predicted without each row's fold."""
        depths = np.empty((len(candidates), len(y)))
        for train, test in folds:
            response, blend, shrinkage = self._fit_parts(X.iloc[train], y[train])
            columns = as_columns(X.iloc[test], scaling.COLUMNS)
            members = blend.predict_members(X.iloc[test][self.tree_columns].to_numpy())
            for index, (weight, reach_km) in enumerate(candidates):
                ratio = members @ [[weight], [1 - weight]]
                tried = shrinkage._replace(reach_km=np.array(reach_km, float))
                depths[index, test] = tried.depth(ratio, response, columns)[:, 0]
        return depths

    def _fit_parts(self, X: pd.DataFrame, y: NDArray) -> _Parts:
        response = fit_year_response(X, y)
        depth = response.depth(as_columns(X, scaling.COLUMNS))[:, 0]
        # Least squares in metres, so that a site where Stefan is near zero cannot dominate.
        _, first, cell = np.unique(X["cell"], return_index=True, return_inverse=True)
        share = site_weights(X["group"]) * depth
        weight = np.bincount(cell, share * depth)
        ratio = np.bincount(cell, share * y) / weight
        places = X.iloc[first]
        boosting: dict[str, Any] = {
            "iterations": 200,
            "depth": 4,
            "learning_rate": 0.04,
            "l2_leaf_reg": 10,
            "border_count": 32,
        }
        if self.monotone:
            boosting["monotone_constraints"] = [_DEEPER_WITH.get(n, 0) for n in self.tree_columns]
        forest = {"min_samples_leaf": self.leaf_size, "max_features": 1 / 3}
        blend = Blend(boosting=boosting, forest=forest, random_state=self.random_state)
        blend.fit(places[self.tree_columns].to_numpy(), ratio, weight / weight.mean())
        measured = to_space(places["cell_lat"], places["cell_lon"])
        shrinkage = Shrinkage(
            np.array(np.average(ratio, weights=weight)), np.array(np.inf), measured
        )
        return _Parts(response, blend, shrinkage)


def fit_year_response(samples: pd.DataFrame, alt: NDArray) -> YearResponse:
    """From changes within each borehole alone, so that no difference between places enters.

    A weak prior holds it to Stefan's own law (exponent 1, gain 0) where there are few series.
    """
    columns = as_columns(samples, scaling.COLUMNS)
    terms = np.hstack([YearResponse.log_ratio(columns), columns["memory"]])
    table = pd.DataFrame(np.column_stack([terms, np.log(np.maximum(alt, 0.01))]))
    series = [samples[key].to_numpy() for key in ("site", "lat", "lon")]
    changes = (table - table.groupby(series).transform("mean")).to_numpy()
    prior = np.diag(0.1 / np.array([0.5, 0.15]))  # A year's noise over each prior deviation.
    exponent, gain = lsq_linear(
        np.vstack([changes[:, :2], prior]), [*changes[:, 2], prior[0, 0], 0], ([0, 0], [3, np.inf])
    ).x
    seen = np.array([terms[:, 1].min(), terms[:, 1].max()], np.float32)
    return YearResponse(np.array(exponent), np.array(gain), seen)


def make_recipe(name: Recipe, features: Sequence[str], seed: int) -> PaperRecipe | DefaultRecipe:
    return {"paper": PaperRecipe, "default": DefaultRecipe}[name](list(features), seed)
