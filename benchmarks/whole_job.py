"""From a file of fixes to routes: beside the classic recipe stitched from peers, and at scale."""

import tempfile
from pathlib import Path

import geopandas as gpd
import kmedoids
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import shapely
from dbscan import DBSCAN
from dtaidistance import dtw_ndim
from pyproj import Proj

import geotraj as gt
from benchmarks.harness import (
    Row,
    geotraj_command,
    measure,
    measure_command,
    public_data,
    shown,
    versus,
)
from benchmarks.scenes import score

SEED = 7
BATCH = 10_000


def run():
    with tempfile.TemporaryDirectory() as folder:
        yield from _real_fleet(Path(folder))
        yield from _beside_the_stitched_recipe(Path(folder))
        yield from _at_scale(Path(folder))


def fixes_table(n_trips, seed=SEED, first_id=0):
    fixes = gt.datasets.harbour(n_trips, seed)
    table = fixes[["trip_id", "time", "truth"]].assign(lon=fixes.geometry.x, lat=fixes.geometry.y)
    return table.assign(trip_id=table["trip_id"] + first_id)


def routes_of(path):
    return gt.mine_routes(gt.build_tracks(gt.read(path))).tracks["route"]


def _real_fleet(folder):
    path, source = folder / "buses.csv", public_data() / "fleets" / "buses_toronto.parquet"
    pd.read_parquet(source, columns=["vehicle", "time", "lon", "lat"]).to_csv(path, index=False)

    def load():
        table = pd.read_csv(path)
        return len(gpd.points_from_xy(table["lon"], table["lat"]))

    routes_of(path)
    ours, theirs = measure(lambda: routes_of(path), patience=20), measure(load)
    yield Row(
        f"CSV to routes, Toronto's buses, {theirs.answer:,} fixes: functions",
        "`read_csv` and `points_from_xy`, loading only",
        shown(ours),
        shown(theirs),
        f"{ours.seconds / theirs.seconds:.1f}x as long",
        "at most 3x",
        f"{len(ours.answer):,} tracks, {ours.answer.max() + 1} routes",
    )


def _beside_the_stitched_recipe(folder):
    path, table = folder / "fixes.csv", fixes_table(10_000)
    table.drop(columns="truth").round({"lon": 6, "lat": 6}).to_csv(path, index=False)
    truth = table.groupby("trip_id")["truth"].first()
    command = geotraj_command("routes", path, "-o", folder / "routes.gpkg")

    ours = {
        "functions": measure(lambda: routes_of(path)),
        "whole command": measure_command(command),
    }
    theirs = measure(lambda: stitched(path), repeats=1)
    routes = ours["functions"].answer, gt.read(folder / "routes.gpkg", layer="tracks")["route"]
    for (door, measured), route in zip(ours.items(), routes, strict=True):
        answers = f"ARI {score(truth, route):.3f} against {score(truth, theirs.answer):.3f}"
        job, goal = f"CSV to routes, 10,000 trips of 100 fixes: {door}", "70x, no lower ARI"
        yield versus(job, "the classic recipe, stitched", measured, theirs, goal, answers)


def stitched(path):
    """pandas, shapely, dbscan, dtaidistance on 32 points, and kmedoids with k by silhouette.

    The tolerance and eps are 7% and 1% of the diagonal, and a region needs a hundredth as many
    vertices as there are tracks.
    """
    fixes = pd.read_csv(path, parse_dates=["time"]).sort_values(["trip_id", "time"])
    plane = Proj(proj="aeqd", lon_0=fixes["lon"].mean(), lat_0=fixes["lat"].mean())
    xy = np.column_stack(plane(fixes["lon"], fixes["lat"]))
    lines = shapely.linestrings(xy, indices=pd.factorize(fixes["trip_id"])[0])
    diagonal = np.hypot(*np.ptp(xy, axis=0))
    thinned = shapely.simplify(lines, 0.07 * diagonal, preserve_topology=False)
    vertices = shapely.get_coordinates(thinned)
    regions = DBSCAN(vertices, eps=0.01 * diagonal, min_samples=len(lines) // 100)[0]
    lasts = np.cumsum(shapely.get_num_coordinates(thinned)) - 1
    firsts = np.insert(lasts[:-1] + 1, 0, 0)
    kept = np.flatnonzero((regions[firsts] >= 0) & (regions[lasts] >= 0))
    sinuosity = shapely.length(lines[kept]) / np.hypot(
        *(vertices[firsts] - vertices[lasts])[kept].T
    )
    low, high = np.quantile(sinuosity, [0.25, 0.75])
    kept = kept[np.abs(sinuosity - (low + high) / 2) <= 2 * (high - low)]
    points = shapely.line_interpolate_point(
        lines[kept, None], np.linspace(0, 1, 32), normalized=True
    )
    shapes = shapely.get_coordinates(points).reshape(len(kept), 32, 2)
    distances = np.asfortranarray(dtw_ndim.distance_matrix_fast(shapes))
    tried = [kmedoids.fasterpam(distances, k, random_state=0).labels for k in range(2, 13)]
    best = max(tried, key=lambda labels: kmedoids.silhouette(distances, labels)[0])
    clear = kmedoids.silhouette(distances, best, samples=True, n_cpu=1)[1] >= 0.5
    route = np.full(len(lines), -1)
    route[kept[clear]] = best[clear]
    return route


def _at_scale(folder):
    runs = {}
    for n_trips in (10_000, 100_000):
        path, output = folder / f"{n_trips}.parquet", folder / f"{n_trips}.gpkg"
        tables = [fixes_table(BATCH, SEED + first, first) for first in range(0, n_trips, BATCH)]
        pq.write_table(pa.Table.from_pandas(pd.concat(tables), preserve_index=False), path)
        del tables
        runs[n_trips] = measure_command(geotraj_command("routes", path, "-o", output), repeats=2)
    tracks = gpd.read_file(output, layer="tracks", ignore_geometry=True)
    small, large = runs.values()
    yield Row(
        "`geotraj routes`, 10 million fixes, Parquet to GeoPackage",
        "itself, on 1 million",
        shown(large),
        shown(small),
        f"{large.seconds / small.seconds:.1f}x as long",
        "at most 12x, under 3 GB, ARI 0.95",
        f"ARI {score(tracks['truth'], tracks['route']):.3f}, {tracks['route'].max() + 1} routes",
    )
