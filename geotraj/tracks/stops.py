"""Where movers stay put, judged against how fast and how far each one travels."""

import math
from typing import NamedTuple

import numpy as np

from geotraj.core.kernels import Array, inlined, kernel
from geotraj.tracks.rules import given_or
from geotraj.tracks.walks import Walks, apart, runs_of, spanned

LEAST_STOP = 300.0
"""Seconds. Lights, bus stops and locks hold a vehicle for less."""
LEAST_STOP_IN_TRAFFIC = 480.0
"""For a mover that is always halting briefly, so that it is now and then held for longer."""
LEAST_CALL = 125.0
"""For a mover that hardly ever halts for less: a ferry, which nothing holds up between piers."""
LEAST_TURNAROUND = 60.0
"""Where the mover leaves the way that it came: a pier or a terminus."""
LEAST_HALT = 12.0
"""Less is no halt at all: receivers pass on one position twice."""
SPARSE = 3 * 3600.0
"""With fixes so many seconds apart, three in one place are a night's roost or a stalling storm."""
STILL = 0.05
"""The share of its cruising speed below which a mover is not travelling."""
KNOT = 0.5
"""Metres a second. Nothing that makes more headway than this is at rest."""
WIDEST_STOP = 250.0
WORST_JITTER = 30.0
ANCHORAGE = 1000.0
"""Metres across the widest swing of a ship at anchor."""


class Habits(NamedTuple):
    """For each mover. `wobble` is how far fixes lie off its course; `jitter`, how far by error."""

    cruise: Array
    extent: Array
    wobble: Array
    jitter: Array


class StopRule(NamedTuple):
    """For each mover: it stops where it keeps within `radius` for `seconds`.

    `turnaround` seconds do where it then turns back, as seen from `horizon` metres away.
    A step that gains more than `creep` metres a second on the place, from beyond its `wobble`,
    is still part of the trip. A stop of one step must last five times the `chance_wait`.
    """

    radius: Array
    seconds: Array
    turnaround: Array
    horizon: Array
    creep: Array
    wobble: Array
    chance_wait: Array


def habits_of(walks: Walks, stretches: Array) -> Habits:
    """Each mover's scales, from the stretches of its fixes between silences.

    The cruising speed is taken over legs that are long beside jitter and a swing at anchor, so
    that neither counts, however much of it there is.
    """
    n_movers, movers = len(walks.offsets) - 1, walks.movers[stretches[:-1]]
    extent = np.zeros(n_movers)
    np.maximum.at(extent, movers, walks.reach(stretches[:-1], stretches[1:] - 1))
    near, far = (_median_offset(walks, stretches, lag) for lag in (1, 2))
    worst = WORST_JITTER if walks.ground.crs else extent / 100
    wobble = np.minimum(near, worst)
    # Wandering grows with the lag, at least as its root; the receiver's error does not.
    jitter = wobble * np.nan_to_num(np.clip((1.38 - far / near) / 0.2, 0, 1))
    swing = np.minimum(np.fmax(8 * jitter, ANCHORAGE / 2 * walks.metre), extent / 3)
    leg = np.maximum(extent / 20, swing)
    values = np.full(len(walks), np.inf)
    _leg_speeds(walks.points, walks.seconds, stretches, leg[movers], values)
    return Habits(walks.quantile(values, 0.8), extent, wobble, jitter)


def _median_offset(walks: Walks, stretches: Array, lag: int) -> Array:
    offsets = np.full(len(walks), np.inf)
    _offsets_from_course(walks.points, walks.seconds, stretches, lag, offsets)
    return np.nan_to_num(walks.quantile(offsets, 0.5))


def stop_rule(walks: Walks, habits: Habits, median: Array, usual: Array, given: float) -> StopRule:
    """What counts as a stop for each mover, given its median and its usual interval.

    `given` is the least duration, or NaN to choose it.
    """
    cruise, extent, wobble, jitter = habits
    still, scatter = np.fmin(STILL * cruise, KNOT * walks.metre), 4 * jitter
    masked = 5 * scatter / cruise  # For so long, jitter can hide a mover that is under way.
    soonest = np.fmax(masked, np.where(median < SPARSE, 1.9, 7.9) * median)
    watched = given_or(given, np.fmax(np.fmax(LEAST_STOP, 2.9 * median), soonest))
    radius = np.fmin(np.fmin(still * watched, WIDEST_STOP * walks.metre), extent / 10)
    radius = np.maximum(radius, scatter)

    brief, middling = _count_halts(walks, still, radius)
    in_traffic = brief >= 2 * np.maximum(middling, 2)
    seconds = np.where(in_traffic, np.maximum(watched, LEAST_STOP_IN_TRAFFIC), watched)
    calls = (middling >= np.maximum(brief, 2)) & (median < LEAST_CALL)
    # A halt lasts about one interval longer than its fixes show.
    seconds = np.where(calls, np.fmax(LEAST_CALL - median, masked), seconds)
    return StopRule(
        radius=radius,
        seconds=given_or(given, seconds),
        turnaround=given_or(given, np.minimum(np.fmax(LEAST_TURNAROUND, soonest), seconds)),
        horizon=np.fmin(cruise * watched, extent / 3),
        creep=np.nan_to_num(still / 2),
        wobble=wobble,
        chance_wait=np.where(calls | (not math.isnan(given)), 0, usual),
    )


