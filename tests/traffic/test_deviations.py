"""Deviations that were planted in a bus line, and what must not pass for one."""

import numpy as np
import pandas as pd
import pytest
import shapely

import geotraj as gt
from tests.traffic.scenes import CENTRES, after_noon, driven, fleet, on_globe

LINE = [(0, 0), (6000, 0), (6000, 4000)]
DETOUR = [(0, 0), (2000, 0), (2000, -300), (3000, -300), (3000, 0), *LINE[1:]]
AND_BACK = [(0, 0), (4000, 0), (3000, 0), *LINE[1:]]
UNCUT = {"id": "mover", "stops": None}
ODD = 99


@pytest.fixture(scope="module")
def usual():
    return fleet(12 * [LINE])


@pytest.fixture(scope="module")
def routes(usual):
    return mined(usual)


def mined(fixes):
    return gt.mine_routes(gt.build_tracks(fixes, **UNCUT)).routes


def odd(way, **options):
    return driven(way, mover=ODD, seed=ODD, **options)


def among(usual, routes, *others, **options):
    return gt.find_deviations(pd.concat([usual, *others]), routes, **UNCUT | options)


def test_usual_tracks_have_none(usual, routes):
    found = among(usual, routes)
    assert found.empty
    assert list(found)[:4] == ["track_id", "mover", "route", "kind"]


@pytest.mark.parametrize("alone", [False, True])
def test_a_detour_has_its_place_times_and_size(usual, routes, alone):
    (found,) = among(usual.iloc[: 0 if alone else None], routes, odd(DETOUR)).itertuples()
    assert (found.mover, found.route, found.kind) == (ODD, 0, "detour")
    assert (found.offset, found.length) == pytest.approx((300, 1600), rel=0.07)
    assert after_noon(pd.Series([found.t_start, found.t_end])) == pytest.approx([200, 360], abs=10)
    assert found.geometry.hausdorff_distance(shapely.LineString(DETOUR[1:5])) < 110
    assert found.score > 3


def test_lines_and_saved_routes_serve_too(usual, routes, tmp_path):
    tracks = on_globe(gt.build_tracks(pd.concat([usual, odd(DETOUR)]), **UNCUT), (10, 55))
    gt.write(on_globe(routes, (10, 55), 32632).assign(route=7), tmp_path / "routes.shp")
    found = gt.find_deviations(tracks, gt.read(tmp_path / "routes.shp"))
    assert found[["track_id", "route", "kind"]].to_numpy().tolist() == [[12, 7, "detour"]]
    assert found[["t_start", "t_end", "duration"]].isna().all(axis=None)
    assert found.crs == tracks.crs


def test_a_closed_street_is_a_detour_though_every_bus_takes_it(routes):
    wide = routes.assign(width=110.0)
    assert (gt.match_routes(gt.build_tracks(fleet([DETOUR]), **UNCUT), wide)["route"] == 0).all()
    found = gt.find_deviations(fleet(12 * [DETOUR]), wide, **UNCUT)
    assert sorted(found["mover"]) == list(range(12))


@pytest.mark.parametrize(("width", "routes_judged_by"), [(300.0, [0] * 6), (30.0, [])])
def test_a_loose_variant_is_made_of_strays_and_a_tight_one_is_a_route(
    usual, routes, width, routes_judged_by
):
    variant = routes.assign(route=1, n_tracks=6, width=width)
    both = pd.concat([routes, variant.set_geometry([shapely.LineString(DETOUR)])])
    found = among(usual, both, fleet(6 * [DETOUR], first=20))
    assert found["route"].tolist() == routes_judged_by


def test_a_gps_error_is_no_detour_on_a_short_route():
    short = [(0, 0), (3000, 0)]
    fixes, wobble = fleet(12 * [short]), [(0, 0), (1400, 0), (1500, 35), (1600, 0), (3000, 0)]
    assert among(fixes, mined(fixes), odd(wobble)).empty


def test_a_move_in_a_harbour_follows_no_route(usual, routes):
    berthing = odd([(1000, 0), (1300, 0)], waits=[(200, 2000)], noise=0)
    assert among(usual, routes, berthing).empty


def test_the_width_sets_the_least_tolerance_and_all_of_it_for_a_lone_track(usual, routes):
    wide = routes.assign(width=1400.0)
    assert among(usual, wide, odd(DETOUR)).empty
    wide = routes.assign(width=400.0)
    assert len(among(usual, wide, odd(DETOUR))) == 1
    assert among(usual.iloc[:0], wide, odd(DETOUR)).empty


def test_a_detour_that_nears_the_route_is_still_one(usual, routes):
    humps = [(0, 0), (2000, 0), (2200, 300), (2400, 38), (2800, 38), (3000, 300), (3200, 0)]
    assert len(among(usual, routes, odd([*humps, *LINE[1:]]))) == 1


