"""Fixes that are within the speed limit or near it, yet wrong: frozen, off the way, or late."""

import math

import numpy as np

from geotraj.core.kernels import Array, inlined, kernel
from geotraj.tracks.gaps import LEAST_SILENCE, Rhythm
from geotraj.tracks.limits import SLACK, SPRINT, Limits
from geotraj.tracks.untangling import LONGEST_RUN
from geotraj.tracks.walks import Walks, apart, marked, off_course, runs_of

LEAP = 300.0
"""Metres. A shorter step from a repeated position may be a mover that creeps or sets off."""
LONGEST_FLIP = 300.0
"""Seconds. A mover that stays longer has stopped there."""
LATEST = 1800.0
"""Seconds. A clock that is further off is in another zone, and its fixes make their own strand."""


def frozen(walks: Walks, rhythm: Rhythm, limits: Limits) -> tuple[Array, Array]:
    """Which fixes only repeat a stale position, and which sit at a false one.

    After a stale position the mover leaps to where it has got meanwhile. A false one is reached
    and left by impossible leaps; if it is brief, one of them need only be long.
    """
    firsts, lasts = runs_of((walks.steps == 0) & np.isfinite(walks.intervals))
    owners, after = walks.owners(firsts), (lasts + 1) % max(len(walks), 1)
    held, limit, least = limits.take(owners)
    went = walks.steps[after]
    entry, leap = (
        walks.steps[step] / np.maximum(walks.intervals[step], least) for step in (firsts, after)
    )
    pace = went / (walks.seconds[after] - walks.seconds[firsts])
    stale = (
        (leap > 2 * held) & (entry < 1.5 * held) & (pace <= limit) & ~(went < LEAP * walks.metre)
    )
    stale &= (pace > entry / 3) & (entry > pace / 3)
    unheard = walks.intervals[[firsts, after]] > rhythm.longest[owners]
    stale |= unheard[1] & (entry > 2 * SPRINT * walks.metre) & (entry < 1.5 * held)
    far = unheard | ~(walks.steps[[firsts, after]] < LEAP * walks.metre)
    brief = walks.seconds[lasts] - walks.seconds[firsts] < LATEST
    false = np.minimum(entry, leap) > limit
    false |= brief & far.all(axis=0) & (np.maximum(entry, leap) > limit / np.where(least, 2, 1))
    false &= ~stale
    return (
        marked(len(walks), firsts[stale] + 1, lasts[stale] + 1),
        marked(len(walks), firsts[false], lasts[false] + 1),
    )


def spikes(walks: Walks, limits: Limits) -> Array:
    """Which fixes lie off the way at one position, reached and left at over the top speed."""
    fast = limits.exceeded(walks, 1 / 3)
    out, back = fast[:-1], fast[1:]
    detour = walks.steps[out] + walks.steps[back]
    spike = (walks.distance(out, back - 1) == 0) & (detour > 2 * walks.distance(out - 1, back))
    spike &= (back - out <= LONGEST_RUN) & (walks.owners(out) == walks.owners(back))
    return marked(len(walks), out[spike], back[spike])


def flips(walks: Walks) -> Array:
    """Which fixes are a flip, as of a phone to its mast: one leap from rest, and one back to it.

    A true visit would last longer, and its positions would differ as those around it do.
    """
    far = walks.steps[:-1] > LEAP * walks.metre
    leaps = np.flatnonzero(far & np.isfinite(walks.intervals[1:]))
    leaps = leaps[
        walks.steps[leaps] > 5 * np.minimum(walks.steps[leaps - 1], walks.steps[leaps + 1])
    ]
    out, back = leaps[:-1], leaps[1:]
    flip = walks.distance(out - 1, back) < walks.steps[out] / 5
    out, back = out[flip], back[flip]
    before, after, span = walks.steps[out - 1], walks.steps[back + 1], walks.spans(out, back - 1)
    flip = np.maximum(np.maximum(before, after), span) < walks.steps[out] / 5
    stuck = (span == 0) & (back - out > 1) & (np.minimum(before, after) > 0)
    flip &= stuck | (walks.seconds[back] - walks.seconds[out] <= LONGEST_FLIP)
    flip &= walks.owners(out) == walks.owners(back)
    flip[1:] &= ~(flip[:-1] & (out[1:] == back[:-1]))  # The time between two flips is none.
    return marked(len(walks), out[flip], back[flip])


def late(walks: Walks, limits: Limits) -> Array:
    """Which fixes came through a slow clock: they show where the mover was a while before.

    Only a walk that keeps leaping beyond its top speed, to get back on time, is searched.
    """
    slack, dropped = float(np.nan_to_num(SLACK * walks.metre)), np.zeros(len(walks), dtype=bool)
    leaps = np.flatnonzero(walks.steps > walks.each(1.5 * limits.held) * walks.intervals)
    counts = np.diff(leaps[walks.steps[leaps] > slack].searchsorted(walks.offsets))
    chosen = np.flatnonzero(counts >= LONGEST_RUN)
    if chosen.size:
        firsts, stops = walks.offsets[chosen], walks.offsets[chosen + 1]
        _mark_late(walks.points, walks.seconds, firsts, stops, slack, dropped)
    return dropped


@inlined
def _keeps_on(points: Array, seconds: Array, then: int, tip: int, on: int, stop: int) -> bool:
    """Whether several fixes from `on` lie where the mover was due to be, as jitter's would not."""
    on_time = 0
    for fix in range(on, min(stop, on + 2 * LONGEST_RUN)):
        on_time += off_course(points, seconds, then, tip, fix) < apart(points, tip, fix) / 4
    return on_time >= LONGEST_RUN // 2


@kernel
def _mark_late(
    points: Array, seconds: Array, firsts: Array, stops: Array, slack: float, late: Array
) -> None:
    """Mark each fix that lies back where the mover was, if it is soon on time again, by a leap.

    Once one has, so is each that follows, with no silence between, and has the same delay.
    """
    for walk in range(len(firsts)):
        first, stop = firsts[walk], stops[walk]
        before, tip, known, seen = first, first, 0.0, -math.inf
        for fix in range(first + 1, stop):
            goes_on, on = seconds[fix] - seen < LEAST_SILENCE, fix + 1
            behind = apart(points, tip, fix)
            if behind > slack and (goes_on or apart(points, before, fix) < behind):
                resumes = False
                for on in range(fix + 1, min(stop, fix + 1 + LONGEST_RUN)):
                    if apart(points, fix, on) > apart(points, tip, on) + behind / 2:
                        resumes = seconds[on] - seconds[tip] < LEAST_SILENCE
                        break
                then = tip - 1 if resumes or goes_on else -1
                while then >= first and seconds[fix] - seconds[then] < LATEST and not late[fix]:
                    if not late[then] and apart(points, then, fix) < behind / 2:
                        delay = seconds[fix] - seconds[then]
                        found = goes_on and abs(delay - known) < known / 3
                        if resumes and not found:
                            pace = apart(points, then, tip) / (seconds[tip] - seconds[then])
                            due = pace * (seconds[on] - seconds[on - 1])
                            leaps = apart(points, on - 1, on) > 1.5 * due
                            if leaps and _keeps_on(points, seconds, then, tip, on, stop):
                                found, known = True, seconds[fix] - seconds[tip] + behind / pace
                        if found:
                            late[fix], seen = True, seconds[fix]
                    then -= 1
            if not late[fix]:
                before, tip = tip, fix
