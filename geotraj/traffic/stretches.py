"""The three kinds of deviation, as runs of a track's vertices."""

from typing import NamedTuple

import numpy as np

from geotraj.cluster.rows import spanned, units
from geotraj.core.kernels import Array
from geotraj.ground.packed import offsets_of, sum_by_line
from geotraj.tracks.simplify import kept_vertices
from geotraj.tracks.walks import owners_of
from geotraj.traffic.courses import Placed
from geotraj.traffic.following import FINEST
from geotraj.traffic.halts import UNUSUAL, Halts, Waits
from geotraj.traffic.peers import Peers, keys_of
from geotraj.traffic.positions import first_and_last
from geotraj.traffic.travel import Travel

KINDS = ("detour", "wrong_way", "halt")
DETOUR, WRONG_WAY, HALT = range(3)
ASTRAY = 0.5
"""In tolerances. A detour reaches 1 somewhere, and runs for as long as it stays above this."""
FOLLOWED = 1 / 3
"""A track follows a route if this share of its length is on it: a detour may be the rest."""
LEAST_PART = 0.05
"""It must also run this share of the route: a move in a harbour follows no ocean passage."""
END_PART = 0.05
"""Within this share of a route's length from either end, a track has arrived or not yet left."""
ALIGNED = 0.7
"""The cosine of the angle, 45°, within which a step runs with the route, or against it."""
GROUNDS = 10.0
"""The spot of a halt reaches so many times as far as traffic or the line: wide in an anchorage,
and short in the canal beside it."""
LEAST_BACK = 5.0
"""In tolerances. To go back a shorter way is to manoeuvre."""


class Stretches(NamedTuple):
    """Each one's index in KINDS, first and last vertex, times, metres off the line, and score."""

    kind: Array
    first: Array
    last: Array
    start: Array
    end: Array
    offset: Array
    score: Array

    def take(self, rows: Array) -> "Stretches":
        return Stretches(*(values[rows] for values in self))


