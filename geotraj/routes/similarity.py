"""Which tracks have more like tracks near them than chance would give, and in which groups.

Chance is measured with decoys: each track swung a little about its ends, or bowed between them.
Among clutter a decoy finds neighbours as near as the track's own. Beside a route it finds none.
A track's contrast is its distance to its kth neighbour over its decoys'.
"""

import math
from collections.abc import Iterator

import numpy as np

from geotraj.cluster.neighbours import build_tree, components, kth_nearest
from geotraj.cluster.rows import spaced
from geotraj.core.kernels import Array, in_chunks
from geotraj.routes.shapes import sizes, vectors

# As shares of a track's size: neighbours count as no nearer than NEAREST, are sought as far as
# REACH, and share a group within LINK.
NEAREST = 0.005
REACH = 0.17
LINK = 0.2

STANDS_OUT = 0.65
"""The greatest contrast of a track or a bundle that is not clutter."""
STRAY = 3.0
"""A track this many times further from its neighbours than they are from theirs only passes by."""
CHANCE = 0.05
"""How often clutter may pass for a bundle."""
MOST_NEIGHBOURS = 32
SWING = 0.25
"""The least angle of a decoy, in radians. It grows with the distance to the neighbours."""
SIDES = (0.8, -1.05)
"""Decoys turn unequally to left and right, since routes are often laid out evenly."""


class Company:
    """The neighbours of some tracks, from their sketches. Rows are positions among these."""

    def __init__(self, sketch: Array) -> None:
        self._sketch, self._size, self._points = sketch, sizes(sketch), vectors(sketch)
        self._tree = build_tree(self._points)

    def looseness(self, least: int) -> Array:
        """The radius in which each track has `least` tracks, itself included, over its size.

        It is infinite for a track that does not stand out from the clutter.
        """
        nearest, reach = NEAREST * self._size, REACH * self._size
        own, other = kth_nearest(
            self._tree, self._points, least, nearest, reach, "Finding like tracks"
        )
        strays = (own > STRAY * own[other]) & (own > nearest)
        rows = np.flatnonzero((own < reach) & ~strays)
        rows = rows[self._stand_out(rows, np.full(len(rows), least - 1), own[rows], STANDS_OUT)]
        looseness = np.full(len(own), np.inf)
        looseness[rows] = own[rows] / self._size[rows]
        return looseness

    def are_bundles(self, centres: Array, counts: Array, clutter: Array) -> Array:
        """Whether so many tracks about each central one are more than chance would gather.

        Where counts grow with the square of the radius, the likelihood ratio of a contrast c at
        k neighbours is ((1 + c²) / 2c) ** 2k. That must beat the number of places searched.
        """
        k = np.clip(np.maximum(counts * 2 // 3, np.minimum(counts - 1, 4)), 2, MOST_NEIGHBOURS)
        size = self._size[centres]
        own = kth_nearest(self._tree, self._points[centres], k, NEAREST * size, size)[0]
        needed = (len(self._size) / k / CHANCE) ** (1 / (2 * k))
        contrast = np.minimum(
            (needed - np.sqrt(needed**2 - 1)) ** (2 / self._ways(clutter)), STANDS_OUT
        )
        return self._stand_out(centres, k, own, contrast)

    def groups(self, rows: Array) -> Array:
        """Labels that join the rows to their near neighbours among them."""
        return components(self._points[rows], LINK * self._size[rows])

    def _ways(self, clutter: Array) -> float:
        """The power of the radius with which counts grow among these rows, from 2 to 4.

        Trips from a colony vary in only two ways, range and bearing, and so clump more easily.
        """
        if len(clutter) < MOST_NEIGHBOURS:
            return 4.0
        rows = clutter[spaced(len(clutter), 64)]
        limits = NEAREST * self._size[rows] / 10, 10 * self._size[rows]
        near, far = (
            kth_nearest(self._tree, self._points[rows], k + 1, *limits)[0] for k in (3, 12)
        )
        return float(np.clip(math.log(4) / max(np.median(np.log(far / near)), 1e-9), 2, 4))

    def _stand_out(self, rows: Array, k: Array, own: Array, contrast: float | Array) -> Array:
        """Whether the decoys need the greater radius to hold k tracks.

        Two may land on other routes, but not the left and the right one of a kind.
        """
        angle, radius = SWING + math.sqrt(12) * own / self._size[rows], own / contrast
        crowded = np.zeros((6, len(rows)), bool)

        def count(start: int, stop: int) -> None:
            part = slice(start, stop)
            for number, decoy in enumerate(
                decoys(self._sketch[rows[part]], angle[part, None, None])
            ):
                within = radius[part] * (1 - 1e-9), radius[part]
                crowded[number, part] = (
                    kth_nearest(self._tree, vectors(decoy), k[part], *within)[0] < radius[part]
                )

        in_chunks(count, len(rows), 1024)
        return (crowded.sum(axis=0) <= 2) & ~(crowded[::2] & crowded[1::2]).any(axis=0)


def decoys(sketch: Array, angle: float | Array) -> Iterator[Array]:
    """Three pairs for each sketch or shape. A swung one is drawn in, to stay among the tracks."""

    def across(arms: Array) -> Array:
        if sketch.shape[2] == 2:
            return arms[..., ::-1] * [-1, 1]
        return np.cross(sketch[:, :1] / np.linalg.norm(sketch[:, :1], axis=2, keepdims=True), arms)

    for arms in (sketch - sketch[:, :1], sketch - sketch[:, -1:]):
        sideways, drawn_in = angle * across(arms), sketch - 0.6 * angle * arms
        yield from (drawn_in + side * sideways for side in SIDES)
    pieces = sketch.shape[1]
    bow = 0.8 * pieces * np.sin(np.linspace(0, np.pi, pieces))[:, None]
    sideways = angle * bow * across(np.gradient(sketch, axis=1))
    yield from (sketch + side * sideways for side in SIDES)
