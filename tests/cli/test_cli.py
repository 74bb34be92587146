import errno
import inspect
import os
import shlex
import signal
import subprocess
import sys
from operator import attrgetter

import click
import geopandas as gpd
import pandas as pd
import pytest
import shapely

import geotraj as gt
from geotraj import cli
from geotraj.cli import console
from geotraj.tools import running
from geotraj.tools.catalogue import TOOLS
from geotraj.tools.model import reword
from geotraj.tools.options import CUTTING, READING

FUNCTIONS = {
    "routes": "mine_routes",
    "tracks": "build_tracks",
    "stops": "find_stops",
    "simplify": "simplify",
    "features": "features",
    "regions": "find_regions",
    "dbscan": "dbscan",
    "subclu": "subclu",
    "outliers": "find_outliers",
    "match": "match_routes",
    "lanes": "find_lanes",
    "label": "label_fixes",
    "places": "find_places",
    "crossings": "crossings",
    "deviations": "find_deviations",
    "profile": "profile",
    "traffic": "RouteResult.traffic",
}


@pytest.mark.parametrize("tool", TOOLS.values(), ids=TOOLS)
def test_declarations_agree_with_the_functions(tool):
    own, building, corridors = (
        inspect.signature(function).parameters
        for function in (
            attrgetter(FUNCTIONS[tool.command])(gt),
            gt.build_tracks,
            gt.RouteResult.corridors,
        )
    )
    for option in tool.options:
        default = {**building, **corridors, **own}[option.name].default
        if default is not inspect.Parameter.empty:
            assert not option.required
            assert (option.default or "auto") == (default or "auto"), option.name
    declared = {item.name for item in (*tool.options, *tool.inputs)}
    assert set(list(own)[1:]) - declared <= {"progress", "options", "aggregate"}
    assert not tool.takes_fixes or {option.name for option in CUTTING} <= declared
    assert {option.name for option in READING} <= set(inspect.signature(gt.read).parameters)


@pytest.mark.parametrize("tool", TOOLS.values(), ids=TOOLS)
def test_the_examples_in_the_help_parse(tool, capsys):
    assert cli.run([tool.command, "--help"]) == 0
    shown, command = capsys.readouterr().out, cli.geotraj.commands[tool.command]
    for example in tool.examples:
        assert f"geotraj {tool.command} {example}" in shown
        assert isinstance(command.make_context("", shlex.split(example)), click.Context)


@pytest.mark.parametrize("arguments", [["--help"], ["routes", "--help"]])
def test_help_imports_none_of_the_stack(arguments):
    command = [sys.executable, "-X", "importtime", "-m", "geotraj", *arguments]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported = {line.rpartition("|")[2].strip() for line in printed.splitlines()}
    assert "click" in imported
    assert not imported & {"numpy", "pandas", "shapely", "numba", "pyarrow", "pyproj", "tqdm"}


@pytest.mark.parametrize("source", ["fixes.csv", "tracks.parquet"])
def test_routes_equal_the_librarys(geotraj, tracks, source):
    account = geotraj(f"routes {source} -o out.gpkg --min-tracks 6")
    found = gt.mine_routes(tracks, min_tracks=6)
    assert set(gpd.list_layers("out.gpkg").name) == {
        "routes",
        "tracks",
        "regions",
        "flows",
        "lanes",
    }
    written = gpd.read_file("out.gpkg", layer="tracks")
    assert written.route.tolist() == found.tracks.route.tolist()
    assert written.route.max() > 0
    assert found.summary().splitlines()[0] in account
    assert account.endswith("Wrote out.gpkg.\n")


def test_routes_with_report_picture_and_own_regions(geotraj, tracks, tmp_path):
    regions = gt.find_regions(tracks)
    names = [f"port {number}" for number in range(len(regions))]
    gpd.GeoDataFrame({"name": names}, geometry=regions.geometry.array).to_file("ports.gpkg")
    geotraj("routes fixes.csv -o out.shp --regions ports.gpkg --report r.html --plot r.png")
    assert set(gpd.read_file("out.shp").from_name) & set(names)
    assert (tmp_path / "r.png").read_bytes().startswith(b"\x89PNG")
    assert "port " in (tmp_path / "r.html").read_text("utf-8")


