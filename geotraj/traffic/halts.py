"""Halts on the way, and how long others halt in the same spot."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from geotraj.core.kernels import Array
from geotraj.ground.packed import sum_by_line
from geotraj.tracks.simplify import kept_vertices
from geotraj.traffic.contacts import first_and_last
from geotraj.traffic.courses import owners_of
from geotraj.traffic.movement import Movement

SHORTEST = 180.0
"""Seconds. A shorter halt is a red light or a queue."""
SHARE_OF_TRIP = 0.1
"""A halt counts if it takes this share of its route's usual duration."""
UNUSUAL = 3.0
"""A halt is unusual if it lasts so many times as long as others do there."""
OTHERS = 0.05
"""Others halt in a spot if this share of the route's tracks do, but between these counts."""
FEWEST_OTHERS, MOST_OTHERS = 3, 20


class Halts(NamedTuple):
    """Each halt's track, the vertices from `first` to `last`, its mean place, and its times.

    A stop between trips belongs to the track that arrived, at its last vertex, or to none (-1).
    """

    track: Array
    first: Array
    last: Array
    points: Array
    start: Array
    end: Array

    @classmethod
    def of(cls, movement: Movement, radius: Array) -> "Halts":
        """The stops, and each while for which a track kept within its `radius`."""
        lines, seconds, stays = movement.lines, movement.seconds, movement.stays
        first, last = first_and_last(kept_vertices(lines, radius, "radial"))
        long = seconds[last] - seconds[first] >= SHORTEST / UNUSUAL
        first, last = first[long], last[long]
        arrival, bounds = lines.offsets[stays.arriving + 1] - 1, stays.lines.offsets
        centres = sum_by_line(stays.lines.points, bounds) / stays.lines.counts[:, None]
        return cls(
            np.append(owners_of(lines)[first], stays.arriving),
            np.append(first, arrival),
            np.append(last, arrival),
            np.concatenate([lines.points[(first + last + 1) // 2], centres]),
            np.append(seconds[first], stays.seconds[bounds[:-1]]),
            np.append(seconds[last], stays.seconds[bounds[1:] - 1]),
        )


class Waits(NamedTuple):
    """Where anyone halted and for how many seconds, longest first."""

    points: Array
    seconds: Array

    @classmethod
    def of(cls, points: Array, seconds: Array, cell: float) -> "Waits":
        """Only so many in each cell of a grid as can matter, so that a busy spot costs no more."""
        order = np.argsort(-seconds, kind="stable")
        cells = pd.DataFrame(np.floor(points[order] / cell))
        order = order[cells.groupby(list(cells.columns)).cumcount().to_numpy() <= MOST_OTHERS]
        return cls(points[order], seconds[order])

    def usual(self, points: Array, reach: Array, n_tracks: Array) -> Array:
        """The seconds for which others halt within reach of each of these halts; 0 if too few do."""
        from scipy.spatial import KDTree

        others = np.ceil(OTHERS * n_tracks).clip(FEWEST_OTHERS, MOST_OTHERS).astype(np.int64)
        near = KDTree(self.points).query_ball_point(points, reach, return_sorted=True)
        rows = [found[k] if k < len(found) else -1 for found, k in zip(near, others, strict=True)]
        return np.append(self.seconds, 0.0)[rows]
