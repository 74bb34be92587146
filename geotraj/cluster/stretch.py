"""Lay a track along the stretch of a route that it follows.

Tracks and routes are shapes: the same number of points at equal steps. A place on one is a
fractional point number. A track that joins late or leaves early is completed with the route's own
missing parts, kept at the track's sideways offset, so that DTW measures only how far it strays.
"""

import math
from itertools import pairwise

import numpy as np

from geotraj.core.kernels import Array, in_chunks, inlined, kernel, plain

SLACK = 0.1
"""The share of a track that may stick out beyond each end of the route without counting."""
PROBES = 8
FEET = 8
PIECES = 4
Point = tuple[float, float, float]


def complete(
    tracks: Array, routes: Array, covers: Array, track_rows: Array, route_rows: Array
) -> tuple[Array, Array]:
    """For each listed pair, the completed track, and its (first, last, overshoot) as shares.

    A track must follow at least the route's share in `covers`; at 1 it is left as it is.
    """
    shapes, spans = np.empty((len(track_rows), *tracks.shape[1:])), np.empty((len(track_rows), 3))
    rows = plain(track_rows, np.int64), plain(route_rows, np.int64)
    _complete(
        plain(tracks), plain(routes), plain(covers), *rows, np.empty((2, FEET)), shapes, spans
    )
    return shapes, spans


