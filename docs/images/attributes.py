"""Remake attributes.png: python docs/images/attributes.py ais_new_york.csv"""

import sys
from pathlib import Path

import geotraj as gt

columns = ["SOG", "Length", "Width", "Draft"]
fixes = gt.read(sys.argv[1])
ships = fixes.groupby("MMSI")[[*columns, "VesselType"]].max()
found = gt.subclu(ships, columns=columns)
found.plot().savefig(Path(__file__).with_suffix(".png"), dpi=110)
