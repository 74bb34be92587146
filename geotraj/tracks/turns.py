"""The turn rule: where a mover goes back the way that it came."""

from typing import NamedTuple

import numpy as np

from geotraj.cluster.rows import norms
from geotraj.core.kernels import Array, kernel
from geotraj.ground.packed import sum_by_line
from geotraj.tracks.habits import Habits, milestones
from geotraj.tracks.walks import Walks, apart, best_of, offsets_at, quantiles, sample

TURN = 0.7
"""The least `turn` of a mover that turns round: back within 35° of the way that it came."""


class Path(NamedTuple):
    """The walks thinned to nodes half their `blur` apart, so that stays and jitter take no room.

    Leg i has the nodes legs[i]:legs[i + 1]. For each node, `along` is its metres into the leg,
    `came` and `goes` are the nodes about a
    horizon before and after it, and `turn` is the share of the way to them that the direct way
    between them saves: 0 straight on, 0.29 round a corner, 1 out and back, however the way
    winds. It is 0 too where either is near, as when the mover mills about.
    """

    fixes: Array
    points: Array
    legs: Array
    along: Array
    came: Array
    goes: Array
    turn: Array
    horizons: Array

    @classmethod
    def of(cls, walks: Walks, legs: Array, habits: Habits) -> "Path":
        """The path of the walks, which is broken at the offsets `legs`."""
        owners = walks.owners(legs[:-1])
        fixes = milestones(walks, legs, habits.blur[owners] / 2)[0]
        points, n = walks.points.take(fixes, axis=0), len(fixes)
        legs, (came, goes) = fixes.searchsorted(legs), np.empty((2, n), np.int32)
        # The median distance from its centre is a quarter of a line's length, whatever else it did.
        some, offsets = sample(legs)
        centres = sum_by_line(points.take(some, axis=0), offsets) / np.diff(offsets)[:, None]
        away = norms(points.take(some, axis=0) - centres.repeat(np.diff(offsets), axis=0))
        horizons = np.minimum(habits.horizon[owners], 1.5 * quantiles(offsets, away, 0.5)[0])
        horizons = np.maximum(horizons, 3 * habits.radius[owners])
        along, turn = np.empty(n), np.zeros(n, np.float32)
        _measure(points, legs, horizons, along, came, goes, turn)
        return cls(fixes, points, legs, along, came, goes, turn, horizons)

    def tips(self) -> Array:
        """The node at the tip of each turn."""
        nodes = np.flatnonzero(self.turn >= TURN)
        return nodes[best_of(offsets_at(np.diff(nodes, prepend=-2) > 1), self.turn[nodes])]


@kernel
def _measure(
    points: Array, legs: Array, horizons: Array, along: Array, came: Array, goes: Array, turn: Array
) -> None:
    """Write `along`, `came`, `goes` and `turn` of each node."""
    for leg in range(len(horizons)):
        first, last, horizon = legs[leg], legs[leg + 1] - 1, horizons[leg]
        along[first] = 0
        for node in range(first + 1, last + 1):
            along[node] = along[node - 1] + apart(points, node - 1, node)
        before = after = first
        for node in range(first, last + 1):
            while before < node and along[node] - along[before + 1] >= horizon:
                before += 1
            while after < last and along[after] - along[node] < horizon:
                after += 1
            came[node], goes[node] = before, after
            if before < node < after:
                # The ends are taken at the horizon itself, within the steps that cross it.
                a = (along[node] - horizon - along[before]) / (along[before + 1] - along[before])
                b = (along[after] - horizon - along[node]) / (along[after] - along[after - 1])
                a, b = max(a, 0.0), b if b > 0 else 0.0
                inward = outward = direct = 0.0
                for axis in range(3):
                    start = points[before, axis] * (1 - a) + points[before + 1, axis] * a
                    end = points[after, axis] * (1 - b) + points[after - 1, axis] * b
                    inward += (start - points[node, axis]) ** 2
                    outward += (end - points[node, axis]) ** 2
                    direct += (end - start) ** 2
                if min(inward, outward) > (horizon / 3) ** 2:
                    turn[node] = 1 - direct**0.5 / (inward**0.5 + outward**0.5)
