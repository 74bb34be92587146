"""Split a group of like tracks into bundles, each with its line and its corridor."""

from typing import NamedTuple

import numpy as np

from geotraj.cluster import dtw
from geotraj.cluster.modes import find_modes, runs, spaced
from geotraj.cluster.stretch import complete
from geotraj.routes.corridors import measure, mismatch
from geotraj.routes.shapes import sizes, sketches, vectors
from geotraj.runtime import Array

# As shares of a route's size:
RESOLUTION = 0.001
NARROWEST = 0.003
WIDEST = 0.15
UNLIKE_ENDS = 0.02

HALF = 0.5
LEAST_COVER = 0.2
CANDIDATES = 10
JUDGES = 32


class Bundle(NamedTuple):
    """`rows` are its tracks and `line` its medoid. `scatter` is their median distance from it."""

    rows: Array
    line: int
    shape: Array
    scatter: float
    width: float
    cover: float
    ragged: float

    def among(self, rows: Array) -> "Bundle":
        """The bundle numbered by the given rows, where it was numbered by positions in them."""
        return self._replace(rows=rows[self.rows], line=int(rows[self.line]))


def split(shapes: Array, least: int, metric: str) -> list[Bundle]:
    """The bundles of at least `least` shapes: first by their whole course, then lane by lane."""
    size = float(np.median(sizes(shapes)))
    bundles = []
    for rows in runs(find_modes(vectors(sketches(shapes)), least, RESOLUTION * size)):
        if len(rows) < least:
            continue
        whole, completed = _bundle(shapes[rows], metric)
        lanes = runs(find_modes(_sideways(completed, whole.shape), least, RESOLUTION * size))
        if len(lanes) == 1:
            bundles.append(whole.among(rows))
        else:
            bundles += [bundle(shapes[rows[lane]], metric).among(rows[lane]) for lane in lanes]
    return bundles


def bundle(shapes: Array, metric: str, line: int | None = None) -> Bundle:
    """All the shapes as one bundle, about their medoid or about the given one of them."""
    return _bundle(shapes, metric, line)[0]


def _bundle(shapes: Array, metric: str, line: int | None = None) -> tuple[Bundle, Array]:
    rows, line = np.arange(len(shapes)), _medoid(shapes, metric) if line is None else line
    shape = shapes[line].copy()
    completed, spans = complete(shapes, shape[None], np.array([LEAST_COVER]), rows, 0 * rows)
    dist = dtw.cross(completed, shape[None], metric)[:, 0]
    size = float(sizes(shape[None])[0])
    width = corridor_width(dist, size)
    spans = spans[dist <= width]
    cover = np.clip(0.8 * np.quantile(spans[:, 1] - spans[:, 0], 0.05), LEAST_COVER, HALF)
    ragged = np.ptp(np.quantile(spans[:, :2], [0.1, 0.9], axis=0), axis=0).max()
    return Bundle(rows, line, shape, float(np.median(dist)), width, cover, ragged), completed


def corridor_width(dist: Array, size: float) -> float:
    """How far a corridor reaches, given its tracks' distances."""
    median, most = np.quantile(np.sort(dist)[1:] if len(dist) > 1 else dist, [0.5, 0.9])
    return float(max(NARROWEST * size, min(6 * median, max(WIDEST * size, 1.3 * most))))


def _medoid(shapes: Array, metric: str) -> int:
    """The shape with the least summed distance from the others, among the likely ones.

    Distance is to the stretch that a track follows, so where trips join at different points the
    medoid is one that runs the whole way.
    """
    sketch = sketches(shapes)
    by_size = np.argsort(-sizes(sketch), kind="stable")
    points, likely = vectors(sketch), []
    for rows in (by_size, by_size[: max(CANDIDATES // 2, len(shapes) // 6)]):
        off_centre = np.linalg.norm(points[rows] - _middle(points[rows]), axis=1)
        likely.append(rows[np.argsort(off_centre, kind="stable")[:CANDIDATES]])
    candidates, judges = np.union1d(*likely), spaced(len(shapes), JUDGES)
    pairs = np.tile(judges, len(candidates)), np.repeat(np.arange(len(candidates)), len(judges))
    covers = np.full(len(candidates), LEAST_COVER)
    dist, spans = measure(shapes, shapes[candidates], covers, pairs, metric)
    cost = np.hypot(dist, UNLIKE_ENDS * sizes(sketch[judges]).mean() * mismatch(spans))
    return int(candidates[cost.reshape(len(candidates), -1).sum(axis=1).argmin()])


def _middle(points: Array) -> Array:
    """A centre that far points hardly move: the mean of the nearer half, taken twice."""
    centre = points.mean(axis=0)
    for _ in range(2):
        off_centre = np.linalg.norm(points - centre, axis=1)
        centre = points[np.argsort(off_centre, kind="stable")[: len(points) // 2 + 1]].mean(axis=0)
    return centre


def _sideways(completed: Array, line: Array) -> Array:
    """Vectors of the tracks' offsets across the line; where they are along it plays no part."""
    ahead = np.gradient(line, axis=0)
    ahead /= np.maximum(np.linalg.norm(ahead, axis=1, keepdims=True), 1e-300)
    offsets = completed - line
    offsets -= ahead * np.einsum("ijk,jk->ij", offsets, ahead)[..., None]
    return vectors(sketches(offsets))
