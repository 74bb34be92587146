"""The functions on Dask frames, against themselves on ordinary ones."""

import os
import signal
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import shapely
from geopandas import GeoDataFrame, GeoSeries

import geotraj as gt

dask_geopandas = pytest.importorskip("dask_geopandas")
import dask  # noqa: E402
import dask.dataframe as dd  # noqa: E402

from geotraj.distributed import mining, survey  # noqa: E402
from tests.distributed.scenes import (  # noqa: E402
    assert_same_layer,
    assert_same_result,
    cluster_of_two,
    fleet,
    plain_table,
)
from tests.tracks.scenes import layer, there_and_back, tour  # noqa: E402

CARRIED = {"kind": "first", "speed": "mean"}


@pytest.fixture(scope="module")
def two_workers():
    with cluster_of_two() as client:
        yield client


@pytest.fixture
def client(two_workers):
    with two_workers.as_current():
        yield two_workers


@pytest.fixture(scope="module")
def fixes():
    return fleet()


@pytest.fixture(scope="module")
def tracks(fixes):
    return gt.build_tracks(fixes, aggregate=CARRIED)


def cut(frame, *shares):
    """A Dask frame cut at these shares of the rows; a repeated share makes an empty partition."""
    edges = [0, *(int(share * len(frame)) for share in shares), len(frame)]
    parts = [frame.iloc[i:j] for i, j in zip(edges, edges[1:], strict=False)]  # noqa: RUF007
    with dask.config.set({"dataframe.convert-string": False}):
        return dd.from_delayed([dask.delayed(part) for part in parts], frame.iloc[:0])


def account(caplog):
    ours = ("geotraj.io", "geotraj.tracks")
    return [record.getMessage() for record in caplog.records if record.name.startswith(ours)]


def test_tracks_and_labels_are_the_same(client, fixes, tracks, caplog):
    messy = pd.concat([fixes, fixes.iloc[::50]]).sample(frac=1, random_state=0)
    messy["mmsi"] = messy["mmsi"].astype("Int64").mask(np.arange(len(messy)) % 97 == 0)
    messy.iloc[::89, messy.columns.get_loc("geometry")] = None
    spread = cut(messy, 0, 0.2, 0.2, 0.9)
    options = {"aggregate": {"sog": ["mean", "max"]}, "stops": "3min"}
    with caplog.at_level("INFO", "geotraj"):
        expected = gt.build_tracks(messy, **options)
        told = account(caplog)
        caplog.clear()
        built = spread.geotraj.build_tracks(**options)
        assert account(caplog) == told
    assert built.npartitions > 1
    assert_same_layer(built.compute(), expected)
    assert_same_layer(gt.label_fixes(spread).compute(), gt.label_fixes(messy))


def test_stops_are_the_same(client, fixes):
    ends = fixes.groupby("mmsi").tail(1)
    waits = [ends.assign(time=ends["time"] + pd.Timedelta(minutes=5 * i)) for i in range(1, 20)]
    moored = pd.concat([fixes, *waits], ignore_index=True)
    expected = gt.find_stops(moored)
    assert len(expected) >= 30
    assert_same_layer(gt.find_stops(cut(moored, 0.3, 0.6)).compute(), expected)


@pytest.mark.parametrize(
    "options", [{}, {"clip": (3.01, 45, 3.2, 46), "start": "2024-05-01 00:20"}]
)
def test_the_whole_fleet_votes_whatever_the_partitions(client, options):
    """Each bus turns once, so no partition could tell by itself that the end is shared."""
    rng = np.random.default_rng(0)
    calls = (there_and_back([(0, 0), (6000, 0)], 120 * (bus % 2), 2) for bus in range(8))
    buses = layer(*(tour(rng, own, 4, 30) for own in calls)).to_crs(4326)
    buses["kind"] = np.where(np.arange(len(buses)) == 30, "?", "bus")
    buses = buses.set_geometry(buses.force_3d(buses.index.to_numpy()))
    spread, expected = cut(buses, *np.arange(1, 8) / 8), gt.build_tracks(buses, **options)
    assert (len(expected), set(expected.kind), expected.has_z.all()) == (16, {"bus"}, True)
    assert_same_layer(gt.build_tracks(spread, **options).compute(), expected)
    assert_same_layer(gt.find_places(spread, **options), gt.find_places(buses, **options))
    assert_same_layer(gt.find_stops(spread, **options).compute(), gt.find_stops(buses, **options))


