import json
import subprocess
import sys

import geopandas as gpd
import numba

from geotraj.core.kernels import kernel
from geotraj.tools import compiling
from geotraj.tools.catalogue import TOOLS

WORKER = [sys.executable, "-m", "geotraj.tools.worker"]
ONLY_FOR_MATRICES = {"geotraj.cluster.pam._asymmetry", "geotraj.cluster.wavefront._sweep"}


def test_the_worker_ends_when_its_input_closes(tmp_path):
    job = json.dumps({"warm_up": str(tmp_path)})
    for given in "", job + "\n":
        ended = subprocess.run(WORKER, input=given, capture_output=True, text=True, timeout=60)
        assert (ended.returncode, ended.stderr) == (1, "")


def test_warming_up_runs_every_tool_and_every_kernel_that_a_tool_can_need(tmp_path):
    command = [sys.executable, "-m", "tests.tools.kernels", tmp_path]
    left = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    assert set(left) <= ONLY_FOR_MATRICES, "Make the scene in jobs._warm_up reach these."
    for tool in TOOLS.values():
        assert len(gpd.list_layers(tmp_path / f"{tool.outputs[0].name}.gpkg")) == 1


def test_children_compile_later_steps_only_if_this_one_compiles(tmp_path, monkeypatch):
    def step(x):
        return x + 1

    monkeypatch.setenv("GEOTRAJ_THREADS", "2")
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "children"))
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "own"))
    with compiling.meanwhile(["sinuosity"]):
        numba.njit(step)(1)  # It has no cache, as where no folder is writable.
    assert not list(tmp_path.iterdir())
    with compiling.meanwhile(["sinuosity"]):
        kernel(step)(1)
    assert list((tmp_path / "children").rglob("*.nbc"))
