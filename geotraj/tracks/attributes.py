"""The fixes' own columns, carried over to their trips."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from geotraj.core import checks
from geotraj.core.errors import GeotrajError
from geotraj.core.kernels import Array, in_threads

Aggregate = Mapping[Any, Any] | None
SUMMARIES = (
    "mean",
    "median",
    "min",
    "max",
    "sum",
    "std",
    "var",
    "first",
    "last",
    "count",
    "size",
    "nunique",
    "any",
    "all",
)
FIRST_LOOK = 1 << 10
CHUNK = 1 << 18


def wanted_summaries(table: pd.DataFrame, aggregate: Aggregate) -> dict[Any, tuple[Any, Any]]:
    """The column and the summary for each new column: NAME, or NAME_how where there are several."""
    if aggregate is None:
        return {}
    if not isinstance(aggregate, Mapping):
        raise GeotrajError(
            f'aggregate must map columns to summaries, like {{"SOG": "mean"}}, not {aggregate!r}.'
        )
    checks.columns(table, aggregate)
    wanted = {}
    for column, asked in aggregate.items():
        several = isinstance(asked, list | tuple)
        for how in asked if several else [asked]:
            if not callable(how):
                checks.choice(f"The summary of {column!r}", how, SUMMARIES)
            wanted[f"{column}_{getattr(how, '__name__', how)}" if several else column] = column, how
    return wanted


def summaries(
    table: pd.DataFrame, wanted: dict[Any, tuple[Any, Any]], rows: Array, counts: Array
) -> dict[Any, pd.Series]:
    """Each wanted summary of the trips, whose `rows` follow one another, `counts` for each."""
    made = {}
    for name, (column, how) in wanted.items():
        values = pd.Series(table[column].array.take(rows))
        try:
            made[name] = values.groupby(np.repeat(np.arange(len(counts)), counts)).agg(how)
        except TypeError as error:
            raise GeotrajError(
                f"The column {column!r} ({values.dtype}) has no {how}; "
                'use "first" or "nunique" for it in aggregate=.'
            ) from error
    return made


def constant_columns(table: pd.DataFrame, track_ids: Array, firsts: Array) -> list[Any]:
    """The columns in which each row of a track (not -1) has the value of that track's first row."""
    parts = []
    for start, stop in pairwise([0, FIRST_LOOK, *range(CHUNK, len(track_ids), CHUNK), None]):
        ids = track_ids[start:stop]
        rows = np.flatnonzero(ids >= 0) if (ids < 0).any() else slice(None)  # A slice is no copy.
        parts.append((slice(start, stop), rows, ids[rows]))

    def is_constant(column: pd.Series) -> bool:
        values = column.array
        expected = values.take(firsts)
        return all(_same(values[part][rows], expected.take(ids)) for part, rows, ids in parts)

    verdicts = in_threads(is_constant, [table[name] for name in table.columns])
    return list(table.columns[verdicts])


def _same(a: Any, b: Any) -> bool:
    """Whether two arrays are equal, blanks too."""
    return bool(
        pd.Series(a, dtype=a.dtype, copy=False).equals(pd.Series(b, dtype=b.dtype, copy=False))
    )
