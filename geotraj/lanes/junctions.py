"""From strands and links to lanes that run from junction to junction and meet exactly."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from geotraj.cluster.rows import norms
from geotraj.core.kernels import Array
from geotraj.lanes.axis import Axis, divided, traffic_at
from geotraj.lanes.globe import distances_along, units
from geotraj.lanes.links import HAIRPIN, LONGEST_GAP, Link
from geotraj.lanes.tracing import FEWEST, REACH

DRAG = 4.0
"""In spreads: how far to its side a node may pull a strand. A junction that would pull further is
tried again at half the size, so in a dense network it falls into several."""
TRIES = 6
"""A junction that still pulls at a 32nd of its size is as small as its links allow."""
SLIDING = 0.97
"""How much more freely a node moves along a strand than across it, from 0 to 1."""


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

    blur = np.zeros(len(cuts))
    for at in at_ports, at_tips:
        np.maximum.at(blur, at, np.repeat([link.blur for link in links], 2))
    rows = axis.at(cuts)
    heading = axis.heading_at(cuts, 2)
    for _ in range(TRIES):
        node = _junctions(rows[:, :3], blur, np.c_[at_ports, at_tips], edges, high - low)
        small = high - low < 1.5 * np.maximum(blur[edges], blur[edges + 1])
        short = small & (node[edges] == node[edges + 1])
        places = _meeting_points(axis, stays, cuts, node, blur, edges[~short])
        outer = np.append(edges[~short], edges[~short] + 1)
        aside = norms(np.cross(places[node] - rows[:, :3], heading))
        dragged = np.isin(node, node[outer[(aside > DRAG * rows[:, 3])[outer]]])
        if not dragged.any():
            break
        blur[dragged] /= 2

    ends = np.column_stack([node[edges], node[edges + 1]])
    # Left out: what few tracks use, stubs, and what its nodes would drag far from its tracks.
    busy = traffic_at(stays, np.linspace(low, high, 9)[1:-1]).max(axis=0) >= least
    kept = ~short & (busy | (line[edges] >= first_link))
    degrees = np.bincount(ends[kept].ravel(), minlength=len(places))[ends]
    stub = (degrees.min(axis=1) == 1) & (degrees.max(axis=1) > 2)
    kept &= ~(small & stub)
    shifts = norms(axis.at(cuts)[:, :3] - places[node]) - blur - LONGEST_GAP * axis.spread_at(cuts)
    kept &= np.maximum(shifts[edges], shifts[edges + 1]) < 0
    if not kept.any():
        return None
    low, high, ends = low[kept], high[kept], ends[kept]
    lines = [
        _tied(axis.between(*stretch), places[pair])
        for *stretch, pair in zip(low, high, ends, strict=True)
    ]
    return _without_splinters(_dissolved(lines, ends, *_on_edges(stays, low, high)))


def _on_edges(stays: Array, low: Array, high: Array) -> tuple[Array, Array]:
    """The parts of the stays on each edge, from one fraction of it to another; and the edge."""
    stays, edge = divided(stays, low, high)
    for name in "enters", "leaves":
        stays[name] = (stays[name] - low[edge]) / (high - low)[edge]
    return stays, edge


def _without_splinters(graph: Graph) -> Graph:
    """The graph with each line given to the busiest between its nodes, if they touch all along."""
    axis, ends, stays = graph
    places = np.linspace(axis.starts, axis.ends, 9)[1:-1]
    order = np.argsort(-traffic_at(stays, places[3]), kind="stable")
    _, first, pair = np.unique(ends[order], axis=0, return_index=True, return_inverse=True)
    busiest, rows = order[first[pair]][order.argsort()], axis.at(places)
    apart = norms(rows[..., :3] - rows[:, busiest, :3])
    touch = (apart <= REACH * (rows[..., 3] + rows[:, busiest, 3])).all(axis=0)
    kept, heir = np.unique(np.where(touch, busiest, np.arange(len(ends))), return_inverse=True)
    if len(kept) == len(ends):
        return graph
    stays, edge = _on_edges(stays, axis.starts, axis.ends)
    lines = np.split(axis.rows, axis.offsets[1:-1])
    return _dissolved([lines[i] for i in kept], ends[kept], stays, heir[edge])


def _junctions(points: Array, blur: Array, same: Array, edges: Array, lengths: Array) -> Array:
    """The node of each cut. Those in a row of `same` share one, and so do the ends of short edges.

    The shortest go first, and only while the two nodes' centres are within their mean blur, so
    that a dense network does not collapse into one node.
    """
    short = np.flatnonzero(lengths < np.maximum(blur[edges], blur[edges + 1]))
    short = edges[short[np.argsort(lengths[short], kind="stable")]]
    node, members = np.arange(len(points)), [[cut] for cut in range(len(points))]
    sums = np.column_stack([points, np.ones(len(points)), blur, blur > 0])
    for done, pair in enumerate(np.vstack([same, np.c_[short, short + 1]])):
        a, b = node[pair]
        apart = math.dist(sums[a, :3] / sums[a, 3], sums[b, :3] / sums[b, 3])
        both = sums[a] + sums[b]
        if a != b and (done < len(same) or apart * both[5] <= both[4]):
            node[members[b]], sums[a] = a, both
            members[a] += members[b]
    return np.unique(node, return_inverse=True)[1]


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
    points, heading = np.vstack([near, points]), np.vstack([heading, 0 * points])
    points[: len(ends)][size == 0] = points[len(ends) :][ends[size == 0]]
    node = np.append(node[ends], node)
    pulls = weights[:, None, None] * (np.eye(3) - SLIDING * heading[:, None] * heading[..., None])
    totals, sums = np.zeros((node.max() + 1, 3, 3)), np.zeros((node.max() + 1, 3, 1))
    np.add.at(totals, node, pulls)
    np.add.at(sums, node, pulls @ points[..., None])
    return np.linalg.solve(totals, sums)[..., 0]


def _tied(rows: Array, nodes: Array) -> Array:
    """The line with its ends bent to the nodes."""
    along, shifts = distances_along(rows[:, :3]), norms(rows[[0, -1], :3] - nodes)
    margins = np.minimum(1.5 * shifts + rows[[0, -1], 3] / 2, along[-1] / 3)
    low, high = margins[0], along[-1] - margins[1]
    inner = along[(along > low + margins[0] / 2) & (along < high - margins[1] / 2)]
    bent = np.concatenate([[0, low], inner, [high, along[-1]]])
    rows = np.column_stack([np.interp(bent, along, column) for column in rows.T])
    rows[[0, -1], :3] = nodes
    return rows


def _dissolved(lines: list[Array], ends: Array, stays: Array, edge: Array) -> Graph:
    """The graph with each run of edges that has no junction within it made one line.

    The stays enter and leave at fractions of their edges.
    """
    chains = list(_chains(lines, ends, stays, edge))
    axis = Axis.of(
        [np.vstack([lines[chain[0]][:1], *(lines[i][1:] for i in chain)]) for chain in chains]
    )
    new_low, new_high = np.empty((2, len(lines)))
    for chain, row in zip(chains, axis.offsets, strict=False):
        joints = axis.along[row + np.cumsum([0, *(len(lines[i]) - 1 for i in chain)])]
        new_low[chain], new_high[chain] = joints[:-1], joints[1:]
    for name in "enters", "leaves":
        stays[name] = new_low[edge] * (1 - stays[name]) + new_high[edge] * stays[name]
    ends = np.array([(ends[chain[0], 0], ends[chain[-1], 1]) for chain in chains])
    return Graph(axis, ends, stays[stays["leaves"] > stays["enters"]])


def _chains(lines: list[Array], ends: Array, stays: Array, edge: Array) -> Iterator[list[int]]:
    """Runs of edges along which traffic neither parts nor meets other traffic. Rings come last."""
    n, spreads = len(lines), np.array([line[-1, 3] for line in lines])
    n_out, n_in = (np.bincount(side, minlength=ends.max() + 1) for side in ends.T)
    leaving = np.zeros(len(n_out), np.int64)
    leaving[ends[:, 0]] = np.arange(n)
    following, through = leaving[ends[:, 1]], ((n_in == 1) & (n_out == 1))[ends[:, 1]]

    turns = (edge[1:] != edge[:-1]) & (ends[edge[:-1], 1] == ends[edge[1:], 0])
    turns &= stays["start"][1:] - stays["end"][:-1] < 4 * LONGEST_GAP * spreads[edge[:-1]]
    pairs, counts = np.unique((edge[:-1] * n + edge[1:])[turns], return_counts=True)
    before, after = np.divmod(pairs[counts >= FEWEST], n)
    alone = (np.bincount(before)[before] == 1) & (np.bincount(after)[after] == 1)
    node = ends[before, 1]
    alone &= (np.bincount(node, alone, len(n_in)) == np.maximum(n_in, n_out))[node]
    following[before[alone]], through[before[alone]] = after[alone], True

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
