"""What a build needs from a model, and the physics that stands in when there is none."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from altgrid.errors import AltgridError
from altgrid.forcing.catalogue import WINTERS, Forcing
from altgrid.forcing.features import Patch
from altgrid.status import Status


class Read(NamedTuple):
    features: tuple[str, ...]
    years: range
    why: str = WINTERS  # For the message if the inputs lack them.


class Estimator(Protocol):
    @property
    def id(self) -> str:
        """Differs between any two estimators whose maps can differ."""

    @property
    def outputs(self) -> tuple[str, ...]: ...

    @property
    def shared_reads(self) -> tuple[Read, ...]:
        """The features and years behind every year's map."""

    def check(self, forcing: Forcing) -> None:
        """Refuse inputs that it was not made for."""

    def reads(self, forcing: Forcing, year: int) -> list[Read]:
        """Those behind one year's map besides."""

    def estimate(self, patch: Patch, years: range) -> dict[str, NDArray]:
        """`alt` and any flags as (cell, year), or as (cell, 1) if they do not change."""

    def bounds(self, alt: NDArray) -> dict[str, NDArray]:
        """The other outputs, which follow from `alt` value by value."""


@dataclass(frozen=True)
class PhysicsOnly:
    """Stefan's or Kudryavtsev's depth as it stands, with no claim about its error."""

    id: str
    outputs: tuple[str, ...] = ("alt",)
    shared_reads: tuple[Read, ...] = ()

    def check(self, forcing: Forcing) -> None:
        if self.id == "kudryavtsev" and forcing.series("surface_temperature").steps < 12:
            raise AltgridError(
                f"{forcing.run.path}: Kudryavtsev's equation needs the yearly wave of temperature. "
                'Give monthly or daily inputs, or set physics = "stefan".'
            )

    def reads(self, forcing: Forcing, year: int) -> list[Read]:
        return [Read((self.id,), range(year, year + 1))]

    def estimate(self, patch: Patch, years: range) -> dict[str, NDArray]:
        alt = patch.annual(self.id, years)
        # With every input present, only ground too warm for permafrost has no depth.
        lacking = np.isnan(patch.annual("stefan", years))
        reason = np.where(lacking, Status.MISSING_PREDICTOR, Status.NO_PERMAFROST)
        return {"alt": alt, "status": (reason * np.isnan(alt)).astype(np.uint8)}

    def bounds(self, alt: NDArray) -> dict[str, NDArray]:
        return {}
