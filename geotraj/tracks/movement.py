"""What is found of some whole movers before the fleet votes, and what they bring to the vote."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from geotraj.cluster.rows import spanned
from geotraj.core.caching import cached_property
from geotraj.core.kernels import Array
from geotraj.tracks import gaps, vote
from geotraj.tracks.cleaning import Twins, clean
from geotraj.tracks.habits import HELD, LEAST_LAYOVER, LEAST_STOP, Habits, habits_of
from geotraj.tracks.rules import Rules, given_or
from geotraj.tracks.stays import Stays, find_stays
from geotraj.tracks.turns import TURN, Path
from geotraj.tracks.walks import Walks, offsets_at

ROUNDING = 1e-6
"""Seconds by which a wait may seem longer than it is."""
LEAST_CALLS = 3
"""A steady mover that halts so often for as long as a call is making calls."""
RECALL = 4
"""A mover turns at a spot again if it did within so many turns: its other end, and two spurs."""


class Ballots(NamedTuple):
    """For each pass: the fixes between which it lies, and what the mover did there.

    It `stood` for as long as a call; it `lay` for longer than traffic holds it up; it `turned`.
    """

    passes: vote.Passes
    firsts: Array
    lasts: Array
    stood: Array
    lay: Array
    turned: Array

    def tally(self) -> vote.Counts:
        """For each way, the passes, and those that stood, lay and turned."""
        columns = np.ones_like(self.stood), self.stood, self.lay, self.turned
        return vote.tally(self.passes.way, np.column_stack(columns))


@dataclass(frozen=True)
class Movement:
    """Clean walks, broken at the offsets `legs`, with their stays and their thinned path.

    `used` has a row for each walk: its longest wait, least stop and speed limit. `stood` holds the
    milliseconds stood still up to each fix.
    """

    walks: Walks
    legs: Array
    leaps: Array
    twins: Twins
    used: Array
    habits: Habits
    stays: Stays
    stood: Array

    @classmethod
    @np.errstate(divide="ignore", invalid="ignore")
    def of(cls, walks: Walks, rules: Rules, reasons: Array) -> "Movement":
        """Clean the walks and apply the rules; why a fix is left out goes to `reasons`."""
        walks, rhythm, limit, leaps, twins = clean(walks, rules, reasons)
        broken = gaps.silences(walks, rhythm)
        broken[leaps] = True
        stretches = offsets_at(broken)
        habits = habits_of(walks, stretches, rhythm, rules)
        if math.isnan(rules.max_gap):
            broken[gaps.bridged(walks, stretches, habits.cruise, rhythm.usual)] = False
            broken &= ~(walks.steps <= rules.stop_radius) | np.isinf(walks.intervals)  # A stay.
        else:
            broken = np.isinf(walks.intervals) | (walks.intervals > rules.max_gap + ROUNDING)
        broken[leaps] = True
        legs = offsets_at(broken)
        used = np.column_stack([given_or(rules.max_gap, rhythm.longest), habits.stop, limit])
        stays, stood = find_stays(walks, legs, leaps, habits, rules)
        return cls(walks, legs, leaps, twins, used, habits, stays, stood)

    @cached_property
    @np.errstate(divide="ignore", invalid="ignore")
    def path(self) -> Path:
        """The thinned path with its turns, which trips that come ready cut seldom need."""
        return Path.of(self.walks, self.legs, self.habits)

    @cached_property
    def own_stops(self) -> Array:
        """Which stays are stops by their length alone. A steady mover's lost time counts too."""
        walks, habits, stays = self.walks, self.habits, self.stays
        owners = walks.owners(stays.firsts)
        call, stop = habits.call[owners], habits.stop[owners]
        calls = (stays.seconds >= call) & (call < LEAST_LAYOVER)
        if (pairs := calls & (stays.lasts <= stays.firsts + 1)).any():
            vertices = self.path.fixes.searchsorted(stays.firsts[pairs], "right") - 1
            calls[pairs] = self.path.turn[vertices] < TURN  # Else they lie either side of a tip.
        calls &= (stays.seconds >= stop) | (np.bincount(owners, calls)[owners] >= LEAST_CALLS)
        long = walks.seconds[stays.lasts] - walks.seconds[stays.firsts] >= stop
        return long | calls | stays.moored

    def sightings(self) -> vote.Counts:
        """Where these movers stood for as long as a call, where they turned, and where legs end."""
        walks, habits, stays = self.walks, self.habits, self.stays
        owners = walks.owners(stays.firsts)
        middles, turns = (stays.firsts + stays.lasts) // 2, self.path.fixes[self.path.tips()]
        lone = self._lone_halts()
        halts = np.append(lone, middles[stays.seconds >= habits.call[owners]])
        doubts = middles[self.own_stops & (stays.seconds < habits.held[owners])]
        seen = (
            halts,
            doubts,
            turns,
            self._again(turns),
            np.append(self.legs[:-1], self.legs[1:] - 1),
        )
        fixes, kinds = np.concatenate(seen), np.repeat(vote.KINDS, list(map(len, seen)))
        owners = walks.owners(fixes)
        radii = np.where(kinds < vote.TURN, habits.radius[owners], habits.blur[owners])
        radii[: len(lone)] /= 4  # Only by falling on one point do these show a pier.
        sound = radii > 0
        return vote.sightings(walks.points[fixes[sound]], radii[sound], kinds[sound])

    def _again(self, turns: Array) -> Array:
        """Those turns at which the mover had turned lately, with one far away in between."""
        walks, owners = self.walks, self.walks.owners(turns)
        horizons = self.path.horizons[self.legs.searchsorted(turns, "right") - 1]
        again, been_away = np.zeros((2, len(turns)), dtype=bool)
        for back in range(1, RECALL + 1):
            then = np.roll(turns, back)
            own = (then < turns) & (walks.owners(then) == owners)
            metres = np.where(own, walks.distance(then, turns), np.nan)
            again |= (metres <= self.habits.blur[owners]) & been_away
            been_away |= metres > 1.5 * horizons
        return turns[again]

    def _lone_halts(self) -> Array:
        """The fixes in no stay that yet fell within a call.

        Time was lost in the step to each and in the step from it, but not beyond, as in slow water.
        """
        lost = np.diff(self.stood, append=self.stood[-1:])
        lost[spanned(self.stays.firsts, self.stays.lasts)] = 0
        fixes = np.flatnonzero(np.minimum(lost[:-1], lost[1:]) > 0) + 1
        call = 1e3 * self.habits.call[self.walks.owners(fixes)]
        near, beyond = (lost[[fixes - lag, fixes + lag - 1]] for lag in (1, 2))
        halted = (near.sum(axis=0) >= call) & (near.min(axis=0) >= call / 4)
        return fixes[halted & (beyond.max(axis=0) < call / 2)]

    def ballots(self, spots: vote.Spots) -> Ballots:
        """What these movers did at each pass of a spot."""
        walks, path = self.walks, self.path
        radii = self.habits.blur[walks.owners(self.legs[:-1])]
        passes = vote.Passes.of(path, radii, spots.points, walks.ground.geod is not None)
        firsts, lasts = path.fixes[passes.before + 1] - 1, path.fixes[passes.after]
        seconds, owners = (self.stood[lasts] - self.stood[firsts]) / 1e3, walks.owners(lasts)
        stood = seconds >= self.habits.call[owners]
        lay = stood & (seconds >= HELD * LEAST_STOP)
        turns = np.append(0, np.cumsum(path.turn >= TURN))
        turned = turns[passes.after + 1] > turns[passes.before]
        return Ballots(passes, firsts, lasts, stood, lay, turned)
