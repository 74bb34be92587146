import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from sklearn.cluster import DBSCAN

import geotraj as gt
from benchmarks.outliers import CENTRES, KINDS, groups, planted
from geotraj.cluster.groups import find_groups, least_group
from geotraj.core.defaults import OUTLIER_METHODS


def with_rows(*rows, n=900):
    values = np.vstack([groups(np.random.default_rng(0), n), *rows])
    return pd.DataFrame(values, columns=["speed", "length", "draught"])


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("method", ["pam", "subclu"])
def test_catches_nine_in_ten_and_spares_the_rest(kind, method):
    found = gt.find_outliers(planted(kind, seed=99), method=method)
    assert found.outlier[-20:].mean() >= 0.9
    assert found.outlier[:-20].mean() <= 0.05
    assert found.score.idxmax() == 2999
    assert found.reason[2999].startswith("speed is high" if method == "pam" else "speed")
    assert found.outlier.equals(found.reason != "")


@pytest.mark.parametrize("kind", KINDS)
def test_the_number_of_groups(kind):
    points = KINDS[kind](np.random.default_rng(1), 800)
    points = points + np.random.default_rng(2).uniform(-0.5, 0.5, points.shape)
    assert find_groups(points, None, least_group(800)).max() + 1 == (3 if "groups" in kind else 1)


@pytest.mark.parametrize("k", [1, 2, 3, 6])
def test_a_given_k_is_not_spent_on_extreme_rows(k):
    found = gt.find_outliers(with_rows([1e9, 0, 0], [0, -1e6, 0], n=90), k=k)
    assert found.outlier[-2:].all()
    assert found.outlier[:-2].mean() <= 0.1
    assert found.reason[91].startswith("length is low")


def test_a_row_between_groups_that_no_single_column_shows():
    table = with_rows(CENTRES[:2].mean(axis=0))
    assert gt.find_outliers(table).outlier[900]
    assert not gt.find_outliers(table, method="iqr").outlier[900]


def test_a_low_silhouette_flags_a_row_that_is_near_both_groups():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"speed": np.r_[rng.normal(0, 1, 500), rng.normal(5.5, 1, 500), 2.75]})
    assert gt.find_outliers(table).reason[1000] == "speed puts it between groups"
    counts = [gt.find_outliers(table, min_silhouette=cut).outlier.sum() for cut in (0.2, 0.5, 0.7)]
    assert counts[0] < counts[1] < counts[2]


def test_a_small_clump_is_odd_unless_min_share_allows_it():
    table = with_rows(np.random.default_rng(1).normal(60, 1, (12, 3)))
    assert gt.find_outliers(table).outlier[900:].all()
    assert gt.find_outliers(table, min_share=0.01).outlier[900:].sum() <= 1


def test_a_row_off_the_trend_of_two_columns():
    rng = np.random.default_rng(0)
    length = rng.uniform(50, 300, 500)
    table = pd.DataFrame({"length": length, "width": length / 7 + rng.normal(0, 1, 500)})
    table.loc[500] = 280, 12
    assert gt.find_outliers(table).score.idxmax() == 500


def test_row_order_units_and_threads_change_nothing(monkeypatch):
    table = planted("three groups", 30_000).round(2)
    expected = gt.find_outliers(table)
    monkeypatch.setenv("GEOTRAJ_THREADS", "1")
    shuffled = gt.find_outliers(table.sample(frac=1, random_state=0) * [4, 0.125, 1024])
    pd.testing.assert_frame_equal(shuffled.sort_index(), expected)


@given(arrays(int, array_shapes(min_dims=2, max_dims=2, min_side=5), elements=st.integers(-50, 50)))
def test_iqr_is_the_plain_rule(values):
    table = pd.DataFrame(values)
    low, high = table.quantile(0.25), table.quantile(0.75)
    outside = (table < low - 1.5 * (high - low)) | (table > high + 1.5 * (high - low))
    found = gt.find_outliers(table, method="iqr")
    assert found.outlier.tolist() == outside.any(axis=1).tolist()
    for row, reason in found.reason[found.outlier].items():
        assert outside.loc[row, int(reason.split()[0])]


