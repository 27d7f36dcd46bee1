"""How far degree days from monthly means are from the sums of real daily records.

Usage: python benchmarks/degree_day_accuracy.py [DATA_DIR]
"""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

import altgrid

SPREADS = (0.0, 2.0, 3.0, 4.0)
SOIL_SITES = "Plateau soil at 10-15 cm"


def daily_records(folder: Path) -> Iterator[tuple[str, pd.Series]]:
    """Each record's group, and its daily means in °C on an unbroken calendar."""
    station = pd.read_csv(folder / "station-50136-daily.csv", na_values=["3276.6"])
    yield "Ground surface, north-east China", _dated(station, "GT")
    yield "Air, north-east China", _dated(station, "Temperature")
    for sheet in pd.read_excel(
        folder / "ground-temperature-daily.xlsx", sheet_name=None, engine="calamine"
    ).values():
        if sheet.columns[3] in ("10cmGT", "15cmGT"):
            yield SOIL_SITES, _dated(sheet, sheet.columns[3])


def _dated(table: pd.DataFrame, column: str) -> pd.Series:
    dates = table.rename(columns={"Mon": "Month"})[["Year", "Month", "Day"]]
    series = table[column].set_axis(pd.to_datetime(dates))
    return series.reindex(pd.date_range(f"{dates.Year.min()}", f"{dates.Year.max()}-12-31"))


def compared(daily: pd.Series) -> pd.DataFrame:
    """For each complete season: the sum by pandas, and altgrid's from days and from months."""
    dates = daily.index
    seasons = {
        "thawing": (altgrid.thawing_degree_days, daily, dates.year),
        "freezing": (altgrid.freezing_degree_days, -daily, dates.year + (dates.month >= 7)),
    }
    by_day = xr.DataArray(daily.to_numpy(), {"time": dates}, attrs={"units": "degC"})
    by_month = by_day.resample(time="MS").mean(skipna=False, keep_attrs=True)
    frames = []
    for kind, (kernel, signed, season) in seasons.items():
        groups = signed.clip(lower=0).groupby(season)
        whole = (groups.count() == groups.size()) & (groups.size() >= 365)
        results = {"daily": kernel(by_day)} | {s: kernel(by_month, s) for s in SPREADS}
        frame = pd.DataFrame({k: pd.Series(r.values, r.time.dt.year) for k, r in results.items()})
        frames.append(frame.assign(kind=kind, exact=groups.sum()[whole]).dropna(subset="exact"))
    return pd.concat(frames)


def comparisons(folder: Path) -> pd.DataFrame:
    return pd.concat(compared(daily).assign(group=name) for name, daily in daily_records(folder))


def main(data: Path) -> None:
    table = comparisons(data / "formats")
    worst = (table["daily"] - table["exact"]).abs().max(skipna=False)
    print(f"Daily input, {len(table)} seasons: at most {worst:.1e} °C days from the sum by pandas.")
    print("\nMonthly input, bias / RMSE in °C days:\n")
    print("| Record | Sum | Seasons | Mean |", " | ".join(f"Spread {s:g}" for s in SPREADS), "|")
    print("|---" * (4 + len(SPREADS)) + "|")
    for (group, kind), part in table.groupby(["group", "kind"], sort=False):
        errors = [part[spread] - part["exact"] for spread in SPREADS]
        cells = " | ".join(f"{e.mean():+.0f} / {np.sqrt((e**2).mean()):.0f}" for e in errors)
        print(f"| {group} | {kind} | {len(part)} | {part['exact'].mean():.0f} | {cells} |")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parents[2] / "shared" / "data")
