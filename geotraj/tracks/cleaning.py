"""The first stage: leaving out the fixes that cannot be right, or that say nothing new."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from geotraj.cluster.rows import norms, spanned
from geotraj.core.kernels import Array
from geotraj.ground.packed import offsets_of, sum_by_line
from geotraj.tracks import strays
from geotraj.tracks.gaps import SILENCE, Rhythm
from geotraj.tracks.limits import LEAST_FIXES, SLACK, Limits
from geotraj.tracks.rules import Reason, Rules
from geotraj.tracks.untangling import untangled
from geotraj.tracks.walks import Walks, best_of, marked, offsets_at, owners_of

HOUR, DAY = 3600.0, 86_400.0
NIGHT = 0, 1, 2, 3, 4
"""The hours of the day in which local clocks are changed."""
FIRST_SUNDAY = 3 * 24
"""Hours into 1970."""
EPOCHS = np.array(
    ["1899-12-30", "1900", "1904", "1970", "1980", "1980-01-06", "1989-12-31", "2000", "2001"],
    "datetime64[s]",
).astype(float)
"""Where clocks stand until they are set: spreadsheets, NTP, Macs, Unix, DOS, GPS, FIT, chips."""
STRAIGHT_ON = 0.8
"""The share of its way that a mover gains, if it bends as a channel does but never turns back."""
NULL_ISLAND = 100_000.0
"""Metres. A mover with no other fix so near to 0, 0 was never there."""
FAIR_WIND = 2
"""A lasting step must be so many times an automatic limit, which may be low, to end a trip."""
LONGEST_BURST = 120.0
"""Seconds. A tag that stays on for longer records travel, and not one position."""


class Twins(NamedTuple):
    """The rows that were dropped as repeats, and the row that was kept in place of each."""

    dropped: Array
    kept: Array


class Clean(NamedTuple):
    """Sound walks, with the rhythm and the speed limit of each, and the steps that are leaps."""

    walks: Walks
    rhythm: Rhythm
    limit: Array
    leaps: Array
    twins: Twins


def clean(walks: Walks, rules: Rules, reasons: Array) -> Clean:
    """Apply each check once, and write why a fix is left out to its row of `reasons`."""
    walks = _drop(walks, _at_null_island(walks), Reason.NO_POSITION, reasons)
    walks = _drop(walks, _before_the_clock_was_set(walks), Reason.NO_TIME, reasons)
    walks, copies = _without(walks, (walks.intervals == 0) & (walks.steps == 0))
    if math.isnan(rules.max_speed):
        walks = _drop(walks, _in_a_tangled_hour(walks), Reason.NO_TIME, reasons)
    rhythm = Rhythm.of(walks)
    if math.isnan(rules.max_gap):
        if (bursts := _in_bursts(walks, rhythm)).any():
            walks = _drop(walks, bursts, Reason.BURST, reasons)
            rhythm = Rhythm.of(walks)
        walks = _without_the_lost_hour(walks, rhythm)
    if math.isinf(rules.max_speed):
        limits = Limits.of(walks, rhythm, rules.max_speed)
    else:
        walks, rhythm, limits = _within_limits(walks, rhythm, rules.max_speed, reasons)
    walks, rivals = _without(walks, _worse_at_one_time(walks))
    twins = Twins(*map(np.concatenate, zip(copies, rivals, strict=True)))
    reasons[twins.dropped] = Reason.REPEAT
    leaps = limits.exceeded(walks, FAIR_WIND if math.isnan(rules.max_speed) else 1)
    return Clean(walks, rhythm, limits.limit, leaps, twins)


def _within_limits(
    walks: Walks, rhythm: Rhythm, max_speed: float, reasons: Array
) -> tuple[Walks, Rhythm, Limits]:
    """The walks less the fixes that no mover could have been at, each walk of one mover."""
    limits, automatic = Limits.of(walks, rhythm, max_speed), math.isnan(max_speed)
    if automatic and (late := strays.late(walks, limits)).any():
        walks = _drop(walks, late, Reason.JUMP, reasons)
        limits = Limits.of(walks, rhythm, max_speed)
    stale, false = strays.frozen(walks, rhythm, limits)
    reasons[walks.rows[stale]] = Reason.FROZEN
    left = np.flatnonzero(~np.logical_and.reduceat(stale | false, walks.offsets[:-1]))
    reasons[walks.rows[false]] = Reason.JUMP
    tangled, rhythm, limits = walks.without(stale | false), rhythm.take(left), limits.take(left)

    walks, sources = untangled(tangled, rhythm, limits)
    if walks is not tangled:
        reasons[tangled.rows] = Reason.JUMP
        reasons[walks.rows] = Reason.IN_TRACK
        shared = np.bincount(sources)[sources] > 1
        rhythm, limits = rhythm.take(sources), limits.take(sources)
        if shared.any():
            rhythm = Rhythm(*np.where(shared, Rhythm.of(walks), rhythm))
    if automatic:
        off = strays.spikes(walks, limits) | strays.flips(walks)
        walks = _drop(walks, off, Reason.JUMP, reasons)
    return walks, rhythm, limits


def _drop(walks: Walks, dropped: Array, reason: Reason, reasons: Array) -> Walks:
    reasons[walks.rows[dropped]] = reason
    return walks.without(dropped)


def _at_null_island(walks: Walks) -> Array:
    """Which fixes are at longitude and latitude 0, as receivers write when they have no fix."""
    ground = walks.ground
    if ground.crs is None or not ground.crs.is_geographic:
        return np.zeros(len(walks), dtype=bool)
    zero = walks.points[:, 2] == 0
    if zero.any():
        away = norms(walks.points - ground.to_metres(np.zeros((1, 2))))
        near = np.logical_or.reduceat((away > 0) & (away < NULL_ISLAND), walks.offsets[:-1])
        zero &= (away == 0) & ~walks.each(near)
    return zero


def _before_the_clock_was_set(walks: Walks) -> Array:
    """Which fixes are of the day of an epoch, while their mover's go on over a year later."""
    after = np.flatnonzero((walks.intervals > 365 * DAY) & np.isfinite(walks.intervals))
    unset = (np.abs(walks.seconds[after - 1, None] - EPOCHS) < DAY).any(axis=1)
    return marked(len(walks), walks.offsets[walks.owners(after[unset])], after[unset])


