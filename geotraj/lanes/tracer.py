"""The kernels of `tracing` bound to some paths, with the claims and the room that they work in."""

import numpy as np

from geotraj.cluster.rows import spaced
from geotraj.core.kernels import Array
from geotraj.lanes import tracing
from geotraj.lanes.globe import norms, ranges, units
from geotraj.lanes.paths import Paths
from geotraj.lanes.survey import LOOK, Crossings
from geotraj.lanes.walking import cross_all

MOST_SECTIONS = 2048
"""Each way from a seed. A longer lane is traced as several strands, which then join."""
FEWEST_SECTIONS = 32
"""A shorter line gets more sections in between, or it would miss tracks as short as its steps."""
HINTS = 8
"""The sections of each new line at which traffic the other way is noted."""
PREMATURE = 3.5
"""A line that is mostly so many times as wide as its seed is left to a wider seed."""
GROWTH = 12.0
"""A line ends where it is so many times as wide as its seed. Narrower lanes come first there."""


class Tracer:
    """For each segment, `claims` holds the fractions between which it is on a lane, `judged` the
    widest spread at which a seed lay by it, and `traced` the widest at which a line did."""

    def __init__(self, paths: Paths, min_tracks: int, fixed: bool) -> None:
        self.paths, self.min_tracks, self.fixed = paths, min_tracks, fixed
        self.claims = np.tile(np.array([2, -1], np.float32), (len(paths.points), 1))
        self.n_claims, self.hints = 0, [np.empty(0)]
        self.judged, self.traced = np.zeros((2, len(paths.points)), np.float32)
        self._ways = paths.points, paths.gap, paths.sag, self.claims
        self._index = paths.boxes, paths.children, paths.n_leaves, np.zeros(256, np.int64)
        self._found, self._values = np.empty((1 << 16, 3)), np.empty(1 << 16)
        self._cohort, self._line = np.empty(tracing.ROOM + 1), np.empty((MOST_SECTIONS, 4))

    def are_free(self, positions: Array) -> Array:
        """Which positions are on no lane."""
        segments = positions.astype(np.int64)
        claims, fractions = self.claims.take(segments, axis=0), positions - segments
        return (fractions < claims[:, 0]) | (fractions > claims[:, 1])

    def claim(self, low: Array, high: Array) -> None:
        """Mark the paths between each pair of positions as on a lane."""
        self.n_claims += 1
        first, last = low.astype(np.int64), high.astype(np.int64)
        self.claims[ranges(first + 1, np.maximum(last - first - 1, 0))[0]] = -1, 2
        for segment in first, last:
            np.minimum.at(self.claims[:, 0], segment, np.float32(low - segment - 1e-6))
            np.maximum.at(self.claims[:, 1], segment, np.float32(high - segment + 1e-6))

    def hint(self, line: Array, others: Crossings) -> None:
        """Note where more lanes are likely: against a new line, and among what it left free."""
        opposite = self.crossings(line[::-1], spaced(len(line), HINTS))[0]
        for position, offset, section in opposite, others:
            order = np.lexsort((np.abs(offset), section))
            self.hints.append(position[order[spaced(len(order), 2 * HINTS)]])

    def judge(self, seeds: Array, spread: float) -> tuple[Array, Array, int]:
        """For seeds, a frame and the free tracks inside its edge, if any; and the boxes opened."""
        paths, segments, stack = self.paths, seeds.astype(np.int64), self._index[3]
        before, after = paths.points[segments], paths.points[segments + 1]
        centres = units(before + (after - before) * (seeds - segments)[:, None])
        frames = _frames(centres * norms(before)[:, None], after - before)
        scores, stack[-1] = np.zeros(len(seeds), np.int64), 0
        tracing.judge_seeds(
            self._ways, self._index, self.judged, seeds, frames, spread, self.min_tracks,
            self._found, self._values, scores,
        )  # fmt: skip
        return frames, scores, int(stack[-1])

    def line_through(self, frame: Array, spread: float) -> Array:
        """The centre and the spread of each section, behind the frame and ahead of it."""
        line = self._both_ways(frame, spread, GROWTH * spread)
        middle = np.argsort(line[:, 3])[len(line) // 2]
        if len(line) <= 3 or line[middle, 3] > PREMATURE * spread:
            return line[:1]
        if line[middle, 3] > 1.5 * spread:  # Begin again, or it would be pinched at the seed.
            line = self._both_ways(_frames_along(line)[middle], line[middle, 3], GROWTH * spread)
        if len(line) <= 3:
            return line[:1]
        if len(line) >= FEWEST_SECTIONS:
            return line
        rows = np.linspace(0, len(line) - 1, (len(line) - 1) * -(-FEWEST_SECTIONS // len(line)) + 1)
        return _smoothed(np.column_stack([np.interp(rows, range(len(line)), x) for x in line.T]))

    def _both_ways(self, frame: Array, spread: float, widest: float) -> Array:
        halves = []
        for sign in -1, 1:
            n = tracing.follow(
                self._ways, self._index, frame.copy(), spread, widest, self.fixed, sign,
                self.min_tracks, self._found, self._cohort, self._values, self._line,
            )  # fmt: skip
            halves.append(self._line[: abs(n)].copy())
            if n < 0 and sign < 0 and _is_ring(halves[0]):
                return _smoothed(halves[0][::-1])
        return _smoothed(np.concatenate([halves[0][:0:-1], halves[1]]))

    def crossings(self, line: Array, rows: Array | slice = slice(None)) -> tuple[Crossings, Array]:
        """Where tracks cross a line's sections forwards, within LOOK spreads, and their cosines."""
        frames, reaches = _frames_along(line)[rows], LOOK * line[rows, 3]
        ends = np.zeros(len(frames) + 1, np.int64)
        cross_all(self.paths.points, self._index, frames, reaches, self._found, ends)
        if ends[-1] > len(self._found):
            self._found, self._values = np.empty((2 * ends[-1], 3)), np.empty(2 * ends[-1])
            return self.crossings(line, rows)
        position, offset, cosine = self._found[: ends[-1]].T
        section = np.arange(len(frames)).repeat(ends[1:] - ends[:-1])
        rows = np.flatnonzero(cosine > tracing.FORWARDS)
        return Crossings(position, offset, section).take(rows), cosine[rows]


def _frames_along(line: Array) -> Array:
    """The frame of each section of a line."""
    padded = np.concatenate([line[:1], line, line[-1:]])[:, :3]
    return _frames(line[:, :3], padded[2:] - padded[:-2])


def _frames(centres: Array, headings: Array) -> Array:
    frames, up = np.empty((len(centres), 3, 3)), units(centres)
    ahead = units(headings - up * (headings * up).sum(axis=1, keepdims=True))
    frames[:, 0], frames[:, 1] = centres, ahead
    frames[:, 2] = up[:, [1, 2, 0]] * ahead[:, [2, 0, 1]] - up[:, [2, 0, 1]] * ahead[:, [1, 2, 0]]
    return frames


def _is_ring(line: Array) -> bool:
    """Whether a line that came round to itself did so at its start."""
    return bool(norms(line[-1, :3] - line[0, :3]) < 2 * tracing.LONGEST_STRIDE * line[-1, 3])


def _smoothed(line: Array) -> Array:
    """Each inner row moved a third of the way to the line between its neighbours."""
    steps = norms(line[1:, :3] - line[:-1, :3])[:, None]
    between = (line[:-2] * steps[1:] + line[2:] * steps[:-1]) / (steps[1:] + steps[:-1])
    line[1:-1] += (between - line[1:-1]) / 3
    return line
