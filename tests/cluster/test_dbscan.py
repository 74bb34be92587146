import tracemalloc

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from pyproj import Geod
from sklearn.cluster import DBSCAN

import geotraj as gt
from geotraj.cluster.index import build_index
from geotraj.cluster.masks import WIDTH


def assert_as_scikit_learn(points, eps, min_samples):
    """Its k-d tree sums squares as we do; its brute force rounds ties in another way."""
    oracle = DBSCAN(eps, min_samples=min_samples, algorithm="kd_tree").fit(points)
    labels = gt.dbscan(points, eps, min_samples)
    np.testing.assert_array_equal(labels, oracle.labels_)


def clumps(seed, n, d):
    random = np.random.default_rng(seed)
    centres = random.uniform(0, 10, (6, d))[random.integers(6, size=n)]
    return centres + random.normal(size=(n, d)) * random.choice([0.02, 0.3, 2], size=(n, 1))


def layer(coordinates, crs=4326, **options):
    return gpd.GeoDataFrame(geometry=shapely.points(coordinates), crs=crs, **options)


def test_worked_example():
    x = [1, 2, 2, 2, 3, 3, 4, 5, 6, 6, 6, 6, 7, 7]
    y = [4, 3, 4, 5, 4, 5, 1, 6, 2, 3, 5, 6, 3, 4]
    labels = gt.dbscan(np.column_stack([x, y]), 2**0.5, 4)
    assert labels.tolist() == [0, 0, 0, 0, 0, 0, -1, 1, 1, 1, 1, 1, 1, 1]


def test_a_shared_border_point_goes_to_the_first_cluster():
    points = np.column_stack([[1, 1, 2, 4, 6, 7, 7], [3, 5, 4, 4, 4, 3, 5]])
    labels = gt.dbscan(points, 2, 4)
    assert labels.tolist() == [0, 0, 0, 0, 1, 1, 1]


@given(
    st.integers(0, 2**32),
    st.sampled_from([1, 5, 33, 400, 3000]),
    st.sampled_from([1, 2, 3, 6, 11, 70]),
    st.floats(0.01, 2),
    st.sampled_from([1, 2, 5, 40, 700]),
)
def test_labels_are_scikit_learns(seed, n, d, eps, min_samples):
    assert_as_scikit_learn(clumps(seed, n, d), eps * d**0.5, min_samples)


@given(
    st.integers(0, 2**32),
    st.integers(1, 4),
    st.sampled_from([1, 2**0.5, 2, 3, 5]),
    st.sampled_from([0.25, 1, 1024]),
    st.integers(1, 30),
)
def test_ties_at_exactly_eps(seed, d, eps, unit, min_samples):
    side = int((1500 * eps**d) ** (1 / d))
    grid = np.random.default_rng(seed).integers(side, size=(2500, d))
    assert_as_scikit_learn(grid * unit, eps * unit, min_samples)


@pytest.mark.parametrize("threads", ["1", "7"])
@pytest.mark.parametrize(("d", "eps"), [(2, 0.01), (3, 0.05), (6, 0.04)])
def test_many_tiles_on_any_number_of_threads(monkeypatch, threads, d, eps):
    monkeypatch.setenv("GEOTRAJ_THREADS", threads)
    assert_as_scikit_learn(clumps(d, 30_000, d), eps, 6)


def test_scales_within_scales():
    points = np.vstack([clumps(power + 8, 300, 2) * 1e3**power for power in range(-8, 8)])
    for eps in 1e-24, 1e-9, 1, 1e15:
        assert_as_scikit_learn(points, eps, 5)


def test_extreme_numbers():
    points = np.vstack([np.full((2000, 2), 1e308), np.full((2000, 2), -1e308), [[0, 5e-324]]])
    assert gt.dbscan(points, 1, 2).tolist() == [0] * 2000 + [1] * 2000 + [-1]
    assert not gt.dbscan(clumps(0, 3000, 2), 1e308, 2).any()


@pytest.mark.parametrize("radius", [10, 0])
def test_a_crowd_is_one_cluster_in_linear_memory(radius):
    random = np.random.default_rng(0)
    disc = radius * random.random(100_000) ** 0.5 * np.exp(2j * np.pi * random.random(100_000))
    points = np.column_stack([disc.real, disc.imag])
    gt.dbscan(points[:10], 50, 5)
    tracemalloc.start()
    labels = gt.dbscan(points, 50, 5)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert not labels.any()
    assert peak < 100 * len(points)
    assert len(build_index(points, 50).near) == 1


