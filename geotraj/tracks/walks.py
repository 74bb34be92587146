"""The fixes of some whole movers in time order, and statistics of runs of them."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from geotraj.core.kernels import Array, inlined, kernel
from geotraj.ground.packed import offsets_of
from geotraj.ground.space import Ground


@dataclass(frozen=True)
class Walks:
    """Mover i has the fixes offsets[i]:offsets[i + 1], which are the input's `rows`.

    `seconds` count from the mover's first fix. Step j leads to fix j from the one before it.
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
        return 1.0 if self.ground.crs else math.nan

    @cached_property
    def movers(self) -> Array:
        """The mover of each fix."""
        return owners_of(self.offsets)

    @cached_property
    def intervals(self) -> Array:
        """The seconds that each step takes; infinite for a mover's first fix."""
        intervals = np.empty(len(self))
        np.subtract(self.seconds[1:], self.seconds[:-1], out=intervals[1:])
        intervals[self.offsets[:-1]] = np.inf
        return intervals

    @cached_property
    def steps(self) -> Array:
        """The metres of each step; 0 for a mover's first fix."""
        return self.ground.steps(self.points, self.offsets)

    def without(self, dropped: Array) -> "Walks":
        """The same movers less the fixes at these sorted positions; each must keep one."""
        if not dropped.size:
            return self
        kept = np.delete(np.arange(len(self)), dropped)
        offsets = self.offsets - np.searchsorted(dropped, self.offsets)
        points = self.points.take(kept, axis=0)
        return Walks(self.rows[kept], self.seconds[kept], points, offsets, self.ground)

    def distance(self, a: Array, b: Array) -> Array:
        """Metres between the fixes at two arrays of positions."""
        return self.ground.distance(self.points.take(a, axis=0), self.points.take(b, axis=0))

    def quantile(self, values: Array, share: float, *, skip: int = 0) -> Array:
        """For each mover, the finite value at or just below that share; NaN if it has none.

        It is never among the `skip` highest, unless there are no others.
        """
        found = np.full(len(self.offsets) - 1, np.nan)
        _select(values, self.offsets, share, skip, np.empty(len(values)), found)
        return found

    def reach(self, firsts: Array, lasts: Array) -> Array:
        """How far each run of fixes, both ends included, gets from its first one."""
        metres = np.zeros(len(firsts))
        _furthest(self.points, firsts, lasts, metres)
        return metres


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


def spanned(starts: Array, stops: Array) -> Array:
    """The positions starts[i]:stops[i], one run after another."""
    offsets = offsets_of(stops - starts)
    return np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], stops - starts)


@inlined
def apart(points: Array, a: int, b: int) -> float:
    """The straight distance between two fixes, for the kernels that scan along them.

    Kernels in other files call it, so clear the kernel cache after editing it.
    """
    squared = (points[a, 0] - points[b, 0]) ** 2 + (points[a, 1] - points[b, 1]) ** 2
    if points.shape[1] == 3:
        squared += (points[a, 2] - points[b, 2]) ** 2
    return math.sqrt(squared)


@kernel
def _select(
    values: Array, offsets: Array, share: float, skip: int, pool: Array, out: Array
) -> None:
    """Quickselect in each run. The pool is narrowed without branching, which is what takes time."""
    for run in range(len(out)):
        size = 0
        for i in range(offsets[run], offsets[run + 1]):
            pool[size] = values[i]
            size += values[i] < math.inf
        rank = max(0, min(int((size - 1) * share), size - 1 - skip))
        while size:
            pivot, below, above = pool[size * 3 // 8], 0, 0
            for i in range(size):
                below += pool[i] < pivot
                above += pool[i] > pivot
            if below <= rank < size - above:
                out[run] = pivot
                break
            side = -1.0 if rank < below else 1.0
            rank -= 0 if rank < below else size - above
            kept = 0
            for i in range(size):
                value = pool[i]
                pool[kept] = value
                kept += (value - pivot) * side > 0
            size = kept


@kernel
def _furthest(points: Array, firsts: Array, lasts: Array, out: Array) -> None:
    for run in range(len(firsts)):
        for fix in range(firsts[run], lasts[run] + 1):
            out[run] = max(out[run], apart(points, firsts[run], fix))
