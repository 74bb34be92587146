import numpy as np
import pytest
from dtaidistance import dtw_ndim
from hypothesis import given
from hypothesis import strategies as st

from geotraj.cluster import dtw, wavefront
from geotraj.core.defaults import METRICS
from geotraj.ground.packed import offsets_of

seeds = st.integers(0, 2**32 - 1)


def slow(a, b, metric):
    """The recurrence as it is defined, normalised."""
    cost = ((a[:, None] - b) ** 2).sum(axis=2)
    table = np.full((len(a) + 1, len(b) + 1), np.inf)
    table[0, 0] = 0
    for i, j in np.ndindex(cost.shape):
        best = min(table[i, j], table[i + 1, j], table[i, j + 1])
        table[i + 1, j + 1] = cost[i, j] + best if metric == "dtw" else max(cost[i, j], best)
    return np.sqrt(table[-1, -1] / (max(cost.shape) if metric == "dtw" else 1))


def walks(seed, n, longest, d):
    rng = np.random.default_rng(seed)
    lines = [rng.normal(size=(m, d)).cumsum(axis=0) for m in rng.integers(1, longest + 1, n)]
    return lines, np.vstack(lines), offsets_of([len(line) for line in lines])


def shapes(n, m=32, d=3):
    return 6e6 + np.random.default_rng(n).normal(0, 100, (n, m, d)).cumsum(axis=1)


@given(seeds, st.integers(2, 60), st.sampled_from([2, 3]))
def test_ragged_dtw_equals_dtaidistance(seed, n, d):
    lines, points, offsets = walks(seed, n, 40, d)
    expected = dtw_ndim.distance_matrix_fast(lines, parallel=False)
    np.testing.assert_allclose(dtw.all_pairs(points, offsets, "dtw", False), expected, rtol=1e-5)


@given(seeds, st.sampled_from([2, 3]), st.sampled_from(METRICS))
def test_every_kernel_equals_the_recurrence(seed, d, metric):
    lines, points, offsets = walks(seed, 5, 14, d)
    expected = np.array([[slow(a, b, metric) for b in lines] for a in lines])
    np.testing.assert_allclose(dtw.all_pairs(points, offsets, metric, True), expected, rtol=1e-5)
    pairs, runs = np.array(list(np.ndindex(5, 5))), dtw.Runs(points, offsets[:-1], np.diff(offsets))
    in_lanes = dtw.listed_runs(runs, runs, *pairs.T, metric, np.float64)
    for found in in_lanes, wavefront.long_pairs(runs, pairs, metric):
        np.testing.assert_allclose(found, expected.ravel(), rtol=1e-12)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("d", [2, 3])
def test_a_pair_has_the_same_bits_from_every_call(metric, d):
    lines = shapes(330, d=d)
    lines[::7] *= -1000
    whole = dtw.cross(lines, lines, metric)
    assert np.array_equal(whole, whole.T)
    assert np.array_equal(dtw.square(lines, metric), whole.astype(np.float32))
    assert np.array_equal(dtw.cross(lines[5:8], lines[100:], metric), whole[5:8, 100:])
    assert np.array_equal(dtw.cross(lines, lines[3:4], metric), whole[:, 3:4])
    rng = np.random.default_rng(0)
    a, b = np.sort(rng.integers(0, 330, 40_000)), rng.integers(0, 330, 40_000)
    assert np.array_equal(dtw.listed(lines, lines, a, b, metric), whole[a, b])


def test_threads_change_nothing(monkeypatch):
    _, points, offsets = walks(0, 300, 90, 2)
    monkeypatch.setenv("GEOTRAJ_THREADS", "3")
    threaded = dtw.all_pairs(points, offsets, "dtw", True)
    monkeypatch.setenv("GEOTRAJ_THREADS", "1")
    assert np.array_equal(dtw.all_pairs(points, offsets, "dtw", True), threaded)


def test_near_lines_stay_precise_beside_far_ones():
    line = np.linspace([500_000, 6_000_000], [501_000, 6_000_700], 32)
    lines = np.array([line, line + np.array([0, 1]), line - 9e6, line * 3])
    assert dtw.square(lines, "dtw")[0, 1] == pytest.approx(1, rel=1e-5)


@pytest.mark.parametrize("unit", [2.0**-200, 2.0**200])
def test_no_unit_is_too_small_or_too_large(unit):
    lines = shapes(20)
    scaled = dtw.cross(lines * unit, lines * unit, "dtw")
    assert np.array_equal(scaled, dtw.cross(lines, lines, "dtw") * unit)


def test_no_shapes():
    some, none, rows = shapes(3), shapes(0), np.arange(0)
    assert dtw.square(none, "dtw").shape == (0, 0)
    assert dtw.cross(some, none, "dtw").shape == (3, 0)
    assert dtw.cross(none, some, "dtw").shape == (0, 3)
    assert dtw.listed(some, some, rows, rows, "dtw").shape == (0,)
