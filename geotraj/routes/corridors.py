"""Routes as corridors, and which of them each track lies in."""

from dataclasses import dataclass, replace

import numpy as np

from geotraj.cluster import dtw
from geotraj.cluster.neighbours import Tree, build_tree, kth_nearest
from geotraj.cluster.rows import units
from geotraj.cluster.stretch import complete, offsets, rough
from geotraj.core.caching import cached_property
from geotraj.core.kernels import Array, in_chunks
from geotraj.routes.shapes import sizes, sketches, vectors

SHORTLIST = 3
HOPELESS = 4.0
"""In widths: a track that is roughly this far from a route is not measured against it."""
UNLIKE_ENDS = 2.0
"""In widths: what missing or overshooting a whole route weighs when corridors overlap."""
LEAST_ENDS = 0.1
"""The least that it weighs, as a share of the route's size. Else a track of a narrow route would
go to whichever service has its line on that side of the road, wherever that begins."""
WHOLE_WAY = 0.9
"""A track that follows this share of a line runs all of it: ends scatter by a fix or a berth."""
MARKS = 4
"""Off the routes, distances are taken to so many marks on each step of their shapes."""
TOUCHING = 0.1
"""In widths. It is added to each distance, so that crossing a line does not zero their product."""
TURNED = 2.0
"""In widths: how far off a line a point counts as being, if it heads a radian away from it."""
CHUNK = 2048
MATCH = np.dtype(
    [
        ("route", np.int64),
        ("dist", float),
        ("anomaly", float),
        ("silhouette", float),
        ("full", bool),
    ]
)
UNMATCHED = np.array((-1, np.nan, np.nan, np.nan, False), MATCH)


@dataclass(frozen=True)
class Corridors:
    """A track lies in corridor i if it follows covers[i] of lines[i], within widths[i].

    Where `loops` is true, the line is closed and tracks may join it anywhere.
    """

    lines: Array
    widths: Array
    covers: Array
    loops: Array
    metric: str
    least_ends: float = LEAST_ENDS

    def take(self, routes: Array) -> "Corridors":
        """The chosen corridors."""
        arrays = "lines", "widths", "covers", "loops"
        return replace(self, **{name: getattr(self, name)[routes] for name in arrays})

    @cached_property
    def shapes(self) -> Array:
        """What tracks are laid along: the lines, and two laps of each loop."""
        return np.where(self.loops[:, None, None], two_laps(self.lines), self.lines)

    @cached_property
    def courses(self) -> Tree:
        """The lines, each as one point."""
        return build_tree(vectors(sketches(self.lines)))

    @cached_property
    def marks(self) -> Tree:
        """Equally many points along each line."""
        return build_tree(_marked(self.lines))

    @cached_property
    def headed_marks(self) -> Tree:
        """The same, each with its heading."""
        return build_tree(_marked(self.headed(self.lines)))

    def headed(self, shapes: Array) -> Array:
        """The points of some shapes, each followed by its heading as a length."""
        ahead = units(np.gradient(shapes, axis=1))
        return np.concatenate([shapes, ahead * TURNED * np.median(self.widths)], axis=2)


def _marked(lines: Array) -> Array:
    shares = np.linspace(0, 1, MARKS + 1)[:, None]
    marks = lines[:, :-1, None] + np.diff(lines, axis=1)[:, :, None] * shares
    return marks.reshape(-1, lines.shape[2])


def two_laps(shapes: Array) -> Array:
    """Closed shapes run twice, in as many points: a lap from any start is a stretch of that."""
    return np.concatenate([shapes, shapes[:, 1:]], axis=1)[:, ::2]


def measure(
    tracks: Array, routes: Array, covers: Array, pairs: tuple[Array, Array], metric: str
) -> tuple[Array, Array]:
    """The distance and the span (see `complete`) of each (track, route); fastest by route."""
    completed, spans = complete(tracks, routes, covers, *pairs)
    return dtw.listed(routes, completed, pairs[1], np.arange(len(completed)), metric), spans


def mismatch(spans: Array) -> Array:
    """The share of the route that a track misses, plus the share of the track that overshoots."""
    return 1 - spans[..., 1] + spans[..., 0] + spans[..., 2]


