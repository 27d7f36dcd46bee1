import numpy as np
import pytest
from numpy.testing import assert_allclose

from altgrid.config.inputs import Raster, Source
from altgrid.errors import AltgridError
from altgrid.sources.points import sample_nearest
from tests.sources.gridded import dated


@pytest.mark.parametrize("freq", ["MS", "D"])
def test_monthly_means_at_the_nearest_cells(tmp_path, freq):
    dated(freq=freq).to_netcdf(tmp_path / "t.nc")
    source = Source("t", Raster(path=str(tmp_path / "t.nc")), "temperature")
    frame = sample_nearest(source, [33.1, 34.4], [90.2, 91.05 - 360])
    truth = frame.month + (frame.year - 2000) / 10 + np.array([0.25, 5.5])[frame.point]
    if freq == "D":  # The last day is not in the file.
        truth[(frame.year == 2001) & (frame.month == 12)] = np.nan
    assert len(frame) == 48
    assert_allclose(frame.value, truth, atol=1e-5)
    with pytest.raises(AltgridError, match="does not cover the point at latitude 40"):
        sample_nearest(source, [40], [90])
