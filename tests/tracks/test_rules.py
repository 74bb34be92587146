"""The automatic rules, on generated movers of many scales and on real ones."""

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

import geotraj as gt
from geotraj.tracks.walks import quantiles, runs_of
from tests.tracks.scenes import (
    at_anchor,
    bus,
    layer,
    shuttle,
    steady,
    timetable,
    trips_of_each,
    wanderer,
)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("waits", ["even", "uniform", "exponential"])
@pytest.mark.parametrize(
    ("interval", "speed", "turn", "noise"),
    [
        pytest.param(600, 0.02, 0.1, 2, id="tortoise"),
        pytest.param(2, 1.4, 0.05, 3, id="walker"),
        pytest.param(60, 5, 0.1, 10, id="ship"),
        pytest.param(60, 5, 1.0, 10, id="erratic"),
        pytest.param(30, 250, 0.02, 100, id="aircraft"),
        pytest.param(21_600, 4, 0.3, 5000, id="storm"),
    ],
)
def test_a_ready_cut_trip_stays_whole(rng, interval, speed, turn, noise, waits):
    movers = [wanderer(rng, 100, interval, speed, turn, noise, waits) for _ in range(50)]
    assert gt.build_tracks(layer(*movers)).n_fixes.tolist() == [100] * 50


@pytest.mark.parametrize(
    ("metres", "speed", "wait", "interval", "noise"),
    [
        (5000, 5, 900, 60, 0),
        (5000, 5, 900, 10, 20),
        (6000, 5, 900, 300, 10),
        (400, 3, 180, 10, 3),
        (100_000, 8, 900, 60, 5),
        (500_000, 220, 2400, 30, 30),
        (300, 0.02, 30_000, 600, 2),
    ],
)
def test_crossings_meet_at_the_pier(rng, metres, speed, wait, interval, noise):
    fixes = layer(timetable(rng, shuttle(metres, speed, wait, 4), interval, noise))
    tracks, stops = gt.build_tracks(fixes), gt.find_stops(fixes)
    assert (len(tracks), len(stops)) == (4, 3)
    near = 5 * noise + 1e-6
    assert (stops.geometry.x - 500_000).tolist() == pytest.approx([metres, 0, metres], abs=near)
    for lines, end in (tracks.geometry[:-1], -1), (tracks.geometry[1:], 0):
        assert (
            shapely.distance(shapely.get_point(lines.array, end), stops.geometry.array).max()
            <= near
        )
    assert stops.duration.tolist() == pytest.approx([wait] * 3, abs=2 * interval + near / speed)
    assert stops.t_start.tolist() == tracks.t_end[:-1].tolist()


def test_a_ferry_is_split_at_short_calls_along_its_line(rng):
    legs = [leg for pier in range(1, 6) for leg in ((400, 3000 * pier), (180, 3000 * pier))]
    assert trips_of_each(timetable(rng, legs, 10, 3), timetable(rng, legs, 65, 3)) == [5, 5]


@pytest.mark.parametrize(("layover", "interval"), [(600, 1), (600, 60), (300, 30), (120, 10)])
def test_a_bus_is_split_at_its_termini_only(rng, layover, interval):
    buses = [timetable(rng, bus(rng, layover, 4), interval, 4) for _ in range(5)]
    assert trips_of_each(*buses) == [4] * 5


def test_the_least_stop_can_be_given_or_turned_off(rng):
    ferry = timetable(rng, shuttle(5000, 5, 900, 2), 60)
    assert [trips_of_each(ferry, stops=s) for s in ("10min", "20min", None)] == [[2], [1], [1]]
    halt = timetable(rng, [(600, 3000), (60, 3000), (600, 6000)], 10)
    assert [trips_of_each(halt, stops=s) for s in ("auto", "1min")] == [[1], [2]]


def test_moored_ships_give_stops_while_a_tortoise_and_a_car_travel(rng):
    moored = [
        (np.arange(300) * dt, rng.normal(0, m, (300, 2))) for dt, m in ((180, 0), (10, 3), (60, 30))
    ]
    moored += [at_anchor(rng, 50), at_anchor(rng, 250)]
    movers = [*moored, wanderer(rng, 50, 600, 0.01, 0.1, 1), steady(100, 1, 30)]
    assert trips_of_each(*movers) == [0, 0, 0, 0, 0, 1, 1]
    assert gt.find_stops(layer(*movers)).mover.tolist() == [0, 1, 2, 3, 4]


def test_a_week_at_anchor_between_two_short_passages(rng):
    _, swing = at_anchor(rng, 200, 60, 168)
    _, passage = steady(20)
    xy = np.vstack([swing[0] - passage[::-1], swing, swing[-1] + passage])
    tracks = gt.build_tracks(layer((np.arange(len(xy)) * 60, xy)))
    assert tracks["length"].tolist() == pytest.approx([5700, 5700], rel=0.05)


def test_a_stop_lasts_through_a_silence(rng):
    seconds, xy = timetable(rng, shuttle(5000, 5, 40_000, 2), 60, 3)
    heard = (seconds < 3000) | (seconds > 39_000)
    assert gt.find_stops(layer((seconds[heard], xy[heard]))).duration.tolist() == pytest.approx(
        [40_000], abs=120
    )


