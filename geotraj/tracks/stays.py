"""The stay rule: where a mover keeps within its radius for a while."""

from typing import NamedTuple

import numpy as np

from geotraj.cluster.rows import spanned
from geotraj.core.kernels import Array, inlined, kernel
from geotraj.ground.local import flatten
from geotraj.ground.packed import offsets_of, sum_by_line
from geotraj.tracks.habits import (
    ANCHORAGE,
    KNOT,
    LEAST_CALL,
    STILL,
    WIDEST_STOP,
    Habits,
    milestones,
)
from geotraj.tracks.rules import Rules, given_or
from geotraj.tracks.walks import Walks, apart, marked, offsets_at, runs_of

POSITION_ERROR = 20.0
"""Metres within which even a straight drift may be the receiver's."""
LONGEST_UNHEARD = 365 * 86_400.0
"""Seconds. A stay lasts through no longer silence: that is a clock's doing."""
HIDES_A_CALL = 60.0
"""Seconds. In so long a step a mover may have stood for a while unseen."""


class Stays(NamedTuple):
    """The first and the last fix of each stay, and its seconds.

    These include the time lost in the steps to and from it, in which it began and ended.
    """

    firsts: Array
    lasts: Array
    seconds: Array
    moored: Array


def find_stays(
    walks: Walks, legs: Array, leaps: Array, habits: Habits, rules: Rules
) -> tuple[Stays, Array]:
    """The stays, and the milliseconds stood still up to each fix.

    A stay lasts through a silence, such as those between the offsets `legs`, but through no leap.
    """
    spells = offsets_at((walks.intervals > LONGEST_UNHEARD) | marked(len(walks), leaps, leaps + 1))
    creep = np.nan_to_num(np.fmin(STILL * habits.cruise, KNOT * walks.metre) / 2)
    settings = np.column_stack([habits.radius, habits.halt, creep, habits.wobble])
    still = np.zeros(len(walks), dtype=bool)
    _mark_stays(walks.points, walks.seconds, spells, settings[walks.owners(spells[:-1])], still)
    moored = _moored(walks, legs, float(given_or(rules.stops, LEAST_CALL)))
    still[spanned(legs[:-1][moored] + 1, legs[1:][moored])] = True

    lost = np.fmax(walks.intervals - walks.steps / walks.each(habits.crawl), 0)
    lost *= walks.intervals >= HIDES_A_CALL
    lost[legs[:-1]] = 0
    np.copyto(lost, walks.intervals, where=still)
    stood = np.cumsum(np.rint(lost * 1e3).astype(np.int64))  # Whole numbers add up in any batch.
    firsts, lasts = runs_of(still)
    seconds = (stood.take(lasts + 1, mode="clip") - stood[np.maximum(firsts - 1, 0)]) / 1e3
    is_moored = np.zeros(len(firsts), dtype=bool)
    is_moored[lasts.searchsorted(legs[:-1][moored], "right")] = True
    return Stays(firsts, lasts, seconds, is_moored), stood


def idling(walks: Walks, moving: Array, habits: Habits) -> Array:
    """Which steps are of would-be trips that only shift, drift or swing about one place."""
    firsts, lasts = runs_of(moving)
    owners, span = walks.owners(firsts), walks.spans(firsts, lasts)
    cruise = habits.cruise[owners]
    whole = (firsts == walks.offsets[owners]) & (lasts + 1 == walks.offsets[owners + 1])
    headway = span / (walks.seconds[lasts] - walks.seconds[firsts])
    slow = (headway < np.minimum(2 * STILL * cruise, KNOT)) & (span < ANCHORAGE * walks.metre)
    slow &= span < habits.extent[owners] / 2
    idle = (span == 0) | (~whole & ((span < habits.shift[owners]) | slow))
    return marked(len(walks), firsts[idle] + 1, lasts[idle] + 1)


