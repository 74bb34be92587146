"""The fleet's vote: the spots at which movers stop or turn, and which ways through each end a trip.

Movers meet only in two small tables of whole numbers, which add up over batches and partitions in
any order: `Sightings`, counted in the cells of a grid, and `Tally`, counted by spot and way.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from geotraj.cluster.rows import norms, spanned
from geotraj.core.kernels import Array, inlined, kernel
from geotraj.tracks.turns import Path
from geotraj.tracks.walks import dots, pairs_within

HALT, DOUBT, TURN, AGAIN, END = KINDS = range(5)
"""The kinds of sighting: a mover stood; it made a stop that may have been a hold-up; it turned
round; it did so where it had before; its record begins or ends."""
CELLS = 3
"""The cells of the grid to a sighting's radius."""
LEAST_HALTS = 3
"""Fewer at one spot may be chance."""
TIGHT = 0.7
"""Of the sightings within twice its radius, a place holds this share, and a mere way half."""
AROUND = 16
"""In radii: two horizons."""
SECTORS = 16
"""Like passes come from, and go to, the same or the next of so many points of the compass."""
BLOCK = 16
"""The steps of a path that share one look at the index."""


class Counts(NamedTuple):
    """Rows of whole numbers, each with its counts; `keys` are sorted and distinct."""

    keys: Array
    counts: Array

    @classmethod
    def of(cls, keys: Array, counts: Array) -> "Counts":
        """The sum of the counts for each distinct row of keys."""
        order = np.lexsort(keys.T[::-1])
        keys, counts = keys[order], counts[order].astype(np.int64)
        firsts = np.flatnonzero(np.diff(keys, axis=0, prepend=keys[:1] - 1).any(axis=1))
        return cls(keys[firsts], np.add.reduceat(counts, firsts))

    @classmethod
    def merged(cls, parts: Sequence["Counts"]) -> "Counts":
        """The sum of several."""
        return cls.of(*map(np.concatenate, zip(*parts, strict=True)))


def sightings(points: Array, radii: Array, kinds: Array) -> Counts:
    """Sightings of each kind, by their radius (in quarter octaves) and their cell."""
    levels = np.rint(4 * np.log2(radii))
    cells = np.floor(points * (CELLS / 2 ** (levels / 4))[:, None] + 0.5)
    return Counts.of(np.column_stack([levels, cells]).astype(np.int64), np.eye(len(KINDS))[kinds])


class Spots(NamedTuple):
    """Where sightings are densest. Movers stand at a spot, or turn there, more than by chance."""

    points: Array
    stand: Array
    turn: Array

    @classmethod
    def of(cls, seen: Counts) -> "Spots":
        """The peaks of the halts, and those of the turns."""
        radii = 2 ** (seen.keys[:, 0] / 4)
        points = seen.keys[:, 1:] * (radii / CELLS)[:, None]
        stood, _, within, around = _peaks(points, radii, seen.counts, HALT)
        n = within[:, HALT]
        stand = (n >= LEAST_HALTS) & (n >= TIGHT * around[:, HALT])
        wanted = stand | (around[:, DOUBT] > 0)
        stood, stand = stood[wanted], stand[wanted]

        turned, radii, within, around = _peaks(points, radii, seen.counts, TURN)
        habitual = (3 * within[:, AGAIN] >= within[:, TURN]) & (within[:, AGAIN] >= LEAST_HALTS)
        n = within[:, TURN] + within[:, END] / 2
        tight = habitual | (n >= 2) & (n >= TIGHT * around[:, TURN])
        # Among many turns at random, a few fall together. Most of those around must be shared.
        spot, other = pairs_within(turned, AROUND * radii, turned)
        shared, every = (np.bincount(spot, weights[other]) for weights in (n * tight, n))
        turned = turned[habitual | tight & (shared >= np.where(n > 2, 2 / 3, 1) * every)]
        is_turn = np.arange(len(stood) + len(turned)) >= len(stood)
        return cls(np.vstack([stood, turned]), np.append(stand, ~is_turn[len(stood) :]), is_turn)


def _peaks(
    points: Array, radii: Array, counts: Array, kind: int
) -> tuple[Array, Array, Array, Array]:
    """The centre and radius of each peak of one kind, and all counts within one radius, and two."""
    used = counts[:, kind] > 0
    own, weights, radii = points[used], counts[used, kind], radii[used]
    cell, other = pairs_within(own, radii, own)
    density = np.bincount(cell, weights[other])
    rank = np.argsort(np.argsort(density, kind="stable"))
    peaks = np.bincount(cell, rank[other] > rank[cell]) == 0
    centres = _sums(cell, own[other] * weights[other, None], len(own)) / density[:, None]
    centres, radii = centres[peaks], radii[peaks]
    peak, cell = pairs_within(centres, 2 * radii, points)
    within = norms(centres[peak] - points[cell]) <= radii[peak]
    around = _sums(peak, counts[cell], len(radii))
    return centres, radii, _sums(peak[within], counts[cell[within]], len(radii)), around


