"""The speed limit, and the strands into which it parts a walk that no one mover could have made.

Each fix continues the strand that leads to it. A brief strand is a run of stray fixes. A lasting
one is the mover after a leap, the mover after its clock was put back, or another with the same id.
"""

import math
from typing import NamedTuple

import numpy as np

from geotraj.core.kernels import Array, inlined, kernel
from geotraj.tracks.gaps import LEAST_SILENCE, Rhythm
from geotraj.tracks.walks import Walks, apart, marked, offsets_at, runs_of, spanned

SPRINT = 30.0
"""Metres a second. Up to here a mover may go ten times its top speed; beyond, three times."""
JET = 400.0
"""Metres a second. Only what is in orbit is faster, and that keeps its speed very evenly."""
SLACK = 30.0
"""Metres between two fixes that their own error explains, however slow the mover."""
LEAP = 300.0
"""Metres. A shorter step from a repeated position may be a mover that creeps or sets off."""
LEAST_FIXES = 5
"""Fewer say too little of a mover's speeds: its limit is that of a jet."""
LONGEST_RUN = 8
"""A strand with more positions than this is no run of strays, wherever it lies."""
LONGEST_FLIP = 300.0
"""Seconds. A mover that stays longer has stopped there."""
LATEST = 1800.0
"""Seconds. A clock that is further off is in another zone, and its fixes make their own strand."""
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

    def exceeded(self, walks: Walks) -> Array:
        """Which steps are too fast."""
        seconds = np.maximum(walks.intervals, walks.each(self.least_seconds))
        return walks.steps > walks.each(self.limit * (1 + 1e-9)) * seconds

    def take(self, walks: Array) -> "Limits":
        """The limits of these walks."""
        return Limits(*(values[walks] for values in self))


def untangled(walks: Walks, rhythm: Rhythm, limits: Limits) -> tuple[Walks, Array]:
    """The walks less their strays, with a walk more for each further mover; and the source of each.

    The source of a walk is the number of the one that it came from.
    """
    too_fast = limits.exceeded(walks) | (walks.intervals == 0) & (walks.steps > 0)
    tangled = np.unique(walks.owners(np.flatnonzero(too_fast)))
    if not tangled.size:
        return walks, np.arange(len(walks.offsets) - 1)
    strands = walks.each(walks.offsets[:-1])
    settings = np.column_stack([limits.limit, limits.least_seconds, rhythm.usual, rhythm.longest])
    tips = np.empty((MOST_STRANDS, 2), np.int64)
    _link(walks.points, walks.seconds, walks.offsets, tangled, settings, tips, strands)

    order = np.argsort(strands, kind="stable")
    offsets = offsets_at(np.diff(strands[order], prepend=-1) > 0)
    sound = _are_sound(walks, rhythm, order, offsets)
    kept = order[spanned(offsets[:-1][sound], offsets[1:][sound])]
    return _joined(walks, kept, limits.limit * rhythm.usual, rhythm.usual)


def _are_sound(walks: Walks, rhythm: Rhythm, order: Array, offsets: Array) -> Array:
    """Whether each strand is a mover's. Strand i has the fixes order[offsets[i]:offsets[i + 1]].

    Among strands that touch in time, the one with most positions is. So is any other with over
    `LONGEST_RUN` of them; over two will do if it does not lie within the time of another.
    """
    firsts, lasts = order[offsets[:-1]], order[offsets[1:] - 1]
    moved = np.append(True, np.diff(walks.points.sum(axis=1)[order]) != 0)
    moved[offsets[:-1]] = True
    positions = np.add.reduceat(moved, offsets[:-1], dtype=np.int64)
    reached = np.append(-1, np.maximum.accumulate(lasts)[:-1])
    apart_in_time = walks.intervals[firsts] > np.nan_to_num(rhythm.longest)[walks.owners(firsts)]
    spells = offsets_at(apart_in_time & (reached < firsts))
    size = positions + np.diff(offsets) / (len(walks) + 1)
    most = np.repeat(np.maximum.reduceat(size, spells[:-1]), np.diff(spells))
    return (size == most) | (positions > np.where(reached > lasts, LONGEST_RUN, 2))


