"""`calibrate` and `fetch`, each as a program and as a function.

    python benchmarks/stations.py [DATA_DIR]

`calibrate` refits to the real annual records, and to ten shifted copies of each station. `fetch`
gets synthetic TerraClimate and ERA5-Land from the tests' loopback server, which here has its
answers ready and no queue, so the times are altgrid's own and say nothing of the real services.
A function's time has no imports.
"""

import logging
import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from urllib.request import urlopen

import numpy as np
import pandas as pd
import xarray as xr
from measure import best_of, command

import altgrid
from altgrid.synthetic.climate import write_era5_land, write_terraclimate
from altgrid.synthetic.world import World

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.sources.downloads.providers import Providers

REPEATS = 2
PLATEAU = (73.5, 26.0, 104.5, 40.0)
FETCHES = {
    "4° x 4°, 3 years": ((91, 32, 95, 36), [2020, 2021]),
    "The plateau, 20 years": (PLATEAU, [2003, 2021]),  # The first winter adds a year.
}
RUN = """
[grid]
bounds = {bounds}
years = {years}
[inputs]
surface_temperature = {{ path = "tmax_*.nc", source = "terraclimate", variable = "tmax" }}
skin = {{ path = "skt_*.nc", source = "era5-land", variable = "skt" }}
"""


def calibrations(data, work):
    real = data / "qtp/stations_annual.csv"
    rows = pd.read_csv(real)
    many = pd.concat(rows.assign(station=rows["station"] + f" {copy}") for copy in range(10))
    names = many["station"].unique()
    shift = pd.DataFrame(np.random.default_rng(0).normal(0, 0.1, (len(names), 2)), names)
    many[["lat", "lon"]] += shift.loc[many["station"]].to_numpy()
    many.round(4).to_csv(work / "many.csv", index=False)
    print("| `calibrate`, inputs ingested | Program, s | Function, s | Function, up to date, s |")
    print("|---" * 4 + "|")
    for stations in (real, work / "many.csv"):
        time_calibrate(data / "qtp/altgrid.toml", work / "out", stations)


def time_calibrate(run_file, out, stations):
    def function():
        return altgrid.calibrate(run_file, out, stations=stations)["surface_temperature"]

    def afresh(action):
        (out / "calibration/surface_temperature-trial.json").unlink()
        action()

    summary = function()  # Ingests, imports and compiles.
    show(
        f"{summary['stations']} stations, {summary['records']:,} records",
        lambda: afresh(
            lambda: command("calibrate", run_file, "--out", out, "--stations", stations)
        ),
        lambda: afresh(function),
        function,
    )


def show(label, *actions):
    seconds = " | ".join(f"{best_of(REPEATS, action)[0]:.3f}" for action in actions)
    print(f"| {label} | {seconds} |", flush=True)


class ReadyProviders(Providers):
    """Works out each answer once, and ends each job at its first poll."""

    def __init__(self, scratch):
        super().__init__(scratch)
        self.answers, self.job_stages = {}, []
        world, years = World(PLATEAU), range(2002, 2022)
        write_terraclimate(world, years, scratch, only=["tmax"])
        write_era5_land(world, years, scratch, only=["skt"])
        self.terraclimate["tmax"] = self.joined("TerraClimate_*", "time")
        self.era5["skt"] = self.joined("skt_*", "valid_time")

    def joined(self, pattern, time):
        files = sorted(self.scratch.glob(pattern))
        return xr.concat([xr.load_dataset(file, mask_and_scale=False) for file in files], time)

    def once(self, make, *question):
        if str(question) not in self.answers:
            self.answers[str(question)] = make(*question)
        return self.answers[str(question)]

    def subset(self, variable, query):
        return self.once(super().subset, variable, query)

    def run_job(self, request):
        return self.once(super().run_job, request)


def fetches(work):
    server = ReadyProviders(work)
    os.environ.update(server.environment)
    print("\n| `fetch` | Program, s | Function, s | Function, up to date, s | Plain download, s |")
    print("|---" * 5 + "|")
    for label, (bounds, years) in FETCHES.items():
        time_fetch(server, label, RUN.format(bounds=list(bounds), years=years))


def time_fetch(server, label, settings):
    def new_run_file():
        (path := Path(mkdtemp(dir=server.scratch), "run.toml")).write_text(settings)
        return path

    def plainly():
        folder = Path(mkdtemp(dir=server.scratch))
        for number, entry in enumerate(downloads):
            with urlopen(server.url + entry["path"]) as answer:
                (folder / str(number)).write_bytes(answer.read())

    start = len(server.log)
    altgrid.fetch(fetched := new_run_file())  # Imports, and has the server work out its answers.
    downloads = [entry for entry in server.log[start:] if "/api/" not in entry["path"]]
    show(
        f"{label}, {sum(entry['bytes'] for entry in downloads) / 1e6:.0f} MB",
        lambda: command("fetch", new_run_file()),
        lambda: altgrid.fetch(new_run_file()),
        lambda: altgrid.fetch(fetched),
        plainly,
    )


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    default = Path(__file__).parents[2] / "shared" / "data"
    with TemporaryDirectory() as scratch:
        calibrations(Path(sys.argv[1]).absolute() if sys.argv[1:] else default, Path(scratch))
        fetches(Path(scratch))
