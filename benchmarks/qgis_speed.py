"""QGIS, GeoPackage in and out, beside QGIS's own DBSCAN and the command line.

DBSCAN and Mine routes are timed as whole qgis_process runs, and every tool as a background task,
with the worker's start, which an open dialog would hide.
"""

import os
import tempfile
from pathlib import Path

import geopandas as gpd
import numpy as np
import pyogrio
from sklearn.metrics import adjusted_rand_score

import geotraj as gt
from benchmarks import interfaces
from benchmarks.dbscan_speed import blobs
from benchmarks.harness import Row, geotraj_command, measure_command, versus
from geotraj.tools.catalogue import TOOLS
from tests.qgis.profile import NO_QGIS, Desktop, Profile, find_qgis

POINTS = 1_000_000
EPS, MIN_SAMPLES = 0.5, 10
SIDES = 800, 1000
TRIPS = 10_000
SHAPES = "small", "ships off Brest"


def run():
    if not (qgis := find_qgis()):
        raise SystemExit(f"This benchmark cannot run: {NO_QGIS}.")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        profile = Profile(qgis, folder)
        profile.borrow_kernels()
        for side in SIDES:
            yield dbscan(profile, folder, side)
        yield routes(profile, folder)
        yield from every_tool(profile, folder)


def points(n, side):
    """60 blobs and 15% noise in a square. Denser blobs slow the peer, not geotraj."""
    x, y = side / 100 * blobs(n, 2).T
    shapes = gpd.points_from_xy(x + 500_000, y + 6_000_000, crs="EPSG:32632")
    return gpd.GeoDataFrame({"number": np.arange(n)}, geometry=shapes)


def dbscan(profile, folder, side):
    source, ours, theirs = (folder / f"{name}.gpkg" for name in ("points", "ours", "theirs"))
    gt.write(points(POINTS, side), source)
    shared = {"INPUT": source, "EPS": EPS}
    mine = timed(profile, "geotraj:dbscan", 3, **shared, MIN_SAMPLES=MIN_SAMPLES, OUTPUT=ours)
    native = timed(
        profile, "native:dbscanclustering", 2, **shared, MIN_SIZE=MIN_SAMPLES, OUTPUT=theirs
    )
    labels, native_labels = column(ours, "cluster"), column(theirs, "CLUSTER_ID").fillna(-1)
    answers = (
        f"noise {(labels < 0).sum():,} and {(native_labels < 0).sum():,}; "
        f"ARI {adjusted_rand_score(labels, native_labels):.4f}"
    )
    job = f"QGIS DBSCAN, {POINTS:,} points in a square of {side:,} m"
    return versus(job, "native:dbscanclustering", mine, native, "2x", answers)


def routes(profile, folder):
    source, shell = folder / "fixes.gpkg", folder / "shell.gpkg"
    gt.write(gt.datasets.harbour(TRIPS), source)
    outputs = {name: folder / f"{name}.gpkg" for name in outputs_of("routes")}
    mine = timed(profile, "geotraj:mineroutes", 3, INPUT=source, **outputs)
    usual = {**os.environ, "PYTHONDONTWRITEBYTECODE": ""}
    command = measure_command(geotraj_command("routes", source, "-o", shell), env=usual)
    same = column(outputs["TRACKS"], "route").equals(column(shell, "route", "tracks"))
    job, answers = f"QGIS Mine routes, {100 * TRIPS:,} fixes", "equal" if same else "DIFFERENT"
    return versus(job, "geotraj routes", mine, command, "0.67x (1.5 times as long)", answers)


def every_tool(profile, folder):
    desktop, in_qgis, in_shell = Desktop(profile), {}, {}
    for number, shape in enumerate(SHAPES):
        (place := folder / str(number)).mkdir()
        paths = interfaces.saved(interfaces.scene_of(interfaces.INPUTS[shape]())[0], place, ".gpkg")
        for name, case in interfaces.CASES.items():
            command = interfaces.command_of(name, paths, place / f"{name}_shell.gpkg", 2)
            given = {"input": case.source} | case.layers
            parameters = {key.upper(): paths[layer] for key, layer in given.items()}
            parameters |= {key.upper(): value for key, value in case.options.items()}
            parameters |= {key: place / f"{name}_{key}.gpkg" for key in outputs_of(name)}
            algorithm = TOOLS[name].title.lower().replace(" ", "")
            runs = [desktop.run(algorithm, parameters) for _ in range(2)]
            if not all(run["ok"] for run in runs):
                raise RuntimeError(runs[-1]["log"])
            in_qgis.setdefault(name, []).append(min(run["seconds"] for run in runs))
            in_shell.setdefault(name, []).append(command.seconds)
    desktop.close()
    for name, times in in_qgis.items():
        ours, theirs = ("; ".join(f"{t:.2g} s" for t in each) for each in (times, in_shell[name]))
        ratios = "; ".join(f"{ratio:.1f}x" for ratio in np.divide(in_shell[name], times))
        job, peer = f"QGIS {TOOLS[name].title}", f"geotraj {name}"
        yield Row(job, peer, ours, theirs, ratios, "0.67x", "; ".join(SHAPES))


def outputs_of(name):
    """The parameters for the layers that the command writes by default."""
    layers = [layer.name.upper() for layer in TOOLS[name].outputs if layer.switch != "off"]
    return layers if len(layers) > 1 else ["OUTPUT"]


def timed(profile, algorithm, repeats, **parameters):
    command = profile.command(algorithm, **parameters)
    return measure_command(command, repeats, patience=60, env=profile.environment)


def column(path, name, layer=None):
    return pyogrio.read_dataframe(path, layer, columns=[name], read_geometry=False)[name]
