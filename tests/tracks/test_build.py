"""What build_tracks, label_fixes and find_stops take, give and refuse."""

import logging
from datetime import timedelta

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from geopandas.testing import assert_geodataframe_equal
from hypothesis import given
from hypothesis import strategies as st

import geotraj as gt
from geotraj.io.fixes import Fixes
from geotraj.tracks import stages
from tests.tracks.scenes import START, UTM, at_anchor, layer, shuttle, steady, timetable, wanderer

ALL_THREE = gt.build_tracks, gt.label_fixes, gt.find_stops


def eastings(line):
    return (shapely.get_coordinates(line)[:, 0] - 500_000).round(6).tolist()


def reasons(fixes, **options):
    return gt.label_fixes(fixes, **options).reason.astype(object).fillna("").tolist()


@pytest.fixture(scope="module")
def untidy():
    """Movers of all kinds, with repeats, strays, blanks and a few columns."""
    rng = np.random.default_rng(0)
    movers = [timetable(rng, shuttle(3000, 5, 900, 4), 30, 5) for _ in range(3)]
    movers += [
        wanderer(rng, waits="exponential"),
        at_anchor(rng, 100),
        steady(1),
        steady(9, 600, 0.02),
    ]
    fixes = layer(*movers)
    fixes = pd.concat([fixes, fixes.sample(60, random_state=0)], ignore_index=True)
    moved = rng.choice(len(fixes), 40, replace=False)
    fixes.loc[moved, "geometry"] = fixes.geometry[moved].translate(0, 40)
    fixes.loc[[20, 300], "geometry"] = fixes.geometry[[20, 300]].translate(0, 1e5)
    fixes.loc[7, "geometry"], fixes.loc[9, "time"] = None, pd.NaT
    names = "ship " + fixes.mmsi.astype(str)
    return fixes.assign(name=names, sog=rng.random(len(fixes))).to_crs(4326)


def test_columns_and_values():
    tracks = gt.build_tracks(layer(steady(3, speed=1000 / 60)))
    assert tracks.drop(columns="geometry").iloc[0].to_dict() == {
        "track_id": 0,
        "mover": 0,
        "t_start": START,
        "t_end": START + pd.Timedelta("2min"),
        "n_fixes": 3,
        "length": pytest.approx(2000),
        "duration": 120,
        "mmsi": 0,
    }
    assert tracks.crs == UTM


def test_the_clocks_go_back():
    times = pd.to_datetime(
        [f"2024-10-27 {t}" for t in ("00:10", "00:50", "01:10", "01:30")], utc=True
    )
    fixes = layer((range(4), [0, 100, 200, 300]), time=times.tz_convert("Europe/Berlin"))
    track = gt.build_tracks(fixes.iloc[[2, 0, 3, 1]]).iloc[0]
    assert (eastings(track.geometry), track.duration) == ([0, 100, 200, 300], 4800)
    assert str(track.t_start.tz) == "Europe/Berlin"


@pytest.mark.parametrize("metres", [1, 100])
def test_movers_that_share_their_times(metres):
    fixes = layer(([0, 60], [0, metres]), ([0, 60], [0, metres]))
    assert gt.build_tracks(fixes).mover.tolist() == [0, 1]


@given(st.permutations(range(4)))
def test_a_repeated_time_keeps_the_fix_that_fits(order):
    fixes = layer(([0, 60, 60, 120], [(0, 0), (100, -50), (100, 0), (200, 0)])).iloc[order]
    assert gt.build_tracks(fixes)["length"].tolist() == [200]
    assert reasons(fixes)[order.index(1)] == "repeat"


def test_a_single_fix_is_counted(caplog):
    fixes = layer(steady(3), steady(1))
    with caplog.at_level(logging.INFO, "geotraj"):
        assert len(gt.build_tracks(fixes)) == 1
    assert "4 fixes of 2 movers gave 1 track" in caplog.text
    assert "1 alone" in caplog.text
    assert "a gap is over 10 min, a stop lasts 5 min" in caplog.text
    assert reasons(fixes) == ["", "", "", "alone"]


def test_times_of_day_are_refused():
    with pytest.raises(gt.GeotrajError, match="'time'"):
        gt.build_tracks(layer(steady(3), time=["23:58", "23:59", "00:01"]))


@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns"])
@pytest.mark.parametrize("max_gap", ["5min", "auto", timedelta(minutes=1), np.timedelta64(1, "h")])
def test_a_gap_in_any_unit(unit, max_gap):
    fixes = layer(([0, 60, 7200, 7260], [0, 100, 200, 300]))
    fixes["time"] = fixes["time"].dt.as_unit(unit)
    assert gt.build_tracks(fixes, max_gap=max_gap).duration.tolist() == [60, 60]
    assert gt.build_tracks(fixes, max_gap=None).duration.tolist() == [7260]


