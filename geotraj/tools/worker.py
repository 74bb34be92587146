"""Runs one tool for QGIS: ``python -m geotraj.tools.worker JOB.json``.

The job has `tool`, `options`, `inputs` and `outputs` (each a path and a layer, by name) and
`extras` (paths); or only `warm_up`, a folder to try every tool in. Each message back is a line of
JSON after MESSAGE_MARK. The process ends as soon as its standard input closes.
"""

import json
import logging
import os
import sys
import threading
from pathlib import Path
from typing import Any

from geotraj.errors import GeotrajError
from geotraj.progress import report, reporting
from geotraj.tools import process
from geotraj.tools.catalogue import TOOLS
from geotraj.tools.model import MESSAGE_MARK, Holds, Layer
from geotraj.tools.options import READING
from geotraj.tools.values import keywords


def do(job: dict[str, Any]) -> str:
    """Run a tool from files to files, and return its summary."""
    from geotraj.io.writing import write_layers
    from geotraj.tools import running

    tool = TOOLS[job["tool"]]
    given = [layer for layer in tool.inputs if layer.name in job["inputs"]]
    reading = keywords(READING, job["options"])
    inputs = {layer.name: _open(layer, **job["inputs"][layer.name], **reading) for layer in given}
    outcome = running.run(tool, inputs, job["options"])
    for layer, frame in zip(tool.outputs, outcome.layers, strict=True):
        if place := job["outputs"].get(layer.name):
            write_layers({place["layer"]: frame}, place["path"], key_by_fid=True)
    running.write_extras(outcome.result, job["extras"])
    return outcome.summary


def warm_up(folder: Path) -> None:
    """Run every tool on a generated scene, so that its kernels are compiled and cached."""
    from geotraj import datasets, write

    def place(name: str) -> dict[str, str]:
        return {"path": str(folder / f"{name}.gpkg"), "layer": name}

    logging.disable(logging.INFO)
    write(datasets.harbour(100), **place("fixes"))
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


def _open(
    declared: Layer, path: str, layer: str | None, keep_ids: bool = False, **reading: Any
) -> Any:
    """An input. QGIS shows a GeoPackage's feature ids as a field, so `keep_ids` makes them one."""
    import pyogrio

    from geotraj.io.fixes import Fixes
    from geotraj.tools.running import open_input

    needs_times = declared.holds in (Holds.FIXES, Holds.TRACKS)  # Otherwise text stays text.
    data = open_input(declared, path, layer=layer, parse_times=needs_times, **reading)
    if keep_ids:
        about, ids = pyogrio.read_arrow(
            path, layer, columns=[], read_geometry=False, return_fids=True
        )
        table = data.table if isinstance(data, Fixes) else data
        table.insert(0, about["fid_column"], ids[0].to_numpy())
    return data


def _send(**message: Any) -> None:
    sys.stdout.write(f"{MESSAGE_MARK}{json.dumps(message)}\n")
    sys.stdout.flush()


def _send_progress(fraction: float, step: str) -> None:
    _send(fraction=float(fraction), step=step)


class _Account(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        _send(**{"warning" if record.levelno > logging.INFO else "info": record.getMessage()})


def _end_with_parent() -> None:
    """Watch a copy of standard input: on Windows a read of the real one blocks loading DLLs."""
    pipe = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)

    def watch() -> None:
        while os.read(pipe, 1024):
            continue
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def main(job_file: str) -> int:
    _end_with_parent()
    process.take_over()
    job = json.loads(Path(job_file).read_text("utf-8"))
    try:
        with process.account(_Account()), process.plain_errors(), reporting(_send_progress):
            if "warm_up" in job:
                warm_up(Path(job["warm_up"]))
            else:
                _send(summary=do(job))
    except GeotrajError as error:
        _send(error=str(error))
        return 2
    return 0


if __name__ == "__main__":
    os._exit(main(sys.argv[1]))  # All is written; unloading the stack would only take time.
