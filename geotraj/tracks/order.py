"""Putting fixes in order of mover and time, the same way whatever the order of the rows."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from geotraj.cluster.rows import spanned
from geotraj.core.kernels import Array, plain
from geotraj.ground.packed import offsets_of
from geotraj.ground.space import Ground, in_range
from geotraj.io.fixes import Fixes
from geotraj.tracks.cleaning import HOUR, NIGHT
from geotraj.tracks.flags import flagged
from geotraj.tracks.limits import LEAST_FIXES
from geotraj.tracks.plan import Plan
from geotraj.tracks.rules import Reason
from geotraj.tracks.walks import Walks, in_space, marked, owners_of

TICKS_A_SECOND = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}
NO_TICK = np.iinfo(np.int64).min


@dataclass(frozen=True)
class Grouped:
    """The usable rows in groups: group i has rows[offsets[i]:offsets[i + 1]], as they came.

    A group is a mover, or a trip or a segment of one. `ticks` are the times of all rows as
    integers. `tiebreak` holds the columns that decide between rows of one time and place.
    """

    rows: Array
    offsets: Array
    xy: Array
    ticks: Array
    ticks_a_second: float
    tiebreak: pd.DataFrame

    @classmethod
    def of(cls, fixes: Fixes, plan: Plan, reasons: Array) -> "Grouped":
        """Group the rows; why one is of no use is written to `reasons`."""
        table, schema = fixes.table, plan.schema
        keys = list(dict.fromkeys([*schema.mover, *schema.trip, *schema.segment]))
        groups = group_numbers(table, keys)
        ticks, ticks_a_second = np.full(len(table), NO_TICK), 1.0
        if fixes.times is not None:
            stamps = pd.DatetimeIndex(fixes.times)
            ticks, ticks_a_second = stamps.asi8, TICKS_A_SECOND[stamps.unit]
            if plan.start is not None:
                reasons[~(stamps >= plan.start)] = Reason.OUTSIDE
            if plan.end is not None:
                reasons[~(stamps < plan.end)] = Reason.OUTSIDE
        reasons[flagged(table, groups)] = Reason.FLAGGED
        if fixes.times is not None and (blank := ticks == NO_TICK).any():
            timed = np.bincount(groups, ~blank) > 0
            reasons[blank & (timed[groups] | (not schema.segment))] = Reason.NO_TIME
        if schema.segment:  # One time on every point of a recording is no time at all.
            same = pd.Series(ticks).groupby(groups).transform("nunique").to_numpy() == 1
            ticks = np.where(same & (np.bincount(groups)[groups] > 2), NO_TICK, ticks)
        reasons[has_no_id(table, schema.mover[:1] + schema.trip)] = Reason.NO_ID
        reasons[~in_range(fixes.crs, fixes.xy)] = Reason.NO_POSITION

        rows = np.flatnonzero(reasons == 0)
        groups = groups if len(rows) == len(groups) else groups[rows]
        counts = np.bincount(groups)
        if (groups[1:] < groups[:-1]).any():
            rows |= groups << 32  # A plain sort of one integer is the quickest stable one.
            rows.sort()
            rows &= 0xFFFFFFFF
        tiebreak = table[list(dict.fromkeys(column for column, _ in plan.summaries.values()))]
        if fixes.z is not None:
            tiebreak = tiebreak.set_axis(range(tiebreak.shape[1]), axis=1).assign(z=fixes.z)
        offsets = offsets_of(counts[counts > 0])
        return cls(rows, offsets, plain(fixes.xy), ticks, ticks_a_second, tiebreak)

    def batches(self, size: int) -> list[Array]:
        """The numbers of the timed groups, in batches of about so many fixes; at least one."""
        timed = np.flatnonzero(self.ticks[self.rows[self.offsets[:-1]]] != NO_TICK)
        passed = offsets_of(np.diff(self.offsets)[timed])
        edges = np.unique(
            np.append(passed.searchsorted(np.arange(0, passed[-1], size)), len(timed))
        )
        return [timed[i:j] for i, j in pairwise(edges)] or [timed]

    def untimed(self, ground: Ground) -> Walks:
        """The groups that have no time, in the order of their rows."""
        groups = np.flatnonzero(self.ticks[self.rows[self.offsets[:-1]]] == NO_TICK)
        rows, offsets = self._rows(groups)
        return self._walks(rows, np.full(len(rows), np.nan), offsets, ground)

    def walks(self, batch: Array, ground: Ground) -> Walks:
        """A batch in time order. Fixes of one time are ordered by what they hold."""
        rows, offsets = self._rows(batch)
        owners, ticks = owners_of(offsets), self.ticks.take(rows)
        same_owner = owners[1:] == owners[:-1]
        back = np.flatnonzero(same_owner & (ticks[1:] < ticks[:-1])) + 1
        if back.size:
            ticks = ticks + self._hours_repeated(rows, offsets, back)
            ranks = np.argsort(ticks)
            order = ranks[np.sort(owners[ranks] << 32 | np.arange(len(rows))) & 0xFFFFFFFF]
            rows, ticks = rows[order], ticks[order]
        if (repeats := same_owner & (ticks[1:] == ticks[:-1])).any():
            rows = self._ties_ordered(rows, np.append(False, repeats))
        return self._walks(rows, ticks / self.ticks_a_second, offsets, ground)

    def _hours_repeated(self, rows: Array, offsets: Array, back: Array) -> Array:
        """The ticks to add to local times that were logged in order while the clocks went back.

        That is so if a group's time runs `back` only at night, by under an hour, and on its way.
        """
        hour = int(HOUR * self.ticks_a_second)
        before, after = self.ticks[rows[back - 1]], self.ticks[rows[back]]
        changed = (before // hour == after // hour) & (before - after > hour / 2)
        changed &= np.isin(after // hour % 24, NIGHT)
        owners = offsets.searchsorted(back, "right") - 1
        changed &= np.minimum(back - offsets[owners], offsets[owners + 1] - back) >= LEAST_FIXES
        back = back[np.bincount(owners, ~changed)[owners] == 0]
        earlier, last, first = (self.xy[rows[back - lag]] for lag in (2, 1, 0))
        usual = np.abs(last - earlier).sum(axis=1)
        back = back[np.abs(first - last).sum(axis=1) <= 10 * usual]
        hours = np.cumsum(marked(len(rows), back, back + 1))
        return hour * (hours - hours[offsets[:-1]].repeat(np.diff(offsets)))

    def _rows(self, groups: Array) -> tuple[Array, Array]:
        starts, stops = self.offsets[groups], self.offsets[groups + 1]
        return self.rows[spanned(starts, stops)], offsets_of(stops - starts)

    def _walks(self, rows: Array, seconds: Array, offsets: Array, ground: Ground) -> Walks:
        return Walks(rows, seconds, in_space(ground, self.xy.take(rows, axis=0)), offsets, ground)

    def _ties_ordered(self, rows: Array, repeats: Array) -> Array:
        tied = np.flatnonzero(repeats | np.roll(repeats, -1))
        keys = [*self.xy[rows[tied]].T, np.cumsum(~repeats[tied])]
        if self.tiebreak.shape[1]:
            held = self.tiebreak.take(rows[tied])
            keys.insert(0, pd.util.hash_pandas_object(held, index=False).to_numpy())
        rows = rows.copy()
        rows[tied] = rows[tied][np.lexsort([rows[tied], *keys])]  # Of equal rows, the first stays.
        return rows


def has_no_id(table: pd.DataFrame, columns: list[Any]) -> Array:
    """Which rows are blank in all of these columns, if there are any."""
    blanks = [table[name].isna().to_numpy() for name in columns]
    return np.logical_and.reduce(blanks) if blanks else np.zeros(len(table), dtype=bool)


def group_numbers(table: pd.DataFrame, columns: list[Any], rows: Any = slice(None)) -> Array:
    """For each of the rows, a number that rises with its values in the columns; blanks first."""
    groups = np.zeros(len(table) if isinstance(rows, slice) else len(rows), dtype=np.int64)
    for position, name in enumerate(columns):
        codes, values = pd.factorize(table[name].iloc[rows])
        codes = np.append(pd.factorize(np.asarray(values), sort=True)[0] + 1, 0)[codes]
        groups = (
            pd.factorize(groups * (len(values) + 1) + codes, sort=True)[0] if position else codes
        )
    return groups