def test_rows_with_no_position_time_or_id():
    xy = [(0, 0), (181, 91), (np.nan, 0), (0.001, 0), (0.002, 0), (0.003, 0), (0.004, 0)]
    fixes = layer((np.arange(7) * 60, xy), crs=4326, origin=(0, 0), mmsi=[*"aaaa", None, *"aa"])
    fixes.loc[3, "time"], fixes.loc[6, "geometry"] = pd.NaT, None
    assert reasons(fixes) == [
        "",
        "no_position",
        "no_position",
        "no_time",
        "no_id",
        "",
        "no_position",
    ]


def test_metres_that_claim_to_be_degrees():
    with pytest.raises(gt.GeotrajError, match="does not fit"):
        gt.build_tracks(layer(steady(), crs=4326))


@pytest.mark.parametrize(
    "ids",
    [
        ["007", "1234567890123456789", "7"],
        [2**62, 2**62 + 1, 2**62 + 2],
        [7, "7", "a"],
        pd.Categorical(["a", "b", "c"], ["c", "unused", "b", "a"]),
    ],
)
def test_ids_stay_as_written(ids):
    fixes = layer(*[steady(2)] * 3, mmsi=pd.Series(ids).repeat(2).array)
    assert gt.build_tracks(fixes[::-1], id="mmsi").mover.tolist() == list(ids)


def test_two_id_columns():
    fixes = layer(*[steady(2)] * 3, trip=[1, 1, 1, 1, 0, 0])
    tracks = gt.build_tracks(fixes, id=["trip", "mmsi"])
    assert tracks[["mover", "mmsi"]].to_numpy().tolist() == [[0, 2], [1, 0], [1, 1]]


def test_with_no_time_the_rows_are_the_order():
    x = [5, 0, 0, 0, 0, 0, 0, 0, 0, 1e5, 1]
    fixes = layer((range(11), x), steady(2)).drop(columns="time").iloc[[11, *range(11), 12]]
    tracks = gt.build_tracks(fixes, id="mmsi")
    assert [eastings(line) for line in tracks.geometry] == [x, [0, 300]]
    assert tracks[["t_start", "t_end", "duration"]].isna().all(axis=None)
    for call in lambda: gt.build_tracks(fixes, max_gap="1h"), lambda: gt.find_stops(fixes):
        with pytest.raises(gt.GeotrajError, match="time="):
            call()


@pytest.mark.parametrize("call", ALL_THREE)
def test_no_fixes_or_no_usable_ones(call):
    fixes = layer(steady(3))
    columns = list(call(fixes).columns)
    for nothing in fixes[:0], fixes.set_geometry([None] * 3, crs=UTM):
        result = call(nothing, id="mmsi", time="time")
        assert (list(result.columns), result.crs) == (columns, UTM)
        assert len(result) == (len(nothing) if call is gt.label_fixes else 0)


def test_constant_columns_and_aggregates():
    fixes = layer(
        steady(3),
        steady(3),
        Length=[90] * 3 + [40] * 3,
        draught=[np.nan] * 3 + [2.0] * 3,
        flag=["dk", "dk", None, "se", "se", "se"],
        tags=[[1], [2], [3], [4], [5], [6]],
        SOG=[1.0, 2, 6, 4, 4, 4],
    )
    tracks = gt.build_tracks(fixes, aggregate={"SOG": "mean", "flag": ["first", "count"]})
    assert tracks.iloc[:, 7:-1].fillna(0).to_dict("list") == {
        "mmsi": [0, 1],
        "Length_in": [90, 40],
        "draught": [0, 2],
        "SOG": [3, 4],
        "flag_first": ["dk", "se"],
        "flag_count": [2, 3],
    }


