import json
import shutil
import tomllib

import numpy as np
import pandas as pd
import pytest

import altgrid
from altgrid.errors import DamagedError
from altgrid.files import digest
from altgrid.model.samples import gather_samples
from altgrid.model.stored import load_model
from altgrid.workflow.workspace import workspace
from tests.worlds import save, static, write_air, write_run, write_trainable


def samples_with(folder, rows, **sections):
    (folder / "more.csv").write_text("site,lat,lon,period,alt_m\n" + rows)
    run_file = write_trainable(folder, observations=["boreholes.csv", "more.csv"], **sections)
    with workspace("test", run_file, folder / "out") as work:
        return gather_samples(work.domain)


def test_unusable_observations_are_named_and_masked_ones_kept(tmp_path, caplog):
    lake = save(static(lambda y, x: (x > 92.7) + 0 * y, "1"), tmp_path / "lake.nc")
    rows = "far,38,91,2003,2\nlate,34,91,2006-2010,2\nwet,34,92.9,2003,2\n"
    samples = samples_with(tmp_path, rows, mask={"exclude": [lake]})
    assert samples.left_out.set_index("site").reason.to_dict() == {
        "far": "they lie outside the grid",
        "late": "the inputs do not cover their years",
    }
    assert "wet" in set(samples.frame.site)
    assert "far (more.csv, line 2)" in caplog.text and "(excluded); kept" in caplog.text


def test_a_period_takes_the_mean_of_its_years(tmp_path):
    rows = "".join(
        f"p{i},34,91,{period},2\n" for i, period in enumerate([2002, 2003, 2004, "2002-2004"])
    )
    frame = samples_with(tmp_path, rows).frame[["ddt", "precipitation", "memory"]]
    np.testing.assert_allclose(frame.iloc[-1], frame.iloc[-4:-1].mean(), atol=1e-4)


def test_too_few_sites_is_a_clear_error(tmp_path):
    (tmp_path / "few.csv").write_text("site,lat,lon,year,alt_m\na,34,91,2003,2\n")
    with pytest.raises(altgrid.AltgridError, match="at least 10 separate sites"):
        altgrid.train(write_run(tmp_path, observations=["few.csv"]), tmp_path / "out")


def test_the_model_records_its_data_and_is_not_trained_twice(trained, tmp_path):
    shutil.copytree(trained.parent / "out/model", tmp_path / "model")
    written = (tmp_path / "model/model.json").stat().st_mtime_ns
    summary = altgrid.train(trained, tmp_path).summary
    assert (tmp_path / "model/model.json").stat().st_mtime_ns == written
    assert summary["features"]["clay"] == "percent" and summary["synthetic"]
    assert len(pd.read_csv(tmp_path / "model/training.csv")) == summary["observations"] == 240
    error = {(row["scheme"], row["predictor"]): row["site_rmse"] for row in summary["scores"]}
    assert error["block", "model"] < error["block", "constant"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda run: run["inputs"].pop("clay"), "clay was in percent"),
        (lambda run: run["inputs"].update(clay={"path": "elevation.nc"}), "is in m here"),
        (lambda run: run["inputs"].update(sand="clay.nc"), "sand was no feature"),
        (lambda run: run["surface_temperature"].update(intercept=3), "surface_temperature was"),
        (
            lambda run: run.update(precipitation={"terms": {"precipitation": 3}}),
            "precipitation was",
        ),
        (lambda run: run["inputs"].update(air="air.nc"), "surface_temperature was"),
        (lambda run: run.update(soil={"order": "Entisols"}), "soil was"),
    ],
)
def test_the_model_refuses_other_inputs(trained, tmp_path, change, message):
    run = tomllib.loads(write_trainable(tmp_path).read_text())
    change(run)
    with pytest.raises(altgrid.AltgridError, match=message):
        altgrid.build(
            write_run(tmp_path, **run), tmp_path / "out", model=trained.parent / "out/model"
        )


def test_inputs_too_short_for_the_models_memory_are_refused(trained, tmp_path):
    write_air(tmp_path, (2000, 2007))
    with pytest.raises(altgrid.AltgridError, match=r"1992-01 to 1999-12.*summers before"):
        altgrid.build(write_trainable(tmp_path), tmp_path / "out", model=trained.parent / "out")


def test_longitudes_take_the_grids_convention(tmp_path):
    assert samples_with(tmp_path, "west,34,-269,2003,2\n").frame.lon.iloc[-1] == 91


class Runs:
    def __reduce__(self):
        return pytest.fail, ("a pickle was loaded",)


@pytest.mark.parametrize("harm", ["pickle", "cycle", "feature"])
def test_a_tampered_model_is_refused_unrun(trained, tmp_path, harm):
    folder = shutil.copytree(trained.parent / "out/model", tmp_path / "model")
    arrays = dict(np.load(folder / "predictor.npz"))
    if harm == "pickle":
        arrays["interval"] = np.array([Runs()])
    else:
        arrays["forest.nodes"][{"cycle": "left"}.get(harm, harm)][1] = 1 if harm == "cycle" else 99
    np.savez(folder / "predictor.npz", **arrays)
    summary = json.loads((folder / "model.json").read_text())
    summary["files"]["predictor.npz"] = digest((folder / "predictor.npz").read_bytes())
    (folder / "model.json").write_text(json.dumps(summary))
    with pytest.raises(DamagedError):
        load_model(folder)
