"""DBSCAN on arrays, with scikit-learn's labels and memory linear in the points.

No neighbourhood is ever stored. Three passes go over the index, a leaf at a time, and a set of a
leaf's points is a bit mask: find the core points, join them by union-find, and label the rest.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from geotraj.cluster.index import Boxes, Index, build_index, share_of
from geotraj.cluster.masks import (
    WIDTH,
    boxes_near,
    count_bits,
    first_bit,
    points_near,
    replace_if,
)
from geotraj.core import checks
from geotraj.core.errors import GeotrajError
from geotraj.core.kernels import Array, in_chunks, inlined, kernel, plain

NOISE = -1
_NO_CORE, _SEVERAL = -1, -2
_ROOT, _NOT_CORE = -1, -2


class _State(NamedTuple):
    """What the passes learn. Points are numbered by their position in the index."""

    core: Array  # For each leaf, the mask of its core points.
    fringe: Array  # For each leaf, the mask of its other points that have a neighbour.
    group: Array  # For each core point, the mask of those connected to it inside its leaf.
    parent: Array  # The union-find forest of core points. A _ROOT is its cluster's first row.
    delegate: Array  # For each tile, a point joined to all its core points; _NO_CORE; _SEVERAL.


def dbscan(points: ArrayLike, eps: float, min_samples: int) -> Array:
    """The cluster of each row of an (n, d) array, numbered by first core row; -1 for noise."""
    eps, min_samples = checks.positive("eps", eps), checks.whole("min_samples", min_samples)
    points = finite_points(points)
    n = len(points)
    labels = np.full(n, NOISE)
    if n < min_samples:
        return labels
    index = build_index(points, eps)
    n_leaves, n_tiles = len(index.leaves.starts) - 1, len(index.tiles.starts) - 1
    core, fringe = np.zeros((2, n_leaves), np.int64)
    group, parent = np.empty(n, np.uint32), np.empty(n, np.int64)
    state = _State(core, fringe, group, parent, np.full(n_tiles, _NO_CORE))
    chunk = 2 * n_tiles * share_of(n) // (n * points.shape[1])

    def find_cores(start: int, stop: int) -> None:
        _find_cores(index, state, min_samples, np.empty(WIDTH, np.int64), start, stop)
        _join(index, state, True, start, stop)

    in_chunks(find_cores, n_tiles, chunk, "Finding core points")
    in_chunks(lambda i, j: _join(index, state, False, i, j), n_tiles, chunk, "Joining clusters")
    roots = np.flatnonzero(parent == _ROOT)
    labels[np.sort(index.rows[roots])] = np.arange(len(roots))
    in_chunks(lambda i, j: _label(index, state, labels, i, j), n_tiles, chunk, "Labelling")
    return labels


def finite_points(values: ArrayLike) -> Array:
    """The values as a plain (n, d) array, if they are one and hold only finite numbers."""
    try:
        points = plain(values)
    except (TypeError, ValueError) as error:
        raise GeotrajError(f"The points must be an (n, d) array of numbers ({error}).") from error
    if points.ndim != 2 or not points.shape[1]:
        raise GeotrajError(
            f"The points must be an (n, d) array, not one of shape {points.shape}; "
            "for one value in each row use reshape(-1, 1)."
        )
    if not np.isfinite(points).all():
        row = np.isfinite(points).all(axis=1).argmin()
        raise GeotrajError(f"Row {row} has a value that is NaN or infinite; mend or drop it.")
    return points


@kernel
def _find_cores(
    index: Index, state: _State, min_samples: int, counts: Array, start: int, stop: int
) -> None:
    """Mark the core points of these tiles, and group those that connect inside a leaf."""
    points, rows, leaves, tiles, _, _, limit = index
    for tile in range(start, stop):
        for leaf in range(tiles.starts[tile], tiles.starts[tile + 1]):
            first, after = leaves.starts[leaf], leaves.starts[leaf + 1]
            tight = _farthest(leaves, leaf, leaves, leaf) <= limit
            left = (1 << after - first) - 1
            if not tight or after - first < min_samples:
                left = _count(index, state.fringe, min_samples, counts, tile, leaf, tight)
            state.core[leaf], state.parent[first:after] = left, _NOT_CORE
            while left:
                group = unvisited = left if tight else left & -left
                while unvisited and group != left:
                    point = first + first_bit(unvisited)
                    found = points_near(points, first, point, limit) & left & ~group
                    group, unvisited = group | found, unvisited & unvisited - 1 | found
                left &= ~group
                least, members = len(rows) * WIDTH, group  # A row, and below it the lane.
                while members:
                    lane, members = first_bit(members), members & members - 1
                    key = rows[np.uintp(first + lane)] * WIDTH + lane
                    least = key if key < least else least
                root, members = first + (least & WIDTH - 1), group
                while members:
                    member, members = np.uintp(first + first_bit(members)), members & members - 1
                    state.parent[member], state.group[member] = root, group
                state.parent[root] = _ROOT


@inlined
def _count(
    index: Index, fringes: Array, min_samples: int, counts: Array, tile: int, leaf: int, tight: bool
) -> int:
    """The mask of a leaf's core points. Counting stops, point by point, at `min_samples`.

    A box that is wholly within eps of the leaf is not opened: it lowers what each point `needs`.
    """
    points, _, leaves, tiles, near, near_starts, limit = index
    first, size = leaves.starts[leaf], leaves.starts[leaf + 1] - leaves.starts[leaf]
    everyone, short, needs = (1 << size) - 1, 0, min_samples
    for lane in range(size):
        found = everyone if tight else points_near(points, first, first + lane, limit)
        counts[lane] = count_bits(found & everyone)
        short |= (counts[lane] < needs) << lane
    for position in range(near_starts[tile], near_starts[tile + 1] if short else 0):
        other_tile = near[position]
        if not short & _points_near_box(index, leaf, tiles, other_tile):
            continue
        start, stop = tiles.starts[other_tile], tiles.starts[other_tile + 1]
        if _farthest(leaves, leaf, tiles, other_tile) <= limit:
            needs -= leaves.starts[stop] - leaves.starts[start] - size * (other_tile == tile)
            if needs <= 1:
                return everyone
            continue
        n_blocks, own = -((start - stop) // WIDTH), (leaf - start) // WIDTH * (other_tile == tile)
        for turn in range(own, own + n_blocks):  # The leaf's own block is likeliest to be enough.
            block = start + WIDTH * (turn if turn < n_blocks else turn - n_blocks)
            others = _leaves_near(index, leaf, block, stop)
            while others and short and needs > 1:
                other, others = block + first_bit(others), others & others - 1
                if other == leaf:
                    continue
                theirs = leaves.starts[other]
                their_size = leaves.starts[other + 1] - theirs
                asking = short & _points_near_box(index, leaf, leaves, other)
                if asking == short and _farthest(leaves, leaf, leaves, other) <= limit:
                    needs -= their_size
                    continue
                while asking:
                    lane, asking = first_bit(asking), asking & asking - 1
                    found = points_near(points, theirs, first + lane, limit)
                    counts[lane] += count_bits(found & (1 << their_size) - 1)
                    short &= ~((counts[lane] >= needs) << lane)
            if not short or needs <= 1:
                return everyone
    core = fringe = 0
    for lane in range(size):
        core |= (counts[lane] >= needs) << lane
        fringe |= (counts[lane] > 1 or needs < min_samples) << lane
    fringes[leaf] = fringe & ~core
    return core


@kernel
def _join(index: Index, state: _State, inside: bool, start: int, stop: int) -> None:
    """Join the core points `inside` each of these tiles, or else to those of earlier tiles."""
    parent, delegate, leaves = state.parent, state.delegate, index.tiles.starts
    for tile in range(start, stop):
        itself = index.near_starts[tile]
        for position in range(itself, itself + 1 if inside else index.near_starts[tile + 1]):
            other = index.near[position]
            ours, theirs = delegate[tile], delegate[other]
            if not inside and (other >= tile or ours == _NO_CORE):
                continue
            for leaf in range(leaves[tile], leaves[tile + 1]):
                if ours >= 0 and theirs >= 0 and _root(parent, ours) == _root(parent, theirs):
                    break
                _join_leaf(index, state, leaf, other)
                if inside:
                    _widen(state, tile, leaf, index.leaves.starts[leaf])
        if inside and delegate[tile] == _SEVERAL:  # Later leaves may have joined the earlier up.
            delegate[tile] = _NO_CORE
            for leaf in range(leaves[tile], leaves[tile + 1]):
                _widen(state, tile, leaf, index.leaves.starts[leaf])


@inlined
def _widen(state: _State, tile: int, leaf: int, first: int) -> None:
    """Make a tile's delegate stand for one more of its leaves, which begins at `first`."""
    core, delegate = state.core[leaf], state.delegate[tile]
    if core and delegate == _NO_CORE:
        delegate = first + first_bit(core)
    several = delegate >= 0 and _apart(state.parent, state.group, first, core, delegate) != 0
    state.delegate[tile] = _SEVERAL if several else delegate