def test_a_far_point_does_not_blunt_the_index():
    cloud = np.random.default_rng(0).random((50_000, 2))
    points = np.vstack([cloud, [1e12, 1e12]])
    without, index = build_index(cloud, 0.005), build_index(points, 0.005)
    assert len(index.near) <= len(without.near) + 1
    assert len(index.leaves.starts) <= len(without.leaves.starts) + 1
    assert np.diff(index.leaves.starts).max() <= WIDTH
    assert_as_scikit_learn(points, 0.005, 5)


def test_lone_points_are_clusters_at_min_samples_one():
    assert gt.dbscan([[0], [100], [200]], 1, 1).tolist() == [0, 1, 2]


def test_no_core_point_and_no_point():
    assert gt.dbscan([[0], [1], [2]], 1, 4).tolist() == [-1, -1, -1]
    assert gt.dbscan(np.empty((0, 3)), 1, 1).tolist() == []
    assert gt.dbscan(layer(np.empty((0, 2))), 1, 1).tolist() == []


def test_any_array_is_taken_as_float64_and_left_unchanged():
    points = np.random.default_rng(0).integers(40, size=(600, 2)).astype(float)
    frozen = points.copy()
    frozen.flags.writeable = False
    expected = DBSCAN(1.5, min_samples=4).fit_predict(frozen)
    kinds = points.astype(np.uint8), points.astype(np.float32), np.asfortranarray(points)
    for array in *kinds, frozen, points, points.repeat(2, axis=0)[::2]:
        np.testing.assert_array_equal(gt.dbscan(array, 1.5, 4), expected)
    np.testing.assert_array_equal(points, frozen)


@pytest.mark.parametrize(
    ("points", "eps", "min_samples", "message"),
    [
        ([[0, 0], [1, np.nan]], 1, 1, "Row 1"),
        ([[0, 0], [0, 0], [np.inf, 0]], 1, 9, "Row 2"),
        ([1, 2, 3], 1, 1, "reshape"),
        ([["a", "b"]], 1, 1, "numbers"),
        ([[0, 0]], 0, 1, "eps"),
        ([[0, 0]], np.nan, 1, "eps"),
        ([[0, 0]], 1, 0, "min_samples"),
        ([[0, 0]], 1, 2.5, "min_samples"),
        (layer([[0, 0]]), "1", 1, "eps"),
        (gpd.GeoSeries([shapely.box(0, 0, 1, 1)]), 1, 1, "Polygon"),
        (layer([[5e5, 6e6]]), 1, 1, "does not fit"),
    ],
)
def test_bad_input(points, eps, min_samples, message):
    with pytest.raises(gt.GeotrajError, match=message):
        gt.dbscan(points, eps, min_samples)


@pytest.mark.parametrize("other", [(-179.999, 0), (180.001, 0)])
def test_across_the_antimeridian(other):
    assert gt.dbscan(layer([(179.999, 0), other]), 500, 2).tolist() == [0, 0]


@pytest.mark.parametrize("crs", [4326, 3857, 32632, "+proj=laea +lat_0=60 +lon_0=10 +units=ft"])
def test_eps_is_metres_on_the_ground(crs):
    points = layer([(10, 60), (10.01, 60), (10, 60.01)]).to_crs(crs)
    assert points.geotraj.dbscan(700, 2).tolist() == [0, 0, -1]


def test_a_long_eps_runs_along_the_ground():
    points, metres = layer([(0, 10), (70, 50)]), Geod(ellps="WGS84").inv(0, 10, 70, 50)[2]
    assert gt.dbscan(points, metres * 1.005, 2).tolist() == [0, 0]
    assert gt.dbscan(points, metres * 0.995, 2).tolist() == [-1, -1]


def test_a_layer_keeps_its_index_and_its_rows_without_geometry():
    shapes = [shapely.Point(0, 0), None, shapely.Point(0, 1, 99), shapely.Point()]
    points = gpd.GeoSeries(shapes, index=["b", "a", "a", "c"])
    expected = pd.Series([0, -1, 0, -1], index=points.index, name="cluster")
    pd.testing.assert_series_equal(gt.dbscan(points, 1, 2), expected)


def test_progress_can_cancel():
    def cancel(fraction, step):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        gt.dbscan(clumps(0, 5000, 2), 0.1, 5, progress=cancel)
