"""Silences in a mover's reports, and which of them end a trip."""

import numpy as np

from geotraj.core.kernels import Array
from geotraj.tracks.walks import Walks

SILENCE = 10
"""In usual intervals. A wait this long does not come by chance, even where fixes come at random."""
LEAST_SILENCE = 300.0
"""Seconds. A tunnel or a lost signal costs less, however often the fixes come."""


def usual_intervals(walks: Walks) -> tuple[Array, Array]:
    """Each mover's median seconds between fixes, and a usual wait, which allows for unevenness.

    That is the upper quartile, unless so many waits are long that it is itself a silence.
    """
    median = walks.quantile(walks.intervals, 0.5)
    return median, np.minimum(walks.quantile(walks.intervals, 0.75), 3 * median)


def longest_waits(median: Array, usual: Array) -> Array:
    """Each mover's seconds beyond which a wait is a silence; longer where waits are uneven."""
    return np.maximum(SILENCE * usual * np.minimum(usual / median, 2), LEAST_SILENCE)


def silences(walks: Walks, longest_wait: Array) -> Array:
    """Which fixes come first or after a silence. A spell of slower reporting is no silence."""
    silent = ~(walks.intervals <= longest_wait.take(walks.movers))
    long = np.flatnonzero(silent & np.isfinite(walks.intervals))
    silent[long[_waits_around(walks, long, 4, 1 / SILENCE) >= 6]] = False
    return silent


def bridged(walks: Walks, stretches: Array, cruise: Array, interval: Array) -> Array:
    """The fixes after those silences through which the mover evidently went on its way.

    It kept up its speed and its direction, and either the hole is not much longer than what is
    seen on its two sides, or such holes are the rule, as with a tag that records in bursts.
    """
    firsts, lasts = stretches[:-1], stretches[1:] - 1
    later = np.flatnonzero(np.isfinite(walks.intervals[firsts]))
    after, before = firsts[later], firsts[later] - 1
    metres, speed = walks.steps[after], cruise[walks.movers[after]]
    share = metres / (speed * walks.intervals[after])
    went_on = (share > 1 / 4) & (share < 3)
    across = walks.points[after] - walks.points[before]
    as_long = (walks.intervals[after] / interval[walks.movers[after]]).astype(np.int64)
    approach = np.maximum(before - as_long, firsts[later - 1]), before
    for a, b in approach, (after, np.minimum(after + as_long, lasts[later])):
        onward = ((walks.points[b] - walks.points[a]) * across).sum(axis=1)
        went_on &= onward >= -0.1 * speed * (walks.seconds[b] - walks.seconds[a]) * metres
    seen = sum(walks.reach(firsts[side], lasts[side]) for side in (later - 1, later))
    return after[went_on & ((metres < 2 * seen) | (_waits_around(walks, after, 32, 1 / 2) >= 3))]


def _waits_around(walks: Walks, fixes: Array, width: int, share: float) -> Array:
    """How many of the mover's steps within `width` of each of these take that share of its time."""
    around = fixes[:, None] + np.delete(np.arange(-width, width + 1), width)
    movers = walks.movers[fixes, None]
    own = (around > walks.offsets[movers]) & (around < walks.offsets[movers + 1])
    waits = walks.intervals.take(around, mode="clip")
    return (own & (waits >= share * walks.intervals[fixes, None])).sum(axis=1)
