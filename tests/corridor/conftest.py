import pytest
from threadpoolctl import threadpool_limits

from altgrid.corridor.core import evaluate
from altgrid.corridor.design import choose_origins, study_design
from altgrid.corridor.settings import Settings
from altgrid.corridor.tasks import Tasks
from tests.corridor import reference


@pytest.fixture(scope="module", autouse=True)
def one_thread():
    with threadpool_limits(1):
        yield


@pytest.fixture(scope="session")
def records():
    return reference.unbalanced_records()


@pytest.fixture(scope="session")
def frame(records):
    return reference.model_frame(records)


@pytest.fixture(scope="session")
def evaluation(records):
    design = study_design(records)
    settings = Settings(permutations=99, bootstraps=200)
    return evaluate(design, choose_origins(design), settings, Tasks())
