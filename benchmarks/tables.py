"""Reading station records, beside plain pandas, which checks nothing. The data is synthetic.

Usage: python benchmarks/tables.py
"""

import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from altgrid.sources.cma import read_cma
from altgrid.sources.tables import read_station_table


def seconds(work: Callable[[], object]) -> float:
    times = []
    for _ in range(3):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def daily(stations: int, days: int) -> pd.DataFrame:
    dates = pd.date_range("1981-01-01", periods=days)
    station = np.repeat(np.arange(stations), days)
    columns = {"station": 50000 + station, "lat": 30 + station % 9, "lon": 80 + station % 20}
    columns |= {part: np.tile(getattr(dates, part), stations) for part in ("year", "month", "day")}
    temperature = np.random.default_rng(0).normal(0, 10, len(station)).round(1)
    return pd.DataFrame(columns | {"gst_c": temperature})


def main(folder: Path) -> None:
    print("| File | Rows | altgrid (s) | pandas (s) |\n|---|---|---|---|")

    def row(name: str, rows: int, ours: Callable, theirs: Callable) -> None:
        print(f"| {name} | {rows:,} | {seconds(ours):.3f} | {seconds(theirs):.3f} |")

    ours = partial(read_station_table, role="surface_temperature")
    for stations, days in ((10, 100), (10, 10_000), (100, 10_000)):
        daily(stations, days).to_csv(path := folder / "daily.csv", index=False)
        row("CSV", stations * days, partial(ours, path), partial(pd.read_csv, path))
    daily(10, 2000).to_excel(path := folder / "daily.xlsx", index=False)
    row("xlsx", 20_000, partial(ours, path), partial(pd.read_excel, path, engine="calamine"))
    month = daily(2400, 31).eval("lat = lat * 100\nlon = lon * 100\ngst_c = gst_c * 10")
    month.insert(3, "elevation", 45000)
    path = folder / "SURF_CLI_CHN_MUL_DAY-GST-12030-0cm-198101.TXT"
    np.savetxt(path, np.pad(month.to_numpy(), ((0, 0), (0, 5))), "%7d")
    plain = partial(pd.read_csv, path, sep=r"\s+", header=None)
    row("CMA, one month", len(month), partial(read_cma, path), plain)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
