"""Each command on a small region, as a program and as a function, and builds of unusual inputs.

    python benchmarks/commands.py REAL_RUN.toml

The region is 91-95°E, 32-36°N of the real data. A function's time has no imports or compiling.
"""

import logging
import os
import subprocess
import sys
import tomllib
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import tomli_w
import xarray as xr
from measure import best_of, command

import altgrid
from altgrid.config.run import load_run

REGION = [91, 32, 95, 36]


def variant(real_run, path, inputs=None, **sections):
    table = tomllib.loads(real_run.read_text())
    table["grid"] |= {"bounds": REGION}
    table["inputs"] |= inputs or {}
    path.write_text(tomli_w.dumps(table | sections))
    return path


def each_command(run_file, work):
    print("| Command | Program, s | Function, s |\n|---|---|---|")
    for name in ("ingest", "check", "train", "build", "explain", "verify", "trends", "report"):
        outs = [work / "program", work / "function"]
        function = getattr(altgrid, name)
        if name in ("verify", "trends", "report"):
            line, arguments = [outs[0]], [outs[1]]
        else:
            line, arguments = [run_file, "--out", outs[0]], [run_file, outs[1]]
        seconds = command(name, *line)[0], best_of(1, lambda f=function, a=arguments: f(*a))[0]
        print(f"| `{name}` | {seconds[0]:.1f} | {seconds[1]:.1f} |", flush=True)


def start_up(run_file, work):
    def python(*arguments):
        return best_of(
            5, lambda: subprocess.run([sys.executable, *arguments], capture_output=True)
        )[0]

    print(f"\n`altgrid --help` {python('-m', 'altgrid', '--help'):.2f} s, ", end="")
    print(f"`import altgrid` {python('-c', 'import altgrid'):.2f} s, ", end="")
    print(f"the imports of a build {python('-c', 'import altgrid; altgrid.build'):.2f} s")
    cold = os.environ | {"NUMBA_CACHE_DIR": str(work / "empty")}
    line = ("build", run_file, "--out", work / "cold", "--model", work / "program")
    print(
        f"A first build, which compiles and ingests: {command(*line, environment=cold)[0]:.1f} s\n"
    )


def unusual_inputs(real_run, run_file, work):
    rng, run = np.random.default_rng(0), load_run(run_file)
    monthly = xr.open_dataset(run.inputs["air_temperature"].path)
    monthly = monthly[next(name for name in monthly if monthly[name].ndim == 3)]
    near = monthly.sortby(list(monthly.dims)).loc[:, 31:37, 90:96]
    days = near.reindex(time=pd.date_range("1957-01-01", "2022-12-31"), method="nearest")
    (days + rng.normal(0, 3, days.shape).astype("f4")).assign_attrs(units="degC").to_netcdf(
        work / "daily.nc"
    )
    daily = {
        "air_temperature": {"path": "daily.nc", "orography": "orography.nc", "lapse_rate": 6.5}
    }

    ground = xr.open_dataarray(run.inputs["elevation"].path, engine="rasterio")[0]
    ground = ground.sel(x=slice(90, 96), y=slice(37, 31))
    rough = ground + rng.normal(0, 200, ground.shape).astype("f4")
    rough.rio.write_crs(4326).rio.to_raster(work / "rough.tif")

    rows = pd.read_csv(work / "program/model/training.csv")
    many = pd.concat(rows.assign(site=rows["site"] + f"-{copy}") for copy in range(10))
    shift = pd.DataFrame(rng.normal(0, 0.1, (many["site"].nunique(), 3)), many["site"].unique())
    many[["lat", "lon", "alt"]] += shift.loc[many["site"]].to_numpy()
    kept = ["site", "lat", "lon", "first_year", "last_year", "alt"]
    many[kept].rename(columns={"alt": "alt_m"}).to_csv(work / "many.csv", index=False)

    paper = {"model": {"recipe": "paper", "folds": 2}}
    cases = {
        "Daily temperature": (variant(real_run, work / "daily.toml", daily), "program"),
        "The paper's recipe": (variant(real_run, work / "paper.toml", **paper), None),
        "The same model, 200 m of noise on the terrain": (
            variant(real_run, work / "rough.toml", {"elevation": "rough.tif"}), "case1",
        ),
        "Ten times the observations": (
            variant(real_run, work / "many.toml", observations=["many.csv"]), None,
        ),
        "A stored 1 km monthly cube": (work / "program/cube.toml", "program"),
    }  # fmt: skip
    print(f"`cube`: {command('cube', run_file, '--out', work / 'program')[0]:.1f} s\n")
    print("| Input | ingest, s | train, s | build, s | GB |\n" + "|---" * 5 + "|")
    for number, (label, (case, model)) in enumerate(cases.items()):
        line = (case, "--out", work / f"case{number}")
        ingest = command("ingest", *line)[0]
        train = "" if model else f"{command('train', *line)[0]:.1f}"
        build, memory = command("build", *line, *(("--model", work / model) if model else ()))
        print(f"| {label} | {ingest:.1f} | {train} | {build:.1f} | {memory:.2f} |", flush=True)


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    real = Path(sys.argv[1]).absolute()
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for file in real.parent.iterdir():
            (folder / file.name).symlink_to(file)
        small = variant(real, folder / "small.toml")
        each_command(small, folder)
        start_up(small, folder)
        unusual_inputs(real, small, folder)
