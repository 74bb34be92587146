"""Which tracks have more like tracks near them than chance would give, and in which groups.

Chance is measured with decoys: each track swung a little about its start and about its end. Among
clutter a decoy finds neighbours as near as the track's own. Beside a route it finds none.
"""

import math

import numpy as np

from geotraj.cluster.neighbours import build_tree, components, kth_distance
from geotraj.routes.shapes import sizes, vectors
from geotraj.runtime import Array

# As shares of a track's size:
NEAREST = 0.005
REACH = 0.17
LINK = 0.2

SWING = 0.25
STANDS_OUT = 0.65
CLEAR = 0.3


def contrast(sketch: Array, neighbours: int) -> Array:
    """Each track's distance to its kth neighbour over its decoys'; infinite if beyond REACH."""
    size, points = sizes(sketch), vectors(sketch)
    tree = build_tree(points)
    own = kth_distance(
        tree, points, neighbours + 1, NEAREST * size, REACH * size, "Finding like tracks"
    )
    ratio = np.full(len(sketch), np.inf)
    rows = np.flatnonzero(own < REACH * size)
    own, sketch = own[rows], sketch[rows]
    angle = SWING + math.sqrt(12) * own / size[rows]
    decoys = [
        kth_distance(
            tree, vectors(_swung(sketch, pivot, angle * turn)), neighbours, own, own / CLEAR
        )
        for pivot in (0, -1)
        for turn in (1.0, -1.3)
    ]
    ratio[rows] = own / np.sort(decoys, axis=0)[1]  # One decoy may land on another route.
    return ratio


def by_chance(n_tracks: int) -> float:
    """The contrast that clutter of this many tracks reaches in one scene out of twenty."""
    return max(CLEAR * 1.1, min(STANDS_OUT, (0.05 / (35 * n_tracks)) ** (1 / 16)))


def groups(sketch: Array) -> Array:
    """Labels that join tracks to their near neighbours. No route spans two groups."""
    return components(vectors(sketch), LINK * sizes(sketch))


def _swung(sketch: Array, pivot: int, angle: Array) -> Array:
    """The sketches turned about the vertical at one of their points."""
    centre = sketch[:, pivot, None]
    arms = sketch - centre
    if sketch.shape[2] == 2:
        across = arms[..., ::-1] * [-1, 1]
        level = arms
    else:
        up = centre / np.linalg.norm(centre, axis=2, keepdims=True)
        across = np.cross(up, arms)
        level = arms - up * (arms @ up.transpose(0, 2, 1))
    return (
        sketch + level * (np.cos(angle) - 1)[:, None, None] + across * np.sin(angle)[:, None, None]
    )