def _in_a_tangled_hour(walks: Walks) -> Array:
    """Which fixes are of the hour that local clocks repeat, where nothing tells which is when.

    In that hour of a Sunday night they come more often than before it, and zigzag between the two
    passes. Those of a mover that went straight on lie apart, and are left for `untangled` to join.
    """
    hours = (walks.seconds / HOUR).astype(np.int64)
    offsets = offsets_at(np.isinf(walks.intervals) | (np.diff(hours, prepend=0) != 0))
    firsts, stops = offsets[:-1], offsets[1:]
    likely = np.isin((hours[firsts] - FIRST_SUNDAY) % (7 * 24), NIGHT)
    likely &= (stops - firsts > LEAST_FIXES) & (firsts > LEAST_FIXES)
    firsts, stops = firsts[likely], stops[likely]
    before = firsts - np.arange(1, LEAST_FIXES + 1)[:, None]
    interval, step = walks.intervals[before].mean(axis=0), walks.steps[before].max(axis=0)
    expected = (walks.seconds[stops - 1] - walks.seconds[firsts]) / interval

    fixes, within = spanned(firsts + 2, stops), offsets_of(stops - firsts - 2)
    along, far = walks.distance(fixes - 2, fixes), np.fmax(2 * step, SLACK * walks.metre)
    zigzags = walks.steps[fixes] > np.maximum(2 * along, far.repeat(np.diff(within)))
    tangled = (
        np.minimum(sum_by_line(1.0 * zigzags, within), stops - firsts - expected) > LEAST_FIXES
    )
    gained = np.maximum(*(walks.distance(firsts - 1, stops - back) for back in (1, 2)))
    tangled &= np.isfinite(interval) & (gained < STRAIGHT_ON * sum_by_line(along, within))
    return marked(len(walks), firsts[tangled], stops[tangled])


def _without_the_lost_hour(walks: Walks, rhythm: Rhythm) -> Walks:
    """The walks less the hour that local clocks skip in spring, where a mover is under way then."""
    after = np.flatnonzero((walks.intervals[:-1] > HOUR) & (walks.intervals[:-1] < 1.5 * HOUR))
    usual, beside = rhythm.usual[walks.owners(after)], walks.steps[[after - 1, after + 1]]
    skipped = (walks.intervals[after] < HOUR + 2 * usual) & (SILENCE * usual < HOUR)
    skipped &= np.isin(walks.seconds[after] // HOUR % 24, NIGHT) & (
        walks.steps[after] < 3 * beside.min(axis=0)
    )
    if not skipped.any():
        return walks
    hours = np.cumsum(marked(len(walks), after[skipped], after[skipped] + 1))
    hours -= walks.each(hours[walks.offsets[:-1]])
    return replace(walks, seconds=walks.seconds - HOUR * hours)


def _in_bursts(walks: Walks, rhythm: Rhythm) -> Array:
    """Which fixes are not the last of their burst, for a tag that takes several at each waking.

    Such a tag's spells are brief, and cover little ground beside that covered between them.
    """
    spells = offsets_at(walks.intervals > walks.each(np.nan_to_num(SILENCE * rhythm.median)))
    firsts, lasts = spells[:-1], spells[1:] - 1
    wait, seconds = walks.intervals[firsts], walks.seconds[lasts] - walks.seconds[firsts]
    brief = seconds < np.minimum(LONGEST_BURST, wait / SILENCE)
    near = np.fmax(walks.steps[firsts[brief]] / SILENCE, SLACK * walks.metre)
    brief[brief] = walks.spans(firsts[brief], lasts[brief]) <= near
    owners = walks.owners(firsts)
    n_brief, n_all = (np.bincount(owners, weights) for weights in (brief, None))
    chosen = ((n_brief > n_all / 2) & (n_brief >= 3))[owners] & (seconds < LONGEST_BURST)
    return marked(len(walks), firsts[chosen], lasts[chosen])


def _worse_at_one_time(walks: Walks) -> Array:
    """Which fixes share their time with one that makes a shorter detour."""
    repeats = walks.intervals == 0
    if not repeats.any():
        return repeats
    worse = repeats | np.roll(repeats, -1)
    tied = np.flatnonzero(worse)
    offsets = offsets_at(~repeats[tied])
    ties, detours = owners_of(offsets), np.zeros(len(tied))
    for beside in tied[offsets[:-1]] - 1, tied[offsets[1:] - 1] + 1:
        own = walks.owners(beside[ties]) == walks.owners(tied)
        detours += np.where(own, walks.distance(tied, beside[ties] % len(walks)), 0)
    worse[tied[best_of(offsets, -detours)]] = False
    return worse


def _without(walks: Walks, repeats: Array) -> tuple[Walks, Twins]:
    """The walks less these fixes, each of which has the time of one that stays."""
    dropped = np.flatnonzero(repeats)
    if not dropped.size:
        return walks, Twins(dropped, dropped)
    moments = np.cumsum(walks.intervals > 0)
    single = walks.without(repeats)
    kept = single.rows[moments[~repeats].searchsorted(moments[dropped])]
    return single, Twins(walks.rows[dropped], kept)
