"""Reading the years of an input that are new or changed: into its copy, and into its manifest.

The manifest forgets a year before that year's chunks are touched and learns it again afterwards,
so an ingest that is killed at any moment leaves nothing that could be taken for current.
"""

import logging
import tempfile
from collections.abc import Iterable
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from fsspec import url_to_fs

from altgrid.config.inputs import Cadence, Source
from altgrid.errors import AltgridError
from altgrid.files import Location, digest, locate, own_folder
from altgrid.grid import Grid
from altgrid.progress import progress
from altgrid.sources.layer import ABSENT
from altgrid.sources.manifest import Manifest
from altgrid.sources.series import Series
from altgrid.sources.steps import STEPS_A_YEAR, UNDATED, step_days, steps_of_month
from altgrid.sources.store import Store, chunk_shape
from altgrid.sources.timeline import Files, cadence_of
from altgrid.years import describe_years, spans

log = logging.getLogger(__name__)

BLOCK_VALUES = 2**25  # Held in memory at once, whatever the grid: 128 MB.


def update(
    source: Source,
    grid: Grid,
    signatures: dict[str, str],
    old: Manifest,
    record: Location,
    location: Location,
) -> Manifest:
    with tempfile.TemporaryDirectory(prefix="altgrid-") as scratch:
        files = Files(source, signatures, Path(scratch))
        manifest, series = _plan(files, grid, signatures, old)
        if manifest.years and manifest.layout != old.layout:
            manifest, series = _plan(files, grid, signatures, Manifest(old.settings))
        is_copied = not manifest.layout["in_place"]
        if is_copied or location.exists():
            own_folder(location)
        manifest.save(record)
        if not manifest.years and location.exists():
            _empty(location)
        store = manifest.store(source.name, location)
        span = range(manifest.layout["first_year"], manifest.last_year + 1)
        wanted = [year for year in span if str(year) not in manifest.years]
        when = "" if series.cadence in UNDATED or not wanted else f" ({describe_years(wanted)})"
        log.info("%s %s%s", "Ingesting" if is_copied else "Surveying", source.name, when)

        depth = max(1, store.chunks[0] // STEPS_A_YEAR[series.cadence])
        with progress(f"Reading {source.name}", len(wanted)) as advance:
            for start in range(0, len(span), depth):
                group = span[start : start + depth]
                if new := [year for year in group if year in wanted]:
                    manifest.years |= _read_years(series, store, group, new, is_copied)
                    manifest.save(record)
                    advance(len(new))
        if is_copied:
            about = manifest.provenance(source)
            store.describe(series.x, series.y, series.crs, series.units, about)
    manifest.is_complete = True
    manifest.save(record)
    return manifest


def _plan(
    files: Files, grid: Grid, signatures: dict[str, str], old: Manifest
) -> tuple[Manifest, Series]:
    """A manifest of the years that can be kept, and the series that holds all others."""
    same = {name for name, signature in old.signatures.items() if signatures.get(name) == signature}
    entries = {}
    with progress(f"Opening {files.source.name}", len(signatures)) as advance:
        for name, signature in signatures.items():
            entry = old.files[name] if name in same else files.summary(name)
            entries[name] = entry | {"signature": signature}
            advance(1)
    cadence = cadence_of(files.source, entries)
    changed = [e for known in (old.files, entries) for n, e in known.items() if n not in same]
    years = _years(entries.values(), cadence)
    span = set(range(min(years), max(years) + 1))
    kept = (span & set(map(int, old.years))) - _years(changed, cadence)
    needed = [name for name, entry in entries.items() if _years([entry], cadence) - kept]
    series = Series(files.source, files.fields(needed or files.names[:1]), cadence, grid)

    spacing = np.ptp(series.y[:2]) / (1 if series.crs is None else 111_000)
    in_place = not series.is_coarsened and all(locate(name).is_dir() for name in entries)
    chunks = chunk_shape(cadence, min(1, grid.step / spacing) ** 2)
    layout = {
        "cadence": cadence,
        "units": series.units,
        "crs": series.crs,
        "x": series.x.tolist(),
        "y": series.y.tolist(),
        "leap_days": series.leap_days,
        "first_year": min(years),
        "chunks": list(chunks),
        "in_place": in_place,
    }
    finished = {str(year): old.years[str(year)] for year in sorted(kept)}
    return Manifest(old.settings, entries, layout, max(years), finished), series


def _years(entries: Iterable[dict], cadence: Cadence) -> set[int]:
    dates = (date for entry in entries for date in entry["dates"])
    return {0 if cadence in UNDATED else date // 10000 for date in dates}


def _empty(location: Location) -> None:
    """Remove an outdated copy, but not the mark that makes the folder altgrid's."""
    filesystem, root = url_to_fs(str(location))
    for name in filesystem.ls(root, detail=False):
        if not name.endswith("/.altgrid"):
            filesystem.rm(name, recursive=True)


def _read_years(
    series: Series, store: Store, group: range, new: list[int], is_copied: bool
) -> dict[str, dict[str, Any]]:
    """Read the `new` years among a `group` that shares chunks, and say what each holds."""
    steps = STEPS_A_YEAR[series.cadence]
    depth, side, _ = store.chunks
    chunks_at_once = max(1, BLOCK_VALUES // (depth * side * side))
    across = min(chunks_at_once, -(-store.shape[1] // side))
    height, width = chunks_at_once // across * side, across * side
    whole = range(group.start * steps, group.stop * steps)
    kept = [range(run.start * steps, run.stop * steps) for run in spans({*group} - {*new})]
    digests: dict[int, list[str]] = {place: [] for place in whole}
    has_values = set()
    only = {place for place in whole if place // steps in new}

    for start in range(0, len(whole), depth):
        places = whole[start : start + depth]
        for row, column in product(
            range(0, store.shape[0], height), range(0, store.shape[1], width)
        ):
            window = slice(row, row + height), slice(column, column + width)
            block = series.read(places, *window, only)
            for place, values in zip(places, block, strict=True):
                if place in only:
                    digests[place].append(digest(values))
                    if place not in has_values and not np.isnan(np.fmax.reduce(values, None)):
                        has_values.add(place)
            if is_copied:
                for run in kept:
                    block[run.start - places.start :][: len(run)] = store.read(run, *window)
                store.write(block, places.start, row, column)
            del block, values
        series.close()

    survey = {}
    for year in new:
        places = range(year * steps, (year + 1) * steps)
        has_any = not has_values.isdisjoint(places)
        survey[str(year)] = {
            "digest": digest([digests[place] for place in places]) if has_any else None,
            "gaps": _gaps(series, year, has_values),
        }
    return survey


def _gaps(series: Series, year: int, has_values: set[int]) -> dict[str, str]:
    """Why each month of a year cannot be used, for those that cannot."""
    steps = STEPS_A_YEAR[series.cadence]
    is_real = step_days(range(year, year + 1), series.cadence, series.leap_days)[0] > 0
    gaps = {}
    for month in range(1, 13):
        slots = np.arange(steps)[steps_of_month(month, series.cadence)]
        places = set((year * steps + slots[is_real[slots]]).tolist())
        absent = {place for place in places if place not in series.index}
        if faults := absent & series.faults.keys():
            gaps[str(month)] = series.faults[faults.pop()]
        elif absent:
            gaps[str(month)] = ABSENT if absent == places else "some days are in no file"
        elif places - has_values:
            gaps[str(month)] = "every cell is missing" + " on some days" * (steps == 366)
    source = series.source
    if gaps and series.cadence in UNDATED and not source.name.startswith("mask."):
        where = f" for month {', '.join(gaps)}" if series.cadence == "normal" else ""
        raise AltgridError(
            f"Input {source.name}: {source.raster.path} has no values on the grid{where}. Check "
            "that it is whole and covers the region, and its `nodata` and `crs`."
        )
    return gaps