@pytest.mark.parametrize("strays", [[0], [1], [15], [28], [29], [0, 1], [10, 11, 12], [5, 20]])
@pytest.mark.parametrize(("interval", "speed"), [(60, 5), (60, 230), (600, 0.02), (3600, 1)])
def test_fixes_far_off_are_left_out(strays, interval, speed):
    seconds, xy = steady(30, interval, speed)
    xy[strays, 1] = 100_000 if len(strays) == 1 else 1_000_000
    labels = gt.label_fixes(layer((seconds, xy)))
    assert np.flatnonzero(labels.track_id != 0).tolist() == strays
    assert set(labels.reason.dropna()) == {"jump"}


def test_the_speed_limit_can_be_given_or_turned_off():
    seconds, xy = steady()
    xy[10, 1] = 700
    kept = [
        gt.build_tracks(layer((seconds, xy)), max_speed=s).n_fixes.tolist() for s in (10, 20, None)
    ]
    assert kept == [[29], [30], [30]]


def test_a_mover_that_reappears_far_away_starts_a_new_trip():
    seconds, xy = steady(40)
    xy[20:, 1] = 100_000
    assert gt.build_tracks(layer((seconds, xy))).n_fixes.tolist() == [20, 20]


def test_silences(rng):
    seconds, xy = steady(200)
    hole, most = np.r_[:80, 120:200], np.r_[:10, 190:200]
    paused = seconds + 7200 * (seconds > 6000)
    bursts = np.flatnonzero(np.arange(20_000) % 900 < 10)
    slower = np.r_[:300, 300:1500:60]
    again = np.r_[seconds[:30], 3000 + seconds[:30]], np.r_[xy[:30], xy[:30]]
    assert trips_of_each(
        (seconds[hole], xy[hole]), (bursts, 5 * bursts), (60 * slower, 5 * slower)
    ) == [1, 1, 1]
    assert trips_of_each((seconds[most], xy[most]), (paused, xy), again) == [2, 2, 2]


@given(st.lists(st.lists(st.sampled_from([0, 1, 2.5, 7, 60])), min_size=1))
def test_quantiles_equal_sorting(runs):
    offsets = np.cumsum([0, *map(len, runs)])
    found = quantiles(offsets, np.concatenate(runs).astype(float), 0.5, 0.8)
    ranked = [sorted(run) or [np.nan] for run in runs]
    expected = [[run[int((len(run) - 1) * share)] for run in ranked] for share in (0.5, 0.8)]
    np.testing.assert_array_equal(found, expected)


def test_runs_of_steps():
    firsts, lasts = runs_of(np.array([0, 1, 1, 0, 0, 1], dtype=bool))
    assert (firsts.tolist(), lasts.tolist()) == ([0, 4], [2, 5])


@pytest.mark.parametrize(
    ("name", "n_tracks"),
    [
        ("flights_us.csv.gz", 451),
        ("storms_pacific.csv", 1048),
        ("bus limerick.gpx", 1),
        ("ais_danish_ferry.csv", 1),
    ],
)
def test_real_trips_stay_whole(data, name, n_tracks):
    tracks = gt.build_tracks(gt.read(data / "real" / name))
    assert len(tracks) == tracks.mover.nunique() == n_tracks


def test_real_buses_are_not_cut_on_the_way(data):
    assert 16 <= len(gt.build_tracks(gt.read(data / "real/bus_liverpool.csv"))) <= 18


def test_real_moored_ships_seldom_give_tracks(data):
    """The few that do drift steadily one way for the whole hour, as a tortoise would walk."""
    labels = gt.label_fixes(gt.read(data / "real/ais_new_york.csv"))
    top_speed = labels.groupby("MMSI").SOG.transform("max")
    assert (labels.track_id[top_speed < 0.5] >= 0).mean() < 0.05
    assert (labels.track_id[labels.SOG > 5] >= 0).mean() > 0.98


def test_real_passages_run_the_length_of_the_canal(data):
    fixes = gt.read(data / "real/ais_suez.csv")
    latitudes = fixes.geometry.y.groupby(fixes.ID)
    passed = ((latitudes.min() < 30.1) & (latitudes.max() > 31.2)).sum()
    bounds = gt.build_tracks(fixes).bounds
    assert ((bounds.miny < 30.1) & (bounds.maxy > 31.2)).sum() > 0.75 * passed


@pytest.mark.parametrize("name", ["austin_2015", "austin_2017", "austin_sparse"])
def test_real_fleets_are_cut_where_their_operators_cut_them(data, name):
    """The rest are mostly where a bus takes up another line with no wait and no turn."""
    fixes = gt.read(data / "fleets" / f"buses_{name}.parquet")
    tracks = gt.label_fixes(fixes[["vehicle", "time", "geometry"]]).track_id
    pairs = fixes.assign(track=tracks)[tracks >= 0].value_counts(["truth_trip", "track"])
    main = pairs.reset_index().groupby("truth_trip").track.first()
    assert main.duplicated(keep=False).mean() < 0.12
    assert tracks.nunique() < 1.3 * len(main)


def test_real_deer_do_not_turn_at_places(data):
    fixes = gt.read(data / "real/deer.parquet")
    tracks = gt.build_tracks(fixes)
    assert (tracks.t_start == tracks.t_end.shift()).mean() < 0.08


def test_real_storks_make_stopovers(data):
    """A plain scan for three days within 20 km of a fix finds 52."""
    stops = gt.find_stops(gt.read(data / "real/storks.parquet"), stops="3D", stop_radius=20_000)
    assert len(stops) == pytest.approx(52, abs=4)


def test_real_birds_commute(data):
    fixes = gt.read(data / "real/oystercatchers.csv.gz")
    tracks = gt.build_tracks(fixes)
    assert len(tracks) > 200
    assert 500 < tracks["length"].median() < 5000
