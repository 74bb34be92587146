"""Running a tool on its inputs, and saving its report and picture. Both doors come through here."""

import logging
from collections.abc import Callable, Collection, Container, Mapping
from typing import Any

import pyarrow as pa

from geotraj.core.errors import GeotrajError
from geotraj.io.fixes import Fixes
from geotraj.io.formats import PathLike, Paths
from geotraj.io.reading import load
from geotraj.io.staging import whole_file
from geotraj.tools import compiling
from geotraj.tools.calls import CALLS, Outcome, Request
from geotraj.tools.model import Holds, Layer, Tool
from geotraj.tools.options import BUILDING
from geotraj.tools.values import keywords

_WANTS = {
    Holds.FIXES: "fixes",
    Holds.TRACKS: "tracks",
    Holds.MOVEMENT: "tracks",
    Holds.ROWS: "rows",
}
_FINDERS = {"routes": "mine_routes", "lanes": "find_lanes"}
"""The functions behind the outputs that take longest to compile."""
_SELECTING = ("clip", "start", "end")

log = logging.getLogger(__name__)


def open_input(declared: Layer, paths: Paths, **reading: Any) -> Any:
    """One of a tool's inputs, from files."""
    prefer = declared.preferred or ("tracks" if declared.name == "input" else declared.name,)
    return load(paths, prefer=prefer, want=_WANTS.get(declared.holds), **reading)


def options_of(tool: Tool, inputs: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """The library's keywords: the options as a door has them, and each input but the main one."""
    layers = {name: _as_frame(data) for name, data in inputs.items() if name != "input"}
    return keywords(tool.options, given) | layers


def run(
    tool: Tool, inputs: dict[str, Any], given: Mapping[str, Any], wanted: Collection[str]
) -> Outcome:
    """Run a tool on what `open_input` gave for each input.

    `wanted` names the outputs and the extras to make. The main input is taken out of `inputs`, so
    that fixes can be let go once they are tracks.
    """
    options, data, trips = options_of(tool, inputs, given), inputs.pop("input"), None
    holds = tool.inputs[0].holds
    if holds is Holds.ROWS:
        data = _as_frame(data)
    elif holds in (Holds.TRACKS, Holds.MOVEMENT) and not isinstance(data, Fixes):
        check_unused(take_building(options))
    elif holds is Holds.TRACKS:
        from geotraj.tracks.build import find_trips

        building = take_building(options)
        with compiling.meanwhile([_FINDERS[name] for name in _FINDERS if name in wanted]):
            trips = find_trips(data, **with_carried(data.table.columns, building, options))
            data = trips.tracks()
        trips = trips if any(extra.name in wanted for extra in tool.extras) else None
        pa.default_memory_pool().release_unused()
    return CALLS[tool.command](Request(data, wanted, trips), **options)


def write_extras(
    outcome: Outcome, paths: Mapping[str, PathLike], source: str, reword: Callable[[str], str]
) -> None:
    """Write the report and the picture, each if `paths` has it. `source` names the input."""
    if "report" in paths and outcome.report:
        outcome.report(paths["report"], source=source, reword=reword)
    if "plot" in paths and outcome.picture:
        from matplotlib.text import Text

        figure = outcome.picture()
        titles = {ax.get_title("left") for ax in figure.axes}  # One may advise an option.
        for title in figure.findobj(lambda x: isinstance(x, Text) and x.get_text() in titles):
            title.set_text(reword(title.get_text()))
        with whole_file(paths["plot"]) as temporary:
            figure.savefig(temporary, dpi=150, bbox_inches="tight")


def take_building(options: dict[str, Any]) -> dict[str, Any]:
    """The options for building tracks, which are removed from the others."""
    return {o.name: options.pop(o.name) for o in BUILDING if o.name in options}


def with_carried(
    columns: Container[Any], building: Mapping[str, Any], options: Mapping[str, Any]
) -> dict[str, Any]:
    """The options for building tracks, such that each column that the tool uses reaches them."""
    carried = dict.fromkeys(options.get("filter_columns", ()), "mean")
    if "by" in options:
        carried[options["by"]] = "first"
    if "by" in options.get("routes", ()):
        carried |= dict.fromkeys(options["routes"]["by"], "first")
    aggregate = dict(building.get("aggregate", {}))
    for name, how in carried.items():
        if name in columns and name not in aggregate:
            log.info("Each track takes the %s %s of its fixes.", how, name)
            aggregate[name] = how
    return {**building, "aggregate": aggregate}


def check_unused(building: Collection[str]) -> None:
    """Warn that these options do nothing to lines; refuse those that should leave data out."""
    for name in building:
        if name in _SELECTING:
            raise GeotrajError(f"The input is lines, and {name}= selects fixes; give the fixes.")
        log.warning("The input is lines already, so %s= has no effect.", name)


def _as_frame(data: Any) -> Any:
    return data.to_frame() if isinstance(data, Fixes) else data
