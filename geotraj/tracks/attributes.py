"""The fixes' own columns, carried over to their trips."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from geotraj.core import checks
from geotraj.core.errors import GeotrajError
from geotraj.core.kernels import Array, in_threads
from geotraj.io import names
from geotraj.tracks.walks import best_of, offsets_at

Aggregate = Mapping[Any, Any] | None
Summaries = dict[Any, tuple[Any, Any]]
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
NEARLY = 0.1
"""The share of its values that may differ from their trip's, in a column that is carried."""
CHUNK = 1 << 17

log = logging.getLogger(__name__)


def wanted_summaries(table: pd.DataFrame, aggregate: Aggregate) -> Summaries:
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
    table: pd.DataFrame, wanted: Summaries, rows: Array, counts: Array
) -> dict[Any, pd.Series]:
    """Each wanted summary of the trips, whose `rows` follow one another, `counts` for each."""
    made = {}
    for name, (column, how) in wanted.items():
        values = pd.Series(table[column].array.take(rows))
        try:
            groups = values.groupby(np.repeat(np.arange(len(counts)), counts))
            made[name] = groups.agg(how).reindex(range(len(counts)))
        except TypeError as error:
            raise GeotrajError(
                f"The column {column!r} ({values.dtype}) has no {how}; "
                'use "first" or "nunique" for it in aggregate=.'
            ) from error
    return made


class Changes(NamedTuple):
    """For each column: how many rows of trips differ from their trip's value, and have a value."""

    names: list[Any]
    counts: Array


class Columns(NamedTuple):
    """The fixes' other columns: constant within every trip, nearly so, or varying."""

    constant: list[Any]
    nearly: list[Any]
    varying: list[Any]

    @classmethod
    def of(cls, parts: Sequence[Changes]) -> "Columns":
        """From the changes in every partition."""
        changed, filled = np.sum([part.counts for part in parts], axis=0).T
        kinds = np.sign(changed) + (changed > NEARLY * filled)
        return cls(
            *([parts[0].names[i] for i in np.flatnonzero(kinds == kind)] for kind in range(3))
        )

    def tell(self) -> None:
        """Log the columns that are not simply carried."""
        if self.nearly:
            log.info("Carried by the commonest value in each trip: %s.", _listed(self.nearly))
        axes = [*names.LONGITUDE, *names.LATITUDE, *names.EASTING, *names.NORTHING]
        position = [name for rank in names.ranked(self.varying, axes) for name in rank]
        if varying := [name for name in self.varying if name not in position]:
            log.info(
                "Not carried, since they change within trips (aggregate= sums them up): %s.",
                _listed(varying),
            )


def changes_in(table: pd.DataFrame, track_ids: Array, samples: Array, whole: bool) -> Changes:
    """The changes among the rows that have a track (not -1). `samples` has three rows of each.

    If these are the `whole` of the fixes, counting stops once a column is known to vary.
    """
    n_rows = int(np.count_nonzero(track_ids >= 0))
    most = NEARLY * n_rows if whole else np.inf

    def count(column: pd.Series) -> tuple[int, int]:
        values, changed, blank = column.array, 0, 0
        held = values_at(column, samples.ravel())
        early, middle, late = np.arange(samples.size).reshape(samples.shape)
        expected = held.take(np.where(_differ(held.take(early), held.take(late)), middle, early))
        for start in range(0, len(track_ids), CHUNK):
            ids = track_ids[start : start + CHUNK]
            rows = np.flatnonzero(ids >= 0) if (ids < 0).any() else slice(None)  # Spares a copy.
            own = values[start : start + CHUNK][rows]
            changed += int(np.count_nonzero(_differ(own, expected.take(ids[rows]))))
            blank += int(np.count_nonzero(own.isna()))
            if changed > most:
                break
        return changed, n_rows - blank

    counts = in_threads(count, [table[name] for name in table.columns])
    return Changes(list(table.columns), np.array(counts, np.int64).reshape(-1, 2))


def values_at(column: pd.Series, rows: Array) -> Any:
    """The values in a few rows. For a plain `take`, Arrow would first join all its chunks."""
    wanted = np.zeros(len(column), dtype=bool)
    wanted[rows] = True
    return column.array[wanted].take(np.unique(rows, return_inverse=True)[1])


def commonest(column: pd.Series, track_ids: Array, middles: Array) -> Any:
    """The commonest value in each track, or of several the least; blank only if all are."""
    codes = pd.factorize(
        column.map(repr, "ignore") if column.dtype == object else column, sort=True
    )[0]
    rows = np.flatnonzero((track_ids >= 0) & (codes >= 0))
    pairs, firsts, counts = np.unique(
        track_ids[rows] << 32 | codes[rows], return_index=True, return_counts=True
    )
    best = best_of(offsets_at(np.diff(pairs >> 32, prepend=-1) > 0), counts)
    chosen = middles.copy()
    chosen[pairs[best] >> 32] = rows[firsts[best]]
    return column.array.take(chosen)


def _differ(a: Any, b: Any) -> Array:
    """Where two arrays differ; two blanks do not."""
    a, b = (pd.Series(values, dtype=values.dtype, copy=False) for values in (a, b))
    if a.equals(b):
        return np.zeros(len(a), dtype=bool)
    if a.dtype == object:  # Cells may hold lists or arrays.
        a, b = a.map(repr, "ignore"), b.map(repr, "ignore")
    return ~np.asarray(a.eq(b).fillna(False) | (a.isna() & b.isna()), dtype=bool)


def _listed(columns: list[Any]) -> str:
    return ", ".join(map(str, columns))
