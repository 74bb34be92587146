"""Split a group of like tracks into bundles, each with its line and its corridor."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from geotraj.cluster.modes import find_modes
from geotraj.cluster.rows import runs, spaced, units
from geotraj.cluster.stretch import complete, offsets
from geotraj.core.kernels import Array
from geotraj.routes.corridors import WHOLE_WAY, measure, mismatch, two_laps
from geotraj.routes.shapes import sizes, sketches, vectors

# As shares of a route's size:
COURSES = 0.01
"""Courses are smoothed by this, since along the way they differ by where each fix fell."""
SIDEWAYS = 0.002
"""Offsets across the way are smoothed by this: 20 m on a bus line, about a street's width."""
DISTINCT = 0.12
"""Tracks that spread so far are more often two routes than one, and need less proof of it."""
NARROWEST = 0.003
"""The least width of a corridor, so that identical tracks have one too."""
WIDEST = 0.15
"""A corridor is wider only as far as its own tracks go: beyond, it would fill with clutter."""
UNLIKE_ENDS = 0.02
"""What missing or overshooting a whole line weighs in the choice of a medoid."""
ASTRAY = 0.1
"""A track further from a line counts as only this far, so that a few depot runs choose no line."""
FAN = 0.05
"""Tracks whose ends lie further than this from the line, at both ends, share no berth or gate."""
CLOSED = 0.15
"""A line is closed if its ends are nearer than this: a twentieth of a lap."""

# As shares of a route's line that a track must follow:
LEAST_COVER = 0.2
"""Less is a scrap, which says nothing of where the trip was going."""
USUAL_COVER = 0.3
"""Enough in a narrow corridor, even if all the route's own tracks run the whole way."""
BY_CHANCE = 4
"""In widths: a stretch so short fits in the corridor whichever way it runs."""
BOTH_WAYS = 0.6
"""Of the part that doubles back: over half, so that neither direction is on the route alone."""

WAIST, STRETCH = 7, 0.15
"""They are a lane if they are so many times nearer to it for this share of their way. The tracks
of a route that is broad throughout are about four times nearer."""
TAIL = 4
"""In medians: a ninth decile of distances that lies further out is that of clutter."""
CANDIDATES, JUDGES, SAMPLE = 4, 32, 160
"""The medoid is the best of so many central and long tracks, as judged by so many others, and its
corridor is measured on so many. More change the width by a few percent."""


class Bundle(NamedTuple):
    """`rows` are its tracks, and `line` its medoid.

    Nine in ten of them, clutter apart, lie within `reach` of the line. The rest describes
    its corridor.
    """

    rows: Array
    line: int
    reach: float
    width: float
    cover: float
    is_loop: bool


def split(shapes: Array, rows: Array, least: int, metric: str) -> list[Bundle]:
    """The bundles among some rows: first by their whole course, then side by side."""
    sketch = sketches(shapes[rows])
    size, bundles = float(np.median(sizes(sketch))), []
    for course in runs(find_modes(vectors(sketch), least, COURSES * size, DISTINCT * size)):
        whole = bundle(shapes, rows[course], metric)
        line = two_laps(shapes[whole.line, None])[0] if whole.is_loop else shapes[whole.line]
        across = laid(shapes, whole.rows, line)[1]
        sides = runs(find_modes(vectors(across), least, SIDEWAYS * size))
        bundles += [bundle(shapes, whole.rows[s], metric) for s in sides] if sides[1:] else [whole]
    return bundles


def laid(shapes: Array, rows: Array, line: Array) -> tuple[Array, Array]:
    """Where each row begins and ends along a line, as shares, and its offsets across it.

    The shares go on beyond 0 and 1, or ends past the line's own would look sharp.
    """
    completed, spans = complete(shapes, line[None], np.array([LEAST_COVER / 2]), rows, 0 * rows)
    ahead = units(np.gradient(line, axis=0))
    # Taking the part across the line, and then each piece's mean, is one linear map.
    across = np.eye(line.shape[1]) - ahead[:, :, None] * ahead[:, None]
    mapping = sketches(np.eye(len(line))[None])[0].T[:, None, :, None] * across[:, :, None]
    aside = (completed - line).reshape(len(rows), -1) @ mapping.reshape(line.size, -1)
    beyond = np.einsum("ijk,jk->ij", shapes[rows[:, None], [0, -1]] - line[[0, -1]], ahead[[0, -1]])
    beyond /= np.linalg.norm(np.diff(line, axis=0), axis=1).sum()
    beyond = beyond.clip([-np.inf, 0], [0, np.inf]) * (spans[:, :2] == [0, 1])
    return spans[:, :2] + beyond, aside.reshape(len(rows), -1, line.shape[1])


