"""Where movers stay put, judged against how fast and how far each one travels."""

import math
from typing import NamedTuple

import numpy as np

from geotraj.runtime import Array, kernel
from geotraj.tracks.rules import given_or
from geotraj.tracks.walks import Ranked, Walks, apart, runs_of, spanned

LEAST_STOP = 300.0
"""Seconds. Lights, bus stops and stations hold a vehicle for less."""
LEAST_TURNAROUND = 60.0
"""Seconds. This is enough where the mover leaves the way that it came: a pier or a terminus."""
STILL = 0.05
"""The share of its cruising speed below which a mover is not travelling."""
KNOT = 0.5
"""Metres a second. Nothing that makes more headway than this is at rest."""
WIDEST_STOP = 250.0
WORST_JITTER = 30.0
ANCHORAGE = 1000.0
"""Metres across the widest swing of a ship at anchor."""


class Habits(NamedTuple):
    """For each mover, in metres and seconds."""

    cruise: Array
    extent: Array
    jitter: Array


class StopRule(NamedTuple):
    """For each mover: it stops where it keeps within `radius` for `seconds`.

    `turnaround` seconds do where it then turns back, as seen from `horizon` metres away.
    A step that gains more than `creep` metres a second on the place is still part of the trip.
    """

    radius: Array
    seconds: Array
    turnaround: Array
    horizon: Array
    creep: Array


def habits_of(walks: Walks, stretches: Array) -> Habits:
    """Each mover's scales, from the stretches of its fixes between silences.

    The cruising speed is taken over legs of a twentieth of its extent. So neither time at rest
    nor jitter counts, however much of it there is.
    """
    n_movers, movers = len(walks.offsets) - 1, walks.movers[stretches[:-1]]
    extent = np.zeros(n_movers)
    np.maximum.at(extent, movers, walks.reach(stretches[:-1], stretches[1:] - 1))
    values = np.full(len(walks), np.inf)
    _offsets_from_course(walks.points, walks.seconds, stretches, values)
    jitter = np.nan_to_num(Ranked(values, walks.movers, n_movers).quantile(0.5))
    jitter = np.minimum(jitter, WORST_JITTER if walks.ground.crs else extent / 100)
    leg = np.maximum(extent / 20, np.minimum(8 * jitter, extent / 2))
    values[:] = np.inf
    _leg_speeds(walks.points, walks.seconds, stretches, leg[movers], values)
    ends = np.flatnonzero(np.isfinite(values))
    return Habits(Ranked(values[ends], walks.movers[ends], n_movers).quantile(0.8), extent, jitter)


def stop_rule(habits: Habits, interval: Array, given: float, metre: float) -> StopRule:
    """What counts as a stop for each mover; `given` is the least duration, or NaN to choose it."""
    cruise, extent, jitter = habits
    still = np.fmin(STILL * cruise, KNOT * metre)
    seconds = given_or(given, np.fmax(LEAST_STOP, 2.9 * interval))
    radius = np.fmin(np.fmin(still * seconds, WIDEST_STOP * metre), extent / 10)
    radius = np.maximum(radius, 4 * jitter)
    crossing = 5 * 4 * jitter / cruise  # In less time, jitter would hide a mover that is under way.
    turnaround = np.fmax(np.fmax(LEAST_TURNAROUND, 1.9 * interval), crossing)
    seconds = given_or(given, np.fmax(seconds, crossing))
    horizon = np.fmin(cruise * seconds, extent / 3)
    return StopRule(radius, seconds, given_or(given, turnaround), horizon, np.nan_to_num(still / 2))


def halts(walks: Walks, legs: Array, rule: StopRule, interval: Array) -> Array:
    """Which steps are spent at a stop. No stop reaches across the offsets `legs`."""
    still = np.zeros(len(walks), dtype=bool)
    settings = np.column_stack([*rule, interval])[walks.movers[legs[:-1]]]
    _mark_halts(walks.points, walks.seconds, legs, settings, still)
    return still


