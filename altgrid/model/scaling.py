"""How the default recipe turns its trees' ratio for a place into a depth for a year."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from altgrid.model.sphere import nearest_km, to_space

COLUMNS = ("stefan", "normal_stefan", "memory", "cell_lat", "cell_lon")

_SHALLOWEST = np.float32(0.05)  # m. Keeps ratios finite where the ground hardly ever thaws.
_MEMORY_MARGIN = np.float32(1.5)  # Beyond training: about a tenth of the plateau's DDT.
_VALUES_IN_CACHE = 65_536


class YearResponse(NamedTuple):
    """depth ∝ normal Stefan x (Stefan / normal Stefan) ** exponent x exp(gain x memory)."""

    exponent: NDArray
    gain: NDArray
    memory_range: NDArray  # Beyond what training saw, memory adds no more.

    @staticmethod
    def log_ratio(columns: Mapping[str, NDArray]) -> NDArray:
        ratio = columns["stefan"] / np.maximum(columns["normal_stefan"], _SHALLOWEST)
        return np.log(np.maximum(ratio, np.float32(1e-6), out=ratio), out=ratio)

    def depth(self, columns: Mapping[str, NDArray], trust: NDArray | int = 1) -> NDArray:
        """The depth of a place whose ratio to Stefan is one. With no `trust` it is Stefan's."""
        growth = self.log_ratio(columns)
        growth *= 1 + trust * (np.float32(self.exponent) - 1)
        growth += trust * np.float32(self.gain) * np.clip(columns["memory"], *self.memory_range)
        np.exp(growth, out=growth)
        growth *= np.maximum(columns["normal_stefan"], _SHALLOWEST)
        return growth

    def is_beyond(self, memory: NDArray) -> NDArray[np.bool_]:
        low, high = self.memory_range
        return (memory < low - _MEMORY_MARGIN) | (memory > high + _MEMORY_MARGIN)


class Shrinkage(NamedTuple):
    """Far from every measurement, what was learnt gives way to Stefan times one ratio."""

    mean_ratio: NDArray
    reach_km: NDArray  # Trust falls by a factor of e over this distance.
    measured: NDArray  # (place, 3), as from `to_space`

    def depth(
        self, ratio: NDArray, response: YearResponse, columns: Mapping[str, NDArray]
    ) -> NDArray:
        """From the trees' `ratio` for each place."""
        lat, lon = columns["cell_lat"], columns["cell_lon"]
        distance = nearest_km(to_space(lat.ravel(), lon.ravel()), self.measured).reshape(lat.shape)
        trust, mean = np.exp(-distance / float(self.reach_km)), np.float32(self.mean_ratio)
        shrunk = mean + trust * (np.maximum(ratio, 0) - mean)
        cells, years = np.broadcast_shapes(*(columns[name].shape for name in COLUMNS))
        depth, stride = np.empty((cells, years), np.float32), max(1, _VALUES_IN_CACHE // years)
        for first in range(0, cells, stride):
            part = slice(first, first + stride)
            unscaled = response.depth({name: columns[name][part] for name in COLUMNS}, trust[part])
            np.multiply(shrunk[part], unscaled, out=depth[part])
        return depth
