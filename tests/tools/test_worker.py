import json
import logging
import subprocess
import sys

import geopandas as gpd

from geotraj.tools import jobs
from geotraj.tools.catalogue import TOOLS

WORKER = [sys.executable, "-m", "geotraj.tools.worker"]


def test_the_worker_ends_when_its_input_closes(tmp_path):
    job = json.dumps({"warm_up": str(tmp_path)})
    for given in "", job + "\n":
        ended = subprocess.run(WORKER, input=given, capture_output=True, text=True, timeout=60)
        assert (ended.returncode, ended.stderr) == (1, "")


def test_warming_up_runs_every_tool(tmp_path):
    try:
        jobs.do({"warm_up": tmp_path})
    finally:
        logging.disable(logging.NOTSET)
    for tool in TOOLS.values():
        assert len(gpd.list_layers(tmp_path / f"{tool.outputs[0].name}.gpkg")) == 1
