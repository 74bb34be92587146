"""Each mover's own scales of length, time and speed, by which every later rule is measured."""

from typing import NamedTuple

import numpy as np

from geotraj.core.kernels import Array, kernel
from geotraj.tracks.gaps import Rhythm
from geotraj.tracks.rules import Rules, given_or
from geotraj.tracks.walks import Walks, apart, off_course, quantiles, sample

LEAST_STOP = 300.0
"""Seconds. Lights, bus stops and locks hold a vehicle for less."""
LEAST_CALL = 100.0
"""Seconds, for a mover as steady as a ferry, which nothing holds up between piers."""
LEAST_LAYOVER = 180.0
"""Seconds, for a mover whose speed is as uneven as a bus's; more if fixes are further apart."""
STEADY, IN_TRAFFIC = 1.1, 1.25
"""The cruising speed over the median speed, for those two kinds of mover."""
HELD = 6
"""In least stops, so half an hour for a bus. Traffic holds nothing up for longer."""
MISS = 0.55
"""In steps: how far from its turning point a mover's nearest fix may be."""
SPARSE = 3 * 3600.0
"""With fixes so many seconds apart, three in one place are a night's roost or a stalling storm."""
STILL = 0.05
"""The share of its cruising speed below which a mover is not travelling."""
KNOT = 0.5
"""Metres a second. Nothing that makes more headway than this is at rest."""
WIDEST_STOP = 250.0
"""Metres: a long ship at its berth, or a bus station."""
WORST_JITTER = 30.0
"""Metres. A fix that is further off its course than this is not off by a receiver's error."""
ANCHORAGE = 1000.0
"""Metres across the widest swing of a ship at anchor."""


class Habits(NamedTuple):
    """For each walk, in metres and seconds."""

    cruise: Array
    """Its speed under way."""
    crawl: Array
    """A step that is slower than this was not all spent under way."""
    extent: Array
    """The furthest that it gets between two silences."""
    wobble: Array
    """How far its fixes lie off its course."""
    radius: Array
    """It stays while it keeps within this."""
    shift: Array
    """A shorter move between two stops, as from berth to berth, is no trip."""
    halt: Array
    """A shorter stay cannot be told from travel."""
    call: Array
    """A longer delay is not by chance, if it is the rule at a place."""
    stop: Array
    """A longer stay is not by chance, wherever it is."""
    held: Array
    """A longer stay is not traffic's doing, though no other mover stops there."""
    horizon: Array
    """How far it must go back the way it came, to have turned round."""
    blur: Array
    """How far a fix may be from the place at which it stopped or turned."""


