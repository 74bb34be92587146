"""The jobs that QGIS gives its worker.

A job has `tool`, `options`, `inputs` and `outputs` (each a path and a layer, by name) and `extras`
(paths); or only `warm_up`, a folder to try every tool in.
"""

import logging
from pathlib import Path
from typing import Any

import pyogrio

import geotraj as gt
from geotraj.core.progress import report, reporting
from geotraj.io.fixes import Fixes
from geotraj.io.writing import write_layers
from geotraj.tools import running
from geotraj.tools.catalogue import TOOLS
from geotraj.tools.model import Holds, Layer
from geotraj.tools.options import READING
from geotraj.tools.values import keywords


def do(job: dict[str, Any]) -> str:
    """Run a tool from files to files, and return its summary."""
    if "warm_up" in job:
        return _warm_up(Path(job["warm_up"]))
    tool, options = TOOLS[job["tool"]], job["options"]
    given = [layer for layer in tool.inputs if layer.name in job["inputs"]]
    inputs = {layer.name: _open(layer, options, **job["inputs"][layer.name]) for layer in given}
    outcome = running.run(tool, inputs, options)
    for layer, frame in zip(tool.outputs, outcome.layers, strict=True):
        if place := job["outputs"].get(layer.name):
            write_layers({place["layer"]: frame}, place["path"], key_by_fid=True)
    running.write_extras(outcome.result, job["extras"])
    return outcome.summary


def _open(
    declared: Layer,
    options: dict[str, Any],
    path: str,
    layer: str | None,
    crs: str | None = None,
    key: str | None = None,
) -> Any:
    """An input. `key` is the field as which QGIS shows a GeoPackage's feature ids."""
    builds = declared.holds in (Holds.FIXES, Holds.TRACKS)  # Otherwise times as text stay text.
    reading = {"layer": layer, "crs": crs, "parse_times": builds, **keywords(READING, options)}
    data = running.open_input(declared, path, **reading)
    rows_are_kept = not (builds and isinstance(data, Fixes))
    if key and (rows_are_kept or key in str(list(options.values()))):
        ids = pyogrio.read_arrow(path, layer, columns=[], read_geometry=False, return_fids=True)[1]
        (data.table if isinstance(data, Fixes) else data).insert(0, key, ids[0].to_numpy())
    return data


def _warm_up(folder: Path) -> str:
    """Run every tool on a generated scene, so that its kernels are compiled and cached."""

    def place(name: str) -> dict[str, str]:
        return {"path": str(folder / f"{name}.gpkg"), "layer": name}

    logging.disable(logging.INFO)
    gt.write(gt.datasets.harbour(100), **place("fixes"))
    main_input = {"subclu": "features", "outliers": "features"}
    for done, tool in enumerate(TOOLS.values()):
        report(done / len(TOOLS), "Trying each tool")
        inputs = {layer.name: place(layer.name) for layer in tool.inputs if layer.required}
        job = {
            "tool": tool.command,
            "inputs": inputs | {"input": place(main_input.get(tool.command, "fixes"))},
            "options": {option.name: option.default for option in tool.options},
            "outputs": {tool.outputs[0].name: place(tool.outputs[0].name)},
            "extras": {extra.name: folder / f"extra{extra.suffixes[0]}" for extra in tool.extras},
        }
        with reporting(lambda fraction, step: None):
            do(job)
    return f"All {len(TOOLS)} tools work."
