"""The 90 % interval, from how far off the model was at places it had not seen."""

import numpy as np
from numpy.typing import NDArray

from altgrid.model.sites import site_weights

LEVEL = 0.9


def interval_factors(observed: NDArray, held_out: NDArray, groups: NDArray) -> NDArray[np.float32]:
    """Multiples of an estimate that bound it: site-weighted quantiles of observed / held-out.

    As in split conformal prediction, one unseen site's weight is added to each tail, so that few
    sites give a wider interval.
    """
    sites = len(np.unique(groups))
    upper = min(1.0, (1 + LEVEL) / 2 * (sites + 1) / sites)
    ratios = observed / np.maximum(held_out, 0.01)
    low, high = np.quantile(
        ratios, [1 - upper, upper], weights=site_weights(groups), method="inverted_cdf"
    )
    return np.array([np.minimum(low, 1), np.maximum(high, 1)], np.float32)