def rough(
    tracks: Array, routes: Array, covers: Array, widths: Array, limits: Array, keep: int
) -> Array:
    """(tracks, routes): a quick distance to the best stretch, in widths, at a few points in step.

    It may be left infinite where it is over the track's limit or, if `keep` is over 1, not among
    the track's `keep` least.
    """
    tracks, routes, covers, widths = plain(tracks), plain(routes), plain(covers), plain(widths)
    # The box about each of a few pieces of every route, and first about the whole.
    cuts = np.linspace(0, routes.shape[1] - 1, PIECES + 1).astype(int)
    by_place = plain(routes.transpose(1, 0, 2))
    pieces = [by_place[first : last + 1] for first, last in pairwise(cuts)]
    boxes = np.array([(piece.min(axis=0), piece.max(axis=0)) for piece in pieces])
    whole = boxes[:, 0].min(axis=0), boxes[:, 1].max(axis=0)
    boxes = plain(np.concatenate([[whole], boxes]).transpose(0, 2, 1, 3))
    scores, least = (
        np.full((len(tracks), len(routes)), np.inf),
        limits[:, None].repeat(keep, axis=1),
    )

    def score(start: int, stop: int) -> None:
        part, feet = slice(start, stop), np.empty((2, FEET))
        _rough(tracks[part], routes, boxes, covers, widths, feet, least[part], scores[part])

    in_chunks(score, len(tracks), 1 + 32768 // len(routes))
    return scores


def offsets(points: Array, routes: Array, route_rows: Array) -> Array:
    """The distance from each of the (n, m, d) points to the line of its row's route."""
    steps = np.linalg.norm(np.diff(routes, axis=1), axis=2).max(axis=1)
    found = np.empty(points.shape[:2])
    _offsets(plain(points), plain(routes), plain(1 / steps), plain(route_rows, np.int64), found)
    return found


@inlined
def _point(shapes: Array, row: int, number: int) -> Point:
    """A point as three numbers, which the compiler keeps in registers; z is 0 in a plane."""
    at = np.uint64(row), np.uint64(number)
    z = shapes[at[0], at[1], 2] if shapes.shape[2] > 2 else 0.0
    return shapes[at[0], at[1], 0], shapes[at[0], at[1], 1], z


@inlined
def _moved(point: Point, start: Point, end: Point, share: float) -> Point:
    """The point moved by a share of the way from `start` to `end`."""
    return (
        point[0] + (end[0] - start[0]) * share,
        point[1] + (end[1] - start[1]) * share,
        point[2] + (end[2] - start[2]) * share,
    )


@inlined
def _at(shapes: Array, row: int, place: float) -> Point:
    before = min(int(place), shapes.shape[1] - 2)
    start = _point(shapes, row, before)
    return _moved(start, start, _point(shapes, row, before + 1), place - before)


@inlined
def _apart(a: Point, b: Point) -> float:
    """The squared distance."""
    return (a[0] - b[0]) ** 2 + (a[1] - b[1]) ** 2 + (a[2] - b[2]) ** 2


@inlined
def _beyond(tracks: Array, track: int, point: int, routes: Array, route: int, near: int) -> float:
    """Where a point of the track falls on the route's step from `near`: 0 to 1 if beside it."""
    along, squared = 0.0, 1e-300
    for axis in range(tracks.shape[2]):
        step = routes[route, near + 1, axis] - routes[route, near, axis]
        along += (tracks[track, point, axis] - routes[route, near, axis]) * step
        squared += step * step
    return along / squared


@inlined
def _feet(tracks: Array, track: int, end: int, routes: Array, route: int, feet: Array) -> int:
    """Write to feet[end] the route's own end, and each place where it passes the track's end."""
    last = routes.shape[1] - 1
    feet[end, 0], found = end * last, 1
    point = _point(tracks, track, end * last)
    before, here = np.inf, _apart(point, _point(routes, route, 0))
    for i in range(last + 1):
        after = _apart(point, _point(routes, route, i + 1)) if i < last else np.inf
        if here <= min(before, after) and found < FEET:
            near = i - 1 if i == last or before < after else i
            along = _beyond(tracks, track, end * last, routes, route, near)
            feet[end, found] = near + min(max(along, 0.0), 1.0)
            found += feet[end, found] != end * last
        before, here = here, after
    return found


@kernel
def _stretch(
    tracks: Array, track: int, routes: Array, route: int, cover: float, feet: Array
) -> tuple[float, float, float, float, float]:
    """The best stretch: its rough distance, its ends on the route, and its ends on the track."""
    last = routes.shape[1] - 1
    n_starts = n_ends = 1
    feet[0, 0], feet[1, 0], lead, tail = 0.0, last, 0.0, 0.0
    if cover < 1:
        n_starts = _feet(tracks, track, 0, routes, route, feet)
        n_ends = _feet(tracks, track, 1, routes, route, feet)
        lead = max(0.0, -_beyond(tracks, track, 0, routes, route, 0))
        tail = max(0.0, _beyond(tracks, track, last, routes, route, last - 1) - 1)
    best = (np.inf, 0.0, float(last), 0.0, float(last))
    for i in range(n_starts):
        for j in range(n_ends):
            first, final = feet[0, i], feet[1, j]
            if final - first < cover * last:
                continue
            before, after = lead * (i == 0), tail * (j == 0)
            pace = last / (final - first + before + after)
            start = min(before * pace, SLACK * last)
            stop = last - min(after * pace, SLACK * last)
            squared = 0.0
            for probe in range(PROBES):
                share = probe / (PROBES - 1)
                on_track = _at(tracks, track, start + (stop - start) * share)
                squared += _apart(on_track, _at(routes, route, first + (final - first) * share))
            if math.sqrt(squared / PROBES) < best[0]:
                best = (math.sqrt(squared / PROBES), first, final, start, stop)
    return best


@kernel
def _complete(
    tracks: Array,
    routes: Array,
    covers: Array,
    track_rows: Array,
    route_rows: Array,
    feet: Array,
    shapes: Array,
    spans: Array,
) -> None:
    last = routes.shape[1] - 1
    for pair in range(len(track_rows)):
        track, route = track_rows[pair], route_rows[pair]
        _, first, final, start, stop = _stretch(tracks, track, routes, route, covers[route], feet)
        spans[pair, 0], spans[pair, 1] = first / last, final / last
        spans[pair, 2] = 1 - (stop - start) / last
        pace = (stop - start) / (final - first)
        for i in range(last + 1):
            place = min(max(i, first), final)
            point = _at(tracks, track, start + (place - first) * pace)
            if place != i:
                point = _moved(point, _at(routes, route, place), _point(routes, route, i), 1.0)
            shapes[pair, i, 0], shapes[pair, i, 1] = point[0], point[1]
            if shapes.shape[2] > 2:
                shapes[pair, i, 2] = point[2]


@inlined
def _outside(tracks: Array, track: int, point: int, boxes: Array, piece: int, route: int) -> float:
    """The squared distance from a point of the track to a box."""
    squared = 0.0
    for axis in range(tracks.shape[2]):
        value, low, high = (
            tracks[track, point, axis],
            boxes[piece, route, 0, axis],
            boxes[piece, route, 1, axis],
        )
        squared += max(low - value, value - high, 0.0) ** 2
    return squared


@kernel
def _rough(
    tracks: Array,
    routes: Array,
    boxes: Array,
    covers: Array,
    widths: Array,
    feet: Array,
    least: Array,
    scores: Array,
) -> None:
    """`least` holds each track's best scores in order. A route's boxes bound a score from below."""
    worst, last = least.shape[1] - 1, routes.shape[1] - 1
    for track in range(len(tracks)):
        for route in range(len(routes)):
            most, outside = PROBES * (least[track, worst] * widths[route]) ** 2, 0.0
            for point in (last // 2, last // 8, last - last // 8):
                nearest = _outside(tracks, track, point, boxes, 0, route)
                if outside + nearest <= most:
                    nearest = np.inf
                    for piece in range(1, len(boxes)):
                        nearest = min(nearest, _outside(tracks, track, point, boxes, piece, route))
                outside += nearest
                if outside > most:
                    break
            if outside > most:
                continue
            score = _stretch(tracks, track, routes, route, covers[route], feet)[0] / widths[route]
            scores[track, route] = score
            for place in range(worst + 1 if worst else 0):
                score, least[track, place] = (
                    max(score, least[track, place]),
                    min(score, least[track, place]),
                )


@kernel
def _offsets(points: Array, routes: Array, paces: Array, route_rows: Array, found: Array) -> None:
    """Each search begins where the last should lead. `paces` is 1 over a route's longest step."""
    last, count = routes.shape[1] - 1, points.shape[1]
    for row in range(len(points)):
        route, near = route_rows[row], -last
        for number in range(count):
            point, best, tried = _point(points, row, number), np.inf, 0
            segment = min(max(near + last // count, 0), last - 1)
            while tried < last:
                along = min(max(_beyond(points, row, number, routes, route, segment), 0.0), 1.0)
                gap = math.sqrt(_apart(point, _at(routes, route, segment + along)))
                if gap < best:
                    best, near = gap, segment
                # The line cannot come nearer faster than it runs.
                skipped = 1 + int(min((gap - best) * paces[route], last - 1 - segment))
                tried += skipped
                segment = segment + skipped if segment + skipped < last else 0
            found[row, number] = best
