"""The classic recipe against the same five steps taken with other people's libraries."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import shapely
from dtaidistance import dtw_ndim
from sklearn.cluster import DBSCAN
from sklearn.metrics import silhouette_samples

import geotraj as gt
from benchmarks.scenes import score
from geotraj.routes import classic
from tests.routes.scenes import bundle, layer, mined, parallel, strays

pytestmark = pytest.mark.filterwarnings("error", "ignore:Conversion of an array")
SOURCE = {"method": "classic", "tolerance": 10, "eps": 10, "min_samples": 32}
COUNT = 16


def end_regions(lines, tolerance, eps, min_samples):
    thinned = shapely.simplify(lines, tolerance, preserve_topology=False)
    xy, owners = shapely.get_coordinates(thinned, return_index=True)
    labels = pd.Series(DBSCAN(eps, min_samples=min_samples).fit_predict(xy)).groupby(owners)
    return labels.first().to_numpy(), labels.last().to_numpy()


def distances(lines):
    shares = np.linspace(0, 1, COUNT)
    points = shapely.line_interpolate_point(lines[:, None], shares, normalized=True)
    shapes = shapely.get_coordinates(points).reshape(len(lines), COUNT, 2)
    return dtw_ndim.distance_matrix(shapes, use_c=True) / np.sqrt(COUNT)


def best_medoids(matrix, k):
    choices = np.array(list(combinations(range(len(matrix)), k)))
    return choices[matrix[choices].min(axis=1).sum(axis=1).argmin()]


def recipe(lines, k, **region_options):
    """Each track's fate, cluster, distance and silhouette, with the best medoids there are."""
    table = pd.DataFrame({"fate": "no_region", "cluster": -1}, index=range(len(lines)))
    rows = np.flatnonzero(np.minimum(*end_regions(lines, **region_options)) >= 0)
    table.loc[rows, "fate"] = "sinuosity"
    ends = shapely.get_point(lines[rows], 0), shapely.get_point(lines[rows], -1)
    sinuosity = shapely.length(lines[rows]) / shapely.distance(*ends)
    low, high = np.percentile(sinuosity, [25, 75])
    rows = rows[(sinuosity >= low - 1.5 * (high - low)) & (sinuosity <= high + 1.5 * (high - low))]
    matrix = distances(lines[rows])
    medoids = best_medoids(matrix, k)
    labels = matrix[medoids].argmin(axis=0)
    silhouette = silhouette_samples(matrix, labels, metric="precomputed")
    table.loc[rows, "fate"] = np.where(silhouette < 0.5, "silhouette", "core")
    table.loc[rows, "cluster"] = np.where(silhouette < 0.5, -1, labels)
    table.loc[rows, "dist"], table.loc[rows, "silhouette"] = matrix[medoids].min(axis=0), silhouette
    return table, lines[rows[medoids]]


@pytest.mark.parametrize(("seed", "k"), [(0, 3), (1, 2), (2, 3), (3, None)])
def test_every_step_is_the_recipes(seed, k):
    between = bundle([(0, 0), (9000, 3000)], 3, 900, seed)
    ends = [[(0, 0), (9000, 0)], [(0, 0), (9000, 6000)], [(9000, 6000), (9000, 0)]]
    lanes = [line for n, leg in enumerate(ends) for line in bundle(leg, 18, 250, 10 * seed + n)]
    bent = bundle([(0, 0), (4000, -5000), (9000, 0)], 2, seed=seed)
    lines = np.array(lanes + between + bent + strays(15, seed))
    options = {"tolerance": 1500, "eps": 1800, "min_samples": 8}
    expected, medoids = recipe(lines, k or 3, **options)
    found = mined(layer(lines), method="classic", k=k, resample=COUNT, min_tracks=1, **options)

    assert expected["fate"].nunique() >= 3
    assert found.tracks["fate"].tolist() == expected["fate"].tolist()
    assert score(expected["cluster"], found.tracks["route"]) == 1
    assert set(found.routes.geometry) == set(medoids)
    np.testing.assert_allclose(found.tracks["dist"], expected["dist"], rtol=1e-4, atol=1e-6)
    np.testing.assert_allclose(found.tracks["silhouette"], expected["silhouette"], atol=1e-4)
    ours = np.concatenate([found.tracks["origin"], found.tracks["dest"]])
    assert score(np.concatenate(end_regions(lines, **options)), ours) == 1
    widest = found.tracks.groupby("route")["dist"].max().loc[0:]
    assert found.routes["width"].tolist() == widest.tolist()


@pytest.mark.parametrize("seed", range(3))
def test_the_sources_scene(seed):
    found = mined(gt.datasets.three_routes(seed), **SOURCE)
    regular = found.tracks["truth"] >= 0
    assert len(found.regions) == 5
    in_regions = found.tracks["fate"] != "no_region"
    assert in_regions[regular].all()
    assert in_regions[~regular].sum() < 25
    assert len(found.routes) == 3
    assert score(found.tracks["truth"], found.tracks["route"]) > 0.85


def test_one_fence_for_all_drops_a_bent_route_and_lets_loops_pass():
    loop = shapely.LineString([(0, 0), (500, 300), (500, -300), (0, 0)])
    bent = bundle([(0, 0), (4500, 4000), (9000, 0)], 8)
    found = mined(layer([*bundle([(0, 0), (9000, 0)], 60), *bent, loop]), method="classic", k=1)
    assert found.tracks["fate"][60:].tolist() == ["sinuosity"] * 8 + ["core"]
    assert found.tracks["silhouette"].isna().all()


def test_rounding_puts_no_straight_line_outside_the_fence():
    lines = bundle([(500_000, 6_000_000), (509_000, 6_007_000)], 1, spread=0)
    tracks = layer(lines * 60)
    moved = [shapely.transform(lines[0], lambda xy, n=n: xy + n / 7) for n in range(60)]
    assert mined(tracks.set_geometry(moved), method="classic", k=1).tracks["core"].all()


def test_two_parallel_lanes():
    ys = [*np.linspace(0, 2, 10), *np.linspace(10, 12, 10), 100]
    found = mined(layer(parallel(ys)), method="classic")
    assert found.tracks["route"].tolist() == [0] * 10 + [1] * 10 + [-1]


def test_k_beyond_the_tracks_that_pass_is_refused():
    with pytest.raises(gt.GeotrajError, match="at most the 6 tracks that pass the filters"):
        gt.mine_routes(layer(parallel(range(6)) + strays(9)), method="classic", k=10)


@pytest.mark.parametrize("k", [1, 3])
def test_beyond_the_sample_tracks_join_their_nearest_medoid(k):
    legs = [[(0, 0), (9000, 0)], [(0, 0), (9000, 6000)], [(9000, 6000), (9000, 0)]]
    counts = [classic.SAMPLE, 600, 200]
    lines = [x for leg, n in zip(legs, counts, strict=True) for x in bundle(leg, n, 90, n, 2)]
    found = mined(layer(lines), method="classic", k=k, resample=4)
    assert found.routes["n_tracks"].tolist() == (counts if k == 3 else [len(lines)])
    if k == 3:
        some = found.tracks[::8]
        matrix = gt.distance_matrix(pd.concat([found.routes.geometry, some.geometry]), resample=4)
        np.testing.assert_allclose(some["dist"], matrix[:3, 3:].min(axis=0), rtol=1e-3, atol=1e-6)
        exact = silhouette_samples(matrix[3:, 3:], some["route"], metric="precomputed")
        np.testing.assert_allclose(some["silhouette"], exact, atol=0.02)
