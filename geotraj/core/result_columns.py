"""Putting result columns beside the user's own, without losing any of theirs."""

from collections.abc import Iterable, Mapping
from itertools import count
from typing import Any

import pandas as pd

NAME_LIMIT = 10  # A shapefile cuts longer column names.


def attach(frame: pd.DataFrame, results: Mapping[str, Any]) -> Any:
    """A copy of the frame with the results (arrays, by position) as its last columns.

    A full set of these columns is an earlier run's, and is replaced. One column alone proves no
    such thing, so it is kept like any other clash.
    """
    if len(results) > 1 and set(results) <= set(frame.columns):
        frame = frame.drop(columns=list(results))
    renamed = clashes(frame.columns, results)
    if (geometry := getattr(frame, "active_geometry_name", None)) in renamed:
        frame = frame.rename_geometry(renamed.pop(geometry))
    return frame.rename(columns=renamed).assign(**results)


def clashes(theirs: Iterable[Any], ours: Iterable[str]) -> dict[Any, str]:
    """New names for those of the user's columns that equal one of ours in any letter case.

    >>> clashes(["Length", "sinuosity", "name"], ["length", "sinuosity"])
    {'Length': 'Length_in', 'sinuosity': 'sinuosi_in'}
    """
    theirs, reserved = list(theirs), {name.lower() for name in ours}
    taken = reserved | {str(name).lower() for name in theirs}
    renamed = {}
    for name in theirs:
        if str(name).lower() in reserved:
            endings = (f"_in{number if number > 1 else ''}" for number in count(1))
            names = (name[: NAME_LIMIT - len(ending)] + ending for ending in endings)
            renamed[name] = next(new for new in names if new.lower() not in taken)
            taken.add(renamed[name].lower())
    return renamed