def test_a_halt_is_measured_by_the_length_of_the_trip(usual, routes):
    assert among(usual, routes.assign(duration=10_000), odd(LINE, waits=[(3000, 900)])).empty


def test_of_two_directions_a_stray_follows_the_one_that_runs_its_way(usual):
    both = pd.concat([usual, fleet(8 * [np.subtract(LINE[::-1], (0, 20))], first=20)])
    way = [(0, 0), (2000, 0), (1500, 1500), (3000, 1500), (3000, 0), *LINE[1:]]
    found = among(both, mined(both), odd(way[::-1]))
    assert found[["route", "kind"]].to_numpy().tolist() == [[1, "detour"]]


def test_a_corner_that_the_line_cuts_is_no_detour(usual, routes):
    cut = shapely.LineString([(0, 0), (5600, 0), (6000, 400), (6000, 4000)])
    routes = routes.assign(width=100.0).set_geometry([cut])
    assert among(usual, routes).empty
    assert len(among(usual, routes, tolerance=100)) == 12


def test_the_tolerance_follows_the_spread_along_the_route():
    fan = [[(0, 0), (6000, 0), (8000, y), (10_000, y)] for y in np.linspace(-900, 900, 13)]
    fixes = fleet(fan)
    routes = mined(fleet(6 * [fan[6]])).assign(width=600.0)
    narrow = [(0, 0), (2000, 0), (2000, 300), (3000, 300), (3000, 0), (6000, 0), (10_000, 0)]
    broad = [(0, 0), (6000, 0), (8000, 900), (8500, 1000), (9000, 900), (10_000, 900)]
    assert among(fixes, routes, odd(narrow))["mover"].tolist() == [ODD]
    assert among(fixes, routes, odd(broad)).empty


@pytest.mark.parametrize(
    ("way", "kinds"),
    [
        ([(3000, 2000), (3000, 0), *LINE[1:]], []),
        ([*LINE, (8000, 4000)], []),
        ([(0, 0), (4000, 0)], []),
        ([(0, 0), (5000, 0), (5000, -2000)], ["detour"]),
        ([(1000, 0), (2000, 0), (2000, -5000)], []),
        ([(1000, 0), (1300, 0), (1300, -100)], []),
        ([(0, 0), (4000, 0), (3900, 0), *LINE[1:]], []),
        (LINE[::-1], ["wrong_way"]),
    ],
)
def test_what_counts_as_leaving_the_route(usual, routes, way, kinds):
    assert among(usual, routes, odd(way, interval=5))["kind"].tolist() == kinds


def test_a_track_bound_elsewhere_does_not_outrank_an_incident(usual, routes):
    elsewhere = driven([(0, 0), (6000, 0), (7200, 0)], mover=98)
    assert among(usual, routes, elsewhere, odd(DETOUR))["mover"].tolist() == [ODD, 98]


def test_going_back_is_the_wrong_way_unless_it_is_the_way_home(usual):
    both = pd.concat([usual, fleet(8 * [LINE[::-1]], first=20)])
    routes = mined(both)
    (found,) = among(both, routes, odd(AND_BACK)).itertuples()
    assert (found.kind, found.route) == ("wrong_way", 0)
    assert found.geometry.hausdorff_distance(shapely.LineString(AND_BACK[1:3])) < 110
    assert among(both, routes, odd([*LINE, (6000, 0), (4000, 0)])).empty


@pytest.mark.parametrize(
    "way",
    [
        [(0, 0), (3000, 0), (3000, 1500), (3000, 0), (6000, 0)],
        [(0, 0), (3000, 0), (3000, 3000), (0, 3000), (0, 0)],
    ],
    ids=["spur", "loop"],
)
def test_a_route_that_meets_itself_has_no_wrong_way(way):
    fixes = fleet(12 * [way], interval=7)
    assert gt.find_deviations(fixes, mined(fixes), **UNCUT).empty


@pytest.mark.parametrize("stops", [None, "5min"])
def test_a_halt_is_found_within_a_trip_and_between_two(usual, routes, stops):
    (found,) = among(usual, routes, odd(LINE, waits=[(3000, 900)]), stops=stops).itertuples()
    assert (found.mover, found.kind) == (ODD, "halt")
    assert after_noon(pd.Series([found.t_start, found.t_end])) == pytest.approx([300, 1200], abs=20)
    assert found.geometry.distance(shapely.Point(3000, 0)) < 20


def test_a_vehicle_that_was_switched_off_did_not_halt_for_all_that_time(usual, routes):
    heard = odd(LINE, waits=[(3000, 7200)])
    unheard = heard[np.abs(np.array(after_noon(heard.time)) - 3900) > 3500]
    scores = [among(usual, routes, x, stops="5min")["score"].item() for x in (heard, unheard)]
    assert scores[1] < scores[0] / 5


