"""An invented plateau: smooth functions of place and time that all synthetic files sample."""

import zlib
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from altgrid.grid import Bounds

LABEL = "SYNTHETIC DATA made by altgrid: no claim about real ground"
_WAVES = 96
_MARGIN = 0.4  # Degrees that the files reach beyond the bounds.
_SUMMER = -np.cos(2 * np.pi * (np.arange(12) - 0.1) / 12).astype(np.float32)[:, None, None]
_MONSOON = np.exp(2.0 * _SUMMER) / np.exp(2.0 * _SUMMER).sum()


@dataclass(frozen=True)
class World:
    bounds: Bounds
    seed: int = 0

    def random(self, *keys: str | int) -> np.random.Generator:
        """A stream that depends on its keys alone, so that no year depends on the span of years."""
        return np.random.default_rng([self.seed, zlib.crc32(repr(keys).encode())])

    def lattice(self, per_degree: int, *, centred: bool = True) -> "Coordinates":
        """A provider's cells around the bounds, north first. Some are centred on whole degrees."""
        west, south, east, north = self.bounds
        lon, lat = (
            np.arange(np.floor((low - _MARGIN) * per_degree), (high + _MARGIN) * per_degree)
            for low, high in ((west, east), (south, north))
        )
        lon, lat = ((axis + 0.5 * centred) / per_degree for axis in (lon, lat))
        return Coordinates(self, lon[None, :], lat[np.abs(lat) <= 90][::-1, None], 1 / per_degree)


@dataclass(frozen=True, eq=False)
class Coordinates:
    """A row of longitudes and a column of latitudes, or two 2-D arrays of one shape."""

    world: World
    lon: NDArray
    lat: NDArray
    resolution: float  # In degrees. Relief that is finer than this is smoothed away.

    def noise(self, name: str | int, shortest: float, longest: float) -> NDArray[np.float32]:
        """A random surface of about unit variance, with wavelengths in degrees."""
        random = self.world.random("noise", name)
        lengths = np.geomspace(shortest, longest, _WAVES)
        heights = lengths**0.6 * np.sqrt(2 / np.sum(lengths**1.2))
        heights *= np.sinc(np.minimum(1, self.resolution / lengths))
        angles, phases = random.uniform(0, 2 * np.pi, (2, _WAVES))
        # Ranges run from west to east, so the surface changes faster from south to north.
        east = np.exp(1j * (self.lon[..., None] * np.cos(angles) * 4.5 / lengths + phases))
        north = heights * np.exp(1j * self.lat[..., None] * np.sin(angles) * 7 / lengths)
        if self.lon.shape == self.lat.shape:
            return (east * north).real.sum(axis=-1).astype(np.float32)
        return (north[:, 0].astype(np.complex64) @ east[0].T.astype(np.complex64)).real.copy()

    @cached_property
    def _offsets(self) -> tuple[NDArray, NDArray]:
        """East and north of the plateau's centre, as shares of its half-widths."""
        west, south, east, north = self.world.bounds
        return (
            ((self.lon - (west + east) / 2) / max(6, (east - west) / 2)).astype(np.float32),
            ((self.lat - (south + north) / 2) / max(4, (north - south) / 2)).astype(np.float32),
        )

    @cached_property
    def elevation(self) -> NDArray[np.float32]:
        east, north = self._offsets
        dome = 1 / (1 + (east**2 + north**2) ** 4)
        relief = self.noise("relief", 0.04, 2.0)
        return 1300 + 3400 * dome + 260 * relief + 70 * np.maximum(relief, 0) ** 2

    @cached_property
    def wetness(self) -> NDArray[np.float32]:
        """From 0 in the dry north-west to 1 in the south-east."""
        east, north = self._offsets
        return 1 / (1 + np.exp(1.2 * (north - east) - 0.6 * self.noise("wetness", 0.3, 4.0)))

    @cached_property
    def greenness(self) -> NDArray[np.float32]:
        return self.wetness / (1 + np.exp((self.elevation - 5000) / 300))

    @cached_property
    def carbon(self) -> NDArray[np.float32]:
        """In the topsoil, g/kg."""
        return (8 + 70 * self.greenness) * np.exp(0.3 * self.noise("carbon", 0.15, 1.5))

    @cached_property
    def mean_air_temperature(self) -> NDArray[np.float32]:
        return -5.2 - 0.006 * (self.elevation - 4700) - 2.0 * self._offsets[1]

    @property
    def has_permafrost(self) -> NDArray[np.bool_]:
        return self.mean_air_temperature < -4.2

    @cached_property
    def _patterns(self) -> NDArray[np.float32]:
        return np.stack([self.noise(number, 5.0, 30.0) for number in range(3)], axis=-1)

    def weather(self, name: str, year: int) -> NDArray[np.float32]:
        """(month, y, x): anomalies of about unit variance, partly shared by the whole year."""
        random = self.world.random(name, year)
        weights = (random.normal(0, 0.5, (12, 3)) + random.normal(0, 0.2, 3)).astype(np.float32)
        return np.tensordot(weights, self._patterns, (1, -1))

    def air_temperature(self, year: int) -> NDArray[np.float32]:
        """(month, y, x) in °C, warming faster after 1998."""
        warming = 0.012 * (year - 1990) + 0.03 * max(0, year - 1998)
        seasons = _SUMMER * (12.5 - 2 * self.wetness)
        return self.mean_air_temperature + warming + seasons + self.weather("temperature", year)

    def precipitation(self, year: int) -> NDArray[np.float32]:
        """(month, y, x) in mm a month."""
        return _MONSOON * (90 + 520 * self.wetness) * np.exp(0.3 * self.weather("rain", year))

    def seasonal(self, mean: NDArray | float, amplitude: NDArray | float) -> NDArray[np.float32]:
        """(month, y, x), highest in July."""
        return (mean + amplitude * _SUMMER + 0 * self.elevation).astype(np.float32)

    def active_layer(self, year: int) -> NDArray[np.float32]:
        """In m: Stefan's law, with thaw held back by organic and wet soil."""
        thawing = 30.4 * np.maximum(self.air_temperature(year) + 4.5, 0).sum(axis=0)
        soil = 0.088 - 0.018 * self.wetness - 0.014 * np.log(self.carbon / 20)
        return soil * np.sqrt(thawing + 20)