def _count_halts(walks: Walks, still: Array, radius: Array) -> tuple[Array, Array]:
    """How often each mover halts for less than a call, and how often for about as long as one."""
    slow = (walks.steps < (radius / 3).take(walks.movers)) & np.isfinite(walks.intervals)
    slow &= walks.steps < still.take(walks.movers) * walks.intervals
    firsts, lasts = runs_of(slow)
    movers = walks.movers[firsts]
    moved = walks.distance(np.roll(lasts, 1), firsts) > radius[movers]
    new = moved | (np.diff(movers, prepend=-1) > 0)
    seconds = walks.seconds[lasts[np.roll(new, -1)]] - walks.seconds[firsts[new]]
    kinds = np.digitize(seconds, [LEAST_HALT, LEAST_CALL, LEAST_STOP_IN_TRAFFIC])
    counts = np.bincount(4 * movers[new] + kinds, minlength=4 * len(still))
    return counts[1::4], counts[2::4]


def halts(walks: Walks, legs: Array, rule: StopRule) -> Array:
    """Which steps are spent at a stop. No stop reaches across the offsets `legs`."""
    still = np.zeros(len(walks), dtype=bool)
    settings = np.column_stack(rule)[walks.movers[legs[:-1]]]
    _mark_halts(walks.points, walks.seconds, legs, settings, still)
    return still


def idling(walks: Walks, moving: Array, rule: StopRule, cruise: Array) -> Array:
    """The steps of those would-be trips that only shift, drift or swing about one place."""
    firsts, lasts = runs_of(moving)
    movers, reach = walks.movers[firsts], walks.reach(firsts, lasts)
    whole = (firsts == walks.offsets[movers]) & (lasts + 1 == walks.offsets[movers + 1])
    near = np.minimum(np.maximum(2 * rule.radius, LEAST_TURNAROUND * cruise), rule.horizon)[movers]
    headway = reach / (walks.seconds[lasts] - walks.seconds[firsts])
    slow = headway < np.minimum(2 * STILL * cruise[movers], KNOT)
    idle = (reach == 0) | (~whole & ((reach < near) | (slow & (reach < ANCHORAGE * walks.metre))))
    return spanned(firsts[idle] + 1, lasts[idle] + 1)


@kernel
def _offsets_from_course(
    points: Array, seconds: Array, stretches: Array, lag: int, out: Array
) -> None:
    """Write how far each fix is from where the two that are `lag` away say that it should be."""
    for stretch in range(len(stretches) - 1):
        for fix in range(stretches[stretch] + lag, stretches[stretch + 1] - lag):
            a, b = fix - lag, fix + lag
            share = (seconds[fix] - seconds[a]) / (seconds[b] - seconds[a])
            squared = 0.0
            for axis in range(points.shape[1]):
                course = (points[b, axis] - points[a, axis]) * share
                squared += (points[fix, axis] - points[a, axis] - course) ** 2
            out[fix] = math.sqrt(squared)


@kernel
def _leg_speeds(points: Array, seconds: Array, stretches: Array, legs: Array, out: Array) -> None:
    """At each fix that is a leg beyond the last such, write the speed over the leg behind it."""
    for stretch in range(len(legs)):
        anchor = stretches[stretch]
        for fix in range(anchor + 1, stretches[stretch + 1]):
            if apart(points, anchor, fix) > legs[stretch]:
                behind = fix - 1
                while behind > anchor and apart(points, behind, fix) <= legs[stretch]:
                    behind -= 1
                out[fix] = apart(points, behind, fix) / (seconds[fix] - seconds[behind])
                anchor = fix


@kernel
def _mark_halts(points: Array, seconds: Array, legs: Array, settings: Array, still: Array) -> None:
    """Mark the steps of every stop. A row of `settings` is the StopRule of one leg."""
    for leg in range(len(settings)):
        radius, least, turnaround = settings[leg, 0], settings[leg, 1], settings[leg, 2]
        horizon, creep, wobble = settings[leg, 3], settings[leg, 4], settings[leg, 5]
        chance_wait, first, last = settings[leg, 6], legs[leg], legs[leg + 1] - 1
        start = first
        while start < last:
            end = start
            while end < last and apart(points, start, end + 1) <= radius:
                end += 1
            following = start + 1 + (end - start) // 8
            if seconds[end] - seconds[start] >= turnaround:
                arrival = _settled(points, seconds, start, end, creep, wobble)
                departure = _settled(points, seconds, end, arrival, creep, wobble)
                stay, n_steps = seconds[departure] - seconds[arrival], departure - arrival
                stops = stay >= turnaround and n_steps * n_steps * stay >= 5 * chance_wait
                if n_steps < 5:  # So few fixes may fall near each other by chance.
                    for fix in range(arrival, departure):
                        stops &= apart(points, fix, fix + 1) <= min(2 * creep * stay, radius / 2)
                if stops and stay < least:
                    came = _afar(points, seconds, arrival, first, horizon, 4 * least)
                    went = _afar(points, seconds, departure, last, horizon, 4 * least)
                    stops = _turns_back(points, came, arrival, went, radius)
                if stops:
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


@inlined
def _afar(points: Array, seconds: Array, fix: int, towards: int, metres: float, time: float) -> int:
    """The first fix, going towards another, that is so many metres or seconds away."""
    other, way = fix, 1 if towards > fix else -1
    while other != towards and apart(points, fix, other) < metres:
        if abs(seconds[other] - seconds[fix]) > time:
            break
        other += way
    return other


@inlined
def _turns_back(points: Array, came: int, halt: int, went: int, radius: float) -> bool:
    """Whether a halt is at the tip of a turn of over about 120°, and not merely near one."""
    inward, outward = apart(points, came, halt), apart(points, went, halt)
    for fix in range(came, went):
        beyond = min(apart(points, came, fix) - inward, apart(points, went, fix) - outward)
        if beyond > 2 * radius:
            return False
    return min(inward, outward) > radius and apart(points, came, went) < max(inward, outward)
