"""The three kinds of deviation, as runs of a track's vertices."""

from typing import NamedTuple

import numpy as np

from geotraj.core.kernels import Array
from geotraj.ground.packed import offsets_of, sum_by_line
from geotraj.tracks.simplify import kept_vertices
from geotraj.traffic.contacts import first_and_last
from geotraj.traffic.courses import Placed, owners_of, unit
from geotraj.traffic.following import FINEST
from geotraj.traffic.halts import UNUSUAL, Halts, Waits
from geotraj.traffic.movement import Movement, spanned
from geotraj.traffic.peers import Peers, keys_of

KINDS = ("detour", "wrong_way", "halt")
ASTRAY = 0.5
"""In tolerances. A detour reaches 1 somewhere, and runs for as long as it stays above this."""
MOSTLY = 0.5
"""A track follows a route if this share of its length is on it,"""
LEAST_PART = 0.05
"""and that is this share of the route: a move in a harbour does not follow an ocean passage."""
END_PART = 0.05
"""Within this share of a route's length from either end, a track has arrived or not yet left."""
AGAINST = -0.7
"""The cosine of the angle, 135°, from which a step runs against the route."""
LEAST_BACK = 5.0
"""In tolerances. To go back a shorter way is to manoeuvre."""


class Stretches(NamedTuple):
    """Each one's track, index in KINDS, first and last vertex, times, metres off, and score."""

    track: Array
    kind: Array
    first: Array
    last: Array
    start: Array
    end: Array
    offset: Array
    score: Array


class _Course(NamedTuple):
    """For each vertex: its track, its place by that track's route, and how far it strays."""

    track: Array
    placed: Placed
    tolerance: Array
    excess: Array
    lengths: Array
    at_end: Array


def stretches_of(
    movement: Movement,
    route: Array,
    halts: Halts,
    peers: Peers,
    waits: Waits,
    n_tracks: Array,
    min_halt: Array,
) -> Stretches:
    """The deviations of the tracks from the routes in these rows."""
    lines, seconds, track = movement.lines, movement.seconds, owners_of(movement.lines)
    placed = peers.routes.each.place(lines.points, route.clip(0)[track])
    excess = peers.excess(lines.points, placed, keys_of(movement)[track])
    lengths = peers.routes.lengths[placed.line]
    at_end = np.abs(placed.along / lengths - 0.5) > 0.5 - END_PART
    course = _Course(track, placed, peers.tolerance(placed), excess, lengths, at_end)

    on = excess <= 1
    shared = sum_by_line(lines.steps * (on & np.roll(on, 1)), lines.offsets)
    least = np.maximum(MOSTLY * lines.lengths, LEAST_PART * peers.routes.lengths[route])
    follows = (route >= 0) & (shared >= least)

    found = []
    for kind, (first, last, score) in enumerate(
        [_detours(movement, course), _wrong_ways(movement, course, peers)]
    ):
        found.append((np.full(len(first), kind), first, last, seconds[first], seconds[last], score))
    rows, score = _halts(halts, course, follows, waits, n_tracks, min_halt)
    first, last, start, end = (v[rows] for v in (halts.first, halts.last, halts.start, halts.end))
    found.append((np.full(len(rows), 2), first, last, start, end, score))
    kinds, first, last, start, end, score = map(np.concatenate, zip(*found, strict=True))
    offset = _greatest(placed.offset, first, last)
    kept = follows[track[first]] & (score >= 1)
    return Stretches(
        *(v[kept] for v in (track[first], kinds, first, last, start, end, offset, score))
    )


def _detours(movement: Movement, course: _Course) -> tuple[Array, Array, Array]:
    """From the last vertex on the route to the next one.

    What a track does before it joins the route, or after it has reached the end, is no detour.
    """
    offsets = movement.lines.offsets
    first, last = _runs(course.excess > ASTRAY, course.track)
    score, track = _greatest(course.excess, first, last), course.track[first]
    rejoins = last + 1 < offsets[track + 1]
    left = (first > offsets[track]) & (rejoins | ~_arrived(course, first, last))
    return first[left] - 1, (last + rejoins)[left], score[left]


