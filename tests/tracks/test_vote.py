"""Cutting at the places where the fleet stops or turns."""

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely

import geotraj as gt
from geotraj.tracks.turns import Path
from geotraj.tracks.vote import Counts, Passes
from tests.tracks.scenes import UTM, layer, ranging, there_and_back, tour, trips_of_each

ORIGIN = np.array([500_000, 5_000_000])
LINE = [(0, 0), (6000, 0)]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def discs(*centres, radius=150):
    return gpd.GeoSeries(shapely.points(ORIGIN + centres), crs=UTM).buffer(radius)


@pytest.mark.parametrize("wait", [0, 70, 900])
@pytest.mark.parametrize(
    ("metres", "speed", "interval"),
    [(500, 3, 5), (6000, 8, 1), (6000, 8, 30), (6000, 8, 180), (80_000, 9, 600), (6e5, 200, 60)],
)
def test_out_and_back_to_a_shared_end_is_two_trips(rng, metres, speed, interval, wait):
    calls = there_and_back([(0, 0), (metres, 0)], wait, 6)
    fleet = [tour(rng, calls, speed, interval, 1, 0.1) for _ in range(3)]
    tracks = gt.build_tracks(layer(*fleet))
    assert tracks.groupby("mover").size().tolist() == [6, 6, 6]
    assert tracks["length"].tolist() == pytest.approx(
        [metres] * 18, abs=0.15 * metres + 1.5 * speed * interval
    )


def test_the_shared_end_may_be_seen_once_by_each_mover_or_by_one_alone(rng):
    assert (
        trips_of_each(*(tour(rng, there_and_back(LINE, 0, 2), 8, 30) for _ in range(5))) == [2] * 5
    )
    assert trips_of_each(tour(rng, there_and_back(LINE, 0, 4), 8, 30)) == [4]
    assert trips_of_each(tour(rng, there_and_back(LINE, 0, 2), 8, 30)) == [1]


def test_trips_with_no_wait_between_them_share_the_fix_at_the_tip(rng):
    fixes = layer(tour(rng, there_and_back(LINE, 0, 4), 10, 20, noise=0))
    tracks, labels = gt.build_tracks(fixes), gt.label_fixes(fixes)
    assert tracks["length"].tolist() == pytest.approx([6000] * 4)
    assert tracks.t_start[1:].tolist() == tracks.t_end[:-1].tolist()
    assert labels.track_id.value_counts(sort=False).tolist() == [30, 30, 30, 31]
    assert gt.find_stops(fixes).empty


@pytest.mark.parametrize("seed", range(5))
def test_a_ferry_whose_calls_fall_between_its_fixes(seed):
    calls = there_and_back([(0, 0), (9000, 0)], 200, 43)
    assert trips_of_each(tour(np.random.default_rng(seed), calls, 5, 600, 10, 0.02 * seed)) == [43]


@pytest.mark.parametrize("interval", [10, 60, 150, 300])
def test_a_ferry_is_cut_at_a_pier_on_its_way(rng, interval):
    calls = there_and_back([(0, 0), (9000, 500), (19_000, 0)], [600, 200, 600], 40)
    assert trips_of_each(*(tour(rng, calls, 5, interval, 10, 0.03) for _ in range(2))) == [40, 40]


@pytest.mark.parametrize("apart", [400, 700])
def test_the_ends_of_lines_that_lie_close_together(rng, apart):
    lines = [[(apart * i, 0), (apart * i + 3000, 5000)] for i in range(6)]
    assert trips_of_each(*(tour(rng, there_and_back(x, 0, 10), 8, 20) for x in lines)) == [10] * 6


def test_a_short_line_that_ends_in_a_hook(rng):
    way = [(0, 0, 0), (2200, 0, 0), (2200, 500, 0), (1700, 500, 0)]
    garage = [(-9000, 4000, 0)]
    calls = garage + 10 * (way[:-1] + way[:0:-1]) + way[:1]
    assert trips_of_each(*(tour(rng, calls, 10, 20) for _ in range(3))) == [20] * 3


