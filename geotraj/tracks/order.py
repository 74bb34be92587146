"""Putting fixes in order of mover and time, the same way whatever the order of the rows."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from geotraj.core.kernels import Array, plain
from geotraj.ground.packed import offsets_of
from geotraj.ground.space import Ground
from geotraj.tracks.rules import Reason
from geotraj.tracks.walks import Walks, owners_of

TICKS_A_SECOND = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}


@dataclass(frozen=True)
class Grouped:
    """The usable rows by mover: mover i has rows[offsets[i]:offsets[i + 1]], as they came.

    `ticks` are the times of all rows as integers. `tiebreak` holds the columns that decide
    between rows of one time and place.
    """

    rows: Array
    offsets: Array
    xy: Array
    ticks: Array
    ticks_a_second: float
    tiebreak: pd.DataFrame

    @classmethod
    def of(
        cls, xy: Array, ids: pd.DataFrame, times: Any, tiebreak: pd.DataFrame, reasons: Array
    ) -> "Grouped":
        """Group the rows that have no reason yet; one with no time or no id is given that."""
        movers = mover_numbers(ids)
        reasons[(movers < 0) & (reasons == 0)] = Reason.NO_ID
        if times is None:
            ticks, ticks_a_second = np.arange(len(xy)), 1.0
        else:
            stamps = pd.DatetimeIndex(times)
            ticks, ticks_a_second = stamps.asi8, TICKS_A_SECOND[stamps.unit]
            reasons[stamps.isna() & (reasons == 0)] = Reason.NO_TIME
        rows = np.flatnonzero(reasons == 0)
        movers = movers if len(rows) == len(movers) else movers[rows]
        counts = np.bincount(movers)
        if (movers[1:] < movers[:-1]).any():
            rows |= movers << 32  # A plain sort of one integer is the quickest stable one.
            rows.sort()
            rows &= 0xFFFFFFFF
        return cls(rows, offsets_of(counts[counts > 0]), plain(xy), ticks, ticks_a_second, tiebreak)

    def batches(self, size: int) -> list[Array]:
        """The offsets of batches of whole movers, each with about so many fixes."""
        marks = np.searchsorted(self.offsets, np.arange(0, len(self.rows), size))
        edges = np.unique(np.append(marks, len(self.offsets) - 1))
        return [self.offsets[i : j + 1] for i, j in pairwise(edges)]

    def walks(self, batch: Array, ground: Ground) -> Walks:
        """A batch in time order. Fixes of one time are ordered by what they hold."""
        rows, offsets = self.rows[batch[0] : batch[-1]], batch - batch[0]
        movers, ticks = owners_of(offsets), self.ticks.take(rows)
        same_mover = movers[1:] == movers[:-1]
        if (same_mover & (ticks[1:] < ticks[:-1])).any():
            ranks = np.argsort(ticks)
            order = ranks[np.sort(movers[ranks] << 32 | np.arange(len(rows))) & 0xFFFFFFFF]
            rows, ticks = rows[order], ticks[order]
        if (repeats := same_mover & (ticks[1:] == ticks[:-1])).any():
            rows = self._ties_ordered(rows, np.append(False, repeats))
        seconds = (ticks - np.repeat(ticks[offsets[:-1]], np.diff(offsets))) / self.ticks_a_second
        points = ground.to_metres(self.xy.take(rows, axis=0))
        return Walks(rows, seconds, points, offsets, ground)

    def _ties_ordered(self, rows: Array, repeats: Array) -> Array:
        tied = np.flatnonzero(repeats | np.roll(repeats, -1))
        keys = [*self.xy[rows[tied]].T, np.cumsum(~repeats[tied])]
        if self.tiebreak.shape[1]:
            held = self.tiebreak.take(rows[tied])
            keys.insert(0, pd.util.hash_pandas_object(held, index=False).to_numpy())
        rows = rows.copy()
        rows[tied] = rows[tied][np.lexsort([rows[tied], *keys])]  # Of equal rows, the first stays.
        return rows


def mover_numbers(ids: pd.DataFrame) -> Array:
    """A number for each row's mover that rises with its id; -1 where the first id is missing."""
    movers = np.zeros(len(ids), dtype=np.int64)
    for position in range(ids.shape[1]):
        codes, values = pd.factorize(ids.iloc[:, position])
        ranks = pd.factorize(np.asarray(values), sort=True)[0]
        codes = np.append(ranks, -1)[codes]
        if position == 0:
            movers = codes
        else:
            joined = pd.factorize(movers * (len(values) + 1) + codes + 1, sort=True)[0]
            movers = np.where(movers < 0, -1, joined)
    return movers
