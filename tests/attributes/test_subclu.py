from itertools import combinations

import geopandas as gpd
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from sklearn.cluster import DBSCAN

import geotraj as gt
from benchmarks.subclu_speed import planted_table, recovery, reference_table
from geotraj.attributes import leading
from geotraj.attributes.columns import pick_columns
from geotraj.cluster import subclu as search


def on_every_subset(frame, eps, min_samples):
    """Plain DBSCAN on each subset of the columns, on the rows that have values there."""
    clusters = []
    for size in range(1, frame.shape[1] + 1):
        for columns in combinations(frame.columns, size):
            part = frame[list(columns)].dropna()
            if len(part):
                labels = DBSCAN(eps, min_samples=min_samples, algorithm="kd_tree").fit_predict(part)
                ends = range(labels.max() + 1)
                clusters += [(columns, part.index[labels == k].tolist()) for k in ends]
    return clusters


def listed(clusters):
    return [(cluster.columns, cluster.rows.tolist()) for cluster in clusters]


def unordered(clusters):
    return sorted((sorted(columns), rows) for columns, rows in listed(clusters))


@pytest.fixture(scope="module")
def ships():
    """Ferries, alike in speed and draught whatever their length, among other ships."""
    random = np.random.default_rng(0)
    speed, length, draught = random.uniform([0, 10, 1], [30, 4e5, 15], (600, 3)).T
    speed[:150], draught[:150] = random.uniform([20, 4], [21, 4.5], (150, 2)).T
    columns = {"name": "ship", "mmsi": np.arange(600), "speed": speed, "length": length}
    columns |= {"draught": draught, "flag": 1, "Cluster": "mine"}
    index = random.choice(list("abc"), 600)
    return gpd.GeoDataFrame(columns, geometry=shapely.points(speed, speed), index=index, crs=4326)


@given(
    st.integers(0, 2**32),
    st.integers(1, 80),
    st.integers(1, 4),
    st.sampled_from([1, 1.5, 2]),
    st.integers(1, 8),
)
def test_equals_dbscan_on_every_subset_in_any_order(seed, n, d, eps, min_samples):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.integers(random.integers(1, 25), size=(n, d)), dtype=float)
    frame[1:] = frame[1:].mask(random.random((n - 1, d)) < random.choice([0, 0.1]))
    found = gt.subclu(frame, eps, min_samples, scale=None)
    assert listed(found.clusters) == on_every_subset(frame, eps, min_samples)
    shuffled = gt.subclu(frame[random.permutation(d)], eps, min_samples, scale=None)
    assert unordered(shuffled.clusters) == unordered(found.clusters)
    assert len(found.to_frame()) == len(found.leading)


@pytest.mark.parametrize("order", [[0, 1], [1, 0]])
def test_a_border_row_shared_in_one_column_is_not_lost(order):
    rows = np.array([(0, 0), (0, 0), (1, 0), (2, 1), (3, 1), (4, 1), (4, 1)])[:, order]
    found = listed(gt.subclu(rows, 1, 4, scale=None).clusters)
    assert ((0, 1), [3, 4, 5, 6]) in found
    assert found == on_every_subset(pd.DataFrame(rows), 1, 4)


def test_columns_are_scaled_once_by_default():
    frame = pd.DataFrame(planted_table(400, 3, [(0, 2)], 0.3)[0] * [1e-3, 1, 1e6])
    standard = (frame - frame.mean()) / frame.std(ddof=0)
    assert listed(gt.subclu(frame, 0.2, 12).clusters) == on_every_subset(standard, 0.2, 12)


@pytest.mark.parametrize(("n", "share", "seed"), [(300, 0.2, 1), (2000, 0.1, 2), (9000, 0.05, 3)])
def test_planted_clusters_lead_in_their_own_columns(n, share, seed):
    table, truth = planted_table(n, share=share, seed=seed)
    found = gt.subclu(table * 10.0 ** np.arange(8))
    assert recovery(found, truth).min() > 0.85  # In two columns, others lie among the planted.
    assert len(found.leading) == 3 < len(found.clusters)


@pytest.mark.parametrize("given", [{}, {"eps": 0.1}, {"min_samples": 15}, {"scale": None}])
@pytest.mark.parametrize("n", [30, 500, 5000])
def test_uniform_columns_have_no_cluster_in_two(n, given):
    found = gt.subclu(np.random.default_rng(n).random((n, 6)), **given)
    assert all(len(cluster.columns) == 1 for cluster in found.clusters)
    assert not found.leading
    assert all(getattr(found, name) == value for name, value in given.items())
    assert found.to_frame().empty
    assert (found.memberships()["cluster"] == -1).all()


