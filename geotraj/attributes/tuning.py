"""Choosing SUBCLU's eps and min_samples from the data."""

import math
from bisect import bisect_left
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from geotraj.attributes.leading import Leader, find_leaders, surprise
from geotraj.cluster.subclu import Search, TooManySubspaces, mask_of, subclu
from geotraj.core.errors import GeotrajError
from geotraj.core.kernels import Array
from geotraj.core.progress import report, reporting

FALSE_ALARM = 0.01
"""At most this share of tables of uniform columns have a cluster in two of them."""
UNIFORM_WIDTH = math.sqrt(12)
"""In standard deviations."""
FEWEST_ROWS = 10
SAMPLE = 4000
FIRST_EPS = 0.25
"""In standard deviations. Trials go from here in steps of STEP: four down, and three up."""
STEP = math.sqrt(2)
FINEST = 0.003
"""As a share of a column's width. No cluster scores as tighter, so equal values cannot win all."""
WORSE = 0.8
"""The steps of eps end where the score has fallen to this share of the best."""
MOVES = (0, 2), (1, 2), (0, 1), (1, 1), (1, 0), (0, 4)
"""The steps of eps and of min_samples that are then tried from the best trial."""
SPLIT_COST = 1.05
"""A move that makes more clusters must score so many times better."""
WIDER_BONUS, HIGHER_BONUS = 0.015, 0.005
"""For each step. Of two like trials, the wider splits less and the higher has less noise."""


def choose(
    values: Array, eps: float | None, min_samples: int | None, search: Search, scaled: bool
) -> tuple[float, int]:
    """eps and min_samples for (n, d) values, keeping whichever is given."""
    if eps is not None and min_samples is not None:
        return eps, min_samples
    n = len(values)
    if n < FEWEST_ROWS:
        raise GeotrajError(
            f"{n} rows are too few to choose eps= and min_samples= from; give both, or at least "
            f"{FEWEST_ROWS} rows."
        )
    chance = _Chance.of(values, scaled)
    if min_samples is not None:
        return chance.widest_eps(n, min_samples), min_samples
    if eps is not None:
        return eps, chance.beyond(n, eps)
    best = _Trials(values, chance, search).best()
    as_tried = round(best.share * n) if best.leaders else 0
    return best.eps, max(as_tried, chance.beyond(n, best.eps))


@dataclass(frozen=True)
class _Chance:
    """What uniform columns with these standard deviations would do."""

    deviations: Array

    @classmethod
    def of(cls, values: Array, scaled: bool) -> "_Chance":
        """A scaled column that is wider than 1 is so only by its extreme values."""
        deviations = np.nanstd(values, axis=0)
        deviations[deviations == 0] = deviations.max() or 1
        return cls(np.minimum(deviations, 1) if scaled else deviations)

    @property
    def narrowest(self) -> Array:
        """The deviations of the two columns in which chance is densest."""
        return np.sort(self.deviations)[:2]

    def beyond(self, n: int, eps: float) -> int:
        """The least min_samples that no row of n reaches by chance, by Chernoff's bound."""
        shares = 2 * eps / (UNIFORM_WIDTH * self.narrowest)
        share = float(min(*shares, 1, math.pi / 4 * shares.prod() if len(shares) > 1 else 1))
        needed = math.log(n * max(1, math.comb(len(self.deviations), 2)) / FALSE_ALARM)
        return 1 + bisect_left(range(n), needed, key=lambda k: surprise(float(k), n - 1.0, share))

    def widest_eps(self, n: int, min_samples: int) -> float:
        """The greatest eps at which min_samples is beyond chance."""
        radii = self.narrowest[-1] * np.geomspace(1e-6, 1, 300)
        fitting = bisect_left(radii.tolist(), min_samples + 1, key=lambda eps: self.beyond(n, eps))
        return float(radii[max(0, fitting - 1)])


class _Trial(NamedTuple):
    """A search of the sample, with min_samples at `share` of its rows."""

    eps: float
    share: float
    score: float
    leaders: list[Array]


