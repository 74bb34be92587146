"""Groups of like tracks, and whether a bundle of them is more than chance would gather.

Tracks are compared as `vectors`. A track's radius is the distance within which it has enough like
tracks to make a bundle. Distances below are shares of a track's size.
"""

import math
from collections.abc import Sequence

import numpy as np

from geotraj.cluster.neighbours import build_tree, components, kth_nearest
from geotraj.cluster.rows import spaced
from geotraj.core.kernels import Array
from geotraj.routes.bundles import Bundle

NEAREST = 0.01
"""Tracks this near are as good as the same, so the search for nearer ones stops."""
REACH = 0.17
"""Tracks further apart differ as a line does from itself turned by a third of a right angle."""
STRAY = 3
"""A track this many times further from its neighbours than they are from theirs only passes by."""
LINK = 1.5
"""In radii: tracks share a group if each is this near the other. So clutter, whose radii are
large, does not join a tight bundle, nor bridge two."""
LINKED = 0.02
"""Tracks this near always share a group: only a valley in their density may part them."""

RIMS = 1.7 * 1.3 ** np.arange(7)
"""In a bundle's radii: how far out its edge is looked for. The first triples an area."""
BESIDE = 0.6
"""The first rim may hold this share of a bundle's count. A broad flow's holds more."""
CHANCE = 0.0001
"""The odds against clutter at each rim, over a layer. They are long, since the search picks the
best of many overlapping sets of tracks."""
GROWTH = 2.0, 4.0
"""Straight tracks between two points of a border differ in just two ways, and clump easily.
Wanderers differ in many, but only the first few tell at a route's scale."""
NEAR_AND_FAR = 3, 12
"""The neighbours between which that growth is measured."""
TIGHTER = 3
"""A bundle with a route in its rim that is so many times tighter is only its strays."""
DIFFUSE = 0.45
"""A wider bundle is all the traffic there is, and has an edge for that reason."""


def like_groups(points: Array, size: Array, least: int) -> Array:
    """A label for each group of like tracks; -1 for a track with under `least` within reach."""
    limits = NEAREST * size, REACH * size
    radius, other = kth_nearest(build_tree(points), points, least, *limits, "Finding like tracks")
    is_stray = (radius > STRAY * radius[other]) & (radius > NEAREST * size)
    labels, rows = np.full(len(points), -1), np.flatnonzero((radius < REACH * size) & ~is_stray)
    if len(rows):
        labels[rows] = components(points[rows], np.maximum(LINK * radius, LINKED * size)[rows])
    return labels


def have_edges(bundles: Sequence[Bundle], points: Array, size: Array) -> Array:
    """Whether a wider look about each bundle takes in few more tracks, other routes apart."""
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
        rows = np.flatnonzero((squared < own * RIMS[-1] ** 2) & (owner != number))
        others = owner[rows]
        is_host = TIGHTER * spread[others] < spread[number]
        neighbours.append(
            (np.where(is_host, -1, others), np.searchsorted(own * RIMS**2, squared[rows]))
        )
    stands = np.array([*(found.width < DIFFUSE * size[found.line] for found in bundles), False])
    growth = _growth(points[owner < 0])
    while True:  # The tracks of a bundle that falls count against its neighbours.
        standing = np.flatnonzero(stands)
        beside = [
            np.bincount(rim[~stands[others]], minlength=len(RIMS))
            for others, rim in (neighbours[number] for number in standing)
        ]
        falls = ~_beats_chance(
            counts[standing],
            np.array(beside, int).reshape(-1, len(RIMS)).cumsum(axis=1),
            len(points),
            growth,
        )
        if not falls.any():
            return stands[:-1]
        stands[standing[falls]] = False


def _growth(clutter: Array) -> float:
    """The power of the radius with which counts grow among these tracks, within GROWTH."""
    if len(clutter) < 4 * NEAR_AND_FAR[1]:
        return GROWTH[1]
    tree, some = build_tree(clutter), clutter[spaced(len(clutter), 64)]
    limits = np.tile([[1e-300], [np.inf]], len(some))
    near, far = (kth_nearest(tree, some, k + 1, *limits)[0] for k in NEAR_AND_FAR)
    widening = max(np.median(np.log(far / near)), 1e-9)
    return float(np.clip(math.log(NEAR_AND_FAR[1] / NEAR_AND_FAR[0]) / widening, *GROWTH))


def _beats_chance(counts: Array, beside: Array, n_tracks: int, growth: float) -> Array:
    """Whether bundles of these counts, with so many tracks within each rim, are no accident.

    In clutter, counts grow with a power of the radius. The chance of so few beside so
    many is then binomial, and each track of the layer was a place for it to happen.
    """
    inside, share = np.ceil(0.9 * counts).astype(int)[:, None] - 1, RIMS**-growth
    factorials = np.log(np.arange(n_tracks + 1).clip(1)).cumsum()
    ways = factorials[inside + beside] - factorials[inside] - factorials[beside]
    chance = ways + inside * np.log(share) + beside * np.log1p(-share)
    is_rare = (chance < math.log(CHANCE / n_tracks)) & (beside * share < inside * (1 - share))
    is_alone = beside[:, -1] == 0  # All that a pair can show, if min_tracks allows one.
    return (is_rare.any(axis=1) | is_alone) & (beside[:, 0] <= BESIDE * counts)
