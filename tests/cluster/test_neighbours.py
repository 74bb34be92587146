"""The k-d tree's searches, the choice of rows and resampling, each against a slow twin."""

import numpy as np
import pandas as pd
import shapely
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist

from geotraj.cluster.neighbours import build_tree, components, kth_nearest
from geotraj.cluster.rows import runs, spaced
from geotraj.ground.packed import pack_lines
from geotraj.ground.resample import resample
from tests.routes.scenes import layer


@st.composite
def clouds(draw):
    """Points, some clouds with many ties and repeats, and a generator for more."""
    rng = np.random.default_rng(draw(st.integers(0, 999)))
    shape = draw(st.sampled_from([1, 2, 16, 17, 33, 200, 1100])), draw(st.sampled_from([1, 2, 24]))
    points = rng.normal(size=shape) * draw(st.sampled_from([0, 1, 5]))
    return (points.round() if draw(st.booleans()) else points), rng


@given(clouds(), st.integers(1, 40))
def test_kth_nearest_is_a_sorted_distance_within_its_limits(cloud, most_k):
    points, rng = cloud
    queries = points + rng.normal(size=points.shape) * rng.integers(2, size=(len(points), 1))
    k, least = rng.integers(1, most_k + 1, len(points)), rng.uniform(0, 0.2, len(points))
    most = least + rng.exponential(np.sqrt(points.shape[1]) * 4, len(points))
    found, rows = kth_nearest(build_tree(points), queries, k, least, most)
    matrix, each = cdist(queries, points), np.arange(len(points))
    ranked = np.sort(np.pad(matrix, [(0, 0), (0, most_k)], constant_values=np.inf))
    np.testing.assert_allclose(found, np.clip(ranked[each, k - 1], least, most))
    between = (least < found) & (found < most)
    np.testing.assert_allclose(matrix[each, rows][between], found[between])


@given(clouds(), st.sampled_from([0, 0.05, 1, 6]))
def test_components_join_points_within_both_radii(cloud, reach):
    points, rng = cloud
    radii = rng.uniform(0, reach, len(points))
    expected = connected_components(cdist(points, points) <= np.minimum.outer(radii, radii))[1]
    found = components(points, radii)
    assert pd.factorize(found)[0].tolist() == pd.factorize(expected)[0].tolist()
    assert found.max() == expected.max()


@given(st.integers(0, 500), st.integers(1, 60))
def test_spaced_rows_are_distinct_and_even(n, most):
    rows = spaced(n, most)
    assert len(set(rows) & set(range(n))) == len(rows) == min(n, most)
    assert len(set(np.diff(rows))) <= 2


@given(st.lists(st.integers(-3, 6)))
def test_runs_list_each_labels_rows(labels):
    wanted = range(max(labels, default=-1) + 1)
    expected = [[row for row, label in enumerate(labels) if label == one] for one in wanted]
    assert [rows.tolist() for rows in runs(np.array(labels, int))] == expected


vertices = st.lists(st.tuples(st.integers(-3, 3), st.integers(-3, 3)), min_size=2, max_size=9)


@given(st.lists(vertices, min_size=1, max_size=5), st.integers(2, 40))
def test_resampling_takes_equal_steps(coordinates, count):
    lines = np.array([shapely.LineString(xy) for xy in coordinates])
    shares = np.linspace(0, 1, count)
    expected = shapely.line_interpolate_point(lines[::-1, None], shares, normalized=True)
    found = resample(pack_lines(layer(lines)), count, np.arange(len(lines))[::-1])
    np.testing.assert_allclose(found.reshape(-1, 2), shapely.get_coordinates(expected), atol=1e-9)
