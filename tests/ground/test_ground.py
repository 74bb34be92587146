"""Metres on the ground in every CRS, against pyproj."""

import geopandas as gpd
import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from pyproj import CRS, Geod, Transformer

from geotraj import GeotrajError
from geotraj.ground.local import flatten, local_frames, unflatten
from geotraj.ground.packed import pack_lines, point_coordinates
from geotraj.ground.resample import resample
from geotraj.ground.space import CHUNK, Ground, bounding_box, in_range

GEOD, LONLAT = Geod(ellps="WGS84"), CRS(4326)
GLOBE = Ground.of(LONLAT, np.zeros((1, 2)))
PLACES = st.tuples(st.floats(-180, 360), st.floats(-90, 90))


def packed(*wkt, crs=4326):
    return pack_lines(gpd.GeoSeries.from_wkt(list(wkt), crs=crs))


@given(st.lists(PLACES, min_size=1))
def test_earth_centred_points_and_back(places):
    lonlat = np.array(places)
    points = GLOBE.to_metres(lonlat)
    expected = Transformer.from_crs(4326, 4978, always_xy=True).transform(
        *lonlat.T, 0 * lonlat[:, 0]
    )
    np.testing.assert_allclose(points, np.transpose(expected), atol=1e-7, rtol=0)
    assert np.max(GEOD.inv(*lonlat.T, *GLOBE.from_metres(points).T)[2]) < 1e-6


@given(PLACES, st.floats(0, 360), st.floats(-1, 7.2))
def test_distance_bearing_and_midpoint(place, azimuth, magnitude):
    metres = 10**magnitude
    end, middle = (GEOD.fwd(*place, azimuth, part)[:2] for part in (metres, metres / 2))
    a, b, half = GLOBE.to_metres(np.array([place, end, middle]))[:, None]
    assert GLOBE.distance(a, b)[0] == pytest.approx(metres, abs=1e-3)
    np.testing.assert_allclose(GLOBE.between(a, b, np.array([0.5])), half, atol=1e-3, rtol=0)
    assert GLOBE.chord(metres) == pytest.approx(np.linalg.norm(a - b), rel=0.005)
    if abs(place[1]) < 89:
        assert (GLOBE.bearing(a, b)[0] - azimuth + 180) % 360 == pytest.approx(180, abs=1e-3)


@pytest.mark.parametrize(
    ("wkt", "crs", "metres"),
    [
        ("LINESTRING (179.5 0, -179.5 0)", 4326, 111_319.49),
        ("LINESTRING (-0.5 0, 0.5 0)", 4326, 111_319.49),
        ("LINESTRING (359.5 0, 0.5 0)", 4326, 111_319.49),
        ("LINESTRING (0 89, 180 89)", 4326, 223_387.73),
        ("LINESTRING (0 -90, 120 -90)", 4326, 0),
        ("LINESTRING (1000000 200000, 1001000 200000)", 2263, 304.8),
        ("LINESTRING (0 0, 300 400)", "+proj=laea +lat_0=-34 +lon_0=18", 500),
        ("LINESTRING (0 0, 300 400)", None, 500),
        ("LINESTRING ZM (0 0 7 1, 3 4 90 2)", None, 5),
        ("MULTILINESTRING ((0 0, 3 4))", None, 5),
        ("MULTILINESTRING ((179.5 0, 180 0), EMPTY, (-180 0, -179.5 0))", 4326, 111_319.49),
    ],
)
def test_lengths(wkt, crs, metres):
    assert packed(None, wkt, "LINESTRING EMPTY", crs=crs).lengths == pytest.approx(
        [0, metres, 0], abs=0.01
    )


@pytest.mark.parametrize(
    ("crs", "in_plane"),
    [(4326, False), (3857, False), (3395, False), (4807, False), (32632, True), (3035, True)],
)
def test_one_line_in_many_systems(crs, in_plane):
    line = gpd.GeoSeries.from_wkt(["LINESTRING (10.01 60, 10 60, 10 60.01)"], crs=4326).to_crs(crs)
    lines = pack_lines(line)
    assert (lines.ground.geod is None) == in_plane
    assert lines.steps == pytest.approx([0, 558, 1114], rel=0.01 if in_plane else 0.001)
    np.testing.assert_allclose(lines.ground.from_metres(lines.points), lines.xy, rtol=1e-9)


