"""Deciding what a build must compute, from fingerprints of what each year reads."""

import logging
from dataclasses import dataclass
from typing import Any

from altgrid.engine.chunks import FIXED
from altgrid.engine.editions import draft, previous_edition
from altgrid.engine.task import Job
from altgrid.errors import AltgridError
from altgrid.files import Location, digest
from altgrid.forcing.catalogue import Forcing
from altgrid.forcing.domain import Domain
from altgrid.model.estimator import Estimator
from altgrid.years import describe_years

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Plan:
    job: Job
    manifest: dict[str, Any]


def plan_build(out: Location, domain: Domain, estimator: Estimator, years: range | None) -> Plan:
    """Plan the run file's years, or only `years`. Other years already published are kept."""
    forcing = domain.forcing
    run = forcing.run
    estimator.check(forcing)
    asked = years or run.years
    _require(forcing, estimator, asked)
    keys = {str(year): _year_key(forcing, estimator, year) for year in asked}

    tile_size = run.grid_section.tile_size
    basis = digest(estimator.id, domain.digest(), forcing.digest([], []), tile_size)
    previous = previous_edition(out)
    before: dict[str, str] = previous.manifest["years"] if previous else {}
    others = [int(year) for year in before if year not in keys]
    frozen = set()
    if previous and previous.manifest["basis"] != basis:
        _allow_fresh_start(previous.manifest, estimator, others, partial=years is not None)
        previous, before, others = None, {}, []
    for year in others:
        current = _current_key(forcing, estimator, year)
        keys[str(year)] = current if current and years is None else before[str(year)]
        if keys[str(year)] != current:
            frozen.add(year)

    keys = dict(sorted(keys.items()))
    name = digest(basis, keys, run.product.model_dump())
    variables = (*estimator.outputs, "status", "degrading")
    job = Job(
        domain=domain,
        estimator=estimator,
        variables=variables + ("elevation",) * ("elevation" in forcing.layers),
        edition=draft(out, name),
        years=tuple(map(int, keys)),
        previous=previous,
        previous_years=tuple(map(int, before)),
        unchanged=frozenset({FIXED} | {year for year in keys if before.get(year) == keys[year]}),
        frozen=frozenset(frozen),
    )
    manifest = {"name": name, "basis": basis, "estimator": estimator.id, "years": keys}
    return Plan(job, manifest | {"shape": run.grid.shape, "tile_size": tile_size})


def _reads(forcing: Forcing, estimator: Estimator, year: int) -> list[tuple[list[str], range]]:
    return [*estimator.reads(forcing, year), (["ttop"], range(year, year + 1))]


def _require(forcing: Forcing, estimator: Estimator, years: range) -> None:
    needed: dict[tuple[str, ...], set[int]] = {}
    for year in years:
        for features, read in _reads(forcing, estimator, year):
            needed.setdefault(tuple(features), set()).update(read)
    for names, all_read in needed.items():
        forcing.require(names, all_read)


def _year_key(forcing: Forcing, estimator: Estimator, year: int) -> str:
    return digest(*(forcing.digest(*read) for read in _reads(forcing, estimator, year)))


def _current_key(forcing: Forcing, estimator: Estimator, year: int) -> str | None:
    """None if the inputs no longer reach that year."""
    try:
        _require(forcing, estimator, range(year, year + 1))
    except AltgridError:
        return None
    return _year_key(forcing, estimator, year)


def _allow_fresh_start(
    previous: dict[str, Any], estimator: Estimator, others: list[int], partial: bool
) -> None:
    """Years made on another basis cannot share a product with new ones."""
    if not others:
        return
    if not partial:
        log.warning(
            "%s are not among the run file's years, and stay in editions/%s.zarr only.",
            describe_years(others), previous["name"],
        )  # fmt: skip
        return
    if previous["estimator"] != estimator.id:
        cause = "another model"
        remedy = "keep its model with --model DIR"
    else:
        cause = "another grid, mask, setting or static input"
        remedy = "restore what changed"
    raise AltgridError(
        f"The published years {describe_years(others)} were made with {cause}, and a product "
        f"never mixes two. Build without --years for a whole new edition, or {remedy}."
    )
