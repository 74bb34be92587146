"""Routes as corridors, and which of them each track lies in."""

from typing import NamedTuple

import numpy as np

from geotraj.cluster import dtw
from geotraj.cluster.stretch import complete, rough
from geotraj.core.kernels import Array, in_chunks

SHORTLIST = 3
HOPELESS = 5.0
"""In widths: a runner-up that is roughly this far away keeps its rough distance."""
UNLIKE_ENDS = 2.0
"""In widths: what missing or overshooting a whole route weighs when corridors overlap."""
CHUNK = 512
MATCH = np.dtype(
    [
        ("route", np.int64),
        ("nearest", np.int64),
        ("dist", float),
        ("anomaly", float),
        ("silhouette", float),
    ]
)
UNMATCHED = np.array((-1, -1, np.nan, np.nan, np.nan), MATCH)


class Corridors(NamedTuple):
    """A track lies in corridor i if it follows covers[i] of shapes[i], within widths[i]."""

    shapes: Array
    widths: Array
    covers: Array
    metric: str

    def take(self, routes: Array) -> "Corridors":
        return Corridors(self.shapes[routes], self.widths[routes], self.covers[routes], self.metric)


def measure(
    tracks: Array, routes: Array, covers: Array, pairs: tuple[Array, Array], metric: str
) -> tuple[Array, Array]:
    """The distance and the span (see `complete`) of each (track, route); fastest by route."""
    completed, spans = complete(tracks, routes, covers, *pairs)
    return dtw.listed(routes, completed, pairs[1], np.arange(len(completed)), metric), spans


def carrying(
    tracks: Array, reach: Array, carriers: Array, cover: float, metric: str
) -> tuple[Array, Array]:
    """(carriers, tracks) distances and spans; infinite where a track strays beyond its `reach`."""
    covers = np.full(len(carriers), cover)
    limits = 3 * reach  # The rough measure does not warp.
    near = (rough(tracks, carriers, covers, np.ones(len(carriers)), limits, 1) < limits[:, None]).T
    dist, spans = np.full(near.shape, np.inf), np.zeros((*near.shape, 3), np.float32)
    carrier, track = np.nonzero(near)

    def fill(start: int, stop: int) -> None:
        pairs = track[start:stop], carrier[start:stop]
        dist[pairs[::-1]], spans[pairs[::-1]] = measure(tracks, carriers, covers, pairs, metric)

    in_chunks(fill, len(track), 4 * CHUNK)
    return np.where(dist <= reach, dist, np.inf), spans


def mismatch(spans: Array) -> Array:
    """The share of the route that a track misses, plus the share of the track that overshoots."""
    return 1 - spans[..., 1] + spans[..., 0] + spans[..., 2]


def match(shapes: Array, rows: Array, corridors: Corridors) -> Array:
    """A MATCH record for each of the rows. Outside every corridor, only `nearest` is not -1.

    The silhouette is 1 - a / b, for the distances to the track's own route and to the next.
    """
    found = np.full(len(rows), UNMATCHED)
    usable = np.flatnonzero(np.isfinite(shapes[rows, 0, 0]))

    def fill(start: int, stop: int) -> None:
        found[usable[start:stop]] = _match(shapes[rows[usable[start:stop]]], corridors)

    in_chunks(fill, len(usable), CHUNK, "Matching")
    return found


def _match(shapes: Array, corridors: Corridors) -> Array:
    routes, widths, covers, metric = corridors
    scores = rough(shapes, routes, covers, widths, np.full(len(shapes), np.inf), SHORTLIST)
    picks = scores.argpartition(min(SHORTLIST, len(routes)) - 1, axis=1)[:, :SHORTLIST].copy()
    scores = np.take_along_axis(scores, picks, axis=1)
    dist, unlike = scores * widths[picks], np.zeros(picks.shape)
    hopeful = np.flatnonzero(
        scores <= np.maximum(HOPELESS, 1.5 * scores.min(axis=1, keepdims=True))
    )
    hopeful = hopeful[picks.flat[hopeful].argsort(kind="stable")]
    pairs = hopeful // picks.shape[1], picks.flat[hopeful]
    dist.flat[hopeful], spans = measure(shapes, routes, covers, pairs, metric)
    unlike.flat[hopeful] = mismatch(spans)
    anomaly = dist / widths[picks]
    cost = np.hypot(dist, UNLIKE_ENDS * widths[picks] * unlike)
    inside = (anomaly <= 1).any(axis=1)
    choice = np.where(inside, np.where(anomaly <= 1, cost, np.inf).argmin(1), anomaly.argmin(1))
    best = np.arange(len(shapes)), choice
    found = np.empty(len(shapes), MATCH)
    found["route"] = np.where(inside, picks[best], -1)
    found["nearest"] = picks[best]
    found["dist"], found["anomaly"] = dist[best], anomaly[best]
    own, cost[best] = cost[best], np.inf
    other = cost.min(axis=1) if len(routes) > 1 else np.nan
    found["silhouette"] = (other - own) / np.maximum(np.maximum(own, other), 1e-300)
    return found
