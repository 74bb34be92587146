"""Groups of like tracks, and whether a bundle of them is more than chance would gather.

Tracks are compared as `vectors`. A track's radius is the distance within which it has enough like
tracks to make a bundle. Distances below are shares of a track's size.
"""

import math
from collections.abc import Sequence

import numpy as np

from geotraj.cluster.neighbours import build_tree, components, kth_nearest
from geotraj.core.kernels import Array
from geotraj.routes.bundles import Bundle

NEAREST = 0.01
"""Tracks this near are as good as the same, so the search for nearer ones stops."""
REACH = 0.17
"""Tracks further apart differ as a line does from itself turned by a third of a right angle."""
LINK = 1.5
"""In radii: tracks share a group if each is this near the other. So clutter, whose radii are
large, does not join a tight bundle, nor bridge two."""
LINKED = 0.02
"""Tracks this near always share a group: only a valley in their density may part them."""

RIM = 1.7
"""In a bundle's radii: how far out its edge is looked for. That triples an area."""
CHANCE = 0.05
"""How often a layer of clutter may yield a route."""
BESIDE, DOUBT = 0.6, 3
"""The rim may hold this share of a bundle's count, give or take so many, and fewer than it."""
TIGHTER, BUSIER = 3, 20
"""A bundle with a route in its rim that is so many times tighter, or busier, is only its strays."""
DIFFUSE = 0.35
"""A bundle that reaches further is all the traffic there is, and has an edge for that reason."""


def like_groups(points: Array, size: Array, least: int) -> Array:
    """A label for each group of like tracks; -1 for a track with under `least` within reach."""
    limits = NEAREST * size, REACH * size
    radius = kth_nearest(build_tree(points), points, least, *limits, "Finding like tracks")[0]
    labels, rows = np.full(len(points), -1), np.flatnonzero(radius < REACH * size)
    if len(rows):
        labels[rows] = components(points[rows], np.maximum(LINK * radius, LINKED * size)[rows])
    return labels


def have_edges(bundles: Sequence[Bundle], points: Array, size: Array) -> Array:
    """Whether each bundle has an edge: a wider look takes in few more tracks, other routes apart.

    In clutter and in a broad flow, counts grow at least with the square of the radius. The fewer a
    bundle's tracks, the further out they must fail to, for that to be no accident.
    """
    points = points - points.mean(axis=0)
    owner, squares = np.full(len(points), -1), (points**2).sum(axis=1)
    for number, found in enumerate(bundles):
        owner[found.rows] = number
    spread = np.array([max(found.reach, NEAREST * size[found.line]) for found in bundles])
    counts, neighbours = np.array([len(found.rows) for found in bundles]), []
    for number, found in enumerate(bundles):
        middle, count = points[found.rows].mean(axis=0), len(found.rows)
        squared = squares - points @ (2 * middle) + middle @ middle
        # Ragged ends stretch a bundle along its line, where no edge is to be expected.
        own = min(np.sort(squared[found.rows])[math.ceil(0.9 * count) - 1], (2 * found.reach) ** 2)
        wider = RIM**2 * (len(points) / CHANCE) ** (1 / (count - 1))
        others = owner[(squared < wider * own) & (owner != number)]
        is_stray_of = (TIGHTER * spread[others] < spread[number]) | (
            BUSIER * count < counts[others]
        )
        neighbours.append(np.where(is_stray_of, -1, others))
    allowed = np.maximum(1, np.minimum(counts - DOUBT, BESIDE * counts + DOUBT))
    stands = np.array([*(found.reach < DIFFUSE * size[found.line] for found in bundles), False])
    while True:  # The tracks of a bundle that falls count against its neighbours.
        falls = stands[:-1] & ([(~stands[others]).sum() for others in neighbours] > allowed)
        if not falls.any():
            return stands[:-1]
        stands[:-1] &= ~falls