def test_a_branch_turns_where_the_main_line_goes_on(rng):
    main = [tour(rng, there_and_back([(0, 0), (12_000, 0)], 0, 6), 8, 20) for _ in range(4)]
    branch = tour(rng, there_and_back([(0, 0), (7000, 0)], 400, 6), 8, 20)
    assert trips_of_each(*main, branch) == [6] * 5


def test_a_spur_is_no_end(rng):
    way = [(0, 0), (5000, 0), (5000, 700), (5000, 0), (11_000, 0)]
    assert (
        trips_of_each(*(tour(rng, there_and_back(way, 0, 24), 8, 20) for _ in range(3))) == [6] * 3
    )


@pytest.mark.parametrize("flatness", [1, 2])
def test_a_loop_stays_one_trip(rng, flatness):
    angles = np.linspace(0, 2 * np.pi, 40)
    lap = np.column_stack([3000 * np.cos(angles), 3000 / flatness * np.sin(angles), 0 * angles])
    lap[-1, 2] = 600
    assert trips_of_each(*(tour(rng, np.tile(lap, (5, 1)), 8, 20) for _ in range(3))) == [5] * 3


def test_laps_are_cut_where_the_most_of_them_wait(rng):
    def laps():
        waits = rng.random((12, 4)) < [0.4, 0, 0.1, 0]
        corners = np.tile([(0, 0), (3000, 0), (3000, 3000), (0, 3000)], (12, 1))
        return tour(rng, [*np.column_stack([corners, 400 * waits.ravel()]), (0, 0, 0)], 8, 20)

    tracks = gt.build_tracks(layer(*(laps() for _ in range(4))))
    assert tracks["length"].tolist() == pytest.approx([12_000] * 48, rel=0.05)


@pytest.mark.parametrize("interval", [30, 300])
@pytest.mark.parametrize(("n_movers", "n_trips"), [(1, 12), (10, 20), (100, 1)])
@pytest.mark.parametrize("fan", [0.3, 6.3])
def test_foraging_at_a_different_spot_each_time_stays_one_trip(
    rng, fan, n_movers, n_trips, interval
):
    def forager():
        spots = rng.uniform(5000, 20_000, n_trips) * np.exp(1j * rng.uniform(0, fan, n_trips))
        calls = [call for z in spots for call in ((z.real, z.imag, 0), (0, 0, 7200))]
        return tour(rng, [(0, 0, 0), *calls], 6, interval)

    assert sum(trips_of_each(*(forager() for _ in range(n_movers)))) == n_movers * n_trips


@pytest.mark.parametrize(("jam", "extra"), [(200, 0), (600, 0), (1200, 0), (7200, 1)])
def test_a_bus_held_in_traffic_is_not_cut_but_one_that_parks_is(rng, jam, extra):
    usual = there_and_back(LINE, 500, 6)
    held = [*usual[:3], (2500, 0, jam), *usual[3:]]
    buses = [tour(rng, calls, 8, 20, vary=0.2) for calls in (held, usual, usual)]
    assert trips_of_each(*buses) == [6 + extra, 6, 6]


def test_a_bus_with_no_time_to_lay_over_is_cut_where_the_others_do(rng):
    line = [(0, 0), (6000, 0), (12_000, 0)]
    buses = [tour(rng, there_and_back(line, [0, wait, 0], 8), 8, 20) for wait in (400, 400, 400, 0)]
    assert trips_of_each(*buses) == [8] * 4


def test_a_ship_that_passes_where_most_lie_for_hours_is_not_cut(rng):
    line = [(0, 0), (20_000, 0), (40_000, 0)]
    ships = [tour(rng, there_and_back(line, wait, 2), 7, 60) for wait in [20_000] * 6 + [0]]
    assert trips_of_each(*ships) == [2] * 6 + [1]


@pytest.mark.parametrize("metres", [400, 900, 5000])
def test_an_animal_in_its_range_is_neither_moored_nor_cut_up(rng, metres):
    seconds, xy = ranging(rng, metres)
    tracks = gt.build_tracks(layer((seconds, xy)))
    assert tracks["length"].sum() > 0.9 * np.hypot(*np.diff(xy, axis=0).T).sum()
    assert len(tracks) <= 3


