"""Faulty fixes of each kind, planted in movers whose true paths are known."""

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest

import geotraj as gt
from tests.tracks.scenes import START, layer, steady, there_and_back, tour, wanderer

MOVERS = {"collar": (14_400, 0.03, 1.0), "car": (10, 14, 0.1), "ship": (60, 6, 0.05)}
MOVERS["jet"] = (10, 230, 0.01)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def mover(rng, kind, n=120):
    """Its speed is even, as a vehicle's is from one fix to the next."""
    interval, speed, turn = MOVERS[kind]
    heading = rng.uniform(0, 7) + rng.normal(0, turn, n).cumsum()
    steps = speed * interval * np.column_stack([np.cos(heading), np.sin(heading)])
    return np.arange(n) * float(interval), steps.cumsum(axis=0) + rng.normal(0, 2, (n, 2))


def length(xy):
    return np.hypot(*np.diff(xy, axis=0).T).sum()


def outcome(fixes, **options):
    """The lengths of the tracks, the number of stops and the reasons, for rows in no order."""
    fixes = fixes.sample(frac=1, random_state=0)
    reasons = gt.label_fixes(fixes, **options).reason.value_counts()
    lengths = gt.build_tracks(fixes, **options)["length"].tolist()
    return lengths, len(gt.find_stops(fixes, **options)), reasons[reasons > 0].to_dict()


def about(*lengths, rel=0.03):
    return pytest.approx(list(lengths), rel=rel)


def moved(fixes, rows, xy):
    fixes = fixes.to_crs(4326)
    coordinates = fixes.get_coordinates().to_numpy(copy=True)
    coordinates[rows] = xy
    return fixes.set_geometry(gpd.GeoSeries.from_xy(*coordinates.T, crs=4326))


@pytest.mark.parametrize("kind", MOVERS)
@pytest.mark.parametrize("when", ["often", "mostly", "at first"])
@pytest.mark.parametrize(
    ("nowhere", "reason"), [((0, 0), "no_position"), ((-1, -1), "jump"), ((180, 90), "jump")]
)
def test_a_placeholder_for_no_position(rng, kind, when, nowhere, reason):
    seconds, xy = mover(rng, kind)
    failed = (
        np.arange(120) < 70
        if when == "at first"
        else rng.random(120) < 0.3 + 0.3 * (when == "mostly")
    )
    if kind == "collar" and reason == "jump" and when == "mostly":
        failed[::2] = False  # In days, a real animal could have been flown there.
    found = outcome(moved(layer((seconds, xy)), failed, nowhere))
    assert found == (about(length(xy[~failed])), 0, {reason: failed.sum()})


def test_a_mover_may_pass_through_longitude_and_latitude_zero():
    fixes = layer((np.arange(4) * 60, np.arange(-1, 3) * 300 / 111_319.49), crs=4326, origin=(0, 0))
    assert outcome(fixes) == (about(900), 0, {})


@pytest.mark.parametrize("epoch", ["1970-01-01", "1980-01-06", "2000-01-01"])
def test_fixes_before_the_clock_was_set(rng, epoch):
    seconds, xy = mover(rng, "car")
    fixes = layer((seconds, xy))
    fixes.loc[:2, "time"] -= START - pd.Timestamp(epoch)
    assert outcome(fixes) == (about(length(xy[3:])), 0, {"no_time": 3})
    fixes.loc[3:, "time"] -= START - pd.Timestamp(epoch)
    assert outcome(fixes) == (about(length(xy)), 0, {})


@pytest.mark.parametrize("kind", ["car", "ship", "jet"])
@pytest.mark.parametrize("n_movers", [2, 4, 12])
@pytest.mark.parametrize("in_step", [False, True])
def test_movers_that_share_an_id(rng, kind, n_movers, in_step):
    movers = [mover(rng, kind, 60) for _ in range(n_movers)]
    apart = 2 * length(movers[0][1])
    movers = [
        (t + (not in_step) * rng.uniform(0, t[1]), xy + apart * np.array(divmod(i, 3)))
        for i, (t, xy) in enumerate(movers)
    ]
    lengths, *rest = outcome(layer(*movers, mmsi=0), id="mmsi")
    assert (sorted(lengths), *rest) == (about(*sorted(length(xy) for _, xy in movers)), 0, {})


def test_a_ship_shares_its_id_with_one_at_a_berth_and_one_seldom_heard(rng):
    seconds, xy = mover(rng, "ship", 200)
    berth = seconds + 20, rng.normal(9e4, 3, (200, 2))
    seldom = seconds[::6] + 40, xy[::6] - 2e5
    lengths, n_stops, _ = outcome(layer((seconds, xy), berth, seldom, mmsi=7), id="mmsi")
    assert (lengths, n_stops) == (about(length(xy), length(xy[::6])), 1)