def _joined(walks: Walks, kept: Array, near: Array, interval: Array) -> tuple[Walks, Array]:
    """The `kept` fixes in that order. Where time runs back, a new walk begins.

    But if the mover goes on from `near` where it was, its clock was put back, which is undone.
    """
    sources = walks.owners(kept)
    begins = np.diff(sources, prepend=-1) > 0
    back = np.flatnonzero(np.diff(kept) < 0) + 1
    before, after, source = kept[back - 1], kept[back], sources[back]
    put_back = walks.distance(before, after) < near[source]
    begins[back[~put_back]] = True
    joined = walks.take(kept, offsets_at(begins))
    lost = walks.seconds[before] - walks.seconds[after] + interval[source]
    for fix, seconds in zip(back[put_back], lost[put_back], strict=True):
        joined.seconds[fix : joined.offsets[joined.owners(fix) + 1]] += seconds
    return joined, sources[begins]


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
    stale = (leap > 2 * held) & (entry < 1.5 * held) & (pace <= limit) & ~(went < LEAP * walks.metre)
    stale &= (pace > entry / 3) & (entry > pace / 3)
    unheard = walks.intervals[[firsts, after]] > rhythm.longest[owners]
    stale |= unheard[1] & (entry > 2 * SPRINT * walks.metre) & (entry < 1.5 * held)
    far = unheard | ~(walks.steps[[firsts, after]] < LEAP * walks.metre)
    brief = walks.seconds[lasts] - walks.seconds[firsts] < LATEST
    false = np.where(brief & far.all(axis=0), np.maximum(entry, leap), np.minimum(entry, leap)) > limit
    false &= ~stale
    n = len(walks)
    return marked(n, firsts[stale] + 1, lasts[stale] + 1), marked(
        n, firsts[false], lasts[false] + 1
    )


def spikes(walks: Walks, limits: Limits) -> Array:
    """Which fixes lie off the way at one position, reached and left at over the top speed."""
    fast = np.flatnonzero(limits._replace(limit=limits.limit / 3).exceeded(walks))
    out, back = fast[:-1], fast[1:]
    detour = walks.steps[out] + walks.steps[back]
    spike = (walks.distance(out, back - 1) == 0) & (detour > 2 * walks.distance(out - 1, back))
    spike &= (back - out <= LONGEST_RUN) & (walks.owners(out) == walks.owners(back))
    return marked(len(walks), out[spike], back[spike])


def flips(walks: Walks) -> Array:
    """Which fixes are a flip, as of a phone to its mast: one leap from rest, and one back to it.

    A true visit would last longer, and its positions would differ as those around it do.
    """
    leaps = np.flatnonzero(walks.steps[:-1] > LEAP * walks.metre)
    leaps = leaps[walks.steps[leaps] > 5 * np.minimum(walks.steps[leaps - 1], walks.steps[leaps + 1])]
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