class _Trials:
    """Searches of a sample, each scored by how well its leading clusters describe the rows."""

    def __init__(self, values: Array, chance: _Chance, search: Search) -> None:
        if len(values) > SAMPLE:
            values = values[np.random.default_rng(0).choice(len(values), SAMPLE, replace=False)]
        self.values, self.chance, self.search = values, chance, search
        self.n_searched = 0
        self.tried: dict[tuple[int, int], _Trial] = {}

    def best(self) -> _Trial:
        """Find the best eps, then raise min_samples for as long as that loses no cluster.

        A higher one sheds background rows, and the streaks that a cluster leaves in other columns.
        """
        self.tried[0, 0] = self._run(0, 0)
        for steps in (1, 2, 3), (-1, -2, -3, -4):
            for step in steps:
                if self._trial(step, 0).score < WORSE * max(t.score for t in self.tried.values()):
                    break
        here = max(self.tried, key=lambda steps: self.tried[steps].score)
        while True:
            best = self.tried[here]
            moves = [(here[0] + wider, here[1] + higher) for wider, higher in MOVES]
            better = (move for move in moves if self._improves(self._trial(*move), best))
            if not best.leaders or (move := next(better, None)) is None:
                return best
            here = move

    def _improves(self, new: _Trial, old: _Trial) -> bool:
        covered = mask_of(new.leaders, len(self.values))
        to_beat = old.score * (SPLIT_COST if len(new.leaders) > len(old.leaders) else 1)
        return new.score > to_beat and all(covered[rows].mean() > 0.5 for rows in old.leaders)

    def _trial(self, wider: int, higher: int) -> _Trial:
        """Together the trials may cost about as much as one search of the greatest size."""
        if (wider, higher) not in self.tried:
            self.tried[wider, higher] = _Trial(0, 0, -1, [])
            if self.n_searched < self.search.max_subspaces:
                with suppress(TooManySubspaces):
                    self.tried[wider, higher] = self._run(wider, higher)
        return self.tried[wider, higher]

    def _run(self, wider: int, higher: int) -> _Trial:
        """The trial at so many steps from the first eps, and from the least min_samples.

        A leader shares its gain among its columns. A cell of the table scores the mean over its
        leaders, so views of one cluster add nothing; the root keeps any column from ruling.
        """
        report(len(self.tried) / (len(self.tried) + 8), "Choosing eps and min_samples")
        n = len(self.values)
        eps = FIRST_EPS * STEP**wider * float(self.chance.narrowest[-1])
        min_samples = round(STEP**higher * self.chance.beyond(n, eps))
        with reporting(lambda *_: None):
            found = subclu(self.values, eps, min_samples, self.search)
            leaders = find_leaders(self.values, found, eps)
        self.n_searched += found.n_searched
        leaders = [leader for leader in leaders if len(leader.subspace) > 1]
        totals, counts = np.zeros((2, *self.values.shape))
        for leader in leaders:
            cells = leader.rows[:, None], np.array(leader.subspace)
            totals[cells] += self._gain(leader) / len(leader.subspace)
            counts[cells] += 1
        bonus = 1 + WIDER_BONUS * wider + HIGHER_BONUS * higher
        score = bonus * np.sqrt((totals / np.maximum(counts, 1)).sum(axis=0)).sum() ** 2
        return _Trial(eps, min_samples / n, float(score), [leader.rows for leader in leaders])

    def _gain(self, leader: Leader) -> float:
        """The log of how much likelier a leader's rows are as a normal cloud than as uniform."""
        axes = np.array(leader.subspace)
        points = (
            self.values[leader.rows[:, None], axes] / self.chance.deviations[axes] / UNIFORM_WIDTH
        )
        covariance = np.cov(points.T) + FINEST**2 * np.eye(len(leader.subspace))
        entropy = np.linalg.slogdet(2 * math.pi * math.e * covariance)[1] / 2
        return max(1e-3, math.log(len(points) / len(self.values)) - entropy)
