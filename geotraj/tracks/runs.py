"""Trips or stops as runs of the input's rows, and the parts of them that lie in an area."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import shapely

from geotraj.cluster.rows import spanned
from geotraj.core.kernels import Array
from geotraj.ground.packed import offsets_of, sum_by_line
from geotraj.ground.space import Ground
from geotraj.tracks.areas import half_the_map, steps_touching
from geotraj.tracks.walks import Walks, dots, runs_of


class Runs(NamedTuple):
    """Run i has the next `counts[i]` vertices, each of which has a row and a time in seconds."""

    rows: Array
    seconds: Array
    counts: Array
    lengths: Array

    @classmethod
    def of(cls, walks: Walks, firsts: Array, lasts: Array) -> "Runs":
        """The runs of the walks' fixes from each first to each last."""
        fixes, counts = spanned(firsts, lasts + 1), lasts + 1 - firsts
        steps, offsets = walks.steps[fixes], offsets_of(counts)
        steps[offsets[:-1]] = 0
        return cls(walks.rows[fixes], walks.seconds[fixes], counts, sum_by_line(steps, offsets))

    @classmethod
    def joined(cls, parts: Sequence["Runs"]) -> "Runs":
        """The runs of all the parts."""
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    @property
    def offsets(self) -> Array:
        """Where each run begins among the vertices, and the last one ends."""
        return offsets_of(self.counts)

    @property
    def ends(self) -> tuple[Array, Array]:
        """The first and the last vertex of each run."""
        offsets = self.offsets
        return offsets[:-1], offsets[1:] - 1

    def take(self, runs: Array) -> "Runs":
        """These runs, in this order."""
        if np.array_equal(runs, np.arange(len(self.counts))):
            return self
        offsets = self.offsets
        vertices = spanned(offsets[runs], offsets[runs + 1])
        return Runs(
            self.rows[vertices], self.seconds[vertices], self.counts[runs], self.lengths[runs]
        )


class Border(NamedTuple):
    """The vertices that are no fixes but lie on the border of an area, and their coordinates."""

    vertices: Array
    coordinates: Array


def clipped(
    runs: Runs, coordinates: Array, area: shapely.Geometry, ground: Ground
) -> tuple[Runs, Border]:
    """Each part of a run that lies in the area. `coordinates` are x, y and any z of the vertices.

    A vertex on the border has the row of the nearer fix.
    """
    xy, begins = coordinates[:, :2], np.zeros(len(runs.rows), dtype=bool)
    begins[runs.offsets[:-1]] = True
    steps = steps_touching(xy, begins, np.array([area.boundary]), ground)[1]
    segments = shapely.linestrings(np.stack([xy[steps - 1], xy[steps]], axis=1))
    met, which = shapely.get_coordinates(
        shapely.intersection(segments, area.boundary), return_index=True
    )
    step, along = steps[which], xy[steps[which]] - xy[steps[which] - 1]
    share = dots(met - xy[step - 1], along) / np.maximum(dots(along, along), 1e-300)
    order = np.lexsort((share, step))
    order = order[(share[order] > 0) & (share[order] < 1)]
    step, share, met = step[order], share[order], met[order]

    made = coordinates[step - 1] + (coordinates[step] - coordinates[step - 1]) * share[:, None]
    made[:, :2] = met
    times = runs.seconds[step - 1] + (runs.seconds[step] - runs.seconds[step - 1]) * share
    rows = np.insert(runs.rows, step, runs.rows[step - (share < 0.5)])
    seconds, begins = np.insert(runs.seconds, step, times), np.insert(begins, step, False)
    coordinates = np.insert(coordinates, step, made, axis=0)
    is_made = np.insert(np.zeros(len(xy), dtype=bool), step, True)

    xy, middles = coordinates[:, :2], (coordinates[1:, :2] + coordinates[:-1, :2]) / 2
    round_the_back = np.abs(np.diff(xy[:, 0])) > half_the_map(ground)
    middles[round_the_back] = xy[1:][round_the_back]
    inside = ~begins
    inside[1:] &= shapely.intersects_xy(area, *middles.T)
    firsts, lasts = runs_of(inside)
    kept, counts = spanned(firsts, lasts + 1), lasts + 1 - firsts
    offsets, on_border = offsets_of(counts), np.flatnonzero(is_made[kept])
    lengths = sum_by_line(ground.steps(ground.to_metres(xy[kept]), offsets), offsets)
    parts = Runs(rows[kept], seconds[kept], counts, lengths)
    return parts, Border(on_border, coordinates[kept[on_border]])
