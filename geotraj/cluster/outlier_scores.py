"""How odd each row of a table is: far from every group, or between two of them.

Groups and their shapes come from a sample, and every row is then measured against those.
"""

from dataclasses import dataclass
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from geotraj.cluster.groups import distance_sums, find_groups, least_group, nearest_member
from geotraj.cluster.silhouette import from_sums
from geotraj.core.kernels import Array, in_chunks

SAMPLE, PAM_SAMPLE, REFERENCES = 20_000, 2000, 64
SILHOUETTE_CUT = 0.5
USUAL_IQRS = 2.5
"""A silhouette within so many IQRs under its group's lower quartile is usual there."""
CHUNK = 4096


class Oddness(NamedTuple):
    """Per row: a score that is over 1 if it is odd, the column most to blame, whether the value
    there is high, and whether the row is odd for lying between groups. Then the number of groups.
    """

    score: Array
    column: Array
    high: Array
    between: Array
    k: int


@dataclass(frozen=True)
class Shape:
    """A group's centre, its spread below and above that, and how its columns vary together."""

    centre: Array
    below: Array
    above: Array
    precision: Array
    plain_fence: float
    fence: float

    @classmethod
    def of(cls, rows: Array) -> "Shape":
        """The shape of these rows, which a few odd ones among them do not change."""
        d, complete = rows.shape[1], _complete(rows)
        centre, below, above = np.transpose([_spread(column) for column in rows.T])
        steps = _steps(rows, centre, below, above)
        plain = np.linalg.norm(steps, axis=1)
        plain_fence = _fence(plain, d)
        usual = steps[(plain <= plain_fence) & complete]
        # Drawn towards no correlation, the more so the fewer rows there are to tell it from.
        doubt = min(1, 0.002 + 2 * d / max(len(usual), 1))
        products = usual.T @ usual / max(len(usual), 1)
        precision = np.linalg.inv((1 - doubt) * products + doubt * np.eye(d))
        fence = _fence(np.sqrt((steps @ precision * steps).sum(axis=1))[complete], d)
        return cls(centre, below, above, precision, plain_fence, fence)

    def measure(self, rows: Array, complete: Array) -> tuple[Array, Array]:
        """Each row's distance as a share of the fence, and (n, d) how far each column is off.

        Where a row is complete, a column is off by what the other columns do not explain.
        """
        steps = _steps(rows, self.centre, self.below, self.above)
        pulls = np.where(complete[:, None], steps @ self.precision, steps)
        distance = np.sqrt(np.einsum("ij,ij->i", pulls, steps))
        pulls[complete] /= np.sqrt(self.precision.diagonal())
        return distance / np.where(complete, self.fence, self.plain_fence), pulls


@dataclass(frozen=True)
class _Rivals:
    """Rows that stand for each group, in units of the spread inside groups, and each one's cut."""

    units: Array
    references: list[Array]
    cuts: Array

    @classmethod
    def of(
        cls, groups: list[Array], shapes: list[Shape], sample: Array, cut: float | None
    ) -> "_Rivals":
        spreads = [shape.below + shape.above for shape in shapes]
        units = np.average(spreads, axis=0, weights=[len(rows) for rows in groups])
        references = [_references(*pair) / units for pair in zip(groups, shapes, strict=True)]
        rivals = cls(
            units, references, np.full(len(groups), SILHOUETTE_CUT if cut is None else cut)
        )
        if cut is None:
            scores, labels = rivals.silhouettes(sample[_complete(sample)])
            for label in np.unique(labels):
                low, high = np.quantile(scores[labels == label], [0.25, 0.75])
                rivals.cuts[label] = min(SILHOUETTE_CUT, low - USUAL_IQRS * (high - low))
        return rivals

    def silhouettes(self, rows: Array) -> tuple[Array, Array]:
        """Each row's silhouette in the group that is nearest on average, and that group."""
        sizes = np.array([len(members) for members in self.references])
        owners = np.repeat(np.arange(len(sizes)), sizes)
        sums = distance_sums(rows / self.units, np.vstack(self.references), owners)
        labels = (sums / sizes[:, None]).argmin(axis=0)
        return from_sums(sums, sizes, labels, counted=0), labels

    def doubt(self, rows: Array) -> Array:
        """0 at a silhouette of 1, and 1 at the cut."""
        scores, labels = self.silhouettes(rows)
        return (1 - scores) / (1 - self.cuts[labels])


def oddness(values: Array, k: int | None, cut: float | None, min_share: float | None) -> Oddness:
    """Judge (n, d) robustly scaled values, NaN where missing, in k groups or as many as there are.

    `cut` is the silhouette under which a row is odd. By default it is SILHOUETTE_CUT, or lower in
    a group where such silhouettes are usual. `min_share` of the rows make the smallest group.
    """
    sample = canonical_sample(values, SAMPLE)
    blurred = _blurred(sample)
    units = np.array([_local_unit(column) for column in blurred.T])
    values, sample, blurred = values / units, sample / units, blurred / units
    groups = _groups(blurred, k, min_share)
    shapes = [Shape.of(rows) for rows in groups]
    rivals = _Rivals.of(groups, shapes, sample, cut) if len(groups) > 1 else None

    def judge(start: int, stop: int) -> tuple[Array, ...]:
        rows, each = values[start:stop], np.arange(stop - start)
        complete = _complete(rows)
        measured = [shape.measure(rows, complete) for shape in shapes]
        distances, pulls = (np.array(part) for part in zip(*measured, strict=True))
        nearest = distances.argmin(axis=0)
        score, off = distances[nearest, each], pulls[nearest, each]
        column, between = np.abs(off).argmax(axis=1), np.zeros(len(rows), bool)
        if rivals:
            unsure = np.where(complete, rivals.doubt(rows), 0)
            if cut is None:  # The heart of a wide group can have low silhouettes too.
                unsure = np.minimum(unsure, 2 * score)
            between, score = (unsure > 1) & (score <= 1), np.maximum(score, unsure)
        return score, column, off[each, column] > 0, between

    judged = in_chunks(judge, len(values), CHUNK, "Judging rows")
    score, column, high, between = map(np.concatenate, zip(*judged, strict=True))
    return Oddness(score, column, high, between, len(groups))


