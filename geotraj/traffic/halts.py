"""Halts on the way, and how long others halt in the same spot."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from geotraj.core.kernels import Array
from geotraj.ground.packed import sum_by_line
from geotraj.tracks.simplify import kept_vertices
from geotraj.tracks.walks import owners_of, pairs_within
from geotraj.traffic.positions import (
    first_and_last,
)
from geotraj.traffic.travel import Travel

SHORTEST = 180.0
"""Seconds. A shorter halt is a red light or a queue."""
SHARE_OF_TRIP = 0.1
"""A halt counts if it takes this share of its route's usual duration."""
UNUSUAL = 3.0
"""A halt is unusual if it lasts so many times as long as others do there."""
OTHERS = 0.05
"""Others halt in a spot if this share of the route's tracks do, but between these counts."""
FEWEST_OTHERS, MOST_OTHERS = 3, 20
UNHEARD = 900.0
"""Seconds. A stop's longest silence counts for this, and as much again as the rest of the stop:
a vehicle that was switched off overnight did not wait in the street."""


class Halts(NamedTuple):
    """Each halt's track, the vertices from `first` to `last`, its mean place, and its times.

    `heard` is the seconds for which its fixes bear it out.
    A stop between trips belongs to the track that arrived, at its last vertex, or to none (-1).
    """

    track: Array
    first: Array
    last: Array
    points: Array
    start: Array
    end: Array
    heard: Array

    @classmethod
    def of(cls, travel: Travel, radius: Array) -> "Halts":
        """The stops, and each while for which a track kept within its `radius`."""
        lines, seconds, stays = travel.lines, travel.seconds, travel.stays
        first, last = first_and_last(kept_vertices(lines, radius, "radial"))
        long = seconds[last] - seconds[first] >= SHORTEST / UNUSUAL
        first, last = first[long], last[long]
        arrival, bounds = lines.offsets[stays.arriving + 1] - 1, stays.lines.offsets
        centres = sum_by_line(stays.lines.points, bounds) / stays.lines.counts[:, None]
        points = np.concatenate([lines.points[(first + last + 1) // 2], centres])
        start = np.append(seconds[first], stays.seconds[bounds[:-1]])
        end = np.append(seconds[last], stays.seconds[bounds[1:] - 1])
        waits = np.diff(stays.seconds, prepend=0.0)
        waits[bounds[:-1]] = 0
        silence = np.append(0 * first, np.maximum.reduceat(waits, bounds[:-1]))
        return cls(
            np.append(owners_of(lines.offsets)[first], stays.arriving),
            np.append(first, arrival),
            np.append(last, arrival),
            np.pad(points, [(0, 0), (0, 3 - points.shape[1])]),
            start,
            end,
            np.minimum(end - start, 2 * (end - start - silence) + UNHEARD),
        )

    def take(self, rows: Array) -> "Halts":
        return Halts(*(values[rows] for values in self))


class Waits(NamedTuple):
    """Where anyone halted, from when and until when, longest first."""

    points: Array
    start: Array
    end: Array

    @classmethod
    def of(cls, points: Array, start: Array, end: Array, cell: float) -> "Waits":
        """Only the longest in each cell of a grid, so that a busy spot costs no more."""
        order = np.lexsort([start, start - end])
        cells = pd.DataFrame(np.floor(points[order] / cell))
        order = order[cells.groupby(list(cells.columns)).cumcount().to_numpy() <= 2 * MOST_OTHERS]
        return cls(points[order], start[order], end[order])

    def usual(self, halts: Halts, reach: Array, n_tracks: Array) -> Array:
        """The seconds for which others halt within reach of each halt; 0 where too few do.

        Those that came to a halt while it lasted may be its queue, and show nothing.
        """
        halt, wait = pairs_within(halts.points, reach, self.points)
        other = (self.start[wait] < halts.start[halt]) | (self.start[wait] > halts.end[halt])
        halt, wait = halt[other], wait[other]
        needed = np.ceil(OTHERS * n_tracks).clip(FEWEST_OTHERS, MOST_OTHERS)
        last = np.arange(1, len(halt) + 1) - halt.searchsorted(halt) == needed[halt]
        return np.bincount(halt[last], (self.end - self.start)[wait[last]], len(reach))
