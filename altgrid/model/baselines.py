"""What a model has to beat, as scikit-learn regressors of a table of samples."""

from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, RegressorMixin

from altgrid.model.sites import site_weights


class Constant(RegressorMixin, BaseEstimator):
    """The mean of the sites' means."""

    def fit(self, X: pd.DataFrame, y: ArrayLike) -> Self:
        self.mean_ = np.average(np.asarray(y), weights=site_weights(X["group"]))
        return self

    def predict(self, X: pd.DataFrame) -> NDArray:
        return np.full(len(X), self.mean_)


class ScaledStefan(RegressorMixin, BaseEstimator):
    """Stefan's depth times the one factor that fits the sites best."""

    def fit(self, X: pd.DataFrame, y: ArrayLike) -> Self:
        weighted = site_weights(X["group"]) * X["stefan"].to_numpy(float)
        self.factor_ = weighted @ np.asarray(y) / (weighted @ X["stefan"].to_numpy(float))
        return self

    def predict(self, X: pd.DataFrame) -> NDArray:
        return self.factor_ * X["stefan"].to_numpy(float)
