"""Split a group of like tracks into bundles, each with its line and its corridor."""

from typing import NamedTuple

import numpy as np

from geotraj.cluster import dtw
from geotraj.cluster.modes import find_modes
from geotraj.cluster.rows import runs, spaced
from geotraj.cluster.stretch import complete
from geotraj.core.kernels import Array
from geotraj.routes.corridors import measure, mismatch
from geotraj.routes.shapes import sizes, sketches, vectors

# As shares of a route's size. Courses and lanes nearer than these are not told apart, and courses
# as far apart as DISTINCT need less proof.
COURSES = 0.003
LANES = 0.001
DISTINCT = 0.2
# A corridor is at least NARROWEST wide, and wider than WIDEST only as far as its own tracks go.
NARROWEST = 0.003
WIDEST = 0.15
# A bundle is diffuse if its median track strays further than this, or bends this differently.
SCATTERED = 0.16
BENT = 0.055
UNLIKE_ENDS = 0.02
"""What missing or overshooting a whole candidate weighs in the choice of a medoid."""

HALO = 4
"""Tracks this many times looser than a bundle's tightest may be clutter between the same ends."""
AMID_DISORDER = 2.5
"""How much tighter a bundle must be amid diffuse ones, whose calm parts can look like routes."""
LEAST_COVER = 0.2
CANDIDATES = 10
JUDGES = 32


class Bundle(NamedTuple):
    """`rows` are its tracks, `line` its medoid, and `centre` the track in the thick of them.

    `scatter` is their median distance from the medoid's `shape`. With a `disorder` over 1 they are
    too diffuse to be a route.
    """

    rows: Array
    line: int
    centre: int
    shape: Array
    scatter: float
    disorder: float
    width: float
    cover: float

    def among(self, rows: Array) -> "Bundle":
        """The bundle numbered by the given rows, where it was numbered by positions in them."""
        return self._replace(rows=rows[self.rows], line=rows[self.line], centre=rows[self.centre])


def split(shapes: Array, looseness: Array, least: int, metric: str) -> list[Bundle]:
    """The bundles of at least `least` shapes: first by their whole course, then lane by lane."""
    sketch = sketches(shapes)
    size, bundles = float(np.median(sizes(sketch))), []
    for rows in runs(find_modes(vectors(sketch), least, COURSES * size, DISTINCT * size)):
        loose = looseness[rows] > HALO * np.quantile(looseness[rows], 0.1)
        if (
            loose.sum() > max(least, len(rows) / 4)
            and (halo := bundle(shapes[rows[loose]], metric)).disorder > 1
        ):
            tight = rows[~loose]
            bundles.append(halo.among(rows[loose]))
            bundles += [
                b.among(tight) for b in split(shapes[tight], looseness[tight], least, metric)
            ]
            continue
        whole, completed = _bundle(shapes[rows], metric)
        lanes = runs(find_modes(_sideways(completed, whole.shape), least, LANES * size))
        if len(lanes) == 1:
            bundles.append(whole.among(rows))
        else:
            bundles += [bundle(shapes[rows[lane]], metric).among(rows[lane]) for lane in lanes]
    if sum(len(found.rows) for found in bundles if found.disorder > 1) > len(shapes) / 5:
        bundles = [found._replace(disorder=found.disorder * AMID_DISORDER) for found in bundles]
    return [found for found in bundles if len(found.rows) >= least]


def bundle(shapes: Array, metric: str) -> Bundle:
    """All the shapes as one bundle. The first is always tried as its medoid."""
    return _bundle(shapes, metric)[0]


def _bundle(shapes: Array, metric: str) -> tuple[Bundle, Array]:
    """The bundle, and its shapes completed to its line."""
    rows, sketch = np.arange(len(shapes)), sketches(shapes)
    central = _most_central(vectors(sketch))
    line = _medoid(shapes, sketch, central, metric)
    shape = shapes[line].copy()
    completed, spans = complete(shapes, shape[None], np.array([LEAST_COVER]), rows, 0 * rows)
    dist = dtw.cross(completed, shape[None], metric)[:, 0]
    size = float(sizes(shape[None])[0])
    scatter, width = _scatter_and_width(np.delete(dist, line) if len(dist) > 1 else dist, size)
    bends = vectors(sketches(completed - shape))[:, 2 * shape.shape[1] :]  # Less place and heading.
    bend = np.median(np.linalg.norm(bends - np.median(bends, axis=0), axis=1))
    disorder = float(max(scatter / SCATTERED, bend / BENT) / size)
    # The wider the corridor, the more of it a track must follow: a short one fits by chance.
    followed = np.quantile(np.diff(spans[dist <= width, :2]), 0.1)
    cover = max(LEAST_COVER, min(0.9 * followed, 0.3 + 4 * width / size))
    return Bundle(rows, line, central[0], shape, scatter, disorder, width, cover), completed


def _scatter_and_width(dist: Array, size: float) -> tuple[float, float]:
    """The median distance, and how far the corridor reaches.

    The tail is extrapolated from the median through the ninth decile, to about five standard
    deviations of a normal spread. Bounds in medians, looser for few tracks, keep strays out.
    """
    median, most = np.quantile(dist, [0.5, 0.9]).tolist()
    doubt = 20 / len(dist)
    reach = np.clip(most + 4 * (most - median), (3.5 + doubt) * median, (7 + 3 * doubt) * median)
    return median, max(NARROWEST * size, min(float(reach), max(WIDEST * size, 1.3 * most)))


def _medoid(shapes: Array, sketch: Array, central: Array, metric: str) -> int:
    """The shape with the least summed distance from the others, among the central and the long.

    Distance is to the stretch that a track follows, so where trips join at different points the
    medoid is one that runs the whole way.
    """
    size = sizes(sketch)
    long = np.argsort(-size, kind="stable")[: max(CANDIDATES // 2, len(shapes) // 6)]
    candidates = np.union1d([0, *central], long[_most_central(vectors(sketch[long]))])
    judges = spaced(len(shapes), JUDGES)
    pairs = np.tile(judges, len(candidates)), np.repeat(np.arange(len(candidates)), len(judges))
    covers = np.full(len(candidates), LEAST_COVER)
    dist, spans = measure(shapes, shapes[candidates], covers, pairs, metric)
    cost = np.hypot(dist, UNLIKE_ENDS * size[judges].mean() * mismatch(spans))
    return int(candidates[cost.reshape(len(candidates), -1).sum(axis=1).argmin()])


def _most_central(points: Array) -> Array:
    """The few rows nearest to a centre that far points hardly move: the nearer half's mean."""
    order = np.arange(len(points))
    for count in (len(points), len(points) // 2 + 1, len(points) // 2 + 1):
        offsets = points - points[order[:count]].mean(axis=0)
        order = np.argsort(np.einsum("ij,ij->i", offsets, offsets), kind="stable")
    return order[:CANDIDATES]


def _sideways(completed: Array, line: Array) -> Array:
    """Vectors of the tracks' offsets across the line; where they are along it plays no part."""
    ahead = np.gradient(line, axis=0)
    ahead /= np.maximum(np.linalg.norm(ahead, axis=1, keepdims=True), 1e-300)
    offsets = completed - line
    offsets -= ahead * np.einsum("ijk,jk->ij", offsets, ahead)[..., None]
    return vectors(sketches(offsets))