def match(shapes: Array, rows: Array, corridors: Corridors, *, ranked: bool = False) -> Array:
    """A MATCH record for each of the rows. Those on no route get an anomaly only if `ranked`."""
    found = np.full(len(rows), UNMATCHED)
    usable = np.flatnonzero(np.isfinite(shapes[rows, 0, 0]))

    def fill(start: int, stop: int) -> None:
        tracks = shapes[rows[usable[start:stop]]]
        some, greatest = _in_corridors(tracks, corridors), corridors.metric == "frechet"
        points = tracks[:, :: 1 if greatest else 1 + tracks.shape[1] // 32]
        is_on = some["route"] >= 0
        gaps = np.empty(points.shape[:2])
        gaps[is_on] = offsets(points[is_on], corridors.lines, some["route"][is_on])
        if not is_on.all():
            gaps[~is_on] = _nearest(corridors.marks, points[~is_on])[0]
            if ranked:
                some["anomaly"][~is_on] = _anomalies(points[~is_on], corridors)
        some["dist"] = gaps.max(axis=1) if greatest else np.sqrt((gaps**2).mean(axis=1))
        found[usable[start:stop]] = some

    if len(corridors.lines):
        in_chunks(fill, len(usable), CHUNK, "Matching")
    return found


def _anomalies(points: Array, corridors: Corridors) -> Array:
    """For tracks on no route, 1 plus the geometric mean of their widths from the nearest line.

    So one that mostly keeps to known ways, in their direction, ranks low.
    """
    marks = corridors.headed_marks
    gaps, mark = _nearest(marks, corridors.headed(points))
    in_widths = gaps / corridors.widths[mark * len(corridors.lines) // len(marks.rows)]
    return 1 + np.exp(np.log(in_widths + TOUCHING).mean(axis=1))


def _nearest(marks: Tree, points: Array) -> list[Array]:
    """For each of (n, m, d) points, the distance to the nearest mark, and that mark."""
    flat = points.reshape(-1, points.shape[2])
    found = kth_nearest(marks, flat, 1, np.zeros(len(flat)), np.full(len(flat), np.inf))
    return [each.reshape(points.shape[:2]) for each in found]


def _in_corridors(tracks: Array, corridors: Corridors) -> Array:
    """A MATCH record for each track, with no `dist` yet."""
    routes, widths, laps = corridors.shapes, corridors.widths, 1 + corridors.loops
    covers = corridors.covers / laps
    scores = rough(tracks, routes, covers, widths, np.full(len(tracks), HOPELESS), SHORTLIST)
    picks = scores.argpartition(min(SHORTLIST, len(routes)) - 1, axis=1)[:, :SHORTLIST].copy()
    hopeful = np.flatnonzero(np.take_along_axis(scores, picks, axis=1) <= HOPELESS)
    hopeful = hopeful[picks.flat[hopeful].argsort(kind="stable")]
    pairs = hopeful // picks.shape[1], picks.flat[hopeful]
    dist, (unlike, followed) = np.full(picks.shape, np.inf), np.zeros((2, *picks.shape))
    dist.flat[hopeful], spans = measure(tracks, routes, covers, pairs, corridors.metric)
    unlike.flat[hopeful], followed.flat[hopeful] = mismatch(spans), spans[:, 1] - spans[:, 0]
    anomaly = dist / widths[picks]
    weights = np.maximum(UNLIKE_ENDS * widths, corridors.least_ends * sizes(routes))
    cost = np.hypot(dist, weights[picks] * unlike)

    rows = np.flatnonzero((anomaly <= 1).any(axis=1))
    best = rows, np.where(anomaly <= 1, cost, np.inf).argmin(axis=1)[rows]
    route, own = picks[best], cost[best]
    cost[best] = np.inf
    other = np.minimum(cost[rows].min(axis=1), _next_course(tracks[rows], route, corridors))
    found = np.full(len(tracks), UNMATCHED)
    found["route"][rows], found["anomaly"][rows] = route, anomaly[best]
    found["full"][rows] = followed[best] * laps[route] >= WHOLE_WAY
    if len(routes) > 1:
        found["silhouette"][rows] = (other - own) / np.maximum(np.maximum(own, other), 1e-300)
    return found


def _next_course(tracks: Array, route: Array, corridors: Corridors) -> Array:
    """The distance from each track to the nearest whole line other than its route's."""
    points, limits = vectors(sketches(tracks)), np.tile([[0], [np.inf]], len(tracks))
    (first, nearest), (second, _) = (
        kth_nearest(corridors.courses, points, k, *limits) for k in (1, 2)
    )
    return np.where(nearest == route, second, first)