def late(walks: Walks) -> Array:
    """Which fixes came through a slow clock: they show where the mover was a while before."""
    dropped = np.zeros(len(walks), dtype=bool)
    slack = float(np.nan_to_num(SLACK * walks.metre))
    _mark_late(walks.points, walks.seconds, walks.offsets, slack, dropped)
    return dropped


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
    """
    for walk in range(len(interval)):
        first, last = offsets[walk], offsets[walk + 1] - 1
        for fix in range(first + 1, last + 1):
            taken = max(seconds[fix] - seconds[fix - 1], interval[walk])
            speed = steps[fix] / taken
            if lasting[walk] < speed <= sprint:
                for width in range(1, 4):
                    gained = apart(points, max(fix - 1 - width, first), min(fix + width, last))
                    speed = min(speed, gained / taken)
                if first + 2 < fix < last - 1:
                    lasting[walk] = max(lasting[walk], speed)
            slowest, fastest, path, end = steps[fix] / taken, 0.0, 0.0, fix
            for _ in range(3):
                if slowest > held[walk]:
                    start = _nearest_before(points, end, first)
                    metres = apart(points, start, end)
                    speed = metres / max(seconds[end] - seconds[start], interval[walk])
                    slowest, fastest = min(slowest, speed), max(fastest, speed)
                    path, end = path + metres, start
            even = fastest < slowest * (2 if slowest < jet else 1.1)
            if slowest <= sprint or (even and apart(points, end, fix) > 0.9 * path):
                held[walk] = max(held[walk], slowest)


@inlined
def _miss(points: Array, seconds: Array, before: int, tip: int, fix: int) -> float:
    """How far a fix lies from where the step from `before` to `tip` leads, if kept up."""
    ahead = (seconds[fix] - seconds[tip]) / max(seconds[tip] - seconds[before], 1e-9)
    squared = 0.0
    for axis in range(3):
        run = (points[tip, axis] - points[before, axis]) * ahead
        squared += (points[fix, axis] - points[tip, axis] - run) ** 2
    return math.sqrt(squared)


@kernel
def _link(
    points: Array,
    seconds: Array,
    offsets: Array,
    chosen: Array,
    settings: Array,
    tips: Array,
    strands: Array,
) -> None:
    """Write the first fix of its strand for each fix of the `chosen` walks.

    `tips` is room for the last two fixes of each strand that is still alive.
    """
    for number in range(len(chosen)):
        walk, alive = chosen[number], 0
        limit, least = settings[walk, 0] * (1 + 1e-9), settings[walk, 1]
        for fix in range(offsets[walk], offsets[walk + 1]):
            best, best_miss, oldest = -1, math.inf, 0
            for slot in range(alive):
                before, tip = tips[slot, 0], tips[slot, 1]
                wait, metres = seconds[fix] - seconds[tip], apart(points, tip, fix)
                reach = limit * (max(wait, least) if wait > 0 else settings[walk, 2] / 3)
                if tip < fix - 1 and least > 0:  # Or in time it would reach any stray.
                    reach /= 2
                miss = min(metres, _miss(points, seconds, before, tip, fix))
                if wait <= settings[walk, 3] and metres <= reach and miss < best_miss:
                    best, best_miss = slot, miss
                oldest = slot if tip < tips[oldest, 1] else oldest
            if best >= 0:
                strands[fix] = strands[tips[best, 1]]
                tips[best, 0], tips[best, 1] = tips[best, 1], fix
            else:
                over = alive > 0 and seconds[fix] - seconds[tips[oldest, 1]] > settings[walk, 3]
                slot = oldest if over or alive == len(tips) else alive
                strands[fix] = tips[slot, 0] = tips[slot, 1] = fix
                alive = max(alive, slot + 1)


@kernel
def _mark_late(points: Array, seconds: Array, offsets: Array, slack: float, late: Array) -> None:
    """Mark each fix that lies back where the mover was, if it is soon on time again, by a leap.

    Once one has, so is each that follows, with no silence between, and has the same delay.
    """
    for walk in range(len(offsets) - 1):
        first, stop = offsets[walk], offsets[walk + 1]
        before, tip, known, seen = first, first, 0.0, -math.inf
        for fix in range(first + 1, stop):
            behind, on = apart(points, tip, fix), fix + 1
            if behind > slack and apart(points, before, fix) < 1.5 * behind:
                while on < min(stop, fix + LONGEST_RUN) and apart(points, tip, on) > apart(points, fix, on):
                    on += 1
                resumes = on < stop and seconds[on] - seconds[tip] < LEAST_SILENCE
                resumes = resumes and apart(points, fix, on) > behind
                goes_on = seconds[fix] - seen < LEAST_SILENCE
                then = tip - 1 if resumes or goes_on else -1
                while then >= first and seconds[fix] - seconds[then] < LATEST and not late[fix]:
                    if not late[then] and apart(points, then, fix) < behind / 2:
                        delay = seconds[fix] - seconds[then]
                        found = goes_on and abs(delay - known) < known / 3
                        if resumes:
                            pace = apart(points, then, tip) / (seconds[tip] - seconds[then])
                            due = pace * (seconds[on] - seconds[on - 1])
                            miss = _miss(points, seconds, then, tip, on)
                            if miss < apart(points, tip, on) / 4:
                                found |= apart(points, on - 1, on) > 1.5 * due
                        if found:
                            late[fix], known, seen = True, delay, seconds[fix]
                    then -= 1
            if not late[fix]:
                before, tip = tip, fix
