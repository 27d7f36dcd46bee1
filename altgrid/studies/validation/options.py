"""What a validation is asked to do."""

import logging
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import Field, field_validator

from altgrid.config.base import Section
from altgrid.config.run import Recipe
from altgrid.errors import suggestion

log = logging.getLogger(__name__)

Scheme = Literal["block", "site", "forward", "random"]
SCHEMES: tuple[Scheme, ...] = get_args(Scheme)  # Hardest first.

Kelvin = Annotated[float, Field(ge=0, le=10)]
Percent = Annotated[float, Field(ge=0, le=200)]


class Options(Section):
    recipe: Recipe | None = None
    schemes: tuple[Scheme, ...] | None = None  # None for all that the observations allow.
    block_degrees: float = Field(default=0.5, gt=0, le=90)
    buffer_km: float = Field(default=0.0, ge=0, le=5000)
    repeats: int = Field(default=1, ge=1, le=20)
    quick: bool = False
    # Standard deviations of a place's lasting error, and of each year's own.
    temperature_error: tuple[Kelvin, Kelvin] = (1.5, 0.5)
    precipitation_error: tuple[Percent, Percent] = (30.0, 15.0)

    @classmethod
    def given(cls, **options: Any) -> Self:
        stated = {name: value for name, value in options.items() if value is not None}
        if stated.get("quick") and stated.keys() & {"temperature_error", "precipitation_error"}:
            log.warning("A quick validation propagates no errors, so their sizes are not used.")
        return cls.checked("The options of validate", stated)

    @field_validator("schemes", mode="before")
    @classmethod
    def _in_order(cls, listed: Any) -> tuple[Scheme, ...]:
        words = (listed if isinstance(listed, str) else " ".join(listed)).lower().replace(",", " ")
        names = words.split() or [""]
        for name in names:
            if name not in SCHEMES:
                raise ValueError(f"there is no scheme {name!r}. {suggestion(name, SCHEMES)}")
        return tuple(scheme for scheme in SCHEMES if scheme in names)
