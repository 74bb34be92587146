"""Each option of mine_routes: a given value wins, and a bad one is refused."""

import numpy as np
import pandas as pd
import pytest
import shapely

import geotraj as gt
from tests.routes.scenes import (
    METHODS,
    PORTS,
    QUICK_METHODS,
    UTM,
    bundle,
    from_zero,
    layer,
    mined,
    on_globe,
    parallel,
    ports_scene,
    strays,
)

pytestmark = pytest.mark.filterwarnings("error", "ignore:Conversion of an array")
LEGS = [("west", "east"), ("east", "north"), ("north", "west")]


@pytest.fixture(params=QUICK_METHODS.values(), ids=QUICK_METHODS)
def method(request):
    return request.param


def ports(radius=800):
    areas = shapely.buffer(shapely.points(list(PORTS.values())), radius)
    return layer(areas, code=["W", "E", "N"], name=list(PORTS))


def legs(frame):
    return list(zip(frame["from_name"], frame["to_name"], strict=True))


@pytest.mark.parametrize("method", METHODS)
def test_the_chosen_values_are_all_there(method):
    chosen = mined(ports_scene(), method=method).parameters
    assert (chosen["method"], chosen["k"], chosen["min_tracks"]) == (method, 3, 5)
    assert chosen["resample"] > 0
    for name in "tolerance", "eps", "min_samples":
        assert chosen[name] > 0 if method == "classic" else chosen[name] is None


def test_the_chosen_values_repeat_a_classic_run():
    first = mined(ports_scene(), method="classic")
    pd.testing.assert_frame_equal(mined(ports_scene(), **first.parameters).tracks, first.tracks)


@pytest.mark.parametrize(
    "given",
    [
        {"eps": 700.0},
        {"tolerance": 0},
        {"tolerance": 900.0},
        {"min_samples": 1},
        {"eps": np.float32(500), "tolerance": 1000, "min_samples": np.int64(25)},
    ],
    ids=str,
)
def test_given_values_make_the_regions(given, method):
    found = mined(ports_scene(), **method, **given)
    assert {name: found.parameters[name] for name in given} == given
    used = {name: found.parameters[name] for name in ("tolerance", "eps", "min_samples")}
    expected = gt.find_regions(ports_scene(), **used)
    assert sorted(found.regions.area) == pytest.approx(sorted(expected.area))


def test_with_no_region_only_the_classic_method_loses_its_routes():
    classic = mined(ports_scene(), method="classic", eps=1e-3)
    assert set(classic.tracks["fate"]) == {"no_region"}
    assert "eps=" in classic.summary()
    adaptive = mined(ports_scene(), eps=1e-3)
    assert adaptive.tracks["route"].equals(adaptive.tracks["truth"])
    assert not adaptive.tracks["core"].any()


@pytest.mark.parametrize("k", [1, 2, 3, 4, 9])
@pytest.mark.parametrize("place", [lambda frame: frame, on_globe], ids=["plane", "globe"])
def test_k_is_the_number_of_routes(k, place):
    found = mined(place(ports_scene()), k=k)
    assert len(found.routes) == found.parameters["k"] == k
    if k >= 3:
        on = found.tracks[found.tracks["route"] >= 0]
        assert on.groupby("route")["truth"].nunique().eq(1).all()
        assert len(on) >= 85


@pytest.mark.parametrize("k", [1, 3, 30])
def test_k_forces_routes_on_clutter(k):
    assert len(mined(layer(strays(30)), k=k).routes) == k


def test_k_beyond_the_distinct_tracks_gives_those_there_are(method):
    found = mined(layer(parallel([0] * 8 + [500] * 6)), **method, k=4)
    assert found.routes["n_tracks"].tolist() == [8, 6]


@pytest.mark.parametrize(
    ("least", "n_routes"), [(2, 3), (20, 3), (21, 2), (40, 1), (41, 0), (10**9, 0)]
)
def test_min_tracks_is_the_smallest_route(least, n_routes):
    found = mined(ports_scene(), min_tracks=least)
    truth = found.tracks["truth"]
    assert found.tracks["route"].equals(truth.where(truth < n_routes, -1))
    assert (found.tracks["fate"][truth >= n_routes] == "too_few").all()


@pytest.mark.parametrize("least", [1, 2, 3, 4])
def test_a_low_min_tracks_finds_a_rare_route(least):
    rare = bundle([(0, -30_000), (15_000, -30_000)], max(2, least))
    tracks = layer([*ports_scene().geometry, *rare])
    assert (mined(tracks).tracks["route"][102:] == -1).all()
    found = mined(tracks, min_tracks=least)
    assert found.routes["n_tracks"].tolist()[:4] == [40, 30, 20, len(rare)]