@pytest.mark.parametrize("kind", ["random", "normal", "exponential"])
def test_what_chance_clusters_does_not_lead(kind):
    table = getattr(np.random.default_rng(0), kind)(size=(2000, 4))
    found = gt.subclu(table, 0.15, 5)
    assert sum(len(cluster.columns) > 1 for cluster in found.clusters) > 20
    assert not found.leading


def test_a_slanting_cluster_leads_beside_a_round_one():
    table, truth = planted_table(2000, 5, [(0, 1)], 0.2)
    table[:, 4] = np.random.default_rng(1).normal(table[:, 3], 0.02)
    found = gt.subclu(table)
    assert sorted(cluster.columns for cluster in found.leading) == [(0, 1), (3, 4)]
    assert recovery(found, truth) > 0.9


def test_two_humps_of_one_column_lead():
    speeds = np.random.default_rng(0).normal(np.repeat([5, 20], [300, 100]))
    found = gt.subclu(pd.Series(speeds, name="speed"))
    assert sorted(round(speeds[cluster.rows].mean()) for cluster in found.leading) == [5, 20]


def test_robust_scaling_withstands_an_extreme_value():
    table, truth = planted_table(1500, 4, [(0, 2)], 0.2)
    table[np.setdiff1d(np.arange(1500), truth[0][1])[0], 0] = 1e9
    assert recovery(gt.subclu(table, scale="robust"), truth) > 0.9
    assert "together in 0; try robust scaling" in gt.subclu(table).summary()


def test_reference_clusters_are_recovered(data):
    table, truth = reference_table(data, "subspace_5d")
    found = gt.subclu(table)
    assert recovery(found, truth).min() > 0.85
    assert len(found.leading) <= 11


def test_box_counts_equal_a_plain_count():
    random = np.random.default_rng(0)
    values = np.where(random.random((4, 300)) < 0.1, np.nan, random.integers(9, size=(4, 300)))
    axes, low, high = np.array([0, 2, 3]), np.array([1.0, 0, 4]), np.array([5.0, 8, 4])
    counted, counts = random.random(300) < 0.8, np.zeros(8)
    table = leading._Table(values, np.argsort(values), np.sort(values))
    leading._count_inside(table, axes, low, high, counted, counts)
    inside = (low <= values[axes].T) & (high >= values[axes].T)
    for bits in range(1, 8):
        chosen = [axis for axis in range(3) if bits >> axis & 1]
        assert counts[bits] == inside[counted][:, chosen].all(axis=1).sum()


def test_the_result_describes_clusters_in_their_own_units(ships):
    before = ships.copy()
    found = ships.geotraj.subclu()
    (ferries,) = found.leading
    assert ferries.columns == ("speed", "draught")
    row = found.to_frame().loc[0]
    assert row["speed_min"] == ships["speed"].iloc[ferries.rows].min() == pytest.approx(20, abs=2)
    assert row["draught_max"] == pytest.approx(4.5, abs=1)
    assert np.isnan(row["length_min"])
    assert row["ranges"] in found.summary()
    for account in "(constant): flag", "(identifier): mmsi", "(not numbers): name":
        assert account in found.summary()
    pd.testing.assert_frame_equal(ships, before)


def test_a_vehicles_number_is_no_amount(ships):
    found = gt.subclu(ships.assign(vehicle=np.arange(len(ships)) // 9))
    assert "(identifier): mmsi, vehicle" in found.summary()


def test_memberships_join_back(ships):
    found = gt.subclu(ships, columns=["draught", "length", "speed"])
    labelled = found.label(ships)
    assert found.leading[0].columns == ("speed", "draught")
    assert labelled.crs == ships.crs
    assert labelled.index.equals(ships.index)
    assert (labelled["Cluster_in"] == "mine").all()
    np.testing.assert_array_equal(np.flatnonzero(labelled["cluster"] == 0), found.leading[0].rows)
    with pytest.raises(gt.GeotrajError, match="rows that were clustered"):
        found.label(ships[:5])


def test_a_row_may_be_in_several_clusters():
    table = np.random.default_rng(0).random((1500, 4))
    table[:400, :2], table[300:600, 2:] = table[:400, :2] / 30, table[300:600, 2:] / 30
    found = gt.subclu(table)
    for row, member in found.memberships()[::25].iterrows():
        own = [number for number, cluster in enumerate(found.leading) if row in cluster.rows]
        assert member["clusters"] == " ".join(map(str, own))
        assert member["n_clusters"] == len(own)
        assert member["cluster"] == max(own, key=lambda k: found.leading[k].lift, default=-1)
    assert found.memberships()["n_clusters"][350] >= 2


def test_a_missing_value_keeps_a_row_out_of_that_column_only(ships):
    holed = ships.assign(length=ships["length"].where(np.arange(600) > 99).astype("Float64"))
    found = gt.subclu(holed)
    assert set(range(100)) <= set(found.leading[0].rows)
    assert all(c.rows.min() > 99 for c in found.clusters if "length" in c.columns)
    assert "length 100" in found.summary()


def test_columns_missing_together_make_no_cluster():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(2000, 3)))
    frame.loc[:1200, [0, 1]] = np.nan
    assert not gt.subclu(frame).leading


