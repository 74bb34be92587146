"""What the commands do: check the paths, run the tool, write, and say so."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from geotraj.cli.console import Console, nothing_to_undo, session
from geotraj.core.errors import GeotrajError
from geotraj.io import formats
from geotraj.tools.catalogue import TOOLS
from geotraj.tools.model import Holds, Tool
from geotraj.tools.options import READING
from geotraj.tools.values import is_value, keywords

_HOLD_TABLES = (".gpkg", ".csv", *formats.PARQUET)


def run(tool: Tool, output: str, dask: str | None = None, **given: Any) -> None:
    """Run a tool on the values of its flags."""
    with session(tool) as console:
        with nothing_to_undo():
            from geotraj.tools import running

            files, layers = _take_files(tool, given)
            extras = {extra.name: given[extra.name] for extra in tool.extras if given[extra.name]}
            wanted = _wanted(tool, given, Path(output))
            _check(tool, files, output, wanted, extras, on_dask=bool(dask))
        reading = keywords(READING, given | {"layer": layers["input"] or given["layer"]})
        try:
            inputs = {
                layer.name: running.open_input(layer, files[layer.name], layer=layers[layer.name])
                for layer in tool.inputs[1:]
                if layer.name in files
            }
        except GeotrajError as error:  # The flag --layer is the main input's.
            raise GeotrajError(str(error).replace("layer=", "FILE:LAYER")) from None
        if dask:
            from geotraj.distributed.mining import tracks_folder  # It says if Dask is missing.
            from geotraj.distributed.saving import check_folder
            from geotraj.tools import on_dask

            if "tracks" in wanted:
                check_folder(tracks_folder(formats.as_path(output)), files["input"])
            with on_dask.connected(dask):
                options = running.options_of(tool, inputs, given)
                outcome = on_dask.run(tool, files["input"], reading, options, wanted)
                _finish(outcome, _write(tool, outcome, output), extras, files, console)
            return
        inputs["input"] = running.open_input(tool.inputs[0], files["input"], **reading)
        with nothing_to_undo():
            outcome = running.run(tool, inputs, given, [*wanted, *extras])
        _finish(outcome, _write(tool, outcome, output), extras, files, console)


def demo(output: Path) -> None:
    """Mine a generated scene from its raw fixes."""
    tool, extras = TOOLS["routes"], {"plot": output.with_suffix(".png")}
    wanted = [layer.name for layer in tool.outputs if layer.switch != "off"]
    with session(tool) as console:
        with nothing_to_undo():
            from geotraj import datasets
            from geotraj.io.fixes import Fixes
            from geotraj.tools import running

            output.parent.mkdir(parents=True, exist_ok=True)
            _check(tool, {}, output, wanted, extras)
            console.say("Generating the raw fixes of ferries, cargo ships and yachts.")
            fixes = Fixes.of(datasets.ferries().drop(columns="truth"))
            outcome = running.run(tool, {"input": fixes}, {}, [*wanted, *extras])
        _finish(outcome, _write(tool, outcome, output), extras, {}, console)


def _take_files(
    tool: Tool, given: dict[str, Any]
) -> tuple[dict[str, list[Path]], dict[str, str | None]]:
    """The files of each input, and the layer of each FILE:LAYER. Their flags leave `given`."""
    values = {o.name for o in tool.options if is_value(o, str(given[o.name]))}  # --places off
    files, layers = {}, {}
    for name in (i.name for i in tool.inputs if given[i.name] and i.name not in values):
        first, *others = given.pop(name) if name == "input" else [given.pop(name)]
        file, _, layer = first.rpartition(":")
        has_layer = os.path.isfile(file) and not os.path.exists(first)  # noqa: PTH110, PTH113
        files[name] = formats.expand([file if has_layer else first, *others])
        layers[name] = layer if has_layer else None
    return files, layers


def _wanted(tool: Tool, given: Mapping[str, Any], output: Path) -> list[str]:
    """The outputs that are switched on, less a table in a format that cannot hold one."""
    holds_tables = formats.suffix(output) in _HOLD_TABLES
    return [
        layer.name
        for layer in tool.outputs
        if not layer.switch
        or (given[layer.name] == "on" and (holds_tables or layer.holds is not Holds.TABLE))
    ]


def _check(
    tool: Tool,
    files: Mapping[str, list[Path]],
    output: str | Path,
    wanted: Sequence[str],
    extras: Mapping[str, Any],
    on_dask: bool = False,
) -> None:
    from geotraj.io.writing import check_output

    inputs = [path for paths in files.values() for path in paths]
    if on_dask and formats.suffix(Path(output)) in formats.PARQUET:
        wanted = [name for name in wanted if name != "tracks"]  # A folder, which the job checks.
    check_output(output, inputs, wanted)
    for extra in tool.extras:
        if extra.name in extras:
            check_output(extras[extra.name], inputs, suffixes=extra.suffixes)


def _write(tool: Tool, outcome: Any, output: str | Path) -> list[Path]:
    from geotraj.io.writing import write_layers

    names = [layer.name for layer in tool.outputs]
    save = getattr(outcome.found, "save", write_layers)  # On Dask the workers write the tracks.
    return save(dict(zip(names, outcome.layers, strict=True)), output)


def _finish(
    outcome: Any,
    written: list[Path],
    extras: Mapping[str, Any],
    files: Mapping[str, list[Path]],
    console: Console,
) -> None:
    from geotraj.tools.running import write_extras

    console.say(console.in_flags(outcome.summary))
    write_extras(outcome, extras, _source(files.get("input", [])), console.in_flags)
    console.say(f"Wrote {', '.join(map(str, [*written, *extras.values()]))}.")


def _source(files: list[Path]) -> str:
    """The input's name for a report, with no folder."""
    names = [file.name for file in files]
    return ", ".join(names) if len(names) < 4 else f"{names[0]} and {len(names) - 1:,} more files"