def test_a_track_alone_is_no_bundle():
    assert mined(layer(parallel([0])), min_tracks=1).tracks["fate"].tolist() == ["isolated"]


@pytest.mark.parametrize("n", [2, 3])
def test_so_few_tracks_are_a_route_if_min_tracks_allows(n):
    found = mined(layer(bundle([(0, 0), (9000, 0)], n)), min_tracks=n)
    assert found.routes["n_tracks"].tolist() == [n]


@pytest.mark.parametrize("resample", [2, 3, 7, 9, 100])
@pytest.mark.parametrize("metric", ["dtw", "frechet"])
def test_any_metric_and_count_find_plain_routes(resample, metric, method):
    found = mined(ports_scene(), **method | {"metric": metric, "resample": resample})
    described = found.routes[["metric", "resample"]].drop_duplicates().to_numpy().tolist()
    assert described == [[metric, resample]]
    assert len(found.routes) == 3
    on = found.tracks[found.tracks["route"] >= 0]
    assert on["route"].equals(on["truth"])


def test_two_points_leave_nothing_of_a_loop(method):
    loops = [shapely.LineString([(0, y), (900, y), (900, 900), (0, y)]) for y in range(20)]
    found = mined(on_globe(layer(loops)), **method | {"resample": 2, "k": 1})
    assert "no length once resampled" in found.summary(lanes=False).splitlines()[0]


def test_frechet_sees_a_spike_that_dtw_averages_away():
    spike = shapely.LineString([(0, 0), (4700, 0), (5000, 400), (5300, 0), (10_000, 0)])
    tracks = layer([*bundle([(0, 0), (10_000, 0)], 40, 20), spike])
    dtw, frechet = (mined(tracks, metric=name).tracks["dist"] for name in ("dtw", "frechet"))
    assert dtw.iloc[-1] < 120
    assert frechet.iloc[-1] > 280


@pytest.mark.parametrize(
    "areas",
    [
        on_globe(ports()),
        on_globe(ports()).to_crs(3857),
        on_globe(ports()).rename_geometry("outline").set_axis([5, 5, 2]),
        on_globe(ports()).rename(columns={"name": "PORT_NAME"}),
        on_globe(ports()).rename(columns={"name": "port"}).drop(columns="code"),
        on_globe(ports()).astype({"name": "category"}),
        on_globe(ports()).set_index("name").geometry,
        on_globe(ports()).set_index("name"),
        on_globe(ports()).set_index("name", drop=False),
        on_globe(ports()).assign(region="Baltic", n_ends=1),
        on_globe(ports()).force_3d().set_axis(list(PORTS)),
    ],
    ids=[
        "lon/lat", "Mercator", "renamed", "PORT_NAME", "text", "category", "series", "index",
        "index and column", "clashes", "Z",
    ],
)  # fmt: skip
def test_own_regions_carry_their_names(areas, method):
    before = areas.copy()
    found = mined(on_globe(ports_scene()).to_crs(UTM), **method, regions=areas)
    assert legs(found.routes) == legs(found.flows) == LEGS
    assert found.flows["n_tracks"].tolist() == [40, 30, 20]
    assert found.regions["name"].tolist() == list(PORTS)
    assert found.regions.geom_equals_exact(areas.to_crs(UTM), 1e-6, align=False).all()
    assert "north" in found.summary()
    assert areas.equals(before)


def test_own_regions_keep_their_columns():
    regions = mined(ports_scene(), regions=ports().assign(region="Baltic")).regions
    assert regions["code"].tolist() == ["W", "E", "N"]
    assert regions["region_in"].eq("Baltic").all()


def test_found_regions_can_be_given_back(method):
    first = mined(ports_scene(), **method)
    again = mined(ports_scene(), **method, regions=first.regions)
    assert again.flows.iloc[:, :-1].equals(first.flows.iloc[:, :-1])
    assert set(again.regions.columns) - set(first.regions.columns) == set()


def test_an_end_lies_in_the_smallest_region_that_holds_it(method):
    sea = layer([shapely.box(-30_000, -30_000, 30_000, 30_000)], name=["sea"])
    found = mined(ports_scene(), **method, regions=pd.concat([sea, ports()]))
    assert legs(found.routes)[:3] == LEGS
    assert ("sea", "sea") in legs(found.flows)


@pytest.mark.parametrize("turn", ["tracks", "regions"])
def test_either_layer_may_count_longitudes_from_zero(turn):
    layers = {"tracks": on_globe(ports_scene(), -100, 30), "regions": on_globe(ports(), -100, 30)}
    layers[turn] = from_zero(layers[turn])
    found = mined(layers["tracks"], regions=layers["regions"])
    assert legs(found.routes) == LEGS
    assert found.regions.intersects(found.routes.union_all()).all()


