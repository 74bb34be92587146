"""Cutting the fixes of whole movers into trips and stops. No mover's result depends on another."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from geotraj.core.kernels import Array
from geotraj.ground.packed import offsets_of, sum_by_line
from geotraj.tracks import gaps, jumps, stops
from geotraj.tracks.moorings import moored
from geotraj.tracks.rules import Reason, Rules, given_or
from geotraj.tracks.walks import Walks, offsets_at, runs_of, spanned

ROUNDING = 1e-6
"""Seconds by which a wait may seem longer than it is."""


class Trips(NamedTuple):
    """`rows` holds the input's rows of one trip after another, `counts` of them for each."""

    rows: Array
    counts: Array
    lengths: Array


class Stops(NamedTuple):
    """The input's rows at which each stop begins and ends, and its mean position in metres."""

    firsts: Array
    lasts: Array
    counts: Array
    centres: Array


class Twins(NamedTuple):
    """The rows that were dropped as repeats, and the row that was kept in place of each."""

    dropped: Array
    kept: Array


@dataclass(frozen=True)
class Cut:
    """The outcome for a batch. `used` has a row for each mover, as in an Account."""

    trips: Trips
    stops: Stops
    twins: Twins
    used: Array
    n_gaps: int


@np.errstate(divide="ignore", invalid="ignore")
def cut(walks: Walks, rules: Rules, reasons: Array) -> Cut:
    """Apply the rules in turn, and write why a fix is in no trip to its row of `reasons`."""
    walks, twins = _without_repeats(walks)
    reasons[twins.dropped] = Reason.REPEAT
    median_interval, interval = gaps.usual_intervals(walks)
    longest_wait = gaps.longest_waits(median_interval, interval)
    walks, limit, teleports = _without_jumps(
        walks, rules.max_speed, interval, longest_wait, reasons
    )

    silent = gaps.silences(walks, longest_wait)
    silent[teleports] = True
    stretches = offsets_at(silent)
    habits = stops.habits_of(walks, stretches)
    if math.isnan(rules.max_gap):
        broken = silent
        broken[gaps.bridged(walks, stretches, habits.cruise, interval)] = False
    else:
        broken = np.isinf(walks.intervals) | (walks.intervals > rules.max_gap + ROUNDING)
    broken[teleports] = True
    n_gaps = int(broken.sum()) - len(interval) - len(teleports)

    rule = stops.stop_rule(walks, habits, median_interval, interval, rules.stops)
    still, stayed = np.zeros((2, len(walks)), dtype=bool)
    if not math.isinf(rules.stops):
        still, stayed = _at_rest(walks, broken, rule, habits.cruise, rules.stops)
    moving = ~(broken | still | stayed)

    codes = np.full(len(walks), Reason.ALONE, dtype=np.int8)
    codes[teleports] = codes[teleports - 1] = Reason.JUMP
    for steps, reason in (
        (still, Reason.TOO_SHORT),
        (stayed, Reason.STOP),
        (moving, Reason.IN_TRACK),
    ):
        codes[steps | np.roll(steps, -1)] = reason
    reasons[walks.rows] = codes
    travels = np.logical_or.reduceat(moving, walks.offsets[:-1])
    used = np.column_stack([given_or(rules.max_gap, longest_wait), rule.seconds, limit, travels])
    return Cut(_trips(walks, moving), _stops(walks, stayed), twins, used, n_gaps)


def _without_repeats(walks: Walks) -> tuple[Walks, Twins]:
    repeats = jumps.repeated_fixes(walks)
    single = walks.without(repeats)
    kept = np.cumsum(walks.intervals > 0)[repeats] - 1 if repeats.size else repeats
    return single, Twins(walks.rows[repeats], single.rows[kept])


def _without_jumps(
    walks: Walks, max_speed: float, interval: Array, longest_wait: Array, reasons: Array
) -> tuple[Walks, Array, Array]:
    """The fixes less the strays, each mover's speed limit, and the steps that still break it."""
    stretches = offsets_at(gaps.silences(walks, longest_wait))
    if automatic := math.isnan(max_speed):
        limit, least_seconds = jumps.speed_limits(walks, interval, stretches), interval
    else:
        limit, least_seconds = np.full(len(interval), max_speed), np.zeros(len(interval))
    strays = jumps.stray_fixes(walks, limit, least_seconds, stretches)
    reasons[walks.rows[strays]] = Reason.JUMP
    walks = walks.without(strays)
    return walks, limit, jumps.teleports(walks, limit, least_seconds, automatic)


def _at_rest(
    walks: Walks, broken: Array, rule: stops.StopRule, cruise: Array, given: float
) -> tuple[Array, Array]:
    """The steps that are no travel, and those among them that last long enough to be stops."""
    legs = offsets_at(broken)
    halted = stops.halts(walks, legs, rule)
    halted[moored(walks, legs, float(given_or(given, stops.LEAST_CALL)))] = True
    still = halted.copy()
    still[stops.idling(walks, ~(broken | still), rule, cruise)] = True

    after = legs[:-1][np.isfinite(walks.intervals[legs[:-1]])]
    in_place = walks.steps[after] <= 2 * rule.radius[walks.movers[after]]
    still[after[in_place & (still[after - 1] | np.append(still, False)[after + 1])]] = True

    firsts, lasts = runs_of(still)
    long = walks.seconds[lasts] - walks.seconds[firsts] >= rule.seconds[walks.movers[firsts]]
    long[np.searchsorted(lasts, runs_of(halted)[1])] = True
    stayed = np.zeros_like(still)
    stayed[spanned(firsts[long] + 1, lasts[long] + 1)] = True
    return still, stayed


def _trips(walks: Walks, moving: Array) -> Trips:
    firsts, lasts = runs_of(moving)
    lengths = sum_by_line(walks.steps[moving], offsets_of(lasts - firsts))
    return Trips(walks.rows[moving | np.roll(moving, -1)], lasts + 1 - firsts, lengths)


def _stops(walks: Walks, stayed: Array) -> Stops:
    firsts, lasts = runs_of(stayed)
    counts = lasts + 1 - firsts
    points = walks.points.take(spanned(firsts, lasts + 1), axis=0)
    centres = sum_by_line(points, offsets_of(counts)) / counts[:, None]
    return Stops(walks.rows[firsts], walks.rows[lasts], counts, centres)
