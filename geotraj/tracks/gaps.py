"""Silences in a mover's reports, and which of them end a trip."""

from typing import NamedTuple

import numpy as np

from geotraj.core.kernels import Array
from geotraj.tracks.walks import Walks, dots, quantiles

SILENCE = 10
"""In usual intervals. A wait this long does not come by chance, even where fixes come at random."""
LEAST_SILENCE = 300.0
"""Seconds. A tunnel or a lost signal costs less, however often the fixes come."""


class Rhythm(NamedTuple):
    """For each walk: its median wait, a usual one, and the longest that is no silence."""

    median: Array
    usual: Array
    longest: Array

    @classmethod
    def of(cls, walks: Walks) -> "Rhythm":
        """The usual wait is the upper quartile, unless so many are long that it is a silence."""
        waits = np.where(walks.intervals > 0, walks.intervals, np.inf)
        median, upper = quantiles(walks.offsets, waits, 0.5, 0.75)
        usual = np.minimum(upper, 3 * median)
        uneven = np.minimum(usual / median, 2)
        return cls(median, usual, np.maximum(SILENCE * usual * uneven, LEAST_SILENCE))

    def take(self, walks: Array) -> "Rhythm":
        """The rhythm of these walks."""
        return Rhythm(*(values[walks] for values in self))


def silences(walks: Walks, rhythm: Rhythm) -> Array:
    """Which fixes come first or after a silence. A spell of slower reporting is no silence."""
    silent = walks.intervals > walks.each(np.nan_to_num(rhythm.longest))
    long = np.flatnonzero(silent & np.isfinite(walks.intervals))
    silent[long[_waits_around(walks, long, 4, 1 / SILENCE) >= 6]] = False
    return silent


def bridged(walks: Walks, stretches: Array, cruise: Array, interval: Array) -> Array:
    """The fixes after those silences through which the mover evidently went on its way.

    It kept up its speed and its direction, and either the hole is not much longer than what is
    seen on its two sides, or such holes are the rule, as with a tag that sleeps between spells.
    """
    firsts, lasts = stretches[:-1], stretches[1:] - 1
    later = np.flatnonzero(np.isfinite(walks.intervals[firsts]))
    share = walks.steps[firsts[later]] / walks.intervals[firsts[later]]
    share /= cruise[walks.owners(firsts[later])]
    later = later[(share > 1 / 4) & (share < 3)]
    after, before, owners = firsts[later], firsts[later] - 1, walks.owners(firsts[later])
    metres, speed = walks.steps[after], cruise[owners]
    across = walks.points[after] - walks.points[before]
    as_long = (walks.intervals[after] / interval[owners]).astype(np.int64)
    approach = np.maximum(before - as_long, firsts[later - 1]), before
    seen = sum(walks.spans(firsts[side], lasts[side]) for side in (later - 1, later))
    went_on = (metres < 2 * seen) | (_waits_around(walks, after, 32, 1 / 2) >= 3)
    for a, b in approach, (after, np.minimum(after + as_long, lasts[later])):
        onward = dots(walks.points[b] - walks.points[a], across)
        went_on &= onward >= -0.1 * speed * (walks.seconds[b] - walks.seconds[a]) * metres
    return after[went_on]


def _waits_around(walks: Walks, fixes: Array, width: int, share: float) -> Array:
    """How many of the walk's steps within `width` of each of these take that share of its time."""
    around = fixes[:, None] + np.delete(np.arange(-width, width + 1), width)
    owners = walks.owners(fixes)[:, None]
    own = (around > walks.offsets[owners]) & (around < walks.offsets[owners + 1])
    waits = walks.intervals.take(around, mode="clip")
    return (own & (waits >= share * walks.intervals[fixes, None])).sum(axis=1)
