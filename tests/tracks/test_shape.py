"""simplify, sinuosity and features."""

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from pyproj import Geod

import geotraj as gt
from geotraj.ground.packed import pack_lines
from geotraj.tracks.simplify import kept_vertices
from tests.tracks.scenes import UTM, layer, steady

GEOD = Geod(ellps="WGS84")
SEEDS = st.integers(0, 2**32 - 1)


def lines(*coordinates, crs=None):
    return gpd.GeoSeries([shapely.LineString(xy) for xy in coordinates], crs=crs)


def vertices(tracks):
    return [list(line.coords) for line in tracks.geometry]


def walks(seed, step=10.0):
    rng = np.random.default_rng(seed)
    return [rng.normal(0, step, (rng.integers(2, 40), 2)).cumsum(axis=0) for _ in range(4)]


def douglas_peucker(xy, tolerance):
    off = shapely.distance(shapely.points(xy), shapely.LineString([xy[0], xy[-1]]))
    if off.max() <= tolerance:
        return [tuple(xy[0]), tuple(xy[-1])]
    far = off.argmax()
    return douglas_peucker(xy[: far + 1], tolerance)[:-1] + douglas_peucker(xy[far:], tolerance)


def radial(xy, tolerance):
    kept = [tuple(xy[0])]
    for vertex in xy[1:-1]:
        if np.hypot(*(vertex - kept[-1])) > tolerance:
            kept.append(tuple(vertex))
    return [*kept, tuple(xy[-1])]


@pytest.mark.parametrize(
    ("xy", "options", "kept"),
    [
        ([(0, 0), (5, 0), (10, 0), (10, 10), (5, 10), (5, 0)], {"tolerance": 1}, [0, 2, 3, 4, 5]),
        ([(0, 0), (100, 0), (50, 0)], {"tolerance": 1}, [0, 1, 2]),
        ([(5, 0), (9, 0), (9, 9), (0, 9), (0, 0), (5, 0)], {"tolerance": 1}, range(6)),
        ([(5, 0), (9, 0), (9, 9), (5, 0)], {"tolerance": 99}, [0, 3]),
        ([(x, 0) for x in range(6)], {"tolerance": 2, "method": "radial"}, [0, 3, 5]),
    ],
)
@pytest.mark.parametrize("wrap", [lambda line: line, lambda line: shapely.MultiLineString([line])])
def test_worked_examples(xy, options, kept, wrap):
    thinned = gt.simplify(gpd.GeoSeries([wrap(shapely.LineString(xy))]), **options)
    assert vertices(thinned) == [[xy[i] for i in kept]]


@given(SEEDS, st.floats(0.1, 60))
def test_both_methods_equal_their_definitions(seed, tolerance):
    paths = walks(seed)
    for method, twin in ("douglas-peucker", douglas_peucker), ("radial", radial):
        expected = [twin(xy, tolerance) for xy in paths]
        assert vertices(gt.simplify(lines(*paths), tolerance, method=method)) == expected
        tolerances, packed = tolerance * np.arange(1, 5), pack_lines(lines(*paths))
        kept = packed.xy[kept_vertices(packed, tolerances, method)]
        assert np.array_equal(kept, np.vstack(list(map(twin, paths, tolerances))))


@pytest.mark.parametrize("method", ["douglas-peucker", "radial"])
@pytest.mark.parametrize("centre", ["+lat_0=60 +lon_0=180", "+lat_0=90", "+lat_0=-34 +lon_0=18"])
def test_the_tolerance_is_metres_everywhere(centre, method):
    plane = lines(*walks(1, 100), crs=f"+proj=aeqd {centre}")
    expected = gt.simplify(plane, 150, method=method)
    for crs in 4326, f"+proj=aeqd {centre} +units=ft":
        assert vertices(gt.simplify(plane.to_crs(crs), 150, method=method)) == vertices(
            expected.to_crs(crs)
        )


def test_a_parallel_is_not_straight_and_a_geodesic_is():
    parallel = [(0, -50), (20, -50), (40, -50)]
    geodesic = [(170, 10), *GEOD.npts(170, 10, -160, 30, 20), (-160, 30)]
    assert gt.simplify(lines(parallel, geodesic, crs=4326), 1000).count_coordinates().tolist() == [
        3,
        2,
    ]


