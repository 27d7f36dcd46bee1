"""Each command as a program and as a function.

    python benchmarks/commands.py REAL_RUN.toml [plateau]

The region is 91-95°E, 32-36°N of the real data, or the whole plateau. A function's time has no
compiling, and only the imports that are new. releases.py times `validate`, `cube` and `run`.
"""

import logging
import os
import subprocess
import sys
import tomllib
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import tomli_w
import xarray as xr
from measure import best_of, command

import altgrid
from altgrid.config.run import load_run

SMALL, LARGE = [91, 32, 95, 36], [84, 30, 100, 38]


def variant(run_file, path, inputs=None, **sections):
    table = tomllib.loads(run_file.read_text())
    table["inputs"] |= inputs or {}
    path.write_text(tomli_w.dumps(table | sections))
    return path


def linked_copy(run_file, folder):
    """The run file in a folder where variants of it can be written."""
    folder.mkdir()
    for file in run_file.parent.iterdir():
        (folder / file.name).symlink_to(file)
    return folder / run_file.name


def region_of(run_file, bounds=SMALL, name="region"):
    grid = tomllib.loads(run_file.read_text())["grid"] | {"bounds": bounds}
    return variant(run_file, run_file.with_name(f"{name}.toml"), grid=grid)


def with_daily_temperature(run_file):
    """The real months, with synthetic weather from day to day."""
    run = load_run(run_file)
    monthly = xr.open_dataset(run.inputs["air_temperature"].path)
    monthly = monthly[next(name for name in monthly if monthly[name].ndim == 3)]
    west, south, east, north = np.add(run.grid.bounds, [-1, -1, 1, 1])
    near = monthly.sortby(list(monthly.dims)).loc[:, south:north, west:east]
    days = near.reindex(time=pd.date_range("1957-01-01", "2022-12-31"), method="nearest")
    file = run_file.with_name(f"{run_file.stem}-daily.nc")
    weather = np.random.default_rng(0).normal(0, 3, days.shape).astype("f4")
    (days + weather).assign_attrs(units="degC").to_netcdf(file)
    daily = {"path": file.name, "orography": "orography.nc", "lapse_rate": 6.5}
    return variant(run_file, file.with_suffix(".toml"), {"air_temperature": daily})


def each_command(run_file, work):
    bounds = load_run(run_file).grid.bounds
    places = np.random.default_rng(0).uniform(bounds[:2], bounds[2:], (1000, 2))
    pd.DataFrame(places, columns=["lon", "lat"]).to_csv(work / "points.csv", index=False)

    def cases(out):
        """Each command's positional and named arguments."""
        on_run = [run_file], {"out": out}
        return {
            "init": ([out / "start"], {"region": "plateau"}),
            **dict.fromkeys(["ingest", "check", "train", "build", "explain"], on_run),
            **dict.fromkeys(["verify", "trends", "report"], ([out], {})),
            "sample": ([out, work / "points.csv"], {}),
            "export": ([out], {"out": out / "one.tif", "years": 2022}),
            "compare": ([out, run_file.with_name("esa_cci_alt.tif")], {"out": out / "compared"}),
        }

    print("| Command | Program, s | Function, s | GB |\n|---|---|---|---|")
    out = work / "function"
    for (name, (words, named)), (arguments, options) in zip(
        cases(work / "program").items(), cases(out).values(), strict=True
    ):
        os.sync()  # The last command's writes must not slow this one.
        seconds, memory = command(name, *words, *(f"--{k}={v}" for k, v in named.items()))
        os.sync()
        from_python, _ = best_of(1, partial(getattr(altgrid, name), *arguments, **options))
        print(f"| `{name}` | {seconds:.1f} | {from_python:.1f} | {memory:.2f} |", flush=True)
    loading, model = best_of(1, partial(altgrid.load_model, out))
    year = altgrid.cube(run_file, out, annual=True, years=2022, write=False).persist()
    print(f"| `load_model` | | {loading:.2f} | |")
    print(
        f"| `predict`, one year | | {best_of(2, altgrid.predict(model, year).compute)[0]:.1f} | |"
    )


def start_up():
    def python(*arguments):
        line = [sys.executable, *arguments]
        return best_of(5, lambda: subprocess.run(line, capture_output=True))[0]

    print(f"\n`altgrid --help` {python('-m', 'altgrid', '--help'):.2f} s, ", end="")
    print(f"`import altgrid` {python('-c', 'import altgrid'):.2f} s, ", end="")
    print(f"the imports of a build {python('-c', 'import altgrid; altgrid.build'):.2f} s")


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    with TemporaryDirectory() as scratch:
        real = linked_copy(Path(sys.argv[1]).absolute(), Path(scratch, "data"))
        each_command(real if sys.argv[2:] == ["plateau"] else region_of(real), Path(scratch))
        start_up()
