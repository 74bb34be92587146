"""A graph of lines, and how it is tidied: no node where nothing happens, and no idle line."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from geotraj.cluster.rows import units
from geotraj.core.kernels import Array
from geotraj.lanes.axis import Axis

HAIRPIN = -0.7
"""The cosine of 135°. Where traffic turns back more sharply, one lane ends and another begins."""


class Graph(NamedTuple):
    """Line i of the axis runs from node ends[i, 0] to node ends[i, 1]."""

    axis: Axis
    ends: Array
    stays: Array


def tidied(
    lines: list[Array], ends: Array, busy: Array, stays: Array, edge: Array, spans: Array
) -> Graph | None:
    """The graph with one line for each run of edges that has no junction within it; or None.

    Edge i has the rows lines[i]. Its stays, which `edge` tells, are between the places spans[:, i].
    A run in which no edge is `busy` is left out first.
    """
    low, high = spans
    for chain in _chains(lines, ends):
        busy[chain] = busy[chain].any()
    if not len(kept := np.flatnonzero(busy)):
        return None
    chains = [kept[chain].tolist() for chain in _chains([lines[i] for i in kept], ends[kept])]
    axis = Axis.of(
        [np.vstack([lines[chain[0]][:1], *(lines[i][1:] for i in chain)]) for chain in chains]
    )
    new_low, new_high = np.zeros((2, len(lines)))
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
