"""Each mover's speed limit, learnt from the steps that faulty fixes cannot have made."""

import math
from typing import NamedTuple

import numpy as np

from geotraj.core.kernels import Array, inlined, kernel
from geotraj.tracks.gaps import Rhythm
from geotraj.tracks.walks import Walks, apart

SPRINT = 30.0
"""Metres a second. Up to here a mover may go ten times its top speed; beyond, three times."""
JET = 400.0
"""Metres a second. Only what is in orbit is faster, and that keeps its speed very evenly."""
SLACK = 30.0
"""Metres between two fixes that their own error explains, however slow the mover."""
LEAST_FIXES = 5
"""Fewer say too little of a mover's speeds: its limit is that of a jet."""
MOST_STRANDS = 32
"""So many movers can share an id at one time."""


class Limits(NamedTuple):
    """For each walk: the top speed that it holds for three steps, and the most that it could do."""

    held: Array
    limit: Array
    least_seconds: Array
    """No step counts as quicker, since time stamps are less exact than positions."""

    @classmethod
    def of(cls, walks: Walks, rhythm: Rhythm, given: float) -> "Limits":
        """`given` is the user's limit, or NaN."""
        interval, n = np.nan_to_num(rhythm.usual), len(rhythm.usual)
        sprint, jet = np.nan_to_num([SPRINT * walks.metre, JET * walks.metre], nan=np.inf)
        held, lasting = np.zeros(n), np.zeros(n)
        arrays = walks.points, walks.seconds, walks.steps, walks.offsets, interval
        _top_speeds(*arrays, sprint, jet, held, lasting)
        if not math.isnan(given):
            return cls(held, np.full(n, given), np.zeros(n))
        top = np.maximum(held, lasting)
        limit = np.maximum(3 * top, np.minimum(10 * top, sprint))
        limit = np.fmax(limit, SLACK * walks.metre / interval)
        known = (np.diff(walks.offsets) >= LEAST_FIXES) & (limit > 0)
        return cls(held, np.where(known, limit, 3 * jet), interval)

    def exceeded(self, walks: Walks, times: float = 1) -> Array:
        """The steps that are faster than so many times the limit."""
        limit = self.limit * times * (1 + 1e-9)
        fast = np.flatnonzero(walks.steps > walks.each(limit) * walks.intervals)
        return fast[walks.steps[fast] > (limit * self.least_seconds)[walks.owners(fast)]]

    def take(self, walks: Array) -> "Limits":
        """The limits of these walks."""
        return Limits(*(values[walks] for values in self))


@inlined
def _nearest_before(points: Array, fix: int, first: int) -> int:
    """The nearest of the fixes just before this one, which is its own mover's."""
    nearest, least = fix, math.inf
    for other in range(fix - 1, max(first, fix - MOST_STRANDS) - 1, -1):
        metres = apart(points, fix, other)
        if metres < least:
            nearest, least = other, metres
    return nearest


@kernel
def _top_speeds(
    points: Array,
    seconds: Array,
    steps: Array,
    offsets: Array,
    interval: Array,
    sprint: float,
    jet: float,
    held: Array,
    lasting: Array,
) -> None:
    """Write two top speeds for each walk, neither of which faulty fixes can raise.

    One is `held` for three steps; beyond a sprint they must be straight and even. The other is
    that of a `lasting` step, after which the mover stays away, and counts only up to a sprint.
    Each is found to within a tenth.
    """
    for walk in range(len(interval)):
        first, last = offsets[walk], offsets[walk + 1] - 1
        least, top, longest = interval[walk], 0.0, 0.0
        for fix in range(first + 1, last + 1):
            taken = max(seconds[fix] - seconds[fix - 1], least)
            speed = steps[fix] / taken
            if longest * 1.1 < speed <= sprint and first + 2 < fix < last - 1:
                gained = steps[fix]
                for width in range(1, 4):
                    a, b = max(fix - 1 - width, first), min(fix + width, last)
                    gained = min(gained, apart(points, a, b))
                longest = max(longest, gained / taken)
            slowest, fastest, path, end = speed, 0.0, 0.0, fix
            for _ in range(3):
                if slowest <= top * 1.1:
                    break
                start = max(end - 1, first)
                if speed > min(sprint, SPRINT) / 3:
                    start = _nearest_before(points, end, first)
                metres = apart(points, start, end)
                pace = metres / max(seconds[end] - seconds[start], least)
                slowest, fastest = min(slowest, pace), max(fastest, pace)
                path, end = path + metres, start
            else:
                even = fastest < slowest * (2 if slowest < jet else 1.1)
                if slowest <= sprint or (even and apart(points, end, fix) > 0.9 * path):
                    top = max(top, slowest)
        held[walk], lasting[walk] = top, longest
