import os
import subprocess
import sys
from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from altgrid.model.blend import Blend

TOLERANCE = 1e-4  # m


@cache
def fitted(depth=6):
    rng = np.random.default_rng(0)
    X = (rng.normal(size=(500, 5)) * [1, 1000, 1e-3, 1, 0]).astype("f4")
    y = 3 + np.sin(X[:, 0]) + X[:, 1] * X[:, 2] / 3 + rng.normal(0, 0.2, 500)
    blend = Blend((0.3, 0.7), {"iterations": 400, "depth": depth}, {"n_estimators": 30}).fit(X, y)
    return blend, blend.compile(), X


def compiled_rows(compiled, X):
    return compiled.predict(list(X.T[..., None]))[:, 0]


@given(st.integers(0, 999), st.integers(1, 200), st.integers(1, 5), st.sampled_from([2, 6]))
def test_it_equals_the_libraries_for_any_shape(seed, cells, years, depth):
    blend, compiled, X = fitted(depth)
    rng = np.random.default_rng(seed)
    features = [rng.choice(column * 1.3, (cells, rng.choice([1, years]))) for column in X.T]
    rows = np.stack(np.broadcast_arrays(*features), axis=-1).reshape(-1, 5)
    np.testing.assert_allclose(
        compiled.predict(features).ravel(), blend.predict(rows), 0, TOLERANCE
    )


def test_values_on_and_next_to_thresholds_go_the_same_way():
    blend, compiled, X = fitted()
    rng = np.random.default_rng(1)
    tree = blend.forest_.estimators_[0].tree_
    ties = X[rng.integers(500, size=30_000)]
    for feature, borders in blend.catboost_.get_borders().items():
        cuts = np.array([0, *borders, *tree.threshold[tree.feature == feature]], "f4")
        near = np.concatenate([cuts, *(np.nextafter(cuts, np.float32(end)) for end in (-9e9, 9e9))])
        ties[:, feature] = rng.choice(near, len(ties))
    np.testing.assert_allclose(compiled_rows(compiled, ties), blend.predict(ties), 0, TOLERANCE)


@given(st.integers(0, 999), st.sampled_from([0, 1e-3, 0.1]))
def test_long_runs_of_like_rows_equal_the_libraries_and_their_shuffled_selves(seed, scatter):
    blend, compiled, X = fitted()
    rng = np.random.default_rng(seed)
    centres = X[rng.integers(500, size=3)].repeat(4500, axis=0)
    rows = (centres * rng.normal(1, scatter, centres.shape)).astype("f4")
    found, some = compiled_rows(compiled, rows), rng.permutation(len(rows))[:300]
    np.testing.assert_allclose(found[some], blend.predict(rows[some]), 0, TOLERANCE)
    np.testing.assert_array_equal(found[some], compiled_rows(compiled, rows[some]))


def test_a_row_is_unaffected_by_its_neighbours():
    _, compiled, X = fitted()
    order = np.random.default_rng(2).permutation(len(X))
    shuffled = X[order]
    shuffled[::7, 1] = np.nan
    expected = compiled_rows(compiled, X)[order]
    expected[::7] = np.nan
    np.testing.assert_array_equal(compiled_rows(compiled, shuffled), expected)


@pytest.mark.parametrize(("cpu", "features"), [("generic", ""), ("haswell", "+avx,+avx2")])
def test_it_is_right_without_avx512(cpu, features):
    from llvmlite.binding import get_host_cpu_features

    if features and not get_host_cpu_features().get("avx2"):
        pytest.skip("this processor has no AVX2")
    script = (
        "from tests.model.test_compiled import *; from numba.core.registry import cpu_target; "
        "test_values_on_and_next_to_thresholds_go_the_same_way(); "
        "print(cpu_target.target_context.codegen().magic_tuple()[1:])"
    )
    environment = os.environ | {"NUMBA_CPU_NAME": cpu, "NUMBA_CPU_FEATURES": features}
    used = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    assert used.strip() == str((cpu, features))
