"""Where the arrows and the labels of a map go. Every length is in points."""

from typing import NamedTuple

import numpy as np
import shapely

from geotraj.core.kernels import Array
from geotraj.view.sheet import Sheet, sizes

MOST_LABELS = 30
ARROW_SPACING = 110
BADGE = 7.0
"""The radius of the disc that holds a route's number."""
SMALL = 55
"""A route smaller than this has its number beside it, not on it."""
SCALE_BAR = (60, 22)
"""The corner that labels leave free."""
GAP = 0.5
MOST_ASIDE = 10
PROBES = 40
_HEAD = np.array([[1.1, 0], [-0.9, 0.85], [-0.45, 0], [-0.9, -0.85]])
_AROUND = np.array([[0, 1], [0, -1], [1, 0], [-1, 0], [1, 1], [-1, 1], [1, -1], [-1, -1]])


class Mark(NamedTuple):
    """Something of a fixed size, `shift` away from a `place` on the map, for a route or region.

    An arrow's `shift` holds the corners of its head.
    """

    number: int
    place: Array
    shift: Array


class Marks(NamedTuple):
    """How far to the right of its path each route is drawn, and what marks routes and regions."""

    asides: Array
    arrows: list[Mark]
    badges: list[Mark]
    labels: list[Mark]


class Room:
    """The free space of a view, in which labels keep off each other and, if they can, the lines."""

    def __init__(self, box: Array, lines: Array) -> None:
        self.box, self._taken = box, np.array([[[0, 0], SCALE_BAR]])
        self._lines = shapely.STRtree(lines)

    def is_free(self, centres: Array, half: Array | float) -> Array:
        """Which of the boxes about the (n, 2) centres lie in view and on no label."""
        low, high = centres - half, centres + half
        meets = (low[:, None] < self._taken[:, 1]) & (high[:, None] > self._taken[:, 0])
        inside = (low >= self.box[0]) & (high <= self.box[1])
        return inside.all(axis=1) & ~np.any(np.all(meets, axis=2), axis=1)

    def take(self, centres: Array, half: Array | float) -> int | None:
        """Take the first of the free boxes that cover fewest lines, and give its position."""
        free = np.flatnonzero(self.is_free(centres, half))
        if not len(free):
            return None
        low, high = centres[free] - half, centres[free] + half
        hits = self._lines.query(shapely.box(*low.T, *high.T), "intersects")[0]
        best = np.bincount(hits, minlength=len(free)).argmin()
        self._taken = np.concatenate([self._taken, [[low[best], high[best]]]])
        return int(free[best])


def mark(sheet: Sheet, widths: Array, names: dict[int, str], *, apart: bool = True) -> Marks:
    """Marks for the routes, and labels for the named regions in that order, where there is room.

    `apart` says that routes which share a path are drawn side by side.
    """
    room, routes = Room(sheet.box, sheet.routes), sheet.routes
    asides = _asides(routes, widths) if apart else np.zeros(len(routes))
    badges = [_badge(room, n, line, asides[n]) for n, line in enumerate(routes[:MOST_LABELS])]
    labels = _labels(room, sheet.regions, names)
    arrows = [
        arrow
        for number, line in enumerate(routes)
        for arrow in _arrows(room, number, line, widths[number], asides[number])
    ]
    return Marks(asides, arrows, [badge for badge in badges if badge], labels)


def _asides(routes: Array, widths: Array) -> Array:
    """Every route keeps right, and passes outside busier ones that go its way, so that all show."""
    inner, tree = np.full(len(routes), GAP / 2), shapely.STRtree(routes[:MOST_LABELS])
    for number, line in enumerate(routes[:MOST_LABELS]):
        places, headings = along(line, np.linspace(0, 1, PROBES))
        probes, others = tree.query(shapely.points(places), "dwithin", widths[number] / 2 + 1)
        here, ahead = (
            shapely.line_locate_point(routes[others], shapely.points(at[probes]))
            for at in (places, places + headings)
        )
        shared = np.bincount(others[(others < number) & (ahead - here > 0.7)]) > 0.3 * PROBES
        for other in sorted(np.flatnonzero(shared), key=lambda other: inner[other]):
            if inner[other] < inner[number] + widths[number]:
                inner[number] = max(inner[number], inner[other] + widths[other] + GAP)
        if inner[number] > MOST_ASIDE or sizes(line) < SMALL:
            inner[number] = GAP / 2
    return inner + widths / 2


def _labels(room: Room, regions: Array, names: dict[int, str]) -> list[Mark]:
    """A label beside each of the named regions, or within a large one."""
    labels = []
    for number, name in list(names.items())[:MOST_LABELS]:
        low, high = shapely.bounds(regions[number]).reshape(2, 2).clip(*room.box)
        if not (low < high).all():
            continue
        half = np.array([2.8 * len(name) + 2, 6])
        edge = np.where((high - low).max() > 2 * SMALL, 0, (high - low) / 2)
        places = (low + high) / 2 + _AROUND * edge * np.where(_AROUND.all(axis=1), 0.7, 1)[:, None]
        shifts = _AROUND * (half + 2)
        if (best := room.take(places + shifts, half)) is not None:
            labels.append(Mark(number, places[best], shifts[best]))
    return labels


def keep_right(line: Array, aside: float) -> Array:
    """The line moved to the right of its direction, each vertex twice, as a sharp turn needs."""
    steps = _unit(np.diff(line, axis=0))
    before, after = np.vstack([steps[:1], steps]), np.vstack([steps, steps[-1:]])
    cosines = (before * after).sum(axis=1)[:, None, None]
    mitre = (before + after)[:, None] / np.maximum(1 + cosines, 0.5)
    ways = np.where(cosines > -0.5, mitre, np.stack([before, after], axis=1))
    return (line[:, None] + right(ways) * aside).reshape(-1, 2)


def _badge(room: Room, number: int, line: shapely.LineString, aside: float) -> Mark | None:
    places, headings = along(line, np.array([0.45, 0.35, 0.55, 0.25, 0.65, 0.15, 0.8, 0.9]))
    shifts = right(headings) * (2.2 * BADGE if sizes(line) < SMALL else aside)
    best = room.take(places + shifts, BADGE + 1)
    return None if best is None else Mark(number, places[best], shifts[best])


def _arrows(
    room: Room, number: int, line: shapely.LineString, width: float, aside: float
) -> list[Mark]:
    count = int(np.clip(line.length / ARROW_SPACING, 1, 6 if number < MOST_LABELS else 1))
    places, headings = along(line, (np.arange(count) + 0.7) / count)
    clear = room.is_free(places, 5.0)
    head = _HEAD * min(3 + 0.85 * width, max(2.5, sizes(line) / 5)) + [0, aside]
    return [
        Mark(number, place, head @ [heading, right(heading)])
        for place, heading, is_clear in zip(places, headings, clear, strict=True)
        if is_clear or not clear.any()
    ]


def along(line: shapely.LineString, fractions: Array) -> tuple[Array, Array]:
    """The places at fractions of a line's length, and its direction at each."""
    reach = min(3, line.length / 20)
    distances = fractions * line.length + np.array([[0], [-reach], [reach]])
    points = shapely.line_interpolate_point(line, distances)
    places, behind, ahead = shapely.get_coordinates(points).reshape(3, -1, 2)
    return places, _unit(ahead - behind)


def _unit(vectors: Array) -> Array:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-300)


def right(vectors: Array) -> Array:
    """The vectors turned a quarter clockwise."""
    return vectors[..., ::-1] * [1, -1]