@pytest.mark.parametrize("shares", [(), (0, 0.01, 0.5, 0.5, 0.7, 1)])
def test_routes_do_not_depend_on_the_partitions(client, fixes, tracks, shares):
    expected = gt.mine_routes(tracks)
    assert len(expected.routes) >= 6
    built = gt.build_tracks(cut(fixes, *shares), aggregate=CARRIED)
    assert_same_result(built.geotraj.mine_routes(), expected)


PORTS = GeoDataFrame(
    {"name": ["west", "east"]},
    geometry=[shapely.box(-31, 44, -30.4, 46), shapely.box(-29.6, 44, -29, 46)],
    crs=4326,
)


@pytest.mark.parametrize(
    "options",
    [
        {"method": "classic", "resample": 16},
        {"by": "kind", "filter_columns": ["speed"]},
        {"regions": PORTS, "k": 3, "metric": "frechet"},
    ],
    ids=["classic", "by", "regions"],
)
def test_every_way_of_mining_is_the_same(client, tracks, options):
    odd = tracks.set_axis([f"t{i % 50}" for i in range(len(tracks))]).rename_geometry("line")
    odd.iloc[:2, odd.columns.get_loc("line")] = [None, shapely.LineString()]
    found = gt.mine_routes(cut(odd, 0, 0.4, 0.4), **options)
    assert_same_result(found, gt.mine_routes(odd, **options))


def test_a_worker_that_is_killed_costs_only_time(client, fixes, tracks):
    waiting = ["Building tracks", "Finding bundles"]

    def kill_a_worker(fraction, step):
        if waiting and step == waiting[0] and fraction > 0:
            waiting.pop(0)
            held = client.has_what()
            busiest = max(held, key=lambda worker: len(held[worker]))
            os.kill(client.run(os.getpid, workers=[busiest])[busiest], signal.SIGKILL)

    before = set(client.nthreads())
    spread = cut(fixes, *np.linspace(0.1, 0.9, 7))
    built = gt.build_tracks(spread, aggregate=CARRIED, progress=kill_a_worker)
    found = gt.mine_routes(built, progress=kill_a_worker)
    client.wait_for_workers(2, timeout=60)
    assert not waiting
    assert set(client.nthreads()) != before
    assert_same_result(found, gt.mine_routes(tracks))