@pytest.mark.parametrize("kind", ["car", "ship", "jet"])
@pytest.mark.parametrize("n_stale", [6, 40, 150])
def test_a_position_that_freezes_on_the_way(rng, kind, n_stale):
    seconds, xy = steady(400, *MOVERS[kind][:2])
    xy += rng.normal(0, 2, xy.shape)
    xy[101 : 101 + n_stale] = xy[100]
    assert outcome(layer((seconds, xy))) == (about(length(xy)), 0, {"frozen": n_stale})


def test_an_aircraft_that_is_lost_does_not_stop_in_the_air(rng):
    seconds, xy = mover(rng, "jet")
    xy[80:] = xy[79]
    assert outcome(layer((seconds, xy))) == (about(length(xy)), 0, {"frozen": 40})


def test_a_true_stop_may_repeat_its_position(rng):
    fixes = layer(tour(rng, there_and_back([(0, 0), (9000, 0), (20_000, 0)], 900, 2), 8, 60, 0))
    assert outcome(fixes)[:2] == (about(9000, 11_000), 1)


@pytest.mark.parametrize(
    ("column", "good", "bad"),
    [
        ("lc", "2", "Z"),
        ("argos:lc", "B", "Z"),
        ("visible", True, False),
        ("visible", "true", "false"),
        ("manually-marked-outlier", None, "true"),
        ("Fix Status", "3D", "No fix"),
        ("fix_quality", 1, 0),
        ("valid", 1.0, 0.0),
        ("accuracy", 20, 1200),
    ],
)
def test_the_files_own_flags(rng, column, good, bad):
    seconds, xy = mover(rng, "collar")
    fixes = layer((seconds, xy), **{column: [bad if i in (9, 50) else good for i in range(120)]})
    assert outcome(fixes) == (about(length(np.delete(xy, [9, 50], axis=0))), 0, {"flagged": 2})


def test_movebanks_visible_overrules_its_outlier_marks(rng):
    fixes = layer(mover(rng, "collar"), visible=True, **{"algorithm-marked-outlier": True})
    assert outcome(fixes)[2] == {}


@pytest.mark.parametrize(("n_fixes", "scatter"), [(1, 0), (3, 0), (12, 0), (1, 30), (3, 30)])
def test_a_phone_at_rest_flips_to_a_mast(rng, n_fixes, scatter):
    calls = [(0, 0, 9000), (9000, 0, 9000), (0, 0, 9000)]
    seconds, xy = tour(rng, calls, 12, 60, 15)
    for start in (20, 60, 100, 200, 250, 380, 420):
        xy[start : start + n_fixes] = xy[start] + (700, 500) + rng.normal(0, scatter, (n_fixes, 2))
    assert outcome(layer((seconds, xy)))[:2] == (about(9000, 9000), 3)


@pytest.mark.parametrize(("n_burst", "period"), [(2, 900), (10, 3600), (30, 600), (5, 14_400)])
def test_a_burst_of_fixes_is_one_position(rng, n_burst, period):
    seconds, xy = wanderer(rng, 24, period, 0.4)
    bursts = np.add.outer(seconds, np.arange(n_burst)).ravel(), xy.repeat(n_burst, axis=0)
    fixes = layer((bursts[0], bursts[1] + rng.normal(0, 5, bursts[1].shape)))
    assert outcome(fixes) == (about(length(xy)), 0, {"burst": 24 * (n_burst - 1)})


def test_short_trips_with_long_silences_are_no_bursts(rng):
    seconds, xy = steady(50, 2, 10)
    errands = np.concatenate([seconds + 7200 * i for i in range(6)]), np.vstack(3 * [xy, xy[::-1]])
    assert outcome(layer(errands))[0] == about(*[980] * 6)


@pytest.mark.parametrize("offset", [15, 17, 45, 125, 600])
@pytest.mark.parametrize("heard", [1, 0.5])
def test_two_receivers_whose_clocks_differ(rng, offset, heard):
    seconds, xy = steady(300, 10, 6)
    again = rng.random(300) < heard
    twice = (seconds, xy + rng.normal(0, 2, xy.shape)), (seconds[again] + offset, xy[again])
    assert outcome(layer(*twice, mmsi=1), id="mmsi")[0] == about(length(xy), rel=0.1)


