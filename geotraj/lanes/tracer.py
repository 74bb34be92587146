"""The kernels of `tracing` bound to some paths, with the claims and the room that they work in."""

from collections.abc import Callable
from itertools import chain

import numpy as np

from geotraj.cluster.rows import norms, spaced, spanned, units
from geotraj.core.kernels import Array, Result, in_threads, n_threads
from geotraj.lanes import tracing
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
MOST_SEEN = 1 << 18
"""The crossings of one section that judge a seed or may join a cohort."""
VERTICES_PER_THREAD = 100_000
"""With fewer, a line is traced too soon to be worth waking another thread."""


class _Room:
    """The arrays that one thread's kernels work in."""

    def __init__(self, paths: Paths) -> None:
        self.queue = np.zeros(len(paths.boxes) + len(paths.points) + 2, np.int64)
        self.index = paths.boxes, paths.children, paths.n_leaves, self.queue
        self.found, self.values = np.empty((MOST_SEEN, 3)), np.empty(MOST_SEEN)
        self.cohort, self.line = np.empty(tracing.ROOM + 1), np.empty((MOST_SECTIONS, 4))


class Tracer:
    """For each segment, `claims` holds the fractions between which it is on a lane, `judged` the
    widest spread at which a seed lay by it, and `traced` the widest at which a line did."""

    def __init__(self, paths: Paths, min_tracks: int, fixed: bool) -> None:
        self.paths, self.min_tracks, self.fixed = paths, min_tracks, fixed
        self.claims = np.tile(np.array([2, -1], np.float32), (len(paths.points), 1))
        self.n_claims, self.hints = 0, [np.empty(0)]
        self.judged, self.traced = np.zeros((2, len(paths.points)), np.float32)
        self._ways = paths.points, paths.gap, paths.sag, self.claims
        n_rooms = min(n_threads(), 1 + len(paths.points) // VERTICES_PER_THREAD)
        self._rooms = [_Room(paths) for _ in range(n_rooms)]

    def are_free(self, positions: Array) -> Array:
        """Which positions are on no lane."""
        segments = positions.astype(np.int64)
        claims, fractions = self.claims.take(segments, axis=0), positions - segments
        return (fractions < claims[:, 0]) | (fractions > claims[:, 1])

    def claim(self, low: Array, high: Array) -> None:
        """Mark the paths between each pair of positions as on a lane."""
        self.n_claims += 1
        first, last = low.astype(np.int64), high.astype(np.int64)
        whole = spanned(first + 1, np.maximum(first + 1, last))
        self.claims.view(np.complex64)[whole, 0] = -1 + 2j  # As one number, a pair is set sooner.
        for segment in first, last:
            np.minimum.at(self.claims[:, 0], segment, np.float32(low - segment - 1e-6))
            np.maximum.at(self.claims[:, 1], segment, np.float32(high - segment + 1e-6))

    def hint(self, line: Array, beside: Array) -> None:
        """Note where another lane is likely: against a new line, and at the positions beside it."""
        position, offset, section = self.crossings(line[::-1], spaced(len(line), HINTS))[0]
        order = np.lexsort((np.abs(offset), section))
        self.hints += [some[spaced(len(some), 2 * HINTS)] for some in (position[order], beside)]

    def judge(self, seeds: Array, spread: float) -> tuple[Array, Array, int]:
        """For seeds, a frame and the free tracks inside its edge, if any; and the boxes opened."""
        paths, segments = self.paths, seeds.astype(np.int64)
        before, after = paths.points[segments], paths.points[segments + 1]
        centres = units(before + (after - before) * (seeds - segments)[:, None])
        frames = _frames(centres * norms(before)[:, None], after - before)
        scores = np.zeros(len(seeds), np.int64)

        def judge(room: _Room, some: slice) -> int:
            room.queue[0] = 0
            tracing.judge_seeds(
                self._ways, room.index, self.judged, seeds[some], frames[some], spread,
                self.min_tracks, room.found[:MOST_SEEN], room.values, scores[some],
            )  # fmt: skip
            return int(room.queue[0])

        return frames, scores, sum(self._shared_out(judge, len(seeds)))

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
        def follow(room: _Room, some: slice) -> list[tuple[Array, bool]]:
            halves = []
            for sign in [-1, 1][some]:
                n = tracing.follow(
                    self._ways, room.index, frame.copy(), spread, widest, self.fixed, sign,
                    self.min_tracks, room.found[:MOST_SEEN], room.cohort, room.values, room.line,
                )  # fmt: skip
                halves.append((room.line[: abs(n)].copy(), n < 0))
            return halves

        (behind, came_round), (ahead, _) = chain(*self._shared_out(follow, 2))
        if came_round and _is_ring(behind):
            return _smoothed(behind[::-1])
        return _smoothed(np.concatenate([behind[:0:-1], ahead]))

    def crossings(self, line: Array, rows: Array | slice = slice(None)) -> tuple[Crossings, Array]:
        """Where tracks cross a line's sections forwards, within LOOK spreads, and their cosines."""
        frames, reaches = _frames_along(line)[rows], LOOK * line[rows, 3]

        def cross(room: _Room, some: slice) -> list[Array]:
            sections = np.arange(some.start, some.stop)
            ends = np.zeros(len(sections) + 1, np.int64)
            asked = self.paths.points, room.index, frames[some], reaches[some]
            cross_all(*asked, room.found, ends)
            if ends[-1] > len(room.found):
                room.found = np.empty((2 * ends[-1], 3))
                cross_all(*asked, room.found, ends)
            return [*room.found[: ends[-1]].T, sections.repeat(ends[1:] - ends[:-1])]

        parts = self._shared_out(cross, len(frames), HINTS)
        position, offset, cosine, section = map(np.concatenate, zip(*parts, strict=True))
        return Crossings(position, offset, section), cosine

    def _shared_out(
        self, work: Callable[[_Room, slice], Result], n: int, fewest: int = 1
    ) -> list[Result]:
        """The results of `work` on consecutive parts of n items, a thread and a room to each."""
        k = min(len(self._rooms), n // fewest)
        if k <= 1:
            return [work(self._rooms[0], slice(0, n))]
        return in_threads(
            lambda i: work(self._rooms[i], slice(i * n // k, (i + 1) * n // k)), range(k)
        )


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
