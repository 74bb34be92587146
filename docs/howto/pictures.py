"""Draw the how-to pages' pictures, by running each page on the public data in GEOTRAJ_DATA.

python docs/howto/pictures.py [PAGE...]
"""

import os
import re
import sys
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import shapely
from geopandas import GeoDataFrame
from PIL import Image

import geotraj as gt

HERE = Path(__file__).parent.resolve()
FIXES = {
    "windfarm": ("ais.parquet", "real/ais_brest.parquet"),
    "buses": ("buses.parquet", "fleets/buses_toronto.parquet"),
    "airport": ("flights.parquet", "real/flights_paris.parquet"),
    "migration": ("birds.parquet", "real/storks.parquet"),
}


def named(**shapes):
    return GeoDataFrame({"name": list(shapes)}, geometry=list(shapes.values()), crs=4326)


def run(page):
    """Run a page's Python in the current folder, and give the names that it defined."""
    names = {}
    for code in re.findall(r"```python\n(.*?)```", (HERE / f"{page}.md").read_text("utf-8"), re.S):
        exec(code, names)
    return names


def draw(page):
    airport = named(CDG=shapely.Point(2.55, 49.01)).to_crs(2154)
    drawn = {
        "site": named(site=shapely.box(-5.0, 48.12, -4.8, 48.22)),
        "gates": named(
            Raz=shapely.LineString([(-4.83, 48.03), (-4.72, 48.03)]),
            Goulet=shapely.LineString([(-4.57, 48.355), (-4.55, 48.325)]),
        ),
        "terminal_area": airport.set_geometry(airport.buffer(60_000)).to_crs(4326),
        "gate": named(Pyrenees=shapely.LineString([(2.0, 43.2), (3.6, 42.6)])),
    }
    name, source = FIXES[page]
    fixes = gt.read(Path(os.environ["GEOTRAJ_DATA"]) / source)
    with TemporaryDirectory() as folder, chdir(folder):
        gt.write(fixes.drop(columns=["truth_trip", "truth_route"], errors="ignore"), name)
        for stem, layer in drawn.items():
            gt.write(layer, f"{stem}.geojson")
        run(page)
        picture = Image.open(f"{page}.png").convert("RGB")
        picture.thumbnail((1100, 1100))
        picture.quantize(256, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE).save(
            HERE / f"{page}.png", optimize=True
        )


if __name__ == "__main__":
    for page in sys.argv[1:] or FIXES:
        draw(page)