@pytest.mark.parametrize("crs", [4326, 32660])
def test_a_region_may_lie_across_180(crs, method):
    areas = on_globe(ports(), 180.0898, 0).to_crs(crs)
    found = mined(on_globe(ports_scene(), 180.0898, 0), **method, regions=areas)
    assert legs(found.routes) == LEGS
    assert found.flows["n_tracks"].tolist() == [40, 30, 20]
    for drawn in found.regions, found.flows:
        assert (drawn.explode().bounds.eval("maxx - minx") < 1).all()
    assert gt.features(found.flows.explode())["length"].sum() < 55_000


def test_odd_regions_keep_their_rows(method):
    bow_tie = shapely.Polygon([(0, 0), (9, 9), (9, 0), (0, 9)])
    odd = layer([None, shapely.Polygon(), bow_tie], name=["missing", None, "crossed"])
    for place in (lambda frame: frame), on_globe:
        areas = place(pd.concat([odd, ports()]))
        found = mined(place(ports_scene()), **method, regions=areas)
        assert found.regions["n_starts"].tolist() == [0, 0, 0, 40, 30, 20]
        assert legs(found.routes) == LEGS


@pytest.mark.parametrize(
    "areas", [ports()[:0], ports()[:1], ports(1e-3)], ids=["none", "one", "tiny"]
)
def test_own_regions_never_decide_a_default_route(areas):
    found = mined(ports_scene(), regions=areas)
    assert found.tracks["route"].equals(found.tracks["truth"])
    assert found.flows.empty
    classic = mined(ports_scene(), regions=areas, method="classic")
    assert classic.routes.empty
    assert "regions=" in classic.summary()


def test_own_regions_with_no_tracks(method):
    found = mined(on_globe(ports_scene()[:0]), **method, regions=on_globe(ports()))
    assert found.regions["n_starts"].tolist() == [0, 0, 0]


@pytest.mark.parametrize(
    "values",
    [
        pd.Series(["cargo", "tanker"]),
        pd.Series(["cargo", None]),
        pd.Series([70, np.nan]),
        pd.Series([70, None], dtype="Int64"),
        pd.Series([True, False]),
        pd.Series(pd.Categorical(["cargo", None], categories=["unused", "cargo"])),
        pd.Series(pd.to_datetime(["2024-01-01", "2024-07-01"], utc=True)),
        pd.Series([7, "seven"]),
    ],
    ids=["text", "missing", "NaN", "Int64", "bool", "category", "dates", "mixed"],
)
def test_by_mines_each_value_apart(values, method):
    parts = [ports_scene(), ports_scene(seed=1)[:70]]
    tracks = pd.concat(parts).assign(kind=values.repeat([102, 70]).array)
    found = mined(tracks, **method, by="kind")
    assert len(found.routes) == 5
    for part, rows in zip(parts, (slice(102), slice(102, None)), strict=True):
        alone = gt.mine_routes(part, **method).tracks["route"]
        route = found.tracks["route"].iloc[rows]
        assert (route < 0).equals(alone < 0)
        assert route.factorize()[0].tolist() == alone.factorize()[0].tolist()
        assert found.routes["kind"][route[route >= 0]].nunique(dropna=False) == 1
    assert found.routes["kind"].dtype == values.dtype


@pytest.mark.parametrize("name", ["route", "length", "by", "tracks", "Width"])
def test_by_may_have_the_name_of_a_result_column(name, method):
    found = mined(ports_scene().assign(**{name: "ship"}), **method, by=name)
    assert found.routes["n_tracks"].sum() >= 75
    assert f"by {name}" in found.summary()
    assert len({column.lower() for column in found.routes}) == found.routes.shape[1]


def test_by_with_a_value_for_each_track_finds_nothing(method):
    assert mined(ports_scene().assign(trip=range(102)), **method, by="trip").routes.empty


def test_a_rare_value_does_not_stop_k_for_the_others(method):
    tracks = ports_scene().assign(kind=["ship"] * 100 + ["raft"] * 2)
    found = mined(tracks, **method, by="kind", k=3)
    assert found.routes["kind"].tolist() == ["ship"] * 3


