"""Output appears whole or not at all, and never in place of an input."""

import gzip
import os
import signal
import sqlite3
import subprocess
import sys
import warnings
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, nullcontext
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pyogrio
import pytest
import shapely

import geotraj as gt
from geotraj.core import checks
from geotraj.core.progress import reporting
from geotraj.io import archives, geopackage
from geotraj.io.staging import whole_file
from geotraj.io.writing import check_output, write_layers

FORMATS = ["gpkg", "shp", "geojson", "parquet", "fgb", "csv"]
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and limits")


def lines(n, crs=4326):
    shapes = shapely.linestrings(np.random.default_rng(n).uniform(0, 9, (n, 5, 2)))
    return gpd.GeoDataFrame({"n": range(n)}, geometry=shapes, crs=crs)


def result(n_routes=1, n_tracks=2, **others):
    """Layers with the columns that the first release gave them."""
    routes = lines(n_routes).assign(route=0, n_tracks=5, silhouette=0.5, version=1)
    tracks = lines(n_tracks).assign(route=0, core=True, fate="core", silhouette=0.5)
    return {"routes": routes, "tracks": tracks, **others}


def contents(folder):
    return {path.name: path.is_file() and path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize("ending", FORMATS)
def test_cancelling_between_layers_changes_nothing(tmp_path, ending):
    def cancel(fraction, step):
        if fraction > 0:
            raise KeyboardInterrupt

    write_layers(result(), tmp_path / f"a.{ending}")
    before = contents(tmp_path)
    with pytest.raises(KeyboardInterrupt), reporting(cancel):
        write_layers(result(3, 4), tmp_path / f"a.{ending}")
    assert contents(tmp_path) == before


@posix_only
@pytest.mark.parametrize("ending", FORMATS)
@pytest.mark.parametrize("share", [0.3, 0.9999])
def test_running_out_of_room_changes_nothing(tmp_path, ending, share):
    import resource

    gt.write(lines(3000), path := tmp_path / f"a.{ending}")
    room = int(path.stat().st_size * share)
    path.unlink()
    gt.write(lines(2), path)
    before, limits = contents(tmp_path), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        with pytest.raises(gt.GeotrajError, match="nothing was changed"):
            gt.write(lines(3000), path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert contents(tmp_path) == before


@posix_only
def test_a_kill_leaves_the_earlier_file(tmp_path):
    (path := tmp_path / "a.html").write_text("earlier")
    script = (
        "import os, sys\nfrom geotraj.io.staging import whole_file\n"
        "with whole_file(sys.argv[1]) as new:\n new.write_text('half')\n os.kill(os.getpid(), 9)"
    )
    assert subprocess.run([sys.executable, "-c", script, path]).returncode == -9
    assert path.read_text() == "earlier"
    assert [file.name for file in tmp_path.iterdir() if file.name[0] != "."] == ["a.html"]


@pytest.mark.parametrize("failing", [2, 7, 10])
def test_a_failure_among_the_parts_puts_the_old_ones_back(tmp_path, monkeypatch, failing):
    gt.write(lines(2), tmp_path / "a.shp")
    before, replace, calls = contents(tmp_path), Path.replace, []

    def flaky(source, target):
        calls.append(source)
        if len(calls) == failing:
            raise PermissionError(13, "In use")
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", flaky)
    with pytest.raises(gt.GeotrajError, match="In use"):
        gt.write(lines(3), tmp_path / "a.shp")
    assert contents(tmp_path) == before


def test_ctrl_c_waits_until_all_parts_are_in_place(tmp_path, monkeypatch):
    replace = Path.replace

    def interrupted(source, target):
        signal.raise_signal(signal.SIGINT)
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", interrupted)
    with pytest.raises(KeyboardInterrupt):
        gt.write(lines(3), tmp_path / "a.shp")
    assert gt.read(tmp_path / "a.shp").n.tolist() == [0, 1, 2]


def test_stale_parts_of_a_shapefile_go(tmp_path):
    gt.write(lines(2), tmp_path / "a.shp")
    (tmp_path / "a.qix").write_text("an index of the old rows")
    (tmp_path / "a.qml").write_text("the user's style")
    gt.write(lines(3, crs=None), tmp_path / "a.shp")
    assert set(contents(tmp_path)) == {"a.shp", "a.shx", "a.dbf", "a.cpg", "a.qml"}


@pytest.mark.parametrize("is_open", [False, True])
def test_other_layers_of_a_geopackage_survive(tmp_path, is_open):
    write_layers(result(mine=lines(5)), path := tmp_path / "a.gpkg")
    with closing(sqlite3.connect(path)) as other_program:
        other_program.execute(f"PRAGMA journal_mode={'WAL' if is_open else 'DELETE'}")
        other_program.executescript("CREATE TABLE notes (text); INSERT INTO notes VALUES ('kept')")
        if not is_open:
            other_program.close()
        assert write_layers(result(2, 3), path) == [path]
    counts = [pyogrio.read_info(path, name)["features"] for name in ("mine", "routes", "tracks")]
    assert counts == [5, 2, 3]
    with closing(sqlite3.connect(path)) as database:
        assert database.execute("SELECT * FROM notes").fetchall() == [("kept",)]
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def test_a_one_layer_format_gets_a_file_for_each(tmp_path):
    paths = write_layers(result(), tmp_path / "out.fgb")
    assert [(path.name, len(gt.read(path))) for path in paths] == [
        ("out.fgb", 1),
        ("out_tracks.fgb", 2),
    ]


@posix_only
def test_links_and_permissions_are_kept(tmp_path):
    (real := tmp_path / "real.html").write_text("old")
    real.chmod(0o640)
    (link := tmp_path / "link.html").symlink_to(real)
    with whole_file(link) as new:
        new.write_text("new")
    assert link.is_symlink() and (real.read_text(), real.stat().st_mode & 0o777) == ("new", 0o640)


@posix_only
@pytest.mark.parametrize(
    ("output", "cause"),
    [
        ("a.docx", r"\.gpkg, \.shp"),
        ("nowhere/a.gpkg", "no folder"),
        ("folder.gpkg", "is a folder"),
        ("in_tracks.csv", "overwrite the input"),
        ("folder.gpkg/../in_tracks.csv", "overwrite the input"),
        ("in.csv", "overwrite the input"),
        ("soft.csv", "overwrite the input"),
        ("hard.csv", "overwrite the input"),
    ],
)
def test_outputs_refused_before_the_work(tmp_path, output, cause):
    (source := tmp_path / "in_tracks.csv").write_text("lon,lat\n1,2\n")
    (tmp_path / "folder.gpkg").mkdir()
    (tmp_path / "soft.csv").symlink_to(source)
    (tmp_path / "hard.csv").hardlink_to(source)
    check_output(tmp_path / "in.gpkg", tmp_path / "in*.csv", ["routes", "tracks"])
    with pytest.raises(gt.GeotrajError, match=cause):
        check_output(tmp_path / output, tmp_path / "in*.csv", ["routes", "tracks"])


@pytest.mark.parametrize("ending", ["csv", "parquet", "gpkg"])
def test_a_file_too_large_for_memory_is_refused(tmp_path, monkeypatch, ending):
    gt.write(lines(3000), path := tmp_path / f"a.{ending}")
    monkeypatch.setattr(checks, "_ALWAYS_FITS", 0)
    monkeypatch.setattr(checks, "free_memory", lambda: 1000)
    with pytest.raises(gt.GeotrajError, match=r"needs .* GB.*Dask"):
        gt.read(path)


@pytest.mark.parametrize("ending", FORMATS[1:])
def test_the_users_own_file_beside_the_output_is_not_replaced(tmp_path, ending):
    gt.write(lines(3).assign(route=1), tmp_path / f"x_tracks.{ending}")
    before = contents(tmp_path)
    with pytest.raises(gt.GeotrajError, match=r"x_tracks.*not an earlier result"):
        check_output(tmp_path / f"x.{ending}", layers=["routes", "tracks"])
    with pytest.raises(gt.GeotrajError, match="not an earlier result"):
        write_layers(result(), tmp_path / f"x.{ending}")
    assert contents(tmp_path) == before


def test_a_lone_part_of_a_shapefile_is_the_users_too(tmp_path):
    (tmp_path / "x_tracks.dbf").write_text("theirs")
    with pytest.raises(gt.GeotrajError, match="not an earlier result"):
        write_layers(result(), tmp_path / "x.shp")


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [("regions", ["routes", "regions"]), ("Tracks", ["routes", "tracks"]), ("w", ["stops"])],
)
def test_the_users_own_layer_is_not_replaced(tmp_path, theirs, ours):
    gt.write(lines(3).assign(owner="me"), path := tmp_path / "w.gpkg", layer=theirs)
    before = contents(tmp_path)
    with pytest.raises(gt.GeotrajError, match="not an earlier result"):
        check_output(path, layers=ours)
    with pytest.raises(gt.GeotrajError, match="not an earlier result"):
        write_layers(dict.fromkeys(ours, lines(1)), path)
    assert contents(tmp_path) == before


def test_a_lone_result_with_no_columns_of_its_own(tmp_path):
    gt.write(lines(3).assign(owner="me"), theirs := tmp_path / "theirs.gpkg")
    with pytest.raises(gt.GeotrajError, match="not an earlier result"):
        write_layers({"thinned": lines(1)}, theirs)
    lines(3).to_file(earlier := tmp_path / "unmarked.gpkg")
    for frame in lines(1), lines(2).assign(more=1):
        write_layers({"thinned": frame}, earlier)
        assert len(gt.read(earlier)) == len(frame)


@pytest.mark.parametrize("ending", FORMATS)
@pytest.mark.parametrize("n_earlier", [0, 2])
def test_an_earlier_result_is_replaced_by_its_columns_alone(tmp_path, ending, n_earlier):
    path = tmp_path / f"x.{ending}"
    tracks = path if ending == "gpkg" else path.with_stem("x_tracks")
    gt.write(result(n_tracks=n_earlier)["tracks"], tracks, layer="tracks")
    write_layers(result(n_tracks=5), path)
    assert len(gt.read(tracks)) == 5


@pytest.mark.parametrize("ending", ["gpkg", "shp", "csv"])
def test_a_layer_that_a_rerun_leaves_out_goes_only_if_it_is_ours(tmp_path, ending):
    def names():
        if ending == "gpkg":
            return set(pyogrio.list_layers(path)[:, 0])
        return {file.stem.removeprefix("x_") for file in tmp_path.iterdir()}

    lanes = lines(1).assign(lane=0, from_node=0, to_node=1, n_tracks=5)
    write_layers(result(lanes=lanes, corridors=lines(1)), path := tmp_path / f"x.{ending}")
    assert {"lanes", "corridors"} <= names()
    write_layers(result(lanes=None, corridors=None, nodes=None), path)
    assert names() & {"lanes", "corridors", "tracks"} == {"corridors", "tracks"}


def test_a_geopackage_with_no_vector_layer_takes_one(tmp_path):
    gt.write(lines(1), path := tmp_path / "a.gpkg", layer="gone")
    geopackage.drop(path, "gone")
    gt.write(lines(2), path)
    assert pyogrio.list_layers(path)[:, 0].tolist() == ["a"]


def test_a_database_that_is_no_geopackage_is_kept(tmp_path):
    with closing(sqlite3.connect(path := tmp_path / "a.gpkg")) as database:
        database.executescript("CREATE TABLE notes (text); INSERT INTO notes VALUES ('kept')")
    before = contents(tmp_path)
    with pytest.raises(gt.GeotrajError, match="not a sound GeoPackage"):
        gt.write(lines(1), path)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("exists", [False, True])
def test_two_writes_that_overlap_are_both_kept(tmp_path, exists):
    def other_write(fraction, step):
        if fraction == 1 and not done:
            done.append(True)
            gt.write(lines(2), path, layer="theirs")

    done, path = [], tmp_path / "a.gpkg"
    if exists:
        gt.write(lines(1), path)
    with reporting(other_write):
        gt.write(lines(3), path, layer="ours")
    assert [len(gt.read(path, layer=name)) for name in ("theirs", "ours")] == [2, 3]


def test_processes_that_add_a_layer_each(tmp_path):
    script = (
        "import sys, pandas; from geotraj.io.writing import write; print(flush=True); input()\n"
        "write(pandas.DataFrame({'n': range(30000)}), sys.argv[1], layer=sys.argv[2])"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    runs = [
        subprocess.Popen([sys.executable, "-c", script, tmp_path / "a.gpkg", n], **pipes)
        for n in "pq"
    ]
    for run in runs:
        run.stdout.readline()
    for run in runs:
        run.stdin.write(b"\n")
        run.stdin.close()
    assert [run.wait() for run in runs] == [0, 0]
    assert sorted(pyogrio.list_layers(tmp_path / "a.gpkg")[:, 0]) == ["p", "q"]


@pytest.mark.parametrize("journal", ["DELETE", "WAL"])
@pytest.mark.parametrize("n_edits", [1, 9])
def test_an_edit_committed_during_the_write_is_kept(tmp_path, journal, n_edits):
    def edit(fraction, step):
        if fraction == 1 and len(made) < n_edits:
            made.append(other.execute("INSERT INTO notes VALUES ('kept')"))

    gt.write(lines(1), path := tmp_path / "a.gpkg")
    with closing(other := sqlite3.connect(path, isolation_level=None)), reporting(edit):
        other.executescript(f"PRAGMA journal_mode={journal}; CREATE TABLE notes (text)")
        made = []
        with pytest.raises(gt.GeotrajError, match="in use") if n_edits > 1 else nullcontext():
            gt.write(lines(3), path)
        assert other.execute("SELECT count(*) FROM notes").fetchall() == [(len(made),)]
        assert other.execute("SELECT count(*) FROM a").fetchall() == [(1 if n_edits > 1 else 3,)]


@posix_only
@pytest.mark.parametrize("ending", ["shp", "fgb"])
@pytest.mark.parametrize("n_rows", [30, 200])
def test_no_room_for_the_attributes(tmp_path, ending, n_rows):
    import resource

    gt.write(lines(2), path := tmp_path / f"a.{ending}")
    wordy = lines(n_rows).assign(**dict.fromkeys("abcd", "x" * 200))
    before, limits = contents(tmp_path), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10_240, limits[1]))
    try:
        with pytest.raises(gt.GeotrajError, match=r"nothing was changed.*disk"):
            gt.write(wordy, path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("frame", "layer", "cause"),
    [(pd.DataFrame(np.zeros((1, 2001))), "a", "1,998 columns"), (lines(1), "gpkg_a", "layer name")],
)
def test_a_failure_that_is_not_the_disks(tmp_path, frame, layer, cause):
    with pytest.raises(gt.GeotrajError, match=cause) as raised:
        gt.write(frame, tmp_path / "a.gpkg", layer=layer)
    assert "disk" not in str(raised.value) and not contents(tmp_path)


