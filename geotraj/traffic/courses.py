"""Lines to measure against: which one a point is by, how far along it, and how far off."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from geotraj.cluster.rows import units
from geotraj.core.kernels import Array
from geotraj.ground.packed import Lines
from geotraj.tracks.simplify import kept_vertices
from geotraj.tracks.walks import owners_of
from geotraj.traffic.positions import (
    LONG_STEP,
    divided,
)
from geotraj.traffic.search import Tree


class Placed(NamedTuple):
    """For each point: its line, metres along it and off it, and the cosine between their ways.

    `step` is the length of the line's segment there.
    """

    line: Array
    along: Array
    offset: Array
    agreement: Array
    step: Array


class Courses(NamedTuple):
    """Lines with an index of their segments. `along` is the metres to each vertex of its line.

    Each line is in a group. On the index's fourth axis groups lie further `apart` than any two
    points, so that it parts them first.
    """

    lines: Lines
    along: Array
    owners: Array
    firsts: Array
    groups: Array
    apart: float
    tree: Tree

    @classmethod
    def of(cls, lines: Lines, groups: Array) -> "Courses":
        """The courses of lines, of which at least one has some length."""
        if lines.ground.geod and lines.steps.max() > (longest := LONG_STEP * lines.ground.radius):
            lines, _ = divided(lines, np.ceil(np.roll(lines.steps, -1) / longest))
        owners, firsts = owners_of(lines.offsets), np.flatnonzero(lines.steps > 0) - 1
        spacing = 4 * np.abs(lines.points).max()
        ends = _four_axes(lines.points, groups[owners] * spacing)
        tree = Tree.of(ends[firsts], ends[firsts + 1])
        along = pd.Series(lines.steps).groupby(owners).cumsum().to_numpy()
        return cls(lines, along, owners, firsts, groups, spacing, tree)

    def place(self, points: Array, group: Array | int = 0, headings: Array | None = None) -> Placed:
        """Each point by the nearest line of its group.

        A part that runs against a point's heading counts as further by the heading's length.
        """
        ways = np.zeros((len(points), 4)) if headings is None else _four_axes(headings, 0.0)
        rows, fractions, chords = self.tree.nearest(_four_axes(points, group * self.apart), ways)
        first, lines = self.firsts[rows], self.lines
        along = self.along[first] + fractions * lines.steps[first + 1]
        if lines.ground.geod:
            diameter = 2 * lines.ground.radius
            chords = diameter * np.arcsin(np.minimum(chords / diameter, 1))
        agreement = np.zeros(len(points))
        if headings is not None:
            segments = lines.points.take(first + 1, axis=0) - lines.points.take(first, axis=0)
            agreement = np.einsum("ij,ij->i", units(segments), units(headings))
        return Placed(self.owners[first], along, chords, agreement, lines.steps[first + 1])

    def typical(self, values: Array) -> Array:
        """The median of the lines' values in each group."""
        return pd.Series(values).groupby(self.groups).median().to_numpy()


def headings_of(lines: Lines, slack: Array) -> Array:
    """The unit way of travel at each vertex, blind to moves within each line's `slack` metres."""
    kept = kept_vertices(lines, slack, "radial")
    marks, ends = np.flatnonzero(kept), np.zeros(len(kept), bool)
    ends[lines.offsets[1:][lines.counts > 0] - 1] = True
    ways = np.diff(lines.points.take(marks, axis=0), axis=0, append=lines.points[-1:])
    ways[ends[marks]] = ways[np.flatnonzero(ends[marks]) - 1]
    return units(ways).take(kept.cumsum() - 1, axis=0)


def _four_axes(points: Array, fourth: Array | float) -> Array:
    padded = np.zeros((len(points), 4))
    padded[:, : points.shape[1]], padded[:, 3] = points, fourth
    return padded