def _sums(groups: Array, rows: Array, n: int) -> Array:
    return np.column_stack([np.bincount(groups, column, n) for column in rows.T])


class Passes(NamedTuple):
    """Each time that a path comes near a spot.

    `before` and `after` are the nodes on either side of the pass, `nearest` is the one nearest to
    the spot, and `way` numbers the spot with the directions in which the path came and went.
    """

    spot: Array
    before: Array
    after: Array
    nearest: Array
    way: Array

    @classmethod
    def of(cls, path: Path, radii: Array, spots: Array, on_globe: bool) -> "Passes":
        """The passes within a radius, one for each leg of the path, of the `spots`."""
        firsts, lasts = path.legs[:-1], path.legs[1:] - 1
        n_blocks = -((firsts - lasts) // BLOCK)
        leg = np.repeat(np.arange(len(firsts)), n_blocks)
        starts = firsts[leg] + BLOCK * spanned(0 * n_blocks, n_blocks)
        blocks = np.column_stack([starts, np.minimum(starts + BLOCK, lasts[leg]), lasts[leg]])
        ends = path.points.take(blocks[:, 1], axis=0)
        least = np.minimum(np.minimum.reduceat(path.points, starts), ends)
        most = np.maximum(np.maximum.reduceat(path.points, starts), ends)
        block, spot = pairs_within((least + most) / 2, norms(most - least) / 2 + radii[leg], spots)
        found = np.empty((BLOCK * len(block), 4), np.int32)
        n = _find_passes(path.points, blocks, radii[leg], spots, block, spot, found)
        spot, before, after, nearest = found[:n].T.copy()

        centres = spots.take(spot, axis=0)
        east = np.cross([0.0, 0, 1], spots) if on_globe else np.tile([1.0, 0, 0], (len(spots), 1))
        north = np.cross(spots / norms(spots)[:, None] if on_globe else [0.0, 0, 1], east)
        east, north, way = east.take(spot, axis=0), north.take(spot, axis=0), spot.astype(np.int64)
        for nodes in path.came, path.goes:
            towards = path.points.take(nodes[nearest], axis=0) - centres
            angle = np.arctan2(dots(towards, east), dots(towards, north))
            way = way * SECTORS + np.floor(angle * (SECTORS / 2 / np.pi)).astype(np.int64) % SECTORS
        return cls(spot, before, after, nearest, way)


def tally(ways: Array, ballots: Array) -> Counts:
    """For each way, the sum of each column of the ballots."""
    distinct, which = np.unique(ways, return_inverse=True)
    return Counts(distinct[:, None], _sums(which, ballots, len(distinct)).astype(np.int64))


class Verdicts(NamedTuple):
    """For each way that was taken: how many passes are like it, and their mean ballot."""

    ways: Array
    n_like: Array
    means: Array

    @classmethod
    def of(cls, votes: Counts) -> "Verdicts":
        """The first column of the counts is that of the passes."""
        ways, counts = votes.keys[:, 0], votes.counts
        spot, came, goes = ways // SECTORS**2, ways // SECTORS, ways
        like = np.zeros_like(counts)
        for left, right in np.ndindex(3, 3):
            other = (spot * SECTORS + (came + left - 1) % SECTORS) * SECTORS
            other += (goes + right - 1) % SECTORS
            found = ways.searchsorted(other) % max(len(ways), 1)
            like += counts[found] * (ways[found] == other)[:, None]
        return cls(ways, like[:, 0], like[:, 1:] / like[:, :1])


@inlined
def _squared(points: Array, node: int, spots: Array, spot: int) -> float:
    squared = 0.0
    for axis in range(3):
        squared += (points[node, axis] - spots[spot, axis]) ** 2
    return squared


@kernel
def _find_passes(
    points: Array, blocks: Array, radii: Array, spots: Array, near: Array, to: Array, out: Array
) -> int:
    """Write a row each time that a leg enters a spot's circle and leaves it; count them.

    Block `near[i]` is near the spot `to[i]`. A row of `blocks` has its ends, then its leg's last.
    """
    n = 0
    for pair in range(len(near)):
        block, spot = near[pair], to[pair]
        reach, last = radii[block] ** 2, blocks[block, 2]
        ahead = _squared(points, blocks[block, 0], spots, spot)
        for node in range(blocks[block, 0], blocks[block, 1]):
            here, ahead = ahead, _squared(points, node + 1, spots, spot)
            step = _squared(points, node, points, node + 1)
            foot = min(max((here - ahead + step) / (2 * step + 1e-300), 0.0), 1.0)
            least = here - foot * (here - ahead + step) + foot * foot * step
            if least <= reach < here:
                nearest, after, least = node, node, here
                while after < last:
                    after += 1
                    squared = _squared(points, after, spots, spot)
                    if squared < least:
                        nearest, least = after, squared
                    if squared > reach:
                        out[n, 0], out[n, 1], out[n, 2], out[n, 3] = spot, node, after, nearest
                        n += 1
                        break
    return n