@pytest.mark.parametrize("crs", [None, 4326])
def test_rows_heights_and_blanks_survive(crs):
    given_and_wanted = [
        ("LINESTRING Z (0 0 1, 1 0 2, 2 0 3)", "LINESTRING Z (0 0 1, 2 0 3)"),
        (
            "MULTILINESTRING Z ((0 0 1, 1 0 2, 2 0 3), (2 0 3, 2 9 4))",
            "LINESTRING Z (0 0 1, 2 0 3, 2 9 4)",
        ),
        ("LINESTRING M (0 0 1, 1 0 2, 2 0 3)", "LINESTRING (0 0, 2 0)"),
        ("LINESTRING (1 1, 1 1, 1 1)", "LINESTRING (1 1, 1 1)"),
        ("LINESTRING EMPTY", "LINESTRING EMPTY"),
        (None, None),
    ]
    before, after = (shapely.from_wkt(list(side)) for side in zip(*given_and_wanted, strict=True))
    tracks = gpd.GeoDataFrame(
        {"path": before, "n": range(6)}, [*"aabbcc"], geometry="path", crs=crs
    )
    for rows in slice(None), slice(1):
        thinned = gt.simplify(tracks[rows], 0.5)
        assert (
            shapely.to_wkt(thinned["path"].array).tolist() == shapely.to_wkt(after[rows]).tolist()
        )
        assert (thinned.n.equals(tracks.n[rows]), list(thinned), thinned.crs) == (
            True,
            ["path", "n"],
            crs,
        )
    assert tracks["path"].iloc[0] == before[0]
    assert len(gt.simplify(tracks[:0], 1)) == len(gt.features(tracks[:0])) == 0


@pytest.mark.parametrize(
    "options", [{"tolerance": -1}, {"tolerance": np.nan}, {"tolerance": 1, "method": "vw"}]
)
def test_bad_options(options):
    with pytest.raises(gt.GeotrajError, match="must be"):
        gt.simplify(lines([(0, 0), (1, 1)]), **options)


def test_sinuosity_of_loops_and_blanks():
    tracks = lines([(0, 0), (3, 0), (3, 4)], [(0, 0), (1, 1), (0, 0)], [(1, 1), (1, 1)], [])
    found = gt.sinuosity(tracks.set_axis([*"dcba"]))
    pd.testing.assert_series_equal(
        found, pd.Series([1.4, *[np.nan] * 3], [*"dcba"], name="sinuosity")
    )
    assert gt.sinuosity(lines([(180, 0), (179, 1), (-180, 0)], crs=4326)).isna().all()


@given(SEEDS)
def test_features_equal_a_plain_calculation(seed):
    tracks = lines(*walks(seed))
    for line, found in zip(tracks, gt.features(tracks).itertuples(index=False), strict=True):
        xy = shapely.get_coordinates(line)
        across = xy[-1] - xy[0]
        turns = np.diff(np.unwrap(np.arctan2(*np.diff(xy, axis=0).T)))
        dense = line.interpolate(np.linspace(0, 1, 2001), normalized=True)
        spread = np.sqrt(shapely.get_coordinates(dense).var(axis=0).sum())
        straight = np.hypot(*across)
        expected = line.length, straight, line.length / straight, *across / straight
        assert found[:6] == pytest.approx([*expected, np.degrees(np.abs(turns).sum())])
        assert found.spread == pytest.approx(spread, rel=2e-3)


def test_features_on_the_globe_equal_those_in_a_plane():
    plane = lines(*walks(2), crs="+proj=aeqd +lat_0=60 +lon_0=180")
    pd.testing.assert_frame_equal(gt.features(plane.to_crs(4326)), gt.features(plane), atol=1e-3)
    equator = gt.features(lines([(x, 0) for x in range(0, 100, 10)], crs=4326)).iloc[0]
    assert (equator.turning, equator.head_east) == pytest.approx((0, 1), abs=1e-9)


def test_speed_where_there_are_times():
    tracks = gt.build_tracks(layer(steady(11, 60, 5)))
    for columns in ["t_start", "t_end"], ["duration"]:
        found = gt.features(tracks[[*columns, "geometry"]])
        assert found[["duration", "speed"]].iloc[0].tolist() == [600, 5]
    assert "speed" not in gt.features(lines([(0, 0), (1, 1)], crs=UTM))
