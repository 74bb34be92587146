"""Where the ways, arrows and labels of a picture go. Every length is in points."""

import numpy as np
import shapely

from geotraj.core.kernels import Array
from geotraj.view.sheet import sizes

MOST_LABELS = 20
MOST_COVERED = 3
"""A name that would hide more ways than this is left out."""
NAME_ROOM = 30
"""Of shapes this close only one is named, as it would not be clear which name is whose."""
ARROW_SPACING = 110
ARROW_ROOM = 45
"""A way with no number gets no arrow where another, this near, points the same way."""
BADGE = 7.0
"""The radius of the disc that holds a route's number."""
SMALL = 55
"""A route smaller than this has its number beside it, not on it."""
SCALE_BAR = (60, 22)
"""The corner that labels leave free."""
GAP = 0.9
MOST_ASIDE = 10
PROBES = 40
_HEAD = np.array([[1.1, 0], [-0.9, 0.85], [-0.45, 0], [-0.9, -0.85], [1.1, 0]])
_AROUND = np.array([[0, 1], [0, -1], [1, 0], [-1, 0], [1, 1], [-1, 1], [1, -1], [-1, -1]])

Spot = tuple[Array, Array]
"""A position on the sheet, and a shift from it that keeps its size at any zoom."""


class Room:
    """The free space of a view, in which labels keep off each other and, if they can, the lines."""

    def __init__(self, box: Array, lines: Array) -> None:
        self.box, self._taken = box, np.array([[[0, 0], SCALE_BAR]])
        self._named = np.empty((0, 2))
        self._lines = shapely.STRtree(lines)

    def is_free(self, centres: Array, half: Array | float) -> Array:
        """Which of the boxes about the (n, 2) centres lie in view and on no label."""
        low, high = centres - half, centres + half
        meets = (low[:, None] < self._taken[:, 1]) & (high[:, None] > self._taken[:, 0])
        inside = (low >= self.box[0]) & (high <= self.box[1])
        return inside.all(axis=1) & ~np.any(np.all(meets, axis=2), axis=1)

    def take(
        self, positions: Array, shifts: Array, half: Array | float, most: float = np.inf
    ) -> Spot | None:
        """Take and give the first free spot of those that cover fewest lines, `most` at most."""
        centres = positions + shifts
        free = np.flatnonzero(self.is_free(centres, half))
        if not len(free):
            return None
        low, high = centres[free] - half, centres[free] + half
        hits = self._lines.query(shapely.box(*low.T, *high.T), "intersects")[0]
        covered = np.bincount(hits, minlength=len(free))
        if covered[best := covered.argmin()] > most:
            return None
        self._taken = np.concatenate([self._taken, [[low[best], high[best]]]])
        return positions[free[best]], shifts[free[best]]

    def on_way(self, line: shapely.LineString, aside: float) -> Spot | None:
        """A spot for a way's number."""
        positions, headings = along(line, np.array([0.45, 0.35, 0.55, 0.25, 0.65, 0.15, 0.8, 0.9]))
        shifts = _right(headings) * (2.2 * BADGE if sizes(line) < SMALL else aside)
        return self.take(positions, shifts, BADGE + 1)

    def beside(self, shape: shapely.Geometry, name: str) -> Spot | None:
        """A spot for a name beside a shape, or within a large one."""
        low, high = shapely.bounds(shape).reshape(2, 2)
        if not ((low < self.box[1]) & (high > self.box[0])).all():
            return None
        low, high, half = (
            low.clip(*self.box),
            high.clip(*self.box),
            np.array([2.9 * len(name) + 2, 6]),
        )
        if (np.hypot(*(self._named - (low + high) / 2).T) < NAME_ROOM).any():
            return None
        edge = np.where((high - low).max() > 2 * SMALL, 0, (high - low) / 2)
        corners = np.where(_AROUND.all(axis=1), 0.7, 1)[:, None]
        positions = (low + high) / 2 + _AROUND * edge * corners
        if spot := self.take(positions, _AROUND * (half + 3), half, MOST_COVERED):
            self._named = np.vstack([self._named, (low + high) / 2])
        return spot


