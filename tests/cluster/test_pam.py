import tracemalloc
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.metrics import silhouette_samples

import geotraj as gt
from geotraj.cluster.fences import iqr_fence
from geotraj.cluster.pam import best_partition, partition
from geotraj.cluster.silhouette import silhouette

seeds = st.integers(0, 2**32 - 1)


def scatter(n, seed=0):
    points = np.random.default_rng(seed).random((n, 2))
    return cdist(points, points)


def on_a_line(*x):
    return abs(np.array(x) - np.array(x)[:, None])


def best_swap_cost(distances, medoids):
    rests = (np.delete(distances[medoids], slot, axis=0) for slot in range(len(medoids)))
    return min(
        np.minimum(distances, rest.min(axis=0, initial=np.inf)).sum(axis=1, dtype=float).min()
        for rest in rests
    )


@pytest.fixture(scope="module")
def ruspini(data):
    points = pd.read_csv(data / "reference" / "ruspini.tab", sep=r"\s+")
    return cdist(points, points)


@pytest.mark.parametrize(
    ("k", "medoids", "distance", "score"),
    [
        (3, [16, 31, 51], 21.59293, 0.63270),
        (4, [9, 31, 51, 69], 11.48637, 0.73766),
        (5, [9, 31, 46, 51, 69], 10.39579, 0.71348),
    ],
)
def test_ruspini_as_in_r(ruspini, k, medoids, distance, score):
    found = gt.pam(ruspini, k)
    assert found.medoids.tolist() == medoids
    assert found.cost / 75 == pytest.approx(distance, abs=1e-5)
    assert found.silhouette.mean() == pytest.approx(score, abs=1e-5)


def test_best_k_by_silhouette(ruspini):
    assert len(best_partition(ruspini, range(1, 10)).medoids) == 4
    assert len(best_partition(on_a_line(0, 1), range(1, 10)).medoids) == 1
    assert len(best_partition(on_a_line(3, 3, 3, 3), range(1, 10)).medoids) == 1


@given(seeds, st.integers(5, 16), st.integers(1, 5), st.booleans())
def test_within_one_percent_of_the_optimum(seed, n, k, metric):
    noise = np.triu(np.random.default_rng(seed).random((n, n)), 1)
    distances = scatter(n, seed) if metric else noise + noise.T
    optimum = distances[list(combinations(range(n), k))].min(axis=1).sum(axis=1).min()
    assert optimum - 1e-9 <= gt.pam(distances, k).cost <= 1.01 * optimum


@pytest.mark.parametrize(
    ("n", "k"), [(90, 1), (200, 60), (700, 9), (1100, 40), (1400, 90), (5100, 3)]
)
def test_no_swap_lowers_the_cost(n, k):
    distances = scatter(n).astype(np.float32)
    found = gt.pam(distances, k)
    assert np.array_equal(found.labels, distances[found.medoids].argmin(axis=0))
    assert found.cost == pytest.approx(distances[found.medoids].min(axis=0).sum(dtype=float))
    assert best_swap_cost(distances, found.medoids) >= found.cost * (1 - 1e-9)


@given(seeds, st.integers(8, 80), st.integers(2, 7))
def test_silhouettes_equal_scikit_learns(seed, n, k):
    distances = scatter(n, seed)
    found = gt.pam(distances, k)
    other = np.r_[0, 5, np.random.default_rng(seed).integers(0, k, n - 2)]
    for labels, ours in (found.labels, found.silhouette), (other, silhouette(distances, other)):
        expected = silhouette_samples(distances, labels, metric="precomputed")
        np.testing.assert_allclose(ours, expected, atol=1e-12)


def test_one_cluster_and_one_for_each_row():
    assert np.isnan(gt.pam(on_a_line(0, 1, 5), 1).silhouette).all()
    each = gt.pam(on_a_line(0, 1, 5), 3)
    assert (each.labels.tolist(), each.cost, each.silhouette.tolist()) == ([0, 1, 2], 0, [0, 0, 0])
    assert gt.pam([[0]], 1).medoids.tolist() == [0]


def test_a_far_row_hides_nothing():
    found = gt.pam(on_a_line(0, 1, 2, 10, 11, 12, 1e15), 3)
    assert found.medoids.tolist() == [1, 4, 6]


def test_cells_miss_no_far_row_and_no_want_of_distinct_rows():
    x = np.append(np.random.default_rng(0).random(1500), [1e3, 1e6, 1e9])
    assert gt.pam(on_a_line(*x), 4).medoids[1:].tolist() == [1500, 1501, 1502]
    assert len(partition(on_a_line(*np.arange(1500) % 3), 5).medoids) == 3


