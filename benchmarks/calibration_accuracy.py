"""What refitting to real annual station records does to the annual mean and to degree days.

Usage: python benchmarks/calibration_accuracy.py [DATA_DIR]
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

import altgrid
from altgrid.config.run import Run, load_run
from altgrid.config.tables import Stations
from altgrid.forcing.monthly import terms_at
from altgrid.sources.ingest import ingest_sources

HIGH = 4000  # m. Permafrost lies above this.
TERM = "air_temperature"


def thaw_error(run: Run, out: Path, records: pd.DataFrame, coefficients: dict) -> str:
    """Against the stations' own sums of daily ground temperature, which no fit has seen."""
    names = (TERM, f"{TERM}.orography", "elevation")
    layers = ingest_sources([run.sources[name] for name in names], run.grid, out / "inputs")
    years = range(records["year"].min(), records["year"].max() + 1)
    lat, lon, elevation = records[["lat", "lon", "elevation"]].to_numpy().T
    air = terms_at(run, layers, "surface_temperature", lat, lon, years, elevation)[TERM]
    ground = air * coefficients["terms"][TERM] + coefficients["intercept"]
    time = xr.date_range(f"{years[0]}", periods=12 * len(years), freq="MS")
    series = xr.DataArray(ground.reshape(len(records), -1), {"time": time}, ("record", "time"))
    sums = altgrid.thawing_degree_days(series.assign_attrs(units="degC")).values
    error = sums[np.arange(len(records)), records["year"] - years[0]] - records["ground_ddt"]
    return f"{error.mean():+.0f} / {np.sqrt((error**2).mean()):.0f}"


def main(data: Path, out: Path) -> None:
    run, path = load_run(data / "qtp" / "altgrid.toml"), data / "qtp" / "stations_annual.csv"
    sums = pd.read_csv(path).rename(columns={"station": "site"})[["site", "year", "ground_ddt"]]
    print(
        "| Stations | Refit | Slope | Intercept | Annual mean, RMSE before and held out (K) |",
        f"Thawing degree days above {HIGH} m, bias / RMSE |\n" + "|---" * 6 + "|",
    )
    high = None
    for floor in (HIGH, None):
        for mode in ("intercept", "all"):
            stations = Stations(path=str(path), refit=mode, min_elevation=floor)
            result = altgrid.calibrate(run, out, stations=stations)["surface_temperature"]
            if high is None:
                high = pd.read_csv(Path(result["figure"]).with_suffix(".csv")).merge(sums)
                rows = [("", "stated", result["stated"], "")]
            errors = ", ".join(f"{score['rmse']:.2f}" for score in result["scores"].values())
            label = f"{result['stations']}" + f" above {floor} m" * bool(floor)
            rows.append((label, mode, result["fitted"], errors))
    for label, mode, fit, errors in rows:
        print(
            f"| {label} | {mode} | {fit['terms'][TERM]:.2f} | {fit['intercept']:.2f} | {errors} |",
            f"{thaw_error(run, out, high, fit)} |",
        )


if __name__ == "__main__":
    default = Path(__file__).parents[2] / "shared" / "data"
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1]) if sys.argv[1:] else default, Path(scratch))