def test_progress_can_cancel_and_failures_are_plain(client, fixes):
    def cancel(fraction, step):
        if step == "Building tracks":
            raise InterruptedError

    with pytest.raises(InterruptedError):
        gt.build_tracks(cut(fixes, 0.5), progress=cancel)
    with pytest.raises(gt.GeotrajError, match=r"failed on Dask \(ZeroDivisionError"):
        gt.build_tracks(cut(fixes, 0.5), aggregate={"sog": lambda values: 1 // 0})
    with pytest.raises(gt.GeotrajError, match="needs lines, but row 0 is a Point"):
        gt.mine_routes(cut(fixes.head(10)))


# The rest run on Dask's own scheduler.


def test_a_small_sample_settles_the_columns(fixes, monkeypatch):
    """Only one trip number is used twice, and the first day's dates could be month first."""
    monkeypatch.setattr(survey, "SAMPLE", 1)
    monkeypatch.setattr(survey, "LEAST_SHARE", 30)
    table = plain_table(fixes).sort_values(["mmsi", "time"], ignore_index=True)
    table["trip_id"] = np.arange(len(table)) // 100
    table.loc[len(table) - 300 : len(table) - 201, "trip_id"] = 1
    table["time"] = table["time"].dt.strftime("%d/%m/%Y %H:%M:%S")
    points = GeoDataFrame(table, geometry=GeoSeries.from_xy(table.lon, table.lat), crs=4326)
    by_day = table.sort_values("time")
    assert_same_layer(gt.build_tracks(cut(by_day, 0.05, 0.5)).compute(), gt.build_tracks(points))


def test_coordinate_columns_and_no_time(fixes):
    projected = fixes.drop(columns="time").to_crs(32626)
    table = plain_table(projected).rename(columns={"lon": "a", "lat": "b"})
    built = gt.build_tracks(dd.from_pandas(table, 3), x="a", y="b", crs=32626)
    assert_same_layer(built.compute(), gt.build_tracks(projected))


@pytest.mark.parametrize("crs", [4326, 32626])
def test_results_by_row_are_lazy_and_the_same(tracks, crs):
    lines = tracks.to_crs(crs)
    if crs == 32626:  # One far track takes all of them off the plane.
        lines.loc[0, "geometry"] = shapely.transform(lines.geometry[0], lambda xy: xy + 2e6)
    spread, routes = cut(lines, 0.3, 0.3), gt.mine_routes(tracks).routes
    assert_same_layer(gt.simplify(spread, 200).compute(), gt.simplify(lines, 200))
    assert gt.sinuosity(spread.geometry).compute().equals(gt.sinuosity(lines))
    assert gt.features(spread).compute().equals(gt.features(lines))
    assert gt.match_routes(spread, routes).compute().equals(gt.match_routes(lines, routes))


def test_nothing_at_all(fixes):
    built = gt.build_tracks(cut(fixes.head(0), 0.5))
    assert_same_result(gt.mine_routes(built), gt.mine_routes(gt.build_tracks(fixes.head(0))))


def test_a_large_result_holds_a_sample_and_saves_all(tracks, monkeypatch, tmp_path):
    monkeypatch.setattr(mining, "MOST_VERTICES", 2000)
    found, expected = gt.mine_routes(cut(tracks, 0.5, 0.5)), gt.mine_routes(tracks)
    drawn = found.tracks[found.tracks.geometry.notna()]
    assert len(drawn) < 50
    assert set(drawn["route"]) >= set(found.routes["route"])
    assert "sample" in found.to_html()
    assert_same_layer(found.dask_tracks.compute(), expected.tracks)
    files = found.to_file(tmp_path / "out.gpkg")
    assert sorted(files) == sorted(tmp_path.iterdir())
    saved = gt.read(tmp_path / "out_tracks.parquet")
    assert_same_layer(saved[expected.tracks.columns], expected.tracks)


def test_a_frame_is_written_whole_or_not_at_all(tracks, tmp_path):
    folder, spread = tmp_path / "t.parquet", cut(tracks, 0, 0.5)
    gt.write(spread, folder)
    with pytest.raises(ZeroDivisionError):
        gt.write(spread.map_partitions(lambda t: t.head(1 // len(t)), meta=tracks[:0]), folder)
    assert list(tmp_path.iterdir()) == [folder]
    assert_same_layer(gt.read(folder), tracks)
    (folder / "notes.txt").write_text("mine")
    with pytest.raises(gt.GeotrajError, match="holds other files"):
        gt.write(spread, folder)


def test_labels_refuse_rows_that_change_their_order(fixes):
    restless = cut(fixes).map_partitions(lambda part: part.sample(frac=1), meta=fixes[:0])
    with pytest.raises(gt.GeotrajError, match=r"persist\(\)"):
        gt.label_fixes(restless)


def test_other_functions_say_what_to_do(tracks):
    for function in gt.distance_matrix, gt.subclu, gt.find_outliers:
        with pytest.raises(gt.GeotrajError, match=r"compute\(\)"):
            function(cut(tracks))


def test_the_accessor_is_there_when_dask_is_imported_last():
    script = "import geotraj, dask_geopandas; dask_geopandas.GeoDataFrame.geotraj"
    subprocess.run([sys.executable, "-c", script], check=True)


def test_ordinary_frames_need_no_dask():
    script = (
        "import sys; sys.modules['dask_geopandas'] = None; import geotraj as gt; "
        "gt.datasets.three_routes().geotraj.sinuosity(); sys.exit('dask' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