@pytest.mark.parametrize("k", [5, 12, 25])
def test_a_large_matrix_is_within_one_percent_of_the_optimum(k):
    """On a line, clusters are runs of the sorted values, so the optimum is known exactly."""
    random = np.random.default_rng(k)
    x = np.sort(random.choice(random.uniform(0, 100, 30), 1200) + random.normal(size=1200))
    sums, (i, j) = np.append(0, x.cumsum()), np.ogrid[:1201, :1201]
    run = np.where(i < j, sums[j] - sums[(i + j + 1) // 2] - sums[(i + j) // 2] + sums[i], np.inf)
    optimum = run[0]
    for _ in range(k - 1):
        optimum = (optimum[:, None] + run).min(axis=0)
    cost = gt.pam(on_a_line(*random.permutation(x)), k).cost
    assert optimum[-1] - 1e-6 <= cost <= 1.01 * optimum[-1]


@given(seeds, st.sampled_from(["f4", "f8"]))
def test_any_asymmetry_is_seen(seed, dtype):
    random = np.random.default_rng(seed)
    distances = on_a_line(*range(40)).astype(dtype)
    ring = random.choice(40, random.integers(3, 9), replace=False)
    distances[ring, np.roll(ring, 1)] += 1  # Rows and columns keep equal sums.
    with pytest.raises(gt.GeotrajError, match="not symmetric"):
        gt.pam(distances, 2)


def test_every_layout_gives_the_same_answer():
    whole = (scatter(60) * 1000).round()
    frozen = whole.copy()
    frozen.flags.writeable = False
    strided = whole.repeat(2, axis=0)[::2]
    forms = whole.astype(int), whole.astype("f4"), whole.T, frozen, strided, pd.DataFrame(whole)
    expected = gt.pam(whole, 4)
    for form in (*forms, whole.tolist()):
        found = gt.pam(form, 4)
        assert (found.cost, found.labels.tolist()) == (expected.cost, expected.labels.tolist())
    assert whole.flags.writeable
    assert np.array_equal(whole, frozen)


@pytest.mark.parametrize("order", ["C", "F"])
def test_float32_is_not_copied(order):
    distances = scatter(3000).astype(np.float32, order=order)
    distances.flags.writeable = False
    gt.pam(distances, 2)
    tracemalloc.start()
    gt.pam(distances, 4)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < distances.nbytes / 4


def test_threads_change_nothing(monkeypatch):
    distances = scatter(1500)
    monkeypatch.setenv("GEOTRAJ_THREADS", "3")
    threaded = gt.pam(distances, 7)
    monkeypatch.setenv("GEOTRAJ_THREADS", "1")
    assert np.array_equal(gt.pam(distances, 7).silhouette, threaded.silhouette)


def test_too_few_distinct_rows():
    distances = on_a_line(0, 0, 0, 10, 10)
    with pytest.raises(gt.GeotrajError, match="only 2 distinct rows"):
        gt.pam(distances, 3)
    assert partition(distances, 3).labels.tolist() == [0, 0, 0, 1, 1]


@pytest.mark.parametrize(
    ("place", "value", "words"),
    [
        ((130, 7), np.nan, "Row 130 .* NaN"),
        ((7, 130), np.inf, "Row 7 .* infinity"),
        ((7, 130), -1, "Row 7 .* 0 or more"),
        ((130, 7), 9, "rows 7 and 130"),
        ((5, 5), 1, "Row 5 is 1 from itself"),
    ],
)
def test_one_bad_entry_is_named(place, value, words):
    distances = scatter(150)
    distances[place] = value
    with pytest.raises(gt.GeotrajError, match=words):
        gt.pam(distances, 2)


def test_rounding_is_forgiven():
    distances = scatter(50)
    noisy = distances + np.random.default_rng(0).normal(0, 1e-9, distances.shape)
    assert np.array_equal(gt.pam(noisy, 3).labels, gt.pam(distances, 3).labels)


@pytest.mark.parametrize(
    ("distances", "k", "words"),
    [
        (np.zeros((3, 2)), 1, "must be square"),
        (np.zeros(3), 1, "must be square"),
        (np.zeros((0, 0)), 1, "no rows"),
        ([[0, 1], [1]], 1, "of numbers"),
        ([["a"]], 1, "of numbers"),
        (on_a_line(0, 1), 3, "only 2 rows"),
        (on_a_line(0, 1), 0, "whole number"),
        (on_a_line(0, 1), 1.5, "whole number"),
    ],
)
def test_bad_input(distances, k, words):
    with pytest.raises(gt.GeotrajError, match=words):
        gt.pam(distances, k)


def test_progress_ends_at_one():
    heard = []
    gt.pam(scatter(50), 3, progress=lambda *news: heard.append(news))
    assert heard[-1] == (1, "Finding medoids")


def test_the_fence_ignores_nan_and_rounding():
    assert iqr_fence([np.nan, 1, 2, 3, 4, 5]) == (-1, 7)
    assert iqr_fence([np.nan]) == (-np.inf, np.inf)
    assert iqr_fence([1, 1, 1, 1, 1])[1] > 1 + 1e-15
