"""Each command as a program and as a function, and builds of unusual inputs.

    python benchmarks/commands.py REAL_RUN.toml [plateau]

The region is 91-95°E, 32-36°N of the real data, or the whole plateau, which takes a quarter of an
hour and 30 GB of disk. A function's time has no compiling, and only the imports that are new.
"""

import logging
import os
import shutil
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

SMALL = [91, 32, 95, 36]


def variant(run_file, path, inputs=None, **sections):
    table = tomllib.loads(run_file.read_text())
    table["inputs"] |= inputs or {}
    path.write_text(tomli_w.dumps(table | sections))
    return path


def each_command(run_file, work):
    bounds = load_run(run_file).grid.bounds
    places = np.random.default_rng(0).uniform(bounds[:2], bounds[2:], (1000, 2))
    pd.DataFrame(places, columns=["lon", "lat"]).to_csv(work / "points.csv", index=False)
    program, out = work / "program", work / "function"
    cases = {
        name: ([run_file, "--out", program], [run_file, out], {})
        for name in ("ingest", "check", "train", "build", "validate", "explain")
    }
    cases |= {name: ([program], [out], {}) for name in ("verify", "trends", "report")}
    cases["sample"] = [program, work / "points.csv"], [out, work / "points.csv"], {}
    one_year = [program, "--out", work / "one.tif", "--years", 2022]
    cases["export"] = one_year, [out, work / "two.tif"], {"years": 2022}
    cases["cube"] = cases["build"]
    print("| Command | Program, s | Function, s | GB |\n|---|---|---|---|")
    for name, (line, arguments, options) in cases.items():
        os.sync()  # The last command's writes must not slow this one.
        seconds, memory = command(name, *line)
        os.sync()
        from_python, _ = best_of(1, partial(getattr(altgrid, name), *arguments, **options))
        print(f"| `{name}` | {seconds:.1f} | {from_python:.1f} | {memory:.2f} |", flush=True)
    shutil.rmtree(out)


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


def unusual_inputs(run_file, work):
    rng, run = np.random.default_rng(0), load_run(run_file)
    monthly = xr.open_dataset(run.inputs["air_temperature"].path)
    monthly = monthly[next(name for name in monthly if monthly[name].ndim == 3)]
    west, south, east, north = np.add(run.grid.bounds, [-1, -1, 1, 1])
    near = monthly.sortby(list(monthly.dims)).loc[:, south:north, west:east]
    days = near.reindex(time=pd.date_range("1957-01-01", "2022-12-31"), method="nearest")
    (days + rng.normal(0, 3, days.shape).astype("f4")).assign_attrs(units="degC").to_netcdf(
        work / "daily.nc"
    )
    daily = {
        "air_temperature": {"path": "daily.nc", "orography": "orography.nc", "lapse_rate": 6.5}
    }

    ground = xr.open_dataarray(run.inputs["elevation"].path, engine="rasterio")[0]
    ground = ground.sel(x=slice(west, east), y=slice(north, south))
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
        "Daily temperature": (variant(run_file, work / "daily.toml", daily), "program"),
        "The paper's recipe": (variant(run_file, work / "paper.toml", **paper), None),
        "The same model, 200 m of noise on the terrain": (
            variant(run_file, work / "rough.toml", {"elevation": "rough.tif"}), "case1/model",
        ),
        "Ten times the observations": (
            variant(run_file, work / "many.toml", observations=["many.csv"]), None,
        ),
        "A stored 1 km monthly cube": (work / "program/cube.toml", "program"),
    }  # fmt: skip
    print("| Input | ingest, s | train, s | build, s | GB |\n" + "|---" * 5 + "|")
    for number, (label, (case, model)) in enumerate(cases.items()):
        line = (case, "--out", work / f"case{number}")
        ingest = command("ingest", *line)[0]
        train = "" if model else f"{command('train', *line)[0]:.1f}"
        build, memory = command("build", *line, *(("--model", work / model) if model else ()))
        print(f"| {label} | {ingest:.1f} | {train} | {build:.1f} | {memory:.2f} |", flush=True)
        shutil.rmtree(work / f"case{number}/editions")


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    real = Path(sys.argv[1]).absolute()
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for file in real.parent.iterdir():
            (folder / file.name).symlink_to(file)
        grid = tomllib.loads(real.read_text())["grid"]
        grid |= {} if sys.argv[2:] == ["plateau"] else {"bounds": SMALL}
        region = variant(real, folder / "region.toml", grid=grid)
        each_command(region, folder)
        start_up(region, folder)
        unusual_inputs(region, folder)