def test_animals_that_roam_and_rest_are_cut_only_where_they_rest(rng):
    def animal():
        seconds, xy = ranging(rng, 900)
        rests = np.where(np.arange(len(xy)) % 200 == 100, 8, 1)
        return np.arange(rests.sum()) * seconds[1], xy.repeat(rests, axis=0)

    animals = [(t, xy + 1e4 * i) for i, (t, xy) in enumerate(animal() for _ in range(20))]
    tracks = gt.build_tracks(layer(*animals))
    walked = sum(np.hypot(*np.diff(xy, axis=0).T).sum() for _, xy in animals)
    assert tracks["length"].sum() > 0.95 * walked
    assert len(tracks) == pytest.approx(20 * 6, rel=0.1)


@pytest.mark.parametrize(("n_ships", "metres"), [(10, 6000), (200, 6000), (200, 2500)])
def test_ships_that_go_slowly_through_a_channel_make_no_call(rng, n_ships, metres):
    def ship():
        x = np.arange(0, 60_000.0, 10)
        seconds = np.cumsum(10 / np.where(np.abs(x - 30_000) < metres / 2, 3.5, 7))
        heard = np.arange(rng.uniform(0, 300), seconds[-1], 300)
        return heard, np.interp(heard, seconds, x)

    assert trips_of_each(*(ship() for _ in range(n_ships))) == [1] * n_ships


def test_the_users_word_wins(rng):
    fixes = layer(*(tour(rng, there_and_back(LINE, 0, 4), 8, 30) for _ in range(2)))
    assert len(gt.build_tracks(fixes)) == 8
    assert len(gt.build_tracks(fixes, places=None)) == len(gt.build_tracks(fixes, stops=None)) == 2
    tracks = gt.build_tracks(
        fixes.assign(trip_id=fixes.time > fixes.time.median()).astype({"trip_id": int})
    )
    assert tracks[["mover", "trip_id"]].to_numpy().tolist() == [[0, 0], [0, 1], [1, 0], [1, 1]]


@pytest.mark.parametrize(("wait", "n_tracks"), [(600, 1), (3600, 2)])
def test_a_hold_up_does_not_cut_the_users_own_trip(wait, n_tracks, rng):
    fixes = layer(tour(rng, [(0, 0, 900), (2500, 0, wait), (6000, 0, 900)], 8, 20))
    assert len(gt.build_tracks(fixes)) == 2
    tracks = gt.build_tracks(fixes.assign(trip_id=7))
    assert len(tracks) == n_tracks
    assert tracks["duration"].sum() < 900 + wait


def test_a_given_least_stop_is_not_overruled(rng):
    usual = there_and_back(LINE, 900, 4)
    held = [*usual[:3], (2500, 0, 700), *usual[3:]]
    buses = [tour(rng, calls, 8, 20) for calls in (held, usual, usual)]
    assert trips_of_each(*buses, stops="10min") == [5, 4, 4]


@pytest.mark.parametrize("crs", [UTM, 4326])
@pytest.mark.parametrize("interval", [10, 130])
@pytest.mark.parametrize(
    ("centres", "n_trips"), [([(0, 0)], 3), (LINE, 6), ([(3000, 0)], 7), ([(0, 9000)], 1)]
)
def test_the_users_own_places(rng, centres, n_trips, interval, crs):
    bus = tour(rng, there_and_back(LINE, 0, 6), 8, interval)
    assert trips_of_each(bus, places=discs(*centres).to_crs(crs)) == [n_trips]


