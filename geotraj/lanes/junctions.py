"""From strands and links to lanes that run from junction to junction and meet exactly.

Of n edges, *arm* i is the start of edge i, and arm n + i is its end.
"""

from typing import NamedTuple

import numpy as np

from geotraj.cluster.rows import norms, united, units
from geotraj.core.kernels import Array
from geotraj.lanes.axis import Axis, divided
from geotraj.lanes.graph import Graph, tidied
from geotraj.lanes.links import Linked
from geotraj.lanes.tracing import FEWEST, REACH

TRIES = 6
"""A junction that is beyond the reach of a strand that it joins or swallows, or that leaves no
lane, is tried so many times at half the size. So a roundabout falls into several."""
MAIN = 0.5
"""A strand with this share of the busiest arm's traffic is not swallowed from beyond its reach."""
AIMING = 0.3, 0.8
"""In sizes of the junction: an arm's heading is taken between these distances from its tip."""
LENGTHWISE = 0.1
"""How firmly an arm holds its node along its heading, against across it."""


class Arms(NamedTuple):
    """The tip of each as its edge aims it from outside the junction, and the edge's state there."""

    tips: Array
    headings: Array
    spreads: Array
    traffic: Array

    @classmethod
    def of(cls, axis: Axis, stays: Array, low: Array, high: Array, blur: Array) -> "Arms":
        """Those of the edges between these places, at junctions of these sizes."""
        places = np.append(low, high)
        size = np.minimum(blur, np.tile(high - low, 2) / 2) * np.repeat([1, -1], len(low))
        tip, near, far = axis.at(places + np.outer([0, *AIMING], size))[..., :3]
        headings, outside = units(far - near), places + size
        near += headings * ((tip - near) * headings).sum(axis=1, keepdims=True)
        return cls(near, headings, axis.spread_at(places), axis.traffic_at(stays, outside))

    @classmethod
    def between(cls, axis: Axis, stays: Array, low: Array, high: Array) -> "Arms":
        """One at the middle of each edge."""
        first, middle, last = axis.at(np.linspace(low, high, 3))
        traffic = axis.traffic_at(stays, (low + high) / 2)
        return cls(middle[:, :3], units((last - first)[:, :3]), middle[:, 3], traffic)

    def miss(self, points: Array) -> Array:
        """Which have their point to one side, beyond their reach."""
        return norms(np.cross(points - self.tips, self.headings)) > REACH * self.spreads

    def meeting_points(self, node: Array) -> Array:
        """For each, the point that the arms of its node aim at. So streets meet at their corner.

        The busy and narrow weigh most.
        """
        _, first, node = np.unique(node, return_index=True, return_inverse=True)
        pulls = np.eye(3) - (1 - LENGTHWISE) * self.headings[:, :, None] * self.headings[:, None]
        pulls *= ((1 + self.traffic) / self.spreads)[:, None, None]
        origin = self.tips[first][node]
        sums, moments = np.zeros((len(first), 3, 3)), np.zeros((len(first), 3, 1))
        np.add.at(sums, node, pulls)
        np.add.at(moments, node, pulls @ (self.tips - origin)[..., None])
        return origin + np.linalg.solve(sums, moments)[node, :, 0]


def join(links: Linked, least: int) -> Graph | None:
    """The graph with a node at each junction and loose end, or None if no lane is left."""
    axis, stays, ports, _ = links
    cuts = np.unique(np.concatenate([axis.starts, axis.ends, ports.ravel()]))
    line = axis.line_at(cuts)
    edges = np.flatnonzero(line[1:] == line[:-1])
    low, high = cuts[edges], cuts[edges + 1]
    tips = np.column_stack([axis.starts, axis.ends])[len(axis.starts) - len(ports) :]
    at_ports, at_tips = cuts.searchsorted(ports.ravel()), cuts.searchsorted(tips.ravel())

    blur = np.zeros(len(cuts))
    for at in at_ports, at_tips:
        np.maximum.at(blur, at, np.repeat(links.blur, 2))
    middles = Arms.between(axis, stays, low, high)
    is_strand = line[edges] < len(axis.starts) - len(ports)
    traffic = middles.traffic * is_strand
    for _ in range(TRIES):
        size = np.maximum(blur[edges], blur[edges + 1])
        short = edges[high - low < size]
        node = united(len(cuts), np.append(at_ports, short), np.append(at_tips, short + 1))
        kept = (high - low >= 1.5 * size) | (node[edges] != node[edges + 1])
        outer = np.append(edges[kept], edges[kept] + 1)
        arms = Arms.of(axis, stays, low[kept], high[kept], blur[outer])
        places = np.full((len(cuts), 3), np.nan)
        places[node[outer]] = arms.meeting_points(node[outer])
        busiest = np.zeros(len(cuts))
        np.maximum.at(busiest, node[outer], arms.traffic)
        swallowed = ~kept & (traffic > MAIN * busiest[node[edges]])
        swallowed = edges[swallowed & middles.miss(places[node[edges]])]
        pulled = np.append(outer[arms.miss(places[node[outer]])], swallowed)
        too_large = np.isin(node, node[pulled]) | ~np.isin(node, node[outer])
        if not too_large.any():
            break
        blur[too_large] /= 2
    if not kept.any():
        return None
    low, high = low[kept], high[kept]
    stays, edge = divided(stays, low, high)
    node = _by_turns(node[outer], edge, least)
    lines = _tied(axis, low, high, np.stack(np.split(arms.meeting_points(node), 2), axis=1))
    busy = axis.traffic_at(stays, np.linspace(low, high, 5)[1:-1]).max(axis=0) >= least
    return tidied(lines, node.reshape(2, -1).T, busy, stays, edge, np.array([low, high]))


def _by_turns(node: Array, edge: Array, least: int) -> Array:
    """The node of each arm, parted where traffic does not mix, as at a flyover.

    `edge` has the edges that the tracks take, in order. Each arm keeps at least its usual turn.
    """
    n = len(node) // 2
    came, went = edge[:-1] + n, edge[1:]
    turns, counts = np.unique((came * n + went)[node[came] == node[went]], return_counts=True)
    came, went = np.divmod(turns, n)
    most = np.zeros(2 * n, np.int64)
    for arms in came, went:
        np.maximum.at(most, arms, counts)
    taken = counts >= np.minimum(np.minimum(most[came], most[went]), min(least, FEWEST))
    order, idle = np.lexsort((-most, node)), np.flatnonzero(most == 0)
    busiest = order[node[order].searchsorted(node[idle])]
    return united(2 * n, np.append(came[taken], idle), np.append(went[taken], busiest))


def _tied(axis: Axis, low: Array, high: Array, nodes: Array) -> list[Array]:
    """The rows of each stretch, with its two ends bent to its nodes."""
    tips = axis.at(np.column_stack([low, high]))
    margins = 1.5 * norms(tips[..., :3] - nodes) + tips[..., 3] / 2
    first, last = np.minimum(margins.T, (high - low) / 3)
    tips[..., :3] = nodes
    inner = axis.between(low + first, high - last)
    return [np.concatenate([tip[:1], rows, tip[1:]]) for tip, rows in zip(tips, inner, strict=True)]
