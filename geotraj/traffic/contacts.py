"""Where paths meet gates in a plane, exactly: also at a vertex, or while running along one."""

from typing import NamedTuple

import numpy as np

from geotraj.core.kernels import Array
from geotraj.traffic.positions import (
    first_and_last,
)
from geotraj.traffic.search import Tree


class Edges(NamedTuple):
    """The gates' segments, the gate of each, and the edges that adjoin it; -1 at a loose end."""

    starts: Array
    ends: Array
    gates: Array
    previous: Array
    following: Array
    tree: Tree

    @classmethod
    def of(cls, xy: Array, parts: Array, gates: Array) -> "Edges":
        """From the vertices of lines and rings, the part that each is in, and each part's gate."""
        firsts = np.flatnonzero((parts[1:] == parts[:-1]) & (xy[1:] != xy[:-1]).any(axis=1))
        starts, ends, parts = xy[firsts], xy[firsts + 1], parts[firsts]
        previous, following = np.arange(len(firsts)) - 1, np.arange(len(firsts)) + 1
        heads, tails = first_and_last(np.diff(parts, prepend=-1) > 0)
        closed = (starts[heads] == ends[tails]).all(axis=1)
        previous[heads], following[tails] = np.where(closed, [tails, heads], -1)
        return cls(starts, ends, gates[parts], previous, following, Tree.of(starts, ends))


class Contacts(NamedTuple):
    """Unbroken meetings of a path with a gate, by gate and then by position.

    `turn` is 1 where the path goes from the gate's right to its left, -1 for the reverse, and 0
    where it goes back to the side that it came from, or begins or ends on the gate.
    """

    gate: Array
    first: Array
    last: Array
    turn: Array


def contacts(xy: Array, offsets: Array, edges: Edges, stops: Array) -> Contacts:
    """All contacts of the paths. `stops` has the first and the last vertex of each stop, in order.

    A stop that meets a gate is one contact with it, from arrival to departure, however the fixes
    scatter.
    """
    step, edge, share, side = edges.tree.meeting(xy, offsets)
    first, last, odd = step + share, step + share, np.flatnonzero(side == 0)
    a, b, c, d = xy[step[odd]], xy[step[odd] + 1], edges.starts[edge[odd]], edges.ends[edge[odd]]
    first[odd], last[odd] = step[odd] + _fractions(a, b, c, d)
    keys = edges.gates[edge] * len(xy) + step
    order = np.argsort(keys)
    same = np.diff(keys[order], prepend=-1) == 0
    tied = np.flatnonzero(same | np.roll(same, -1))
    order[tied] = order[tied][np.lexsort([key[order[tied]] for key in (edge, last, first, keys)])]
    step, edge, first, last, side = (v[order] for v in (step, edge, first, last, side))

    since, until = first.copy(), last.copy()
    stop = np.searchsorted(stops[:, 1], step, side="right")
    still = np.flatnonzero(np.append(stops[:, 0], len(xy))[stop] <= step)
    path = np.searchsorted(offsets, step[still], side="right")
    since[still] = np.maximum(stops[stop[still], 0] - 1, offsets[path - 1])
    until[still] = np.minimum(stops[stop[still], 1] + 1, offsets[path] - 1)
    begins = np.diff(edges.gates[edge], prepend=-1) > 0
    begins[1:] |= since[1:] > until[:-1]
    heads, tails = first_and_last(begins)

    before, after = -side[heads], side[tails]
    odd = heads[before == 0]
    before[before == 0] = _side(xy[step[odd]], xy[step[odd] + 1], edge[odd], edges)
    odd = tails[after == 0]
    after[after == 0] = _side(xy[step[odd] + 1], xy[step[odd]], edge[odd], edges)
    turn = np.where(before == -after, after, 0)
    return Contacts(edges.gates[edge[heads]], first[heads], last[tails], turn)


def _left(start: Array, end: Array, point: Array) -> Array:
    """Above 0 for a point to the left of the line, and 0 for one on it."""
    (x, y), (px, py) = (end - start).T, (point - start).T
    return x * py - y * px


@np.errstate(divide="ignore", invalid="ignore")
def _fractions(a: Array, b: Array, c: Array, d: Array) -> Array:
    """(2, n): how far along each step a-b its meeting with the edge c-d begins and ends."""
    from_a, from_b = _left(c, d, a), _left(c, d, b)
    fractions = np.tile(from_a / (from_a - from_b), (2, 1))
    on_c, on_d = _left(a, b, c) == 0, _left(a, b, d) == 0
    odd = np.flatnonzero((on_c | on_d) | (from_a == from_b))
    # A corner is placed by itself, so that both of its edges agree on where it is met.
    a, way = a[odd], (b - a)[odd]
    at_c, at_d = (((corner[odd] - a) * way).sum(1) / (way * way).sum(1) for corner in (c, d))
    along = from_a[odd] == from_b[odd]
    at = np.where(on_c[odd] | along, at_c, at_d), np.where(on_d[odd] | along, at_d, at_c)
    fractions[:, odd] = np.where(way.any(axis=1), np.sort(at, axis=0), [[0], [1]])
    return fractions.clip(0, 1)


def _side(outer: Array, inner: Array, edge: Array, edges: Edges) -> Array:
    """The side of the gate from which the step outer-inner first meets it, at this edge."""
    c, d = edges.starts[edge], edges.ends[edge]
    side = np.sign(_left(c, d, outer))
    on_c, on_d = _left(outer, inner, c) == 0, _left(outer, inner, d) == 0
    on_edge = (side == 0) & (((c - outer) * (d - outer)).sum(axis=1) <= 0)
    at_c = on_c & (~on_d | (((c - outer) * (d - c)).sum(axis=1) > 0))
    other = np.where(at_c, edges.previous[edge], edges.following[edge])
    corner = np.flatnonzero((on_c | on_d) & ~on_edge & (other >= 0))
    e, f = edges.starts[other[corner]], edges.ends[other[corner]]
    bends_left = _left(c[corner], d[corner], np.where(at_c[corner, None], e, f)) > 0
    both = side[corner], np.sign(_left(e, f, outer[corner]))
    side[corner] = np.where(bends_left, np.minimum(*both), np.maximum(*both))
    return side
