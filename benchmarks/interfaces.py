"""Every tool as a function, an accessor method and a command, on inputs of several shapes.

There is no peer: the rows show where one door or one shape of input lags behind the others.
`qgis_speed` times the same cases in QGIS.
"""

import os
import tempfile
from functools import partial
from pathlib import Path
from typing import NamedTuple

import geopandas as gpd
import shapely

import geotraj as gt
from benchmarks.harness import Row, geotraj_command, measure, measure_command, public_data
from geotraj.cli.console import flag
from geotraj.datasets import HARBOUR

COLUMNS = ["length", "sinuosity", "speed"]


class Case(NamedTuple):
    """`source` and the values of `layers` name layers of the scene."""

    function: str
    source: str
    layers: dict = {}  # noqa: RUF012
    options: dict = {}  # noqa: RUF012


CASES = {
    "routes": Case("mine_routes", "tracks"),
    "lanes": Case("find_lanes", "tracks"),
    "regions": Case("find_regions", "tracks"),
    "match": Case("match_routes", "tracks", {"routes": "routes"}),
    "tracks": Case("build_tracks", "fixes"),
    "label": Case("label_fixes", "fixes"),
    "stops": Case("find_stops", "fixes"),
    "places": Case("find_places", "fixes"),
    "simplify": Case("simplify", "tracks", options={"tolerance": 100}),
    "features": Case("features", "tracks"),
    "crossings": Case("crossings", "fixes", {"gates": "gates"}),
    "deviations": Case("find_deviations", "fixes", {"routes": "routes"}),
    "profile": Case("profile", "fixes", {"lines": "routes"}),
    "traffic": Case("traffic", "mined"),
    "dbscan": Case("dbscan", "fixes", options={"eps": 200, "min_samples": 20}),
    "subclu": Case("subclu", "features", options={"columns": COLUMNS}),
    "outliers": Case("find_outliers", "features", options={"columns": COLUMNS}),
}
INPUTS = {
    "small": gt.datasets.ferries,
    "many short in UTM": lambda: gt.datasets.scene(HARBOUR, 50_000, n_fixes=20).to_crs(32626),
    "few long": lambda: gt.datasets.scene(HARBOUR, 50, n_fixes=20_000),
    "ships off Brest": lambda: gt.read(public_data() / "real/ais_brest.parquet"),
}


def run():
    seconds = {}
    for make in INPUTS.values():
        scene, found = scene_of(make())
        with tempfile.TemporaryDirectory() as folder:
            paths = saved(scene, Path(folder), ".parquet")
            for name, case in CASES.items():
                for door, call in calls(case, scene, found).items():
                    call()  # It may compile.
                    seconds.setdefault(door, []).append(measure(call, 3, 1.5).seconds)
                command = command_of(name, paths, Path(folder, f"{name}_out.parquet"))
                seconds.setdefault(f"geotraj {name}", []).append(command.seconds)
    for door, times in seconds.items():
        shown = "; ".join(f"{time:.2g} s" for time in times)
        yield Row(f"`{door}`", "", shown, "", "", "", "; ".join(INPUTS))


def scene_of(fixes):
    """Every layer that a tool takes, by name, and the mined result."""
    tracks = gt.build_tracks(fixes)
    found = gt.mine_routes(tracks)
    gate = gpd.GeoSeries([shapely.LineString(tracks.total_bounds.reshape(2, 2))], crs=fixes.crs)
    layers = {"fixes": fixes, "tracks": tracks, "routes": found.routes, "mined": found.tracks}
    return layers | {"gates": gate, "features": gt.features(tracks)}, found


def saved(scene, folder, suffix):
    paths = {name: folder / f"{name}{suffix}" for name in scene}
    for name, frame in scene.items():
        gt.write(frame, paths[name])
    return paths


def calls(case, scene, found):
    """The case as a function and as an accessor method, by how each is written."""
    if case.function == "traffic":
        return {"found.traffic": found.traffic}
    options = {name: scene[layer] for name, layer in case.layers.items()} | case.options
    frame, name = scene[case.source], case.function
    return {
        name: partial(getattr(gt, name), frame, **options),
        f"frame.geotraj.{name}": lambda: getattr(frame.geotraj, name)(**options),
    }


def command_of(name, paths, output, repeats=1):
    """The case's command, measured."""
    case, words = CASES[name], []
    for option, value in (
        {n: paths[layer] for n, layer in case.layers.items()} | case.options
    ).items():
        words += [flag(option), ",".join(value) if isinstance(value, list) else value]
    command = geotraj_command(name, paths[case.source], "-o", output, *words)
    return measure_command(command, repeats, env=os.environ | {"PYTHONDONTWRITEBYTECODE": ""})