@inlined
def _join_leaf(index: Index, state: _State, leaf: int, tile: int) -> None:
    """Join a leaf's core points to those of a tile's earlier leaves, unless they are already."""
    points, rows, leaves, tiles, _, _, limit = index
    parent, group, delegate = state.parent, state.group, state.delegate[tile]
    if delegate == _NO_CORE or not state.core[leaf]:
        return
    facing = state.core[leaf] & _points_near_box(index, leaf, tiles, tile)
    first = leaves.starts[leaf]
    if not (_apart(parent, group, first, facing, delegate) if delegate >= 0 else facing):
        return
    for stop in range(min(tiles.starts[tile + 1], leaf), tiles.starts[tile], -WIDTH):
        block = max(stop - WIDTH, tiles.starts[tile])  # The nearest on the curve come first.
        others = _leaves_near(index, leaf, block, stop)
        while others:
            other, others = block + first_bit(others), others & others - 1
            theirs, left, narrowed = leaves.starts[other], facing, False
            while left:
                member = first + first_bit(left)
                apart = _apart(parent, group, theirs, state.core[other], member)
                if apart and not narrowed:
                    left, narrowed = left & _points_near_box(index, leaf, leaves, other), True
                asking, left = left & group[member], left & ~np.int64(group[member])
                while asking and apart:
                    point, asking = first + first_bit(asking), asking & asking - 1
                    found = points_near(points, theirs, point, limit) & apart
                    while found:
                        neighbour = theirs + first_bit(found)
                        _unite(parent, rows, point, neighbour)
                        apart &= ~np.int64(group[neighbour])
                        found &= apart
            if delegate >= 0 and not _apart(parent, group, first, facing, delegate):
                return