@pytest.mark.parametrize("filter_method", ["iqr", "pam", "subclu"])
def test_filter_columns_remove_the_odd_and_say_so(filter_method, method):
    speed, draught = np.random.default_rng(0).uniform((9, 4), (11, 5), (102, 2)).T
    speed[[3, 50]], speed[7] = 60, np.nan
    tracks = ports_scene().assign(speed=speed, draught=draught, flag=1)
    plain = mined(tracks, **method).tracks
    columns = ["speed", "draught", "flag"]
    found = mined(tracks, **method, filter_columns=columns, filter_method=filter_method)
    removed = found.tracks["fate"] == f"filter_{filter_method}"
    assert plain["route"][[3, 50]].ge(0).all()
    assert removed[[3, 50]].all()
    assert removed.sum() <= 6
    assert found.tracks["route"][7] == plain["route"][7]
    assert f"filter_{filter_method}" in found.summary()


def test_the_default_judges_attributes_within_each_route():
    tracks = ports_scene()
    tracks["speed"] = np.where(tracks["truth"] == 2, 30.0, 10.0)
    assert mined(tracks, filter_columns="speed").tracks["route"].equals(tracks["truth"])


def test_a_route_that_the_filter_thins_still_needs_min_tracks(method):
    tracks = ports_scene().assign(speed=10.0)
    tracks.loc[[70, 71], "speed"] = 90
    found = mined(tracks, **method, filter_columns="speed", min_tracks=19)
    assert len(found.routes) == 2


def test_a_removed_track_is_no_routes_line(method):
    tracks = ports_scene()
    medoids = tracks.geometry.isin(mined(tracks, **method).routes.geometry)
    found = mined(tracks.assign(speed=10.0 + 80 * medoids), **method, filter_columns="speed")
    assert (found.tracks["route"][medoids] == -1).all()
    assert not found.routes.geometry.isin(tracks.geometry[medoids]).any()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "quick"}, "'adaptive', 'classic'"),
        ({"metric": "l2"}, "'dtw', 'frechet'"),
        ({"filter_method": "mad"}, "'iqr', 'pam', 'subclu'"),
        *(({"eps": bad}, "eps must") for bad in (0, -1, np.nan, np.inf, "5", True)),
        ({"tolerance": -1}, "tolerance must"),
        *(({"min_samples": bad}, "min_samples must") for bad in (0, 2.5)),
        *(({"k": bad}, "k must") for bad in (0, 1.5, "auto", 103)),
        *(({"min_tracks": bad}, "min_tracks must") for bad in (0, None)),
        *(({"resample": bad}, "resample must") for bad in (0, 1, 10**6, "many", 8.5)),
        ({"by": "flag"}, "no column 'flag'"),
        ({"by": ["truth"]}, "one column"),
        ({"by": "tags"}, "tags"),
        ({"by": "geometry"}, "geometry"),
        ({"filter_columns": ["truth", "flag"]}, "no column 'flag'"),
        ({"filter_columns": 5}, "no column 5"),
        ({"filter_columns": "name"}, "name"),
        ({"regions": "ports.shp"}, "regions="),
        ({"regions": layer(parallel([0]))}, "must hold polygons"),
        ({"regions": ports().set_crs(UTM)}, "CRS"),
    ],
    ids=lambda value: str(value)[:30] if isinstance(value, dict) else "",
)
def test_a_bad_option_is_refused_before_the_work(options, message):
    tracks, steps = ports_scene().assign(name="a", tags=[["x"]] * 102), []
    with pytest.raises(gt.GeotrajError, match=message) as caught:
        gt.mine_routes(tracks, progress=lambda _, step: steps.append(step), **options)
    assert "\n" not in str(caught.value)
    assert set(steps) <= {"Resampling"}


class Cancelled(Exception):
    pass


@pytest.mark.parametrize(
    "call",
    [
        lambda progress: gt.mine_routes(ports_scene(), progress=progress).tracks,
        lambda progress: (
            gt.mine_routes(ports_scene(), **QUICK_METHODS["classic"], progress=progress).tracks
        ),
        lambda progress: gt.find_regions(ports_scene(), progress=progress),
        lambda progress: gt.match_routes(
            ports_scene(), gt.mine_routes(ports_scene()), progress=progress
        ),
    ],
    ids=[*METHODS, "regions", "matching"],
)
def test_progress_is_told_and_may_cancel_at_any_step(call, capsys):
    told = []
    first = call(lambda fraction, step: told.append((fraction, step)))
    steps = {step for _, step in told}
    assert len(steps) >= 2
    assert all(0 <= fraction <= 1 for fraction, _ in told)
    for last in steps:

        def cancel(fraction, step, last=last):
            if step == last:
                raise Cancelled

        with pytest.raises(Cancelled):
            call(cancel)
    pd.testing.assert_frame_equal(call(None), first)
    assert capsys.readouterr() == ("", "")
