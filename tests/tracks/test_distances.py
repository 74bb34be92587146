import logging

import numpy as np
import pytest
import shapely
from dtaidistance import dtw_ndim
from geopandas import GeoSeries
from hypothesis import given
from hypothesis import strategies as st
from pyproj import Geod

import geotraj as gt

A, B, C = [(0, 0), (1000, 0)], [(0, 0), (500, 0), (1000, 0)], [(0, 100), (1000, 100)]


def layer(*lines, crs=None):
    return GeoSeries([None if xy is None else shapely.LineString(xy) for xy in lines], crs=crs)


def raw(tracks, **options):
    return gt.distance_matrix(tracks, resample=None, normalize=False, **options)


@pytest.mark.parametrize("metric", ["dtw", "frechet"])
def test_a_middle_vertex_changes_nothing_and_a_shift_reads_in_metres(metric):
    found = layer(A, B, C).geotraj.distance_matrix(metric=metric)
    np.testing.assert_allclose(found, [[0, 0, 100], [0, 0, 100], [100, 100, 0]], atol=1e-4)


def test_raw_distances():
    assert raw(layer(A, C))[0, 1] == pytest.approx(141.42, abs=0.005)
    assert raw(layer(A, B), metric="frechet")[0, 1] == pytest.approx(500)
    assert raw(layer(A, A[::-1]), metric="frechet")[0, 1] == pytest.approx(1000)


@pytest.mark.parametrize("length", [1000, 1e6])
def test_one_metre_at_a_large_northing(length):
    line = np.array([(400_000, 6e6), (400_000 + length, 6e6 + length / 3)])
    found = gt.distance_matrix(layer(line, line + np.array([0, 1]), line - 5e6))
    assert found[0, 1] == pytest.approx(1, rel=1e-4)


@given(st.integers(0, 2**32 - 1), st.sampled_from([1e-7, 1e-4, 1e-2, 1]))
def test_equals_dtaidistance_however_close_the_tracks(seed, gap):
    rng = np.random.default_rng(seed)
    bases = [1e6 + rng.normal(0, 100, (n, 2)).cumsum(axis=0) for n in rng.integers(2, 60, 4)]
    lines = [base + rng.normal(0, 100 * gap, base.shape) for base in bases * 5]
    expected = dtw_ndim.distance_matrix_fast(lines, parallel=False)
    np.testing.assert_allclose(raw(layer(*lines)), expected, rtol=1e-4)


def test_long_lines_among_short_and_missing_ones():
    rng = np.random.default_rng(0)
    lines = [rng.normal(size=(n, 2)).cumsum(axis=0) for n in (2500, 5, 2001, 40)]
    found = raw(layer(None, *lines, None))[1:-1, 1:-1]
    np.testing.assert_allclose(found, dtw_ndim.distance_matrix_fast(lines), rtol=1e-6)


def test_metres_on_the_ground_in_every_crs():
    tracks = layer([(10, 60), (10.02, 60)], [(10, 60.01), (10.02, 60.01)], crs=4326)
    for crs in 4326, 3857, 32632:
        assert gt.distance_matrix(tracks.to_crs(crs))[0, 1] == pytest.approx(1114, abs=1)
    across = layer([(179.9, 0), (-179.9, 0)], [(179.9, 0.001), (180.1, 0.001)], crs=4326)
    assert gt.distance_matrix(across)[0, 1] == pytest.approx(110.57, abs=0.01)
    feet = layer(A, C, crs=2263).translate(1e6, 2e5)
    assert gt.distance_matrix(feet)[0, 1] == pytest.approx(30.48, abs=0.001)


def test_far_tracks_are_measured_round_the_earth():
    tracks = layer([(0, 10), (0, 10.01)], [(100, 40), (100, 40.01)], crs=4326)
    expected = Geod(ellps="WGS84").inv(0, 10, 100, 40)[2]
    assert gt.distance_matrix(tracks)[0, 1] == pytest.approx(expected, rel=0.003)


def test_auto_takes_more_points_where_lanes_are_close(caplog):
    rng = np.random.default_rng(0)
    lanes = np.repeat([0, 40], 20)
    starts, ends = rng.uniform(0, 30, 40), rng.uniform(9970, 10_000, 40)
    close = layer(*([(x0, y), (x1, y)] for x0, x1, y in zip(starts, ends, lanes, strict=True)))
    with caplog.at_level(logging.INFO, "geotraj"):
        gt.distance_matrix(layer(A, C))
        assert "at 32 points" in caplog.text
        found = gt.distance_matrix(close)
        assert "at 512 points" in caplog.text
    assert found[:20, :20].max() < gt.distance_matrix(close, resample=32)[:20, :20].max() / 2


@pytest.mark.parametrize("resample", ["auto", None, 8])
def test_missing_and_empty_lines_are_nan_and_a_still_one_is_a_point(resample):
    found = gt.distance_matrix(layer(None, A, [], [(0, 0), (0, 0)], C, []), resample=resample)
    absent = np.array([1, 0, 1, 0, 0, 1], bool)
    assert np.array_equal(np.isnan(found), absent | absent[:, None])
    assert found[1, 4] == pytest.approx(100)
    assert 500 < found[1, 3] < 1000
    with pytest.raises(gt.GeotrajError, match="Row 0"):
        gt.pam(found, 2)


def test_no_track_one_track_and_float32():
    assert gt.distance_matrix(layer()).shape == (0, 0)
    assert np.isnan(gt.distance_matrix(layer(None))).all()
    assert gt.distance_matrix(layer(A)).tolist() == [[0]]
    for dtype in "float32", np.float32, np.dtype("float32"):
        assert gt.distance_matrix(layer(A, C), dtype=dtype).dtype == np.float32


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"metric": "lcss"}, "'dtw', 'frechet'"),
        ({"resample": 1}, "2 or more"),
        ({"resample": 2.5}, "whole number"),
        ({"resample": "all"}, "'auto'"),
        ({"resample": 10**9}, "lower resample"),
        ({"resample": 10**400}, "resample"),
        ({"dtype": int}, "float32"),
    ],
)
def test_bad_options(options, words):
    with pytest.raises(gt.GeotrajError, match=words):
        gt.distance_matrix(layer(A, C), **options)


def test_what_cannot_fit_or_finish_is_refused():
    with pytest.raises(gt.GeotrajError, match="1,000,000 tracks needs"):
        gt.distance_matrix(layer(A).repeat(1_000_000))
    long = np.arange(400_000.0).reshape(-1, 2)
    with pytest.raises(gt.GeotrajError, match="limit for one pair"):
        raw(layer(long, long))
    with pytest.raises(gt.GeotrajError, match="1,000 tracks of 50,000 points"):
        gt.distance_matrix(layer(A).repeat(1000), resample=50_000)


def test_points_are_refused():
    with pytest.raises(gt.GeotrajError, match="build_tracks"):
        gt.distance_matrix(GeoSeries.from_xy([0, 1], [0, 1]))


def test_progress_can_cancel():
    def cancel(fraction, step):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        gt.distance_matrix(layer(A, C), progress=cancel)
