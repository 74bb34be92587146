"""Whole commands on a small file, beside the cost of importing geopandas; and the first run."""

import os
import sys
import tempfile
from pathlib import Path

from benchmarks.harness import Row, geotraj_command, measure_command, public_data, shown


def run():
    source = public_data() / "real" / "ais_hampton_roads.csv"
    usual = {**os.environ, "PYTHONDONTWRITEBYTECODE": ""}
    bare = measure_command([sys.executable, "-c", "import geopandas"], repeats=7, env=usual)
    with tempfile.TemporaryDirectory() as folder:
        routes = geotraj_command("routes", source, "-o", Path(folder, "routes.gpkg"))
        fresh = {**usual, "NUMBA_CACHE_DIR": str(Path(folder, "kernels"))}
        first = measure_command(routes, repeats=1, env=fresh)
        warm = measure_command(routes, repeats=7, env=fresh)
    helped = measure_command(geotraj_command("routes", "--help"), repeats=7, env=usual)
    job = f"`geotraj routes` on {source.name}"
    for what, ours, goal in (f"{job}, warm", warm, "at most 4x as long"), ("`--help`", helped, ""):
        ratio = f"{ours.seconds / bare.seconds:.2f}x as long"
        yield Row(what, "import geopandas", shown(ours), shown(bare), ratio, goal)
    compiling = f"{first.seconds - warm.seconds:.1f} s of compiling"
    yield Row(f"{job}, first run", "the same, warm", shown(first), shown(warm), compiling)
