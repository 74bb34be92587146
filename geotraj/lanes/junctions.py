"""From strands and links to lanes that run from junction to junction and meet exactly."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from geotraj.cluster.rows import norms, united, units
from geotraj.core.kernels import Array
from geotraj.lanes.axis import Axis, divided, traffic_at
from geotraj.lanes.links import Link

PULL = 3.5
"""In spreads: how far to its side a node may pull a strand, which is a little beyond its reach."""
TRIES = 6
"""A junction that pulls further, or that leaves no lane, is tried so many times at half the size.
So in a dense network it falls into several."""
HAIRPIN = -0.7
"""The cosine of 135°. Where traffic turns back more sharply, one lane ends and another begins."""


class Graph(NamedTuple):
    """Line i of the axis runs from node ends[i, 0] to node ends[i, 1]."""

    axis: Axis
    ends: Array
    stays: Array


def join(axis: Axis, links: list[Link], stays: Array) -> Graph | None:
    """The graph with a node at each junction and loose end, or None if no lane is left."""
    ports = np.array([link[:2] for link in links]).reshape(-1, 2)
    cuts = np.unique(np.concatenate([axis.starts, axis.ends, ports.ravel()]))
    line = axis.line_at(cuts)
    edges = np.flatnonzero(line[1:] == line[:-1])
    low, high = cuts[edges], cuts[edges + 1]
    first_link = len(axis.starts) - len(links)
    tips = np.column_stack([axis.starts, axis.ends])[first_link:]
    at_ports, at_tips = cuts.searchsorted(ports.ravel()), cuts.searchsorted(tips.ravel())

    blur = np.zeros(len(cuts))
    for at in at_ports, at_tips:
        np.maximum.at(blur, at, np.repeat([link.blur for link in links], 2))
    rows, heading = axis.at(cuts), axis.heading_at(cuts, 2)
    for _ in range(TRIES):
        size = np.maximum(blur[edges], blur[edges + 1])
        short = edges[high - low < size]
        node = united(len(cuts), np.append(at_ports, short), np.append(at_tips, short + 1))
        kept = (high - low >= 1.5 * size) | (node[edges] != node[edges + 1])
        places = _meeting_points(axis, stays, cuts, node, blur, edges[kept])
        outer = np.append(edges[kept], edges[kept] + 1)
        aside = norms(np.cross(places[node] - rows[:, :3], heading))
        pulled = outer[(aside > PULL * rows[:, 3])[outer]]
        too_large = np.isin(node, node[pulled]) | ~np.isin(node, node[outer])
        if not too_large.any():
            break
        blur[too_large] /= 2
    if not kept.any():
        return None
    low, high, ends = low[kept], high[kept], node[outer].reshape(2, -1).T
    lines = _tied(axis, low, high, places[ends])
    return _dissolved(lines, ends, *divided(stays, low, high), low, high)


def _meeting_points(
    axis: Axis, stays: Array, cuts: Array, node: Array, blur: Array, edges: Array
) -> Array:
    """For each node, the point that these edges aim at from outside it.

    So streets meet at their corner, though sparse fixes cut it. The busy and narrow count most.
    """
    ends, room = np.append(edges, edges + 1), (cuts[edges + 1] - cuts[edges]) / 2
    size = np.minimum(blur[ends], np.tile(room, 2)) * np.repeat([1, -1], len(edges))
    near, far = axis.at(cuts[ends] + np.outer([0.3, 0.8], size))[..., :3]
    heading, points = units(far - near), axis.at(cuts)[:, :3]
    near += heading * ((points[ends] - near) * heading).sum(axis=1, keepdims=True)
    weights = np.append(1 + traffic_at(stays, cuts[ends] + size), np.full(len(cuts), 1e-6))
    weights /= axis.spread_at(np.append(cuts[ends] + size, cuts))
    points = np.vstack([near, points])
    points[: len(ends)][size == 0] = points[len(ends) :][ends[size == 0]]
    node = np.append(node[ends], node)
    sums = [np.bincount(node, weights * x) for x in points.T]
    return np.column_stack(sums) / np.bincount(node, weights)[:, None]


def _tied(axis: Axis, low: Array, high: Array, nodes: Array) -> list[Array]:
    """The rows of each stretch, with its two ends bent to its nodes."""
    tips = axis.at(np.column_stack([low, high]))
    margins = 1.5 * norms(tips[..., :3] - nodes) + tips[..., 3] / 2
    first, last = np.minimum(margins.T, (high - low) / 3)
    tips[..., :3] = nodes
    inner = axis.between(low + first, high - last)
    return [np.concatenate([tip[:1], rows, tip[1:]]) for tip, rows in zip(tips, inner, strict=True)]


def _dissolved(
    lines: list[Array], ends: Array, stays: Array, edge: Array, low: Array, high: Array
) -> Graph:
    """The graph with each run of edges that has no junction within it made one line."""
    chains = list(_chains(lines, ends))
    axis = Axis.of(
        [np.vstack([lines[chain[0]][:1], *(lines[i][1:] for i in chain)]) for chain in chains]
    )
    new_low, new_high = np.empty((2, len(lines)))
    for chain, row in zip(chains, axis.offsets, strict=False):
        joints = axis.along[row + np.cumsum([0, *(len(lines[i]) - 1 for i in chain)])]
        new_low[chain], new_high[chain] = joints[:-1], joints[1:]
    for name in "enters", "leaves":
        part = (stays[name] - low[edge]) / (high - low)[edge]
        stays[name] = new_low[edge] * (1 - part) + new_high[edge] * part
    ends = np.array([(ends[chain[0], 0], ends[chain[-1], 1]) for chain in chains])
    return Graph(axis, ends, stays[stays["leaves"] > stays["enters"]])


def _chains(lines: list[Array], ends: Array) -> Iterator[list[int]]:
    """Runs of edges along which traffic neither parts nor meets other traffic. Rings come last."""
    n = len(lines)
    n_out, n_in = (np.bincount(side, minlength=ends.max() + 1) for side in ends.T)
    leaving = np.zeros(len(n_out), np.int64)
    leaving[ends[:, 0]] = np.arange(n)
    following, through = leaving[ends[:, 1]], ((n_in == 1) & (n_out == 1))[ends[:, 1]]

    headings = units(np.array([line[[1, -1], :3] - line[[0, -2], :3] for line in lines]))
    through &= (headings[:, 1] * headings[following, 0]).sum(axis=1) > HAIRPIN
    left = np.ones(n, bool)
    for i in np.argsort(np.isin(np.arange(n), following[through]), kind="stable"):
        chain = []
        while left[i]:
            chain.append(i)
            left[i] = False
            i = following[i] if through[i] else i
        if chain:
            yield chain
