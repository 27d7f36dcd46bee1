"""Least squares with each station held out in turn."""

import numpy as np
from numpy.typing import NDArray

WORST_CONDITION = 1e5


def is_determined(design: NDArray) -> bool:
    """Whether every column adds something that the others lack."""
    lengths = np.linalg.norm(design, axis=0)
    enough = len(design) > design.shape[1] and lengths.all()
    return bool(enough and np.linalg.cond(design / lengths) < WORST_CONDITION)


def fit_with_holdout(design: NDArray, target: NDArray, station: NDArray) -> tuple[NDArray, NDArray]:
    """The coefficients from all rows, and for each station those from the other stations alone.

    `station` numbers the rows' stations from 0. The second result is (station, column).
    """
    columns = design.shape[1]
    gram = np.zeros((station.max() + 1, columns, columns))
    moment = np.zeros((station.max() + 1, columns))
    np.add.at(gram, station, design[:, :, None] * design[:, None, :])
    np.add.at(moment, station, design * target[:, None])
    # A column may rest on one station alone; the pseudo-inverse then gives it no weight.
    others = np.linalg.pinv(gram.sum(axis=0) - gram, 1e-13, hermitian=True)
    held_out = np.einsum("sij,sj->si", others, moment.sum(axis=0) - moment)
    return np.linalg.lstsq(design, target)[0], held_out


def scores(observed: NDArray, predicted: NDArray) -> dict[str, float]:
    error = predicted - observed
    return {
        "rmse": float(np.sqrt(np.mean(error**2))),
        "mae": float(np.mean(np.abs(error))),
        "bias": float(np.mean(error)),
        "r2": float(1 - np.mean(error**2) / np.var(observed)) if np.ptp(observed) else 0.0,
    }
