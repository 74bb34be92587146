"""How many planted odd rows `find_outliers` catches, how many others it flags, and its time."""

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

import geotraj as gt
from benchmarks.harness import Row, measure, shown

CENTRES = np.array([[0, 0, 0], [12, 3, -4], [2, 13, 6]])


def groups(rng, n, shares=None, spreads=(1, 1, 1)):
    labels = rng.choice(3, n, p=shares)
    return CENTRES[labels] + np.take(spreads, labels)[:, None] * rng.normal(size=(n, 3))


KINDS = {
    "three groups": groups,
    "groups of 85, 10 and 5%": lambda rng, n: groups(rng, n, shares=[0.85, 0.1, 0.05]),
    "groups of unlike spread": lambda rng, n: groups(rng, n, spreads=[0.3, 1, 2]),
    "one blob": lambda rng, n: rng.normal(size=(n, 3)),
    "correlated columns": lambda rng, n: rng.normal(0, 5, (n, 1)) + rng.normal(0, 0.7, (n, 3)),
    "skewed columns": lambda rng, n: rng.lognormal(0, 0.8, (n, 3)),
    "uniform columns": lambda rng, n: rng.uniform(0, 4, (n, 3)),
    "counts": lambda rng, n: rng.poisson([0.3, 1, 2], (n, 3)),
}


def planted(kind, n=3000, odd=20, seed=0):
    """A table in unlike units whose last `odd` rows lie away from all others, one of them far."""
    rng = np.random.default_rng(seed)
    usual = KINDS[kind](rng, n - odd)
    tries = rng.uniform(usual.min(axis=0) - 6, usual.max(axis=0) + 6, (50 * odd, 3))
    strays = tries[KDTree(usual).query(tries)[0] > 4][:odd]
    strays[-1, 0] = 1e6
    return pd.DataFrame(
        np.vstack([usual, strays]) * [1, 1000, 0.01], columns=["speed", "length", "draught"]
    )


def rates(flags, odd):
    return (
        f"catches {flags[..., -odd:].mean():.1%}, flags {flags[..., :-odd].mean():.2%} of the rest"
    )


def run():
    for kind in KINDS:
        tables = [planted(kind, seed=seed) for seed in range(10)]
        flags = np.array([gt.find_outliers(table).outlier for table in tables])
        timing = shown(measure(lambda table=tables[0]: gt.find_outliers(table)))
        job = f"find_outliers, 20 odd rows in 3,000, ten tables: {kind}"
        goal = "catches 90%, flags at most 5%" if kind == "three groups" else ""
        yield Row(job, "", timing, "", "", goal, rates(flags, 20))
    table = planted("three groups", 1_000_000, 1000)
    for method in "pam", "iqr", "subclu":
        found = measure(lambda method=method: gt.find_outliers(table, method=method), patience=3)
        answers = rates(found.answer.outlier.to_numpy(), 1000)
        yield Row(
            f"find_outliers by {method}, 1 million rows", "", shown(found), "", "", "", answers
        )
