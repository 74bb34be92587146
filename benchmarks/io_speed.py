"""Large files in and out, beside pandas and geopandas."""

import tempfile
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
import shapely

import geotraj as gt
from benchmarks.harness import geotraj_command, measure, measure_command, public_data, versus
from geotraj.io.reading import load


def ais_table(n_rows, wide=False, seed=0):
    """Vessels that report each minute, in time order, in NOAA's layout: 4 columns, or all 17."""
    rng = np.random.default_rng(seed)
    vessels = n_rows // 1000
    course = rng.uniform(0, 2 * np.pi, vessels) + rng.normal(0, 0.03, (1000, vessels)).cumsum(0)
    knots = rng.uniform(5, 20, vessels) + rng.normal(0, 0.3, (1000, vessels))
    lon = rng.uniform(-90, -60, vessels) + (knots * np.sin(course) / 3000).cumsum(0)
    lat = rng.uniform(25, 45, vessels) + (knots * np.cos(course) / 3600).cumsum(0)
    seconds = np.arange(1000)[:, None] * 60 + rng.integers(0, 60, (1000, vessels))
    vessel = np.tile(np.arange(vessels), 1000)
    table = {
        "MMSI": 366_000_000 + 37 * vessel,
        "BaseDateTime": np.datetime64("2024-01-01T00:00:00") + seconds.ravel(),
        "LAT": lat.ravel().round(5),
        "LON": lon.ravel().round(5),
    }
    if wide:
        degrees = np.degrees(course.ravel()) % 360
        table |= {"SOG": knots.ravel().round(1), "COG": degrees.round(1), "Heading": degrees // 1}
        for name, start in ("VesselName", "VESSEL "), ("IMO", "IMO90"), ("CallSign", "WD"):
            table[name] = pa.array([f"{start}{i:05}" for i in range(vessels)]).take(vessel)
        for name in "VesselType", "Status", "Length", "Width", "Draft", "Cargo":
            table[name] = pa.array(rng.integers(0, 99, vessels)[vessel], mask=vessel % 7 == 0)
        table["TransceiverClass"] = pa.array(["A", "B"]).take(vessel % 2)
    return pa.table(table)


def save_csv(table, path):
    times = pa.compute.replace_substring(table["BaseDateTime"].cast(pa.string()), " ", "T")
    with path.open("wb") as file:
        file.write(",".join(table.column_names).encode() + b"\n")
        options = pa.csv.WriteOptions(include_header=False, quoting_style="none")
        pa.csv.write_csv(table.set_column(1, "BaseDateTime", times), file, options)


def load_with_pandas(path):
    table = pd.read_csv(path)
    table["BaseDateTime"] = pd.to_datetime(table["BaseDateTime"])
    return gpd.GeoDataFrame(table, geometry=gpd.points_from_xy(table.LON, table.LAT), crs=4326)


def tracks_from_csv(folder, wide):
    path, output = folder / "ais.csv", folder / "tracks.gpkg"
    save_csv(ais_table(5_000_000, wide), path)
    ours = measure_command(geotraj_command("tracks", path, "-o", output), patience=15)
    theirs = measure(lambda: load_with_pandas(path), repeats=2)
    built, saved = gt.build_tracks(theirs.answer), gt.read(output)
    same = len(built) == len(saved) and built.geom_equals_exact(saved, 0).all()
    return versus(
        f"`geotraj tracks`, whole process, 5 million AIS rows of {17 if wide else 4} columns",
        "`read_csv`, `to_datetime` and `points_from_xy`, loading only, imports not counted",
        ours,
        theirs,
        "1.5x" if wide else "1x",
        f"{len(saved):,} tracks, {'equal to' if same else 'NOT'} the library's",
    )


def reading(job, path, peer, their_reader):
    ours, theirs = measure(lambda: load(path), 2), measure(lambda: their_reader(path), 2, 5)
    found = ours.answer
    xy = found.xy if hasattr(found, "xy") else shapely.get_coordinates(found.geometry)
    same = np.array_equal(xy, shapely.get_coordinates(theirs.answer.geometry))
    return versus(job, peer, ours, theirs, answers="equal" if same else "DIFFERENT")


def fleet_from_csv(folder):
    def with_pandas(path):
        table = pd.read_csv(path, parse_dates=["time"])
        return gpd.GeoDataFrame(table, geometry=gpd.points_from_xy(table.lon, table.lat), crs=4326)

    table = pd.read_parquet(public_data() / "fleets/buses_toronto.parquet")
    table[["vehicle", "time", "lon", "lat"]].to_csv(path := folder / "buses.csv", index=False)
    peer = "`read_csv` and `points_from_xy`"
    return reading(
        "read 1.6 million bus fixes from CSV, as a command does", path, peer, with_pandas
    )


def geopackage(folder, what, ours, theirs):
    def fresh():
        (path := folder / "layer.gpkg").unlink(missing_ok=True)
        return path

    peer = measure(lambda: theirs.to_file(fresh(), use_arrow=True), 2, 5)
    own = measure(lambda: gt.write(ours, fresh()), 2, 5)
    yield versus(f"write {what} to GeoPackage", "`to_file(use_arrow=True)`", own, peer)
    yield reading(
        f"read {what} from GeoPackage",
        folder / "layer.gpkg",
        "`read_file(use_arrow=True)`",
        lambda path: gpd.read_file(path, use_arrow=True),
    )


def saved_fixes(path, n_rows):
    pa.parquet.write_table(ais_table(n_rows), path)
    fixes = load(path)
    fixes.table.drop(columns=["LON", "LAT"], inplace=True)
    gt.write(fixes, path)
    return fixes


def run():
    with tempfile.TemporaryDirectory() as name:
        folder, path = Path(name), Path(name, "fixes.parquet")
        yield tracks_from_csv(folder, wide=False)
        yield tracks_from_csv(folder, wide=True)
        yield fleet_from_csv(folder)
        xy = saved_fixes(path, 10_000_000).xy
        job = "read 10 million fixes from GeoParquet"
        yield reading(job, path, "`read_parquet`", gpd.read_parquet)
        paths = xy.reshape(1000, -1, 2).transpose(1, 0, 2).reshape(100_000, 100, 2)
        lines = gpd.GeoDataFrame(
            {"n": range(100_000)}, geometry=shapely.linestrings(paths), crs=4326
        )
        yield from geopackage(folder, "100,000 lines of 100 points", lines, lines)
        fixes = saved_fixes(path, 1_000_000)
        yield from geopackage(folder, "1 million points", fixes, fixes.to_frame())
