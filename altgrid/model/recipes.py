"""The ways to train, as scikit-learn regressors of a table of samples.

Everything that is fitted or calibrated is so inside `fit`, from the rows given to it. `predict`
goes through the same compiled code as the map.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.utils.validation import has_fit_parameter

from altgrid.errors import AltgridError
from altgrid.forcing.catalogue import Forcing
from altgrid.forcing.terrain import TERRAIN_UNITS
from altgrid.model.applicability import Applicability, Climate
from altgrid.model.blend import Blend
from altgrid.model.columns import COORDINATES, NORMAL, require_columns, table_columns
from altgrid.model.folds import widest_folds
from altgrid.model.intervals import factors, relative_errors, tail_quantiles
from altgrid.model.kriging import Kriging, Residuals, Variogram
from altgrid.model.predictor import (
    CLIMATE,
    PaperPredictor,
    PlacePredictor,
    Predictor,
    UsersRegressor,
    compared_columns,
)
from altgrid.model.samples import Samples
from altgrid.model.sites import site_weights
from altgrid.model.sphere import to_space

_INNER_FOLDS = 5
_INNER_TREES = 20  # In the forests that only measure the error, which more would hardly lower.
_ROUNDING = 3e-6  # Of a feature's size: a few units in the seventh digit.
_SHALLOWEST = 0.05  # m. Keeps ratios finite where the ground hardly ever thaws.
_THERMAL, _THERMAL_UNITS = ("surface_temperature", "ddt", "ddf", "stefan"), ("degC", "K", "K day")
_BOOSTING = {
    "iterations": 200, "depth": 4, "learning_rate": 0.04, "l2_leaf_reg": 10, "border_count": 32,
}  # fmt: skip


class Examples(NamedTuple):
    """What a recipe's trees learn from."""

    rows: pd.DataFrame
    target: NDArray
    weight: NDArray


def without_rounding_noise(values: ArrayLike) -> NDArray[np.float32]:
    """Values of a column that differ by rounding alone become equal, so no tree can part them."""
    cleaned = np.array(values, np.float32)
    for column in cleaned.T:
        distinct, index = np.unique(column, return_inverse=True)
        if step := _ROUNDING * np.abs(distinct).max():
            starts = np.diff(distinct, prepend=-np.inf) > step
            first = distinct[starts][np.cumsum(starts) - 1]
            column[:] = (first + np.round((distinct - first) / step) * step)[index]
    return cleaned


def without_elevation(features: Mapping[str, str], settings: dict[str, Any]) -> dict[str, str]:
    """Under a lapse rate, elevation would only stand in for temperature."""
    lapses = any(term["lapse_rate"] for term in settings["surface_temperature"]["terms"])
    return {name: units for name, units in features.items() if name != "elevation" or not lapses}


class Recipe(RegressorMixin, BaseEstimator):
    """`features` names the table's features, and may give their units as a dict's values.

    A scikit-learn `regressor` takes the place of the CatBoost and Extra Trees blend.
    """

    learns: ClassVar[str]  # What the trees give, and then in which unit and for what.
    unit: ClassVar[str]
    example: ClassVar[str]

    features: Sequence[str] | Mapping[str, str]
    regressor: Any
    predictor_: Predictor
    blend_: Any

    @staticmethod
    def examples(X: pd.DataFrame, y: NDArray) -> Examples:
        return Examples(X, y, np.ones(len(y)))

    @classmethod
    def choose_features(cls, forcing: Forcing) -> dict[str, str]:
        entry = forcing.run.inputs.get("elevation")
        if entry and entry.feature:
            return dict(forcing.feature_units)
        return without_elevation(forcing.feature_units, forcing.settings)

    @classmethod
    def for_samples(cls, samples: Samples, **parameters: Any) -> Self:
        return cls(cls.choose_features(samples.forcing), **parameters)

    def without_interval(self) -> Self:
        """The same recipe, made cheaper if it can be for a caller who needs only its depths."""
        return self

    def estimate(self, X: pd.DataFrame) -> pd.DataFrame:
        """`alt`, its bounds and its flag for each row."""
        return self.predictor_.estimate_rows(X)

    def predict(self, X: pd.DataFrame) -> NDArray:
        return self.estimate(X)["alt"].to_numpy(float)

    def _learn(self, blend: Blend, values: NDArray, target: NDArray, weight: Any = None) -> Any:
        learner = blend if self.regressor is None else clone(self.regressor)
        if weight is not None and has_fit_parameter(learner, "sample_weight"):
            return learner.fit(values, target, sample_weight=weight)
        return learner.fit(values, target)


