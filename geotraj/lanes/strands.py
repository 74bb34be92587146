"""Strands: centre lines that follow the majority's way through junctions, and the tracks on them.

They are traced from the narrowest to the widest and the busiest first. Each claims its tracks.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from geotraj.core.kernels import Array, plain
from geotraj.core.progress import report
from geotraj.lanes import tracing
from geotraj.lanes.axis import STAY
from geotraj.lanes.globe import distances_along, norms, ranges, units
from geotraj.lanes.paths import Paths
from geotraj.lanes.tracing import GOLDEN, LIKE_HEADED, REACH

SHORTEST = 8.0
"""In spreads: the least length of a strand, and of the stay of a track that bears it out."""
WHOLE = 0.6
"""A track too short for that bears a strand out if this share of it is on the strand."""
WIDENING = 2.0
"""The most that all the traffic may widen the spread that a cohort found."""
DEBUG=False
DETOUR = 3.0
"""A track that takes so many times the way from one section to the next has left in between."""
MAJORITY = 0.5
"""Of all that cross a section forwards, this share must be tracks that stay."""
CLEAR_EDGE = 0.85
"""The share of what is within reach that the spread holds, where little else passes."""
FEWEST_SEEDS, VERTICES_PER_SEED = 1024, 200
"""A width is given up after so many seeds in vain: the first, or one for so many vertices."""
WORK_PER_SEED = 20
"""A seed whose section has more crossings than this counts as several."""
MOST_SECTIONS = 2048
"""Each way from a seed. A longer lane is traced as several strands, which then join."""
PIECE = 4
"""A stay is kept as pieces of so many sections, within which a track goes along evenly."""


class Strand(NamedTuple):
    """The centre and the spread at each section, and the stays of tracks along them."""

    line: Array
    stays: Array


def find_strands(paths: Paths, min_tracks: int, spread: float | None) -> list[Strand]:
    """All strands, at the given spread or else each at its own."""
    tracer, strands = _Tracer(paths, min_tracks, spread is not None), []
    ladder = _ladder(paths) if spread is None else [spread]
    for done, rung in enumerate(ladder):
        report(done / len(ladder), "Tracing lanes")
        strands += tracer.strands_at(rung)
    report(1.0, "Tracing lanes")
    return strands


def _ladder(paths: Paths) -> list[float]:
    """Spreads that double, from what the fixes can resolve to what the tracks can fill."""
    every = max(1, len(paths.sag) // 10_000)
    sags = paths.sag[::every][(paths.gap[::every] == 0) & (paths.sag[::every] > 0)]
    if not len(sags):
        return []
    some = paths.points[::every]
    widest = 4 * norms(some - some.mean(axis=0)).max() / SHORTEST
    narrowest = max(float(np.quantile(sags, 0.1)), widest / 2**24)
    return list(narrowest * 2.0 ** np.arange(np.log2(max(widest / narrowest, 1)) + 1e-9))


class _Tracer:
    """Holds the claims, and the room that the kernels work in."""

    def __init__(self, paths: Paths, min_tracks: int, fixed: bool) -> None:
        self.paths, self.min_tracks, self.fixed = paths, min_tracks, fixed
        self.index = paths.boxes, paths.children, paths.n_leaves, np.empty(256, np.int64)
        self.claims = np.tile(np.float32([2, -1]), (len(paths.points), 1))
        self.failed = np.zeros(len(paths.points), np.float32)
        self.found, self.offsets = np.empty((1 << 16, 3)), np.empty(1 << 16)
        self.cohort, self.line = np.empty(tracing.ROOM + 1), np.empty((MOST_SECTIONS, 4))
        self.n_seeds = 0

    def strands_at(self, spread: float) -> Iterator[Strand]:
        """The strands whose seeds have an edge at this spread."""
        paths = self.paths
        patience = min(FEWEST_SEEDS, 16 * len(paths.gap)) + len(paths.gap) // VERTICES_PER_SEED
        in_vain, batch = 0.0, 128
        while in_vain < patience:
            seeds = self._next_seeds(batch, spread)
            frames, scores = self._frames_at(seeds), np.zeros(len(seeds), np.int64)
            work = tracing.judge_seeds(
                paths.points, paths.gap, paths.sag, self.index, self.claims, seeds, frames,
                spread, self.min_tracks, self.found, self.offsets, scores,
            )  # fmt: skip
            in_vain += (cost := max(batch / 4, len(seeds), work / WORK_PER_SEED))
            for i in np.argsort(-scores, kind="stable")[: np.count_nonzero(scores)]:
                if self._are_open(seeds[i : i + 1], spread)[0]:
                    for strand in self._trace(frames[i], spread):
                        in_vain = 0
                        yield strand
            batch = int(np.clip(batch * (patience - in_vain) / cost, 32, 2 * batch))

    def _next_seeds(self, count: int, spread: float) -> Array:
        """Positions from a sequence that covers the vertices ever more finely."""
        self.n_seeds += count
        seeds = np.arange(self.n_seeds - count, self.n_seeds) * GOLDEN % 1 * len(self.paths.gap)
        segments = seeds.astype(np.int64)
        sag = self.paths.sag[segments]
        sharp = (self.paths.gap[segments] == 0) & (sag > 0) & (sag <= spread)
        return seeds[sharp & self._are_open(seeds, spread)]

    def _are_open(self, seeds: Array, spread: float) -> Array:
        return self._are_free(seeds) & (self.failed[seeds.astype(np.int64)] < 0.9 * spread)

    def _are_free(self, positions: Array) -> Array:
        segments = positions.astype(np.int64)
        claims, fractions = self.claims.take(segments, axis=0), positions - segments
        return (fractions < claims[:, 0]) | (fractions > claims[:, 1])

    def _frames_at(self, seeds: Array) -> Array:
        segments = seeds.astype(np.int64)
        before, after = self.paths.points[segments], self.paths.points[segments + 1]
        centres = units(before + (after - before) * (seeds - segments)[:, None])
        return _frames(centres * norms(before)[:, None], after - before)

    def _trace(self, frame: Array, spread: float) -> Iterator[Strand]:
        """The stretches of the line through a seed that its tracks bear out."""
        paths, line = self.paths, self._line_through(frame, spread)
        if len(line) >= 4 and (usual := np.median(line[:, 3])) > 1.5 * spread:
            i = np.abs(line[:, 3] - usual).argmin()  # The seed was a chance cluster in a wider lane.
            line = self._line_through(_frames_along(line)[i], usual)
        if len(line) < 4:
            return
        along = distances_along(line[:, :3])
        if _extent(along, line[:, 3])[-1] < SHORTEST / 2:
            return
        crossings = self._crossings(line)
        self.failed[crossings.position[np.abs(crossings.offset) < spread].astype(np.int64)] = spread
        free = self._are_free(crossings.position)
        widening, has_edge = _edges(crossings.where(free), line[:, 3], _extent(along, line[:, 3]))
        line[:, 3] *= 1 if self.fixed else widening
        spreads, extent = line[:, 3], _extent(along, line[:, 3])
        reached = np.abs(crossings.offset) <= REACH * spreads[crossings.section]
        n_forward = np.bincount(crossings.section[reached], minlength=len(line))
        rows = np.flatnonzero(free & reached)
        crossings = crossings.where(rows[np.argsort(crossings.position[rows])])
        first, last = self._stays(crossings, along, spreads)
        enters, leaves = crossings.section[first], crossings.section[last]
        sideways = (
            crossings.offset[last] / spreads[leaves] - crossings.offset[first] / spreads[enters]
        )
        length, track = extent[leaves] - extent[enters], paths.track_at(crossings.position[first])
        stays = (length > 0) & (sideways**2 <= length)
        whole = along[leaves] - along[enters] + spreads[enters] >= WHOLE * paths.lengths[track]
        firm = stays & ((length >= SHORTEST) | whole)
        n_firm = _covering(enters[firm], leaves[firm], len(line))
        borne = (n_firm >= self.min_tracks) & (n_firm >= MAJORITY * n_forward) & has_edge
        if DEBUG: print(int(spread),len(line),np.round(extent[-1]),'w',spreads.astype(int)[:40],'firm',n_firm[:40],'fw',n_forward[:40],has_edge[:40]*1,sep='\n')
        for low, high in _stretches(borne, n_firm >= self.min_tracks, extent):
            here = stays & (leaves > low) & (enters < high)
            if len(np.unique(track[here & firm])) < self.min_tracks:
                continue
            rows, stay = ranges(first[here], (last - first + 1)[here])
            section = crossings.section[rows]
            within = (section >= low) & (section <= high)
            pieces = self._claim(crossings.where(rows[within]), stay[within], along - along[low])
            yield Strand(line[low : high + 1], pieces)

    def _line_through(self, frame: Array, spread: float) -> Array:
        """The centre and the spread of each section, behind the frame and ahead of it."""
        paths, halves = self.paths, []
        for sign in -1, 1:
            n = tracing.follow(
                paths.points, paths.gap, paths.sag, self.index, self.claims, frame.copy(), spread,
                self.fixed, sign, self.min_tracks, self.found, self.cohort, self.offsets, self.line,
            )  # fmt: skip
            halves.append(self.line[:n].copy())
            away = norms(self.line[:n, :3] - frame[0])
            if sign < 0 and away[-1] < 2 * tracing.LONGEST_STRIDE * spread < away.max():
                return _smoothed(halves[0][::-1])
        return _smoothed(np.vstack([halves[0][:0:-1], halves[1]]))

    def _crossings(self, line: Array) -> "_Crossings":
        """Where tracks cross the sections forwards, within WIDENING reaches."""
        ends, reaches = np.zeros(len(line) + 1, np.int64), WIDENING * REACH * line[:, 3]
        frames = _frames_along(line)
        tracing.cross_all(self.paths.points, self.index, frames, reaches, self.found, ends)
        if ends[-1] > len(self.found):
            self.found, self.offsets = np.empty((2 * ends[-1], 3)), np.empty(2 * ends[-1])
            return self._crossings(line)
        position, offset, cosine = self.found[: ends[-1]].T
        section = np.repeat(np.arange(len(line)), np.diff(ends))
        return _Crossings(position, offset, section).where(cosine > 0.3)

    def _stays(self, crossings: "_Crossings", along: Array, spreads: Array) -> tuple[Array, Array]:
        """The first and last of each run of crossings that one mover makes in going along."""
        position, _, section = crossings
        reach, skipped = REACH * spreads[section[1:]], np.diff(section)
        metres = self.paths.metres_at(position)
        goes_on = (skipped >= -1) & (skipped <= 3)
        goes_on &= np.diff(metres) <= DETOUR * (np.abs(np.diff(along[section])) + reach)
        goes_on &= self.paths.joined(metres[:-1], metres[1:], reach)
        first = np.flatnonzero(np.append(True, ~goes_on))[: len(position)]
        return first, np.append(first[1:], len(position))[: len(first)] - 1

    def _claim(self, crossings: "_Crossings", stay: Array, along: Array) -> Array:
        """Mark these stays as taken, and give their pieces."""
        position, offset, section = crossings
        ends = np.flatnonzero(np.append(np.diff(stay) != 0, True))
        starts = np.append(0, ends[:-1] + 1)
        low, high = position[starts], position[ends]
        segments, owner = ranges(low.astype(int), high.astype(int) - low.astype(int) + 1)
        np.minimum.at(self.claims[:, 0], segments, (low[owner] - segments).astype(np.float32))
        np.maximum.at(self.claims[:, 1], segments, (high[owner] - segments).astype(np.float32))
        knot = section % PIECE == 0
        knot[starts] = knot[ends] = True
        knots = np.flatnonzero(knot)
        metres, at = self.paths.metres_at(position[knots]), along[section[knots]]
        piece = np.flatnonzero((np.diff(stay[knots]) == 0) & (np.diff(at) > 0))
        pieces = np.empty(len(piece), STAY)
        pieces["start"], pieces["end"] = metres[piece], metres[piece + 1]
        pieces["enters"], pieces["leaves"] = at[piece], at[piece + 1]
        pieces["offset"] = offset[knots[piece]]
        return pieces


class _Crossings(NamedTuple):
    position: Array
    offset: Array
    section: Array

    def where(self, rows: Array) -> "_Crossings":
        return _Crossings(*(column[rows] for column in self))


def _frames(centres: Array, headings: Array) -> Array:
    up = units(centres)
    left = units(np.cross(up, headings))
    return plain(np.stack([centres, np.cross(left, up), left], axis=1))


def _frames_along(line: Array) -> Array:
    return _frames(line[:, :3], np.gradient(line[:, :3], axis=0))


def _extent(along: Array, spreads: Array) -> Array:
    """How far each section is from the first, in spreads."""
    return np.concatenate([[0], np.cumsum(np.diff(along) * 2 / (spreads[1:] + spreads[:-1]))])


def _edges(crossings: _Crossings, spreads: Array, extent: Array) -> tuple[Array, Array]:
    """For each section, the least multiple of its spread that is an edge, and whether it is one.

    The crossings of nearby sections are pooled.
    """
    n, per_spread = len(spreads), 10
    n_bins = round(WIDENING * REACH * per_spread) + 1
    bins = (np.abs(crossings.offset) * (per_spread / spreads)[crossings.section]).astype(np.int64)
    counts = np.bincount((crossings.section + 1) * n_bins + bins, minlength=(n + 1) * n_bins)
    counts = counts.reshape(-1, n_bins).cumsum(axis=1).cumsum(axis=0)
    low = np.minimum(extent.searchsorted(extent - SHORTEST), np.arange(-1, n - 1).clip(0))
    high = np.maximum(extent.searchsorted(extent + SHORTEST), np.arange(2, n + 2).clip(0, n))
    within = counts[high] - counts[low]
    tried = np.arange(per_spread, round(WIDENING * per_spread) + 1)
    shares = within[:, tried - 1] / np.maximum(within[:, (REACH * tried).astype(int) - 1], 1)
    best = shares.max(axis=1)
    chosen = (shares >= np.minimum(CLEAR_EDGE, 0.95 * best)[:, None]).argmax(axis=1)
    return tried[chosen] / per_spread, best >= tracing.EDGE


def _smoothed(line: Array) -> Array:
    """Each inner row moved a third of the way to the line between its neighbours."""
    steps = norms(np.diff(line[:, :3], axis=0))[:, None]
    between = (line[:-2] * steps[1:] + line[2:] * steps[:-1]) / (steps[1:] + steps[:-1])
    line[1:-1] += (between - line[1:-1]) / 3
    return line


def _covering(first: Array, last: Array, n: int) -> Array:
    """For each of n sections, how many of the ranges first..last hold it."""
    return np.cumsum(np.bincount(first, minlength=n + 1) - np.bincount(last + 1, minlength=n + 1))[
        :n
    ]


def _stretches(borne: Array, passable: Array, extent: Array) -> list[tuple[int, int]]:
    """The first and last section of each long run that is borne out, but for short lapses."""
    good = np.flatnonzero(borne)
    lapses = np.cumsum(~passable)[good]
    apart = (np.diff(good) > 1) & ((np.diff(extent[good]) > 3 * SHORTEST) | (np.diff(lapses) > 1))
    first, last = (
        good[np.append(True, apart)[: len(good)]],
        good[np.append(apart, True)[: len(good)]],
    )
    long = extent[last] - extent[first] >= SHORTEST / 2
    return list(zip(first[long].tolist(), last[long].tolist(), strict=True))