class Comparison(NamedTuple):
    """Tracks beside the routes in the rows `route`, and which of them `follow` theirs.

    For each vertex: its `track`, its place by that track's route, the `tolerance` there, its
    `excess` (how many tolerances it strays), and whether it is `at_end` of the route.
    """

    travel: Travel
    peers: Peers
    route: Array
    follow: Array
    track: Array
    placed: Placed
    tolerance: Array
    excess: Array
    at_end: Array

    @classmethod
    def of(cls, travel: Travel, route: Array, peers: Peers) -> "Comparison":
        lines, lengths = travel.lines, peers.routes.lengths
        track = owners_of(lines.offsets)
        placed = peers.routes.each.place(lines.points, route.clip(0)[track])
        excess = peers.excess(lines.points, placed, keys_of(travel)[track])
        at_end = np.abs(placed.along / lengths[placed.line] - 0.5) > 0.5 - END_PART
        halves = (excess <= 1) / 2  # A step with one end on the route is half on it.
        shared = sum_by_line(lines.steps * (halves + np.roll(halves, 1)), lines.offsets)
        follow = shared >= np.maximum(FOLLOWED * lines.lengths, LEAST_PART * lengths[route])
        tolerance = peers.tolerance(placed)
        return cls(travel, peers, route, follow, track, placed, tolerance, excess, at_end)

    def detours(self) -> Stretches:
        """From the last vertex on the route to the next one.

        What a track does before it joins the route, or after it has reached an end, is no detour.
        One that never rejoins is bound elsewhere. How far it gets says little: it scores the root.
        """
        first, last = _runs(self.excess > ASTRAY, self.track)
        offsets, track = self.travel.lines.offsets, self.track[first]
        rejoins, arrived = (
            last + 1 < offsets[track + 1],
            self.at_end[first - 1] | self.at_end[first],
        )
        score = _greatest(self.excess, first, last) ** np.where(rejoins, 1, 0.5)
        left = (first > offsets[track]) & (rejoins | ~arrived)
        return self._stretches(DETOUR, first[left] - 1, (last + rejoins)[left], score[left])

    def wrong_ways(self) -> Stretches:
        """Runs of steps that lie on the route and go back along it.

        Moves within a tolerance are passed over. So is a track's first or last stretch if another
        route runs that way there: it is the end of the trip before, or the start of the next.
        """
        lines, routes, along = self.travel.lines, self.peers.routes, self.placed.along
        slack = self.peers.tolerances.min(axis=1)[self.route]
        marks = np.flatnonzero(kept_vertices(lines, slack, "radial"))
        a, b, on = marks[:-1], marks[1:], self.excess <= 1
        back = (along[b] < along[a]) & on[a] & on[b] & (self.track[a] == self.track[b])
        a, b = a[back], b[back]
        start, end, line = lines.points[a], lines.points[b], self.placed.line[a]
        reach = 2 * np.maximum(self.tolerance[a], routes.widths[line])
        middles, headings = (start + end) / 2, units(end - start) * reach[:, None]
        # Where a route comes back along itself, the nearer leg may be the other one.
        agreement = routes.each.place(middles, line, headings).agreement
        other = routes.together.place(middles, headings=headings)
        lawful = (other.agreement > 0) & (other.offset <= self.tolerance[a])

        travelled, kept = lines.steps.cumsum(), agreement < ALIGNED
        against = ((travelled[b] - travelled[a]) * (agreement < -ALIGNED))[kept]
        a, b, lawful = a[kept], b[kept], lawful[kept]
        heads, tails = first_and_last(a != np.append(-1, b[:-1]))
        first, last, metres = a[heads], b[tails], np.add.reduceat(against, heads)
        limit, track = LEAST_BACK * _greatest(self.tolerance, first, last), self.track[first]
        before = travelled[first] - travelled[lines.offsets[track]]
        after = travelled[lines.offsets[track + 1] - 1] - travelled[last]
        elsewhere = np.add.reduceat(against * lawful, heads) > metres / 2
        kept = ~elsewhere | (np.minimum(before, after) > limit)
        return self._stretches(WRONG_WAY, first[kept], last[kept], (metres / limit)[kept])

    def halts(self, halts: Halts, waits: Waits, n_tracks: Array, min_halt: Array) -> Stretches:
        """Those of the halts that lie on a route, away from its ends, and outlast others' there."""
        halts, routes = halts.take(halts.track >= 0), self.peers.routes
        long = halts.heard >= min_halt[self.route[halts.track]]
        halts = halts.take(long & (self.excess[halts.last] <= 1) & ~self.at_end[halts.last])
        route = self.route[halts.track]
        keys = keys_of(self.travel)[halts.track]
        apart = self.peers.apart(self.travel.lines.points[halts.last], route, keys)
        apart = np.fmax(apart, self.placed.offset[halts.last])
        reach = np.minimum(GROUNDS * apart, routes.widths[route])
        reach = np.maximum(reach, 2 * FINEST * routes.lengths[route])
        limit = np.maximum(min_halt[route], UNUSUAL * waits.usual(halts, reach, n_tracks[route]))
        score = halts.heard / limit
        return self._stretches(HALT, halts.first, halts.last, score, (halts.start, halts.end))

    def _stretches(
        self, kind: int, first: Array, last: Array, score: Array, times: tuple[Array, ...] = ()
    ) -> Stretches:
        """Those that reach their limit, on tracks that follow their route."""
        start, end = times or (self.travel.seconds[first], self.travel.seconds[last])
        offset = _greatest(self.placed.offset, first, last)
        found = Stretches(np.full(len(first), kind), first, last, start, end, offset, score)
        return found.take((score >= 1) & self.follow[self.track[first]])


def _runs(marked: Array, owners: Array) -> tuple[Array, Array]:
    """The first and the last index of each run of marked items that have one owner."""
    first, last = first_and_last(np.diff(2 * owners + marked, prepend=-1) != 0)
    return first[marked[first]], last[marked[first]]


def _greatest(values: Array, first: Array, last: Array) -> Array:
    """The greatest of the values from each first index to its last."""
    return np.maximum.reduceat(values[spanned(first, last + 1)], offsets_of(last + 1 - first)[:-1])
