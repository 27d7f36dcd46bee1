"""The 90 % interval, from how far off the model was at places that it had not seen.

Errors are measured in the square root of depth, relative to the estimate. On that scale they are
nearly symmetric, and the bounds are multiples of the estimate that are never negative.
"""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike, NDArray

from altgrid.kernels import kernel

LEVEL = 0.9
FACTORS = ("lower_factor", "upper_factor")  # By cell. An estimate carries these, not its bounds.

# Stored values are whole multiples of powers of two, which nearly halves their size on disk.
STEPS, BOUND_STEPS = np.float32(1024), np.float32(128)  # In a metre, or in a kelvin.

_LEAST_ROOT = 0.1


def tail_quantiles(errors: NDArray, weights: NDArray) -> NDArray:
    """The 5 % and 95 % points of errors whose `weights` add up to one for each site.

    As in split conformal prediction, one unseen site's weight is added to each tail, so that few
    sites give a wider interval.
    """
    upper = min(1.0, (1 + LEVEL) / 2 * (1 + 1 / weights.sum()))
    low, high = np.quantile(errors, [1 - upper, upper], weights=weights, method="inverted_cdf")
    return np.array([np.minimum(low, 0), np.maximum(high, 0)])


def relative_errors(observed: NDArray, estimated: NDArray) -> NDArray:
    return np.sqrt(observed / np.maximum(estimated, 0.01)) - 1


def factors(quantiles: NDArray, spread: ArrayLike = 1.0) -> list[NDArray[np.float32]]:
    """The multiples of an estimate that bound it, where its error has this relative `spread`."""
    roots = (np.maximum(1 + quantile * np.asarray(spread), _LEAST_ROOT) for quantile in quantiles)
    return [np.square(root).astype(np.float32) for root in roots]


def with_bounds(values: Mapping[str, NDArray]) -> dict[str, NDArray]:
    """With `alt_lower` and `alt_upper` in place of any factors, and all three rounded."""
    found = {name: each for name, each in values.items() if name not in FACTORS}
    if FACTORS[0] in values:
        alt = found["alt"]
        multiples = (
            each if each.shape == alt.shape else np.repeat(each, alt.shape[1], axis=1)
            for each in (values[name] for name in FACTORS)
        )
        rounded = np.empty((3, *alt.shape), np.float32)
        _round(alt.ravel(), *map(np.ravel, multiples), rounded.reshape(3, -1))
        found["alt"], found["alt_lower"], found["alt_upper"] = rounded
    return found


@kernel
def _round(alt: NDArray, lower: NDArray, upper: NDArray, rounded: NDArray) -> None:
    """The estimate to a millimetre, and its bounds outward to under a centimetre."""
    for i in range(len(alt)):
        rounded[0, i] = np.rint(alt[i] * STEPS) / STEPS
        rounded[1, i] = np.floor(alt[i] * lower[i] * BOUND_STEPS) / BOUND_STEPS
        rounded[2, i] = np.ceil(alt[i] * upper[i] * BOUND_STEPS) / BOUND_STEPS