def asides(ways: Array, widths: Array, n_numbered: int) -> Array:
    """How far each way keeps right. A numbered one passes outside busier ones on its path."""
    first = ways[: min(n_numbered, MOST_LABELS)]
    inner, tree = np.full(len(ways), GAP / 2), shapely.STRtree(first)
    for number, line in enumerate(first):
        positions, headings = along(line, np.linspace(0, 1, PROBES))
        probes, others = tree.query(shapely.points(positions), "dwithin", widths[number] / 2 + 1)
        here, ahead = (
            shapely.line_locate_point(ways[others], shapely.points(at[probes]))
            for at in (positions, positions + headings)
        )
        shared = np.bincount(others[(others < number) & (ahead - here > 0.7)]) > 0.3 * PROBES
        for other in sorted(np.flatnonzero(shared), key=lambda other: inner[other]):
            if inner[other] < inner[number] + widths[number]:
                inner[number] = max(inner[number], inner[other] + widths[other] + GAP)
        if inner[number] > MOST_ASIDE or sizes(line) < SMALL:
            inner[number] = GAP / 2
    return inner + widths / 2


def keep_right(lines: Array, aside: Array) -> list[Array]:
    """The vertices of each line moved to its right, each of them twice, as a sharp turn needs."""
    xy, owners = shapely.get_coordinates(lines, return_index=True)
    steps, joins = _unit(np.diff(xy, axis=0)), (np.diff(owners) == 0)[:, None]
    before, after = np.vstack([[0, 0], steps * joins]), np.vstack([steps * joins, [0, 0]])
    cosines = (before * after).sum(axis=1)[:, None, None]
    mitre = (before + after)[:, None] / np.maximum(1 + cosines, 0.5)
    normals = _right(np.where(cosines > -0.5, mitre, np.stack([before, after], axis=1)))
    moved = (xy[:, None] + normals * aside[owners, None, None]).reshape(-1, 2)
    return np.split(moved, 2 * np.cumsum(shapely.get_num_coordinates(lines)))[:-1]


def arrows(
    room: Room, ways: Array, widths: Array, aside: Array, n_numbered: int
) -> tuple[Array, Array, Array]:
    """The way, the position and the outline of each arrowhead."""
    counts = np.clip(shapely.length(ways) // ARROW_SPACING, 1, 6).astype(int)
    owners = np.repeat(np.arange(len(ways)), counts)
    rank = np.arange(len(owners)) - (np.cumsum(counts) - counts)[owners]
    positions, headings = along(ways[owners], (rank + 0.7) / counts[owners])
    is_numbered = owners < min(n_numbered, MOST_LABELS)
    is_kept = room.is_free(positions, 5.0) & (is_numbered | (sizes(ways)[owners] > 8))
    quarters = np.round(np.arctan2(*headings.T) / (np.pi / 2)) % 4
    cells = np.column_stack([positions // ARROW_ROOM, quarters, is_kept])
    is_first = np.isin(np.arange(len(owners)), np.unique(cells, axis=0, return_index=True)[1])
    is_kept &= is_numbered | is_first
    owners, headings = owners[is_kept], headings[is_kept]
    size = np.minimum(2.6 + 0.9 * widths, np.maximum(2.5, sizes(ways) / 3))[owners]
    heads = _HEAD * size[:, None, None] + aside[owners, None, None] * [0, 1]
    return owners, positions[is_kept], heads @ np.stack([headings, _right(headings)], axis=1)


def along(lines: Array, fractions: Array) -> tuple[Array, Array]:
    """The positions at fractions of the lines' lengths, and the direction at each."""
    length = shapely.length(lines)
    distances = fractions * length + np.array([[0], [-1], [1]]) * np.minimum(3, length / 20)
    points = shapely.line_interpolate_point(lines, np.maximum(distances, 0))
    positions, behind, ahead = shapely.get_coordinates(points).reshape(3, -1, 2)
    return positions, _unit(ahead - behind)


def _unit(vectors: Array) -> Array:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-300)


def _right(vectors: Array) -> Array:
    return vectors[..., ::-1] * [1, -1]
