"""The fixes of some whole movers in time order, and statistics of runs of them."""

import math
from dataclasses import dataclass

import numpy as np
import shapely

from geotraj.cluster.rows import norms, spanned
from geotraj.core.caching import cached_property
from geotraj.core.kernels import Array, inlined, kernel
from geotraj.ground.packed import offsets_of
from geotraj.ground.space import Ground

SAMPLE = 32, 1024
"""The fewest and the most elements of a run from which to take a median; between, half."""


@dataclass(frozen=True)
class Walks:
    """Walk i has the fixes offsets[i]:offsets[i + 1], which are the input's `rows`.

    A walk is the record of one mover. `points` are x, y, z in metres, with z = 0 in a plane.
    Step j leads to fix j from the one before it.
    """

    rows: Array
    seconds: Array
    points: Array
    offsets: Array
    ground: Ground

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def metre(self) -> float:
        """1, or NaN with no CRS, which voids every threshold that is stated in metres."""
        return math.nan if self.ground.crs is None else 1.0

    @cached_property
    def intervals(self) -> Array:
        """The seconds that each step takes; infinite for a walk's first fix."""
        intervals = np.empty(len(self))
        np.subtract(self.seconds[1:], self.seconds[:-1], out=intervals[1:])
        intervals[self.offsets[:-1]] = np.inf
        return intervals

    @cached_property
    def steps(self) -> Array:
        """The metres of each step; 0 for a walk's first fix."""
        return self.ground.steps(self.points, self.offsets)

    def owners(self, fixes: Array) -> Array:
        """The walk of each of these fixes."""
        return self.offsets.searchsorted(fixes, "right") - 1

    def each(self, values: Array) -> Array:
        """The value of its walk, for each fix."""
        return np.repeat(values, np.diff(self.offsets))

    def take(self, fixes: Array, offsets: Array) -> "Walks":
        """These fixes, as walks with these offsets; an empty walk is left out."""
        points = self.points.take(fixes, axis=0)
        return Walks(self.rows[fixes], self.seconds[fixes], points, np.unique(offsets), self.ground)

    def without(self, dropped: Array) -> "Walks":
        """The walks less the fixes that the mask marks."""
        if not dropped.any():
            return self
        kept = np.flatnonzero(~dropped)
        walks = self.take(kept, kept.searchsorted(self.offsets))
        steps, new = self.steps[kept], np.flatnonzero(np.diff(kept) > 1) + 1
        steps[new] = self.ground.distance(walks.points[new - 1], walks.points[new])
        steps[walks.offsets[:-1]] = 0
        vars(walks)["steps"] = steps  # Only those across a hole had to be measured again.
        return walks

    def distance(self, a: Array, b: Array) -> Array:
        """The straight metres between the fixes at two arrays of positions."""
        return norms(self.points.take(a, axis=0) - self.points.take(b, axis=0))

    def quantiles(self, fixes: Array, values: Array, *shares: float) -> Array:
        """For each share and walk, that quantile of the values of these sorted fixes."""
        return quantiles(fixes.searchsorted(self.offsets), values, *shares)

    def spans(self, firsts: Array, lasts: Array) -> Array:
        """The diameter of each run of fixes, both ends included, as two sweeps find it."""
        metres = np.zeros(len(firsts))
        _sweep(self.points, firsts, lasts, metres)
        return metres


def quantiles(offsets: Array, values: Array, *shares: float) -> Array:
    """For each share and run, the finite value at or just below it, to seven digits; NaN if none.

    The values must not be negative, so that their bits sort as they do.
    """
    runs = np.arange(len(offsets) - 1) << 32
    keys = np.repeat(runs, np.diff(offsets))
    keys |= values.astype(np.float32).view(np.uint32)
    keys.sort()
    counts = keys.searchsorted(runs | int(np.float32(np.inf).view(np.uint32))) - offsets[:-1]
    found = np.full((len(shares), len(counts)), np.nan)
    ranks = offsets[:-1] + np.multiply.outer(shares, counts - 1).astype(np.int64)
    found[:, counts > 0] = keys[ranks[:, counts > 0]].astype(np.uint32).view(np.float32)
    return found