def habits_of(walks: Walks, stretches: Array, rhythm: Rhythm, rules: Rules) -> Habits:
    """The scales of each walk, from the stretches of its fixes between silences.

    Speeds are taken over legs that are long beside jitter and a swing at anchor, so that neither
    counts, however much of it there is.
    """
    owners, metre, interval = walks.owners(stretches[:-1]), walks.metre, rhythm.median
    extent = np.zeros(len(interval))
    np.maximum.at(extent, owners, walks.spans(stretches[:-1], stretches[1:] - 1))
    near, far = _offsets_from_course(walks, stretches)
    wobble = np.minimum(near, extent / 100 if np.isnan(metre) else WORST_JITTER)
    # Wandering grows with the lag, at least as its root; the receiver's error does not.
    scatter = 4 * wobble * np.nan_to_num(np.clip((1.38 - far / near) / 0.2, 0, 1))
    swing = np.minimum(np.fmax(2 * scatter, ANCHORAGE / 2 * metre), extent / 3)
    fixes, speeds = milestones(walks, stretches, np.maximum(extent / 20, swing)[owners])
    pace, cruise = walks.quantiles(fixes, speeds, 0.5, 0.8)

    masked = np.nan_to_num(5 * scatter / cruise)  # For so long, jitter can hide a mover under way.
    stop = np.fmax(np.fmax(LEAST_STOP, masked), np.where(interval < SPARSE, 2.9, 7.9) * interval)
    unsteady = np.clip((cruise / pace - STEADY) / (IN_TRAFFIC - STEADY), 0, 1)
    call = LEAST_CALL + unsteady * (np.maximum(LEAST_LAYOVER, 0.75 * interval) - LEAST_CALL)
    call = np.where(interval < SPARSE, np.fmin(np.maximum(call, masked), stop), stop)
    watched = np.fmin(stop, given_or(rules.stops, stop))
    radius = np.fmin(np.fmin(STILL * cruise, KNOT * metre) * watched, WIDEST_STOP * metre)
    radius = given_or(rules.stop_radius, np.maximum(np.fmin(radius, extent / 30), scatter))
    step = np.nan_to_num(pace * interval)
    horizon = np.fmin(np.maximum(cruise * LEAST_STOP, 2 * step), extent / 3)
    horizon = np.maximum(horizon, 3 * radius)
    shift = np.fmin(np.fmax(2 * radius, 60 * cruise), horizon)
    automatic = np.isnan(rules.stops)  # Or the user's duration decides alone.
    return Habits(
        cruise=cruise,
        crawl=pace * (pace / cruise) ** 2,
        extent=extent,
        wobble=wobble,
        radius=radius,
        shift=shift if np.isnan(rules.stop_radius) else np.zeros(len(shift)),
        halt=given_or(
            rules.stops, np.fmin(np.fmax(LEAST_CALL / 2, 10 * wobble / cruise).clip(masked), stop)
        ),
        call=call if automatic else np.full(len(call), np.inf),
        stop=given_or(rules.stops, stop),
        held=HELD * stop * automatic,
        horizon=horizon,
        blur=np.maximum(np.maximum(radius, horizon / 8), np.minimum(MISS * step, horizon / 2.5)),
    )


def milestones(walks: Walks, stretches: Array, legs: Array) -> tuple[Array, Array]:
    """The fixes that are a leg beyond the last such, and the speed over the leg behind each.

    Each stretch has its own length of leg. Its two ends are among the fixes, with no speed.
    """
    fixes, speeds = np.empty(len(walks), np.int64), np.empty(len(walks))
    n = _milestones(walks.points, walks.seconds, stretches, legs, fixes, speeds)
    return fixes[:n].copy(), speeds[:n]


def _offsets_from_course(walks: Walks, stretches: Array) -> list[Array]:
    """Each walk's median metres from a fix to where those 1, and 2, away say that it should be."""
    fixes, offsets = sample(walks.offsets)
    metres = np.full((2, len(fixes)), np.inf)
    _off_course(walks.points, walks.seconds, stretches, fixes, metres)
    return [np.nan_to_num(quantiles(offsets, lagged, 0.5)[0]) for lagged in metres]


@kernel
def _off_course(points: Array, seconds: Array, stretches: Array, fixes: Array, out: Array) -> None:
    stretch = 0
    for number in range(len(fixes)):
        fix = fixes[number]
        while stretches[stretch + 1] <= fix:
            stretch += 1
        for lag in range(1, min(2, fix - stretches[stretch], stretches[stretch + 1] - 1 - fix) + 1):
            out[lag - 1, number] = off_course(points, seconds, fix - lag, fix + lag, fix)


@kernel
def _milestones(
    points: Array, seconds: Array, stretches: Array, legs: Array, fixes: Array, speeds: Array
) -> int:
    n = 0
    for stretch in range(len(legs)):
        anchor, last = stretches[stretch], stretches[stretch + 1] - 1
        for fix in range(anchor, last + 1):
            speed = np.inf
            if apart(points, anchor, fix) > legs[stretch]:
                behind = fix - 1
                while apart(points, behind, fix) <= legs[stretch]:
                    behind -= 1
                speed = apart(points, behind, fix) / (seconds[fix] - seconds[behind])
            if speed < np.inf or fix in (anchor, last):
                fixes[n], speeds[n], anchor = fix, speed, fix
                n += 1
    return n