@pytest.mark.parametrize("offset", [17, 45, 125])
def test_a_slow_clock_is_seen_through_from_the_berth_on(rng, offset):
    calls = [(0, 0, 900), (5000, 0, 0), (9000, 4000, 900), (0, 9000, 900)]
    seconds, xy = tour(rng, calls, 6, 10, 2)
    fixes = layer((seconds, xy), (seconds + offset, xy), mmsi=1)
    assert outcome(fixes, id="mmsi")[:2] == (about(10_657, 10_296, rel=0.15), 3)


@pytest.mark.parametrize("interval", [10, 60, 67])
@pytest.mark.parametrize(("day", "jump"), [("2025-10-26", -3600), ("2025-03-30", 3600)])
def test_local_times_as_the_clocks_change(rng, day, jump, interval):
    seconds, xy = steady(4 * 3600 // interval, interval, 6)
    local = pd.Timestamp(day) + pd.to_timedelta(seconds + jump * (seconds >= 7200), unit="s")
    fixes = layer((seconds, xy), time=local)
    tracks = gt.build_tracks(fixes)
    assert gt.build_tracks(fixes.sample(frac=1, random_state=0)).equals(tracks)
    assert tracks["length"].tolist() == about(length(xy))
    assert (tracks.t_start[0], tracks.t_end[0]) == (local[0], local[-1])
    assert tracks.duration[0] == pytest.approx(seconds[-1], abs=interval)


@pytest.mark.parametrize("wait", [0, 200, 600, 1500])
def test_a_ferry_that_plies_through_the_hour_that_comes_twice(rng, wait):
    seconds, xy = tour(rng, there_and_back([(0, 0), (9000, 0)], wait, 8), 6, 60)
    local = pd.Timestamp("2025-10-26") + pd.to_timedelta(
        seconds - 3600 * (seconds >= 10_800), unit="s"
    )
    tracks = gt.build_tracks(layer((seconds, xy), time=local))
    assert tracks["length"].tolist() == about(*[9000] * 8, rel=0.05)

    by_time = layer((seconds, xy), time=local).sort_values(["time"], kind="stable")
    tracks, reasons = gt.build_tracks(by_time), gt.label_fixes(by_time)["reason"]
    true_steps = np.hypot(*np.diff(xy, axis=0).T)[(seconds[1:] < 7200) | (seconds[:-1] >= 14_400)]
    assert tracks["length"].sum() == pytest.approx(true_steps.sum(), rel=0.05)
    assert set(by_time["time"][reasons == "no_time"].dt.hour) == {2}


@pytest.mark.parametrize("spread", [2e4, 3e6])
@pytest.mark.parametrize("repeats", [1, 4])
def test_a_receiver_that_spews_positions_does_not_raise_the_limit(rng, spread, repeats):
    seconds, xy = steady(400, 20, 10)
    true = length(xy)
    for start in (50, 150, 300):
        wild = xy[start] + (0, 5000) + rng.uniform(0, spread, (12 // repeats, 2))
        xy[start : start + 12] = wild.repeat(repeats, axis=0)
    assert outcome(layer((seconds, xy))) == (about(true), 0, {"jump": 36})


def test_a_spike_below_the_limit(rng):
    seconds, xy = steady(100, 20, 20)
    xy[40, 1] = xy[70:72, 1] = 900
    xy[71] = xy[70]
    assert outcome(layer((seconds, xy))) == (about(39_600), 0, {"jump": 3})


@pytest.mark.parametrize("noise", [10, 30, 60])
def test_mere_jitter_is_no_fault(rng, noise):
    fixes = layer(tour(rng, there_and_back([(0, 0), (9000, 0)], 9000, 4), 8, 30, noise))
    assert outcome(fixes)[2].get("jump", 0) < len(fixes) / 200


def test_a_satellite_is_not_too_fast():
    assert outcome(layer(steady(40, 10, 7000), origin=(0, 5e6)))[1:] == (0, {})


def test_the_false_positions_of_the_toronto_buses_are_left_out(data):
    columns, buses = ["vehicle", "time", "lon", "lat"], ["8375", "8372", "8321", "8326", "7914"]
    fixes = pd.read_parquet(data / "fleets/buses_toronto.parquet", columns=columns)
    fixes = fixes[fixes.vehicle.isin(buses)]
    points = gpd.points_from_xy(fixes.lon, fixes.lat, crs=4326)
    used = gt.label_fixes(gpd.GeoDataFrame(fixes, geometry=points)).track_id >= 0
    false = ((fixes.lat - 43.6208).abs() < 2e-4) | (fixes.lat > 43.9)
    assert false.sum() > 2000
    assert used[false].mean() < 0.02