def bundle(shapes: Array, rows: Array, metric: str) -> Bundle:
    """Exactly these rows as one bundle."""
    sample = rows[spaced(len(rows), SAMPLE)]
    shapes, each = shapes[sample], np.arange(len(sample))
    sketch = sketches(shapes)
    central = _most_central(vectors(sketch))
    line, shape, is_loop = _medoid(shapes, sketch, central, metric)
    dist, spans = measure(shapes, shape[None], np.array([LEAST_COVER]), (each, 0 * each), metric)
    size = float(sizes(shape[None])[0])
    median, reach = _quantiles(np.delete(dist, line) if len(dist) > 1 else dist, [0.5, 0.9])
    width = _width(median, reach, len(dist), size)
    (followed,) = _quantiles(np.diff(spans[dist <= max(width, dist.min()), :2])[:, 0], [0.1])
    cover = _cover(shapes[line], followed * (1 + is_loop), width / size)
    return Bundle(rows, sample[line], min(reach, TAIL * median), width, cover, is_loop)


def fans_out(found: Bundle, shapes: Array) -> bool:
    """Whether a bundle's tracks share only a stretch, and go their own ways at both ends."""
    rows, line = found.rows[spaced(len(found.rows), JUDGES)], shapes[found.line, None]
    fan = np.median(offsets(shapes[rows][:, [0, -1]], line, 0 * rows), axis=0).min()
    if fan < FAN * sizes(line)[0]:
        return False
    nearest = np.quantile(offsets(shapes[rows], line, 0 * rows), STRETCH, axis=1)
    return bool(fan > WAIST * np.median(nearest))


def is_closed(shapes: Array) -> Array:
    """Which shapes end about where they begin."""
    return np.linalg.norm(shapes[:, 0] - shapes[:, -1], axis=1) < CLOSED * sizes(shapes)


def _quantiles(values: Array, shares: Sequence[float]) -> list[float]:
    """As numpy's, in a tenth of the time on so few values."""
    places = np.multiply(shares, len(values) - 1)
    return list(np.interp(places, np.arange(len(values)), np.sort(values)))


def _width(median: float, reach: float, count: int, size: float) -> float:
    """How far a corridor reaches, given the median and the ninth decile of so many distances.

    The tail is extrapolated through those two, to about five standard deviations of a normal
    spread. Bounds in medians, looser for few tracks, keep strays out.
    """
    doubt = 20 / count
    tail = min(max(reach + 4 * (reach - median), (3.5 + doubt) * median), (7 + 3 * doubt) * median)
    return max(NARROWEST * size, min(tail, max(WIDEST * size, 1.3 * reach)))


def _cover(line: Array, followed: float, width: float) -> float:
    """The share of a line that a track must follow, given what nine in ten of its own do.

    `width` is the corridor's, as a share of its size.
    """
    length = np.linalg.norm(np.diff(line, axis=0), axis=1).sum()
    doubled = 1 - np.linalg.norm(line[-1] - line[0]) / length
    own = min(max(WHOLE_WAY * followed, BY_CHANCE * width), USUAL_COVER + BY_CHANCE * width)
    return float(np.clip(max(own, BOTH_WAYS * doubled), LEAST_COVER, WHOLE_WAY))


def _medoid(shapes: Array, sketch: Array, central: Array, metric: str) -> tuple[int, Array, bool]:
    """The row that the others lie nearest to, the shape to lay them along, and whether it loops.

    Distance is to the stretch that a track follows, so where trips join at different points the
    medoid is one that runs the whole way.
    """
    size = sizes(sketch)
    long = np.argsort(-size, kind="stable")[: max(CANDIDATES, len(shapes) // 6)]
    tried = np.union1d(central, long[_most_central(vectors(sketch[long]))])
    closed = tried[is_closed(shapes[tried])]
    lines = np.concatenate([shapes[tried], two_laps(shapes[closed])])
    # A sample of a small bundle spares little, and a slight change of order would swing its choice.
    judges = spaced(len(shapes), JUDGES if len(shapes) > 3 * JUDGES else len(shapes))
    pairs = np.tile(judges, len(lines)), np.repeat(np.arange(len(lines)), len(judges))
    dist, spans = measure(shapes, lines, np.full(len(lines), LEAST_COVER), pairs, metric)
    cost = np.minimum(np.hypot(dist / size.mean(), UNLIKE_ENDS * mismatch(spans)), ASTRAY)
    best = cost.reshape(len(lines), -1).sum(axis=1).argmin()
    return int(np.append(tried, closed)[best]), lines[best], bool(best >= len(tried))


def _most_central(points: Array) -> Array:
    """The few rows nearest to a centre that far points hardly move: the nearer half's mean."""
    order = np.arange(len(points))
    for count in (len(points), len(points) // 2 + 1, len(points) // 2 + 1):
        offsets = points - points[order[:count]].mean(axis=0)
        order = np.argsort(np.einsum("ij,ij->i", offsets, offsets), kind="stable")
    return order[:CANDIDATES]
