import pytest

from tests.worlds import write_run


@pytest.fixture
def run_file(tmp_path):
    """Physics alone, on 6 tiles and 6 years."""
    return write_run(tmp_path)
