"""Whether two sets of points have a valley in their density between them, and where."""

import math
from typing import NamedTuple

import numpy as np

from geotraj.core.kernels import Array, kernel

SHALLOW = 0.5
"""A dip to more than this share of the lower peak's density is no valley, however certain."""
RIDGE = 0.02
LEAST_PROOF = 0.5
FEW = 50
"""More points than this can prove a valley, and so gain less from lying far apart."""


class _Test(NamedTuple):
    """A peak spans at least `least` spacings. `proof` scales the evidence that a valley needs."""

    least: int
    resolution: float
    proof: float


def find_valley(
    points: Array, n_a: int, least: int, resolution: float, distinct: float
) -> tuple[Array, int]:
    """An order of the points, and how many in it lie before the valley: 0 if there is none.

    The first `n_a` points are one set and the rest the other. They are viewed along the line
    between their means, and along Fisher's direction, which sees past a spread that they share.
    """
    n, least = len(points), max(2, least - 1)
    best = 0.0, np.arange(n), 0
    if n <= 2 * least:
        return best[1:]
    sets = _Sets(points, n_a)
    proof = max(LEAST_PROOF, 1 - sets.apart @ sets.apart / distinct**2 * min(1, FEW / n))
    plain = sets.along(resolution, ridge=100)
    # Halving an even spread leaves a quarter of its variance. Far less is evidence in itself.
    left = (plain[:n_a].var() * n_a + plain[n_a:].var() * (n - n_a)) / n
    is_clear = left < (0.25 - 0.7 / math.sqrt(n)) * plain.var()
    views = (plain, LEAST_PROOF if is_clear else proof), (sets.along(resolution, RIDGE), proof)
    for along, needed in views:
        order = along.argsort(kind="stable")
        score, cut = _valley(along[order], n_a, _Test(least, float(resolution), float(needed)))
        if score > best[0]:
            best = score, order, cut
    return best[1:]


class _Sets:
    """Two sets of points, with what their projections have in common."""

    def __init__(self, points: Array, n_a: int) -> None:
        counts = np.array([n_a, len(points) - n_a])
        means = np.add.reduceat(points, [0, n_a]) / counts[:, None]
        others = np.maximum(counts - 1, 1)
        self.apart, self.centred = means[1] - means[0], points - means.mean(axis=0)
        self.within = points - means.repeat(counts, axis=0)
        self.scatter = self.within.T @ self.within
        self.pull, self.weight = ([1, -1] / others).repeat(counts), (counts / others).repeat(counts)

    def along(self, resolution: float, ridge: float) -> Array:
        """Each point's place along (scatter + ridge)⁻¹ apart, as found without that point.

        In many dimensions a point's own pull would open a gap between two halves of one mode.
        Leaving it out is a rank-one update, by Sherman and Morrison's formula.
        """
        shrink = ridge * self.scatter.trace() + resolution**2
        inverse = np.linalg.inv(self.scatter + shrink * np.eye(len(self.apart)))
        direction, bent = inverse @ self.apart, self.within @ inverse
        leverage = np.einsum("ij,ij->i", bent, self.within)
        own = self.weight * (self.within @ direction + self.pull * leverage)
        own = self.pull + own / (1 - self.weight * leverage)
        along = self.centred @ direction + own * np.einsum("ij,ij->i", bent, self.centred)
        return along / (math.sqrt(direction @ direction) or 1.0)


@kernel
def _valley(values: Array, n_a: int, test: _Test) -> tuple[float, int]:
    """The best valley's score, and how many of the sorted values lie before it; 0 for none.

    It is sought between the medians of the first `n_a` values and of the rest. For each count of
    spacings the widest run is tried against the tightest runs on either side of it.
    """
    n = len(values)
    first, last = (n_a - 1) // 2, n_a + (n - n_a) // 2
    best, cut, count = 0.0, 0, 1
    while count <= last - first:
        start = first
        for i in range(first, last - count + 1):
            if values[i + count] - values[i] > values[start + count] - values[start]:
                start = i
        width = values[start + count] - values[start] - test.resolution
        if width > 0:
            score = min(
                _peak(values[: start + 1], count, width, test),
                _peak(values[start + count :], count, width, test),
            )
            if score > best:
                best, cut = score, start + 1
                for i in range(start + 1, start + count + 1):
                    if values[i] - values[i - 1] > values[cut] - values[cut - 1]:
                        cut = i
        count += (count + 1) // 2
    return best, cut


@kernel
def _peak(values: Array, low: int, valley: float, test: _Test) -> float:
    """How significantly a run of the sorted values is denser than `low` spacings in `valley`.

    It is the root of the likelihood ratio for two rates, less allowances for having searched for
    the peak and the valley. They are set so that evenly spread values, the hardest single mode,
    score above 0 less than once in a hundred tries, whatever their number.
    """
    best, count, spacings = 0.0, test.least, len(values) - 1
    while count <= spacings:
        width = np.inf
        for i in range(0, spacings - count + 1, 1 + count // 8):
            width = min(width, values[i + count] - values[i] + test.resolution)
        if low / valley < SHALLOW * count / width:
            rate = (low + count) / (valley + width)
            ratio = low * math.log(low / valley / rate) + count * math.log(count / width / rate)
            for_peak = 0.5 * math.sqrt(2 * math.log(spacings / count))
            for_valley = 0.5 + 1.3 * math.sqrt(2 * math.log(spacings / 2))
            best = max(best, math.sqrt(2 * ratio) - test.proof * (for_peak + for_valley))
        count = min(count + (count + 1) // 2, spacings + (count == spacings))
    return best