def sample(offsets: Array) -> tuple[Array, Array]:
    """The positions of some elements of each run, evenly spread, and the offsets of those."""
    counts = np.diff(offsets)
    taken = np.minimum(counts, np.clip(counts // 2, *SAMPLE))
    ranks, strides = spanned(0 * taken, taken), np.repeat(counts / np.maximum(taken, 1), taken)
    shifts = ranks * 0.618034  # Or a stride may fall in with a rhythm.
    shifts = (shifts - np.floor(shifts)) * (strides - 1)
    return offsets[:-1].repeat(taken) + (ranks * strides + shifts).astype(np.int64), offsets_of(
        taken
    )


def in_space(ground: Ground, xy: Array) -> Array:
    """x, y, z in metres for some coordinates, with z = 0 in a plane."""
    points = ground.to_metres(xy)
    return points if ground.geod else np.column_stack([points, np.zeros(len(points))])


def dots(a: Array, b: Array) -> Array:
    """The dot product of each row of `a` with that of `b`."""
    return np.asarray(np.einsum("ij,ij->i", a, b))


def pairs_within(centres: Array, radii: Array, points: Array) -> tuple[Array, Array]:
    """Each centre with each of the points within its radius, in order."""
    if not len(centres) or not len(points):
        return np.empty(0, np.int64), np.empty(0, np.int64)
    axes = np.delete(np.arange(3), np.ptp(points, axis=0).argmin())  # Any two would do.
    flat, wide = centres[:, axes], radii[:, None]
    boxes = shapely.box(*(flat - wide).T, *(flat + wide).T)
    centre, point = shapely.STRtree(shapely.points(points[:, axes])).query(boxes)
    near = norms(centres.take(centre, axis=0) - points.take(point, axis=0)) <= radii[centre]
    pairs = np.sort(centre[near] << 32 | point[near])
    return pairs >> 32, pairs & 0xFFFFFFFF


def owners_of(offsets: Array) -> Array:
    """The run that each element belongs to."""
    return np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))


def offsets_at(begins: Array) -> Array:
    """The offsets of the runs that begin where the mask is true."""
    return np.append(np.flatnonzero(begins), len(begins))


def runs_of(steps: Array) -> tuple[Array, Array]:
    """The first and the last fix of each run of the marked steps."""
    edges = np.flatnonzero(np.diff(steps, append=False))
    return edges[::2].copy(), edges[1::2].copy()


def best_of(offsets: Array, values: Array) -> Array:
    """The position of the first greatest value in each run; no run is empty."""
    owners = owners_of(offsets)
    best = np.flatnonzero(values == np.maximum.reduceat(values, offsets[:-1])[owners])
    return best[np.diff(owners[best], prepend=-1) > 0]


def marked(n: int, starts: Array, stops: Array) -> Array:
    """A mask of n that is true at the positions starts[i]:stops[i]."""
    mask = np.zeros(n, dtype=bool)
    mask[spanned(starts, stops)] = True
    return mask


@inlined
def apart(points: Array, a: int, b: int) -> float:
    """The straight distance between two fixes, for the kernels that scan along them.

    Kernels in other files call it, so clear the kernel cache after editing it.
    """
    squared = 0.0
    for axis in range(3):
        squared += (points[a, axis] - points[b, axis]) ** 2
    return math.sqrt(squared)


@inlined
def off_course(points: Array, seconds: Array, before: int, tip: int, fix: int) -> float:
    """How far a fix lies from where the step from `before` to `tip` leads, if kept up."""
    ahead = (seconds[fix] - seconds[tip]) / max(seconds[tip] - seconds[before], 1e-9)
    squared = 0.0
    for axis in range(3):
        run = (points[tip, axis] - points[before, axis]) * ahead
        squared += (points[fix, axis] - points[tip, axis] - run) ** 2
    return math.sqrt(squared)


@kernel
def _sweep(points: Array, firsts: Array, lasts: Array, out: Array) -> None:
    """Write the distance from the fix furthest from a run's first to the one furthest from that."""
    for run in range(len(firsts)):
        furthest = firsts[run]
        for _ in range(2):
            origin, most = furthest, 0.0
            for fix in range(firsts[run], lasts[run] + 1):
                metres = apart(points, origin, fix)
                if metres > most:
                    furthest, most = fix, metres
            out[run] = most