def idling(walks: Walks, moving: Array, rule: StopRule, cruise: Array) -> Array:
    """The steps of those would-be trips that only shift, drift or swing about one place."""
    firsts, lasts = runs_of(moving)
    movers, reach = walks.movers[firsts], walks.reach(firsts, lasts)
    whole = (firsts == walks.offsets[movers]) & (lasts + 1 == walks.offsets[movers + 1])
    near = np.minimum(2 * rule.radius, rule.horizon)[movers]
    headway = reach / (walks.seconds[lasts] - walks.seconds[firsts])
    slow = headway < np.minimum(2 * STILL * cruise[movers], KNOT)
    idle = (reach == 0) | (~whole & ((reach < near) | (slow & (reach < ANCHORAGE * walks.metre))))
    return spanned(firsts[idle] + 1, lasts[idle] + 1)


@kernel
def _offsets_from_course(points: Array, seconds: Array, stretches: Array, out: Array) -> None:
    """Write how far each fix is from where its two neighbours say that it should be."""
    for stretch in range(len(stretches) - 1):
        for fix in range(stretches[stretch] + 1, stretches[stretch + 1] - 1):
            share = (seconds[fix] - seconds[fix - 1]) / (seconds[fix + 1] - seconds[fix - 1])
            squared = 0.0
            for axis in range(points.shape[1]):
                course = (points[fix + 1, axis] - points[fix - 1, axis]) * share
                squared += (points[fix, axis] - points[fix - 1, axis] - course) ** 2
            out[fix] = math.sqrt(squared)


@kernel
def _leg_speeds(points: Array, seconds: Array, stretches: Array, legs: Array, out: Array) -> None:
    """At each fix that is a leg beyond the last such, write the speed over the leg just behind it."""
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
    """Mark the steps of every stop. A row of `settings` is a StopRule and the usual interval."""
    for leg in range(len(settings)):
        radius, least, turnaround = settings[leg, 0], settings[leg, 1], settings[leg, 2]
        horizon, creep, interval = settings[leg, 3], settings[leg, 4], settings[leg, 5]
        first, last = legs[leg], legs[leg + 1] - 1
        start = first
        while start < last:
            end = start
            while end < last and apart(points, start, end + 1) <= radius:
                end += 1
            if seconds[end] - seconds[start] >= min(least, turnaround):
                arrival = _settled(points, seconds, start, end, creep)
                departure = _settled(points, seconds, end, arrival, creep)
                stay = seconds[departure] - seconds[arrival]
                # One long wait for a fix may come by chance; it takes the place of a few fixes.
                sure = departure - arrival + stay / interval >= 3.9
                if sure and stay >= turnaround and stay < least:
                    came = _afar(points, seconds, arrival, first, horizon, 4 * least)
                    went = _afar(points, seconds, departure, last, horizon, 4 * least)
                    sure = (
                        apart(points, came, went)
                        < max(apart(points, came, arrival), apart(points, went, departure))
                        and min(apart(points, came, arrival), apart(points, went, departure))
                        > radius
                    )
                if sure and stay >= min(least, turnaround):
                    for fix in range(arrival + 1, departure + 1):
                        still[fix] = True
                    start = departure
                    continue
            start += 1 + (end - start) // 8


@kernel
def _settled(points: Array, seconds: Array, fix: int, towards: int, creep: float) -> int:
    """The first fix, going towards another, after which the mover no longer closes in."""
    way = 1 if towards > fix else -1
    while fix != towards:
        rest = fix + way * ((abs(towards - fix) + 1) // 2)
        gain = apart(points, fix, rest) - apart(points, fix + way, rest)
        if gain <= creep * abs(seconds[fix + way] - seconds[fix]):
            break
        fix += way
    return fix


@kernel
def _afar(points: Array, seconds: Array, fix: int, towards: int, metres: float, time: float) -> int:
    """The first fix, going towards another, that is so many metres or seconds away."""
    other, way = fix, 1 if towards > fix else -1
    while other != towards and apart(points, fix, other) < metres:
        if abs(seconds[other] - seconds[fix]) > time:
            break
        other += way
    return other
