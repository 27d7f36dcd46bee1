"""The scripts' own logic, around a stand-in that records its calls and ends as it is told."""

import os
import shlex
import signal
import subprocess
from datetime import date
from pathlib import Path

import pytest

from altgrid.cli import app
from tests.operations.programs import wait_until

PIPELINES = Path(__file__).parents[2] / "pipelines"


@pytest.fixture
def start(tmp_path):
    def start(script, *arguments, then="exit 0"):
        (tmp_path / "altgrid").write_text(f'#!/bin/sh\necho "$*" >>calls\n{then}\n')
        (tmp_path / "altgrid").chmod(0o755)
        env = os.environ | {"ALTGRID": "./altgrid", "ALTGRID_PAUSE": "0"}
        return subprocess.Popen([PIPELINES / script, *arguments], cwd=tmp_path, env=env)

    return start


def calls(folder):
    return (folder / "calls").read_text().splitlines()


@pytest.mark.parametrize(("given", "year"), [(["2023"], 2023), ([], date.today().year - 1)])
def test_the_update_freezes_the_model_and_is_understood_by_altgrid(start, tmp_path, given, year):
    assert start("annual-update.sh", "run.toml", "out/", *given, "--workers", "3").wait() == 0
    assert calls(tmp_path) == [
        f"build run.toml --out out --years {year} --model out/alt.zarr --workers 3",
        "verify out",
        "report out --workers 3",
    ]
    for call in calls(tmp_path):
        app.parse_args(shlex.split(call), exit_on_error=False)


@pytest.mark.parametrize(
    ("then", "code", "commands"),
    [
        ("exit 2", 2, "run"),
        ("exit 75", 75, "run run run"),
        ("[ $1 = run ] || exit 3", 3, "run verify"),
        ("[ $(wc -l <calls) -gt 1 ] || exit 75", 0, "run run verify"),
    ],
)
def test_only_passing_failures_are_retried(start, tmp_path, then, code, commands):
    assert start("rebuild.sh", "run.toml", "out", then=then).wait() == code
    assert [call.split()[0] for call in calls(tmp_path)] == commands.split()


def test_stopping_the_script_stops_altgrid(start, tmp_path):
    script = start("rebuild.sh", "run.toml", "out", then="exec sleep 100")
    wait_until((tmp_path / "calls").exists)
    script.send_signal(signal.SIGTERM)
    assert script.wait(20) == 143
