"""Output appears whole or not at all, and never in place of an input."""

import os
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import geopandas as gpd
import numpy as np
import pyogrio
import pytest
import shapely

import geotraj as gt
from geotraj.core import checks
from geotraj.core.progress import reporting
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