def test_places_count_their_visits(rng):
    piers = [(0, 0), (5000, 0), (9000, 3000)]
    ferries = [tour(rng, there_and_back(piers, [900, 300, 0], 16), 6, 20) for _ in range(3)]
    fixes = layer(*ferries).to_crs(4326)
    places, stops = gt.find_places(fixes), gt.find_stops(fixes)
    assert list(places) == [
        "place",
        "name",
        "n_visits",
        "n_movers",
        "dwell",
        "dwell_90",
        "geometry",
    ]
    assert places[["place", "n_visits", "n_movers"]].to_numpy().tolist() == [
        [0, 24, 3],
        [1, 12, 3],
        [2, 9, 3],
    ]
    assert places.dwell.tolist() == pytest.approx([300, 0, 900], abs=40)
    polygons = places.to_crs(UTM)
    assert polygons.contains(discs(piers[1], piers[2], piers[0]).centroid).all()
    assert polygons.area.max() < 200**2
    assert stops.place.value_counts().to_dict() == {0: 24, 2: 9}
    assert stops.within(places.geometry[stops.place], align=False).all()


def test_the_users_places_keep_their_rows_and_names(rng):
    fixes = layer(tour(rng, there_and_back(LINE, 600, 5), 8, 20))
    given = gpd.GeoDataFrame({"Name": list("nba")}, geometry=discs((0, 9000), *LINE[::-1]))
    places = gt.find_places(fixes, places=given)
    assert places[["name", "n_visits"]].to_numpy().tolist() == [["n", 0], ["b", 2], ["a", 2]]
    assert gt.find_stops(fixes, places=given).place.tolist() == [1, 2, 1, 2]


def test_a_stop_that_the_record_cuts_off_is_partial_and_no_dwell(rng):
    calls = [(0, 0, 400), (6000, 0, 900), (0, 0, 2000), (6000, 0, 900), (0, 0, 400)]
    fixes = layer(tour(rng, calls, 8, 20))
    assert gt.find_stops(fixes).partial.tolist() == [True, False, False, False, True]
    assert gt.find_places(fixes).dwell.tolist() == pytest.approx([2000, 900], abs=40)


def test_stays_of_days_within_kilometres(rng):
    flights = [np.linspace((3e5 * i, 0), (3e5 * i + 3e5, 0), 40) for i in range(3)]
    stays = [ranging(rng, 10_000, days=days)[1] + (3e5 * i, 0) for i, days in ((1, 5), (2, 1))]
    xy = np.vstack([flights[0], stays[0], flights[1], stays[1], flights[2]])
    stops = gt.find_stops(layer((np.arange(len(xy)) * 600, xy)), stops="3D", stop_radius=20_000)
    assert (stops.duration / 86_400).tolist() == pytest.approx([5], abs=0.1)


@pytest.mark.parametrize("seed", range(5))
def test_passes_equal_shapely(seed):
    rng = np.random.default_rng(seed)
    points = np.column_stack([rng.normal(0, 1, (200, 2)).cumsum(axis=0), np.zeros(200)])
    spots, nodes, legs = (
        points[::20] + np.array([0.5, 0.5, 0]),
        np.arange(200),
        np.array([0, 90, 200]),
    )
    path = Path(nodes, points, legs, nodes, nodes, nodes, nodes, legs)
    found = Passes.of(path, np.array([1.5, 1.5]), spots, False)
    expected = [
        (spot, node)
        for spot, centre in enumerate(shapely.points(spots[:, :2]))
        for node in set(nodes) - {89, 199}
        if centre.distance(shapely.LineString(points[node : node + 2])) <= 1.5
        and centre.distance(shapely.Point(points[node])) > 1.5
        and shapely.distance(
            centre, shapely.points(points[node + 1 : 90 if node < 90 else 200])
        ).max()
        > 1.5
    ]
    assert sorted(zip(found.spot, found.before, strict=True)) == sorted(expected)


def test_counts_equal_pandas(rng):
    keys, counts = rng.integers(-2, 2, (200, 3)), rng.integers(0, 9, (200, 2))
    merged = Counts.merged([Counts.of(keys[i::3], counts[i::3]) for i in range(3)])
    expected = pd.DataFrame(counts).groupby(list(keys.T)).sum()
    assert list(map(tuple, merged.keys)) == expected.index.tolist()
    assert (merged.counts == expected).all(axis=None)