def _for_the_map(learner: Any) -> Any:
    return learner.compile() if isinstance(learner, Blend) else UsersRegressor(learner)


def _importance(learner: Any, features: int) -> NDArray:
    shares = np.nan_to_num(getattr(learner, "feature_importances_", np.zeros(features)))
    return shares / shares.sum() if shares.any() else np.full(features, 1 / features)


def _places(rows: pd.DataFrame) -> NDArray:
    return to_space(*rows[list(COORDINATES)].to_numpy(np.float32).T)


class PaperRecipe(Recipe):
    """The published method: each observation a row, annual features, library defaults.

    Without `calibrate` it fits six times faster, and its bounds are NaN.
    """

    learns, unit, example = "the depth", "m", "observation"

    def __init__(
        self,
        features: Sequence[str] | Mapping[str, str],
        random_state: int = 0,
        calibrate: bool = True,
        regressor: Any = None,
    ) -> None:
        self.features, self.random_state = features, random_state
        self.calibrate, self.regressor = calibrate, regressor

    @classmethod
    def choose_features(cls, forcing: Forcing) -> dict[str, str]:
        """The paper has no terrain features, so they must be asked for."""
        unwanted = () if forcing.run.model.terrain else TERRAIN_UNITS
        return {name: u for name, u in forcing.feature_units.items() if name not in unwanted}

    def without_interval(self) -> Self:
        return clone(self).set_params(calibrate=False)

    def fit(self, X: pd.DataFrame, y: ArrayLike) -> Self:
        require_columns(X, [*self.features, *COORDINATES, "lat", "lon", "group"], "PaperRecipe")
        values, y = without_rounding_noise(X[list(self.features)]), np.asarray(y, float)
        folds = list(widest_folds(X, _INNER_FOLDS, self.random_state).split(X))
        held_out = np.full(len(y), np.nan)
        for train, test in folds if self.calibrate else ():
            inner = self._learn(Blend(random_state=self.random_state), values[train], y[train])
            held_out[test] = inner.predict(values[test])
        self.blend_ = self._learn(Blend(random_state=self.random_state), values, y)
        quantiles = tail_quantiles(relative_errors(y, held_out), site_weights(X["group"]))
        self.predictor_ = PaperPredictor(
            tuple(self.features),
            _for_the_map(self.blend_),
            Applicability.fit(values, _importance(self.blend_, values.shape[1]), folds),
            np.unique(_places(X), axis=0),
            np.array(factors(quantiles)),
        )
        return self


