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

NARROW = 0.1
"""A bundle that reaches no further is another route to its neighbours. A wider one may be a chance
piece of clutter, and counts against them."""
TIGHTER = 3
"""A bundle about a route that is so many times tighter is only its strays."""
RIM, BESIDE = 1.7, 0.6
"""So many radii triple a bundle's area, and may take in this share of its count. About a broad
flow they take in more."""
DIFFUSE = 0.45
"""A wider bundle is all the traffic there is, and has an edge for that reason."""
LOOK = 2
"""The edge is sought among so many times a bundle's count of nearest tracks. Further out the
layer itself thins, which would give anything an edge."""
CHANCE = 0.00003
"""The odds against clutter over a layer, in which each track on no narrow route is a chance. They
are long, since the search picks the best of many overlapping sets of tracks."""
GROWTH = 2.0, 6.0
"""Straight tracks between two points of a border differ in just two ways, and clump easily.
Wanderers differ in many, but only the first few tell at a route's scale."""
FAR, SAMPLE = 4, 512
"""That growth is measured from the nearest neighbour to this one, about so many tracks."""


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
    squares, route_reach = (points**2).sum(axis=1), np.zeros(len(points))
    for found in bundles:
        if found.reach < NARROW * size[found.line]:
            route_reach[found.rows] = max(found.reach, NEAREST * size[found.line])
    clutter = points[route_reach == 0]
    growth, odds = _growth(clutter), CHANCE / (len(clutter) + len(bundles) or 1)

    def has_edge(found: Bundle) -> bool:
        middle, count = points[found.rows].mean(axis=0), len(found.rows)
        squared = np.abs(squares - points @ (2 * middle) + middle @ middle)
        inside = math.ceil(0.9 * count) - 1
        # Ragged ends stretch a bundle along its line, where no edge is to be expected.
        own = min(np.sort(squared[found.rows])[inside], (2 * found.reach) ** 2)
        is_clutter = TIGHTER * route_reach <= found.reach
        is_clutter[found.rows] = False
        others = np.append(squared[is_clutter], np.inf) / max(own, 1e-12 * size[found.line] ** 2)
        n_near = min(LOOK * count, len(others) - 1)
        radii = np.sqrt(np.sort(np.partition(others, n_near)[: n_near + 1]))
        return bool(
            found.width < DIFFUSE * size[found.line]
            and (radii < RIM).sum() <= BESIDE * count
            and _chance(inside, radii, growth) < odds
        )

    return np.array([has_edge(found) for found in bundles], bool)


def _growth(clutter: Array) -> float:
    """The power of the radius with which counts grow among these tracks, within GROWTH."""
    if len(clutter) <= FAR:
        return GROWTH[1]
    tree, some = build_tree(clutter), clutter[spaced(len(clutter), SAMPLE)]
    limits = np.tile([[1e-300], [np.inf]], len(some))
    near, far = (kth_nearest(tree, some, k + 1, *limits)[0] for k in (1, FAR))
    widening = max(np.median(np.log(far / near)), 1e-9)
    on_a_line = -math.log(1 - 0.5 ** (1 / (FAR - 1)))
    return float(np.clip(on_a_line / widening, *GROWTH))


def _chance(inside: int, radii: Array, growth: float) -> float:
    """The least chance that clutter has so many within radius 1, and the next at these radii.

    In clutter, counts grow with a power of the radius. So of the tracks within each of the radii,
    the number within radius 1 is binomial.
    """
    beside, share = np.arange(len(radii)), radii.clip(1.01, 1e9) ** -growth
    ways = np.append(0, np.log1p(inside / beside[1:]).cumsum())
    chance = np.exp(ways + inside * np.log(share) + beside * np.log1p(-share))
    return float(chance[beside * share < inside * (1 - share)].min(initial=1))
