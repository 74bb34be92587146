"""The study area and period, and heights."""

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely

import geotraj as gt
from geotraj.tracks.build import find_trips
from tests.tracks.scenes import START, UTM, layer, steady, there_and_back, tour, wanderer

BOX = (500_450, 4_999_000, 502_000, 5_001_000)


def at(seconds):
    return START + pd.Timedelta(seconds=seconds)


def test_a_track_ends_at_the_border_at_the_time_that_it_crossed():
    fixes = layer(steady(10), sog=np.arange(10.0))
    track = gt.build_tracks(fixes, clip=BOX, aggregate={"sog": "sum"}).iloc[0]
    assert np.array(track.geometry.xy[0]).tolist() == [
        500_450,
        *range(500_600, 502_000, 300),
        502_000,
    ]
    assert (track.t_start, track.t_end, track.duration) == (at(90), at(400), 310)
    assert (track.n_fixes, track["length"], track.sog) == (5, 1550, 20)
    labels = gt.label_fixes(fixes, clip=BOX)
    assert labels.track_id.tolist() == [-1] * 2 + [0] * 5 + [-1] * 3
    assert set(labels.reason.dropna()) == {"outside"}


@pytest.mark.parametrize("seed", range(4))
def test_clipping_equals_shapely(seed):
    rng = np.random.default_rng(seed)
    fixes = layer(*(wanderer(rng, turn=0.6) for _ in range(8)))
    centre = shapely.Point(500_500, 5_000_000)
    area = centre.buffer(3000) - centre.buffer(700) | shapely.box(504_000, 4.99e6, 504_020, 5.01e6)
    whole, parts = gt.build_tracks(fixes), gt.build_tracks(fixes, clip=area)
    expected = whole.intersection(area).length.groupby(whole.mover).sum()
    assert parts.groupby("mover")["length"].sum().tolist() == pytest.approx(expected.tolist())
    assert parts.length.tolist() == pytest.approx(parts["length"].tolist())
    assert parts.within(area.buffer(1e-6)).all()
    layered = gt.build_tracks(fixes, clip=gpd.GeoSeries([area], crs=UTM).to_crs(4326))
    assert layered["length"].tolist() == pytest.approx(parts["length"].tolist(), abs=0.5)


def test_stops_and_places_outside_the_area_are_left_out():
    fixes = layer(
        tour(np.random.default_rng(0), there_and_back([(0, 0), (1500, 0)], 600, 6), 5, 20)
    )
    assert gt.find_stops(fixes, clip=BOX).geometry.x.round(-2).tolist() == [501_500] * 3
    assert gt.find_places(fixes, clip=BOX).n_visits.tolist() == [3]
    stays = find_trips(fixes, clip=BOX).stays
    assert (stays.arriving.tolist(), stays.leaving.tolist()) == ([0, 2, 4], [1, 3, 5])
    assert gt.build_tracks(fixes, clip=(0, 0, 1, 1)).empty


def test_a_step_across_the_date_line_does_not_cross_the_map():
    lon = (np.arange(179.9, 180.1, 0.01) + 180) % 360 - 180
    fixes = layer((np.arange(len(lon)) * 60, lon), crs=4326, origin=(0, 0))
    assert gt.build_tracks(fixes, clip=(-10, -10, 10, 10)).empty
    both = shapely.box(179, -1, 180, 1) | shapely.box(-180, -1, -179, 1)
    assert gt.build_tracks(fixes, clip=both).n_fixes.tolist() == [len(lon)]


@pytest.mark.parametrize(
    ("zone", "start"),
    [
        (None, "2024-05-01 00:02"),
        (None, "2024-05-01 02:02+02:00"),
        ("Europe/Berlin", "2024-05-01 00:02"),
        ("Europe/Berlin", "2024-04-30 22:02Z"),
    ],
)
def test_the_period_holds_its_start_and_not_its_end(zone, start):
    fixes = layer(steady(10))
    fixes["time"] = fixes["time"].dt.tz_localize(zone)
    labels = gt.label_fixes(fixes, start=start, end=at(420))
    assert labels.track_id.tolist() == [-1] * 2 + [0] * 5 + [-1] * 3
    assert set(labels.reason.dropna()) == {"outside"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"clip": (1, 2, 3)}, "clip must be"),
        ({"clip": (3, 0, 1, 1)}, "clip must be"),
        ({"clip": shapely.Point(0, 0)}, "clip must be"),
        ({"clip": gpd.GeoSeries([])}, "clip must be"),
        ({"places": "ports"}, "places must be"),
        ({"places": gpd.GeoSeries([None])}, "places must be"),
        ({"start": "soon"}, "start must be a time"),
        ({"end": 2024}, "end must be a time"),
        ({"start": "2025", "end": "2024"}, "must be before"),
        ({"start": "2024", "time": "none"}, "start= needs the time"),
        ({"stop_radius": 0}, "stop_radius must be"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(gt.GeotrajError, match=message):
        gt.build_tracks(layer(steady()), **options)


def test_tracks_keep_their_heights():
    fixes = layer(steady(10), steady(10), steady(10))
    z = np.r_[np.arange(10.0), np.nan, 1, np.nan, 3:10, np.full(10, np.nan)]
    raised = shapely.force_3d(fixes.geometry.array, np.nan_to_num(z))
    fixes = fixes.set_geometry(np.where(np.isnan(z), fixes.geometry, raised), crs=UTM)
    tracks = gt.build_tracks(fixes)
    assert tracks.has_z.tolist() == [True, True, False]
    assert tracks[:2].get_coordinates(include_z=True).z.tolist() == [
        *range(10),
        1,
        1,
        1,
        *range(3, 10),
    ]
    assert tracks["length"].tolist() == [2700] * 3
    assert gt.build_tracks(fixes, clip=BOX).geometry[0].coords[0][2] == 1.5
