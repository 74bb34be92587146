"""What a tool declaration holds."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection
from enum import Enum, auto
from typing import NamedTuple

MESSAGE_MARK = "@geotraj "
"""Comes before each JSON message of the worker, amid whatever other libraries print."""


class Kind(Enum):
    """The type of an option's value."""

    DISTANCE = auto()
    NUMBER = auto()
    COUNT = auto()
    CHOICE = auto()
    COLUMN = auto()
    NUMERIC_COLUMNS = auto()
    TEXT = auto()
    RULE = auto()  # "auto", "off", a number or a duration
    TIME = auto()
    BOX = auto()  # "west,south,east,north"; only in a shell
    PAIRS = auto()  # "key=value,key=value"


class Holds(Enum):
    """What the rows of a layer are."""

    POINTS = auto()
    LINES = auto()
    POLYGONS = auto()
    FIXES = auto()  # Points, with the columns that make tracks of them.
    TRACKS = auto()  # Lines, or fixes that are first built into lines.
    MOVEMENT = auto()  # Lines or fixes, each taken as they are.
    SHAPES = auto()  # Lines or polygons.
    ROWS = auto()  # Any geometry, or none; in an output, the input's own.
    TABLE = auto()  # No geometry.


class Option(NamedTuple):
    """A keyword of a library function. Left at None, it is not passed on.

    A `required` one has no default in the library or in a shell; its `default` fills in a dialog.
    """

    name: str
    kind: Kind
    label: str
    help: str
    unit: str = ""
    default: str | float | None = None
    choices: tuple[str, ...] = ()
    required: bool = False
    advanced: bool = False


class Layer(NamedTuple):
    """A layer that a tool reads or writes.

    An input's `preferred` layers are sought in a file of several. An output with a `switch` is
    made only if it is wanted, by default "on" or "off". QGIS makes a `minor` one on request.
    """

    name: str
    holds: Holds
    label: str
    help: str
    required: bool = True
    preferred: tuple[str, ...] = ()
    switch: str = ""
    minor: bool = False


class Extra(NamedTuple):
    """An optional output that is no layer."""

    name: str
    suffixes: tuple[str, ...]
    label: str
    help: str


class Tool(NamedTuple):
    """`command` names it in a shell and `title` in QGIS. The first input is the main one."""

    command: str
    title: str
    summary: str
    help: str
    examples: tuple[str, ...]
    inputs: tuple[Layer, ...]
    options: tuple[Option, ...]
    outputs: tuple[Layer, ...]
    extras: tuple[Extra, ...] = ()
    on_dask: bool = False

    @property
    def takes_fixes(self) -> bool:
        return self.inputs[0].holds in (Holds.FIXES, Holds.TRACKS, Holds.MOVEMENT)


_KEYWORD = re.compile(
    r"""^(?P<subject>\w+)(?=\ must\ )
      | (?<![\w+'"-])(?P<name>\w+)=(?P<value>"[^"]*"|'[^']*'|\w+(?:\.\w+)?)?""",
    re.VERBOSE,
)


def reword(message: str, names: Collection[str], spell: Callable[[str, str], str]) -> str:
    """A library message with each ``name=value`` of these names as `spell(name, value)`.

    >>> reword("Give id= or stops=None.", ["id", "stops"], lambda n, v: f"--{n} {v}".strip())
    'Give --id or --stops off.'
    """

    def respell(match: re.Match[str]) -> str:
        name, value = match["subject"] or match["name"], (match["value"] or "").strip("\"'")
        if name not in names:
            return match[0]
        value = f'"{value}"' if " " in value else value
        return spell(name, {"None": "off", "True": "yes", "False": "no"}.get(value, value))

    return _KEYWORD.sub(respell, message).replace('"auto", None ', "auto, off ")
