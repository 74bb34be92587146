"""Whole qgis_process runs, GeoPackage in and out, beside QGIS's own DBSCAN and the command line."""

import os
import tempfile
from pathlib import Path

import geopandas as gpd
import numpy as np
import pyogrio
from sklearn.metrics import adjusted_rand_score

import geotraj as gt
from benchmarks.dbscan_speed import blobs
from benchmarks.harness import geotraj_command, measure_command, versus
from tests.qgis.profile import NO_QGIS, Profile, find_qgis

POINTS = 1_000_000
EPS, MIN_SAMPLES = 0.5, 10
SIDES = 800, 1000
TRIPS = 10_000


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
    outputs = {name: folder / f"{name}.gpkg" for name in ("ROUTES", "TRACKS", "REGIONS", "FLOWS")}
    mine = timed(profile, "geotraj:mineroutes", 3, INPUT=source, **outputs)
    usual = {**os.environ, "PYTHONDONTWRITEBYTECODE": ""}
    command = measure_command(geotraj_command("routes", source, "-o", shell), env=usual)
    same = column(outputs["TRACKS"], "route").equals(column(shell, "route", "tracks"))
    job, answers = f"QGIS Mine routes, {100 * TRIPS:,} fixes", "equal" if same else "DIFFERENT"
    return versus(job, "geotraj routes", mine, command, "0.67x (1.5 times as long)", answers)


def timed(profile, algorithm, repeats, **parameters):
    command = profile.command(algorithm, **parameters)
    return measure_command(command, repeats, patience=60, env=profile.environment)


def column(path, name, layer=None):
    return pyogrio.read_dataframe(path, layer, columns=[name], read_geometry=False)[name]
