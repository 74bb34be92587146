"""What the commands do: check the paths, run the tool, write, and say so."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from geotraj.cli.console import Console, nothing_to_undo, session
from geotraj.io import formats
from geotraj.tools.catalogue import ROUTES
from geotraj.tools.model import Tool
from geotraj.tools.options import BUILDING, READING
from geotraj.tools.values import keywords

DEMO_TRIPS = 600


def run(tool: Tool, output: str, dask: str | None = None, **given: Any) -> None:
    """Run a tool on the values of its flags."""
    with session(tool) as console:
        with nothing_to_undo():
            from geotraj.tools import running

            files = {i.name: formats.expand(given[i.name]) for i in tool.inputs if given[i.name]}
            extras = {extra.name: given[extra.name] for extra in tool.extras if given[extra.name]}
            _check(tool, files, output, extras, on_dask=bool(dask))
        if dask:
            _run_on_dask(dask, files, output, extras, given, console)
            return
        reading = {"input": keywords(READING, given)}
        inputs = {
            layer.name: running.open_input(layer, files[layer.name], **reading.get(layer.name, {}))
            for layer in tool.inputs
            if layer.name in files
        }
        with nothing_to_undo():
            outcome = running.run(tool, inputs, given)
        _finish(outcome.summary, outcome.result, _write(tool, outcome, output), extras, console)


def demo(output: Path) -> None:
    """Mine a generated scene from its raw fixes."""
    with session(ROUTES) as console:
        extras = {"plot": output.with_suffix(".png")}
        with nothing_to_undo():
            from geotraj import datasets
            from geotraj.io.fixes import Fixes
            from geotraj.tools import running

            output.parent.mkdir(parents=True, exist_ok=True)
            _check(ROUTES, {}, output, extras)
            console.say(f"Generating {DEMO_TRIPS} trips in a harbour, three in ten of them astray.")
            outcome = running.run(ROUTES, {"input": Fixes.of(datasets.harbour(DEMO_TRIPS))}, {})
        _finish(outcome.summary, outcome.result, _write(ROUTES, outcome, output), extras, console)


def _check(
    tool: Tool,
    files: Mapping[str, list[Path]],
    output: str | Path,
    extras: Mapping[str, Any],
    on_dask: bool = False,
) -> None:
    from geotraj.io.writing import check_output

    inputs = [path for paths in files.values() for path in paths]
    layers = [layer.name for layer in tool.outputs] if len(tool.outputs) > 1 else []
    if on_dask and formats.suffix(Path(output)) in formats.PARQUET:
        layers.remove("tracks")  # They become a folder, which the job checks.
    check_output(output, inputs, layers)
    for extra in tool.extras:
        if extra.name in extras:
            check_output(extras[extra.name], inputs, suffixes=extra.suffixes)


def _write(tool: Tool, outcome: Any, output: str | Path) -> list[Path]:
    from geotraj.io.writing import write, write_layers

    if len(tool.outputs) > 1:
        names = [layer.name for layer in tool.outputs]
        return write_layers(dict(zip(names, outcome.layers, strict=True)), output)
    write(outcome.layers[0], output)
    return [Path(output)]


def _finish(
    summary: str, result: Any, written: list[Path], extras: Mapping[str, Any], console: Console
) -> None:
    from geotraj.tools.running import write_extras

    console.say(console.in_flags(summary))
    write_extras(result, extras)
    console.say(f"Wrote {', '.join(map(str, [*written, *extras.values()]))}.")


def _run_on_dask(
    scheduler: str,
    files: Mapping[str, list[Path]],
    output: str,
    extras: Mapping[str, Any],
    given: Mapping[str, Any],
    console: Console,
) -> None:
    from geotraj.tools.on_dask import routes_from_files
    from geotraj.tools.running import open_input

    mining = keywords([option for option in ROUTES.options if option not in BUILDING], given)
    if "regions" in files:
        mining["regions"] = open_input(ROUTES.inputs[1], files["regions"])
    reading, building = keywords(READING, given), keywords(BUILDING, given)
    found = routes_from_files(files["input"], output, scheduler, reading, building, mining)
    _finish(found.summary(), found, found.files(output), extras, console)