def test_halts_where_others_halt_or_at_an_end_are_usual(routes):
    timed = fleet(12 * [LINE], waits=[(3000, 400)])
    assert among(timed, routes, odd(LINE, waits=[(3000, 900), (9900, 2000)])).empty
    assert among(timed, routes, odd(LINE, waits=[(3000, 1500)]))["mover"].tolist() == [ODD]


def test_halts_further_on_are_no_excuse_where_the_traffic_keeps_to_a_line(routes):
    timed, wide = fleet(12 * [LINE], waits=[(3600, 900)]), routes.assign(width=1000.0)
    assert among(timed, wide, odd(LINE, waits=[(3000, 900)]))["mover"].tolist() == [ODD]


def test_halts_in_an_anchorage_are_usual_though_far_apart(routes):
    ways = [[(0, 0), (3000, y), *LINE[1:]] for y in range(-900, 901, 150)]
    found = among(fleet(ways, waits=[(3000, 900)]), routes.assign(width=1000.0))
    assert (found["kind"] == "halt").sum() <= 2


def test_a_queue_does_not_excuse_the_halt_that_caused_it(usual, routes):
    queue = [
        driven(LINE, mover=50 + i, start=60 * i, waits=[(3000 - 10 * i, 3000)]) for i in range(8)
    ]
    assert among(usual, routes, *queue)["mover"].iloc[0] == 50


@pytest.mark.parametrize(("min_halt", "count"), [("auto", 0), ("90s", 1), (None, 0)])
def test_min_halt(usual, routes, min_halt, count):
    assert len(among(usual, routes, odd(LINE, waits=[(3000, 120)]), min_halt=min_halt)) == count


def test_a_track_on_no_route_is_judged_against_the_one_that_it_follows(usual):
    branch = [(0, 0), (6000, 0), (6000, -4000)]
    both = pd.concat([usual, fleet(8 * [branch], first=20)])
    routes, far = mined(both), odd([(0, 0), (2000, 0), (2500, 1500), (3000, 0), *branch[1:]])
    assert gt.match_routes(gt.build_tracks(far, **UNCUT), routes)["route"].tolist() == [-1]
    assert among(both, routes, far)[["route", "kind"]].to_numpy().tolist() == [[1, "detour"]]


@pytest.mark.parametrize("centre", CENTRES)
def test_the_same_anywhere_on_the_globe_and_in_any_order(usual, routes, centre):
    others = [odd(DETOUR, waits=[(8000, 600)]), driven(AND_BACK, mover=98)]
    expected = among(usual, routes, *others)
    assert sorted(expected["kind"]) == ["detour", "halt", "wrong_way"]
    assert expected["score"].is_monotonic_decreasing
    fixes = pd.concat([usual, *others]).sample(frac=1, random_state=0)
    centre = CENTRES[centre][0] - 0.02, CENTRES[centre][1]
    found = gt.find_deviations(on_globe(fixes, centre), on_globe(routes, centre), **UNCUT)
    pd.testing.assert_frame_equal(
        found.drop(columns="geometry"), expected.drop(columns="geometry"), rtol=0.01, atol=0.1
    )


def test_routes_from_the_far_side_of_the_world_are_named(usual, routes):
    far = routes.set_geometry(routes.scale(1e-4, 1e-4, origin=(0, 0)).translate(92, 0))
    with pytest.raises(gt.GeotrajError, match="routes lie beyond"):
        gt.find_deviations(
            usual.set_crs(32631, allow_override=True), far.set_crs(4326, allow_override=True)
        )


def test_no_routes_no_tracks_and_missing_lines(usual, routes):
    columns = list(among(usual, routes))
    assert list(among(usual, routes.iloc[:0])) == columns
    assert list(among(usual.iloc[:1], routes)) == columns
    tracks = gt.build_tracks(pd.concat([usual, odd(DETOUR)]), **UNCUT)
    tracks.loc[[0, 5], "geometry"] = [None, shapely.LineString([(1, 1), (1, 1)])]
    assert gt.find_deviations(tracks, routes)["mover"].tolist() == [ODD]
    assert gt.find_deviations(tracks.iloc[:1], routes).empty


@pytest.mark.parametrize(
    ("options", "words"), [({"tolerance": 0}, "tolerance"), ({"min_halt": 5}, "min_halt")]
)
def test_bad_options_are_refused(usual, routes, options, words):
    with pytest.raises(gt.GeotrajError, match=words):
        among(usual, routes, **options)


def test_the_ship_aground_in_the_suez_canal_leads(data):
    fixes = gt.read(data / "real" / "ais_suez.csv")
    top = gt.find_deviations(fixes, gt.mine_routes(gt.build_tracks(fixes))).head(5)
    (aground,) = top[top["mover"].astype(str) == "235"].itertuples()
    assert (aground.kind, aground.t_start.day) == ("halt", 23)
    assert ((top["length"] > 5000) | top.bounds["miny"].between(29.97, 31.2)).all()
