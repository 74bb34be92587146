"""Fixes that cannot be right: a second one at the same time, and one that is too far away."""

import math

import numpy as np

from geotraj.core.kernels import Array, inlined, kernel
from geotraj.tracks.walks import Walks, apart, offsets_at, owners_of

LONGEST_RUN = 8
"""A mover that is not back after so many fixes has not strayed: it is somewhere else."""
LEAST_FIXES = 5
"""Fewer say too little of a mover's speeds to call one of them impossible."""
SPRINT = 30.0
"""Metres a second. Up to here a mover may go ten times its top speed; beyond, three times."""
SLACK = 30.0
"""Metres between two fixes that their own error explains, however slow the mover."""
TELEPORT = 10.0
"""A step of so many times the automatic limit ends a trip. Below that, clocks are to blame."""
ROUNDING = 1 + 1e-9


def repeated_fixes(walks: Walks) -> Array:
    """Where the fixes are that share their time with one that makes a shorter detour."""
    repeats = walks.intervals == 0
    tied = np.flatnonzero(repeats | np.roll(repeats, -1))
    if not tied.size:
        return tied
    offsets = offsets_at(~repeats[tied])
    ties = owners_of(offsets)
    detours = np.zeros(len(tied))
    for beside in tied[offsets[:-1]] - 1, tied[offsets[1:] - 1] + 1:
        neighbours = beside[ties].clip(0, len(walks) - 1)
        present = (neighbours == beside[ties]) & (walks.movers[neighbours] == walks.movers[tied])
        detours += np.where(present, walks.distance(tied, neighbours), 0)
    best = np.flatnonzero(detours == np.minimum.reduceat(detours, offsets[:-1])[ties])
    return np.delete(tied, best[np.diff(ties[best], prepend=-1) > 0])


def speed_limits(walks: Walks, interval: Array, stretches: Array) -> Array:
    """Each mover's limit: well above the top speed that took it somewhere, and not just back."""
    lasting = np.full(len(walks), np.inf)
    pace = interval[walks.movers[stretches[:-1]]]
    sprint = SPRINT * walks.metre
    _lasting_speeds(walks.points, walks.seconds, walks.steps, stretches, pace, sprint, lasting)
    top = walks.quantile(lasting, 0.995, skip=1)
    limit = np.fmax(np.maximum(3 * top, np.fmin(10 * top, sprint)), SLACK * walks.metre / interval)
    return np.where((np.diff(walks.offsets) >= LEAST_FIXES) & (top > 0), limit, np.inf)


def stray_fixes(walks: Walks, limit: Array, least_seconds: Array, stretches: Array) -> Array:
    """Where the fixes are that are out of reach, if no step takes under `least_seconds`."""
    movers, stray = walks.movers[stretches[:-1]], np.zeros(len(walks), dtype=bool)
    _mark_strays(
        walks.points,
        walks.seconds,
        walks.steps,
        stretches,
        limit[movers],
        least_seconds[movers],
        stray,
    )
    return np.flatnonzero(stray)


def teleports(walks: Walks, limit: Array, least_seconds: Array, automatic: bool) -> Array:
    """The steps that are still impossible once strays are gone, so that no trip can take them.

    An automatic limit may be too low for a mover that seldom moves, so there the step must also
    be beyond a sprint and far faster than one beside it.
    """
    limit = limit * (TELEPORT if automatic else ROUNDING)
    fast = np.flatnonzero(walks.steps > limit.take(walks.movers) * walks.intervals)

    def speed(steps: Array) -> Array:
        return walks.steps[steps] / np.maximum(
            walks.intervals[steps], least_seconds[walks.movers[fast]]
        )

    if not automatic:
        return fast
    beside = np.minimum(speed(fast - 1), speed((fast + 1) % len(walks)))
    least = np.fmax(np.maximum(TELEPORT * beside, limit[walks.movers[fast]]), SPRINT * walks.metre)
    return fast[speed(fast) > least]


@kernel
def _lasting_speeds(
    points: Array,
    seconds: Array,
    steps: Array,
    stretches: Array,
    pace: Array,
    sprint: float,
    out: Array,
) -> None:
    """Write the speed of each step, as far as the fixes around it bear it out.

    If the mover is soon back, only its gain counts. A lone burst beyond a sprint counts as 0.
    """
    for stretch in range(len(pace)):
        first, last = stretches[stretch], stretches[stretch + 1] - 1
        for fix in range(first + 1, last + 1):
            metres = steps[fix]
            speed = metres / max(seconds[fix] - seconds[fix - 1], pace[stretch])
            for width in range(1, 3):
                a, b = max(fix - 1 - width, first), min(fix + width, last)
                gained = apart(points, a, b)
                if gained < 0.8 * metres:
                    speed = min(speed, gained / (seconds[b] - seconds[a]))
            before = steps[fix - 1] if fix - 1 > first else 0.0
            after = steps[fix + 1] if fix < last else 0.0
            out[fix] = speed if speed <= sprint or metres <= 10 * max(before, after) else 0.0


@inlined
def _within_reach(
    points: Array, seconds: Array, a: int, b: int, limit: float, least: float
) -> bool:
    return apart(points, a, b) <= limit * max(seconds[b] - seconds[a], least)


@inlined
def _kept_up(seconds: Array, steps: Array, fix: int, first: int, stop: int, least: float) -> float:
    """The lowest speed of the five steps around one."""
    speed = math.inf
    for step in range(max(first + 1, fix - 2), min(stop, fix + 3)):
        speed = min(speed, steps[step] / max(seconds[step] - seconds[step - 1], least))
    return speed


@kernel
def _mark_strays(
    points: Array,
    seconds: Array,
    steps: Array,
    stretches: Array,
    limits: Array,
    least: Array,
    stray: Array,
) -> None:
    """Mark each short run of fixes that is out of reach of the last good one.

    The run ends where the mover leaps back, or else where it is within reach again.
    At either end of a stretch, where no good fix lies beyond, the run is one or two fixes.
    An automatic limit (with `least` seconds above 0) yields to a speed that the mover keeps up.
    """
    for stretch in range(len(limits)):
        first, stop = stretches[stretch], stretches[stretch + 1]
        limit, pace = limits[stretch] * ROUNDING, least[stretch]
        if not math.isfinite(limit):
            continue
        good = first
        while good + 1 < stop:
            speed = steps[good + 1] / max(seconds[good + 1] - seconds[good], pace)
            if speed <= limit or (
                pace > 0 and speed < 3 * _kept_up(seconds, steps, good + 1, first, stop, pace)
            ):
                good += 1
                continue
            back, rejoins = stop, False
            for fix in range(good + 2, min(stop, good + 2 + LONGEST_RUN)):
                if not rejoins and _within_reach(points, seconds, good, fix, limit, pace):
                    rejoins = not _within_reach(points, seconds, fix - 1, fix, limit, pace)
                    back = fix if rejoins else min(back, fix)
            before, after = good + 1 - first, stop - good - 1
            if before <= 2 and before < after and not rejoins:
                start, end, good = first, good + 1, good + 1
            elif back < stop or (after <= 2 and after < before):
                start, end, good = good + 1, back, back
            else:
                start, end, good = good, good, good + 1
            for fix in range(start, end):
                stray[fix] = True