def test_kinds_of_column():
    frame = pd.DataFrame(
        {
            "wait": pd.to_timedelta(["1min", None]),
            "laden": [True, False],
            "crew": pd.Series([3, None], dtype=object),
            "range": [np.inf, 2],
        }
    )
    assert pick_columns(frame).names == ("wait", "crew", "range")
    expected = [[60, 1, 3, np.nan], [np.nan, 0, np.nan, 2]]
    np.testing.assert_array_equal(pick_columns(frame, frame.columns).values, expected)


def test_plot_draws_a_line_of_columns_for_each_cluster(ships):
    figure = gt.subclu(ships).plot()
    assert [ax.get_title() for ax in figure.axes] == ["speed", "length", "draught"]
    assert "No cluster" in gt.subclu(ships[150:]).plot().get_suptitle()
    plt.close("all")


@pytest.mark.parametrize("given", [{}, {"eps": 0.3, "min_samples": 5}])
def test_columns_that_all_agree_are_refused_before_any_search(monkeypatch, given):
    random = np.random.default_rng(0)
    table = random.normal(random.integers(3, size=(300, 1)), 0.01, (300, 30))
    runs, dbscan = [], search.dbscan
    monkeypatch.setattr(search, "dbscan", lambda *options: runs.append(1) or dbscan(*options))
    with pytest.raises(gt.GeotrajError, match=r"10,000 subspaces; set max_dims=3"):
        gt.subclu(table, **given)
    assert not runs
    found = gt.subclu(table, 0.3, 5, max_dims=2)
    assert len(found.clusters) == 3 * (30 + 435)
    assert "up to 2 at a time" in found.summary()


@given(st.integers(0, 2**32), st.integers(1, 12))
def test_the_limit_is_exact(seed, min_samples):
    table = np.random.default_rng(seed).integers(4, size=(40, 5))
    whole = gt.subclu(table, 1, min_samples, scale=None)
    kept = {(), *(cluster.columns for cluster in whole.clusters)}
    subsets = (columns for size in range(1, 6) for columns in combinations(range(5), size))
    needed = sum(kept.issuperset(combinations(columns, len(columns) - 1)) for columns in subsets)
    limited = gt.subclu(table, 1, min_samples, scale=None, max_subspaces=needed)
    assert listed(limited.clusters) == listed(whole.clusters)
    with pytest.raises(gt.GeotrajError, match="max_dims"):
        gt.subclu(table, 1, min_samples, scale=None, max_subspaces=needed - 1)


def test_too_few_rows(ships):
    assert "fewer rows than min_samples" in gt.subclu(ships[:4], 1, 5).summary()
    for n, message in (4, "too few"), (1, "No column varies"), (0, "No column varies"):
        with pytest.raises(gt.GeotrajError, match=message):
            gt.subclu(ships[:n])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"columns": ["speed", "name"]}, "'name'.*not numbers"),
        ({"columns": ["knots"]}, "no column 'knots'"),
        ({"columns": []}, "no columns"),
        ({"columns": "flag"}, "No column varies"),
        ({"scale": "log"}, "scale"),
        ({"eps": -1}, "eps"),
        ({"min_samples": 0}, "min_samples"),
        ({"max_dims": 0}, "max_dims"),
    ],
)
def test_bad_options(ships, options, message):
    with pytest.raises(gt.GeotrajError, match=message):
        gt.subclu(ships, **options)


def test_nan_in_an_array_names_the_row():
    with pytest.raises(gt.GeotrajError, match="Row 1"):
        gt.subclu([[0, 1], [np.nan, 2]], 1, 1)
