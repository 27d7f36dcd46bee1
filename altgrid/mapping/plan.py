"""Deciding what a build must compute, from fingerprints of what each year reads."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from altgrid.errors import AltgridError
from altgrid.files import Location, digest
from altgrid.forcing.catalogue import Forcing
from altgrid.forcing.domain import Domain
from altgrid.mapping.task import Job
from altgrid.model.estimator import Estimator, Read
from altgrid.store.chunks import FIXED
from altgrid.store.editions import Edition, draft, past_runs, previous_edition
from altgrid.store.layout import FORMAT_VERSION
from altgrid.years import describe_years

log = logging.getLogger(__name__)

FORMULAS = 3  # Raise it when the same inputs would give other maps, so that no product mixes two.


@dataclass(frozen=True)
class Plan:
    job: Job
    manifest: dict[str, Any]


def plan_build(
    out: Location, domain: Domain, estimator: Estimator, years: range | None, trained_on: Any = None
) -> Plan:
    """Plan the run file's years, or only `years`.

    The edition also keeps those published years that are the run file's, or were added as `years`.
    A change of `trained_on` alone makes a new edition, with a new record, of the same chunks.
    """
    forcing = domain.forcing
    run = forcing.run
    estimator.check(forcing)
    asked = years or run.years
    _require(forcing, estimator, asked)
    keys = {str(year): _year_key(forcing, estimator, year) for year in asked}

    tile_size = run.grid_section.tile_size
    shared = [forcing.digest(read.features, read.years) for read in estimator.shared_reads]
    fixed = domain.digest(), forcing.digest([], []), tile_size
    variables = (*estimator.variables, "status", "degrading", *sorted({*run.product.variables}))
    if "elevation" in forcing.layers:
        variables += ("elevation",)
    basis = digest(FORMULAS, estimator.id, variables, shared, *fixed)
    previous = previous_edition(out)
    before: dict[str, str] = previous.manifest["years"] if previous else {}
    added = {*asked, *(_added_years(out, previous, run.years) if previous else ())} - {*run.years}
    dropped = {int(year) for year in before} - added - {*run.years}
    if previous and dropped:
        log.warning(
            "The run file no longer has %s, which stay in editions/%s.zarr only.",
            describe_years(dropped), previous.name,
        )  # fmt: skip
    kept = (year for year in before if year not in keys and int(year) not in dropped)
    others = {year: _current_key(forcing, estimator, int(year)) for year in kept}
    if previous and previous.manifest["basis"] != basis:
        if years and others:
            raise _would_mix(previous.manifest, estimator, others)
        if lost := [int(year) for year, key in others.items() if key is None]:
            log.warning(
                "The inputs do not reach %s, which stay in editions/%s.zarr only.",
                describe_years(lost), previous.name,
            )  # fmt: skip
        previous, before, others = None, {}, {year: key for year, key in others.items() if key}
    keys |= {year: key if key and not years else before[year] for year, key in others.items()}
    frozen = {int(year) for year, key in others.items() if key != keys[year]}
    if stale := [year for year in frozen if others[str(year)]]:
        log.warning(
            "Inputs behind %s have changed, and those years are kept as they were. Build without "
            "`years=` to bring them up to date.", describe_years(stale),
        )  # fmt: skip

    keys = dict(sorted(keys.items()))
    added_years = [int(year) for year in keys if int(year) in added]
    name = digest(FORMAT_VERSION, basis, keys, added_years, run.product.model_dump(), trained_on)
    job = Job(
        domain=domain,
        estimator=estimator,
        variables=variables,
        edition=draft(out, name),
        years=tuple(map(int, keys)),
        previous=previous,
        previous_years=tuple(map(int, before)),
        unchanged=frozenset({FIXED} | {year for year in keys if before.get(year) == keys[year]}),
        frozen=frozenset(frozen),
    )
    manifest = {"name": name, "basis": basis, "estimator": estimator.id, "years": keys}
    layout = {"shape": run.grid.shape, "tile_size": tile_size}
    return Plan(job, manifest | layout | {"formulas": FORMULAS, "added": added_years})


def _added_years(out: Location, previous: Edition, stated: range) -> set[int]:
    """The years that were built on request, beyond the run file's."""
    if "added" in previous.manifest:
        return set(previous.manifest["added"])
    # altgrid 0.1.0 did not say. Any other year may be one, unless the run file has moved to a
    # wholly different span, or the year first came with `run`, which takes no years.
    held = {int(year) for year in previous.manifest["years"]}
    if held.isdisjoint(stated):
        return set()
    runs = reversed(past_runs(out))
    first_made_by = {year: run["command"] for run in runs for year in run.get("years", ())}
    return {year for year in held if first_made_by.get(year) != "run"}


def _reads(estimator: Estimator, year: int) -> list[Read]:
    return [Read(("ttop", "stefan"), range(year, year + 1)), *estimator.reads(year)]


def _require(forcing: Forcing, estimator: Estimator, years: range) -> None:
    needed: dict[tuple[tuple[str, ...], str], set[int]] = {}
    yearly = (read for year in years for read in _reads(estimator, year))
    for read in (*yearly, *estimator.shared_reads):
        needed.setdefault((read.features, read.why), set()).update(read.years)
    for (features, why), all_years in needed.items():
        forcing.require(features, all_years, why)


def _year_key(forcing: Forcing, estimator: Estimator, year: int) -> str:
    reads = _reads(estimator, year)
    return digest(*(forcing.digest(read.features, read.years) for read in reads))


def _current_key(forcing: Forcing, estimator: Estimator, year: int) -> str | None:
    """None if the inputs no longer reach that year."""
    try:
        _require(forcing, estimator, range(year, year + 1))
    except AltgridError:
        return None
    return _year_key(forcing, estimator, year)


def _would_mix(
    previous: dict[str, Any], estimator: Estimator, others: Iterable[str]
) -> AltgridError:
    if previous["formulas"] != FORMULAS:
        cause = "the formulas of another altgrid"
        remedy = "install the version that made them"
    elif previous["estimator"] != estimator.id:
        cause = "another model"
        remedy = "keep its model with `model=DIR`"
    else:
        cause = "another grid, mask, setting, list of variables, static input or reference year"
        remedy = "restore what changed"
    return AltgridError(
        f"The published years {describe_years(map(int, others))} were made with {cause}, and a "
        f"product never mixes two. Build without `years=` for a whole new edition, or {remedy}."
    )