@pytest.mark.parametrize("dims", [None, 2, 3])
def test_subclu_flags_the_noise_of_every_subspace(dims):
    table = with_rows([30, 40, -50], [35, 0, 30], n=400)
    scaled = (table * 1.349 / (table.quantile(0.75) - table.quantile(0.25))).to_numpy()
    subsets = [[0], [1], [2], [0, 1], [0, 2], [1, 2], [0, 1, 2]]
    oracle = DBSCAN(eps=0.2, min_samples=10)
    noise = [
        oracle.fit_predict(scaled[:, axes]) < 0 for axes in subsets if len(axes) >= (dims or 1)
    ]
    found = gt.find_outliers(table, method="subclu", eps=0.2, min_samples=10, min_dims=dims)
    assert found.outlier.tolist() == np.all(noise, axis=0).tolist()
    assert found.reason[400].startswith("draught")


def test_subclu_flags_nothing_where_nothing_clusters():
    found = gt.find_outliers(with_rows(n=30), method="subclu", eps=1e-9, min_samples=5)
    assert not found.outlier.any()
    assert set(found.reason) == {"no subspace cluster to judge by"}


@pytest.mark.parametrize("method", OUTLIER_METHODS)
def test_missing_values_constant_columns_and_the_index(method):
    table = with_rows([90, np.nan, 80], [0, np.inf, 0], [np.nan] * 3).assign(flag=7.0, name="x")
    table.loc[902, "flag"] = np.nan
    table.index = ["b", "a", "b"] * 301
    before = table.copy()
    found = table.geotraj.find_outliers(method=method)
    pd.testing.assert_frame_equal(table, before)
    assert found.index.equals(table.index)
    assert found.outlier.iloc[-3:].tolist() == [True, False, False]
    assert found.reason.iloc[-2] == "length has no value"
    assert found.score.isna().tolist() == [False] * 902 + [True]
    assert not found.reason[found.outlier].str.contains("flag").any()


@pytest.mark.parametrize("method", OUTLIER_METHODS)
def test_tables_with_nothing_to_judge(method):
    def found(*values):
        return gt.find_outliers(pd.DataFrame({"a": values}, dtype=float), "a", method=method)

    assert list(found()) == ["outlier", "score", "reason"]
    assert set(found(1, 2, 900).reason) == {"too few rows to judge"}
    assert found(*[4] * 9).score.tolist() == [0] * 9


@pytest.mark.parametrize("method", ["pam", "iqr"])
def test_one_exception_is_odd_and_rounding_is_not(method):
    values = [0.3] * 90 + [0.1 + 0.2] * 9 + [0.4]
    found = gt.find_outliers(pd.DataFrame({"a": values}), method=method)
    assert np.flatnonzero(found.outlier).tolist() == [99]


@pytest.mark.filterwarnings("error")
@given(
    arrays(
        float,
        st.tuples(st.integers(0, 40), st.integers(1, 4)),
        elements=st.sampled_from([0, 1, 2, -1e12, np.nan]) | st.floats(-100, 100, width=32),
    ),
    st.sampled_from(OUTLIER_METHODS),
)
def test_any_table_gets_an_answer(values, method):
    found = gt.find_outliers(pd.DataFrame(values), method=method)
    judged = found.score.notna()
    assert (found.score[judged].between(0, np.inf, inclusive="left")).all()
    assert (found.reason[found.outlier | ~judged] != "").all()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"columns": ["sped"]}, "no column 'sped'"),
        ({"columns": ["name"]}, "not numbers"),
        ({"method": "lof"}, "'pam', 'iqr', 'subclu'"),
        ({"k": 0}, "whole number"),
        ({"k": 31}, "30 or less"),
        ({"min_silhouette": 1}, "under 1"),
        ({"method": "iqr", "k": 3}, "no meaning"),
        ({"method": "subclu", "min_dims": 4}, "only 3 columns"),
    ],
)
def test_bad_input(options, words):
    with pytest.raises(gt.GeotrajError, match=words):
        gt.find_outliers(with_rows(n=30).assign(name="x"), **options)