@kernel
def _label(index: Index, state: _State, labels: Array, start: int, stop: int) -> None:
    """Label the points of these tiles, given the labels of the roots."""
    _, rows, leaves, tiles, near, near_starts, _ = index
    parent = state.parent
    for tile in range(start, stop):
        for leaf in range(tiles.starts[tile], tiles.starts[tile + 1]):
            first, core, fringe = leaves.starts[leaf], state.core[leaf], state.fringe[leaf]
            while core:
                point = first + first_bit(core)
                members, label = np.int64(state.group[point]), labels[rows[_root(parent, point)]]
                core &= ~members
                while members:
                    labels[np.uintp(rows[np.uintp(first + first_bit(members))])] = label
                    members &= members - 1
            for position in range(near_starts[tile], near_starts[tile + 1] if fringe else 0):
                other_tile = near[position]
                if state.delegate[other_tile] == _NO_CORE or not fringe & _points_near_box(
                    index, leaf, tiles, other_tile
                ):
                    continue
                for block in range(tiles.starts[other_tile], tiles.starts[other_tile + 1], WIDTH):
                    others = _leaves_near(index, leaf, block, tiles.starts[other_tile + 1])
                    while others:
                        other, others = block + first_bit(others), others & others - 1
                        if state.core[other]:
                            _claim(index, state, labels, leaf, other)


@inlined
def _claim(index: Index, state: _State, labels: Array, leaf: int, other: int) -> None:
    """Give a leaf's fringe points the lowest cluster that reaches them from another leaf."""
    first, theirs = index.leaves.starts[leaf], index.leaves.starts[other]
    asking = state.fringe[leaf] & _points_near_box(index, leaf, index.leaves, other)
    while asking:
        point, asking = first + first_bit(asking), asking & asking - 1
        found = points_near(index.points, theirs, point, index.limit) & state.core[other]
        while found:
            neighbour, row = theirs + first_bit(found), index.rows[point]
            label = labels[index.rows[_root(state.parent, neighbour)]]
            if labels[row] == NOISE or label < labels[row]:
                labels[row] = label
            found &= ~np.int64(state.group[neighbour])


@inlined
def _leaves_near(index: Index, leaf: int, block: int, stop: int) -> int:
    """Which leaves from `block`, short of `stop`, have a box within eps of a leaf's."""
    _, lows, highs = index.leaves
    wanted = (1 << min(stop - block, WIDTH)) - 1
    return wanted & boxes_near(lows, highs, block, lows, highs, leaf, index.limit)


@inlined
def _points_near_box(index: Index, leaf: int, boxes: Boxes, box: int) -> int:
    """The mask of a leaf's points that are within eps of a box, with stray bits past its end."""
    points, first = index.points, index.leaves.starts[leaf]
    return boxes_near(points, points, first, boxes.lows, boxes.highs, box, index.limit)


@inlined
def _farthest(ours: Boxes, a: int, theirs: Boxes, b: int) -> float:
    """The greatest squared distance between two boxes."""
    total = 0.0
    for axis in range(len(ours.lows)):
        side = max(
            ours.highs[axis, a] - theirs.lows[axis, b], theirs.highs[axis, b] - ours.lows[axis, a]
        )
        total += side * side
    return total


@inlined
def _apart(parent: Array, groups: Array, first: int, among: int, member: int) -> int:
    """Which core points, of a mask on the leaf from `first`, are not yet joined to `member`."""
    root, left = _root(parent, member), among
    while left:
        point = first + first_bit(left)
        group = int(np.int64(groups[np.uintp(point)]))
        left &= ~group
        if _root(parent, point) == root:
            among &= ~group
    return among


@inlined
def _root(parent: Array, point: int) -> int:
    """The root of a core point. Threads may race here: any ancestor is a valid parent."""
    below, above = point, parent[np.uintp(point)]
    while above != _ROOT:
        if below != point:
            parent[np.uintp(below)] = above
        below, point, above = point, above, parent[np.uintp(above)]
    return point


@inlined
def _unite(parent: Array, rows: Array, a: int, b: int) -> None:
    """Put the root of the later row under the other, and try again if a thread got there first."""
    while True:
        a, b = _root(parent, a), _root(parent, b)
        if rows[a] > rows[b]:
            a, b = b, a
        if a == b or replace_if(parent, b, _ROOT, a):
            return
