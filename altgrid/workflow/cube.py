"""`altgrid cube`: the inputs on the map's grid, and a run file that builds from them."""

import json
import logging
from functools import partial
from typing import Any

import pandas as pd
import tomli_w
import xarray as xr

import altgrid
from altgrid.compute.cluster import map_over
from altgrid.config.run import FORMAT_VERSION, Run, RunLike
from altgrid.errors import AltgridError
from altgrid.files import Location, PathLike, write_bytes
from altgrid.forcing.catalogue import CUBE_SETTINGS, Forcing
from altgrid.mapping.cubes import ANNUAL, Cube, annual_features, monthly_cube
from altgrid.model.columns import NORMAL
from altgrid.model.heat import HeatFlow
from altgrid.ownership import claim
from altgrid.store.staging import staged_store
from altgrid.workflow.predict import load_model
from altgrid.workflow.workspace import Workspace, workspace
from altgrid.years import Years, describe_years, parse_years

log = logging.getLogger(__name__)

_NO_INPUTS = ("ttop", "status")
_HEADING = b"# Written by altgrid cube, which will overwrite it. Edit a copy.\n"


def cube(
    run_file: RunLike,
    out: PathLike,
    *,
    annual: bool = False,
    years: Years | None = None,
    write: bool = True,
    workers: int | None = None,
    scheduler: str | None = None,
) -> xr.Dataset:
    """Put the run's inputs on the map's grid, and return them as a lazy Dataset.

    A run file of the same name beside the store builds the same map from it, unless `years` leaves
    out some that the run reads.

    Parameters
    ----------
    run_file
        The path of a run file, or its contents as a dict.
    out
        The folder for `cube.zarr`, or for `features.zarr` if `annual`.
    annual
        Give the annual features, which `predict` takes, instead of the monthly inputs.
    years
        Only these years. By default, all that the run reads.
    write
        If false, only the ingested inputs are stored, and the Dataset computes what is read of it.
    workers, scheduler
        How many local workers to start, or the address of a running cluster.

    Examples
    --------
    >>> run_file = "altgrid-demo/synthetic/altgrid.toml"
    >>> altgrid.cube(run_file, "altgrid-demo", annual=True, write=False).ddt.units
    'K day'
    """
    with workspace("cube", run_file, out, workers, scheduler) as work:
        forcing, run = work.forcing, work.stated
        rows = work.observed.frame if run.observations else None
        reference, conducts = None, run.conducts_heat
        if run.model.path:
            model = load_model(run.model.path)
            reference, conducts = model.reference, model.predictor.carries_state
        elif annual and run.observations:
            reference = work.samples.reference
        read = _years_read(forcing, rows, reference)
        if conducts:
            spin_up = HeatFlow.stated(forcing, run.years.start).spin_up
            read = range(min(read.start, spin_up.start), max(read.stop, spin_up.stop))
        span = read if years is None else parse_years(years)
        forcing.require(["ddt"], run.years if years is None else span)
        made = (
            annual_features(work.domain, span, reference) if annual else monthly_cube(forcing, span)
        )
        dataset = made.dataset()
        if not write:
            return dataset
        store = work.out / ("features.zarr" if annual else "cube.zarr")
        if str(store) in (layer.location for layer in forcing.layers.values()):
            raise AltgridError(f"{store} is an input of this run. Choose another output folder.")
        claim(store.with_suffix(".toml"), _HEADING)
        log.info(
            "Writing %s: %.3g GB before compression.", describe_years(span), dataset.nbytes / 1e9
        )
        _write(work, made, dataset, store)
        if set(read) <= set(span) and not (conducts and annual):
            text = tomli_w.dumps(_run_table(forcing.run, rows, dataset, store.name))
            write_bytes(store.with_suffix(".toml"), _HEADING + text.encode())
        else:
            store.with_suffix(".toml").unlink(missing_ok=True)
            needed = "the monthly cube" if conducts and annual else describe_years(read)
            log.info("It gets no run file: a build would need %s.", needed)
    log.info("Wrote %s", store)
    return altgrid.open(store)


def _years_read(forcing: Forcing, rows: pd.DataFrame | None, reference: range | None) -> range:
    """The map's years, the mask's and the model's, as far as the inputs reach."""
    ends = [forcing.run.needed_years[0], forcing.run.needed_years[-1]]
    if rows is not None:
        ends += [rows["first_year"].min() - 1, rows["last_year"].max() + 1]
    if reference:
        ends += [reference.start - 1, reference.stop]
    on_record = [year for layer in forcing.layers.values() for year in layer.years] or ends
    return range(max(min(ends), min(on_record)), min(max(ends), max(on_record)) + 1)


def _write(work: Workspace, made: Cube, dataset: xr.Dataset, store: Location) -> None:
    client, checksums = work.client, dict[str, str]()
    dataset = dataset.assign_attrs({CUBE_SETTINGS: json.dumps(work.forcing.settings)})
    staged = staged_store(store, CUBE_SETTINGS.encode(), checksums)
    with staged as scratch, work.journal.timed("cube"):
        dataset.to_zarr(str(scratch), mode="w", zarr_format=2, consolidated=True, compute=False)
        write = partial(made.write_tile, str(scratch))
        for written in map_over(client, write, made.tiles, "Writing the cube"):
            checksums |= written


def _run_table(
    run: Run, rows: pd.DataFrame | None, dataset: xr.Dataset, store: str
) -> dict[str, Any]:
    """The run, with the cube's variables in place of its inputs and corrections."""
    table = run.model_dump(
        mode="json",
        by_alias=True,
        exclude_defaults=True,
        exclude={"inputs", "surface_temperature", "precipitation"},
    )
    if run.mask.reference_years:
        table["mask"]["permafrost"] = "ttop"
    if rows is not None and not run.grid.contains(*run.grid.cell_of(rows.lat, rows.lon)).all():
        # The cube does not reach every observation, so it could not train the same model.
        table.setdefault("model", {}).setdefault("path", "model")
    table["inputs"] = {}
    for variable in map(str, dataset.data_vars):
        if ANNUAL + variable in dataset or variable.startswith(NORMAL) or variable in _NO_INPUTS:
            continue
        name = (
            variable.removeprefix(ANNUAL) if variable.removeprefix(ANNUAL) in dataset else variable
        )
        entry = {"path": store, "variable": variable}
        if name in run.inputs:
            entry |= run.inputs[name].model_dump(
                include={"classes", "feature"}, exclude_defaults=True
            )
        table["inputs"][name] = entry
    return {"format_version": FORMAT_VERSION} | table