def test_a_column_that_hardly_changes_is_carried_by_its_commonest_value(caplog):
    kinds = ["tug"] * 3000 + ["cargo"] * 1490 + ["?"] * 20 + ["cargo"] * 1490
    fixes = layer(steady(3000), steady(3000), kind=kinds, late=np.arange(6000) > 5000)
    with caplog.at_level(logging.INFO, "geotraj"):
        tracks = gt.build_tracks(fixes.sample(frac=1, random_state=0))
    assert tracks.kind.tolist() == ["tug", "cargo"]
    assert "late" not in tracks
    assert "commonest value in each trip: kind." in caplog.text
    assert "sums them up): late." in caplog.text


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_gap": 300}, "max_gap must .* unit"),
        ({"max_gap": "300"}, "max_gap must .* unit"),
        ({"stops": "soon"}, "stops must"),
        ({"stops": "-5min"}, "stops must"),
        ({"max_speed": 0}, "max_speed must"),
        ({"id": "ship"}, "no column 'ship'"),
        ({"aggregate": {"x": "mean"}}, "no column 'x'"),
        ({"aggregate": {"name": "mean"}}, "'name' .* has no mean"),
        ({"aggregate": {"name": "best"}}, "must be one of"),
        ({"aggregate": ["name"]}, "aggregate must"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(gt.GeotrajError, match=message):
        gt.build_tracks(layer(steady(3), name="a"), **options)


def test_lines_are_not_fixes():
    with pytest.raises(gt.GeotrajError, match="needs points"):
        gt.build_tracks(gt.build_tracks(layer(steady())))


def test_progress_can_cancel(untidy):
    def cancel(fraction, step):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        gt.build_tracks(untidy, progress=cancel)


def test_labels_tracks_and_stops_agree(untidy):
    fixes = untidy.set_axis(["row"] * len(untidy))
    before = fixes.copy()
    tracks, labels, stops = (call(fixes) for call in ALL_THREE)
    assert_geodataframe_equal(fixes, before)
    assert labels.index.equals(fixes.index)
    assert (labels.reason.isna() == (labels.track_id >= 0)).all()
    kept = labels[labels.track_id >= 0].sort_values(["track_id", "time"])
    assert np.array_equal(kept.get_coordinates(), tracks.get_coordinates())
    assert kept.groupby("track_id").size().tolist() == tracks.n_fixes.tolist()
    for fix in labels[labels.reason == "stop"].itertuples():
        own = stops[stops.mover == fix.mmsi]
        assert ((own.t_start <= fix.time) & (fix.time <= own.t_end)).sum() == 1
    assert list(gt.label_fixes(labels).columns) == list(labels.columns)


@pytest.mark.parametrize("call", ALL_THREE)
def test_a_table_with_coordinates_gives_the_same(untidy, call):
    bare = Fixes(Fixes.of(untidy).table, Fixes.of(untidy).xy, untidy.crs)
    assert_geodataframe_equal(call(bare), call(untidy), check_like=True)


@pytest.mark.parametrize("batch", [1, 500])
def test_row_order_and_batches_do_not_matter(untidy, batch, monkeypatch):
    expected = gt.build_tracks(untidy, aggregate={"sog": "sum"})
    monkeypatch.setattr(stages, "BATCH", batch)
    shuffled = untidy.sample(frac=1, random_state=batch)
    pd.testing.assert_frame_equal(
        gt.build_tracks(shuffled, aggregate={"sog": "sum"}), expected, check_exact=True
    )


@pytest.mark.parametrize("crs", [3857, 32631, "+proj=laea +lat_0=45 +lon_0=3 +units=ft"])
def test_any_crs_gives_the_same_trips(untidy, crs):
    expected, tracks = gt.build_tracks(untidy), gt.build_tracks(untidy.to_crs(crs))
    assert tracks.n_fixes.tolist() == expected.n_fixes.tolist()
    assert tracks["length"].tolist() == pytest.approx(expected["length"].tolist(), rel=1e-3)
    assert tracks.crs == crs


def test_a_stop_on_the_date_line():
    ferry = layer(
        timetable(np.random.default_rng(0), shuttle(3000, 5, 900, 2), 60, 5),
        origin=(-3000, 0),
        crs="+proj=aeqd +lon_0=180",
    ).to_crs(4326)
    assert gt.build_tracks(ferry)["length"].tolist() == pytest.approx([3000, 3000], rel=0.02)
    assert gt.find_stops(ferry).geometry.x.abs().tolist() == pytest.approx([180], abs=1e-4)


FIX = st.tuples(st.integers(0, 2), st.integers(0, 25), st.sampled_from([0, 1, 90, 400, 9000, 3e5]))


@given(st.lists(FIX, min_size=1, max_size=60, unique_by=lambda fix: fix[:2]), st.integers(1, 5))
def test_the_gap_rule_equals_a_plain_loop(rows, minutes):
    expected = []
    for mover, minute, x in sorted(rows):
        if not expected or expected[-1][-1][0] != mover or minute - expected[-1][-1][1] > minutes:
            expected.append([])
        expected[-1].append((mover, minute, x))
    movers, times, x = np.array(rows).T
    fixes = layer((times * 60, x), mmsi=movers)
    tracks = gt.build_tracks(fixes, id="mmsi", max_gap=f"{minutes}min", stops=None, max_speed=None)
    assert [eastings(line) for line in tracks.geometry] == [
        [x for *_, x in trip] for trip in expected if len(trip) > 1
    ]


@given(
    st.lists(FIX, min_size=1, max_size=80),
    st.sampled_from(["auto", 2, 50]),
    st.sampled_from([UTM, None]),
)
def test_any_fixes_give_sound_tracks(rows, max_speed, crs):
    movers, times, x = np.array(rows).T
    fixes = layer((times**2 * 20, x), mmsi=movers, crs=crs)
    labels = gt.label_fixes(fixes, id="mmsi", max_speed=max_speed)
    backwards = gt.build_tracks(fixes[::-1], id="mmsi", max_speed=max_speed)
    assert_geodataframe_equal(backwards, gt.build_tracks(fixes, id="mmsi", max_speed=max_speed))
    for _, trip in labels[labels.track_id >= 0].sort_values("time").groupby("track_id"):
        seconds = trip["time"].diff().dt.total_seconds()[1:]
        assert trip.mmsi.nunique() == 1
        assert (seconds > 0).all()
        if max_speed != "auto":
            assert (gpd.GeoSeries(trip.geometry).x.diff().abs()[1:] <= max_speed * seconds).all()
