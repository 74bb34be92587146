"""Remake routes.png, the picture in the README: python docs/images/routes.py"""

import io
from pathlib import Path

from PIL import Image

import geotraj as gt

fixes = gt.datasets.ferries()
found = fixes.geotraj.build_tracks().geotraj.mine_routes()
picture = io.BytesIO()
found.plot(places=fixes.geotraj.find_places()).figure.savefig(picture, dpi=125, bbox_inches="tight")
smaller = Image.open(picture).convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=20)
smaller.save(Path(__file__).with_suffix(".png"), optimize=True)