def test_routes_carries_the_columns_that_it_is_told_to_use(geotraj):
    table = pd.read_csv("fixes.csv")
    table.assign(knots=table.index % 7, shift=table.index // 6050).to_csv("more.csv", index=False)
    geotraj("routes more.csv -o out.gpkg --by shift --filter-columns knots,length")
    written = gpd.read_file("out.gpkg", layer="tracks")
    assert set(written["shift"]) == {0, 1}
    assert written.knots.between(2.5, 3.5).all()
    geotraj("match more.csv -o matched.gpkg --routes out.gpkg")
    assert gpd.read_file("matched.gpkg")["shift"].equals(written["shift"])


def test_match_finds_the_routes_layer(geotraj, tracks):
    geotraj("routes tracks.parquet -o found.gpkg")
    geotraj("match fixes.csv -o out.parquet --routes found.gpkg")
    expected, written = (
        gt.match_routes(tracks, gt.mine_routes(tracks).routes),
        gt.read("out.parquet"),
    )
    pd.testing.assert_frame_equal(written[expected.columns], expected, check_dtype=False)
    assert "track_id" in written


def test_several_files_are_one_data_set(geotraj, tracks):
    table = pd.read_csv("fixes.csv")
    table[::2].to_csv("part1.csv", index=False)
    table[1::2].to_csv("part2.csv", index=False)
    for parts in "'part*.csv'", "part1.csv part2.csv":
        geotraj(f"tracks {parts} -o out.parquet")
        assert gt.read("out.parquet").n_fixes.tolist() == tracks.n_fixes.tolist()


def test_rules_and_aggregates_reach_the_library(geotraj, fixes):
    rules = "--max-gap 2h --stops off --max-speed 5 --aggregate time=max"
    geotraj(f"tracks fixes.csv -o out.parquet {rules}")
    expected = gt.build_tracks(
        fixes, max_gap="2h", stops=None, max_speed=5, aggregate={"time": "max"}
    )
    written = gt.read("out.parquet")
    assert list(written.columns) == list(expected.columns)
    assert written.n_fixes.tolist() == expected.n_fixes.tolist()


def test_each_other_command_gives_the_librarys_result(geotraj, fixes, tracks):
    def written(line):
        geotraj(f"{line} -o out.parquet")
        return gt.read("out.parquet")

    thinned = written("simplify fixes.csv --tolerance 50 --method radial").geometry.array
    expected = gt.simplify(tracks, 50, method="radial").geometry.array
    assert shapely.equals_exact(thinned, expected, 1e-9).all()
    assert len(written("stops fixes.csv")) == len(gt.find_stops(fixes))
    assert len(written("regions tracks.parquet")) == len(gt.find_regions(tracks)) > 0
    labels = written("dbscan fixes.csv --eps 80 --min-samples 9").cluster
    assert labels.tolist() == gt.dbscan(fixes, 80, 9).tolist()
    measured = written("features fixes.csv")
    assert measured.turning.tolist() == pytest.approx(gt.features(tracks).turning.tolist())
    assert "length_in" not in measured


def test_attribute_commands_take_a_table_with_no_positions(geotraj, tracks):
    table = gt.features(tracks)[["length", "turning"]]
    table.to_csv("table.csv", index=False)
    geotraj("outliers table.csv -o flagged.csv --columns length,turning --method iqr")
    expected = gt.find_outliers(table, ["length", "turning"], method="iqr")
    assert pd.read_csv("flagged.csv").outlier.tolist() == expected.outlier.tolist()
    geotraj("subclu table.csv -o groups.csv --plot groups.png")
    expected = gt.subclu(table).memberships()
    assert pd.read_csv("groups.csv").cluster.tolist() == expected.cluster.tolist()


def test_fixes_with_no_times_get_a_report_and_a_picture(geotraj):
    pd.read_csv("fixes.csv").drop(columns="time").to_csv("untimed.csv", index=False)
    assert "r.html, r.png" in geotraj("routes untimed.csv -o r.gpkg --report r.html --plot r.png")


def test_demo_needs_no_argument(geotraj, tmp_path):
    account = geotraj("demo")
    assert len(gpd.read_file("demo/routes.gpkg", layer="routes")) > 1
    assert (tmp_path / "demo" / "routes.png").stat().st_size > 10_000
    assert "routes.png" in account


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ("routes missing.csv -o out.gpkg", "missing.csv"),
        ("routes fixes.csv", "--output"),
        ("routes fixes.csv -o out.docx", ".gpkg"),
        ("routes fixes.csv -o nowhere/out.gpkg", "nowhere"),
        ("routes fixes.csv -o out.gpkg --report out.txt", ".html"),
        ("routes fixes.csv -o out.gpkg --min-tracks 0", "--min-tracks"),
        ("routes fixes.csv -o out.gpkg --k many", "--k"),
        ("routes fixes.csv -o out.gpkg --id ship", "'ship'"),
        ("tracks fixes.csv -o fixes.csv", "input"),
        ("tracks fixes.csv -o out.gpkg --max-gap soon", "--max-gap"),
        ("tracks fixes.csv -o out.gpkg --aggregate speed", "--aggregate"),
        ("dbscan fixes.csv -o out.gpkg --eps 0 --min-samples 3", "--eps"),
        ("match fixes.csv -o out.gpkg --routes tracks.parquet", "routes"),
    ],
)
def test_bad_input_is_one_sentence_and_no_output(geotraj, tmp_path, line, named):
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    message = geotraj(line, status=2)
    assert named in message
    assert message.count("\n") == 1
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize(
    ("failure", "named"),
    [
        (MemoryError(), "memory"),
        (shapely.errors.GEOSException("std::bad_alloc"), "memory"),
        (OSError(errno.ENOSPC, "No space left"), "disk is full"),
    ],
)
def test_the_machines_failures_are_one_sentence(geotraj, monkeypatch, failure, named):
    def fail(*arguments):
        raise failure

    monkeypatch.setattr(running, "run", fail)
    assert named in geotraj("tracks fixes.csv -o out.gpkg", status=2)


