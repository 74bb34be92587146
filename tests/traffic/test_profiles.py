"""Profiles, against the speeds and heights that the tracks were made with."""

import numpy as np
import pandas as pd
import pytest
import shapely
from geopandas import GeoDataFrame

import geotraj as gt
from tests.traffic.scenes import CENTRES, driven, fixes_at, fleet, lines_of, on_globe

STREET = [(0, 0), (5000, 0)]
UNCUT = {"id": "mover", "stops": None}
SPEEDS = np.linspace(5, 15, 11)


@pytest.fixture(scope="module")
def descents():
    """Eleven movers of different speeds, each sinking a metre in ten."""
    parts = [
        driven(STREET, speed, 30, noise=0, mover=i, start=1800 * i, kind="ab"[i % 2])
        for i, speed in enumerate(SPEEDS)
    ]
    fixes = pd.concat(parts, ignore_index=True)
    return fixes.assign(altitude=1000 - fixes.geometry.x / 10 + fixes["mover"])


def test_each_passage_counts_once_whatever_its_fixes(descents):
    steps = gt.profile(descents, lines_of(STREET), columns="altitude", step=250, **UNCUT)
    assert steps["along"].tolist() == list(range(125, 5000, 250))
    assert (steps["n_tracks"] == 11).all()
    for name, share in ("", 0.5), ("_10", 0.1), ("_90", 0.9):
        assert steps[f"speed{name}"].to_numpy() == pytest.approx(np.quantile(SPEEDS, share))
        heights = steps["altitud" + (name or "e")].to_numpy()
        assert heights == pytest.approx(1000 - steps["along"] / 10 + 10 * share)
    assert steps.geometry[1].equals(shapely.LineString([(250, 0), (500, 0)]))


def test_a_halt_slows_its_own_step_by_its_length():
    fixes = fleet(6 * [STREET], interval=2, noise=0.2, waits=[(2250, 50)])
    speeds = gt.profile(fixes, lines_of(STREET), step=500, **UNCUT)["speed"]
    assert speeds.to_numpy() == pytest.approx([10] * 4 + [5] + [10] * 5, rel=0.03)


def test_a_waiting_bus_is_not_lost_to_the_other_side_of_the_street():
    fixes = fleet(6 * [STREET], interval=5, noise=2, waits=[(2250, 200)])
    steps = gt.profile(fixes, lines_of(STREET, STREET[::-1]), step=500, **UNCUT)
    assert steps["n_tracks"].tolist() == [6] * 10 + [0] * 10
    assert steps["speed"][4] == pytest.approx(2.4, abs=0.3)


def test_a_route_counts_only_its_own_tracks():
    branches = [[(0, 0), (4000, 0), (4000, y)] for y in (4000, -4000)]
    fixes = pd.concat([fleet(9 * branches[:1]), fleet(6 * branches[1:], first=20, speed=5)])
    steps = gt.profile(fixes, gt.mine_routes(gt.build_tracks(fixes, **UNCUT)), **UNCUT)
    assert steps.groupby("route")["n_tracks"].unique().map(list).tolist() == [[9], [6]]
    assert steps["speed"].to_numpy() == pytest.approx(np.where(steps["route"], 5, 10), rel=0.1)
    assert steps["along"][:2].tolist() == [100, 300]


def test_lanes_count_all_that_share_them_and_can_be_kept_apart():
    way = [(0, 0), (8000, 0)]
    fixes = pd.concat([fleet(9 * [way], kind="a"), fleet(6 * [way], first=20, speed=5, kind="b")])
    tracks = gt.build_tracks(fixes, **UNCUT)
    shared = gt.profile(fixes, gt.find_lanes(tracks), **UNCUT)
    assert (shared.columns[0], shared["n_tracks"].median()) == ("lane", 15)
    apart = gt.profile(fixes, gt.find_lanes(tracks, by="kind").lanes.assign(note=1), **UNCUT)
    medians = apart.groupby("lane")[["n_tracks", "speed"]].median().round()
    assert medians.to_numpy().tolist() == [[9, 10], [6, 5]]


def test_a_line_counts_only_what_runs_along_it_and_within_its_width():
    ways = [STREET, [(0, 400), (5000, 400)], [(2500, -3000), (2500, 3000)], STREET[::-1]]
    assert set(gt.profile(fleet(ways), lines_of(STREET), **UNCUT)["n_tracks"]) == {1}
    assert set(gt.profile(fleet(ways), lines_of(STREET), width=500, **UNCUT)["n_tracks"]) == {2}


