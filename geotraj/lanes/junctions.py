"""From strands and links to lanes that run from junction to junction and meet exactly."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from geotraj.core.kernels import Array
from geotraj.lanes.axis import Axis, divided, traffic_at
from geotraj.lanes.globe import distances_along, norms, units
from geotraj.lanes.links import Link
from geotraj.lanes.survey import SHORTEST

JUNCTION = 5.0
"""In spreads: a shorter stretch between two nodes is inside one junction."""
HAIRPIN = -0.7
"""The cosine of 135°. Where traffic turns back more sharply, one lane ends and another begins."""


class Graph(NamedTuple):
    """Line i of the axis runs from node ends[i, 0] to node ends[i, 1]."""

    axis: Axis
    ends: Array
    stays: Array


def join(axis: Axis, links: list[Link], stays: Array, least: int) -> Graph | None:
    """The graph with a node at each junction and loose end, or None if no lane is left."""
    ports = np.array([link[:2] for link in links]).reshape(-1, 2)
    cuts = np.unique(np.concatenate([axis.starts, axis.ends, ports.ravel()]))
    line = axis.line_at(cuts)
    edges = np.flatnonzero(line[1:] == line[:-1])
    low, high = cuts[edges], cuts[edges + 1]
    first_link = len(axis.starts) - len(links)
    tips = np.column_stack([axis.starts, axis.ends])[first_link:]
    at_ports, at_tips = cuts.searchsorted(ports.ravel()), cuts.searchsorted(tips.ravel())

    scale = axis.spread_at(cuts)
    np.minimum.at(scale, at_ports, scale[at_tips])
    short = high - low < JUNCTION * np.minimum(scale[edges], scale[edges + 1])
    node = _components(len(cuts), np.r_[at_ports, edges[short]], np.r_[at_tips, edges[short] + 1])
    weights = np.full(len(cuts), 1e-6)
    np.add.at(weights, at_ports, np.repeat([len(link.changes) for link in links], 2))
    weights[np.isin(cuts, [axis.starts, axis.ends])] *= 1e-3
    sums = [np.bincount(node, weights * column) for column in axis.at(cuts).T[:3]]
    places = np.column_stack(sums) / np.bincount(node, weights)[:, None]

    ends = np.column_stack([node[edges], node[edges + 1]])
    busy = traffic_at(stays, np.linspace(low, high, 9)[1:-1]).max(axis=0) >= least
    kept = ~short & (busy | (line[edges] >= first_link))
    degrees = np.bincount(ends[kept].ravel(), minlength=len(places))[ends]
    stub = (degrees.min(axis=1) == 1) & (degrees.max(axis=1) > 2)
    small = high - low < SHORTEST * axis.spread_at((low + high) / 2)
    kept &= ~(small & (stub | (ends[:, 0] == ends[:, 1])))
    if not kept.any():
        return None
    low, high, ends = low[kept], high[kept], ends[kept]
    lines = [
        _tied(axis.between(*stretch), places[pair])
        for *stretch, pair in zip(low, high, ends, strict=True)
    ]
    return _dissolved(lines, ends, *divided(stays, low, high), low, high)


def _components(n: int, some: Array, others: Array) -> Array:
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    pairs = coo_array((np.ones(len(some)), (some, others)), shape=(n, n))
    return np.asarray(connected_components(pairs, directed=False)[1], np.int64)


def _tied(rows: Array, nodes: Array) -> Array:
    """The line with its ends at the nodes, less the vertices that would then make a kink."""
    along, shifts = distances_along(rows[:, :3]), norms(rows[[0, -1], :3] - nodes)
    margins = np.minimum(2 * shifts + rows[[0, -1], 3] / 4, along[-1] / 3)
    kept = (along > margins[0]) & (along < along[-1] - margins[1])
    kept[[0, -1]] = True
    rows[[0, -1], :3] = nodes
    return rows[kept]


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
    """Runs of edges through nodes that have one way in and one way on. Rings come last."""
    n_out, n_in = (np.bincount(side, minlength=ends.max() + 1) for side in ends.T)
    leaving = np.zeros(len(n_out), np.int64)
    leaving[ends[:, 0]] = np.arange(len(ends))
    headings = units(np.array([line[[1, -1], :3] - line[[0, -2], :3] for line in lines]))
    following = leaving[ends[:, 1]]
    through = ((n_in == 1) & (n_out == 1))[ends[:, 1]]
    through &= (headings[:, 1] * headings[following, 0]).sum(axis=1) > HAIRPIN
    left = np.ones(len(lines), bool)
    for edge in np.argsort(np.isin(np.arange(len(lines)), following[through]), kind="stable"):
        chain = []
        while left[edge]:
            chain.append(edge)
            left[edge] = False
            edge = following[edge] if through[edge] else edge
        if chain:
            yield chain
