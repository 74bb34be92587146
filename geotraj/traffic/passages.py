"""Lines cut into steps, and each passage of a track through a step."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from geotraj.cluster.rows import spanned
from geotraj.core.kernels import Array
from geotraj.ground.packed import Lines, offsets_of, unpack_lines
from geotraj.tracks.walks import owners_of
from geotraj.traffic.courses import Courses, Placed, headings_of
from geotraj.traffic.positions import (
    at,
    points_on,
    positions_along,
)

ALONG = 0.5
"""The cosine of the angle, 60°, within which a track runs a line's way."""
COVERED = 1 / 3
"""A passage covers at least this share of the step. Less is a track that crosses or just begins."""
MOST_PARTS = 8
"""A long move is cut in at most so many parts at a time, and only those near a line again."""


class Steps(NamedTuple):
    """Line i has the steps `starts[i]:starts[i + 1]`, each `size[i]` metres long but the last.

    A track is by that line within `reach[i]` metres.
    """

    courses: Courses
    size: Array
    reach: Array
    starts: Array

    @classmethod
    def of(cls, courses: Courses, size: Array, reach: Array) -> "Steps":
        """What is left at a line's end joins the step before, if it is under half a step."""
        counts = np.rint(courses.lines.lengths / size).clip(1).astype(np.int64)
        return cls(courses, size, reach, offsets_of(counts))

    def extents(self, steps: Array) -> tuple[Array, Array, Array]:
        """The line of each of these steps, and the metres along it at which they begin and end."""
        line = np.searchsorted(self.starts, steps, side="right") - 1
        begin, last = (
            (steps - self.starts[line]) * self.size[line],
            steps + 1 == self.starts[line + 1],
        )
        return (
            line,
            begin,
            np.where(last, self.courses.lines.lengths[line], begin + self.size[line]),
        )

    def shapes(self, steps: Array) -> Array:
        """A LineString for each of these steps, in the layer's coordinates."""
        lines, (line, begin, end) = self.courses.lines, self.extents(steps)
        first, last = positions_along(lines, line, begin), positions_along(lines, line, end)
        ends = np.floor(first).astype(np.int64), np.ceil(last).astype(np.int64) + 1
        counts = ends[1] - ends[0]
        positions = spanned(*ends).clip(first.repeat(counts), last.repeat(counts))
        xy, new = lines.xy[positions.astype(np.int64)], positions % 1 > 0
        xy[new] = lines.ground.from_metres(at(lines.points, positions[new]))
        return unpack_lines(xy, offsets_of(counts))


class Passages(NamedTuple):
    """Each one's step, the position on the tracks at which it begins, its speed and mean values."""

    step: Array
    position: Array
    means: list[Array]


@np.errstate(divide="ignore", invalid="ignore")
def passages(
    tracks: Lines, seconds: Array, values: Sequence[Array], groups: Array, steps: Steps
) -> Passages:
    """The passages of tracks along the lines of their group; a track of group -1 has none.

    Speed is a passage's metres over its seconds, so a halt counts in full. The `values` of the
    vertices are averaged by distance.
    """
    vertex, begin, share, placed = _pieces(tracks, groups, steps)
    line, size = placed.line, steps.size[placed.line]
    half = tracks.steps[vertex + 1] * share * placed.agreement / 2
    number = ((placed.along - half) / size).astype(np.int64)
    last = np.diff(steps.starts)[line] - 1
    number = np.minimum(number, last)
    over = (placed.along + half - (number + 1) * size) / (2 * half)
    split = np.flatnonzero((over > 0) & (number < last))
    beyond = share[split] * over[split]
    share[split] -= beyond
    step = np.append(number, number[split] + 1) + steps.starts[np.append(line, line[split])]
    vertex, begin = np.append(vertex, vertex[split]), np.append(begin, begin[split] + share[split])
    share = np.append(share, beyond)

    order = np.lexsort([begin, step])
    step, vertex, begin, share = step[order], vertex[order], begin[order], share[order]
    track, travelled = owners_of(tracks.offsets)[vertex], at(tracks.steps.cumsum(), begin)
    line, start, end = steps.extents(np.arange(steps.starts[-1]))
    again = np.diff(travelled, prepend=0) > 2 * (end - start)[step]
    heads = np.flatnonzero(
        again | (np.diff(step, prepend=-1) > 0) | (np.diff(track, prepend=0) != 0)
    )

    def total(parts: Array) -> Array:
        return np.add.reduceat(parts, heads)

    metres = tracks.steps[vertex + 1] * share
    means: list[Any] = [total(metres) / total((seconds[vertex + 1] - seconds[vertex]) * share)]
    for column in values:
        middles = at(column, begin + share / 2)
        known = np.isfinite(middles)
        means.append(total(np.where(known, middles * metres, 0)) / total(metres * known))
    kept = total(metres) >= COVERED * (end - start)[step[heads]]
    return Passages(step[heads[kept]], begin[heads[kept]], [mean[kept] for mean in means])


def _pieces(tracks: Lines, groups: Array, steps: Steps) -> tuple[Array, Array, Array, Placed]:
    """The tracks' moves that run along a line, in pieces of at most half a step.

    For each: the vertex before it, its position, its share of the move, and its middle's place.
    """
    courses, owners = steps.courses, owners_of(tracks.offsets)
    slack = courses.typical(np.minimum(steps.reach, steps.size) / 2)[groups]
    headings = headings_of(tracks, slack) * (4 * slack)[owners, None]
    vertex = np.flatnonzero((owners[1:] == owners[:-1]) & (groups[owners[1:]] >= 0))
    begin, share, done = vertex.astype(float), np.ones(len(vertex)), []
    parts: Array = (
        tracks.steps[vertex + 1] / courses.typical(steps.size / 2)[groups[owners[vertex]]]
    )
    while True:
        parts = np.ceil(parts).clip(1, MOST_PARTS).astype(np.int64)
        vertex, share = vertex.repeat(parts), (share / parts).repeat(parts)
        begin = begin.repeat(parts) + share * spanned(0 * parts, parts)
        metres, middles = tracks.steps[vertex + 1] * share, points_on(tracks, begin + share / 2)
        placed = courses.place(middles, groups[owners[vertex]], headings.take(vertex, axis=0))
        parts, reach = metres / (steps.size[placed.line] / 2), steps.reach[placed.line]
        within = (placed.along > 0) & (
            placed.along < courses.lines.lengths[placed.line] * (1 - 1e-9)
        )
        kept = (parts <= 1) & within & (placed.offset <= reach) & (placed.agreement > ALONG)
        done.append([values[kept] for values in (vertex, begin, share, *placed)])
        if not (long := (parts > 1) & (placed.offset <= reach + metres)).any():
            vertex, begin, share, *places = map(np.concatenate, zip(*done, strict=True))
            return vertex, begin, share, Placed(*places)
        vertex, begin, share, parts = vertex[long], begin[long], share[long], parts[long]