def test_a_track_that_only_just_enters_a_step_is_not_counted_there():
    steps = gt.profile(fleet([[(2400, 0), (5000, 0)]]), lines_of(STREET), step=2500, **UNCUT)
    assert steps["n_tracks"].tolist() == [0, 1]


def test_a_short_line_between_two_fixes_and_a_second_lap():
    lap = [(0, 0), (90_000, 0), (90_000, 9000), (0, 9000)]
    fixes = fixes_at(2 * lap, seconds=9000)
    steps = gt.profile(fixes, lines_of([(40_000, 0), (40_200, 0)]), step=100, **UNCUT)
    assert steps[["n_tracks", "speed"]].to_numpy() == pytest.approx(np.array([[2, 10], [2, 10]]))


def test_by_a_column_and_by_the_hour_in_a_zone(descents):
    street = lines_of(STREET)
    kinds = gt.profile(descents, street, step=5000, by="kind", **UNCUT)
    assert kinds[["line", "kind", "n_tracks"]].to_numpy().tolist() == [[0, "a", 6], [0, "b", 5]]
    movers = gt.profile(
        descents.rename(columns={"mover": "bus"}), street, step=5000, by="mover", id="bus"
    )
    assert movers["speed"].to_numpy() == pytest.approx(SPEEDS)
    hours = gt.profile(descents, street, step=5000, by="hour", tz="Europe/Oslo", **UNCUT)
    assert hours["hour"].tolist() == [14, 15, 16, 17, 18, 19]
    assert hours["speed"].to_numpy() == pytest.approx([5.5, 7.5, 9.5, 11.5, 13.5, 15])


def test_blanks_are_left_out_and_clashing_names_kept(descents):
    fixes = descents.assign(speed=descents["mover"].where(descents["mover"] > 5).astype("Int64"))
    fixes = fixes.assign(altitude_m=1.0)
    steps = gt.profile(
        fixes, lines_of(STREET), columns=["speed", "altitude", "altitude_m"], **UNCUT
    )
    assert steps["speed_in"].to_numpy() == pytest.approx(8)
    assert steps.shape[1] == 16
    assert max(map(len, steps)) <= 10


@pytest.mark.parametrize("centre", CENTRES)
@pytest.mark.parametrize("crs", [4326, 3857])
def test_the_same_anywhere_on_the_globe(descents, centre, crs):
    centre = CENTRES[centre][0] - 0.02, min(CENTRES[centre][1], 84 if crs == 3857 else 90)
    street = on_globe(lines_of(STREET), centre)
    steps = gt.profile(on_globe(descents, centre, crs), street, columns="altitude", **UNCUT)
    assert steps["speed"].to_numpy() == pytest.approx(10)
    assert steps["altitude"].to_numpy() == pytest.approx(1005 - steps["along"] / 10, abs=0.1)
    assert gt.features(steps.geometry)["length"].to_numpy() == pytest.approx(100, abs=0.1)


def test_lines_have_no_speed_and_nothing_gives_no_rows(descents):
    street = GeoDataFrame(geometry=lines_of(STREET).tolist(), index=["High Street"])
    steps = gt.profile(gt.build_tracks(descents, **UNCUT), street)
    assert set(zip(steps["line"], steps["n_tracks"], strict=True)) == {("High Street", 11)}
    assert steps["speed"].isna().all()
    assert list(gt.profile(descents, street.iloc[:0], **UNCUT)) == list(steps)
    assert not gt.profile(descents.iloc[:1], street, **UNCUT)["n_tracks"].any()
    assert gt.profile(descents, street.translate(0, 9000), by="hour", **UNCUT).empty


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"columns": ["height"]}, "no column 'height'"),
        ({"columns": ["kind"]}, "holds no numbers"),
        ({"by": "day"}, "no column 'day'"),
        ({"by": "hour", "tz": "Mars"}, "time zone"),
        ({"step": 0}, "step must be"),
        ({"step": 1e-9}, "longer step="),
    ],
)
def test_bad_options_are_refused(descents, options, words):
    with pytest.raises(gt.GeotrajError, match=words):
        gt.profile(descents, lines_of(STREET), **options, **UNCUT)


def test_speeds_agree_with_those_that_aircraft_report(data):
    fixes = gt.read(data / "real" / "flights_paris.parquet")
    steps = gt.profile(fixes, gt.mine_routes(gt.build_tracks(fixes)), columns="groundspeed")
    flying = steps[steps["groundspeed"] > 120]
    assert len(flying) > 100
    assert (flying["speed"] * 3600 / 1852 / flying["groundspeed"] - 1).abs().quantile(0.9) < 0.04
