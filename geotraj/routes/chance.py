"""Which tracks have more like tracks near them than chance would give, and in which groups.

Chance is measured with decoys: each track swung a little about its ends, or bowed between them.
Among clutter a decoy finds neighbours as near as the track's own. Beside a route it finds none.
A track's contrast is its distance to its kth neighbour over its decoys'.
"""

import math
from collections.abc import Iterator

import numpy as np

from geotraj.cluster.neighbours import build_tree, components, kth_nearest
from geotraj.core.kernels import Array
from geotraj.routes.shapes import sizes, vectors

NEAREST = 0.005
REACH = 0.17
LINK = 1.5
LINKED = 0.02
STANDS_OUT = 0.65
STRAY = 3.0
CHANCE = 0.05
MOST_NEIGHBOURS = 32
SWING = 0.25
SIDES = (0.8, -1.05)
SURE = 0.01
WAYS = 3


class LikeTracks:
    """The neighbours of some tracks, from their sketches. Rows are positions among these."""

    def __init__(self, sketch: Array) -> None:
        self._sketch, self._size, self._points = sketch, sizes(sketch), vectors(sketch)
        self._tree = build_tree(self._points)

    def groups(self, least: int) -> Array:
        """A label for each group of like tracks, and -1 for a track that has none."""
        size = self._size
        own, other = kth_nearest(
            self._tree, self._points, least, NEAREST * size, REACH * size, "Finding like tracks"
        )
        is_like = (own < REACH * size) & ((own <= STRAY * own[other]) | (own <= NEAREST * size))
        rows = np.flatnonzero(is_like & (own > SURE * size))
        is_like[rows] = self._stand_out(rows, np.full(len(rows), least - 1), own[rows], STANDS_OUT)
        rows = np.flatnonzero(is_like)
        labels = np.full(len(size), -1)
        if len(rows):
            labels[rows] = components(
                self._points[rows], np.clip(LINK * own, LINKED * size, 0.2 * size)[rows]
            )
        return labels

    def are_bundles(self, centres: Array, counts: Array) -> Array:
        k = np.clip(np.maximum(counts * 2 // 3, np.minimum(counts - 1, 4)), 2, MOST_NEIGHBOURS)
        size = self._size[centres]
        own = kth_nearest(self._tree, self._points[centres], k, NEAREST * size, size)[0]
        needed = (len(self._size) / k / CHANCE) ** (1 / (2 * k))
        contrast = np.minimum((needed - np.sqrt(needed**2 - 1)) ** (2 / WAYS), STANDS_OUT)
        return self._stand_out(centres, k, own, contrast)

    def _stand_out(self, rows: Array, k: Array, own: Array, contrast: float | Array) -> Array:
        """Whether the decoys need the greater radius to hold k tracks.

        Two may land on other routes, but not the left and the right one of a kind.
        """
        angle, radius = SWING + math.sqrt(12) * own / self._size[rows], own / contrast
        crowded = np.array(
            [
                kth_nearest(self._tree, vectors(decoy), k, radius * (1 - 1e-9), radius)[0] < radius
                for decoy in decoys(self._sketch[rows], angle[:, None, None])
            ]
        )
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
