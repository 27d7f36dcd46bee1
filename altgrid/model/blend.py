"""CatBoost and Extra Trees together, as a scikit-learn regressor."""

import threading
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from catboost import CatBoostError, CatBoostRegressor
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.utils.validation import check_is_fitted, validate_data

from altgrid.errors import AltgridError
from altgrid.model.compiled.blend import CompiledBlend

QUIET_CATBOOST = {"verbose": False, "allow_writing_files": False, "thread_count": 1}

# scikit-learn's forests swap the process's warning filters as they go, which threads corrupt.
_one_forest_at_a_time = threading.Lock()


class Blend(RegressorMixin, BaseEstimator):
    """A weighted mean of the two. The defaults are the paper's: library settings, equal weights.

    `boosting` and `forest` are keyword arguments for the two libraries.
    """

    def __init__(
        self,
        weights: Sequence[float] = (0.5, 0.5),
        boosting: dict[str, Any] | None = None,
        forest: dict[str, Any] | None = None,
        random_state: int = 0,
    ) -> None:
        self.weights, self.boosting, self.forest = weights, boosting, forest
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        X, y = validate_data(self, X, y, dtype=np.float32, y_numeric=True, ensure_min_samples=2)
        if sample_weight is not None:
            sample_weight = np.asarray(sample_weight, float)
        self.forest_ = ExtraTreesRegressor(random_state=self.random_state, **self.forest or {})
        with _one_forest_at_a_time:
            self.forest_.fit(X, y, sample_weight)
        options = QUIET_CATBOOST | {"random_seed": self.random_state} | (self.boosting or {})
        try:
            self.catboost_ = CatBoostRegressor(**options).fit(X, y, sample_weight=sample_weight)
        except CatBoostError as error:
            raise AltgridError(
                f"CatBoost cannot learn from these observations ({error}). Depths and features "
                "must differ from site to site."
            ) from error
        return self

    def predict(self, X: ArrayLike) -> NDArray:
        check_is_fitted(self)
        X = validate_data(self, X, dtype=np.float32, reset=False)
        with _one_forest_at_a_time:
            by_forest = self.forest_.predict(X)
        return np.asarray(self.weights) @ [self.catboost_.predict(X, thread_count=1), by_forest]

    @property
    def feature_importances_(self) -> NDArray:
        with _one_forest_at_a_time:
            shares = [self.catboost_.feature_importances_ / 100, self.forest_.feature_importances_]
        return np.asarray(self.weights) @ shares

    def compile(self) -> CompiledBlend:
        return CompiledBlend.from_estimators(self.catboost_, self.forest_, self.weights)