def _complete(rows: Array) -> Any:
    return ~np.isnan(rows).any(axis=1)


def canonical_sample(values: Array, most: int) -> Array:
    """Up to so many rows. Which ones, and in what order, follows from their values alone."""
    weights = np.random.default_rng(0).uniform(1, 2, size=(values.shape[1], 1))
    key = np.zeros(len(values))
    for axis, weight in enumerate(weights):
        key += weight * np.where(np.isnan(values[:, axis]), np.pi, values[:, axis])
    return values[_evenly(key.argsort(), most)]


def _evenly(rows: Array, most: int) -> Array:
    count = min(most, len(rows))
    return rows[(2 * np.arange(count) + 1) * len(rows) // max(1, 2 * count)]


def _blurred(sample: Array) -> Array:
    """The sample with each column of counts or rounded values smeared over its step.

    Otherwise every such value would be a group of its own, with no spread.
    """
    steps = np.zeros(sample.shape[1])
    for axis, column in enumerate(sample.T):
        distinct, counts = np.unique(column[~np.isnan(column)], return_counts=True)
        repeated = counts > max(1, counts.sum() / 1000)
        if repeated.sum() > 1 and counts[repeated].sum() > 0.9 * counts.sum():
            steps[axis] = np.quantile(np.diff(distinct[repeated]), 0.5, method="lower")
    return sample + steps * np.random.default_rng(0).uniform(-0.5, 0.5, sample.shape)


def _local_unit(column: Array) -> float:
    """About the spread inside a group, so that a column with gaps outweighs columns of noise.

    It is taken from the shortest range that holds a fifth of the values: 0.5 for a bell curve.
    """
    values = np.sort(column[~np.isnan(column)])
    if not len(values):
        return 1.0
    fifth = max(len(values) // 5, min(len(values) - 1, 10))
    shortest = (values[fifth:] - values[: len(values) - fifth]).min()
    return float(np.clip(2 * shortest, 0.1, 1)) if shortest else 1.0


def _groups(sample: Array, k: int | None, min_share: float | None) -> list[Array]:
    """The sample's rows by group. Complete rows make the groups, and the rest join the nearest."""
    complete = _evenly(sample[_complete(sample)], PAM_SAMPLE)
    if len(complete) < 2 or k == 1:
        return [sample]
    least = max(2, min_share * len(complete)) if min_share else least_group(len(complete))
    labels = find_groups(complete, k, least)[nearest_member(sample, complete)]
    return [sample[labels == label] for label in np.unique(labels[labels >= 0])]


def _tail(n: int) -> float:
    """The share of a group's values, on each side, that has no say in its spread or its fence."""
    return min(max(0.1, 1.5 / n), 0.3)


def _spread(column: Array) -> tuple[float, float, float]:
    """The median, and the standard deviations that the values below and above it suggest."""
    values = column[~np.isnan(column)]
    if len(values) < 3:
        return np.nan, 1.0, 1.0
    tail = _tail(len(values))
    low, centre, high = np.quantile(values, [tail, 0.5, 1 - tail])
    sides = np.array([centre - low, high - centre]) / NormalDist().inv_cdf(1 - tail)
    sides = np.maximum(sides, sides.mean() * min(1, max(0.3, 30 / len(values))))
    if not sides.any():  # One value, but for exceptions: odd if few, or else a scale of their own.
        others = np.abs(values[values != centre] - centre)
        usual = len(others) >= least_group(len(values))
        sides[:] = 2 * np.median(others) if usual else 0.1
    return centre, sides[0], sides[1]


def _steps(rows: Array, centre: Array, below: Array, above: Array) -> Array:
    """How many spreads each value lies from the centre; 0 where it is missing."""
    gaps = rows - centre
    return np.where(np.isnan(gaps), 0, gaps / np.where(gaps > 0, above, below))


def _fence(distances: Array, d: int) -> float:
    """Where a group's distances end: past one in 1,000 of a bell curve, further for long tails."""
    bell = np.sqrt(d) + 2.25
    if not len(distances):
        return bell
    middle, far = np.quantile(distances, [0.5, 1 - _tail(len(distances))], method="lower")
    caution = 1 + 4 / len(distances)
    return float(np.clip(middle + 2.7 * (far - middle), 0.8 * bell, 2 * bell) * caution)


def _references(rows: Array, shape: Shape) -> Array:
    """A few usual rows that stand for the group in silhouettes."""
    complete = _complete(rows)
    distances = np.where(complete, shape.measure(rows, complete)[0], np.inf)
    return _evenly(rows[distances <= max(1, distances.min())], REFERENCES)
