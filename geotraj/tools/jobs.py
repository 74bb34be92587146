"""The jobs that QGIS gives its worker.

A job has `tool`, `options`, `inputs` and `outputs` (each a path and a layer, by name), `extras`
(paths) and `source` (the input's name); or only `warm_up`, a folder to try every tool in; or
only `compile`, the name of a function.
"""

import logging
from functools import partial
from pathlib import Path
from typing import Any

import pyogrio
import shapely
from geopandas import GeoSeries

import geotraj as gt
from geotraj.core.errors import GeotrajError
from geotraj.core.progress import report, reporting
from geotraj.io.fixes import Fixes
from geotraj.io.staging import check_place
from geotraj.io.writing import check_output, write
from geotraj.tools import compiling, running
from geotraj.tools.catalogue import TOOLS
from geotraj.tools.model import Holds, Layer
from geotraj.tools.options import BUILDING, READING, in_labels
from geotraj.tools.values import keywords


def do(job: dict[str, Any]) -> str:
    """Run a tool from files to files, and return its summary."""
    if "warm_up" in job:
        return _warm_up(Path(job["warm_up"]))
    if "compile" in job:
        return compiling.compile_now(job["compile"])
    tool, options = TOOLS[job["tool"]], job["options"]
    _check(job)
    given = [layer for layer in tool.inputs if layer.name in job["inputs"]]
    are_kept = tool.outputs[0].holds is Holds.ROWS
    inputs = {i.name: _open(i, options, are_kept, **job["inputs"][i.name]) for i in given}
    outcome = running.run(tool, inputs, options, [*job["outputs"], *job["extras"]])
    for layer, frame in zip(tool.outputs, outcome.layers, strict=True):
        if place := job["outputs"].get(layer.name):
            if frame is None:
                raise GeotrajError(f"{layer.label} could not be made; skip that output.")
            write(frame, place["path"], layer=place["layer"], key_by_fid=True)
    running.write_extras(outcome, job["extras"], job["source"], partial(in_labels, tool))
    return outcome.summary


def _check(job: dict[str, Any]) -> None:
    """Refuse, before the work, a file that cannot be written or a user's layer in a shared one."""
    shared: dict[str, list[str]] = {}
    for place in job["outputs"].values():
        if place.get("is_shared"):
            shared.setdefault(place["target"], []).append(place["layer"])
        elif place.get("target"):
            check_place(Path(place["target"]))
    for target, layers in shared.items():
        check_output(target, layers=layers)
    inputs = [place["path"] for place in job["inputs"].values()]
    for extra in TOOLS[job["tool"]].extras:
        if extra.name in job["extras"]:
            check_output(job["extras"][extra.name], inputs, suffixes=extra.suffixes)


def _open(
    declared: Layer,
    options: dict[str, Any],
    are_kept: bool,
    path: str,
    layer: str | None,
    crs: str | None = None,
    key: str | None = None,
    **position: str,
) -> Any:
    """An input. `key` is the field as which QGIS shows a GeoPackage's feature ids.

    `position` has the `x` and `y` of a CSV.
    """
    builds = declared.holds in (Holds.FIXES, Holds.TRACKS, Holds.MOVEMENT)  # Else text stays text.
    reading = {"layer": layer, "crs": crs, "parse_times": builds, **keywords(READING, options)}
    data = running.open_input(declared, path, **reading, **position)
    rows_are_kept = are_kept or not (builds and isinstance(data, Fixes))
    if key and (rows_are_kept or key in str(list(options.values()))):
        ids = pyogrio.read_arrow(path, layer, columns=[], read_geometry=False, return_fids=True)[1]
        (data.table if isinstance(data, Fixes) else data).insert(0, key, ids[0].to_numpy())
    return data


def _warm_up(folder: Path) -> str:
    """Run every tool, by each method, on a generated scene, so that its kernels are cached."""

    def place(name: str) -> dict[str, Any]:
        return {"path": str(folder / f"{name}.gpkg"), "layer": name}

    logging.disable(logging.INFO)
    fixes = gt.datasets.ferries(days=1)
    fixes.loc[::101, "geometry"] = fixes.geometry[::101].translate(0, 1)  # Faults have kernels too:
    fixes.loc[:99, "geometry"] = fixes.geometry[0]  # jumps, and a frozen position.
    gt.write(fixes, **place("fixes"))
    corners = fixes.total_bounds.reshape(2, 2)
    gates = [shapely.LineString(corners), shapely.box(*corners[0], *corners.mean(axis=0))]
    gt.write(GeoSeries(gates, crs=fixes.crs), **place("gates"))
    main_input = {"subclu": "features", "outliers": "features", "traffic": "tracks"}
    for done, tool in enumerate(TOOLS.values()):
        report(done / len(TOOLS), "Trying each tool")
        inputs = {i.name: place((*i.preferred, i.name)[0]) for i in tool.inputs if i.required}
        job: dict[str, Any] = {
            "tool": tool.command,
            "inputs": inputs | {"input": place(main_input.get(tool.command, "fixes"))},
            "options": {option.name: option.default for option in tool.options},
            "outputs": {layer.name: place(layer.name) for layer in tool.outputs},
            "extras": {extra.name: folder / f"extra{extra.suffixes[0]}" for extra in tool.extras},
            "source": "",
        }
        with reporting(lambda fraction, step: None):
            do(job)
            for option in (option for option in tool.options if option not in BUILDING):
                for choice in option.choices[1:]:
                    options = job["options"] | {option.name: choice}
                    do(job | {"options": options, "outputs": {}, "extras": {}})
    return f"All {len(TOOLS)} tools work."
