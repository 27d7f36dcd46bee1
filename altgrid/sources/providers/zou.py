"""The permafrost map of Zou et al. (2017): 0 seasonally frozen, 1 permafrost, 2 unfrozen."""

from altgrid.config.inputs import Source
from altgrid.sources.field import Field

NAME = "zou-2017"
_UNFROZEN = 2


def recognises(field: Field) -> bool:
    return "perma_distr_map" in field.name.lower()


def amend(field: Field, source: Source) -> None:
    # A mask without `values` takes every cell that is not 0, which would include unfrozen ground.
    if source.name.startswith("mask.") and getattr(source.raster, "values", None) is None:
        field.recode = {_UNFROZEN: 0}