@posix_only
def test_the_hidden_folder_is_as_open_as_any_other(tmp_path):
    (plain := tmp_path / "plain").mkdir()
    with whole_file(tmp_path / "a.html") as new:
        assert new.parent.stat().st_mode == plain.stat().st_mode


@pytest.mark.parametrize(
    ("part", "n_bytes"), [("shp", 4096), ("shp", 20), ("shx", 512), ("dbf", 512)]
)
def test_a_shapefile_with_a_zeroed_tail(tmp_path, part, n_bytes):
    gt.write(lines(300), path := tmp_path / "a.shp")
    whole = path.with_suffix(f".{part}").read_bytes()
    path.with_suffix(f".{part}").write_bytes(whole[:-n_bytes] + bytes(n_bytes))
    with pytest.raises(gt.GeotrajError, match=rf"\.{part} part is blank at record [23]\d\d"):
        gt.read(path)


def test_a_csv_with_a_zeroed_block(tmp_path):
    rows = b"1,10.5,55.5\n" * 9000
    (tmp_path / "a.csv").write_bytes(b"id,lon,lat\n" + rows + bytes(4096) + rows)
    with pytest.raises(gt.GeotrajError, match="line 9002 has zero bytes"):
        gt.read(tmp_path / "a.csv")


@pytest.mark.parametrize("name", ["a.geojsonl", "a.json"])
@pytest.mark.parametrize("broken", [3, 10])
def test_geojson_in_lines_with_one_cut(tmp_path, name, broken):
    lines(10).to_file(path := tmp_path / name, driver="GeoJSONSeq")
    records = path.read_text().splitlines()
    assert len(gt.read(path)) == 10
    records[broken - 1] = records[broken - 1][:-30]
    path.write_text("\n".join(records))
    with pytest.raises(gt.GeotrajError, match=f"line {broken},"):
        gt.read(path)


@pytest.mark.parametrize("name", ["a.csv.gz", "a.gpkg.gz", "a.zip"])
def test_filler_that_unpacks_to_a_great_size(tmp_path, monkeypatch, name):
    monkeypatch.setattr(archives, "_ALWAYS_UNPACKED", 1 << 20)
    if name == "a.zip":
        with zipfile.ZipFile(tmp_path / name, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("a.csv", bytes(1 << 22))
    else:
        (tmp_path / name).write_bytes(gzip.compress(bytes(1 << 22)) * 4000)
    with pytest.raises(gt.GeotrajError, match="over 200 times its size"):
        gt.read(tmp_path / name)


def test_reading_from_many_threads_leaves_the_warning_filters(tmp_path):
    for ending in FORMATS:
        gt.write(lines(50), tmp_path / f"a.{ending}")
        gt.read(tmp_path / f"a.{ending}")
    before = list(warnings.filters)
    with ThreadPoolExecutor(6) as pool:
        frames = pool.map(gt.read, [tmp_path / f"a.{ending}" for ending in 8 * FORMATS])
        assert set(map(len, frames)) == {50}
    assert warnings.filters == before