def test_outputs_are_checked_before_the_input_is_read(geotraj, tmp_path):
    (tmp_path / "broken.gpkg").write_text("no GeoPackage")
    assert "out.docx" in geotraj("routes broken.gpkg -o out.docx", status=2)


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals")
def test_ctrl_c_stops_cleanly(geotraj, tmp_path):
    command = [sys.executable, "-m", "geotraj", "routes", "fixes.csv", "-o", "out.gpkg"]
    environment = {**os.environ, "NUMBA_CACHE_DIR": str(tmp_path / "empty")}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, env=environment, text=True, **pipes) as process:
        assert any("Compiling" in line for line in process.stdout)
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=60)[1].strip() == "Stopped."
    assert process.returncode == 130
    assert not list(tmp_path.glob("*out*"))


@pytest.mark.parametrize("is_terminal", [True, False])
def test_a_step_gets_a_bar_on_a_terminal(monkeypatch, capsys, is_terminal):
    monkeypatch.setattr(console, "BAR_DELAY", 0)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
    shown = console.Console(TOOLS["routes"])
    shown.report(0, "Comparing")
    shown.report(1, "Comparing")
    printed = capsys.readouterr().err
    assert ("Comparing   0%" in printed) == is_terminal
    assert not printed.rstrip("\r").rpartition("\r")[2].strip()


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ('Give crs=, or crs="none".', "Give --crs, or --crs none."),
        ("eps must be above 0.", "--eps must be above 0."),
        ("Took eps=12.5.", "Took --eps 12.5."),
        ("The CRS +proj=laea +eps=1 has other=2.", "The CRS +proj=laea +eps=1 has other=2."),
    ],
)
def test_messages_name_flags(message, expected):
    assert reword(message, ["crs", "eps"], lambda name, v: f"--{name} {v}".strip()) == expected


@pytest.mark.parametrize("command", ["routes", "subclu"])
def test_a_picture_needs_no_backend(geotraj, monkeypatch, tmp_path, command):
    monkeypatch.setenv("MPLBACKEND", "module://not_installed")
    line = f"-m geotraj {command} tracks.parquet -o out.gpkg --plot out.png"
    subprocess.run([sys.executable, *line.split()], check=True)
    assert (tmp_path / "out.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("command", ["subclu", "outliers"])
def test_columns_left_out_are_named_once(geotraj, command):
    account = geotraj(f"{command} tracks.parquet -o out.gpkg")
    assert "Left out (not numbers): t_start, t_end" in account
    assert account.count("t_start") == 1
    assert account.count("geometry") == account.count("Position: geometry")
