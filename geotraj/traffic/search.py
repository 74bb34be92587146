"""A tree of boxes over segments, and its two searches: those that meet, and the nearest one."""

import math
from typing import NamedTuple

import numpy as np

from geotraj.core.kernels import Array, in_chunks, kernel, plain

BLOCK = 8
"""So many steps of a path descend the tree together."""
ROOM = 8
"""The meetings for each step that there is room for at first; room that is unused costs nothing."""
CHUNK = 1 << 16


class Tree(NamedTuple):
    """Node n has the children 2n and 2n + 1, and the box `boxes[n]`: least, then greatest corner.

    The later half of the nodes are leaves. Leaf i holds `segments[i]`, start then end, which was
    given as row `rows[i]`; spare leaves repeat a segment, and have an empty box.
    """

    boxes: Array
    segments: Array
    rows: Array

    @classmethod
    def of(cls, starts: Array, ends: Array) -> "Tree":
        """The tree of at least one segment, halved along the widest axis at each level."""
        n, d = starts.shape
        depth = (n - 1).bit_length()
        order = np.arange(1 << depth)
        middles = (starts + ends)[order % n].T.copy()
        for level in range(depth):
            nodes = middles.reshape(d, 1 << level, -1)
            keys = nodes[np.ptp(nodes, axis=2).argmax(axis=0), np.arange(1 << level)]
            size = keys.shape[1]
            halved = keys.argpartition(size // 2) + size * np.arange(1 << level)[:, None]
            order, middles = order[halved.ravel()], middles.take(halved.ravel(), axis=1)
        a, b = starts[order % n], ends[order % n]
        boxes = np.empty((2 << depth, 2 * d))
        boxes[1 << depth :] = np.hstack([np.minimum(a, b), np.maximum(a, b)])
        boxes[1 << depth :][order >= n] = np.repeat([np.inf, -np.inf], d)
        for level in reversed(range(depth)):
            children = boxes[2 << level : 4 << level]
            boxes[1 << level : 2 << level, :d] = np.minimum(children[::2], children[1::2])[:, :d]
            boxes[1 << level : 2 << level, d:] = np.maximum(children[::2], children[1::2])[:, d:]
        return cls(boxes, plain(np.hstack([a, b])), order % n)

    def meeting(self, xy: Array, offsets: Array) -> tuple[Array, Array, Array, Array]:
        """Each step of the paths that crosses or touches a segment in the plane.

        It gives the step's first vertex, the segment's row, and for a clean crossing the share of
        the step before it and the side crossed to (1 for the left). The side is 0 where an end of
        either lies on the other's line.
        """
        xy, offsets, room = plain(xy), plain(offsets, np.int64), ROOM * len(xy)
        while True:
            met, shares = np.empty((3, room), np.int64), np.empty(room)
            if (found := _meeting(xy, offsets, self.boxes, self.segments, met, shares)) <= room:
                return met[0, :found], self.rows[met[1, :found]], shares[:found], met[2, :found]
            room = found

    def nearest(self, points: Array, headings: Array) -> tuple[Array, Array, Array]:
        """For each point, the nearest segment's row, the fraction along it, and the distance.

        Points and segments have x, y, z and a group, and meet only those of their own group. A
        segment that runs against the point's heading counts as further by the heading's length,
        and one across it by half of that. The search is quickest on points in order of travel.
        """
        points, headings = plain(points), plain(headings)
        leaves, (fractions, distances) = np.empty(len(points), np.int64), np.empty((2, len(points)))

        def search(i: int, j: int) -> None:
            found = leaves[i:j], fractions[i:j], distances[i:j]
            _nearest(points[i:j], headings[i:j], self.boxes, self.segments, self.rows, *found)

        in_chunks(search, len(points), CHUNK)
        return self.rows[leaves], fractions, distances


@kernel
def _meeting(
    xy: Array, offsets: Array, boxes: Array, segments: Array, met: Array, shares: Array
) -> int:
    """Write the meetings for which there is room, and give the count of all."""
    found = 0
    for path in range(len(offsets) - 1):
        for first in range(offsets[path], offsets[path + 1] - 1, BLOCK):
            last = min(first + BLOCK, offsets[path + 1] - 1)
            west = east = xy[first, 0]
            south = north = xy[first, 1]
            for i in range(first + 1, last + 1):
                west, east = min(west, xy[i, 0]), max(east, xy[i, 0])
                south, north = min(south, xy[i, 1]), max(north, xy[i, 1])
            node = 1
            while node:
                x0, y0, x1, y1 = boxes[node, 0], boxes[node, 1], boxes[node, 2], boxes[node, 3]
                if (x0 <= east) & (x1 >= west) & (y0 <= north) & (y1 >= south):
                    leaf = node - len(segments)
                    if leaf < 0:
                        node *= 2
                        continue
                    cx, cy = segments[leaf, 0], segments[leaf, 1]
                    dx, dy = segments[leaf, 2], segments[leaf, 3]
                    after = (dx - cx) * (xy[first, 1] - cy) - (dy - cy) * (xy[first, 0] - cx)
                    for i in range(first, last):
                        ax, ay, bx, by = xy[i, 0], xy[i, 1], xy[i + 1, 0], xy[i + 1, 1]
                        before, after = after, (dx - cx) * (by - cy) - (dy - cy) * (bx - cx)
                        if before * after > 0:
                            continue
                        c = (bx - ax) * (cy - ay) - (by - ay) * (cx - ax)
                        d = (bx - ax) * (dy - ay) - (by - ay) * (dx - ax)
                        near = (x0 <= max(ax, bx)) & (x1 >= min(ax, bx))
                        if near & (y0 <= max(ay, by)) & (y1 >= min(ay, by)) & (c * d <= 0):
                            if found < len(shares):
                                clean = (before * after < 0) & (c * d < 0)
                                met[0, found], met[1, found] = i, leaf
                                met[2, found] = clean * (1 if after > 0 else -1)
                                shares[found] = before / (before - after)
                            found += 1
                while node & 1:
                    node >>= 1
                node += node > 0
    return found


@kernel
def _nearest(
    points: Array,
    headings: Array,
    boxes: Array,
    segments: Array,
    rows: Array,
    leaves: Array,
    fractions: Array,
    distances: Array,
) -> None:
    """Search outwards from the last point's leaf: that leaf, then the sibling of each ancestor."""
    best = 0
    for i in range(len(points)):
        hx, hy, hz, group = headings[i, 0], headings[i, 1], headings[i, 2], points[i, 3]
        against, least = math.sqrt(hx * hx + hy * hy + hz * hz), math.inf
        node = top = ancestor = best + len(segments)
        while top:
            squared = 0.0
            for axis in range(3):
                value = points[i, axis]
                squared += max(boxes[node, axis] - value, value - boxes[node, 4 + axis], 0.0) ** 2
            if (squared <= least * least) & (boxes[node, 3] <= group) & (boxes[node, 7] >= group):
                leaf = node - len(segments)
                if leaf < 0:
                    node *= 2
                    continue
                x, y, z = segments[leaf, 0], segments[leaf, 1], segments[leaf, 2]
                ex, ey, ez = segments[leaf, 4] - x, segments[leaf, 5] - y, segments[leaf, 6] - z
                px, py, pz = points[i, 0] - x, points[i, 1] - y, points[i, 2] - z
                length = ex * ex + ey * ey + ez * ez + 1e-300
                t = min(max((px * ex + py * ey + pz * ez) / length, 0.0), 1.0)
                distance = math.sqrt((px - t * ex) ** 2 + (py - t * ey) ** 2 + (pz - t * ez) ** 2)
                turn = against - (hx * ex + hy * ey + hz * ez) / math.sqrt(length)
                cost = distance + max(turn, 0.0) / 2
                if cost < least or (cost == least and rows[leaf] < rows[best]):
                    least, best, fractions[i], distances[i] = cost, leaf, t, distance
            while node != top and node & 1:
                node >>= 1
            if node == top:
                node = top = ancestor ^ 1
                ancestor >>= 1
            else:
                node += 1
        leaves[i] = best