class DefaultRecipe(Recipe):
    """Observations say where the layer is thick, and Stefan's equation says how it changes.

    The trees learn each place's ratio to Stefan's depth from long-term features other than
    temperature, and their residuals are kriged.
    """

    learns, unit, example = "the ratio to Stefan's depth", "ratio", "cell"

    predictor_: PlacePredictor

    def __init__(
        self,
        features: Sequence[str] | Mapping[str, str],
        random_state: int = 0,
        leaf_size: int = 8,
        regressor: Any = None,
    ) -> None:
        self.features, self.random_state = features, random_state
        self.leaf_size, self.regressor = leaf_size, regressor

    @staticmethod
    def examples(X: pd.DataFrame, y: NDArray) -> Examples:
        """One for each cell, by least squares in metres: a tiny Stefan depth cannot dominate."""
        stefan = np.maximum(X["stefan"].to_numpy(float), _SHALLOWEST)
        share = site_weights(X["group"]) * stefan
        _, first, cell = np.unique(X["cell"], return_index=True, return_inverse=True)
        weight = np.bincount(cell, share * stefan)
        return Examples(
            X.iloc[first], np.bincount(cell, share * y) / weight, weight / weight.mean()
        )

    def fit(self, X: pd.DataFrame, y: ArrayLike) -> Self:
        self.predictor_, _ = self._fit_places(X, np.asarray(y, float))
        return self

    def _fit_places(self, X: pd.DataFrame, y: NDArray) -> tuple[PlacePredictor, pd.DataFrame]:
        """The predictor, and each row's `ratio` and `spread` with its block held out."""
        needed = ["stefan", "ddt", *CLIMATE, *COORDINATES, "lat", "lon", "group", "cell"]
        require_columns(X, needed + [NORMAL + name for name in self.features], type(self).__name__)
        rows, ratio, weight = self.examples(X, y)
        cell = np.unique(X["cell"], return_inverse=True)[1]
        names = self._tree_columns(rows)
        values, places = without_rounding_noise(rows[names]), _places(rows)
        stefan = np.maximum(X["stefan"].to_numpy(float), _SHALLOWEST)
        noise = (stefan.mean() * np.bincount(cell) / np.bincount(cell, stefan)) ** 2

        splitter = widest_folds(rows, _INNER_FOLDS, self.random_state)
        folds = list(splitter.split(rows))
        self.blend_ = self._learn(self._blend(names, 100), values, ratio, weight)
        inner = self._blend(names, _INNER_TREES)
        by_inner = [
            self._learn(inner, values[part], ratio[part], weight[part]).predict(values)
            for part, _ in folds
        ]
        unseen = np.empty(len(rows))
        for predicted, (_, test) in zip(by_inner, folds, strict=True):
            unseen[test] = predicted[test]
        residuals = Residuals(places, ratio - self.blend_.predict(values), noise)
        groupings = [rows["group"].to_numpy(), splitter.units(rows)]
        variogram = Variogram.fit(residuals, ratio - unseen, weight, groupings)

        importance = _importance(self.blend_, len(names))
        importance = np.append(importance, [importance.mean()] * len(CLIMATE))
        compared = rows[compared_columns(names)].to_numpy(np.float32)
        whole = PlacePredictor(
            tuple(names),
            _for_the_map(self.blend_),
            Applicability.fit(compared, importance, folds),
            places,
            np.zeros(2),
            Kriging.fit(residuals, variogram),
            Climate.fit(X[list(CLIMATE)].to_numpy(), (X["ddt"] - X[CLIMATE[0]]).to_numpy()),
        )

        parts, columns = [], table_columns(rows, whole.columns)
        for predicted, (train, test) in zip(by_inner, folds, strict=True):
            known = Residuals(places, ratio - predicted, noise).part(train)
            points = (compared[train] * whole.applicability.scale).T
            fold = replace(
                whole,
                applicability=whole.applicability._replace(points=points),
                measured=places[train],
                kriging=Kriging.fit(known, variogram),
            )
            tested = {name: column[test] for name, column in columns.items()}
            found = fold.after_trees(predicted[test, None].astype(np.float32), tested)
            parts.append(pd.DataFrame({name: each[:, 0] for name, each in found.items()}, test))
        held_out = pd.concat(parts).loc[cell].set_axis(X.index)
        errors = relative_errors(y, held_out["ratio"] * stefan) / held_out["spread"]
        quantiles = tail_quantiles(errors.to_numpy(), site_weights(X["group"]))
        return replace(whole, interval=quantiles), held_out

    def _tree_columns(self, rows: pd.DataFrame) -> list[str]:
        """Without temperature, whose effect is the law's, unless nothing else varies."""
        units = self.features if isinstance(self.features, Mapping) else {}
        names = [
            NORMAL + name
            for name in self.features
            if name not in _THERMAL and units.get(name) not in _THERMAL_UNITS
        ]
        varies = np.ptp(without_rounding_noise(rows[names]), axis=0).any()
        if not varies and self.regressor is not None:
            raise AltgridError(
                "`regressor=` has only temperatures to learn from, and could then make warming "
                "thin the layer. Add another input, such as soil or vegetation, or use the "
                "paper's recipe."
            )
        return names if varies else [CLIMATE[0]]

    def _blend(self, names: list[str], trees: int) -> Blend:
        boosting: dict[str, Any] = dict(_BOOSTING)
        forest: dict[str, Any] = {"min_samples_leaf": self.leaf_size, "max_features": 1 / 3}
        forest["n_estimators"] = trees
        if names == [CLIMATE[0]]:  # Warming must never thin the layer.
            boosting["monotone_constraints"] = forest["monotonic_cst"] = [1]
        return Blend(boosting=boosting, forest=forest, random_state=self.random_state)


class Constant(RegressorMixin, BaseEstimator):
    """A baseline: the mean of the sites' means."""

    def fit(self, X: pd.DataFrame, y: ArrayLike) -> Self:
        self.mean_ = np.average(np.asarray(y), weights=site_weights(X["group"]))
        return self

    def predict(self, X: pd.DataFrame) -> NDArray:
        return np.full(len(X), self.mean_)


class ScaledStefan(RegressorMixin, BaseEstimator):
    """A baseline: Stefan's depth times the one factor that fits the sites best."""

    def fit(self, X: pd.DataFrame, y: ArrayLike) -> Self:
        weighted = site_weights(X["group"]) * X["stefan"].to_numpy(float)
        self.factor_ = weighted @ np.asarray(y) / (weighted @ X["stefan"].to_numpy(float))
        return self

    def predict(self, X: pd.DataFrame) -> NDArray:
        return self.factor_ * X["stefan"].to_numpy(float)
