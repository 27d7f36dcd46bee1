import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numba import njit

from altgrid import simd
from altgrid.simd import FEW, LANES, extremes, few, load, load_few, positive, store_few


@njit
def rectify(values, out, start, count):
    store_few(out, start, count, positive(load_few(values, start, count) - few(values[0])))


@njit
def least_and_greatest(values):
    return extremes(load(values, 0))


@njit
def arithmetic(values, out):
    simd.align_stack()
    one, x, y = np.float32(1), values[simd.span(1, 8)], values[simd.span(9, 8)]
    out[simd.span(0, 8)] = simd.multiply_add(-x, y, one) / simd.sqrt(one + simd.absolute(y))
    out[simd.span(8, 8)] = simd.maximum(x, one) - simd.minimum(x, y)
    out[simd.span(16, 8)] = simd.pick_above(one, x, y, one)


def test_spans_compute_as_numpy_does():
    values = np.random.default_rng(0).normal(1, 2, 17).astype("f4")
    values[3] = np.nan
    x, y, found = values[1:9], values[9:], np.full(25, 9, "f4")
    arithmetic(values, found)
    first, second = (1 - x * y) / np.sqrt(1 + abs(y)), np.fmax(x, 1) - np.fmin(x, y)
    np.testing.assert_allclose(found, [*first, *second, *np.where(x < 1, y, 1), 9], atol=1e-5)


@given(st.integers(1, 40), st.integers(0, 5), st.sampled_from(["f4", "f8"]))
def test_a_partial_vector_touches_only_its_own_values(count, start, dtype):
    values = np.random.default_rng(count).normal(size=50).astype(dtype)
    values[7] = np.nan
    found, part = np.full(50, 9, dtype), slice(start, start + min(count, FEW))
    expected = found.copy()
    expected[part] = np.maximum(values[part] - values[0], 0)
    rectify(values, found, start, count)
    np.testing.assert_array_equal(found, expected)


@given(arrays("f4", LANES, elements=st.floats(width=32)))
def test_extremes_pass_over_nan(values):
    present = values[~np.isnan(values)]
    assert least_and_greatest(values) == (present.min(initial=np.inf), present.max(initial=-np.inf))