def _arrived(course: _Course, first: Array, last: Array) -> Array:
    return _greatest(course.at_end * 1.0, first - 1, first) > 0


def _wrong_ways(movement: Movement, course: _Course, peers: Peers) -> tuple[Array, Array, Array]:
    """Runs of steps that lie on the route and head against it, blind to moves within a tolerance."""
    lines, routes = movement.lines, peers.routes
    route = np.append(course.placed.line, 0)[lines.offsets[:-1]]
    marks = np.flatnonzero(kept_vertices(lines, peers.tolerances.min(axis=1)[route], "radial"))
    a, b = marks[:-1], marks[1:]
    on = course.excess <= 1
    back = course.placed.along[b] < course.placed.along[a]
    steps = np.flatnonzero(back & on[a] & on[b] & (course.track[a] == course.track[b]))
    start, end, line = lines.points[a[steps]], lines.points[b[steps]], course.placed.line[a[steps]]
    reach = 2 * np.maximum(course.tolerance[a[steps]], routes.widths[line])
    placed = routes.each.place((start + end) / 2, line, unit(end - start) * reach[:, None])
    against = np.zeros(len(a), bool)
    against[steps] = placed.agreement < AGAINST
    first, last = _runs(against, course.track[a])
    first, last, travelled = a[first], b[last], lines.steps.cumsum()
    limit = LEAST_BACK * _greatest(course.tolerance, first, last)
    score = (travelled[last] - travelled[first]) / limit

    # To arrive or leave along another route is to be on that one.
    track = course.track[first]
    outer = (travelled[first] - travelled[lines.offsets[track]] < limit) | (
        travelled[lines.offsets[track + 1] - 1] - travelled[last] < limit
    )
    steps = np.flatnonzero(against)
    start, end = lines.points[a[steps]], lines.points[b[steps]]
    reach = 2 * np.maximum(course.tolerance[a[steps]], routes.widths[course.placed.line[a[steps]]])
    other = routes.together.place((start + end) / 2, headings=unit(end - start) * reach[:, None])
    lawful = (other.agreement > 0) & (other.offset <= course.tolerance[a[steps]])
    run = np.searchsorted(first, a[steps], side="right") - 1
    elsewhere = np.bincount(run, lawful, len(first)) > MOSTLY * np.bincount(run, None, len(first))
    kept = ~(outer & elsewhere)
    return first[kept], last[kept], score[kept]


def _halts(
    halts: Halts, course: _Course, follows: Array, waits: Waits, n_tracks: Array, min_halt: Array
) -> tuple[Array, Array]:
    """The rows of the halts that lie on a route away from its ends, and their scores."""
    rows = np.flatnonzero(np.append(follows, False)[halts.track])
    seconds, vertex = (halts.end - halts.start)[rows], halts.last[rows]
    route = course.placed.line[vertex]
    long = (seconds >= min_halt[route]) & (course.excess[vertex] <= 1) & ~course.at_end[vertex]
    rows, seconds, vertex, route = rows[long], seconds[long], vertex[long], route[long]
    if not len(rows):
        return rows, seconds
    usual = waits.usual(halts.points[rows], 2 * FINEST * course.lengths[vertex], n_tracks[route])
    return rows, seconds / np.maximum(min_halt[route], UNUSUAL * usual)


def _runs(marked: Array, owners: Array) -> tuple[Array, Array]:
    """The first and the last index of each run of marked items that have one owner."""
    first, last = first_and_last(np.diff(2 * owners + marked, prepend=-1) != 0)
    return first[marked[first]], last[marked[first]]


def _greatest(values: Array, first: Array, last: Array) -> Array:
    """The greatest of the values from each first index to its last."""
    return np.maximum.reduceat(values[spanned(first, last + 1)], offsets_of(last + 1 - first)[:-1])