def _moored(walks: Walks, legs: Array, least_seconds: float) -> Array:
    """Which legs are spent at one mooring.

    A ship that never gets under way has no cruising speed to be judged against, and covers as much
    ground as a tortoise or a grazing animal. But it gets nowhere, and keeps to a berth or a circle.
    """
    firsts, lasts = legs[:-1], legs[1:] - 1
    seconds, near = walks.seconds[lasts] - walks.seconds[firsts], ANCHORAGE * walks.metre
    moored = (seconds >= least_seconds) & (walks.distance(firsts, lasts) < near)
    span = walks.spans(firsts[moored], lasts[moored])
    moored[moored] = small = (span < near) & (span < KNOT * seconds[moored])
    if not moored.any():
        return moored
    firsts, lasts, span = firsts[moored], lasts[moored], span[small]
    offsets = offsets_of(lasts + 1 - firsts)
    own = walks.take(spanned(firsts, lasts + 1), offsets)
    kept, speeds = milestones(own, offsets, span / 8)
    outline = own.take(kept, kept.searchsorted(offsets))
    path = sum_by_line(outline.steps, outline.offsets)
    berth = span < WIDEST_STOP / 2  # Within it jitter alone keeps up any speed, or drifts.
    onward = span > 0.75 * np.where(berth, sum_by_line(own.steps, offsets), path)
    swings = (span < WIDEST_STOP) | (path > 1.5 * span) & _on_a_circle(outline)
    slow = ~(own.quantiles(kept, speeds, 0.5)[0] > 2 * KNOT)
    moored[moored] = (span < POSITION_ERROR) | ~onward & (berth | slow & swings)
    return moored


def _on_a_circle(walks: Walks) -> Array:
    """Whether each walk keeps near one circle of an anchor chain's length, by least squares."""

    def mean(values: Array) -> Array:
        return sum_by_line(values, walks.offsets) / np.diff(walks.offsets)

    flat = flatten(walks.ground, walks.points, walks.offsets)
    x, y = (axis - walks.each(mean(axis)) for axis in flat.T[:2])
    squared = x * x + y * y
    xx, xy, yy, xs, ys = (mean(v) for v in (x * x, x * y, y * y, x * squared, y * squared))
    determinant = 2 * (xx * yy - xy * xy)
    east, north = (xs * yy - ys * xy) / determinant, (ys * xx - xs * xy) / determinant
    radii = np.hypot(x - walks.each(east), y - walks.each(north))
    chain = mean(radii)
    off_circle = mean((radii - walks.each(chain)) ** 2)
    off_line = (xx + yy) / 2 - np.hypot((xx - yy) / 2, xy)
    return (off_circle < np.minimum((xx + yy) / 25, off_line / 2)) & (chain < ANCHORAGE / 3)


@kernel
def _mark_stays(points: Array, seconds: Array, legs: Array, settings: Array, still: Array) -> None:
    """Mark the steps of every stay. `settings` has a leg's radius, least time, creep and wobble."""
    for leg in range(len(settings)):
        radius, least = settings[leg, 0], settings[leg, 1]
        creep, wobble = settings[leg, 2], settings[leg, 3]
        start, last = legs[leg], legs[leg + 1] - 1
        while start < last:
            end = start
            while end < last and apart(points, start, end + 1) <= radius:
                end += 1
            following = start + 1 + (end - start) // 8
            if seconds[end] - seconds[start] >= least:
                arrival = _settled(points, seconds, start, end, creep, wobble)
                departure = _settled(points, seconds, end, arrival, creep, wobble)
                if seconds[departure] - seconds[arrival] >= least:
                    for fix in range(arrival + 1, departure + 1):
                        still[fix] = True
                    following = departure
            start = following


@inlined
def _settled(
    points: Array, seconds: Array, fix: int, towards: int, creep: float, wobble: float
) -> int:
    """The first fix, going towards another, after which the mover no longer closes in."""
    way = 1 if towards > fix else -1
    while fix != towards:
        rest = fix + way * ((abs(towards - fix) + 1) // 2)
        away = apart(points, fix, rest)
        gain = away - apart(points, fix + way, rest)
        if away <= 2 * wobble or gain <= creep * abs(seconds[fix + way] - seconds[fix]):
            break
        fix += way
    return fix
