"""Every public function and command, on small and large inputs of several shapes.

There is no peer: the rows show where one door or one shape of input lags behind the others.
"""

import tempfile
from pathlib import Path

import geotraj as gt
from benchmarks.harness import Row, geotraj_command, measure, measure_command
from geotraj.datasets import HARBOUR

# Trips, fixes in each, and the CRS.
INPUTS = (100, 100, 4326), (50_000, 20, 4326), (50_000, 20, 32626), (50, 20_000, 4326)
SHAPES = "small; many short; the same in UTM; few long"
COLUMNS = ["length", "sinuosity", "speed"]
FUNCTIONS = {
    "build_tracks": lambda s: s["fixes"].geotraj.build_tracks(),
    "label_fixes": lambda s: gt.label_fixes(s["fixes"]),
    "find_stops": lambda s: gt.find_stops(s["fixes"]),
    "dbscan": lambda s: gt.dbscan(s["fixes"], 200, 20),
    "simplify": lambda s: gt.simplify(s["tracks"], 100),
    "features": lambda s: gt.features(s["tracks"]),
    "find_regions": lambda s: gt.find_regions(s["tracks"]),
    "mine_routes": lambda s: gt.mine_routes(s["tracks"]),
    'mine_routes(method="classic")': lambda s: gt.mine_routes(s["tracks"], method="classic"),
    "match_routes": lambda s: gt.match_routes(s["tracks"], s["routes"]),
    "subclu": lambda s: gt.subclu(s["features"], columns=COLUMNS),
    "find_outliers": lambda s: gt.find_outliers(s["features"], COLUMNS),
}
COMMANDS = {
    "tracks": ["fixes"],
    "stops": ["fixes"],
    "dbscan": ["fixes", "--eps", "200", "--min-samples", "20"],
    "simplify": ["tracks", "--tolerance", "100"],
    "features": ["tracks"],
    "regions": ["tracks"],
    "routes": ["tracks"],
    "match": ["tracks", "--routes", "routes"],
    "subclu": ["features", "--columns", ",".join(COLUMNS)],
    "outliers": ["features", "--columns", ",".join(COLUMNS)],
}


def run():
    seconds = {}
    for number, (n_trips, n_fixes, crs) in enumerate(INPUTS):
        scene = {"fixes": gt.datasets.scene(HARBOUR, n_trips, n_fixes=n_fixes, seed=9).to_crs(crs)}
        scene["tracks"] = gt.build_tracks(scene["fixes"])
        scene["routes"] = gt.mine_routes(scene["tracks"]).routes
        scene["features"] = gt.features(scene["tracks"])
        for name, call in FUNCTIONS.items():
            patience = 1.5 if number else 60  # The first may compile.
            measured = measure(lambda call=call, scene=scene: call(scene), 3, patience)
            seconds.setdefault(name, []).append(measured.seconds)
        with tempfile.TemporaryDirectory() as folder:
            paths = {name: Path(folder, f"{name}.parquet") for name in (*scene, "out")}
            for name, frame in scene.items():
                gt.write(frame, paths[name])
            for name, words in COMMANDS.items():
                words = [paths.get(word, word) for word in [*words, "-o", "out"]]
                measured = measure_command(geotraj_command(name, *words), repeats=1)
                seconds.setdefault(f"geotraj {name}", []).append(measured.seconds)
    for name, times in seconds.items():
        yield Row(f"`{name}`", "", "; ".join(f"{time:.2g} s" for time in times), "", "", "", SHAPES)
