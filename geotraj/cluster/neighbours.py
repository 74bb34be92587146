"""Neighbour searches with a radius for each query, on a k-d tree.

DBSCAN has one radius for all its points. Tracks need their own: a ferry's neighbours lie within
metres and an ocean passage's within kilometres.
"""

import math
from typing import NamedTuple

import numpy as np

from geotraj.core.kernels import Array, in_chunks, kernel, plain

LEAF = 16
STACK = 128


class Tree(NamedTuple):
    """Node i has the children 2i and 2i + 1, and the root is 1. The later half are leaves.

    A node holds points[spans[i, 0]:spans[i, 1]], inside the box from low[i] to high[i].
    `rows` gives each point's place in the input.
    """

    points: Array
    rows: Array
    spans: Array
    low: Array
    high: Array


def build_tree(points: Array) -> Tree:
    """The tree of one or more points, each node halved along its widest axis."""
    n, dims = points.shape
    nodes = 2 << max(0, math.ceil(math.log2(n / LEAF)))
    spans = np.zeros((nodes, 2), np.int64)
    spans[1] = 0, n
    points, rows = plain(points), np.arange(n)
    low, high = np.full((nodes, dims), np.inf), np.full((nodes, dims), -np.inf)
    _grow(points, rows, spans, low, high)
    return Tree(points[rows], rows, spans, low, high)


def kth_nearest(
    tree: Tree, queries: Array, k: int | Array, least: Array, most: Array, step: str | None = None
) -> tuple[Array, Array]:
    """Each query's distance to its kth nearest point, and that point's row.

    The search stops at the query's own `least` and `most`. The distance is clipped to them, and
    the row holds only where it lies between.
    """
    queries, least, ks = plain(queries), plain(least), np.full(len(queries), k)
    found, rows = np.array(most, np.float64), np.empty(len(queries), np.int64)

    def search(start: int, stop: int) -> None:
        part, best, stack = slice(start, stop), np.zeros((2, ks.max())), np.empty(STACK, np.int64)
        _kth(tree, queries[part], ks[part], least[part], found[part], rows[part], best, stack)

    in_chunks(search, len(queries), 1024, step)
    return found, tree.rows[rows]


def components(points: Array, radii: Array) -> Array:
    """Labels of the groups made by joining points that lie within both their radii."""
    tree = build_tree(points)
    found, labels = np.full(len(points), -1), np.empty(len(points), np.int64)
    waiting = np.diff(tree.spans)[:, 0].copy()
    _flood(tree, plain(radii[tree.rows]), found, waiting, labels, np.empty(STACK, np.int64))
    labels[tree.rows] = found
    return labels


@kernel
def _grow(points: Array, rows: Array, spans: Array, low: Array, high: Array) -> None:
    """Fill the nodes' boxes and spans, reordering `rows` about each median by quickselect."""
    for node in range(1, len(spans)):
        first, last, widest = spans[node, 0], spans[node, 1] - 1, 0
        for i in range(first, last + 1):
            for axis in range(points.shape[1]):
                low[node, axis] = min(low[node, axis], points[rows[i], axis])
                high[node, axis] = max(high[node, axis], points[rows[i], axis])
        if 2 * node >= len(spans):
            continue
        for axis in range(points.shape[1]):
            if high[node, axis] - low[node, axis] > high[node, widest] - low[node, widest]:
                widest = axis
        middle = (first + last + 1) // 2
        spans[2 * node, 0], spans[2 * node, 1] = first, middle
        spans[2 * node + 1, 0], spans[2 * node + 1, 1] = middle, last + 1
        while first < last:
            pivot, left, right = points[rows[middle], widest], first, last
            while left <= right:
                while points[rows[left], widest] < pivot:
                    left += 1
                while points[rows[right], widest] > pivot:
                    right -= 1
                if left <= right:
                    rows[left], rows[right] = rows[right], rows[left]
                    left, right = left + 1, right - 1
            if right < middle:
                first = left
            if middle < left:
                last = right


@kernel(fastmath=True)
def _to_box(queries: Array, query: int, low: Array, high: Array, box: int) -> float:
    """The squared distance from a query to a box; a point is a box whose corners coincide."""
    squared = 0.0
    for axis in range(queries.shape[1]):
        value = queries[query, axis]
        squared += max(low[box, axis] - value, value - high[box, axis], 0.0) ** 2
    return squared


@kernel
def _kth(
    tree: Tree,
    queries: Array,
    ks: Array,
    least: Array,
    found: Array,
    rows: Array,
    kept: Array,
    stack: Array,
) -> None:
    """Lower each of `found` to the kth distance. `kept` holds the k best squares and points."""
    points, _, spans, low, high = tree
    best, which = kept[0], kept[1]
    for query in range(len(queries)):
        k, most = ks[query] - 1, found[query]
        for place in range(k + 1):
            best[place] = most * most
        stack[0], top = 1, 1
        while top > 0 and best[k] > least[query] ** 2:
            top -= 1
            node = stack[top]
            if 2 * node < len(spans):
                near, far = 2 * node, 2 * node + 1
                to_near = _to_box(queries, query, low, high, near)
                to_far = _to_box(queries, query, low, high, far)
                if to_far < to_near:
                    near, far, to_near, to_far = far, near, to_far, to_near
                stack[top] = far
                top += to_far < best[k]
                stack[top] = near
                top += to_near < best[k]
                continue
            for i in range(spans[node, 0], spans[node, 1]):
                squared, place = _to_box(queries, query, points, points, i), k
                if squared < best[k]:
                    while place > 0 and best[place - 1] > squared:
                        best[place], which[place] = best[place - 1], which[place - 1]
                        place -= 1
                    best[place], which[place] = squared, i
        rows[query] = int(which[k])
        if best[k] < most * most:
            found[query] = max(math.sqrt(best[k]), least[query])


@kernel
def _flood(
    tree: Tree, radii: Array, labels: Array, waiting: Array, queue: Array, stack: Array
) -> None:
    """Label the tree's points breadth first. `waiting` counts each node's unlabelled ones."""
    points, _, spans, low, high = tree
    groups = 0
    for seed in range(len(points)):
        if labels[seed] >= 0:
            continue
        queue[0], head, tail = seed, 0, 1
        while head < tail:
            query = queue[head]
            head += 1
            stack[0], top = 1, 1
            while top > 0:
                top -= 1
                node = stack[top]
                if not waiting[node] or _to_box(points, query, low, high, node) > radii[query] ** 2:
                    continue
                if 2 * node < len(spans):
                    stack[top], stack[top + 1] = 2 * node, 2 * node + 1
                    top += 2
                    continue
                for i in range(spans[node, 0], spans[node, 1]):
                    reach = min(radii[query], radii[i])
                    if labels[i] < 0 and _to_box(points, query, points, points, i) <= reach**2:
                        labels[i], above = groups, node
                        while above > 0:
                            waiting[above] -= 1
                            above //= 2
                        if i != seed:
                            queue[tail] = i
                            tail += 1
        groups += 1
