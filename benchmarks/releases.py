"""Today's commands beside release 0.1.0's, which is taken from this repository's history.

    python benchmarks/releases.py REAL_RUN.toml NEW_FOLDER [CASE ...]

Both run as programs, one after the other, on the same libraries. A first run has no compiled
kernels. Cubes and daily inputs use regions of 4° x 4° and 16° x 8°; the rest, the whole plateau.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from commands import LARGE, SMALL, linked_copy, region_of, with_daily_temperature
from measure import command

RELEASE = "08c7e81"


def cases(real):
    """By name, the commands that prepare and then the one that is timed, in folder OUT."""
    whole = (real, "--out", "OUT/whole")
    return {
        "first demo": [("demo", "--out", "OUT/demo")],
        "first run": [("run", real, "--out", "OUT/first")],
        "run": [("run", *whole)],
        "train": [("train", real, "--out", "OUT/train")],
        "report": [("report", "OUT/whole", "--out", "OUT/report")],
        "validate": [("validate", real, "--out", "OUT/train")],
        **regional_cases(region_of(real, SMALL, "small")),
        **regional_cases(region_of(real, LARGE, "large")),
    }


def regional_cases(region):
    size = region.stem
    own, model = (region, "--out", f"OUT/{size}"), ("--model", f"OUT/{size}/model")
    daily = (with_daily_temperature(region), "--out", f"OUT/{size}-daily")
    stored = (f"OUT/{size}/cube.toml", "--out", f"OUT/{size}-stored")
    return {
        f"cube, {size}": [("train", *own), ("cube", *own, "--years", 2020), ("cube", *own)],
        f"build, daily, {size}": [
            ("build", *daily, *model, "--years", 2020),
            ("build", *daily, *model),
        ],
        f"build, stored cube, {size}": [("ingest", *stored), ("build", *stored, *model)],
    }


def stored_bytes(store):
    files = {(s := file.stat()).st_ino: s.st_size for file in store.glob("*/*") if file.is_file()}
    return sum(files.values())


def main(run_file, folder, *wanted):
    repository = Path(__file__).absolute().parents[1]
    work = Path(folder).absolute()
    work.mkdir()
    archive = subprocess.check_output(["git", "-C", repository, "archive", RELEASE, "altgrid"])
    subprocess.run(["tar", "-x", "-C", work], input=archive, check=True)
    sources = {"old": work, "new": repository}
    real = linked_copy(Path(run_file).absolute(), work / "data")
    os.chdir(work / "data")  # Away from either source, which Python would find first.
    print("| Work | 0.1.0, s | Now, s | Ratio |\n|---|---|---|---|")
    for name, lines in cases(real).items():
        if wanted and name not in wanted:
            continue
        seconds = {}
        for version, source in sources.items():
            cache = work / version / ("demo-cache" if name == "first demo" else "cache")
            environment = os.environ | {
                "PYTHONPATH": str(source),
                "NUMBA_CACHE_DIR": str(cache),
            }
            for line in lines:
                os.sync()  # The last command's writes must not slow this one.
                words = [str(word).replace("OUT", str(work / version)) for word in line]
                seconds[version], _ = command(*words, environment=environment)
            shutil.rmtree(work / version / "first", ignore_errors=True)
        old, new = seconds.values()
        print(f"| {name} | {old:.1f} | {new:.1f} | {old / new:.1f} |", flush=True)
    old, new = (stored_bytes(work / version / "whole/alt.zarr") / 1e6 for version in sources)
    if old:
        print(f"\nThe product: {old:.0f} MB then, {new:.0f} MB now ({new / old:.1%}).")


if __name__ == "__main__":
    main(*sys.argv[1:])