def test_a_plane_is_left_where_its_scale_is_off():
    far = gpd.GeoSeries.from_wkt(["LINESTRING (3 10, 30 10)"], crs=4326)
    assert pack_lines(far.to_crs(32631)).lengths[0] == pytest.approx(GEOD.geometry_length(far[0]))


def test_longitudes_from_zero_come_back_so():
    lines = packed("LINESTRING (170 0, 200 10)")
    np.testing.assert_allclose(lines.ground.from_metres(lines.points), lines.xy, atol=1e-9)


def test_joined_parts_leave_their_neighbours_alone():
    parts = "MULTILINESTRING ((0 0, 1 0), (1 0, 2 0, 3 0), (3 0, 4 0))"
    lines = packed(parts, None, "LINESTRING (7 0, 8 0)", parts, crs=None)
    assert lines.offsets.tolist() == [0, 5, 5, 7, 12]
    assert lines.xy[:, 0].tolist() == [0, 1, 2, 3, 4, 7, 8, 0, 1, 2, 3, 4]


@pytest.mark.filterwarnings("ignore:invalid value")
@pytest.mark.parametrize(
    ("wkt", "message"),
    [
        ("LINESTRING (500000 6000000, 500001 6000000)", "does not fit the coordinates"),
        ("MULTILINESTRING ((0 0, 1 0), (2 0, 3 0))", "row 1 do not join"),
        ("LINESTRING (0 0, NaN 1)", "Row 1 .* NaN"),
        ("POLYGON ((0 0, 1 0, 1 1, 0 0))", "row 1 is a Polygon"),
        ("POINT (0 0)", "build_tracks makes lines"),
    ],
)
def test_what_is_not_a_line_is_named(wkt, message):
    with pytest.raises(GeotrajError, match=message):
        packed("LINESTRING (0 0, 1 1)", wkt)


def test_points_with_blanks():
    points = gpd.GeoSeries.from_wkt(["POINT Z (1 2 3)", None, "POINT EMPTY", "MULTIPOINT (3 4)"])
    np.testing.assert_array_equal(point_coordinates(points), [[1, 2], *[[np.nan] * 2] * 2, [3, 4]])
    with pytest.raises(GeotrajError, match="several points"):
        point_coordinates(gpd.GeoSeries.from_wkt(["MULTIPOINT (0 0, 1 1)"]))


@pytest.mark.parametrize("n", [1, 255, 256, 700, CHUNK + 1])
def test_boxes_and_ranges(n):
    xy = np.random.default_rng(n).uniform(-90, 90, (n, 2))
    np.testing.assert_array_equal(bounding_box(xy), [xy.min(axis=0), xy.max(axis=0)])
    assert in_range(LONLAT, xy).all()
    for bad in (181, 91), (np.nan, 0):
        xy[n // 2] = bad
        assert np.flatnonzero(~in_range(LONLAT, xy)).tolist() == [n // 2]


@given(PLACES, st.floats(2, 7))
def test_a_local_plane_shortens_nothing_and_can_be_undone(place, magnitude):
    azimuths, ones = np.arange(0.0, 360, 45), np.ones(8)
    ring = np.column_stack(
        GEOD.fwd(*np.outer(place, ones), azimuths, 10**magnitude * ones * 0.9)[:2]
    )
    points, offsets = GLOBE.to_metres(ring), np.array([0, 8])
    flat = flatten(GLOBE, points, offsets)
    stretch = np.hypot(*np.diff(flat, axis=0).T) / GLOBE.distance(points[:-1], points[1:])
    assert stretch.min() > 0.995
    assert magnitude > 5 or stretch.max() < 1.001
    back = GLOBE.from_metres(
        unflatten(flat, local_frames(GLOBE, points, offsets).repeat(8, axis=0))
    )
    assert np.max(GEOD.inv(*ring.T, *back.T)[2]) < 0.005 * 10**magnitude


def test_resampling_takes_equal_steps_along_the_ground():
    ocean = packed("LINESTRING (140 35, -122 37)")
    expected = GLOBE.to_metres(np.array(GEOD.npts(140, 35, -122, 37, 7)))
    np.testing.assert_allclose(resample(ocean, 9)[0, 1:-1], expected, atol=0.01, rtol=0)
    wkt = "LINESTRING (0 0, 1 0, 1 0, 1 7, 30 7)"
    expected = shapely.from_wkt(wkt).interpolate(np.linspace(0, 1, 9), normalized=True)
    np.testing.assert_allclose(
        resample(packed(wkt, crs=None), 9)[0], shapely.get_coordinates(expected)
    )
