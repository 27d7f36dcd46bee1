import pytest

from altgrid import AltgridError
from altgrid.grid import Grid
from altgrid.sources.cma import read_cma


def written(folder, element, lines):
    path = folder / f"SURF_CLI_CHN_MUL_DAY-{element}-200001.TXT"
    path.write_text("\r\n".join(lines))
    return path


def test_precipitation_codes(tmp_path):
    totals = [123, 32700, 30025, 31104, 32003, 32766, 32744]
    lines = [f"52908 3513 9305 46122 2000 1 {d} 1 2 {t} 0 0 0" for d, t in enumerate(totals, 1)]
    rows = read_cma(written(tmp_path, "PRE-13011", lines))
    assert rows.frame["value"].tolist() == [12.3, 0, 2.5, 10.4, 0.3]
    assert rows.left_out["reason"].tolist() == ["no value"] * 2


def test_ground_temperature_places_and_flags(tmp_path):
    lines = [
        "52908 3513  9305 146122 2000 1 1   -153 20 -300 0 0 0",
        "52908 3513  9305 146122 2000 1 2   -140 20 -300 9 2 2",
        "52908 3513  9305 146122 2000 1 3    500 20 -300 2 0 0",
        "52908 3513  9305 146122 2000 1 4 -10400 20 -300 0 0 0",
        "50136 5258 12231   4330 2000 1 1  32766 20 -300 8 0 0",
    ]
    plateau = Grid.covering((73.5, 26, 104.5, 40), 10)
    rows = read_cma(written(tmp_path, "GST-12030-0cm", lines), plateau)
    assert rows.frame["value"].tolist() == [-15.3, -14.0]
    place = rows.frame.loc[0, ["lat", "lon", "elevation"]].tolist()
    assert place == pytest.approx([35 + 13 / 60, 93 + 5 / 60, 4612.2])
    assert rows.left_out["reason"].tolist() == ["flagged wrong", "beyond the instrument's scale"]


@pytest.mark.parametrize("lines", [[], ["<html>Sign in</html>"], ["52908 3513 9305 46122 2000"]])
def test_other_text_is_refused(tmp_path, lines):
    with pytest.raises(AltgridError, match=r"200001\.TXT.*Download it again"):
        read_cma(written(tmp_path, "GST-12030-0cm", lines))
