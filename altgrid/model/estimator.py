"""What a build needs from a model, and the physics that stands in when there is none."""

from dataclasses import dataclass
from typing import Protocol

from numpy.typing import NDArray

from altgrid.errors import AltgridError
from altgrid.forcing.catalogue import Forcing
from altgrid.forcing.features import Patch


class Estimator(Protocol):
    @property
    def id(self) -> str:
        """Differs between any two estimators whose maps can differ."""

    @property
    def outputs(self) -> tuple[str, ...]: ...

    def check(self, forcing: Forcing) -> None:
        """Refuse inputs that it was not made for."""

    def reads(self, forcing: Forcing, year: int) -> list[tuple[list[str], range]]:
        """The features and years behind one year's map."""

    def estimate(self, patch: Patch, years: range) -> dict[str, NDArray]:
        """Each output as (cell, year), or (cell, 1) if it does not change."""


@dataclass(frozen=True)
class PhysicsOnly:
    """Stefan's or Kudryavtsev's depth as it stands, with no claim about its error."""

    id: str
    outputs: tuple[str, ...] = ("alt",)

    def check(self, forcing: Forcing) -> None:
        if self.id == "kudryavtsev" and forcing.series("surface_temperature").steps < 12:
            raise AltgridError(
                f"{forcing.run.path}: Kudryavtsev's equation needs the yearly wave of temperature. "
                'Give monthly or daily inputs, or set physics = "stefan".'
            )

    def reads(self, forcing: Forcing, year: int) -> list[tuple[list[str], range]]:
        return [([self.id], range(year, year + 1))]

    def estimate(self, patch: Patch, years: range) -> dict[str, NDArray]:
        return {"alt": patch.annual(self.id, years)}
